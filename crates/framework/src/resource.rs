//! State that outlives an op, and the handles that tensors carry to it.

use std::any::Any;
use std::sync::Arc;

use ff_tensor::{DType, Object, Result, Tensor, require};
use foldhash::HashMap;
use parking_lot::Mutex;

/// The `shared_name` with which Python asks for a new resource each time.
pub const ANONYMOUS_NAME: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// The element of a resource tensor. It holds the resource itself, so using one needs no lookup.
pub struct ResourceHandle {
    pub device: Arc<str>,
    pub container: String,
    /// Empty for a resource that only its handles keep alive.
    pub name: String,
    resource: Object,
}

impl ResourceHandle {
    /// The handle in a resource tensor's first element.
    #[inline]
    pub fn of(tensor: &Tensor) -> Result<&ResourceHandle> {
        let is_handle = tensor.dtype() == DType::Resource && !tensor.is_empty();
        require!(is_handle, "expected a resource handle, but got {tensor:?}")?;
        tensor.data::<Object>()?[0].get()
    }

    #[inline]
    pub fn get<T: Any>(&self) -> Result<&T> {
        self.resource.get()
    }

    fn into_tensor(self) -> Result<Tensor> {
        Tensor::scalar(Object::new(self))?.bitcast(DType::Resource, &[])?.seal()
    }
}

/// The named resources of one device.
pub struct ResourceManager {
    device: Arc<str>,
    handles: Mutex<HashMap<(String, String), Tensor>>,
}

impl ResourceManager {
    pub fn new(device: &str) -> ResourceManager {
        ResourceManager { device: device.into(), handles: Mutex::default() }
    }

    /// A scalar handle to the resource of that name, which `create` makes if there is none.
    pub fn named<T: Any + Send + Sync>(
        &self,
        container: &str,
        name: &str,
        create: impl FnOnce() -> T,
    ) -> Result<Tensor> {
        let container = if container.is_empty() { "localhost" } else { container };
        let key = (container.to_owned(), name.to_owned());
        let mut handles = self.handles.lock();
        if let Some(handle) = handles.get(&key) {
            ResourceHandle::of(handle)?.get::<T>().map_err(|error| error.context(format_args!("resource '{name}'")))?;
            return Ok(handle.clone());
        }
        let handle = self.handle(container, name, create())?;
        handles.insert(key, handle.clone());
        Ok(handle)
    }

    /// A scalar handle to a resource that is dropped with its last handle.
    pub fn anonymous<T: Any + Send + Sync>(&self, resource: T) -> Result<Tensor> {
        self.handle("", "", resource)
    }

    /// Forgets every name. A resource lives on while something has a handle to it.
    pub fn clear(&self) {
        self.handles.lock().clear();
    }

    fn handle<T: Any + Send + Sync>(&self, container: &str, name: &str, resource: T) -> Result<Tensor> {
        let (device, resource) = (self.device.clone(), Object::new(resource));
        ResourceHandle { device, container: container.into(), name: name.into(), resource }.into_tensor()
    }
}
