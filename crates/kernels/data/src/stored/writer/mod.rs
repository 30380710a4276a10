//! Writes a run. The metadata calls it finished only once all its files would outlast a power cut,
//! and until then an earlier run stays as it is.

mod resume;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ff_formats::fs;
use ff_formats::records::Output;
use ff_framework::wire;
use ff_tensor::{DType, Result, Status, Tensor, status};

use super::directory::{self, Metadata};
use super::file::Format;
use crate::dataset::Cardinality;

/// Where and how runs are written.
pub struct Target {
    pub metadata_dir: PathBuf,
    pub runs_dir: PathBuf,
    pub format: Format,
    pub dtypes: Vec<DType>,
    /// Empty unless it is a snapshot, whose metadata also tells of a run that has only begun.
    pub graph_hash: String,
    /// The name that a finished run must have, if its readers ignore the one in the metadata.
    pub fixed_run: Option<&'static str>,
}

impl Target {
    /// Before version 2, the files of the one shard are in the run's directory.
    fn has_shard_dirs(&self) -> bool {
        self.format.version >= 2
    }

    fn shard_dir(&self, run: &Path, shard: u64) -> PathBuf {
        if self.has_shard_dirs() { directory::shard_dir(run, shard) } else { run.into() }
    }
}

#[derive(PartialEq)]
enum Phase {
    Unstarted,
    /// The files may hold what was written after the checkpoint.
    Restored,
    Writing,
}

pub struct Writer {
    target: Arc<Target>,
    phase: Phase,
    run: String,
    /// The number of each shard's last file.
    file_number: u64,
    /// The length of that file when it was last closed, for each shard that has it.
    lens: BTreeMap<u64, u64>,
    outputs: BTreeMap<u64, Output>,
    /// Of the elements so far, if it is known.
    count: Option<i64>,
    /// After a failure the files lack something, and the run can never be finished.
    failure: Option<Status>,
}

fn fresh_run() -> String {
    // A forked child inherits the hasher's keys.
    RandomState::new().hash_one((std::process::id(), directory::microseconds_now())).to_string()
}

impl Writer {
    /// It touches no file yet.
    pub fn new(target: Arc<Target>) -> Writer {
        Writer {
            target,
            phase: Phase::Unstarted,
            run: fresh_run(),
            file_number: 0,
            lens: BTreeMap::new(),
            outputs: BTreeMap::new(),
            count: Some(0),
            failure: None,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// For an element that the run will lack.
    pub fn fail(&mut self, error: Status) -> Status {
        self.failure.insert(error).clone()
    }

    fn run_dir(&self) -> Result<PathBuf> {
        directory::run_dir(&self.target.runs_dir, &self.run)
    }

    fn last_file(&self, shard: u64) -> Result<PathBuf> {
        Ok(directory::file_path(&self.target.shard_dir(&self.run_dir()?, shard), self.file_number))
    }

    fn attempt<T>(&mut self, step: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let outcome = self.start().and_then(|()| step(self));
        outcome.inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn start(&mut self) -> Result<()> {
        if self.phase != Phase::Unstarted {
            return Ok(());
        }
        self.phase = Phase::Writing;
        let is_first = !self.target.graph_hash.is_empty()
            && directory::read_finished(&self.target.metadata_dir)?.is_none();
        if let Some(name) = self.target.fixed_run.filter(|_| is_first) {
            self.run = name.into();
            directory::remove(&self.run_dir()?)?;
        }
        directory::create(&self.run_dir()?)?;
        if is_first { self.write_metadata(false) } else { Ok(()) }
    }

    fn write_metadata(&self, finalized: bool) -> Result<()> {
        let metadata = Metadata {
            graph_hash: self.target.graph_hash.clone(),
            run_id: self.run.clone(),
            creation_timestamp: directory::microseconds_now(),
            version: self.target.format.version,
            dtype: self.target.dtypes.iter().copied().map(wire::dtype_to_proto).collect(),
            num_elements: self.count.unwrap_or(Cardinality::Unknown.to_number()),
            finalized,
            ..Metadata::default()
        };
        directory::write_metadata(&self.target.metadata_dir, &metadata)
    }

    fn output(&mut self, shard: u64) -> Result<&mut Output> {
        self.rewind(true)?;
        if !self.outputs.contains_key(&shard) {
            let path = self.last_file(shard)?;
            directory::create(&self.target.shard_dir(&self.run_dir()?, shard))?;
            let output = match self.lens.contains_key(&shard) {
                true => self.target.format.append_to(&path),
                false => self.target.format.create(&path),
            };
            self.outputs.insert(shard, output?);
        }
        Ok(self.outputs.get_mut(&shard).expect("it has just been opened"))
    }

    pub fn write(&mut self, shard: u64, element: &[Tensor]) -> Result<()> {
        self.attempt(|writer| {
            let format = writer.target.format;
            writer.count = writer.count.and_then(|count| count.checked_add(1));
            format.write(writer.output(shard)?, element)
        })
    }

    pub fn ensure_file(&mut self, shard: u64) -> Result<()> {
        self.attempt(|writer| writer.output(shard).map(drop))
    }

    /// The length of a shard's last file, which this creates if need be.
    pub fn stored_len(&mut self, shard: u64) -> Result<u64> {
        self.attempt(|writer| {
            let added = writer.output(shard)?.stored_len()?;
            Ok(added + writer.lens.get(&shard).unwrap_or(&0))
        })
    }

    fn close_files(&mut self) -> Result<()> {
        let run = self.run_dir()?;
        for (shard, output) in std::mem::take(&mut self.outputs) {
            *self.lens.entry(shard).or_default() += output.finish()?;
            directory::sync(&self.target.shard_dir(&run, shard))?;
        }
        directory::sync(&run)
    }

    pub fn begin_next_files(&mut self) -> Result<()> {
        self.attempt(|writer| {
            writer.rewind(true)?;
            writer.close_files()?;
            writer.file_number += 1;
            writer.lens.clear();
            Ok(())
        })
    }

    pub fn finish(&mut self) -> Result<()> {
        self.attempt(|writer| {
            writer.rewind(false)?;
            writer.close_files()?;
            // Two iterators that were restored from one checkpoint write to the same files.
            for (&shard, &len) in &writer.lens {
                let path = writer.last_file(shard)?;
                if fs::of(&path)?.stat(&path)?.len != len {
                    return Err(status!(Aborted, "another writer has changed {}", path.display()));
                }
            }
            match writer.target.fixed_run {
                Some(name) if name != writer.run => writer.replace_run(name),
                _ => writer.write_metadata(true),
            }
        })
    }

    fn replace_run(&mut self, name: &str) -> Result<()> {
        let (new, place) = (self.run_dir()?, self.target.runs_dir.join(name));
        let old = fs::with_suffix(&new, ".old");
        let system = fs::of(&place)?;
        if fs::find(&place)?.is_some() {
            system.rename(&place, &old)?;
        }
        system.rename(&new, &place)?;
        self.run = name.into();
        self.write_metadata(true)?;
        directory::remove(&old)
    }

    /// Removes a run that will never be finished, as far as it can.
    pub fn abandon(mut self) {
        self.outputs.clear();
        // Its finishing may have failed only after the metadata was in place.
        let finished = directory::read_finished(&self.target.metadata_dir);
        if !finished.is_ok_and(|it| it.is_some_and(|metadata| metadata.run_id == self.run)) {
            let _ = self.run_dir().and_then(|run| directory::remove(&run));
        }
    }
}
