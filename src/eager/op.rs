//! `TFE_Op`: creating one, giving it inputs and a device, reading it back and executing it.

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use ff_runtime::eager::{Context, Op};
use ff_tensor::{Result, invalid};

use super::context::{TFE_Context, with_context};
use super::handle::TFE_TensorHandle;
use crate::ffi::{borrow, borrow_mut, boxed, c_str, guard, optional_c_str, quiet, slots};
use crate::status::TF_Status;

/// An op or a call of a function, with its attributes and inputs. One thread uses it at a time.
pub struct TFE_Op {
    pub op: Op,
    /// The caller keeps the context alive for as long as it does more with the op than delete it.
    context: *mut TFE_Context,
    /// Text for the getters, made when they are first called.
    name: OnceLock<CString>,
    device: OnceLock<CString>,
}

thread_local! {
    /// The op that this thread deleted last. Allocating one is a tenth of the time of a small op.
    static SPARE: Cell<Option<Box<TFE_Op>>> = const { Cell::new(None) };
}

impl TFE_Op {
    #[inline]
    pub fn new(op: Op, context: *mut TFE_Context) -> TFE_Op {
        TFE_Op { op, context, name: OnceLock::new(), device: OnceLock::new() }
    }

    #[inline]
    unsafe fn context<'a>(&self) -> Result<&'a Context> {
        // SAFETY: C keeps the op's context alive for as long as it does more with the op than
        // delete it.
        Ok(&unsafe { borrow(self.context, "context") }?.0)
    }
}

/// Runs `body` on the op, storing its outcome in `status`.
pub unsafe fn read_op<T>(
    op: *const TFE_Op,
    status: *mut TF_Status,
    fallback: T,
    body: impl FnOnce(&TFE_Op) -> Result<T>,
) -> T {
    // SAFETY: `op` is null or live, and no other thread is changing it.
    unsafe { guard(status, fallback, || body(borrow(op, "op")?)) }
}

/// [`read_op`] for a change.
#[inline]
pub unsafe fn change_op(
    op: *mut TFE_Op,
    status: *mut TF_Status,
    body: impl FnOnce(&mut TFE_Op) -> Result<()>,
) {
    // SAFETY: `op` is null or live, and nothing else uses it until `body` returns.
    unsafe { guard(status, (), || body(borrow_mut(op, "op")?)) }
}

/// An op of this type, or a call of the context's function of this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_NewOp(
    context: *mut TFE_Context,
    op_or_function_name: *const c_char,
    status: *mut TF_Status,
) -> *mut TFE_Op {
    // SAFETY: `context` is null or live, and `op_or_function_name` is zero-terminated.
    unsafe {
        with_context(context, status, null_mut(), |engine| {
            let name = c_str(op_or_function_name, "the op's name")?;
            let Some(mut spare) = SPARE.try_with(Cell::take).ok().flatten() else {
                return Ok(boxed(TFE_Op::new(engine.new_op(name)?, context)));
            };
            engine.reuse_op(&mut spare.op, name)?;
            spare.context = context;
            Ok(Box::into_raw(spare))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_DeleteOp(op: *mut TFE_Op) {
    if op.is_null() {
        return;
    }
    // SAFETY: `op` came from `TFE_NewOp`, and C does not use it again.
    let mut op = unsafe { Box::from_raw(op) };
    quiet((), || {
        if op.op.vacate() && op.name.get().is_none() && op.device.get().is_none() {
            _ = SPARE.try_with(|spare| spare.set(Some(op)));
        }
        Ok(())
    });
}

/// Makes `op` a new op of the same context. `device_name` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpReset(
    op: *mut TFE_Op,
    op_or_function_name: *const c_char,
    device_name: *const c_char,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `op`, its context is live, and each name is null or
    // zero-terminated.
    unsafe {
        change_op(op, status, |op| {
            let mut fresh = op.context()?.new_op(c_str(op_or_function_name, "the op's name")?)?;
            fresh.set_device(optional_c_str(device_name, "device_name")?.unwrap_or_default())?;
            *op = TFE_Op::new(fresh, op.context);
            Ok(())
        })
    }
}

/// Asks for a device by a full or partial name, such as "/device:CPU:1". An empty name withdraws
/// the request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetDevice(
    op: *mut TFE_Op,
    device_name: *const c_char,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `op`, and `device_name` is null or zero-terminated.
    unsafe {
        change_op(op, status, |op| {
            op.op.set_device(optional_c_str(device_name, "device_name")?.unwrap_or_default())?;
            op.device.take();
            Ok(())
        })
    }
}

/// Adds the next input, and infers its type attribute. The op keeps the handle alive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpAddInput(
    op: *mut TFE_Op,
    input: *mut TFE_TensorHandle,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `op`, and `input` is null or live.
    unsafe {
        change_op(op, status, |op| {
            TFE_TensorHandle::borrow(input).map(|input| op.op.add_input(Arc::clone(&input)))
        })
    }
}

/// Adds the next input, which is a list, and infers its length and type attributes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpAddInputList(
    op: *mut TFE_Op,
    inputs: *mut *mut TFE_TensorHandle,
    num_inputs: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `op`, and `inputs` has `num_inputs` handles, each null or live.
    unsafe {
        change_op(op, status, |op| {
            op.op.add_input_list(TFE_TensorHandle::share_all(inputs, num_inputs)?)
        })
    }
}

/// Runs the op. `*num_retvals` gives the room in `retvals`, and becomes the number of handles
/// stored there, which the caller deletes. The op may then be given new inputs. One that is refused
/// before it starts keeps those that it has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_Execute(
    op: *mut TFE_Op,
    retvals: *mut *mut TFE_TensorHandle,
    num_retvals: *mut c_int,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `op` and `num_retvals`, and the op's context is live. `retvals`
    // is null, or has room for `*num_retvals` handles.
    unsafe {
        change_op(op, status, |op| {
            let count = borrow_mut(num_retvals, "num_retvals")?;
            // Programs pass a count of 1 and no array for ops without outputs.
            let slots = slots(retvals, if retvals.is_null() { 0 } else { *count }, "retvals")?;
            let mut stored = 0;
            crate::features::execute(op.context()?, &mut op.op, slots.len(), &mut |output| {
                slots[stored].write(TFE_TensorHandle::give(output));
                stored += 1;
            })?;
            *count = stored as c_int;
            Ok(())
        })
    }
}

fn text(cache: &OnceLock<CString>, make: impl FnOnce() -> String) -> *const c_char {
    cache.get_or_init(|| CString::new(make()).unwrap_or_default()).as_ptr()
}

/// The op's type or function, valid until the op is reset or deleted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpGetName(op: *const TFE_Op, status: *mut TF_Status) -> *const c_char {
    // SAFETY: `op` is null or live, and owns the returned text until it is reset.
    unsafe { read_op(op, status, null(), |op| Ok(text(&op.name, || op.op.call().name().into()))) }
}

/// The device that was asked for, or "". It is valid until the device is set again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpGetDevice(
    op: *const TFE_Op,
    status: *mut TF_Status,
) -> *const c_char {
    // SAFETY: `op` is null or live, and owns the returned text until its device is set again.
    unsafe { read_op(op, status, null(), |op| Ok(text(&op.device, || op.op.device()))) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpGetContext(
    op: *const TFE_Op,
    status: *mut TF_Status,
) -> *mut TFE_Context {
    // SAFETY: `op` is null or live, and no other thread is changing it.
    unsafe { read_op(op, status, null_mut(), |op| Ok(op.context)) }
}

/// The number of input tensors, counting each item of a list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpGetFlatInputCount(
    op: *const TFE_Op,
    status: *mut TF_Status,
) -> c_int {
    // SAFETY: `op` is null or live, and no other thread is changing it.
    unsafe { read_op(op, status, -1, |op| Ok(op.op.inputs().len() as c_int)) }
}

/// One input tensor. The handle still belongs to the op.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpGetFlatInput(
    op: *const TFE_Op,
    index: c_int,
    status: *mut TF_Status,
) -> *mut TFE_TensorHandle {
    let get = |op: &TFE_Op| {
        let inputs = op.op.inputs();
        let input = usize::try_from(index).ok().and_then(|index| inputs.get(index));
        input
            .map(TFE_TensorHandle::lend)
            .ok_or_else(|| invalid!("an op with {} inputs has no input {index}", inputs.len()))
    };
    // SAFETY: `op` is null or live, and no other thread is changing it.
    unsafe { read_op(op, status, null_mut(), get) }
}

/// The number of tensors in the named input argument, or -1 while the attributes that decide it are
/// not set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpGetInputLength(
    op: *mut TFE_Op,
    input_name: *const c_char,
    status: *mut TF_Status,
) -> c_int {
    // SAFETY: `op` is null or live, and `input_name` is zero-terminated.
    unsafe {
        read_op(op, status, -1, |op| {
            Ok(op.op.call().input_length(c_str(input_name, "input_name")?)? as c_int)
        })
    }
}

/// The number of tensors in the named output argument, or -1 while the attributes that decide it
/// are not set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpGetOutputLength(
    op: *mut TFE_Op,
    output_name: *const c_char,
    status: *mut TF_Status,
) -> c_int {
    // SAFETY: `op` is null or live, and `output_name` is zero-terminated.
    unsafe {
        read_op(op, status, -1, |op| {
            Ok(op.op.call().output_length(c_str(output_name, "output_name")?)? as c_int)
        })
    }
}
