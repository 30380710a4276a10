//! The functions of a context: those that were added, and those derived from them or from ops.

use std::sync::{Arc, OnceLock};

use ff_framework::{
    AttrValue, Attrs, Device, DeviceSpec, Effects, FuncRef, FunctionRunner, FunctionSnapshot,
    Location, OpDef, PluginStep, Region, RunEnv, wire,
};
use ff_graph::{FunctionLibrary, GRAPH_DEF_VERSION};
use ff_pool::fork::RwLock;
use ff_proto::{FunctionDef, FunctionDefLibrary, NodeDef};
use ff_tensor::{Result, Tensor, invalid, require};
use foldhash::HashMap;

use super::Handle;
use crate::compile::Compiler;

#[derive(Default)]
pub struct Functions(RwLock<State>);

#[derive(Default)]
struct State {
    library: FunctionLibrary,
    added: HashMap<String, Added>,
    /// Made at the first call after a change.
    compiler: OnceLock<Arc<Compiler>>,
    /// Has what was compiled before the latest functions were added, and no library.
    earlier: Option<Compiler>,
}

#[derive(Default)]
struct Added {
    /// As in TensorFlow, a function stays until it has been removed as often as it was added.
    times: usize,
    /// The names of its variants for packed inputs.
    variants: Vec<String>,
}

impl Functions {
    pub fn get(&self, name: &str) -> Option<Arc<FunctionDef>> {
        self.0.read().library.get(name).cloned()
    }

    pub fn library(&self) -> FunctionLibrary {
        self.0.read().library.clone()
    }

    fn compiler(&self) -> Arc<Compiler> {
        let state = self.0.read();
        let make = || match &state.earlier {
            Some(earlier) => earlier.extended(state.library.clone()),
            None => Compiler::new(state.library.clone()),
        };
        state.compiler.get_or_init(|| Arc::new(make())).clone()
    }

    /// Adds functions, and keeps the plans of the others.
    fn extend<R>(&self, extend: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.0.write();
        let compiler = state.compiler.take();
        if let Some(compiler) = &compiler {
            state.earlier = Some(compiler.extended(FunctionLibrary::default()));
        }
        let result = extend(&mut state);
        drop((state, compiler));
        result
    }

    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.0.write();
        let compiler = (state.compiler.take(), state.earlier.take());
        let result = change(&mut state);
        // Dropping kernels may call back into C, so the lock goes first.
        drop((state, compiler));
        result
    }

    pub fn forget_compiled(&self) {
        self.change(|_| {});
    }

    pub fn add(&self, def: FunctionDef) -> Result<()> {
        let name = def.signature.name.clone();
        require!(!name.is_empty(), "Invalid FunctionDef: it has no name")?;
        self.extend(|state| {
            state.library.add(def).map(|()| state.added.entry(name).or_default().times += 1)
        })
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        self.change(|State { library, added, .. }| match added.get_mut(name) {
            None => Err(invalid!("Tried to remove non-existent function '{name}'.")),
            Some(Added { times: times @ 2.., .. }) => {
                *times -= 1;
                Ok(())
            }
            Some(_) => {
                added
                    .remove(name)
                    .into_iter()
                    .flat_map(|gone| gone.variants)
                    .try_for_each(|each| library.remove(&each))?;
                library.remove(name)
            }
        })
    }

    /// The function of this name, which `make` defines the first time. It goes when the function
    /// `parent` does.
    fn derived(
        &self,
        name: String,
        parent: &str,
        make: impl FnOnce() -> Result<FunctionDef>,
    ) -> Result<Arc<FunctionDef>> {
        if let Some(def) = self.get(&name) {
            return Ok(def);
        }
        let mut def = make()?;
        def.signature.get_or_insert_default().name.clone_from(&name);
        self.extend(|state| {
            if !state.library.contains(&name) {
                state.library.add(def)?;
                if let Some(parent) = state.added.get_mut(parent) {
                    parent.variants.push(name.clone());
                }
            }
            state
                .library
                .get(&name)
                .cloned()
                .ok_or_else(|| invalid!("the function '{name}' was not added"))
        })
    }

    /// A function with the op's signature, whose body is the op.
    pub fn wrapping(&self, op: &OpDef) -> Result<Arc<FunctionDef>> {
        self.derived(format!("{}/wrapped", op.name), op.name, || {
            let placeholders: Attrs = op
                .attrs
                .iter()
                .map(|attr| (attr.name.into(), AttrValue::Placeholder(attr.name.into())))
                .collect();
            let node = NodeDef {
                name: op.name.into(),
                op: op.name.into(),
                input: op.inputs.iter().map(|arg| arg.name.into()).collect(),
                attr: wire::attrs_to_proto(&placeholders)?,
                ..NodeDef::default()
            };
            Ok(FunctionDef {
                signature: wire::op_def_to_proto(op)?.into(),
                node_def: vec![node],
                ret: op
                    .outputs
                    .iter()
                    .map(|arg| (arg.name.into(), format!("{}:{}", op.name, arg.name)))
                    .collect(),
                control_ret: [(op.name.into(), op.name.into())].into(),
                ..FunctionDef::default()
            })
        })
    }

    /// A variant of `def` that takes the parts of the packed `inputs` as further arguments, in
    /// order. Each node that names a device reads the part there; any other reads the original
    /// argument.
    pub fn unpacking(&self, def: &FunctionDef, inputs: &[Arc<Handle>]) -> Result<Arc<FunctionDef>> {
        let name = &def.signature.name;
        let args = &def.signature.input_arg;
        require!(
            args.len() == inputs.len(),
            "{name} takes {} arguments, got {} inputs",
            args.len(),
            inputs.len()
        )?;
        let locations = |input: &Arc<Handle>| {
            input.parts().into_iter().flatten().map(|part| part.location()).collect()
        };
        let layout: Vec<Vec<Location>> = inputs.iter().map(locations).collect();
        let layout_names: Vec<_> =
            layout.iter().map(|parts| ff_tensor::Dims(parts).to_string()).collect();
        self.derived(format!("{name}/packed{}", layout_names.concat()), name, || {
            let mut variant = def.clone();
            let part_name = |arg: &str, index: usize| format!("{arg}/part{index}");
            for (arg, parts) in args.iter().zip(&layout) {
                let part = |index| ff_proto::op_def::ArgDef {
                    name: part_name(&arg.name, index),
                    ..arg.clone()
                };
                variant
                    .signature
                    .get_or_insert_default()
                    .input_arg
                    .extend((0..parts.len()).map(part));
            }
            let packed: HashMap<_, _> = args.iter().map(|arg| &arg.name).zip(&layout).collect();
            for node in variant.node_def.iter_mut().filter(|node| !node.device.is_empty()) {
                let device = DeviceSpec::parse(&node.device)?;
                for input in &mut node.input {
                    let Some(parts) = packed.get(input).filter(|parts| !parts.is_empty()) else {
                        continue;
                    };
                    let missing = || {
                        invalid!(
                            "the packed input '{input}' has no part on {device}, for '{}'",
                            node.name
                        )
                    };
                    *input = part_name(
                        input,
                        parts.iter().position(|&part| device.matches(part)).ok_or_else(missing)?,
                    );
                }
            }
            Ok(variant)
        })
    }
}

impl FunctionRunner for Functions {
    fn call(&self, function: &FuncRef, args: Vec<Tensor>, env: &RunEnv) -> Result<Vec<Tensor>> {
        env.cancellation.check()?;
        let step = env.step.is_none().then(|| PluginStep::start(GRAPH_DEF_VERSION)).flatten();
        self.compiler().call(function, args, &RunEnv { step: env.step.or(step.as_deref()), ..*env })
    }

    fn definitions(&self) -> FunctionDefLibrary {
        self.library().to_proto()
    }

    fn definition(&self, name: &str) -> Option<Arc<FunctionDef>> {
        self.get(name)
    }

    fn effects(&self, function: &FuncRef) -> Effects {
        self.library().function_effects(function)
    }

    fn region(&self, function: &FuncRef, device: &dyn Device) -> Result<Arc<Region>> {
        self.compiler().region(function, device)
    }

    fn snapshot(&self) -> Option<Arc<dyn FunctionSnapshot>> {
        self.compiler().snapshot()
    }

    fn for_library(&self, functions: Vec<FunctionDef>) -> Result<Arc<dyn FunctionSnapshot>> {
        self.compiler().for_library(functions)
    }
}
