//! Memory for packed weights, on huge pages where the system has them.
//!
//! Weights stream through the caches once per run. On small pages, misses of the address
//! translation cache halve the rate at which they arrive, and faulting them in dominates a cold
//! start. Most layers are smaller than a huge page, so they are cut one after another from a shared
//! region.

use std::sync::{Arc, Mutex, Weak};

use ff_os::Advice;

use crate::OutOfMemory;
use crate::buffer::{Buffer, LINE_LEN};

const HUGE_PAGE: usize = 2 << 20;
pub const HUGE_PAGE_LEN: usize = HUGE_PAGE / size_of::<f32>();
/// In values. Only the pages that are touched cost memory.
const REGION_LEN: usize = 16 << 20;
/// Smaller pieces are ordinary allocations, so that a tiny model does not pay for a huge page.
const MIN_SHARED_LEN: usize = 8 << 10;

/// The region being filled, and the values taken from it. Only ever try-locked, since a fork may
/// leave it locked.
static OPEN_REGION: Mutex<(Weak<Buffer>, usize)> = Mutex::new((Weak::new(), 0));

/// Room for `f32` values, uninitialised at first.
pub struct WeightBuffer {
    region: Arc<Buffer>,
    offset: usize,
    len: usize,
}

impl WeightBuffer {
    pub fn new(len: usize) -> Result<WeightBuffer, OutOfMemory> {
        Self::on_huge_pages(len).map_or_else(|| Self::on_heap(len), Ok)
    }

    pub fn on_heap(len: usize) -> Result<WeightBuffer, OutOfMemory> {
        Ok(WeightBuffer { region: Arc::new(Buffer::new(len)?), offset: 0, len })
    }

    fn on_huge_pages(len: usize) -> Option<WeightBuffer> {
        let mut open = OPEN_REGION.try_lock().ok().filter(|_| len >= MIN_SHARED_LEN)?;
        let (region, offset) = match open.0.upgrade() {
            Some(region) if len <= region.len() - open.1 => (region, open.1),
            _ => (Arc::new(huge_pages(len.max(REGION_LEN))?), 0),
        };
        *open = (Arc::downgrade(&region), (offset + len).next_multiple_of(LINE_LEN));
        Some(WeightBuffer { region, offset, len })
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *mut f32 {
        self.region.as_ptr().wrapping_add(self.offset)
    }
}

impl Drop for WeightBuffer {
    /// A piece is never reused, so its pages go back now rather than with the last piece of its
    /// region.
    fn drop(&mut self) {
        if Arc::strong_count(&self.region) > 1 {
            advise(self.as_ptr(), self.len, Advice::Discard);
        }
    }
}

/// Whole huge pages that hold `len` values.
pub fn huge_pages(len: usize) -> Option<Buffer> {
    let pages = Buffer::aligned(len.checked_next_multiple_of(HUGE_PAGE_LEN)?, HUGE_PAGE).ok()?;
    advise(pages.as_ptr(), pages.len(), Advice::HugePages);
    Some(pages)
}

/// For `len` values that the caller owns, and will not read before writing.
fn advise(start: *mut f32, len: usize, advice: Advice) {
    // SAFETY: the caller has no use for the contents.
    unsafe { ff_os::advise(start.cast(), len * size_of::<f32>(), advice) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropping_a_piece_leaves_its_neighbours() {
        let filled = |(index, len): (usize, usize)| {
            let buffer = WeightBuffer::new(len).unwrap();
            // SAFETY: the buffer holds `len` values.
            unsafe { buffer.as_ptr().write_bytes(index as u8 + 1, len) };
            (index, buffer)
        };
        let lens = [10_001, 600_003, 9_000, 5, 20_000, 8_193, 70_000];
        let mut buffers: Vec<_> = lens.into_iter().enumerate().map(filled).collect();
        buffers.retain(|(index, _)| index % 2 == 0);
        for (index, buffer) in buffers {
            // SAFETY: all of these were written above.
            let bytes =
                unsafe { std::slice::from_raw_parts(buffer.as_ptr().cast::<u8>(), 4 * buffer.len) };
            assert!(
                bytes.as_ptr().addr().is_multiple_of(64)
                    && bytes.iter().all(|&byte| byte == index as u8 + 1)
            );
        }
    }
}
