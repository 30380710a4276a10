use std::cell::{Cell, RefCell};

use ff_tensor::Result;

use crate::pool::{Heap, Pool};

const CAPACITY: usize = 10_000;

/// Hands out `CAPACITY` bytes at most.
#[derive(Default)]
struct Counted {
    sizes: RefCell<Vec<usize>>,
    held: Cell<usize>,
}

impl Heap for Counted {
    fn allocate(&self, size: usize) -> Result<Option<u64>> {
        if self.held.get() + size > CAPACITY {
            return Ok(None);
        }
        self.held.set(self.held.get() + size);
        self.sizes.borrow_mut().push(size);
        Ok(Some(self.sizes.borrow().len() as u64 - 1))
    }

    fn free(&self, address: u64) {
        self.held.set(self.held.get() - self.sizes.borrow()[address as usize]);
    }
}

#[test]
fn freed_blocks_are_reused_and_then_released_to_make_room() {
    let mut pool = Pool::default();
    let heap = Counted::default();
    let first = pool.take(4000, usize::MAX, &heap).unwrap().unwrap();
    pool.give_back(first);
    assert_eq!(pool.take(3900, usize::MAX, &heap).unwrap(), Some(first));
    assert_eq!(pool.take(8000, usize::MAX, &heap).unwrap(), None);
    pool.give_back(first);
    assert!(pool.take(8000, usize::MAX, &heap).unwrap().is_some());
    assert_eq!(heap.held.get(), 8192);
}

#[test]
fn a_limit_and_an_absurd_size_are_refused() {
    let mut pool = Pool::default();
    let heap = Counted::default();
    assert!(pool.take(1024, 2000, &heap).unwrap().is_some());
    assert_eq!(pool.take(1024, 2000, &heap).unwrap(), None);
    assert_eq!(pool.take(usize::MAX, usize::MAX, &heap).unwrap(), None);
}

#[test]
fn a_recording_keeps_what_it_freed() {
    let mut pool = Pool::default();
    let heap = Counted::default();
    pool.begin_private();
    let block = pool.take(100, usize::MAX, &heap).unwrap().unwrap();
    pool.give_back(block);
    assert_eq!(pool.take(100, usize::MAX, &heap).unwrap(), Some(block));
    pool.give_back(block);
    assert_eq!(pool.end_private(), [block]);
    assert_ne!(pool.take(100, usize::MAX, &heap).unwrap(), Some(block));
}

#[test]
fn a_block_that_was_lent_is_neither_reused_nor_released_before_a_wait() {
    let mut pool = Pool::default();
    let heap = Counted::default();
    let block = pool.take(8000, usize::MAX, &heap).unwrap().unwrap();
    pool.set_aside(block);
    assert_eq!(pool.take(8000, usize::MAX, &heap).unwrap(), None);
    pool.reuse_returned();
    assert_eq!(pool.take(8000, usize::MAX, &heap).unwrap(), Some(block));
}
