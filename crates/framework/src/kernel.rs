//! The one interface behind eager ops, graph nodes and fused steps: build once from attributes,
//! compute many times.

use std::sync::Arc;

use ff_pool::ThreadPool;
use ff_proto::FunctionDef;
use ff_tensor::{DType, DTypeSet, Result, Tensor, status};

use crate::{
    Attrs, Cancellation, Device, Effects, FuncRef, NodeStates, OpDef, PluginStep, Region, Registry,
    Rendezvous, ShapeFn,
};

/// May be computed from several threads at once. Whoever calls it has flushed denormals.
pub trait Kernel: std::any::Any + Send + Sync {
    /// The number and types of the inputs suit the op's signature. Their shapes and values are
    /// unchecked.
    fn compute(&self, cx: &mut KernelCtx) -> Result<()>;

    /// The only output, if the inputs are so small that a call would take longer than the work. A
    /// kernel that gives one has no state. `None` leaves the inputs to [`compute`](Self::compute),
    /// and so any error.
    fn compute_small(&self, _inputs: &[&Tensor]) -> Option<Tensor> {
        None
    }

    /// The type that it multiplies in, for profiles, if that may be another than its result's.
    fn arithmetic(&self) -> Option<&'static str> {
        None
    }
}

/// A kernel from a function, or from a closure that has captured the attributes.
pub fn kernel(
    compute: impl Fn(&mut KernelCtx) -> Result<()> + Send + Sync + 'static,
) -> Result<Box<dyn Kernel>> {
    struct Function<F>(F);
    impl<F: Fn(&mut KernelCtx) -> Result<()> + Send + Sync + 'static> Kernel for Function<F> {
        fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
            self.0(cx)
        }
    }
    Ok(Box::new(Function(compute)))
}

/// What a kernel is built from.
#[derive(Clone, Copy)]
pub struct NodeInfo<'a> {
    /// The node's name, or the op's when it runs eagerly.
    pub name: &'a str,
    /// Tells the node from others of its name: the calls that lead to it, each ended by
    /// [`NodeInfo::CALL_END`].
    pub scope: &'a str,
    pub op: &'static OpDef,
    /// Checked against the signature, with defaults added.
    pub attrs: &'a Attrs,
    /// An eager op has one kernel, whereas a node has one in each plan.
    pub is_eager: bool,
    /// Set by [`Registry::instantiate`].
    pub registry: Option<&'static Registry>,
}

impl<'a> NodeInfo<'a> {
    /// No node's name has it.
    pub const CALL_END: char = '|';

    /// TensorFlow inlines the calls within a function, and so their nodes' names gain a prefix.
    pub fn inlined_name(&self) -> String {
        let inner_calls = self.scope.split_once(NodeInfo::CALL_END).map_or("", |(_, inner)| inner);
        format!("{inner_calls}{}", self.name)
    }

    /// Where the kernel finds the other ops that it is made of.
    pub fn registry(&self) -> Result<&'static Registry> {
        self.registry.ok_or_else(|| {
            status!(Internal, "the kernel of {} must be built by a registry", self.op.name)
        })
    }

    pub fn node(name: &'a str, op: &'static OpDef, attrs: &'a Attrs) -> NodeInfo<'a> {
        NodeInfo { name, scope: "", op, attrs, is_eager: false, registry: None }
    }

    pub fn eager(op: &'static OpDef, attrs: &'a Attrs) -> NodeInfo<'a> {
        NodeInfo { name: op.name, scope: "", op, attrs, is_eager: true, registry: None }
    }
}

pub type BuildFn = fn(&NodeInfo) -> Result<Box<dyn Kernel>>;

/// One line of a kernel table: how an op's shapes are inferred and how it runs on the CPU.
pub struct KernelDef {
    pub op: &'static str,
    pub shape: ShapeFn,
    pub build: BuildFn,
    /// The types that the kernel takes, per type attribute, where that is fewer than the signature
    /// allows.
    pub constraints: &'static [(&'static str, DTypeSet)],
}

impl KernelDef {
    pub const fn new(op: &'static str, shape: ShapeFn, build: BuildFn) -> KernelDef {
        KernelDef { op, shape, build, constraints: &[] }
    }

    pub const fn only(self, constraints: &'static [(&'static str, DTypeSet)]) -> KernelDef {
        KernelDef { constraints, ..self }
    }

    /// Builds the kernel, if it takes the node's types.
    pub fn instantiate(&self, node: &NodeInfo) -> Result<Box<dyn Kernel>> {
        self.check_types(node.attrs)?;
        (self.build)(node)
    }

    /// `NotFound` if the attributes name types that the kernel does not take.
    pub fn check_types(&self, attrs: &Attrs) -> Result<()> {
        for &(attr, allowed) in self.constraints {
            let dtype: DType = attrs.get(attr)?;
            if !allowed.contains(dtype) {
                let op = self.op;
                return Err(status!(
                    NotFound,
                    "No registered '{op}' OpKernel for CPU devices with {attr}={dtype}"
                ));
            }
        }
        Ok(())
    }
}

/// Runs the functions of a graph or context by name.
pub trait FunctionRunner: Sync {
    fn call(&self, function: &FuncRef, args: Vec<Tensor>, env: &RunEnv) -> Result<Vec<Tensor>>;

    /// The functions that can be called, for plugins to read.
    fn definitions(&self) -> ff_proto::FunctionDefLibrary {
        ff_proto::FunctionDefLibrary::default()
    }

    /// What the name stands for now.
    fn definition(&self, _name: &str) -> Option<Arc<FunctionDef>> {
        None
    }

    /// With those of all that it can call.
    fn effects(&self, _function: &FuncRef) -> Effects {
        Effects::NONE
    }

    /// What a function of scalars computes.
    fn region(&self, _function: &FuncRef, _device: &dyn Device) -> Result<Arc<Region>> {
        Ok(Arc::new(Region { meaning: crate::Meaning::Other, elementwise: None }))
    }

    /// The functions as they are now, for a value that may outlive them.
    fn snapshot(&self) -> Option<Arc<dyn FunctionSnapshot>> {
        None
    }

    /// A runner like this one for the functions of a graph that an op was given.
    fn for_library(&self, _functions: Vec<FunctionDef>) -> Result<Arc<dyn FunctionSnapshot>> {
        Err(status!(Unimplemented, "functions cannot be defined here"))
    }
}

/// Functions that stay, whatever becomes of their graph or context.
pub trait FunctionSnapshot: FunctionRunner + Send {
    /// Calls a function outside any op, on a device of its own: it shares only the resources among
    /// its arguments.
    fn call_alone(&self, function: &FuncRef, args: Vec<Tensor>) -> Result<Vec<Tensor>>;
}

/// What the kernels of one run share.
#[derive(Clone, Copy)]
pub struct RunEnv<'a> {
    pub device: &'a dyn Device,
    pub functions: &'a dyn FunctionRunner,
    pub cancellation: &'a Cancellation<'a>,
    /// How many function calls enclose this run.
    pub depth: usize,
    /// The device's, unless an eager function or an iterator is running.
    pub node_states: &'a NodeStates,
    /// `None` for a lone eager op, and in a process without plugins.
    pub step: Option<&'a PluginStep>,
    /// In a part of a cluster's step. Otherwise transfers meet among the device's shared resources.
    pub rendezvous: Option<&'a dyn Rendezvous>,
    /// The id of the enclosing loop frame, and its iteration, as in
    /// [`Transfer::frame`](crate::Transfer::frame).
    pub frame: (u64, usize),
}

impl<'a> RunEnv<'a> {
    #[inline]
    pub fn new(
        device: &'a dyn Device,
        functions: &'a dyn FunctionRunner,
        cancellation: &'a Cancellation<'a>,
    ) -> RunEnv<'a> {
        let node_states = device.resources().node_states();
        RunEnv {
            device,
            functions,
            cancellation,
            depth: 0,
            node_states,
            step: None,
            rendezvous: None,
            frame: (0, 0),
        }
    }
}

/// The inputs and outputs of one computation.
pub struct KernelCtx<'a> {
    pub env: &'a RunEnv<'a>,
    inputs: &'a mut [Tensor],
    outputs: &'a mut [Option<Tensor>],
}

impl<'a> KernelCtx<'a> {
    /// A caller that moves in its last reference to an input lets the kernel reuse the buffer.
    #[inline]
    pub fn new(
        env: &'a RunEnv<'a>,
        inputs: &'a mut [Tensor],
        outputs: &'a mut [Option<Tensor>],
    ) -> KernelCtx<'a> {
        KernelCtx { env, inputs, outputs }
    }

    #[inline]
    pub fn pool(&self) -> &'a ThreadPool {
        self.env.device.pool()
    }

    #[inline]
    pub fn inputs(&self) -> &[Tensor] {
        self.inputs
    }

    #[inline]
    pub fn inputs_mut(&mut self) -> &mut [Tensor] {
        self.inputs
    }

    #[inline]
    pub fn input(&self, index: usize) -> &Tensor {
        &self.inputs[index]
    }

    /// Moves an input out. If it `is_exclusive`, it can become an output without a copy.
    #[inline]
    pub fn take_input(&mut self, index: usize) -> Tensor {
        std::mem::take(&mut self.inputs[index])
    }

    #[inline]
    pub fn output_count(&self) -> usize {
        self.outputs.len()
    }

    #[inline]
    pub fn set_output(&mut self, index: usize, value: Tensor) -> Result<()> {
        *self
            .outputs
            .get_mut(index)
            .ok_or_else(|| status!(Internal, "the op has no output {index}"))? = Some(value);
        Ok(())
    }

    /// Sets every output, in order.
    pub fn set_outputs(&mut self, values: impl IntoIterator<Item = Tensor>) -> Result<()> {
        values.into_iter().enumerate().try_for_each(|(index, value)| self.set_output(index, value))
    }
}
