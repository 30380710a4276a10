//! The scheme `faulty://`: local files, on which chosen operations fail, and which a power cut
//! could damage.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ff_tensor::{Result, status};

use crate::fs::{self, DatedStat, FileSystem, Leftovers, ReadableFile, Stat, WritableFile};

#[derive(Default)]
pub struct Script {
    /// The numbers of the operations that fail.
    pub failing: Range<usize>,
    pub has_links: bool,
    /// How many operations there have been.
    pub count: usize,
    unsynced_files: HashSet<PathBuf>,
    unsynced_names: HashSet<PathBuf>,
}

impl Script {
    pub fn new(failing: Range<usize>, has_links: bool) -> Script {
        Script { failing, has_links, ..Script::default() }
    }

    pub fn is_index_synced(&self) -> bool {
        !self.unsynced_names.iter().any(|name| is_index(name))
    }

    /// Panics if a power cut could keep this change to a directory and lose one that it relies on.
    fn change_name(&mut self, path: &Path) {
        if is_index(path) {
            assert_eq!(
                self.unsynced_names,
                HashSet::new(),
                "{} is ahead of its data",
                path.display()
            );
        }
        assert!(self.is_index_synced(), "{} changes before the index is synced", path.display());
        self.unsynced_names.insert(path.into());
    }
}

thread_local! {
    pub static SCRIPT: RefCell<Script> = RefCell::default();
}

fn is_index(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "index")
}

fn count_operation() -> Result<()> {
    SCRIPT.with_borrow_mut(|script| {
        script.count += 1;
        if script.failing.contains(&(script.count - 1)) {
            Err(status!(ResourceExhausted, "a fault"))
        } else {
            Ok(())
        }
    })
}

fn local(path: &Path) -> &Path {
    fs::path_from_bytes(&path.as_os_str().as_encoded_bytes()["faulty://".len()..])
}

fn system() -> Result<&'static dyn FileSystem> {
    count_operation().and_then(|()| fs::of(Path::new("/")))
}

pub struct Faulty;

impl FileSystem for Faulty {
    fn stat(&self, path: &Path) -> Result<Stat> {
        system()?.stat(local(path))
    }

    fn dated_stat(&self, path: &Path) -> Result<DatedStat> {
        system()?.dated_stat(local(path))
    }

    fn children(&self, dir: &Path) -> Result<Vec<OsString>> {
        system()?.children(local(dir))
    }

    fn append_to(&self, path: &Path) -> Result<Box<dyn WritableFile>> {
        Ok(Box::new(Writing(system()?.append_to(local(path))?, path.into())))
    }

    fn remove_all(&self, path: &Path, leftovers: &mut Leftovers) -> Result<()> {
        system()?.remove_all(local(path), leftovers)
    }

    fn open(&self, path: &Path) -> Result<Box<dyn ReadableFile>> {
        system()?.open(local(path))
    }

    fn create(&self, path: &Path) -> Result<Box<dyn WritableFile>> {
        SCRIPT.with_borrow_mut(|script| script.unsynced_files.insert(path.into()));
        Ok(Box::new(Writing(system()?.create(local(path))?, path.into())))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        system()?.rename(local(from), local(to))?;
        SCRIPT.with_borrow_mut(|script| {
            assert!(
                !script.unsynced_files.contains(from),
                "{} is published before it is synced",
                to.display()
            );
            script.change_name(to);
        });
        Ok(())
    }

    fn remove_file(&self, path: &Path) -> Result<()> {
        system()?.remove_file(local(path))?;
        let is_temporary = path.to_string_lossy().contains(".tempstate");
        assert!(
            is_temporary || SCRIPT.with_borrow(Script::is_index_synced),
            "{} goes too soon",
            path.display()
        );
        Ok(())
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        system()?.create_dir(local(path))
    }

    fn create_dir_all(&self, path: &Path) -> Result<()> {
        system()?.create_dir_all(local(path))
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        system()?.remove_dir(local(path))
    }

    fn link(&self, from: &Path, to: &Path) -> Result<()> {
        if !SCRIPT.with_borrow(|script| script.has_links) {
            return Err(status!(Unimplemented, "no links"));
        }
        system()?.link(local(from), local(to))?;
        SCRIPT.with_borrow_mut(|script| script.change_name(to));
        Ok(())
    }

    fn sync(&self, path: &Path) -> Result<()> {
        count_operation()?;
        SCRIPT.with_borrow_mut(|script| {
            script.unsynced_files.remove(path);
            script.unsynced_names.retain(|name| fs::parent(name) != Some(path));
        });
        Ok(())
    }
}

struct Writing(Box<dyn WritableFile>, PathBuf);

impl WritableFile for Writing {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let (stored, lost) = bytes.split_at(bytes.len() / 2);
        self.0.append(stored)?;
        count_operation().and_then(|()| self.0.append(lost))
    }

    fn flush(&mut self) -> Result<()> {
        count_operation().and_then(|()| self.0.flush())
    }

    fn sync(&mut self) -> Result<()> {
        count_operation().and_then(|()| self.0.sync())
    }

    fn persist(&mut self) -> Result<()> {
        self.flush()?;
        SCRIPT.with_borrow_mut(|script| script.unsynced_files.remove(&self.1));
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<()> {
        count_operation().and_then(|()| self.0.close())
    }
}
