//! Strings compressed with zlib or gzip.

use std::io::{ErrorKind, Read};

use ff_formats::gzip::GzipReader;
use ff_framework::{Kernel, KernelDef, NodeInfo, kernel, shapes};
use ff_tensor::{DType, Result, TString, Tensor, invalid, status};
use flate2::bufread::ZlibDecoder;

use crate::excerpt;

/// The most bytes that the strings of one input may expand to, since each byte can stand for a
/// thousand.
const MAX_INFLATED_BYTES: usize = 2 << 30;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub const KERNELS: &[KernelDef] = &[KernelDef::new("DecodeCompressed", shapes::unchanged, build)];

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let is_gzip = match node.attrs.get::<&[u8]>("compression_type")? {
        b"" => return kernel(|cx| cx.set_output(0, cx.input(0).clone())),
        b"ZLIB" => false,
        b"GZIP" => true,
        other => {
            return Err(invalid!(
                "Only ZLIB, GZIP or NONE are supported compressions, not '{}'",
                excerpt(other)
            ));
        }
    };
    kernel(move |cx| cx.set_output(0, inflate_all(cx.input(0), is_gzip, MAX_INFLATED_BYTES)?))
}

/// As in TensorFlow, a stream that is cut short gives what it has.
pub fn inflate_all(input: &Tensor, is_gzip: bool, limit: usize) -> Result<Tensor> {
    let mut out = Tensor::alloc(DType::String, input.shape())?;
    let mut bytes = Vec::new();
    let mut room = limit;
    for (out, string) in out.data_mut()?.iter_mut().zip(input.data::<TString>()?) {
        if is_gzip && string.first_chunk().is_some_and(|magic| *magic != GZIP_MAGIC) {
            return Err(status!(DataLoss, "inflate() failed: incorrect header check"));
        }
        let decoder: Box<dyn Read> = if is_gzip {
            Box::new(GzipReader::new(&string[..]))
        } else {
            Box::new(ZlibDecoder::new(&string[..]))
        };
        bytes.clear();
        match decoder.take(room as u64 + 1).read_to_end(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                return Err(status!(ResourceExhausted, "{error}"));
            }
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => {
                return Err(status!(DataLoss, "inflate() failed: {error}"));
            }
            _ => {}
        }
        let too_large =
            || status!(ResourceExhausted, "the strings expand to more than {limit} bytes");
        room = room.checked_sub(bytes.len()).ok_or_else(too_large)?;
        *out = TString::new(&bytes)?;
    }
    Ok(out)
}
