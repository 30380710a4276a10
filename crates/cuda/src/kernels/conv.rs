//! Convolution of NHWC images, and so dense layers too, by whichever method the card is quickest
//! at.

use std::sync::OnceLock;

use ff_framework::NodeInfo;
use ff_kernels_nn::fused::Window;
use ff_tensor::{DType, Result, Tensor, require};
use foldhash::HashMap;

use super::epilogue::Epilogue;
use super::sizes::Sizes;
use super::tiles::Tiling;
use super::types::{SINGLE, c_type};
use super::{Compute, Def, def, single};
use crate::blas::{Product, remember};
use crate::card::Stream;
use crate::launch::{THREADS, args, narrow, source};
use crate::memory::address;

pub const DEFS: &[Def] = &[
    def("Conv2D", SINGLE, |node| build(node, false)),
    def("DepthwiseConv2dNative", SINGLE, |node| build(node, true)),
];

pub const MAX_PATCH_ELEMENTS: usize = 1 << 28;
/// Vector loads need this, which the program's memory or a slice may lack.
const VECTOR_BYTES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// cuBLASLt's product, with the windows written out.
    Patches,
    Direct,
    Dnn,
    /// Our own product, on the tensor cores.
    Tiles(&'static Tiling),
}

/// What the choice of a method depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Problem {
    sizes: Sizes,
    dtype: DType,
    is_constant: bool,
    is_aligned: bool,
    has_residual: bool,
    allows_tf32: bool,
}

pub type Methods = HashMap<Problem, Method>;

/// Weights on the card.
pub struct Filter {
    /// `[rows, columns, inputs, outputs]`. A depthwise filter has a group for each channel.
    pub shape: [usize; 4],
    /// The channels of a depthwise filter.
    depth: Option<usize>,
    is_constant: bool,
    /// In the order of `shape`, unless `outputs_first` is the only copy.
    outputs_last: Option<Tensor>,
    /// As cuDNN and the tensor cores take them.
    outputs_first: OnceLock<Tensor>,
    dtype: DType,
}

impl Filter {
    pub fn new(weights: Tensor, is_depthwise: bool) -> Result<Filter> {
        let [rows, columns, inputs, last] = weights.dims("the filter")?;
        let [first, outputs] = if is_depthwise { [1, inputs * last] } else { [inputs, last] };
        let shape = [rows, columns, first, outputs];
        Ok(Filter {
            shape,
            depth: is_depthwise.then_some(inputs),
            is_constant: false,
            dtype: weights.dtype(),
            outputs_last: Some(weights.reshape(&shape)?),
            outputs_first: OnceLock::new(),
        })
    }

    pub fn constant(stream: &Stream, weights: Tensor, is_depthwise: bool) -> Result<Filter> {
        let mut filter = Filter { is_constant: true, ..Filter::new(weights, is_depthwise)? };
        filter.outputs_first(stream)?;
        filter.outputs_last.take_if(|_| !is_depthwise);
        Ok(filter)
    }

    pub fn sizes(&self, window: &Window, x: &Tensor) -> Result<Sizes> {
        let input = x.dims("the input")?;
        require!(self.depth.is_none_or(|depth| depth == input[3]), "the depths differ")?;
        Sizes::new(window, input, self.shape)
    }

    fn outputs_first(&self, stream: &Stream) -> Result<&Tensor> {
        if let (None, Some(weights)) = (self.outputs_first.get(), &self.outputs_last) {
            let _ = self.outputs_first.set(stream.transpose(weights, &[3, 0, 1, 2])?);
        }
        self.outputs_first.get().ok_or_else(|| ff_tensor::status!(Internal, "a filter was lost"))
    }

    /// The weights as they are at hand, and whether the outputs are first.
    fn any(&self, stream: &Stream) -> Result<(&Tensor, bool)> {
        match &self.outputs_last {
            Some(weights) => Ok((weights, false)),
            None => Ok((self.outputs_first(stream)?, true)),
        }
    }
}

/// One convolution, whose operands are of one type, on the card, and fit its sizes. The result is
/// `float32`.
pub struct Convolution<'a> {
    stream: &'a Stream<'a>,
    sizes: Sizes,
    x: Tensor,
    filter: &'a Filter,
}

impl<'a> Convolution<'a> {
    pub fn new(
        stream: &'a Stream,
        sizes: Sizes,
        x: &Tensor,
        filter: &'a Filter,
    ) -> Result<Convolution<'a>> {
        let Sizes { batch, rows, columns, channels, outputs, groups } = sizes;
        let image = [batch, rows.input, columns.input, channels].map(|size| size as usize);
        let taps = [rows.kernel, columns.kernel, channels / groups, outputs];
        let suits = x.len() == image.iter().product()
            && filter.shape == taps.map(|size| size as usize)
            && SINGLE.contains(filter.dtype)
            && stream.holds(filter.any(stream)?.0);
        require!(suits, "misfit operands")?;
        Ok(Convolution { stream, sizes, x: stream.converted(x, filter.dtype)?, filter })
    }

    fn is_aligned(&self, epilogue: &Epilogue) -> bool {
        [Some(&self.x), epilogue.residual].into_iter().flatten().all(is_aligned)
    }

    /// Those that are worth timing, the plainest first.
    pub fn methods(&self, epilogue: &Epilogue) -> Vec<Method> {
        let &Convolution { stream, ref sizes, filter, .. } = self;
        let [rows, columns] = sizes.patch_matrix();
        let is_product = sizes.groups == 1 && sizes.is_pointwise();
        let has_patches = sizes.groups == 1 && rows.saturating_mul(columns) <= MAX_PATCH_ELEMENTS;
        let mut methods =
            vec![if is_product || has_patches { Method::Patches } else { Method::Direct }];
        if !self.is_aligned(epilogue) {
            return methods;
        }
        methods.extend(Tiling::candidates(stream, sizes, filter.dtype).iter().map(Method::Tiles));
        if !is_product && stream.dnn_for(sizes).is_some() {
            methods.push(Method::Dnn);
        }
        methods
    }

    pub fn run(&self, epilogue: &Epilogue) -> Result<Tensor> {
        let stream = self.stream;
        let key = Problem {
            sizes: self.sizes,
            dtype: self.filter.dtype,
            is_constant: self.filter.is_constant,
            is_aligned: self.is_aligned(epilogue),
            has_residual: epilogue.residual.is_some(),
            allows_tf32: stream.allows_tf32(),
        };
        epilogue.expect_shape(self.sizes.output_shape())?;
        let known = stream.methods.borrow().get(&key).copied();
        let run = |&method: &Method| self.run_by(method, epilogue).map(drop);
        let method = known.map_or_else(|| stream.fastest(self.methods(epilogue), run), Ok)?;
        if known.is_none() {
            remember(&mut stream.methods.borrow_mut(), key, method);
        }
        match (self.run_by(method, epilogue), method) {
            // cuDNN is optional, and another method needs no workspace.
            (Err(_), Method::Dnn) if !stream.is_recording.get() => {
                self.run_by(self.methods(epilogue)[0], epilogue)
            }
            (outcome, _) => outcome,
        }
    }

    /// `method` is one of `methods`, and the epilogue has the result's shape.
    pub(crate) fn run_by(&self, method: Method, epilogue: &Epilogue) -> Result<Tensor> {
        let &Convolution { stream, sizes, ref x, filter } = self;
        let shape = sizes.output_shape();
        match method {
            Method::Patches => {
                let (weights, is_transposed) = filter.any(stream)?;
                let [rows, depth] = sizes.patch_matrix();
                let product = Product {
                    batch: 1,
                    rows,
                    depth,
                    columns: shape[3],
                    transposed: [false, is_transposed],
                    is_tuned: filter.is_constant,
                    ..Product::default()
                };
                let patches = stream.patches(&sizes, x)?;
                epilogue.after_product(stream, product, [&patches, weights], &shape)
            }
            Method::Direct => epilogue.apply(stream, self.directly()?),
            Method::Dnn => {
                let weights = filter.outputs_first(stream)?;
                // SAFETY: `sizes` describes `x` and the weights, of one type and on this card.
                let out = unsafe { stream.convolve_by_dnn(&sizes, x, weights) };
                epilogue.apply(stream, out?)
            }
            Method::Tiles(tiling) => {
                let weights = filter.outputs_first(stream)?;
                // SAFETY: as above. The tiling is a candidate, and so all is aligned.
                unsafe { tiling.run(stream, &sizes, [x, weights], epilogue) }
            }
        }
    }

    fn directly(&self) -> Result<Tensor> {
        let &Convolution { stream, sizes, ref x, filter } = self;
        let (weights, is_transposed) = filter.any(stream)?;
        let per_output = narrow(weights.len())? / sizes.outputs;
        let strides = if is_transposed { [1, per_output] } else { [sizes.outputs, 1] };
        let out = stream.alloc(DType::F32, &sizes.output_shape())?;
        let defines = format!("using T = {};", c_type(filter.dtype)?);
        let at = [&out, x, weights].map(address);
        let len = narrow(out.len())?;
        let args = args![at[0], at[1], at[2], sizes, len, strides[0], strides[1]];
        // SAFETY: `sizes` and the strides describe the three tensors.
        unsafe { stream.launch(source!("convolve"), &defines, out.len().div_ceil(THREADS), args) }
            .map(|()| out)
    }
}

fn is_aligned(tensor: &Tensor) -> bool {
    address(tensor).is_multiple_of(VECTOR_BYTES as u64)
}

impl Stream<'_> {
    /// The matrix with a row for each window of `x`, which is on this card.
    pub fn patches(&self, sizes: &Sizes, x: &Tensor) -> Result<Tensor> {
        let image = [sizes.batch, sizes.rows.input, sizes.columns.input, sizes.channels];
        let len: usize = image.iter().map(|&size| size as usize).product();
        require!(self.holds(x) && x.len() == len, "a misfit image")?;
        if sizes.is_pointwise() {
            return Ok(x.clone());
        }
        let out = self.alloc(x.dtype(), &sizes.patch_matrix())?;
        let lanes = (VECTOR_BYTES / x.dtype().width()) as i32;
        let (word, lanes) = match sizes.channels % lanes {
            0 if is_aligned(x) => ("float4", lanes),
            _ => (c_type(x.dtype())?, 1),
        };
        let at = [&out, x].map(address);
        let [len, depth] = [narrow(out.len())? / lanes, sizes.channels / lanes];
        let args = args![at[0], at[1], *sizes, len, depth];
        let (defines, blocks) = (format!("using V = {word};"), (len as usize).div_ceil(THREADS));
        // SAFETY: `sizes` describes both tensors, which are aligned for the type.
        unsafe { self.launch(source!("patches"), &defines, blocks, args) }.map(|()| out)
    }
}

pub fn window_of(node: &NodeInfo) -> Result<Window> {
    require!(node.attrs.get("data_format") == Ok("NHWC"), "channels come first")?;
    Window::from_attrs(node.attrs)
}

fn build(node: &NodeInfo, is_depthwise: bool) -> Result<Compute> {
    let window = window_of(node)?;
    single(move |stream, inputs| {
        let x = &inputs[0];
        let filter = Filter::new(stream.resident(&inputs[1])?, is_depthwise)?;
        let convolution = Convolution::new(stream, filter.sizes(&window, x)?, x, &filter)?;
        stream.converted(&convolution.run(&Epilogue::NONE)?, x.dtype())
    })
}
