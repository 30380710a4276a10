//! Compiles and runs the functions of a library, by name.

use std::sync::{Arc, OnceLock};

use ff_framework::{
    CPU_DEVICE_NAME, Cancellation, CpuDevice, Device, Effects, FuncRef, FunctionRunner,
    FunctionSnapshot, Meaning, Region, RunEnv,
};
use ff_graph::FunctionLibrary;
use ff_ir::tensorflow::lower_function;
use ff_ir::{Ir, ScalarFunction};
use ff_pool::fork::{self, RwLock};
use ff_pool::{FlushDenormals, ThreadPool};
use ff_proto::{FunctionDef, FunctionDefLibrary};
use ff_tensor::{DType, Result, Tensor, status};
use foldhash::HashMap;

use super::program::Program;
use super::target::{Settings, Target};
use crate::kernels::control::{fixed_handles, symbolic};
use crate::registry::registry;

/// The most calls that may be open at once, not counting inlined ones.
pub const MAX_CALL_DEPTH: usize = 4096;
/// A nested call that finds less stack than this left goes on in a new segment: the host chose its
/// threads' stacks.
const STACK_PER_CALL: usize = 256 << 10;
const STACK_SEGMENT: usize = 2 << 20;

/// Per device, by its address: a program holds handles to that device's variables.
type Programs = RwLock<HashMap<usize, HashMap<FuncRef, Arc<Program>>>>;

/// Compiles against one state of a function library. The devices that it runs on must outlive it.
pub struct Compiler {
    pub(crate) library: FunctionLibrary,
    settings: Settings,
    programs: Arc<Programs>,
    /// The gradient of each function that has been asked for, with the compiler whose library has
    /// it.
    gradients: RwLock<HashMap<FuncRef, Arc<(Compiler, FuncRef)>>>,
    /// By device, like the programs that they name.
    regions: RwLock<HashMap<usize, HashMap<FuncRef, Arc<Region>>>>,
    /// Another for the same library, which keeps none of this one's programs and weights alive.
    snapshot: OnceLock<Arc<Compiler>>,
}

impl Compiler {
    pub fn new(library: FunctionLibrary) -> Compiler {
        Compiler::with_settings(library, Settings::default())
    }

    /// A node runs on the one of `devices` that it asks for.
    pub fn with_devices(library: FunctionLibrary, devices: Vec<Arc<dyn Device>>) -> Compiler {
        Compiler::with_settings(library, Settings { devices, ..Settings::default() })
    }

    pub(crate) fn with_settings(library: FunctionLibrary, settings: Settings) -> Compiler {
        Compiler {
            library,
            settings,
            programs: Arc::default(),
            gradients: RwLock::default(),
            regions: RwLock::default(),
            snapshot: OnceLock::new(),
        }
    }

    /// For a library that has only gained functions, so that what has been compiled is still right.
    pub(crate) fn extended(&self, library: FunctionLibrary) -> Compiler {
        Compiler {
            programs: self.programs.clone(),
            ..Compiler::with_settings(library, self.settings.clone())
        }
    }

    fn detached(&self, optimizes: bool) -> Compiler {
        Compiler::with_settings(
            self.library.clone(),
            Settings { optimizes, precision: self.settings.precision, ..Settings::default() },
        )
    }

    pub(crate) fn target<'a>(&'a self, device: &'a dyn Device) -> Target<'a> {
        Target::new(&self.library, &self.settings, self, device)
    }

    /// The arguments have the right types.
    #[inline]
    pub(crate) fn run(
        &self,
        program: &Program,
        env: &RunEnv,
        args: Vec<Tensor>,
    ) -> Result<Vec<Tensor>> {
        program.run(&|| self.target(env.device), env, args)
    }

    fn gradient(&self, function: &FuncRef) -> Result<Arc<(Compiler, FuncRef)>> {
        if let Some(gradient) = self.gradients.read().get(function) {
            return Ok(gradient.clone());
        }
        let _deferral = fork::defer();
        let (library, gradient) = symbolic::differentiate(&self.library, function)?;
        let compiler = Compiler::with_settings(library, self.settings.clone());
        Ok(self
            .gradients
            .write()
            .entry(function.clone())
            .or_insert(Arc::new((compiler, gradient)))
            .clone())
    }

    pub(crate) fn program(&self, function: &FuncRef, device: &dyn Device) -> Result<Arc<Program>> {
        if let Some(program) =
            self.programs.read().get(&address(device)).and_then(|programs| programs.get(function))
        {
            return Ok(program.clone());
        }
        let _deferral = fork::defer();
        let mut ir = lower_function(function, &self.library, registry())?;
        for (arg, handle) in ir.args().zip(fixed_handles(function)?) {
            if [handle.dtype(), ir.fact(arg).dtype] == [DType::Resource; 2] && ir.uses(arg) > 0 {
                let constant = ir.add_constant(handle)?;
                ir.replace(arg, constant);
            }
        }
        ir.tidy()?;
        Ok(self.define(function, device, ir))
    }

    /// The first definition of a name stays.
    fn define(&self, function: &FuncRef, device: &dyn Device, ir: Ir) -> Arc<Program> {
        let program = Arc::new(Program::new(ir));
        let mut programs = self.programs.write();
        programs
            .entry(address(device))
            .or_default()
            .entry(function.clone())
            .or_insert(program)
            .clone()
    }

    /// Defines the functions that the result names.
    fn analyse(&self, function: &FuncRef, device: &dyn Device) -> Result<Region> {
        let _deferral = fork::defer();
        let ir = lower_function(function, &self.library, registry())?;
        let Some(scalar) = ScalarFunction::of(ir, &self.target(device)) else {
            return Ok(Region { meaning: Meaning::Other, elementwise: None });
        };
        let [elementwise, keys] = ["elementwise", "keys"].map(|form| FuncRef {
            name: function.name.clone(),
            attrs: function.attrs.clone().with("_form", form),
        });
        let define = |name: FuncRef, ir| {
            self.define(&name, device, ir);
            name
        };
        let (meaning, keys_ir) = scalar.meaning(&keys);
        keys_ir.map(|ir| define(keys, ir));
        Ok(Region { meaning, elementwise: scalar.elementwise().map(|ir| define(elementwise, ir)) })
    }
}

fn address(device: &dyn Device) -> usize {
    std::ptr::from_ref(device).addr()
}

impl FunctionRunner for Compiler {
    fn call(&self, function: &FuncRef, args: Vec<Tensor>, env: &RunEnv) -> Result<Vec<Tensor>> {
        if env.depth >= MAX_CALL_DEPTH {
            let name = &function.name;
            return Err(status!(
                ResourceExhausted,
                "calls nest over {MAX_CALL_DEPTH} deep, at the function '{name}'"
            ));
        }
        let call = || {
            if function.name == symbolic::OP {
                let (compiler, gradient) = &*self.gradient(function.attrs.get("f")?)?;
                return compiler.call(
                    gradient,
                    args,
                    &RunEnv { functions: compiler, depth: env.depth + 1, ..*env },
                );
            }
            let program = self.program(function, env.device)?;
            if let Some(mismatch) = program.find_mistyped(&args) {
                return Err(
                    mismatch.context(format_args!("calling the function '{}'", function.name))
                );
            }
            let mut results =
                self.run(&program, &RunEnv { depth: env.depth + 1, frame: (0, 0), ..*env }, args)?;
            if env.depth == 0 {
                program.detach(&mut results)?;
            }
            Ok(results)
        };
        if env.depth == 0 {
            call()
        } else {
            stacker::maybe_grow(STACK_PER_CALL, STACK_SEGMENT, call)
        }
    }

    fn definitions(&self) -> FunctionDefLibrary {
        self.library.to_proto()
    }

    fn definition(&self, name: &str) -> Option<Arc<FunctionDef>> {
        self.library.get(name).cloned()
    }

    fn effects(&self, function: &FuncRef) -> Effects {
        self.library.function_effects(function)
    }

    fn region(&self, function: &FuncRef, device: &dyn Device) -> Result<Arc<Region>> {
        let key = address(device);
        if let Some(known) = self.regions.read().get(&key).and_then(|known| known.get(function)) {
            return Ok(known.clone());
        }
        let region = Arc::new(self.analyse(function, device)?);
        self.regions.write().entry(key).or_default().insert(function.clone(), region.clone());
        Ok(region)
    }

    fn snapshot(&self) -> Option<Arc<dyn FunctionSnapshot>> {
        Some(self.snapshot.get_or_init(|| Arc::new(self.detached(self.settings.optimizes))).clone())
    }

    fn for_library(&self, functions: Vec<FunctionDef>) -> Result<Arc<dyn FunctionSnapshot>> {
        let mut library = FunctionLibrary::default();
        functions.into_iter().try_for_each(|function| library.add(function))?;
        Ok(Arc::new(Compiler { library, ..self.detached(self.settings.optimizes) }))
    }
}

impl FunctionSnapshot for Compiler {
    fn call_alone(&self, function: &FuncRef, args: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let _mode = FlushDenormals::new();
        let device = &CpuDevice::new(CPU_DEVICE_NAME, Arc::new(ThreadPool::new(1)), registry());
        // The device must outlive the compiler that has programs for it.
        let functions = &self.detached(false);
        functions.call(function, args, &RunEnv::new(device, functions, &Cancellation::default()))
    }
}
