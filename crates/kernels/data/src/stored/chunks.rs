//! Reads what the data service's `distributed_save` writes: files in `chunks/`, and at last `DONE`
//! or `ERROR`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ff_formats::fs;
use ff_framework::{KernelDef, RunEnv};
use ff_proto::StatusProto;
use ff_tensor::{Code, Result, Status, TString, Tensor, require, status};

use super::file::{Format, VERSION};
use crate::args::{Args, datasets};
use crate::dataset::{Cardinality, Dataset, Next};

pub const KERNELS: &[KernelDef] = datasets! {
    chunk: "SnapshotChunkDataset";
    list: "ListSnapshotChunksDataset";
};

/// Between two looks at a snapshot that is still being written.
const PAUSE: Duration = Duration::from_millis(500);
const MAX_ERROR_LEN: u64 = 1 << 20;

fn chunk(args: &Args) -> Result<Dataset> {
    let path = PathBuf::from(fs::path_from_bytes(args.scalar::<TString>("chunk_file")?));
    let format = Format::new(VERSION, args.attrs.get("compression")?)?;
    let (signature, dtypes) = (args.signature.clone(), args.signature.dtypes.clone());
    args.source(
        Cardinality::Unknown,
        move |_| Ok((Some(format.open(&path, &dtypes)?), 0usize)),
        move |(slot, index), _| {
            // An error ends the file.
            let Some(mut reader) = slot.take() else { return Ok(None) };
            let Some(element) = reader.read()? else { return Ok(None) };
            (*slot, *index) = (Some(reader), *index + 1);
            signature.check(&element).map(|()| Some(element))
        },
        |(slot, index), state| {
            state.int("start_index", index)?;
            if let Some(reader) = slot.as_mut().filter(|_| !state.is_saving()) {
                for _ in 0..*index {
                    state.env.cancellation.check()?;
                    reader.skip()?.ok_or_else(|| state.damaged("start_index"))?;
                }
            }
            Ok(())
        },
    )
}

/// The names of the chunks that are whole.
fn names(dir: &Path) -> Result<Vec<Vec<u8>>> {
    let dir = dir.join("chunks");
    let names = if fs::find(&dir)?.is_some() { fs::of(&dir)?.children(&dir)? } else { Vec::new() };
    Ok(names
        .into_iter()
        .map(OsString::into_encoded_bytes)
        .filter(|it| !it.ends_with(b".tmp"))
        .collect())
}

/// A name is `chunk_STREAM_INDEX_COUNT`, and the first chunk of every stream precedes the second of
/// any.
fn rank(name: &[u8]) -> Option<[u64; 2]> {
    let mut parts = str::from_utf8(name).ok()?.strip_prefix("chunk_")?.split('_');
    let stream = parts.next()?.parse().ok()?;
    Some([parts.next()?.parse().ok()?, stream])
}

/// The error of a save that has failed.
fn check_for_error(dir: &Path) -> Result<()> {
    let path = dir.join("ERROR");
    if fs::find(&path)?.is_none() {
        return Ok(());
    }
    let text = fs::read_start(&path, MAX_ERROR_LEN)?;
    let stored = ff_proto::parse_text::<StatusProto>(&String::from_utf8_lossy(&text)).ok();
    let error = stored.filter(|stored| stored.code.to_i32() != 0).and_then(|stored| {
        Some(Status::new(Code::from_number(stored.code.to_i32())?, stored.message))
    });
    Err(error.unwrap_or_else(|| status!(DataLoss, "the save failed: see {}", path.display())))
}

#[derive(Default)]
struct Listing {
    given: BTreeSet<Vec<u8>>,
    waiting: BTreeSet<(Option<[u64; 2]>, Vec<u8>)>,
    is_done: bool,
}

impl Listing {
    fn next(&mut self, dir: &Path, env: &RunEnv) -> Next {
        while self.waiting.is_empty() && !self.is_done {
            self.look(dir)?;
            if self.waiting.is_empty() && !self.is_done {
                let time = Instant::now() + PAUSE;
                env.cancellation
                    .wait_until(Some(time), || Ok((Instant::now() >= time).then_some(())))?;
            }
        }
        let Some((_, name)) = self.waiting.pop_first() else { return Ok(None) };
        let path = dir.join("chunks").join(fs::path_from_bytes(&name));
        self.given.insert(name);
        Ok(Some(vec![Tensor::scalar(TString::new(path.as_os_str().as_encoded_bytes())?)?]))
    }

    fn look(&mut self, dir: &Path) -> Result<()> {
        fs::find(dir)?
            .ok_or_else(|| status!(NotFound, "there is no snapshot {}", dir.display()))?;
        check_for_error(dir)?;
        // This comes before the listing, which then cannot lack a chunk that was written before it.
        let is_done = fs::find(&dir.join("DONE"))?.is_some();
        let new = names(dir)?.into_iter().filter(|name| !self.given.contains(name));
        self.waiting.extend(new.map(|name| (rank(&name), name)));
        self.is_done = is_done;
        Ok(())
    }
}

fn list(args: &Args) -> Result<Dataset> {
    let dir = PathBuf::from(fs::path_from_bytes(args.scalar::<TString>("snapshot_path")?));
    require!(!dir.as_os_str().is_empty(), "snapshot_path is empty")?;
    let cardinality = match fs::find(&dir.join("DONE"))? {
        Some(_) => Cardinality::Finite(names(&dir)?.len()),
        None => Cardinality::Unknown,
    };
    let dataset = args.source(
        cardinality,
        |_| Ok(Listing::default()),
        move |listing, env| listing.next(&dir, env),
        |listing, state| {
            let mut given = Vec::from_iter(listing.given.iter().cloned()).join(&b',');
            state.text("chunks_read", &mut given)?;
            let given = given.split(|&byte| byte == b',').filter(|name| !name.is_empty());
            listing.given.extend(given.map(Vec::from));
            Ok(())
        },
    )?;
    Ok(Dataset { may_wait: cardinality == Cardinality::Unknown, ..dataset })
}
