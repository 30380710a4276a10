//! Applies a model's charsmap and whitespace options. The same serves as its denormaliser.

use ff_kernels_common::Grow;
use ff_kernels_common::text::utf8::first_char;
use ff_tensor::Result;

use crate::charsmap::Charsmap;
use crate::schema::{NormalizerSpec, Whitespace};
use crate::text::{REPLACEMENT_CHARACTER, SPACE_MARK, check_len};
use crate::trie::{ROOT, Trie};

#[derive(Default)]
pub struct Normalized {
    pub text: Vec<u8>,
    /// Where in the input each byte came from, and then the end. Only filled if it is asked for.
    pub origins: Vec<u32>,
}

pub struct Normalizer {
    charsmap: Vec<u8>,
    pub whitespace: Whitespace,
    dummy_is_suffix: bool,
    /// These pass through the charsmap unchanged.
    pub user_defined: Trie,
    /// The ASCII bytes that stay as they are if ASCII follows, such as letters that only a
    /// combining mark would change.
    is_plain: [bool; 256],
}

impl Normalizer {
    pub fn new(spec: &NormalizerSpec, dummy_is_suffix: bool, user_defined: Trie) -> Result<Self> {
        let patterns = Charsmap::parse(spec.charsmap)?.patterns;
        let child = |node, byte| patterns.child(node, byte).ok().flatten();
        let starts_ascii_rule = |byte| {
            child(patterns.root, byte).is_some_and(|node| {
                patterns.value(node) != Ok(None)
                    || (0..0x80).any(|next| child(node, next).is_some())
            })
        };
        let is_plain = std::array::from_fn(|byte| {
            let byte = byte as u8;
            byte.is_ascii()
                && byte != b' '
                && user_defined.child(ROOT, byte).is_none()
                && !starts_ascii_rule(byte)
        });
        let mut charsmap = Vec::new();
        charsmap.try_extend(spec.charsmap)?;
        let whitespace = spec.whitespace;
        Ok(Normalizer { charsmap, whitespace, dummy_is_suffix, user_defined, is_plain })
    }

    /// How many bytes the next step takes from `text`, and what it makes of them.
    #[inline(always)]
    fn step<'a>(&self, charsmap: Charsmap<'a>, text: &'a [u8]) -> Result<(usize, &'a [u8])> {
        if let Some(len) = self.user_defined.longest_prefix(text) {
            return Ok((len, &text[..len]));
        }
        Ok(charsmap.longest_match(text)?.unwrap_or_else(|| match first_char(text) {
            (Some(_), len) => (len, &text[..len]),
            (None, _) => (1, REPLACEMENT_CHARACTER),
        }))
    }

    /// How many bytes at the start of `text` can be copied without a look at the rules.
    #[inline]
    fn plain_len(&self, text: &[u8]) -> usize {
        let len = text.iter().take_while(|&&byte| self.is_plain[usize::from(byte)]).count();
        len.saturating_sub(text.get(len).is_some_and(|next| !next.is_ascii()).into())
    }

    pub fn normalize(&self, input: &[u8], with_origins: bool, out: &mut Normalized) -> Result<()> {
        let Normalized { text, origins } = out;
        text.clear();
        origins.clear();
        check_len(input)?;
        let charsmap = Charsmap::parse(&self.charsmap)?;
        let Whitespace { add_dummy, remove_extra, escape } = self.whitespace;
        let space = if escape { SPACE_MARK } else { b" " };
        let trace = |origins: &mut Vec<u32>, len: usize, position: usize| match with_origins {
            true => origins.try_resize(len, position as u32),
            false => Ok(()),
        };

        let mut position = 0;
        while remove_extra && position < input.len() {
            let (len, b" ") = self.step(charsmap, &input[position..])? else { break };
            position += len;
        }
        if position == input.len() {
            return Ok(());
        }
        if add_dummy && !self.dummy_is_suffix {
            text.try_extend(space)?;
            trace(origins, text.len(), position)?;
        }

        let mut skips_spaces = remove_extra;
        while position < input.len() {
            let rest = &input[position..];
            let plain = self.plain_len(rest);
            if plain > 0 {
                text.try_extend(&rest[..plain])?;
                if with_origins {
                    origins.try_reserve(plain)?;
                    origins.extend(position as u32..(position + plain) as u32);
                }
                position += plain;
                skips_spaces = false;
                continue;
            }
            let (len, mut replacement) = self.step(charsmap, rest)?;
            while skips_spaces && let [b' ', after @ ..] = replacement {
                replacement = after;
            }
            for &byte in replacement {
                match byte {
                    b' ' if escape => text.try_extend(SPACE_MARK)?,
                    _ => text.try_push(byte)?,
                }
                skips_spaces = remove_extra && byte == b' ';
            }
            check_len(text)?;
            trace(origins, text.len(), position)?;
            position += len;
        }

        while remove_extra && text.ends_with(space) {
            text.truncate(text.len() - space.len());
        }
        if let Some(&first_removed) = origins.get(text.len()) {
            position = first_removed as usize;
            origins.truncate(text.len());
        }
        if add_dummy && self.dummy_is_suffix {
            text.try_extend(space)?;
        }
        check_len(text)?;
        trace(origins, text.len() + 1, position)
    }
}
