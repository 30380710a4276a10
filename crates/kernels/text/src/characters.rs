//! Ops on the bytes or characters of each string: case, length, trimming and substrings.

use ff_framework::{Kernel, KernelDef, NodeInfo, ShapeCtx, kernel, shapes};
use ff_kernels_common::text::utf8::is_continuation;
use ff_tensor::{Dims, Result, TString, broadcast_shapes, invalid, require, status};

use crate::elements::{generate, is_space, measure, rewriter};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("StringLength", shapes::unchanged, build_length),
    KernelDef::new("StringLower", shapes::unchanged, |node| {
        build_case(node, <[u8]>::to_ascii_lowercase, str::to_lowercase)
    }),
    KernelDef::new("StringStrip", shapes::unchanged, |_| {
        rewriter(|string, text| text.push(strip(string)))
    }),
    KernelDef::new("StringUpper", shapes::unchanged, |node| {
        build_case(node, <[u8]>::to_ascii_uppercase, str::to_uppercase)
    }),
    KernelDef::new("Substr", substring_shape, build_substring),
];

fn build_case(
    node: &NodeInfo,
    ascii: fn(&[u8]) -> Vec<u8>,
    unicode: fn(&str) -> String,
) -> Result<Box<dyn Kernel>> {
    match node.attrs.get("encoding")? {
        "" => rewriter(move |string, text| text.push(ascii(string))),
        // TensorFlow hands the text to ICU as a C string, which ends at the first zero.
        "utf-8" => rewriter(move |string, text| {
            text.push(unicode(&String::from_utf8_lossy(
                string.split(|&byte| byte == 0).next().unwrap_or_default(),
            )))
        }),
        other => Err(invalid!("only utf-8 or '' (no encoding) is supported, received {other}")),
    }
}

fn strip(string: &[u8]) -> &[u8] {
    let end = string.iter().rposition(|&byte| !is_space(byte)).map_or(0, |last| last + 1);
    &string[string.iter().position(|&byte| !is_space(byte)).unwrap_or(0)..end]
}

/// What lengths and positions count.
#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Byte,
    Character,
}

impl Unit {
    fn of(node: &NodeInfo) -> Result<Unit> {
        Ok(if node.attrs.get::<&str>("unit")? == "BYTE" { Unit::Byte } else { Unit::Character })
    }

    fn count(self, string: &[u8]) -> usize {
        match self {
            Unit::Byte => string.len(),
            Unit::Character => string.iter().filter(|&&byte| !is_continuation(byte)).count(),
        }
    }

    /// The bytes that the first `count` units take, or `None` if there are fewer.
    fn span(self, string: &[u8], count: usize) -> Option<usize> {
        match self {
            Unit::Byte => Some(count).filter(|&count| count <= string.len()),
            Unit::Character => (0..=string.len())
                .filter(|&at| at == 0 || at == string.len() || !is_continuation(string[at]))
                .nth(count),
        }
    }

    /// A negative `position` counts from the end. A negative `len` takes all the bytes left, but no
    /// characters.
    fn substring(self, string: &[u8], position: i64, len: i64) -> Option<&[u8]> {
        let skipped = match usize::try_from(position) {
            Ok(position) => position,
            Err(_) if self == Unit::Character && len < 0 => return None,
            Err(_) => self.count(string).checked_add_signed(position as isize)?,
        };
        let rest = &string[self.span(string, skipped)?..];
        let len = usize::try_from(len).unwrap_or(if self == Unit::Byte { usize::MAX } else { 0 });
        Some(&rest[..self.span(rest, len).unwrap_or(rest.len())])
    }
}

fn build_length(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let unit = Unit::of(node)?;
    kernel(move |cx| measure(cx, |string| unit.count(string) as i32))
}

fn substring_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, c.input(0).broadcast(&c.input(1).merge(c.input(2))?)?)
}

/// The element of a tensor of shape `own` that lands at `index` when it is stretched to `shape`.
fn source_index(own: &[usize], shape: &[usize], index: usize) -> usize {
    let mut source = 0;
    let mut stride = 1;
    let mut rest = index;
    for (&own, &size) in own.iter().rev().zip(shape.iter().rev()) {
        source += rest % size % own * stride;
        (stride, rest) = (stride * own, rest / size);
    }
    source
}

fn build_substring(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let unit = Unit::of(node)?;
    kernel(move |cx| {
        let own = cx.input(0).shape();
        let ranges = cx.input(1).shape();
        let other = cx.input(2).shape();
        require!(
            ranges == other,
            "pos and len should have the same shape, got: {} vs. {}",
            Dims(ranges),
            Dims(other)
        )?;
        let strings = cx.input(0).data::<TString>()?;
        let shape = broadcast_shapes(own, ranges)?;
        if shape.len() > 2 && !ranges.is_empty() && own != ranges {
            let rank = shape.len();
            return Err(status!(
                Unimplemented,
                "Substr broadcast not implemented for {rank} dimensions"
            ));
        }
        let positions = cx.input(1).to_indices()?;
        let lens = cx.input(2).to_indices()?;
        let substrings = generate(&shape, &mut |index, text| {
            let string = &strings[source_index(own, &shape, index)];
            let range = source_index(ranges, &shape, index);
            let outside = || {
                invalid!(
                    "pos {} out of range for string {string:?} at index {index}",
                    positions[range]
                )
            };
            text.push(unit.substring(string, positions[range], lens[range]).ok_or_else(outside)?)
        })?;
        cx.set_output(0, substrings)
    })
}
