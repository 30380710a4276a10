//! The messages in a model's files.

use std::io::{self, BufReader, Cursor, Read};

use buffa::{DecodeOptions, Message};
use ff_tensor::{Result, Status, invalid, require, status};
use flate2::bufread::MultiGzDecoder;

use crate::proto::Node;

/// The memory that the lists of one message may take.
const MAX_MESSAGE_MEMORY: usize = 1 << 30;
const MAX_NODE_BYTES: u64 = 1 << 26;
/// Of all the node files of a model, once decompressed.
const MAX_FOREST_BYTES: u64 = 1 << 33;

/// Gives the contents of one of the model's files, by its name without the prefix.
pub type Files<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>>;

fn decode<M: Message>(bytes: &[u8], name: &str) -> Result<M> {
    let options = DecodeOptions::new().with_element_memory_limit(MAX_MESSAGE_MEMORY);
    options.decode_from_slice(bytes).map_err(|error| invalid!("{name} is damaged: {error}"))
}

pub fn message<M: Message>(files: Files, name: &str) -> Result<M> {
    decode(&files(name)?, name)
}

/// The nodes of all shards, in order. A shard is a blob sequence: eight bytes of header, then
/// records that each follow their length in four bytes.
pub struct NodeReader<'a> {
    files: Files<'a>,
    shards: i32,
    next_shard: i32,
    name: String,
    stream: Box<dyn Read>,
    record: Vec<u8>,
    total_len: u64,
}

impl<'a> NodeReader<'a> {
    pub fn new(files: Files<'a>, shards: i32, format: Option<&[u8]>) -> Result<NodeReader<'a>> {
        // The default is a format that only Google's internal builds read or write.
        let format = format.unwrap_or(b"TFE_RECORDIO");
        require!(
            matches!(format, b"BLOB_SEQUENCE" | b"BLOB_SEQUENCE_GZIP"),
            "the node format is {}, but must be BLOB_SEQUENCE or BLOB_SEQUENCE_GZIP",
            format.escape_ascii()
        )?;
        Ok(NodeReader {
            files,
            shards,
            next_shard: 0,
            name: String::new(),
            stream: Box::new(io::empty()),
            record: Vec::new(),
            total_len: 0,
        })
    }

    pub fn read(&mut self) -> Result<Node> {
        while !self.fill(4)? {
            if !self.record.is_empty() {
                return Err(self.cut_short());
            }
            self.open_next_shard()?;
        }
        let len = self.record.iter().rfold(0, |len, &byte| len << 8 | u64::from(byte));
        self.total_len += len;
        require!(len <= MAX_NODE_BYTES, "a node has {len} bytes, of at most {MAX_NODE_BYTES}")?;
        require!(self.total_len <= MAX_FOREST_BYTES, "the nodes exceed {MAX_FOREST_BYTES} bytes")?;
        if !self.fill(len)? {
            return Err(self.cut_short());
        }
        decode(&self.record, &self.name)
    }

    fn cut_short(&self) -> Status {
        status!(OutOfRange, "{} ends in the middle of a node", self.name)
    }

    /// Reads `len` bytes into `record`, and says whether there were so many.
    fn fill(&mut self, len: u64) -> Result<bool> {
        self.record.clear();
        let count = (self.stream.by_ref().take(len).read_to_end(&mut self.record))
            .map_err(|error| invalid!("{} cannot be decompressed: {error}", self.name))?;
        Ok(count as u64 == len)
    }

    fn open_next_shard(&mut self) -> Result<()> {
        require!(self.next_shard < self.shards, "the node files end before the last tree does")?;
        self.name = format!("nodes-{:05}-of-{:05}", self.next_shard, self.shards);
        self.next_shard += 1;
        let bytes = (self.files)(&self.name)?;
        let is_compressed = match bytes.first_chunk::<8>() {
            Some([b'B', b'S', 0, 0, ..] | [b'B', b'S', 1, 0, 0, ..]) => false,
            Some([b'B', b'S', 1, 0, 1, ..]) => true,
            _ => return Err(invalid!("{} is not a blob sequence of version 0 or 1", self.name)),
        };
        let mut records = Cursor::new(bytes);
        records.set_position(8);
        self.stream = match is_compressed {
            true => Box::new(BufReader::new(MultiGzDecoder::new(records))),
            false => Box::new(records),
        };
        Ok(())
    }
}
