//! Stages that join elements into batches.

use std::sync::Arc;

use ff_framework::{Attrs, KernelDef, RunEnv};
use ff_kernels_common::{Compose, moves};
use ff_tensor::{
    DType, Dims, PartialShape, Result, Shape, Tensor, match_cell, require, status, try_collect,
};

use crate::args::{Args, datasets};
use crate::checkpoint;
use crate::cursor::Cursor;
use crate::dataset::{Dataset, Element};
use crate::rows::{self, columns};

pub const KERNELS: &[KernelDef] = datasets! {
    batch: "BatchDataset" "BatchDatasetV2" "ParallelBatchDataset";
    dense_to_sparse: "DenseToSparseBatchDataset" "ExperimentalDenseToSparseBatchDataset";
    padded_batch: "PaddedBatchDataset" "PaddedBatchDatasetV2";
};

type Join = dyn Fn(&RunEnv, Vec<Element>) -> Result<Element> + Send + Sync;

/// Joins each `batch_size` elements of `input`.
pub fn batched(args: &Args, input: Dataset, join: Box<Join>) -> Result<Dataset> {
    let size = args.at_least("batch_size", 1)?;
    let least = if args.flag("drop_remainder")? { size } else { 1 };
    // TensorFlow fuses a batch with a map before it, and then an error costs the rest of its batch
    // too.
    let is_fused = input.kind == "Map" && args.kind == "Batch";
    let join = Arc::<Join>::from(join);
    let (source, join_rows) = (input.clone(), join.clone());
    let dataset = args.source(
        input.cardinality.map(|len| len / size + usize::from(len % size >= least)),
        move |env| source.cursor(env),
        move |input: &mut Cursor, env| {
            let mut elements = Vec::new();
            let mut failure = None;
            for _ in 0..size {
                match input.next(env) {
                    Ok(Some(element)) => {
                        elements.try_reserve(1).map(|()| elements.push(element))?
                    }
                    Ok(None) => break,
                    Err(error) if is_fused && env.cancellation.check().is_ok() => {
                        failure = failure.or(Some(error))
                    }
                    Err(error) => return Err(error),
                }
            }
            failure.map_or(Ok(()), Err)?;
            (elements.len() >= least).then(|| join(env, elements)).transpose()
        },
        move |input, state| {
            if state.is_foreign() {
                input.restored = checkpoint::batches(state, size)?;
                state.fused_with = (state.saved_as == "MapAndBatch").then_some("Map");
            }
            state.input("", input)
        },
    )?;
    let len = input.cardinality.to_number() as usize;
    let dataset = dataset.indexed(&[&input], move |inputs, env, index| {
        let rows = index * size..len.min((index * size).saturating_add(size));
        join_rows(env, try_collect(rows.map(|row| inputs[0](env, row)))?)
    });
    Ok(dataset.shufflable_if(args.kind == "Batch" && args.flag("drop_remainder")?))
}

fn batch(args: &Args) -> Result<Dataset> {
    if args.has("num_parallel_calls") {
        args.tunable("num_parallel_calls", 1)?;
    }
    batched(args, args.input()?.clone(), Box::new(rows::batch))
}

/// A vector of sizes, in which -1 stands for the largest in the batch.
fn bounds(sizes: &Tensor) -> Result<PartialShape> {
    sizes.dims::<1>("a padded shape")?;
    PartialShape::from_signed(sizes.data()?)
}

/// The shape of a batch whose rows have room for each tensor.
fn enclosing_shape(bounds: &PartialShape, tensors: &[Tensor]) -> Result<Shape> {
    let bounds = bounds.dims().unwrap_or_default();
    let mut shape: Shape =
        [tensors.len()].into_iter().chain(bounds.iter().map(|size| size.unwrap_or(0))).collect();
    for own in tensors.iter().map(Tensor::shape) {
        require!(
            own.len() == bounds.len(),
            "an element has the shape {}, not rank {}",
            Dims(own),
            bounds.len()
        )?;
        for ((size, bound), &own) in shape[1..].iter_mut().zip(bounds).zip(own) {
            if bound.is_some_and(|bound| own > bound) {
                return Err(status!(
                    DataLoss,
                    "Attempted to pad to a smaller size than the input: {size} < {own}"
                ));
            }
            *size = own.max(*size);
        }
    }
    Ok(shape)
}

/// The index along each axis of the element at `position`, last axis first.
fn reversed_index(shape: &[usize], mut position: usize) -> impl Iterator<Item = usize> {
    shape.iter().rev().map(move |&size| {
        let index = position % size;
        position /= size;
        index
    })
}

fn pad(tensors: &[Tensor], bounds: &PartialShape, padding: &Tensor) -> Result<Tensor> {
    let dtype = tensors[0].dtype();
    let shape = enclosing_shape(bounds, tensors)?;
    require!(
        padding.dtype() == dtype,
        "a {} padding value cannot pad a {dtype} component",
        padding.dtype()
    )?;
    let mut out = Tensor::alloc(dtype, &shape)?;
    let row_len = out.len() / tensors.len();
    // Where each run along the last axis goes: the axes before it are placed by the strides of the
    // batch.
    let offset = |own: &[usize], position| {
        let axes = reversed_index(own, position).zip(shape.iter().rev());
        axes.fold((0, 1), |(offset, stride), (index, size)| {
            (offset + index * stride, stride * size)
        })
        .0
    };
    match_cell!(dtype, T => {
        let cells = out.cells_mut::<T>()?;
        cells.fill(Clone::clone(&padding.cells::<T>()?[0]));
        for (row, tensor) in tensors.iter().enumerate().filter(|(_, tensor)| !tensor.is_empty()) {
            let run_len = tensor.shape().last().copied().unwrap_or(1);
            for (index, env) in tensor.cells::<T>()?.chunks(run_len).enumerate() {
                cells[row * row_len + offset(tensor.shape(), index * run_len)..][..run_len]
                    .clone_from_slice(env);
            }
        }
    });
    Ok(out)
}

fn padded_batch(args: &Args) -> Result<Dataset> {
    let shapes = args.list("padded_shapes")?.iter().map(bounds).collect::<Result<Vec<_>>>()?;
    let paddings = args.list("padding_values")?.to_vec();
    let dtypes = &args.input()?.signature.dtypes;
    paddings.iter().try_for_each(|padding| padding.dims::<0>("a padding value").map(drop))?;
    let fits = shapes.len() == dtypes.len()
        && paddings.iter().map(Tensor::dtype).eq(dtypes.iter().copied());
    require!(
        fits,
        "each of the components {} needs a padded shape, and a padding value of its type",
        Dims(dtypes)
    )?;
    let join = move |_: &RunEnv, elements| {
        let components = columns(elements)?.into_iter().zip(&shapes).zip(&paddings);
        components.map(|((tensors, bounds), padding)| pad(&tensors, bounds, padding)).collect()
    };
    batched(args, args.input()?.clone(), Box::new(join))
}

/// A sparse tensor as it travels in an element: three variants.
pub fn serialize_sparse(env: &RunEnv, mut parts: Vec<Tensor>) -> Result<Element> {
    env.call_all("SerializeSparse", Attrs::new().with("out_type", DType::Variant), &mut parts)
}

fn dense_to_sparse(args: &Args) -> Result<Dataset> {
    let bounds = bounds(args.tensor("row_shape")?)?;
    let join = move |env: &RunEnv, elements| {
        let columns = columns(elements)?;
        require!(
            columns.len() == 1,
            "a sparse batch is made of one component, not {}",
            columns.len()
        )?;
        let shape: Vec<i64> =
            enclosing_shape(&bounds, &columns[0])?.iter().map(|&size| size as i64).collect();
        let mut indices = Vec::new();
        let mut values = Vec::new();
        for (row, tensor) in columns[0].iter().enumerate() {
            indices.try_reserve(tensor.len() * shape.len())?;
            for position in 0..tensor.len() {
                let start = indices.len();
                indices.extend(
                    reversed_index(tensor.shape(), position).chain([row]).map(|index| index as i64),
                );
                indices[start..].reverse();
            }
            values.push(tensor.clone().reshape(&[tensor.len()])?);
        }
        let values = moves::concat(&values, 0, env.device.pool())?;
        let indices = Tensor::from_slice(&[values.len(), shape.len()], &indices)?;
        serialize_sparse(env, vec![indices, values, Tensor::vector(&shape)?])
    };
    batched(args, args.input()?.clone(), Box::new(join))
}
