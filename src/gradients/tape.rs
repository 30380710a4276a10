//! `FF_Tape`: gradients of eager code.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::Arc;

use ff_gradients::Tape;
use ff_runtime::eager::Handle;
use ff_tensor::{Result, invalid};

use crate::eager::context::{TFE_Context, with_context};
use crate::eager::handle::TFE_TensorHandle;
use crate::features::require_gradients;
use crate::ffi::{borrow, boxed, c_str, delete, fill_slots, guard, quiet, slice, slots};
use crate::status::TF_Status;

/// Records the eager ops that depend on watched tensors, in order to compute gradients. See
/// docs/training.md.
pub struct FF_Tape(Tape);

/// Computes the gradients of inputs from those of outputs. `output_gradients` are lent, and null
/// for an output that has none. `input_gradients` start null, and the library takes over each
/// handle that is stored there. To pass a gradient on unchanged, store a copy from
/// `TFE_TensorHandleCopySharingTensor`.
pub type FF_GradientFunction = Option<
    unsafe extern "C" fn(
        output_gradients: *const *mut TFE_TensorHandle,
        num_outputs: c_int,
        input_gradients: *mut *mut TFE_TensorHandle,
        num_inputs: c_int,
        data: *mut c_void,
        status: *mut TF_Status,
    ),
>;

/// A tape that is not yet recording. Unless it is `persistent`, it gives gradients once. It
/// computes them in `context`, and is deleted before it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_NewTape(
    context: *mut TFE_Context,
    persistent: bool,
    status: *mut TF_Status,
) -> *mut FF_Tape {
    // SAFETY: `context` is null or live. The tape takes its own share of it.
    unsafe {
        with_context(context, status, null_mut(), |context| {
            require_gradients()?;
            Ok(boxed(FF_Tape(Tape::new(context.clone(), persistent))))
        })
    }
}

/// Stops the tape, and releases what it holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_DeleteTape(tape: *mut FF_Tape) {
    // SAFETY: `tape` is null or came from `FF_NewTape`, and C does not use it again.
    unsafe { delete(tape) }
}

/// Starts or resumes recording the ops that the calling thread executes. Several tapes may record
/// at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_TapeStart(tape: *mut FF_Tape, status: *mut TF_Status) {
    // SAFETY: `tape` is null or live.
    unsafe { guard(status, (), || borrow(tape, "tape")?.0.start()) }
}

/// Stops recording, and keeps what has been recorded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_TapeStop(tape: *mut FF_Tape) {
    // SAFETY: `tape` is null or live.
    quiet((), || unsafe { borrow(tape, "tape") }.map(|tape| tape.0.stop()));
}

/// Makes a float or complex tensor, or the handle of a variable, a possible source of gradients.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_TapeWatch(
    tape: *mut FF_Tape,
    handle: *mut TFE_TensorHandle,
    status: *mut TF_Status,
) {
    // SAFETY: `tape` and `handle` are null or live.
    unsafe {
        guard(status, (), || borrow(tape, "tape")?.0.watch(&*TFE_TensorHandle::borrow(handle)?))
    }
}

/// Stores in `gradients` the gradient of the sum of all `targets` by each of the `sources`, for the
/// caller to delete. It is null for a source that reaches no target, and all are null after a
/// failure. `target_gradients` holds a gradient to start from for each target; the array or any
/// item may be null, for ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_TapeGradient(
    tape: *mut FF_Tape,
    targets: *const *mut TFE_TensorHandle,
    num_targets: c_int,
    sources: *const *mut TFE_TensorHandle,
    num_sources: c_int,
    target_gradients: *const *mut TFE_TensorHandle,
    gradients: *mut *mut TFE_TensorHandle,
    status: *mut TF_Status,
) {
    // SAFETY: `tape` and the handles are null or live, and each input array is null or as long as
    // its count. `gradients` has room for `num_sources` pointers, and overlaps no other.
    unsafe {
        guard(status, (), || {
            require_gradients()?;
            let slots = slots(gradients, num_sources, "gradients")?;
            slots.fill(MaybeUninit::new(null_mut()));
            let seeds = slice(
                target_gradients,
                if target_gradients.is_null() { 0 } else { num_targets },
                "seeds",
            )?;
            let seeds = seeds
                .iter()
                .map(|&seed| TFE_TensorHandle::borrow(seed).ok().map(|seed| Arc::clone(&seed)));
            let targets = TFE_TensorHandle::share_all(targets, num_targets)?;
            let targets: Vec<_> =
                targets.into_iter().zip(seeds.chain(std::iter::repeat(None))).collect();
            let sources = TFE_TensorHandle::share_all(sources, num_sources)?;
            let found = borrow(tape, "tape")?.0.gradient(&targets, &sources)?.into_iter();
            fill_slots(slots, found.map(|each| each.map_or(null_mut(), TFE_TensorHandle::give)));
            Ok(())
        })
    }
}

/// What C passed along with a gradient function.
struct UserData {
    pointer: *mut c_void,
    release: Option<unsafe extern "C" fn(data: *mut c_void)>,
}

// SAFETY: the API says that the callbacks run on whichever thread uses a tape.
unsafe impl Send for UserData {}
// SAFETY: a shared reference only passes `pointer` to the gradient function, which the API says
// runs on whichever thread uses a tape.
unsafe impl Sync for UserData {}

impl Drop for UserData {
    fn drop(&mut self) {
        // SAFETY: C gave `release` for `pointer`, and it is called only here, once.
        self.release.inspect(|release| unsafe { release(self.pointer) });
    }
}

/// Gives `outputs`, which have just been computed from `inputs`, a custom gradient on the tapes
/// that are recording on this thread. It takes the place of the gradients of the ops that computed
/// them. `name` is for messages. `release_data` may be null; otherwise it is called once, when no
/// tape needs `data` or when this call fails. Both callbacks run on whichever thread is using a
/// tape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_RecordCustomGradient(
    name: *const c_char,
    inputs: *const *mut TFE_TensorHandle,
    num_inputs: c_int,
    outputs: *const *mut TFE_TensorHandle,
    num_outputs: c_int,
    gradient_function: FF_GradientFunction,
    data: *mut c_void,
    release_data: Option<unsafe extern "C" fn(data: *mut c_void)>,
    status: *mut TF_Status,
) {
    let data = UserData { pointer: data, release: release_data };
    // SAFETY: `name` is zero-terminated, and each array has as many live handles as its count.
    // `function` is callable until `data` is dropped, and stores only handles that it gives up.
    unsafe {
        guard(status, (), || {
            let name = c_str(name, "name")?;
            let function = gradient_function
                .ok_or_else(|| invalid!("Provided null gradient_function for '{name}'"))?;
            let inputs = TFE_TensorHandle::share_all(inputs, num_inputs)?;
            let outputs = TFE_TensorHandle::share_all(outputs, num_outputs)?;
            let input_count = inputs.len();
            let gradient = move |gradients: &[Option<Arc<Handle>>]| -> Result<Vec<_>> {
                let data = &data;
                let lent: Vec<_> = gradients
                    .iter()
                    .map(|each| each.as_ref().map_or(null_mut(), TFE_TensorHandle::lend))
                    .collect();
                let mut results = vec![null_mut(); input_count];
                let outcome = TF_Status::call(|status| {
                    function(
                        lent.as_ptr(),
                        num_outputs,
                        results.as_mut_ptr(),
                        num_inputs,
                        data.pointer,
                        status,
                    );
                });
                let results =
                    results.into_iter().map(|result| TFE_TensorHandle::take(result).ok()).collect();
                outcome.map(|()| results)
            };
            require_gradients()?;
            ff_gradients::record_custom(name, &inputs, &outputs, Box::new(gradient))
        })
    }
}
