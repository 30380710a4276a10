//! The forms that one tensor takes in a stored element.

use ff_framework::wire;
use ff_proto::{TensorProto, TensorShapeProto, varint};
use ff_tensor::{DType, Dims, Result, TString, Tensor, element_count, invalid, require};

pub fn append(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    out.try_reserve(bytes.len())?;
    out.extend_from_slice(bytes);
    Ok(())
}

/// Removes the first `len` bytes, and returns them.
pub fn take<'a>(bytes: &mut &'a [u8], len: u64) -> Result<&'a [u8]> {
    let left = bytes.len();
    let taken = usize::try_from(len).ok().and_then(|len| bytes.split_off(..len));
    taken.ok_or_else(|| invalid!("a component claims {len} bytes, where {left} are left"))
}

/// The memory that an element takes, as TensorFlow counts it.
pub fn total_bytes(element: &[Tensor]) -> u64 {
    let text = element.iter().filter_map(|tensor| tensor.data::<TString>().ok()).flatten();
    element.iter().map(Tensor::byte_len).chain(text.map(|it| it.len())).sum::<usize>() as u64
}

pub fn shape_message(tensor: &Tensor) -> TensorShapeProto {
    wire::shape_to_proto(&tensor.shape().into())
}

/// A message that has the values in `tensor_content`.
pub fn to_message(tensor: &Tensor) -> Result<TensorProto> {
    let mut content = Vec::new();
    match tensor.dtype() {
        DType::String => {
            let strings = tensor.data::<TString>()?;
            strings.iter().for_each(|string| varint::put(&mut content, string.len() as u64));
            strings.iter().try_for_each(|string| append(&mut content, string))?;
        }
        dtype if dtype.is_plain() => append(&mut content, tensor.bytes()?)?,
        _ => return wire::tensor_to_proto(tensor),
    }
    Ok(TensorProto {
        dtype: wire::dtype_to_proto(tensor.dtype()),
        tensor_shape: shape_message(tensor).into(),
        tensor_content: content.into(),
        ..TensorProto::default()
    })
}

pub fn serialize(tensor: &Tensor) -> Result<Vec<u8>> {
    wire::encode(&to_message(tensor)?, "a component")
}

pub fn parse(message: &[u8]) -> Result<Tensor> {
    wire::tensor_from_proto(&wire::decode(message, "TensorProto")?)
}

/// A tensor of a plain type.
pub fn from_bytes(dtype: DType, shape: &TensorShapeProto, bytes: &[u8]) -> Result<Tensor> {
    let shape = wire::known_shape_from_proto(shape)?;
    require!(
        element_count(&shape)?.checked_mul(dtype.width()) == Some(bytes.len()),
        "{} bytes do not make a {dtype} tensor {}",
        bytes.len(),
        Dims(&shape)
    )?;
    let mut tensor = Tensor::alloc(dtype, &shape)?;
    tensor.bytes_mut()?.copy_from_slice(bytes);
    Ok(tensor)
}
