//! `TF_Status`, and the same functions under the prefix `TSL_`.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};

use ff_tensor::{Code, Result, Status};

use crate::ffi::{boxed, delete};

pub type TF_Code = c_int;

/// Called with each payload of a status.
pub type TSL_PayloadVisitor =
    Option<unsafe extern "C" fn(key: *const c_char, value: *const c_char, capture: *mut c_void)>;

/// The default is success.
#[derive(Default)]
pub struct TF_Status(Option<Failure>);

struct Failure {
    code: Code,
    message: CString,
    payloads: BTreeMap<CString, CString>,
}

impl TF_Status {
    /// Stores an error, or success for `None`.
    #[inline]
    pub fn set(&mut self, error: Option<Status>) {
        if error.is_some() || self.0.is_some() {
            self.replace(error);
        }
    }

    #[cold]
    fn replace(&mut self, error: Option<Status>) {
        *self = error.map_or_else(TF_Status::default, |error| {
            TF_Status::new(
                Some(error.code()),
                CString::new(error.message().replace('\0', "\\0")).unwrap_or_default(),
            )
        });
    }

    fn new(code: Option<Code>, message: CString) -> TF_Status {
        TF_Status(code.map(|code| Failure { code, message, payloads: BTreeMap::new() }))
    }

    /// Calls C code that reports through a status.
    pub fn call<T>(callback: impl FnOnce(*mut TF_Status) -> T) -> Result<T> {
        let mut status = TF_Status::default();
        let value = callback(&raw mut status);
        status.error().map_or(Ok(value), Err)
    }

    /// The failure that it holds, if any.
    pub fn error(&self) -> Option<Status> {
        self.0.as_ref().map(|failure| Status::new(failure.code, failure.message.to_string_lossy()))
    }
}

/// A copy of any bytes up to a zero; empty for null.
unsafe fn owned(text: *const c_char) -> CString {
    // SAFETY: `text` is not null here, and is zero-terminated.
    if text.is_null() { CString::default() } else { unsafe { CStr::from_ptr(text) }.into() }
}

fn code_of_errno(errno: c_int) -> Option<Code> {
    use libc::*;
    Some(match errno {
        0 => return None,
        EINVAL | ENAMETOOLONG | E2BIG | EDESTADDRREQ | EDOM | EFAULT | EILSEQ | ENOPROTOOPT
        | ENOSTR | ENOTSOCK | ENOTTY | EPROTOTYPE | ESPIPE => Code::InvalidArgument,
        ETIMEDOUT | ETIME => Code::DeadlineExceeded,
        ENODEV | ENOENT | ENXIO | ESRCH => Code::NotFound,
        EEXIST | EADDRNOTAVAIL | EALREADY => Code::AlreadyExists,
        EPERM | EACCES | EROFS => Code::PermissionDenied,
        ENOTEMPTY | EISDIR | ENOTDIR | EADDRINUSE | EBADF | EBUSY | ECHILD | EISCONN | ENOTCONN
        | EPIPE | ETXTBSY => Code::FailedPrecondition,
        ENOSPC | EMFILE | EMLINK | ENFILE | ENOBUFS | ENODATA | ENOMEM | ENOSR => {
            Code::ResourceExhausted
        }
        EFBIG | EOVERFLOW | ERANGE => Code::OutOfRange,
        ENOSYS | ENOTSUP | EAFNOSUPPORT | EPROTONOSUPPORT | EXDEV => Code::Unimplemented,
        EAGAIN | ECONNREFUSED | ECONNABORTED | ECONNRESET | EINTR | EHOSTUNREACH | ENETDOWN
        | ENETRESET | ENETUNREACH | ENOLCK | ENOLINK => Code::Unavailable,
        EDEADLK => Code::Aborted,
        #[cfg(unix)]
        ENOTBLK | ESHUTDOWN => Code::FailedPrecondition,
        #[cfg(unix)]
        EDQUOT | EUSERS => Code::ResourceExhausted,
        #[cfg(unix)]
        EPFNOSUPPORT | ESOCKTNOSUPPORT => Code::Unimplemented,
        #[cfg(unix)]
        EHOSTDOWN => Code::Unavailable,
        #[cfg(target_os = "linux")]
        ENONET => Code::Unavailable,
        #[cfg(unix)]
        ESTALE => Code::Aborted,
        ECANCELED => Code::Cancelled,
        _ => Code::Unknown,
    })
}

/// A status that is `TF_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewStatus() -> *mut TF_Status {
    boxed(TF_Status::default())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteStatus(status: *mut TF_Status) {
    // SAFETY: `status` is null or came from `TF_NewStatus`, and C does not use it again.
    unsafe { delete(status) }
}

/// Replaces the code, the message and the payloads. `TF_OK` keeps no message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetStatus(
    status: *mut TF_Status,
    code: TF_Code,
    message: *const c_char,
) {
    // SAFETY: only this thread uses `status`. `message` is null or zero-terminated, and is copied
    // first, because it may be the status's own.
    unsafe {
        let new = TF_Status::new(Code::from_number(code), owned(message));
        if let Some(status) = status.as_mut() {
            *status = new;
        }
    }
}

/// Sets the code that suits an `errno` value, and the message "context; description".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetStatusFromIOError(
    status: *mut TF_Status,
    error_code: c_int,
    context: *const c_char,
) {
    let description = ff_os::process::describe_errno(error_code);
    // SAFETY: only this thread uses `status`, `context` is null or zero-terminated, and `message`
    // ends with a zero.
    unsafe {
        let message = [owned(context).as_bytes(), b"; ", &description, b"\0"].concat();
        TF_SetStatus(
            status,
            code_of_errno(error_code).map_or(0, |code| code as TF_Code),
            message.as_ptr().cast(),
        );
    }
}

/// Sets `TF_INTERNAL` with this message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_MakeInternalErrorStatus(
    status: *mut TF_Status,
    message: *const c_char,
) {
    // SAFETY: only this thread uses `status`, and `message` is null or zero-terminated.
    unsafe { TF_SetStatus(status, Code::Internal as TF_Code, message) }
}

/// Attaches a value to a failed status, replacing any with the same key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetPayload(
    status: *mut TF_Status,
    key: *const c_char,
    value: *const c_char,
) {
    // SAFETY: only this thread uses `status`. `key` and `value` are null or zero-terminated.
    unsafe {
        let key = owned(key);
        let value = owned(value);
        if let Some(TF_Status(Some(failure))) = status.as_mut() {
            failure.payloads.insert(key, value);
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ForEachPayload(
    status: *const TF_Status,
    visitor: TSL_PayloadVisitor,
    capture: *mut c_void,
) {
    // SAFETY: `status` is null or live, and `visitor` accepts `capture`. The payloads are copied,
    // because the visitor may change the status.
    unsafe {
        if let (Some(TF_Status(Some(failure))), Some(visit)) = (status.as_ref(), visitor) {
            failure
                .payloads
                .clone()
                .iter()
                .for_each(|(key, value)| visit(key.as_ptr(), value.as_ptr(), capture));
        }
    }
}

/// A null status reads as `TF_INVALID_ARGUMENT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GetCode(status: *const TF_Status) -> TF_Code {
    // SAFETY: `status` is null or live.
    match unsafe { status.as_ref() } {
        Some(status) => status.0.as_ref().map_or(0, |failure| failure.code as TF_Code),
        None => Code::InvalidArgument as TF_Code,
    }
}

/// The message, which is valid until the status changes. It is empty for `TF_OK`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_Message(status: *const TF_Status) -> *const c_char {
    // SAFETY: `status` is null or live, and owns the message that is returned.
    match unsafe { status.as_ref() } {
        Some(status) => status.0.as_ref().map_or(c"", |failure| &failure.message).as_ptr(),
        None => c"status is null".as_ptr(),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn TSL_NewStatus() -> *mut TF_Status {
    TF_NewStatus()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TSL_DeleteStatus(status: *mut TF_Status) {
    // SAFETY: `status` is null or came from `TF_NewStatus`, and C does not use it again.
    unsafe { TF_DeleteStatus(status) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TSL_SetStatus(
    status: *mut TF_Status,
    code: TF_Code,
    message: *const c_char,
) {
    // SAFETY: only this thread uses `status`, and `message` is null or zero-terminated.
    unsafe { TF_SetStatus(status, code, message) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TSL_SetStatusFromIOError(
    status: *mut TF_Status,
    error_code: c_int,
    context: *const c_char,
) {
    // SAFETY: only this thread uses `status`, and `context` is null or zero-terminated.
    unsafe { TF_SetStatusFromIOError(status, error_code, context) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TSL_SetPayload(
    status: *mut TF_Status,
    key: *const c_char,
    value: *const c_char,
) {
    // SAFETY: only this thread uses `status`. `key` and `value` are null or zero-terminated.
    unsafe { TF_SetPayload(status, key, value) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TSL_ForEachPayload(
    status: *const TF_Status,
    visitor: TSL_PayloadVisitor,
    capture: *mut c_void,
) {
    // SAFETY: `status` is null or live, and `visitor` accepts `capture`.
    unsafe { TF_ForEachPayload(status, visitor, capture) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TSL_GetCode(status: *const TF_Status) -> TF_Code {
    // SAFETY: `status` is null or live.
    unsafe { TF_GetCode(status) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TSL_Message(status: *const TF_Status) -> *const c_char {
    // SAFETY: `status` is null or live, and owns the message that is returned.
    unsafe { TF_Message(status) }
}
