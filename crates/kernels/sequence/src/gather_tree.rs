//! The last step of a beam search, which follows each beam back to its start.

use ff_framework::{KernelCtx, KernelDef, ShapeCtx, kernel};
use ff_tensor::{Dims, Result, Tensor, invalid, require};

pub const KERNELS: &[KernelDef] = &[KernelDef::new("GatherTree", shape, |_| kernel(gather))];

fn shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(2).with_rank(1)?;
    c.input(3).with_rank(0)?;
    c.set_output(0, c.input(0).with_rank(3)?.merge(c.input(1))?)
}

fn gather(cx: &mut KernelCtx) -> Result<()> {
    let shape @ [steps, batch, width] = cx.input(0).dims("step_ids")?;
    let others = [1, 2, 3].map(|input| cx.input(input).shape());
    require!(
        others == [&shape[..], &[batch], &[]],
        "parent_ids, max_sequence_lengths and end_token must have the shapes {}, [{batch}] and []",
        Dims(&shape)
    )?;
    let [ids, parents, lengths] = [0, 1, 2].map(|input| cx.input(input).data::<i32>());
    let (ids, parents, lengths, end) = (ids?, parents?, lengths?, *cx.input(3).item::<i32>()?);
    let mut beams = Tensor::alloc(cx.input(0).dtype(), &shape)?;
    let out = beams.data_mut()?;
    out.fill(end);
    let rows = lengths.iter().enumerate().filter(|_| !ids.is_empty());
    for (row, beam, length) in rows.flat_map(|(row, &len)| (0..width).map(move |b| (row, b, len))) {
        let length = steps.min(length.max(0) as usize);
        let at = |step: usize, beam: usize| (step * batch + row) * width + beam;
        let mut source = beam as i64;
        for step in (0..length).rev() {
            let own = usize::try_from(source).ok().filter(|&own| own < width).ok_or_else(|| {
                invalid!("invalid parent id {source} at step {step} of beam {beam} in row {row}")
            })?;
            out[at(step, beam)] = ids[at(step, own)];
            source = parents[at(step, own)].into();
        }
        let ended = (0..length).find(|&step| out[at(step, beam)] == end).unwrap_or(length);
        (ended..length).for_each(|step| out[at(step, beam)] = end);
    }
    cx.set_output(0, beams)
}
