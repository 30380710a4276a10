//! Double-array tries in the layout of darts-clone, which are read in place with every link
//! checked.

use ff_tensor::{Result, Status};

use crate::flatbuffer::{Word, damaged};

/// Marks a unit that holds a value. It counts as part of the label, so that no byte leads to one.
const IS_VALUE: u32 = 1 << 31;
const LABEL: u32 = IS_VALUE | 0xff;
const HAS_VALUE: u32 = 1 << 8;
/// The offset counts blocks of 256 units.
const IS_FAR: u32 = 1 << 9;
const OFFSET_SHIFT: u32 = 10;

pub const ROOT: u32 = 0;

/// A link that points outside the trie. It costs nothing to make, since to some readers it only
/// means that there is no match.
#[derive(PartialEq)]
pub struct BrokenLink;

impl From<BrokenLink> for Status {
    #[cold]
    fn from(_: BrokenLink) -> Status {
        damaged("a link points outside the trie")
    }
}

#[derive(Clone, Copy, Default)]
pub struct Node {
    pub index: u32,
    unit: u32,
}

impl Node {
    /// The index of the node's value, and when combined with a byte, of its child.
    #[inline]
    fn base(self) -> u32 {
        let offset = self.unit >> OFFSET_SHIFT;
        self.index ^ if self.unit & IS_FAR == 0 { offset } else { offset << 8 }
    }
}

#[derive(Clone, Copy, Default)]
pub struct DoubleArray<'a> {
    units: &'a [Word],
    pub root: Node,
}

impl<'a> DoubleArray<'a> {
    #[inline]
    pub fn new(units: &'a [Word]) -> Result<DoubleArray<'a>> {
        let root = units.first().ok_or_else(|| damaged("its trie is empty"))?;
        Ok(DoubleArray { units, root: Node { index: ROOT, unit: u32::from_le_bytes(*root) } })
    }

    #[inline]
    pub fn node(&self, index: u32) -> Result<Node, BrokenLink> {
        let unit = self.units.get(index as usize).ok_or(BrokenLink)?;
        Ok(Node { index, unit: u32::from_le_bytes(*unit) })
    }

    #[inline]
    pub fn child(&self, node: Node, byte: u8) -> Result<Option<Node>, BrokenLink> {
        let child = self.node(node.base() ^ u32::from(byte))?;
        Ok((child.unit & LABEL == u32::from(byte)).then_some(child))
    }

    #[inline]
    pub fn descend(&self, mut node: Node, path: &[u8]) -> Result<Option<Node>, BrokenLink> {
        for &byte in path {
            let Some(child) = self.child(node, byte)? else { return Ok(None) };
            node = child;
        }
        Ok(Some(node))
    }

    /// The value of the key that ends at `node`, if one does.
    #[inline]
    pub fn value(&self, node: Node) -> Result<Option<u32>, BrokenLink> {
        if node.unit & HAS_VALUE == 0 {
            return Ok(None);
        }
        Ok(Some(self.node(node.base())?.unit & !IS_VALUE))
    }
}
