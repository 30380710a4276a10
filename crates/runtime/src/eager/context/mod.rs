//! The devices, functions, built kernels and settings that eager ops share.

mod cluster;
mod execute;
mod gpus;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use ff_cuda::GpuOptions;
use ff_framework::{
    CpuDevice, Device, DeviceSpec, HOST_TASK, Location, OpDef, ResourceManager, addons,
};
use ff_pool::ThreadPool;
use ff_pool::fork::{Mutex, RwLock};
use ff_proto::{ConfigProto, FunctionDef, RunMetadata};
use ff_tensor::{DType, Result, Tensor, invalid, require, status};

use super::dispatch::Dispatch;
use super::executor::Task;
use super::functions::Functions;
use super::kernel_cache::KernelCache;
use super::op::Target;
use super::per_thread::ThreadStates;
use super::placement::{Devices, Placed};
use super::trace::{Span, Trace};
use super::{Cluster, CustomDevice, CustomTensor, Executor, Handle, Op, PlacementPolicy};
use crate::config::{DefaultDevice, MAX_CPU_DEVICES, SessionConfig};
use crate::registry::registry;

#[derive(Clone, Default)]
pub struct ContextOptions {
    pub config: ConfigProto,
    pub is_async: bool,
    pub policy: PlacementPolicy,
}

/// Clones are the same context.
#[derive(Clone)]
pub struct Context(Arc<State>);

struct State {
    /// Serves the threads that have not set their own.
    executor: Arc<Executor>,
    policy: PlacementPolicy,
    thread_states: ThreadStates,
    kernels: Mutex<KernelCache>,
    /// Counts evictions, so that a kernel built before one is not cached after it.
    generation: AtomicU64,
    pool: Arc<ThreadPool>,
    config: Arc<ConfigProto>,
    shared_resources: Arc<ResourceManager>,
    devices: RwLock<Devices>,
    gpu_options: GpuOptions,
    default_device: DefaultDevice,
    /// The outcome of adding the GPUs, which waits until one is wanted or listed.
    gpus_added: OnceLock<Result<()>>,
    functions: Arc<Functions>,
    trace: Arc<Trace>,
    steps: Mutex<Vec<Option<Span>>>,
    cluster: RwLock<Option<Arc<dyn Cluster>>>,
    has_cluster: AtomicBool,
    has_custom_devices: AtomicBool,
    is_soft: AtomicBool,
    runs_ops_as_functions: AtomicBool,
    is_logging: AtomicBool,
    is_tracing: AtomicBool,
}

impl Context {
    pub fn new(options: &ContextOptions) -> Result<Context> {
        let config = &options.config;
        let settings = SessionConfig::from_proto(&options.config);
        settings.precision.clone()?;
        let executor =
            if options.is_async { Executor::asynchronous(0)? } else { Executor::synchronous() };
        let context = Context(Arc::new(State {
            executor: Arc::new(executor),
            policy: options.policy,
            thread_states: ThreadStates::new(),
            kernels: Mutex::default(),
            generation: AtomicU64::new(0),
            pool: settings.thread_pool(),
            config: settings.proto.clone(),
            default_device: DefaultDevice::of(&settings)?,
            gpu_options: settings.gpu_options(),
            gpus_added: OnceLock::new(),
            shared_resources: Arc::new(ResourceManager::new(HOST_TASK)),
            devices: RwLock::default(),
            functions: Arc::default(),
            trace: Arc::default(),
            steps: Mutex::default(),
            cluster: RwLock::default(),
            has_cluster: false.into(),
            has_custom_devices: false.into(),
            is_soft: config.allow_soft_placement.into(),
            is_logging: config.log_device_placement.into(),
            is_tracing: false.into(),
            runs_ops_as_functions: false.into(),
        }));
        context.add_cpu_devices(
            HOST_TASK,
            0,
            config.device_count.get("CPU").copied().unwrap_or(1),
        )?;
        Ok(context)
    }

    /// Finishes pending ops, leaves the cluster, and deletes the custom devices, whose destructors
    /// may still use the context.
    pub fn close(&self) {
        // A failure has nobody left to be reported to.
        let drain = || drop(self.wait());
        self.cluster().map_or_else(drain, |cluster| cluster.leave(&drain));
        self.set_cluster(None);
        if let Ok(exchange) = self.exchange() {
            exchange.set_network(None);
        }
        let custom = std::mem::take(&mut self.0.devices.write().custom);
        custom.into_iter().rev().for_each(drop);
    }

    /// Adds the CPU devices numbered `first..count` to a task. They share the context's threads.
    pub fn add_cpu_devices(&self, task: &str, first: i32, count: i32) -> Result<()> {
        require!(
            (1..=MAX_CPU_DEVICES).contains(&count),
            "a context needs 1 to {MAX_CPU_DEVICES} CPU devices, not {count}"
        )?;
        self.add_devices(
            (first..count).map(|id| self.new_cpu(&format!("{task}/device:CPU:{id}"))).collect(),
        )
    }

    fn new_cpu(&self, name: &str) -> Arc<dyn Device> {
        let cpu =
            CpuDevice::new(name, self.0.pool.clone(), registry()).configured(self.0.config.clone());
        cpu.sharing(self.0.shared_resources.clone()).into_shared()
    }

    /// Adds all of the devices, or none.
    pub fn add_devices(&self, new: Vec<Arc<dyn Device>>) -> Result<()> {
        self.append_devices(new).map(|()| self.clear_caches())
    }

    fn append_devices(&self, new: Vec<Arc<dyn Device>>) -> Result<()> {
        let mut devices = self.0.devices.write();
        let place = |device: Arc<dyn Device>| {
            let location = Location::named(device.name())?;
            devices
                .expect_unused(location)
                .map_err(|error| invalid!("cannot add a device: {error}"))?;
            Ok(Placed { location, device })
        };
        let placed = new.into_iter().map(place).collect::<Result<Vec<_>>>()?;
        devices.physical.extend(placed);
        drop(devices);
        self.publish_devices()
    }

    /// The devices that run kernels; custom devices are not among them.
    pub fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
        self.add_gpus()?;
        Ok(self.0.devices.read().physical.iter().map(|placed| placed.device.clone()).collect())
    }

    /// The device that a name such as `CPU:1` picks.
    pub fn locate(&self, name: &str) -> Result<Location> {
        let is_gpu = name.to_ascii_uppercase().contains("GPU");
        if is_gpu {
            self.add_gpus()?;
        }
        let remote = self.cluster().map(|cluster| cluster.devices()).unwrap_or_default();
        let found = self.0.devices.read().locate(name, &remote);
        found.map_err(|error| if is_gpu { self.explain_missing_gpu(error) } else { error })
    }

    /// As `locate`, but a custom device will not do.
    pub fn locate_physical(&self, name: &str) -> Result<Location> {
        let location = self.locate(name)?;
        Ok(self.0.devices.read().physical_at(location)?.location)
    }

    pub fn register_custom_device(&self, name: &str, device: Arc<dyn CustomDevice>) -> Result<()> {
        let location = Location::named(name)?;
        let mut devices = self.0.devices.write();
        devices.expect_unused(location)?;
        devices.custom.push((location, device));
        self.0.has_custom_devices.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn custom_device(&self, name: &DeviceSpec) -> Option<(Location, Arc<dyn CustomDevice>)> {
        self.0
            .has_custom_devices
            .load(Ordering::Relaxed)
            .then(|| self.0.devices.read().custom_named(name))?
    }

    pub(super) fn custom_device_at(&self, location: Location) -> Option<Arc<dyn CustomDevice>> {
        self.custom_device(location.spec()).map(|(_, device)| device)
    }

    /// The custom device with exactly this name.
    pub fn locate_custom(&self, name: &str) -> Option<Location> {
        self.custom_device(&DeviceSpec::parse(name).ok()?).map(|(location, _)| location)
    }

    /// A handle on a custom device.
    pub fn custom_handle(
        &self,
        location: Location,
        dtype: DType,
        tensor: Box<dyn CustomTensor>,
    ) -> Result<Arc<Handle>> {
        let device = self
            .custom_device_at(location)
            .ok_or_else(|| invalid!("{location} is not a custom device"))?;
        Ok(Handle::custom(dtype, location, tensor, &device))
    }

    pub fn copy_to(&self, handle: &Arc<Handle>, location: Location) -> Result<Arc<Handle>> {
        if let Some(target) = self.custom_device_at(location) {
            return target.copy_to(handle);
        }
        if let Some(source) = handle.custom_device()? {
            return source.copy_from(handle, location);
        }
        require!(handle.parts().is_none(), "a PACKED tensor handle cannot be copied")?;
        if let Some(copy) =
            self.cluster().map_or(Ok(None), |cluster| cluster.copy(handle, location))?
        {
            return Ok(copy);
        }
        let Placed { device, location } = self.0.devices.read().physical_at(location)?;
        let mut source = handle.clone();
        let copy = Handle::pending(handle.dtype(), location);
        let compute = Box::new(move || {
            let mut copies = vec![Tensor::default()];
            source.load(location, &*device, &mut copies[0]).map(|()| copies)
        });
        self.executor()
            .submit(|| Task { compute, outputs: [copy.clone()].into_iter().collect() })?;
        Ok(copy)
    }

    /// Joins one value for each of several devices into a handle that a function takes as one
    /// input.
    pub fn pack(&self, parts: &[Arc<Handle>]) -> Result<Arc<Handle>> {
        match parts.iter().find_map(|part| part.custom_device().transpose()) {
            Some(device) => device?.pack(parts),
            None => Handle::packed(parts, self.host().task()),
        }
    }

    #[inline]
    pub fn new_op(&self, name: &str) -> Result<Op> {
        self.target(name).map(Op::new)
    }

    /// As `new_op`, in the place of one that has been vacated.
    #[inline]
    pub fn reuse_op(&self, op: &mut Op, name: &str) -> Result<()> {
        op.call.target = self.target(name)?;
        op.rewind();
        Ok(())
    }

    #[inline]
    fn target(&self, name: &str) -> Result<Target> {
        let target = OpDef::find(name)
            .map(Target::Primitive)
            .or_else(|| self.function(name).map(Target::Function));
        let unknown = || {
            let origin =
                addons::package_of(name).map(|package| format!("; it comes from {package}"));
            status!(
                NotFound,
                "'{name}' is neither a type of a primitive operation nor a name of a function{}",
                origin.unwrap_or_default()
            )
        };
        target.ok_or_else(unknown)
    }

    pub fn function(&self, name: &str) -> Option<Arc<FunctionDef>> {
        self.0.functions.get(name)
    }

    pub fn library(&self) -> ff_graph::FunctionLibrary {
        self.0.functions.library()
    }

    pub fn add_function(&self, def: FunctionDef) -> Result<()> {
        self.0.functions.add(def)
    }

    pub fn remove_function(&self, name: &str) -> Result<()> {
        // Queued calls find the function by name. Their failures stay with the executor.
        let _ = self.executor().wait();
        self.0.functions.remove(name)?;
        self.evict(&|dispatch| dispatch.op.is_none());
        self.cluster()
            .filter(|_| self.function(name).is_none())
            .inspect(|cluster| cluster.forget_function(name));
        Ok(())
    }

    /// Drops every built kernel, and so restarts seeded random ops.
    pub fn clear_caches(&self) {
        self.evict(&|_| true);
        self.0.functions.forget_compiled();
    }

    fn evict(&self, is_unwanted: &dyn Fn(&Dispatch) -> bool) {
        self.0.generation.fetch_add(1, Ordering::SeqCst);
        let _shared = self.0.kernels.lock().evict(is_unwanted);
        self.0.thread_states.each(|state| state.kernels.evict(is_unwanted));
    }

    /// The calling thread's policy.
    pub fn policy(&self) -> PlacementPolicy {
        self.0.thread_states.own(|state| state.policy).unwrap_or(self.0.policy)
    }

    pub fn set_thread_policy(&self, policy: PlacementPolicy) {
        self.0.thread_states.own(|state| state.policy = Some(policy));
    }

    /// The calling thread's executor.
    pub fn executor(&self) -> Arc<Executor> {
        self.0
            .thread_states
            .own(|state| state.executor.clone())
            .unwrap_or_else(|| self.0.executor.clone())
    }

    pub fn set_thread_executor(&self, executor: Arc<Executor>) {
        super::shortcut::forget();
        self.0.thread_states.own(|state| state.executor.replace(executor));
    }

    /// Waits for the executors of all threads and for other tasks, and returns and clears their
    /// first failure.
    pub fn wait(&self) -> Result<()> {
        let of_threads =
            self.0.thread_states.each(|state| state.executor.clone()).into_iter().flatten();
        let mut first = Ok(());
        for executor in of_threads.chain([self.0.executor.clone()]) {
            first = first.and(executor.wait());
            executor.clear_error();
        }
        first.and(self.cluster().map_or(Ok(()), |cluster| cluster.wait()))
    }

    pub fn set_soft_placement(&self, is_soft: bool) {
        self.set_and_rebuild(&self.0.is_soft, is_soft);
    }

    pub fn set_ops_as_functions(&self, is_on: bool) {
        self.set_and_rebuild(&self.0.runs_ops_as_functions, is_on);
    }

    fn set_and_rebuild(&self, setting: &AtomicBool, value: bool) {
        if setting.swap(value, Ordering::SeqCst) != value {
            self.clear_caches();
        }
    }

    /// Whether each op's device is printed to standard error.
    pub fn set_logging(&self, is_logging: bool) {
        self.0.is_logging.store(is_logging, Ordering::Relaxed);
    }

    pub fn set_tracing(&self, is_tracing: bool) {
        self.0.is_tracing.store(is_tracing, Ordering::Relaxed);
    }

    #[inline]
    fn active_trace(&self) -> Option<Arc<Trace>> {
        self.0.is_tracing.load(Ordering::Relaxed).then(|| self.0.trace.clone())
    }

    /// Waits for the calling thread's ops, and moves out what has been traced.
    pub fn export_run_metadata(&self) -> Result<RunMetadata> {
        self.executor().wait()?;
        Ok(self.0.trace.export())
    }

    /// Steps nest, and each is one record of the trace.
    pub fn start_step(&self) {
        self.0
            .steps
            .lock()
            .push(self.active_trace().map(|trace| trace.span("_Step".into(), Location::host())));
    }

    pub fn end_step(&self) {
        self.0.steps.lock().pop();
    }
}
