//! The bytes of a file in order, decompressed on the way. It ends where a read finds nothing,
//! whatever its size.

use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::{Path, PathBuf};

use ff_tensor::{Result, Status, status};
use flate2::bufread::ZlibDecoder;

use super::{Compression, snappy};
use crate::fs::{self, ReadableFile};
use crate::gzip::GzipReader;

const BUFFER_LEN: usize = 64 << 10;

struct Sequential {
    file: Box<dyn ReadableFile>,
    offset: u64,
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read_some(self.offset, buffer).map_err(io::Error::other)?;
        self.offset += len as u64;
        Ok(len)
    }
}

trait Stream: BufRead + Send {
    /// Passes over `len` bytes without reading them, if it can and they are there.
    fn jump(&mut self, _len: u64) -> Result<bool> {
        Ok(false)
    }
}

impl Stream for BufReader<Box<dyn Read + Send>> {}

impl Stream for BufReader<Sequential> {
    fn jump(&mut self, len: u64) -> Result<bool> {
        let buffered = self.buffer().len();
        let Sequential { file, offset } = self.get_mut();
        let beyond = len.saturating_sub(buffered as u64);
        // The file may be shorter than its size, so the last of the bytes is read.
        if beyond == 0 || file.read_some(*offset + beyond - 1, &mut [0])? == 0 {
            return Ok(false);
        }
        *offset += beyond;
        self.consume(buffered);
        Ok(true)
    }
}

/// Memory grows with the bytes that arrive, never with a length that the file claims.
pub struct Input {
    reader: Take<Box<dyn Stream>>,
    path: PathBuf,
    stored_len: Result<u64>,
    position: u64,
}

impl Input {
    pub fn open(path: &Path, compression: Compression) -> Result<Input> {
        let file = fs::of(path)?.open(path)?;
        let stored_len = file.size();
        let mut stored = BufReader::with_capacity(BUFFER_LEN, Sequential { file, offset: 0 });
        // An empty file holds no records, whatever its compression.
        let is_plain = compression == Compression::None
            || stored.fill_buf().map_err(|error| failure(path, error))?.is_empty();
        let buffered =
            |decoder: Box<dyn Read + Send>| Box::new(BufReader::with_capacity(BUFFER_LEN, decoder));
        let reader: Box<dyn Stream> = match compression {
            Compression::Zlib if !is_plain => buffered(Box::new(ZlibDecoder::new(stored))),
            Compression::Gzip if !is_plain => buffered(Box::new(GzipReader::new(stored))),
            Compression::Snappy if !is_plain => buffered(Box::new(snappy::Reader::new(stored))),
            _ => Box::new(stored),
        };
        Ok(Input { reader: reader.take(u64::MAX), path: path.into(), stored_len, position: 0 })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes a plain file end at the length that it had when it was opened, and returns that. A
    /// file whose length was not known, such as a pipe, gives None and is read to its end.
    pub fn fix_len(&mut self) -> Result<Option<u64>> {
        let len = self.stored_len.clone()?;
        if len == 0 && !self.is_at_end()? {
            return Ok(None);
        }
        self.reader.set_limit(len.saturating_sub(self.position));
        Ok(Some(len))
    }

    /// How many decompressed bytes have been read.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Some of the next bytes; none at the end.
    fn available(&mut self) -> Result<&[u8]> {
        self.reader.fill_buf().map_err(|error| failure(&self.path, error))
    }

    fn consume(&mut self, len: usize) {
        self.reader.consume(len);
        self.position += len as u64;
    }

    /// Consumes the next byte if it is `wanted`, and says whether it was.
    pub fn accept(&mut self, wanted: u8) -> Result<bool> {
        let is_next = self.available()?.first() == Some(&wanted);
        self.consume(is_next.into());
        Ok(is_next)
    }

    pub fn is_at_end(&mut self) -> Result<bool> {
        Ok(self.available()?.is_empty())
    }

    /// Hands `len` bytes to `sink`, and says whether there were so many.
    fn pass(&mut self, mut len: u64, mut sink: impl FnMut(&[u8]) -> Result<()>) -> Result<bool> {
        while len > 0 {
            let available = self.available()?;
            let count = len.min(available.len() as u64) as usize;
            if count == 0 {
                return Ok(false);
            }
            sink(&available[..count])?;
            self.consume(count);
            len -= count as u64;
        }
        Ok(true)
    }

    /// Appends `len` bytes to `out`, and says whether there were so many.
    pub fn read(&mut self, len: u64, out: &mut Vec<u8>) -> Result<bool> {
        self.pass(len, |bytes| append(out, bytes))
    }

    /// Passes over `len` bytes, and says whether there were so many. Those of a plain file are not
    /// read, unless it is one with no length, such as a pipe.
    pub fn skip(&mut self, mut len: u64) -> Result<bool> {
        let known = self.stored_len.as_ref().map_or(0, |end| end.saturating_sub(self.position));
        let jump = len.min(known);
        if self.reader.get_mut().jump(jump)? {
            self.reader.set_limit(self.reader.limit() - jump);
            self.position += jump;
            len -= jump;
        }
        self.pass(len, |_| Ok(()))
    }

    /// Appends to `out` the bytes before the first that `stops`, which is consumed and returned.
    /// None at the end.
    pub fn read_until(
        &mut self,
        stops: impl Fn(u8) -> bool,
        out: &mut Vec<u8>,
    ) -> Result<Option<u8>> {
        loop {
            let available = self.available()?;
            let len = available.iter().position(|&byte| stops(byte)).unwrap_or(available.len());
            let stop = available.get(len).copied();
            append(out, &available[..len])?;
            self.consume(len + usize::from(stop.is_some()));
            if stop.is_some() || len == 0 {
                return Ok(stop);
            }
        }
    }

    /// The next line without its LF or CRLF, which the last may lack.
    pub fn line(&mut self) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        let is_ended = self.read_until(|byte| byte == b'\n', &mut line)?.is_some();
        line.pop_if(|last| *last == b'\r');
        Ok((is_ended || !line.is_empty()).then_some(line))
    }
}

/// The file system's error, or else the decompressor's.
fn failure(path: &Path, error: io::Error) -> Status {
    error.downcast().unwrap_or_else(|error| {
        status!(DataLoss, "{} cannot be decompressed: {error}", path.display())
    })
}

fn append(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    out.try_reserve(bytes.len())?;
    out.extend_from_slice(bytes);
    Ok(())
}
