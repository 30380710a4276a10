use super::*;

fn at(handle: &Tensor) -> Call {
    let names = ["iterator", "handle", "resource", "resource_handle", "multi_device_iterator"];
    names
        .into_iter()
        .fold(call(), |call, name| call.with(name, handle.clone()))
        .with("deleter", range(0, 0))
}

fn start(handle: &Tensor, dataset: Tensor) -> String {
    at(handle).with("dataset", dataset).shown("MakeIterator")
}

fn named(name: &str) -> Call {
    call().attr("shared_name", name).attr("container", "")
}

#[test]
fn an_iterator_goes_through_its_dataset() {
    for op in [
        "AnonymousIterator",
        "AnonymousIteratorV2",
        "AnonymousIteratorV3",
        "Iterator",
        "IteratorV2",
    ] {
        let handle = named("").make(op);
        let next = |op| at(&handle).shown(op);
        assert_eq!(next("IteratorGetNext"), "FailedPrecondition", "{op}");
        assert_eq!(start(&handle, slices(vector([1f32]))), "InvalidArgument");
        for _ in 0..2 {
            start(&handle, range(4, 6));
            let all =
                ["IteratorGetNext", "IteratorGetNextSync", "IteratorGetNext", "IteratorGetNext"]
                    .map(next);
            assert_eq!(all, ["4", "5", "OutOfRange", "OutOfRange"]);
        }
        for op in ["IteratorGetDevice", "ExperimentalIteratorGetDevice"] {
            assert_eq!(next(op), format!("'{}'", ff_framework::CPU_DEVICE_NAME));
        }
        assert_eq!(["DeleteIterator", "IteratorGetNext"].map(next), ["", "FailedPrecondition"]);
    }
}

#[test]
fn an_element_must_be_as_declared() {
    let handle = call().make("AnonymousIterator");
    start(&handle, range(0, 9));
    assert_eq!(at(&handle).giving(&[DType::I32]).shown("IteratorGetNext"), "InvalidArgument");
    assert_eq!(
        at(&handle).attr("output_shapes", [PartialShape::of_rank(1)]).shown("IteratorGetNext"),
        "InvalidArgument"
    );
}

#[test]
fn an_iterator_cannot_feed_itself() {
    let handle = call().make("AnonymousIterator");
    start(
        &handle,
        on(&range(0, 1))
            .function("f", "count")
            .with("other_arguments", handle.clone())
            .make("MapDataset"),
    );
    assert_eq!(at(&handle).shown("IteratorGetNext"), "FailedPrecondition");
}

#[test]
fn a_one_shot_iterator_starts_once() {
    let one_shot = named("once").function("dataset_factory", "three_numbers");
    assert_eq!(
        [(); 2].map(|()| at(&one_shot.make("OneShotIterator")).shown("IteratorGetNext")),
        ["0", "1"]
    );
    assert_eq!(one_shot.giving(&[DType::F32]).shown("OneShotIterator"), "InvalidArgument");
}

#[test]
fn a_string_leads_back_to_a_live_iterator() {
    let handle = call().make("AnonymousIteratorV3");
    start(&handle, range(0, 9));
    let string = call().with("string_handle", at(&handle).make("IteratorToStringHandle"));
    let found = ["IteratorFromStringHandle", "IteratorFromStringHandleV2"]
        .map(|op| at(&string.make(op)).shown("IteratorGetNext"));
    assert_eq!(found, ["0", "1"]);
    assert_eq!(
        string.clone().giving(&[DType::F32]).shown("IteratorFromStringHandle"),
        "InvalidArgument"
    );
    drop(handle);
    assert_eq!(string.shown("IteratorFromStringHandle"), "InvalidArgument");
}

#[test]
fn devices_take_elements_in_turn() {
    for op in
        ["AnonymousMultiDeviceIterator", "AnonymousMultiDeviceIteratorV3", "MultiDeviceIterator"]
    {
        let handle = named("turns").attr("devices", ["CPU:0", "CPU:1"]).make(op);
        let string = at(&handle).make("MultiDeviceIteratorToStringHandle");
        let both =
            at(&call().with("string_handle", string).make("MultiDeviceIteratorFromStringHandle"));
        let id = both
            .clone()
            .with("dataset", range(0, 5))
            .int("max_buffer_size", 1)
            .make("MultiDeviceIteratorInit");
        let current = both.clone().with("incarnation_id", id);
        let next = |call: &Call, shard| {
            call.clone().int("shard_num", shard).shown("MultiDeviceIteratorGetNextFromShard")
        };
        let got = [1, 1, 1, 0, 0, 0, 2].map(|shard| next(&current, shard));
        assert_eq!(got, ["1", "3", "OutOfRange", "0", "2", "4", "InvalidArgument"], "{op}");
        assert_eq!(next(&both.int("incarnation_id", 9), 0), "InvalidArgument");
        current.run("DeleteMultiDeviceIterator").unwrap();
        assert_eq!(next(&current, 0), "FailedPrecondition");
    }
}

#[test]
fn optionals() {
    let handle = call().make("AnonymousIterator");
    start(&handle, range(7, 8));
    let cases = [
        (call().int("components", 3).make("OptionalFromValue"), ["true", "3"]),
        (
            call().text("components", "mistyped").make("OptionalFromValue"),
            ["true", "InvalidArgument"],
        ),
        (call().make("OptionalNone"), ["false", "InvalidArgument"]),
        (at(&handle).make("IteratorGetNextAsOptional"), ["true", "7"]),
        (at(&handle).make("IteratorGetNextAsOptional"), ["false", "InvalidArgument"]),
        (range(0, 1), ["InvalidArgument"; 2]),
    ];
    for (optional, want) in cases {
        let call = call().with("optional", optional);
        assert_eq!(["OptionalHasValue", "OptionalGetValue"].map(|op| call.shown(op)), want);
    }
}

#[test]
fn sums_and_zeros_of_optionals() {
    let some = call().int("components", 3).make("OptionalFromValue");
    let none = call().make("OptionalNone");
    let sum = |a: &Tensor, b: &Tensor| call().with("inputs", a.clone()).with("inputs", b.clone());
    let zeros = |like: &Tensor| call().with("x", like.clone()).make("ZerosLike");
    let shown = |optional, op| call().with("optional", optional).shown(op);
    assert_eq!(
        [sum(&some, &some).make("AddN"), zeros(&some)].map(|it| shown(it, "OptionalGetValue")),
        ["6", "0"]
    );
    assert_eq!(
        [sum(&none, &none).make("AddN"), zeros(&none)].map(|it| shown(it, "OptionalHasValue")),
        ["false"; 2]
    );
    assert_eq!(sum(&some, &none).shown("AddN"), "InvalidArgument");
}

#[test]
fn reductions() {
    let singles = [0, 1, 2].map(|len| on(&range(4, 4 + len)).shown("DatasetToSingleElement"));
    assert_eq!(singles, ["InvalidArgument", "4", "InvalidArgument"]);
    let reduce = |function| {
        on(&range(0, 5)).function("f", function).int("initial_state", 1).shown("ReduceDataset")
    };
    assert_eq!(["add", "same"].map(reduce), ["11", "InvalidArgument"]);
}

#[test]
fn a_table_is_filled_from_pairs() {
    let table = call()
        .attr("key_dtype", DType::String)
        .attr("value_dtype", DType::I64)
        .make("AnonymousHashTable");
    let pairs = call().giving(&[DType::I64; 2]).with("components", strings([2], ["a", "b"]));
    let pairs = pairs.with("components", vector([5i64, 6])).make("TensorSliceDataset");
    let fill = |dataset| {
        on(dataset).with("table_handle", table.clone()).shown("InitializeTableFromDataset")
    };
    assert_eq!([fill(&range(0, 2)), fill(&pairs)], ["InvalidArgument", ""]);
    let find = call().with("table_handle", table.clone()).with("keys", strings([2], ["b", "z"]));
    assert_eq!(find.int("default_value", -1).shown("LookupTableFindV2"), "[6,-1]");
}

#[test]
fn a_string_handle_keeps_the_oldest_kind_of_anonymous_iterator_until_it_is_destroyed() {
    let token = iterating(&range(4, 6)).make("IteratorToStringHandle");
    let find = || call().with("string_handle", token.clone()).run("IteratorFromStringHandleV2");
    assert_eq!(at(&find().unwrap()[0]).shown("IteratorGetNext"), "4");
    at(&find().unwrap()[0]).run("DestroyResourceOp").unwrap();
    assert_eq!(show_result(find()), "InvalidArgument");
}
