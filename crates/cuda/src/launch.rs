//! Our own kernels: compiled for the card when first used, launched, and timed.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use ff_tensor::{Result, invalid};
use foldhash::HashMap;

use crate::api::{Driver, Handle, Outcome, Owned, fetch};
use crate::card::Stream;
use crate::compiler::Code;
use crate::kernel_cache;

/// The size of every block, as in `cu/prelude.cu`.
pub const THREADS: usize = 256;

/// A file of `cu/`, which defines the kernel `run`.
pub struct Source {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! source {
    ($name:literal) => {
        &$crate::launch::Source {
            name: $name,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/cu/", $name, ".cu")),
        }
    };
}
pub(crate) use source;

#[derive(Default)]
pub struct Functions {
    /// By the source's name, and then by the definitions that precede it.
    loaded: HashMap<&'static str, HashMap<String, Handle>>,
    /// By the whole text.
    compiling: HashMap<String, Arc<OnceLock<Result<Vec<u8>>>>>,
}

/// The arguments of a kernel, by address.
macro_rules! args {
    ($($value:expr),+ $(,)?) => {
        &mut [$(std::ptr::from_ref(&$value).cast_mut().cast::<std::ffi::c_void>()),+]
    };
}
pub(crate) use args;

/// A size as kernels take it. A larger one is left to the CPU.
pub fn narrow(size: usize) -> Result<i32> {
    i32::try_from(size).map_err(|_| invalid!("{size} is too large for a GPU kernel"))
}

impl Stream<'_> {
    /// Queues `blocks` blocks of a kernel.
    ///
    /// # Safety
    /// `args` suit the kernel's parameters, and make it touch only live tensors of this card.
    pub unsafe fn launch(
        &self,
        source: &Source,
        defines: &str,
        blocks: usize,
        args: &mut [*mut c_void],
    ) -> Result<()> {
        let function = self.function(source, defines)?;
        let blocks = narrow(blocks)? as u32;
        let threads = THREADS as u32;
        let args = args.as_mut_ptr();
        // SAFETY: the function is loaded in this card's context, and the caller vouches that `args`
        // suit it and make it touch only live tensors.
        Ok(unsafe {
            let (driver, stream, extra) = (self.driver, self.raw, null_mut());
            driver.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, args, extra)
        }?)
    }

    fn function(&self, source: &Source, defines: &str) -> Result<Handle> {
        let loaded = || self.functions.borrow().loaded.get(source.name)?.get(defines).copied();
        if let Some(function) = loaded() {
            return Ok(function);
        }
        self.expect_live("compile")?;
        let is_narrow = defines.contains("Half") || defines.contains("Bfloat16");
        let types = if is_narrow { include_str!("cu/narrow.cu") } else { "" };
        let text = [include_str!("cu/prelude.cu"), types, defines, source.text].join("\n");
        // Ops that are fused round as they do apart.
        let code = Code { text: &text, contracts: source.name != "map" };
        let recipe = self.card.toolkit.compiler.recipe(code, self.card.target);
        let cached = recipe.as_deref().and_then(kernel_cache::load);
        let function = match cached.and_then(|image| self.load(&image).ok()) {
            Some(function) => function,
            None => {
                let image = self.compile(code)?;
                if let Some(function) = loaded() {
                    return Ok(function);
                }
                let function = self.load(&image)?;
                recipe.inspect(|recipe| kernel_cache::store(recipe, &image));
                function
            }
        };
        let mut functions = self.functions.borrow_mut();
        functions.loaded.entry(source.name).or_default().insert(defines.into(), function);
        Ok(function)
    }

    /// Other threads have the card meanwhile. Those that want the same code wait for this result.
    fn compile(&self, code: Code) -> Result<Vec<u8>> {
        let card = self.card;
        let compile = || card.toolkit.compiler.compile(code, card.target);
        let job =
            self.functions.borrow_mut().compiling.entry(code.text.into()).or_default().clone();
        // SAFETY: the compiler needs no card, and kernels are launched with nothing borrowed.
        let image = unsafe { self.yielding(|| job.get_or_init(compile).clone()) };
        self.functions.borrow_mut().compiling.remove(code.text);
        image
    }

    fn load(&self, image: &[u8]) -> Result<Handle> {
        let driver = self.driver;
        // SAFETY: the context is current, and the image is a whole module.
        self.with_room(|| unsafe {
            let module = fetch(|out| driver.cuModuleLoadData(out, image.as_ptr()))?;
            Ok(fetch(|out| driver.cuModuleGetFunction(out, module, c"run".as_ptr()))?)
        })
    }

    /// The candidate with which `run` takes the card least time, of those with which it works.
    pub fn fastest<T>(&self, mut candidates: Vec<T>, run: impl Fn(&T) -> Result<()>) -> Result<T> {
        self.expect_live("time kernels")?;
        if candidates.len() == 1 {
            return Ok(candidates.remove(0));
        }
        // The first candidate is the plainest, so its failure says most.
        let mut failure = None;
        let timed = candidates.into_iter().filter_map(|candidate| {
            let time = self.time(|| run(&candidate));
            Some((time.map_err(|error| _ = failure.get_or_insert(error)).ok()?, candidate))
        });
        let best = timed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate);
        best.ok_or_else(|| failure.unwrap_or_else(|| invalid!("the GPU cannot compute this")))
    }

    /// The time of one run, in milliseconds.
    fn time(&self, run: impl Fn() -> Result<()>) -> Result<f32> {
        /// Work that is shorter is repeated, or its launch would hide its differences.
        const SHORT: f32 = 0.05;
        const REPEATS: u8 = 8;
        run()?;
        let once = self.least_time(&run)?;
        if once >= SHORT {
            return Ok(once);
        }
        Ok(self.least_time(|| (0..REPEATS).try_for_each(|_| run()))? / f32::from(REPEATS))
    }

    /// The least of a few times. Replaying the work, where that is possible, keeps the host's share
    /// out of them.
    fn least_time(&self, run: impl Fn() -> Result<()>) -> Result<f32> {
        const TRIES: usize = 3;
        let driver = self.driver;
        let graph = self.may_capture().then(|| self.capture(&run).ok()).flatten();
        // SAFETY: the context is current, and the events and `run`'s tensors outlive their use.
        unsafe {
            let create = |out| driver.cuEventCreate(out, 0);
            let event = |_| Owned::new(driver, create, Driver::cuEventDestroy_v2);
            let marks = (0..=TRIES).map(event).collect::<Outcome<Vec<_>>>()?;
            for mark in &marks {
                graph.as_ref().map_or_else(&run, |(graph, ())| graph.launch(self))?;
                driver.cuEventRecord(mark.raw, self.raw)?;
            }
            self.wait()?;
            marks.windows(2).try_fold(f32::INFINITY, |least, pair| {
                let [start, end] = [pair[0].raw, pair[1].raw];
                // The second version came with CUDA 12.8.
                let time = fetch(|out| match driver.cuEventElapsedTime_v2(out, start, end) {
                    Err(failure) if failure.is_missing() => {
                        driver.cuEventElapsedTime(out, start, end)
                    }
                    outcome => outcome,
                });
                Ok(least.min(time?))
            })
        }
    }
}
