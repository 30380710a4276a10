//! Finds each stage's part of a checkpoint. A stage that had ended has none.

use ff_tensor::{ColdSort, Result, Status, status};

use super::{Layout, Mode, ROOT, State, foreign};
use crate::cursor::{Cursor, Outcomes};
use crate::recipe::{kind, plain};

/// The root of ferroflow's checkpoints has this key, whose value is the version of the format.
const MARK: &str = "ferroflow";
const VERSION: i64 = 1;

/// Stages that TensorFlow adds to a pipeline, or has where there is none here. They give the
/// elements of their input.
const TRANSPARENT: [&str; 12] = [
    "AssertNext",
    "AssertPrev",
    "BytesProducedStats",
    "LatencyStats",
    "MaxIntraOpParallelism",
    "Model",
    "NonSerializable",
    "Prefetch",
    "PrivateThreadPool",
    "Root",
    "SetStatsAggregator",
    "ThreadPool",
];

/// The keys by which TensorFlow's stages say that their input has ended, or one of several has.
const ENDS: [&str; 7] = [
    "end_of_input_sequence",
    "exhausted",
    "input_exhausted",
    "input_impl_empty",
    "input_impls_empty",
    "iteration_completed",
    "selector_input_impl_empty",
];
const NUMBERED_ENDS: [&str; 2] = ["data_input_impl_empty", "input_impl_uninitialized"];

/// The stages whose state is the data that they have seen.
const KEEPS_DATA: [&str; 6] =
    ["Cache", "GroupByReducer", "GroupByWindow", "SlidingWindow", "Unique", "Window"];

fn mismatch(saved: &str, cursor: &Cursor) -> Status {
    status!(NotFound, "it has {saved} where the dataset has {}", cursor.kind)
}

impl State<'_> {
    pub(super) fn mark(&mut self) -> Result<()> {
        self.int(MARK, &mut { VERSION })
    }

    pub(super) fn expect_known_version(&mut self) -> Result<()> {
        let mut version = VERSION;
        self.optional_int(MARK, &mut version)?;
        match version {
            VERSION => Ok(()),
            _ => Err(status!(Unimplemented, "an iterator's checkpoint of version {version}")),
        }
    }

    /// Whether TensorFlow saved the checkpoint.
    pub fn is_foreign(&self) -> bool {
        !self.entries.contains_key(&format!("{ROOT}:{MARK}"))
    }

    /// For a stage that keeps other state than TensorFlow's does.
    pub fn expect_own(&self) -> Result<()> {
        if self.is_foreign() { Err(self.unreadable()) } else { Ok(()) }
    }

    pub fn unreadable(&self) -> Status {
        let name = &self.saved_as;
        status!(Unimplemented, "restoring the state that TensorFlow saved for its stage {name}")
    }

    /// Saves or restores a cursor that the stage draws on. `suffix` tells it from the others.
    pub fn input(&mut self, suffix: impl std::fmt::Display, cursor: &mut Cursor) -> Result<()> {
        if let Some(kind) = self.fused_with.take() {
            if kind != cursor.kind {
                return Err(mismatch(&self.saved_as, cursor));
            }
            return self.named("", kind).stage(cursor);
        }
        let suffix = suffix.to_string();
        let has_ended = self.input_has_ended(&suffix);
        let mut parent = self.at(suffix);
        if !parent.is_saving() {
            parent.restore_input(cursor, has_ended)
        } else if cursor.is_finished() {
            Ok(())
        } else if parent.mode == Mode::SavingSymbolically && KEEPS_DATA.contains(&cursor.kind) {
            Err(status!(Unimplemented, "{} does not support symbolic checkpointing.", cursor.kind))
        } else {
            let mut own = parent.named(&format!("::{}", cursor.kind), cursor.kind);
            own.outcomes("restored", &mut cursor.restored)?;
            own.flag("is_over", &mut cursor.with_stage(own.env, |_, _| Ok(()))?.is_none())?;
            own.stage(cursor)
        }
    }

    fn named(&mut self, suffix: &str, name: &str) -> State<'_> {
        State { saved_as: plain(name).into(), ..self.at(suffix) }
    }

    fn stage(self, cursor: &mut Cursor) -> Result<()> {
        let State { env, entries, mode, path, saved_as, fused_with } = self;
        let synced = cursor.with_stage(env, |stage, env| {
            stage.sync(&mut State { env, entries, mode, path, saved_as, fused_with })
        });
        synced.map(drop)
    }

    /// The name of the stage under `path`.
    fn child(&self, path: &str) -> Option<String> {
        let (key, _) = self.entries.range(format!("{path}::A")..format!("{path}::[")).next()?;
        let name =
            key[path.len() + 2..].split(|char: char| !char.is_ascii_alphanumeric()).next()?;
        Some(name.trim_end_matches("Impl").into())
    }

    /// What follows this path in those of the stages below it that have `name` and `key`, each
    /// before its inputs.
    pub fn descendants(&self, name: &str, key: &str) -> Vec<String> {
        let below = self.entries.range(format!("{}::", self.path)..format!("{}:;", self.path));
        let paths = below.filter_map(|(full, _)| full.strip_suffix(key)?.strip_suffix(':'));
        let mut suffixes: Vec<_> =
            paths.filter(|it| it.ends_with(name)).map(|it| it[self.path.len()..].into()).collect();
        suffixes.cold_sort();
        suffixes
    }

    /// What it means if the input has no part. One of TensorFlow's that has not begun may have
    /// none either, so its consumer says which it is.
    fn input_has_ended(&self, suffix: &str) -> bool {
        let numbered = NUMBERED_ENDS.iter().map(|key| format!("{key}{suffix}"));
        let mut keys = ENDS.into_iter().map(String::from).chain(numbered);
        !self.is_foreign() || keys.any(|key| self.holds(&key))
    }

    /// `has_ended` is for when there is no part.
    fn restore_input(&mut self, cursor: &mut Cursor, mut has_ended: bool) -> Result<()> {
        while let Some(name) = self.child(&self.path) {
            self.env.cancellation.check()?;
            self.path += &format!("::{name}");
            self.saved_as = plain(&name).into();
            let saved = kind(&name);
            let is_foreign = self.is_foreign();
            if is_foreign {
                let buffered = foreign::buffered(self)?;
                cursor.restored.extend(buffered);
                has_ended = self.input_has_ended("");
            }
            // A repeat numbers its passes.
            let below = [self.path.clone(), format!("{}[0]", self.path)];
            let below = below.into_iter().find_map(|path| Some((self.child(&path)?, path)));
            // TensorFlow drops a stage that changes nothing, unless its rewrites are off.
            let passed = cursor.passed.iter().position(|&passed| passed == saved).filter(|_| {
                saved != cursor.kind || below.as_ref().is_some_and(|(it, _)| kind(it) == saved)
            });
            if let Some(position) = passed.filter(|_| is_foreign) {
                cursor.passed.remove(position);
                self.path = below.map_or(self.path.clone(), |(_, path)| path);
            } else if saved == cursor.kind {
                let mut is_over = false;
                if !is_foreign {
                    self.outcomes("restored", &mut cursor.restored)?;
                    self.flag("is_over", &mut is_over)?;
                }
                if is_over {
                    break;
                }
                return self.at("").stage(cursor);
            } else if !is_foreign || !TRANSPARENT.contains(&saved) {
                return Err(mismatch(&name, cursor));
            }
        }
        if has_ended {
            cursor.finish(self.env);
        }
        Ok(())
    }

    /// A queue in ferroflow's own layout. It stays as it is where TensorFlow saved the stage.
    pub fn outcomes(&mut self, key: &str, outcomes: &mut Outcomes) -> Result<()> {
        if self.is_foreign() {
            return Ok(());
        }
        self.list(&format!("{key}.size"), outcomes, Ok(Vec::new()), |state, index, outcome| {
            // Each has a path of its own, since a serialised variant is limited to 2 GiB.
            let mut own = state.at(format_args!("::{key}::{index}"));
            own.outcome(&Layout::dotted("element".into()), outcome)
        })
    }
}
