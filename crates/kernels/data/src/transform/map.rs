//! Stages that call a function on each element.

use ff_framework::{KernelDef, RunEnv};
use ff_tensor::{Code, Result, Status, Tensor, invalid, require};

use super::batch::batched;
use super::parallel::{Outcome, each_element, parallel_calls};
use crate::access::Access;
use crate::args::{Args, datasets};
use crate::cursor::Cursor;
use crate::dataset::{Cardinality, Dataset, Element, sealed};

pub const KERNELS: &[KernelDef] = datasets! {
    filter: "FilterDataset" "ParallelFilterDataset";
    map_and_batch: "MapAndBatchDataset" "ExperimentalMapAndBatchDataset";
    map: "MapDataset" "ExperimentalMapDataset" "ParallelMapDataset" "ParallelMapDatasetV2";
    scan: "ScanDataset" "ExperimentalScanDataset";
};

/// Whether a function that fails with OutOfRange thereby ends the pass.
#[derive(Clone, Copy)]
struct Ending {
    is_allowed: bool,
}

impl Ending {
    fn of(args: &Args) -> Result<(Ending, Cardinality)> {
        let is_allowed = !args.attrs.get::<bool>("preserve_cardinality")?;
        Ok((
            Ending { is_allowed },
            if is_allowed { Cardinality::Unknown } else { args.input()?.cardinality },
        ))
    }

    /// Ok if the pass ends.
    fn judge(self, error: Status) -> Result<()> {
        match error.code() {
            Code::OutOfRange if self.is_allowed => Ok(()),
            Code::OutOfRange => {
                Err(invalid!("Function invocation produced OutOfRangeError: {error}"))
            }
            _ => Err(error),
        }
    }
}

fn map(args: &Args) -> Result<Dataset> {
    let function = args.function("f", "other_arguments")?;
    let (ending, cardinality) = Ending::of(args)?;
    let is_parallel = parallel_calls(args)? != Some(1);
    if !args.has("batch_size") && function.is_identity() {
        return Ok(Dataset { cardinality, signature: args.signature.clone(), ..args.unchanged()? });
    }
    let apply = function.clone();
    let dataset = each_element(
        args,
        cardinality,
        Box::new(move |env, element| match apply.call(env, element) {
            Ok(results) => Ok(Outcome::Keep(results)),
            Err(error) => ending.judge(error).map(|()| Outcome::Stop),
        }),
    )?;
    // An element has its input's position, even if the function may end the pass.
    let input = args.input()?;
    let mut access = Access::new(input.cardinality, &[input], move |inputs, env, index| {
        function.call(env, inputs[0](env, index)?)
    });
    access.is_parallel |= is_parallel;
    Ok(Dataset { access: Some(access), ..dataset })
}

fn map_and_batch(args: &Args) -> Result<Dataset> {
    batched(args, map(&Args { kind: "Map", ..*args })?, Box::new(crate::rows::batch))
}

fn filter(args: &Args) -> Result<Dataset> {
    let predicate = args.function("predicate", "other_arguments")?;
    each_element(
        args,
        Cardinality::Unknown,
        Box::new(move |env, element| {
            Ok(if predicate.test(env, &element)? { Outcome::Keep(element) } else { Outcome::Drop })
        }),
    )
}

/// The function takes the state and an element, and returns the next state and an element.
fn scan(args: &Args) -> Result<Dataset> {
    let function = args.function("f", "other_arguments")?;
    let (ending, cardinality) = Ending::of(args)?;
    let initial = args.list("initial_state")?.to_vec();
    let signature = args.signature.clone();
    let first = initial.clone();
    let step = move |state: &mut Option<Element>, input: &mut Cursor, env: &RunEnv| {
        let Some(element) = input.next(env)? else { return Ok(None) };
        let mut results = match function
            .call(env, [&state.as_ref().unwrap_or(&initial)[..], &element].concat())
        {
            Ok(results) => results,
            Err(error) => return ending.judge(error).map(|()| None),
        };
        let output = results.split_off(initial.len().min(results.len()));
        let is_state = results.iter().map(Tensor::dtype).eq(initial.iter().map(Tensor::dtype));
        require!(is_state, "the function returned {results:?} to follow the state {initial:?}")?;
        signature.check(&output)?;
        // The state outlives the element, which may be the same tensor and go to C.
        *state = Some(sealed(results)?);
        Ok(Some(output))
    };
    args.stage(cardinality, step, move |own, _, state| {
        state.element("state_size", "state", own.get_or_insert_with(|| first.clone()))
    })
}
