//! Checks the kernel tables, and generates the page that lists the ops.

use ff_framework::{OpDef, addons};

use super::*;

/// Why ops have no kernel, with their names, in which `*` stands for anything. The first reason
/// that fits an op holds.
const REASONS: &[(&str, &str)] = &[
    (
        "**TPUs.** They set up or feed a TPU.",
        "*TPU* *Tpu* *SparseCore* *DedupData* Infeed* Outfeed* Prelinearize* GetMinibatch*",
    ),
    (
        "**XLA's own.** They call into code that XLA has compiled or registered, or talk to other \
         devices from there.",
        "*Xla*",
    ),
    (
        "**oneDNN.** They exist only for TensorFlow's builds with Intel's library, and for its \
         rewrites.",
        "_Mkl* __Mkl* _FusedQuantized* _Quantized* QuantizedConv2D* QuantizedDepthwiseConv2D* \
         QuantizedMatMulWithBias* QuantizedConcatV2",
    ),
    (
        "**No CPU kernel in Google's C library either.** Their kernels are for other devices, \
         come with Python, or do not exist.",
        "*BoostedTrees* CudnnRNNBackprop* *Nccl* Risc* *FFTND *PyFunc* Segment*V2 AllToAll \
         CTCLossV2 CollectivePermute Conv2DBackpropFilterV2 Conv2DBackpropInputV2 \
         ConvertToCooTensor CopyToMesh CopyToMeshGrad CrossReplicaSum DTensorRestoreV2 \
         FilterByLastComponentDataset GenerateBoundingBoxProposals GlobalIterId KthOrderStatistic \
         MakeUnique MaxPoolGradGradWithArgmax MlirPassthroughOp QuantizedReluX Relayout \
         RelayoutLike SobolSample SparseMatrixAdd SparseMatrixMul SparseMatrixSoftmax \
         SparseMatrixSoftmaxGrad SparseMatrixZeros StoreMinibatchStatisticsInFdo TopKUnique \
         TopKWithUnique UpdateTaskIdAndGlobalCoreArray WorkerHeartbeat _FusedBatchNormGradEx",
    ),
    (
        "**Removed.** TensorFlow refuses them, in any graph or in those of today's version.",
        "*LMDB* NegTrain Skipgram",
    ),
    (
        "**TensorFlow's executor.** It adds them to a graph as it prepares a run; this one has \
         other means.",
        "_Arg _Retval _DeviceArg _DeviceRetval _ParallelConcat* _ScopedAllocator*",
    ),
    (
        "**The data service.** It sends a dataset's elements to other processes.",
        "DataServiceDataset* RegisterDataset* DistributedSave DummyIterationCounter",
    ),
    ("**RPC.** They are the client and server of Python's experimental RPC module.", "*Rpc*"),
    (
        "**SQLite.** They would add a database engine to the library.",
        "*SqlDataset CreateSummaryDbWriter",
    ),
];

/// A pattern that fits this many ops stands for them on the page.
const LARGE_GROUP: usize = 4;

fn fits(pattern: &str, op: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == op };
    op.strip_prefix(head)
        .is_some_and(|rest| (0..=rest.len()).any(|skipped| fits(tail, &rest[skipped..])))
}

fn in_lines(items: &[impl std::borrow::Borrow<str>]) -> String {
    items.chunks(6).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n")
}

/// A paragraph for each reason, and one for the ops that have none.
fn explain(mut missing: Vec<&str>) -> String {
    let mut text = String::new();
    for (reason, patterns) in REASONS {
        let mut items = Vec::new();
        for pattern in patterns.split(' ') {
            let group: Vec<_> =
                missing.extract_if(.., |op| fits(pattern, op)).map(str::to_owned).collect();
            items.extend(if group.len() < LARGE_GROUP {
                group
            } else {
                vec![format!("`{pattern}` ({})", group.len())]
            });
        }
        if !items.is_empty() {
            text += &format!("\n{reason}\n{}\n", in_lines(&items));
        }
    }
    if !missing.is_empty() {
        text += &format!("\n**Not written yet.**\n{}\n", in_lines(&missing));
    }
    text
}

fn ops_of(tables: &[&[KernelDef]]) -> Vec<&'static str> {
    let mut ops: Vec<_> = tables.iter().copied().flatten().map(|def| def.op).collect();
    ops.sort_unstable();
    ops
}

/// Whether a model can hold it.
fn is_public(op: &&str) -> bool {
    OpDef::is_in_tensorflow(op) || addons::find(op).is_some()
}

#[test]
fn each_op_of_a_package_has_a_kernel() {
    let lacking = addons::ops().filter(|op| registry().kernel(op.name).is_none());
    assert_eq!(lacking.map(|op| op.name).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn each_kernel_has_a_signature_and_no_rival() {
    let ops: Vec<_> = FAMILIES.iter().flat_map(|(_, tables)| ops_of(tables)).collect();
    ops.iter().for_each(|op| assert!(OpDef::find(op).is_some(), "{op}"));
    assert_eq!(ops.len(), registry().kernels().count());
}

#[test]
fn each_reason_is_about_real_ops() {
    for pattern in REASONS.iter().flat_map(|(_, patterns)| patterns.split(' ')) {
        assert!(OpDef::all().any(|op| fits(pattern, op.name)), "{pattern}");
    }
}

#[test]
fn op_list_in_the_docs_is_current() {
    let names = OpDef::all().map(|op| op.name);
    let (present, missing): (Vec<_>, Vec<_>) =
        names.partition(|op| registry().kernel(op).is_some());
    let have = present.len();
    let lack = missing.len();
    let all = OpDef::all().len();
    let mut page = format!(
        "# Ops\n\n<!-- Generated from the kernel tables; see adding-an-op.md. -->\n\nThese {have} \
         of TensorFlow's {all} ops have a kernel. A graph with [any other op](#missing-ops) still \
         imports, and a\nrun that reaches one gives `TF_UNIMPLEMENTED`, naming the op and the \
         node. `ferroflow inspect MODEL` lists\nthe ops that a model lacks. The sections also list \
         the ops of [other packages](packages.md) that are built in.\n"
    );
    for (heading, tables) in FAMILIES {
        let ops: Vec<_> = ops_of(tables).into_iter().filter(is_public).collect();
        page += &format!("\n## {heading}\n\n{}\n", in_lines(&ops));
    }
    page += &format!(
        "\n## Missing ops\n\nThe other {lack}, by reason. A pattern stands for the missing ops \
         that fit it and are not counted\nearlier, and is followed by their number.\n{}",
        explain(missing)
    );
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/ops.md");
    if std::env::var_os("FERROFLOW_UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "run again with FERROFLOW_UPDATE_DOCS=1"
    );
}
