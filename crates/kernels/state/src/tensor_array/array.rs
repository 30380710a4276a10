//! The resource behind tensor arrays: slots that are each written once.

use ff_tensor::{DType, Dims, PartialShape, Result, Tensor, invalid, require};

use crate::rows::grow;

#[derive(Clone, Default)]
enum Slot {
    #[default]
    Unwritten,
    Written(Tensor),
    Cleared,
}

/// The attributes that an array is made with.
#[derive(Clone)]
pub struct Settings {
    pub dtype: DType,
    pub element_shape: PartialShape,
    pub grows: bool,
    pub clears_after_read: bool,
    /// The first write fixes the element shape.
    pub has_one_shape: bool,
}

pub struct TensorArray {
    settings: Settings,
    slots: Vec<Slot>,
}

impl TensorArray {
    pub fn new(settings: Settings, len: usize) -> Result<TensorArray> {
        let mut slots = Vec::new();
        grow(&mut slots, len)?;
        Ok(TensorArray { settings, slots })
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn grows(&self) -> bool {
        self.settings.grows
    }

    pub fn expect_type(&self, wanted: DType) -> Result<()> {
        let dtype = self.settings.dtype;
        require!(dtype == wanted, "TensorArray dtype is {dtype} but the op has the dtype {wanted}")
    }

    /// Adds what an op knows about the elements.
    pub fn refine_shape(&mut self, shape: &PartialShape) -> Result<()> {
        self.settings.element_shape = self.settings.element_shape.merge(shape)?;
        Ok(())
    }

    pub fn write(&mut self, index: i32, value: Tensor) -> Result<()> {
        self.expect_type(value.dtype())?;
        let (position, len, shape) = (index as usize, self.len(), &self.settings.element_shape);
        require!(
            position < len || self.grows() && index >= 0,
            "Tried to write to index {index} but array is not resizeable and size is: {len}"
        )?;
        require!(
            shape.admits(value.shape()),
            "Could not write to TensorArray index {index} because the value shape {} is incompatible with {shape}",
            Dims(value.shape())
        )?;
        require!(
            matches!(self.slots.get(position), None | Some(Slot::Unwritten)),
            "Could not write to TensorArray index {index} because it has already been written to."
        )?;
        grow(&mut self.slots, position + 1)?;
        if self.settings.has_one_shape {
            self.settings.element_shape = value.shape().into();
        }
        self.slots[position] = Slot::Written(value);
        Ok(())
    }

    /// A slot that was never written reads as zeros, and cannot be written afterwards.
    pub fn read(&mut self, index: i32) -> Result<Tensor> {
        let (len, Settings { dtype, element_shape, clears_after_read, .. }) = (self.len(), &self.settings);
        let outside = || invalid!("Tried to read from index {index} but array size is: {len}");
        let slot = self.slots.get_mut(index as usize).ok_or_else(outside)?;
        let value = match slot {
            Slot::Written(value) => std::mem::take(value),
            Slot::Unwritten => {
                let shapeless = || {
                    invalid!(
                        "Could not read from TensorArray index {index}: it has not been written, \
                         and the element shape is not fully defined: {element_shape}"
                    )
                };
                Tensor::zeros(*dtype, &element_shape.known().ok_or_else(shapeless)?)?
            }
            Slot::Cleared => {
                return Err(invalid!(
                    "Could not read index {index} twice because it was cleared after a previous read"
                ));
            }
        };
        *slot = if *clears_after_read { Slot::Cleared } else { Slot::Written(value.clone()) };
        Ok(value)
    }
}
