//! Datasets of the records in files.

use std::collections::VecDeque;
use std::sync::Arc;

use ff_formats::fs;
use ff_formats::pattern::matching_paths;
use ff_formats::records::{Compression, FixedLayout, FixedRecords, Input, tfrecord};
use ff_framework::{KernelDef, RunEnv};
use ff_tensor::{Result, TString, Tensor, require, status};

use super::csv::Dialect;
use crate::args::{Args, datasets};
use crate::checkpoint::State;
use crate::dataset::{Cardinality, Dataset, Next};

pub const KERNELS: &[KernelDef] = datasets! {
    csv: "CSVDataset" "CSVDatasetV2" "ExperimentalCSVDataset";
    fixed_length: "FixedLengthRecordDataset" "FixedLengthRecordDatasetV2";
    matching_files: "MatchingFilesDataset" "ExperimentalMatchingFilesDataset";
    records: "TFRecordDataset" "TFRecordDatasetV2";
    lines: "TextLineDataset";
};

fn compression(args: &Args) -> Result<Compression> {
    let has_choice = args.has("compression_type");
    let parse = if args.op.name.starts_with("TFRecord") {
        Compression::parse_for_tfrecords
    } else {
        Compression::parse
    };
    parse(if has_choice { args.scalar::<TString>("compression_type")? } else { b"" })
}

/// The records of one file.
pub trait Records: Send + 'static {
    /// A failure to read ends the file, so that a pipeline which ignores errors goes on to the
    /// next. A bad record, which is the inner error, does not.
    fn read(&mut self, env: &RunEnv) -> Result<Next>;

    /// Whether the checkpoint has a position within a file.
    fn is_open_in(state: &mut State) -> Result<bool>;

    /// Saves or restores that position.
    fn sync(&mut self, state: &mut State) -> Result<()>;
}

/// Moves a file on to a position that was saved.
pub fn seek(input: &mut Input, position: u64) -> Result<()> {
    if input.skip(position.saturating_sub(input.position()))? {
        return Ok(());
    }
    Err(status!(DataLoss, "{} has fewer than {position} bytes", input.path().display()))
}

/// The elements of each file in turn. `start` gets the file and its position among them.
fn each_file<R: Records>(
    args: &Args,
    start: impl Fn(Input, usize) -> Result<R> + Send + Sync + 'static,
) -> Result<Dataset> {
    let names = args.strings("filenames")?.to_vec();
    let compression = compression(args)?;
    args.tunable("buffer_size", 0)?;
    let count = names.len();
    let open = Arc::new(move |index: usize| {
        start(Input::open(fs::path_from_bytes(&names[index]), compression)?, index)
    });
    let reopen = open.clone();
    args.source(
        Cardinality::Unknown,
        |_| Ok((0, None)),
        move |(index, file): &mut (usize, Option<R>), env| {
            while *index < count {
                env.cancellation.check()?;
                let read = match file {
                    Some(file) => file.read(env),
                    None => open(*index).and_then(|opened| file.insert(opened).read(env)),
                };
                match read {
                    Ok(Ok(None)) | Err(_) => (*index, *file) = (*index + 1, None),
                    Ok(made) => return made,
                }
                read.map(drop)?;
            }
            Ok(None)
        },
        move |(index, file), state| {
            state.index("current_file_index", index, count + 1)?;
            if !state.is_saving() && *index < count && R::is_open_in(state)? {
                *file = Some(reopen(*index)?);
            }
            file.as_mut().map_or(Ok(()), |file| file.sync(state))
        },
    )
}

fn string_element(record: Option<Vec<u8>>) -> Next {
    record.map(|bytes| Ok(vec![Tensor::scalar(TString::new(&bytes)?)?])).transpose()
}

fn sync_position(input: &mut Input, key: &str, state: &mut State) -> Result<()> {
    let mut position = input.position();
    state.int(key, &mut position)?;
    seek(input, position)
}

struct Lines(Input);

impl Records for Lines {
    /// As in TensorFlow, every carriage return is dropped, not only those that end a line.
    fn read(&mut self, _: &RunEnv) -> Result<Next> {
        let mut line = self.0.line()?;
        line.iter_mut().for_each(|line| line.retain(|&byte| byte != b'\r'));
        Ok(string_element(line))
    }

    fn is_open_in(state: &mut State) -> Result<bool> {
        Ok(state.has("current_pos"))
    }

    fn sync(&mut self, state: &mut State) -> Result<()> {
        sync_position(&mut self.0, "current_pos", state)
    }
}

fn lines(args: &Args) -> Result<Dataset> {
    each_file(args, |input, _| Ok(Lines(input)))
}

struct TfRecords(Input);

impl Records for TfRecords {
    fn read(&mut self, _: &RunEnv) -> Result<Next> {
        tfrecord::read(&mut self.0).map(string_element)
    }

    fn is_open_in(state: &mut State) -> Result<bool> {
        Ok(state.has("offset"))
    }

    fn sync(&mut self, state: &mut State) -> Result<()> {
        sync_position(&mut self.0, "offset", state)
    }
}

fn records(args: &Args) -> Result<Dataset> {
    let offsets = if args.has("byte_offsets") {
        args.tensor("byte_offsets")?.to_indices()?.to_vec()
    } else {
        vec![]
    };
    let fits = offsets.is_empty() || offsets.len() == args.strings("filenames")?.len();
    require!(
        fits && offsets.iter().all(|&offset| offset >= 0),
        "byte_offsets {offsets:?} must have a place per file"
    )?;
    each_file(args, move |mut input, index| {
        input.skip(offsets.get(index).map_or(0, |&offset| offset as u64))?;
        Ok(TfRecords(input))
    })
}

struct Fixed {
    records: FixedRecords,
    /// How far past the next record a saved position is: TensorFlow's reader of a compressed file
    /// is ahead by the length of the footer.
    lead: u64,
}

impl Records for Fixed {
    fn read(&mut self, _: &RunEnv) -> Result<Next> {
        match self.records.read()? {
            None => self.records.expect_nothing_left().map(|()| Ok(None)),
            record => Ok(string_element(record)),
        }
    }

    fn is_open_in(state: &mut State) -> Result<bool> {
        let mut position = -1;
        state.optional_int("current_pos", &mut position).map(|()| position >= 0i64)
    }

    fn sync(&mut self, state: &mut State) -> Result<()> {
        let mut position = self.records.position().saturating_add(self.lead);
        state.int("current_pos", &mut position)?;
        if state.is_saving() {
            return Ok(());
        }
        seek(self.records.input(), position.saturating_sub(self.lead))
    }
}

fn fixed_length(args: &Args) -> Result<Dataset> {
    let footer = args.int("footer_bytes")?;
    let layout = FixedLayout::new(args.int("header_bytes")?, args.int("record_bytes")?, footer, 0)?;
    let is_plain = compression(args)? == Compression::None;
    let lead = if is_plain { 0 } else { footer as u64 };
    each_file(args, move |mut input, _| {
        // As in TensorFlow, the length at the opening says where the footer is.
        if is_plain && let Some(len) = input.fix_len()? {
            layout
                .expect_whole_records(len)
                .map_err(|error| error.context(input.path().display()))?;
        }
        Ok(Fixed { records: FixedRecords::new(input, layout)?, lead })
    })
}

fn csv(args: &Args) -> Result<Dataset> {
    let dialect = Arc::new(Dialect::of(args)?);
    each_file(args, move |input, _| dialect.clone().open(input))
}

fn matching_files(args: &Args) -> Result<Dataset> {
    let patterns = args.strings("patterns")?.to_vec();
    let find = move || {
        let mut files = Vec::new();
        for pattern in &patterns {
            // Unlike `MatchingFiles`, TensorFlow's dataset puts `./` before a plain name too.
            let start: &[u8] = if pattern.contains(&b'/') { b"" } else { b"./" };
            files.extend(matching_paths(&[start, pattern].concat())?);
        }
        files.retain(|path| {
            fs::find(fs::path_from_bytes(path)).is_ok_and(|stat| stat.is_some_and(|it| !it.is_dir))
        });
        if files.is_empty() {
            Err(status!(NotFound, "no file matches {patterns:?}"))
        } else {
            Ok(VecDeque::from(files))
        }
    };
    args.source(
        Cardinality::Unknown,
        move |_| find(),
        |files, _| string_element(files.pop_front()),
        |files, state| {
            state.expect_own()?;
            if !state.is_saving() {
                files.clear();
            }
            state.list("size", files, Vec::new(), |state, index, path| {
                state.text(&format!("path_{index}"), path)
            })
        },
    )
}
