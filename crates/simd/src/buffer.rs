//! Cache-line aligned memory whose allocation can fail.

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::fmt;
use std::ptr::NonNull;

pub const CACHE_LINE: usize = 64;
/// A thread keeps scratch buffers of up to this many values for its next kernel.
const MAX_KEPT_LEN: usize = 1 << 20;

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

/// Room for `f32` values, uninitialised at first.
pub struct Buffer {
    start: NonNull<f32>,
    layout: Layout,
}

// SAFETY: the buffer owns its memory, and whoever writes through `as_ptr` shows that nobody else is reading.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn new(len: usize) -> Result<Buffer, OutOfMemory> {
        Buffer::aligned(len, CACHE_LINE)
    }

    pub fn aligned(len: usize, alignment: usize) -> Result<Buffer, OutOfMemory> {
        let bytes = len.max(1).saturating_mul(size_of::<f32>());
        let layout = Layout::from_size_align(bytes, alignment).map_err(|_| OutOfMemory { bytes })?;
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

thread_local! {
    /// A stack, so that a kernel gets the same buffers each time, still in cache.
    static SPARE: RefCell<Vec<Buffer>> = const { RefCell::new(Vec::new()) };
}

/// A [`Buffer`] on loan from this thread's spares.
pub struct Scratch(Option<Buffer>);

impl Scratch {
    /// Costs nothing when `len` is zero.
    #[inline]
    pub fn new(len: usize) -> Result<Scratch, OutOfMemory> {
        if len == 0 {
            return Ok(Scratch(None));
        }
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
        Ok(Scratch(Some(spare.filter(|buffer| buffer.len() >= len).map_or_else(|| Buffer::new(len), Ok)?)))
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *mut f32 {
        self.0.as_ref().map_or(NonNull::<u64>::dangling().as_ptr().cast(), Buffer::as_ptr)
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if let Some(buffer) = self.0.take().filter(|buffer| buffer.len() <= MAX_KEPT_LEN) {
            // A thread that is exiting frees the buffer instead.
            let _ = SPARE.try_with(|spare| spare.borrow_mut().push(buffer));
        }
    }
}
