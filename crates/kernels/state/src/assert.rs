//! Ops that fail a run: Assert with a summary of some tensors, and Abort with a message.

use ff_framework::{Kernel, KernelDef, NodeInfo, kernel, shapes};
use ff_kernels_common::text::summary::summarize_start;
use ff_tensor::{Bool, Result, invalid, status};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("Abort", shapes::unknown, build_abort),
    KernelDef::new("Assert", shapes::unknown, build),
];

/// TensorFlow ends the process, which is not a library's to do.
fn build_abort(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let message = String::from_utf8_lossy(node.attrs.get("error_msg")?).into_owned();
    kernel(move |_| Err(status!(Aborted, "the graph asks to end the process: {message}")))
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let limit = usize::try_from(node.attrs.get::<i64>("summarize")?).unwrap_or(usize::MAX);
    kernel(move |cx| {
        cx.input(0).dims::<0>("the condition")?;
        if cx.input(0).item::<Bool>()?.get() {
            return Ok(());
        }
        let summaries =
            cx.inputs()[1..].iter().map(|data| Ok(format!("[{}]", summarize_start(data, limit)?)));
        Err(invalid!("assertion failed: {}", summaries.collect::<Result<Vec<_>>>()?.join(" ")))
    })
}
