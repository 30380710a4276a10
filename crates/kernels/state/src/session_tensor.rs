//! Tensors that a session keeps from one run to another, under handles that it gives out.

use ff_framework::{
    Kernel, KernelCtx, KernelDef, NodeInfo, ResourceHandle, ResourceManager, ShapeFn, kernel,
    shapes,
};
use ff_pool::fork::Mutex;
use ff_tensor::{DType, Result, Status, TString, Tensor, invalid, require, status};
use foldhash::HashMap;

/// That of the resource handles that stand for kept tensors.
pub const CONTAINER: &str = "TensorHandle";
const SCALAR_HANDLE: ShapeFn = |c| c.input(0).with_rank(0).map(drop);

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("DeleteSessionTensor", SCALAR_HANDLE, |_| kernel(delete)),
    KernelDef::new("GetSessionHandle", shapes::scalars, build_keep),
    KernelDef::new("GetSessionHandleV2", shapes::scalars, build_keep),
    KernelDef::new("GetSessionTensor", SCALAR_HANDLE, build_get),
];

#[derive(Default)]
struct Store {
    tensors: HashMap<Vec<u8>, Tensor>,
    handles_given: u64,
}

fn with_store<R>(
    resources: &ResourceManager,
    action: impl FnOnce(&mut Store) -> Result<R>,
) -> Result<R> {
    let store = resources.named(CONTAINER, "_store", Mutex::<Store>::default)?;
    action(&mut ResourceHandle::of(&store)?.get::<Mutex<Store>>()?.lock())
}

/// Programs split a handle at its semicolons to find the device. The second version's is the name
/// of a resource.
fn build_keep(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    if node.is_eager {
        return Err(status!(FailedPrecondition, "{} needs a session", node.op.name));
    }
    let name = node.name.to_owned();
    let is_resource = node.op.name.ends_with("V2");
    kernel(move |cx| {
        let value = cx.take_input(0).seal()?;
        let handle = with_store(cx.env.device.resources(), |store| {
            let handle = format!("{name};{};{}", store.handles_given, cx.env.device.name());
            store.handles_given += 1;
            store.tensors.insert(handle.clone().into(), value);
            Ok(handle)
        })?;
        let handle = match is_resource {
            true => cx.env.device.resources().unlisted(CONTAINER, &handle, ())?,
            false => Tensor::scalar(TString::new(handle.as_bytes())?)?,
        };
        cx.set_output(0, handle)
    })
}

fn handle<'a>(cx: &'a KernelCtx) -> Result<&'a [u8]> {
    cx.input(0).item::<TString>().map(TString::as_bytes)
}

fn missing(handle: &[u8]) -> Status {
    invalid!("The tensor with handle '{}' is not in the session store.", handle.escape_ascii())
}

/// The tensor that is kept under a handle.
pub fn find(resources: &ResourceManager, handle: &[u8]) -> Result<Tensor> {
    with_store(resources, |store| store.tensors.get(handle).cloned().ok_or_else(|| missing(handle)))
}

fn build_get(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let wanted: DType = node.attrs.get("dtype")?;
    kernel(move |cx| {
        let value = find(cx.env.device.resources(), handle(cx)?)?;
        require!(
            value.dtype() == wanted,
            "the session's tensor is a {}, not a {wanted}",
            value.dtype()
        )?;
        cx.set_output(0, value)
    })
}

fn delete(cx: &mut KernelCtx) -> Result<()> {
    let handle = handle(cx)?;
    with_store(cx.env.device.resources(), |store| {
        store.tensors.remove(handle).map(drop).ok_or_else(|| missing(handle))
    })
}
