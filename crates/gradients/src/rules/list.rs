//! Tensor lists. The gradient of a list is one tensor, with a row for each item.

use ff_tensor::DType;

use super::Reads::Shapes;
use super::Rule;
use crate::backward::Backward;
use crate::value::Value;

pub const RULES: &[Rule] = &[
    ("TensorListFromTensor TensorListStack", Shapes, |c| c.give(0, || c.dy())),
    ("TensorListGather TensorListGetItem", Shapes, |c| c.give(0, || into_rows(c, c.dy(), c.x(1)))),
    ("TensorListScatter TensorListScatterV2", Shapes, |c| c.give(0, || c.dy().rows(c.x(1)))),
    ("TensorListSetItem", Shapes, |c| write(c, 2, c.x(1))),
    ("TensorListScatterIntoExistingList", Shapes, |c| write(c, 1, c.x(2))),
    ("TensorListPushBack", Shapes, |c| write(c, 1, length(c))),
    ("TensorListResize", Shapes, |c| c.give(0, || survivors(c, c.ints(&[])))),
    ("TensorListPopBack", Shapes, |c| {
        let rest = c.gradient(0).map(|_| survivors(c, c.ints(&[])));
        let last = c.gradient(1).map(|item| into_rows(c, item, length(c) - 1.0));
        c.give_all(0, Vec::from_iter(c.total(&Vec::from_iter(rest.into_iter().chain(last)))));
    }),
];

/// Of the list that is the first input.
fn length<'a>(c: &'a Backward) -> Value<'a> {
    c.x(0).map("TensorListLength")
}

/// A gradient for the input list that has `items` at `positions`. Negative ones are dropped.
fn into_rows<'a>(c: &'a Backward, items: Value<'a>, positions: Value<'a>) -> Value<'a> {
    c.op("UnsortedSegmentSum", &[items, positions, length(c)])
}

/// The gradient of those items of the input list that are still in the output.
fn survivors<'a>(c: &'a Backward, overwritten: Value<'a>) -> Value<'a> {
    let (all, overwritten) = (c.range(c.dy().dim(0)), overwritten.flatten());
    let marks = c.fill(overwritten.shape(), -1.0, DType::I32);
    let kept = c.op("TensorScatterUpdate", &[all, overwritten.with("ExpandDims", c.int(1)), marks]);
    into_rows(c, c.dy(), kept.where_else(all.with("Less", length(c)), -1.0))
}

/// For an op that stores the input `items` at `positions`.
fn write<'a>(c: &'a Backward, items: usize, positions: Value<'a>) {
    c.give(0, || survivors(c, positions));
    c.give(items, || c.dy().rows(positions));
}
