//! The elements that TensorFlow's stages had made ahead when they were saved.

use std::collections::VecDeque;

use ff_tensor::{Code, Result, Tensor};

use super::{Layout, State};
use crate::cursor::Outcomes;
use crate::dataset::Element;
use crate::rows::{row, row_count};

/// Those of a stage that gives one element for each of its input.
pub fn buffered(state: &mut State) -> Result<Outcomes> {
    // None stands for the end of the input.
    let mut results = VecDeque::new();
    let read = |state: &mut State, layout: Layout, end: &str, result: &mut Option<_>| {
        let mut outcome = Ok(Vec::new());
        state.outcome(&layout, &mut outcome)?;
        *result = (!state.holds(end)).then_some(outcome);
        Ok(())
    };
    match state.saved_as.as_str() {
        "Prefetch" => state.list("buffer_size", &mut results, None, |state, index, result| {
            let layout = Layout {
                code: "status.code".into(),
                message: "status.error_message".into(),
                ..Layout::dotted("buffer".into())
            };
            read(&mut state.at(format_args!("::{index}")), layout, "end_of_input", result)
        })?,
        "ParallelMap" => {
            state.list("invocation_results_size", &mut results, None, |state, index, result| {
                let layout = Layout {
                    code: "_code".into(),
                    message: "_error_message".into(),
                    count: "size".into(),
                    components: String::new(),
                };
                let mut own = state.at(format_args!("_invocation_results[{index}]"));
                read(&mut own, layout, "end_of_input", result)
            })?
        }
        "ParseExample" => {
            state.list("invocation_results.size", &mut results, None, |state, index, result| {
                let stem = format!("invocation_results[{index}]");
                read(state, Layout::dotted(stem.clone()), &format!("{stem}.end_of_input"), result)
            })?
        }
        "ParallelFilter" => return Err(state.unreadable()),
        _ => {}
    }
    Ok(results.into_iter().flatten().collect())
}

/// `count` tensors, under `stem_0` and so on.
fn numbered(state: &mut State, stem: &str, count: usize) -> Result<Element> {
    let each = |index| {
        let mut tensor = Tensor::default();
        state.tensor(&format!("{stem}_{index}"), &mut tensor).map(|()| tensor)
    };
    (0..count).map(each).collect()
}

/// The rows of the batches of `MapAndBatch` or `ParallelBatch`, of which the last may have been
/// half filled. A batch that failed becomes as many errors as it takes to fail it again.
pub fn batches(state: &mut State, size: usize) -> Result<Outcomes> {
    let is_fused = state.saved_as == "MapAndBatch";
    let mut rows = Outcomes::new();
    state.list("batch_results_size", &mut VecDeque::new(), (), |state, index, ()| {
        let stem = format!("batch_results_{index}");
        let mut components = 0;
        state.int(&format!("{stem}_output_size"), &mut components)?;
        let mut missing = 0;
        state.optional_int(&format!("{stem}_num_calls"), &mut missing)?;
        let mut status = Ok(());
        state.status(&format!("{stem}_status_code"), &format!("{stem}_status_msg"), &mut status)?;
        if let Err(error) = status
            && error.code() != Code::OutOfRange
        {
            let count = if is_fused { size.saturating_sub(missing) } else { 1 };
            rows.try_reserve(count)?;
            rows.extend(std::iter::repeat_n(Err(error), count));
            return Ok(());
        }
        let batch = numbered(&mut state.at(format_args!(":{stem}")), "output", components)?;
        let count = row_count(&batch)?.min(size);
        rows.try_reserve(count)?;
        rows.extend((0..count).map(|index| row(&batch, index)));
        Ok(())
    })?;
    Ok(rows)
}

/// What one worker of the legacy parallel interleave had in hand.
pub struct LegacyWorker {
    pub ready: Outcomes,
    /// The arguments of its dataset, or none if that had ended.
    pub args: Element,
    /// Whether it had opened that dataset.
    pub has_begun: bool,
}

pub fn legacy_worker(state: &mut State, index: usize) -> Result<LegacyWorker> {
    fn counted(state: &mut State, stem: &str) -> Result<Element> {
        let mut count = 0;
        state.int(&format!("{stem}_size"), &mut count)?;
        numbered(state, stem, count)
    }
    fn status(state: &mut State, stem: &str) -> Result<Result<()>> {
        let mut status = Ok(());
        state.status(&format!("{stem}_code"), &format!("{stem}_msg"), &mut status)?;
        Ok(status)
    }
    fn output(state: &mut State, stem: &str) -> Result<Result<Element>> {
        let element = counted(state, &format!("{stem}_output"))?;
        Ok(status(state, &format!("{stem}_status"))?.map(|()| element))
    }

    let mut queue = state.at(format_args!("::worker_{index}"));
    let mut ready = Outcomes::new();
    queue.list("outputs_size", &mut ready, Ok(Vec::new()), |queue, index, outcome| {
        output(queue, &format!("outputs_{index}")).map(|it| *outcome = it)
    })?;
    let assigned = counted(&mut queue, "input")?;

    // Its thread may have been waiting for room in the queue, with an element or an error.
    let mut thread = state.at(format_args!("::worker_thread_{index}"));
    let held = status(&mut thread, "iterator_creation_status")?.and(output(&mut thread, "output")?);
    ready.extend(Some(held).filter(|held| !held.as_ref().is_ok_and(Vec::is_empty)));
    let taken = counted(&mut thread, "input")?;
    let has_begun = !thread.has("iterator_exhausted");
    Ok(LegacyWorker { ready, args: if taken.is_empty() { assigned } else { taken }, has_begun })
}
