//! Work on several elements at once, and ahead of the consumer.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ff_framework::{KernelDef, RunEnv};
use ff_pool::FlushDenormals;
use ff_tensor::Result;

use crate::ahead::Ahead;
use crate::args::{Args, datasets};
use crate::cursor::{Cursor, Outcomes};
use crate::dataset::{Cardinality, Dataset, Element};

pub const KERNELS: &[KernelDef] = datasets! {
    prefetch: "PrefetchDataset";
};

/// The most elements in a window, for each thread. Several let the other threads make up for a slow
/// element.
pub const ELEMENTS_PER_THREAD: usize = 4;
/// The size of a prefetch buffer that is left to the library.
const DEFAULT_BUFFER: usize = 2;

/// What becomes of an element.
pub enum Outcome {
    Keep(Element),
    Drop,
    /// The pass ends here.
    Stop,
}

pub type Apply = dyn Fn(&RunEnv, Element) -> Result<Outcome> + Send + Sync;

/// The results of `work` for each index below `count`, from the threads of the pool.
pub fn side_by_side<T: Send + Sync>(
    env: &RunEnv,
    count: usize,
    work: impl Fn(usize) -> T + Sync,
) -> impl Iterator<Item = T> {
    let claimed = AtomicUsize::new(0);
    let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    env.device.pool().run(count.min(env.device.pool().threads()), |_| {
        let _mode = FlushDenormals::new();
        let unclaimed = std::iter::repeat_with(|| claimed.fetch_add(1, Relaxed));
        for index in unclaimed.take_while(|&index| index < count) {
            results[index].get_or_init(|| work(index));
        }
    });
    results.into_iter().filter_map(OnceLock::into_inner)
}

#[derive(Default)]
struct Window {
    inputs: Outcomes,
    outputs: Outcomes,
}

impl Window {
    /// Reads ahead up to `len` elements or an error, and works on them in the pool. A cancelled run
    /// loses none.
    fn refill(
        &mut self,
        len: usize,
        input: &mut Cursor,
        env: &RunEnv,
        apply: &Apply,
    ) -> Result<()> {
        while self.inputs.len() < len
            && self.inputs.back().is_none_or(Result::is_ok)
            && let Some(element) = input.next(env).transpose()
        {
            if element.is_err() {
                env.cancellation.check()?;
            }
            self.inputs.push_back(element);
        }
        let inputs = std::mem::take(&mut self.inputs);
        let outcomes = side_by_side(env, inputs.len(), |index| apply(env, inputs[index].clone()?));
        env.cancellation.check().inspect_err(|_| self.inputs = inputs.clone())?;
        for outcome in outcomes {
            match outcome {
                Ok(Outcome::Keep(element)) => self.outputs.push_back(Ok(element)),
                Ok(Outcome::Drop) => {}
                Ok(Outcome::Stop) => {
                    input.restored.clear();
                    input.finish(env);
                    break;
                }
                Err(error) => self.outputs.push_back(Err(error)),
            }
        }
        Ok(())
    }
}

/// `num_parallel_calls`: 1 if the op lacks it, and None if it is left to the library.
pub fn parallel_calls(args: &Args) -> Result<Option<usize>> {
    if args.has("num_parallel_calls") { args.tunable("num_parallel_calls", 1) } else { Ok(Some(1)) }
}

/// Applies a function to each element, in windows of `num_parallel_calls` if the op has that. The
/// order is kept.
///
/// A window is finished before its first element is given. So there is none if an element may wait
/// for another op, which the program may run only once it has the element before.
pub fn each_element(args: &Args, cardinality: Cardinality, apply: Box<Apply>) -> Result<Dataset> {
    let calls = parallel_calls(args)?;
    let calls = if calls != Some(1) && args.may_wait() { Some(1) } else { calls };
    let step = move |window: &mut Window, input: &mut Cursor, env: &RunEnv| {
        let threads = env.device.pool().threads();
        let len = calls.unwrap_or(usize::MAX).min(threads * ELEMENTS_PER_THREAD);
        loop {
            if let Some(outcome) = window.outputs.pop_front() {
                return outcome.map(Some);
            }
            if !window.inputs.is_empty() || len > 1 && threads > 1 && !input.is_finished() {
                window.refill(len, input, env, &*apply)?;
                continue;
            }
            match input.next(env)?.map_or(Ok(Outcome::Stop), |element| apply(env, element))? {
                Outcome::Keep(element) => return Ok(Some(element)),
                Outcome::Drop => {}
                Outcome::Stop => return Ok(None),
            }
        }
    };
    args.stage(cardinality, step, |window, _, state| {
        state.outcomes("inputs", &mut window.inputs)?;
        state.outcomes("outputs", &mut window.outputs)
    })
}

fn prefetch(args: &Args) -> Result<Dataset> {
    const LANE: usize = 0;
    let capacity = args.tunable("buffer_size", 0)?.unwrap_or(DEFAULT_BUFFER);
    if capacity == 0 {
        return args.unchanged();
    }
    let input = args.input()?.clone();
    let dataset = args.source(
        input.cardinality,
        move |env| {
            let mut ahead = Ahead::new(env, capacity, 1, input.may_wait);
            ahead.add(LANE, input.cursor(env)?, Outcomes::new());
            Ok(ahead)
        },
        |ahead, env| ahead.next(LANE, env),
        |ahead, state| {
            ahead.with_lane(LANE, state.env, |input, ready| {
                state.outcomes("buffer", ready)?;
                state.input("", input)
            })
        },
    )?;
    Ok(Dataset { access: args.input()?.access.clone(), ..dataset })
}
