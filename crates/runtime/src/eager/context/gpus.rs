//! A context's GPUs, which join its devices when one is first wanted or listed.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ff_cuda::GpuDevice;
use ff_framework::{Device, DeviceSpec, HOST_TASK, Location, NodeInfo};
use ff_tensor::{Result, Status, status};

use super::Context;
use crate::config::{DefaultDevice, missing_default};
use crate::eager::Call;
use crate::eager::op::Target;
use crate::eager::placement::Placed;

impl Context {
    pub(super) fn add_gpus(&self) -> Result<()> {
        let add = || {
            let gpus = GpuDevice::all(HOST_TASK, &self.0.gpu_options, |name| self.new_cpu(name))?;
            self.append_devices(gpus.into_iter().map(|gpu| Arc::new(gpu) as _).collect())
        };
        self.0.gpus_added.get_or_init(add).clone()
    }

    /// Adds to the error for a GPU that was not found why there is none, if there is none.
    pub(super) fn explain_missing_gpu(&self, error: Status) -> Status {
        let reason = match self.0.gpu_options.max_count {
            Some(0) => "FERROFLOW_GPU or the device_count for GPU is 0".to_owned(),
            _ => match ff_cuda::absence() {
                Some(reason) => format!("There is no GPU: {}", reason.message()),
                None => return error,
            },
        };
        Status::new(error.code(), format!("{}. {reason}", error.message().trim_end_matches('.')))
    }

    /// CUDA's number for the card at `location`, if that is a GPU.
    pub fn gpu_ordinal(&self, location: Location) -> Option<usize> {
        GpuDevice::of(&*self.0.devices.read().physical_at(location).ok()?.device)
            .map(GpuDevice::ordinal)
    }

    /// The GPU that is the card with CUDA's number `ordinal`.
    pub fn locate_gpu(&self, ordinal: usize) -> Option<Location> {
        let is_card = |device: &Arc<dyn Device>| {
            GpuDevice::of(&**device).is_some_and(|gpu| gpu.ordinal() == ordinal)
        };
        Location::named(self.devices().ok()?.into_iter().find(is_card)?.name()).ok()
    }

    /// Where a call runs. An op that a GPU has no kernel for moves to the CPU, if placement is soft
    /// or it asked for no device. One that a resource holds on the GPU stays, and computes on the
    /// host from there.
    pub(super) fn place(&self, call: &Call) -> Result<Placed> {
        let wanted = call.pinned.map(Location::spec).or(call.device.as_deref());
        let Some(wanted) = wanted.filter(|&wanted| *wanted != DeviceSpec::default()) else {
            return self.place_by_default(call);
        };
        if wanted.is_gpu() {
            self.add_gpus()?;
        }
        let devices = self.0.devices.read();
        let is_soft = self.0.is_soft.load(Ordering::SeqCst);
        let explain = |error| if wanted.is_gpu() { self.explain_missing_gpu(error) } else { error };
        let placed = devices.choose(call, is_soft).map_err(explain)?;
        if call.pinned.is_some() || GpuDevice::of(&*placed.device).is_none() || suits_gpu(call)? {
            return Ok(placed);
        }
        if is_soft {
            return devices.physical_at(Location::host());
        }
        Err(status!(
            NotFound,
            "No registered '{}' OpKernel for GPU devices with these types. With soft placement it \
             runs on the CPU",
            call.name()
        ))
    }

    fn place_by_default(&self, call: &Call) -> Result<Placed> {
        let first = |is_it: &dyn Fn(&Placed) -> bool| -> Result<_> {
            self.add_gpus()?;
            Ok(self.0.devices.read().physical.iter().find(|placed| is_it(placed)).cloned())
        };
        let suits = || suits_gpu(call).unwrap_or(false);
        let chosen = match &self.0.default_device {
            DefaultDevice::Named(spec) => {
                let found = first(&|placed| spec.matches(placed.location))?;
                Some(found.ok_or_else(|| missing_default(spec))?)
                    .filter(|_| !spec.is_gpu() || suits())
            }
            DefaultDevice::Best if ff_cuda::has_driver() && suits() && !asks_for_cpu(call) => {
                let is_gpu = |placed: &Placed| GpuDevice::of(&*placed.device).is_some();
                first(&is_gpu)?
                    .filter(|placed| GpuDevice::of(&*placed.device).is_some_and(GpuDevice::starts))
            }
            _ => None,
        };
        chosen.map_or_else(|| self.0.devices.read().choose(call, false), Ok)
    }
}

/// Whether it is of a function, or of an op that GPUs have a kernel for.
fn suits_gpu(call: &Call) -> Result<bool> {
    let Some(op) = call.primitive() else { return Ok(true) };
    let mut attrs = call.attrs.clone();
    op.complete_attrs(&mut attrs)?;
    Ok(GpuDevice::has_kernel(&NodeInfo::eager(op, &attrs)))
}

/// Whether it is of a function whose nodes name the CPU, and no GPU.
fn asks_for_cpu(call: &Call) -> bool {
    let Target::Function(def) = &call.target else { return false };
    let names =
        |kind| def.node_def.iter().any(|node| node.device.to_ascii_uppercase().contains(kind));
    names("CPU") && !names("GPU")
}
