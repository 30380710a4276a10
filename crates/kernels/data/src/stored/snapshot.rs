//! `Dataset.snapshot`: the first pass that reaches its end is stored, and later passes read it, in
//! this process or another.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ff_formats::fs;
use ff_framework::shapes::scalars;
use ff_framework::{KernelDef, RunEnv};
use ff_kernels_common::hash::hash64;
use ff_tensor::{Result, TString, Tensor, status};

use super::directory::{self, prefixed};
use super::file::{Format, VERSION};
use super::fingerprint::{Method, fingerprint};
use super::load::{Loader, Loading};
use super::place::Place;
use super::save::record;
use super::writer::{Target, Writer};
use crate::args::{Args, Function, ops};
use crate::checkpoint::State;
use crate::cursor::{Cursor, Stage};
use crate::dataset::{Dataset, Element, Next};
use crate::graph::Policy;

pub const KERNELS: &[KernelDef] = ops! {
    scalars, dataset_fingerprint => "DatasetFingerprint";
    scalars, |args| Ok(vec![snapshot(args)?.into_tensor()?]) => "SnapshotDatasetV2";
};

// The modes in a checkpoint.
pub const READING: i64 = 0;
pub const WRITING: i64 = 1;
pub const PASSING: i64 = 2;
const UNDECIDED: i64 = -1;

struct Snapshot {
    input: Dataset,
    place: Place,
    reader_prefix: Vec<u8>,
    writer_prefix: Vec<u8>,
    format: Format,
    loader: Arc<Loader>,
    sharding: Function,
}

enum Mode {
    /// Until the first element is asked for, another pass may finish the snapshot.
    Undecided,
    Reading(Loading),
    Writing(Cursor, Writer),
    /// Only TensorFlow's checkpoints have it.
    Passing(Cursor),
}

struct Pass {
    snapshot: Arc<Snapshot>,
    dir: PathBuf,
    mode: Mode,
    /// Of the next element.
    index: usize,
}

impl Snapshot {
    fn reading(&self, dir: &Path, env: &RunEnv) -> Result<Mode> {
        let dir = prefixed(&self.reader_prefix, dir);
        self.loader.open(&dir, directory::expect_finished(&dir)?, env).map(Mode::Reading)
    }

    fn writing(&self, dir: &Path, env: &RunEnv) -> Result<Mode> {
        let dir = prefixed(&self.writer_prefix, dir);
        let target = Target {
            metadata_dir: dir.clone(),
            runs_dir: dir,
            format: self.format,
            dtypes: self.input.signature.dtypes.clone(),
            graph_hash: self.place.graph_hash.clone(),
            fixed_run: None,
        };
        Ok(Mode::Writing(self.input.cursor(env)?, Writer::new(Arc::new(target))))
    }
}

impl Stage for Pass {
    fn next(&mut self, env: &RunEnv) -> Next {
        let snapshot = &self.snapshot;
        let element = match &mut self.mode {
            Mode::Undecided => {
                let (dir, metadata) = snapshot.place.find(&snapshot.reader_prefix)?;
                self.mode = match metadata.is_some_and(|metadata| metadata.finalized) {
                    true => snapshot.reading(dir, env),
                    false => snapshot.writing(dir, env),
                }?;
                self.dir = dir.into();
                return self.next(env);
            }
            Mode::Reading(loading) => loading.cursor.next(env),
            Mode::Writing(input, writer) => record(input, writer, Some(&snapshot.sharding), env),
            Mode::Passing(input) => input.next(env),
        };
        element.inspect(|_| self.index += 1)
    }

    fn sync(&mut self, state: &mut State) -> Result<()> {
        let mut mode = match self.mode {
            Mode::Undecided => UNDECIDED,
            Mode::Reading(_) => READING,
            Mode::Writing(..) => WRITING,
            Mode::Passing(_) => PASSING,
        };
        // TensorFlow leaves out all the keys of a pass that has not begun.
        if state.is_saving() && mode == UNDECIDED || !state.has("iterator_mode") {
            return Ok(());
        }
        let mut dir = self.dir.as_os_str().as_encoded_bytes().to_vec();
        state.int("iterator_mode", &mut mode)?;
        state.int("index", &mut self.index)?;
        state.text("graph_hash_directory", &mut dir)?;
        if !state.is_saving() {
            self.restore_mode(mode, fs::path_from_bytes(&dir), state)?;
        }
        match &mut self.mode {
            // TensorFlow saves only how many elements it has read.
            Mode::Reading(loading) if state.is_foreign() => (0..self.index)
                .map_while(|_| loading.cursor.next(state.env).transpose())
                .try_for_each(|element| element.map(drop)),
            Mode::Reading(loading) => loading.sync(&mut state.at("Reader")),
            Mode::Writing(input, writer) => {
                writer.sync(&mut state.at("Writer"))?;
                state.input("Writer::WriterIterator", input)
            }
            Mode::Passing(input) => state.input("Passthrough", input),
            Mode::Undecided => Ok(()),
        }
    }
}

impl Pass {
    fn restore_mode(&mut self, mode: i64, saved: &Path, state: &State) -> Result<()> {
        let snapshot = &self.snapshot;
        let dir = snapshot.place.recognize(saved).ok_or_else(|| {
            let [saved, own] = [saved, &snapshot.place.dir].map(Path::display);
            status!(DataLoss, "the dataset has changed: its snapshot was {saved}, and is {own}")
        })?;
        self.mode = match mode {
            READING => snapshot.reading(dir, state.env)?,
            WRITING => snapshot.writing(dir, state.env)?,
            PASSING => Mode::Passing(snapshot.input.cursor(state.env)?),
            _ => return Err(state.damaged("iterator_mode")),
        };
        self.dir = dir.into();
        Ok(())
    }
}

fn snapshot(args: &Args) -> Result<Dataset> {
    let root = fs::path_from_bytes(args.scalar::<TString>("path")?);
    let compression: &[u8] = match args.attrs.get::<&[u8]>("compression")? {
        b"AUTO" => b"SNAPPY",
        other => other,
    };
    let place = match args.attrs.get("hash_valid")? {
        true => Place::named(root, (args.attrs.get::<i64>("hash")? as u64).to_string()),
        false => Place::of_input(args, root, &[hash64(compression)], |hash| hash.to_string())?,
    };
    let snapshot = Arc::new(Snapshot {
        input: args.input()?.clone(),
        place,
        reader_prefix: args.attrs.get::<&[u8]>("reader_prefix")?.into(),
        writer_prefix: args.attrs.get::<&[u8]>("writer_prefix")?.into(),
        format: Format::new(VERSION, compression)?,
        loader: Loader::new(args, compression)?,
        sharding: args.function("shard_func", "shard_func_other_args")?,
    });
    let kind = args.kind;
    let open = move |_: &RunEnv| {
        let (snapshot, dir) = (snapshot.clone(), PathBuf::new());
        Ok(Cursor::new(kind, Pass { snapshot, dir, mode: Mode::Undecided, index: 0 }))
    };
    args.dataset(args.input()?.cardinality, Arc::new(open))
}

fn dataset_fingerprint(args: &Args) -> Result<Element> {
    let graph = args.input()?.graph(args.env, Policy::Ignore)?;
    Ok(vec![Tensor::scalar(fingerprint(&graph, Method::Lossy)?)?])
}
