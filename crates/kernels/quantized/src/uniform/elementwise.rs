//! Conversions, sums and clipping.

use ff_framework::{Attrs, Kernel, KernelCtx, KernelDef, NodeInfo, kernel, shapes};
use ff_kernels_common::Compose;
use ff_tensor::{DType, DTypeSet, Dims, Result, Tensor, broadcast_shapes, require};

use super::{Affine, Rescale, Role, nearest_level, rescale};
use crate::channels::confine;
use crate::range::{QI8, QI32, levels};

const SIGNED: DTypeSet = QI8.union(QI32);

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("UniformQuantize", shapes::unchanged, build_quantize),
    KernelDef::new("UniformDequantize", shapes::unchanged, build_dequantize),
    KernelDef::new("UniformRequantize", shapes::unchanged, build_requantize)
        .only(&[("Tin", SIGNED), ("Tout", QI8)]),
    KernelDef::new("UniformQuantizedAdd", shapes::broadcast, build_add),
    KernelDef::new("UniformQuantizedClipByValue", shapes::unchanged, build_clip),
];

fn build_quantize(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let role = Role::from_attrs(node.attrs, "")?;
    let dtype: DType = node.attrs.get("Tout")?;
    kernel(move |cx| {
        let affine = Affine::read(cx, 1, cx.input(0).shape(), role.axis)?;
        let level = |value: f32, &(scale, zero): &(f32, i32)| {
            nearest_level(value * (1.0 / scale), zero, role.bounds)
        };
        cx.set_output(
            0,
            cx.cast(&affine.channels.map(cx, cx.input(0), &affine.pairs, level)?, dtype)?,
        )
    })
}

fn build_dequantize(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let role = Role::from_attrs(node.attrs, "")?;
    kernel(move |cx| {
        let affine = Affine::read(cx, 1, cx.input(0).shape(), role.axis)?;
        let value =
            |level: i32, &(scale, zero): &(f32, i32)| level.wrapping_sub(zero) as f32 * scale;
        cx.set_output(0, affine.channels.map(cx, &levels(cx, 0)?, &affine.pairs, value)?)
    })
}

/// `from` and `to` both describe tensors of the shape of `levels`.
fn requantize(
    cx: &KernelCtx,
    levels: &Tensor,
    from: &Affine,
    to: &Affine,
    bounds: [i32; 2],
) -> Result<Tensor> {
    let agree = from.axis == to.axis || from.axis.min(to.axis) == -1;
    require!(
        agree,
        "the quantization axes of an input and the output must match, not be {} and {}",
        from.axis,
        to.axis
    )?;
    rescale(
        cx,
        levels,
        if from.axis == -1 { to.channels } else { from.channels },
        bounds,
        &|channel| {
            let (scale, zero) = from.at(channel);
            let (new_scale, new_zero) = to.at(channel);
            Rescale::new(zero, f64::from(scale) / f64::from(new_scale), new_zero)
        },
    )
}

fn build_requantize(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let input = Role::from_attrs(node.attrs, "input_")?;
    let output = Role::from_attrs(node.attrs, "output_")?;
    kernel(move |cx| {
        let shape = cx.input(0).shape();
        let from = Affine::read(cx, 1, shape, input.axis)?;
        let to = Affine::read(cx, 3, shape, output.axis)?;
        cx.set_output(
            0,
            cx.cast(&requantize(cx, &levels(cx, 0)?, &from, &to, output.bounds)?, DType::QI8)?,
        )
    })
}

fn build_add(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let operands = [Role::from_attrs(node.attrs, "lhs_")?, Role::from_attrs(node.attrs, "rhs_")?];
    let output @ Role { bounds: [lowest, highest], .. } = Role::from_attrs(node.attrs, "output_")?;
    kernel(move |cx| {
        let shape = broadcast_shapes(cx.input(0).shape(), cx.input(1).shape())?;
        let total = Affine::read(cx, 6, &shape, output.axis)?;
        let centred =
            Affine { pairs: total.pairs.iter().map(|&(scale, _)| (scale, 0)).collect(), ..total };
        let term = |input: usize| {
            let own = cx.input(input).shape();
            let mut affine = Affine::read(cx, 2 + 2 * input, own, operands[input].axis)?;
            if affine.channels.count == 1 {
                affine.axis = -1;
            } else {
                affine.axis += (shape.len() - own.len()) as i64;
            }
            requantize(
                cx,
                &cx.broadcast(levels(cx, input)?, &shape)?,
                &affine,
                &centred,
                [i32::MIN, i32::MAX],
            )
        };
        let sum = cx.call("AddV2", Attrs::new(), &mut [term(0)?, term(1)?])?;
        let shift = |level: i32, &(_, zero): &(f32, i32)| {
            confine(level.wrapping_add(zero), lowest, highest)
        };
        cx.set_output(0, cx.cast(&total.channels.map(cx, &sum, &total.pairs, shift)?, DType::QI32)?)
    })
}

fn build_clip(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let role = Role::from_attrs(node.attrs, "")?;
    kernel(move |cx| {
        let affine = Affine::read(cx, 3, cx.input(0).shape(), role.axis)?;
        let wanted = cx.input(3).shape();
        for end in &cx.inputs()[1..3] {
            require!(
                end.shape() == wanted,
                "min and max must have shape {}, not {}",
                Dims(wanted),
                Dims(end.shape())
            )?;
        }
        let ends: Vec<(&i32, &i32)> =
            cx.input(1).cells()?.iter().zip(cx.input(2).cells()?).collect();
        let clipped =
            affine
                .channels
                .map(cx, cx.input(0), &ends, |level: i32, &(&min, &max)| level.max(min).min(max))?;
        cx.set_output(0, cx.cast(&clipped, DType::QI32)?)
    })
}
