//! Between elements and the rows of a batch.

use ff_framework::RunEnv;
use ff_kernels_common::moves::stack;
use ff_tensor::{Dims, Result, Tensor, invalid, require};

use crate::dataset::Element;

/// How many rows each component has, which must agree.
pub fn row_count(batch: &[Tensor]) -> Result<usize> {
    let count = batch.first().and_then(|first| first.shape().first()).copied();
    for (index, shape) in batch.iter().map(Tensor::shape).enumerate() {
        require!(
            !shape.is_empty(),
            "component {index} must be at least 1-dimensional, but is a scalar"
        )?;
        require!(
            Some(shape[0]) == count,
            "All components must have the same size in the 0th dimension, but {} and {} do not",
            Dims(batch[0].shape()),
            Dims(shape)
        )?;
    }
    Ok(count.unwrap_or(0))
}

/// A view of one row of each component.
pub fn row(batch: &[Tensor], index: usize) -> Result<Element> {
    let view = |tensor: &Tensor| {
        let len = tensor.len() / tensor.shape()[0];
        tensor.view(index * len..(index + 1) * len, &tensor.shape()[1..])
    };
    batch.iter().map(view).collect()
}

/// For each component, its tensors in all the elements.
pub fn columns(elements: Vec<Element>) -> Result<Vec<Vec<Tensor>>> {
    let mut columns = vec![Vec::new(); elements.first().map_or(0, Vec::len)];
    columns.iter_mut().try_for_each(|column| column.try_reserve_exact(elements.len()))?;
    for element in elements {
        require!(
            element.len() == columns.len(),
            "elements have {} and {} components",
            columns.len(),
            element.len()
        )?;
        for (column, tensor) in columns.iter_mut().zip(element) {
            let first = column.first().unwrap_or(&tensor).dtype();
            let own = tensor.dtype();
            require!(
                first == own,
                "a component has the type {first} in one element, and {own} in another"
            )?;
            column.push(tensor);
        }
    }
    Ok(columns)
}

/// The batch whose rows are `elements`.
pub fn batch(env: &RunEnv, elements: Vec<Element>) -> Result<Element> {
    let join = |(index, column): (usize, &Vec<Tensor>)| {
        let first = column[0].shape();
        if let Some(other) = column.iter().map(Tensor::shape).find(|&other| other != first) {
            let first = Dims(first);
            let other = Dims(other);
            return Err(invalid!(
                "Cannot batch tensors with different shapes in component {index}: {first} and \
                 {other}"
            ));
        }
        stack(column, 0, env.device.pool())
    };
    columns(elements)?.iter().enumerate().map(join).collect()
}
