//! Reading the files of a .zip or .tar archive, within limits.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

use ferroflow::{Error, Result};
use flate2::bufread::GzDecoder;
use tar::EntryType;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::error::{error, invalid, require};

const MAX_ENTRIES: usize = 100_000;
/// Trained weights shrink by a tenth, and pruned ones to a tenth.
const MAX_EXPANSION: u64 = 100;
/// However small the archive is, since zeros shrink a thousandfold.
const ALWAYS_ALLOWED_BYTES: u64 = 1 << 30;

pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
pub const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Is given each file's name and contents.
pub type Visit<'a> = &'a mut dyn FnMut(&str, &mut dyn Read) -> Result<()>;

pub fn damaged(cause: impl Display) -> Error {
    error!(DataLoss, "the archive is damaged or cut short: {cause}")
}

/// Counts entries and their sizes before they are read.
struct Budget {
    entries: usize,
    bytes: u64,
    max_bytes: u64,
}

impl Budget {
    fn new(archive_bytes: u64) -> Budget {
        let max_bytes = archive_bytes.saturating_mul(MAX_EXPANSION).max(ALWAYS_ALLOWED_BYTES);
        Budget { entries: 0, bytes: 0, max_bytes }
    }

    fn admit(&mut self, size: u64) -> Result<()> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(size);
        require!(self.entries <= MAX_ENTRIES, "the archive has over {MAX_ENTRIES} entries")?;
        require!(
            self.bytes <= self.max_bytes,
            "the archive unpacks to over {} MiB, and over {MAX_EXPANSION} times its size; if you \
             trust it, unpack it yourself",
            self.max_bytes >> 20
        )
    }
}

/// Litter of macOS's, which is named after the real files.
fn is_litter(name: &str) -> bool {
    name.split(['/', '\\']).any(|part| part == "__MACOSX" || part.starts_with("._"))
}

fn not_a_file(name: &str) -> Error {
    invalid!("'{name}' is a link or a device; an archive may hold only files and folders")
}

/// Gives `visit` no more than the declared size, which is what the budget has counted.
fn visit_exactly(name: &str, size: u64, entry: &mut dyn Read, visit: Visit) -> Result<()> {
    let mut contents = entry.take(size);
    if !is_litter(name) {
        visit(name, &mut contents)?;
    }
    io::copy(&mut contents, &mut io::sink()).map_err(damaged)?;
    // Reading past the end also verifies a .zip entry's checksum.
    let is_exact = contents.limit() == 0 && entry.read(&mut [0]).map_err(damaged)? == 0;
    is_exact.then_some(()).ok_or_else(|| damaged(format!("'{name}' is not of its stated size")))
}

pub fn visit_zip(file: impl Read + Seek, file_bytes: u64, visit: Visit) -> Result<()> {
    let failed = |error| match error {
        ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => error!(
            Unimplemented,
            "only a .zip with Deflate and no password is read, so unpack this one first ({error})"
        ),
        _ => damaged(error),
    };
    let mut archive = ZipArchive::new(file).map_err(failed)?;
    let mut budget = Budget::new(file_bytes);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(failed)?;
        let (name, size) = (entry.name().to_owned(), entry.size());
        budget.admit(size)?;
        if entry.is_symlink() {
            return Err(not_a_file(&name));
        } else if !entry.is_dir() {
            visit_exactly(&name, size, &mut entry, visit)?;
        }
    }
    Ok(())
}

pub fn visit_tar(stream: impl Read, file_bytes: u64, visit: Visit) -> Result<()> {
    /// For an entry's headers, long name and padding.
    const OVERHEAD_BYTES: u64 = 4096;
    let mut budget = Budget::new(file_bytes);
    // This bounds what is not counted as an entry too, such as long names.
    let stream = stream.take(budget.max_bytes.saturating_add(MAX_ENTRIES as u64 * OVERHEAD_BYTES));
    let mut archive = tar::Archive::new(stream);
    for entry in archive.entries().map_err(damaged)? {
        // The crate's message would quote the bytes that it took for a header.
        let mut entry = entry.map_err(|_| match budget.entries {
            0 => invalid!("it is cut short, or no tar archive; gunzip a single compressed file"),
            _ => damaged("the header of an entry cannot be read"),
        })?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let size = entry.size();
        budget.admit(size)?;
        match entry.header().entry_type() {
            EntryType::Directory | EntryType::XGlobalHeader => {}
            EntryType::Regular if name.ends_with('/') => {}
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                visit_exactly(&name, size, &mut entry, visit)?;
            }
            _ => return Err(not_a_file(&name)),
        }
    }
    // gzip's checksum comes after the end of the archive.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(damaged)
}

/// The members of a gzip file as one stream. Unlike `MultiGzDecoder` it allows padding after the
/// last, which bsdtar writes to a pipe.
pub struct Gunzip(Option<GzDecoder<BufReader<File>>>);

impl Gunzip {
    pub fn new(file: File) -> Gunzip {
        Gunzip(Some(GzDecoder::new(BufReader::new(file))))
    }
}

impl Read for Gunzip {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let len = member.read(out)?;
            if len > 0 || out.is_empty() {
                return Ok(len);
            }
            let has_more = member.get_mut().fill_buf()?.first() == GZIP_MAGIC.first();
            self.0 = self.0.take().filter(|_| has_more).map(|m| GzDecoder::new(m.into_inner()));
        }
        Ok(0)
    }
}
