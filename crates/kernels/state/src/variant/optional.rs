//! The value in an optional.

use ff_tensor::{Result, Tensor, invalid, require};

use super::MAX_NESTING;

/// Some tensors, or nothing.
pub struct Optional {
    pub value: Option<Vec<Tensor>>,
    /// How many levels of variants it has, itself included.
    pub depth: usize,
}

impl Optional {
    /// An optional with `change` applied to each tensor and its position.
    pub(super) fn map(&self, change: &dyn Fn(usize, &Tensor) -> Result<Tensor>) -> Result<Optional> {
        require!(self.depth <= MAX_NESTING, "optionals nested more than {MAX_NESTING} deep have no arithmetic")?;
        let changed = |tensors: &Vec<Tensor>| tensors.iter().enumerate().map(|(at, own)| change(at, own)).collect();
        Ok(Optional { value: self.value.as_ref().map(changed).transpose()?, depth: self.depth })
    }

    /// The sum, with `add` for each pair of tensors.
    pub(super) fn plus(&self, term: &Optional, add: &dyn Fn(&Tensor, &Tensor) -> Result<Tensor>) -> Result<Optional> {
        let [own, other] = [self, term].map(|optional| optional.value.as_ref().map(Vec::len));
        if own != other {
            let shown = |len: Option<usize>| len.map_or("no value".into(), |len| format!("{len} components"));
            return Err(invalid!("Cannot add optionals of which one has {} and one {}", shown(own), shown(other)));
        }
        let terms = term.value.as_deref().unwrap_or_default();
        Ok(Optional { depth: self.depth.max(term.depth), ..self.map(&|at, own| add(own, &terms[at]))? })
    }
}
