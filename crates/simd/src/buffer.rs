//! Cache-line aligned memory whose allocation can fail.

use std::alloc::{self, Layout};
use std::fmt;
use std::ptr::NonNull;

const CACHE_LINE: usize = 64;
/// The values in a cache line.
pub const LINE_LEN: usize = CACHE_LINE / size_of::<f32>();

/// Memory for packed weights or working space could not be allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory {
    pub bytes: usize,
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "could not allocate {} bytes of working memory", self.bytes)
    }
}

impl std::error::Error for OutOfMemory {}

pub fn zeros(len: usize) -> Result<Vec<f32>, OutOfMemory> {
    let mut values = Vec::new();
    let bytes = len.saturating_mul(size_of::<f32>());
    values.try_reserve_exact(len).map_err(|_| OutOfMemory { bytes })?;
    values.resize(len, 0.0);
    Ok(values)
}

/// Values that start on a cache line, so that no vector of them straddles two.
#[derive(Clone, Default)]
pub struct Aligned {
    lines: Box<[Line]>,
    len: usize,
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Line([f32; LINE_LEN]);

impl FromIterator<f32> for Aligned {
    fn from_iter<I: IntoIterator<Item = f32>>(values: I) -> Aligned {
        let values = Vec::from_iter(values);
        let line = |chunk: &[f32]| {
            let mut line = Line::default();
            line.0[..chunk.len()].copy_from_slice(chunk);
            line
        };
        Aligned { lines: values.chunks(LINE_LEN).map(line).collect(), len: values.len() }
    }
}

impl std::ops::Deref for Aligned {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        // SAFETY: the lines are floats without padding, and hold at least `len`.
        unsafe { std::slice::from_raw_parts(self.lines.as_ptr().cast(), self.len) }
    }
}

/// Room for `f32` values, uninitialised at first.
pub struct Buffer {
    start: NonNull<f32>,
    layout: Layout,
}

// SAFETY: the buffer owns its memory, and whoever writes through `as_ptr` shows that nobody else is
// reading.
unsafe impl Send for Buffer {}
// SAFETY: a shared reference gives only a raw pointer, and whoever writes through it shows that
// nobody else is using that part.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn new(len: usize) -> Result<Buffer, OutOfMemory> {
        Buffer::aligned(len, CACHE_LINE)
    }

    pub fn aligned(len: usize, alignment: usize) -> Result<Buffer, OutOfMemory> {
        let bytes = len.max(1).saturating_mul(size_of::<f32>());
        let layout =
            Layout::from_size_align(bytes, alignment).map_err(|_| OutOfMemory { bytes })?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc(layout) }).ok_or(OutOfMemory { bytes })?;
        Ok(Buffer { start: start.cast(), layout })
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *mut f32 {
        self.start.as_ptr()
    }

    pub fn len(&self) -> usize {
        self.layout.size() / size_of::<f32>()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: allocated in `new` with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr().cast(), self.layout) }
    }
}
