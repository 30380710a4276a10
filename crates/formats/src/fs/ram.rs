//! `ram://`: files in the memory of this process.
//!
//! As in TensorFlow, a directory need not be made: it exists while anything lies under it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ff_os::path::{to_bytes, with_slashes};
use ff_pool::fork::{Mutex, RwLock};
use ff_tensor::{ColdSort, Result, Status, invalid, require, status};

use super::{
    DatedStat, FileSystem, Leftovers, ReadableFile, Stat, WritableFile, path_from_bytes, scheme,
};

pub(super) const SCHEME: &str = "ram";
pub(super) const ROOT: &[u8] = b"ram://";

/// A path's components, each after a slash. The root's is empty.
type Key = Vec<u8>;
/// Shared with those who have the file open, whatever becomes of its name.
type Contents = Arc<RwLock<Vec<u8>>>;
/// `None` is a directory that has been made.
type Entries = BTreeMap<Key, Option<Contents>>;

static ENTRIES: Mutex<Entries> = Mutex::new(BTreeMap::new());

/// As on Linux. The work on a path grows with the square of its depth.
const MAX_PATH_LEN: usize = 4096;

fn key(path: &Path) -> Key {
    let bytes = &*with_slashes(to_bytes(path));
    let mut key = Key::new();
    for part in bytes.strip_prefix(ROOT).unwrap_or(bytes).split(|&byte| byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." => key.truncate(key.iter().rposition(|&byte| byte == b'/').unwrap_or(0)),
            name => key.extend([b"/", name].concat()),
        }
    }
    key
}

/// The keys of all that lies under a directory. '0' is the character after the slash.
fn under(dir: &[u8]) -> Range<Key> {
    [dir, b"/"].concat()..[dir, b"0"].concat()
}

/// The file at `path`, or `None` for a directory.
fn find(entries: &Entries, path: &Path) -> Result<Option<Contents>> {
    let key = key(path);
    match entries.get(&key) {
        Some(entry) => Ok(entry.clone()),
        None if key.is_empty() || entries.range(under(&key)).next().is_some() => Ok(None),
        None => Err(not_found(path)),
    }
}

/// The key for a file that is to have this name. It must not be that of a directory, or lie in a
/// file.
fn file_key(entries: &Entries, path: &Path) -> Result<Key> {
    if let Ok(None) = find(entries, path) {
        return Err(is_a_directory(path));
    }
    outside_files(entries, path)
}

fn outside_files(entries: &Entries, path: &Path) -> Result<Key> {
    let key = key(path);
    require!(key.len() <= MAX_PATH_LEN, "{}; File name too long", path.display())?;
    let mut slashes = (0..key.len()).filter(|&at| key[at] == b'/');
    if slashes.any(|end| entries.get(&key[..end]).is_some_and(Option::is_some)) {
        return Err(status!(FailedPrecondition, "{}; Not a directory", path.display()));
    }
    Ok(key)
}

/// Takes out the entry of `key`, and all under it.
fn take_tree(entries: &mut Entries, key: &Key) -> Vec<(Key, Option<Contents>)> {
    let inner = entries.range(under(key)).map(|(key, _)| key);
    let keys: Vec<_> = inner.chain([key]).cloned().collect();
    keys.iter().filter_map(|key| entries.remove_entry(key)).collect()
}

fn not_found(path: &Path) -> Status {
    status!(NotFound, "{}; No such file or directory", path.display())
}

fn is_a_directory(path: &Path) -> Status {
    invalid!("{} is a directory.", path.display())
}

/// For the second path of a rename or a link.
fn expect_own(path: &Path) -> Result<()> {
    if scheme(path) == SCHEME {
        return Ok(());
    }
    Err(status!(Unimplemented, "{} is on another file system", path.display()))
}

/// Makes `bytes` the file at `path`, without a copy. Those who have an earlier one open keep it.
pub(crate) fn put(path: &Path, bytes: Vec<u8>) -> Result<Contents> {
    let contents = Contents::new(RwLock::new(bytes));
    let mut entries = ENTRIES.lock();
    let key = file_key(&entries, path)?;
    entries.insert(key, Some(contents.clone()));
    Ok(contents)
}

pub(super) struct RamFileSystem;

impl FileSystem for RamFileSystem {
    fn stat(&self, path: &Path) -> Result<Stat> {
        let file = find(&ENTRIES.lock(), path)?;
        Ok(Stat { is_dir: file.is_none(), len: file.map_or(0, |file| file.read().len() as u64) })
    }

    fn dated_stat(&self, path: &Path) -> Result<DatedStat> {
        Ok(DatedStat { stat: self.stat(path)?, modified: 0 })
    }

    /// What is not a directory has none.
    fn children(&self, dir: &Path) -> Result<Vec<OsString>> {
        let keys = under(&key(dir));
        let start = keys.start.len();
        let entries = ENTRIES.lock();
        let inner = entries.range(keys).map(|(key, _)| &key[start..]);
        let mut names: Vec<_> =
            inner.filter_map(|inner| inner.split(|&byte| byte == b'/').next()).collect();
        names.cold_sort();
        names.dedup();
        Ok(names.into_iter().map(|name| path_from_bytes(name).into()).collect())
    }

    fn open(&self, path: &Path) -> Result<Box<dyn ReadableFile>> {
        let contents = find(&ENTRIES.lock(), path)?.ok_or_else(|| is_a_directory(path))?;
        Ok(Box::new(OpenFile { contents, path: path.into() }))
    }

    fn create(&self, path: &Path) -> Result<Box<dyn WritableFile>> {
        Ok(Box::new(OpenFile { contents: put(path, Vec::new())?, path: path.into() }))
    }

    fn append_to(&self, path: &Path) -> Result<Box<dyn WritableFile>> {
        let mut entries = ENTRIES.lock();
        let key = file_key(&entries, path)?;
        let contents = entries.entry(key).or_default().get_or_insert_default().clone();
        Ok(Box::new(OpenFile { contents, path: path.into() }))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        expect_own(to)?;
        let mut entries = ENTRIES.lock();
        let is_file = find(&entries, from)?.is_some();
        let old = key(from);
        let new = if is_file { file_key(&entries, to)? } else { outside_files(&entries, to)? };
        if !is_file && old != new {
            if under(&old).contains(&new) {
                return Err(invalid!("{} cannot be moved into itself", from.display()));
            }
            let is_taken = entries.get(&new).is_some_and(Option::is_some)
                || entries.range(under(&new)).next().is_some();
            if is_taken {
                return Err(status!(FailedPrecondition, "{} is not empty", to.display()));
            }
        }
        for (key, entry) in take_tree(&mut entries, &old) {
            entries.insert([&new, &key[old.len()..]].concat(), entry);
        }
        Ok(())
    }

    fn remove_file(&self, path: &Path) -> Result<()> {
        ENTRIES.lock().remove(&key(path)).map(drop).ok_or_else(|| not_found(path))
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        let mut entries = ENTRIES.lock();
        let key = outside_files(&entries, path)?;
        if entries.entry(key).or_default().is_some() {
            return Err(status!(AlreadyExists, "{} is a file", path.display()));
        }
        Ok(())
    }

    fn create_dir_all(&self, path: &Path) -> Result<()> {
        self.create_dir(path)?;
        // The parents are made too, so that they outlast it.
        let key = key(path);
        let mut entries = ENTRIES.lock();
        for end in (1..key.len()).filter(|&at| key[at] == b'/') {
            entries.entry(key[..end].to_vec()).or_default();
        }
        Ok(())
    }

    /// A directory that is not empty lasts until it is.
    fn remove_dir(&self, path: &Path) -> Result<()> {
        let mut entries = ENTRIES.lock();
        if find(&entries, path)?.is_some() {
            return Err(invalid!("{}; Not a directory", path.display()));
        }
        entries.remove(&key(path));
        Ok(())
    }

    fn remove_all(&self, path: &Path, leftovers: &mut Leftovers) -> Result<()> {
        let mut entries = ENTRIES.lock();
        find(&entries, path).inspect_err(|_| leftovers.dirs += 1)?;
        take_tree(&mut entries, &key(path));
        Ok(())
    }

    fn link(&self, from: &Path, to: &Path) -> Result<()> {
        expect_own(to)?;
        let mut entries = ENTRIES.lock();
        let contents = find(&entries, from)?.ok_or_else(|| is_a_directory(from))?;
        let key = file_key(&entries, to)?;
        if entries.contains_key(&key) {
            return Err(status!(AlreadyExists, "{} exists", to.display()));
        }
        entries.insert(key, Some(contents));
        Ok(())
    }
}

struct OpenFile {
    contents: Contents,
    path: PathBuf,
}

impl ReadableFile for OpenFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn size(&self) -> Result<u64> {
        Ok(self.contents.read().len() as u64)
    }

    fn read_some(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let contents = self.contents.read();
        let rest = &contents[offset.min(contents.len() as u64) as usize..];
        let len = rest.len().min(buffer.len());
        buffer[..len].copy_from_slice(&rest[..len]);
        Ok(len)
    }
}

impl WritableFile for OpenFile {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let mut contents = self.contents.write();
        let room = contents.try_reserve(bytes.len());
        room.map_err(|error| Status::from(error).context(self.path.display()))?;
        contents.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.contents.write().shrink_to_fit();
        Ok(())
    }
}
