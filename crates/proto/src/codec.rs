//! Reading and writing whole messages, within stated limits.

use std::fmt;

use buffa::bytes::Bytes;
use buffa::text::{self, ParseError, ParseErrorKind};
use buffa::{DecodeError, DecodeOptions, EncodeError, Message};

use crate::spelling;

/// The largest binary message, which is the format's own limit.
pub const MAX_BYTES: usize = buffa::MAX_MESSAGE_BYTES as usize;

/// How deep messages may nest, in either format.
pub const MAX_NESTING: u32 = buffa::RECURSION_LIMIT;

/// Why a message could not be read or written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The input ends inside a field.
    CutShort,
    /// The binary form is, or would be, larger than [`MAX_BYTES`].
    TooLarge,
    /// There is no memory for a copy of the input.
    OutOfMemory,
    /// Any other fault of the input, in words.
    Malformed(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CutShort => f.write_str("the data ends in the middle of a field"),
            Self::TooLarge => f.write_str("a protocol buffer must be smaller than 2 GiB"),
            Self::OutOfMemory => f.write_str("out of memory"),
            Self::Malformed(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for Error {}

impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::UnexpectedEof => Self::CutShort,
            DecodeError::RecursionLimitExceeded => {
                Self::Malformed(format!("messages are nested more than {MAX_NESTING} deep"))
            }
            other => Self::Malformed(other.to_string()),
        }
    }
}

/// A message that can be read or written on its own. Call it through this crate's functions.
pub trait Proto: Sized {
    #[doc(hidden)]
    fn read_binary(options: &DecodeOptions, bytes: Bytes) -> Result<Self, DecodeError>;
    #[doc(hidden)]
    fn write_binary(&self) -> Result<Vec<u8>, EncodeError>;
    #[doc(hidden)]
    fn read_text(text: &str, element_memory: usize) -> Result<Self, ParseError>;
    #[doc(hidden)]
    fn write_text(&self) -> String;
}

macro_rules! impl_proto {
    ($($message:ty),* $(,)?) => {$(
        impl Proto for $message {
            fn read_binary(options: &DecodeOptions, mut bytes: Bytes) -> Result<Self, DecodeError> {
                options.decode(&mut bytes)
            }
            fn write_binary(&self) -> Result<Vec<u8>, EncodeError> {
                self.try_encode_to_vec()
            }
            fn read_text(text: &str, element_memory: usize) -> Result<Self, ParseError> {
                text::decode_from_str_with_element_memory_limit(text, element_memory)
            }
            fn write_text(&self) -> String {
                text::encode_to_string_pretty(self)
            }
        }
    )*};
}

impl_proto!(
    crate::ApiDef,
    crate::ApiDefs,
    crate::AssetFileDef,
    crate::AttrValue,
    crate::BundleEntryProto,
    crate::BundleHeaderProto,
    crate::CardinalityOptions,
    crate::CompressedElement,
    crate::ConfigProto,
    crate::ConvolutionDimensionNumbers,
    crate::DatasetOptions,
    crate::DotDimensionNumbers,
    crate::Event,
    crate::FullTypeDef,
    crate::FunctionDef,
    crate::FunctionDefLibrary,
    crate::GatherDimensionNumbers,
    crate::GraphDef,
    crate::KernelList,
    crate::MetaGraphDef,
    crate::NameAttrList,
    crate::NodeDef,
    crate::OpDef,
    crate::OpList,
    crate::OpSharding,
    crate::ReaderBaseState,
    crate::ResourceHandleProto,
    crate::RunMetadata,
    crate::RunOptions,
    crate::SavedModel,
    crate::SavedTensorSlices,
    crate::ScatterDimensionNumbers,
    crate::SnapshotMetadataRecord,
    crate::SnapshotRecord,
    crate::SnapshotTensorMetadata,
    crate::StatusProto,
    crate::Summary,
    crate::TensorProto,
    crate::TensorShapeProto,
    crate::VariantTensorDataProto,
    crate::VersionDef,
    crate::cpp_shape_inference_result::HandleData,
);

/// The memory that repeated fields may take. Graphs need under 20 times their encoded size, while a
/// run of empty elements would need over 100 times.
fn element_memory(input_len: usize) -> usize {
    buffa::DEFAULT_ELEMENT_MEMORY_LIMIT.saturating_add(input_len.saturating_mul(32))
}

/// Reads the binary format.
pub fn decode<M: Proto>(bytes: &[u8]) -> Result<M, Error> {
    decode_shared(copy_input(bytes)?)
}

fn copy_input(bytes: &[u8]) -> Result<Bytes, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    let mut copy = Vec::new();
    copy.try_reserve_exact(bytes.len()).map_err(|_| Error::OutOfMemory)?;
    copy.extend_from_slice(bytes);
    Ok(copy.into())
}

/// Reads the binary format without copying tensor contents, which keep `bytes` alive instead.
pub fn decode_shared<M: Proto>(bytes: Bytes) -> Result<M, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    let options = DecodeOptions::new()
        .with_recursion_limit(MAX_NESTING)
        .with_max_message_size(MAX_BYTES)
        .with_element_memory_limit(element_memory(bytes.len()));
    Ok(M::read_binary(&options, bytes)?)
}

/// Writes the binary format. Equal messages give equal bytes.
pub fn encode<M: Proto>(message: &M) -> Result<Vec<u8>, Error> {
    message.write_binary().map_err(|_| Error::TooLarge)
}

/// Reads the text format, which may start with a byte-order mark.
pub fn parse_text<M: Proto>(text: &str) -> Result<M, Error> {
    parse_text_bytes(text.as_bytes())
}

/// The same for a file's contents, whose strings and comments may hold any bytes.
pub fn parse_text_bytes<M: Proto>(bytes: &[u8]) -> Result<M, Error> {
    let bytes = spelling::without_mark(bytes);
    let text = spelling::respell(&bytes);
    M::read_text(&text, element_memory(text.len())).map_err(|error| match error.kind {
        ParseErrorKind::UnexpectedEof => Error::CutShort,
        _ => Error::Malformed(error.to_string()),
    })
}

/// Writes the text format, one field to a line.
pub fn to_text<M: Proto>(message: &M) -> String {
    message.write_text()
}
