//! Where a model's input features are in a batch, and what stands in for a missing one.

use ff_tensor::{Result, invalid, require, status, try_vec};

use crate::batch::{Categorical, Widths};
use crate::proto::{Column, DataSpec};

pub const NUMERICAL: i32 = 1;
pub const CATEGORICAL: i32 = 4;
const CATEGORICAL_SET: i32 = 5;
const BOOLEAN: i32 = 7;
const DISCRETIZED: i32 = 9;

#[derive(Clone, Copy)]
pub enum Feature<'a> {
    /// Only a discretized one has `boundaries`.
    Numerical {
        index: usize,
        mean: f64,
        boundaries: Option<&'a [f32]>,
    },
    Boolean {
        index: usize,
        majority: bool,
    },
    Categorical {
        feature: Categorical,
        most_frequent: i64,
    },
}

pub struct Features<'a> {
    by_column: Vec<Option<Feature<'a>>>,
    pub widths: Widths,
}

impl<'a> Features<'a> {
    pub fn new(spec: &'a DataSpec, inputs: &[i32]) -> Result<Features<'a>> {
        let mut by_column = try_vec(None, spec.columns.len())?;
        let mut widths = Widths::default();
        let next = |width: &mut usize| std::mem::replace(width, *width + 1);
        for &input in inputs {
            let column = column(spec, input)?;
            by_column[input as usize] = Some(match column.kind.unwrap_or(0) {
                kind @ (NUMERICAL | DISCRETIZED) => Feature::Numerical {
                    index: next(&mut widths.numerical),
                    mean: column.numerical.mean.unwrap_or(0.0),
                    boundaries: (kind == DISCRETIZED).then_some(&column.discretized.boundaries),
                },
                BOOLEAN => Feature::Boolean {
                    index: next(&mut widths.boolean),
                    majority: column.boolean.trues.unwrap_or(0)
                        >= column.boolean.falses.unwrap_or(0),
                },
                kind @ (CATEGORICAL | CATEGORICAL_SET) => {
                    let is_set = kind == CATEGORICAL_SET;
                    let index =
                        next(if is_set { &mut widths.sets } else { &mut widths.categorical });
                    Feature::Categorical {
                        feature: Categorical { is_set, index, count: category_count(column)? },
                        most_frequent: column.categorical.most_frequent.unwrap_or(0),
                    }
                }
                kind => {
                    return Err(status!(
                        Unimplemented,
                        "feature \"{}\" has column type {kind}, for which the op has no input",
                        name(column)
                    ));
                }
            });
        }
        Ok(Features { by_column, widths })
    }

    /// The numerical, boolean and categorical features by their places in their banks. Of a column
    /// that is an input twice, only the last place counts.
    pub fn banks(&self) -> [Vec<Option<Feature<'a>>>; 3] {
        let Widths { numerical, boolean, categorical, .. } = self.widths;
        let mut banks = [numerical, boolean, categorical].map(|width| vec![None; width]);
        for &input in self.by_column.iter().flatten() {
            let (bank, index) = match input {
                Feature::Numerical { index, .. } => (0, index),
                Feature::Boolean { index, .. } => (1, index),
                Feature::Categorical { feature, .. } if feature.is_set => continue,
                Feature::Categorical { feature, .. } => (2, feature.index),
            };
            banks[bank][index] = Some(input);
        }
        banks
    }

    pub fn get(&self, column: i32) -> Result<Feature<'a>> {
        let feature = usize::try_from(column).ok().and_then(|at| *self.by_column.get(at)?);
        feature.ok_or_else(|| invalid!("a node tests column {column}, which is not an input"))
    }
}

pub fn column(spec: &DataSpec, index: i32) -> Result<&Column> {
    let column = usize::try_from(index).ok().and_then(|index| spec.columns.get(index));
    column.ok_or_else(|| invalid!("there is no column {index} among {}", spec.columns.len()))
}

/// With the one for values that are out of vocabulary, which even an empty vocabulary has.
pub fn category_count(column: &Column) -> Result<u32> {
    let count = column.categorical.count.unwrap_or(0);
    let is_valid = (0..=i32::MAX.into()).contains(&count);
    require!(is_valid, "column \"{}\" has {count} categories", name(column))?;
    Ok(count.max(1) as u32)
}

fn name(column: &Column) -> impl std::fmt::Display {
    column.name.as_deref().unwrap_or_default().escape_ascii()
}
