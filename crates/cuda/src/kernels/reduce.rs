//! Reductions, one run of neighbouring axes at a time.

use ff_framework::NodeInfo;
use ff_tensor::{DType, Result, Shape, Tensor, invalid, require, resolve_axis};

use super::types::{FLOATS, c_type};
use super::{Compute, Def, indices, single, widened};
use crate::card::Stream;
use crate::launch::{THREADS, args, narrow, source};
use crate::memory::address;

const SUM: Fold = Fold { combine: "a + b", start: "0", averages: false };

pub const DEFS: &[Def] = &[
    widened("BiasAddGrad", FLOATS, sum_per_channel),
    widened("Max", FLOATS, |node| {
        build(node, Fold { combine: "larger(a, b)", start: "-INF", averages: false })
    }),
    widened("Mean", FLOATS, |node| build(node, Fold { averages: true, ..SUM })),
    widened("Min", FLOATS, |node| {
        build(node, Fold { combine: "smaller(a, b)", start: "INF", averages: false })
    }),
    widened("Prod", FLOATS, |node| {
        build(node, Fold { combine: "a * b", start: "1", averages: false })
    }),
    widened("Sum", FLOATS, |node| build(node, SUM)),
];

/// A long axis is folded in parts until there are about so many blocks, if each thread still gets
/// so many values.
const ENOUGH_BLOCKS: usize = 1024;
const VALUES_PER_THREAD: usize = 16;

#[derive(Clone, Copy)]
struct Fold {
    combine: &'static str,
    start: &'static str,
    averages: bool,
}

fn build(node: &NodeInfo, fold: Fold) -> Result<Compute> {
    let keeps_dims: bool = node.attrs.get("keep_dims")?;
    single(move |stream, inputs| {
        let shape = inputs[0].shape();
        let listed = indices(&inputs[1])?;
        let mut is_folded = vec![false; shape.len()];
        for axis in listed {
            let was_listed =
                std::mem::replace(&mut is_folded[resolve_axis(axis, shape.len())?], true);
            require!(!was_listed, "an axis is listed twice")?;
        }
        require!(inputs[1].rank() <= 1, "the axes are not a vector")?;
        let mut x = stream.resident(&inputs[0])?;
        let mut outer = 1;
        let mut axis = 0;
        for run in is_folded.chunk_by(PartialEq::eq) {
            let len: usize = shape[axis..][..run.len()].iter().product();
            axis += run.len();
            if run[0] {
                x = fold.run(stream, &x, [outer, len, shape[axis..].iter().product()], len)?;
            } else {
                outer *= len;
            }
        }
        let size =
            |(&size, is_folded)| if is_folded { keeps_dims.then_some(1) } else { Some(size) };
        x.reshape(&shape.iter().zip(is_folded).filter_map(size).collect::<Shape>())
    })
}

fn sum_per_channel(node: &NodeInfo) -> Result<Compute> {
    require!(node.attrs.get("data_format") == Ok("NHWC"), "channels come first")?;
    single(|stream, inputs| {
        let x = stream.resident(&inputs[0])?;
        let [_, .., channels] = *x.shape() else { return Err(invalid!("not a matrix")) };
        SUM.run(stream, &x, [1, x.len() / channels, channels], 1)?.reshape(&[channels])
    })
}

impl Fold {
    /// Folds the middle axis of `x`, which is on the card and stands for `count` values.
    fn run(
        self,
        stream: &Stream,
        x: &Tensor,
        [outer, len, inner]: [usize; 3],
        count: usize,
    ) -> Result<Tensor> {
        let dtype: DType = x.dtype();
        let Fold { combine, start, averages } = self;
        let lanes = if inner == 1 { 1 } else { 32 };
        let blocks = outer * inner.div_ceil(lanes);
        let parts =
            (ENOUGH_BLOCKS / blocks).min(len / (THREADS / lanes * VALUES_PER_THREAD)).max(1);
        let out = stream.alloc(dtype, &[outer, parts, inner])?;
        let defines = format!(
            "using T = {};\n#define LANES {lanes}\n#define START {start}\n#define COMBINE \
             {combine}",
            c_type(dtype)?
        );
        let divisor = narrow(if averages && parts == 1 { count } else { 1 })?;
        let at = [&out, x].map(address);
        let sizes = [narrow(len)?, narrow(inner)?, parts as i32];
        let args = args![at[0], at[1], sizes[0], sizes[1], sizes[2], divisor];
        // SAFETY: the sizes are those of the tensors.
        unsafe { stream.launch(source!("reduce"), &defines, blocks * parts, args) }?;
        if parts == 1 { Ok(out) } else { self.run(stream, &out, [outer, parts, inner], count) }
    }
}
