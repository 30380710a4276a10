//! Models that come in an archive.

pub mod entries;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use ferroflow::{Error, Result};

use self::entries::{GZIP_MAGIC, Gunzip, ZIP_MAGIC, damaged, visit_tar, visit_zip};
use crate::error::{invalid, require};
use crate::system::is_reserved_name;
use crate::temp_folder::TempFolder;
use crate::text::listed;

/// Of folders within folders.
const MAX_DEPTH: usize = 32;
const MAX_NAME_BYTES: usize = 1024;
const MAX_FOLDERS: usize = 10_000;

enum Format {
    Zip,
    Gzip,
    Tar,
}

/// Calls `work` with the model's path, which for an archive is in a folder that lasts as long.
pub fn with_model<T>(path: &Path, work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let Some((format, file)) = open_archive(path) else { return work(path) };
    let folder = TempFolder::new()?;
    let model = unpack(format, file, &folder).and_then(|files| find_model(&files));
    let model = model.map_err(|error| error.context(path.display()))?;
    let full_path: PathBuf = folder.path().components().chain(model.components()).collect();
    work(&full_path).map_err(|error| {
        let folder = folder.path().to_string_lossy();
        Error::new(error.code(), error.message().replace(&*folder, &path.to_string_lossy()))
    })
}

/// Goes by the contents, since a download may have any name.
fn open_archive(path: &Path) -> Option<(Format, File)> {
    const TAR_MAGIC_OFFSET: usize = 257;
    // A pipe cannot be read twice.
    let mut file = path.is_file().then(|| File::open(path))?.ok()?;
    let mut start = Vec::new();
    (&file).take(512).read_to_end(&mut start).and_then(|_| file.rewind()).ok()?;
    let format = match start.get(TAR_MAGIC_OFFSET..) {
        _ if start.starts_with(ZIP_MAGIC) => Format::Zip,
        _ if start.starts_with(GZIP_MAGIC) => Format::Gzip,
        Some([b'u', b's', b't', b'a', b'r', 0, ..]) => Format::Tar,
        Some(rest) if rest.starts_with(b"ustar  \0") => Format::Tar,
        _ => return None,
    };
    Some((format, file))
}

/// A path that stays inside the folder on any system. Some Windows programs write backslashes.
fn relative_path(name: &str) -> Result<PathBuf> {
    require!(name.len() <= MAX_NAME_BYTES, "an entry's name has over {MAX_NAME_BYTES} bytes")?;
    let parts: Vec<_> = name.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    let is_absolute = matches!(name.as_bytes(), [b'/' | b'\\', ..] | [_, b':', ..]);
    // Windows ignores dots and spaces at the end of a name.
    let leaves = |part: &&str| part.trim_end_matches(['.', ' ']).is_empty();
    require!(
        !is_absolute && !parts.iter().any(leaves),
        "'{name}' leads out of the archive, so nothing is unpacked"
    )?;
    require!(
        !parts.is_empty() && !parts.iter().any(|part| is_reserved_name(part)),
        "'{name}' cannot be the name of a file here"
    )?;
    require!(parts.len() <= MAX_DEPTH, "'{name}' is over {MAX_DEPTH} folders deep")?;
    Ok(parts.into_iter().collect())
}

/// Gives the files' paths within `folder`.
fn unpack(format: Format, file: File, folder: &TempFolder) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    let mut dirs = BTreeSet::new();
    let mut buffer = vec![0; 1 << 16];
    let visit = &mut |name: &str, contents: &mut dyn Read| {
        let relative = relative_path(name)?;
        dirs.extend(relative.ancestors().skip(1).map(Path::to_owned));
        require!(dirs.len() <= MAX_FOLDERS, "the archive has over {MAX_FOLDERS} folders")?;
        let path = folder.path().join(&relative);
        let failed = |error| Error::io(&path, &error);
        let create = |root: &Path| {
            fs::create_dir_all(path.parent().unwrap_or(root)).and_then(|()| File::create(&path))
        };
        let mut out = folder.add(create).map_err(failed)?;
        files.insert(relative);
        // `io::copy` would not tell a damaged archive from a full disk.
        loop {
            match contents.read(&mut buffer).map_err(damaged)? {
                0 => return Ok(()),
                len => io::Write::write_all(&mut out, &buffer[..len]).map_err(failed)?,
            }
        }
    };
    let size = file.metadata().map_err(damaged)?.len();
    match format {
        Format::Zip => visit_zip(BufReader::new(file), size, visit),
        Format::Gzip => visit_tar(Gunzip::new(file), size, visit),
        Format::Tar => visit_tar(BufReader::new(file), size, visit),
    }?;
    Ok(files)
}

/// The topmost SavedModel, or else the only frozen graph.
fn find_model(files: &BTreeSet<PathBuf>) -> Result<PathBuf> {
    let is_saved = |file: &&PathBuf| {
        ["saved_model.pb", "saved_model.pbtxt"].iter().any(|name| file.ends_with(name))
    };
    let dirs: BTreeSet<_> =
        files.iter().filter(is_saved).filter_map(|file| file.parent()).collect();
    let is_topmost = |dir: &&Path| !dir.ancestors().skip(1).any(|above| dirs.contains(above));
    let saved = dirs.iter().copied().filter(is_topmost).collect();
    let ending = |extension: &str| {
        let has_it = |file: &&Path| file.extension().is_some_and(|own| own == extension);
        files.iter().map(PathBuf::as_path).filter(has_it).collect::<Vec<_>>()
    };
    let kinds = [saved, ending("pb"), ending("pbtxt")];
    match kinds.into_iter().find(|found| !found.is_empty()).as_deref() {
        Some(&[sole]) => Ok(sole.into()),
        Some(several) => {
            let names: Vec<_> = several.iter().take(10).map(|at| at.to_string_lossy()).collect();
            Err(invalid!(
                "it holds {} models, so unpack it and name one, such as: {}",
                several.len(),
                listed(names.iter().map(|name| &**name))
            ))
        }
        None if !ending("h5").is_empty() || !ending("keras").is_empty() => Err(invalid!(
            "it is a Keras model: load it in Python and write a SavedModel with model.export(DIR)"
        )),
        None => Err(invalid!("it holds no saved_model.pb, and no frozen graph (.pb or .pbtxt)")),
    }
}
