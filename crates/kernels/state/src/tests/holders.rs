//! Stacks, session tensors, temporary variables, and the older handles of tables and queues.

use ff_tensor::Code::{FailedPrecondition, InvalidArgument, NotFound};
use ff_tensor::DType::{self, F32, I32, I64};

use super::*;

#[test]
fn a_stack_is_last_in_first_out() {
    let tester = tester();
    for (version, limit) in [("", vec![]), ("V2", vec![scalar(2)])] {
        let op = |name: &str| tester.op(&format!("Stack{name}{version}")).attr("elem_type", I32);
        let push = |value: i32| ((op("Push"), vec![scalar(value)]), Ok(vec![scalar(value)]));
        let pop =
            |want: Result<i32, Code>| ((op("Pop"), vec![]), want.map(|value| vec![scalar(value)]));
        let third = if limit.is_empty() { pop(Ok(3)) } else { (push(4).0, Err(InvalidArgument)) };
        let steps = [
            pop(Err(InvalidArgument)),
            ((op("Push"), vec![floats([], [1])]), Err(InvalidArgument)),
            push(1),
            push(2),
            pop(Ok(2)),
            push(3),
            third,
            ((op("Close"), vec![]), DONE),
            pop(Err(InvalidArgument)),
        ];
        follow(&[op("").run(limit).unwrap()], steps);
    }
}

#[test]
fn a_session_tensor_lasts_until_it_is_deleted() {
    let tester = tester();
    let get = |dtype| (tester.op("GetSessionTensor").attr("dtype", dtype), vec![]);
    let keep = |op| {
        let kernel = instantiate(op, Attrs::new().with("T", I32));
        tester.compute(&*kernel, vec![scalar(7)], 1).unwrap().remove(0)
    };
    assert_eq!(code(tester.op("GetSessionHandle").run([scalar(7)])), Err(FailedPrecondition));
    let first = keep("GetSessionHandle");
    assert_eq!(
        first,
        strings([], ["GetSessionHandle;0;/job:localhost/replica:0/task:0/device:CPU:0"])
    );
    let second = keep("GetSessionHandleV2");
    for handle in [first, strings([], [&*ff_framework::ResourceHandle::of(&second).unwrap().name])]
    {
        let steps = [
            (get(I32), Ok(vec![scalar(7)])),
            (get(F32), Err(InvalidArgument)),
            ((tester.op("DeleteSessionTensor"), vec![]), DONE),
            ((tester.op("DeleteSessionTensor"), vec![]), Err(InvalidArgument)),
            (get(I32), Err(InvalidArgument)),
        ];
        follow(&[handle], steps);
    }
}

#[test]
fn a_temporary_variable_is_new_each_time_and_is_destroyed_once() {
    let tester = tester();
    let create = |name: &str| {
        tester
            .op("TemporaryVariable")
            .attr("var_name", name)
            .attr("dtype", F32)
            .attr("shape", partial(&[2]))
            .run([])
            .unwrap()
    };
    let destroy = |variable: &Tensor| {
        let kernel = instantiate(
            "DestroyTemporaryVariable",
            Attrs::new().with("T", F32).with("var_name", "t"),
        );
        code(tester.compute(&*kernel, vec![variable.clone()], 1))
    };
    let first = create("t");
    let second = create("import/t");
    assert_eq!(destroy(&create("not")), Err(NotFound));
    ff_framework::Variable::of(&first).unwrap().assign(floats([2], [1, 2])).unwrap();
    assert_eq!(destroy(&first), Ok(vec![floats([2], [1, 2])]));
    assert_eq!(destroy(&first), Err(NotFound));
    assert_eq!(destroy(&second), Ok(vec![floats([2], [0, 0])]));
}

#[test]
fn variables_are_found_and_read_several_at_once() {
    let tester = tester();
    let open = tester
        .op("_VarHandlesOp")
        .attr("N", 2)
        .attr("containers", ["", ""])
        .attr("shared_names", ["a", "b"]);
    let handles = open
        .attr("dtypes", [I32, F32])
        .attr("shapes", [partial(&[]), partial(&[])])
        .run_all([])
        .unwrap();
    let read = |dtypes: [_; 2]| {
        code(tester.op("_ReadVariablesOp").attr("dtypes", dtypes).run_all(handles.clone()))
    };
    assert_eq!(read([I32, F32]), Err(FailedPrecondition));
    for (name, value) in [("a", scalar(1)), ("b", floats([], [2]))] {
        let open = tester.op("VarHandleOp").attr("shared_name", name).attr("dtype", value.dtype());
        tester
            .op("AssignVariableOp")
            .run_all([open.attr("shape", partial(&[])).run([]).unwrap(), value])
            .unwrap();
    }
    assert_eq!(read([I32, F32]), Ok(vec![scalar(1), floats([], [2])]));
    assert_eq!(read([I32, I32]), Err(InvalidArgument));
}

#[test]
fn tables_work_through_references() {
    let tester = tester();
    let directory = tempfile::tempdir().unwrap();
    let create = |name, shared_name: &str| {
        let op =
            tester.op(name).attr("key_dtype", ff_tensor::DType::String).attr("value_dtype", I64);
        op.attr("shared_name", shared_name)
    };
    let key = || strings([1], ["a"]);
    let value = || vector([4i64]);
    let path = directory.path().join("vocabulary");
    std::fs::write(&path, "a\t4\n").unwrap();
    let from_file =
        tester.op("InitializeTableFromTextFile").attr("key_index", 0).attr("value_index", 1);
    let cases = [
        (create("HashTable", "1"), (tester.op("InitializeTable"), vec![key(), value()])),
        (create("HashTable", "2"), (from_file, vec![strings([], [path.to_str().unwrap()])])),
        (create("MutableHashTable", "3"), (tester.op("LookupTableImport"), vec![key(), value()])),
    ];
    let export = || {
        (tester.op("LookupTableExport").attr("Tkeys", key().dtype()).attr("Tvalues", I64), vec![])
    };
    for (create, fill) in cases {
        let steps = [
            (fill, DONE),
            (
                (tester.op("LookupTableFind"), vec![strings([2], ["b", "a"]), scalar(-1i64)]),
                Ok(vec![vector([-1i64, 4])]),
            ),
            ((tester.op("LookupTableSize"), vec![]), Ok(vec![scalar(1i64)])),
            (export(), Ok(vec![key(), value()])),
        ];
        follow(&[create.run([]).unwrap()], steps);
    }
    let table = create("MutableHashTableOfTensors", "4");
    let row = tensor([1, 2], [4i64, 5]);
    let steps = [
        ((tester.op("LookupTableInsert"), vec![key(), row.clone()]), DONE),
        (export(), Ok(vec![key(), row])),
    ];
    follow(&[table.attr("value_shape", partial(&[2])).run([]).unwrap()], steps);
}

#[test]
fn a_fake_queue_is_a_reference_to_a_real_one() {
    let tester = tester();
    let queue = tester.op("FIFOQueueV2").attr("component_types", [I32]).run([]).unwrap();
    tester
        .op("QueueEnqueue")
        .run_all([tester.op("FakeQueue").run([queue.clone()]).unwrap(), scalar(4)])
        .unwrap();
    assert_eq!(
        tester.op("QueueDequeueV2").attr("component_types", [I32]).run([queue]),
        Ok(scalar(4))
    );
}

#[test]
fn an_old_handle_reads_as_its_container_and_name() {
    let tester = tester();
    let read = |handle| tester.op("ReadVariableOp").attr("dtype", DType::String).run([handle]);
    let queue = tester.op("FIFOQueue").attr("component_types", [I32]).attr("shared_name", "q");
    assert_eq!(read(queue.run([]).unwrap()), Ok(strings([2], ["localhost", "q"])));
    let stack = || read(tester.op("Stack").attr("elem_type", I32).run([]).unwrap()).unwrap();
    assert_ne!(stack(), stack());
}

#[test]
fn the_first_dense_table_has_no_deleted_key() {
    let tester = tester();
    let table = tester.op("MutableDenseHashTable").attr("value_dtype", I64);
    let table = table.attr("initial_num_buckets", 4).run([scalar(0i64)]).unwrap();
    let keys: Vec<i64> = (-9..0).collect();
    let with_table = |op, keys: Tensor, values: Tensor| {
        let attrs = Attrs::new().with("Tin", I64).with("Tout", I64);
        let outputs = usize::from(op == "LookupTableFind");
        code(tester.compute(&*instantiate(op, attrs), vec![table.clone(), keys, values], outputs))
    };
    assert_eq!(with_table("LookupTableInsert", vector(&keys), vector(&keys)), DONE);
    let find = |keys: [i64; 2]| with_table("LookupTableFind", vector(keys), scalar(7i64));
    assert_eq!(find([-3, 5]), Ok(vec![vector([-3i64, 7])]));
    assert_eq!(find([-3, 0]), Err(InvalidArgument));
}

#[test]
fn no_table_leads_from_int32_to_int64() {
    let table = tester().op("HashTableV2").attr("key_dtype", I32).attr("value_dtype", I64).run([]);
    assert_eq!(code(table), Err(NotFound));
}
