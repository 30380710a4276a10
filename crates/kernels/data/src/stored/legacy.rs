//! The first kind of snapshot, `legacy_snapshot` in Python. Its runs are files of version 1, with
//! no shards.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ff_formats::fs;
use ff_framework::{KernelDef, RunEnv};
use ff_kernels_common::hash::hash64;
use ff_kernels_common::philox::random_words;
use ff_tensor::{Result, TString, Tensor, invalid, require};

use super::directory::{self, prefixed};
use super::file::Format;
use super::place::Place;
use super::shard::Files;
use super::snapshot::{PASSING, READING, WRITING};
use super::tensors::total_bytes;
use super::writer::{Target, Writer};
use crate::args::{Args, datasets};
use crate::checkpoint::State;
use crate::cursor::{Cursor, Outcomes, Stage};
use crate::dataset::{Dataset, Next};

pub const KERNELS: &[KernelDef] = datasets! {
    snapshot: "SnapshotDataset";
};

const VERSION: i64 = 1;
/// The run of a snapshot that has a name.
const NAMED_RUN: &str = "custom";
// What -1 stands for.
const DEFAULT_FILE_LEN: i64 = 10 << 30;
const DEFAULT_EXPIRY_SECONDS: i64 = 24 * 60 * 60;

struct Snapshot {
    input: Dataset,
    place: Place,
    fixed_run: Option<&'static str>,
    reader_prefix: Vec<u8>,
    writer_prefix: Vec<u8>,
    compression: Vec<u8>,
    /// None leaves it to the metadata.
    mode: Option<i64>,
    file_len: u64,
    /// How long an unfinished run keeps other passes from writing.
    expiry_seconds: i64,
    /// For reading the files in a random order.
    seeds: Option<[i64; 2]>,
}

enum Mode {
    Undecided,
    Reading(Files),
    Writing(Box<Recording>),
    Passing(Cursor),
}

impl Snapshot {
    fn choose_mode(&self) -> Result<(&Path, i64)> {
        let (dir, metadata) = self.place.find(b"")?;
        let expiry = self.expiry_seconds.saturating_mul(1_000_000);
        let chosen = match metadata {
            Some(metadata) if metadata.finalized => READING,
            Some(it)
                if it.creation_timestamp.saturating_add(expiry)
                    >= directory::microseconds_now() =>
            {
                PASSING
            }
            _ => WRITING,
        };
        Ok((dir, self.mode.unwrap_or(chosen)))
    }

    fn open(&self, dir: &Path, mode: i64, env: &RunEnv) -> Result<Mode> {
        Ok(match mode {
            READING => Mode::Reading(self.files(dir)?),
            WRITING => Mode::Writing(Box::new(Recording {
                input: self.input.cursor(env)?,
                writer: Writer::new(Arc::new(Target {
                    metadata_dir: dir.into(),
                    runs_dir: prefixed(&self.writer_prefix, dir),
                    format: Format::new(VERSION, &self.compression)?,
                    dtypes: self.input.signature.dtypes.clone(),
                    graph_hash: self.place.graph_hash.clone(),
                    fixed_run: self.fixed_run,
                })),
                ahead: Outcomes::new(),
                is_done: false,
                file_len: self.file_len,
                bytes: 0,
                capacity: 0,
            })),
            _ => Mode::Passing(self.input.cursor(env)?),
        })
    }

    fn files(&self, dir: &Path) -> Result<Files> {
        let metadata = directory::expect_finished(dir)?;
        directory::expect_dtypes(dir, &metadata, &self.input.signature.dtypes)?;
        let run = directory::run_dir(dir, self.fixed_run.unwrap_or(&metadata.run_id))?;
        let format = Format::new(metadata.version, &self.compression)?;
        let run = prefixed(&self.reader_prefix, &run);
        let mut files = Files::open(&run, format, self.input.signature.clone())?;
        if let Some(mut words) = self.seeds.map(random_words) {
            files.numbers.make_contiguous().sort_by_cached_key(|_| words());
        }
        Ok(files)
    }
}

/// It keeps one element ahead, so that the run is finished when the last is given.
struct Recording {
    input: Cursor,
    writer: Writer,
    ahead: Outcomes,
    is_done: bool,
    file_len: u64,
    /// Of the tensors in the last file.
    bytes: u64,
    /// The bytes of tensors that fill a file, or zero until the first file has shown that.
    capacity: u64,
}

impl Recording {
    fn next(&mut self, env: &RunEnv) -> Next {
        let outcome = self.ahead.pop_front().map_or_else(|| self.pull(env), |it| it.map(Some));
        let element = outcome?;
        match self.pull(env) {
            // That is this run's error, and not the next element's.
            Err(_) if env.cancellation.check().is_err() => {}
            outcome => self.ahead.extend(outcome.transpose()),
        }
        Ok(element)
    }

    fn pull(&mut self, env: &RunEnv) -> Next {
        let element = self.input.next(env)?;
        match &element {
            _ if self.is_done || self.writer.has_failed() => {}
            Some(element) => self.write(element)?,
            None => {
                self.is_done = true;
                // Even a run with no elements has a file.
                self.writer.ensure_file(0)?;
                self.writer.finish()?;
            }
        }
        Ok(element)
    }

    fn write(&mut self, element: &[Tensor]) -> Result<()> {
        self.bytes = self.bytes.saturating_add(total_bytes(element));
        let is_full = if self.capacity > 0 {
            self.bytes > self.capacity
        } else if self.bytes > self.file_len {
            let stored = self.writer.stored_len(0)?;
            let scaled = u128::from(self.bytes) * u128::from(self.file_len);
            self.capacity = scaled.checked_div(stored.into()).map_or(0, |it| it.max(1) as u64);
            stored >= self.file_len.max(1)
        } else {
            false
        };
        if is_full {
            self.writer.begin_next_files()?;
            self.bytes = 0;
        }
        self.writer.write(0, element)
    }

    fn sync(&mut self, state: &mut State) -> Result<()> {
        state.outcomes("ahead", &mut self.ahead)?;
        state.flag("is_done", &mut self.is_done)?;
        state.int("bytes", &mut self.bytes)?;
        state.int("capacity", &mut self.capacity)?;
        if !self.is_done {
            self.writer.sync(state)?;
        }
        state.input("WriterImpl", &mut self.input)
    }

    /// TensorFlow's checkpoint does not say what its files held, so nothing more is written.
    fn restore_foreign(&mut self, state: &mut State) -> Result<()> {
        let mut own = state.at("WriterImpl");
        let mut element = Vec::new();
        own.element("next_elem_size", "next_elem", &mut element)?;
        self.ahead.extend((!element.is_empty()).then_some(Ok(element)));
        self.is_done = true;
        own.input("", &mut self.input)
    }
}

struct Pass {
    snapshot: Arc<Snapshot>,
    dir: PathBuf,
    mode: Mode,
}

impl Stage for Pass {
    fn next(&mut self, env: &RunEnv) -> Next {
        match &mut self.mode {
            Mode::Undecided => {
                let (dir, mode) = self.snapshot.choose_mode()?;
                (self.mode, self.dir) = (self.snapshot.open(dir, mode, env)?, dir.into());
                self.next(env)
            }
            Mode::Reading(files) => files.next(),
            Mode::Writing(recording) => recording.next(env),
            Mode::Passing(input) => input.next(env),
        }
    }

    fn sync(&mut self, state: &mut State) -> Result<()> {
        let mut mode = match self.mode {
            Mode::Undecided | Mode::Reading(_) => READING,
            Mode::Writing(_) => WRITING,
            Mode::Passing(_) => PASSING,
        };
        let mut dir = self.dir.as_os_str().as_encoded_bytes().to_vec();
        state.int("state", &mut mode)?;
        state.text("hash_dir", &mut dir)?;
        // As in TensorFlow, a pass that was reading, or whose dataset has changed, starts again.
        let dir = self.snapshot.place.recognize(fs::path_from_bytes(&dir));
        if let Some(dir) = dir.filter(|_| !state.is_saving() && mode != READING) {
            (self.mode, self.dir) = (self.snapshot.open(dir, mode, state.env)?, dir.into());
        }
        match &mut self.mode {
            Mode::Undecided | Mode::Reading(_) => Ok(()),
            Mode::Writing(recording) if state.is_foreign() => recording.restore_foreign(state),
            Mode::Writing(recording) => recording.sync(state),
            Mode::Passing(input) => state.input("PassthroughImpl", input),
        }
    }
}

fn snapshot(args: &Args) -> Result<Dataset> {
    let text = |name| args.attrs.get::<&[u8]>(name);
    let or_default = |name, default| {
        args.attrs.get(name).map(|value: i64| if value == -1 { default } else { value })
    };
    let path = args.scalar::<TString>("path")?;
    let compression = text("compression")?;
    require!(
        matches!(compression, b"" | b"GZIP" | b"SNAPPY"),
        "compression must be '', 'GZIP' or 'SNAPPY', not '{}'",
        compression.escape_ascii()
    )?;
    let expiry_seconds = or_default("pending_snapshot_expiry_seconds", DEFAULT_EXPIRY_SECONDS)?;
    require!(expiry_seconds >= 1, "pending_snapshot_expiry_seconds must be at least 1")?;
    let mode = match args.attrs.get("mode")? {
        "auto" => None,
        "read" => Some(READING),
        "write" => Some(WRITING),
        "passthrough" => Some(PASSING),
        other => {
            return Err(invalid!("mode must be auto, read, write or passthrough, not {other}"));
        }
    };
    let file_len = or_default("shard_size_bytes", DEFAULT_FILE_LEN)? as u64;
    let [reader_prefix, writer_prefix] = [text("reader_path_prefix")?, text("writer_path_prefix")?];
    let root = fs::path_from_bytes(path);
    let name: &str = args.attrs.get("snapshot_name")?;
    let place = if name.is_empty() {
        let settings = [path, compression, reader_prefix, writer_prefix].map(hash64);
        let settings = [&settings[..], &[file_len]].concat();
        Place::of_input(args, root, &settings, |hash| format!("{hash:016x}"))?
    } else {
        Place::named(root, format!("custom-{name}"))
    };
    let seeds = [args.attrs.get("seed")?, args.attrs.get("seed2")?];
    let snapshot = Arc::new(Snapshot {
        input: args.input()?.clone(),
        place,
        fixed_run: (!name.is_empty()).then_some(NAMED_RUN),
        reader_prefix: reader_prefix.into(),
        writer_prefix: writer_prefix.into(),
        compression: compression.into(),
        mode,
        file_len,
        expiry_seconds,
        seeds: args.attrs.get::<bool>("shuffle_on_read")?.then_some(seeds),
    });
    let kind = args.kind;
    let open = move |_: &RunEnv| {
        let (snapshot, dir) = (snapshot.clone(), PathBuf::new());
        Ok(Cursor::new(kind, Pass { snapshot, dir, mode: Mode::Undecided }))
    };
    args.dataset(args.input()?.cardinality, Arc::new(open))
}
