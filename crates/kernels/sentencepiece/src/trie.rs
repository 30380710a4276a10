//! A double-array trie from pieces to ids, built when a model is loaded.

use ff_kernels_common::Grow;
use ff_tensor::{Result, status, try_collect};

/// The children of a node differ in the low byte of their index, and so lie in one block.
const BLOCK: usize = 256;
/// Only the newest blocks are searched for room, which keeps building linear.
const OPEN_BLOCKS: usize = 4;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Slot {
    /// The child for a byte is at `base ^ byte`, if that slot names this one as its parent.
    base: u32,
    parent: u32,
    id: u32,
}

const VACANT: Slot = Slot { base: 0, parent: NONE, id: NONE };

/// Stands for a prefix of some key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node(u32);

pub const ROOT: Node = Node(0);

pub struct Trie {
    slots: Vec<Slot>,
}

impl Trie {
    /// No key is empty.
    pub fn new(keys: &[(&[u8], u32)]) -> Result<Trie> {
        // Most comparisons are settled by the first bytes, without following a pointer.
        let mut keys = try_collect(keys.iter().map(|&(key, id)| Ok((head(key), key, id))))?;
        keys.sort_unstable();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0].1 == pair[1].1) {
            let piece = String::from_utf8_lossy(pair[0].1);
            return Err(status!(Internal, "the SentencePiece model has {piece:?} twice"));
        }

        let mut builder = Builder::default();
        builder.add_block()?;
        builder.occupy(0, NONE);
        let mut pending = vec![(0, 0, &keys[..])];
        let (mut labels, mut groups) = (Vec::new(), Vec::new());
        while let Some((node, depth, mut below)) = pending.pop() {
            if let [(_, key, id), longer @ ..] = below
                && key.len() == depth
            {
                builder.slots[node].id = *id;
                below = longer;
            }
            if below.is_empty() {
                continue;
            }
            labels.clear();
            for group in below.chunk_by(|a, b| a.1[depth] == b.1[depth]) {
                labels.push(usize::from(group[0].1[depth]));
                groups.push(group);
            }
            let base = builder.find_base(&labels)?;
            builder.slots[node].base = base as u32;
            for (label, group) in labels.iter().zip(groups.drain(..)) {
                builder.occupy(base ^ label, node as u32);
                pending.try_push((base ^ label, depth + 1, group))?;
            }
        }
        builder.slots.shrink_to_fit();
        Ok(Trie { slots: builder.slots })
    }

    #[inline]
    pub fn child(&self, node: Node, byte: u8) -> Option<Node> {
        let index = self.slots[node.0 as usize].base ^ u32::from(byte);
        (self.slots[index as usize].parent == node.0).then_some(Node(index))
    }

    #[inline]
    pub fn descend(&self, node: Node, bytes: &[u8]) -> Option<Node> {
        bytes.iter().try_fold(node, |node, &byte| self.child(node, byte))
    }

    /// The id of the key that ends at `node`.
    #[inline]
    pub fn id(&self, node: Node) -> Option<u32> {
        Some(self.slots[node.0 as usize].id).filter(|&id| id != NONE)
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<u32> {
        self.id(self.descend(ROOT, key)?)
    }

    /// The length and id of each key that `text` starts with, shortest first.
    #[inline]
    pub fn prefixes(&self, text: &[u8]) -> impl Iterator<Item = (usize, u32)> {
        let (mut node, mut len) = (ROOT, 0);
        std::iter::from_fn(move || {
            loop {
                node = self.child(node, *text.get(len)?)?;
                len += 1;
                if let Some(id) = self.id(node) {
                    return Some((len, id));
                }
            }
        })
    }

    /// The length of the longest key that `text` starts with.
    #[inline]
    pub fn longest_prefix(&self, text: &[u8]) -> Option<usize> {
        self.prefixes(text).last().map(|(len, _)| len)
    }
}

/// A number that sorts as the key's first eight bytes do.
fn head(key: &[u8]) -> u64 {
    u64::from_be_bytes(std::array::from_fn(|index| key.get(index).copied().unwrap_or(0)))
}

#[derive(Default)]
struct Builder {
    slots: Vec<Slot>,
    /// A bit for each slot.
    vacancies: Vec<u64>,
}

impl Builder {
    fn add_block(&mut self) -> Result<()> {
        let len = self.slots.len() + BLOCK;
        if len > NONE as usize {
            return Err(status!(ResourceExhausted, "the SentencePiece vocabulary is too large"));
        }
        self.slots.try_resize(len, VACANT)?;
        self.vacancies.try_resize(len / 64, u64::MAX)
    }

    fn occupy(&mut self, slot: usize, parent: u32) {
        self.vacancies[slot / 64] &= !(1 << (slot % 64));
        self.slots[slot].parent = parent;
    }

    /// A base at which the slot for each label is vacant.
    fn find_base(&mut self, labels: &[usize]) -> Result<usize> {
        let is_vacant = |slot: usize| self.vacancies[slot / 64] >> (slot % 64) & 1 == 1;
        let end = self.slots.len();
        for word in end.saturating_sub(OPEN_BLOCKS * BLOCK) / 64..end / 64 {
            let mut bits = self.vacancies[word];
            while bits != 0 {
                let base = (word * 64 + bits.trailing_zeros() as usize) ^ labels[0];
                if labels[1..].iter().all(|label| is_vacant(base ^ label)) {
                    return Ok(base);
                }
                bits &= bits - 1;
            }
        }
        self.add_block()?;
        Ok(end)
    }
}
