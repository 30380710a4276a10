//! Iterators: resources that keep a cursor between runs.

mod serving;
mod tokens;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ff_framework::shapes::{scalars, unknown};
use ff_framework::{KernelDef, ResourceHandle, RunEnv};
use ff_kernels_common::Turns;
use ff_tensor::{Object, Result, TString, Tensor, invalid, require, status};
use parking_lot::Mutex;

pub use self::serving::Serving;
use crate::args::{Args, Function, declared_shapes, ops};
use crate::cursor::{Cursor, Outcomes};
use crate::dataset::{Dataset, Element, Next, Signature};
use crate::graph::Policy;
use crate::{checkpoint, finalizer, optional};

pub const KERNELS: &[KernelDef] = ops! {
    scalars, anonymous => "AnonymousIterator" "AnonymousIteratorV2" "AnonymousIteratorV3"
        "AnonymousMultiDeviceIterator" "AnonymousMultiDeviceIteratorV3";
    unknown, delete => "DeleteIterator" "DeleteMultiDeviceIterator";
    scalars, |args| Ok(vec![named(args)?]) => "Iterator" "IteratorV2" "MultiDeviceIterator";
    scalars, tokens::from_string => "IteratorFromStringHandle" "IteratorFromStringHandleV2"
        "MultiDeviceIteratorFromStringHandle";
    scalars, get_device => "IteratorGetDevice" "ExperimentalIteratorGetDevice";
    declared_shapes,
        get_next => "IteratorGetNext" "IteratorGetNextSync" "MultiDeviceIteratorGetNextFromShard";
    scalars, |args| optional::outputs(next(args)?) => "IteratorGetNextAsOptional";
    scalars, tokens::to_string => "IteratorToStringHandle" "MultiDeviceIteratorToStringHandle";
    scalars, make => "MakeIterator" "MultiDeviceIteratorInit";
    scalars, one_shot => "OneShotIterator";
    |c| c.set_output(0, [None]), save => "SerializeIterator";
    unknown, restore => "DeserializeIterator";
    scalars, model => "IteratorGetModelProto";
};

struct Iterator {
    /// Unique in the process.
    number: u64,
    /// The name of the only device that may use its string handle.
    device: String,
    /// Whether its string handle keeps it until `DestroyResourceOp`, as `copy_to_device` needs.
    is_kept_by_token: bool,
    signature: Arc<Signature>,
    /// The number of devices that take elements in turn.
    shards: usize,
    /// An op may wait for another while it has the state, so ops queue here and not at the mutex.
    turns: Turns,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// None before the iterator is initialised.
    pass: Option<Pass>,
    /// Counts initialisations.
    incarnation: i64,
}

struct Pass {
    dataset: Dataset,
    cursor: Cursor,
    /// For each shard, the elements that were made on the way to another shard's.
    waiting: Vec<Outcomes>,
    turn: usize,
}

impl Iterator {
    fn new(args: &Args) -> Arc<Iterator> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Arc::new(Iterator {
            number: MADE.fetch_add(1, Relaxed),
            device: args.env.device.name().into(),
            is_kept_by_token: args.op.name == "AnonymousIterator",
            signature: args.signature.clone(),
            shards: args.attrs.value("devices").map_or(1, |devices| devices.items().len()),
            turns: Turns::default(),
            state: Mutex::default(),
        })
    }

    fn of(handle: &Tensor) -> Result<&Arc<Iterator>> {
        ResourceHandle::of(handle)?
            .get()
            .map_err(|_| invalid!("the handle does not hold an iterator"))
    }

    fn with_state<R>(
        &self,
        args: &Args,
        change: impl FnOnce(&mut State) -> Result<R>,
    ) -> Result<R> {
        let serving = Serving::inherited().adding(self.number).ok_or_else(|| {
            status!(FailedPrecondition, "a dataset's function uses the iterator that called it")
        })?;
        let _turn = self.turns.take(args.env.cancellation)?;
        serving.during(|| change(&mut self.state.lock()))
    }

    fn start(&self, args: &Args, dataset: &Dataset) -> Result<Pass> {
        self.signature.expect_compatible(&dataset.signature)?;
        let waiting = vec![Outcomes::new(); self.shards];
        Ok(Pass { dataset: dataset.clone(), cursor: dataset.start(args.env)?, waiting, turn: 0 })
    }
}

impl State {
    /// `request` names what needs it.
    fn pass(&mut self, request: &str) -> Result<&mut Pass> {
        self.pass.as_mut().ok_or_else(|| {
            status!(
                FailedPrecondition,
                "{request}() failed because the iterator has not been initialized."
            )
        })
    }
}

impl Pass {
    fn next(&mut self, shard: usize, env: &RunEnv) -> Next {
        while self.waiting[shard].is_empty() {
            let Some(made) = self.cursor.next(env).transpose() else { break };
            if made.is_err() {
                env.cancellation.check()?;
            }
            self.waiting[self.turn].push_back(made);
            self.turn = (self.turn + 1) % self.waiting.len();
        }
        self.waiting[shard].pop_front().transpose()
    }
}

/// The outputs of an op that makes an anonymous resource. Its handles keep it alive, so a deleter
/// holds nothing.
pub fn with_deleter(args: &Args, handle: Tensor) -> Result<Element> {
    Ok([handle, Tensor::scalar(Object::default())?][..args.op.outputs.len()].to_vec())
}

fn anonymous(args: &Args) -> Result<Element> {
    with_deleter(args, args.env.device.resources().anonymous(Iterator::new(args))?)
}

fn named(args: &Args) -> Result<Tensor> {
    let handle = args.address.open(args.env, || Iterator::new(args))?;
    Iterator::of(&handle)?.signature.expect_compatible(args.signature)?;
    Ok(handle)
}

fn one_shot(args: &Args) -> Result<Element> {
    let handle = named(args)?;
    let iterator = Iterator::of(&handle)?;
    iterator.with_state(args, |state| {
        if state.pass.is_none() {
            let results = Function::new(args.env, args.attrs.get("dataset_factory")?, &[])
                .call(args.env, Vec::new())?;
            require!(
                results.len() == 1,
                "`dataset_factory` must return one dataset, not {results:?}"
            )?;
            state.pass = Some(iterator.start(args, Dataset::of(&results[0])?)?);
        }
        Ok(())
    })?;
    Ok(vec![handle])
}

fn make(args: &Args) -> Result<Element> {
    let iterator = Iterator::of(&args.inputs[1])?;
    let pass = iterator.start(args, args.input()?)?;
    let incarnation = iterator.with_state(args, |state| {
        finalizer::discard(args.env, state.pass.replace(pass));
        state.incarnation += 1;
        Ok(state.incarnation)
    })?;
    args.op.outputs.iter().map(|_| Tensor::scalar(incarnation)).collect()
}

fn delete(args: &Args) -> Result<Element> {
    Iterator::of(&args.inputs[0])?.with_state(args, |state| {
        finalizer::discard(args.env, state.pass.take());
        Ok(Vec::new())
    })
}

fn next(args: &Args) -> Next {
    let iterator = Iterator::of(&args.inputs[0])?;
    let element = iterator.with_state(args, |state| {
        let mut shard = 0;
        if args.has("shard_num") {
            let given = args.int("incarnation_id")?;
            let current = state.incarnation;
            require!(
                given == current,
                "Invalid incarnation id. Provided: {given}; Expected: {current}"
            )?;
            shard = args.at_least("shard_num", 0)?;
            require!(
                shard < iterator.shards,
                "there is no shard {shard} among {}",
                iterator.shards
            )?;
        }
        state.pass("GetNext")?.next(shard, args.env)
    })?;
    element.iter().try_for_each(|element| args.signature.check(element))?;
    Ok(element)
}

fn get_next(args: &Args) -> Result<Element> {
    next(args)?.ok_or_else(|| status!(OutOfRange, "End of sequence"))
}

fn save(args: &Args) -> Result<Element> {
    args.inputs[0].dims::<0>("resource_handle")?;
    let iterator = Iterator::of(&args.inputs[0])?;
    require!(iterator.shards == 1, "an iterator for several devices cannot be saved")?;
    iterator.with_state(args, |state| {
        let pass = state.pass("Save")?;
        Policy::from_number(args.attrs.get("external_state_policy")?).check(&pass.dataset)?;
        Ok(vec![checkpoint::save(args.env, &pass.dataset, &mut pass.cursor)?])
    })
}

/// An iterator that cannot be restored stays where it was.
fn restore(args: &Args) -> Result<Element> {
    let iterator = Iterator::of(&args.inputs[0])?;
    iterator.with_state(args, |state| {
        let old = state.pass("Restore")?;
        let mut new = iterator.start(args, &old.dataset)?;
        checkpoint::restore(args.env, &args.inputs[1], &new.dataset, &mut new.cursor)
            .map_err(|error| error.context("Failed to restore dataset iterator from checkpoint"))?;
        finalizer::discard(args.env, std::mem::replace(old, new));
        Ok(Vec::new())
    })
}

/// As in TensorFlow with its autotuning off.
fn model(args: &Args) -> Result<Element> {
    Iterator::of(&args.inputs[0])?
        .with_state(args, |state| state.pass("GetModelProto").map(drop))?;
    Err(status!(NotFound, "Cannot find this iterator's analytical model: nothing is autotuned"))
}

fn get_device(args: &Args) -> Result<Element> {
    Iterator::of(&args.inputs[0])?;
    Ok(vec![Tensor::scalar(TString::from(&*ResourceHandle::of(&args.inputs[0])?.device))?])
}
