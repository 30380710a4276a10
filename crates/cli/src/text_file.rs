//! Text files, as editors and shells save them.

use encoding_rs::{DecoderResult, UTF_8};
use ferroflow::Result;

use crate::error::{invalid, require};

/// UTF-8, or UTF-16 with its byte-order mark. Every line of the result ends in `\n` alone.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let mut decoder = UTF_8.new_decoder();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut out = Vec::new();
    out.try_reserve(room.unwrap_or(usize::MAX))?;
    out.resize(out.capacity(), 0);
    let (outcome, _, len) = decoder.decode_to_utf8_without_replacement(bytes, &mut out, true);
    let text = String::from_utf8_lossy(&out[..len]).replace("\r\n", "\n").replace('\r', "\n");
    require!(!text.contains('\0'), "it has zero bytes, so it is not text; save it as UTF-8")?;
    match outcome {
        DecoderResult::InputEmpty => Ok(text),
        _ => Err(invalid!(
            "line {} is not valid {}; save the file as UTF-8",
            text.split('\n').count(),
            decoder.encoding().name()
        )),
    }
}

/// Without the spaces at their ends, or the blank lines at the end. Other blank lines are kept, so
/// that results go by line number.
pub fn lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().map(|line| line.trim_end_matches(' ')).collect();
    while lines.pop_if(|line| line.trim().is_empty()).is_some() {}
    lines
}
