//! Raw blocks, and a cache of large ones.
//!
//! libc hands large blocks back to the kernel, so each run of a model would fault its activations
//! in again. The cache returns the most recently freed block that fits, which is also the one most
//! likely to be in L2.
//!
//! Safe code can read a new tensor, so the bytes of a block are always initialised: to zero, or by
//! its last user.

use std::ptr::NonNull;

use ff_os::Advice;
use parking_lot::{Mutex, MutexGuard};

/// Tensor data starts at a multiple of this.
pub const ALIGNMENT: usize = 64;

/// Fills new blocks in debug builds, so that a kernel which misses an element fails its test. It is
/// a NaN in every float.
const POISON: u8 = 0xff;
const HUGE_PAGE: usize = 2 << 20;
const SMALLEST_CACHED: usize = 16 << 10;
const MAX_CACHED_BLOCKS: usize = 64;
const MAX_CACHED_BYTES: usize = 256 << 20;

/// Memory from libc's allocator, freed on drop.
pub(crate) struct Block {
    start: NonNull<u8>,
    size: usize,
}

// SAFETY: a block is the only owner of its memory, and libc frees from any thread.
unsafe impl Send for Block {}

/// Oldest first.
static CACHE: Mutex<Vec<Block>> = Mutex::new(Vec::new());

/// It never sleeps, since a `fork` may have left the lock held; the caller then falls back to libc.
/// But the tasks of a job all come at once, and a new block for each loser would fill the cache.
fn lock_cache() -> Option<MutexGuard<'static, Vec<Block>>> {
    const TRIES: usize = 256;
    (0..TRIES).find_map(|_| {
        CACHE.try_lock().or_else(|| {
            std::hint::spin_loop();
            None
        })
    })
}

impl Block {
    /// At least `size` bytes. All but the first `header` are initialised, to nothing in particular.
    #[inline]
    pub fn new(size: usize, header: usize) -> Option<Block> {
        let is_small = size < SMALLEST_CACHED;
        let block = if is_small {
            // SAFETY: malloc has no preconditions. For small blocks it is faster than calloc, which
            // skips glibc's cache.
            Block::adopt(unsafe { libc::malloc(size) }, size)
        } else {
            Block::large(size)
        }?;
        if is_small || cfg!(debug_assertions) {
            let byte = if cfg!(debug_assertions) { POISON } else { 0 };
            // SAFETY: the range ends with the `size` bytes, which nothing else refers to.
            unsafe {
                block.start.add(header.min(size)).write_bytes(byte, size.saturating_sub(header))
            };
        }
        Some(block)
    }

    fn large(size: usize) -> Option<Block> {
        let cached = lock_cache().and_then(|mut cache| {
            let index =
                cache.iter().rposition(|block| block.size >= size && block.size / 2 <= size)?;
            Some(cache.remove(index))
        });
        cached.or_else(|| {
            let block = Block::zeroed(size).or_else(|| {
                release_cached_memory();
                Block::zeroed(size)
            });
            block.inspect(Block::ask_for_huge_pages)
        })
    }

    /// Faulting in small pages takes longer than reading a model's weights into them. A refusal
    /// costs only that.
    fn ask_for_huge_pages(&self) {
        let start = self.start.as_ptr();
        let first = start.addr().next_multiple_of(HUGE_PAGE);
        let end = (start.addr() + self.size) / HUGE_PAGE * HUGE_PAGE;
        if first < end {
            // SAFETY: the range lies inside the block, and the advice changes no contents.
            unsafe { ff_os::advise(start.with_addr(first), end - first, Advice::HugePages) };
        }
    }

    fn zeroed(size: usize) -> Option<Block> {
        // SAFETY: calloc has no preconditions.
        Block::adopt(unsafe { libc::calloc(1, size) }, size)
    }

    #[inline]
    fn adopt(start: *mut libc::c_void, size: usize) -> Option<Block> {
        Some(Block { start: NonNull::new(start)?.cast(), size })
    }

    #[inline]
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// Keeps a large block for reuse, and frees any other. It has held only plain bytes after its
    /// header.
    #[inline]
    pub fn recycle(self) {
        if (SMALLEST_CACHED..=MAX_CACHED_BYTES).contains(&self.size) {
            self.cache();
        }
    }

    fn cache(self) {
        let Some(mut cache) = lock_cache() else { return };
        cache.push(self);
        let mut total: usize = cache.iter().map(|block| block.size).sum();
        while total > MAX_CACHED_BYTES || cache.len() > MAX_CACHED_BLOCKS {
            total -= cache.remove(0).size;
        }
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the block came from libc and has no other owner.
        unsafe { libc::free(self.start.as_ptr().cast()) }
    }
}

/// Frees the blocks kept for reuse.
pub fn release_cached_memory() {
    if let Some(mut cache) = lock_cache() {
        *cache = Vec::new();
    }
}

/// Has the system map the pages inside these bytes at once, which takes half as long as a fault for
/// each. A refusal costs only that.
pub(crate) fn fault_in(start: *mut u8, len: usize) {
    if len > SMALLEST_CACHED {
        // SAFETY: the advice changes no contents, wherever the range lies.
        unsafe { ff_os::advise(start, len, Advice::Populate) };
    }
}
