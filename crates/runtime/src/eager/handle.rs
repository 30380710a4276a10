//! A tensor on a device, which may still be being computed.

use std::sync::{Arc, OnceLock, Weak};

use ff_framework::Device;
use ff_tensor::{DType, Dims, Result, Shape, Status, Tensor, dim_at, invalid, require, status};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{CustomDevice, CustomTensor, HOST_TASK, Location};

/// The inputs or outputs of an op.
pub type Handles = SmallVec<[Arc<Handle>; 4]>;

pub struct Handle {
    dtype: DType,
    location: Location,
    content: Content,
    /// Copies that ops have made on other devices.
    mirrors: Mutex<Vec<(Location, Tensor)>>,
}

enum Content {
    Ready(Tensor),
    /// Set by an asynchronous executor.
    Pending(OnceLock<Result<Tensor>>),
    /// One value for each of several devices.
    Packed(Vec<Arc<Handle>>),
    /// The context owns the device, and deletes it whether or not handles remain.
    Custom(Box<dyn CustomTensor>, Weak<dyn CustomDevice>),
}

impl Handle {
    #[inline(always)]
    fn with(dtype: DType, location: Location, content: Content) -> Arc<Handle> {
        Arc::new(Handle { dtype, location, content, mirrors: Mutex::default() })
    }

    #[inline]
    pub fn new(tensor: Tensor, location: Location) -> Arc<Handle> {
        Handle::with(tensor.dtype(), location, Content::Ready(tensor))
    }

    pub(super) fn pending(dtype: DType, location: Location) -> Arc<Handle> {
        Handle::with(dtype, location, Content::Pending(OnceLock::new()))
    }

    pub(super) fn packed(parts: &[Arc<Handle>]) -> Result<Arc<Handle>> {
        let first = parts.first().ok_or_else(|| invalid!("a packed handle needs at least one part"))?;
        let describe = |part: &Handle| Ok::<_, Status>((part.dtype, Shape::from_slice(part.tensor()?.shape())));
        let (dtype, shape) = describe(first)?;
        for part in parts {
            let (other_dtype, other_shape) = describe(part)?;
            let (wanted, got) = (Dims(&shape), Dims(&other_shape));
            require!(
                (dtype, &shape) == (other_dtype, &other_shape),
                "cannot pack {dtype}{wanted} with {other_dtype}{got}"
            )?;
        }
        let location = Location::named(&format!("{HOST_TASK}/device:COMPOSITE:0"))?;
        Ok(Handle::with(dtype, location, Content::Packed(parts.to_vec())))
    }

    pub(super) fn custom(
        dtype: DType,
        location: Location,
        tensor: Box<dyn CustomTensor>,
        device: &Arc<dyn CustomDevice>,
    ) -> Arc<Handle> {
        Handle::with(dtype, location, Content::Custom(tensor, Arc::downgrade(device)))
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn location(&self) -> Location {
        self.location
    }

    /// The value on the handle's own device, once it has been computed.
    #[inline]
    pub fn tensor(&self) -> Result<&Tensor> {
        match &self.content {
            Content::Ready(tensor) => Ok(tensor),
            Content::Pending(result) => result.wait().as_ref().map_err(Status::clone),
            Content::Packed(_) => Err(invalid!("this function may not be called on a PACKED tensor handle")),
            Content::Custom(..) => Err(invalid!("this function may not be called on a handle of {}", self.location)),
        }
    }

    /// The value, if the handle was made with one.
    #[inline]
    pub fn ready(&self) -> Option<&Tensor> {
        if let Content::Ready(tensor) = &self.content { Some(tensor) } else { None }
    }

    /// The error that the handle's op ended with, if it has ended with one.
    pub fn status(&self) -> Result<()> {
        match &self.content {
            Content::Pending(result) if result.get().is_some() => self.tensor().map(drop),
            _ => Ok(()),
        }
    }

    pub fn shape(&self) -> Result<Shape> {
        match &self.content {
            Content::Packed(parts) => parts[0].shape(),
            Content::Custom(tensor, _) => tensor.shape(),
            _ => Ok(Shape::from_slice(self.tensor()?.shape())),
        }
    }

    pub fn rank(&self) -> Result<usize> {
        self.custom_tensor().map_or_else(|| Ok(self.shape()?.len()), CustomTensor::rank)
    }

    pub fn dim(&self, index: i32) -> Result<i64> {
        self.custom_tensor().map_or_else(|| dim_at(&self.shape()?, index), |tensor| tensor.dim(index))
    }

    /// The value in the host's memory.
    #[inline]
    pub fn resolve(self: &Arc<Self>) -> Result<Tensor> {
        match self.custom_device()? {
            Some(device) => device.copy_from(self, Location::host())?.tensor().cloned(),
            None => self.tensor()?.to_host(),
        }
    }

    /// Storage that C may write through, and that lives as long as the handle.
    pub fn exported(&self) -> Result<Tensor> {
        let tensor = self.tensor()?;
        let is_sealed = tensor.version().is_some();
        let exported = if is_sealed { self.mirror(self.location, || tensor.deep_copy())? } else { tensor.clone() };
        exported.device_memory().map_or(Ok(()), |memory| memory.wait())?;
        Ok(exported)
    }

    /// The device whose memory holds the value: a GPU keeps some values, such as shapes, on the host.
    pub fn backing_location(&self) -> Result<Location> {
        let may_be_on_host = self.location.spec().is_gpu() && self.custom_tensor().is_none();
        Ok(if may_be_on_host && !self.tensor()?.is_on_device() { Location::host() } else { self.location })
    }

    pub fn custom_tensor(&self) -> Option<&dyn CustomTensor> {
        if let Content::Custom(tensor, _) = &self.content { Some(&**tensor) } else { None }
    }

    #[inline]
    pub(super) fn custom_device(&self) -> Result<Option<Arc<dyn CustomDevice>>> {
        let Content::Custom(_, device) = &self.content else { return Ok(None) };
        let deleted = || status!(FailedPrecondition, "the context of the device {} has been deleted", self.location);
        device.upgrade().map(Some).ok_or_else(deleted)
    }

    pub(super) fn parts(&self) -> Option<&[Arc<Handle>]> {
        if let Content::Packed(parts) = &self.content { Some(parts) } else { None }
    }

    /// Ends the wait of a pending handle.
    pub(super) fn complete(&self, outcome: Result<Tensor>) {
        if let Content::Pending(result) = &self.content {
            result.get_or_init(|| outcome);
        }
    }

    /// Stores the value in `slot`, as the input of a kernel on `device`. If this is the last reference, the tensor moves
    /// out, which lets the kernel reuse its buffer.
    #[inline]
    pub(super) fn load(self: &mut Arc<Self>, location: Location, device: &dyn Device, slot: &mut Tensor) -> Result<()> {
        let tensor = self.tensor()?;
        if self.location != location {
            *slot = self.mirror(location, || device.receive(tensor))?;
        } else if Arc::strong_count(self) > 1 {
            // Reading the count spares the usual, shared case the atomic update in `get_mut`.
            *slot = tensor.clone();
        } else if let Some(tensor) = Arc::get_mut(self).and_then(Handle::tensor_mut) {
            std::mem::swap(slot, tensor);
        } else {
            // A gradient tape knows the handle by a weak reference.
            *slot = self.tensor()?.clone();
        }
        Ok(())
    }

    fn tensor_mut(&mut self) -> Option<&mut Tensor> {
        match &mut self.content {
            Content::Ready(tensor) => Some(tensor),
            Content::Pending(result) => result.get_mut()?.as_mut().ok(),
            Content::Packed(_) | Content::Custom(..) => None,
        }
    }

    #[cold]
    fn mirror(&self, location: Location, copy: impl FnOnce() -> Result<Tensor>) -> Result<Tensor> {
        let mut mirrors = self.mirrors.lock();
        if let Some((_, tensor)) = mirrors.iter().find(|(at, _)| *at == location) {
            return Ok(tensor.clone());
        }
        let tensor = copy()?;
        mirrors.push((location, tensor.clone()));
        Ok(tensor)
    }
}
