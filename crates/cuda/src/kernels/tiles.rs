//! Convolutions and dense layers on the tensor cores, by `cu/tiles.cu`.

use ff_simd::Activation;
use ff_tensor::{DType, Result, Tensor};

use super::elementwise::activated;
use super::epilogue::Epilogue;
use super::sizes::{Axis, Sizes};
use super::types::c_type;
use crate::card::Stream;
use crate::launch::{Source, args};
use crate::memory::address;

const SOURCE: &Source = &Source {
    name: "tiles",
    text: concat!(include_str!("../cu/tensor_core.cu"), include_str!("../cu/tiles.cu")),
};
const FIRST_ARCHITECTURE: i32 = 80;
/// The kernel counts elements in an `int`, and goes somewhat past the last.
const MAX_LEN: usize = 1 << 30;

/// How a block divides its work, in the kernel's words.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// `ROWS` and `COLUMNS`.
    fragments: [u8; 2],
    /// `DOWN`, `ACROSS` and `DEEP`.
    warps: [u8; 3],
    stages: u8,
    /// So many must fit in the registers of a multiprocessor.
    blocks: u8,
}

/// The largest tiles first. Each takes most of a second to compile before it is timed, and on an
/// H100 four more shorten the layers of ResNet-50 and DistilBERT by 3% at most.
pub const TILINGS: &[Tiling] = &[
    Tiling { fragments: [2, 8], warps: [4, 2, 1], stages: 3, blocks: 2 },
    Tiling { fragments: [2, 4], warps: [4, 2, 1], stages: 4, blocks: 2 },
    Tiling { fragments: [2, 4], warps: [2, 2, 2], stages: 3, blocks: 2 },
    Tiling { fragments: [2, 4], warps: [1, 1, 8], stages: 0, blocks: 1 },
    Tiling { fragments: [1, 2], warps: [1, 1, 8], stages: 0, blocks: 2 },
];

impl Axis {
    /// Whether the positions in all windows are far from the ends of an `int`.
    fn is_modest(&self) -> bool {
        let reach = |count: i32, step: i32| count as usize * step as usize;
        reach(self.output, self.stride) + reach(self.kernel, self.dilation) < MAX_LEN
    }
}

impl Tiling {
    fn blocks_for(&self, sizes: &Sizes) -> usize {
        let [rows, columns] = self.fragments.map(usize::from);
        let [down, across, _] = self.warps.map(usize::from);
        sizes.patch_matrix()[0].div_ceil(16 * rows * down)
            * (sizes.outputs as usize).div_ceil(8 * columns * across)
    }

    /// Whether the kernel can compute this on the stream's card.
    pub fn serves(stream: &Stream, sizes: &Sizes, dtype: DType) -> bool {
        let &Sizes { batch, rows, columns, channels, outputs, groups } = sizes;
        let [pixels, depth] = sizes.patch_matrix();
        let image = [batch, rows.input, columns.input, channels].map(|size| size as usize);
        stream.card.target.architecture() >= FIRST_ARCHITECTURE
            && groups == 1
            && (channels as usize * dtype.width()).is_multiple_of(16)
            && outputs % 4 == 0
            && rows.is_modest()
            && columns.is_modest()
            && image.iter().product::<usize>() < MAX_LEN
            && pixels.max(depth).saturating_mul(outputs as usize) < MAX_LEN
    }

    /// The largest tiles that keep most of the card busy, or else the smallest.
    pub fn candidates(stream: &Stream, sizes: &Sizes, dtype: DType) -> &'static [Tiling] {
        let processors = stream.card.multiprocessors;
        if processors == 0 || !Tiling::serves(stream, sizes, dtype) {
            return &[];
        }
        let too_few = TILINGS.iter().take_while(|each| 3 * each.blocks_for(sizes) < processors);
        &TILINGS[too_few.count().min(TILINGS.len() - 1)..]
    }

    /// # Safety
    /// The kernel `serves` the problem. `sizes` describes the image, the weights, whose outputs are
    /// first, and the epilogue's terms. All are on this card, and aligned to 16 bytes.
    pub unsafe fn run(
        &self,
        stream: &Stream,
        sizes: &Sizes,
        [x, weights]: [&Tensor; 2],
        epilogue: &Epilogue,
    ) -> Result<Tensor> {
        let &Tiling { fragments: [rows, columns], warps: [down, across, deep], stages, blocks } =
            self;
        let (activation, floor) = match epilogue.activation {
            Activation::Relu => (Activation::None, 0.0),
            other => (other, f32::NEG_INFINITY),
        };
        let splits = x.dtype() == DType::F32 && !stream.allows_tf32();
        let defines = format!(
            "using T = {};\nconstexpr bool SPLITS = {splits};\nconstexpr int ROWS = {rows}, \
             COLUMNS = {columns}, DOWN = {down}, ACROSS = {across}, DEEP = {deep}, BLOCKS = \
             {blocks};\n#define STAGES {stages}\n#define ACTIVATED {}",
            c_type(x.dtype())?,
            activated(activation, "a")
        );
        let out = stream.alloc(DType::F32, &sizes.output_shape())?;
        let at = [&out, x, weights].map(address);
        let terms = [epilogue.scale, epilogue.bias, epilogue.residual];
        let terms = terms.map(|term| term.map_or(0, address));
        let args = args![at[0], at[1], at[2], terms[0], terms[1], terms[2], *sizes, floor];
        // SAFETY: the caller vouches for the operands, and `sizes` describes the result.
        unsafe { stream.launch(SOURCE, &defines, self.blocks_for(sizes), args) }.map(|()| out)
    }
}
