//! RecordInput: batches of records from TFRecord files, shuffled, epoch after epoch.

use std::collections::VecDeque;

use ff_formats::fs;
use ff_formats::pattern::matching_paths;
use ff_formats::records::{Compression, Input, tfrecord};
use ff_framework::{Cancellation, Kernel, KernelDef, NodeInfo, NodeState, kernel};
use ff_kernels_common::philox::random_words;
use ff_tensor::{ColdSort, DType, Result, TString, Tensor, require, status};
use parking_lot::Mutex;

pub const KERNELS: &[KernelDef] =
    &[KernelDef::new("RecordInput", |c| c.set_output(0, [None]), build)];

/// Whatever `file_parallelism` asks for, since a process has only so many descriptors.
const MAX_OPEN_FILES: usize = 64;

struct Settings {
    /// Separated by commas.
    patterns: Vec<u8>,
    compression: Compression,
    /// The share of an epoch's files that moves from its start to its end.
    shift: f32,
    buffer_size: usize,
    open_files: usize,
}

struct Progress {
    random: Box<dyn FnMut() -> u32 + Send>,
    /// The epoch's files that have not been opened yet, the next one last.
    waiting: Vec<Vec<u8>>,
    /// They take turns to give a record.
    open: VecDeque<Input>,
    /// It empties before the next epoch begins.
    buffer: Vec<Vec<u8>>,
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let attrs = node.attrs;
    let parallelism: i64 = attrs.get("file_parallelism")?;
    let batch_size: i64 = attrs.get("batch_size")?;
    require!(parallelism >= 0, "file_parallelism must not be negative, but is {parallelism}")?;
    require!(batch_size >= 0, "batch_size must not be negative, but is {batch_size}")?;
    let settings = Settings {
        patterns: attrs.get::<&[u8]>("file_pattern")?.into(),
        compression: Compression::parse_for_tfrecords(attrs.get("compression_type")?)?,
        shift: attrs.get("file_shuffle_shift_ratio")?,
        buffer_size: attrs.get::<i64>("file_buffer_size")?.max(1) as usize,
        open_files: (parallelism as usize).clamp(1, MAX_OPEN_FILES),
    };
    let seed = attrs.get("file_random_seed")?;
    let state = NodeState::new(node);
    kernel(move |cx| {
        let mut batch = Tensor::alloc(DType::String, &[batch_size as usize])?;
        let fill = |progress: &Mutex<Progress>| -> Result<()> {
            let mut progress = progress.lock();
            for record in batch.data_mut()? {
                *record = TString::new(&progress.next(&settings, cx.env.cancellation)?)?;
            }
            Ok(())
        };
        state.with(cx.env, || Ok(Mutex::new(Progress::new(seed))), fill)??;
        cx.set_output(0, batch)
    })
}

impl Progress {
    fn new(seed: i64) -> Progress {
        // The second seed keeps a first of 0 from asking for a fresh sequence.
        let random = Box::new(random_words([seed, 1]));
        Progress { random, waiting: Vec::new(), open: VecDeque::new(), buffer: Vec::new() }
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.random)() as usize % bound
    }

    fn next(&mut self, settings: &Settings, cancellation: &Cancellation) -> Result<Vec<u8>> {
        self.fill(settings, cancellation)?;
        if self.buffer.is_empty() {
            self.begin_epoch(settings)?;
            self.fill(settings, cancellation)?;
        }
        if self.buffer.is_empty() {
            let patterns = settings.patterns.escape_ascii();
            return Err(status!(OutOfRange, "the files at {patterns} hold no records"));
        }
        let chosen = self.below(self.buffer.len());
        Ok(self.buffer.swap_remove(chosen))
    }

    fn begin_epoch(&mut self, settings: &Settings) -> Result<()> {
        let mut files = Vec::new();
        for pattern in settings.patterns.split(|&byte| byte == b',') {
            files.extend(matching_paths(pattern)?);
        }
        if files.is_empty() {
            return Err(status!(
                NotFound,
                "Found no files at {}",
                settings.patterns.escape_ascii()
            ));
        }
        files.cold_sort();
        (1..files.len()).for_each(|last| files.swap(last, self.below(last + 1)));
        if (0.0..1.0).contains(&settings.shift) {
            let moved = (f64::from(settings.shift) * files.len() as f64) as usize;
            files.rotate_right(moved);
        }
        self.waiting = files;
        Ok(())
    }

    /// Reads until the buffer is full or the epoch has no more. A file that fails is left behind.
    fn fill(&mut self, settings: &Settings, cancellation: &Cancellation) -> Result<()> {
        while self.buffer.len() < settings.buffer_size {
            cancellation.check()?;
            if self.open.len() < settings.open_files
                && let Some(name) = self.waiting.pop()
            {
                self.open
                    .push_front(Input::open(fs::path_from_bytes(&name), settings.compression)?);
            }
            let Some(mut input) = self.open.pop_front() else { break };
            if let Some(record) = tfrecord::read(&mut input)? {
                self.buffer.try_reserve(1)?;
                self.buffer.push(record);
                self.open.push_back(input);
            }
        }
        Ok(())
    }
}
