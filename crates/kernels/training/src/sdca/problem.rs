//! The examples and weights that the optimiser is given.

use std::collections::HashMap;

use ff_framework::Attrs;
use ff_tensor::{Dims, Result, Tensor, invalid, require, try_vec};

/// How many inputs there are of each kind.
#[derive(Clone, Copy)]
pub struct Counts {
    pub sparse: usize,
    /// The first so many sparse groups have values. Those of the others are 1.
    with_values: usize,
    pub dense: usize,
}

impl Counts {
    pub fn of(attrs: &Attrs) -> Result<Counts> {
        Ok(Counts {
            sparse: attrs.get("num_sparse_features")?,
            with_values: attrs.get("num_sparse_features_with_values")?,
            dense: attrs.get("num_dense_features")?,
        })
    }

    /// The position of the first tensor of weights. The sparse groups' come first.
    pub fn first_weights(self) -> usize {
        3 * self.sparse + self.with_values + self.dense + 2
    }
}

enum Features<'a> {
    /// A row for each example, as long as the weights.
    Dense(&'a [f32]),
    /// Where each example's entries start; and for each entry, its weight's position and its value.
    Sparse(Vec<usize>, Vec<(usize, f32)>),
}

/// Some features, with their weights.
pub struct Group<'a> {
    features: Features<'a>,
    pub weights: &'a [f32],
}

impl<'a> Group<'a> {
    fn dense(features: &'a Tensor, weights: &'a Tensor, examples: usize) -> Result<Group<'a>> {
        let wanted = [examples, weights.len()];
        require!(
            features.shape() == wanted,
            "dense features must have a row for each example and a column for each weight, {}, but \
             have the shape {}",
            Dims(&wanted),
            Dims(features.shape())
        )?;
        Ok(Group { features: Features::Dense(features.data()?), weights: weights.data()? })
    }

    /// `known` has the index of each weight.
    fn sparse(
        [owners, indices, known]: [&[i64]; 3],
        values: Option<&[f32]>,
        weights: &'a [f32],
        examples: usize,
    ) -> Result<Group<'a>> {
        let len = owners.len();
        require!(
            indices.len() == len && values.is_none_or(|values| values.len() == len),
            "each of {len} sparse example indices needs one feature index and one value"
        )?;
        let (given, needed) = (known.len(), weights.len());
        require!(given == needed, "there are {given} sparse indices for {needed} weights")?;
        require!(
            owners.is_sorted() && owners.iter().all(|owner| (0..examples as i64).contains(owner)),
            "sparse example indices must be sorted, and in [0, {examples})"
        )?;
        let positions: HashMap<i64, usize> = known.iter().copied().zip(0..).collect();
        let mut latest_owners = try_vec(-1, weights.len())?;
        let mut entries = try_vec((0, 1.0), len)?;
        for (at, (index, &owner)) in indices.iter().zip(owners).enumerate() {
            let unknown = || invalid!("Found sparse feature indices out of valid range: {index}");
            let position = *positions.get(index).ok_or_else(unknown)?;
            let is_new = std::mem::replace(&mut latest_owners[position], owner) != owner;
            require!(is_new, "Duplicate index in sparse vector: {index}, of example {owner}")?;
            entries[at] = (position, values.map_or(1.0, |values| values[at]));
        }
        let start = |example| owners.partition_point(|&owner| owner < example as i64);
        Ok(Group {
            features: Features::Sparse((0..=examples).map(start).collect(), entries),
            weights,
        })
    }

    /// Visits the position of the weight, and the value, of each of an example's features.
    pub fn for_each(&self, example: usize, mut visit: impl FnMut(usize, f64)) {
        let visit = |(position, value): (usize, f32)| visit(position, value.into());
        match &self.features {
            Features::Dense(rows) => {
                let width = self.weights.len();
                rows[example * width..][..width].iter().copied().enumerate().for_each(visit)
            }
            Features::Sparse(starts, entries) => {
                entries[starts[example]..starts[example + 1]].iter().copied().for_each(visit)
            }
        }
    }
}

pub struct Problem<'a> {
    pub groups: Vec<Group<'a>>,
    pub example_weights: &'a [f32],
    pub labels: &'a [f32],
}

impl<'a> Problem<'a> {
    pub fn new(inputs: &'a [Tensor], counts: Counts) -> Result<Problem<'a>> {
        let Counts { sparse, with_values, dense } = counts;
        let mut rest = inputs;
        let [owners, indices, values, rows, examples, known, sparse_weights, dense_weights] =
            [sparse, sparse, with_values, dense, 2, sparse, sparse, dense]
                .map(|count| rest.split_off(..count).unwrap_or_default());
        let [example_weights, labels] = [examples[0].data()?, examples[1].data()?];
        let count = example_weights.len();
        require!(
            labels.len() == count,
            "Expected {count} example labels but got {}",
            labels.len()
        )?;
        let sparse_group = |at: usize| {
            let lists = [owners[at].data()?, indices[at].data()?, known[at].data()?];
            let values = values.get(at).map(Tensor::data).transpose()?;
            Group::sparse(lists, values, sparse_weights[at].data()?, count)
        };
        let dense_group = |at: usize| Group::dense(&rows[at], &dense_weights[at], count);
        let groups = (0..sparse).map(sparse_group).chain((0..dense).map(dense_group));
        Ok(Problem { groups: groups.collect::<Result<_>>()?, example_weights, labels })
    }

    pub fn squared_norm(&self, example: usize) -> f64 {
        let mut sum = 0.0;
        self.groups.iter().for_each(|group| group.for_each(example, |_, x| sum += x * x));
        sum
    }
}
