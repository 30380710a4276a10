//! The path of one op: choose a device, find a built kernel, check the inputs, and run or queue it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ff_framework::Location;
use ff_proto::FunctionDef;
use ff_tensor::{DType, Result, invalid};

use super::Context;
use crate::eager::dispatch::{Dispatch, Extras, Outputs};
use crate::eager::executor::Task;
use crate::eager::kernel_cache::KernelCache;
use crate::eager::op::Target;
use crate::eager::{Call, Executor, Handle, Handles, Op, custom, shortcut};

impl Context {
    /// Runs the op, or queues it if the thread's executor is asynchronous. As in TensorFlow, the op
    /// gives up its inputs once it starts or is queued on a physical device of this task. It keeps
    /// its attributes.
    pub fn execute(&self, op: &mut Op, output_slots: usize) -> Result<Handles> {
        let mut outputs = Handles::new();
        self.execute_with(op, output_slots, &mut |output| outputs.push(output))?;
        Ok(outputs)
    }

    /// As `execute`, but on success passes each output to `emit`.
    pub fn execute_with(
        &self,
        op: &mut Op,
        output_slots: usize,
        emit: &mut dyn FnMut(Arc<Handle>),
    ) -> Result<()> {
        if let Some(mistake) = &op.mistake {
            return Err(mistake.clone());
        }
        if self.0.has_custom_devices.load(Ordering::Relaxed)
            && let Some(outputs) = self.offer_to_custom_devices(op, output_slots)?
        {
            outputs.into_iter().for_each(emit);
            return Ok(());
        }
        if let Target::Function(def) = &op.call.target
            && op.inputs.iter().any(|input| input.parts().is_some())
        {
            let variant = self.0.functions.unpacking(def, &op.inputs)?;
            let mut unpacked = unpack(op, variant);
            let outcome = self.execute_with(&mut unpacked, output_slots, emit);
            if unpacked.inputs.is_empty() {
                op.take_inputs();
            } else if outcome.is_ok() {
                op.spend_inputs();
            }
            return outcome;
        }
        if self.0.has_cluster.load(Ordering::Relaxed)
            && let Some(outputs) = self.offer_to_cluster(op, output_slots)?
        {
            outputs.into_iter().for_each(emit);
            return Ok(());
        }

        let resource = op
            .inputs
            .iter()
            .find(|input| input.dtype() == DType::Resource && input.parts().is_none());
        op.call.pinned = resource.map(|input| input.location());
        let is_watched = self.0.is_logging.load(Ordering::Relaxed)
            || op.cancellation.is_some()
            || self.active_trace().is_some();
        let epoch = [self.0.thread_states.id(), self.0.generation.load(Ordering::SeqCst)];
        let may_cut_short = !is_watched && output_slots > 0;
        let mut finish = |op: &mut Op, output| {
            op.rewind();
            op.inputs.clear();
            emit(output);
            Ok(())
        };
        if may_cut_short && let Some(output) = shortcut::run(epoch, op) {
            return finish(op, output);
        }
        let (cached, executor) = self.0.thread_states.own(|state| {
            let executor = state.executor.as_ref().unwrap_or(&self.0.executor);
            (state.kernels.get(&op.call), executor.is_async().then(|| executor.clone()))
        });
        let dispatch = cached.map_or_else(|| self.find_or_build(&op.call), Ok)?;
        dispatch.check(&op.inputs, output_slots)?;
        if op.inputs.iter().any(|input| input.location() != dispatch.location) {
            self.prepare_foreign_inputs(op, dispatch.location)?;
            // A handle keeps the copy. Making it now leaves the op its inputs if the other task
            // cannot be reached.
            for input in op
                .inputs
                .iter()
                .filter(|input| executor.is_none() && input.remote_tensor().is_some())
            {
                input.copy_for(dispatch.location, &*dispatch.device)?;
            }
        } else if may_cut_short
            && executor.is_none()
            && let Some(output) = shortcut::learn(epoch, op, &dispatch)
        {
            return finish(op, output);
        }
        if self.0.is_logging.load(Ordering::Relaxed) {
            eprintln!("Executing op {} in device {}", dispatch.name, dispatch.location);
        }

        let extras = Extras { cancellation: op.cancellation.clone(), trace: self.active_trace() };
        if let Some(executor) = executor {
            enqueue(&executor, dispatch, op, extras)?.into_iter().for_each(emit);
            return Ok(());
        }
        let mut outputs = Outputs::new();
        op.rewind();
        dispatch.run(&mut op.inputs, &extras, &mut outputs).inspect_err(|_| op.inputs.clear())?;
        for output in outputs.iter_mut().filter_map(Option::take) {
            emit(Handle::new(output, dispatch.location));
        }
        Ok(())
    }

    /// Runs the op on a custom device, or else copies its inputs off any.
    #[inline(never)]
    fn offer_to_custom_devices(&self, op: &mut Op, output_slots: usize) -> Result<Option<Handles>> {
        let requested = op.call.device.as_ref().and_then(|name| self.custom_device(name));
        if let Some(device) = custom::choose(op, requested.map(|(_, device)| device))? {
            let outputs = device.execute(self, op, output_slots)?;
            op.spend_inputs();
            return Ok(Some(outputs));
        }
        op.call.pinned = None;
        for input in &mut op.inputs {
            if let Some(device) = input.custom_device()? {
                *input = device.copy_from(input, self.place(&op.call)?.location)?;
            }
        }
        Ok(None)
    }

    /// Applies the placement policy, and replaces a packed input by its part on the op's device.
    #[cold]
    fn prepare_foreign_inputs(&self, op: &mut Op, location: Location) -> Result<()> {
        let policy = self.policy();
        let call = &op.call;
        for (index, input) in
            op.inputs.iter_mut().enumerate().filter(|(_, input)| input.location() != location)
        {
            if let Some(parts) = input.parts() {
                let part = parts.iter().find(|part| part.location() == location).cloned();
                *input = part.ok_or_else(|| {
                    invalid!("input #{index} of {} has no part on {location}", call.name())
                })?;
            } else if call.primitive().is_some()
                && input.dtype() != DType::Resource
                && !self.is_renamed(input, location)
            {
                policy.allow_copy(call.name(), index, input, location)?;
            }
        }
        Ok(())
    }

    /// Whether the handle is on the device at `location`, under a name that the device has had.
    fn is_renamed(&self, handle: &Handle, location: Location) -> bool {
        handle.remote_tensor().is_none()
            && self.current_location(handle.location()) == Some(location)
    }

    /// Threads share one kernel for equal calls, so a seeded random op has one sequence.
    #[cold]
    fn find_or_build(&self, call: &Call) -> Result<Arc<Dispatch>> {
        let state = &self.0;
        let generation = state.generation.load(Ordering::SeqCst);
        let remember = |cache: &mut KernelCache, dispatch| {
            if state.generation.load(Ordering::SeqCst) == generation {
                cache.insert(call, dispatch)
            } else {
                (dispatch, Vec::new())
            }
        };
        let cached = state.kernels.lock().get(call);
        let (shared, _evicted) = match cached {
            Some(shared) => (shared, Vec::new()),
            None => {
                let built = Arc::new(self.build(call)?);
                remember(&mut state.kernels.lock(), built)
            }
        };
        let own = Arc::new(Dispatch::clone(&shared));
        Ok(state.thread_states.own(|thread| remember(&mut thread.kernels, own)).0)
    }

    fn build(&self, call: &Call) -> Result<Dispatch> {
        let placed = self.place(call)?;
        Dispatch::build(
            call,
            placed,
            self.0.functions.clone(),
            self.0.runs_ops_as_functions.load(Ordering::SeqCst),
        )
    }
}

/// A call of a function's variant that takes the first part in place of each packed input, and then
/// all parts.
#[cold]
fn unpack(op: &Op, variant: Arc<FunctionDef>) -> Op {
    let packed = &op.inputs;
    let firsts = packed.iter().map(|input| input.parts().map_or(input, |parts| &parts[0]));
    let mut unpacked = op.clone();
    unpacked.inputs =
        firsts.chain(packed.iter().filter_map(|input| input.parts()).flatten()).cloned().collect();
    unpacked.call.target = Target::Function(variant);
    unpacked
}

#[inline(never)]
fn enqueue(
    executor: &Executor,
    dispatch: Arc<Dispatch>,
    op: &mut Op,
    extras: Extras,
) -> Result<Handles> {
    let handles: Handles =
        dispatch.outputs.iter().map(|&dtype| Handle::pending(dtype, dispatch.location)).collect();
    executor.submit(|| {
        let mut inputs = op.take_inputs();
        let compute = Box::new(move || {
            let mut outputs = Outputs::new();
            dispatch.run(&mut inputs, &extras, &mut outputs)?;
            Ok(outputs.into_iter().flatten().collect())
        });
        Task { compute, outputs: handles.clone() }
    })?;
    Ok(handles)
}
