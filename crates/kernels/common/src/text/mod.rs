//! Reads and builds text, and writes numbers and tensors as text.

pub mod printf;
pub mod summary;
pub mod utf8;

use ff_tensor::Result;

use crate::Grow;

/// Bytes being put together. Their number depends on the input, so growing can fail.
#[derive(Default)]
pub struct Text(Vec<u8>);

impl Text {
    #[inline]
    pub fn push(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.0.try_extend(bytes.as_ref())
    }

    pub fn join<'a>(
        &mut self,
        parts: impl IntoIterator<Item = &'a [u8]>,
        separator: &[u8],
    ) -> Result<()> {
        parts.into_iter().enumerate().try_for_each(|(index, part)| {
            self.push(if index == 0 { &[] } else { separator })?;
            self.push(part)
        })
    }

    pub fn repeat(&mut self, byte: u8, count: usize) -> Result<()> {
        self.0.try_reserve(count)?;
        self.0.resize(self.0.len() + count, byte);
        Ok(())
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}
