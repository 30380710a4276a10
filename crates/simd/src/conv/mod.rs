//! Convolutions of NHWC images.

mod abreast;
mod depthwise;
mod filter_gradient;
mod geometry;
mod patches;
mod pooling;
mod winograd;

use std::sync::OnceLock;

use abreast::Abreast;
pub use depthwise::DepthwiseFilter;
use ff_pool::{SharedPtr, ThreadPool};
pub(crate) use filter_gradient::Taps;
pub use filter_gradient::add_filter_gradient;
use geometry::volume;
pub use geometry::{Axis, FilterShape, Geometry};
pub(crate) use patches::Patches;
use patches::count_segments;
pub use pooling::Pooling;
use winograd::{FilterCache, Winograd};

use crate::gemm::crossed;
use crate::gemm::product::{Left, Product, Right};
use crate::{Arithmetic, Epilogue, Matrix, OutOfMemory, PackedMatrix};

/// The packed filter of a convolution.
pub struct ConvFilter {
    shape: FilterShape,
    /// A row per tap and input channel.
    matrix: PackedMatrix,
    /// Only the input tells whether a convolution has groups, so the first that does splits the
    /// filter.
    grouped: OnceLock<(usize, Grouped)>,
    winograd: Option<FilterCache>,
    /// For the stride of the first convolution that has wanted it.
    abreast: OnceLock<Box<Abreast>>,
    channel_scale: Option<Box<[f32]>>,
    arithmetic: Arithmetic,
    /// `matrix` in its fastest form, if that is another, once a convolution has needed it.
    encoded: OnceLock<PackedMatrix>,
}

enum Grouped {
    Depthwise(DepthwiseFilter),
    Matrices(Vec<PackedMatrix>),
}

impl ConvFilter {
    /// Packs HWIO `weights`, with each output channel multiplied by its `channel_scale`.
    ///
    /// Panics unless the slices fit `shape`.
    pub fn new(
        weights: &[f32],
        shape: FilterShape,
        channel_scale: Option<&[f32]>,
        pool: &ThreadPool,
    ) -> Result<ConvFilter, OutOfMemory> {
        let [height, width, inputs, outputs] = shape;
        let matrix = Matrix::new(weights, volume([height, width, inputs, 1]), outputs);
        let matrix = match [height, width] {
            // Winograd's transform needs the weights as they are.
            [3, 3] => PackedMatrix::new(matrix, channel_scale, pool),
            _ if !crossed::pays([matrix.rows, outputs], count_segments(shape)) => {
                PackedMatrix::new(matrix, channel_scale, pool)
            }
            _ => PackedMatrix::fastest(matrix, channel_scale, pool),
        }?;
        Ok(ConvFilter {
            shape,
            matrix,
            grouped: OnceLock::new(),
            winograd: None,
            abreast: OnceLock::new(),
            channel_scale: channel_scale.map(Box::from),
            arithmetic: Arithmetic::Float32,
            encoded: OnceLock::new(),
        })
    }

    /// Lets 3x3 convolutions use Winograd's algorithm where that is faster. It rounds a few times
    /// more.
    #[must_use]
    pub fn allowing_winograd(self) -> ConvFilter {
        ConvFilter { winograd: Some(FilterCache::default()), ..self }
    }

    /// Multiplies in `arithmetic`, if that is faster for a filter of this shape.
    #[must_use]
    pub fn allowing(self, arithmetic: Arithmetic) -> ConvFilter {
        let arithmetic = match (arithmetic, self.shape) {
            // Winograd's algorithm saves more, and bfloat16 has too few digits for it.
            (Arithmetic::Bfloat16, [3, 3, ..]) => Arithmetic::Float32,
            _ => arithmetic.for_weights(self.matrix.size(), count_segments(self.shape)),
        };
        ConvFilter { arithmetic, ..self }
    }

    pub fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    /// `out = epilogue(input convolved with the filter)`, in as many groups as the input has the
    /// filter's channels.
    ///
    /// Panics unless the slices and the filter fit `geometry`, and the groups divide the output
    /// channels.
    pub fn convolve(
        &self,
        geometry: &Geometry,
        input: &[f32],
        out: &mut [f32],
        epilogue: Epilogue,
        pool: &ThreadPool,
    ) -> Result<(), OutOfMemory> {
        let [_, _, inputs, outputs] = self.shape;
        geometry.assert_fits(self.shape, input, out, outputs);
        if out.is_empty() {
            return Ok(());
        }
        if geometry.channels == inputs {
            let plan = |cache| Winograd::plan(&self.matrix, self.arithmetic, cache, geometry, pool);
            if let Some(plan) = self.winograd.as_ref().and_then(plan) {
                return plan.run(input, out, epilogue, pool);
            }
            if self.convolve_abreast(geometry, input, out, epilogue, pool)? {
                return Ok(());
            }
            let right = Right::Packed(self.direct_matrix(pool)?);
            return convolve_groups(1, &|_| right, geometry, input, out, epilogue, pool);
        }
        let groups = count_groups(self.shape, geometry);
        if self.grouped.get().is_none() {
            _ = self.grouped.set((groups, self.split(groups, pool)?));
        }
        let mut convolve = |grouped: &Grouped| match grouped {
            Grouped::Depthwise(filter) => filter.convolve(geometry, input, out, epilogue, pool),
            Grouped::Matrices(matrices) => convolve_groups(
                groups,
                &|group| Right::Packed(&matrices[group]),
                geometry,
                input,
                out,
                epilogue,
                pool,
            ),
        };
        match self.grouped.get() {
            Some((count, grouped)) if *count == groups => convolve(grouped),
            _ => convolve(&self.split(groups, pool)?),
        }
    }

    /// Writes back the weights that it was made from. Panics if `out` is too short.
    pub fn unpack(&self, out: &mut [f32]) {
        self.matrix.unpack(false, out);
    }

    /// A row for each tap and input channel, in the form that multiplies fastest.
    pub fn direct_matrix(&self, pool: &ThreadPool) -> Result<&PackedMatrix, OutOfMemory> {
        let pays = || crossed::pays(self.matrix.size(), count_segments(self.shape));
        let is_plain = self.arithmetic == Arithmetic::Float32
            && (self.shape[..2] != [3, 3] || !self.matrix.level.scope(pays));
        if !is_plain && self.encoded.get().is_none() {
            let weights = self.matrix.to_vec()?;
            let source = Matrix::new(&weights, self.matrix.rows(), self.matrix.columns());
            let scale = self.channel_scale.as_deref();
            let pack = || PackedMatrix::rounded(source, scale, self.arithmetic, pool);
            _ = self.encoded.set(self.matrix.level.scope(pack)?);
        }
        Ok(self.encoded.get().unwrap_or(&self.matrix))
    }

    fn split(&self, groups: usize, pool: &ThreadPool) -> Result<Grouped, OutOfMemory> {
        let [height, width, inputs, outputs] = self.shape;
        let weights = self.matrix.to_vec()?;
        let scale = self.channel_scale.as_deref();
        let per_group = outputs / groups;
        if inputs == 1 {
            return DepthwiseFilter::new(&weights, [height, width, groups, per_group], scale)
                .map(Grouped::Depthwise);
        }
        let matrices = (0..groups).map(|group| {
            let scale = scale.map(|scale| &scale[group * per_group..][..per_group]);
            let source = group_matrix(&weights, self.shape, groups, group);
            PackedMatrix::rounded(source, scale, self.arithmetic, pool)
        });
        matrices.collect::<Result<_, _>>().map(Grouped::Matrices)
    }
}

/// [`ConvFilter::convolve`] for HWIO `weights` that are used only once.
pub fn convolve(
    weights: &[f32],
    shape: FilterShape,
    geometry: &Geometry,
    input: &[f32],
    out: &mut [f32],
    pool: &ThreadPool,
) -> Result<(), OutOfMemory> {
    let [height, width, inputs, outputs] = shape;
    let epilogue = Epilogue::default();
    geometry.assert_fits(shape, input, out, outputs);
    if out.is_empty() {
        return Ok(());
    }
    match count_groups(shape, geometry) {
        groups if groups > 1 && inputs == 1 => {
            let filter =
                DepthwiseFilter::new(weights, [height, width, groups, outputs / groups], None)?;
            filter.convolve(geometry, input, out, epilogue, pool)
        }
        groups => {
            let right = |group| Right::Matrix(group_matrix(weights, shape, groups, group));
            convolve_groups(groups, &right, geometry, input, out, epilogue, pool)
        }
    }
}

fn count_groups([_, _, inputs, outputs]: FilterShape, geometry: &Geometry) -> usize {
    let groups = geometry.channels.checked_div(inputs).unwrap_or(1);
    assert!(
        groups * inputs == geometry.channels && outputs.is_multiple_of(groups),
        "uneven groups"
    );
    groups
}

/// The columns of HWIO `weights` that belong to a group.
fn group_matrix(weights: &[f32], shape: FilterShape, groups: usize, group: usize) -> Matrix<'_> {
    let [height, width, inputs, outputs] = shape;
    let columns = shape[3] / groups;
    Matrix::strided(
        &weights[group * columns..],
        volume([height, width, inputs, 1]),
        columns,
        outputs,
    )
}

/// `geometry` has been checked against the slices, of which `out` is not empty.
fn convolve_groups<'a>(
    groups: usize,
    weights: &(dyn Fn(usize) -> Right<'a> + Sync),
    geometry: &Geometry,
    input: &[f32],
    out: &mut [f32],
    epilogue: Epilogue,
    pool: &ThreadPool,
) -> Result<(), OutOfMemory> {
    let pixels = geometry.output_pixels();
    let start = SharedPtr(out.as_mut_ptr());
    let inputs = geometry.channels / groups;
    let outputs = out.len() / pixels;
    let convolve_group = |group: usize, pool: &ThreadPool| {
        let channels = group * inputs..(group + 1) * inputs;
        let first = group * (outputs / groups);
        let patches = Patches::new(input, geometry, channels.clone(), outputs / groups);
        let left = match geometry.rows.is_identity() && geometry.columns.is_identity() {
            true => Left::Matrix(Matrix::strided(
                &input[channels.start..],
                pixels,
                inputs,
                geometry.channels,
            )),
            false => Left::Patches(&patches),
        };
        // SAFETY: each group writes its own channels of `out`.
        unsafe {
            Product::new(
                left,
                weights(group),
                start.get().add(first),
                outputs,
                epilogue.from(first, first),
            )
        }
        .run(pool)
    };
    match groups {
        1 => convolve_group(0, pool),
        _ => {
            let cost = volume([pixels, geometry.rows.kernel, geometry.columns.kernel, 4 * inputs]);
            pool.for_each_job(groups, cost, &convolve_group)
        }
    }
}
