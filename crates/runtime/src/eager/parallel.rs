//! A custom device that runs each op on all of its component devices at once.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use ff_framework::Location;
use ff_tensor::{Code, Dims, Result, Shape, Status, invalid, require, status};
use parking_lot::Mutex;

use super::executor::Task;
use super::{
    CancellationManager, Context, CustomDevice, CustomTensor, Executor, Handle, Handles, Op,
};
use crate::exchange::ALL_MEMBERS_STOP;

/// Each component has a thread.
const MAX_COMPONENTS: usize = 1024;

pub struct ParallelDevice {
    location: Location,
    components: Vec<Location>,
    /// Locked while an op is handed out, so that all components see ops in one order and
    /// collectives meet.
    threads: Mutex<Vec<Executor>>,
}

/// A handle for each component.
struct Parts(Handles);

impl CustomTensor for Parts {
    fn shape(&self) -> Result<Shape> {
        let first = self.0[0].shape()?;
        for part in &self.0[1..] {
            let other = part.shape()?;
            if other != first {
                let first = Dims(&first);
                let other = Dims(&other);
                return Err(status!(
                    Unimplemented,
                    "the components have different shapes, {first} and {other}"
                ));
            }
        }
        Ok(first)
    }
}

impl ParallelDevice {
    /// Components are physical or custom devices of the context, and may repeat.
    pub fn register(context: &Context, name: &str, components: &[&str]) -> Result<()> {
        let count = components.len();
        require!(
            (1..=MAX_COMPONENTS).contains(&count),
            "a parallel device has 1 to {MAX_COMPONENTS} components, not {count}"
        )?;
        let device = ParallelDevice {
            location: Location::named(name)?,
            components: components
                .iter()
                .map(|component| context.locate(component))
                .collect::<Result<_>>()?,
            threads: Mutex::new(
                components.iter().map(|_| Executor::asynchronous(0)).collect::<Result<_>>()?,
            ),
        };
        context.register_custom_device(name, Arc::new(device))
    }

    /// A handle on the parallel device of that name, from one value for each component.
    pub fn pack(context: &Context, name: &str, values: &[Arc<Handle>]) -> Result<Arc<Handle>> {
        let device = context.custom_device_at(context.locate(name)?);
        let parallel = device
            .as_deref()
            .and_then(|device| (device as &dyn Any).downcast_ref::<ParallelDevice>());
        parallel
            .ok_or_else(|| invalid!("{name} is not a parallel device"))?
            .distribute(context, values)
    }

    /// The values on the components.
    pub fn unpack(handle: &Handle) -> Result<&[Arc<Handle>]> {
        let parts =
            handle.custom_tensor().and_then(|tensor| (tensor as &dyn Any).downcast_ref::<Parts>());
        Ok(&parts
            .ok_or_else(|| invalid!("a handle on {} is not a parallel tensor", handle.location()))?
            .0)
    }

    fn expect_count(&self, count: usize) -> Result<()> {
        let location = self.location;
        let wanted = self.components.len();
        require!(
            count == wanted,
            "the parallel device {location} has {wanted} components, not {count}"
        )
    }

    fn distribute(&self, context: &Context, values: &[Arc<Handle>]) -> Result<Arc<Handle>> {
        self.expect_count(values.len())?;
        let place = |(value, &component): (&Arc<Handle>, &Location)| match value.location() {
            location if location == self.location => {
                Err(invalid!("a value to pack is already on {location}"))
            }
            location if location == component => Ok(value.clone()),
            _ => context.copy_to(value, component),
        };
        self.join(context, values.iter().zip(&self.components).map(place).collect::<Result<_>>()?)
    }

    fn join(&self, context: &Context, parts: Handles) -> Result<Arc<Handle>> {
        let dtype = parts[0].dtype();
        for part in &parts {
            require!(
                part.dtype() == dtype,
                "the components have different types, {dtype} and {}",
                part.dtype()
            )?;
        }
        context.custom_handle(self.location, dtype, Box::new(Parts(parts)))
    }

    /// The op as one component runs it. An input that is not on this device goes to every
    /// component.
    fn op_for(&self, index: usize, op: &Op, cancellation: &Arc<CancellationManager>) -> Result<Op> {
        let mut op = op.clone();
        op.call.device = Some(Box::new(self.components[index].spec().clone()));
        op.set_cancellation(cancellation.clone());
        for input in op.inputs.iter_mut().filter(|input| input.location() == self.location) {
            *input = Self::unpack(input)?[index].clone();
        }
        Ok(op)
    }

    /// The outputs of each component. The first to fail cancels the others, and its error is the
    /// result.
    fn run_all(
        &self,
        context: &Context,
        op: &Op,
        slots: usize,
        stop: &Arc<CancellationManager>,
    ) -> Result<Vec<Handles>> {
        let ops = (0..self.components.len())
            .map(|index| self.op_for(index, op, stop))
            .collect::<Result<Vec<_>>>()?;
        let (sender, outcomes) = mpsc::channel();
        for (index, (thread, mut op)) in self.threads.lock().iter().zip(ops).enumerate() {
            let context = context.clone();
            let sender = sender.clone();
            let run = move || {
                context.set_thread_executor(Arc::new(Executor::synchronous()));
                context.execute(&mut op, slots)
            };
            let compute = Box::new(move || {
                let outcome = catch_unwind(AssertUnwindSafe(run))
                    .unwrap_or_else(|panic| Err(Status::panicked(panic)));
                // The receiver waits for every sender.
                let _ = sender.send((index, outcome));
                Ok(Vec::new())
            });
            thread.submit(|| Task { compute, outputs: Handles::new() })?;
        }
        drop(sender);

        let mut all = Ok(vec![Handles::new(); self.components.len()]);
        for (index, outcome) in outcomes {
            match (&mut all, outcome) {
                (Ok(all), Ok(outputs)) => all[index] = outputs,
                (Ok(_), Err(error)) => {
                    stop.signal().raise_with(Status::new(Code::Cancelled, ALL_MEMBERS_STOP));
                    stop.cancel();
                    all = Err(error);
                }
                (Err(_), _) => {}
            }
        }
        all
    }

    fn replicate(&self, context: &Context, op: &Op, slots: usize) -> Result<Handles> {
        // Components run at once, so ops that the caller has queued must come first.
        context.executor().wait()?;
        let stop = Arc::<CancellationManager>::default();
        let link = op.cancellation.as_ref().map(|outer| (outer, outer.new_token()));
        if let Some((outer, token)) = link {
            let inner = stop.clone();
            if !outer.register(token, Box::new(move || inner.cancel())) {
                stop.cancel();
            }
        }
        let all = self.run_all(context, op, slots, &stop);
        if let Some((outer, token)) = link {
            outer.try_deregister(token);
        }
        let all = all?;
        let count = all[0].len();
        require!(
            all.iter().all(|outputs| outputs.len() == count),
            "the components gave different numbers of outputs"
        )?;
        (0..count)
            .map(|output| {
                self.join(context, all.iter().map(|outputs| outputs[output].clone()).collect())
            })
            .collect()
    }
}

impl CustomDevice for ParallelDevice {
    fn copy_to(&self, _: &Arc<Handle>) -> Result<Arc<Handle>> {
        Err(status!(
            Unimplemented,
            "Trying to copy a tensor on to the parallel device {}; pack it instead",
            self.location
        ))
    }

    fn copy_from(&self, _: &Arc<Handle>, _: Location) -> Result<Arc<Handle>> {
        Err(status!(
            Unimplemented,
            "Trying to copy a tensor out of the parallel device {}; unpack it instead",
            self.location
        ))
    }

    fn execute(&self, context: &Context, op: &Op, output_slots: usize) -> Result<Handles> {
        let outputs: Handles = match (op.call.name(), op.inputs()) {
            ("TPUReplicatedInput", values) => {
                [self.distribute(context, values)?].into_iter().collect()
            }
            ("TPUReplicatedOutput", [input]) if input.location() == self.location => {
                self.expect_count(op.call.attrs.get("num_replicas")?)?;
                Self::unpack(input)?.into()
            }
            ("TPUReplicatedOutput", _) => {
                return Err(invalid!("TPUReplicatedOutput needs one input on {}", self.location));
            }
            _ => self.replicate(context, op, output_slots)?,
        };
        let count = outputs.len();
        require!(
            count <= output_slots,
            "Expecting {count} outputs, but *num_retvals is {output_slots}"
        )?;
        Ok(outputs)
    }

    fn pack(&self, _: &[Arc<Handle>]) -> Result<Arc<Handle>> {
        Err(status!(
            Unimplemented,
            "the device {} does not support packing its own tensors",
            self.location
        ))
    }
}
