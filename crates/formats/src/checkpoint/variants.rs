//! The stored form of a variant tensor: for each element, the length of its message, the message,
//! and the checksum so far.

use crc32c::crc32c_append;
use ff_framework::wire;
use ff_proto::varint;
use ff_tensor::{Object, Result};

use super::masked;

const MESSAGE: &str = "VariantTensorDataProto";

/// The checksum that is stored after a message, and the entry's checksum up to the end of that.
fn checksums(crc: u32, message: &[u8]) -> ([u8; 4], u32) {
    let crc = crc32c_append(crc32c_append(crc, &(message.len() as u64).to_le_bytes()), message);
    let stored = masked(crc).to_le_bytes();
    (stored, crc32c_append(crc, &stored))
}

/// The stored bytes, and the entry's checksum.
pub(super) fn pack(variants: &[Object]) -> Result<(Vec<u8>, u32)> {
    let mut bytes = Vec::new();
    let mut crc = 0;
    for variant in variants {
        let message = wire::encode(&wire::variant_to_proto(variant)?, MESSAGE)?;
        let stored;
        (stored, crc) = checksums(crc, &message);
        varint::put(&mut bytes, message.len() as u64);
        bytes.try_reserve(message.len() + stored.len())?;
        bytes.extend(message);
        bytes.extend(stored);
    }
    Ok((bytes, crc))
}

/// Fills `variants` and returns the entry's checksum, or None if `stored` is damaged.
pub(super) fn unpack(mut stored: &[u8], variants: &mut [Object]) -> Result<Option<u32>> {
    let mut crc = 0;
    for variant in variants {
        let message = varint::take(&mut stored)
            .and_then(|length| stored.split_off(..usize::try_from(length).ok()?));
        let Some(message) = message else { return Ok(None) };
        let expected;
        (expected, crc) = checksums(crc, message);
        if stored.split_off(..expected.len()) != Some(&expected) {
            return Ok(None);
        }
        *variant = wire::variant_from_proto(&wire::decode(message, MESSAGE)?)?;
    }
    Ok(Some(crc))
}
