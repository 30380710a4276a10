//! Pooling of NHWC images, and its gradients.

use ff_framework::NodeInfo;
use ff_kernels_nn::fused::{Padding, Window};
use ff_tensor::{DType, Result, Tensor, invalid, require};

use super::sizes::{Sizes, image_shape};
use super::types::SINGLE;
use super::{Compute, Def, single, widened};
use crate::card::Stream;
use crate::launch::{THREADS, args, narrow, source};
use crate::memory::address;

pub const DEFS: &[Def] = &[
    widened("AvgPool", SINGLE, |node| forward(node, false)),
    widened("AvgPoolGrad", SINGLE, mean_gradient),
    widened("MaxPool", SINGLE, |node| forward(node, true)),
    widened("MaxPoolGrad", SINGLE, max_gradient),
];

/// A thread visits every tap, in the padding too.
const MAX_TAPS: usize = 1 << 16;
/// For a gradient, it does so for each window that it is in.
const MAX_GRADIENT_TAPS: usize = 1 << 8;

struct Pool {
    window: Window,
    size: [usize; 2],
}

impl Pool {
    fn new(node: &NodeInfo, max_taps: usize) -> Result<Pool> {
        let window = Window::from_attrs(node.attrs)?;
        let is_plain = node.attrs.get("data_format") == Ok("NHWC")
            && !matches!(window.padding, Padding::Explicit(_));
        let [1, rows, columns, 1] = node.attrs.get::<Vec<usize>>("ksize")?[..] else {
            return Err(invalid!("not spatial"));
        };
        require!(is_plain && rows.saturating_mul(columns) <= max_taps, "a rare window")?;
        Ok(Pool { window, size: [rows, columns] })
    }

    fn sizes(&self, input: [usize; 4]) -> Result<Sizes> {
        Sizes::new(&self.window, input, [self.size[0], self.size[1], 1, input[3]])
    }

    /// With `x`, which has the shape `input`, it is the gradient of the maximum.
    fn backward(
        &self,
        stream: &Stream,
        input: [usize; 4],
        x: Option<&Tensor>,
        gradient: &Tensor,
    ) -> Result<Tensor> {
        let sizes = self.sizes(input)?;
        require!(gradient.shape() == sizes.output_shape(), "the gradient has another shape")?;
        let x = x.map(|x| stream.resident(x)).transpose()?;
        let (gradient, out) = (stream.resident(gradient)?, stream.alloc(DType::F32, &input)?);
        let at = [address(&out), x.as_ref().map_or(0, address), address(&gradient)];
        let len = narrow(out.len())?;
        let args = args![at[0], at[1], at[2], sizes, len];
        // SAFETY: `sizes` describes the tensors.
        unsafe { stream.launch(source!("pool_gradient"), "", out.len().div_ceil(THREADS), args) }
            .map(|()| out)
    }
}

fn forward(node: &NodeInfo, is_max: bool) -> Result<Compute> {
    let pool = Pool::new(node, MAX_TAPS)?;
    single(move |stream, inputs| {
        let sizes = pool.sizes(inputs[0].dims("the input")?)?;
        let x = stream.resident(&inputs[0])?;
        let out = stream.alloc(DType::F32, &sizes.output_shape())?;
        let at = [&out, &x].map(address);
        let len = narrow(out.len())?;
        let is_max = i32::from(is_max);
        let args = args![at[0], at[1], sizes, len, is_max];
        // SAFETY: `sizes` describes both tensors.
        unsafe { stream.launch(source!("pool"), "", out.len().div_ceil(THREADS), args) }
            .map(|()| out)
    })
}

fn mean_gradient(node: &NodeInfo) -> Result<Compute> {
    let pool = Pool::new(node, MAX_GRADIENT_TAPS)?;
    single(move |stream, inputs| pool.backward(stream, image_shape(&inputs[0])?, None, &inputs[1]))
}

fn max_gradient(node: &NodeInfo) -> Result<Compute> {
    let pool = Pool::new(node, MAX_GRADIENT_TAPS)?;
    single(move |stream, inputs| {
        require!(inputs[1].shape() == inputs[2].shape(), "the output has another shape")?;
        pool.backward(stream, inputs[0].dims("the input")?, Some(&inputs[0]), &inputs[2])
    })
}
