//! The caching allocator. All work is on one stream, so a freed block can be given out again at
//! once: whatever still uses it runs before whatever gets it. The exception is a block that was
//! lent to the program, whose streams may still be reading it.

use ff_tensor::Result;
use foldhash::HashMap;

const MIN_BLOCK: usize = 512;
/// Blocks that were lent are worth a wait for the program's streams from this many, or these bytes.
const MANY_RETURNED: usize = 256;
const MANY_RETURNED_BYTES: usize = 256 << 20;

/// Where blocks come from.
pub trait Heap {
    /// `None` if it is full.
    fn allocate(&self, size: usize) -> Result<Option<u64>>;

    /// Waits until nothing uses the block.
    fn free(&self, address: u64);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub address: u64,
    pub size: usize,
}

/// Free blocks by size.
type Shelves = HashMap<usize, Vec<Block>>;

#[derive(Default)]
pub struct Pool {
    free: Shelves,
    /// While a recording is made, what it frees: its replays will write there, so nothing else may
    /// have it.
    private: Option<Shelves>,
    /// Free, but lent since the program's streams were last waited for.
    returned: Vec<Block>,
    returned_bytes: usize,
    /// The bytes held from the heap, free or not.
    reserved: usize,
}

/// Eight sizes to each doubling, so at most an eighth of a large block is wasted.
fn size_class(bytes: usize) -> Option<usize> {
    bytes.max(1).checked_next_multiple_of((bytes.checked_next_power_of_two()? / 16).max(MIN_BLOCK))
}

impl Pool {
    /// `None` if the heap is full, or if the pool would have to hold more than `limit` bytes.
    pub fn take(&mut self, bytes: usize, limit: usize, heap: &impl Heap) -> Result<Option<Block>> {
        let Some(size) = size_class(bytes) else { return Ok(None) };
        let pop = |shelves: &mut Shelves| shelves.get_mut(&size)?.pop();
        if let Some(cached) = self.private.as_mut().and_then(pop).or_else(|| pop(&mut self.free)) {
            return Ok(Some(cached));
        }
        if let Some(new) = self.grow(size, limit, heap)? {
            return Ok(Some(new));
        }
        self.release(heap);
        self.grow(size, limit, heap)
    }

    fn grow(&mut self, size: usize, limit: usize, heap: &impl Heap) -> Result<Option<Block>> {
        if size > limit.saturating_sub(self.reserved) {
            return Ok(None);
        }
        let block = heap.allocate(size)?.map(|address| Block { address, size });
        Ok(block.inspect(|_| self.reserved += size))
    }

    pub fn give_back(&mut self, block: Block) {
        self.private.as_mut().unwrap_or(&mut self.free).entry(block.size).or_default().push(block);
    }

    /// Takes back a block that was lent, but gives it to nobody before `reuse_returned`.
    pub fn set_aside(&mut self, block: Block) {
        self.returned_bytes += block.size;
        self.returned.push(block);
    }

    pub fn has_returned(&self) -> bool {
        !self.returned.is_empty()
    }

    pub fn has_many_returned(&self) -> bool {
        self.returned.len() >= MANY_RETURNED || self.returned_bytes >= MANY_RETURNED_BYTES
    }

    /// For when the program's streams have been waited for.
    pub fn reuse_returned(&mut self) {
        self.returned_bytes = 0;
        std::mem::take(&mut self.returned).into_iter().for_each(|block| self.give_back(block));
    }

    /// Returns the free blocks to the heap. That means waiting, which a recording cannot do.
    pub fn release(&mut self, heap: &impl Heap) {
        if self.private.is_some() {
            return;
        }
        for block in self.free.drain().flat_map(|(_, blocks)| blocks) {
            heap.free(block.address);
            self.reserved -= block.size;
        }
    }

    pub fn begin_private(&mut self) {
        self.private = Some(Shelves::default());
    }

    /// The blocks freed since `begin_private`, which are the caller's to give back.
    pub fn end_private(&mut self) -> Vec<Block> {
        self.private.take().into_iter().flat_map(Shelves::into_values).flatten().collect()
    }
}
