//! Ops that give a buffer another shape or type without touching it.

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::dims::{spliced, whole};
use ff_tensor::{
    DType, Dim, Dims, MAX_RANK, PartialShape, Result, Shape, element_count, merge_dims, require,
    resolve_axis,
};
use smallvec::SmallVec;

use crate::args::{int_list, set_tracked, size_from};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("Reshape", reshape_shape, |_| kernel(reshape)),
    KernelDef::new("ExpandDims", expand_dims_shape, |_| kernel(expand_dims)),
    KernelDef::new("Squeeze", squeeze_shape, squeeze),
    KernelDef::new("Bitcast", bitcast_shape, bitcast),
];

fn set_reshaped(c: &mut ShapeCtx, shape: PartialShape) -> Result<()> {
    set_tracked(c, 0, shape, c.fact(0).partial_elements())
}

fn output_reshaped(cx: &mut KernelCtx, shape: &[usize]) -> Result<()> {
    let output = cx.take_input(0).reshape(shape)?;
    cx.set_output(0, output)
}

/// `sizes`, with a -1 replaced by whatever makes it hold the elements of `input`.
fn resolve_sizes(input: &[usize], sizes: &[i64]) -> Result<Shape> {
    let mut free_axis = None;
    let mut shape = Shape::new();
    for (axis, &size) in sizes.iter().enumerate() {
        if size == -1 {
            require!(
                free_axis.replace(axis).is_none(),
                "Only one size may be -1, but the shape is {}",
                Dims(sizes)
            )?;
        }
        shape.push(if size == -1 { 1 } else { size_from(size, "a size")? });
    }
    let len = element_count(input)?;
    let mut wanted = element_count(&shape)?;
    if let Some(axis) = free_axis {
        // Where both shapes are empty, their other dimensions decide.
        let without_zeros =
            |shape: &[usize]| shape.iter().map(|&size| size.max(1)).product::<usize>();
        shape[axis] =
            len.checked_div(wanted).unwrap_or_else(|| without_zeros(input) / without_zeros(&shape));
        require!(
            wanted * shape[axis] == len,
            "Input to reshape is a tensor with {len} values, but the requested shape requires a \
             multiple of {wanted}"
        )?;
        wanted = len;
    }
    require!(
        len == wanted,
        "Input to reshape is a tensor with {len} values, but the requested shape has {wanted}"
    )?;
    Ok(shape)
}

fn reshape_shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(1).with_rank_at_most(1)?;
    let Some(sizes) = c.fact(1).partial_elements() else { return Ok(()) };
    // An unknown size is not worked out like a -1: it may be wrong, and then the kernel has to run
    // and say so.
    let signed: Vec<i64> = sizes.iter().map(|size| size.unwrap_or(-1)).collect();
    let shape = match c.input(0).known() {
        Some(input) if !sizes.contains(&None) => resolve_sizes(&input, &signed)?[..].into(),
        _ => PartialShape::from_signed(&signed)?,
    };
    set_reshaped(c, shape)
}

fn reshape(cx: &mut KernelCtx) -> Result<()> {
    let sizes = int_list(cx.input(1), "shape")?;
    let rank = sizes.len();
    require!(rank < MAX_RANK, "too many dimensions: must be < {MAX_RANK}, but received {rank}")?;
    let shape = resolve_sizes(cx.input(0).shape(), &sizes)?;
    output_reshaped(cx, &shape)
}

fn expand_dims_shape(c: &mut ShapeCtx) -> Result<()> {
    require!(
        c.input(1).element_count().is_none_or(|len| len == 1),
        "dim must have one element: {}",
        c.input(1)
    )?;
    let Some(dims) = c.input(0).dims() else { return Ok(()) };
    let shape = match c.index(1) {
        Some(axis) => {
            resolve_axis(axis, dims.len() + 1).map(|axis| spliced(dims, axis..axis, &[Some(1)]))?
        }
        None => PartialShape::of_rank(dims.len() + 1),
    };
    set_reshaped(c, shape)
}

fn expand_dims(cx: &mut KernelCtx) -> Result<()> {
    let input = cx.input(0).shape();
    let axis = resolve_axis(cx.input(1).to_index()?, input.len() + 1)?;
    let shape: Shape = spliced(input, axis..axis, &[1]);
    output_reshaped(cx, &shape)
}

/// No `axes` means every dimension of 1.
fn squeezed(input: &PartialShape, axes: &[i64]) -> Result<PartialShape> {
    let Some(dims) = input.dims().filter(|dims| !axes.is_empty() || !dims.contains(&None)) else {
        return Ok(PartialShape::UNKNOWN);
    };
    let mut is_dropped: SmallVec<[bool; 8]> =
        dims.iter().map(|&dim| axes.is_empty() && dim == Some(1)).collect();
    for &axis in axes {
        let axis = resolve_axis(axis, dims.len())?;
        let size = dims[axis].unwrap_or(1);
        require!(size == 1, "Can not squeeze dim[{axis}], expected a dimension of 1, got {size}")?;
        is_dropped[axis] = true;
    }
    Ok(dims
        .iter()
        .zip(is_dropped)
        .filter(|(_, is_dropped)| !is_dropped)
        .map(|(&dim, _)| dim)
        .collect())
}

fn squeeze_shape(c: &mut ShapeCtx) -> Result<()> {
    set_reshaped(c, squeezed(c.input(0), &c.attrs.get::<Vec<i64>>("squeeze_dims")?)?)
}

fn squeeze(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let axes: Vec<i64> = node.attrs.get("squeeze_dims")?;
    kernel(move |cx| output_reshaped(cx, &whole(squeezed(&cx.input(0).shape().into(), &axes)?)?))
}

/// A narrower type adds a last axis, and a wider one consumes it.
fn recast(input: &PartialShape, from: DType, to: DType) -> Result<PartialShape> {
    let ratio = |wide: DType, narrow: DType| -> Dim { wide.width().checked_div(narrow.width()) };
    match input.dims() {
        Some(_) if from.width() > to.width() => Ok(input.concat(&[ratio(from, to)].into())),
        Some(dims) if from.width() < to.width() => {
            let fits = dims.last().is_some_and(|&last| merge_dims(last, ratio(to, from)).is_ok());
            require!(
                fits,
                "Cannot bitcast from {from} to {to}: the shape {input} does not end in whole \
                 elements"
            )?;
            Ok(dims[..dims.len() - 1].iter().copied().collect())
        }
        _ => Ok(input.clone()),
    }
}

fn bitcast_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, recast(c.input(0), c.fact(0).dtype, c.attrs.get("type")?)?)
}

fn bitcast(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype: DType = node.attrs.get("type")?;
    kernel(move |cx| {
        let input = cx.take_input(0);
        let shape = whole(recast(&input.shape().into(), input.dtype(), dtype)?)?;
        cx.set_output(0, input.bitcast(dtype, &shape)?)
    })
}
