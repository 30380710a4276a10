//! Lists whose length depends on the input.

use ff_tensor::Result;

/// Growth that gives a status when memory runs out.
pub trait Grow<T> {
    fn try_push(&mut self, item: T) -> Result<()>;

    fn try_extend(&mut self, items: &[T]) -> Result<()>
    where
        T: Clone;

    fn try_resize(&mut self, len: usize, item: T) -> Result<()>
    where
        T: Clone;
}

// `try_reserve` is not always inlined, so each method looks at the capacity first.
impl<T> Grow<T> for Vec<T> {
    #[inline]
    fn try_push(&mut self, item: T) -> Result<()> {
        if self.len() == self.capacity() {
            self.try_reserve(1)?;
        }
        self.push(item);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, items: &[T]) -> Result<()>
    where
        T: Clone,
    {
        if self.capacity() - self.len() < items.len() {
            self.try_reserve(items.len())?;
        }
        self.extend_from_slice(items);
        Ok(())
    }

    #[inline]
    fn try_resize(&mut self, len: usize, item: T) -> Result<()>
    where
        T: Clone,
    {
        if self.capacity() < len {
            self.try_reserve(len - self.len())?;
        }
        self.resize(len, item);
        Ok(())
    }
}
