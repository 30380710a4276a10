//! The gradients of a convolution of NHWC images, as matrix products with its windows.

use ff_framework::NodeInfo;
use ff_tensor::{DType, Result, Tensor, require};

use super::conv::{MAX_PATCH_ELEMENTS, window_of};
use super::sizes::{Sizes, image_shape};
use super::types::SINGLE;
use super::{Compute, Def, single, widened};
use crate::blas::Product;
use crate::launch::{THREADS, args, narrow, source};
use crate::memory::address;

pub const DEFS: &[Def] = &[
    widened("Conv2DBackpropFilter", SINGLE, of_filter),
    widened("Conv2DBackpropInput", SINGLE, of_input),
];

/// The counts of windows, of the values in each, and of outputs.
fn matrices(sizes: &Sizes, gradient: &Tensor) -> Result<[usize; 3]> {
    let [windows, values] = sizes.patch_matrix();
    let suits = sizes.groups == 1 && windows.saturating_mul(values) <= MAX_PATCH_ELEMENTS;
    require!(suits && gradient.shape() == sizes.output_shape(), "the gradient does not suit")?;
    Ok([windows, values, sizes.outputs as usize])
}

fn of_filter(node: &NodeInfo) -> Result<Compute> {
    let window = window_of(node)?;
    single(move |stream, inputs| {
        let shape = image_shape(&inputs[1])?;
        let sizes = Sizes::new(&window, inputs[0].dims("the input")?, shape)?;
        let [depth, rows, columns] = matrices(&sizes, &inputs[2])?;
        let transposed = [true, false];
        let product = Product { batch: 1, rows, depth, columns, transposed, ..Product::default() };
        let patches = stream.patches(&sizes, &stream.resident(&inputs[0])?)?;
        let operands = [&patches, &stream.resident(&inputs[2])?];
        stream.multiply(product, operands, [None, None], DType::F32, &shape)
    })
}

fn of_input(node: &NodeInfo) -> Result<Compute> {
    let window = window_of(node)?;
    single(move |stream, inputs| {
        let shape = image_shape(&inputs[0])?;
        let sizes = Sizes::new(&window, shape, inputs[1].dims("the filter")?)?;
        let [rows, columns, depth] = matrices(&sizes, &inputs[2])?;
        let transposed = [false, true];
        let product = Product { batch: 1, rows, depth, columns, transposed, ..Product::default() };
        let operands = [&stream.resident(&inputs[2])?, &stream.resident(&inputs[1])?];
        let patches =
            stream.multiply(product, operands, [None; 2], DType::F32, &[rows, columns])?;
        if sizes.is_pointwise() {
            return patches.reshape(&shape);
        }
        let out = stream.alloc(DType::F32, &shape)?;
        let at = [&out, &patches].map(address);
        let len = narrow(out.len())?;
        let args = args![at[0], at[1], sizes, len];
        // SAFETY: `sizes` describes both tensors.
        unsafe { stream.launch(source!("overlap"), "", out.len().div_ceil(THREADS), args) }
            .map(|()| out)
    })
}
