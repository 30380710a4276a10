//! Laying out what is printed. Names come from the model, so none may reach the terminal as a
//! control code.

use std::fmt;

use ferroflow::DType;
use serde_json::Value;

/// Control codes, and the characters that break or reorder a line.
fn acts_on_terminal(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

fn escape(text: &str, escaped: impl Fn(char) -> Option<String>) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match escaped(c) {
            Some(replacement) => out.push_str(&replacement),
            None => out.push(c),
        }
    }
    out
}

/// `text` on one line, with anything that a terminal would act on spelt out.
pub fn printable(text: &str) -> String {
    escape(text, |c| acts_on_terminal(c).then(|| c.escape_default().to_string()))
}

/// A message as plain words on one line. The engine's have a line for each node that failed.
pub fn one_line(message: &str) -> String {
    let parts = message.split(|c: char| c.is_whitespace() && acts_on_terminal(c));
    let parts: Vec<_> = parts.map(str::trim).filter(|part| !part.is_empty()).collect();
    parts.join(" ").replace(acts_on_terminal, "\u{fffd}")
}

/// Ops quote a user's bytes with escapes, as in `'caf\xc3\xa9'`. This gives them as text again.
pub fn unescape_quoted(message: &str) -> String {
    let (mut out, mut quote) = (Vec::new(), None);
    let mut rest = message.as_bytes();
    while let [first, ..] = *rest {
        let hex = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let (byte, len) = match (quote, rest) {
            (Some(_), [b'\\', b'n' | b'r' | b't', ..]) => (b' ', 2),
            (Some(_), [b'\\', own @ (b'\\' | b'\'' | b'"'), ..]) => (*own, 2),
            (Some(_), [b'\\', b'x', _, _, ..]) => hex(&rest[2..4]).map_or((first, 1), |b| (b, 4)),
            _ => (first, 1),
        };
        let follows_word = out.last().is_some_and(u8::is_ascii_alphanumeric);
        quote = match quote {
            Some(open) if open == first => None,
            None if matches!(first, b'\'' | b'"') && !follows_word => Some(first),
            same => same,
        };
        out.push(byte);
        rest = &rest[len..];
    }
    String::from_utf8_lossy(&out).into()
}

/// Joins lines, each made printable.
pub fn page(lines: &[String]) -> String {
    lines.iter().map(|line| printable(line.trim_end_matches(' ')) + "\n").collect()
}

/// JSON itself escapes only the ASCII control codes.
pub fn json_page(value: &Value) -> String {
    let escaped =
        |c| (c != '\n' && acts_on_terminal(c)).then(|| format!("\\u{:04x}", u32::from(c)));
    escape(&format!("{value:#}\n"), escaped)
}

/// Rows in aligned columns.
pub fn table<const N: usize>(indent: &str, rows: &[[String; N]]) -> Vec<String> {
    /// A longer cell pushes the rest of its row along, rather than widen every row.
    const WIDEST: usize = 60;
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| printable(cell))).collect();
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count().min(WIDEST)).max().unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    let cells = |row: &[String; N]| {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect()
    };
    rows.iter().map(cells).map(|row: String| format!("{indent}{row}")).collect()
}

/// Names for a message: `a, b`, or `none`.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

/// `1 line`, or `2 lines`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Prints a shape as `[2,3]`.
pub struct Dims<'a>(pub &'a [usize]);

impl fmt::Display for Dims<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "[{}]", self.0.iter().map(usize::to_string).collect::<Vec<_>>().join(","))
    }
}

/// The name that NumPy and TensorFlow for Python use.
pub fn dtype_name(dtype: DType) -> &'static str {
    match dtype {
        DType::F16 => "float16",
        DType::F32 => "float32",
        DType::F64 => "float64",
        DType::Invalid => "unknown",
        other => other.name(),
    }
}
