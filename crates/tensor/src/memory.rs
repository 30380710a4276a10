//! Raw blocks, and a cache of large ones.
//!
//! libc hands large blocks back to the kernel, so each run of a model would fault its activations in again.
//! The cache returns the most recently freed block that fits, which is also the one most likely to be in L2.

use std::ptr::NonNull;

use parking_lot::Mutex;

/// Tensor data starts at a multiple of this.
pub const ALIGNMENT: usize = 64;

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

/// Oldest first. Only ever try-locked: contention, or a lock held across `fork`, falls back to libc.
static CACHE: Mutex<Vec<Block>> = Mutex::new(Vec::new());

impl Block {
    /// At least `size` bytes, with unspecified contents.
    #[inline]
    pub fn new(size: usize) -> Option<Block> {
        if size < SMALLEST_CACHED { Block::fresh(size) } else { Block::large(size) }
    }

    fn large(size: usize) -> Option<Block> {
        let cached = CACHE.try_lock().and_then(|mut cache| {
            let index = cache.iter().rposition(|block| block.size >= size && block.size / 2 <= size)?;
            Some(cache.remove(index))
        });
        cached.or_else(|| {
            let block = Block::fresh(size).or_else(|| {
                release_cached_memory();
                Block::fresh(size)
            });
            block.inspect(Block::ask_for_huge_pages)
        })
    }

    /// Faulting in small pages takes longer than reading a model's weights into them. A refusal costs only that.
    fn ask_for_huge_pages(&self) {
        let start = self.start.as_ptr();
        let (first, end) =
            (start.addr().next_multiple_of(HUGE_PAGE), (start.addr() + self.size) / HUGE_PAGE * HUGE_PAGE);
        if first < end {
            // SAFETY: the range lies inside the block, and the advice changes no contents.
            unsafe { libc::madvise(start.with_addr(first).cast(), end - first, libc::MADV_HUGEPAGE) };
        }
    }

    #[inline]
    fn fresh(size: usize) -> Option<Block> {
        // SAFETY: malloc has no preconditions.
        let start = NonNull::new(unsafe { libc::malloc(size) })?.cast();
        Some(Block { start, size })
    }

    #[inline]
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// Keeps a large block for reuse, and frees any other.
    #[inline]
    pub fn recycle(self) {
        if (SMALLEST_CACHED..=MAX_CACHED_BYTES).contains(&self.size) {
            self.cache();
        }
    }

    fn cache(self) {
        let Some(mut cache) = CACHE.try_lock() else { return };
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
        // SAFETY: the block came from malloc and has no other owner.
        unsafe { libc::free(self.start.as_ptr().cast()) }
    }
}

/// Frees the blocks kept for reuse.
pub fn release_cached_memory() {
    if let Some(mut cache) = CACHE.try_lock() {
        *cache = Vec::new();
    }
}
