//! Op signatures, attributes, shape inference, and the kernel and device interfaces.

#![forbid(unsafe_code)]

#[rustfmt::skip]
mod addon_table;
pub mod addons;
mod attr;
mod cancellation;
mod device;
mod device_name;
mod effects;
pub mod einsum;
mod inference;
mod kernel;
pub mod listeners;
mod node_state;
mod op_def;
mod op_effects;
mod op_lines;
mod op_notation;
#[rustfmt::skip]
mod op_table;
mod own_ops;
pub mod plugin;
mod plugin_step;
mod region;
mod registry;
mod rendezvous;
mod resource;
mod resource_address;
mod signature;
pub mod testing;
mod variable;
mod weight;
pub mod wire;

pub use attr::{AttrKind, AttrName, AttrValue, Attrs, FromAttr, FuncRef};
pub use cancellation::{Cancellation, Signal, Waiters};
pub use device::{CPU_DEVICE_NAME, CpuDevice, Device};
pub use device_name::{DeviceSpec, HOST_TASK, Location};
pub use effects::{Effects, Flow, Role};
pub use inference::{
    DynShapeFn, Fact, HandleFact, MAX_TRACKED_ELEMENTS, ShapeCtx, ShapeFn, shapes,
};
pub use kernel::{
    BuildFn, FunctionRunner, FunctionSnapshot, Kernel, KernelCtx, KernelDef, NodeInfo, RunEnv,
    kernel,
};
pub use node_state::{NodeState, NodeStates};
pub use op_def::{ArgDef, ArgType, AttrDef, Literal, OpDef};
pub use plugin_step::PluginStep;
pub use region::{Combiner, Meaning, Region};
pub use registry::Registry;
pub use rendezvous::{Arrival, Rendezvous, Transfer};
pub use resource::{ANONYMOUS_NAME, ResourceHandle, ResourceManager};
pub use resource_address::ResourceAddress;
pub use signature::{MAX_LIST_LENGTH, Port, Ports};
pub use variable::{Variable, VariableLock};
pub use weight::{Packed, Weight};

/// The GraphDef version of TensorFlow 2.19.
pub const GRAPH_DEF_VERSION: i32 = 2129;
