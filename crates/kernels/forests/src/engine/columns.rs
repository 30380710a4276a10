//! Features recoded as columns of integers, on which nearly every condition is the same test:
//! `value & mask > threshold`.

use std::collections::BTreeMap;

use ff_kernels_common::Grow;
use ff_tensor::{Result, try_vec};
use foldhash::HashMap;

use super::condition::{Condition, Membership, Projection, Tree, TreeNode};
use crate::batch::{Batch, Categorical};

/// The bits of a column that hold flags. The sign is left out, since tests compare signed values.
const FLAGS: usize = 31;
/// The cells of all tables that have a flag for each condition.
const MAX_TABLE_CELLS: usize = 1 << 24;
/// Each example fills in every column of those tables, which for single values pays only
/// while they are few.
const TABLE_COLUMNS_PER_TREE: usize = 4;

const IS_MISSING: i32 = 1;
const IS_NONZERO: i32 = 2;
const ROUNDS_TO_ONE: i32 = 4;

#[derive(Clone, Copy)]
pub struct Test {
    /// Or, from `IRREGULAR` up, a place in `Columns::irregular`.
    pub column: u32,
    pub mask: i32,
    pub threshold: i32,
}

pub const IRREGULAR: u32 = 1 << 31;

/// A condition that is no test of a column.
pub enum Irregular {
    In(Membership),
    Oblique(Projection),
}

/// How a column is made from one number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Coding {
    /// In the order of the numbers, with a missing one above or below them all.
    Ordered {
        missing_is_high: bool,
    },
    /// The bits of the number, or of its replacement.
    Bits {
        if_missing: u32,
    },
    Boolean,
}

/// Columns of flags for one categorical feature: a flag for each category if they are few, and
/// otherwise for each condition.
struct Table {
    feature: Categorical,
    first_column: usize,
    width: usize,
    /// A row for the missing value, then one for each category.
    rows: Vec<i32>,
}

#[derive(Default)]
pub struct Columns {
    pub count: usize,
    tables: Vec<Table>,
    /// The columns after those of the tables.
    numbers: Vec<(usize, Coding)>,
    pub irregular: Vec<Irregular>,
}

/// Maps numbers to integers in the same order.
#[inline(always)]
fn ordered(value: f32) -> i32 {
    // The addition makes -0 equal to 0.
    let bits = (value + 0.0).to_bits() as i32;
    bits ^ ((bits >> 31) & i32::MAX)
}

/// The lanes of a block that hangs over the end of the batch repeat its last example.
#[inline(always)]
pub fn example_at(batch: &Batch, first: usize, lane: usize) -> usize {
    (first + lane).min(batch.len - 1)
}

impl Columns {
    /// Recodes the examples from `first` on. `flags` has room for a row of any table.
    #[inline(always)]
    pub fn fill<const N: usize>(
        &self,
        batch: &Batch,
        first: usize,
        block: &mut [[i32; N]],
        flags: &mut [i32],
    ) {
        let (flag_columns, number_columns) = block.split_at_mut(self.count - self.numbers.len());
        for table in &self.tables {
            let columns = &mut flag_columns[table.first_column..][..table.width];
            for lane in 0..N {
                let values = batch.values(example_at(batch, first, lane), table.feature);
                let row = table.row_for(values, flags);
                columns.iter_mut().zip(row).for_each(|(column, &flags)| column[lane] = flags);
            }
        }
        for (&(index, coding), column) in self.numbers.iter().zip(number_columns) {
            let mut values = [0.0; N];
            for (lane, value) in values.iter_mut().enumerate() {
                let example = example_at(batch, first, lane);
                *value = match coding {
                    Coding::Boolean => batch.boolean(example, index),
                    _ => batch.numerical(example, index),
                };
            }
            for (cell, value) in column.iter_mut().zip(values) {
                *cell = coding.apply(value);
            }
        }
    }

    pub fn widest_table(&self) -> usize {
        self.tables.iter().map(|table| table.width).max().unwrap_or(0)
    }
}

impl Coding {
    #[inline(always)]
    fn apply(self, value: f32) -> i32 {
        match (self, value.is_nan()) {
            (Coding::Bits { if_missing }, true) => if_missing as i32,
            (Coding::Bits { .. }, false) => value.to_bits() as i32,
            (Coding::Ordered { missing_is_high: true }, true) => i32::MAX,
            (Coding::Ordered { .. }, true) => i32::MIN,
            (Coding::Ordered { .. }, false) => ordered(value),
            (Coding::Boolean, true) => IS_MISSING,
            (Coding::Boolean, false) => {
                i32::from(value != 0.0) * IS_NONZERO + i32::from(value >= 0.5) * ROUNDS_TO_ONE
            }
        }
    }
}

impl Table {
    #[inline(always)]
    fn row_for<'a>(&'a self, values: &[i32], union: &'a mut [i32]) -> &'a [i32] {
        let row = |value| {
            &self.rows[(self.feature.category(value) + 1) as usize * self.width..][..self.width]
        };
        if let &[value] = values {
            return row(value);
        }
        let union = &mut union[..self.width];
        union.fill(0);
        for &value in values {
            union.iter_mut().zip(row(value)).for_each(|(union, flags)| *union |= flags);
        }
        union
    }
}

/// Chooses the columns for a forest, and turns its conditions into tests.
pub struct Planner {
    columns: Columns,
    numbers: HashMap<(usize, Coding), u32>,
    /// For each membership in the forest, last first: its test, if a table has its feature.
    memberships: Vec<Option<Test>>,
}

impl Planner {
    pub fn new(trees: &[Tree]) -> Result<Planner> {
        let mut by_feature = BTreeMap::<_, Vec<_>>::new();
        let mut tests = Vec::new();
        for node in trees.iter().flatten() {
            let TreeNode::Split(Condition::In(membership)) = node else { continue };
            if !membership.assumes_sorted {
                let place = (tests.len(), &**membership);
                by_feature.entry(membership.feature).or_default().try_push(place)?;
            }
            tests.try_push(None)?;
        }
        let mut columns = Columns::default();
        let mut spare_cells = MAX_TABLE_CELLS;
        let mut spare_columns = TABLE_COLUMNS_PER_TREE * trees.len();
        for (feature, memberships) in by_feature {
            let (first_column, height) = (columns.count, feature.count as usize + 1);
            let test = |column: usize, mask| {
                Some(Test { column: (first_column + column) as u32, mask, threshold: 0 })
            };
            let rows = if height <= FLAGS {
                for (at, membership) in memberships {
                    let mut mask = 0;
                    membership.for_each_category(|category| mask |= 1 << (category + 1));
                    tests[at] = test(0, mask);
                }
                (0..height).map(|row| 1 << row).collect()
            } else {
                let mut flags = HashMap::default();
                for &(_, membership) in &memberships {
                    let next = flags.len();
                    flags.entry(membership).or_insert(next);
                }
                let width = flags.len().div_ceil(FLAGS);
                if width > spare_columns && !feature.is_set || width * height > spare_cells {
                    continue;
                }
                spare_columns = spare_columns.saturating_sub(width);
                spare_cells -= width * height;
                for (at, membership) in memberships {
                    tests[at] = test(flags[membership] / FLAGS, 1 << (flags[membership] % FLAGS));
                }
                let mut rows = try_vec(0, width * height)?;
                for (membership, flag) in flags {
                    membership.for_each_category(|category| {
                        rows[(category + 1) as usize * width + flag / FLAGS] |= 1 << (flag % FLAGS);
                    });
                }
                rows
            };
            let width = rows.len() / height;
            columns.count += width;
            columns.tables.try_push(Table { feature, first_column, width, rows })?;
        }
        tests.reverse();
        Ok(Planner { columns, numbers: HashMap::default(), memberships: tests })
    }

    fn column(&mut self, index: usize, coding: Coding) -> u32 {
        *self.numbers.entry((index, coding)).or_insert_with(|| {
            self.columns.numbers.push((index, coding));
            self.columns.count += 1;
            self.columns.count as u32 - 1
        })
    }

    /// Takes the conditions in the order that the trees have them.
    pub fn test(&mut self, condition: Condition) -> Result<Test> {
        // Only a missing value that is coded as high exceeds this.
        const ABOVE_NUMBERS: i32 = i32::MAX - 1;
        let (index, coding, mask, threshold) = match condition {
            Condition::AtLeast { index, threshold, if_missing } => {
                let below = if threshold.is_nan() { ABOVE_NUMBERS } else { ordered(threshold) - 1 };
                (index, Coding::Ordered { missing_is_high: if_missing }, !0, below)
            }
            Condition::NumberIsMissing { index } => {
                (index, Coding::Ordered { missing_is_high: true }, !0, ABOVE_NUMBERS)
            }
            Condition::Boolean { index, if_missing, is_rounded } => {
                let is_true = if is_rounded { ROUNDS_TO_ONE } else { IS_NONZERO };
                (index, Coding::Boolean, is_true + i32::from(if_missing) * IS_MISSING, 0)
            }
            Condition::BooleanIsMissing { index } => (index, Coding::Boolean, IS_MISSING, 0),
            Condition::In(mut membership) => {
                if let Some(test) = self.memberships.pop().flatten() {
                    return Ok(test);
                }
                membership.densify();
                return self.irregular(Irregular::In(*membership));
            }
            Condition::Oblique(mut projection) => {
                for term in &mut projection.terms {
                    let coding = Coding::Bits { if_missing: term.replacement.to_bits() };
                    term.index = self.column(term.index as usize, coding);
                }
                return self.irregular(Irregular::Oblique(*projection));
            }
        };
        Ok(Test { column: self.column(index, coding), mask, threshold })
    }

    /// The test applies to an outcome of 0 or 1.
    fn irregular(&mut self, condition: Irregular) -> Result<Test> {
        let column = IRREGULAR + self.columns.irregular.len() as u32;
        self.columns.irregular.try_push(condition)?;
        Ok(Test { column, mask: 1, threshold: 0 })
    }

    pub fn is_irregular_membership(&self, test: Test) -> bool {
        let place = test.column.checked_sub(IRREGULAR);
        place.is_some_and(|at| matches!(self.columns.irregular[at as usize], Irregular::In(_)))
    }

    pub fn finish(mut self) -> Columns {
        // Leaves test the first column, so there has to be one.
        self.columns.count = self.columns.count.max(1);
        self.columns
    }
}
