//! Trees as their files give them, checked against the features.

use ff_kernels_common::Grow;
use ff_tensor::{ColdSort, Result, invalid, require};

use super::features::{Feature, Features};
use super::files::NodeReader;
use crate::engine::{Categories, Condition, Membership, Projection, Term, Tree, TreeNode};
use crate::proto;

/// Of a whole model.
const MAX_NODES: usize = 1 << 27;

/// Which of YDF's engines TensorFlow would run a model on. They differ in where they send missing
/// values, and in how they round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Follows each node's own rule for missing values.
    Slow,
    /// Replaces missing values before it looks at the trees.
    Fast,
    /// The same, for boosted trees that are small and simple.
    QuickScorer,
}

/// What YDF chooses an engine by. It does not compare missing values below an oblique split.
#[derive(Default)]
pub struct Survey {
    /// Some node sends a missing number elsewhere than the mean would go.
    pub departs_from_mean: bool,
    /// The same for a missing category or boolean, and the most frequent one.
    pub departs_from_mode: bool,
    pub has_oblique_or_missing_test: bool,
    pub tests_sets: bool,
    pub most_leaves: usize,
}

pub struct Forest {
    /// In the slow dialect.
    pub trees: Vec<Tree>,
    pub survey: Survey,
}

/// Reads `count` trees, and hands each leaf with its depth to `on_leaf`.
pub fn read(
    nodes: &mut NodeReader,
    count: i64,
    features: &Features,
    on_leaf: &mut dyn FnMut(&proto::Node, usize) -> Result<()>,
) -> Result<Forest> {
    let (mut trees, mut survey, mut total) = (Vec::new(), Survey::default(), 0);
    // For each subtree that is still to come: its depth, and whether an oblique split is above it.
    let mut pending = Vec::new();
    for _ in 0..count {
        let mut tree = Tree::new();
        pending.push((0, false));
        while let Some((depth, is_below_oblique)) = pending.pop() {
            total += 1;
            require!(total <= MAX_NODES, "the model has more than {MAX_NODES} nodes")?;
            let mut node = nodes.read()?;
            let Some(split) = node.split.take() else {
                on_leaf(&node, depth)?;
                tree.try_push(TreeNode::Leaf)?;
                continue;
            };
            let feature = features.get(split.column.unwrap_or(0))?;
            let tests_missing = split.condition.is_missing.is_some();
            let condition = condition(split, feature, features)?;
            let is_oblique = matches!(condition, Condition::Oblique(_));
            survey.has_oblique_or_missing_test |= is_oblique || tests_missing;
            survey.tests_sets |=
                matches!(feature, Feature::Categorical { feature, .. } if feature.is_set);
            if !is_below_oblique && !tests_missing {
                survey.compare_with_imputation(&condition, feature);
            }
            tree.try_push(TreeNode::Split(condition))?;
            pending.try_reserve(2)?;
            pending.extend([(depth + 1, is_below_oblique || is_oblique); 2]);
        }
        survey.most_leaves = survey.most_leaves.max(tree.len().div_ceil(2));
        tree.shrink_to_fit();
        trees.try_push(tree)?;
    }
    Ok(Forest { trees, survey })
}

impl Survey {
    fn compare_with_imputation(&mut self, condition: &Condition, feature: Feature) {
        match (condition, feature) {
            (
                &Condition::AtLeast { threshold, if_missing, .. },
                Feature::Numerical { mean, boundaries, .. },
            ) => {
                let mean = if boundaries.is_some() { mean } else { f64::from(mean as f32) };
                self.departs_from_mean |= (mean >= threshold.into()) != if_missing;
            }
            (&Condition::Boolean { if_missing, .. }, Feature::Boolean { majority, .. }) => {
                self.departs_from_mode |= majority != if_missing;
            }
            (Condition::In(test), Feature::Categorical { feature, most_frequent }) => {
                self.departs_from_mode |=
                    !feature.is_set && test.categories.contains(most_frequent) != test.if_missing;
            }
            _ => {}
        }
    }
}

fn condition(mut split: proto::Split, feature: Feature, features: &Features) -> Result<Condition> {
    let (column, if_missing) = (split.column.unwrap_or(0), split.if_missing.unwrap_or(false));
    let mut given = split.condition.take().unwrap_or_default();
    let mismatch = || invalid!("a node's condition does not suit the type of column {column}");
    let tests_missing = given.is_missing.is_some();
    Ok(match feature {
        Feature::Numerical { index, .. } if tests_missing => Condition::NumberIsMissing { index },
        Feature::Numerical { index, boundaries: Some(boundaries), .. } => {
            let bin = given.bin_at_least.take().ok_or_else(mismatch)?.value.unwrap_or(0);
            let below = usize::try_from(bin).ok().and_then(|bin| bin.checked_sub(1));
            let &threshold = below.and_then(|below| boundaries.get(below)).ok_or_else(|| {
                invalid!("a node tests for bin {bin}, which column {column} does not have")
            })?;
            Condition::AtLeast { index, threshold, if_missing }
        }
        Feature::Numerical { index, .. } => match (given.at_least.take(), given.oblique.take()) {
            (Some(threshold), _) => {
                Condition::AtLeast { index, threshold: threshold.value.unwrap_or(0.0), if_missing }
            }
            (_, Some(oblique)) => {
                Condition::Oblique(Box::new(projection(&oblique, if_missing, features)?))
            }
            _ => return Err(mismatch()),
        },
        Feature::Boolean { index, .. } if tests_missing => Condition::BooleanIsMissing { index },
        Feature::Boolean { index, .. } => {
            given.is_true.ok_or_else(mismatch)?;
            Condition::Boolean { index, if_missing, is_rounded: true }
        }
        Feature::Categorical { feature, .. } => {
            let count = feature.count;
            let categories = match (given.in_list.take(), given.in_bitmap.take()) {
                _ if tests_missing => Categories::List(Box::default()),
                (Some(proto::CategoryList { mut categories, .. }), _) => {
                    let is_known = categories.iter().all(|&category| (category as u32) < count);
                    require!(is_known, "a node lists a category that column {column} lacks")?;
                    categories.cold_sort();
                    Categories::List(categories.into())
                }
                (_, Some(bitmap)) => {
                    let bits = bitmap.bits.unwrap_or_default();
                    let is_whole = bits.len() >= count.div_ceil(8) as usize;
                    require!(is_whole, "a node's bitmap is too short for {count} categories")?;
                    Categories::Bitmap(bits.into())
                }
                _ => return Err(mismatch()),
            };
            Condition::In(Box::new(Membership {
                feature,
                assumes_sorted: feature.is_set && matches!(categories, Categories::List(_)),
                categories,
                if_missing: if_missing || tests_missing,
            }))
        }
    })
}

fn projection(given: &proto::Oblique, if_missing: bool, features: &Features) -> Result<Projection> {
    let len = given.columns.len();
    require!(
        len > 0 && given.weights.len() == len && [0, len].contains(&given.replacements.len()),
        "an oblique split has {len} columns, {} weights and {} replacements",
        given.weights.len(),
        given.replacements.len()
    )?;
    let terms = (0..len).map(|at| match features.get(given.columns[at])? {
        Feature::Numerical { index, .. } => Ok(Term {
            index: index as u32,
            weight: given.weights[at],
            replacement: given.replacements.get(at).copied().unwrap_or(f32::NAN),
        }),
        _ => Err(invalid!("column {} of an oblique split is not numerical", given.columns[at])),
    });
    let terms = ff_tensor::try_collect(terms)?;
    Ok(Projection { terms, threshold: given.threshold.unwrap_or(0.0), if_missing })
}

impl Forest {
    /// Rewrites the conditions to treat missing values as one of the fast engines does.
    pub fn impute(&mut self, dialect: Dialect, features: &Features) {
        // If any node disagrees with the mean, missing numbers stay missing.
        let uses_mean = !self.survey.departs_from_mean;
        let [numerical, boolean, categorical] = features.banks();
        let mean = |index: usize| match numerical[index] {
            Some(Feature::Numerical { mean, .. }) if uses_mean => mean as f32,
            _ => f32::NAN,
        };
        for node in self.trees.iter_mut().flatten() {
            let TreeNode::Split(condition) = node else { continue };
            match condition {
                Condition::AtLeast { index, threshold, if_missing } => {
                    let is_discretized = matches!(
                        numerical[*index],
                        Some(Feature::Numerical { boundaries: Some(_), .. })
                    );
                    if uses_mean || is_discretized && dialect == Dialect::QuickScorer {
                        *if_missing = mean(*index) >= *threshold;
                    }
                }
                Condition::Boolean { index, if_missing, is_rounded } => {
                    *if_missing =
                        matches!(boolean[*index], Some(Feature::Boolean { majority: true, .. }));
                    *is_rounded = false;
                }
                Condition::In(test) => {
                    test.assumes_sorted = false;
                    let tests_missing = test.if_missing && test.categories.is_empty_list();
                    if !test.feature.is_set
                        && !tests_missing
                        && let Some(Feature::Categorical { most_frequent, .. }) =
                            categorical[test.feature.index]
                    {
                        test.if_missing = test.categories.contains(most_frequent);
                    }
                }
                Condition::Oblique(projection) => {
                    projection.if_missing = false;
                    for term in &mut projection.terms {
                        term.replacement = mean(term.index as usize);
                    }
                }
                Condition::NumberIsMissing { .. } | Condition::BooleanIsMissing { .. } => {}
            }
        }
    }
}
