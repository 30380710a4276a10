//! The header of a .npy file. npyz parses it as NumPy writes it today, so the other spellings that
//! NumPy reads are first put in that form.

use ferroflow::Result;
use npyz::NpyHeader;

use crate::error::{invalid, require};

pub const STRUCTURED: &str = "it holds a structured array: save each field as an array of its own";

/// Each type's code, and then its letters and names. C's `long` has 64 bits.
const SYNONYMS: [&str; 14] = [
    "b1 ? bool bool_",
    "i1 b int8 byte",
    "i2 h int16 short",
    "i4 i int32 intc",
    "i8 l q p int64 int int_ intp long longlong",
    "u1 B uint8 ubyte",
    "u2 H uint16 ushort",
    "u4 I uint32 uintc",
    "u8 L Q P uint64 uint uintp ulong ulonglong",
    "f2 e float16 half",
    "f4 f float32 single",
    "f8 d float64 float double",
    "c8 F complex64 csingle",
    "c16 D complex128 complex cdouble",
];

/// Gives the bytes after the header too.
pub fn parse(file: &[u8]) -> Result<(NpyHeader, &[u8])> {
    let (text, data) = split(file)?;
    let text = respell(&String::from_utf8_lossy(text));
    let len = (text.len() as u32).to_le_bytes();
    let respelt = [b"\x93NUMPY\x03\x00", &len[..], text.as_bytes()].concat();
    let header = NpyHeader::from_reader(&respelt[..]);
    Ok((header.map_err(|_| invalid!("its .npy header is damaged"))?, data))
}

/// Refuses what is not a .npy file, and a header that would cost its parser much time or memory.
fn split(file: &[u8]) -> Result<(&[u8], &[u8])> {
    /// NumPy's own limit.
    const MAX_HEADER_LEN: usize = 10_000;
    let (len, rest) = match file.strip_prefix(super::MAGIC) {
        Some(&[1, _, a, b, ref rest @ ..]) => (u16::from_le_bytes([a, b]).into(), rest),
        Some(&[_, _, a, b, c, d, ref rest @ ..]) => {
            (u32::from_le_bytes([a, b, c, d]) as usize, rest)
        }
        Some(rest) => (usize::MAX, rest),
        None => return Err(invalid!("it is not a .npy file: write one with numpy.save")),
    };
    let (header, data) =
        rest.split_at_checked(len).ok_or_else(|| invalid!("it is cut short inside its header"))?;
    require!(len <= MAX_HEADER_LEN, "its header has {len} bytes; the limit is {MAX_HEADER_LEN}")?;
    // A plain array's header is one dictionary with one tuple.
    require!(header.iter().filter(|byte| b"([{".contains(byte)).count() <= 3, "{STRUCTURED}")?;
    Ok((header, data))
}

fn respell(header: &str) -> String {
    let parts = header.trim().split(['\'', '"']).enumerate().map(|(index, part)| match part {
        // Outside the quotes, Python 2 wrote `3L` and `u'text'`.
        _ if index % 2 == 0 => part.strip_suffix('u').unwrap_or(part).replace('L', ""),
        "descr" | "fortran_order" | "shape" => part.into(),
        _ => respell_type(part),
    });
    parts.collect::<Vec<_>>().join("'")
}

/// A type without a byte order has the machine's, which is little-endian.
fn respell_type(text: &str) -> String {
    let order = if text.starts_with('>') { '>' } else { '<' };
    let name = text.strip_prefix(['<', '>', '=', '|']).unwrap_or(text);
    let synonyms = SYNONYMS.iter().find(|names| names.split(' ').any(|known| known == name));
    let code = synonyms.and_then(|names| names.split(' ').next()).unwrap_or(name);
    format!("{order}{code}")
}
