//! Convolution of NHWC images, by whichever method the card is quickest at.

use std::sync::OnceLock;

use ff_framework::NodeInfo;
use ff_kernels_nn::fused::Window;
use ff_simd::Activation;
use ff_tensor::{DType, Result, Tensor, require};
use foldhash::HashMap;

use super::fused::Epilogue;
use super::sizes::Sizes;
use super::{Compute, Def, F32, def, single};
use crate::blas::{Product, remember};
use crate::card::Stream;
use crate::dnn::Algorithm;
use crate::launch::{THREADS, args, narrow, source};
use crate::memory::address;

pub const DEFS: &[Def] = &[
    def("Conv2D", F32, |node| build(node, false)),
    def("DepthwiseConv2dNative", F32, |node| build(node, true)),
];

const MAX_PATCH_ELEMENTS: usize = 1 << 28;
/// cuDNN's vector loads need this, which the program's memory or a slice may lack.
const DNN_ALIGNMENT: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// A matrix product with the windows written out.
    Patches,
    Direct,
    Dnn(Algorithm),
}

/// What the choice of a method depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Problem {
    sizes: Sizes,
    is_constant: bool,
    is_aligned: bool,
    allows_tf32: bool,
}

pub type Methods = HashMap<Problem, Method>;

pub struct Filter {
    /// On the card.
    pub weights: Tensor,
    is_depthwise: bool,
    is_constant: bool,
    /// In cuDNN's order.
    outputs_first: OnceLock<Tensor>,
}

impl Filter {
    pub fn new(weights: Tensor, is_depthwise: bool, is_constant: bool) -> Filter {
        Filter { weights, is_depthwise, is_constant, outputs_first: OnceLock::new() }
    }

    /// A depthwise filter is one with a group for each channel.
    fn shape(&self, channels: usize) -> Result<[usize; 4]> {
        let [rows, columns, inputs, last] = self.weights.dims("the filter")?;
        require!(!self.is_depthwise || inputs == channels, "the depths differ")?;
        Ok(if self.is_depthwise {
            [rows, columns, 1, inputs * last]
        } else {
            [rows, columns, inputs, last]
        })
    }
}

/// One convolution, whose operands are floats on the card and fit its sizes.
pub struct Convolution<'a> {
    stream: &'a Stream<'a>,
    sizes: Sizes,
    x: Tensor,
    filter: &'a Filter,
}

impl<'a> Convolution<'a> {
    pub fn new(
        stream: &'a Stream,
        window: &Window,
        x: &Tensor,
        filter: &'a Filter,
    ) -> Result<Convolution<'a>> {
        let input = x.dims("the input")?;
        let are_floats = [x, &filter.weights].iter().all(|tensor| tensor.dtype() == DType::F32);
        require!(are_floats && stream.holds(&filter.weights), "misfit operands")?;
        let sizes = Sizes::new(window, input, filter.shape(input[3])?)?;
        Ok(Convolution { stream, sizes, x: stream.resident(x)?, filter })
    }

    fn is_aligned(&self) -> bool {
        address(&self.x).is_multiple_of(DNN_ALIGNMENT)
    }

    /// Those that are worth timing. As on the CPU, only constant filters get Winograd's rounding.
    pub fn methods(&self) -> Vec<Method> {
        let sizes = &self.sizes;
        let [rows, columns] = self.sizes.patch_matrix();
        if sizes.groups == 1 && sizes.is_pointwise() {
            return vec![Method::Patches];
        }
        let has_patches = sizes.groups == 1 && rows.saturating_mul(columns) <= MAX_PATCH_ELEMENTS;
        let mut methods = vec![if has_patches { Method::Patches } else { Method::Direct }];
        if self.is_aligned() && self.stream.dnn_for(sizes).is_some() {
            methods.push(Method::Dnn(Algorithm::ImplicitPrecomputedGemm));
            if self.filter.is_constant && (sizes.rows.kernel, sizes.columns.kernel) == (3, 3) {
                methods.push(Method::Dnn(Algorithm::WinogradUnfused));
            }
        }
        methods
    }

    pub fn run(&self, epilogue: &Epilogue) -> Result<Tensor> {
        let stream = self.stream;
        let key = Problem {
            sizes: self.sizes,
            is_constant: self.filter.is_constant,
            is_aligned: self.is_aligned(),
            allows_tf32: stream.allows_tf32(),
        };
        epilogue.expect_shape(&self.sizes.output_shape())?;
        let known = stream.methods.borrow().get(&key).copied();
        let choose =
            || stream.fastest(self.methods(), |&method| self.run_by(method, epilogue).map(drop));
        let method = known.map_or_else(choose, Ok)?;
        if known.is_none() {
            remember(&mut stream.methods.borrow_mut(), key, method);
        }
        match (self.run_by(method, epilogue), method) {
            // cuDNN is optional, and another method needs no workspace.
            (Err(_), Method::Dnn(_)) if !stream.is_recording.get() => {
                self.run_by(self.methods()[0], epilogue)
            }
            (outcome, _) => outcome,
        }
    }

    pub fn run_by(&self, method: Method, epilogue: &Epilogue) -> Result<Tensor> {
        let &Convolution { stream, sizes, filter, .. } = self;
        let shape = self.sizes.output_shape();
        let out = match method {
            Method::Patches => {
                let [rows, depth] = sizes.patch_matrix();
                let is_tuned = filter.is_constant;
                let product = Product {
                    batch: 1,
                    rows,
                    depth,
                    columns: shape[3],
                    is_tuned,
                    ..Product::default()
                };
                return epilogue.after_product(
                    stream,
                    product,
                    [&self.patches()?, &filter.weights],
                    &shape,
                );
            }
            Method::Direct => {
                let out = stream.alloc(DType::F32, &shape)?;
                let at = [&out, &self.x, &filter.weights].map(address);
                let len = narrow(out.len())?;
                let args = args![at[0], at[1], at[2], sizes, len];
                // SAFETY: `sizes` describes the three tensors.
                unsafe {
                    stream.launch(source!("convolve"), "", out.len().div_ceil(THREADS), args)
                }?;
                out
            }
            Method::Dnn(algorithm) => {
                // SAFETY: `sizes` describes `x` and the reordered filter, floats on this card.
                unsafe { stream.convolve_by_dnn(algorithm, &sizes, &self.x, self.for_dnn()?) }?
            }
        };
        epilogue.apply(stream, out)
    }

    fn patches(&self) -> Result<Tensor> {
        let stream = self.stream;
        let sizes = self.sizes;
        if sizes.is_pointwise() {
            return Ok(self.x.clone());
        }
        let out = stream.alloc(DType::F32, &sizes.patch_matrix())?;
        let is_wide = sizes.channels % 4 == 0 && address(&self.x).is_multiple_of(16);
        let (defines, width) =
            if is_wide { ("using V = float4;", 4) } else { ("using V = float;", 1) };
        let at = [&out, &self.x].map(address);
        let len = narrow(out.len())? / width;
        let depth = sizes.channels / width;
        let args = args![at[0], at[1], sizes, len, depth];
        // SAFETY: `sizes` describes both tensors, which are aligned for the type.
        unsafe {
            stream.launch(source!("patches"), defines, (len as usize).div_ceil(THREADS), args)
        }
        .map(|()| out)
    }

    fn for_dnn(&self) -> Result<&Tensor> {
        if let Some(known) = self.filter.outputs_first.get() {
            return Ok(known);
        }
        // What is made during a recording has no value until the first replay, and so cannot be
        // kept for others.
        if self.filter.is_constant {
            self.stream.expect_live("reorder weights")?;
        }
        let weights = self
            .filter
            .weights
            .clone()
            .reshape(&self.filter.shape(self.sizes.channels as usize)?)?;
        let reordered = self.stream.transpose(&weights, &[3, 0, 1, 2])?;
        Ok(self.filter.outputs_first.get_or_init(|| reordered))
    }
}

fn build(node: &NodeInfo, is_depthwise: bool) -> Result<Compute> {
    require!(node.attrs.get("data_format") == Ok("NHWC"), "channels come first")?;
    let window = Window::from_attrs(node.attrs)?;
    single(move |stream, inputs| {
        let filter = Filter::new(stream.resident(&inputs[1])?, is_depthwise, false);
        let epilogue = Epilogue { bias: None, residual: None, activation: Activation::None };
        Convolution::new(stream, &window, &inputs[0], &filter)?.run(&epilogue)
    })
}
