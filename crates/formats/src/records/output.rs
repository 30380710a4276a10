//! A file that is written in order, compressed on the way.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ff_pool::fork;
use ff_tensor::{Result, Status, status};
use flate2::write::{GzEncoder, ZlibEncoder};

use super::{Compression, snappy};
use crate::fs::{self, WritableFile};

pub(super) enum Encoder<W: Write> {
    Plain(W),
    Zlib(ZlibEncoder<W>),
    Gzip(GzEncoder<W>),
    Snappy(snappy::Writer<W>),
}

impl<W: Write> Encoder<W> {
    pub(super) fn new(stored: W, compression: Compression) -> Encoder<W> {
        let level = flate2::Compression::default();
        match compression {
            Compression::None => Encoder::Plain(stored),
            Compression::Zlib => Encoder::Zlib(ZlibEncoder::new(stored, level)),
            Compression::Gzip => Encoder::Gzip(GzEncoder::new(stored, level)),
            Compression::Snappy => Encoder::Snappy(snappy::Writer::new(stored)),
        }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Encoder::Plain(stored) => stored.write_all(bytes),
            Encoder::Zlib(encoder) => encoder.write_all(bytes),
            Encoder::Gzip(encoder) => encoder.write_all(bytes),
            Encoder::Snappy(encoder) => encoder.write_all(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<&W> {
        match self {
            Encoder::Plain(stored) => Ok(stored),
            Encoder::Zlib(encoder) => encoder.flush().map(|()| encoder.get_ref()),
            Encoder::Gzip(encoder) => encoder.flush().map(|()| encoder.get_ref()),
            Encoder::Snappy(encoder) => encoder.flush().map(|()| &encoder.stored),
        }
    }

    pub(super) fn finish(self) -> io::Result<W> {
        match self {
            Encoder::Plain(stored) => Ok(stored),
            Encoder::Zlib(encoder) => encoder.finish(),
            Encoder::Gzip(encoder) => encoder.finish(),
            Encoder::Snappy(mut encoder) => encoder.flush().map(|()| encoder.stored),
        }
    }
}

/// The status that went through an encoder, or else the encoder's own error.
pub(super) fn failure(path: &Path, error: io::Error) -> Status {
    error.downcast().unwrap_or_else(|error| fs::io_status(path, &error))
}

struct Stored {
    file: Box<dyn WritableFile>,
    len: u64,
}

impl Write for Stored {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.append(bytes).map_err(io::Error::other)?;
        self.len += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The file is written in place, so something else must tell its readers when it is whole.
pub struct Output {
    encoder: Option<Encoder<Stored>>,
    path: PathBuf,
    fork_generation: u32,
}

impl Output {
    pub fn create(path: &Path, compression: Compression) -> Result<Output> {
        Ok(Output::new(fs::of(path)?.create(path)?, path, compression))
    }

    /// Goes on after what the file holds. Readers accept that of every compression but Zlib.
    pub fn append_to(path: &Path, compression: Compression) -> Result<Output> {
        Ok(Output::new(fs::of(path)?.append_to(path)?, path, compression))
    }

    fn new(file: Box<dyn WritableFile>, path: &Path, compression: Compression) -> Output {
        let encoder = Some(Encoder::new(Stored { file, len: 0 }, compression));
        Output { encoder, path: path.into(), fork_generation: fork::generation() }
    }

    /// A forked child's copy would write the parent's buffers a second time.
    fn disown_if_inherited(&mut self) {
        if self.fork_generation != fork::generation() {
            std::mem::forget(self.encoder.take());
        }
    }

    fn not_open(&self) -> Status {
        status!(FailedPrecondition, "{} is not open in this process", self.path.display())
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.disown_if_inherited();
        let Some(encoder) = &mut self.encoder else { return Err(self.not_open()) };
        encoder.write(bytes).map_err(|error| failure(&self.path, error))
    }

    /// The bytes that all that was written takes in the file. Asking worsens the compression.
    pub fn stored_len(&mut self) -> Result<u64> {
        self.disown_if_inherited();
        let Some(encoder) = &mut self.encoder else { return Err(self.not_open()) };
        encoder.flush().map(|stored| stored.len).map_err(|error| failure(&self.path, error))
    }

    /// Ends the file, and waits until it would outlast a power cut. Returns how many bytes it
    /// has gained.
    pub fn finish(mut self) -> Result<u64> {
        self.disown_if_inherited();
        let encoder = self.encoder.take().ok_or_else(|| self.not_open())?;
        let Stored { mut file, len } =
            encoder.finish().map_err(|error| failure(&self.path, error))?;
        file.persist()?;
        file.close().map(|()| len)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.disown_if_inherited();
    }
}
