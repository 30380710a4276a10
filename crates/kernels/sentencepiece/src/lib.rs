//! CPU kernels for SentencePiece tokenizers.
//!
//! TensorFlow Text 2.19 links SentencePiece 0.1.96, and results are that version's, down to its
//! rounding and its ties. The `FastSentencepiece` ops have rules and a model format of their own.

#![forbid(unsafe_code)]

mod batch;
mod bpe;
mod charsmap;
mod decode;
mod encode;
mod fast;
mod lattice;
mod model;
mod normalizer;
mod ops;
mod schema;
#[cfg(test)]
mod tests;
mod text;
mod trie;
mod unigram;
mod vocabulary;

pub use fast::{accepts_fast_sentencepiece_decoders, accepts_fast_sentencepiece_encoders};
use ff_framework::KernelDef;
pub use model::accepts_sentencepiece_models;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[ops::KERNELS, fast::KERNELS];
