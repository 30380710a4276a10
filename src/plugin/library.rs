//! Loads libraries of ops and of devices, and remembers what each registered.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_char;
use std::ptr::{null, null_mut};

use ff_framework::{OpDef, wire};
use ff_proto::OpList;
use ff_tensor::{Code, Result, Status, status};
use parking_lot::ReentrantMutex;

use super::loader::{Refusal, SharedObject};
use super::{built_in, optimizer, platform};
use crate::buffer::TF_Buffer;
use crate::ffi::{boxed, delete, guard};
use crate::status::TF_Status;

/// A library that has been loaded.
pub struct TF_Library {
    /// A serialised `OpList`.
    ops: &'static [u8],
}

/// What loading a library has done so far.
#[derive(Default)]
struct Load {
    ops: Vec<&'static OpDef>,
    error: Option<Status>,
}

thread_local! {
    /// A library's constructors run on the thread that loads it.
    static LOADING: RefCell<Option<Load>> = const { RefCell::new(None) };
}

/// The outcome for each library, by its handle and its kind, since constructors and entry points
/// run only once.
type Outcomes = BTreeMap<(usize, Kind), Result<&'static [u8]>>;

/// Reentrant, because one plugin may load another.
static OUTCOMES: ReentrantMutex<RefCell<Outcomes>> =
    ReentrantMutex::new(RefCell::new(BTreeMap::new()));

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Ops,
    Device,
}

/// Notes the registration of the op `name`. While a library loads, a failure is that of the load
/// and not of the call. As in TensorFlow, it is no failure to define again an op from elsewhere:
/// the first definition stays.
pub(super) fn note_op(name: &str, outcome: Result<&'static OpDef>) -> Result<()> {
    LOADING.with_borrow_mut(|load| {
        let Some(load) = load else { return outcome.map(drop) };
        match outcome {
            Ok(op) => load.ops.push(op),
            Err(error)
                if error.code() == Code::AlreadyExists
                    && load.ops.iter().all(|op| op.name != name) => {}
            Err(error) => drop(load.error.get_or_insert(error)),
        }
        Ok(())
    })
}

impl Load {
    fn into_op_list(self) -> Result<&'static [u8]> {
        self.error.map_or(Ok(()), Err)?;
        let op = self.ops.into_iter().map(wire::op_def_to_proto).collect::<Result<_>>()?;
        Ok(wire::encode(&OpList { op, ..OpList::default() }, "OpList")?.leak())
    }
}

unsafe fn load(filename: *const c_char, kind: Kind) -> Result<*mut TF_Library> {
    let outcomes = OUTCOMES.lock();
    let outer = LOADING.replace(Some(Load::default()));
    // SAFETY: `filename` is zero-terminated, and the caller trusts the library's constructors.
    let opened = unsafe { SharedObject::try_open(filename) };
    let start = |object: SharedObject| {
        let key = (object.0.addr(), kind);
        let starts = kind == Kind::Device && !outcomes.borrow().contains_key(&key);
        // SAFETY: `object` is open, the caller trusts its code, and it has not been started before.
        (key, if starts { unsafe { start_device_plugin(object) } } else { Ok(()) })
    };
    let opened = opened.map(|opened| opened.map(start));
    let load = LOADING.replace(outer).unwrap_or_default();
    let (key, started) = match opened? {
        Ok(outcome) => outcome,
        Err(Refusal { path, status }) => {
            let ops = built_in::ops_of(&path).filter(|_| kind == Kind::Ops).ok_or(status)?;
            return Ok(boxed(TF_Library { ops: Load { ops, error: None }.into_op_list()? }));
        }
    };
    let ops = outcomes
        .borrow_mut()
        .entry(key)
        .or_insert_with(|| started.and_then(|()| load.into_op_list()))
        .clone()?;
    Ok(boxed(TF_Library { ops }))
}

/// Calls the entry points that the library has, in TensorFlow's order.
unsafe fn start_device_plugin(object: SharedObject) -> Result<()> {
    // SAFETY: `object` is never closed, and each entry point has the type that its header declares.
    unsafe {
        if object.symbol(c"TFNPD_InitPlugin").is_ok() || object.symbol(c"GetPjrtApi").is_ok() {
            return Err(status!(
                Unimplemented,
                "the plugin is a PJRT device, which needs XLA; ferroflow has no XLA"
            ));
        }
        object.function(c"SE_InitPlugin").map_or(Ok(()), |init| platform::start(init))?;
        if let Ok(init) = object.function::<unsafe extern "C" fn()>(c"TF_InitKernel") {
            init();
        }
        object.function(c"TF_InitGraph").map_or(Ok(()), |init| optimizer::start(init))
    }
}

/// Loads a library whose constructors register ops and kernels through the C API. One that is built
/// on TensorFlow's C++ gives `TF_UNIMPLEMENTED`, unless its ops are built in, as those of
/// TensorFlow Text and Decision Forests are. Loading a library again repeats the first outcome.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_LoadLibrary(
    library_filename: *const c_char,
    status: *mut TF_Status,
) -> *mut TF_Library {
    // SAFETY: `library_filename` is zero-terminated, and the caller trusts the library's code.
    unsafe { guard(status, null_mut(), || load(library_filename, Kind::Ops)) }
}

/// `TF_LoadLibrary`, and then calls whichever of `SE_InitPlugin`, `TF_InitKernel` and
/// `TF_InitGraph` the library has. Kernels and optimisers for the CPU take effect; the platform's
/// own devices are not offered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_LoadPluggableDeviceLibrary(
    library_filename: *const c_char,
    status: *mut TF_Status,
) -> *mut TF_Library {
    // SAFETY: `library_filename` is zero-terminated, and the caller trusts the library's code.
    unsafe { guard(status, null_mut(), || load(library_filename, Kind::Device)) }
}

/// The serialised `OpList` of the ops that the library added. The bytes are not the caller's to
/// free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GetOpList(lib_handle: *mut TF_Library) -> TF_Buffer {
    // SAFETY: `lib_handle` is null or live. The returned bytes are never freed.
    let ops = unsafe { lib_handle.as_ref() }.map_or(&[][..], |library| library.ops);
    TF_Buffer {
        data: if ops.is_empty() { null() } else { ops.as_ptr().cast() },
        length: ops.len(),
        ..TF_Buffer::EMPTY
    }
}

/// The library stays loaded, and its ops registered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteLibraryHandle(lib_handle: *mut TF_Library) {
    // SAFETY: `lib_handle` came from `load`, and C does not use it again.
    unsafe { delete(lib_handle) }
}

/// The library stays loaded, and its kernels and optimiser registered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeletePluggableDeviceLibraryHandle(lib_handle: *mut TF_Library) {
    // SAFETY: `lib_handle` came from `load`, and C does not use it again.
    unsafe { delete(lib_handle) }
}
