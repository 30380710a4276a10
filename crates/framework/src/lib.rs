//! Op signatures, attributes, shape inference, and the kernel and device interfaces.

#![forbid(unsafe_code)]

mod attr;
mod cancellation;
mod device;
mod inference;
mod kernel;
pub mod listeners;
mod op_def;
mod op_notation;
#[rustfmt::skip]
mod op_table;
pub mod plugin;
mod registry;
mod resource;
mod signature;
pub mod testing;
mod variable;
pub mod wire;

pub use attr::{AttrKind, AttrName, AttrValue, Attrs, FromAttr, FuncRef};
pub use cancellation::Cancellation;
pub use device::{CPU_DEVICE_NAME, CpuDevice, Device};
pub use inference::{DynShapeFn, Fact, HandleFact, MAX_TRACKED_ELEMENTS, ShapeCtx, ShapeFn, shapes};
pub use kernel::{BuildFn, FunctionRunner, Kernel, KernelCtx, KernelDef, NodeInfo, RunEnv, kernel};
pub use op_def::{ArgDef, ArgType, AttrDef, Literal, OpDef};
pub use registry::Registry;
pub use resource::{ANONYMOUS_NAME, ResourceHandle, ResourceManager};
pub use signature::{MAX_LIST_LENGTH, Port, Ports};
pub use variable::{STAND_IN_ORDINAL, Variable, VariableLock, is_stand_in};
