//! Tensor lists: values in variant tensors, which ops change in place when nothing else holds them.

mod create;
mod encoding;
mod inference;
mod modify;
mod read;
pub mod value;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, kernel, shapes};
use ff_tensor::{DType, Result};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("EmptyTensorList", inference::created::<0>, |node| typed(node, create::empty)),
    KernelDef::new("TensorListConcat", inference::concat, read::build_concat),
    KernelDef::new("TensorListConcatLists", shapes::unchanged, |node| {
        typed(node, modify::concat_lists)
    }),
    KernelDef::new("TensorListConcatV2", inference::concat, read::build_concat),
    KernelDef::new("TensorListElementShape", inference::element_shape, read::build_element_shape),
    KernelDef::new("TensorListFromTensor", inference::created::<1>, |_| {
        kernel(create::from_tensor)
    }),
    KernelDef::new("TensorListGather", inference::gather, |node| typed(node, read::gather)),
    KernelDef::new("TensorListGetItem", inference::get_item, |node| typed(node, read::get_item)),
    KernelDef::new("TensorListLength", shapes::scalars, |_| kernel(read::length)),
    KernelDef::new("TensorListPopBack", inference::pop_back, |node| typed(node, modify::pop_back)),
    KernelDef::new("TensorListPushBack", inference::modified, |_| kernel(modify::push_back)),
    KernelDef::new("TensorListPushBackBatch", inference::push_back_batch, |_| {
        kernel(modify::push_back_batch)
    }),
    KernelDef::new("TensorListReserve", inference::created::<0>, |node| {
        typed(node, create::reserve)
    }),
    KernelDef::new("TensorListResize", inference::modified, |_| kernel(modify::resize)),
    KernelDef::new("TensorListScatter", inference::created::<2>, |_| kernel(create::scatter)),
    KernelDef::new("TensorListScatterIntoExistingList", inference::modified, |_| {
        kernel(modify::scatter)
    }),
    KernelDef::new("TensorListScatterV2", inference::created::<2>, |_| kernel(create::scatter)),
    KernelDef::new("TensorListSetItem", inference::modified, modify::build_set_item),
    KernelDef::new("TensorListSplit", inference::created::<1>, |_| kernel(create::split)),
    KernelDef::new("TensorListStack", inference::stack, read::build_stack),
];

/// A kernel that is told its `element_dtype`.
fn typed(
    node: &NodeInfo,
    compute: fn(&mut KernelCtx, DType) -> Result<()>,
) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("element_dtype")?;
    kernel(move |cx| compute(cx, dtype))
}
