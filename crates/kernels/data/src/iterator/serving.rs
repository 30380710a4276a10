//! Which iterators a thread is working for.

use std::cell::RefCell;

thread_local!(static SERVING: RefCell<Serving> = const { RefCell::new(Serving(Vec::new())) });

/// The numbers of the iterators for which a thread is making an element. A function that asked one
/// of them for another would wait for itself.
#[derive(Clone)]
pub struct Serving(Vec<u64>);

impl Serving {
    /// This thread's, for one that works for it.
    pub fn inherited() -> Serving {
        SERVING.with_borrow(Serving::clone)
    }

    /// None if it has the iterator already.
    pub fn adding(mut self, number: u64) -> Option<Serving> {
        let is_new = !self.0.contains(&number);
        self.0.push(number);
        is_new.then_some(self)
    }

    pub fn during<R>(self, body: impl FnOnce() -> R) -> R {
        struct Restore(Vec<u64>);
        impl Drop for Restore {
            fn drop(&mut self) {
                SERVING.set(Serving(std::mem::take(&mut self.0)));
            }
        }
        let _outer = Restore(SERVING.replace(self).0);
        body()
    }
}
