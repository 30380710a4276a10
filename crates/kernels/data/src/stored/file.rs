//! A file of elements, in each version of the snapshot format.

use std::path::Path;

use ff_formats::records::{Compression, Input, Output, snappy, tfrecord};
use ff_framework::wire;
use ff_proto::snapshot_tensor_metadata::Component;
use ff_proto::{Proto, SnapshotRecord, SnapshotTensorMetadata};
use ff_tensor::{Code, DType, Result, Tensor, invalid, require, status};

use super::tensors::{self, append, take};
use crate::dataset::Element;

/// The latest.
pub const VERSION: i64 = 2;

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// Each element is a `SnapshotRecord`, after its length.
    Messages,
    /// Each element is a `SnapshotTensorMetadata` and a Snappy block, each after its length.
    Blocks,
    /// Each component is a `TensorProto` in a TFRecord.
    Records,
}

#[derive(Clone, Copy)]
pub struct Format {
    pub version: i64,
    layout: Layout,
    /// Of the file as a whole.
    compression: Compression,
}

impl Format {
    /// As in TensorFlow, a compression that the version does not know means none.
    pub fn new(version: i64, compression: &[u8]) -> Result<Format> {
        let (layout, compression) = match (version, Compression::parse_for_tfrecords(compression)?)
        {
            (1, Compression::Snappy) => (Layout::Blocks, Compression::None),
            (0 | 1, Compression::Zlib) => (Layout::Messages, Compression::None),
            (0 | 1, compression) => (Layout::Messages, compression),
            (2, compression) => (Layout::Records, compression),
            _ => return Err(invalid!("the snapshot version {version} is not 0, 1 or 2")),
        };
        Ok(Format { version, layout, compression })
    }

    /// Whether a finished file can take more elements.
    pub fn can_append(self) -> bool {
        self.compression != Compression::Zlib
    }

    pub fn create(self, path: &Path) -> Result<Output> {
        Output::create(path, self.compression)
    }

    pub fn append_to(self, path: &Path) -> Result<Output> {
        Output::append_to(path, self.compression)
    }

    pub fn open(self, path: &Path, dtypes: &[DType]) -> Result<Reader> {
        let input = Input::open(path, self.compression)?;
        Ok(Reader { input, layout: self.layout, dtypes: dtypes.into() })
    }

    pub fn write(self, output: &mut Output, element: &[Tensor]) -> Result<()> {
        let records = match self.layout {
            Layout::Messages => vec![to_message(element)?],
            Layout::Blocks => to_block(element)?,
            Layout::Records => {
                return element.iter().try_for_each(|tensor| {
                    tfrecord::frame(&tensors::serialize(tensor)?, |piece| output.write(piece))
                });
            }
        };
        records.iter().try_for_each(|record| {
            output.write(&(record.len() as u64).to_le_bytes())?;
            output.write(record)
        })
    }
}

/// Reads a message whose tensors keep `bytes` instead of copies of it.
fn decode_owned<M: Proto>(bytes: Vec<u8>) -> Result<M> {
    ff_proto::decode_shared(bytes.into()).map_err(|error| invalid!("{error}"))
}

fn to_message(element: &[Tensor]) -> Result<Vec<u8>> {
    let tensor = element.iter().map(tensors::to_message).collect::<Result<_>>()?;
    wire::encode(&SnapshotRecord { tensor, ..SnapshotRecord::default() }, "an element")
}

fn to_block(element: &[Tensor]) -> Result<Vec<Vec<u8>>> {
    let mut bytes = Vec::new();
    let mut described = SnapshotTensorMetadata::default();
    for tensor in element {
        let start = bytes.len();
        match tensor.dtype().is_plain() {
            true => append(&mut bytes, tensor.bytes()?),
            false => append(&mut bytes, &tensors::serialize(tensor)?),
        }?;
        described.tensor_metadata.push(Component {
            tensor_shape: tensors::shape_message(tensor).into(),
            tensor_size_bytes: (bytes.len() - start) as i64,
            ..Component::default()
        });
    }
    Ok(vec![wire::encode(&described, "an element")?, snappy::compress(&bytes)?])
}

fn expect_components(count: usize, dtypes: &[DType]) -> Result<()> {
    require!(count == dtypes.len(), "it has {count} components, not {}", dtypes.len())
}

fn from_block(dtypes: &[DType], described: &[u8], block: &[u8]) -> Result<Element> {
    let described: SnapshotTensorMetadata = wire::decode(described, "SnapshotTensorMetadata")?;
    expect_components(described.tensor_metadata.len(), dtypes)?;
    let bytes = snappy::decompress(block)?;
    let mut rest = &bytes[..];
    let element = dtypes.iter().zip(&described.tensor_metadata).map(|(&dtype, component)| {
        let own = take(&mut rest, component.tensor_size_bytes as u64)?;
        match dtype.is_plain() {
            true => tensors::from_bytes(dtype, &component.tensor_shape, own),
            false => tensors::parse(own),
        }
    });
    let element = element.collect::<Result<_>>()?;
    require!(rest.is_empty(), "{} bytes belong to no component", rest.len())?;
    Ok(element)
}

pub struct Reader {
    input: Input,
    layout: Layout,
    dtypes: Vec<DType>,
}

impl Reader {
    /// An element that is damaged or cut short is DataLoss.
    pub fn read(&mut self) -> Result<Option<Element>> {
        let start = self.input.position();
        let Some(records) = self.records()? else { return Ok(None) };
        self.parse(records).map(Some).map_err(|error| match error.code() {
            Code::ResourceExhausted => error,
            _ => status!(
                DataLoss,
                "the element at {start} of {} is damaged: {}",
                self.input.path().display(),
                error.message()
            ),
        })
    }

    /// Passes over an element, if there is one.
    pub fn skip(&mut self) -> Result<Option<()>> {
        Ok(self.records()?.map(drop))
    }

    /// Those of the next element.
    fn records(&mut self) -> Result<Option<Vec<Vec<u8>>>> {
        if self.input.is_at_end()? {
            return Ok(None);
        }
        let (count, read): (_, fn(&mut Input) -> _) = match self.layout {
            Layout::Messages => (1, read_after_length),
            Layout::Blocks => (2, read_after_length),
            Layout::Records => (self.dtypes.len(), tfrecord::read),
        };
        let records = (0..count).map(|_| read(&mut self.input)).collect::<Result<Option<_>>>()?;
        let path = self.input.path().display();
        records.map(Some).ok_or_else(|| status!(DataLoss, "{path} ends within an element"))
    }

    fn parse(&self, mut records: Vec<Vec<u8>>) -> Result<Element> {
        match self.layout {
            Layout::Messages => {
                let message: SnapshotRecord = decode_owned(records.remove(0))?;
                expect_components(message.tensor.len(), &self.dtypes)?;
                message.tensor.iter().map(wire::tensor_from_proto).collect()
            }
            Layout::Blocks => from_block(&self.dtypes, &records[0], &records[1]),
            Layout::Records => records
                .into_iter()
                .map(|record| wire::tensor_from_proto(&decode_owned(record)?))
                .collect(),
        }
    }
}

/// None if the file ends first.
fn read_after_length(input: &mut Input) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    input.read(8, &mut bytes)?;
    let Ok(len) = bytes[..].try_into() else { return Ok(None) };
    bytes.clear();
    Ok(input.read(u64::from_le_bytes(len), &mut bytes)?.then_some(bytes))
}
