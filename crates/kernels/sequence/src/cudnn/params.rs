//! Packs a network's matrices and biases into one tensor, and takes them out again.

use std::ops::Range;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel, shapes};
use ff_tensor::{Dims, Result, Tensor, invalid, require};

use super::layout::Network;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("CudnnRNNCanonicalToParams", |c| c.set_output(0, [None]), build_pack),
    KernelDef::new("CudnnRNNCanonicalToParamsV2", |c| c.set_output(0, [None]), build_pack),
    KernelDef::new("CudnnRNNParamsSize", size_shape, build_size),
    KernelDef::new("CudnnRNNParamsToCanonical", shapes::unknown, build_unpack),
    KernelDef::new("CudnnRNNParamsToCanonicalV2", shapes::unknown, build_unpack),
];

fn size_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, [Some(1)])
}

/// The layers, the units and the inputs.
fn sizes(cx: &KernelCtx) -> Result<[usize; 3]> {
    let size = |input: usize, name: &str| {
        let value = cx.input(input).to_index()?;
        usize::try_from(value).map_err(|_| invalid!("{name} must not be negative, but is {value}"))
    };
    Ok([size(0, "num_layers")?, size(1, "num_units")?, size(2, "input_size")?])
}

/// The shape and the place of a matrix or a bias.
type Piece = (Vec<usize>, Range<usize>);

/// Each matrix and then each bias, and the length of the whole.
fn pieces(network: &Network, sizes @ [_, units, _]: [usize; 3]) -> Result<(Vec<Piece>, usize)> {
    let (places, len) = network.places(sizes)?;
    let (gates, hidden) = (network.cell.gates(), network.projection.unwrap_or(units));
    let cut = |whole: &Range<usize>, count: usize, shape: Vec<usize>| {
        let (start, len) = (whole.start, whole.len() / count.max(1));
        (0..count).map(move |at| (shape.clone(), start + at * len..start + (at + 1) * len))
    };
    let matrices = places.iter().flat_map(|place| {
        cut(&place.on_input, gates, vec![units, place.inputs])
            .chain(cut(&place.on_state, gates, vec![units, hidden]))
            .chain(cut(&place.projection, network.projection.iter().len(), vec![hidden, units]))
    });
    let biases = places.iter().flat_map(|place| cut(&place.biases, 2 * gates, vec![units]));
    Ok((matrices.chain(biases).collect(), len))
}

fn build_size(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let (network, dtype) = (Network::new(node.attrs)?, node.attrs.get("S")?);
    kernel(move |cx| {
        let (_, len) = network.places(sizes(cx)?)?;
        let len = i32::try_from(len).map_err(|_| invalid!("{len} parameters are too many"))?;
        cx.set_output(0, Tensor::from_indices(dtype, &[1], &[len.into()])?)
    })
}

fn build_pack(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let network = Network::new(node.attrs)?;
    kernel(move |cx| {
        let (pieces, len) = pieces(&network, sizes(cx)?)?;
        let given = &cx.inputs()[3..];
        let count = pieces.len();
        require!(given.len() == count, "the network has {count} matrices and biases")?;
        for (tensor, (shape, place)) in given.iter().zip(&pieces) {
            let own = Dims(tensor.shape());
            require!(tensor.len() == place.len(), "expected {}, but got {own}", Dims(shape))?;
        }
        let mut params = Tensor::alloc(given[0].dtype(), &[len])?;
        let width = params.dtype().width();
        let bytes = params.bytes_mut()?;
        for (tensor, (_, place)) in given.iter().zip(&pieces) {
            bytes[place.start * width..place.end * width].copy_from_slice(tensor.bytes()?);
        }
        cx.set_output(0, params)
    })
}

fn build_unpack(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let network = Network::new(node.attrs)?;
    kernel(move |cx| {
        let (pieces, len) = pieces(&network, sizes(cx)?)?;
        let (params, count) = (cx.input(3), pieces.len());
        require!(cx.output_count() == count, "the network has {count} matrices and biases")?;
        require!(params.len() == len, "expected {len} parameters, but got {}", params.len())?;
        let (bytes, width) = (params.bytes()?, params.dtype().width());
        let take = |(shape, place): &Piece| {
            let mut piece = Tensor::alloc(params.dtype(), shape)?;
            piece.bytes_mut()?.copy_from_slice(&bytes[place.start * width..place.end * width]);
            Ok(piece)
        };
        let outputs = pieces.iter().map(take).collect::<Result<Vec<_>>>()?;
        cx.set_outputs(outputs)
    })
}
