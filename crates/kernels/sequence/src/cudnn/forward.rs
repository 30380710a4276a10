//! Runs a whole network: for each layer one product over all its inputs, and then a product and one
//! pass over the gates for each step.

use std::sync::Arc;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx};
use ff_kernels_common::exhausted;
use ff_kernels_common::widening::{narrow, widen};
use ff_pool::ThreadPool;
use ff_pool::fork::Mutex;
use ff_simd::{Arithmetic, Epilogue, Matrix, PackedMatrix, gemm_packed};
use ff_tensor::{DType, DTypeSet, Dims, PartialShape, Result, Tensor, invalid, require, status};

use super::cell::Cell;
use super::layout::{Network, Place};
use crate::dense::zeros;

const TYPES: &[(&str, DTypeSet)] = &[("T", DTypeSet::FLOAT.without(&[DType::F64]))];

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("CudnnRNN", shape, build).only(TYPES),
    KernelDef::new("CudnnRNNV2", shape, build).only(TYPES),
    KernelDef::new("CudnnRNNV3", shape, build).only(TYPES),
];

fn shape(c: &mut ShapeCtx) -> Result<()> {
    let [first, second, _] = c.input(0).expect_rank()?;
    let state @ [_, _, hidden] = c.input(1).expect_rank()?;
    let directions = if c.attrs.get("direction") == Ok("bidirectional") { 2 } else { 1 };
    c.set_output(0, [first, second, hidden.and_then(|size| size.checked_mul(directions))])?;
    c.set_output(1, state)?;
    let is_lstm = Cell::named(c.attrs.get("rnn_mode")?) == Cell::Lstm;
    c.set_output(2, if is_lstm { c.input(2).clone() } else { PartialShape::scalar() })
}

struct Forward {
    network: Network,
    is_time_major: bool,
    is_miopen: bool,
    drops_out: bool,
    /// The layers of the last constant parameters.
    latest: Mutex<Option<(Key, Arc<[Layer]>)>>,
}

/// The version and the address of the parameters, and the sizes that they were read with.
type Key = (u64, usize, [usize; 3]);

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let attrs = node.attrs;
    Ok(Box::new(Forward {
        network: Network::new(attrs)?,
        is_time_major: attrs.optional("time_major")?.unwrap_or(true),
        is_miopen: attrs.optional("_is_miopen")?.unwrap_or(false),
        drops_out: attrs.get("is_training")? && attrs.get::<f32>("dropout")? > 0.0,
        latest: Mutex::default(),
    }))
}

/// One direction of one layer.
struct Layer {
    on_input: Product,
    on_state: Product,
    projection: Option<Product>,
}

struct Product {
    weights: PackedMatrix,
    bias: Option<Vec<f32>>,
}

impl Product {
    /// `weights` has a row for each output.
    fn new(
        weights: &[f32],
        inputs: usize,
        bias: Option<&[f32]>,
        pool: &ThreadPool,
    ) -> Result<Self> {
        let matrix = Matrix::new(weights, weights.len() / inputs, inputs).transposed_if(true);
        let weights = PackedMatrix::rounded(matrix, None, Arithmetic::Float32, pool);
        Ok(Product { weights: weights.map_err(exhausted)?, bias: bias.map(<[f32]>::to_vec) })
    }

    fn apply(&self, x: &[f32], out: &mut [f32], pool: &ThreadPool) -> Result<()> {
        let depth = self.weights.rows();
        let epilogue = Epilogue { bias: self.bias.as_deref(), ..Epilogue::default() };
        let left = Matrix::new(x, x.len() / depth, depth);
        gemm_packed(left, &self.weights, out, epilogue, pool).map_err(exhausted)
    }
}

/// What all the layers of one call share.
struct Batch<'a> {
    cx: &'a KernelCtx<'a>,
    steps: usize,
    lengths: Vec<usize>,
    units: usize,
    hidden: usize,
}

impl Forward {
    fn layers(
        &self,
        params: &Tensor,
        sizes: [usize; 3],
        pool: &ThreadPool,
    ) -> Result<Arc<[Layer]>> {
        let address = params.bytes()?.as_ptr().addr();
        let key = params.version().map(|version| (version, address, sizes));
        let (places, len) = self.network.places(sizes)?;
        require!(params.len() >= len, "expected {len} parameters, but got {}", params.len())?;
        if let Some((_, layers)) = self.latest.lock().as_ref().filter(|each| Some(each.0) == key) {
            return Ok(layers.clone());
        }
        let wide = widen(params.clone())?;
        let values = wide.data::<f32>()?;
        let units = sizes[1];
        let hidden = self.network.projection.unwrap_or(units);
        let pack = |place: Place| {
            let (first, second) = values[place.biases.clone()].split_at(place.biases.len() / 2);
            let project = |_| Product::new(&values[place.projection], units, None, pool);
            Ok(Layer {
                on_input: Product::new(&values[place.on_input], place.inputs, Some(first), pool)?,
                on_state: Product::new(&values[place.on_state], hidden, Some(second), pool)?,
                projection: self.network.projection.map(project).transpose()?,
            })
        };
        let layers: Arc<[Layer]> = places.into_iter().map(pack).collect::<Result<_>>()?;
        *self.latest.lock() = key.map(|key| (key, layers.clone()));
        Ok(layers)
    }

    /// Fills the direction's columns of `out`, and leaves the states as each row's last step does.
    fn run(
        &self,
        (layer, direction): (&Layer, usize),
        &Batch { cx, steps, ref lengths, units, hidden }: &Batch,
        x: &[f32],
        [out, states, memories]: [&mut [f32]; 3],
    ) -> Result<()> {
        let Network { cell, directions, .. } = self.network;
        let (pool, rows, width) = (cx.pool(), lengths.len(), cell.gates() * units);
        let mut from_input = Tensor::alloc(DType::F32, &[steps, rows, width])?;
        let from_input = from_input.data_mut()?;
        layer.on_input.apply(x, from_input, pool)?;
        let [mut gates, mut unprojected] = [zeros(&[rows, width])?, zeros(&[units])?];
        let [gates, unprojected] = [gates.data_mut()?, unprojected.data_mut()?];
        for step in 0..lengths.iter().copied().max().unwrap_or(0) {
            cx.env.cancellation.check()?;
            layer.on_state.apply(states, gates, pool)?;
            for (row, &length) in lengths.iter().enumerate().filter(|&(_, &own)| step < own) {
                let time = if direction == 0 { step } else { length - 1 - step };
                let at = if self.is_time_major { time * rows + row } else { row * steps + time };
                let state = &mut states[row * hidden..][..hidden];
                let memory = memories.get_mut(row * units..(row + 1) * units).unwrap_or_default();
                let own = if layer.projection.is_some() { &mut *unprojected } else { &mut *state };
                let gates = &mut gates[row * width..][..width];
                cell.advance(self.is_miopen, &from_input[at * width..], gates, [own, memory]);
                layer.projection.iter().try_for_each(|own| own.apply(unprojected, state, pool))?;
                out[(at * directions + direction) * hidden..][..hidden].copy_from_slice(state);
            }
        }
        Ok(())
    }
}

fn lengths(given: Option<&Tensor>, [steps, rows]: [usize; 2]) -> Result<Vec<usize>> {
    let Some(given) = given else { return ff_tensor::try_vec(steps, rows) };
    require!(given.shape() == [rows], "sequence_lengths must have the shape [{rows}]")?;
    let checked = |&length: &i32| {
        let length = usize::try_from(length).ok().filter(|&length| length <= steps);
        length.ok_or_else(|| invalid!("sequence_lengths must be from 0 to {steps}"))
    };
    given.data()?.iter().map(checked).collect()
}

impl Kernel for Forward {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let Network { cell, directions, projection, .. } = self.network;
        let (dtype, is_lstm) = (cx.input(0).dtype(), cell == Cell::Lstm);
        let by_time =
            |[a, b, c]: [usize; 3]| if self.is_time_major { [a, b, c] } else { [b, a, c] };
        let [steps, rows, inputs] = by_time(cx.input(0).dims("input")?);
        // Only the shape of a state is batch-major. TensorFlow hands its memory to cuDNN as it is.
        let state @ [count, _, hidden] = by_time(cx.input(1).dims("input_h")?);
        let memory @ [.., units] =
            if is_lstm { by_time(cx.input(2).dims("input_c")?) } else { state };
        let fits =
            [state, memory] == [projection.unwrap_or(units), units].map(|last| [count, rows, last]);
        require!(
            fits && count % directions == 0 && inputs.min(units) > 0,
            "the states {} and {} do not suit the input {}",
            Dims(cx.input(1).shape()),
            Dims(cx.input(2).shape()),
            Dims(cx.input(0).shape())
        )?;
        if self.drops_out && count > directions {
            return Err(status!(Unimplemented, "cuDNN's dropout is not implemented on the CPU"));
        }
        let layers = self.layers(cx.input(3), [count / directions, units, inputs], cx.pool())?;
        let mut x = widen(cx.input(0).clone())?;
        let mut states = widen(cx.input(1).clone())?;
        let mut memories = if is_lstm { widen(cx.input(2).clone())? } else { zeros(&[])? };
        let batch = Batch {
            cx,
            steps,
            lengths: lengths(cx.inputs().get(4), [steps, rows])?,
            units,
            hidden,
        };
        let mut own_states = states.data_mut()?.chunks_mut((rows * hidden).max(1));
        let mut own_memories = memories.data_mut()?.chunks_exact_mut((rows * units).max(1));
        for layer in layers.chunks(directions) {
            let mut out = zeros(&by_time([steps, rows, directions * hidden]))?;
            for each in layer.iter().zip(0..) {
                let own = [own_states.next(), own_memories.next()];
                let [state, memory] = own.map(Option::unwrap_or_default);
                self.run(each, &batch, x.data()?, [out.data_mut()?, state, memory])?;
            }
            x = out;
        }
        let results = [x, states, memories].map(|result| narrow(result, dtype));
        // These two are for the gradient, which a CPU lacks.
        let reserved = [dtype, DType::I8].map(|dtype| Tensor::zeros(dtype, &[]));
        let outputs = results.into_iter().chain(reserved).take(cx.output_count());
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        cx.set_outputs(outputs)
    }
}
