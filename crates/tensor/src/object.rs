//! The element of resource and variant tensors.

use std::any::{Any, type_name};
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::variant::Encodable;
use crate::{EncodedVariant, Result, Variant, invalid, status};

/// A shared value of any type, or nothing.
#[derive(Clone, Default)]
pub struct Object(Option<Arc<dyn Any + Send + Sync>>);

impl Object {
    pub fn new<T: Any + Send + Sync>(value: T) -> Object {
        Object::shared(Arc::new(value))
    }

    pub fn shared<T: Any + Send + Sync>(value: Arc<T>) -> Object {
        Object(Some(value))
    }

    /// Holds a value so that it can be serialised.
    pub fn variant<T: Variant>(value: T) -> Object {
        Object::new::<Box<dyn Encodable>>(Box::new(value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn is<T: Any>(&self) -> bool {
        self.find::<T>().is_some()
    }

    /// The value as it is held. A [`Variant`] may have been parsed, and is read by
    /// [`decoded`](Self::decoded).
    pub fn get<T: Any>(&self) -> Result<&T> {
        self.find().ok_or_else(not_a::<T>)
    }

    fn find<T: Any>(&self) -> Option<&T> {
        self.outermost().or_else(|| (self.encodable()? as &dyn Any).downcast_ref())
    }

    fn outermost<T: Any>(&self) -> Option<&T> {
        self.0.as_deref()?.downcast_ref()
    }

    fn encodable(&self) -> Option<&dyn Encodable> {
        self.outermost::<Box<dyn Encodable>>().map(Box::as_ref)
    }

    /// Whether it holds a `T`, or the encoded form of one.
    pub fn holds<T: Variant>(&self) -> bool {
        let is_named = |encoded: &EncodedVariant| encoded.type_name == T::TYPE_NAME;
        self.is::<T>() || self.outermost().is_some_and(is_named)
    }

    /// The value, which is decoded first if need be.
    #[inline]
    pub fn decoded<T: Variant>(&self) -> Result<&T> {
        match self.encodable().and_then(|value| (value as &dyn Any).downcast_ref()) {
            Some(value) => Ok(value),
            None => self.outermost().map_or_else(|| self.get(), EncodedVariant::decoded),
        }
    }

    /// The serialised form of a variant. That of an empty one has no type name.
    pub fn encoded(&self) -> Result<Cow<'_, EncodedVariant>> {
        match (self.outermost(), self.encodable()) {
            (Some(encoded), _) => Ok(Cow::Borrowed(encoded)),
            (_, Some(value)) => value.encoded().map(Cow::Owned),
            _ if self.is_empty() => Ok(Cow::default()),
            _ => Err(status!(Unimplemented, "a variant such as a dataset cannot be serialized")),
        }
    }

    /// Another reference to the value, if it is a `T`.
    pub fn share<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.0.clone()?.downcast().ok()
    }

    /// Copies the value first if it is shared, so that other holders see no change.
    pub fn make_mut<T: Variant + Clone>(&mut self) -> Result<&mut T> {
        if self.exclusive::<T>().is_none() {
            *self = Object::variant(self.decoded::<T>()?.clone());
        }
        self.exclusive().ok_or_else(not_a::<T>)
    }

    fn exclusive<T: Variant>(&mut self) -> Option<&mut T> {
        let value = Arc::get_mut(self.0.as_mut()?)?.downcast_mut::<Box<dyn Encodable>>()?;
        (value.as_mut() as &mut dyn Any).downcast_mut()
    }
}

fn not_a<T>() -> crate::Status {
    invalid!(
        "the handle does not hold a {}",
        type_name::<T>().rsplit("::").next().unwrap_or_default()
    )
}

/// Objects are equal when they are the same object.
impl PartialEq for Object {
    fn eq(&self, other: &Object) -> bool {
        match (&self.0, &other.0) {
            (Some(a), Some(b)) => Arc::ptr_eq(a, b),
            (a, b) => a.is_none() && b.is_none(),
        }
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.is_empty() { "<empty>" } else { "<object>" })
    }
}
