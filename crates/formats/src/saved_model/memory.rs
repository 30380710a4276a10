//! A SavedModel whose files a program holds in memory.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use ff_tensor::{Result, require, status};

use super::FILE_NAMES;
use crate::fs::{self, Leftovers};

/// The files, in a directory of their own under `ram://`. Dropping it frees them.
#[derive(Debug)]
pub struct MemoryModel {
    dir: PathBuf,
}

impl MemoryModel {
    /// The names are relative to the model's directory. They may also be an archive's: then all
    /// that lies beside the outermost `saved_model.pb` is the model, and the rest is ignored.
    pub fn new(files: Vec<(PathBuf, Vec<u8>)>) -> Result<MemoryModel> {
        static CREATED: AtomicU64 = AtomicU64::new(0);
        let mut named = Vec::new();
        let mut seen = BTreeSet::new();
        for (given, bytes) in files {
            // An archive lists its directories too.
            if !ff_os::path::to_bytes(&given).last().is_some_and(ff_os::path::is_separator) {
                let name = relative(&given)?;
                require!(
                    seen.insert(name.clone()),
                    "the file '{}' is given twice",
                    name.display()
                )?;
                named.push((name, bytes));
            }
        }
        let root = model_directory(&seen)?;
        let serial = CREATED.fetch_add(1, Ordering::Relaxed);
        let model = MemoryModel { dir: format!("ram://.models/{serial}").into() };
        for (name, bytes) in named {
            if let Ok(inner) = name.strip_prefix(root) {
                fs::put_in_ram(&model.dir.join(inner), bytes)?;
            }
        }
        Ok(model)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Once the model is loaded, frees all but its assets, which a run may still read.
    pub fn keep_only_assets(&self) {
        let names = fs::of(&self.dir).and_then(|system| system.children(&self.dir));
        for name in names.iter().flatten().filter(|name| *name != "assets") {
            remove(&self.dir.join(name));
        }
    }
}

impl Drop for MemoryModel {
    fn drop(&mut self) {
        remove(&self.dir);
    }
}

/// It fails only if there is nothing to remove.
fn remove(path: &Path) {
    let _ = fs::of(path).and_then(|system| system.remove_all(path, &mut Leftovers::default()));
}

fn relative(name: &Path) -> Result<PathBuf> {
    let parts = || name.components().filter(|part| *part != Component::CurDir);
    require!(
        parts().next().is_some() && parts().all(|part| matches!(part, Component::Normal(_))),
        "'{}' is not a name within the model's directory, such as variables/variables.index",
        name.display()
    )?;
    Ok(parts().collect())
}

fn model_directory(names: &BTreeSet<PathBuf>) -> Result<&Path> {
    let is_main = |name: &&PathBuf| FILE_NAMES.iter().any(|main| name.ends_with(main));
    let dirs = names.iter().filter(is_main).filter_map(|name| name.parent());
    let by_depth: BTreeSet<_> = dirs.map(|dir| (dir.components().count(), dir)).collect();
    match by_depth.into_iter().take(2).collect::<Vec<_>>()[..] {
        [] => Err(status!(
            NotFound,
            "Could not find SavedModel .pb or .pbtxt: none of the {} files is called \
             saved_model.pb or saved_model.pbtxt",
            names.len()
        )),
        [(depth, first), (other_depth, second)] if depth == other_depth => Err(status!(
            InvalidArgument,
            "the files hold several models, in '{}' and '{}': give those of one",
            first.display(),
            second.display()
        )),
        [(_, dir), ..] => Ok(dir),
    }
}
