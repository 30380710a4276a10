//! Ops that write and read serialised `TensorProto` messages.

use ff_framework::{Kernel, KernelDef, NodeInfo, kernel, shapes};
use ff_kernels_common::serialize::{parse_tensor, serialize_listed, serialize_tensor};
use ff_tensor::{DType, Result, TString, Tensor, require};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("SerializeTensor", shapes::scalars, |_| {
        kernel(|cx| {
            // Strings are listed one by one here, and packed in a serialised sparse tensor.
            let bytes = match cx.input(0).dtype() {
                DType::String => serialize_listed(cx.input(0))?,
                _ => serialize_tensor(cx.input(0))?,
            };
            cx.set_output(0, Tensor::scalar(bytes)?)
        })
    }),
    KernelDef::new("ParseTensor", shapes::unknown, build_parse),
];

fn build_parse(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype: DType = node.attrs.get("out_type")?;
    kernel(move |cx| {
        cx.input(0).dims::<0>("serialized")?;
        let tensor = parse_tensor(cx.input(0).item::<TString>()?)?;
        require!(
            tensor.dtype() == dtype,
            "Type mismatch between parsed tensor ({}) and dtype ({dtype})",
            tensor.dtype()
        )?;
        cx.set_output(0, tensor)
    })
}
