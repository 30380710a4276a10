//! Ops that move elements.

use ff_framework::NodeInfo;
use ff_kernels_common::moves::Subscript;
use ff_tensor::{Result, Shape, Tensor, invalid, require, resolve_axis, shape_from_signed};

use super::types::{MOVABLE, as_words, c_type};
use super::view::{Strides, View};
use super::{Compute, Def, Outputs, def, indices, single};
use crate::card::Stream;
use crate::launch::{THREADS, args, narrow, source};
use crate::memory::address;

pub const DEFS: &[Def] = &[
    def("BroadcastTo", MOVABLE, |_| {
        single(|stream, inputs| broadcast(stream, &inputs[0], &inputs[1]))
    }),
    def("ConcatV2", MOVABLE, |_| single(concat)),
    def("Fill", MOVABLE, |_| single(fill)),
    def("GatherV2", MOVABLE, gather_along_axis),
    def("Pack", MOVABLE, pack),
    def("Pad", MOVABLE, |_| single(pad)),
    def("PadV2", MOVABLE, |_| single(pad)),
    def("ReverseV2", MOVABLE, |_| single(reverse)),
    def("Slice", MOVABLE, |_| single(slice)),
    def("Split", MOVABLE, split),
    def("SplitV", MOVABLE, split_unevenly),
    def("StridedSlice", MOVABLE, strided_slice),
    def("StridedSliceGrad", MOVABLE, spread_slice),
    def("Tile", MOVABLE, |_| single(tile)),
    def("Transpose", MOVABLE, |_| {
        single(|stream, inputs| stream.transpose(&inputs[0], &sizes(&inputs[1])?))
    }),
    def("Unpack", MOVABLE, unpack),
];

/// A vector of numbers that are not negative.
fn sizes(tensor: &Tensor) -> Result<Shape> {
    tensor.dims::<1>("sizes")?;
    shape_from_signed(&indices(tensor)?)
}

fn axis_of(tensor: &Tensor, rank: usize) -> Result<usize> {
    tensor.dims::<0>("the axis")?;
    resolve_axis(indices(tensor)?[0], rank)
}

/// The part of a tensor from `corner` on.
fn from_corner(tensor: &Tensor, corner: impl IntoIterator<Item = usize>) -> View {
    let whole = View::whole(tensor);
    View {
        start: corner
            .into_iter()
            .zip(&whole.strides)
            .map(|(at, &stride)| at * stride as usize)
            .sum(),
        ..whole
    }
}

fn along(axis: usize, offset: usize) -> impl Iterator<Item = usize> {
    std::iter::repeat_n(0, axis).chain([offset])
}

fn broadcast(stream: &Stream, x: &Tensor, shape: &Tensor) -> Result<Tensor> {
    let shape = sizes(shape)?;
    stream.collect(&shape, View::broadcast(x, &shape)?)
}

fn fill(stream: &Stream, inputs: &[Tensor]) -> Result<Tensor> {
    inputs[1].dims::<0>("the value")?;
    broadcast(stream, &inputs[1], &inputs[0])
}

fn join(stream: &Stream, parts: &[Tensor], axis: usize) -> Result<Tensor> {
    let mut shape = Shape::from_slice(parts[0].shape());
    let fits = |part: &Tensor| {
        part.rank() == shape.len()
            && (0..shape.len()).all(|each| each == axis || part.shape()[each] == shape[each])
    };
    require!(parts.iter().all(fits), "the shapes differ")?;
    shape[axis] = parts.iter().fold(0, |sum, part| part.shape()[axis].saturating_add(sum));
    let out = stream.alloc(parts[0].dtype(), &shape)?;
    let mut offset = 0;
    for part in parts.iter().filter(|part| !part.is_empty()) {
        stream.copy_view(
            part.shape(),
            &from_corner(&out, along(axis, offset)),
            View::whole(part),
        )?;
        offset += part.shape()[axis];
    }
    Ok(out)
}

fn concat(stream: &Stream, inputs: &[Tensor]) -> Result<Tensor> {
    let (parts, axis) = inputs.split_at(inputs.len() - 1);
    join(stream, parts, axis_of(&axis[0], parts[0].rank())?)
}

fn pack(node: &NodeInfo) -> Result<Compute> {
    let axis = node.attrs.get("axis")?;
    single(move |stream, inputs| {
        require!(
            inputs.iter().all(|input| input.shape() == inputs[0].shape()),
            "the shapes differ"
        )?;
        let mut shape = Shape::from_slice(inputs[0].shape());
        let axis = resolve_axis(axis, inputs[0].rank() + 1)?;
        shape.insert(axis, 1);
        join(
            stream,
            &inputs
                .iter()
                .map(|input| input.clone().reshape(&shape))
                .collect::<Result<Vec<_>>>()?,
            axis,
        )
    })
}

/// Consecutive parts of an axis, which they fill.
fn cut(stream: &Stream, x: &Tensor, axis: usize, lens: &[usize]) -> Result<Outputs> {
    let total = lens.iter().try_fold(0usize, |total, &len| total.checked_add(len));
    require!(total == Some(x.shape()[axis]), "the parts do not make the whole")?;
    let (x, mut shape, mut end) = (stream.resident(x)?, Shape::from_slice(x.shape()), 0);
    let part = |&len: &usize| {
        (shape[axis], end) = (len, end + len);
        stream.collect(&shape, from_corner(&x, along(axis, end - len)))
    };
    lens.iter().map(part).collect()
}

fn split(node: &NodeInfo) -> Result<Compute> {
    let count: usize = node.attrs.get("num_split")?;
    Ok(Box::new(move |tenant, inputs| {
        let x = &inputs[1];
        let axis = axis_of(&inputs[0], x.rank())?;
        require!((1..=x.shape()[axis]).contains(&count), "a part would be empty")?;
        cut(&tenant.stream()?, x, axis, &vec![x.shape()[axis] / count; count])
    }))
}

fn split_unevenly(node: &NodeInfo) -> Result<Compute> {
    let count: usize = node.attrs.get("num_split")?;
    Ok(Box::new(move |tenant, inputs| {
        let x = &inputs[0];
        let axis = axis_of(&inputs[2], x.rank())?;
        require!(inputs[1].shape() == [count], "there is no size for each part")?;
        let mut lens = indices(&inputs[1])?;
        let known = lens.iter().fold(0i64, |sum, &len| sum.saturating_add(len.max(0)));
        if let Some(open) = lens.iter_mut().find(|len| **len == -1) {
            *open = x.shape()[axis] as i64 - known;
        }
        cut(&tenant.stream()?, x, axis, &shape_from_signed(&lens)?)
    }))
}

fn unpack(node: &NodeInfo) -> Result<Compute> {
    let (count, axis): (usize, _) = (node.attrs.get("num")?, node.attrs.get("axis")?);
    Ok(Box::new(move |tenant, inputs| {
        let mut shape = Shape::from_slice(inputs[0].shape());
        let axis = resolve_axis(axis, shape.len())?;
        require!(shape.remove(axis) == count, "the axis has another size")?;
        let parts = cut(&tenant.stream()?, &inputs[0], axis, &vec![1; count])?;
        parts.into_iter().map(|part| part.reshape(&shape)).collect()
    }))
}

fn reverse(stream: &Stream, inputs: &[Tensor]) -> Result<Tensor> {
    let x = &inputs[0];
    require!(inputs[1].rank() == 1 && !x.is_empty(), "there is nothing to reverse")?;
    let mut view = View::whole(x);
    for axis in indices(&inputs[1])? {
        let axis = resolve_axis(axis, x.rank())?;
        let stride = view.strides[axis];
        require!(stride > 0, "an axis is listed twice")?;
        view.start += (x.shape()[axis] - 1) * stride as usize;
        view.strides[axis] = -stride;
    }
    stream.collect(x.shape(), view)
}

/// Each axis is walked as two: that of its repeats, and its own.
fn tile(stream: &Stream, inputs: &[Tensor]) -> Result<Tensor> {
    let (x, repeats) = (&inputs[0], sizes(&inputs[1])?);
    require!(repeats.len() == x.rank(), "the multiples have another rank")?;
    let pairs: Shape = repeats.iter().zip(x.shape()).flat_map(|(&a, &b)| [a, b]).collect();
    let whole = View::whole(x);
    let strides: Strides = whole.strides.iter().flat_map(|&stride| [0, stride]).collect();
    let tiled = stream.collect(&pairs, View { strides, ..whole })?;
    tiled.reshape(&pairs.chunks(2).map(|pair| pair[0] * pair[1]).collect::<Shape>())
}

fn pad(stream: &Stream, inputs: &[Tensor]) -> Result<Tensor> {
    let x = &inputs[0];
    let amounts = indices(&inputs[1])?;
    let is_valid = inputs[1].shape() == [x.rank(), 2]
        && amounts.iter().all(|&amount| u32::try_from(amount).is_ok());
    require!(is_valid, "the paddings do not suit")?;
    let pairs = amounts.chunks(2);
    let shape: Shape = pairs
        .clone()
        .zip(x.shape())
        .map(|(pair, size)| size + (pair[0] + pair[1]) as usize)
        .collect();
    let out = match inputs.get(2) {
        Some(value) => {
            value.dims::<0>("the value")?;
            stream.collect(&shape, View::broadcast(value, &shape)?)
        }
        None => stream.zeros(x.dtype(), &shape),
    }?;
    stream.copy_view(
        x.shape(),
        &from_corner(&out, pairs.map(|pair| pair[0] as usize)),
        View::whole(x),
    )?;
    Ok(out)
}

fn slice(stream: &Stream, inputs: &[Tensor]) -> Result<Tensor> {
    let x = &inputs[0];
    let corner = sizes(&inputs[1])?;
    let wanted = indices(&inputs[2])?;
    require!(
        corner.len() == x.rank() && inputs[2].shape() == [x.rank()],
        "the slice has another rank"
    )?;
    let size = |axis: usize| {
        let room = x.shape()[axis].checked_sub(corner[axis])?;
        if wanted[axis] == -1 {
            Some(room)
        } else {
            usize::try_from(wanted[axis]).ok().filter(|&size| size <= room)
        }
    };
    let shape = (0..x.rank())
        .map(size)
        .collect::<Option<Shape>>()
        .ok_or_else(|| invalid!("out of range"))?;
    stream.collect(&shape, from_corner(x, corner))
}

/// The slice as a view with an axis for each of `x`; the sizes of those; and the op's shape.
fn sliced(subscript: &Subscript, x: &Tensor, bounds: &[Tensor]) -> Result<(View, Shape, Shape)> {
    let bounds = bounds.iter().map(Tensor::to_host).collect::<Result<Vec<_>>>()?;
    let (spans, shape) = subscript.resolve(x.shape(), &bounds)?;
    require!(!shape.contains(&0), "the slice is empty")?;
    let mut view = from_corner(x, spans.iter().map(|span| span.start));
    for (stride, span) in view.strides.iter_mut().zip(&spans) {
        *stride = stride.saturating_mul(span.step);
    }
    Ok((view, spans.iter().map(|span| span.len).collect(), shape))
}

fn strided_slice(node: &NodeInfo) -> Result<Compute> {
    let subscript = Subscript::new(node.attrs)?;
    single(move |stream, inputs| {
        let (view, sizes, shape) = sliced(&subscript, &inputs[0], &inputs[1..])?;
        stream.collect(&sizes, view)?.reshape(&shape)
    })
}

fn spread_slice(node: &NodeInfo) -> Result<Compute> {
    let subscript = Subscript::new(node.attrs)?;
    single(move |stream, inputs| {
        let gradient = &inputs[4];
        let out = stream.zeros(gradient.dtype(), &sizes(&inputs[0])?)?;
        let (view, sizes, shape) = sliced(&subscript, &out, &inputs[1..4])?;
        require!(gradient.shape() == &*shape, "the gradient has another shape")?;
        let from = View::whole(&gradient.clone().reshape(&sizes)?);
        stream.copy_view(&sizes, &view, from).map(|()| out)
    })
}

fn gather_along_axis(node: &NodeInfo) -> Result<Compute> {
    require!(node.attrs.get("batch_dims") == Ok(0i64), "the gather is batched")?;
    single(|stream, inputs| {
        gather(stream, &inputs[0], &inputs[1], axis_of(&inputs[2], inputs[0].rank())?)
    })
}

/// An index out of range gives zeros, as on TensorFlow's GPUs.
pub fn gather(stream: &Stream, params: &Tensor, chosen: &Tensor, axis: usize) -> Result<Tensor> {
    let params = stream.resident(params)?;
    let chosen = stream.resident(chosen)?;
    let (outer, [limit, inner @ ..]) = params.shape().split_at(axis) else {
        return Err(invalid!("a scalar"));
    };
    let out = stream.alloc(params.dtype(), &[outer, chosen.shape(), inner].concat())?;
    let defines = format!(
        "using T = {}; using I = {};",
        c_type(as_words(&params)?.dtype())?,
        c_type(chosen.dtype())?
    );
    let len = narrow(out.len())?;
    let limit = narrow(*limit)?;
    let count = narrow(chosen.len())?;
    let inner = narrow(inner.iter().product())?;
    let at = [&out, &params, &chosen].map(address);
    let args = args![at[0], at[1], at[2], len, limit, count, inner];
    // SAFETY: the sizes are those of the tensors, and the kernel checks each index.
    unsafe { stream.launch(source!("gather"), &defines, out.len().div_ceil(THREADS), args) }
        .map(|()| out)
}
