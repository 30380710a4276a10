//! Goes on with a run from an iterator's checkpoint, which has the length of each shard's file.
//! A shard goes on in the same file, since TensorFlow cannot read one of several.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::path::Path;

use ff_formats::fs;
use ff_formats::records::{Compression, Input};
use ff_tensor::{Result, status};

use super::{Phase, Writer, directory, fresh_run};
use crate::checkpoint::State;

const COPIED_AT_ONCE: u64 = 1 << 20;

struct File {
    shard: u64,
    number: u64,
    len: u64,
    /// Its length at the checkpoint, if it existed.
    kept: Option<u64>,
}

impl Writer {
    pub fn sync(&mut self, state: &mut State) -> Result<()> {
        if state.is_saving() {
            if !self.target.format.can_append() && !self.outputs.is_empty() {
                self.begin_next_files()?;
            }
            self.attempt(Writer::close_files)?;
        }
        // TensorFlow has only these two, and begins new files after each checkpoint.
        let mut run = self.run.parse::<u64>().unwrap_or(0) as i64;
        let mut file_number = self.file_number as i64;
        state.int("run_id", &mut run)?;
        state.int("current_checkpoint_id", &mut file_number)?;
        self.file_number =
            file_number.try_into().map_err(|_| state.damaged("current_checkpoint_id"))?;
        if state.has("run") {
            self.sync_own(state)?;
        } else {
            (self.run, self.count) = ((run as u64).to_string(), None);
            self.file_number += 1;
        }
        if !state.is_saving() {
            self.phase = Phase::Restored;
            self.files(&self.run_dir()?)?;
        }
        Ok(())
    }

    fn sync_own(&mut self, state: &mut State) -> Result<()> {
        let mut run = self.run.clone().into_bytes();
        let mut count = self.count.unwrap_or(-1);
        let mut lens: VecDeque<_> = self.lens.iter().map(|it| (*it.0 as i64, *it.1)).collect();
        state.text("run", &mut run)?;
        state.int("count", &mut count)?;
        state.list("shards", &mut lens, (0, 0), |state, index, (shard, len)| {
            state.int(&format!("shard[{index}]"), shard)?;
            state.int(&format!("len[{index}]"), len)
        })?;
        self.run = String::from_utf8(run).map_err(|_| state.damaged("run"))?;
        self.count = (count >= 0).then_some(count);
        self.lens = lens.into_iter().map(|(shard, len)| (shard as u64, len)).collect();
        Ok(())
    }

    /// Makes the files what they were at the checkpoint. If the run has been finished since, that
    /// is done in a copy.
    pub(super) fn rewind(&mut self, will_write: bool) -> Result<()> {
        if std::mem::replace(&mut self.phase, Phase::Writing) != Phase::Restored {
            return Ok(());
        }
        let old = self.run_dir()?;
        let files = self.files(&old)?;
        let finished = directory::read_finished(&self.target.metadata_dir)?;
        let is_finished = finished.is_some_and(|metadata| metadata.run_id == self.run);
        if is_finished {
            if !will_write && files.iter().all(|file| file.kept == Some(file.len)) {
                return Ok(());
            }
            self.run = fresh_run();
        }
        let new = self.run_dir()?;
        directory::create(&new)?;
        for File { shard, number, kept, .. } in files {
            let [from, to] = [&old, &new].map(|run| self.target.shard_dir(run, shard));
            let [source, copy] = [&from, &to].map(|dir| directory::file_path(dir, number));
            match kept {
                // Even a whole file is replaced, since its last writer may still have it open.
                Some(len) if is_finished || number == self.file_number => {
                    directory::create(&to)?;
                    copy_start(&source, &copy, len)?;
                    directory::sync(&to)?;
                }
                None if !is_finished => directory::remove(&source)?,
                _ => {}
            }
        }
        // A shard must have a file.
        for dir in directory::shards(&new)?.into_iter().map(|it| directory::shard_dir(&new, it)) {
            if directory::files(&dir)?.is_empty() {
                directory::remove(&dir)?;
            }
        }
        Ok(())
    }

    /// DataLoss if they hold less than they did at the checkpoint.
    fn files(&self, run: &Path) -> Result<Vec<File>> {
        let lost = || status!(DataLoss, "{} holds less than at the checkpoint", run.display());
        fs::find(run)?.ok_or_else(lost)?;
        let mut files = Vec::new();
        let mut missing = self.lens.clone();
        for shard in if self.target.has_shard_dirs() { directory::shards(run)? } else { vec![0] } {
            let dir = self.target.shard_dir(run, shard);
            for number in directory::files(&dir)? {
                let len = fs::of(&dir)?.stat(&directory::file_path(&dir, number))?.len;
                let kept = match number.cmp(&self.file_number) {
                    Ordering::Less => Some(len),
                    Ordering::Equal => missing.remove(&shard),
                    Ordering::Greater => None,
                };
                files.push(File { shard, number, len, kept });
            }
        }
        let is_whole = missing.is_empty() && files.iter().all(|file| file.kept <= Some(file.len));
        if is_whole { Ok(files) } else { Err(lost()) }
    }
}

fn copy_start(from: &Path, to: &Path, len: u64) -> Result<()> {
    let mut input = Input::open(from, Compression::None)?;
    let mut piece = Vec::new();
    fs::replace(to, &mut |append| {
        while input.position() < len {
            piece.clear();
            if !input.read(COPIED_AT_ONCE.min(len - input.position()), &mut piece)? {
                return Err(status!(DataLoss, "{} has become shorter", from.display()));
            }
            append(&piece)?;
        }
        Ok(())
    })
}
