//! The list that a variant tensor holds.

use ff_pool::ThreadPool;
use ff_tensor::{
    DType, Dims, Object, PartialShape, Result, Shape, Tensor, invalid, require, try_collect,
};

use crate::rows::{self, grow};
use crate::variant::Nesting;

#[derive(Clone)]
pub struct TensorList {
    pub dtype: DType,
    /// Every item fits it.
    pub element_shape: PartialShape,
    /// `None` is an item that was never set, and reads as zeros.
    pub items: Vec<Option<Tensor>>,
    pub max_len: Option<usize>,
    pub nesting: Nesting,
}

impl TensorList {
    /// A list of `len` unset items.
    pub fn new(dtype: DType, element_shape: PartialShape, len: usize) -> Result<TensorList> {
        let mut items = Vec::new();
        grow(&mut items, len)?;
        Ok(TensorList { dtype, element_shape, items, max_len: None, nesting: Nesting::default() })
    }

    #[inline]
    pub fn of(handle: &Tensor) -> Result<&TensorList> {
        handle.item::<Object>()?.decoded()
    }

    /// Copies the list first, unless nothing else holds it.
    #[inline]
    pub fn of_mut(handle: &mut Tensor) -> Result<&mut TensorList> {
        TensorList::of(handle)?;
        handle.data_mut::<Object>()?[0].make_mut()
    }

    pub fn into_tensor(self) -> Result<Tensor> {
        Tensor::scalar(Object::variant(self))
    }

    #[inline]
    pub fn expect_type(&self, dtype: DType) -> Result<&TensorList> {
        require!(
            self.dtype == dtype,
            "Invalid data types; op elements {dtype} but list elements {}",
            self.dtype
        )?;
        Ok(self)
    }

    #[inline]
    pub fn position(&self, index: i32) -> Result<usize> {
        let len = self.items.len();
        require!(
            (index as usize) < len,
            "Trying to access element {index} in a list with {len} elements."
        )?;
        Ok(index as usize)
    }

    /// Sets an item, after lengthening the list if it ends before that.
    #[inline]
    pub fn set(&mut self, position: usize, item: Tensor) -> Result<()> {
        self.expect_type(item.dtype())?;
        self.expect_shape(item.shape())?;
        self.nesting.include(&item)?;
        grow(&mut self.items, position + 1)?;
        self.items[position] = Some(item);
        Ok(())
    }

    #[inline]
    pub fn expect_shape(&self, shape: &[usize]) -> Result<()> {
        let wanted = &self.element_shape;
        require!(
            wanted.admits(shape),
            "a tensor of incompatible shape {} for a list of {wanted}",
            Dims(shape)
        )
    }

    /// Appends an item, which may be unset.
    pub fn push(&mut self, item: Option<Tensor>) -> Result<()> {
        let len = self.items.len();
        require!(
            self.max_len.is_none_or(|max| len < max),
            "Tried to push item into a full list of {len} elements"
        )?;
        match item {
            Some(item) => self.set(len, item),
            None => grow(&mut self.items, len + 1),
        }
    }

    /// What the list and an op's `element_shape` input say together.
    pub fn shape_with(&self, element_shape: &Tensor) -> Result<PartialShape> {
        self.element_shape.merge(&shape_of_input(element_shape)?)
    }

    /// Zeros that stand for an unset item. Items that are set fill in what `shape` leaves open.
    pub fn zeros(&self, mut shape: PartialShape) -> Result<Tensor> {
        if shape.known().is_none() {
            shape = self
                .items
                .iter()
                .flatten()
                .try_fold(shape, |shape, item| shape.merge(&item.shape().into()))?;
        }
        Tensor::zeros(self.dtype, &fully_defined(&shape)?)
    }

    /// A tensor whose rows are these items.
    pub fn stack<'a>(
        &self,
        items: impl ExactSizeIterator<Item = &'a Option<Tensor>> + Clone,
        element_shape: &Tensor,
        pool: &ThreadPool,
    ) -> Result<Tensor> {
        let mut shape = self.shape_with(element_shape)?;
        if let Some(first) = items.clone().flatten().next() {
            shape = shape.merge(&first.shape().into())?;
        }
        let shape = fully_defined(&shape)?;
        let needs_zeros = items.clone().any(Option::is_none);
        let zeros =
            if needs_zeros { Tensor::zeros(self.dtype, &shape)? } else { Tensor::default() };
        let items = try_collect(items.map(|item| Ok(item.as_ref().unwrap_or(&zeros).clone())))?;
        rows::stack(self.dtype, &shape, &items, pool)
    }
}

/// The type of the items, if the tensor is a list.
pub fn list_dtype(tensor: &Tensor) -> Option<DType> {
    TensorList::of(tensor).ok().map(|list| list.dtype)
}

pub fn fully_defined(shape: &PartialShape) -> Result<Shape> {
    shape.known().ok_or_else(|| {
        invalid!("no list element is set, and element_shape is not fully defined: {shape}")
    })
}

/// The shape that an `element_shape` input spells: a vector with -1 for unknown sizes, or just -1.
pub fn shape_of_input(sizes: &Tensor) -> Result<PartialShape> {
    match (sizes.rank(), &sizes.to_indices()?[..]) {
        (0, [-1]) => Ok(PartialShape::UNKNOWN),
        (1, sizes) => PartialShape::from_signed(sizes),
        _ => Err(invalid!("element_shape must be a vector or the scalar -1, but is {sizes:?}")),
    }
}
