use ff_framework::wire;
use ff_proto::GraphDef;

use super::*;

fn from_graph(graph: Tensor) -> Call {
    call().with("graph_def", graph)
}

#[test]
fn a_dataset_comes_back_from_its_graph() {
    let shared = taken(&range(3, 9), 2);
    let pairs = call().with("input_datasets", shared.clone()).with("input_datasets", shared);
    let dataset = batches(&pairs.giving(&[DType::I64; 2]).make("ZipDataset"), 2);
    for op in ["DatasetToGraph", "DatasetToGraphV2"] {
        let graph = on(&dataset).make(op);
        let parsed: GraphDef = wire::decode(graph.item::<TString>().unwrap(), "graph").unwrap();
        assert_eq!(parsed.node.iter().filter(|node| node.op == "RangeDataset").count(), 1);
        check(&[("DatasetFromGraph", from_graph(graph), "1: [3,4]&[3,4]")]);
    }
    let marked = on(&range(0, 3)).make("NonSerializableDataset");
    assert_eq!(on(&marked).shown("DatasetToGraphV2"), "FailedPrecondition");
}

#[test]
fn a_broken_graph_is_refused() {
    let graph = on(&taken(&range(0, 9), 2)).make("DatasetToGraphV2");
    let graph: GraphDef = wire::decode(graph.item::<TString>().unwrap(), "graph").unwrap();
    let take = graph.node.iter().position(|node| node.op == "TakeDataset").unwrap();
    let [own, number] = [take, 0].map(|index| graph.node[index].name.clone());
    for input in [own, "missing".into(), format!("{number}:7"), number] {
        let mut broken = graph.clone();
        broken.node[take].input[0] = input;
        let bytes = scalar(TString::new(&wire::encode(&broken, "graph").unwrap()).unwrap());
        check(&[("DatasetFromGraph", from_graph(bytes), "InvalidArgument")]);
    }
}

#[test]
fn a_worker_gets_its_share() {
    let share = |input: &Tensor, policy: i64| {
        on(input).int("num_workers", 3).int("index", 1).attr("auto_shard_policy", policy)
    };
    let numbers = prefetched(&range(0, 8), 1);
    let listed = on(&slices(vector([1i64, 2, 3]))).function("f", "three_numbers");
    let nested = on(&listed.make("FlatMapDataset")).function("f", "short_range");
    let hinted = on(&range(0, 8)).int("num_shards", -1).int("index", -1).make("ShardDataset");
    check(&[
        ("AutoShardDataset ExperimentalAutoShardDataset", share(&numbers, 0), "3: 1 4 7"),
        ("AutoShardDataset", share(&numbers, -1), "8: 0 1 2 3 4 5 6 7"),
        (
            "AutoShardDataset",
            share(&nested.make("FlatMapDataset"), 1),
            "-2: 10 11 12 10 11 12 10 11 12",
        ),
        ("AutoShardDataset", share(&numbers, 1), "NotFound"),
        ("AutoShardDataset", share(&batches(&hinted, 2), 3), "2: [1,4] [7]"),
    ]);
}

#[test]
fn the_options_of_all_inputs_are_merged() {
    let with = |options: &[u8]| {
        let options = AttrValue::String(options.into());
        on(&range(0, 1)).attr("serialized_options", options).make("OptionsDataset")
    };
    let both = on(&with(&[1 << 3, 1])).with("another_dataset", with(&[4 << 3, 1]));
    let joined = both.make("ConcatenateDataset");
    let options = Dataset::of(&joined).unwrap().parsed_options().unwrap();
    assert_eq!([options.deterministic, options.slack], [Some(true); 2]);
}

#[test]
fn the_size_of_a_batch_is_read_off_the_stages() {
    let size = |dataset: Tensor| on(&dataset).shown("ComputeBatchSize");
    assert_eq!(size(taken(&batches(&range(0, 9), 4), 1)), "4");
    assert_eq!(size(mapped(&batches(&range(0, 9), 4), "same")), "-1");
}

#[test]
fn assertions_see_the_stages_around_them() {
    let starts = |dataset: &Tensor| {
        let iterator = on(dataset).with("iterator", call().make("AnonymousIterator"));
        iterator.run("MakeIterator").is_ok()
    };
    let asserting = |input: &Tensor, names: [&str; 2], op| {
        on(input).with("transformations", strings([2], names)).make(op)
    };
    let next =
        |names| batches(&mapped(&asserting(&range(0, 3), names, "AssertNextDataset"), "square"), 2);
    assert!(starts(&next(["Map", "Batch"])) && starts(&next(["MapAndBatch", "Root"])));
    assert!(!starts(&next(["Map", "Take"])));
    let previous = |names| asserting(&taken(&range(0, 3), 1), names, "AssertPrevDataset");
    assert!(starts(&previous(["name: 'TakeDataset'", "name: 'RangeDataset'"])));
    assert!(!starts(&previous(["name: 'TakeDataset'", "name: 'MapDataset'"])));
}
