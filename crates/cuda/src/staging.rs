//! Copies between the host and a card, through a ring of pinned buffers: the host fills or drains
//! one while the card moves the others.

use std::cell::Cell;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use ff_pool::ThreadPool;
use ff_tensor::{Result, Tensor, require};

use crate::api::{Driver, Handle, fetch};
use crate::card::{Stream, get_or_make};
use crate::memory::address;

const BUFFERS: usize = 8;
const BUFFER_BYTES: usize = 2 << 20;
/// A small copy goes in pieces of this size, so that the card can start early.
const PIECE_BYTES: usize = 256 << 10;
/// One thread moves memory several times more slowly than the bus does.
const THREADS: usize = 4;
const EVENT_DISABLE_TIMING: u32 = 2;

pub struct Staging {
    buffers: Vec<Pinned>,
    next: Cell<usize>,
    movers: ThreadPool,
}

impl Staging {
    /// How much of a copy of `len` bytes goes through one buffer.
    fn chunk_len(len: usize) -> usize {
        if len < BUFFER_BYTES { PIECE_BYTES } else { BUFFER_BYTES }
    }

    fn copy(&self, to: &mut [u8], from: &[u8]) {
        self.movers.for_each_chunk(to, PIECE_BYTES, |index, piece| {
            piece.copy_from_slice(&from[index * PIECE_BYTES..][..piece.len()]);
        });
    }
}

struct Pinned {
    data: *mut u8,
    /// Marks the end of the last copy that used the buffer.
    idle: Handle,
}

impl Pinned {
    fn wait(&self, driver: &Driver) -> Result<()> {
        // SAFETY: the event lives for ever.
        Ok(unsafe { driver.cuEventSynchronize(self.idle) }?)
    }
}

impl Stream<'_> {
    fn staging(&self) -> Result<&Staging> {
        self.expect_live("copy to or from the host")?;
        // SAFETY: the context is current, and each buffer lies within the allocation.
        get_or_make(&self.staging, || unsafe {
            let all = fetch(|out| self.driver.cuMemHostAlloc(out, BUFFERS * BUFFER_BYTES, 0))?;
            all.write_bytes(0, BUFFERS * BUFFER_BYTES);
            let buffer = |index| {
                Ok(Pinned {
                    data: all.add(index * BUFFER_BYTES),
                    idle: fetch(|out| self.driver.cuEventCreate(out, EVENT_DISABLE_TIMING))?,
                })
            };
            Ok(Staging {
                buffers: (0..BUFFERS).map(buffer).collect::<Result<_>>()?,
                next: Cell::new(0),
                movers: ThreadPool::new(THREADS).on_these_cpus(),
            })
        })
    }

    /// Queues a copy of `bytes` into `target`. They have all been read when this returns.
    pub fn write(&self, target: &Tensor, bytes: &[u8]) -> Result<()> {
        require!(
            self.holds(target) && target.byte_len() == bytes.len(),
            "an upload needs a target of its size"
        )?;
        let staging = self.staging()?;
        let chunk_len = Staging::chunk_len(bytes.len());
        for (chunk, to) in bytes.chunks(chunk_len).zip((address(target)..).step_by(chunk_len)) {
            let buffer = &staging.buffers[staging.next.replace((staging.next.get() + 1) % BUFFERS)];
            buffer.wait(self.driver)?;
            // SAFETY: the buffer is idle and large enough, and the chunk lies within the target.
            unsafe {
                staging.copy(from_raw_parts_mut(buffer.data, chunk.len()), chunk);
                self.driver.cuMemcpyHtoDAsync_v2(to, buffer.data, chunk.len(), self.raw)?;
                self.driver.cuEventRecord(buffer.idle, self.raw)?;
            }
        }
        Ok(())
    }

    /// Copies `source` into `out`, once it has been computed.
    pub fn read(&self, source: &Tensor, out: &mut [u8]) -> Result<()> {
        require!(
            self.holds(source) && source.byte_len() == out.len(),
            "a download needs a target of its size"
        )?;
        let staging = self.staging()?;
        let (len, chunk_len) = (out.len(), Staging::chunk_len(out.len()));
        let request = |index: usize| {
            let buffer = &staging.buffers[index % BUFFERS];
            let start = index * chunk_len;
            if start >= len {
                return Ok(());
            }
            let from = address(source) + start as u64;
            let bytes = chunk_len.min(len - start);
            // SAFETY: the range lies within the source, and the stream orders this after the
            // buffer's earlier copies.
            unsafe {
                self.driver.cuMemcpyDtoHAsync_v2(buffer.data, from, bytes, self.raw)?;
                self.driver.cuEventRecord(buffer.idle, self.raw)
            }
        };
        (0..BUFFERS).try_for_each(request)?;
        for (index, chunk) in out.chunks_mut(chunk_len).enumerate() {
            let buffer = &staging.buffers[index % BUFFERS];
            buffer.wait(self.driver)?;
            // SAFETY: the chunk has arrived in the buffer.
            staging.copy(chunk, unsafe { from_raw_parts(buffer.data, chunk.len()) });
            request(index + BUFFERS)?;
        }
        ThreadPool::rest();
        Ok(())
    }
}
