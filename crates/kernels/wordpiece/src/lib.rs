//! CPU kernels for WordPiece and phrase tokenizers.
//!
//! Models are read in place, and each part is checked as it is used. So a call costs the same
//! whatever the size of the model, and kernels keep no state.

#![forbid(unsafe_code)]

mod batch;
mod characters;
mod detokenize;
mod fast;
mod greedy;
mod normalizer;
mod phrase;
mod pieces;
#[cfg(test)]
mod tests;

pub use fast::accepts_wordpiece_models;
use ff_framework::KernelDef;
pub use normalizer::accepts_bert_normalizers;
pub use phrase::accepts_phrase_models;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] =
    &[fast::KERNELS, greedy::KERNELS, normalizer::KERNELS, phrase::KERNELS];

/// What the `accepts_` functions try a model on.
const SAMPLES: [&[u8]; 5] = [
    b"unaffable",
    b"##",
    b"##able",
    "I like tea, Caf\u{e9}\u{3000}\u{4e2d}\u{6587} isn't unab.".as_bytes(),
    b"a\0b \xe4\xb8 \xff",
];
