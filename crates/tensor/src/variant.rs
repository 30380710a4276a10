//! The values of variant tensors that can be serialised, and the form in which they are.

use std::any::Any;
use std::sync::OnceLock;

use crate::{Object, Result, Tensor, invalid};

/// A value that has a serialised form. [`Object::variant`] holds one, and [`Object::decoded`] reads
/// it, whether it was computed or parsed.
pub trait Variant: Any + Send + Sync + Sized {
    /// TensorFlow's name for the type.
    const TYPE_NAME: &'static str;

    /// The metadata and the tensors.
    fn encode(&self) -> Result<(Vec<u8>, Vec<Tensor>)>;

    fn decode(metadata: &[u8], tensors: &[Tensor]) -> Result<Self>;
}

/// A variant as `VariantTensorDataProto` has it. A parsed variant is held in this form, whatever
/// its type. [`Object::new`] holds one, and [`Object::encoded`] gives it back.
#[derive(Clone, Debug, Default)]
pub struct EncodedVariant {
    pub type_name: String,
    pub metadata: Vec<u8>,
    pub tensors: Vec<Tensor>,
    /// The value, once an op has needed it.
    decoded: OnceLock<Object>,
}

impl EncodedVariant {
    pub fn new(type_name: impl Into<String>, metadata: Vec<u8>, tensors: Vec<Tensor>) -> Self {
        EncodedVariant { type_name: type_name.into(), metadata, tensors, decoded: OnceLock::new() }
    }

    pub(crate) fn decoded<T: Variant>(&self) -> Result<&T> {
        if self.type_name != T::TYPE_NAME {
            return Err(invalid!("the variant holds a {}, not a {}", self.type_name, T::TYPE_NAME));
        }
        if let Some(value) = self.decoded.get() {
            return value.get();
        }
        let value = T::decode(&self.metadata, &self.tensors).map_err(|error| {
            invalid!("Could not decode a {}: {}", T::TYPE_NAME, error.message())
        })?;
        self.decoded.get_or_init(|| Object::variant(value)).get()
    }
}

/// A [`Variant`] of any type.
pub(crate) trait Encodable: Any + Send + Sync {
    fn encoded(&self) -> Result<EncodedVariant>;
}

impl<T: Variant> Encodable for T {
    fn encoded(&self) -> Result<EncodedVariant> {
        self.encode()
            .map(|(metadata, tensors)| EncodedVariant::new(T::TYPE_NAME, metadata, tensors))
    }
}

/// A tensor that is wrapped in a variant.
impl Variant for Tensor {
    const TYPE_NAME: &'static str = "tensorflow::Tensor";

    fn encode(&self) -> Result<(Vec<u8>, Vec<Tensor>)> {
        Ok((Vec::new(), vec![self.clone()]))
    }

    fn decode(_: &[u8], tensors: &[Tensor]) -> Result<Tensor> {
        match tensors {
            [only] => Ok(only.clone()),
            _ => Err(invalid!("it has {} tensors, not one", tensors.len())),
        }
    }
}
