use super::*;

fn at(dataset: &Tensor, index: i64) -> String {
    on(dataset).int("index", index).shown("GetElementAtIndex")
}

#[test]
fn an_index_gives_what_a_pass_gives() {
    let skipped = on(&range(0, 20)).int("count", 3).make("SkipDataset");
    let shard = on(&skipped).int("num_shards", 2).int("index", 1).make("ShardDataset");
    let joined = on(&taken(&shard, 5)).with("another_dataset", slices(vector([7i64, 8])));
    let squares = mapped(&repeated(&joined.make("ConcatenateDataset"), 2), "square");
    let dataset = prefetched(&batches(&squares, 3), 1);
    let by_index: Vec<_> = (0..5).map(|index| at(&dataset, index)).collect();
    assert_eq!(by_index.join(" "), elements(&dataset));
    assert_eq!([-1, 5].map(|index| at(&dataset, index)), ["OutOfRange"; 2]);
}

#[test]
fn rows_are_found_behind_a_map_that_may_end_early() {
    let pairs = on(&range(0, 7)).int("batch_size", 2).flag("drop_remainder", true);
    let shape = AttrValue::from_iter([PartialShape::from([Some(2)])]);
    let map = on(&pairs.make("BatchDatasetV2")).function("f", "same").attr("output_shapes", shape);
    let rows = on(&map.make("MapDataset")).make("UnbatchDataset");
    assert_eq!([5, 6].map(|index| at(&rows, index)), ["5", "OutOfRange"]);
}

#[test]
fn a_cache_gives_random_access_to_anything() {
    let odd = on(&range(0, 9)).function("predicate", "is_odd").make("FilterDataset");
    assert_eq!(at(&odd, 0), "Unimplemented");
    assert_eq!(at(&repeated(&range(0, 2), -1), 0), "FailedPrecondition");
    let cached = on(&odd).text("filename", "").make("CacheDataset");
    assert_eq!([2, 0, 4].map(|index| at(&cached, index)), ["5", "1", "OutOfRange"]);
}

#[test]
fn a_global_shuffle_has_tensorflows_order() {
    let twice = repeated(&globally_shuffled(&mapped(&range(0, 12), "square")), 2);
    assert_eq!(
        elements(&twice),
        "64 121 36 1 100 49 9 16 4 25 81 0 4 36 16 25 100 81 64 9 0 121 49 1"
    );
    let of = |input: Tensor| {
        on(&input)
            .int("seed", 1)
            .int("seed2", 1)
            .with("seed_generator", call().make("DummySeedGenerator"))
    };
    check(&[
        ("GlobalShuffleDataset", of(range(4, 5)), "1: 4"),
        ("GlobalShuffleDataset", of(range(4, 4)), "InvalidArgument"),
        ("GlobalShuffleDataset", of(batches(&range(0, 5), 2)), "FailedPrecondition"),
        ("GlobalShuffleDataset", of(repeated(&range(0, 5), -1)), "FailedPrecondition"),
    ]);
}

#[test]
fn weights_choose_how_much_each_dataset_gives() {
    let weighted = |weight: f64| {
        let inputs =
            call().with("input_datasets", range(0, 4)).with("input_datasets", range(20, 40));
        inputs.with("weights", scalar(0.25f64)).with("weights", scalar(weight))
    };
    check(&[
        ("WeightedFlatMapDataset", weighted(0.5), "6: 0 1 20 21 22 23"),
        ("WeightedFlatMapDataset", weighted(0.0), "InvalidArgument"),
    ]);
}

#[test]
fn a_flat_map_is_counted_when_that_is_asked_for() {
    let flat = on(&range(0, 4)).function("f", "short_range").make("FlatMapDataset");
    let pairs = on(&batches(&flat, 2));
    assert_eq!(pairs.shown("DatasetCardinality"), "-2");
    let moderate = pairs.attr("cardinality_options", AttrValue::String(vec![8, 2]));
    assert_eq!(moderate.shown("DatasetCardinality"), "3");
}
