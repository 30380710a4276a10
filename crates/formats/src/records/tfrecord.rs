//! The TFRecord format: each record is its length in 8 bytes, a checksum of that, its data, and a
//! checksum of that.

use std::io::{self, Write};
use std::path::Path;

use ff_tensor::{Result, status};

use super::output::{Encoder, failure};
use super::{Compression, Input};
use crate::checkpoint::masked;
use crate::fs::{self, Append};

const CHECKSUM_LEN: usize = 4;

fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_LEN] {
    masked(crc32c::crc32c(bytes)).to_le_bytes()
}

/// Hands `write` the stored form of a record, in pieces.
pub fn frame<E>(record: &[u8], write: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
    let len = (record.len() as u64).to_le_bytes();
    [&len[..], &checksum(&len), record, &checksum(record)].into_iter().try_for_each(write)
}

/// The next record. One that is damaged or cut short is DataLoss.
pub fn read(input: &mut Input) -> Result<Option<Vec<u8>>> {
    if input.is_at_end()? {
        return Ok(None);
    }
    let start = input.position();
    let mut read_checked = |len: u64| {
        let mut bytes = Vec::new();
        if !input.read(len.saturating_add(CHECKSUM_LEN as u64), &mut bytes)? {
            return Err(status!(
                DataLoss,
                "truncated record at {start} of {}",
                input.path().display()
            ));
        }
        let (data, stored) = bytes.split_at(len as usize);
        if checksum(data) != stored {
            let hint = if start == 0 {
                " (is it a TFRecord file, with this compression_type?)"
            } else {
                ""
            };
            return Err(status!(
                DataLoss,
                "corrupted record at {start} of {}{hint}",
                input.path().display()
            ));
        }
        bytes.truncate(len as usize);
        Ok(bytes)
    };
    let len = read_checked(8)?.iter().rfold(0, |len, &byte| len << 8 | u64::from(byte));
    read_checked(len).map(Some)
}

struct Sink<'a, 'b>(&'a mut Append<'b>);

impl Write for Sink<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes a file of the records that `next` gives. If anything fails, a regular file stays as it
/// was.
pub fn write(
    path: &Path,
    compression: Compression,
    next: &mut dyn FnMut() -> Result<Option<Vec<u8>>>,
) -> Result<()> {
    fs::replace(path, &mut |append| {
        let failed = |error| failure(path, error);
        let mut encoder = Encoder::new(Sink(append), compression);
        while let Some(record) = next()? {
            frame(&record, |piece| encoder.write(piece)).map_err(failed)?;
        }
        encoder.finish().map(drop).map_err(failed)
    })
}
