//! The examples of one call, which come in a bank for each kind of feature.

use ff_tensor::{Result, Tensor, require, status};

/// The category of a missing value. Category 0 is "out of vocabulary".
pub const MISSING: i32 = -1;

/// How many features each bank has.
#[derive(Clone, Copy, Default)]
pub struct Widths {
    pub numerical: usize,
    pub boolean: usize,
    pub categorical: usize,
    pub sets: usize,
}

/// A categorical or categorical-set feature.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Categorical {
    pub is_set: bool,
    /// In its bank.
    pub index: usize,
    /// How many categories it has.
    pub count: u32,
}

impl Categorical {
    /// A value that is out of range counts as out of vocabulary.
    #[inline]
    pub fn category(&self, value: i32) -> i32 {
        if value == MISSING || (value as u32) < self.count { value } else { 0 }
    }
}

pub struct Batch<'a> {
    pub len: usize,
    widths: Widths,
    numerical: &'a [f32],
    boolean: &'a [f32],
    categorical: &'a [i32],
    items: &'a [i32],
    item_splits: &'a [i64],
}

/// The size that the banks agree on. One without rows has no say.
pub fn batch_size(sizes: impl IntoIterator<Item = usize>) -> Result<usize> {
    sizes.into_iter().filter(|&size| size > 0).try_fold(0, |known, size| {
        require!(known == 0 || known == size, "features have batch sizes {known} and {size}")?;
        Ok(size)
    })
}

impl<'a> Batch<'a> {
    /// From the first six inputs of an inference op.
    pub fn new(inputs: &'a [Tensor], widths: Widths) -> Result<Batch<'a>> {
        let banks = [
            ("numerical_features", widths.numerical),
            ("boolean_features", widths.boolean),
            ("categorical_int_features", widths.categorical),
        ];
        let mut sizes = [0; 4];
        for (((name, width), input), size) in banks.iter().zip(inputs).zip(&mut sizes) {
            let [rows, columns] = input.dims(name)?;
            require!(columns == *width, "{name} has {columns} columns, but the model has {width}")?;
            *size = rows;
        }
        inputs[3].dims::<1>("categorical_set_int_features_values")?;
        inputs[4].dims::<1>("categorical_set_int_features_row_splits_dim_1")?;
        let [splits] = inputs[5].dims("categorical_set_int_features_row_splits_dim_2")?;
        sizes[3] = splits.saturating_sub(1);
        let len = batch_size(sizes)?;
        for ((name, width), rows) in banks.into_iter().zip(sizes) {
            require!(width == 0 || rows == len, "{name} is empty, but the batch size is {len}")?;
        }
        let batch = Batch {
            len,
            widths,
            numerical: inputs[0].data()?,
            boolean: inputs[1].data()?,
            categorical: inputs[2].data()?,
            items: inputs[3].data()?,
            item_splits: inputs[4].data()?,
        };
        if widths.sets > 0 && len > 0 {
            batch.check_sets(inputs[5].data()?)?;
        }
        Ok(batch)
    }

    fn check_sets(&self, example_splits: &[i64]) -> Result<()> {
        let sets = self.widths.sets;
        let is_regular = example_splits.len() > self.len
            && (0..self.len).all(|example| example_splits[example] == (example * sets) as i64);
        let (true, Some(splits)) = (is_regular, self.item_splits.get(..=self.len * sets)) else {
            return Err(status!(
                Internal,
                "the row splits do not give {sets} categorical sets for each of {} examples",
                self.len
            ));
        };
        let count = self.items.len();
        require!(
            splits[0] >= 0 && splits.is_sorted() && splits[self.len * sets] <= count as i64,
            "the row splits of categorical sets must ascend within [0, {count}]"
        )
    }

    #[inline]
    pub fn numerical(&self, example: usize, index: usize) -> f32 {
        self.numerical[example * self.widths.numerical + index]
    }

    #[inline]
    pub fn boolean(&self, example: usize, index: usize) -> f32 {
        self.boolean[example * self.widths.boolean + index]
    }

    /// The value of a feature, or the items of a set. A set that starts with a negative category
    /// is missing, whatever follows.
    #[inline]
    pub fn values(&self, example: usize, feature: Categorical) -> &'a [i32] {
        if !feature.is_set {
            let at = example * self.widths.categorical + feature.index;
            return &self.categorical[at..at + 1];
        }
        let at = example * self.widths.sets + feature.index;
        match &self.items[self.item_splits[at] as usize..self.item_splits[at + 1] as usize] {
            [MISSING, ..] => &[MISSING],
            items => items,
        }
    }
}
