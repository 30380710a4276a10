//! Sentence fragments of UTF-8 text, whose positions are bytes.

use ff_framework::KernelCtx;
use ff_kernels_common::Grow;
use ff_kernels_common::ragged::Runs;
use ff_kernels_common::text::utf8::first_char;
use ff_tensor::{Result, TString};

use super::punctuation::{Punctuation, THREE_DOTS, emoticon_len};
use super::{
    CLOSES_BRACKET, Ending, Fragment, HAS_MORE_PUNCTUATION, IS_TERMINATED, Mark, bit, outputs,
};

const COST_PER_BYTE: usize = 16;

pub fn fragments(cx: &mut KernelCtx) -> Result<()> {
    cx.input(0).dims::<1>("the documents")?;
    let documents = cx.input(0).data::<TString>()?;
    let rows = Runs::by_bytes(cx.pool(), documents, COST_PER_BYTE).find(&|row, fragments| {
        let text = documents[row].as_bytes();
        let mut at = 0;
        while at < text.len() {
            // TensorFlow Text skips only the first byte of a space.
            if first_char(&text[at..]).0.is_some_and(char::is_whitespace) {
                at += 1;
                continue;
            }
            let fragment = fragment(text, at);
            at = fragment.span.end;
            fragments.try_push(fragment)?;
        }
        Ok(())
    })?;
    cx.set_outputs(outputs(rows)?)
}

#[inline]
fn mark(text: &[u8]) -> Mark {
    let (character, len) = first_char(text);
    let (punctuation, len) = match text.starts_with(THREE_DOTS) {
        true => (Punctuation::DOTS, THREE_DOTS.len()),
        false => (Punctuation::of(character), len),
    };
    let emoticon = emoticon_len(text);
    Mark {
        punctuation,
        is_emoticon: emoticon.is_some(),
        is_acronym: false,
        len: emoticon.unwrap_or(len),
    }
}

/// As `mark`, but two or more capitals that each have a full stop are one.
#[inline]
fn mark_or_acronym(text: &[u8]) -> Mark {
    let mark = mark(text);
    let is_initial = |pair: &&[u8; 2]| matches!(pair, [b'A'..=b'Z', b'.']);
    let initials =
        if mark.is_emoticon { 0 } else { text.as_chunks().0.iter().take_while(is_initial).count() };
    if initials < 2 { mark } else { Mark { is_acronym: true, len: 2 * initials, ..mark } }
}

fn fragment(text: &[u8], start: usize) -> Fragment {
    let Some(Ending { terminal, closing }) =
        Ending::find(start..text.len(), |at| mark_or_acronym(&text[at..]))
    else {
        return Fragment::unterminated(start..text.len());
    };
    let mark = |at: usize| mark(&text[at..]);
    let step = |at: usize| Some(mark(at)).filter(Mark::trails_off).map_or(1, |mark| mark.len);
    let mut later = std::iter::successors(Some(terminal.start), |&at| {
        (at < terminal.end).then(|| at + step(at))
    })
    .skip(1)
    .take_while(|&at| at < terminal.end)
    .map(mark);
    let has_more = later.any(|mark| mark.punctuation.is_any && !mark.trails_off());
    let last_pause = (terminal.start + 1..=terminal.end).rfind(|&at| mark(at).trails_off());
    Fragment {
        span: start..closing.end,
        properties: IS_TERMINATED
            | bit(has_more, HAS_MORE_PUNCTUATION)
            | bit(!closing.is_empty(), CLOSES_BRACKET),
        terminal: Some(last_pause.filter(|&at| at < terminal.end).unwrap_or(terminal.start)),
    }
}
