//! Device names: patterns that select devices, and the full names that identify them.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use ff_pool::fork::Mutex;
use ff_tensor::{Result, invalid};

use crate::CPU_DEVICE_NAME;

/// What the names of this process's devices start with.
pub const HOST_TASK: &str = "/job:localhost/replica:0/task:0";

/// A device name in which any part may be left open.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceSpec {
    job: Option<String>,
    replica: Option<i32>,
    task: Option<i32>,
    kind: Option<String>,
    id: Option<i32>,
}

impl DeviceSpec {
    /// Reads any of `/job:a/replica:0/task:0/device:CPU:0`, where `*` leaves a part open and
    /// `/cpu:0` is the old form.
    pub fn parse(name: &str) -> Result<DeviceSpec> {
        let mut spec = DeviceSpec::default();
        let mut parts = name.split('/');
        let is_valid = name == "/"
            || parts.next() == Some("") && parts.all(|part| spec.read_part(part).is_some());
        if is_valid { Ok(spec) } else { Err(invalid!("Malformed device specification '{name}'")) }
    }

    fn read_part(&mut self, part: &str) -> Option<()> {
        let word = |text: &str| {
            let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if text == "*" { Some(None) } else { is_word.then(|| Some(text.to_owned())) }
        };
        let number = |text: &str| match text {
            "*" => Some(None),
            _ if text.bytes().all(|byte| byte.is_ascii_digit()) => text.parse().ok().map(Some),
            _ => None,
        };
        match part.split_once(':')? {
            ("job", job) => self.job = word(job)?,
            ("replica", replica) => self.replica = number(replica)?,
            ("task", task) => self.task = number(task)?,
            ("device", device) => {
                let (kind, id) = device.split_once(':').unwrap_or((device, "*"));
                (self.kind, self.id) = (word(kind)?, number(id)?);
            }
            (kind @ ("cpu" | "CPU" | "gpu" | "GPU"), id) => {
                (self.kind, self.id) = (Some(kind.to_uppercase()), number(id)?)
            }
            _ => return None,
        }
        Some(())
    }

    pub fn matches(&self, location: Location) -> bool {
        let full = &location.0.spec;
        self.matches_task(location)
            && (self.kind.is_none() || self.kind == full.kind)
            && (self.id.is_none() || self.id == full.id)
    }

    /// Whether the device is in a task that this allows, whatever its type and number.
    pub fn matches_task(&self, location: Location) -> bool {
        let full = &location.0.spec;
        (self.job.is_none() || self.job == full.job)
            && (self.replica.is_none() || self.replica == full.replica)
            && (self.task.is_none() || self.task == full.task)
    }

    /// Whether it has a type and a number, and so picks one device of a task.
    pub fn names_a_device(&self) -> bool {
        self.kind.is_some() && self.id.is_some()
    }

    /// With the number that `other` gives its device, if it gives one.
    #[must_use]
    pub fn numbered_as(self, other: &DeviceSpec) -> DeviceSpec {
        DeviceSpec { id: other.id.or(self.id), ..self }
    }

    pub fn is_gpu(&self) -> bool {
        self.kind.as_deref() == Some("GPU")
    }

    fn is_full(&self) -> bool {
        self.names_a_device() && self.job.is_some() && self.replica.is_some() && self.task.is_some()
    }
}

impl fmt::Display for DeviceSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.job.iter().try_for_each(|job| write!(f, "/job:{job}"))?;
        self.replica.iter().try_for_each(|replica| write!(f, "/replica:{replica}"))?;
        self.task.iter().try_for_each(|task| write!(f, "/task:{task}"))?;
        match (&self.kind, self.id) {
            (Some(kind), Some(id)) => write!(f, "/device:{kind}:{id}"),
            (Some(kind), None) => write!(f, "/device:{kind}:*"),
            (None, _) => Ok(()),
        }
    }
}

/// The full name of a device. Each distinct name is stored once for the life of the process, so a
/// handle can carry one without a shared reference count, and can outlive its context.
#[derive(Clone, Copy)]
pub struct Location(&'static FullName);

struct FullName {
    spec: DeviceSpec,
    name: CString,
    kind: CString,
    task: String,
}

impl Location {
    pub fn named(name: &str) -> Result<Location> {
        static KNOWN: Mutex<BTreeMap<DeviceSpec, Location>> = Mutex::new(BTreeMap::new());
        let spec = DeviceSpec::parse(name).ok().filter(DeviceSpec::is_full).ok_or_else(|| {
            invalid!(
                "'{name}' is not a full device name: \
                 /job:<job>/replica:<n>/task:<n>/device:<type>:<n>"
            )
        })?;
        let text = |text: String| CString::new(text).unwrap_or_default();
        Ok(*KNOWN.lock().entry(spec).or_insert_with_key(|spec| {
            let name = text(spec.to_string());
            let kind = text(spec.kind.clone().unwrap_or_default());
            let task = DeviceSpec { kind: None, ..spec.clone() }.to_string();
            Location(Box::leak(Box::new(FullName { spec: spec.clone(), name, kind, task })))
        }))
    }

    /// The first CPU device, which holds every handle made from a tensor.
    #[inline]
    pub fn host() -> Location {
        static HOST: LazyLock<Location> =
            LazyLock::new(|| Location::named(CPU_DEVICE_NAME).expect("a full name"));
        *HOST
    }

    pub fn name(self) -> &'static CStr {
        &self.0.name
    }

    /// The type, such as `CPU`.
    pub fn kind(self) -> &'static CStr {
        &self.0.kind
    }

    pub fn id(self) -> i32 {
        self.0.spec.id.unwrap_or_default()
    }

    /// The job, the replica and the task.
    pub fn task(self) -> &'static str {
        &self.0.task
    }

    /// The device of this type and number in another task.
    pub fn in_task(self, task: &str) -> Result<Location> {
        Location::named(&format!("{task}/device:{}:{}", self.kind().to_string_lossy(), self.id()))
    }

    pub fn spec(self) -> &'static DeviceSpec {
        &self.0.spec
    }
}

impl PartialEq for Location {
    #[inline]
    fn eq(&self, other: &Location) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Location {}

impl Hash for Location {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.spec.fmt(f)
    }
}
