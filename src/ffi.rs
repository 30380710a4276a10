//! The boundary between C and Rust: the panic guard, and checked access to what C passes.
//!
//! Every `unsafe fn` here has the crate's contract: a pointer is null or live for as long as the
//! result is used, and an array is as long as its count says. `what` names the argument in error
//! messages.
//!
//! [`guard`] takes a null or live status that only the calling thread uses. `SAFETY` comments do
//! not repeat that, nor that a string or array which these functions check may be null.

use std::ffi::{CStr, c_char, c_void};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ff_tensor::{Result, Status, invalid, status};

use crate::status::TF_Status;

#[cfg(not(test))]
ff_os::at_load!(at_load);

/// What must precede every entry point.
#[cfg(not(test))]
extern "C" fn at_load() {
    #[cfg(feature = "gradients")]
    ff_gradients::enable_symbolic_gradients();
}

/// Runs `body` and stores its outcome in `status`. On an error or a panic, returns `fallback`.
#[inline]
pub unsafe fn guard<T>(status: *mut TF_Status, fallback: T, body: impl FnOnce() -> Result<T>) -> T {
    let (value, error) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(value)) => (value, None),
        Ok(Err(error)) => (fallback, Some(error)),
        Err(payload) => (fallback, Some(Status::panicked(payload))),
    };
    // SAFETY: `status` is null or live, and only this thread uses it. `body` has ended, and its
    // borrows with it.
    if let Some(status) = unsafe { status.as_mut() } {
        // Success is stored too, because callers reuse a status.
        status.set(error);
    }
    value
}

/// [`guard`] for a function that has no status argument.
#[inline]
pub fn quiet<T>(fallback: T, body: impl FnOnce() -> Result<T>) -> T {
    // SAFETY: the status is null.
    unsafe { guard(std::ptr::null_mut(), fallback, body) }
}

#[cold]
fn null(what: &str) -> Status {
    invalid!("{what} is null")
}

#[inline]
pub unsafe fn borrow<'a, T>(pointer: *const T, what: &str) -> Result<&'a T> {
    // SAFETY: `pointer` is null, or live for `'a`.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(what))
}

/// For objects that the API lets only one thread use at a time.
#[inline]
pub unsafe fn borrow_mut<'a, T>(pointer: *mut T, what: &str) -> Result<&'a mut T> {
    // SAFETY: null or live, and not in use elsewhere.
    unsafe { pointer.as_mut() }.ok_or_else(|| null(what))
}

/// Writes an output argument, which may be uninitialised.
pub unsafe fn store<T>(pointer: *mut T, value: T, what: &str) -> Result<()> {
    if pointer.is_null() {
        return Err(null(what));
    }
    // SAFETY: `pointer` is writable, and was checked for null. The old value is not read.
    unsafe { pointer.write(value) };
    Ok(())
}

/// Gives C ownership of `value`, until [`delete`] or [`take`].
#[inline]
pub fn boxed<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

/// Takes back ownership of a value from [`boxed`].
pub unsafe fn take<T>(pointer: *mut T, what: &str) -> Result<Box<T>> {
    // SAFETY: from `boxed`, and C does not use it again.
    (!pointer.is_null()).then(|| unsafe { Box::from_raw(pointer) }).ok_or_else(|| null(what))
}

/// Drops a value from [`boxed`]. Null is ignored.
#[inline]
pub unsafe fn delete<T>(pointer: *mut T) {
    if !pointer.is_null() {
        // SAFETY: from `boxed`, and C does not use it again.
        quiet((), || unsafe { take(pointer, "object") }.map(drop));
    }
}

/// A zero-terminated UTF-8 string.
#[inline]
pub unsafe fn c_str<'a>(pointer: *const c_char, what: &str) -> Result<&'a str> {
    // SAFETY: `pointer` is null, or a zero-terminated string that lasts for `'a`.
    unsafe { optional_c_str(pointer, what) }?.ok_or_else(|| null(what))
}

/// [`c_str`] for an argument that may be null.
#[inline]
pub unsafe fn optional_c_str<'a>(pointer: *const c_char, what: &str) -> Result<Option<&'a str>> {
    if pointer.is_null() {
        return Ok(None);
    }
    // SAFETY: live and zero-terminated.
    let text = unsafe { CStr::from_ptr(pointer) };
    text.to_str().map(Some).map_err(|_| invalid!("{what} is not UTF-8: {text:?}"))
}

/// A zero-terminated string of any bytes, such as a path.
pub unsafe fn c_bytes<'a>(pointer: *const c_char, what: &str) -> Result<&'a [u8]> {
    // SAFETY: live and zero-terminated.
    (!pointer.is_null())
        .then(|| unsafe { CStr::from_ptr(pointer) }.to_bytes())
        .ok_or_else(|| null(what))
}

/// Checks an array's pointer and count, and returns the count.
#[inline]
pub fn array_len<T, N: TryInto<usize> + Display + Copy>(
    pointer: *const T,
    count: N,
    what: &str,
) -> Result<usize> {
    let fits = |len: &usize| *len <= isize::MAX as usize / size_of::<T>().max(1);
    match count.try_into().ok().filter(fits) {
        None => Err(invalid!("{what} cannot have {count} elements")),
        Some(1..) if pointer.is_null() => Err(null(what)),
        Some(1..) if !pointer.is_aligned() => Err(invalid!("{what} is misaligned: {pointer:p}")),
        Some(len) => Ok(len),
    }
}

/// An input array, with a count of any integer type. It may be null if it is empty.
#[inline]
pub unsafe fn slice<'a, T, N>(pointer: *const T, count: N, what: &str) -> Result<&'a [T]>
where
    N: TryInto<usize> + Display + Copy,
{
    Ok(match array_len(pointer, count, what)? {
        0 => &[],
        // SAFETY: live, aligned and that long.
        len => unsafe { std::slice::from_raw_parts(pointer, len) },
    })
}

/// An output array, which C need not have initialised. It may be null if it is empty.
#[inline]
pub unsafe fn slots<'a, T, N>(
    pointer: *mut T,
    count: N,
    what: &str,
) -> Result<&'a mut [MaybeUninit<T>]>
where
    N: TryInto<usize> + Display + Copy,
{
    Ok(match array_len(pointer, count, what)? {
        0 => &mut [],
        // SAFETY: live, aligned and that long.
        len => unsafe { std::slice::from_raw_parts_mut(pointer.cast(), len) },
    })
}

/// Takes no more values than there are slots.
#[inline]
pub fn fill_slots<T>(slots: &mut [MaybeUninit<T>], values: impl IntoIterator<Item = T>) {
    slots.iter_mut().zip(values).for_each(|(slot, value)| _ = slot.write(value));
}

/// An array of strings.
pub unsafe fn c_strs<'a>(
    strings: *const *const c_char,
    count: std::ffi::c_int,
    what: &str,
) -> Result<Vec<&'a str>> {
    // SAFETY: `strings` has `count` pointers, each null or zero-terminated, and live for `'a`.
    unsafe { slice(strings, count, what)?.iter().map(|&string| c_str(string, what)).collect() }
}

/// [`slice()`] for a `const void*` and a length in bytes.
pub unsafe fn bytes<'a>(pointer: *const c_void, len: usize, what: &str) -> Result<&'a [u8]> {
    // SAFETY: `pointer` is null, or has `len` bytes that last for `'a`.
    unsafe { slice(pointer.cast::<u8>(), len, what) }
}

/// Copies `bytes` and a terminating zero to memory that C releases with `free`.
pub fn malloc_copy(bytes: &[u8]) -> Result<*mut c_void> {
    // SAFETY: the block is checked, and is one byte longer than `bytes`.
    unsafe {
        let block = libc::malloc(bytes.len() + 1).cast::<u8>();
        if block.is_null() {
            return Err(status!(ResourceExhausted, "no memory for {} bytes", bytes.len()));
        }
        block.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        block.add(bytes.len()).write(0);
        Ok(block.cast())
    }
}
