//! Reads a finished run: a function is given the dataset of its shards, and joins them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ff_formats::fs;
use ff_framework::{AttrValue, Attrs, KernelDef, OpDef, RunEnv};
use ff_tensor::{Result, TString, Tensor, status};
use parking_lot::Mutex;

use super::directory::{self, Metadata};
use super::file::Format;
use super::shard::{self, OnEnd, nested_signature};
use crate::args::{Args, Function, datasets};
use crate::checkpoint::State;
use crate::cursor::Cursor;
use crate::dataset::{Cardinality, Dataset, Signature};
use crate::recipe::Recipe;

pub const KERNELS: &[KernelDef] = datasets! {
    load: "LoadDataset";
};

pub struct Loader {
    compression: Vec<u8>,
    signature: Arc<Signature>,
    join: Function,
}

/// A pass over one run.
pub struct Loading {
    loader: Arc<Loader>,
    dir: PathBuf,
    metadata: Metadata,
    pub cursor: Cursor,
}

impl Loader {
    pub fn new(args: &Args, compression: &[u8]) -> Result<Arc<Loader>> {
        let join = args.function("reader_func", "reader_func_other_args")?;
        Ok(Arc::new(Loader {
            compression: compression.into(),
            signature: args.signature.clone(),
            join,
        }))
    }

    pub fn open(self: &Arc<Self>, dir: &Path, metadata: Metadata, env: &RunEnv) -> Result<Loading> {
        directory::expect_dtypes(dir, &metadata, &self.signature.dtypes)?;
        let shards = self.shards(&directory::run_dir(dir, &metadata.run_id)?, &metadata, env)?;
        let cursor = self.join.open(env, vec![shards.into_tensor()?])?;
        Ok(Loading { loader: self.clone(), dir: dir.into(), metadata, cursor })
    }

    fn shards(&self, run: &Path, metadata: &Metadata, env: &RunEnv) -> Result<Dataset> {
        let format = Format::new(metadata.version, &self.compression)?;
        // Archives and stores of objects drop the empty directory of a run with no elements.
        let is_empty = metadata.num_elements == 0 && metadata.graph_hash.is_empty();
        let numbers =
            if is_empty && fs::find(run)?.is_none() { Vec::new() } else { directory::shards(run)? };
        let tally = Arc::new(Tally {
            run: run.into(),
            promised: metadata.num_elements.try_into().unwrap_or(0),
            counts: Mutex::new(Counts {
                is_known: vec![false; numbers.len()],
                unknown: numbers.len(),
                total: 0,
            }),
        });
        if numbers.is_empty() {
            return tally.check(0).and_then(|()| Dataset::listing(nested_signature(), Vec::new()));
        }
        let make = |op: &str, attrs: Attrs, inputs| {
            Recipe { op: OpDef::named(op)?, attrs, inputs, functions: None }.make(env)
        };
        let attrs = (self.signature.to_attrs())
            .with("compression", AttrValue::String(self.compression.clone()))
            .with("version", metadata.version);
        let shards = numbers.into_iter().enumerate().map(|(place, number)| {
            let dir = directory::shard_dir(run, number);
            let name = Tensor::scalar(TString::new(dir.as_os_str().as_encoded_bytes())?)?;
            let made =
                make("SnapshotDatasetReader", attrs.clone(), vec![name, Tensor::scalar(0i64)?]);
            let tally = tally.clone();
            let on_end: OnEnd = Arc::new(move |count| tally.add(place, count));
            let open = shard::opening(dir, format, self.signature.clone(), 0, Some(on_end));
            Dataset { open, ..made? }.into_tensor()
        });
        let shards = shards.collect::<Result<Vec<_>>>()?;
        let attrs = nested_signature().to_attrs().with("N", shards.len() as i64);
        make("SnapshotNestedDatasetReader", attrs, shards)
    }
}

impl Loading {
    /// A restored pass stays with its run, even if a later one has been finished since.
    pub fn sync(&mut self, state: &mut State) -> Result<()> {
        let mut run = self.metadata.run_id.clone().into_bytes();
        if state.has("run") {
            state.text("run", &mut run)?;
        }
        if run != self.metadata.run_id.as_bytes() {
            let run_id = String::from_utf8(run).map_err(|_| state.damaged("run"))?;
            let metadata = Metadata { run_id, num_elements: -1, ..self.metadata.clone() };
            *self = self.loader.open(&self.dir, metadata, state.env)?;
        }
        state.input("", &mut self.cursor)
    }
}

/// Notices a shard that is missing, or cut between two elements, once all have been read.
struct Tally {
    run: PathBuf,
    promised: usize,
    counts: Mutex<Counts>,
}

struct Counts {
    is_known: Vec<bool>,
    unknown: usize,
    total: usize,
}

impl Tally {
    fn add(&self, place: usize, count: usize) -> Result<()> {
        let mut counts = self.counts.lock();
        if !std::mem::replace(&mut counts.is_known[place], true) {
            counts.unknown -= 1;
            counts.total += count;
        }
        if counts.unknown == 0 { self.check(counts.total) } else { Ok(()) }
    }

    fn check(&self, total: usize) -> Result<()> {
        let Tally { run, promised, .. } = self;
        match total < *promised {
            true => Err(status!(DataLoss, "{} has {total} of {promised} elements", run.display())),
            false => Ok(()),
        }
    }
}

fn load(args: &Args) -> Result<Dataset> {
    let dir = PathBuf::from(fs::path_from_bytes(args.scalar::<TString>("path")?));
    let metadata = directory::expect_finished(&dir)?;
    let loader = Loader::new(args, args.attrs.get("compression")?)?;
    args.source(
        Cardinality::from_number(metadata.num_elements),
        move |env| loader.open(&dir, metadata.clone(), env),
        |loading, env| loading.cursor.next(env),
        Loading::sync,
    )
}
