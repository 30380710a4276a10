//! An element as one variant: the bytes of all its components in one Snappy block.

use ff_formats::records::snappy;
use ff_framework::{KernelDef, ShapeCtx, shapes::scalars, wire};
use ff_proto::CompressedElement;
use ff_proto::compressed_element::Component;
use ff_tensor::{
    Code, DType, Dims, Object, Result, Status, TString, Tensor, Variant, element_count, require,
    status,
};

use super::tensors::{self, append, take};
use crate::args::{Args, declared_shapes, ops};
use crate::dataset::Element;

pub const KERNELS: &[KernelDef] = ops! {
    scalars, |args| Ok(vec![compress(args.inputs)?]) => "CompressElement";
    uncompressed_shapes, uncompress_as_declared => "UncompressElement";
};

struct Compressed(CompressedElement);

impl Variant for Compressed {
    const TYPE_NAME: &'static str = "tensorflow.data.CompressedElement";

    fn encode(&self) -> Result<(Vec<u8>, Vec<Tensor>)> {
        Ok((wire::encode(&self.0, "a compressed element")?, Vec::new()))
    }

    fn decode(metadata: &[u8], _: &[Tensor]) -> Result<Compressed> {
        wire::decode(metadata, "CompressedElement").map(Compressed)
    }
}

/// A scalar variant.
pub fn compress(element: &[Tensor]) -> Result<Tensor> {
    let mut bytes = Vec::new();
    let mut message = CompressedElement::default();
    for tensor in element {
        let mut lens = Vec::new();
        let mut add = |piece: &[u8]| {
            lens.try_reserve(1)?;
            lens.push(piece.len() as u64);
            append(&mut bytes, piece)
        };
        match tensor.dtype() {
            DType::String => tensor.data::<TString>()?.iter().try_for_each(|string| add(string)),
            dtype if dtype.is_plain() => add(tensor.bytes()?),
            _ => add(&tensors::serialize(tensor)?),
        }?;
        message.component_metadata.push(Component {
            dtype: wire::dtype_to_proto(tensor.dtype()),
            tensor_shape: tensors::shape_message(tensor).into(),
            uncompressed_bytes: lens,
            ..Component::default()
        });
    }
    message.data = snappy::compress(&bytes)?;
    Tensor::scalar(Object::variant(Compressed(message)))
}

pub fn uncompress(compressed: &Tensor) -> Result<Element> {
    let is_variant = compressed.dtype() == DType::Variant && compressed.rank() == 0;
    require!(is_variant, "a compressed element must be a scalar variant, not {compressed:?}")?;
    let Compressed(message) = compressed.item::<Object>()?.decoded()?;
    components(message).map_err(|error| match error.code() {
        Code::ResourceExhausted => error,
        _ => Status::new(Code::Internal, error.message()).context("cannot uncompress an element"),
    })
}

fn components(message: &CompressedElement) -> Result<Element> {
    require!(message.version == 0, "its version is {}, and only 0 is known", message.version)?;
    let bytes = snappy::decompress(&message.data)?;
    let mut rest = &bytes[..];
    let element = message.component_metadata.iter().map(|each| component(each, &mut rest));
    let element = element.collect::<Result<_>>()?;
    require!(rest.is_empty(), "{} bytes belong to no component", rest.len())?;
    Ok(element)
}

fn component(described: &Component, bytes: &mut &[u8]) -> Result<Tensor> {
    let dtype = wire::dtype_from_proto(described.dtype)?;
    let lens = &described.uncompressed_bytes;
    if dtype != DType::String {
        let own = take(bytes, lens.first().copied().unwrap_or(0))?;
        return match dtype.is_plain() {
            true => tensors::from_bytes(dtype, &described.tensor_shape, own),
            false => tensors::parse(own),
        };
    }
    let shape = wire::known_shape_from_proto(&described.tensor_shape)?;
    require!(
        element_count(&shape)? == lens.len(),
        "{} strings do not make a tensor {}",
        lens.len(),
        Dims(&shape)
    )?;
    let mut tensor = Tensor::alloc(dtype, &shape)?;
    for (string, &len) in tensor.data_mut()?.iter_mut().zip(lens) {
        *string = TString::new(take(bytes, len)?)?;
    }
    Ok(tensor)
}

fn uncompressed_shapes(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(0)?;
    declared_shapes(c)
}

fn uncompress_as_declared(args: &Args) -> Result<Element> {
    let element = uncompress(&args.inputs[0])?;
    let dtypes = &args.signature.dtypes;
    if element.len() != dtypes.len() {
        let (wanted, given) = (dtypes.len(), element.len());
        return Err(status!(FailedPrecondition, "expected {wanted} components, but got {given}"));
    }
    let mut pairs = dtypes.iter().copied().zip(element.iter().map(Tensor::dtype));
    if let Some((wanted, given)) = pairs.find(|(wanted, given)| wanted != given) {
        return Err(status!(
            FailedPrecondition,
            "Expected a tensor of type {wanted} but got a tensor of type {given}"
        ));
    }
    args.signature.check(&element).map(|()| element)
}
