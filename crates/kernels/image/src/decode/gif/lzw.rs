//! GIF's LZW. Like giflib, and unlike the crates for it, this goes on past a code that is not yet
//! defined, so a file with a few damaged bytes keeps its frames.

use ff_tensor::Result;

const MAX_BITS: u32 = 12;
const CODES: usize = 1 << MAX_BITS;
/// What giflib takes for the first index of an undefined code.
const STAND_IN: u8 = 2;

/// Gives `len` indices, or `None` if the codes are too few or cannot be followed.
pub fn decompress(
    bytes: impl Iterator<Item = u8>,
    code_size: u8,
    len: usize,
) -> Result<Option<Vec<u8>>> {
    let mut indices = Vec::new();
    indices.try_reserve_exact(len + CODES)?;
    let is_whole = expand(bytes, code_size.into(), len, &mut indices).is_some();
    // An animation may have very many small frames.
    indices.shrink_to_fit();
    Ok(is_whole.then_some(indices))
}

fn expand(
    mut bytes: impl Iterator<Item = u8>,
    code_size: u32,
    len: usize,
    out: &mut Vec<u8>,
) -> Option<()> {
    let clear = 1 << code_size;
    let end = clear + 1;
    // Each string is that of another code, and one more index.
    let mut strings = [(0u16, 0u8); CODES];
    let mut defined = end + 1;
    let mut previous = None;
    let mut bits = code_size + 1;
    let mut buffer = 0;
    let mut buffered = 0;
    while out.len() < len {
        while buffered < bits {
            buffer |= usize::from(bytes.next()?) << buffered;
            buffered += 8;
        }
        let code = buffer & ((1 << bits) - 1);
        buffer >>= bits;
        buffered -= bits;
        if code == end {
            return None;
        }
        if code == clear {
            (defined, previous, bits) = (end + 1, None, code_size + 1);
            continue;
        }

        let start = out.len();
        let mut link = if code < defined { code } else { previous? };
        while link > end {
            // Damage can leave a string whose start is undefined, or is itself.
            if link >= defined || out.len() - start >= CODES - 1 {
                return None;
            }
            let (prefix, last) = strings[link];
            out.push(last);
            link = prefix.into();
        }
        out.push(link as u8);
        out[start..].reverse();
        let first = if code <= defined { link as u8 } else { STAND_IN };
        if code >= defined {
            out.push(first);
        }

        if let Some(prefix) = previous.replace(code).filter(|_| defined < CODES) {
            strings[defined] = (prefix as u16, first);
            defined += 1;
        }
        if defined >= 1 << bits && bits < MAX_BITS {
            bits += 1;
        }
    }
    out.truncate(len);
    Some(())
}
