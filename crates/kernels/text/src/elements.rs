//! Loops over the elements of string tensors.

use ff_framework::{Kernel, KernelCtx, kernel};
use ff_tensor::{DType, Dims, Element, Result, TString, Tensor, require};

const SPLITS_SHOWN: usize = 16;

/// Bytes being put together. Their number depends on the input, so growing can fail.
#[derive(Default)]
pub struct Text(Vec<u8>);

impl Text {
    #[inline]
    pub fn push(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.0.try_reserve(bytes.as_ref().len())?;
        self.0.extend_from_slice(bytes.as_ref());
        Ok(())
    }

    pub fn join<'a>(&mut self, parts: impl IntoIterator<Item = &'a [u8]>, separator: &[u8]) -> Result<()> {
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

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// A string tensor, of which `write` is given each element's index.
pub fn generate(shape: &[usize], write: &mut dyn FnMut(usize, &mut Text) -> Result<()>) -> Result<Tensor> {
    let mut output = Tensor::alloc(DType::String, shape)?;
    let mut text = Text::default();
    for (index, string) in output.data_mut::<TString>()?.iter_mut().enumerate() {
        text.0.clear();
        write(index, &mut text)?;
        *string = TString::new(&text.0)?;
    }
    Ok(output)
}

/// Sets output 0 to what `write` makes of each string of input 0.
pub fn rewrite(cx: &mut KernelCtx, write: impl Fn(&[u8], &mut Text) -> Result<()>) -> Result<()> {
    let strings = cx.input(0).data::<TString>()?;
    let output = generate(cx.input(0).shape(), &mut |index, text| write(&strings[index], text))?;
    cx.set_output(0, output)
}

/// Sets output 0 to a number or truth value for each string of input 0.
pub fn measure<T: Element>(cx: &mut KernelCtx, value: impl Fn(&[u8]) -> T) -> Result<()> {
    let mut output = Tensor::alloc(T::DTYPE, cx.input(0).shape())?;
    output.data_mut()?.iter_mut().zip(cx.input(0).data::<TString>()?).for_each(|(to, string)| *to = value(string));
    cx.set_output(0, output)
}

/// A kernel that rewrites each string on its own.
pub fn rewriter(write: impl Fn(&[u8], &mut Text) -> Result<()> + Send + Sync + 'static) -> Result<Box<dyn Kernel>> {
    kernel(move |cx| rewrite(cx, &write))
}

/// Adds an item to a list whose length depends on the input.
pub fn append<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    items.try_reserve(1)?;
    items.push(item);
    Ok(())
}

/// Where each row starts among `len` values, then `len`, from the `splits` of a ragged tensor.
pub fn checked_splits(splits: &Tensor, len: usize) -> Result<Vec<usize>> {
    splits.dims::<1>("splits")?;
    let splits = splits.to_indices()?;
    require!(
        splits.first() == Some(&0) && splits.is_sorted() && splits.last() == Some(&(len as i64)),
        "splits must rise from 0 to the number of values, {len}, but are {}",
        Dims(&splits[..splits.len().min(SPLITS_SHOWN)])
    )?;
    Ok(splits.into_iter().map(|split| split as usize).collect())
}

/// Whether a byte of UTF-8 belongs to a character that began earlier.
pub fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// White space as C's `isspace` has it.
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b'\t'..=b'\r' | b' ')
}

/// The bytes of a scalar input.
pub fn scalar_string<'a>(tensor: &'a Tensor, what: &str) -> Result<&'a [u8]> {
    tensor.dims::<0>(what)?;
    Ok(tensor.item::<TString>()?)
}
