//! Sentence fragments of tokenized text, whose positions are words.

use ff_framework::{Kernel, NodeInfo, kernel};
use ff_kernels_common::Grow;
use ff_kernels_common::ragged::Runs;
use ff_kernels_common::text::utf8::first_char;
use ff_tensor::{Result, TString, invalid, require, status, try_collect};

use super::punctuation::{Punctuation, THREE_DOTS};
use super::{
    CLOSES_BRACKET, Ending, Fragment, HAS_MORE_PUNCTUATION, IS_BRACKETED, IS_TERMINATED, Mark, bit,
    outputs,
};
use crate::tokenizers::rows::row_range;
use crate::unicode::Repair;
use crate::unicode::encoding::Encoding;

const COST_PER_WORD: usize = 16;
/// Bits of a word's properties.
const EMOTICON: i64 = 0x80;
const ACRONYM: i64 = 0x100;

pub fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    // These attributes are checked, but have no effect.
    Repair::new(node.attrs)?;
    let encoding = Encoding::named(node.attrs.get("input_encoding")?)?;
    kernel(move |cx| {
        let [count] = cx.input(3).dims("the words")?;
        let agree = cx.inputs()[1..].iter().all(|input| input.shape() == [count]);
        require!(agree, "each of the {count} words needs a start, an end and properties")?;
        let [documents] = cx.input(0).dims("the row lengths")?;
        let mut splits = vec![0];
        for (row, &len) in cx.input(0).data::<i64>()?.iter().enumerate() {
            let end =
                usize::try_from(len).map(|len| splits[row] + len).ok().filter(|&end| end <= count);
            let outside = || invalid!("a row of {len} does not fit in {count} words");
            splits.try_push(end.ok_or_else(outside)?)?;
        }
        require!(
            splits[documents] == count,
            "the rows hold {} of {count} words",
            splits[documents]
        )?;
        let (words, properties) = (cx.input(3).data::<TString>()?, cx.input(4).data::<i64>()?);
        let runs = Runs::by_rows(cx.pool(), documents, count * COST_PER_WORD);
        let rows = runs.find(&|row, fragments| {
            let marks =
                row_range(&splits, row).map(|at| mark(&words[at], properties[at], encoding));
            cut(&try_collect(marks)?, fragments)
        })?;
        cx.set_outputs(outputs(rows)?)
    })
}

fn mark(word: &[u8], properties: i64, encoding: Encoding) -> Result<Mark> {
    let punctuation = match word {
        [] => return Err(status!(Internal, "a word is empty")),
        THREE_DOTS => Punctuation::DOTS,
        _ => Punctuation::of(only_char(word, encoding)?),
    };
    let is_acronym = properties & ACRONYM != 0 && word.ends_with(b".");
    Ok(Mark { punctuation, is_emoticon: properties & EMOTICON != 0, is_acronym, len: 1 })
}

fn only_char(word: &[u8], encoding: Encoding) -> Result<Option<char>> {
    if let Encoding::Utf8 = encoding {
        let (character, len) = first_char(word);
        return Ok(character.filter(|_| len == word.len()));
    }
    let mut only = None;
    encoding.decode(word, &mut |character, at| {
        only = character.filter(|_| at == 0);
        Ok(())
    })?;
    Ok(only)
}

fn cut(marks: &[Mark], fragments: &mut Vec<Fragment>) -> Result<()> {
    let mut start = 0;
    // Whether the latest opening bracket began a fragment.
    let mut is_bracketed = false;
    while start < marks.len() {
        let Some(Ending { terminal, closing }) = Ending::find(start..marks.len(), |at| marks[at])
        else {
            return fragments.try_push(Fragment::unterminated(start..marks.len()));
        };
        if let Some(at) = marks[start..closing.end].iter().rposition(|mark| mark.punctuation.opens)
        {
            is_bracketed = at == 0;
        }
        let has_more = marks[terminal.clone()][1..].iter().any(|mark| !mark.trails_off());
        let after_pause = terminal.clone().rfind(|&at| marks[at].trails_off()).map(|at| at + 1);
        let closes = CLOSES_BRACKET | bit(is_bracketed, IS_BRACKETED);
        let fragment = Fragment {
            span: start..closing.end,
            properties: IS_TERMINATED
                | bit(has_more, HAS_MORE_PUNCTUATION)
                | bit(!closing.is_empty(), closes),
            terminal: Some(after_pause.filter(|&at| at < terminal.end).unwrap_or(terminal.start)),
        };
        fragments.try_push(fragment)?;
        start = closing.end;
    }
    Ok(())
}
