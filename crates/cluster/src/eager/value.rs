//! A tensor that another task holds for this one.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use ff_framework::{Attrs, Location, wire};
use ff_runtime::eager::{Handle, RemoteTensor};
use ff_tensor::{DType, Result, Shape, Status, Tensor, require, status};

use super::link::{Link, Request};
use crate::proto::{Item, Operation, OperationInput, RETURN_OUTPUTS, RemoteTensorHandle};

pub struct Value {
    pub link: Arc<Link>,
    pub location: Location,
    pub dtype: DType,
    /// The op that makes it, and which output it is.
    pub id: (i64, i32),
    /// What is known before the worker has answered.
    pub expected_shape: OnceLock<Shape>,
    /// Set once later requests on the link can refer to it.
    is_sent: OnceLock<()>,
    outcome: OnceLock<Result<Shape>>,
    /// Whether it is this task's to release.
    is_owned: bool,
}

impl Value {
    pub fn new(link: &Arc<Link>, location: Location, dtype: DType, id: (i64, i32)) -> Arc<Value> {
        let (expected_shape, is_sent, outcome) = Default::default();
        Arc::new(Value {
            link: link.clone(),
            location,
            dtype,
            id,
            expected_shape,
            is_sent,
            outcome,
            is_owned: true,
        })
    }

    /// One that a client has named to this worker. The client does not say its shape, which is
    /// taken for a scalar's.
    pub fn borrowed(
        link: &Arc<Link>,
        location: Location,
        dtype: DType,
        id: (i64, i32),
    ) -> Arc<Value> {
        let expected_shape = OnceLock::new();
        let is_sent = ().into();
        let outcome = Ok(Shape::new()).into();
        Arc::new(Value {
            link: link.clone(),
            location,
            dtype,
            id,
            expected_shape,
            is_sent,
            outcome,
            is_owned: false,
        })
    }

    pub fn of(handle: &Handle) -> Option<Arc<Value>> {
        Value::downcast(handle.remote_tensor()?.clone())
    }

    pub fn downcast(tensor: Arc<dyn RemoteTensor>) -> Option<Arc<Value>> {
        (tensor as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    pub fn handle(self: &Arc<Self>) -> Arc<Handle> {
        Handle::remote(self.dtype, self.location, self.clone())
    }

    fn name(&self) -> RemoteTensorHandle {
        let (op_id, output_num) = self.id;
        let device = self.location.to_string();
        RemoteTensorHandle {
            op_id,
            output_num,
            op_device: device.clone(),
            device,
            dtype: wire::dtype_to_proto(self.dtype),
        }
    }

    pub fn as_input(&self) -> OperationInput {
        OperationInput { remote_handle: self.name().into(), ..OperationInput::default() }
    }

    pub fn mark_sent(&self) {
        self.is_sent.get_or_init(|| ());
    }

    /// An asynchronous executor may not have come to its op yet.
    pub fn wait_until_sent(&self) -> Result<()> {
        self.is_sent.wait();
        self.status()
    }

    pub fn wait_until_ready(&self) -> Result<&Shape> {
        self.outcome.wait().as_ref().map_err(Status::clone)
    }

    /// Without waiting.
    pub fn known_shape(&self) -> Option<&Shape> {
        self.outcome.get().map_or(self.expected_shape.get(), |outcome| outcome.as_ref().ok())
    }

    pub fn settle(&self, outcome: Result<Shape>) {
        self.outcome.get_or_init(|| outcome);
        self.mark_sent();
    }
}

/// An op on the stream, without its inputs.
pub fn operation(id: i64, name: &str, attrs: &Attrs, device: Location) -> Result<Operation> {
    let attrs = wire::node_attrs_to_proto(name, attrs)?;
    let name = name.into();
    let device = device.to_string();
    Ok(Operation { id, name, attrs, device, ..Operation::default() })
}

impl RemoteTensor for Value {
    fn shape(&self) -> Result<Shape> {
        self.known_shape().map_or_else(|| self.wait_until_ready(), Ok).cloned()
    }

    /// An Identity whose output comes back in its response takes one round trip, right behind the
    /// op that makes the value.
    fn fetch(self: Arc<Self>) -> Result<Tensor> {
        self.wait_until_sent()?;
        let identity = operation(
            RETURN_OUTPUTS,
            "Identity",
            &Attrs::new().with("T", self.dtype),
            self.location,
        )?;
        let response = self.link.ask(Request::op(identity, vec![self.clone()]))?;
        let proto = response
            .tensor
            .first()
            .ok_or_else(|| status!(Internal, "{} returned no tensor", self.location))?;
        let tensor = self.link.task.customs.import(proto)?;
        require!(
            tensor.dtype() == self.dtype,
            "{} returned {tensor:?}, not a {}",
            self.location,
            self.dtype
        )?;
        Ok(tensor)
    }

    fn status(&self) -> Result<()> {
        self.outcome.get().and_then(|outcome| outcome.as_ref().err().cloned()).map_or(Ok(()), Err)
    }

    fn fail(&self, error: Status) {
        self.settle(Err(error));
    }
}

/// A request holds its inputs and outputs until it is answered, so the worker is done with the
/// value by now.
impl Drop for Value {
    fn drop(&mut self) {
        if let Some(Ok(shape)) = self.outcome.get().filter(|_| self.is_owned) {
            let bytes =
                shape.iter().fold(self.dtype.width(), |bytes, &size| bytes.saturating_mul(size));
            let (op_id, output_num) = self.id;
            let name = RemoteTensorHandle { op_id, output_num, ..RemoteTensorHandle::default() };
            self.link.release(Item::HandleToDecref(name.into()), bytes);
        }
    }
}
