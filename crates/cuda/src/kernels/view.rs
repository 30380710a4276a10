//! Strided views of tensors.

use ff_tensor::{Result, Tensor, broadcast_shapes, require};
use smallvec::SmallVec;

pub const MAX_RANK: usize = 8;

pub type Strides = SmallVec<[isize; MAX_RANK]>;

/// The elements of a tensor at `start + strides · position`.
#[derive(Clone)]
pub struct View {
    pub tensor: Tensor,
    pub start: usize,
    pub strides: Strides,
}

pub fn row_major(shape: &[usize]) -> Strides {
    (1..=shape.len()).map(|axis| shape[axis..].iter().product::<usize>() as isize).collect()
}

/// The strides with which a tensor of the shape `own` repeats to fill `shape`.
pub fn broadcast_strides(own: &[usize], shape: &[usize]) -> Result<Strides> {
    require!(*broadcast_shapes(own, shape)? == *shape, "the shapes do not broadcast")?;
    let strides = row_major(own)
        .into_iter()
        .zip(own)
        .map(|(stride, &size)| if size == 1 { 0 } else { stride });
    Ok(std::iter::repeat_n(0, shape.len() - own.len()).chain(strides).collect())
}

impl View {
    pub fn whole(tensor: &Tensor) -> View {
        View { tensor: tensor.clone(), start: 0, strides: row_major(tensor.shape()) }
    }

    pub fn broadcast(tensor: &Tensor, shape: &[usize]) -> Result<View> {
        Ok(View {
            tensor: tensor.clone(),
            start: 0,
            strides: broadcast_strides(tensor.shape(), shape)?,
        })
    }

    /// Whether every position of `shape`, which is not empty, is an element of the tensor.
    pub fn covers(&self, shape: &[usize]) -> bool {
        let reaches = self
            .strides
            .iter()
            .zip(shape)
            .map(|(&stride, &size)| stride as i128 * (size as i128 - 1));
        let start = self.start as i128;
        let (low, high) = reaches
            .fold((start, start), |(low, high), reach| (low + reach.min(0), high + reach.max(0)));
        self.strides.len() == shape.len() && low >= 0 && high < self.tensor.len() as i128
    }
}
