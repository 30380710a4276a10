//! Saving outputs under names that are safe whatever the model calls them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ferroflow::fs::{self, StagedFile};
use ferroflow::{Result, Tensor, TensorSpec};

use crate::npy;
use crate::system::is_reserved_name;

/// In characters, of up to four bytes. It leaves room for suffixes within a file name's 255 bytes.
const LONGEST_STEM: usize = 50;

/// One path component, neither hidden nor like an option.
fn stem(name: &str) -> String {
    let safe = |(index, c): (usize, char)| {
        if c.is_alphanumeric() || index > 0 && matches!(c, '-' | '.') { c } else { '_' }
    };
    let stem: String = name
        .strip_suffix(":0")
        .unwrap_or(name)
        .chars()
        .enumerate()
        .map(safe)
        .take(LONGEST_STEM)
        .collect();
    match stem {
        _ if stem.is_empty() => "output".into(),
        _ if is_reserved_name(&stem) => format!("_{stem}"),
        _ => stem,
    }
}

/// Returns each output's path. No file is replaced until all are written.
pub fn save(dir: &Path, ports: &[TensorSpec], values: &[Tensor]) -> Result<Vec<PathBuf>> {
    fs::create_dir_all(dir)?;
    // In lower case, because some file systems ignore case.
    let mut taken = HashSet::new();
    let mut paths = Vec::new();
    let mut staged = Vec::new();
    for (port, value) in ports.iter().zip(values) {
        let mut name = stem(&port.name);
        while !taken.insert(name.to_lowercase()) {
            name = format!("{name}_{}", paths.len());
        }
        let path = dir.join(name + ".npy");
        let bytes = npy::to_bytes(value)
            .map_err(|error| error.context(format_args!("output '{}'", port.name)))?;
        staged.push(StagedFile::new(&path, &bytes)?);
        paths.push(path);
    }
    staged.into_iter().try_for_each(StagedFile::commit)?;
    Ok(paths)
}
