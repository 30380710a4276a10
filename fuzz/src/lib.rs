//! What each fuzz target does with its bytes. Any error is a fine answer; a panic, a crash or a
//! hang is a finding.
//!
//! Each function returns whether its input was accepted, so that tests can tell that the seeds
//! reach the code.

#![forbid(unsafe_code)]

mod call;
mod mutate;
mod parsers;
#[path = "../../src/plugin/op/spec.rs"]
mod spec;
#[cfg(test)]
mod tests;

pub use ff_kernels_forests::accepts_forests as forests;
pub use ff_kernels_sentencepiece::{
    accepts_fast_sentencepiece_decoders as fast_sentencepiece_decoders,
    accepts_fast_sentencepiece_encoders as fast_sentencepiece_encoders,
    accepts_sentencepiece_models as sentencepiece_models,
};
pub use ff_kernels_wordpiece::{
    accepts_bert_normalizers as bert_normalizers, accepts_phrase_models as phrase_models,
    accepts_wordpiece_models as wordpiece_models,
};
pub use mutate::op_arguments;
pub use parsers::{
    attribute_specs, checkpoint_tables, device_names, example_records, graph_import, media_files,
    stablehlo_modules,
};
