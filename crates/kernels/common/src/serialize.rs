//! Tensors as serialised `TensorProto` messages.

use std::ops::Deref;

use ff_framework::wire;
use ff_proto::{TensorProto, varint};
use ff_tensor::{DType, Result, TString, Tensor};

fn encode(proto: &TensorProto) -> Result<TString> {
    TString::new(&wire::encode(proto, "a tensor")?)
}

/// A message with the elements in the list for their type.
pub fn serialize_listed(tensor: &Tensor) -> Result<TString> {
    encode(&wire::tensor_to_proto(tensor)?)
}

/// A message with the elements packed in `tensor_content`.
pub fn serialize_tensor(tensor: &Tensor) -> Result<TString> {
    let mut content = Vec::new();
    match tensor.dtype() {
        DType::Resource => return serialize_listed(tensor),
        DType::Variant => {
            let messages = wire::tensor_to_proto(tensor)?.variant_val;
            let encode = |message| wire::encode(message, "a variant");
            pack(&messages.iter().map(encode).collect::<Result<Vec<_>>>()?, &mut content)?;
        }
        DType::String => pack(tensor.data::<TString>()?, &mut content)?,
        _ => {
            content.try_reserve_exact(tensor.byte_len())?;
            content.extend_from_slice(tensor.bytes()?);
        }
    }
    encode(&TensorProto {
        dtype: wire::dtype_to_proto(tensor.dtype()),
        tensor_shape: Some(wire::shape_to_proto(&tensor.shape().into())).into(),
        tensor_content: content.into(),
        ..Default::default()
    })
}

/// The lengths of all strings come first, then their bytes.
fn pack(strings: &[impl Deref<Target = [u8]>], content: &mut Vec<u8>) -> Result<()> {
    strings.iter().for_each(|string| varint::put(content, string.len() as u64));
    content.try_reserve_exact(strings.iter().map(|string| string.len()).sum())?;
    strings.iter().for_each(|string| content.extend_from_slice(string));
    Ok(())
}

/// Reads a serialised `TensorProto`.
pub fn parse_tensor(bytes: &[u8]) -> Result<Tensor> {
    wire::tensor_from_proto(&wire::decode(bytes, "TensorProto")?)
}
