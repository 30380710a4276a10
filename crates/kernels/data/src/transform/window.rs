//! Windows that slide over the elements.

use std::sync::Arc;

use ff_framework::{KernelDef, RunEnv};
use ff_tensor::Result;

use crate::args::{Args, datasets};
use crate::checkpoint::Layout;
use crate::cursor::{Cursor, Outcomes};
use crate::dataset::{Dataset, Element, sealed};
use crate::rows::{batch, columns};

pub const KERNELS: &[KernelDef] = datasets! {
    sliding_batches: "SlidingWindowDataset" "ExperimentalSlidingWindowDataset";
    window: "WindowDataset";
};

#[derive(Default)]
struct Frame {
    /// An error spoils only the windows that it is in.
    elements: Outcomes,
    /// How many elements lie between the last window and the next.
    gap: usize,
}

/// `names` are those of the inputs for a window's size, the shift between windows and the stride
/// within one.
fn slide(
    args: &Args,
    names: [&str; 3],
    drops_short: bool,
    join: impl Fn(&RunEnv, Vec<Element>) -> Result<Element> + Send + Sync + 'static,
) -> Result<Dataset> {
    let [size, shift, stride] = names.map(|name| args.at_least(name, 1));
    let size = size?;
    let shift = shift?;
    let stride = stride?;
    let span = (size - 1).saturating_mul(stride).saturating_add(1);
    let least = if drops_short { span } else { 1 };
    let cardinality = args
        .input()?
        .cardinality
        .map(|len| len.checked_sub(least).map_or(0, |rest| rest / shift + 1));
    let step = move |Frame { elements, gap }: &mut Frame, input: &mut Cursor, env: &RunEnv| {
        while elements.len() < span
            && let Some(element) = input.next(env).transpose()
        {
            if element.is_err() {
                env.cancellation.check()?;
            }
            if *gap > 0 {
                *gap -= 1;
            } else {
                elements.try_reserve(1)?;
                // One element may be in several windows, and so reach C more than once.
                elements.push_back(element.and_then(sealed));
            }
        }
        if elements.len() < least {
            return Ok(None);
        }
        let window: Result<_> = elements.iter().step_by(stride).cloned().collect();
        *gap = shift.saturating_sub(elements.len());
        elements.drain(..shift - *gap);
        join(env, window?).map(Some)
    };
    let separator = if args.kind == "Window" { '.' } else { '_' };
    args.stage(cardinality, step, move |Frame { elements, gap }, _, state| {
        state.optional_int("gap", gap)?;
        state.list("buffer_size", elements, Ok(Vec::new()), |state, index, outcome| {
            let stem = format!("buffer[{index}]");
            let count = format!("{stem}{separator}size");
            state.outcome(&Layout { count, ..Layout::dotted(stem) }, outcome)
        })
    })
}

/// Each component of a window is a dataset.
fn window(args: &Args) -> Result<Dataset> {
    let signature = args.input()?.signature.clone();
    let signatures: Vec<_> =
        (0..signature.dtypes.len()).map(|index| Arc::new(signature.component(index))).collect();
    slide(args, ["size", "shift", "stride"], args.flag("drop_remainder")?, move |_, elements| {
        let components = columns(elements)?.into_iter().zip(&signatures);
        let listed = |(column, signature)| Dataset::listing(Arc::clone(signature), column);
        components.map(|component| listed(component)?.into_tensor()).collect()
    })
}

fn sliding_batches(args: &Args) -> Result<Dataset> {
    let drops_short = args.attrs.optional("drop_remainder")?.unwrap_or(true);
    slide(args, ["window_size", "window_shift", "window_stride"], drops_short, batch)
}
