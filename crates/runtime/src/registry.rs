//! Every built-in kernel.

use std::sync::LazyLock;

use ff_framework::{KernelDef, Registry};

/// The kernel tables of each family, under its heading in the docs.
const FAMILIES: &[(&str, &[&[KernelDef]])] = &[
    ("Collectives", crate::collective::KERNELS),
    ("Control flow", crate::control::KERNELS),
    ("Arrays", ff_kernels_array::KERNELS),
    ("Datasets", ff_kernels_data::KERNELS),
    ("Files and checkpoints", ff_kernels_io::KERNELS),
    ("Fused ops", ff_kernels_composite::KERNELS),
    ("Images", ff_kernels_image::KERNELS),
    ("Linear algebra", ff_kernels_linalg::KERNELS),
    ("Maths", ff_kernels_math::KERNELS),
    ("Neural networks", ff_kernels_nn::KERNELS),
    ("Optimisers", ff_kernels_training::KERNELS),
    ("Parsing", ff_kernels_parsing::KERNELS),
    ("Quantised numbers", ff_kernels_quantized::KERNELS),
    ("Random numbers", ff_kernels_random::KERNELS),
    ("Recurrent cells and CTC", ff_kernels_sequence::KERNELS),
    ("Signals and audio", ff_kernels_signal::KERNELS),
    ("Sparse and ragged tensors", ff_kernels_sparse::KERNELS),
    ("Strings", ff_kernels_text::KERNELS),
    ("Summaries and debugging", ff_kernels_summary::KERNELS),
    ("Variables, lists, queues and tables", ff_kernels_state::KERNELS),
];

pub fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
        let tables = FAMILIES.iter().flat_map(|(_, tables)| tables.iter().copied());
        Registry::new(tables.chain([ff_kernels_state::OVERRIDES]))
    });
    &REGISTRY
}

/// Whether a node with this op can run.
pub fn has_kernel(op: &str) -> bool {
    registry().kernel(op).is_some()
}

#[cfg(test)]
mod tests {
    use ff_framework::OpDef;

    use super::*;

    fn ops_of(tables: &[&[KernelDef]]) -> Vec<&'static str> {
        let mut ops: Vec<_> = tables.iter().copied().flatten().map(|def| def.op).collect();
        ops.sort_unstable();
        ops
    }

    #[test]
    fn each_kernel_has_a_signature_and_no_rival() {
        let ops: Vec<_> = FAMILIES.iter().flat_map(|(_, tables)| ops_of(tables)).collect();
        ops.iter().for_each(|op| assert!(OpDef::find(op).is_some(), "{op}"));
        assert_eq!(ops.len(), registry().kernels().count());
    }

    #[test]
    fn op_list_in_the_docs_is_current() {
        let (have, all) = (registry().kernels().count(), OpDef::all().len());
        let mut page = format!(
            "# Ops\n\n<!-- Generated from the kernel tables; see adding-an-op.md. -->\n\n\
             These {have} of TensorFlow's {all} ops have a kernel. A graph with any other op still imports, and a run\n\
             that reaches one gives `TF_UNIMPLEMENTED`, naming the op and the node. `ferroflow inspect MODEL` lists\n\
             the ops that a model lacks.\n"
        );
        for (heading, tables) in FAMILIES {
            let lines: Vec<_> = ops_of(tables).chunks(6).map(|line| line.join(", ")).collect();
            page += &format!("\n## {heading}\n\n{}\n", lines.join(",\n"));
        }
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/ops.md");
        if std::env::var_os("FERROFLOW_UPDATE_DOCS").is_some() {
            std::fs::write(path, &page).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == page, "run again with FERROFLOW_UPDATE_DOCS=1");
    }
}
