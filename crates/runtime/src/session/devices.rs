//! A session's devices, and which GPU, if any, it runs on.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use ff_cuda::GpuDevice;
use ff_framework::{CpuDevice, Device, DeviceSpec, HOST_TASK, Location, NodeInfo, ResourceManager};
use ff_graph::{Graph, Node, NodeOp};
use ff_tensor::{Result, Status, require};

use super::workload::repays_a_gpu;
use crate::config::{DefaultDevice, MAX_CPU_DEVICES, SessionConfig, missing_default};
use crate::exchange::Exchange;
use crate::registry::registry;

/// They have one set of threads. Each CPU has its own variables, and the GPUs have those of the
/// first.
pub struct SessionDevices {
    /// As many as the options' `device_count` asks for.
    pub cpus: Vec<Arc<dyn Device>>,
    gpus: OnceLock<Result<Vec<GpuDevice>>>,
    /// Never undone, since variables may have moved there.
    chosen: OnceLock<usize>,
}

impl SessionDevices {
    pub fn new(config: &SessionConfig) -> SessionDevices {
        let count = config
            .proto
            .device_count
            .get("CPU")
            .map_or(1, |&count| count.clamp(1, MAX_CPU_DEVICES));
        let pool = config.thread_pool();
        let shared = (count > 1).then(|| Arc::new(ResourceManager::new(HOST_TASK)));
        let cpu = |id| -> Arc<dyn Device> {
            let cpu =
                CpuDevice::new(format!("{HOST_TASK}/device:CPU:{id}"), pool.clone(), registry());
            let cpu = cpu.configured(config.proto.clone());
            shared.iter().cloned().fold(cpu, CpuDevice::sharing).into_shared()
        };
        let cpus: Vec<_> = (0..count).map(cpu).collect();
        if let Some(exchange) = shared.and_then(|shared| Exchange::of(&shared).ok()) {
            exchange.set_devices(
                cpus.iter().filter_map(|cpu| Some((Location::named(cpu.name()).ok()?, cpu))),
            );
        }
        SessionDevices { cpus, gpus: OnceLock::new(), chosen: OnceLock::new() }
    }

    /// Those among which a node has a choice.
    pub fn choices(&self) -> Vec<Arc<dyn Device>> {
        if self.cpus.len() > 1 { self.cpus.clone() } else { Vec::new() }
    }

    pub fn gpus(&self, config: &SessionConfig) -> Result<&[GpuDevice]> {
        let find = || GpuDevice::all(HOST_TASK, &config.gpu_options(), |_| self.cpus[0].clone());
        self.gpus.get_or_init(find).as_deref().map_err(Status::clone)
    }

    /// The CPU, or the GPU with a number that `place` gave.
    #[inline]
    pub fn get(&self, gpu: Option<usize>) -> &dyn Device {
        match gpu.and_then(|id| self.gpus.get()?.as_ref().ok()?.get(id)) {
            Some(gpu) => gpu,
            None => &*self.cpus[0],
        }
    }

    pub fn chosen(&self) -> Option<usize> {
        self.chosen.get().copied()
    }

    /// The first GPU that a node names, or else the default device. Where there is no GPU, nodes'
    /// wishes are ignored.
    pub fn place(&self, graph: &Graph, config: &SessionConfig) -> Result<Option<usize>> {
        for (node, spec) in graph.nodes().iter().filter_map(|node| Some((node, wanted_gpu(node)?)))
        {
            let gpus = self.gpus(config)?;
            if gpus.is_empty() {
                warn_of_absence(config);
                break;
            }
            let id = position(gpus, &spec);
            if !config.allows_soft_placement {
                expect_runnable(node, id.is_some())?;
            }
            self.chosen.get_or_init(|| id.unwrap_or(0));
        }
        let id = match DefaultDevice::of(config)? {
            _ if self.chosen().is_some() => None,
            DefaultDevice::Named(spec) => {
                Some(position(self.gpus(config)?, &spec).ok_or_else(|| missing_default(&spec))?)
            }
            DefaultDevice::Best if ff_cuda::has_driver() && repays_a_gpu(graph) => {
                self.gpus(config)?.first().is_some_and(GpuDevice::starts).then_some(0)
            }
            _ => None,
        };
        id.map(|id| self.chosen.get_or_init(|| id));
        Ok(self.chosen())
    }
}

/// Says once why there is no GPU, to a user who has NVIDIA's driver.
fn warn_of_absence(config: &SessionConfig) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if config.gpu.max_count != Some(0)
        && ff_cuda::has_driver()
        && let Some(reason) = ff_cuda::absence()
        && !HAS_WARNED.swap(true, Ordering::Relaxed)
    {
        let reason = reason.message();
        let _ =
            writeln!(std::io::stderr(), "ferroflow: using the CPU, for want of a GPU: {reason}");
    }
}

fn wanted_gpu(node: &Node) -> Option<DeviceSpec> {
    let may_be_gpu = node.device.contains("GPU") || node.device.contains("gpu");
    may_be_gpu.then(|| DeviceSpec::parse(&node.device).ok().filter(DeviceSpec::is_gpu))?
}

fn position(gpus: &[GpuDevice], spec: &DeviceSpec) -> Option<usize> {
    gpus.iter()
        .position(|gpu| Location::named(gpu.name()).is_ok_and(|location| spec.matches(location)))
}

fn expect_runnable(node: &Node, exists: bool) -> Result<()> {
    let name = &node.name;
    let device = &node.device;
    require!(exists, "Cannot assign a device for operation {name}: there is no {device}")?;
    let NodeOp::Builtin(op) = node.op else { return Ok(()) };
    require!(
        GpuDevice::has_kernel(&NodeInfo::node(name, op, &node.attrs)),
        "Cannot assign a device for operation {name}: {device} has no kernel for {} with its \
         types. With allow_soft_placement it runs on the CPU",
        op.name
    )
}
