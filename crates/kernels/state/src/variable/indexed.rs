//! Reading and changing some rows of a variable.

use ff_framework::{Attrs, Kernel, KernelDef, NodeInfo, RunEnv, ShapeCtx, kernel, shapes};
use ff_kernels_array::gather;
use ff_tensor::{DType, DTypeSet, Dims, PartialShape, Result, Tensor, invalid, match_cell, require};
use foldhash::HashMap;

use super::resource::checked_shape;
use super::{Flavour, expect_type, pass_reference, value_type};
use crate::delegate::Delegate;
use crate::rows::{layout, with_rows};

const NUMBERS: &[(&str, DTypeSet)] = &[("dtype", DTypeSet::NUMBER)];
const REALS: &[(&str, DTypeSet)] = &[("dtype", DTypeSet::REAL)];

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("ResourceGather", gather_shape, build_gather),
    KernelDef::new("ResourceScatterAdd", shapes::unknown, |node| build_scatter(node, Some("AddV2"))).only(NUMBERS),
    KernelDef::new("ResourceScatterDiv", shapes::unknown, |node| build_scatter(node, Some("Div"))).only(NUMBERS),
    KernelDef::new("ResourceScatterMax", shapes::unknown, |node| build_scatter(node, Some("Maximum"))).only(REALS),
    KernelDef::new("ResourceScatterMin", shapes::unknown, |node| build_scatter(node, Some("Minimum"))).only(REALS),
    KernelDef::new("ResourceScatterMul", shapes::unknown, |node| build_scatter(node, Some("Mul"))).only(NUMBERS),
    KernelDef::new("ResourceScatterSub", shapes::unknown, |node| build_scatter(node, Some("Sub"))).only(NUMBERS),
    KernelDef::new("ResourceScatterUpdate", shapes::unknown, |node| build_scatter(node, None)),
    KernelDef::new("ScatterAdd", shapes::unchanged, |node| build_scatter(node, Some("AddV2"))),
    KernelDef::new("ScatterDiv", shapes::unchanged, |node| build_scatter(node, Some("Div"))),
    KernelDef::new("ScatterMax", shapes::unchanged, |node| build_scatter(node, Some("Maximum"))),
    KernelDef::new("ScatterMin", shapes::unchanged, |node| build_scatter(node, Some("Minimum"))),
    KernelDef::new("ScatterMul", shapes::unchanged, |node| build_scatter(node, Some("Mul"))),
    KernelDef::new("ScatterSub", shapes::unchanged, |node| build_scatter(node, Some("Sub"))),
    KernelDef::new("ScatterUpdate", shapes::unchanged, |node| build_scatter(node, None)),
];

fn gather_shape(c: &mut ShapeCtx) -> Result<()> {
    let batch_dims: usize = c.attrs.get("batch_dims")?;
    let (params, indices) =
        (checked_shape(c)?.with_rank_at_least(batch_dims + 1)?, c.input(1).with_rank_at_least(batch_dims)?);
    let (Some(params), Some(indices)) = (params.dims(), indices.dims()) else { return Ok(()) };
    let dims = [&params[..batch_dims], &indices[batch_dims..], &params[batch_dims + 1..]].concat();
    c.set_output(0, dims.into_iter().collect::<PartialShape>())
}

fn build_gather(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let (dtype, batch_dims): (DType, usize) = (node.attrs.get("dtype")?, node.attrs.get("batch_dims")?);
    kernel(move |cx| {
        let params = Flavour::Resource.variable(cx.input(0))?.read()?;
        expect_type(&params, dtype, "gather from")?;
        cx.set_output(0, gather(&params, cx.input(1), batch_dims, batch_dims, cx.pool())?)
    })
}

/// Without an `op` to combine them with, updates replace the rows.
fn build_scatter(node: &NodeInfo, op: Option<&str>) -> Result<Box<dyn Kernel>> {
    let (flavour, dtype) = (Flavour::of(node), value_type(node.attrs)?);
    let combine = op.map(|op| Delegate::new(op, Attrs::new().with("T", dtype))).transpose()?;
    kernel(move |cx| {
        flavour.variable(cx.input(0))?.update(|value| {
            expect_type(value, dtype, "scatter into")?;
            let (rows, updates) = checked_updates(value, cx.input(1), cx.input(2))?;
            match &combine {
                Some(combine) => combine_rows(cx.env, combine, value, &rows, &updates),
                None => put_rows(value, &rows, &updates),
            }
        })?;
        pass_reference(cx)
    })
}

/// The rows to change, and either a scalar or one row of updates for each.
fn checked_updates(value: &Tensor, indices: &Tensor, updates: &Tensor) -> Result<(Vec<i64>, Tensor)> {
    let (count, row_shape) = layout(value)?;
    require!(
        updates.rank() == 0 || updates.shape().strip_prefix(indices.shape()) == Some(row_shape),
        "Must have updates.shape = indices.shape + params.shape[1:] or updates.shape = [], got {}, {} and {}",
        Dims(updates.shape()),
        Dims(indices.shape()),
        Dims(value.shape())
    )?;
    let rows = indices.to_indices()?.into_vec();
    if let Some(position) = rows.iter().position(|&row| row as usize >= count) {
        return Err(invalid!("indices[{position}] = {} is not in [0, {count})", rows[position]));
    }
    let updates = updates.clone();
    let updates = if updates.rank() == 0 { updates } else { updates.reshape(&with_rows(rows.len(), row_shape))? };
    Ok((rows, updates))
}

/// Works on a copy of the rows involved, so that a failure, such as a division by zero, changes nothing.
///
/// A row that is listed several times takes its updates in order: round `n` applies the `n`th of every row at once.
fn combine_rows(env: &RunEnv, combine: &Delegate, value: &mut Tensor, rows: &[i64], updates: &Tensor) -> Result<()> {
    #[derive(Default)]
    struct Round {
        slots: Vec<i64>,
        positions: Vec<i64>,
    }
    let (mut involved, mut rounds) = (Vec::new(), Vec::<Round>::new());
    let mut seen = HashMap::default();
    for (position, &row) in (0..).zip(rows) {
        let (slot, round) = seen.entry(row).or_insert_with(|| {
            involved.push(row);
            (involved.len() as i64 - 1, 0)
        });
        rounds.resize_with(rounds.len().max(*round + 1), Round::default);
        rounds[*round].slots.push(*slot);
        rounds[*round].positions.push(position);
        *round += 1;
    }
    let take = |from: &Tensor, rows: &[i64]| gather(from, &Tensor::vector(rows)?, 0, 0, env.device.pool());
    let mut changed = take(value, &involved)?;
    for Round { slots, positions } in &rounds {
        let operand = if updates.rank() == 0 { updates.clone() } else { take(updates, positions)? };
        let combined = combine.run(env, &mut [take(&changed, slots)?, operand])?;
        put_rows(&mut changed, slots, &combined)?;
    }
    put_rows(value, &involved, &changed)
}

/// `source` has a row for each of `rows`, or is a scalar that fills them all.
fn put_rows(target: &mut Tensor, rows: &[i64], source: &Tensor) -> Result<()> {
    let len: usize = layout(target)?.1.iter().product();
    match_cell!(target.dtype(), T => {
        let (target, cells) = (target.cells_mut::<T>()?, source.cells::<T>()?);
        for (position, &row) in rows.iter().enumerate() {
            let row = &mut target[row as usize * len..][..len];
            match source.rank() {
                0 => row.fill_with(|| Clone::clone(&cells[0])),
                _ => row.clone_from_slice(&cells[position * len..][..len]),
            }
        }
    });
    Ok(())
}
