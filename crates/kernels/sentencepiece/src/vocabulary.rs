//! A model's pieces, by id and by text.

use ff_kernels_common::Grow;
use ff_tensor::{Result, Status, status, try_collect};

use crate::schema::{Kind, Piece};
use crate::text::MAX_PIECE_BYTES;
use crate::trie::Trie;

/// One piece of a normalised string. It starts where the one before it ends.
#[derive(Clone, Copy)]
pub struct Span {
    pub id: u32,
    pub end: u32,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub score: f32,
    pub kind: Kind,
}

pub struct Vocabulary {
    entries: Vec<Entry>,
    texts: Vec<u8>,
    /// Where each piece starts in `texts`, and then the end.
    bounds: Vec<usize>,
    /// The pieces that text can be split into: normal, user-defined and unused ones.
    pub matchable: Trie,
    /// The others. One hides a matchable piece of the same text from [`Vocabulary::id_of`].
    pub reserved: Trie,
    pub unknown: u32,
    /// The id for each byte, if the model falls back on bytes.
    pub byte_ids: Option<Vec<u32>>,
}

fn damaged(problem: impl std::fmt::Display) -> Status {
    status!(Internal, "the SentencePiece model {problem}")
}

/// A trie of the pieces of those kinds.
pub fn index(pieces: &[Piece], kinds: &[Kind]) -> Result<Trie> {
    let mut keys = Vec::new();
    for (piece, id) in pieces.iter().zip(0..).filter(|(piece, _)| kinds.contains(&piece.kind)) {
        keys.try_push((piece.text, id))?;
    }
    Trie::new(&keys)
}

/// The byte that a piece such as `<0x0A>` stands for.
pub fn byte_of(piece: &[u8]) -> Option<u8> {
    let digit = |digit: &u8| b"0123456789ABCDEF".iter().position(|known| known == digit);
    let [b'<', b'0', b'x', high, low, b'>'] = piece else { return None };
    Some((digit(high)? * 16 + digit(low)?) as u8)
}

impl Vocabulary {
    pub fn new(pieces: &[Piece], byte_fallback: bool) -> Result<Vocabulary> {
        if i32::try_from(pieces.len()).is_err() {
            return Err(damaged("has more pieces than an int32 can count"));
        }
        let (mut texts, mut bounds) = (Vec::new(), vec![0]);
        let (mut unknown, mut byte_ids) = (None, [None; 256]);
        for (piece, id) in pieces.iter().zip(0..) {
            let len = piece.text.len();
            if !(1..=MAX_PIECE_BYTES).contains(&len) {
                return Err(damaged(format_args!(
                    "has {len} bytes in piece {id}, where 1 to {MAX_PIECE_BYTES} are allowed"
                )));
            }
            if piece.kind == Kind::Unknown && unknown.replace(id).is_some() {
                return Err(damaged("has two unknown pieces"));
            }
            if piece.kind == Kind::Byte {
                if !byte_fallback {
                    return Err(damaged("has byte pieces, but no byte fallback"));
                }
                let byte = byte_of(piece.text)
                    .ok_or_else(|| damaged(format_args!("names no byte in byte piece {id}")))?;
                byte_ids[usize::from(byte)] = Some(id);
            }
            texts.try_extend(piece.text)?;
            bounds.try_push(texts.len())?;
        }
        let byte_ids: Option<Vec<u32>> = byte_ids.into_iter().collect();
        if byte_fallback && byte_ids.is_none() {
            return Err(damaged("has byte fallback, but lacks a piece for some byte"));
        }
        let entry = |&Piece { score, kind, .. }| Ok(Entry { score, kind });
        Ok(Vocabulary {
            unknown: unknown.ok_or_else(|| damaged("has no unknown piece"))?,
            entries: try_collect(pieces.iter().map(entry))?,
            texts,
            bounds,
            matchable: index(pieces, &[Kind::Normal, Kind::UserDefined, Kind::Unused])?,
            reserved: index(pieces, &[Kind::Unknown, Kind::Control, Kind::Byte])?,
            byte_ids,
        })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Checks an id that a caller gave.
    #[inline]
    pub fn checked_id(&self, id: i32) -> Result<u32> {
        let len = self.len();
        (u32::try_from(id).ok().filter(|&id| (id as usize) < len))
            .ok_or_else(|| status!(OutOfRange, "id {id} is not in the vocabulary of {len} pieces"))
    }

    #[inline]
    pub fn entry(&self, id: u32) -> Entry {
        self.entries[id as usize]
    }

    #[inline]
    pub fn piece(&self, id: u32) -> &[u8] {
        &self.texts[self.bounds[id as usize]..self.bounds[id as usize + 1]]
    }

    #[inline]
    pub fn id_of(&self, piece: &[u8]) -> u32 {
        self.reserved.get(piece).or_else(|| self.matchable.get(piece)).unwrap_or(self.unknown)
    }
}
