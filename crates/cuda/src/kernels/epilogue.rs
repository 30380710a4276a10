//! What a layer does to the result of its product.

use ff_simd::Activation;
use ff_tensor::{DType, Result, Tensor, require};

use super::elementwise::activated;
use super::map::NAMES;
use crate::blas::Product;
use crate::card::Stream;

/// `activation(value * scale + bias + residual)`, with floats on the card.
pub struct Epilogue<'a> {
    pub scale: Option<&'a Tensor>,
    pub bias: Option<&'a Tensor>,
    pub residual: Option<&'a Tensor>,
    pub activation: Activation,
}

impl Epilogue<'_> {
    pub const NONE: Epilogue<'static> =
        Epilogue { scale: None, bias: None, residual: None, activation: Activation::None };

    pub fn expect_shape(&self, shape @ [.., channels]: [usize; 4]) -> Result<()> {
        let fits = |term: Option<&Tensor>, shape: &[usize]| {
            term.is_none_or(|term| (term.dtype(), term.shape()) == (DType::F32, shape))
        };
        let are_fit = fits(self.scale, &[channels]) && fits(self.bias, &[channels]);
        require!(are_fit && fits(self.residual, &shape), "a term has another shape")
    }

    /// Gives floats: in place if it is given such, since nothing else holds `product`.
    pub fn apply(&self, stream: &Stream, product: Tensor) -> Result<Tensor> {
        let mut inputs = vec![&product];
        let mut sum = NAMES[0].to_owned();
        for (operator, term) in [(" * ", self.scale), (" + ", self.bias), (" + ", self.residual)] {
            if let Some(term) = term {
                sum = sum + operator + NAMES[inputs.len()];
                inputs.push(term);
            }
        }
        let formula = activated(self.activation, &sum);
        if product.dtype() != DType::F32 {
            return stream.map(DType::F32, &formula, &inputs);
        }
        if inputs.len() > 1 || !matches!(self.activation, Activation::None) {
            stream.map_into(&product, &formula, &inputs)?;
        }
        Ok(product)
    }

    /// cuBLASLt adds the terms. A scale or an activation takes a second pass, which adds the terms
    /// too: with some of its algorithms, cuBLASLt's own ReLU turns NaN into 0.
    pub fn after_product(
        &self,
        stream: &Stream,
        product: Product,
        operands: [&Tensor; 2],
        shape: &[usize],
    ) -> Result<Tensor> {
        let multiply = |terms| stream.multiply(product, operands, terms, DType::F32, shape);
        if self.scale.is_none() && matches!(self.activation, Activation::None) {
            return multiply([self.bias, self.residual]);
        }
        self.apply(stream, multiply([None, None])?)
    }
}
