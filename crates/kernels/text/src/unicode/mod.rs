//! Conversions between encoded text and code points.

mod charsets;
pub mod encoding;
mod legacy;
mod names;
mod script;

use encoding::Encoding;
use ff_framework::{Attrs, Kernel, KernelDef, NodeInfo, ShapeCtx, kernel, shapes};
use ff_kernels_common::Grow;
use ff_kernels_common::args::checked_splits;
use ff_tensor::{DType, Result, TString, Tensor, invalid, require};

use crate::elements::{generate, rewriter};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("UnicodeDecode", decode_shape, build_decode),
    KernelDef::new("UnicodeDecodeWithOffsets", decode_shape, build_decode),
    KernelDef::new("UnicodeEncode", encode_shape, build_encode),
    KernelDef::new("UnicodeScript", shapes::unchanged, |_| kernel(script::scripts)),
    KernelDef::new("UnicodeTranscode", shapes::unchanged, build_transcode),
];

/// What becomes of malformed input and of control characters.
pub struct Repair {
    is_strict: bool,
    /// `None` drops them.
    replacement: Option<u32>,
    replaces_controls: bool,
}

impl Repair {
    pub fn new(attrs: &Attrs) -> Result<Repair> {
        let policy: &str = attrs.get("errors")?;
        let replacement: i64 = attrs.get("replacement_char")?;
        let is_code_point = (0..=u32::from(char::MAX).into()).contains(&replacement);
        require!(
            is_code_point,
            "replacement_char {replacement} is out of the unicode codepoint range"
        )?;
        Ok(Repair {
            is_strict: policy == "strict",
            replacement: (policy != "ignore").then_some(replacement as u32),
            replaces_controls: attrs.optional("replace_control_characters")?.unwrap_or(false),
        })
    }

    fn replaces(&self, character: char) -> bool {
        self.replaces_controls && character < ' '
    }

    /// The code point to put out for a character, or for `None`, which is malformed input.
    fn apply(&self, character: Option<char>) -> Result<Option<u32>> {
        match character {
            None if self.is_strict => Err(invalid!("Invalid formatting on input string")),
            Some(character) if !self.replaces(character) => Ok(Some(character.into())),
            _ => Ok(self.replacement),
        }
    }

    /// As `apply`, for output as text, in which a surrogate cannot stand.
    fn apply_for_text(&self, character: Option<char>) -> Result<Option<char>> {
        Ok(self
            .apply(character)?
            .map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)))
    }
}

fn decode_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, [c.input(0).element_count().map(|count| count + 1)])?;
    (1..c.output_count()).try_for_each(|output| c.set_output(output, [None]))
}

fn build_decode(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let encoding = Encoding::named(node.attrs.get("input_encoding")?)?;
    let repair = Repair::new(node.attrs)?;
    let splits_type: DType = node.attrs.get("Tsplits")?;
    kernel(move |cx| {
        let mut splits = vec![0];
        let mut codes = Vec::new();
        let mut offsets = Vec::new();
        for string in cx.input(0).data::<TString>()? {
            encoding.decode(string, &mut |character, offset| {
                let Some(code) = repair.apply(character)? else { return Ok(()) };
                codes.try_push(code as i32)?;
                offsets.try_push(offset as i64)
            })?;
            splits.push(codes.len() as i64);
        }
        cx.set_outputs([
            Tensor::from_indices(splits_type, &[splits.len()], &splits)?,
            Tensor::vector(&codes)?,
        ])?;
        if cx.output_count() > 2 { cx.set_output(2, Tensor::vector(&offsets)?) } else { Ok(()) }
    })
}

fn encode_shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(1)?;
    let [splits] = c.input(1).expect_rank()?;
    c.set_output(0, [splits.and_then(|splits| splits.checked_sub(1))])
}

/// The character, unless Unicode reserves the code point for use inside programs.
fn interchangeable(code: u32) -> Option<char> {
    char::from_u32(code).filter(|_| !(0xfdd0..=0xfdef).contains(&code) && code & 0xfffe != 0xfffe)
}

fn build_encode(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let encoding = Encoding::named(node.attrs.get("output_encoding")?)?;
    let repair = Repair::new(node.attrs)?;
    kernel(move |cx| {
        let [len] = cx.input(0).dims("input_values")?;
        let codes = cx.input(0).data::<i32>()?;
        let splits = checked_splits(cx.input(1), len)?;
        let strings = generate(&[splits.len() - 1], &mut |row, text| {
            codes[splits[row]..splits[row + 1]].iter().try_for_each(|&code| {
                let invalid_code = |_| {
                    invalid!("Code point {code} is out of range for Unicode, or a noncharacter")
                };
                let character =
                    repair.apply_for_text(interchangeable(code as u32)).map_err(invalid_code)?;
                character.map_or(Ok(()), |character| encoding.encode(character, text))
            })
        })?;
        cx.set_output(0, strings)
    })
}

fn build_transcode(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let from = Encoding::named(node.attrs.get("input_encoding")?)?;
    let to = Encoding::named(node.attrs.get("output_encoding")?)?;
    let repair = Repair::new(node.attrs)?;
    rewriter(move |string, text| {
        from.decode(string, &mut |character, _| {
            // Only here does a control character that is to be replaced count as malformed.
            let character = character.filter(|&character| !repair.replaces(character));
            repair.apply_for_text(character)?.map_or(Ok(()), |character| to.encode(character, text))
        })
    })
}
