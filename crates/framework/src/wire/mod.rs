//! Conversions between wire messages and the engine's types.

mod attr;
mod op_def;
mod tensor;
#[cfg(test)]
mod tests;
mod variant;

pub use attr::{
    attr_from_proto, attr_to_proto, attrs_from_proto, attrs_to_proto, func_from_proto,
    func_to_proto, node_attrs_to_proto,
};
use ff_proto::{DataType, EnumValue, Error, Proto, TensorShapeProto, tensor_shape_proto};
use ff_tensor::{
    Code, DType, PartialShape, Result, Shape, Status, invalid, require, shape_from_signed,
};
pub use op_def::op_def_to_proto;
pub use tensor::{MAX_EXPANDED_BYTES, tensor_from_proto, tensor_to_proto};
pub use variant::{variant_from_proto, variant_to_proto};

/// What is added to a type's number to make it a reference.
const REF_OFFSET: i32 = 100;

fn codec_status(error: &Error, problem: &str, what: &str) -> Status {
    let code =
        if *error == Error::OutOfMemory { Code::ResourceExhausted } else { Code::InvalidArgument };
    Status::new(code, format!("{problem} {what}: {error}"))
}

/// Reads a binary message. The error starts "Invalid `what`".
pub fn decode<M: Proto>(bytes: &[u8], what: &str) -> Result<M> {
    ff_proto::decode(bytes).map_err(|error| codec_status(&error, "Invalid", what))
}

/// Writes a binary message, which fails past 2 GiB.
pub fn encode<M: Proto>(message: &M, what: &str) -> Result<Vec<u8>> {
    ff_proto::encode(message).map_err(|error| codec_status(&error, "Cannot serialize", what))
}

/// Reference types are refused; see [`base_dtype_from_proto`].
pub fn dtype_from_proto(dtype: EnumValue<DataType>) -> Result<DType> {
    let number = dtype.to_i32();
    DType::from_number(number).ok_or_else(|| {
        match DType::from_number(number.saturating_sub(REF_OFFSET)) {
            Some(base) => invalid!("the reference type {base}_ref is not allowed here"),
            None => invalid!("{number} is not a known data type"),
        }
    })
}

/// As [`dtype_from_proto`], but a reference type gives the type that it refers to.
pub fn base_dtype_from_proto(dtype: EnumValue<DataType>) -> Result<DType> {
    let number = dtype.to_i32();
    dtype_from_proto(if number > REF_OFFSET { (number - REF_OFFSET).into() } else { dtype })
}

pub fn dtype_to_proto(dtype: DType) -> EnumValue<DataType> {
    (dtype as i32).into()
}

fn sizes(shape: &TensorShapeProto) -> Vec<i64> {
    shape.dim.iter().map(|dim| dim.size).collect()
}

pub fn shape_from_proto(shape: &TensorShapeProto) -> Result<PartialShape> {
    if shape.unknown_rank {
        require!(shape.dim.is_empty(), "a shape of unknown rank must not have dimensions")?;
        return Ok(PartialShape::UNKNOWN);
    }
    PartialShape::from_signed(&sizes(shape))
}

/// The shape of an actual tensor. As in TensorFlow, `unknown_rank` is ignored.
pub fn known_shape_from_proto(shape: &TensorShapeProto) -> Result<Shape> {
    shape_from_signed(&sizes(shape))
}

pub fn shape_to_proto(shape: &PartialShape) -> TensorShapeProto {
    let dim = |size| tensor_shape_proto::Dim { size, ..Default::default() };
    TensorShapeProto {
        dim: shape.to_signed().into_iter().flatten().map(dim).collect(),
        unknown_rank: shape.rank().is_none(),
        ..Default::default()
    }
}
