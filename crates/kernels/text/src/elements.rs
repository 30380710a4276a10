//! Loops over the elements of string tensors.

use ff_framework::{Kernel, KernelCtx, kernel};
use ff_tensor::{DType, Element, Result, TString, Tensor};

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

/// The bytes of a scalar input.
pub fn scalar_string<'a>(tensor: &'a Tensor, what: &str) -> Result<&'a [u8]> {
    tensor.dims::<0>(what)?;
    Ok(tensor.item::<TString>()?)
}
