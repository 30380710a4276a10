//! Fitting values to the shapes that a model takes.

use ferroflow::{PartialShape, Result, Tensor, TensorSpec};

use crate::call::names;
use crate::error::{invalid, require};
use crate::text::Dims;

pub fn check_shape(port: &TensorSpec, shape: &[usize]) -> Result<()> {
    let lacks_batch = port.shape.admits(&[&[1], shape].concat());
    let advice = if lacks_batch { "; add a batch dimension, as array[None] does" } else { "" };
    require!(
        port.shape.admits(shape),
        "it has the shape {}, but the model takes {}{advice}",
        Dims(shape),
        port.shape
    )
}

/// Where dimensions of size 1 go, if the model would take them at either end.
#[derive(Clone, Copy)]
pub enum Padding {
    /// The value is one example.
    Front,
    /// The value is a batch.
    Back,
}

/// Adds the dimensions of size 1 that `wanted` calls for. A value that cannot fit is unchanged.
pub fn fit(value: Tensor, wanted: &PartialShape, padding: Padding) -> Result<Tensor> {
    let own = value.shape();
    let lacking = wanted.dims().map_or(0, |dims| dims.len().saturating_sub(own.len()));
    let padded = |moved| {
        let (front, back) = match padding {
            Padding::Front => (lacking - moved, moved),
            Padding::Back => (moved, lacking - moved),
        };
        [&vec![1; front], own, &vec![1; back]].concat()
    };
    match (0..=lacking).map(padded).find(|shape| wanted.admits(shape)) {
        Some(shape) => value.reshape(&shape),
        None => Ok(value),
    }
}

/// Gives `ports` the shapes that `--shape` states. One without a name is for the port at `sole`.
pub fn apply_stated(
    arguments: &[String],
    ports: &mut [&mut TensorSpec],
    sole: Option<usize>,
) -> Result<()> {
    let mut stated = Vec::new();
    for argument in arguments {
        let (index, shape) = parse(argument, ports, sole)
            .map_err(|error| error.context(format!("--shape {argument}")))?;
        let is_new = stated.iter().all(|&(earlier, _)| earlier != index);
        require!(is_new, "--shape names '{}' twice", ports[index].name)?;
        stated.push((index, shape));
    }
    for (index, shape) in stated {
        ports[index].shape = PartialShape::new(&shape.into_iter().map(Some).collect::<Vec<_>>());
    }
    Ok(())
}

/// Reads `NAME=1,2,3`, or just the sizes.
fn parse(
    argument: &str,
    ports: &[&mut TensorSpec],
    sole: Option<usize>,
) -> Result<(usize, Vec<usize>)> {
    let (index, sizes) = match argument.rsplit_once('=') {
        Some((name, sizes)) => {
            (ports.iter().position(|port| port.name == name || port.tensor == name), sizes)
        }
        None => (sole, argument),
    };
    let index = index.ok_or_else(|| {
        invalid!("name one of the inputs: {}", names(ports.iter().map(|port| &**port)))
    })?;
    let sizes = sizes
        .trim_matches(['[', ']', '(', ')'])
        .split([',', 'x'])
        .map(str::trim)
        .filter(|size| !size.is_empty());
    let shape: Vec<usize> = sizes
        .map(|size| size.parse().map_err(|_| invalid!("'{size}' is not a size")))
        .collect::<Result<_>>()?;
    check_shape(ports[index], &shape).map(|()| (index, shape))
}
