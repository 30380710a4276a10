//! Every built-in kernel.

use std::sync::LazyLock;

use ff_framework::{KernelDef, Registry, plugin};

/// The kernel tables of each family, under its heading in the docs. A family that is left out has
/// no kernels, like any other missing op.
///
/// The tables are statics. Generic kernels that a constant named would be compiled in this crate,
/// which is optimised for size.
static FAMILIES: &[(&str, &[&[KernelDef]])] = &[
    ("Clusters and collectives", crate::exchange::KERNELS),
    ("Control flow", crate::kernels::control::KERNELS),
    ("Arrays", ff_kernels_array::KERNELS),
    ("Batching", &[crate::kernels::batching::KERNELS]),
    #[cfg(feature = "datasets")]
    ("Datasets", ff_kernels_data::KERNELS),
    #[cfg(feature = "forests")]
    ("Decision forests", ff_kernels_forests::KERNELS),
    ("Files and checkpoints", ff_kernels_io::KERNELS),
    ("Fused ops", ff_kernels_composite::KERNELS),
    #[cfg(feature = "image")]
    ("Images", ff_kernels_image::KERNELS),
    #[cfg(feature = "linalg")]
    ("Linear algebra", ff_kernels_linalg::KERNELS),
    ("Maths", ff_kernels_math::KERNELS),
    ("Neural networks", ff_kernels_nn::KERNELS),
    #[cfg(feature = "training")]
    ("Optimisers", ff_kernels_training::KERNELS),
    #[cfg(feature = "parsing")]
    ("Parsing", ff_kernels_parsing::KERNELS),
    #[cfg(feature = "quantized")]
    ("Quantised numbers", ff_kernels_quantized::KERNELS),
    ("Random numbers", ff_kernels_random::KERNELS),
    #[cfg(feature = "sequence")]
    ("Recurrent layers, beam search and CTC", ff_kernels_sequence::KERNELS),
    #[cfg(feature = "signal")]
    ("Signals and audio", ff_kernels_signal::KERNELS),
    #[cfg(feature = "sparse")]
    ("Sparse and ragged tensors", ff_kernels_sparse::KERNELS),
    ("Strings", ff_kernels_text::KERNELS),
    #[cfg(feature = "summary")]
    ("Summaries and debugging", ff_kernels_summary::KERNELS),
    #[cfg(feature = "tokenizers")]
    ("TensorFlow Text: normalising and splitting", ff_kernels_text::tokenizers::KERNELS),
    #[cfg(feature = "sentencepiece")]
    ("TensorFlow Text: SentencePiece", ff_kernels_sentencepiece::KERNELS),
    #[cfg(feature = "tokenizers")]
    ("TensorFlow Text: WordPiece and phrases", ff_kernels_wordpiece::KERNELS),
    ("Variables, lists, queues and tables", ff_kernels_state::KERNELS),
    ("XLA", ff_kernels_xla::KERNELS),
];

pub fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
        let tables = FAMILIES.iter().flat_map(|(_, tables)| tables.iter().copied());
        Registry::new(tables.chain([ff_kernels_state::OVERRIDES]))
    });
    let _deferral = ff_pool::fork::defer();
    &REGISTRY
}

/// Whether a node with this op can run.
pub fn has_kernel(op: &str) -> bool {
    registry().kernel(op).is_some()
        || plugin::kernels_of(op).iter().any(|kernel| kernel.def.device_type == "CPU")
}

#[cfg(all(test, feature = "all-ops"))]
mod tests;
