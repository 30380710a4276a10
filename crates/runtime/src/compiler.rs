//! What compiling needs besides the IR, and the runner for functions that are called by name.

use std::sync::Arc;

use ff_cuda::GpuDevice;
use ff_framework::{Device, FuncRef, FunctionRunner, RunEnv};
use ff_graph::FunctionLibrary;
use ff_tensor::{Result, Tensor, status};
use foldhash::HashMap;
use parking_lot::RwLock;

use crate::ir::{Ir, Source, lower};
use crate::plan::WeightCache;
use crate::program::Program;

/// The most calls that may be open at once, not counting inlined ones.
pub const MAX_CALL_DEPTH: usize = 4096;
/// A nested call that finds less stack than this left goes on in a new segment: the host chose its threads' stacks.
const STACK_PER_CALL: usize = 256 << 10;
const STACK_SEGMENT: usize = 2 << 20;

/// Compiles against one state of a function library.
pub struct Compiler {
    pub(crate) library: FunctionLibrary,
    pub(crate) weights: Arc<WeightCache>,
    /// Off, every node that a run needs is run as written.
    pub(crate) optimizes: bool,
    /// Per device, by its address: a program holds handles to that device's variables.
    programs: RwLock<HashMap<usize, HashMap<FuncRef, Arc<Program>>>>,
}

/// A compiler, and the device that it compiles for.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub compiler: &'a Compiler,
    pub device: &'a dyn Device,
}

impl Target<'_> {
    pub fn gpu(&self) -> Option<&GpuDevice> {
        GpuDevice::of(self.device)
    }
}

impl Compiler {
    /// Make a new one when the library changes. The devices that it runs on must outlive it.
    pub fn new(library: FunctionLibrary) -> Compiler {
        Compiler::with_options(library, Arc::default(), true)
    }

    pub(crate) fn with_options(library: FunctionLibrary, weights: Arc<WeightCache>, optimizes: bool) -> Compiler {
        Compiler { library, weights, optimizes, programs: RwLock::default() }
    }

    pub(crate) fn lower_function(&self, function: &FuncRef) -> Result<Ir> {
        lower(&Source::function(&*self.library.instantiate(function)?), &self.library)
    }

    fn program(&self, function: &FuncRef, device: &dyn Device) -> Result<Arc<Program>> {
        let device = std::ptr::from_ref(device).addr();
        if let Some(program) = self.programs.read().get(&device).and_then(|programs| programs.get(function)) {
            return Ok(program.clone());
        }
        let program = Arc::new(Program::new(self.lower_function(function)?));
        Ok(self.programs.write().entry(device).or_default().entry(function.clone()).or_insert(program).clone())
    }
}

impl FunctionRunner for Compiler {
    fn call(&self, function: &FuncRef, args: Vec<Tensor>, env: &RunEnv) -> Result<Vec<Tensor>> {
        if env.depth >= MAX_CALL_DEPTH {
            let name = &function.name;
            return Err(status!(ResourceExhausted, "calls nest over {MAX_CALL_DEPTH} deep, at the function '{name}'"));
        }
        let call = || {
            let program = self.program(function, env.device)?;
            if let Some(mismatch) = program.find_mistyped(&args) {
                return Err(mismatch.context(format_args!("calling the function '{}'", function.name)));
            }
            program.run(self, &RunEnv { depth: env.depth + 1, ..*env }, args)
        };
        if env.depth == 0 { call() } else { stacker::maybe_grow(STACK_PER_CALL, STACK_SEGMENT, call) }
    }
}
