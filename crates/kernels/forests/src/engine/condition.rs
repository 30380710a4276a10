//! The trees that an engine is built from.

use crate::batch::{Categorical, MISSING};

/// The most categories for which a list is worth turning into a bitmap.
const MAX_DENSE: u32 = 1 << 12;

/// In preorder, with a split's negative subtree before its positive one. Leaves are numbered in
/// the same order.
pub type Tree = Vec<TreeNode>;

pub enum TreeNode {
    Leaf,
    Split(Condition),
}

/// An `index` is a feature's place in its bank.
pub enum Condition {
    AtLeast {
        index: usize,
        threshold: f32,
        if_missing: bool,
    },
    NumberIsMissing {
        index: usize,
    },
    /// A value is true from 0.5 up if it `is_rounded`, and otherwise unless it is zero.
    Boolean {
        index: usize,
        if_missing: bool,
        is_rounded: bool,
    },
    BooleanIsMissing {
        index: usize,
    },
    In(Box<Membership>),
    Oblique(Box<Projection>),
}

#[derive(PartialEq, Eq, Hash)]
pub enum Categories {
    /// Sorted.
    List(Box<[i32]>),
    Bitmap(Box<[u8]>),
}

impl Categories {
    #[inline]
    pub fn contains(&self, category: i64) -> bool {
        match self {
            Categories::List(list) => {
                list.binary_search_by_key(&category, |&own| own.into()).is_ok()
            }
            Categories::Bitmap(bits) => {
                let at = category as usize;
                bits.get(at / 8).is_some_and(|byte| byte >> (at % 8) & 1 != 0)
            }
        }
    }

    pub fn is_empty_list(&self) -> bool {
        matches!(self, Categories::List(list) if list.is_empty())
    }
}

/// Holds if the feature's value, or any item of a set, is among the categories.
#[derive(PartialEq, Eq, Hash)]
pub struct Membership {
    pub feature: Categorical,
    pub categories: Categories,
    pub if_missing: bool,
    /// YDF's slow engine merges a set with a list, and so passes over each item that is smaller
    /// than an earlier one.
    pub assumes_sorted: bool,
}

impl Membership {
    #[inline]
    pub fn holds(&self, values: &[i32]) -> bool {
        let mut least = MISSING;
        values.iter().any(|&value| match self.feature.category(value) {
            category if category < least => false,
            MISSING => self.if_missing,
            category => {
                least = if self.assumes_sorted { category } else { least };
                self.categories.contains(category.into())
            }
        })
    }

    /// Turns a list into a bitmap, which is quicker to search, unless that would be large.
    pub fn densify(&mut self) {
        if let (Categories::List(list), ..=MAX_DENSE) = (&self.categories, self.feature.count) {
            let mut bits = vec![0; self.feature.count.div_ceil(8) as usize];
            list.iter().for_each(|&category| bits[category as usize / 8] |= 1 << (category % 8));
            self.categories = Categories::Bitmap(bits.into());
        }
    }

    /// Calls `visit` with each category for which this holds.
    pub fn for_each_category(&self, mut visit: impl FnMut(i32)) {
        if self.if_missing {
            visit(MISSING);
        }
        match &self.categories {
            Categories::List(list) => list.iter().copied().for_each(visit),
            bitmap => (0..self.feature.count as i32)
                .filter(|&category| bitmap.contains(category.into()))
                .for_each(visit),
        }
    }
}

/// Holds if a weighted sum of features reaches the threshold.
pub struct Projection {
    pub terms: Vec<Term>,
    pub threshold: f32,
    /// The outcome if a missing value has no replacement.
    pub if_missing: bool,
}

pub struct Term {
    /// The feature's place in its bank, until the engine puts its column here.
    pub index: u32,
    pub weight: f32,
    /// For a missing value. NaN if there is none.
    pub replacement: f32,
}

impl Projection {
    /// Whether this holds for each example. `column` gives the bits of a term's values, with
    /// missing ones already replaced.
    #[inline(always)]
    pub fn outcomes<const N: usize>(&self, column: impl Fn(usize) -> [i32; N]) -> [bool; N] {
        let mut sums = [0.0; N];
        for term in &self.terms {
            let bits = column(term.index as usize);
            for lane in 0..N {
                sums[lane] += term.weight * f32::from_bits(bits[lane] as u32);
            }
        }
        let mut outcomes = [false; N];
        for lane in 0..N {
            outcomes[lane] = sums[lane] >= self.threshold;
        }
        // A sum can also be NaN because infinities cancel, so this looks at the values.
        for term in self.terms.iter().take_while(|_| self.if_missing) {
            let bits = column(term.index as usize);
            for lane in 0..N {
                outcomes[lane] |= f32::from_bits(bits[lane] as u32).is_nan();
            }
        }
        outcomes
    }
}
