//! A GPU. Each has one stream for the whole process, so work and reuse of memory happen in one
//! order.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Deref;
use std::sync::OnceLock;

use ff_pool::fork;
use ff_tensor::{Result, Status, status};
use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

use crate::api::{Driver, Handle, fetch};
use crate::blas::Blas;
use crate::compiler::Target;
use crate::device::Tenant;
use crate::dnn::Dnn;
use crate::kernels::conv::Methods;
use crate::launch::Functions;
use crate::machine::{Description, Toolkit};
use crate::pool::Pool;
use crate::recording::Recordings;
use crate::staging::Staging;

const STREAM_NON_BLOCKING: u32 = 1;
/// Allows allocating and waiting while a stream is captured, by the program or by us.
pub const CAPTURE_MODE_RELAXED: i32 = 2;

pub struct Card {
    /// CUDA's number for it.
    pub ordinal: usize,
    pub memory_bytes: usize,
    pub multiprocessors: usize,
    pub toolkit: &'static Toolkit,
    pub target: Target,
    driver: &'static Driver,
    device: i32,
    /// That of the process that started the driver.
    generation: u32,
    /// Made at the first use: listing a GPU takes none of its memory.
    state: OnceLock<Result<ReentrantMutex<State>>>,
}

pub struct State {
    pub driver: &'static Driver,
    context: Handle,
    pub raw: Handle,
    /// Whether work is being recorded, not run.
    pub is_recording: Cell<bool>,
    /// Whether the program is known to use the card itself.
    pub is_shared: Cell<bool>,
    pub pool: RefCell<Pool>,
    pub recordings: RefCell<Recordings>,
    pub functions: RefCell<Functions>,
    pub methods: RefCell<Methods>,
    pub staging: OnceCell<Staging>,
    pub blas: OnceCell<Blas>,
    pub dnn: OnceCell<Option<Dnn>>,
}

// SAFETY: CUDA's handles may be used from any thread, one at a time.
unsafe impl Send for State {}

impl Card {
    pub fn new(
        driver: &'static Driver,
        toolkit: &'static Toolkit,
        Description { ordinal, device, memory_bytes, multiprocessors, .. }: Description,
        target: Target,
    ) -> Card {
        let generation = fork::generation();
        let state = OnceLock::new();
        Card {
            ordinal,
            memory_bytes,
            multiprocessors,
            toolkit,
            target,
            driver,
            device,
            generation,
            state,
        }
    }

    /// CUDA does not survive a `fork`.
    #[inline]
    pub fn is_usable(&self) -> bool {
        self.generation == fork::generation()
    }

    pub fn expect_usable(&self) -> Result<()> {
        if self.is_usable() {
            return Ok(());
        }
        Err(status!(
            FailedPrecondition,
            "a GPU cannot be used in a child that was forked after its parent started CUDA"
        ))
    }

    /// Takes the stream, which the same thread may take again.
    pub fn lock(&'static self) -> Result<Stream<'static>> {
        self.expect_usable()?;
        let state = self.state.get_or_init(|| self.start().map(ReentrantMutex::new));
        let state = state.as_ref().map_err(Status::clone)?.lock();
        let mut mode = CAPTURE_MODE_RELAXED;
        // SAFETY: the context is retained for ever, and `mode` is a capture mode.
        let capture_mode = unsafe {
            self.driver.cuCtxPushCurrent_v2(state.context)?;
            self.driver.cuThreadExchangeStreamCaptureMode(&mut mode).ok().map(|()| mode)
        };
        Ok(Stream { card: self, state, capture_mode, tenant: None })
    }

    /// `None` unless the card has been used, and still can be.
    pub fn lock_if_started(&'static self) -> Option<Stream<'static>> {
        self.state.get().and_then(|_| self.lock().ok())
    }

    fn start(&self) -> Result<State> {
        let driver = self.driver;
        // SAFETY: each pointer is to a value of the function's type, and the context is current for
        // the call that needs it.
        let (is_active, context, raw) = unsafe {
            let active = fetch(|out| driver.cuDevicePrimaryCtxGetState(self.device, &mut 0, out));
            let context = fetch(|out| driver.cuDevicePrimaryCtxRetain(out, self.device))?;
            driver.cuCtxPushCurrent_v2(context)?;
            let raw = fetch(|out| driver.cuStreamCreate(out, STREAM_NON_BLOCKING));
            fetch(|out| driver.cuCtxPopCurrent_v2(out))?;
            (active.is_ok_and(|active| active != 0), context, raw?)
        };
        Ok(State {
            driver,
            context,
            raw,
            is_recording: Cell::new(false),
            is_shared: Cell::new(is_active),
            pool: RefCell::default(),
            recordings: RefCell::default(),
            functions: RefCell::default(),
            methods: RefCell::default(),
            staging: OnceCell::new(),
            blas: OnceCell::new(),
            dnn: OnceCell::new(),
        })
    }
}

/// The right to queue work on a card, whose context is current while this lives.
pub struct Stream<'a> {
    pub card: &'static Card,
    state: ReentrantMutexGuard<'static, State>,
    /// The thread's, to be restored.
    capture_mode: Option<i32>,
    /// Whose settings apply.
    pub tenant: Option<&'a Tenant>,
}

impl Stream<'_> {
    pub fn allows_tf32(&self) -> bool {
        self.tenant.is_some_and(|tenant| tenant.allows_tf32)
    }

    /// The most that the process may hold for tensors.
    pub fn memory_limit(&self) -> usize {
        self.tenant.map_or(self.card.memory_bytes, |tenant| tenant.memory_limit)
    }

    /// Refuses what a recording could not repeat.
    pub fn expect_live(&self, action: &str) -> Result<()> {
        if self.is_recording.get() {
            Err(status!(Aborted, "cannot {action} while recording"))
        } else {
            Ok(())
        }
    }

    /// Lets other threads have the card during `work`, unless this one has taken it twice.
    ///
    /// # Safety
    /// `work` does not use the stream, no part of its state is borrowed, and it is not recording.
    pub unsafe fn yielding<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Retake(&'static ReentrantMutex<State>);
        impl Drop for Retake {
            fn drop(&mut self) {
                std::mem::forget(self.0.lock());
            }
        }
        let mutex = ReentrantMutexGuard::remutex(&self.state);
        // SAFETY: this thread holds the lock, and has it again before the guard is next used.
        unsafe { mutex.force_unlock() };
        let _retake = Retake(mutex);
        work()
    }

    /// Waits for all that has been queued.
    pub fn wait(&self) -> Result<()> {
        self.expect_live("wait")?;
        // SAFETY: the stream lives for ever.
        Ok(unsafe { self.driver.cuStreamSynchronize(self.raw) }?)
    }
}

impl Deref for Stream<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        // SAFETY: undoes what `lock` did.
        unsafe {
            if let Some(mut mode) = self.capture_mode {
                let _ = self.driver.cuThreadExchangeStreamCaptureMode(&mut mode);
            }
            let _ = fetch(|out| self.driver.cuCtxPopCurrent_v2(out));
        }
    }
}

/// `OnceCell::get_or_init` for a value that may fail to be made.
pub fn get_or_make<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
