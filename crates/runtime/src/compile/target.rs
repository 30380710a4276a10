//! One compilation: the device that it is for, and a tally of the memory that its plan will hold.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use ff_cuda::GpuDevice;
use ff_framework::{
    Cancellation, Device, DeviceSpec, FunctionRunner, Kernel, KernelCtx, Location, NodeInfo,
    Registry, RunEnv,
};
use ff_graph::FunctionLibrary;
use ff_ir::{Backend, Builtin, Fused, Node, Pattern};
use ff_tensor::{DType, Result, Tensor};
use foldhash::HashSet;

use super::cpu::Cpu;
use super::gpu::Gpu;
use super::store::{Footprint, Packer, WeightStore};
use crate::config::{Precision, optimizes_by_default};
use crate::registry::registry;

/// What the compilations of one session or context have in common.
#[derive(Clone)]
pub struct Settings {
    pub weights: Arc<WeightStore>,
    /// Off, every node that a run needs is run as written.
    pub optimizes: bool,
    pub precision: Precision,
    /// The CPU devices that a node may ask for, if there are several.
    pub devices: Vec<Arc<dyn Device>>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            weights: Arc::default(),
            optimizes: optimizes_by_default(),
            precision: Precision::from_environment().unwrap_or_default(),
            devices: Vec::new(),
        }
    }
}

pub struct Target<'a> {
    pub library: &'a FunctionLibrary,
    pub settings: &'a Settings,
    pub device: &'a dyn Device,
    functions: &'a dyn FunctionRunner,
    /// The versions of the constants that folding has made, until a plan is charged for them.
    folded: RefCell<HashSet<u64>>,
    pub footprint: Cell<Footprint>,
}

impl<'a> Target<'a> {
    pub fn new(
        library: &'a FunctionLibrary,
        settings: &'a Settings,
        functions: &'a dyn FunctionRunner,
        device: &'a dyn Device,
    ) -> Target<'a> {
        Target {
            library,
            settings,
            device,
            functions,
            folded: RefCell::default(),
            footprint: Cell::default(),
        }
    }

    pub fn gpu(&self) -> Option<&'a GpuDevice> {
        GpuDevice::of(self.device)
    }

    /// The kernel of a fused op that the device has accepted.
    pub fn compile(&self, fused: &Fused) -> Result<Box<dyn Kernel>> {
        let packer = Packer {
            store: &self.settings.weights,
            precision: self.settings.precision,
            footprint: &self.footprint,
        };
        match self.gpu().filter(|gpu| gpu.is_usable()) {
            Some(gpu) => Gpu(gpu).compile(fused, packer),
            None => Cpu(self.device).compile(fused, packer),
        }
    }

    /// The device that a node asks for, if that exists and is another than the plan's.
    pub fn other_device(&self, node: &Node) -> Option<&'a Arc<dyn Device>> {
        let wish = node
            .device
            .as_ref()
            .filter(|_| !self.settings.devices.is_empty() && self.gpu().is_none())?;
        let wish = DeviceSpec::parse(wish).ok()?;
        let suits = |device: &dyn Device| {
            Location::named(device.name()).is_ok_and(|location| wish.matches(location))
        };
        self.settings
            .devices
            .iter()
            .find(|device| suits(&***device))
            .filter(|_| !suits(self.device))
    }

    pub fn charge(&self, bytes: usize) {
        self.footprint.update(|footprint| Footprint { own: footprint.own + bytes, ..footprint });
    }

    /// Charges for a constant that was folded in this compilation, and so is shared with no other
    /// plan.
    pub fn charge_for(&self, constant: &Tensor) {
        if constant.version().is_some_and(|version| self.folded.borrow_mut().remove(&version)) {
            self.charge(constant.byte_len());
        }
    }
}

impl Backend for Target<'_> {
    fn registry(&self) -> &'static Registry {
        registry()
    }

    fn library(&self) -> &FunctionLibrary {
        self.library
    }

    fn accepts(&self, pattern: Pattern, dtype: DType) -> bool {
        if self.gpu().is_some() {
            Gpu::accepts(pattern, dtype)
        } else {
            Cpu::accepts(pattern, dtype)
        }
    }

    fn accepts_stage(&self, builtin: &Builtin, are_alike: bool) -> bool {
        let gpu = self.gpu();
        Cpu(gpu.map_or(self.device, GpuDevice::host)).stage(builtin, are_alike).is_some()
            && gpu.is_none_or(|_| Gpu::formula(builtin).is_ok())
    }

    fn evaluate(&self, node: &Node, mut inputs: Vec<Tensor>) -> Option<Vec<Tensor>> {
        let Builtin { def, attrs } = node.builtin.as_ref()?;
        let device = self.other_device(node).map_or(self.device, |device| &**device);
        let host = self.gpu().map_or(device, GpuDevice::host);
        let kernel = host.create_kernel(&NodeInfo::node(&node.name, def, attrs)).ok()?;
        let cancellation = &Cancellation::default();
        let mut outputs = vec![None; node.output_count()];
        kernel
            .compute(&mut KernelCtx::new(
                &RunEnv::new(device, self.functions, cancellation),
                &mut inputs,
                &mut outputs,
            ))
            .ok()?;
        let noted = |output: Option<Tensor>| {
            let is_new = output.as_ref()?.version().is_none();
            let output = output?.seal().ok()?;
            self.folded.borrow_mut().extend(output.version().filter(|_| is_new));
            Some(output)
        };
        outputs.into_iter().map(noted).collect()
    }
}
