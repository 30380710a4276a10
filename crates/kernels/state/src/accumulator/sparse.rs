//! Accumulating gradients that have only some rows. Each row is averaged over the gradients that
//! had it.

use ff_framework::{Kernel, NodeInfo, RunEnv, kernel};
use ff_tensor::{Dims, PartialShape, Result, Tensor, require, try_collect};

use super::{Settings, Sum, offer};
use crate::delegate::Arithmetic;
use crate::rows;

#[derive(Clone)]
pub struct Row {
    index: i64,
    sum: Tensor,
    count: usize,
}

pub fn build_apply(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let has_known_shape: bool = node.attrs.get("has_known_shape")?;
    kernel(move |cx| {
        let values = cx.take_input(3).seal()?;
        let [len] = cx.input(2).dims("gradient_indices")?;
        let (count, row_shape) = rows::layout(&values)?;
        require!(len == count, "Expected {len} non-empty input values, got {count}")?;
        let indices = cx.input(2).data::<i64>()?;
        offer(cx, &values, true, |Settings { shape: declared, arithmetic, .. }, sum| {
            if has_known_shape {
                check_whole_shape(declared, cx.input(4).data()?)?;
            }
            if let Some((&index, size)) =
                indices.iter().max().zip(declared.dim(0).filter(|&size| size > 0))
            {
                require!(
                    index < size as i64,
                    "Shape mismatch: index {index} exceeded first dimension of {declared}"
                )?;
            }
            let wanted = match (sum.count, declared.dims()) {
                // Rows may have more dimensions than are declared.
                (0, Some([_, inner @ ..])) => {
                    let undeclared = row_shape.iter().skip(inner.len()).map(|_| None);
                    inner.iter().copied().chain(undeclared).collect()
                }
                (0, _) => PartialShape::UNKNOWN,
                _ => rows::layout(&sum.values)?.1.into(),
            };
            require!(
                wanted.admits(row_shape),
                "Shape mismatch: expected rows of {wanted}, got {}",
                Dims(row_shape)
            )?;
            let new = indices.iter().zip(rows::unstack(&values)?);
            let new = try_collect(new.map(|(&index, row)| Ok(Row { index, sum: row?, count: 1 })))?;
            sum.rows = merge(&sum.rows, new, *arithmetic, cx.env)?;
            sum.values = values.clone();
            Ok(())
        })
    })
}

/// A gradient may have more dimensions than are declared.
fn check_whole_shape(declared: &PartialShape, sizes: &[i64]) -> Result<()> {
    let agrees = |(axis, dim): (usize, &Option<usize>)| {
        sizes.get(axis).is_some_and(|&size| dim.is_none_or(|dim| dim as i64 == size))
    };
    let fits = declared.dims().unwrap_or_default().iter().enumerate().all(agrees);
    require!(fits, "Shape mismatch: expected {declared}, got {}", Dims(sizes))
}

/// Both are taken to be sorted by index, as in TensorFlow.
fn merge(old: &[Row], new: Vec<Row>, arithmetic: Arithmetic, env: &RunEnv) -> Result<Vec<Row>> {
    let mut merged = Vec::new();
    let mut old = old.iter().cloned().peekable();
    merged.try_reserve_exact(old.len() + new.len())?;
    for row in new {
        merged.extend(std::iter::from_fn(|| old.next_if(|earlier| earlier.index < row.index)));
        merged.push(match old.next_if(|earlier| earlier.index == row.index) {
            Some(earlier) => Row {
                sum: arithmetic.add(&earlier.sum, &row.sum, env)?,
                count: earlier.count + 1,
                ..row
            },
            None => row,
        });
    }
    merged.extend(old);
    Ok(merged)
}

/// The indices, the rows, and the shape of the whole, whose first size is -1 if it was not
/// declared.
pub fn outputs(settings: &Settings, sum: &Sum, env: &RunEnv) -> Result<Vec<Tensor>> {
    let row_shape = rows::layout(&sum.values)?.1;
    let indices = try_collect(sum.rows.iter().map(|row| Ok(row.index)))?;
    let reduced =
        try_collect(sum.rows.iter().map(|row| settings.reduce(&row.sum, row.count, env)))?;
    let first = settings.shape.dim(0).map_or(-1, |size| size as i64);
    let sizes: Vec<_> =
        [first].into_iter().chain(row_shape.iter().map(|&size| size as i64)).collect();
    let values = rows::stack(settings.dtype, row_shape, &reduced, env.device.pool())?;
    Ok(vec![Tensor::vector(&indices)?, values, Tensor::vector(&sizes)?])
}
