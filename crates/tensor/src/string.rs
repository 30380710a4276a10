//! The element of string tensors, laid out as `TF_TString`.
//!
//! Payloads live on libc's allocator, because C code inlined from the headers reallocates and frees
//! them.

use std::{fmt, ptr, slice};

use crate::{Result, status};

const KIND_BITS: u32 = 2;
const SMALL: u8 = 0;
const LARGE: u8 = 1;
const OFFSET: u8 = 2;
const VIEW: u8 = 3;
/// One byte holds the length and one the terminator.
const SMALL_CAPACITY: usize = size_of::<TString>() - 2;

/// Bytes, not necessarily text. The low two bits of the first word say how the three words are
/// used:
///
/// | kind | words |
/// |---|---|
/// | small | a length byte, then the bytes themselves |
/// | large | length, capacity, owned pointer |
/// | offset | 32-bit length and 32-bit distance from this cell to the bytes |
/// | view | length, borrowed pointer |
#[derive(Default)]
#[repr(C)]
pub struct TString([usize; 3]);

impl TString {
    pub fn new(bytes: &[u8]) -> Result<TString> {
        let len = bytes.len();
        if len <= SMALL_CAPACITY {
            let mut string = TString::default();
            let cell: &mut [u8] = bytemuck::cast_slice_mut(&mut string.0);
            cell[0] = (len as u8) << KIND_BITS;
            cell[1..=len].copy_from_slice(bytes);
            return Ok(string);
        }
        let capacity = (len + 1).next_multiple_of(16) - 1;
        // SAFETY: malloc has no preconditions.
        let payload = unsafe { libc::malloc(capacity + 1) }.cast::<u8>();
        if payload.is_null() {
            return Err(status!(ResourceExhausted, "out of memory for a string of {len} bytes"));
        }
        // SAFETY: the fresh block has room for the bytes and a terminator.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), payload, len);
            payload.add(len).write(0);
        }
        Ok(TString([len << KIND_BITS | LARGE as usize, capacity, payload.expose_provenance()]))
    }

    /// A string that borrows its bytes.
    ///
    /// # Safety
    /// `data` must be readable for `len` bytes for as long as the string is used.
    pub unsafe fn view(data: *const u8, len: usize) -> TString {
        TString([len << KIND_BITS | VIEW as usize, data.expose_provenance(), 0])
    }

    /// The representation, numbered as `TF_TString_Type`.
    #[inline]
    pub fn kind(&self) -> u8 {
        self.0[0] as u8 & 3
    }

    /// How many bytes fit without a new allocation.
    pub fn capacity(&self) -> usize {
        match self.kind() {
            SMALL => SMALL_CAPACITY,
            LARGE => self.0[1],
            _ => 0,
        }
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        let [head, second, third] = self.0;
        let cell = ptr::from_ref(self).cast::<u8>();
        let (data, len) = match self.kind() {
            SMALL => (cell.wrapping_add(1), (head as u8 as usize >> KIND_BITS).min(SMALL_CAPACITY)),
            LARGE => (ptr::with_exposed_provenance(third), head >> KIND_BITS),
            OFFSET => (cell.wrapping_add(head >> 32), head as u32 as usize >> KIND_BITS),
            _ => (ptr::with_exposed_provenance(second), head >> KIND_BITS),
        };
        if data.is_null() {
            return &[];
        }
        // SAFETY: whoever made the cell, here or in C, keeps `len` bytes readable at `data`.
        unsafe { slice::from_raw_parts(data, len) }
    }
}

impl Drop for TString {
    #[inline]
    fn drop(&mut self) {
        if self.kind() == LARGE {
            // SAFETY: a large string is the only owner of a block from libc's allocator.
            unsafe { libc::free(ptr::with_exposed_provenance_mut(self.0[2])) }
        }
    }
}

/// For copies of strings that already exist. A failed allocation unwinds to the guard of the C
/// call.
impl From<&[u8]> for TString {
    fn from(bytes: &[u8]) -> TString {
        TString::new(bytes).expect("copying a string")
    }
}

impl From<&str> for TString {
    fn from(text: &str) -> TString {
        text.as_bytes().into()
    }
}

/// The copy owns its bytes, whatever the kind of the original.
impl Clone for TString {
    #[inline]
    fn clone(&self) -> TString {
        if self.kind() == SMALL { TString(self.0) } else { self.as_bytes().into() }
    }
}

impl std::ops::Deref for TString {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl PartialEq for TString {
    #[inline]
    fn eq(&self, other: &TString) -> bool {
        let [own, other] = [self.as_bytes(), other.as_bytes()];
        // Padding is made of empty strings, which are not worth a call of `memcmp`.
        own.len() == other.len() && (own.is_empty() || own == other)
    }
}

impl Eq for TString {}

impl fmt::Debug for TString {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\"{}\"", self.escape_ascii())
    }
}
