//! The ops and kernels that plugins add to the built-in tables. They stay registered until the
//! process ends.
//!
//! A process without plugins never takes this module's lock.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use ff_pool::fork::{RwLock, RwLockReadGuard};
use ff_tensor::{Result, Status, require, status};

use crate::{
    AttrName, AttrValue, Attrs, CpuDevice, DynShapeFn, Kernel, KernelDef, NodeInfo, OpDef, wire,
};

/// Ends the name of an [`alias`]. No op's name has a space.
const ALIAS_SUFFIX: &str = " of a plugin";

pub struct PluginOp {
    pub def: OpDef,
    /// What to use instead, if the op is deprecated.
    pub deprecation: String,
    pub shape: Box<DynShapeFn>,
}

pub type PluginBuildFn =
    dyn Fn(&ff_proto::KernelDef, &NodeInfo, &CpuDevice) -> Result<Box<dyn Kernel>> + Send + Sync;

pub struct PluginKernel {
    pub def: ff_proto::KernelDef,
    /// Whether it finishes by a callback, and so may wait for another op.
    pub is_asynchronous: bool,
    /// For each constrained attribute, the list of its allowed values.
    constraints: Vec<(String, AttrValue)>,
    build: Box<PluginBuildFn>,
}

struct Tables {
    ops: BTreeMap<&'static str, &'static PluginOp>,
    kernels: BTreeMap<&'static str, Vec<&'static PluginKernel>>,
    aliases: BTreeMap<&'static str, &'static OpDef>,
}

static TABLES: RwLock<Tables> = RwLock::new(Tables {
    ops: BTreeMap::new(),
    kernels: BTreeMap::new(),
    aliases: BTreeMap::new(),
});
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// Whether any op or kernel has been registered.
#[inline]
pub fn is_in_use() -> bool {
    IS_IN_USE.load(Ordering::Acquire)
}

fn tables() -> Option<RwLockReadGuard<'static, Tables>> {
    is_in_use().then(|| TABLES.read())
}

/// `AlreadyExists` if the name is taken.
pub fn register_op(op: PluginOp) -> Result<&'static OpDef> {
    let name = op.def.name;
    let mut tables = TABLES.write();
    if tables.ops.contains_key(name)
        || OpDef::is_in_tensorflow(name)
        || crate::addons::find(name).is_some()
    {
        return Err(status!(AlreadyExists, "Op with name {name} is already registered"));
    }
    let op = &*Box::leak(Box::new(op));
    tables.ops.insert(name, op);
    IS_IN_USE.store(true, Ordering::Release);
    Ok(&op.def)
}

/// The op need not be registered yet.
pub fn register_kernel(
    def: ff_proto::KernelDef,
    is_asynchronous: bool,
    build: Box<PluginBuildFn>,
) -> Result<()> {
    let constraints = def.constraint.iter().map(|each| wire::attr_from_proto(&each.allowed_values));
    let names = def.constraint.iter().map(|each| each.name.clone());
    let constraints = names.zip(constraints.collect::<Result<Vec<_>>>()?).collect();
    let kernel = &*Box::leak(Box::new(PluginKernel { def, is_asynchronous, constraints, build }));
    TABLES.write().kernels.entry(&kernel.def.op).or_default().push(kernel);
    IS_IN_USE.store(true, Ordering::Release);
    Ok(())
}

pub fn op(name: &str) -> Option<&'static PluginOp> {
    tables()?.ops.get(name).copied()
}

/// Sorted by name.
pub fn ops() -> Vec<&'static OpDef> {
    tables().map(|tables| tables.ops.values().map(|&op| &op.def).collect()).unwrap_or_default()
}

pub fn kernels() -> Vec<&'static PluginKernel> {
    tables().map(|tables| tables.kernels.values().flatten().copied().collect()).unwrap_or_default()
}

/// Those of an op or of its alias, for any device.
pub fn kernels_of(op: &str) -> Vec<&'static PluginKernel> {
    tables()
        .and_then(|tables| tables.kernels.get(op.trim_end_matches(ALIAS_SUFFIX)).cloned())
        .unwrap_or_default()
}

impl PluginKernel {
    fn suits(&self, attrs: &Attrs) -> bool {
        let allows = |(name, allowed): &(String, AttrValue)| {
            attrs.value(name).is_some_and(|value| {
                value.items().iter().all(|item| allowed.items().contains(item))
            })
        };
        self.def.label == attrs.get::<&str>("_kernel").unwrap_or_default()
            && self.constraints.iter().all(allows)
    }
}

/// The plugin's kernel that serves these attributes on a type of device. The highest priority wins;
/// the `built_in` kernel has priority 0 and loses a tie.
pub fn select(
    op: &str,
    attrs: &Attrs,
    device_type: &str,
    built_in: Option<&KernelDef>,
) -> Result<Option<&'static PluginKernel>> {
    let mut rivals = kernels_of(op);
    rivals.retain(|kernel| kernel.suits(attrs));
    let has_built_in =
        !rivals.is_empty() && built_in.is_some_and(|def| def.check_types(attrs).is_ok());
    let has_own = has_built_in || rivals.iter().any(|kernel| kernel.def.device_type == device_type);
    rivals.retain(|kernel| kernel.def.device_type == if has_own { device_type } else { "DEFAULT" });
    let best =
        rivals.iter().map(|kernel| kernel.def.priority).chain(has_built_in.then_some(0)).max();
    rivals.retain(|kernel| Some(kernel.def.priority) == best);
    require!(
        rivals.len() <= 1,
        "Multiple OpKernel registrations match '{op}' at the same priority"
    )?;
    Ok(rivals.pop())
}

/// The signature of a built-in op under a name that nothing knows, so that no rewrite or device
/// takes the place of the plugin's kernel. A plugin's own op needs none, and is returned as it is.
pub fn alias(op: &'static OpDef) -> &'static OpDef {
    if self::op(op.name).is_some() {
        return op;
    }
    let renamed = || {
        &*Box::leak(Box::new(OpDef { name: format!("{}{ALIAS_SUFFIX}", op.name).leak(), ..*op }))
    };
    TABLES.write().aliases.entry(op.name).or_insert_with(renamed)
}

/// The kernel for a node, unless that is for the built-in tables to give or refuse.
pub(crate) fn create_kernel(
    node: &NodeInfo,
    device: &CpuDevice,
    built_in: Option<&KernelDef>,
) -> Result<Option<Box<dyn Kernel>>> {
    if !is_in_use() {
        return Ok(None);
    }
    let op = node.op.name.strip_suffix(ALIAS_SUFFIX).map_or(Ok(node.op), OpDef::named)?;
    match select(op.name, node.attrs, "CPU", built_in)? {
        Some(kernel) => (kernel.build)(&kernel.def, &NodeInfo { op, ..*node }, device).map(Some),
        None if self::op(op.name).is_some() => Err(no_kernel(op.name, node.attrs, "CPU")),
        None => Ok(None),
    }
}

/// The error for types that no kernel takes.
pub fn no_kernel(op: &str, attrs: &Attrs, device_type: &str) -> Status {
    let describe = |(name, value): (&AttrName, &AttrValue)| match value {
        AttrValue::Type(dtype) => Some(format!(" {name}={dtype}")),
        _ => None,
    };
    let types: String = attrs.iter().filter_map(describe).collect();
    let with = if types.is_empty() { "" } else { " with" };
    status!(NotFound, "No registered '{op}' OpKernel for {device_type} devices{with}{types}")
}
