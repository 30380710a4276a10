//! Stages that cut batches up.

use std::collections::VecDeque;
use std::ops::Range;

use ff_framework::{KernelDef, RunEnv};
use ff_kernels_common::moves;
use ff_tensor::{Result, Shape, Tensor, invalid, require};

use crate::access::Access;
use crate::args::{Args, datasets};
use crate::checkpoint::State;
use crate::cursor::Cursor;
use crate::dataset::{Cardinality, Dataset, Element};
use crate::rows::{columns, row, row_count};

pub const KERNELS: &[KernelDef] = datasets! {
    split_among_replicas: "RebatchDataset" "ExperimentalRebatchDataset";
    rebatch: "RebatchDatasetV2";
    unbatch: "UnbatchDataset" "ExperimentalUnbatchDataset";
};

fn unbatch(args: &Args) -> Result<Dataset> {
    let input = args.input()?;
    let size = input.signature.shapes.iter().find_map(|shape| shape.dim(0));
    let rows_of = |batches| match (batches, size) {
        (Cardinality::Finite(_), None | Some(0)) => Cardinality::Unknown,
        (other, size) => other.map(|len| len.saturating_mul(size.unwrap_or(0))),
    };
    let width = input.signature.dtypes.len();
    let dataset = args.stage(
        rows_of(input.cardinality),
        |(batch, indices): &mut (Element, Range<usize>), input, env| loop {
            if let Some(index) = indices.next() {
                return row(batch, index).map(Some);
            }
            let Some(next) = input.next(env)? else { return Ok(None) };
            (*indices, *batch) = (0..row_count(&next)?, next);
        },
        move |(batch, indices), input, state| {
            state.int("current_index", &mut indices.start)?;
            state.int("n", &mut indices.end)?;
            if indices.start < indices.end {
                if state.has("tensors[0]") {
                    state.tensors("tensors", width, batch)?;
                } else {
                    // A symbolic checkpoint has the input as it was before the batch.
                    *batch = input.next(state.env)?.unwrap_or_default();
                }
                indices.end = row_count(batch)?;
            }
            Ok(())
        },
    )?;
    let batches = input.access.as_ref().map_or(input.cardinality, |access| access.cardinality);
    let access = Access::new(rows_of(batches), &[input], move |inputs, env, index| {
        let size = size.unwrap_or(1);
        let batch = inputs[0](env, index / size)?;
        require!(row_count(&batch)? == size, "a batch lacks the {size} rows of its shape")?;
        row(&batch, index % size)
    });
    Ok(Dataset { access: Some(access), ..dataset }.shufflable_if(false))
}

/// A view of some rows of each component.
fn some_rows(batch: &[Tensor], rows: Range<usize>) -> Result<Element> {
    let view = |tensor: &Tensor| {
        let mut shape = Shape::from_slice(tensor.shape());
        let len = tensor.len() / std::mem::replace(&mut shape[0], rows.len()).max(1);
        tensor.view(rows.start * len..rows.end * len, &shape)
    };
    batch.iter().map(view).collect()
}

/// Each batch becomes one for every replica. The last ones may be short or empty.
fn split_among_replicas(args: &Args) -> Result<Dataset> {
    let replicas = args.at_least("num_replicas", 1)?;
    let width = args.input()?.signature.dtypes.len();
    let step = move |(batch, replica): &mut (Element, usize), input: &mut Cursor, env: &RunEnv| {
        if *replica == 0 {
            let Some(next) = input.next(env)? else { return Ok(None) };
            row_count(&next)?;
            *batch = next;
        }
        let count = row_count(batch)?;
        let [start, end] = [*replica, *replica + 1]
            .map(|part| count.div_ceil(replicas).saturating_mul(part).min(count));
        *replica = (*replica + 1) % replicas;
        some_rows(batch, start..end).map(Some)
    };
    args.stage(Cardinality::Unknown, step, move |(batch, replica), _, state| {
        state.int("slice_number", replica)?;
        *replica %= replicas;
        if *replica == 0 { Ok(()) } else { state.tensors("tensors", width, batch) }
    })
}

#[derive(Default)]
struct Rebatching {
    /// Batches whose rows are yet to be used, and how many those are.
    pending: VecDeque<Element>,
    pending_rows: usize,
    /// The position among the sizes.
    turn: usize,
}

impl Rebatching {
    fn sync(&mut self, state: &mut State, turns: usize, width: usize) -> Result<()> {
        state.index("batch_sizes_index", &mut self.turn, turns)?;
        state.list("pending.size", &mut self.pending, Vec::new(), |state, index, batch| {
            state.tensors(&format!("pending[{index}]"), width, batch)
        })?;
        // TensorFlow has one batch, and how many of its rows it has used, or -1.
        let mut used = -1i64;
        state.optional_int("offset", &mut used)?;
        if let Ok(used) = usize::try_from(used) {
            let mut batch = Vec::new();
            state.tensors("tensors", width, &mut batch)?;
            let count = row_count(&batch)?;
            self.pending.push_back(some_rows(&batch, used.min(count)..count)?);
        }
        let add = |sum: usize, batch: &Element| Ok(sum.saturating_add(row_count(batch)?));
        self.pending.iter().try_fold(0, add).map(|rows| self.pending_rows = rows)
    }
}

/// Cycles through the sizes.
fn rebatch(args: &Args) -> Result<Dataset> {
    let sizes = args.tensor("batch_sizes")?;
    let drops_short = args.flag("drop_remainder")?;
    require!(
        sizes.rank() <= 1 && !sizes.is_empty(),
        "`batch_sizes` must be a scalar or a vector, but is {sizes:?}"
    )?;
    let sizes = sizes
        .data::<i64>()?
        .iter()
        .map(|&size| usize::try_from(size))
        .collect::<Result<Vec<_>, _>>();
    let sizes = sizes.map_err(|_| invalid!("`batch_sizes` must not be negative"))?;
    let (turns, width) = (sizes.len(), args.input()?.signature.dtypes.len());
    let step = move |state: &mut Rebatching, input: &mut Cursor, env: &RunEnv| {
        let size = sizes[state.turn];
        while (state.pending_rows < size || state.pending.is_empty())
            && let Some(batch) = input.next(env)?
        {
            state.pending_rows = state.pending_rows.saturating_add(row_count(&batch)?);
            state.pending.push_back(batch);
        }
        let mut wanted = size.min(state.pending_rows);
        if wanted < size && drops_short || state.pending_rows == 0 && input.is_finished() {
            return Ok(None);
        }
        (state.pending_rows, state.turn) =
            (state.pending_rows - wanted, (state.turn + 1) % sizes.len());
        let mut pieces = Vec::new();
        while let Some(batch) = state.pending.pop_front() {
            let count = row_count(&batch)?;
            let used = count.min(wanted);
            wanted -= used;
            if used > 0 || wanted == 0 {
                pieces.push(some_rows(&batch, 0..used)?);
            }
            if wanted == 0 {
                // Even with no rows left, it has the shapes of an empty batch.
                state.pending.push_front(some_rows(&batch, used..count)?);
                break;
            }
        }
        let join = |column: &Vec<Tensor>| moves::concat(column, 0, env.device.pool());
        columns(pieces)?.iter().map(join).collect::<Result<_>>().map(Some)
    };
    args.stage(Cardinality::Unknown, step, move |own, _, state| own.sync(state, turns, width))
}
