//! Ops of either kind of context.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;
use std::sync::Arc;

use ff_framework::Attrs;
use ff_graph::{NodeSpec, Output};
use ff_runtime::eager::{Context, Op};
use ff_tensor::{Result, invalid, require, status};

use super::context::{Mode, TF_ExecutionContext, Trace};
use super::tensor::{TF_AbstractTensor, TF_OutputList};
use crate::ffi::{borrow, borrow_mut, boxed, c_str, delete, guard, quiet, slice};
use crate::status::TF_Status;
use crate::types::{TF_DataType, data_type};

/// An op to be run or traced. It is given a type, then a name if it is traced, and then attributes.
pub struct TF_AbstractOp(Kind);

enum Kind {
    Eager(Context, Option<Op>),
    Traced(TracedOp),
}

struct TracedOp {
    trace: Arc<Trace>,
    op_type: String,
    name: Option<String>,
    attrs: Attrs,
}

type Tensors = [*mut TF_AbstractTensor];

impl TracedOp {
    fn expect_unnamed(&self) -> Result<()> {
        self.name.as_ref().map_or(Ok(()), |name| {
            Err(status!(FailedPrecondition, "'{name}' is an already built op"))
        })
    }

    fn add(&mut self, inputs: &[&TF_AbstractTensor], slots: &mut Tensors) -> Result<()> {
        let name = self
            .name
            .as_ref()
            .ok_or_else(|| invalid!("AbstractOp is incomplete: it needs a type and a name"))?;
        let mut graph = self.trace.graph.lock();
        // The number lets names repeat.
        let mut spec = NodeSpec::new(&self.op_type, format!("{name}/_{}", graph.nodes().len()));
        for input in inputs {
            spec = spec.input(input.in_trace(&self.trace)?);
        }
        let spec = self
            .attrs
            .iter()
            .fold(spec, |spec, (name, value)| spec.attr(name.clone(), value.clone()));
        graph.add_atomically(|graph| {
            let node = graph.add_node(spec)?;
            let count = graph.nodes()[node].output_ports.len();
            let room = slots.len();
            require!(
                count <= room,
                "'{name}' has {count} outputs, but the list has room for {room}"
            )?;
            (0..count).for_each(|index| {
                slots[index] = TF_AbstractTensor::traced(&self.trace, Output::new(node, index))
            });
            Ok(())
        })?;
        (self.name, self.attrs) = (None, Attrs::new());
        Ok(())
    }
}

fn typed(op: &mut Option<Op>) -> Result<&mut Op> {
    op.as_mut().ok_or_else(|| status!(FailedPrecondition, "the op has no type yet"))
}

unsafe fn change(
    op: *mut TF_AbstractOp,
    status: *mut TF_Status,
    body: impl FnOnce(&mut Kind) -> Result<()>,
) {
    // SAFETY: `op` is null or live, and only this thread uses it.
    unsafe { guard(status, (), || body(&mut borrow_mut(op, "op")?.0)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_NewAbstractOp(context: *mut TF_ExecutionContext) -> *mut TF_AbstractOp {
    // SAFETY: `context` is null or live, and owns its eager context.
    quiet(null_mut(), || unsafe {
        Ok(boxed(TF_AbstractOp(match &borrow(context, "context")?.0 {
            Mode::Eager(context) => Kind::Eager(borrow(*context, "context")?.0.clone(), None),
            Mode::Tracing(trace) => Kind::Traced(TracedOp {
                trace: trace.clone(),
                op_type: String::new(),
                name: None,
                attrs: Attrs::new(),
            }),
        })))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteAbstractOp(op: *mut TF_AbstractOp) {
    // SAFETY: `op` is null or came from `TF_NewAbstractOp`, and C does not use it again.
    unsafe { delete(op) }
}

/// Names an op type, or a registered function. It is too late once a traced op has its name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AbstractOpSetOpType(
    op: *mut TF_AbstractOp,
    op_type: *const c_char,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `op`, and `op_type` is zero-terminated.
    unsafe {
        change(op, status, |op| {
            let op_type = c_str(op_type, "op_type")?;
            match op {
                Kind::Eager(context, op) => context.new_op(op_type).map(|new| *op = Some(new)),
                Kind::Traced(op) => op.expect_unnamed().map(|()| op.op_type = op_type.into()),
            }
        })
    }
}

/// Names a traced op, once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AbstractOpSetOpName(
    op: *mut TF_AbstractOp,
    op_name: *const c_char,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `op`, and `op_name` is zero-terminated.
    unsafe {
        change(op, status, |op| {
            let Kind::Traced(op) = op else {
                return Err(invalid!(
                    "TF_AbstractOpSetOpName must be called on a TracingOperation."
                ));
            };
            op.expect_unnamed()?;
            if op.op_type.is_empty() {
                return Err(status!(FailedPrecondition, "an op needs its type before its name"));
            }
            op.name = Some(c_str(op_name, "op_name")?.into());
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AbstractOpSetAttrType(
    op: *mut TF_AbstractOp,
    attr_name: *const c_char,
    value: TF_DataType,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `op`, and `attr_name` is zero-terminated.
    unsafe {
        change(op, status, |op| {
            let name = c_str(attr_name, "attr_name")?;
            let value = data_type(value)?;
            match op {
                Kind::Eager(_, op) => typed(op)?.set_attr(name, value.into()),
                Kind::Traced(TracedOp { name: Some(_), attrs, .. }) => {
                    attrs.set(name.to_owned(), value)
                }
                Kind::Traced(_) => {
                    return Err(status!(
                        FailedPrecondition,
                        "an op needs its type and name before attrs"
                    ));
                }
            }
            Ok(())
        })
    }
}

/// Runs or traces the op. Its outputs, which the caller deletes, go to the front of `outputs`,
/// whose length must have been set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ExecuteOperation(
    op: *mut TF_AbstractOp,
    num_inputs: c_int,
    inputs: *const *mut TF_AbstractTensor,
    outputs: *mut TF_OutputList,
    status: *mut TF_Status,
) {
    // SAFETY: `op` and `outputs` are null or live, and only this thread uses them. `inputs` has
    // `num_inputs` tensors, each null or live.
    unsafe {
        change(op, status, |op| {
            let inputs =
                slice(inputs, num_inputs, "inputs")?.iter().map(|&input| borrow(input, "an input"));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            let slots = &mut borrow_mut(outputs, "outputs")?.0;
            match op {
                Kind::Eager(context, op) => run(context, typed(op)?.clone(), &inputs, slots),
                Kind::Traced(op) => op.add(&inputs, slots),
            }
        })
    }
}

fn run(
    context: &Context,
    mut op: Op,
    inputs: &[&TF_AbstractTensor],
    slots: &mut Tensors,
) -> Result<()> {
    for input in inputs {
        op.add_input(input.handle()?.clone());
    }
    let mut stored = 0;
    crate::features::execute(context, &mut op, slots.len(), &mut |output| {
        slots[stored] = TF_AbstractTensor::eager(output);
        stored += 1;
    })
}
