//! Discrete Fourier transforms over the last one, two or three axes.

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::Compose;
use ff_tensor::{Complex32, DType, Dims, PartialShape, Result, Shape, Tensor, require};
use rustfft::FftDirection::{self, Forward, Inverse};

use crate::rows::Transforms;

macro_rules! table {
    ($($op:literal: $shape:ident, $build:ident, $rank:literal, $direction:ident;)+) => {
        &[
            $(
                KernelDef::new(
                    $op, |c| $shape(c, $rank, $direction), |node| $build(node, $rank, $direction)
                )
            ),+
        ]
    };
}

pub const KERNELS: &[KernelDef] = table! {
    "FFT": complex_shape, complex, 1, Forward;
    "FFT2D": complex_shape, complex, 2, Forward;
    "FFT3D": complex_shape, complex, 3, Forward;
    "IFFT": complex_shape, complex, 1, Inverse;
    "IFFT2D": complex_shape, complex, 2, Inverse;
    "IFFT3D": complex_shape, complex, 3, Inverse;
    "BatchFFT": complex_shape, complex, 1, Forward;
    "BatchFFT2D": complex_shape, complex, 2, Forward;
    "BatchFFT3D": complex_shape, complex, 3, Forward;
    "BatchIFFT": complex_shape, complex, 1, Inverse;
    "BatchIFFT2D": complex_shape, complex, 2, Inverse;
    "BatchIFFT3D": complex_shape, complex, 3, Inverse;
    "RFFT": real_shape, real, 1, Forward;
    "RFFT2D": real_shape, real, 2, Forward;
    "RFFT3D": real_shape, real, 3, Forward;
    "IRFFT": real_shape, real, 1, Inverse;
    "IRFFT2D": real_shape, real, 2, Inverse;
    "IRFFT3D": real_shape, real, 3, Inverse;
};

fn complex_shape(c: &mut ShapeCtx, rank: usize, _: FftDirection) -> Result<()> {
    c.set_output(0, c.input(0).with_rank_at_least(rank)?)
}

fn real_shape(c: &mut ShapeCtx, rank: usize, direction: FftDirection) -> Result<()> {
    let input = c.input(0).with_rank_at_least(rank)?;
    c.input(1).merge(&[Some(rank)].into())?;
    let Some(dims) = input.dims() else { return Ok(()) };
    let lengths = c.input_as_shape(1).with_rank(rank)?;
    let mut dims: Vec<_> = dims[..dims.len() - rank]
        .iter()
        .copied()
        .chain((0..rank).map(|a| lengths.dim(a)))
        .collect();
    if let (Some(Some(last)), Forward) = (dims.last_mut(), direction) {
        *last = frequency_count(*last);
    }
    c.set_output(0, dims.into_iter().collect::<PartialShape>())
}

fn frequency_count(len: usize) -> usize {
    if len == 0 { 0 } else { len / 2 + 1 }
}

/// The first of the axes that are transformed.
fn first_axis(x: &Tensor, rank: usize) -> Result<usize> {
    require!(
        x.rank() >= rank,
        "Input must have rank of at least {rank} but got: {}",
        Dims(x.shape())
    )?;
    Ok(x.rank() - rank)
}

/// Transforms the axes from `first` up to, but not including, the last.
fn outer_axes(cx: &KernelCtx, transforms: &Transforms, x: Tensor, first: usize) -> Result<Tensor> {
    let rank = x.rank();
    (first..rank - 1).try_fold(x, |x, axis| {
        let mut swap: Vec<_> = (0..rank).collect();
        swap.swap(axis, rank - 1);
        cx.transpose(transforms.complex(cx, cx.transpose(x, &swap)?)?, &swap)
    })
}

fn complex(_: &NodeInfo, rank: usize, direction: FftDirection) -> Result<Box<dyn Kernel>> {
    let transforms = Transforms::new(direction);
    kernel(move |cx| {
        let x = cx.input(0);
        let first = first_axis(x, rank)?;
        if x.is_empty() {
            return cx.set_output(0, x.clone());
        }
        let rows = transforms.complex(cx, cx.cast(x, DType::C128)?)?;
        cx.set_output(0, cx.cast(&outer_axes(cx, &transforms, rows, first)?, x.dtype())?)
    })
}

fn real(node: &NodeInfo, rank: usize, direction: FftDirection) -> Result<Box<dyn Kernel>> {
    let real: DType = node.attrs.get("Treal")?;
    let complex: DType = node.attrs.get("Tcomplex")?;
    require!(
        complex.width() == 2 * real.width(),
        "Wrong types for a real FFT: {real} and {complex}"
    )?;
    let transforms = Transforms::new(direction);
    kernel(move |cx| {
        let x = cx.input(0);
        let lengths = cx.input(1);
        let first = first_axis(x, rank)?;
        let last = x.rank() - 1;
        require!(
            lengths.shape() == [rank],
            "fft_length must have shape [{rank}], not {}",
            Dims(lengths.shape())
        )?;
        let mut signal = Shape::from_slice(&x.shape()[..first]);
        for (axis, &len) in lengths.data::<i32>()?.iter().enumerate() {
            require!(len >= 0, "fft_length[{axis}] must >= 0, but got: {len}")?;
            signal.push(len as usize);
        }
        let len = signal[last];
        let mut spectrum = signal.clone();
        spectrum[last] = frequency_count(len);
        let (used, shape, dtype) = if direction == Forward {
            (signal, spectrum, complex)
        } else {
            (spectrum, signal, real)
        };
        for (axis, (&size, &least)) in x.shape().iter().zip(&used).enumerate() {
            let is_enough = size == 0 || size >= least;
            require!(
                is_enough,
                "Input dimension {axis} must have length of at least {least} but got: {size}"
            )?;
        }
        if x.is_empty() || shape.contains(&0) {
            return cx.set_output(0, Tensor::zeros(dtype, &shape)?);
        }
        let x = cx.slice(x.clone(), &vec![0; x.rank()], &used)?;
        let out = if direction == Forward && rank == 1 && x.dtype() == DType::F32 {
            let values = x.data::<f32>()?;
            let read = |row: usize, buffer: &mut [f64]| {
                buffer
                    .iter_mut()
                    .zip(&values[row * len..])
                    .for_each(|(wide, &value)| *wide = value.into());
            };
            transforms.spectra(cx, &shape[..last], len, &read, |z| {
                Complex32::new(z.re as f32, z.im as f32)
            })?
        } else if direction == Forward {
            let x = cx.cast(&x, DType::F64)?;
            let values = x.data::<f64>()?;
            let read = |row: usize, buffer: &mut [f64]| {
                buffer.copy_from_slice(&values[row * len..][..len])
            };
            outer_axes(
                cx,
                &transforms,
                transforms.spectra(cx, &shape[..last], len, &read, |&z| z)?,
                first,
            )?
        } else {
            transforms.signals(
                cx,
                &outer_axes(cx, &transforms, cx.cast(&x, DType::C128)?, first)?,
                len,
            )?
        };
        cx.set_output(0, cx.cast(&out, dtype)?)
    })
}
