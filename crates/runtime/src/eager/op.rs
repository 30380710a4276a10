//! An op that is being put together: what to run, its attributes and its inputs.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use ff_framework::{
    ArgDef, AttrKind, AttrName, AttrValue, Attrs, DeviceSpec, Fact, FuncRef, Location, OpDef, Port,
    ShapeCtx,
};
use ff_graph::Signature;
use ff_proto::FunctionDef;
use ff_tensor::{DType, Result, Status, invalid, require};
use smallvec::SmallVec;

use super::dispatch::check_inputs;
use super::{CancellationManager, Handle, Handles};
use crate::registry;

#[derive(Clone)]
pub(super) enum Target {
    Primitive(&'static OpDef),
    Function(Arc<FunctionDef>),
}

impl PartialEq for Target {
    #[inline]
    fn eq(&self, other: &Target) -> bool {
        match (self, other) {
            (Target::Primitive(a), Target::Primitive(b)) => std::ptr::eq(*a, *b),
            (Target::Function(a), Target::Function(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Eq for Target {}

impl Hash for Target {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Target::Primitive(op) => std::ptr::hash(*op, state),
            Target::Function(def) => Arc::as_ptr(def).hash(state),
        }
    }
}

/// Everything that decides which kernel an op runs, and so the key by which built kernels are
/// found.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Call {
    pub(super) target: Target,
    pub(super) attrs: Attrs,
    pub(super) device: Option<Box<DeviceSpec>>,
    /// The device of the first resource input, which overrides `device`.
    pub(super) pinned: Option<Location>,
}

impl Call {
    pub fn name(&self) -> &str {
        self.signature().name()
    }

    pub fn signature(&self) -> Signature<'_> {
        match &self.target {
            Target::Primitive(op) => Signature::Builtin(op),
            Target::Function(def) => Signature::Function(&def.signature),
        }
    }

    pub fn attrs(&self) -> &Attrs {
        &self.attrs
    }

    #[inline]
    pub fn primitive(&self) -> Option<&'static OpDef> {
        if let Target::Primitive(op) = self.target { Some(op) } else { None }
    }

    /// The device that was asked for.
    pub fn device(&self) -> Option<&DeviceSpec> {
        self.device.as_deref()
    }

    /// The name and the attributes, with defaults for those that are not set.
    pub fn describe(&self) -> Result<FuncRef> {
        let mut attrs = self.attrs.clone();
        for attr in self.primitive().map_or(&[][..], |op| op.attrs) {
            if let Some(default) = attr.default.filter(|_| !attrs.contains(attr.name)) {
                attrs.set(attr.name, default.to_value()?);
            }
        }
        Ok(FuncRef { name: self.name().into(), attrs })
    }

    /// The number of tensors in an input argument.
    pub fn input_length(&self, name: &str) -> Result<usize> {
        let attrs = self.describe()?.attrs;
        let range = self.primitive().map_or_else(
            || self.signature().input_range(name, &attrs),
            |op| op.input_range(name, &attrs),
        );
        Ok(range?.len())
    }

    pub fn output_length(&self, name: &str) -> Result<usize> {
        let attrs = self.describe()?.attrs;
        let range = self.primitive().map_or_else(
            || self.signature().output_range(name, &attrs),
            |op| op.output_range(name, &attrs),
        );
        Ok(range?.len())
    }

    /// The kind of an attribute, and whether it is a list.
    pub fn attr_kind(&self, name: &str) -> Result<(AttrKind, bool)> {
        match self.primitive() {
            Some(op) => op.attr(name).map(|attr| (attr.kind, attr.is_list)),
            None => matches!(name, "config_proto" | "executor_type")
                .then_some((AttrKind::String, false)),
        }
        .ok_or_else(|| {
            invalid!("Attribute '{name}' does not exist for the operation {}", self.name())
        })
    }
}

#[derive(Clone)]
pub struct Op {
    pub(super) call: Call,
    pub(super) inputs: Handles,
    /// The arguments still to be given, while inputs are known to line up with them.
    unfilled: &'static [ArgDef],
    /// Whether the next input that is added replaces all of `inputs`.
    has_spent_inputs: bool,
    /// A mistake in a call that had no way to report it.
    pub(super) mistake: Option<Status>,
    pub(super) cancellation: Option<Arc<CancellationManager>>,
}

impl Op {
    #[inline]
    pub(super) fn new(target: Target) -> Op {
        let call = Call { target, attrs: Attrs::new(), device: None, pinned: None };
        let unfilled = call.primitive().map_or(&[][..], |op| op.inputs);
        Op {
            call,
            inputs: Handles::new(),
            unfilled,
            has_spent_inputs: false,
            mistake: None,
            cancellation: None,
        }
    }

    /// Lets go of all that it holds but its own memory, for [`Context::reuse_op`]. A call of a
    /// function cannot, and gives false.
    ///
    /// [`Context::reuse_op`]: super::Context::reuse_op
    #[inline]
    pub fn vacate(&mut self) -> bool {
        let Op { call, inputs, unfilled: _, has_spent_inputs, mistake, cancellation } = self;
        let Call { target, attrs, device, pinned } = call;
        attrs.clear();
        inputs.clear();
        (*device, *pinned, *has_spent_inputs) = (None, None, false);
        (*mistake, *cancellation) = (None, None);
        matches!(target, Target::Primitive(_))
    }

    pub fn call(&self) -> &Call {
        &self.call
    }

    pub fn inputs(&self) -> &[Arc<Handle>] {
        &self.inputs
    }

    /// The device that was asked for, in its standard spelling; empty if none was.
    pub fn device(&self) -> String {
        self.call.device.as_ref().map(ToString::to_string).unwrap_or_default()
    }

    /// Asks for a device by a full or partial name. An empty name withdraws the request.
    pub fn set_device(&mut self, name: &str) -> Result<()> {
        self.call.device = Some(DeviceSpec::parse(name)?)
            .filter(|spec| *spec != DeviceSpec::default())
            .map(Box::new);
        Ok(())
    }

    pub fn set_cancellation(&mut self, manager: Arc<CancellationManager>) {
        self.cancellation = Some(manager);
    }

    pub fn cancellation(&self) -> Option<&Arc<CancellationManager>> {
        self.cancellation.as_ref()
    }

    /// Checks the attributes and the inputs against the signature, and returns the types of the
    /// outputs.
    pub fn check(&self) -> Result<Vec<DType>> {
        let signature = self.call.signature();
        let mut attrs = self.call.attrs.clone();
        signature.complete_attrs(&mut attrs)?;
        let types =
            |ports: Vec<Port>| ports.into_iter().map(Port::run_time_dtype).collect::<Vec<_>>();
        check_inputs(signature.name(), &types(signature.input_ports(&attrs)?), &self.inputs)?;
        signature.output_ports(&attrs).map(types)
    }

    /// Makes execution fail with this error, unless an earlier one is waiting.
    pub fn defer(&mut self, mistake: Status) {
        self.mistake.get_or_insert(mistake);
    }

    /// As in TensorFlow, an attribute keeps its first value, whether that was set or inferred.
    pub fn set_attr(&mut self, name: &str, value: AttrValue) {
        if !self.call.attrs.contains(name) {
            let declared = self.call.primitive().and_then(|op| op.attr(name));
            self.call.attrs.set(
                declared.map_or_else(|| AttrName::from(name.to_owned()), |attr| attr.name.into()),
                value,
            );
        }
    }

    /// Adds one tensor. Once a list is being filled this way, nothing more is inferred.
    #[inline]
    pub fn add_input(&mut self, input: Arc<Handle>) {
        self.drop_spent_inputs();
        self.unfilled = match self.unfilled {
            [arg, rest @ ..] if !arg.is_list() => {
                arg.infer_attrs(&[input.dtype()], &mut self.call.attrs);
                rest
            }
            _ => &[],
        };
        self.inputs.push(input);
    }

    /// Adds all tensors of a list argument.
    pub fn add_input_list(&mut self, inputs: Handles) -> Result<()> {
        self.drop_spent_inputs();
        if let [arg, rest @ ..] = self.unfilled {
            require!(
                arg.is_list(),
                "Invalid input list: the input '{}' of {} is one tensor",
                arg.name,
                self.call.name()
            )?;
            let dtypes: SmallVec<[DType; 16]> = inputs.iter().map(|input| input.dtype()).collect();
            arg.infer_attrs(&dtypes, &mut self.call.attrs);
            self.unfilled = rest;
        }
        self.inputs.extend(inputs);
        Ok(())
    }

    /// Makes the next input that is added the first argument.
    #[inline]
    pub(super) fn rewind(&mut self) {
        self.unfilled = self.call.primitive().map_or(&[][..], |op| op.inputs);
    }

    /// Leaves the op ready for new inputs.
    pub fn take_inputs(&mut self) -> Handles {
        self.rewind();
        std::mem::take(&mut self.inputs)
    }

    /// Leaves the op ready both to run again on the same inputs and to be given new ones.
    pub(super) fn spend_inputs(&mut self) {
        self.rewind();
        self.has_spent_inputs = true;
    }

    #[inline]
    fn drop_spent_inputs(&mut self) {
        if self.has_spent_inputs {
            self.has_spent_inputs = false;
            self.inputs.clear();
        }
    }

    /// Runs the op's shape function. Type attributes that are not set, and inputs of an unknown
    /// (`Invalid`) type, take a type that the signature allows.
    pub fn infer_shapes(&self, mut inputs: Vec<Fact>) -> Result<Vec<Fact>> {
        let name = self.call.name();
        let op = self.call.primitive().map_or_else(|| OpDef::named(name), Ok)?;
        let mut attrs = self.call.attrs.clone();
        let list_len = (inputs.len() + 1).saturating_sub(op.inputs.len());
        let mut dtypes = inputs.iter().map(|input| input.dtype);
        for arg in op.inputs {
            let count = arg.tensor_count(&attrs).unwrap_or(list_len);
            let given: Vec<DType> = dtypes.by_ref().take(count).collect();
            if !given.contains(&DType::Invalid) {
                arg.infer_attrs(&given, &mut attrs);
            } else if let Some(number) = arg.number_attr {
                attrs.set(number, count as i64);
            }
        }
        for attr in
            op.attrs.iter().filter(|attr| attr.kind == AttrKind::Type && attr.default.is_none())
        {
            if !attrs.contains(attr.name) {
                let dtype =
                    AttrValue::Type(attr.allowed_types.first().copied().unwrap_or(DType::F32));
                attrs.set(
                    attr.name,
                    if attr.is_list { AttrValue::List(vec![dtype; list_len]) } else { dtype },
                );
            }
        }
        op.complete_attrs(&mut attrs)?;
        let ports = op.input_ports(&attrs)?;
        require!(
            ports.len() == inputs.len(),
            "{name} expected {} inputs, got {}",
            ports.len(),
            inputs.len()
        )?;
        for (input, port) in inputs.iter_mut().zip(ports).filter(|(input, _)| input.value.is_none())
        {
            input.dtype = port.dtype;
        }
        let outputs = op.output_ports(&attrs)?.into_iter().map(|port| port.dtype);
        ShapeCtx::infer(
            registry().shape_fn(name),
            &attrs,
            &inputs.iter().collect::<Vec<_>>(),
            outputs,
        )
    }
}
