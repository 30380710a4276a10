//! Variants. A message holds a type's name, some bytes and some tensors, which may hold variants.

use ff_proto::{TensorProto, VariantTensorDataProto};
use ff_tensor::{DType, EncodedVariant, Object, Result, TString, Tensor, require, status};

use super::{MAX_EXPANDED_BYTES, tensor};

/// How deep serialised variants may hold variants. Conversions recurse through them, and each level
/// takes two of the hundred that a protobuf parser allows.
const MAX_DEPTH: usize = 48;

/// The variant of a message, in its encoded form.
pub fn variant_from_proto(proto: &VariantTensorDataProto) -> Result<Object> {
    Allowance::default().read(proto)
}

pub fn variant_to_proto(variant: &Object) -> Result<VariantTensorDataProto> {
    Allowance::default().write(variant)
}

/// What one conversion has used, over all the tensors that it meets. A few bytes can stand for many
/// large tensors, and a list may hold the same value any number of times.
#[derive(Default)]
pub(super) struct Allowance {
    bytes: usize,
    depth: usize,
}

impl Allowance {
    /// Whether there is room for that many more bytes.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_add(bytes);
        self.bytes <= MAX_EXPANDED_BYTES
    }

    pub fn is_within_variant(&self) -> bool {
        self.depth > 0
    }

    pub fn read(&mut self, proto: &VariantTensorDataProto) -> Result<Object> {
        let VariantTensorDataProto { type_name, metadata, tensors, .. } = proto;
        if type_name.is_empty() {
            require!(metadata.is_empty() && tensors.is_empty(), "a variant has no type name")?;
            return Ok(Object::default());
        }
        let tensors = self.convert(tensors, tensor::read)?;
        Ok(Object::new(EncodedVariant::new(type_name, metadata.to_vec(), tensors)))
    }

    pub fn write(&mut self, variant: &Object) -> Result<VariantTensorDataProto> {
        let encoded = variant.encoded()?;
        let own = size_of::<VariantTensorDataProto>() + encoded.metadata.len();
        if !self.spend(encoded.tensors.iter().map(message_size).fold(own, usize::saturating_add)) {
            return Err(status!(ResourceExhausted, "serialized variants would take over 2 GiB"));
        }
        let write = |each: &Tensor, allowance: &mut _| tensor::write(&each.to_host()?, allowance);
        Ok(VariantTensorDataProto {
            type_name: encoded.type_name.clone(),
            metadata: encoded.metadata.clone(),
            tensors: self.convert(&encoded.tensors, write)?,
            ..Default::default()
        })
    }

    /// Converts the tensors of a variant, one level further down.
    fn convert<A, B>(
        &mut self,
        tensors: &[A],
        convert: fn(&A, &mut Allowance) -> Result<B>,
    ) -> Result<Vec<B>> {
        require!(self.depth < MAX_DEPTH, "serialized variants nest more than {MAX_DEPTH} deep")?;
        self.depth += 1;
        let converted = tensors.iter().map(|each| convert(each, self)).collect();
        self.depth -= 1;
        converted
    }
}

/// About the memory that a tensor's message takes, leaving out any variants in it.
fn message_size(tensor: &Tensor) -> usize {
    let text = match tensor.dtype() {
        DType::String => tensor.data::<TString>().unwrap_or_default(),
        _ => &[],
    };
    size_of::<TensorProto>() + tensor.byte_len() + text.iter().map(|each| each.len()).sum::<usize>()
}
