//! Loops over the elements of string tensors.

use ff_framework::{Kernel, KernelCtx, kernel};
use ff_kernels_common::text::Text;
use ff_tensor::{DType, Element, Result, TString, Tensor};

/// A string tensor, of which `write` is given each element's index.
pub fn generate(
    shape: &[usize],
    write: &mut dyn FnMut(usize, &mut Text) -> Result<()>,
) -> Result<Tensor> {
    let mut output = Tensor::alloc(DType::String, shape)?;
    let mut text = Text::default();
    for (index, string) in output.data_mut::<TString>()?.iter_mut().enumerate() {
        text.clear();
        write(index, &mut text)?;
        *string = TString::new(text.as_bytes())?;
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
    output
        .data_mut()?
        .iter_mut()
        .zip(cx.input(0).data::<TString>()?)
        .for_each(|(to, string)| *to = value(string));
    cx.set_output(0, output)
}

/// A kernel that rewrites each string on its own.
pub fn rewriter(
    write: impl Fn(&[u8], &mut Text) -> Result<()> + Send + Sync + 'static,
) -> Result<Box<dyn Kernel>> {
    kernel(move |cx| rewrite(cx, &write))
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
