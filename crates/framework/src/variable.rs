//! The resource behind both resource variables and reference variables.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ff_pool::fork;
use ff_tensor::{DType, PartialShape, Result, Status, Tensor, require, status};
use parking_lot::{MappedRwLockWriteGuard, RwLock, RwLockWriteGuard};

use crate::{ResourceHandle, Weight};

static TOTAL_WRITES: AtomicU64 = AtomicU64::new(0);

enum Value {
    /// `None` until the variable is assigned.
    Dense(Option<Tensor>),
    /// Since plans took it for a constant, and until it is changed.
    Weight(Arc<Weight>),
}

impl Value {
    /// The value as a tensor of the variable's own, which may be changed.
    fn dense(&mut self) -> Result<&mut Option<Tensor>> {
        if let Value::Weight(weight) = self {
            *self = Value::Dense(Some(weight.to_tensor()?));
        }
        let Value::Dense(slot) = self else {
            return Err(status!(Internal, "a variable stayed packed"));
        };
        Ok(slot)
    }

    /// As `dense`, in the host's memory.
    #[inline]
    fn on_host(&mut self) -> Result<&mut Option<Tensor>> {
        let slot = self.dense()?;
        if let Some(value) = slot.as_mut().filter(|value| value.is_on_device()) {
            *value = value.to_host()?.seal()?;
        }
        Ok(slot)
    }

    fn description(&self) -> Option<(DType, &[usize])> {
        match self {
            Value::Dense(slot) => slot.as_ref().map(|tensor| (tensor.dtype(), tensor.shape())),
            Value::Weight(weight) => Some((weight.dtype(), weight.shape())),
        }
    }
}

/// The value is always sealed, so a tensor read earlier never changes and what is derived from it
/// can be cached. A GPU may leave it in its memory, from where it moves to the host when that needs
/// it.
pub struct Variable {
    name: String,
    declared_shape: Option<PartialShape>,
    /// Not a `fork::RwLock`, since a plugin may release it on another thread. The other users defer
    /// forks themselves.
    value: RwLock<Value>,
    writes: AtomicU64,
    /// TensorFlow overwrites a reference variable's memory until its size changes. This names that
    /// memory, and so is the `Tensor::lineage` of each value that is read meanwhile. 0 in a
    /// resource variable.
    lineage: AtomicU64,
    is_frozen: bool,
}

fn new_lineage() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Variable {
    /// A variable without a value. `name` is for messages.
    pub fn new(name: impl Into<String>) -> Variable {
        Variable {
            name: name.into(),
            declared_shape: None,
            value: RwLock::new(Value::Dense(None)),
            writes: 0.into(),
            lineage: 0.into(),
            is_frozen: false,
        }
    }

    /// A constant of a frozen graph, as a variable that refuses every change.
    pub fn frozen(name: &str, value: Tensor) -> Result<Variable> {
        let value = RwLock::new(Value::Dense(Some(value.seal()?)));
        Ok(Variable { value, is_frozen: true, ..Variable::new(name) })
    }

    #[inline]
    fn expect_writable(&self) -> Result<()> {
        require!(
            !self.is_frozen,
            "'{}' cannot be changed: it is a constant, as variables are once a graph is frozen",
            self.name
        )
    }

    /// A reference variable without a value.
    pub fn reference(name: impl Into<String>, shape: PartialShape) -> Variable {
        Variable {
            declared_shape: Some(shape),
            lineage: new_lineage().into(),
            ..Variable::new(name)
        }
    }

    /// The shape that a reference variable was made with.
    pub fn declared_shape(&self) -> Option<&PartialShape> {
        self.declared_shape.as_ref()
    }

    /// The variable that a resource tensor, or a reference input, stands for.
    #[inline]
    pub fn of(handle: &Tensor) -> Result<&Variable> {
        ResourceHandle::of(handle)?.get()
    }

    /// Counts changes. A plan that took the value for a constant is right while this stays the
    /// same.
    #[inline]
    pub fn write_count(&self) -> u64 {
        self.writes.load(Ordering::Acquire)
    }

    /// Counts changes to all variables. While this stays the same, there is no need to ask each
    /// one.
    #[inline]
    pub fn total_write_count() -> u64 {
        TOTAL_WRITES.load(Ordering::Acquire)
    }

    fn count_write(&self) {
        self.writes.fetch_add(1, Ordering::Release);
        TOTAL_WRITES.fetch_add(1, Ordering::Release);
    }

    #[inline]
    fn shared<R>(&self, look: impl FnOnce(&Value) -> R) -> R {
        let _deferral = fork::defer();
        look(&self.value.read())
    }

    #[inline]
    fn exclusive<R>(&self, change: impl FnOnce(&mut Value) -> R) -> R {
        let _deferral = fork::defer();
        change(&mut self.value.write())
    }

    pub fn is_initialized(&self) -> bool {
        self.shared(|value| value.description().is_some())
    }

    #[inline]
    pub fn read(&self) -> Result<Tensor> {
        let value = self.read_anywhere()?;
        if !value.is_on_device() {
            return Ok(value);
        }
        self.exclusive(|slot| slot.on_host()?.clone().ok_or_else(|| self.uninitialized()))
    }

    /// As `read`, but the value may be on a GPU.
    pub fn read_anywhere(&self) -> Result<Tensor> {
        let value = self.shared(|value| match value {
            Value::Dense(slot) => slot.clone().ok_or_else(|| self.uninitialized()),
            Value::Weight(weight) => weight.keep_dense(),
        })?;
        if self.declared_shape.is_some() {
            value.set_lineage(self.lineage.load(Ordering::Relaxed));
        }
        Ok(value)
    }

    /// What a tensor would hold by now in TensorFlow, where a read of a reference variable shares
    /// its memory.
    pub fn refresh(&self, old: Tensor) -> Result<Tensor> {
        if old.lineage() == 0 || old.lineage() != self.lineage.load(Ordering::Relaxed) {
            return Ok(old);
        }
        let current = self.read()?;
        // A part of the value is a copy in TensorFlow.
        if (current.dtype(), current.len()) == (old.dtype(), old.len()) {
            current.reshape(old.shape())
        } else {
            Ok(old)
        }
    }

    /// The value as a weight that plans may pack, if it suits.
    pub fn weight(&self) -> Option<Arc<Weight>> {
        self.exclusive(|value| {
            let weight = match value {
                Value::Dense(slot) => Arc::new(Weight::new(slot.as_ref()?)?),
                Value::Weight(weight) => weight.clone(),
            };
            *value = Value::Weight(weight.clone());
            Some(weight)
        })
    }

    /// The type and shape of the value, which this never unpacks.
    pub fn description(&self) -> Result<(DType, ff_tensor::Shape)> {
        self.shared(|value| value.description().map(|(dtype, shape)| (dtype, shape.into())))
            .ok_or_else(|| self.uninitialized())
    }

    /// Replaces the value by one of the same type and any shape.
    pub fn assign(&self, value: Tensor) -> Result<()> {
        self.expect_writable()?;
        let is_reference = self.declared_shape.is_some();
        // Its other holders are not the variable's memory, and must not gain its lineage. Strings
        // stay shared, since a tensor array lives as long as the buffer of its string handle does.
        let needs_copy = is_reference && value.dtype().is_plain() && !value.is_exclusive();
        let value = if needs_copy { value.deep_copy()? } else { value }.seal()?;
        self.exclusive(|slot| {
            let new = value.dtype();
            let (old, old_len) = slot
                .description()
                .map_or((new, value.len()), |(dtype, shape)| (dtype, shape.iter().product()));
            require!(
                old == new,
                "Trying to assign variable '{}' with wrong dtype. Expected {old} got {new}",
                self.name
            )?;
            if is_reference && old_len != value.len() {
                self.lineage.store(new_lineage(), Ordering::Relaxed);
            }
            *slot = Value::Dense(Some(value));
            self.count_write();
            Ok(())
        })
    }

    /// Changes the value under the variable's lock: in place, unless a reader still holds it.
    /// `change` must check its arguments before it writes.
    pub fn update<R>(&self, change: impl FnOnce(&mut Tensor) -> Result<R>) -> Result<R> {
        self.update_from(Value::on_host, change)
    }

    /// As `update`, but the value may be on a GPU.
    pub fn update_anywhere<R>(&self, change: impl FnOnce(&mut Tensor) -> Result<R>) -> Result<R> {
        self.update_from(Value::dense, change)
    }

    fn update_from<R>(
        &self,
        open: impl FnOnce(&mut Value) -> Result<&mut Option<Tensor>>,
        change: impl FnOnce(&mut Tensor) -> Result<R>,
    ) -> Result<R> {
        self.expect_writable()?;
        self.exclusive(|slot| {
            let value = open(slot)?.as_mut().ok_or_else(|| self.uninitialized())?;
            self.count_write();
            let result = change(value);
            *value =
                if value.is_exclusive() { std::mem::take(value) } else { value.clone() }.seal()?;
            result
        })
    }

    /// Keeps every other reader and writer out, for a change that is not one call of `update`.
    pub fn lock(&self) -> Result<VariableLock<'_>> {
        self.expect_writable()?;
        let mut value = self.value.write();
        value.on_host()?;
        let slot = RwLockWriteGuard::try_map(value, |value| value.dense().ok());
        Ok(VariableLock { variable: self, slot: slot.map_err(|_| self.uninitialized())? })
    }

    /// Drops the value, and says whether there was one.
    pub fn destroy(&self) -> bool {
        self.exclusive(|slot| {
            self.count_write();
            std::mem::replace(slot, Value::Dense(None)).description().is_some()
        })
    }

    fn uninitialized(&self) -> Status {
        let name = &self.name;
        match self.declared_shape {
            Some(_) => status!(FailedPrecondition, "Attempting to use uninitialized value {name}"),
            None => Variable::missing(name, "It is uninitialized or destroyed"),
        }
    }

    pub fn missing(name: &str, reason: impl std::fmt::Display) -> Status {
        status!(
            FailedPrecondition,
            "Could not find variable {name}. {reason}. If it is a weight of Keras 3, write the \
             model with `export`, not with tf.saved_model.save"
        )
    }
}

/// Sole access to a variable, whose value is sealed again when this is dropped.
pub struct VariableLock<'a> {
    variable: &'a Variable,
    slot: MappedRwLockWriteGuard<'a, Option<Tensor>>,
}

impl VariableLock<'_> {
    pub fn value(&self) -> Result<&Tensor> {
        self.slot.as_ref().ok_or_else(|| self.variable.uninitialized())
    }

    /// The value, if there is one, to be written or replaced. This counts as a change.
    pub fn edit(&mut self) -> &mut Option<Tensor> {
        self.variable.count_write();
        &mut self.slot
    }
}

impl Drop for VariableLock<'_> {
    fn drop(&mut self) {
        let Some(value) = self.slot.as_mut() else { return };
        // Without memory for a copy, the value stays unsealed, and so nothing derived from it is
        // cached.
        if let Ok(sealed) =
            if value.is_exclusive() { std::mem::take(value) } else { value.clone() }.seal()
        {
            *value = sealed;
        }
    }
}
