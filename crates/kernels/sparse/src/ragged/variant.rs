//! Ragged tensors, or their rows, as the elements of variant tensors.

use ff_framework::{Kernel, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::args::checked_splits;
use ff_kernels_common::moves::stack;
use ff_pool::ThreadPool;
use ff_tensor::{
    DType, DTypeSet, Dims, Object, PartialShape, Result, Shape, Tensor, Variant, invalid, require,
    shape_from_signed,
};

use super::{Ragged, describe, uniform_splits};
use crate::rows::{height, join, run};

const VALUES: &[(&str, DTypeSet)] =
    &[("Tvalues", DTypeSet::NUMBER.union(DTypeSet::QUANTIZED).with(&[DType::Bool, DType::String]))];

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("RaggedTensorToVariant", encoded_shape, build_encode).only(VALUES),
    KernelDef::new("RaggedTensorFromVariant", |c| describe(c, PartialShape::UNKNOWN), build_decode),
    KernelDef::new(
        "RaggedTensorToVariantGradient",
        |c| c.set_output(0, c.input_as_shape(2)),
        build_gradient,
    ),
];

fn encoded_shape(c: &mut ShapeCtx) -> Result<()> {
    if !c.attrs.get::<bool>("batched_input")? {
        return c.set_output(0, PartialShape::scalar());
    }
    let fence = usize::from(c.input_count() > 1);
    c.set_output(0, [c.input(0).dim(0).and_then(|len| len.checked_sub(fence))])
}

impl Ragged {
    /// One row, which has one axis less.
    fn row(&self, row: usize) -> Result<Ragged> {
        let mut splits = vec![vec![0]; self.splits.len()];
        let values = run(&self.values, self.append_rows(row..row + 1, &mut splits)?)?;
        if splits.is_empty() {
            return Ok(Ragged { splits, values: values.reshape(&self.values.shape()[1..])? });
        }
        splits.remove(0);
        Ok(Ragged { splits, values })
    }
}

/// What a variant holds.
struct Packed {
    ragged: Ragged,
    splits_type: DType,
}

/// The tensors are the splits and then the values.
impl Variant for Packed {
    const TYPE_NAME: &'static str = "RaggedTensorVariant";

    fn encode(&self) -> Result<(Vec<u8>, Vec<Tensor>)> {
        Ok((Vec::new(), self.ragged.clone().outputs(self.splits_type)?))
    }

    fn decode(_: &[u8], tensors: &[Tensor]) -> Result<Packed> {
        let splits_type = tensors.first().ok_or_else(|| invalid!("it has no values"))?.dtype();
        let ragged = Ragged::new(tensors, checked_splits)?;
        let dtype = ragged.values.dtype();
        require!(dtype.storage() != DType::Variant, "its values are of type {dtype}")?;
        Ok(Packed { ragged, splits_type })
    }
}

fn build_encode(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let is_batch: bool = node.attrs.get("batched_input")?;
    let splits_type = node.attrs.get("Tsplits")?;
    kernel(move |cx| {
        let pack = |ragged| Object::variant(Packed { ragged, splits_type });
        let ragged = Ragged::new(cx.inputs(), checked_splits)?;
        if !is_batch {
            return cx.set_output(0, Tensor::scalar(pack(ragged))?);
        }
        let mut out = Tensor::alloc(DType::Variant, &[ragged.height()?])?;
        for (row, element) in out.data_mut()?.iter_mut().enumerate() {
            *element = pack(ragged.row(row)?);
        }
        cx.set_output(0, out)
    })
}

/// Makes parts with `depth` ragged axes the innermost rows under the axes `outer`.
fn nest(
    parts: &[&Ragged],
    outer: &[usize],
    depth: usize,
    dtype: DType,
    pool: &ThreadPool,
) -> Result<Ragged> {
    let mut ends = vec![0];
    let mut nested = vec![vec![0]; depth];
    for part in parts {
        ends.push(ends[ends.len() - 1] + part.height()?);
        part.append_rows(0..part.height()?, &mut nested)?;
    }
    // Parts without values need not agree with the others on the shape of one.
    let mut values: Vec<_> = parts.iter().map(|part| part.values.clone()).collect();
    if values.iter().any(|values| height(values) != Ok(0)) {
        values.retain(|values| height(values) != Ok(0));
    } else {
        values.truncate(1);
    }
    Ok(Ragged {
        splits: [uniform_splits(outer)?, vec![ends], nested].concat(),
        values: join(&values, dtype, pool)?,
    })
}

fn build_decode(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("Tvalues")?;
    let splits_type = node.attrs.get("Tsplits")?;
    let declared = usize::try_from(node.attrs.get::<i64>("input_ragged_rank")?).ok();
    kernel(move |cx| {
        let outer = cx.input(0).shape();
        let wanted = cx.output_count() - 1;
        let depth = declared.unwrap_or(wanted.saturating_sub(outer.len()));
        require!(
            wanted == outer.len() + depth || wanted + depth == 0,
            "output_ragged_rank, {wanted}, must be input_ragged_rank, {depth}, plus the rank of {}",
            Dims(outer)
        )?;
        let parts = cx
            .input(0)
            .data::<Object>()?
            .iter()
            .map(|element| Ok(&element.decoded::<Packed>()?.ragged))
            .collect::<Result<Vec<_>>>()?;
        if let Some(part) =
            parts.iter().find(|part| (part.splits.len(), part.values.dtype()) != (depth, dtype))
        {
            let own_depth = part.splits.len();
            let own = part.values.dtype();
            return Err(invalid!(
                "an element holds {own} with ragged rank {own_depth}, not {dtype} with {depth}"
            ));
        }
        let ragged = match parts[..] {
            [only] if outer.is_empty() => only.clone(),
            [] if wanted == 0 => Ragged { splits: Vec::new(), values: Tensor::alloc(dtype, &[0])? },
            _ if wanted == 0 => {
                let values: Vec<_> = parts.iter().map(|part| part.values.clone()).collect();
                let shape: Shape = outer.iter().chain(values[0].shape()).copied().collect();
                Ragged {
                    splits: Vec::new(),
                    values: stack(&values, 0, cx.pool())?.reshape(&shape)?,
                }
            }
            _ => nest(&parts, outer, depth, dtype, cx.pool())?,
        };
        cx.set_outputs(ragged.outputs(splits_type)?)
    })
}

/// An element that holds nothing stands for zeros.
fn build_gradient(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("Tvalues")?;
    kernel(move |cx| {
        cx.input(2).dims::<1>("dense_values_shape")?;
        let shape = shape_from_signed(&cx.input(2).to_indices()?)?;
        let splits = cx.input(1).to_indices()?;
        let flat_gradient = |(row, element): (usize, &Object)| {
            if element.holds::<Packed>() {
                let values = &element.decoded::<Packed>()?.ragged.values;
                require!(
                    values.dtype() == dtype,
                    "a gradient holds {}, not {dtype}",
                    values.dtype()
                )?;
                return values.clone().reshape(&[values.len()]);
            }
            let mut sizes = row_size(&splits, row, shape.first().copied())?;
            sizes.extend(shape.iter().skip(1).map(|&size| size as i64));
            Tensor::zeros(dtype, &[shape_from_signed(&sizes)?.iter().product()])
        };
        let parts = cx
            .input(0)
            .data::<Object>()?
            .iter()
            .enumerate()
            .map(flat_gradient)
            .collect::<Result<Vec<_>>>()?;
        let gradient = join(&parts, dtype, cx.pool())?.reshape(&shape)?;
        cx.set_output(0, gradient)
    })
}

/// How many values a row has, as the start of a shape. Without splits, the only row has all
/// `total`.
fn row_size(splits: &[i64], row: usize, total: Option<usize>) -> Result<Vec<i64>> {
    match splits.get(row..row + 2) {
        Some(ends) => Ok(vec![ends[1].saturating_sub(ends[0])]),
        None if splits.is_empty() => Ok(total.map(|total| total as i64).into_iter().collect()),
        None => Err(invalid!("row_splits has no row {row}")),
    }
}
