//! Tensors. A message holds either the raw bytes of all elements, or a typed list whose last value
//! repeats.

use ff_proto::{ResourceHandleProto, TensorProto, varint};
use ff_tensor::{
    Cell, Complex32, Complex64, DType, DTypeSet, Dims, Object, Result, TString, Tensor,
    element_count, invalid, require, status,
};

use super::variant::Allowance;
use super::{decode, dtype_from_proto, dtype_to_proto, known_shape_from_proto, shape_to_proto};
use crate::ResourceHandle;

/// The most that a typed list may expand to, since a few bytes can ask for any size.
pub const MAX_EXPANDED_BYTES: usize = 2 << 30;

/// From this size, a tensor of one repeated value is written as that value.
const SMALLEST_COMPRESSED: usize = 64 << 10;

/// A resource element holds its message, and a variant element its
/// [`EncodedVariant`](ff_tensor::EncodedVariant).
pub fn tensor_from_proto(proto: &TensorProto) -> Result<Tensor> {
    read(proto, &mut Allowance::default())
}

pub(super) fn read(proto: &TensorProto, allowance: &mut Allowance) -> Result<Tensor> {
    let dtype = dtype_from_proto(proto.dtype)?;
    let shape = known_shape_from_proto(&proto.tensor_shape)?;
    match element_count(&shape)? {
        0 => Tensor::alloc(dtype, &shape),
        len if proto.tensor_content.is_empty() => {
            from_typed_list(proto, dtype, &shape, len, allowance)
        }
        len if dtype.storage() == DType::Variant => {
            let messages = from_content(&proto.tensor_content, DType::String, &shape, len)?;
            from_messages(&messages, dtype, allowance)
        }
        len => from_content(&proto.tensor_content, dtype, &shape, len),
    }
}

/// In `tensor_content`, resources and variants are strings that hold their messages.
fn from_messages(messages: &Tensor, dtype: DType, allowance: &mut Allowance) -> Result<Tensor> {
    let mut tensor = Tensor::alloc(dtype, messages.shape())?;
    for (element, bytes) in tensor.cells_mut()?.iter_mut().zip(messages.data::<TString>()?) {
        *element = match dtype {
            DType::Variant => allowance.read(&decode(bytes, "VariantTensorDataProto")?)?,
            _ => Object::new(decode::<ResourceHandleProto>(bytes, "ResourceHandleProto")?),
        };
    }
    Ok(tensor)
}

fn from_content(content: &[u8], dtype: DType, shape: &[usize], len: usize) -> Result<Tensor> {
    let mismatch = || {
        invalid!(
            "{} bytes of tensor_content do not make a {dtype} tensor {}",
            content.len(),
            Dims(shape)
        )
    };
    if dtype == DType::String {
        // The lengths of all strings come first, then their bytes.
        let mut lengths = content;
        let mut bytes = content;
        (0..len).try_for_each(|_| varint::take(&mut bytes).map(drop)).ok_or_else(mismatch)?;
        let mut tensor = Tensor::alloc(dtype, shape)?;
        for element in tensor.data_mut()? {
            let string = varint::take(&mut lengths)
                .and_then(|length| bytes.split_off(..usize::try_from(length).ok()?));
            *element = TString::new(string.ok_or_else(mismatch)?)?;
        }
        return if bytes.is_empty() { Ok(tensor) } else { Err(mismatch()) };
    }
    if len.checked_mul(dtype.width()) != Some(content.len()) {
        return Err(mismatch());
    }
    let mut tensor = Tensor::alloc(dtype, shape)?;
    tensor.bytes_mut()?.copy_from_slice(content);
    Ok(tensor)
}

fn from_typed_list(
    proto: &TensorProto,
    dtype: DType,
    shape: &[usize],
    len: usize,
    allowance: &mut Allowance,
) -> Result<Tensor> {
    let repeated_text = proto.string_val.last().map_or(0, Vec::len);
    let repeats = len.saturating_sub(proto.string_val.len());
    let bytes =
        len.saturating_mul(dtype.width()).saturating_add(repeats.saturating_mul(repeated_text));
    if !allowance.spend(bytes) {
        return Err(status!(
            ResourceExhausted,
            "a constant {dtype} tensor {} would take over 2 GiB",
            Dims(shape)
        ));
    }
    let mut tensor = Tensor::alloc(dtype, shape)?;
    let out = &mut tensor;
    match dtype {
        DType::F32 => fill(out, &proto.float_val, |&value| value),
        DType::F64 => fill(out, &proto.double_val, |&value| value),
        DType::I32 | DType::QI32 => fill(out, &proto.int_val, |&value| value),
        DType::I16 | DType::U16 | DType::QI16 | DType::QU16 => {
            fill(out, &proto.int_val, |&value| value as u16)
        }
        DType::F16 | DType::BF16 => fill(out, &proto.half_val, |&bits| bits as u16),
        DType::I64 => fill(out, &proto.int64_val, |&value| value),
        DType::U32 => fill(out, &proto.uint32_val, |&value| value),
        DType::U64 => fill(out, &proto.uint64_val, |&value| value),
        DType::Bool => fill(out, &proto.bool_val, |&value| u8::from(value)),
        DType::C64 => {
            fill(out, proto.scomplex_val.as_chunks().0, |&[re, im]| Complex32::new(re, im))
        }
        DType::C128 => {
            fill(out, proto.dcomplex_val.as_chunks().0, |&[re, im]| Complex64::new(re, im))
        }
        DType::String => fill_strings(out, &proto.string_val),
        DType::Resource => {
            fill(out, &proto.resource_handle_val, |handle| Object::new(handle.clone()))
        }
        // Variants do not repeat: those that are missing are empty.
        DType::Variant => (out.data_mut()?.iter_mut().zip(&proto.variant_val))
            .try_for_each(|(element, data)| allowance.read(data).map(|value| *element = value)),
        _ if DTypeSet::MINIFLOAT.contains(dtype) => fill(out, &proto.float8_val, |&bits| bits),
        _ => fill(out, &proto.int_val, |&value| value as u8),
    }?;
    Ok(tensor)
}

/// Values to spare are ignored. If there are too few the last repeats, and none at all means zeros.
fn fill<V, T: Cell>(tensor: &mut Tensor, values: &[V], convert: impl Fn(&V) -> T) -> Result<()> {
    let cells = tensor.cells_mut::<T>()?;
    let (given, rest) = cells.split_at_mut(values.len().min(cells.len()));
    given.iter_mut().zip(values).for_each(|(cell, value)| *cell = convert(value));
    rest.fill(given.last().cloned().unwrap_or_default());
    Ok(())
}

fn fill_strings(tensor: &mut Tensor, values: &[Vec<u8>]) -> Result<()> {
    for (cell, value) in
        tensor.data_mut()?.iter_mut().zip(values.iter().chain(values.last().into_iter().cycle()))
    {
        *cell = TString::new(value)?;
    }
    Ok(())
}

/// As TensorFlow writes an attribute: one element as a typed value, and more as raw bytes.
pub fn tensor_to_proto(tensor: &Tensor) -> Result<TensorProto> {
    write(tensor, &mut Allowance::default())
}

pub(super) fn write(tensor: &Tensor, allowance: &mut Allowance) -> Result<TensorProto> {
    let mut proto = TensorProto {
        dtype: dtype_to_proto(tensor.dtype()),
        tensor_shape: Some(shape_to_proto(&tensor.shape().into())).into(),
        ..Default::default()
    };
    match tensor.dtype() {
        DType::String => {
            proto.string_val =
                tensor.data::<TString>()?.iter().map(|text| copy(text)).collect::<Result<_>>()?
        }
        DType::Resource => {
            proto.resource_handle_val =
                tensor.data()?.iter().map(handle_to_proto).collect::<Result<_>>()?
        }
        DType::Variant => {
            proto.variant_val = tensor
                .data()?
                .iter()
                .map(|element| allowance.write(element))
                .collect::<Result<_>>()?
        }
        dtype => {
            let bytes = tensor.bytes()?;
            let width = dtype.width();
            let is_uniform = || {
                bytes.len() >= SMALLEST_COMPRESSED && bytes[width..] == bytes[..bytes.len() - width]
            };
            // Within a variant TensorFlow lists every element, which is slow for large tensors.
            if tensor.len() == 1
                || allowance.is_within_variant() && bytes.len() < SMALLEST_COMPRESSED
            {
                list_elements(tensor, &mut proto)?;
            } else if is_uniform() {
                list_elements(&tensor.view(0..1, &[])?, &mut proto)?;
            } else {
                require!(
                    bytes.len() <= ff_proto::MAX_BYTES,
                    "a tensor {} is over 2 GiB",
                    Dims(tensor.shape())
                )?;
                proto.tensor_content = copy(bytes)?.into();
            }
        }
    }
    Ok(proto)
}

fn copy(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

fn list_elements(tensor: &Tensor, proto: &mut TensorProto) -> Result<()> {
    let parts = |dtype| tensor.clone().bitcast(dtype, &[2 * tensor.len()]);
    match tensor.dtype() {
        DType::F32 => proto.float_val = tensor.data()?.to_vec(),
        DType::F64 => proto.double_val = tensor.data()?.to_vec(),
        DType::I64 => proto.int64_val = tensor.data()?.to_vec(),
        DType::U32 => proto.uint32_val = tensor.data()?.to_vec(),
        DType::U64 => proto.uint64_val = tensor.data()?.to_vec(),
        DType::Bool => proto.bool_val = tensor.bytes()?.iter().map(|&byte| byte != 0).collect(),
        DType::F16 | DType::BF16 => {
            proto.half_val = tensor.cells::<u16>()?.iter().map(|&bits| bits.into()).collect()
        }
        DType::C64 => proto.scomplex_val = parts(DType::F32)?.data()?.to_vec(),
        DType::C128 => proto.dcomplex_val = parts(DType::F64)?.data()?.to_vec(),
        dtype if DTypeSet::MINIFLOAT.contains(dtype) => proto.float8_val = tensor.bytes()?.to_vec(),
        narrow => {
            let values = tensor.clone().bitcast(narrow.storage(), &[tensor.len()])?.to_indices()?;
            proto.int_val = values.iter().map(|&value| value as i32).collect();
        }
    }
    Ok(())
}

fn handle_to_proto(element: &Object) -> Result<ResourceHandleProto> {
    if element.is_empty() {
        return Ok(ResourceHandleProto::default());
    }
    let Ok(handle) = element.get::<ResourceHandle>() else { return element.get().cloned() };
    let device = handle.device.to_string();
    let container = handle.container.clone();
    let name = handle.name.clone();
    Ok(ResourceHandleProto { device, container, name, ..Default::default() })
}
