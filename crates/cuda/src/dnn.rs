//! Convolution through cuDNN, where it is installed.

use ff_tensor::{DType, Result, Tensor, invalid, require};

use crate::api::{self, Cudnn, Handle, Owned, fetch};
use crate::card::Stream;
use crate::kernels::sizes::{Axis, Sizes};
use crate::memory::address;

const MAX_WORKSPACE_BYTES: usize = 1 << 30;
const FLOAT: i32 = 0;
const HALF: i32 = 2;
const BFLOAT16: i32 = 9;
const NHWC: i32 = 1;
const CROSS_CORRELATION: i32 = 1;
const DEFAULT_MATH: i32 = 0;
const TENSOR_OP_MATH: i32 = 1;
const FMA_MATH: i32 = 3;
const IMPLICIT_PRECOMPUTED_GEMM: i32 = 1;

pub struct Dnn(&'static Cudnn, Handle);

impl Axis {
    /// cuDNN pads both ends alike.
    fn is_symmetric(&self) -> bool {
        let [input, output, kernel, stride, dilation, pad] =
            [self.input, self.output, self.kernel, self.stride, self.dilation, self.pad_before]
                .map(i64::from);
        (input + 2 * pad - (kernel - 1) * dilation - 1).div_euclid(stride) + 1 == output
    }
}

impl Stream<'_> {
    /// The library, if it is there and can pad as `sizes` asks.
    pub fn dnn_for(&self, sizes: &Sizes) -> Option<&Dnn> {
        // SAFETY: the context is current.
        let start = || unsafe {
            let dnn = api::load_dnn(self.card.toolkit.version)?;
            let handle = self.with_room(|| Ok(fetch(|out| dnn.cudnnCreate(out))?)).ok()?;
            dnn.cudnnSetStream(handle, self.raw).ok().map(|()| Dnn(dnn, handle))
        };
        (sizes.rows.is_symmetric() && sizes.columns.is_symmetric())
            .then(|| self.dnn.get_or_init(start).as_ref())?
    }

    /// # Safety
    /// `x` and `filter`, which is `[outputs, rows, columns, inputs]`, are of one type, on this
    /// card, and as `sizes` describes.
    pub unsafe fn convolve_by_dnn(
        &self,
        sizes: &Sizes,
        x: &Tensor,
        filter: &Tensor,
    ) -> Result<Tensor> {
        let &Dnn(dnn, handle) = self.dnn_for(sizes).ok_or_else(|| invalid!("there is no cuDNN"))?;
        let &Sizes { batch, rows, columns, channels, outputs, groups } = sizes;
        let (dtype, math) = match x.dtype() {
            DType::F32 => (FLOAT, if self.allows_tf32() { DEFAULT_MATH } else { FMA_MATH }),
            DType::F16 => (HALF, TENSOR_OP_MATH),
            DType::BF16 => (BFLOAT16, TENSOR_OP_MATH),
            other => return Err(invalid!("cuDNN is not given {other}")),
        };
        let algorithm = IMPLICIT_PRECOMPUTED_GEMM;
        let out = self.alloc(x.dtype(), &sizes.output_shape())?;
        // SAFETY: `x`, `filter` and `out` are on this card, of the type and sizes described.
        // Each object is paired with its destructor, and the workspace is as large as asked.
        unsafe {
            let image = |depth, height, width| {
                let create = |out| dnn.cudnnCreateTensorDescriptor(out);
                let image = Owned::new(dnn, create, Cudnn::cudnnDestroyTensorDescriptor)?;
                dnn.cudnnSetTensor4dDescriptor(image.raw, NHWC, dtype, batch, depth, height, width)
                    .map(|()| image)
            };
            let from = image(channels, rows.input, columns.input)?;
            let to = image(outputs, rows.output, columns.output)?;
            let create = |out| dnn.cudnnCreateFilterDescriptor(out);
            let taps = Owned::new(dnn, create, Cudnn::cudnnDestroyFilterDescriptor)?;
            let [inputs, height, width] = [channels / groups, rows.kernel, columns.kernel];
            dnn.cudnnSetFilter4dDescriptor(taps.raw, dtype, NHWC, outputs, inputs, height, width)?;
            let create = |out| dnn.cudnnCreateConvolutionDescriptor(out);
            let window = Owned::new(dnn, create, Cudnn::cudnnDestroyConvolutionDescriptor)?;
            dnn.cudnnSetConvolution2dDescriptor(
                window.raw,
                rows.pad_before,
                columns.pad_before,
                rows.stride,
                columns.stride,
                rows.dilation,
                columns.dilation,
                CROSS_CORRELATION,
                FLOAT,
            )?;
            dnn.cudnnSetConvolutionGroupCount(window.raw, groups)?;
            dnn.cudnnSetConvolutionMathType(window.raw, math)?;
            let bytes = fetch(|out| {
                dnn.cudnnGetConvolutionForwardWorkspaceSize(
                    handle, from.raw, taps.raw, window.raw, to.raw, algorithm, out,
                )
            })?;
            require!(bytes <= MAX_WORKSPACE_BYTES, "cuDNN wants {bytes} bytes of workspace")?;
            let workspace = self.alloc(DType::U8, &[bytes.max(1)])?;
            dnn.cudnnConvolutionForward(
                handle,
                &1.0,
                from.raw,
                address(x),
                taps.raw,
                address(filter),
                window.raw,
                algorithm,
                address(&workspace),
                bytes,
                &0.0,
                to.raw,
                address(&out),
            )?;
        }
        Ok(out)
    }
}
