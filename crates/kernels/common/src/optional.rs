//! The value in an optional, which datasets make and the ops on variants add up.

use std::sync::OnceLock;

use ff_tensor::{DType, Object, Result, Tensor, Variant, invalid};

/// Some tensors, or nothing.
pub struct Optional {
    pub value: Option<Vec<Tensor>>,
    /// How many levels of optionals and datasets it has, itself included.
    pub depth: usize,
    /// The same with lists and maps, which the family that knows them counts when it first needs
    /// to.
    pub levels: OnceLock<usize>,
}

impl Optional {
    pub fn new(value: Option<Vec<Tensor>>, depth: usize) -> Optional {
        Optional { value, depth, levels: OnceLock::new() }
    }
}

/// The metadata is one byte, which says whether there is a value.
impl Variant for Optional {
    const TYPE_NAME: &'static str = "tensorflow::data::Optional";

    fn encode(&self) -> Result<(Vec<u8>, Vec<Tensor>)> {
        Ok((vec![self.value.is_some().into()], self.value.clone().unwrap_or_default()))
    }

    fn decode(metadata: &[u8], tensors: &[Tensor]) -> Result<Optional> {
        let &[has_value] = metadata else {
            return Err(invalid!("its metadata has {} bytes, not one", metadata.len()));
        };
        let mut deepest = 0;
        for tensor in tensors.iter().filter(|tensor| tensor.dtype() == DType::Variant) {
            for object in tensor.data::<Object>()?.iter().filter(|each| each.holds::<Optional>()) {
                deepest = deepest.max(object.decoded::<Optional>()?.depth);
            }
        }
        Ok(Optional::new((has_value != 0).then(|| tensors.to_vec()), deepest + 1))
    }
}
