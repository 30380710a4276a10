//! The variable-length integers that checkpoints and packed strings share with protocol buffers.

/// Reads one from the front of `input`; None if it is cut short or too long.
pub fn take(input: &mut &[u8]) -> Option<u64> {
    buffa::encoding::decode_varint(input).ok()
}

pub fn put(output: &mut Vec<u8>, value: u64) {
    buffa::encoding::encode_varint(value, output);
}
