//! The datasets that read one shard of a run, and the dataset of those.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ff_formats::fs;
use ff_framework::{KernelDef, RunEnv};
use ff_tensor::{DType, PartialShape, Result, TString, status};

use super::directory;
use super::file::{Format, Reader};
use crate::args::{Args, datasets};
use crate::checkpoint::State;
use crate::cursor::{Cursor, Stage};
use crate::dataset::{Cardinality, Dataset, Next, Open, Signature};
use crate::source::memory::by_index;

pub const KERNELS: &[KernelDef] = datasets! {
    nested: "SnapshotNestedDatasetReader";
    shard: "SnapshotDatasetReader";
};

/// A pass over the numbered files of a directory.
pub struct Files {
    dir: PathBuf,
    format: Format,
    signature: Arc<Signature>,
    /// Those that have not been read to their end.
    pub numbers: VecDeque<u64>,
    reader: Option<Reader>,
    /// Of the next element in its file.
    index: usize,
}

impl Files {
    pub fn open(dir: &Path, format: Format, signature: Arc<Signature>) -> Result<Files> {
        let numbers = VecDeque::from(directory::files(dir)?);
        if numbers.is_empty() {
            return Err(status!(NotFound, "{} has no file of elements", dir.display()));
        }
        Ok(Files { dir: dir.into(), format, signature, numbers, reader: None, index: 0 })
    }

    /// After an error it goes on with the next file.
    fn advance<T>(&mut self, step: fn(&mut Reader) -> Result<Option<T>>) -> Result<Option<T>> {
        while let Some(&number) = self.numbers.front() {
            let open = || {
                self.format.open(&directory::file_path(&self.dir, number), &self.signature.dtypes)
            };
            let reader = self.reader.take().map_or_else(open, Ok);
            match reader.and_then(|mut reader| Ok((step(&mut reader)?, reader))) {
                Ok((Some(found), reader)) => {
                    self.reader = Some(reader);
                    self.index += 1;
                    return Ok(Some(found));
                }
                outcome => {
                    self.numbers.pop_front();
                    self.index = 0;
                    outcome?;
                }
            }
        }
        Ok(None)
    }

    pub fn next(&mut self) -> Next {
        let Some(element) = self.advance(Reader::read)? else { return Ok(None) };
        self.signature.check(&element).map(|()| Some(element))
    }

    /// Says whether there were so many elements.
    fn skip(&mut self, count: usize, env: &RunEnv) -> Result<bool> {
        for _ in 0..count {
            env.cancellation.check()?;
            if self.advance(Reader::skip)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Is told how many elements a shard had, when a pass has read them all.
pub type OnEnd = Arc<dyn Fn(usize) -> Result<()> + Send + Sync>;

struct Pass {
    files: Files,
    /// Of the elements that it has given, if it has left out none.
    count: Option<usize>,
    on_end: Option<OnEnd>,
}

impl Stage for Pass {
    fn next(&mut self, _: &RunEnv) -> Next {
        let count = self.count.take();
        let element = self.files.next()?;
        match (&element, count, &self.on_end) {
            (Some(_), ..) => self.count = count.map(|count| count + 1),
            (None, Some(count), Some(on_end)) => on_end(count)?,
            _ => {}
        }
        Ok(element)
    }

    fn sync(&mut self, state: &mut State) -> Result<()> {
        let Files { dir, format, signature, numbers, index, .. } = &self.files;
        // TensorFlow's name for the stage ends in the shard's place among the others.
        let mut suffix = String::new();
        if !state.has("start_index") {
            let count = directory::shards(fs::parent(dir).unwrap_or(Path::new(".")))?.len();
            let mut suffixes = (0..count).map(|place| format!("/_{place}"));
            suffix = suffixes.find(|it| state.at(it).has("start_index")).unwrap_or_default();
        }
        let mut state = state.at(suffix);
        let (mut number, mut index) = (numbers.front().copied().unwrap_or(u64::MAX), *index);
        state.int("current_checkpoint_id", &mut number)?;
        state.int("start_index", &mut index)?;
        if state.is_saving() {
            return Ok(());
        }
        (self.files, self.count) = (Files::open(dir, *format, signature.clone())?, None);
        self.files.numbers.retain(|&own| own >= number);
        match self.files.skip(index, state.env)? {
            true => Ok(()),
            false => Err(state.damaged("start_index")),
        }
    }
}

pub fn opening(
    dir: PathBuf,
    format: Format,
    signature: Arc<Signature>,
    start: usize,
    on_end: Option<OnEnd>,
) -> Open {
    Arc::new(move |env| {
        let mut files = Files::open(&dir, format, signature.clone())?;
        if !files.skip(start, env)? {
            return Err(status!(OutOfRange, "{} has fewer than {start} elements", dir.display()));
        }
        let pass = Pass { files, count: Some(start), on_end: on_end.clone() };
        Ok(Cursor::new("SnapshotDatasetReader", pass))
    })
}

fn shard(args: &Args) -> Result<Dataset> {
    let dir = fs::path_from_bytes(args.scalar::<TString>("shard_dir")?);
    let format = Format::new(args.attrs.get("version")?, args.attrs.get("compression")?)?;
    let start = args.int("start_index")?.max(0) as usize;
    args.dataset(
        Cardinality::Unknown,
        opening(dir.into(), format, args.signature.clone(), start, None),
    )
}

/// That of a dataset of datasets.
pub fn nested_signature() -> Arc<Signature> {
    Arc::new(Signature { dtypes: vec![DType::Variant], shapes: vec![PartialShape::scalar()] })
}

fn nested(args: &Args) -> Result<Dataset> {
    args.datasets("inputs")?;
    let shards = args.inputs.to_vec();
    let at = move |index: usize| Ok(vec![shards[index].clone()]);
    let (open, _) = by_index(args.kind, args.inputs.len(), "index", at);
    Ok(Dataset { signature: nested_signature(), ..args.dataset(Cardinality::Unknown, open)? })
}
