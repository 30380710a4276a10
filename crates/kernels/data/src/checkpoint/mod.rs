//! The position of an iterator, as tensors under keys.
//!
//! Each stage has a path, such as `Iterator::Batch::Range`, and keys under it. Both are
//! TensorFlow's wherever the stage keeps the same state, so that one function of a stage saves it,
//! restores it, and restores what TensorFlow saved.

mod foreign;
mod tree;
mod values;
mod variants;

use std::collections::BTreeMap;

use ff_framework::RunEnv;
use ff_tensor::{Result, Tensor};

pub use self::foreign::{batches, legacy_worker};
pub use self::values::Layout;
use crate::cursor::Cursor;
use crate::dataset::Dataset;

const ROOT: &str = "Iterator";

/// By `path:key`.
type Entries = BTreeMap<String, Tensor>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Restoring,
    Saving,
    /// The options ask for a checkpoint that does not grow with the data.
    SavingSymbolically,
}

/// One stage's part of a checkpoint that is being saved or restored. Each method writes its
/// argument to the checkpoint in the first case, and sets it in the second.
pub struct State<'a> {
    pub env: &'a RunEnv<'a>,
    entries: &'a mut Entries,
    mode: Mode,
    path: String,
    /// The stage's name where it was saved, without its version.
    pub saved_as: String,
    /// Set by a stage that TensorFlow had fused with its input, to the kind of that input.
    pub fused_with: Option<&'static str>,
}

impl<'a> State<'a> {
    fn root(env: &'a RunEnv, entries: &'a mut Entries, mode: Mode) -> State<'a> {
        let path = ROOT.into();
        State { env, entries, mode, path, saved_as: String::new(), fused_with: None }
    }

    pub fn is_saving(&self) -> bool {
        self.mode != Mode::Restoring
    }

    /// The keys under a longer path.
    pub fn at(&mut self, suffix: impl std::fmt::Display) -> State<'_> {
        State {
            env: self.env,
            entries: self.entries,
            mode: self.mode,
            path: format!("{}{suffix}", self.path),
            saved_as: self.saved_as.clone(),
            fused_with: self.fused_with,
        }
    }
}

/// A stage that has ended, or has yet to start, has no state, but its next pass needs new seeds.
/// This comes after the stages, when none is working ahead.
fn sync_seeds(root: &mut State, dataset: &Dataset) -> Result<()> {
    let mut generators = dataset.with_all_held().filter_map(|it| it.seeds.as_ref()).enumerate();
    generators.try_for_each(|(index, seeds)| seeds.sync(&mut root.at(format_args!("::{index}"))))
}

/// A vector of variants, as `SerializeIterator` gives it. `cursor` is a pass over `dataset`.
pub fn save(env: &RunEnv, dataset: &Dataset, cursor: &mut Cursor) -> Result<Tensor> {
    let mut entries = Entries::new();
    let is_symbolic = dataset.parsed_options()?.symbolic_checkpoint == Some(true);
    let mode = if is_symbolic { Mode::SavingSymbolically } else { Mode::Saving };
    let mut root = State::root(env, &mut entries, mode);
    root.mark()?;
    root.input("", cursor)?;
    sync_seeds(&mut root, dataset)?;
    variants::encode(entries)
}

/// `cursor` must be new.
pub fn restore(env: &RunEnv, saved: &Tensor, dataset: &Dataset, cursor: &mut Cursor) -> Result<()> {
    let mut entries = variants::decode(saved)?;
    let mut root = State::root(env, &mut entries, Mode::Restoring);
    root.expect_known_version()?;
    root.input("", cursor)?;
    if root.is_foreign() { Ok(()) } else { sync_seeds(&mut root, dataset) }
}
