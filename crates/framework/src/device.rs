//! Where kernels run and resources live.

use std::any::Any;
use std::sync::{Arc, Weak};

use ff_pool::ThreadPool;
use ff_proto::ConfigProto;
use ff_tensor::{Result, Tensor};

use crate::{Kernel, NodeInfo, Registry, ResourceManager, plugin};

pub const CPU_DEVICE_NAME: &str = "/job:localhost/replica:0/task:0/device:CPU:0";

pub trait Device: Send + Sync {
    /// The full name, such as `CPU_DEVICE_NAME`.
    fn name(&self) -> &str;

    /// The type, such as `CPU`.
    fn kind(&self) -> &str;

    /// Threads for work on the host.
    fn pool(&self) -> &ThreadPool;

    fn resources(&self) -> &ResourceManager;

    /// Resources that the device shares with the others of its context, such as the meeting place
    /// of collectives.
    fn shared_resources(&self) -> &ResourceManager {
        self.resources()
    }

    /// A copy in this device's memory of another device's tensor. Devices in the host's memory
    /// share the buffer.
    fn receive(&self, tensor: &Tensor) -> Result<Tensor> {
        tensor.to_host()
    }

    /// `Unimplemented` if the device has no kernel for the op.
    fn create_kernel(&self, node: &NodeInfo) -> Result<Box<dyn Kernel>>;

    /// The device itself, if it has memory of its own, for callers that know what else its type
    /// offers.
    fn as_accelerator(&self) -> Option<&dyn Any> {
        None
    }

    /// The way to the device for work that goes on between ops, if it has one.
    fn downgrade(&self) -> Option<Weak<dyn Device>> {
        None
    }
}

pub struct CpuDevice {
    name: String,
    pool: Arc<ThreadPool>,
    registry: &'static Registry,
    resources: ResourceManager,
    shared: Option<Arc<ResourceManager>>,
    config: Arc<ConfigProto>,
    this: Option<Weak<dyn Device>>,
}

impl CpuDevice {
    pub fn new(
        name: impl Into<String>,
        pool: Arc<ThreadPool>,
        registry: &'static Registry,
    ) -> CpuDevice {
        let name = name.into();
        CpuDevice {
            resources: ResourceManager::new(&name),
            name,
            pool,
            registry,
            shared: None,
            config: Arc::default(),
            this: None,
        }
    }

    /// A device that can be [downgraded](Device::downgrade).
    pub fn into_shared(self) -> Arc<dyn Device> {
        Arc::<CpuDevice>::new_cyclic(|this| CpuDevice { this: Some(this.clone()), ..self })
    }

    /// Makes the device one of several that have `shared` as their `shared_resources`.
    #[must_use]
    pub fn sharing(self, shared: Arc<ResourceManager>) -> CpuDevice {
        CpuDevice { shared: Some(shared), ..self }
    }

    /// Records the options of the session or context, which plugins' kernels may read.
    #[must_use]
    pub fn configured(self, config: Arc<ConfigProto>) -> CpuDevice {
        CpuDevice { config, ..self }
    }

    pub fn config(&self) -> &Arc<ConfigProto> {
        &self.config
    }
}

impl Device for CpuDevice {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> &str {
        "CPU"
    }

    fn pool(&self) -> &ThreadPool {
        &self.pool
    }

    fn resources(&self) -> &ResourceManager {
        &self.resources
    }

    fn shared_resources(&self) -> &ResourceManager {
        self.shared.as_deref().unwrap_or(&self.resources)
    }

    fn downgrade(&self) -> Option<Weak<dyn Device>> {
        self.this.clone()
    }

    fn create_kernel(&self, node: &NodeInfo) -> Result<Box<dyn Kernel>> {
        match plugin::create_kernel(node, self, self.registry.kernel(node.op.name))? {
            Some(kernel) => Ok(kernel),
            None => self.registry.instantiate(node),
        }
    }
}
