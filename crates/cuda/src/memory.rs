//! Tensors in a card's memory.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ff_tensor::{
    Code, DType, DeviceMemory, Dims, Result, Tensor, element_count, invalid, require, status,
};

use crate::api::fetch;
use crate::card::{Card, Stream};
use crate::machine::card;
use crate::pool::{Block, Heap};
use crate::settings::SETTINGS;

const POINTER_ATTRIBUTE_DEVICE_POINTER: i32 = 3;
const ERROR_STREAM_CAPTURE_UNSUPPORTED: i32 = 900;

struct Allocation {
    card: &'static Card,
    owner: Owner,
    /// Whether the program has had the address.
    is_lent: AtomicBool,
}

impl Allocation {
    fn new(card: &'static Card, owner: Owner) -> Box<Allocation> {
        Box::new(Allocation { card, owner, is_lent: AtomicBool::new(false) })
    }
}

enum Owner {
    Pool(Block),
    /// Dropping the value gives the memory back to the program.
    Program(#[expect(dead_code)] Box<dyn Send + Sync>),
}

impl DeviceMemory for Allocation {
    fn ordinal(&self) -> usize {
        self.card.ordinal
    }

    fn is_foreign(&self) -> bool {
        matches!(self.owner, Owner::Program(_))
    }

    fn download(&self, tensor: &Tensor, out: &mut [u8]) -> Result<()> {
        self.card.lock()?.read(tensor, out)
    }

    fn duplicate(&self, tensor: &Tensor) -> Result<Tensor> {
        self.card.lock()?.copy_of(tensor)
    }

    /// The host waits only in order to give the address to the program.
    fn wait(&self) -> Result<()> {
        let stream = self.card.lock()?;
        self.is_lent.store(true, Relaxed);
        stream.is_shared.set(true);
        stream.wait()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Ok(stream) = self.card.lock() else { return };
        match self.owner {
            Owner::Pool(block) if *self.is_lent.get_mut() && SETTINGS.waits_for_program => {
                stream.pool.borrow_mut().set_aside(block);
            }
            Owner::Pool(block) => stream.pool.borrow_mut().give_back(block),
            // A stream that has failed uses the memory no more either.
            Owner::Program(_) => drop(stream.wait()),
        }
    }
}

impl Heap for Stream<'_> {
    fn allocate(&self, size: usize) -> Result<Option<u64>> {
        // SAFETY: the context is current.
        match fetch(|out| unsafe { self.driver.cuMemAlloc_v2(out, size) }) {
            Err(failure) if failure.is_out_of_memory() => Ok(None),
            outcome => Ok(Some(outcome?)),
        }
    }

    fn free(&self, address: u64) {
        drop(self.wait());
        // SAFETY: the address came from `allocate`, and the work that used it has ended.
        let _ = unsafe { self.driver.cuMemFree_v2(address) };
    }
}

/// Where a tensor starts in its card's memory.
pub fn address(tensor: &Tensor) -> u64 {
    tensor.as_ptr().addr() as u64
}

impl Stream<'_> {
    /// A tensor with unspecified contents. Empty tensors have no memory, and stay on the host.
    pub fn alloc(&self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let bytes = element_count(shape)?.saturating_mul(dtype.width());
        require!(
            dtype.is_plain() && bytes > 0,
            "a GPU cannot hold a {dtype} tensor of shape {}",
            Dims(shape)
        )?;
        if self.pool.borrow().has_many_returned() {
            self.reuse_returned();
        }
        let limit = self.memory_limit();
        loop {
            let taken = self.pool.borrow_mut().take(bytes, limit, self)?;
            if let Some(block) = taken {
                let allocation = Allocation::new(self.card, Owner::Pool(block));
                return Tensor::on_device(dtype, shape, block.address as usize, allocation);
            }
            if bytes > limit || !self.reclaim() {
                return Err(status!(
                    ResourceExhausted,
                    "OOM when allocating a {dtype} tensor of shape {} on a GPU of {limit} bytes",
                    Dims(shape)
                ));
            }
        }
    }

    /// Gives the pool some memory that no tensor needs, if there is any.
    fn reclaim(&self) -> bool {
        !self.is_recording.get()
            && (self.reuse_returned()
                || self.tenant.is_some_and(|tenant| tenant.mirrors.sweep())
                || self.recordings.borrow_mut().evict())
    }

    /// Whether blocks that had been lent are free again.
    fn reuse_returned(&self) -> bool {
        let has_any = self.pool.borrow().has_returned();
        has_any && self.wait_for_program().is_ok()
    }

    /// Waits for every stream of the context.
    fn wait_for_program(&self) -> Result<()> {
        self.expect_live("wait")?;
        // SAFETY: the context is current.
        match unsafe { self.driver.cuCtxSynchronize() } {
            Err(failure) if failure.code == Some(ERROR_STREAM_CAPTURE_UNSUPPORTED) => Err(status!(
                FailedPrecondition,
                "the GPU cannot be waited for while the program captures a stream. With \
                 FERROFLOW_GPU_WAIT=0, the program orders its own work"
            )),
            outcome => Ok(outcome.map(|()| self.pool.borrow_mut().reuse_returned())?),
        }
    }

    /// Gives the memory that is kept for reuse back to the driver.
    pub fn release_cached_memory(&self) {
        self.reuse_returned();
        self.pool.borrow_mut().release(self);
    }

    /// For what takes memory from the driver, and not from the pool.
    pub fn with_room<T>(&self, make: impl Fn() -> Result<T>) -> Result<T> {
        match make() {
            Err(error) if error.code() == Code::ResourceExhausted => {
                while self.reclaim() {}
                self.release_cached_memory();
                make()
            }
            outcome => outcome,
        }
    }

    pub fn holds(&self, tensor: &Tensor) -> bool {
        tensor.device_memory().is_some_and(|memory| memory.ordinal() == self.card.ordinal)
    }

    /// A copy on this card of a tensor that is on it or on the host.
    pub fn copy_of(&self, tensor: &Tensor) -> Result<Tensor> {
        let copy = self.alloc(tensor.dtype(), tensor.shape())?;
        self.overwrite(&copy, tensor)?;
        Ok(copy)
    }

    /// Queues a copy into `target`, which is on this card and which nothing else may be relying on.
    pub fn overwrite(&self, target: &Tensor, source: &Tensor) -> Result<()> {
        require!(
            self.holds(target) && target.byte_len() == source.byte_len(),
            "a copy needs a target of its size"
        )?;
        if !self.holds(source) {
            return self.write(target, source.bytes()?);
        }
        let bytes = source.byte_len();
        // SAFETY: both are on this card, with that many bytes.
        Ok(unsafe {
            self.driver.cuMemcpyDtoDAsync_v2(address(target), address(source), bytes, self.raw)
        }?)
    }

    /// The tensor on this card. A constant or a variable's value is uploaded only once.
    pub fn resident(&self, tensor: &Tensor) -> Result<Tensor> {
        match self.tenant {
            _ if self.holds(tensor) => Ok(tensor.clone()),
            Some(tenant) => tenant.mirrors.get_or_upload(tensor, || self.copy_of(tensor)),
            None => self.copy_of(tensor),
        }
    }
}

/// Whether the GPU with this ordinal can address `data`.
pub fn is_reachable(ordinal: usize, data: *const u8) -> bool {
    let address = data.addr() as u64;
    card(ordinal).and_then(|card| card.lock().ok()).is_some_and(|stream| {
        // SAFETY: the context is current, and this attribute is an address.
        let ask = |out: *mut u64| unsafe {
            let which = POINTER_ATTRIBUTE_DEVICE_POINTER;
            stream.driver.cuPointerGetAttribute(out.cast(), which, address)
        };
        fetch(ask).is_ok_and(|seen| seen == address)
    })
}

/// A tensor over a program's memory on the GPU with this ordinal, once all work that could be
/// writing it has ended. `owner` is dropped when nothing uses the memory any more.
///
/// # Safety
/// `data` is reachable and holds the elements of `shape` until then.
pub unsafe fn wrap_foreign(
    ordinal: usize,
    dtype: DType,
    shape: &[usize],
    data: *const u8,
    owner: impl Send + Sync + 'static,
) -> Result<Tensor> {
    let card = card(ordinal).ok_or_else(|| invalid!("there is no GPU {ordinal}"))?;
    let stream = card.lock()?;
    stream.is_shared.set(true);
    if SETTINGS.waits_for_program {
        stream.wait_for_program()?;
    }
    drop(stream);
    let allocation = Allocation::new(card, Owner::Program(Box::new(owner)));
    Tensor::on_device(dtype, shape, data.addr(), allocation)
}
