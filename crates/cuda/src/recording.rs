//! Computations that are recorded once and replayed. A recording's addresses are fixed, so it holds
//! memory of its own. The card keeps the recordings, and evicts the stalest for new ones and for
//! any tensor that would not fit.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use ff_tensor::{Code, Result, Tensor, require};
use foldhash::HashMap;

use crate::card::{Card, Stream};
use crate::device::Tenant;
use crate::graph::Graph;

/// Recordings hold at most the memory limit over this.
const BUDGET_DIVISOR: usize = 4;
/// What each is charged for the driver's own memory.
const GRAPH_BYTES: usize = 1 << 20;
/// How many runs go unrecorded after a first failure or eviction. Each further one doubles it, so
/// that plans which do not fit together do not spend their time evicting each other.
const FIRST_PAUSE: u32 = 4;
const MAX_DOUBLINGS: u32 = 16;

/// A plan's claim to a recording.
pub struct Recording {
    id: u64,
    card: OnceLock<&'static Card>,
    was_kept: AtomicBool,
    setbacks: AtomicU32,
    pause: AtomicU32,
}

/// A computation from tensors of fixed types and shapes to others.
struct Recorded {
    graph: Graph,
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
    bytes: usize,
    last_use: u64,
}

/// A card's recordings, by the ids of their claims.
#[derive(Default)]
pub struct Recordings {
    kept: HashMap<u64, Recorded>,
    bytes: usize,
    clock: u64,
}

impl Recordings {
    fn take(&mut self, id: u64) -> Option<Recorded> {
        self.kept.remove(&id).inspect(|recorded| self.bytes -= recorded.bytes)
    }

    fn keep(&mut self, id: u64, recorded: Recorded) {
        self.clock += 1;
        self.bytes += recorded.bytes;
        self.kept.insert(id, Recorded { last_use: self.clock, ..recorded });
    }

    /// Gives the stalest one's memory back to the pool, if there is one.
    pub fn evict(&mut self) -> bool {
        let stalest = self.kept.iter().min_by_key(|(_, each)| each.last_use).map(|(&id, _)| id);
        stalest.and_then(|id| self.take(id)).is_some()
    }
}

impl Recorded {
    fn new(
        stream: &Stream,
        examples: &[Tensor],
        compute: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Recorded> {
        require!(stream.may_capture(), "capturing is off")?;
        let inputs = examples
            .iter()
            .map(|each| stream.alloc(each.dtype(), each.shape()))
            .collect::<Result<Vec<_>>>()?;
        let (graph, outputs) = stream.capture(|| compute(&inputs))?;
        require!(
            outputs.iter().all(|output| stream.holds(output)),
            "a recording's results must be on its GPU"
        )?;
        let ends: usize = inputs.iter().chain(&outputs).map(Tensor::byte_len).sum();
        let bytes = GRAPH_BYTES + graph.scratch_bytes() + ends;
        let budget = stream.memory_limit() / BUDGET_DIVISOR;
        require!(bytes <= budget, "a recording of {bytes} bytes is over the budget")?;
        let mut others = stream.recordings.borrow_mut();
        while others.bytes + bytes > budget && others.evict() {}
        Ok(Recorded { graph, inputs, outputs, bytes, last_use: 0 })
    }

    fn suits(&self, inputs: &[Tensor]) -> bool {
        let is_alike =
            |(a, b): (&Tensor, &Tensor)| (a.dtype(), a.shape()) == (b.dtype(), b.shape());
        inputs.len() == self.inputs.len() && inputs.iter().zip(&self.inputs).all(is_alike)
    }

    fn replay(&self, stream: &Stream, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.inputs
            .iter()
            .zip(inputs)
            .try_for_each(|(slot, input)| stream.overwrite(slot, input))?;
        // SAFETY: this holds the inputs and outputs, and the plan the weights and constants.
        unsafe { self.graph.launch(stream) }?;
        self.outputs.iter().map(|output| stream.copy_of(output)).collect()
    }
}

impl Default for Recording {
    fn default() -> Recording {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Recording {
            id: NEXT_ID.fetch_add(1, Relaxed),
            card: OnceLock::new(),
            was_kept: AtomicBool::new(false),
            setbacks: AtomicU32::new(0),
            pause: AtomicU32::new(0),
        }
    }
}

impl Recording {
    /// Whether this run should try a replay. If not, it counts towards the end of the pause.
    pub fn is_due(&self) -> bool {
        self.pause.fetch_update(Relaxed, Relaxed, |runs| runs.checked_sub(1)).is_err()
    }

    pub fn is_kept(&self) -> bool {
        let stream = self.card.get().and_then(|card| card.lock_if_started());
        stream.is_some_and(|stream| stream.recordings.borrow().kept.contains_key(&self.id))
    }

    fn set_back(&self) {
        let doublings = self.setbacks.load(Relaxed).min(MAX_DOUBLINGS);
        self.setbacks.store(doublings + 1, Relaxed);
        self.pause.store(FIRST_PAUSE << doublings, Relaxed);
    }

    pub(crate) fn replay(
        &self,
        tenant: &Tenant,
        inputs: &[Tensor],
        compute: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Option<Vec<Tensor>>> {
        if !tenant.card.is_usable()
            || !std::ptr::eq(*self.card.get_or_init(|| tenant.card), tenant.card)
        {
            return Ok(None);
        }
        let inputs = tenant.within_reach(inputs)?;
        let stream = tenant.stream()?;
        // While it is off the card's list, the allocation of its results cannot evict it.
        let kept = stream.recordings.borrow_mut().take(self.id);
        let was_kept = self.was_kept.swap(false, Relaxed);
        let record = || match Recorded::new(&stream, &inputs, compute) {
            // Nothing can be freed during a capture, so make room for the next attempt.
            Err(error) if error.code() == Code::ResourceExhausted => {
                stream.release_cached_memory();
                None
            }
            outcome => outcome.ok(),
        };
        let Some(recorded) = kept.or_else(|| (!was_kept).then(record)?) else {
            self.set_back();
            return Ok(None);
        };
        let results = recorded.suits(&inputs).then(|| recorded.replay(&stream, &inputs));
        if results.as_ref().is_some_and(Result::is_err) {
            // An ordinary run may fit in the memory that this frees, or else reports the fault.
            self.set_back();
            return Ok(None);
        }
        stream.recordings.borrow_mut().keep(self.id, recorded);
        self.was_kept.store(true, Relaxed);
        results.transpose()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Some(stream) = self.card.get().and_then(|card| card.lock_if_started()) {
            stream.recordings.borrow_mut().take(self.id);
        }
    }
}
