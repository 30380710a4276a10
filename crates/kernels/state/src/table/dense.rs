//! Dense hash tables, whose keys may be vectors, and which export every bucket.

use ff_framework::{Kernel, NodeInfo, ResourceAddress, ResourceHandle, kernel};
use ff_kernels_common::dims::with_rows;
use ff_pool::fork::RwLock;
use ff_tensor::{DType, Dims, PartialShape, Result, Shape, Tensor, invalid, require, status};

use super::Lookup;
use super::buckets::{Buckets, Marks, Probe};
use super::entries::copy_row;

#[derive(Clone)]
struct Settings {
    value_dtype: DType,
    value_shape: Shape,
    initial_buckets: usize,
    max_load: f32,
}

pub struct DenseTable {
    settings: Settings,
    marks: Marks,
    /// `None` until they are first needed.
    buckets: RwLock<Option<Buckets>>,
}

pub fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let declared: PartialShape = node.attrs.get("value_shape")?;
    let value_shape = declared.known().filter(|shape| shape.len() <= 1);
    let value_shape = value_shape
        .ok_or_else(|| invalid!("a value must be a scalar or a vector, not {declared}"))?;
    let initial_buckets: usize = node.attrs.get("initial_num_buckets")?;
    let max_load: f32 = node.attrs.get("max_load_factor")?;
    require!(
        max_load > 0.0 && max_load < 1.0,
        "max_load_factor must be between 0 and 1, got: {max_load}"
    )?;
    expect_bucket_count(initial_buckets)?;
    let settings = Settings {
        value_dtype: node.attrs.get("value_dtype")?,
        value_shape,
        initial_buckets,
        max_load,
    };
    let address = ResourceAddress::of(node)?;
    kernel(move |cx| {
        // Nothing can be removed from a table of the first version, which has only the empty key.
        let can_remove = cx.inputs().len() > 1;
        let empty = cx.take_input(0).seal()?;
        let deleted = if can_remove { cx.take_input(1).seal()? } else { empty.clone() };
        let marks = Marks { empty, deleted };
        let key_dtype = marks.empty.dtype();
        let shape = marks.empty.shape();
        let other = marks.deleted.shape();
        require!(
            shape.len() <= 1,
            "Empty key must be a scalar or a vector, got shape {}",
            Dims(shape)
        )?;
        require!(
            shape == other,
            "Empty and deleted keys have the shapes {} and {}",
            Dims(shape),
            Dims(other)
        )?;
        require!(
            !can_remove || marks.empty != marks.deleted,
            "Empty and deleted keys cannot be equal"
        )?;
        let new = || DenseTable { settings: settings.clone(), marks, buckets: RwLock::default() };
        let handle = address.open(cx.env, new)?;
        ResourceHandle::of(&handle)?
            .get::<DenseTable>()?
            .expect_types(key_dtype, settings.value_dtype)?;
        cx.set_output(0, handle)
    })
}

fn expect_bucket_count(count: usize) -> Result<()> {
    require!(
        count >= 4 && count.is_power_of_two(),
        "Number of buckets must be at least 4 and a power of 2, got: {count}"
    )
}

impl DenseTable {
    fn value_width(&self) -> usize {
        self.settings.value_shape.iter().product()
    }

    /// The number of keys, and the shape of their values.
    fn check_keys(&self, keys: &Tensor) -> Result<(usize, Shape)> {
        let key_shape = self.marks.empty.shape();
        let outer = keys.shape().strip_suffix(key_shape);
        let outer = outer
            .filter(|outer| outer.iter().product::<usize>() == *keys.shape().first().unwrap_or(&1));
        let expected =
            || invalid!("Expected key shape [n] + {}, got {}", Dims(key_shape), Dims(keys.shape()));
        let outer = outer.ok_or_else(expected)?;
        let count = outer.iter().product();
        self.marks.expect_absent(keys, count)?;
        Ok((count, [outer, &self.settings.value_shape].concat().into()))
    }

    fn write<R>(&self, change: impl FnOnce(&mut Buckets) -> Result<R>) -> Result<R> {
        let Settings { initial_buckets, value_dtype, .. } = self.settings;
        match &mut *self.buckets.write() {
            Some(buckets) => change(buckets),
            slot => change(slot.insert(Buckets::new(
                &self.marks,
                initial_buckets,
                value_dtype,
                self.value_width(),
            )?)),
        }
    }
}

impl Lookup for DenseTable {
    fn types(&self) -> (DType, DType) {
        (self.marks.empty.dtype(), self.settings.value_dtype)
    }

    fn len(&self) -> usize {
        self.buckets.read().as_ref().map_or(0, |buckets| buckets.len)
    }

    fn clear(&self) {
        *self.buckets.write() = None;
    }

    /// Of defaults for each key, only the first is used.
    fn find(&self, keys: &Tensor, defaults: &Tensor) -> Result<Tensor> {
        self.expect_types(keys.dtype(), defaults.dtype())?;
        let (count, shape) = self.check_keys(keys)?;
        let wanted = &self.settings.value_shape[..];
        let fits = [wanted, &shape].contains(&defaults.shape());
        require!(
            fits,
            "Expected shape {} for default value, got {}",
            Dims(wanted),
            Dims(defaults.shape())
        )?;
        let mut found = Tensor::alloc(defaults.dtype(), &shape)?;
        let buckets = self.buckets.read();
        for row in 0..count {
            let (source, from) = match &*buckets {
                Some(buckets) => match buckets.probe(buckets.key(keys, row)?)? {
                    Probe::Found(bucket) => (&buckets.values, bucket),
                    Probe::Absent(_) => (defaults, 0),
                },
                None => (defaults, 0),
            };
            copy_row(&mut found, row, source, from, self.value_width())?;
        }
        Ok(found)
    }

    fn insert(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        self.expect_types(keys.dtype(), values.dtype())?;
        let (count, shape) = self.check_keys(keys)?;
        require!(
            values.shape() == &shape[..],
            "Expected shape {} for value, got {}",
            Dims(&shape),
            Dims(values.shape())
        )?;
        self.write(|buckets| {
            let mut sizes =
                std::iter::successors(Some(buckets.count()), |size| size.checked_mul(2));
            let size = sizes
                .find(|&size| (buckets.len + count) as f32 <= size as f32 * self.settings.max_load);
            let size =
                size.ok_or_else(|| status!(ResourceExhausted, "no memory for {count} more keys"))?;
            if size > buckets.count() {
                *buckets = buckets.spread(size)?;
            }
            (0..count).try_for_each(|row| buckets.insert(keys, values, row))
        })
    }

    fn remove(&self, keys: &Tensor) -> Result<()> {
        self.expect_types(keys.dtype(), self.settings.value_dtype)?;
        let (count, _) = self.check_keys(keys)?;
        self.write(|buckets| (0..count).try_for_each(|row| buckets.remove(buckets.key(keys, row)?)))
    }

    fn import(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        self.expect_types(keys.dtype(), values.dtype())?;
        let [count, _] = keys.dims("the keys of a dense table")?;
        for (matrix, width) in [(keys, self.marks.empty.len()), (values, self.value_width())] {
            let wanted = with_rows(count, &[width]);
            require!(
                matrix.shape() == &wanted[..],
                "Expected shape {}, got {}",
                Dims(&wanted),
                Dims(matrix.shape())
            )?;
        }
        expect_bucket_count(count)?;
        *self.buckets.write() =
            Some(Buckets::imported(&self.marks, keys.deep_copy()?, values.deep_copy()?)?);
        Ok(())
    }

    fn export(&self) -> Result<[Tensor; 2]> {
        self.write(|buckets| Ok([buckets.keys.deep_copy()?, buckets.values.deep_copy()?]))
    }
}
