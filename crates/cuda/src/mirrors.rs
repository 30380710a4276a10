//! The copies on a card of the host's constants and variables.

use ff_tensor::{Result, Tensor};
use foldhash::HashMap;
use parking_lot::Mutex;

/// Mirrors of dead buffers are looked for after so many bytes of uploads, each counted as at least
/// a page.
const BYTES_PER_SWEEP: usize = 16 << 20;
const PAGE: usize = 4096;

#[derive(Default)]
pub struct Mirrors(Mutex<State>);

#[derive(Default)]
struct State {
    by_version: HashMap<u64, Entry>,
    bytes_since_sweep: usize,
}

struct Entry {
    /// Holds the sealed buffer, and so tells when nobody else does.
    original: Tensor,
    /// By the address and length of the part of the buffer.
    copies: HashMap<(usize, usize), Tensor>,
}

impl Mirrors {
    /// The copy lasts at least as long as the host's buffer, if that is sealed. The caller holds
    /// the card, so nobody else uploads meanwhile.
    pub fn get_or_upload(
        &self,
        tensor: &Tensor,
        upload: impl FnOnce() -> Result<Tensor>,
    ) -> Result<Tensor> {
        let Some(version) = tensor.version() else { return upload() };
        let mut state = self.0.lock();
        let part = (tensor.as_ptr().addr(), tensor.byte_len());
        if let Some(copy) = state.by_version.get(&version).and_then(|entry| entry.copies.get(&part))
        {
            return copy.clone().bitcast(tensor.dtype(), tensor.shape());
        }
        state.bytes_since_sweep += tensor.byte_len().max(PAGE);
        let is_sweep_due = state.bytes_since_sweep >= BYTES_PER_SWEEP;
        // An upload that runs out of memory sweeps too.
        drop(state);
        if is_sweep_due {
            self.sweep();
        }
        let copy = upload()?.seal()?;
        let new = || Entry { original: tensor.clone(), copies: HashMap::default() };
        let mut state = self.0.lock();
        state.by_version.entry(version).or_insert_with(new).copies.insert(part, copy.clone());
        Ok(copy)
    }

    /// Drops the copies of dead buffers, and says whether there were any.
    pub fn sweep(&self) -> bool {
        let mut state = self.0.lock();
        let before = state.by_version.len();
        state.bytes_since_sweep = 0;
        state.by_version.retain(|_, entry| !entry.original.is_exclusive());
        state.by_version.len() < before
    }
}
