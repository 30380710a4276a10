//! Barriers, staging areas and accumulators. What happens while their ops wait is tested with
//! sessions.

use ff_tensor::Code::{Cancelled, InvalidArgument, OutOfRange, ResourceExhausted};
use ff_tensor::DType::{F32, I32};

use super::*;

#[test]
fn a_barrier_hands_out_complete_tuples_oldest_first() {
    let tester = tester();
    let op = |name: &str| tester.op(&format!("Barrier{name}")).attr("component_types", [F32, I32]);
    let create = || op("").attr("shapes", [partial(&[]), partial(&[2])]);
    assert_eq!(code(op("").run([])), Err(InvalidArgument));
    assert_eq!(code(create().attr("capacity", 3).run([])), Err(InvalidArgument));
    let barrier = create().run([]).unwrap();
    let insert = |component: i32, key, values| {
        (op("InsertMany").attr("component_index", component), vec![strings([1], [key]), values])
    };
    let take = |count: i32, fewer: bool| {
        (op("TakeMany").attr("allow_small_batch", fewer), vec![scalar(count)])
    };
    let tuple = |age: i64, key, first, second: [i32; 2]| {
        Ok(vec![
            vector([i64::MIN + age]),
            strings([1], [key]),
            floats([1], [first]),
            tensor([1, 2], second),
        ])
    };
    let steps = [
        (insert(0, "a", floats([1], [1])), DONE),
        (insert(0, "b", floats([1], [2])), DONE),
        (insert(0, "c", floats([1], [3])), DONE),
        (insert(0, "a", floats([1], [1])), Err(InvalidArgument)),
        (insert(2, "a", floats([1], [1])), Err(InvalidArgument)),
        (insert(1, "a", floats([1, 2], [1, 2])), Err(InvalidArgument)),
        (insert(1, "b", tensor([1, 2], [1, 2])), DONE),
        (insert(1, "a", tensor([1, 2], [3, 4])), DONE),
        ((op("ReadySize"), vec![]), Ok(vec![scalar(2)])),
        ((op("IncompleteSize"), vec![]), Ok(vec![scalar(1)])),
        (take(1, false), tuple(0, "a", 1, [3, 4])),
        ((op("Close"), vec![]), DONE),
        ((op("Close"), vec![]), Err(Cancelled)),
        (insert(0, "d", floats([1], [4])), Err(Cancelled)),
        (take(3, false), Err(OutOfRange)),
        (take(5, true), tuple(1, "b", 2, [1, 2])),
        (take(5, true), Err(OutOfRange)),
        (insert(1, "c", tensor([1, 2], [5, 6])), DONE),
        ((op("Close").attr("cancel_pending_enqueues", true), vec![]), DONE),
        (take(1, false), tuple(2, "c", 3, [5, 6])),
        (take(0, false), Err(OutOfRange)),
    ];
    follow(&[barrier], steps);
}

#[test]
fn a_staging_area_is_first_in_first_out() {
    let tester = tester();
    let op = |name| {
        tester.op(name).attr("shared_name", "s").attr("memory_limit", 16).attr("dtypes", [F32])
    };
    let steps = [
        ((op("Stage"), vec![floats([2], [1, 2])]), DONE),
        ((op("Stage"), vec![floats([], [3])]), DONE),
        ((op("Stage"), vec![floats([5], [0; 5])]), Err(ResourceExhausted)),
        ((op("StageSize"), vec![]), Ok(vec![scalar(2)])),
        ((op("StagePeek"), vec![scalar(1)]), Ok(vec![floats([], [3])])),
        ((op("Unstage").attr("dtypes", [I32]), vec![]), Err(InvalidArgument)),
        ((op("Unstage"), vec![]), Ok(vec![floats([2], [1, 2])])),
        ((op("Stage"), vec![floats([3], [0; 3])]), DONE),
        ((op("StageClear"), vec![]), DONE),
        ((op("StageSize"), vec![]), Ok(vec![scalar(0)])),
    ];
    follow(&[], steps);
}

#[test]
fn a_staging_map_takes_and_gives_tuples_in_parts() {
    let tester = tester();
    for kind in ["Map", "OrderedMap"] {
        let op = |name: &str| {
            tester.op(&format!("{kind}{name}")).attr("shared_name", "s").attr("dtypes", [F32, I32])
        };
        let stage = |key: i64, indices: &[i32], values: &[Tensor]| {
            (op("Stage"), [&[scalar(key), vector(indices)], values].concat())
        };
        let second = || (op("Unstage").attr("dtypes", [I32]), vec![scalar(5i64), vector([1])]);
        let steps = [
            (stage(5, &[0, 1], &[floats([], [1]), scalar(2)]), DONE),
            (stage(3, &[1], &[scalar(4)]), DONE),
            ((op("IncompleteSize"), vec![]), Ok(vec![scalar(1)])),
            (stage(3, &[1], &[scalar(4)]), Err(InvalidArgument)),
            (stage(3, &[0], &[floats([], [3])]), DONE),
            (stage(5, &[0, 1], &[floats([], [7]), scalar(8)]), DONE),
            (stage(6, &[1, 0], &[scalar(7), floats([], [8])]), Err(InvalidArgument)),
            (stage(6, &[2], &[scalar(7)]), Err(InvalidArgument)),
            (
                (op("Peek"), vec![scalar(5i64), vector([0, 1])]),
                Ok(vec![floats([], [1]), scalar(2)]),
            ),
            (second(), Ok(vec![scalar(2)])),
            (second(), Err(InvalidArgument)),
            (
                (op("UnstageNoKey"), vec![vector([0, 1])]),
                Ok(vec![scalar(3i64), floats([], [3]), scalar(4)]),
            ),
            ((op("Size"), vec![]), Ok(vec![scalar(1)])),
            ((op("Clear"), vec![]), DONE),
            ((op("Size"), vec![]), Ok(vec![scalar(0)])),
        ];
        follow(&[], steps);
    }
}

#[test]
fn an_accumulator_drops_stale_gradients() {
    let tester = tester();
    for (kind, reduction, total) in [("", "MEAN", [2, 4]), ("Resource", "SUM", [4, 8])] {
        let op = |name: &str| tester.op(&format!("{kind}{name}")).attr("dtype", F32);
        let create = op("ConditionalAccumulator")
            .attr("shape", partial(&[-1]))
            .attr("reduction_type", reduction);
        let apply =
            |step: i64, gradient| (op("AccumulatorApplyGradient"), vec![scalar(step), gradient]);
        let take = |count: i32| (op("AccumulatorTakeGradient"), vec![scalar(count)]);
        let steps = [
            (apply(0, floats([1, 1], [1])), Err(InvalidArgument)),
            (apply(0, floats([2], [1, 2])), DONE),
            (apply(0, floats([1], [1])), Err(InvalidArgument)),
            (apply(0, vector([1, 2])), Err(InvalidArgument)),
            (apply(3, floats([2], [3, 6])), DONE),
            (take(0), Err(InvalidArgument)),
            (take(1), Ok(vec![floats([2], total)])),
            (apply(0, floats([1], [1])), DONE),
            ((op("AccumulatorNumAccumulated"), vec![]), Ok(vec![scalar(0)])),
            (apply(1, floats([1], [5])), DONE),
            ((op("AccumulatorSetGlobalStep"), vec![scalar(9i64)]), DONE),
            (apply(8, floats([1], [7])), DONE),
            (take(1), Ok(vec![floats([1], [5])])),
        ];
        follow(&[create.run([]).unwrap()], steps);
    }
}

#[test]
fn a_sparse_accumulator_averages_each_row() {
    let tester = tester();
    let op = |name| tester.op(name).attr("dtype", F32);
    let apply = |indices: &[i64], values, shape: &[i64]| {
        let op = op("SparseAccumulatorApplyGradient").attr("has_known_shape", !shape.is_empty());
        (op, vec![scalar(0i64), vector(indices), values, vector(shape)])
    };
    let mean = vec![vector([0i64, 2, 3]), floats([3, 2], [1, 2, 4, 5, 7, 8]), vector([4i64, 2])];
    let steps = [
        (apply(&[0, 2], floats([2, 2], [1, 2, 3, 4]), &[4, 2]), DONE),
        (apply(&[2, 3], floats([2, 2], [5, 6, 7, 8]), &[]), DONE),
        (apply(&[4], floats([1, 2], [1, 1]), &[]), Err(InvalidArgument)),
        (apply(&[1], floats([1, 1], [1]), &[]), Err(InvalidArgument)),
        (apply(&[1], floats([1, 2], [1, 1]), &[5, 2]), Err(InvalidArgument)),
        (apply(&[1, 2], floats([1, 2], [1, 1]), &[]), Err(InvalidArgument)),
        ((op("AccumulatorTakeGradient"), vec![scalar(2)]), Err(InvalidArgument)),
        ((op("SparseAccumulatorTakeGradient"), vec![scalar(2)]), Ok(mean)),
    ];
    follow(
        &[op("SparseConditionalAccumulator").attr("shape", partial(&[4, 2])).run([]).unwrap()],
        steps,
    );
}

#[test]
fn sparse_rows_may_have_more_axes_than_are_declared() {
    let tester = tester();
    let op = |name| tester.op(name).attr("dtype", F32);
    let apply = |values| {
        let op = op("SparseAccumulatorApplyGradient").attr("has_known_shape", false);
        (op, vec![scalar(0i64), vector([1i64]), values, vector::<i64>([])])
    };
    let rows = || floats([1, 2, 1], [1, 2]);
    let taken = vec![vector([1i64]), rows(), vector([3i64, 2, 1])];
    let steps = [
        (apply(floats([1], [1])), Err(InvalidArgument)),
        (apply(floats([1, 1, 1], [1])), Err(InvalidArgument)),
        (apply(rows()), DONE),
        (apply(floats([1, 2], [1, 2])), Err(InvalidArgument)),
        ((op("SparseAccumulatorTakeGradient"), vec![scalar(1)]), Ok(taken)),
    ];
    let accumulator = op("SparseConditionalAccumulator").attr("shape", partial(&[3, 2])).run([]);
    follow(&[accumulator.unwrap()], steps);
}

#[test]
fn a_barrier_without_shapes_holds_scalars() {
    let tester = tester();
    let create = tester.op("Barrier").attr("component_types", [F32]);
    let insert = |values| {
        let op = tester.op("BarrierInsertMany").attr("component_index", 0);
        (op, vec![strings([1], ["a"]), values])
    };
    let steps =
        [(insert(floats([1, 0], [])), Err(InvalidArgument)), (insert(floats([1], [1])), DONE)];
    follow(&[create.attr("shapes", [PartialShape::UNKNOWN]).run([]).unwrap()], steps);
}
