//! Gradients through tensor lists.

use ff_framework::Attrs;
use ff_graph::Output;
use ff_tensor::{DType, Result};

use super::differences::{Case, Trial, random};
use crate::builder::Scope;
use crate::graph::writer::Writer;
use crate::value::Value;

fn doubles() -> Attrs {
    Attrs::new().with("element_dtype", DType::F64)
}

fn stack(list: Value) -> Value {
    list.scope.op_with("TensorListStack", &[list, list.scope.int(-1)], doubles())
}

fn item<'a>(list: Value<'a>, index: Value<'a>) -> Value<'a> {
    list.scope.op_with("TensorListGetItem", &[list, index, list.scope.int(-1)], doubles())
}

/// Checks a function of a matrix of three rows and of one more row, in a graph and on a tape.
fn check(formula: impl for<'a> FnOnce(&Writer, Value<'a>, Value<'a>) -> Result<Vec<Value<'a>>>) -> Result<()> {
    let inputs = vec![random(DType::F64, &[3, 2], (-1.0, 1.0), 1), random(DType::F64, &[2], (-1.0, 1.0), 2)];
    let mut trial = Trial::new();
    let feeds: Vec<_> = inputs.iter().map(|input| trial.feed(input.clone())).collect();
    let attrs = {
        let mut graph = trial.graph.write();
        let writer = Writer::new(&mut graph, "lists");
        let function = writer.define(&feeds, |inner, args| {
            let scope = Scope::new(inner);
            let results = formula(inner, scope.value(args[0]), scope.value(args[1]))?;
            scope.finish(results.iter().map(|result| result.id).collect())
        })?;
        Attrs::new().with("Tout", writer.result_types(&function)?).with("f", function)
    };
    let context = super::tape::new_context();
    trial.graph.read().library().functions().try_for_each(|def| context.add_function((**def).clone()))?;
    let case = Case { op: "PartitionedCall", inputs, attrs, fixed: &[], outputs: usize::MAX };
    let (weights, gradients) = trial.check(&trial.add(case.op, &feeds, case.attrs.clone())?, &[0, 1])?;
    super::tape::check(&context, &case, &[0, 1], weights, &gradients)
}

#[test]
fn items_are_followed_through_every_change() -> Result<()> {
    check(|_, matrix, row| {
        let c = matrix.scope;
        let (any, order) = (c.int(-1), c.ints(&[2, 0, 1]));
        let list = matrix.with("TensorListFromTensor", any).with("TensorListPushBack", row);
        let changed = c.op("TensorListSetItem", &[list, c.int(1), row.square()]);
        let popped = c.outputs("TensorListPopBack", &[changed, any], doubles(), 2);
        let grown = c.op("TensorListScatterIntoExistingList", &[popped[0], matrix, c.ints(&[0, 4, 3])]);
        Ok(vec![
            popped[1],
            item(list, c.int(1)),
            stack(grown.with("TensorListResize", c.int(4))),
            c.op_with("TensorListGather", &[changed, c.ints(&[1, 1, 2]), any], doubles()),
            stack(c.op("TensorListScatter", &[matrix, order, any])),
            stack(c.op("TensorListScatterV2", &[matrix, order, any, c.int(3)])),
        ])
    })
}

#[test]
fn a_recurrence_reads_one_list_and_fills_another() -> Result<()> {
    check(|writer, steps, first| {
        let c = steps.scope;
        let outputs = c.op_with("TensorListReserve", &[c.ints(&[2]), c.int(3)], doubles());
        let state = [c.int(0), steps.with("TensorListFromTensor", c.int(-1)), first, outputs];
        let ids: Vec<Output> = c.finish(state.map(|value| value.id).into())?;
        let cond = writer.define(&ids, |inner, args| {
            let c = Scope::new(inner);
            c.finish(vec![c.value(args[0]).with("Less", 3.0).id])
        })?;
        let body = writer.define(&ids, |inner, args| {
            let c = Scope::new(inner);
            let [time, steps, memory, outputs] = std::array::from_fn(|arg| c.value(args[arg]));
            let next = (memory * item(steps, time) + memory).map("Tanh");
            let outputs = c.op("TensorListSetItem", &[outputs, time, next]);
            c.finish([time + 1.0, steps, next, outputs].map(|value| value.id).into())
        })?;
        Ok(vec![stack(c.outputs("While", &state, Attrs::new().with("cond", cond).with("body", body), 4)[3])])
    })
}
