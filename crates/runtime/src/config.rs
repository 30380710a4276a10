//! The settings of a session or context that have an effect.

use std::num::NonZero;
use std::str::FromStr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ff_cuda::GpuOptions;
use ff_framework::{DeviceSpec, Location};
use ff_pool::ThreadPool;
use ff_pool::fork::Mutex;
use ff_proto::ConfigProto;
use ff_tensor::{Result, Status, invalid};

use crate::request::Master;

pub const MAX_CPU_DEVICES: i32 = 1024;
const MAX_THREADS: usize = 1024;

/// How a model's `float32` products are computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    /// In the model's own types.
    #[default]
    Full,
    /// In the fastest arithmetic that keeps about three digits of each layer's output.
    Fast,
}

impl FromStr for Precision {
    type Err = Status;

    fn from_str(name: &str) -> Result<Precision> {
        match &*name.trim().to_lowercase() {
            "" | "full" => Ok(Precision::Full),
            "fast" => Ok(Precision::Fast),
            _ => Err(invalid!("the precision must be \"full\" or \"fast\", not {name:?}")),
        }
    }
}

impl Precision {
    pub fn from_environment() -> Result<Precision> {
        const NAME: &str = "FERROFLOW_PRECISION";
        let parsed = std::env::var_os(NAME).unwrap_or_default().to_string_lossy().parse();
        parsed.map_err(|error: Status| error.context(NAME))
    }
}

#[derive(Clone, Debug)]
pub struct SessionConfig {
    /// How many threads may work on one op, counting the caller's. By default,
    /// `TF_NUM_INTRAOP_THREADS` or one per CPU.
    pub threads: Option<NonZero<usize>>,
    /// For each run that sets none of its own.
    pub timeout: Option<Duration>,
    /// On unless `FERROFLOW_OPTIMIZE` is 0.
    pub optimizes: bool,
    /// By default, `FERROFLOW_PRECISION`. If that means nothing, every run fails.
    pub precision: Result<Precision>,
    /// For graphs and ops that name no device: `FERROFLOW_DEVICE`, such as `CPU:0`. Without it,
    /// they take the first GPU if there is one.
    pub default_device: Option<String>,
    /// Whether a node that names a GPU may run on the CPU, for want of a kernel.
    pub allows_soft_placement: bool,
    /// There is no GPU if `FERROFLOW_GPU` is 0, and no TF32 unless `FERROFLOW_TF32` is 1 or the
    /// precision is fast.
    pub gpu: GpuOptions,
    /// Runs the session in a cluster, instead of this process.
    pub master: Option<Arc<dyn Master>>,
    /// The message that all this came from, for plugins to read.
    pub proto: Arc<ConfigProto>,
}

impl Default for SessionConfig {
    fn default() -> SessionConfig {
        let default_device = std::env::var("FERROFLOW_DEVICE").ok().filter(|name| !name.is_empty());
        let is_set = |name, to| std::env::var_os(name).is_some_and(|value| value == to);
        let gpu = GpuOptions {
            max_count: is_set("FERROFLOW_GPU", "0").then_some(0),
            allows_tf32: is_set("FERROFLOW_TF32", "1"),
            ..GpuOptions::default()
        };
        SessionConfig {
            threads: None,
            timeout: None,
            optimizes: optimizes_by_default(),
            precision: Precision::from_environment(),
            default_device,
            allows_soft_placement: false,
            gpu,
            master: None,
            proto: Arc::default(),
        }
    }
}

impl SessionConfig {
    /// The inter-op limit has no effect: independent branches share the threads of the ops.
    pub fn from_proto(config: &ConfigProto) -> SessionConfig {
        let defaults = SessionConfig::default();
        let gpu_count =
            config.device_count.get("GPU").map(|&count| usize::try_from(count).unwrap_or(0));
        SessionConfig {
            threads: usize::try_from(config.intra_op_parallelism_threads)
                .ok()
                .and_then(NonZero::new),
            timeout: timeout_from_millis(config.operation_timeout_in_ms),
            allows_soft_placement: config.allow_soft_placement,
            proto: Arc::new(config.clone()),
            gpu: GpuOptions {
                max_count: defaults.gpu.max_count.or(gpu_count),
                visible_list: config.gpu_options.visible_device_list.clone(),
                memory_fraction: config.gpu_options.per_process_gpu_memory_fraction,
                ..defaults.gpu
            },
            ..defaults
        }
    }

    pub(crate) fn gpu_options(&self) -> GpuOptions {
        let allows_tf32 = self.gpu.allows_tf32 || self.precision == Ok(Precision::Fast);
        GpuOptions { allows_tf32, ..self.gpu.clone() }
    }

    /// Sessions and contexts that want as many threads, on the same CPUs, share them, so that
    /// loading more models adds none.
    pub fn thread_pool(&self) -> Arc<ThreadPool> {
        static POOLS: Mutex<Vec<Weak<ThreadPool>>> = Mutex::new(Vec::new());
        let from_environment = || std::env::var("TF_NUM_INTRAOP_THREADS").ok()?.parse().ok();
        let threads = self
            .threads
            .or_else(from_environment)
            .or_else(|| std::thread::available_parallelism().ok());
        let threads = threads.map_or(1, NonZero::get).min(MAX_THREADS);
        let wanted = ThreadPool::new(threads).on_these_cpus();
        let mut pools = POOLS.lock();
        pools.retain(|pool| pool.strong_count() > 0);
        let shared = pools.iter().filter_map(Weak::upgrade).find(|pool| pool.is_like(&wanted));
        shared.unwrap_or_else(|| {
            let pool = Arc::new(wanted);
            pools.push(Arc::downgrade(&pool));
            pool
        })
    }
}

/// Where that runs which names no device.
#[derive(Clone, PartialEq)]
pub enum DefaultDevice {
    Cpu,
    /// The first GPU if it can be started, and otherwise the CPU.
    Best,
    /// It is an error if there is none such.
    Named(DeviceSpec),
}

impl DefaultDevice {
    pub fn of(config: &SessionConfig) -> Result<DefaultDevice> {
        let Some(name) = &config.default_device else {
            return Ok(if config.gpu.max_count == Some(0) { Self::Cpu } else { Self::Best });
        };
        let spec = DeviceSpec::parse(&format!("/device:{name}"));
        let spec = spec.map_err(|error| error.context("FERROFLOW_DEVICE"))?;
        Ok(if spec.matches(Location::host()) { Self::Cpu } else { Self::Named(spec) })
    }
}

pub fn missing_default(spec: &DeviceSpec) -> Status {
    let reason = ff_cuda::absence().map(|reason| format!(": {reason}")).unwrap_or_default();
    invalid!("FERROFLOW_DEVICE asks for {spec}, but there is no such device{reason}")
}

pub(crate) fn optimizes_by_default() -> bool {
    std::env::var_os("FERROFLOW_OPTIMIZE").is_none_or(|value| value != "0")
}

/// In TensorFlow's options, zero or less means no limit.
pub fn timeout_from_millis(millis: i64) -> Option<Duration> {
    (millis > 0).then(|| Duration::from_millis(millis.unsigned_abs()))
}
