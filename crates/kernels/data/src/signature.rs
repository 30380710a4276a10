//! What is known of a dataset's elements before any is made.

use ff_framework::{AttrValue, Attrs};
use ff_tensor::{DType, Dims, PartialShape, Result, Tensor, require};

/// The number of elements, as far as it is known without making them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cardinality {
    Finite(usize),
    Infinite,
    Unknown,
}

impl Cardinality {
    pub fn from_number(number: i64) -> Cardinality {
        match number {
            0.. => Cardinality::Finite(number as usize),
            -1 => Cardinality::Infinite,
            _ => Cardinality::Unknown,
        }
    }

    pub fn to_number(self) -> i64 {
        match self {
            Cardinality::Finite(count) => i64::try_from(count).unwrap_or(i64::MAX),
            Cardinality::Infinite => -1,
            Cardinality::Unknown => -2,
        }
    }

    pub fn map(self, change: impl FnOnce(usize) -> usize) -> Cardinality {
        if let Cardinality::Finite(count) = self {
            Cardinality::Finite(change(count))
        } else {
            self
        }
    }
}

/// The types and shapes of an element's components.
#[derive(Clone)]
pub struct Signature {
    pub dtypes: Vec<DType>,
    pub shapes: Vec<PartialShape>,
}

impl Signature {
    /// What an op declares. Those that declare nothing give strings.
    pub fn of(attrs: &Attrs) -> Result<Signature> {
        let dtypes = attrs.optional("output_types")?.or(attrs.optional("Toutput_types")?);
        Ok(Signature {
            dtypes: dtypes.unwrap_or_else(|| vec![DType::String]),
            shapes: attrs
                .optional("output_shapes")?
                .unwrap_or_else(|| vec![PartialShape::scalar()]),
        })
    }

    pub fn to_attrs(&self) -> Attrs {
        Attrs::new()
            .with("output_types", self.dtypes.iter().copied().collect::<AttrValue>())
            .with("output_shapes", self.shapes.iter().cloned().collect::<AttrValue>())
    }

    pub fn component(&self, index: usize) -> Signature {
        Signature {
            dtypes: self.dtypes.get(index).copied().into_iter().collect(),
            shapes: self.shapes.get(index).cloned().into_iter().collect(),
        }
    }

    /// Refuses an element that is not as declared, since the optimiser relies on declared shapes.
    pub fn check(&self, element: &[Tensor]) -> Result<()> {
        let fits = element.iter().map(Tensor::dtype).eq(self.dtypes.iter().copied())
            && element.len() == self.shapes.len()
            && self.shapes.iter().zip(element).all(|(shape, tensor)| shape.admits(tensor.shape()));
        if fits {
            return Ok(());
        }
        let dtypes = element.iter().map(Tensor::dtype).collect();
        self.expect_compatible(&Signature {
            dtypes,
            shapes: element.iter().map(|own| own.shape().into()).collect(),
        })
    }

    pub fn expect_compatible(&self, other: &Signature) -> Result<()> {
        let wanted = Dims(&self.dtypes);
        let given = Dims(&other.dtypes);
        require!(
            wanted.0 == given.0,
            "Data type mismatch: expected the components {wanted} but got {given}"
        )?;
        let wanted = Dims(&self.shapes);
        let given = Dims(&other.shapes);
        let fits = wanted.0.len() == given.0.len()
            && wanted.0.iter().zip(given.0).all(|(a, b)| a.merge(b).is_ok());
        require!(fits, "Incompatible shapes: expected the components {wanted} but got {given}")
    }
}
