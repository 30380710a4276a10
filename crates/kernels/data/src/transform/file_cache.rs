//! Keeps the elements of the first pass that reaches its end in a checkpoint. That is the one that
//! TensorFlow writes, so each can read the other's.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ff_formats::checkpoint::{Reader, Writer, index_path};
use ff_formats::fs;
use ff_framework::RunEnv;
use ff_tensor::{Code, Result, status};

use crate::checkpoint::State;
use crate::cursor::{Cursor, Stage};
use crate::dataset::{Dataset, Next, Open};

const READ_MODE: i64 = 0;
const WRITE_MODE: i64 = 1;

enum Mode {
    Reading(Reader),
    /// It has given no element yet, and will claim the cache.
    Unclaimed(Cursor),
    /// Without a writer, it only hands the elements on.
    Writing(Cursor, Option<Box<Writer>>),
}

struct Cache {
    prefix: PathBuf,
    components: usize,
    /// Whether a pass has been restored. The one that was saved may still have the claim.
    is_resumed: AtomicBool,
}

struct Pass {
    cache: Arc<Cache>,
    /// Of the next element.
    index: usize,
    mode: Mode,
}

pub fn opening(input: Dataset, prefix: PathBuf) -> Open {
    let components = input.signature.dtypes.len();
    let cache = Arc::new(Cache { prefix, components, is_resumed: AtomicBool::new(false) });
    Arc::new(move |env| {
        let mode = match fs::find(&index_path(&cache.prefix))? {
            Some(_) => Mode::Reading(Reader::open(&cache.prefix)?),
            None => Mode::Unclaimed(input.cursor(env)?),
        };
        Ok(Cursor::new("Cache", Pass { cache: cache.clone(), index: 0, mode }))
    })
}

impl Pass {
    /// Those of the next element.
    fn keys(&self) -> Vec<Vec<u8>> {
        let (index, width) =
            (self.index, self.cache.components.saturating_sub(1).to_string().len());
        (0..self.cache.components)
            .map(|part| format!("{index:7}_{part:width$}").into_bytes())
            .collect()
    }
}

impl Stage for Pass {
    fn next(&mut self, env: &RunEnv) -> Next {
        let keys = self.keys();
        let (input, writer) = match &mut self.mode {
            Mode::Reading(reader) => {
                let first = reader.dtype_and_shape(keys.first().map_or(&[][..], Vec::as_slice));
                if first.is_err_and(|error| error.code() == Code::NotFound) {
                    return Ok(None);
                }
                self.index += 1;
                return keys.iter().map(|key| reader.read(key)).collect::<Result<_>>().map(Some);
            }
            Mode::Unclaimed(input) => {
                let is_resumed = self.cache.is_resumed.load(Relaxed);
                let writer = match claim(&self.cache.prefix) {
                    Err(error) if is_resumed && error.code() == Code::AlreadyExists => None,
                    claimed => Some(Box::new(claimed?)),
                };
                self.mode = Mode::Writing(std::mem::take(input), writer);
                return self.next(env);
            }
            Mode::Writing(input, writer) => (input, writer),
        };
        let element = input.next(env)?;
        self.index += usize::from(element.is_some());
        // A writer that fails is dropped, so that no cache lacks an element. A forked child leaves
        // it to the parent.
        match (writer.take().filter(|open| !open.is_inherited()), &element) {
            (Some(mut open), Some(element)) => {
                keys.iter().zip(element).try_for_each(|(key, tensor)| open.add(key, tensor))?;
                *writer = Some(open);
            }
            (Some(open), None) => open.finish()?,
            (None, _) => {}
        }
        Ok(element)
    }

    fn sync(&mut self, state: &mut State) -> Result<()> {
        let mut mode = if let Mode::Reading(_) = self.mode { READ_MODE } else { WRITE_MODE };
        state.int("Mode", &mut mode)?;
        let mut own = state.at("Impl");
        own.int("cur_index", &mut self.index)?;
        match &mut self.mode {
            // The cache may have been finished since, and then gives the same elements.
            Mode::Reading(_) => Ok(()),
            _ if mode == READ_MODE => {
                Err(status!(NotFound, "it was reading the cache {}", self.cache.prefix.display()))
            }
            Mode::Writing(input, _) => own.input("", input),
            Mode::Unclaimed(input) => {
                own.input("", input)?;
                // The elements before the checkpoint are gone, so the next whole pass writes it.
                if self.index > 0 {
                    self.cache.is_resumed.store(true, Relaxed);
                    self.mode = Mode::Writing(std::mem::take(input), None);
                }
                Ok(())
            }
        }
    }
}

/// As in TensorFlow, a pass claims the cache when it is asked for its first element, and only one
/// pass can.
fn claim(prefix: &Path) -> Result<Writer> {
    const RIVAL: &str = "There appears to be a concurrent caching iterator running";
    let tensorflows = fs::with_suffix(prefix, "_0.lockfile");
    if fs::find(&tensorflows)?.is_some() {
        return Err(status!(
            AlreadyExists,
            "{RIVAL}: if there is none, delete {}",
            tensorflows.display()
        ));
    }
    Writer::create_alone(prefix).map_err(|error| {
        if error.code() == Code::AlreadyExists { error.context(RIVAL) } else { error }
    })
}
