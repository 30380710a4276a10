//! Replacing a file in one step, and clearing away what killed processes had staged.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ff_os::path::{last_name, to_bytes};
use ff_pool::fork;
use ff_tensor::{Result, status};

use super::locks::{Turn, claim, is_claimed};
use super::{FileSystem, WritableFile, path_from_bytes};

/// A temporary name is the target's, this, and two numbers of eight hexadecimal digits: its
/// process's and its own.
pub(super) const MARK: &str = ".tempstate";
const TAG_LEN: usize = 16;

/// A file written under a temporary name beside its target. Dropping it before
/// [`commit`](Self::commit) removes it and leaves the target as it was.
///
/// To other processes it looks abandoned unless it is open. So where they may `sweep`, it is
/// created during a `Turn`, and closed and committed during one.
pub struct StagedFile {
    system: &'static dyn FileSystem,
    file: Option<Box<dyn WritableFile>>,
    claim: Option<File>,
    temporary: PathBuf,
    target: PathBuf,
    fork_generation: u32,
}

fn random() -> u32 {
    // A forked child inherits the hasher's keys, so the process id goes in too.
    RandomState::new().hash_one(std::process::id()) as u32
}

/// A random number for this process. Its id would not do, since containers and machines share
/// directories.
fn process_tag() -> u32 {
    /// The fork generation, and below it the tag.
    static TAG: AtomicU64 = AtomicU64::new(0);
    let generation = u64::from(fork::generation());
    let renew =
        |known: u64| (known >> 32 != generation).then(|| generation << 32 | u64::from(random()));
    TAG.fetch_update(Relaxed, Relaxed, renew).map_or_else(|current| current, |_| TAG.load(Relaxed))
        as u32
}

impl StagedFile {
    pub fn create(target: &Path) -> Result<Self> {
        static CREATED: AtomicU64 = AtomicU64::new(0);
        let system = super::of(target)?;
        let serial = CREATED.fetch_add(1, Relaxed) as u32;
        let temporary =
            super::with_suffix(target, &format!("{MARK}{:08x}{serial:08x}", process_tag()));
        let file = Some(system.create(&temporary)?);
        let claim = claim(&temporary);
        Ok(Self {
            system,
            file,
            claim,
            temporary,
            target: target.into(),
            fork_generation: fork::generation(),
        })
    }

    /// A staged file that holds `bytes`, all stored.
    pub fn with_contents(target: &Path, bytes: &[u8]) -> Result<Self> {
        let mut staged = Self::create(target)?;
        staged.append(bytes)?;
        staged.close()?;
        Ok(staged)
    }

    /// Whether this is a forked child's copy, through which the parent's file must not be touched.
    pub(crate) fn is_inherited(&self) -> bool {
        self.fork_generation != fork::generation()
    }

    fn open_file(&mut self) -> Result<&mut Box<dyn WritableFile>> {
        let is_own = !self.is_inherited();
        let gone = || {
            status!(FailedPrecondition, "{} is not open in this process", self.temporary.display())
        };
        self.file.as_mut().filter(|_| is_own).ok_or_else(gone)
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.open_file()?.append(bytes)
    }

    /// Waits until the bytes would outlast a power cut, if the file system tells that apart from
    /// closing.
    pub(crate) fn persist(&mut self) -> Result<()> {
        self.open_file()?.persist()
    }

    /// Ends the writing, so that only the rename is left to fail.
    pub(crate) fn close(&mut self) -> Result<()> {
        // The writer's descriptor goes first, since only one is told of a write that has failed
        // late.
        let closed = self.file.take().map_or(Ok(()), |file| file.close());
        self.claim = None;
        closed
    }

    /// Where the file is until it is committed.
    pub(crate) fn path(&self) -> &Path {
        &self.temporary
    }

    /// Puts the file in its target's place.
    pub fn commit(mut self) -> Result<()> {
        self.close()?;
        self.system.rename(&self.temporary, &self.target)?;
        self.temporary.clear();
        Ok(())
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        if self.is_inherited() {
            // Dropping it would write the parent's buffer a second time.
            return std::mem::forget(self.file.take());
        }
        (self.file, self.claim) = (None, None);
        if !self.temporary.as_os_str().is_empty() {
            // The error that led here is the one worth reporting.
            let _ = self.system.remove_file(&self.temporary);
        }
    }
}

/// Removes the files that dead processes had staged for `stem` with an ending that `is_ending`
/// takes, and says whether a live process has any. It needs the turn of `stem`, and passes over
/// what it cannot list or judge.
pub(crate) fn sweep(_turn: &Turn, stem: &Path, is_ending: &dyn Fn(&[u8]) -> bool) -> bool {
    let Ok(system) = super::of(stem) else { return false };
    let name = last_name(stem);
    let own_tag = format!("{:08x}", process_tag());
    let mut has_live = false;
    for child in system.children(super::parent(stem).unwrap_or(Path::new("."))).unwrap_or_default()
    {
        let Some(rest) = child.as_encoded_bytes().strip_prefix(name) else { continue };
        let Some((marked, tag)) = rest.split_last_chunk::<TAG_LEN>() else { continue };
        if !marked.strip_suffix(MARK.as_bytes()).is_some_and(is_ending)
            || !tag.iter().all(u8::is_ascii_hexdigit)
        {
            continue;
        }
        let path = [to_bytes(stem), rest].concat();
        let path = path_from_bytes(&path);
        match if tag.starts_with(own_tag.as_bytes()) { Some(true) } else { is_claimed(path) } {
            Some(true) => has_live = true,
            Some(false) => drop(system.remove_file(path)),
            None => {}
        }
    }
    has_live
}

/// Writes the file at `path` with what `fill` gives its argument. If anything fails, a regular file
/// stays as it was.
pub fn replace(path: &Path, fill: &mut dyn FnMut(&mut Append) -> Result<()>) -> Result<()> {
    let system = super::of(path)?;
    if system.is_special(path) {
        let mut file = system.create(path)?;
        return fill(&mut |bytes| file.append(bytes)).and_then(|()| file.close());
    }
    let turn = Turn::take(&[path]);
    sweep(&turn, path, &<[u8]>::is_empty);
    let mut staged = StagedFile::create(path)?;
    drop(turn);
    fill(&mut |bytes| staged.append(bytes))?;
    staged.persist()?;
    let _turn = Turn::take(&[path]);
    staged.commit()
}

pub type Append<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;
