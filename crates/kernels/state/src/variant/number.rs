//! Variants that hold one C number, whose bytes are their metadata. Only constants make them.

use ff_tensor::{DType, EncodedVariant, Object, Result, Tensor, invalid, require};

use super::AddPlain;

const TYPES: [(&str, DType); 4] =
    [("int", DType::I32), ("float", DType::F32), ("double", DType::F64), ("bool", DType::Bool)];

pub struct Number {
    type_name: &'static str,
    value: Tensor,
}

impl Number {
    /// `None` if the variant holds something else.
    pub fn of(variant: &Object) -> Result<Option<Number>> {
        let Ok(EncodedVariant { type_name, metadata, .. }) = variant.get() else { return Ok(None) };
        let Some(&(type_name, dtype)) = TYPES.iter().find(|(name, _)| name == type_name) else {
            return Ok(None);
        };
        require!(metadata.len() == dtype.width(), "{} bytes are no {type_name}", metadata.len())?;
        let mut value = Tensor::alloc(dtype, &[])?;
        value.bytes_mut()?.copy_from_slice(metadata);
        Ok(Some(Number { type_name, value }))
    }

    pub fn zero(&self) -> Object {
        self.with_bytes(vec![0; self.value.byte_len()])
    }

    pub fn plus(&self, other: &Object, plain: AddPlain) -> Result<Object> {
        let name = self.type_name;
        let other = Number::of(other)?.filter(|other| other.type_name == name);
        let Some(other) = other else {
            return Err(invalid!("Trying to add a variant {name} to another type"));
        };
        Ok(self.with_bytes(match self.value.dtype() {
            DType::Bool => vec![self.value.bytes()?[0] | other.value.bytes()?[0]],
            _ => plain(&self.value, &other.value)?.bytes()?.to_vec(),
        }))
    }

    fn with_bytes(&self, bytes: Vec<u8>) -> Object {
        Object::new(EncodedVariant::new(self.type_name, bytes, Vec::new()))
    }
}
