//! Constant-time look-up of a property that is slow to work out.

use std::sync::OnceLock;

const BLOCK: usize = 128;
const BLOCKS: usize = (char::MAX as usize + 1) / BLOCK;

/// A value for each character, worked out a block at a time when text first needs it.
pub struct CodeTable<T> {
    blocks: Box<[OnceLock<Box<[T; BLOCK]>>]>,
    value: Box<dyn Fn(char) -> T + Send + Sync>,
}

impl<T> CodeTable<T> {
    pub fn new(value: impl Fn(char) -> T + Send + Sync + 'static) -> CodeTable<T> {
        CodeTable { blocks: (0..BLOCKS).map(|_| OnceLock::new()).collect(), value: Box::new(value) }
    }

    #[inline(always)]
    pub fn get(&self, character: char) -> &T {
        let (block, index) = (character as usize / BLOCK, character as usize % BLOCK);
        // The surrogates fill whole blocks, so each neighbour of a character is one too.
        let neighbour = move |index| char::from_u32((block * BLOCK + index) as u32);
        let fill =
            move || Box::new(std::array::from_fn(|i| (self.value)(neighbour(i).unwrap_or('\0'))));
        &self.blocks[block].get_or_init(fill)[index]
    }
}
