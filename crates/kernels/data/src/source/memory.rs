//! Datasets of tensors, of numbers and of a generator's results.

use std::sync::Arc;

use ff_framework::KernelDef;
use ff_tensor::{
    Code, DType, Result, Tensor, bf16, f16, match_dtype, require, shape_from_signed, status,
};

use crate::access::Access;
use crate::args::{Args, datasets};
use crate::checkpoint::State;
use crate::cursor::opening;
use crate::dataset::{Cardinality, Dataset, Element, Open, Signature};
use crate::finalizer::Finalizer;
use crate::rows::{row, row_count};

pub const KERNELS: &[KernelDef] = datasets! {
    generator: "GeneratorDataset";
    list: "ListDataset" "TensorDataset" "WindowOp";
    range: "RangeDataset";
    sparse_slices: "SparseTensorSliceDataset";
    slices: "TensorSliceDataset";
};

/// The passes over elements that follow from their positions, and their random access. `sync`
/// saves or restores the next position.
fn by_index_with(
    kind: &'static str,
    len: usize,
    at: impl Fn(usize) -> Result<Element> + Send + Sync + 'static,
    sync: impl Fn(&mut usize, &mut State) -> Result<()> + Send + Sync + 'static,
) -> (Open, Access) {
    let at = Arc::new(at);
    let get = at.clone();
    let open = opening(
        kind,
        move |_| Ok(0..len),
        move |indices, _| indices.next().map(&*at).transpose(),
        move |indices, state| sync(&mut indices.start, state),
    );
    (open, Access::new(Cardinality::Finite(len), &[], move |_, _, index| get(index)))
}

/// The next position is saved under `key`.
pub fn by_index(
    kind: &'static str,
    len: usize,
    key: &'static str,
    at: impl Fn(usize) -> Result<Element> + Send + Sync + 'static,
) -> (Open, Access) {
    by_index_with(kind, len, at, move |next, state| state.int(key, next))
}

fn indexed(args: &Args, len: usize, (open, access): (Open, Access)) -> Result<Dataset> {
    Ok(Dataset { access: Some(access), ..args.dataset(Cardinality::Finite(len), open)? })
}

/// The inputs are the components of each element in turn.
fn list(args: &Args) -> Result<Dataset> {
    let width = args.signature.dtypes.len();
    args.inputs.chunks(width).try_for_each(|element| args.signature.check(element))?;
    let components = args.inputs.to_vec();
    let len = components.len() / width;
    let key = match args.kind {
        "List" => "index",
        "Tensor" => "produced",
        _ => "i",
    };
    let at = move |index: usize| Ok(components[index * width..][..width].to_vec());
    indexed(args, len, by_index(args.kind, len, key, at))
}

fn slices(args: &Args) -> Result<Dataset> {
    let len = row_count(args.inputs)?;
    let components = args.inputs.to_vec();
    if len > 0 {
        args.signature.check(&row(&components, 0)?)?;
    }
    indexed(args, len, by_index(args.kind, len, "index", move |index| row(&components, index)))
}

fn range(args: &Args) -> Result<Dataset> {
    let [start, stop, step] =
        [args.int("start")?, args.int("stop")?, args.int("step")?].map(i128::from);
    require!(step != 0, "step must be a non-zero integer.")?;
    let count_before = move |bound: i128| {
        (((bound - start) * step.signum()).max(0) as u128).div_ceil(step.unsigned_abs()) as usize
    };
    let len = count_before(stop);
    let dtype = args.signature.dtypes[0];
    let at = move |index: usize| {
        let value = (start + index as i128 * step) as i64;
        Ok(vec![match dtype {
            DType::F16 => Tensor::scalar(f16::from_f32(value as f32)),
            DType::BF16 => Tensor::scalar(bf16::from_f32(value as f32)),
            _ => {
                match_dtype!(dtype, [i64, i32, i16, i8, u64, u32, u16, u8, f64, f32], T => {
                    Tensor::scalar(value as T)
                })
            }
        }?])
    };
    let sync = move |index: &mut usize, state: &mut State| {
        let mut next = if *index < len { start + *index as i128 * step } else { stop };
        state.int("next", &mut next)?;
        *index = count_before(next);
        Ok(())
    };
    let mut dataset = indexed(args, len, by_index_with(args.kind, len, at, sync))?;
    // Python spells an endless counter so.
    if stop == i128::from(if step > 0 { i64::MAX } else { i64::MIN }) {
        dataset.cardinality = Cardinality::Infinite;
    }
    Ok(dataset)
}

/// Each element is a row: its indices, its values and its dense shape.
fn sparse_slices(args: &Args) -> Result<Dataset> {
    let indices = args.tensor("indices")?.clone();
    let values = args.tensor("values")?.clone();
    let [count, rank] = indices.dims("indices")?;
    let dense_shape = args.tensor("dense_shape")?.clone();
    require!(values.shape() == [count], "there are {count} indices for the values {values:?}")?;
    let sizes = shape_from_signed(dense_shape.data()?)?;
    require!(
        rank > 0 && dense_shape.shape() == [rank],
        "indices of rank {rank} do not suit the shape {dense_shape:?}"
    )?;
    let rows: Vec<i64> = indices.data()?.iter().step_by(rank).copied().collect();
    if !rows.is_sorted() {
        return Err(status!(
            Unimplemented,
            "The SparseTensor must be ordered in the batch dimension"
        ));
    }
    let is_inside = rows.iter().all(|&row| usize::try_from(row).is_ok_and(|row| row < sizes[0]));
    require!(is_inside, "an index is outside the {} rows of the SparseTensor", sizes[0])?;
    let shapes = vec![[None, Some(rank - 1)].into(), [None].into(), [Some(rank - 1)].into()];
    let dtypes = vec![indices.dtype(), values.dtype(), indices.dtype()];
    let at = move |index: usize| {
        let [start, end] =
            [index, index + 1].map(|bound| rows.partition_point(|&row| (row as usize) < bound));
        let own = indices.data::<i64>()?[start * rank..end * rank].chunks(rank);
        let inner: Vec<i64> = own.flat_map(|index| &index[1..]).copied().collect();
        Ok(vec![
            Tensor::from_slice(&[end - start, rank - 1], &inner)?,
            values.view(start..end, &[end - start])?,
            dense_shape.view(1..rank, &[rank - 1])?,
        ])
    };
    let dataset = indexed(args, sizes[0], by_index(args.kind, sizes[0], "i", at))?;
    Ok(Dataset { signature: Signature { dtypes, shapes }.into(), ..dataset })
}

/// `next_func` ends the pass with OutOfRange.
fn generator(args: &Args) -> Result<Dataset> {
    let init = args.function("init_func", "init_func_other_args")?;
    let next = args.function("next_func", "next_func_other_args")?;
    let finalize = args.function("finalize_func", "finalize_func_other_args")?;
    args.source(
        Cardinality::Unknown,
        |_| Ok(None),
        move |started: &mut Option<Finalizer>, env| {
            let finalizer = match started {
                Some(finalizer) => finalizer,
                None => {
                    started.insert(Finalizer::new(finalize.clone(), init.call(env, Vec::new())?))
                }
            };
            match next.call(env, finalizer.state()) {
                Err(error) if error.code() == Code::OutOfRange => finalizer.run(env).map(|()| None),
                made => made.map(Some),
            }
        },
        |_, _| Err(status!(Unimplemented, "GeneratorDataset does not support checkpointing.")),
    )
}
