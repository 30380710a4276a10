//! Messages and statuses as tonic carries them. One codec serves every method, so that tonic is
//! compiled once.

use std::sync::Arc;

use buffa::bytes::{Buf, Bytes};
use buffa::{DecodeOptions, Message};
use ff_tensor::{Code, Result, Status, invalid, status};
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

/// A status travels in a header, and peers limit the size of those.
const MAX_STATUS_BYTES: usize = 2048;

/// Any message, to be written straight into the send buffer.
pub type Outgoing = Arc<dyn Encode>;

pub trait Encode: Send + Sync {
    fn write(&self, buffer: &mut EncodeBuf) -> Result<(), buffa::EncodeError>;
}

impl<M: Message> Encode for M {
    fn write(&self, buffer: &mut EncodeBuf) -> Result<(), buffa::EncodeError> {
        buffer.reserve(self.try_encoded_len()? as usize);
        self.try_encode(buffer)
    }
}

pub fn outgoing(message: impl Message + 'static) -> Outgoing {
    Arc::new(message)
}

/// The contents of tensors stay in `bytes`.
pub fn decode<M: Message>(mut bytes: Bytes) -> Result<M> {
    // As for a graph: enough for any honest message, and too little for a flood of empty elements.
    let memory = buffa::DEFAULT_ELEMENT_MEMORY_LIMIT.saturating_add(bytes.len().saturating_mul(32));
    let options = DecodeOptions::new()
        .with_max_message_size(ff_proto::MAX_BYTES)
        .with_element_memory_limit(memory);
    let name = || std::any::type_name::<M>().rsplit("::").next().unwrap_or_default();
    options.decode(&mut bytes).map_err(|error| invalid!("Invalid {}: {error}", name()))
}

pub struct Frames;

impl Codec for Frames {
    type Encode = Outgoing;
    type Decode = Bytes;
    type Encoder = Frames;
    type Decoder = Frames;

    fn encoder(&mut self) -> Frames {
        Frames
    }

    fn decoder(&mut self) -> Frames {
        Frames
    }
}

impl Encoder for Frames {
    type Item = Outgoing;
    type Error = tonic::Status;

    fn encode(&mut self, message: Outgoing, buffer: &mut EncodeBuf) -> Result<(), tonic::Status> {
        message
            .write(buffer)
            .map_err(|_| tonic::Status::resource_exhausted("a message must be smaller than 2 GiB"))
    }
}

impl Decoder for Frames {
    type Item = Bytes;
    type Error = tonic::Status;

    fn decode(&mut self, buffer: &mut DecodeBuf) -> Result<Option<Bytes>, tonic::Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}

/// gRPC numbers its codes as TensorFlow does.
pub fn to_grpc(error: &Status) -> tonic::Status {
    let message = error.message();
    let end = (0..=MAX_STATUS_BYTES.min(message.len())).rfind(|&end| message.is_char_boundary(end));
    tonic::Status::new((error.code() as i32).into(), &message[..end.unwrap_or(0)])
}

pub fn from_grpc(error: &tonic::Status) -> Status {
    Status::new(Code::from_number(error.code().into()).unwrap_or(Code::Unknown), error.message())
}

/// The status of a message that is over the receiver's limit, as sent or once inflated, if that is
/// the error. tonic calls the first `OutOfRange`, which programs take for the end of their data,
/// and only its text tells it from that.
pub fn oversized(error: &tonic::Status) -> Option<Status> {
    let sizes = error.message().strip_prefix(match error.code() {
        tonic::Code::OutOfRange => "Error, decoded message length too large: ",
        tonic::Code::ResourceExhausted => "Error decompressing: ",
        _ => return None,
    })?;
    Some(status!(
        ResourceExhausted,
        "a message is larger than its receiver's FERROFLOW_MAX_MESSAGE_BYTES: {sizes}"
    ))
}
