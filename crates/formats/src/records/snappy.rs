//! Snappy blocks, and TensorFlow's stream of them, in which each follows its length in four
//! big-endian bytes.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use ff_tensor::{Result, status, try_vec};

/// The longest element of a block takes 3 bytes and stands for 64.
const MAX_EXPANSION: usize = 22;
/// TensorFlow reads no block of a stream that holds more than 256 KiB.
const BLOCK_LEN: usize = 64 << 10;

pub fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    let too_large = |_| {
        status!(OutOfRange, "{} bytes are too many, exceeding the 4GB Snappy limit", bytes.len())
    };
    let mut block = try_vec(0, snap::raw::max_compress_len(bytes.len()))?;
    let len = snap::raw::Encoder::new().compress(bytes, &mut block).map_err(too_large)?;
    block.truncate(len);
    block.shrink_to_fit();
    Ok(block)
}

/// A block that is damaged is DataLoss.
pub fn decompress(block: &[u8]) -> Result<Vec<u8>> {
    let damaged = |error| status!(DataLoss, "a Snappy block is damaged: {error}");
    let len = snap::raw::decompress_len(block).map_err(damaged)?;
    if len / MAX_EXPANSION > block.len() {
        return Err(status!(DataLoss, "a Snappy block of {} bytes claims {len}", block.len()));
    }
    let mut bytes = try_vec(0, len)?;
    snap::raw::Decoder::new().decompress(block, &mut bytes).map_err(damaged)?;
    Ok(bytes)
}

pub(super) struct Reader<R> {
    stored: R,
    block: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Reader<R> {
    pub(super) fn new(stored: R) -> Reader<R> {
        Reader { stored, block: io::Cursor::default() }
    }
}

impl<R: BufRead> Read for Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.fill_buf()?.is_empty() && !self.stored.fill_buf()?.is_empty() {
            let mut len = [0; 4];
            self.stored.read_exact(&mut len)?;
            let len = u64::from(u32::from_be_bytes(len));
            let mut block = Vec::new();
            if (self.stored.by_ref().take(len).read_to_end(&mut block)? as u64) < len {
                return Err(io::Error::new(ErrorKind::UnexpectedEof, "a block is cut short"));
            }
            let bytes = decompress(&block).map_err(|error| io::Error::other(error.message()))?;
            self.block = io::Cursor::new(bytes);
        }
        self.block.read(buffer)
    }
}

pub(super) struct Writer<W> {
    pub(super) stored: W,
    pending: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub(super) fn new(stored: W) -> Writer<W> {
        Writer { stored, pending: Vec::new() }
    }
}

impl<W: Write> Write for Writer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() == BLOCK_LEN {
            self.flush()?;
        }
        let len = bytes.len().min(BLOCK_LEN - self.pending.len());
        self.pending.extend_from_slice(&bytes[..len]);
        Ok(len)
    }

    /// Ends a block.
    fn flush(&mut self) -> io::Result<()> {
        if !self.pending.is_empty() {
            let block = compress(&self.pending).map_err(io::Error::other)?;
            self.pending.clear();
            self.stored.write_all(&(block.len() as u32).to_be_bytes())?;
            self.stored.write_all(&block)?;
        }
        Ok(())
    }
}
