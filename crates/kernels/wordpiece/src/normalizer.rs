//! BERT's normalisation, as a trie from each character that changes to its replacement.

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::double_array::DoubleArray;
use ff_kernels_common::flatbuffer::{Table, damaged};
use ff_kernels_common::ragged::Ragged;
use ff_kernels_common::text::Text;
use ff_tensor::{DType, Result, TString, Tensor};

use crate::SAMPLES;
use crate::batch::{batch_size, runs, text_vector};
use crate::characters::character_at;

pub const KERNELS: &[KernelDef] = &[KernelDef::new("FastBertNormalize", shape, build)];

// The fields of the FlatBuffer table `FastBertNormalizerModel`.
const TRIE_ARRAY: usize = 1;
const DATA_FOR_CODEPOINT_ZERO: usize = 2;
const NORMALIZED_STRING_POOL: usize = 3;

/// Below this bit, a value has the replacement's place in the pool and then its length.
const IS_REPLACED: u32 = 1 << 30;
const LENGTH_BITS: u32 = 6;

fn shape(c: &mut ShapeCtx) -> Result<()> {
    let texts = batch_size(c)?;
    c.set_output(0, [texts])?;
    c.set_output(1, [None])?;
    c.set_output(2, [texts.map(|texts| texts + 1)])
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let gets_offsets: bool = node.attrs.get("get_offsets")?;
    kernel(move |cx| compute(cx, gets_offsets))
}

fn compute(cx: &mut KernelCtx, gets_offsets: bool) -> Result<()> {
    let model = Model::read(cx.input(1).data()?)?;
    let texts = text_vector(cx.input(0))?;
    let mut normalized = Tensor::alloc(DType::String, &[texts.len()])?;
    let runs = runs(cx.pool(), texts)?;
    let mut offsets: Ragged<u32> =
        runs.build_beside(normalized.data_mut()?, |run, out, rows| {
            let mut scratch = Text::default();
            for (text, to) in texts[run].iter().zip(out) {
                *to =
                    model.normalize(text, &mut scratch, gets_offsets.then_some(&mut rows.items))?;
                rows.end_row()?;
            }
            Ok(())
        })?;
    let splits = offsets.row_splits(DType::I64)?;
    let outputs = [normalized, offsets.column(|&offset| Ok(i64::from(offset)))?, splits];
    cx.set_outputs(outputs)
}

struct Model<'a> {
    trie: DoubleArray<'a>,
    /// The value for U+0000, which cannot be a key.
    zero: u32,
    pool: &'a [u8],
}

impl<'a> Model<'a> {
    fn read(bytes: &'a [u8]) -> Result<Model<'a>> {
        let table = Table::root(bytes)?;
        Ok(Model {
            trie: DoubleArray::new(table.vector(TRIE_ARRAY)?)?,
            zero: table.uint(DATA_FOR_CODEPOINT_ZERO)?,
            pool: table.bytes(NORMALIZED_STRING_POOL)?,
        })
    }

    #[inline]
    fn replacement(&self, character: &[u8]) -> Result<Option<&'a [u8]>> {
        let value = match character {
            [0] => self.zero,
            _ => match self.trie.descend(self.trie.root, character)? {
                Some(node) => self.trie.value(node)?.unwrap_or(0),
                None => 0,
            },
        };
        if value & IS_REPLACED == 0 {
            return Ok(None);
        }
        let start = ((value % IS_REPLACED) >> LENGTH_BITS) as usize;
        let len = (value % (1 << LENGTH_BITS)) as usize;
        let bytes = self.pool.get(start..start + len);
        bytes.map(Some).ok_or_else(|| damaged("a replacement lies outside its pool"))
    }

    /// `offsets` gains the place in `text` of each byte of the result, and then of its end.
    fn normalize(
        &self,
        text: &[u8],
        scratch: &mut Text,
        mut offsets: Option<&mut Vec<u32>>,
    ) -> Result<TString> {
        scratch.clear();
        let (mut copied, mut at) = (0, 0);
        while at < text.len() {
            let character = character_at(text, at);
            if let Some(replacement) = self.replacement(character)? {
                scratch.push(&text[copied..at])?;
                scratch.push(replacement)?;
                if let Some(offsets) = &mut offsets {
                    offsets.try_reserve(at - copied + replacement.len())?;
                    offsets.extend(copied as u32..at as u32);
                    offsets.resize(offsets.len() + replacement.len(), at as u32);
                }
                copied = at + character.len();
            }
            at += character.len();
        }
        if let Some(offsets) = offsets {
            offsets.try_reserve(at - copied + 1)?;
            offsets.extend(copied as u32..at as u32 + 1);
        }
        if copied == 0 {
            return TString::new(text);
        }
        scratch.push(&text[copied..])?;
        TString::new(scratch.as_bytes())
    }
}

/// For fuzzing: whether `bytes` work as the model of `FastBertNormalize`.
pub fn accepts_bert_normalizers(bytes: &[u8]) -> bool {
    let normalize =
        |text| Model::read(bytes)?.normalize(text, &mut Text::default(), Some(&mut Vec::new()));
    SAMPLES.iter().all(|text| normalize(text).is_ok())
}
