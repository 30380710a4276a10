//! Ops that trade blocks of space for depth or batch.

use ff_framework::{Attrs, Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::args::int_vector;
use ff_kernels_common::dims::whole;
use ff_kernels_common::moves::{Layout, Span};
use ff_tensor::{Dim, PartialShape, Result, Shape, Tensor, require};

use crate::args::{add_dims, divide_dim, multiply_dims, subtract_dims, vector_elements};
use crate::pad::{Border, Margins, pad, read_margins};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new(
        "SpaceToDepth",
        |c| depth_shape(c, Toward::Blocks),
        |node| depth(node, Toward::Blocks),
    ),
    KernelDef::new(
        "DepthToSpace",
        |c| depth_shape(c, Toward::Space),
        |node| depth(node, Toward::Space),
    ),
    KernelDef::new("SpaceToBatch", |c| batch_shape(c, Toward::Blocks), space_to_batch),
    KernelDef::new("SpaceToBatchND", |c| batch_shape(c, Toward::Blocks), space_to_batch),
    KernelDef::new("BatchToSpace", |c| batch_shape(c, Toward::Space), batch_to_space),
    KernelDef::new("BatchToSpaceND", |c| batch_shape(c, Toward::Space), batch_to_space),
];

/// Whether space is cut into blocks, or put together from them.
#[derive(Clone, Copy)]
enum Toward {
    Blocks,
    Space,
}

/// One spatial axis: the side of a block, and the sum of what is padded or cropped.
#[derive(Clone, Copy)]
struct Cut {
    side: Dim,
    margin: Dim,
}

/// The shape of the result. The spatial axes start at `space`, and `store` is the axis that holds
/// the blocks.
fn traded(
    input: &PartialShape,
    toward: Toward,
    store: usize,
    space: usize,
    cuts: &[Cut],
) -> Result<PartialShape> {
    let input = input.with_rank_at_least(space + cuts.len())?;
    let Some(mut dims) = input.dims().map(<[Dim]>::to_vec) else {
        return Ok(PartialShape::UNKNOWN);
    };
    let volume = cuts.iter().try_fold(Some(1), |volume, cut| multiply_dims(volume, cut.side))?;
    dims[store] = match toward {
        Toward::Blocks => multiply_dims(dims[store], volume)?,
        Toward::Space => divide_dim(dims[store], volume, "the dimension")?,
    };
    for (dim, cut) in dims[space..].iter_mut().zip(cuts) {
        *dim = match toward {
            Toward::Blocks => {
                divide_dim(add_dims(*dim, cut.margin)?, cut.side, "a spatial dimension")?
            }
            Toward::Space => subtract_dims(multiply_dims(*dim, cut.side)?, cut.margin)?,
        };
    }
    Ok(dims.into_iter().collect())
}

fn depth_cuts(attrs: &Attrs) -> Result<[Cut; 2]> {
    Ok([Cut { side: Some(attrs.get("block_size")?), margin: Some(0) }; 2])
}

fn depth_shape(c: &mut ShapeCtx, toward: Toward) -> Result<()> {
    let format = c.attrs.get("data_format")?;
    c.set_output(0, depth_traded(c.input(0), toward, format, &depth_cuts(c.attrs)?)?)
}

fn depth_traded(
    input: &PartialShape,
    toward: Toward,
    format: &str,
    cuts: &[Cut],
) -> Result<PartialShape> {
    match format {
        "NHWC" => traded(&input.with_rank(4)?, toward, 3, 1, cuts),
        "NCHW" => traded(&input.with_rank(4)?, toward, 1, 2, cuts),
        // NCHW_VECT_C, in which each element is a vector of four channels.
        _ => traded(&input.merge(&[None, None, None, None, Some(4)].into())?, toward, 1, 2, cuts),
    }
}

fn depth(node: &NodeInfo, toward: Toward) -> Result<Box<dyn Kernel>> {
    let cuts = depth_cuts(node.attrs)?;
    let side: usize = node.attrs.get("block_size")?;
    let format: String = node.attrs.get("data_format")?;
    kernel(move |cx| {
        let input = cx.input(0);
        let from = input.shape();
        let to = whole(depth_traded(&from.into(), toward, &format, &cuts)?)?;
        let lanes = from.get(4).copied().unwrap_or(1);
        let layout = match (format == "NHWC", toward) {
            // Either way, the rows within a block change places with the columns of blocks.
            (true, Toward::Blocks) => {
                Layout::permuted(&[from[0] * to[1], side, to[2], side * from[3]], [0, 2, 1, 3])
            }
            (true, Toward::Space) => {
                Layout::permuted(&[from[0] * from[1], from[2], side, from[3] / side], [0, 2, 1, 3])
            }
            (false, Toward::Blocks) => Layout::permuted(
                &[from[0], from[1], to[2], side, to[3], side, lanes],
                [0, 3, 5, 1, 2, 4, 6],
            ),
            (false, Toward::Space) => Layout::permuted(
                &[from[0], side, side, to[1], from[2], from[3], lanes],
                [0, 3, 4, 1, 5, 2, 6],
            ),
        };
        cx.set_output(0, layout.read(input, &to, cx.pool())?)
    })
}

fn block_side(side: i64) -> Result<usize> {
    require!(side > 0, "block sizes must be positive, not {side}")?;
    Ok(side as usize)
}

fn batch_shape(c: &mut ShapeCtx, toward: Toward) -> Result<()> {
    let (input, sides) = match c.attrs.optional::<i64>("block_size")? {
        Some(side) => (c.input(0).with_rank(4)?, Some(vec![Some(side); 2])),
        None => (c.input(0).clone(), vector_elements(c, 1)?),
    };
    let Some(sides) = sides else {
        return c.set_output(0, input.rank().map_or(PartialShape::UNKNOWN, PartialShape::of_rank));
    };
    let margins = c
        .value(c.input_count() - 1)
        .map(|matrix| read_margins(matrix, sides.len(), "margins"))
        .transpose()?;
    let cut = |(axis, side): (usize, Option<i64>)| {
        let margin = margins.as_ref().map(|margins| margins[axis][0] + margins[axis][1]);
        Ok(Cut { side: side.map(block_side).transpose()?, margin })
    };
    c.set_output(
        0,
        traded(
            &input,
            toward,
            0,
            1,
            &sides.into_iter().enumerate().map(cut).collect::<Result<Vec<_>>>()?,
        )?,
    )
}

/// The inputs of a batch op, checked.
struct BatchTrade {
    sides: Shape,
    /// For every axis of the input.
    margins: Margins,
    shape: Shape,
}

impl BatchTrade {
    /// The older ops have a square `block_size` instead of an input.
    fn new(
        cx: &KernelCtx,
        toward: Toward,
        block_size: Option<usize>,
        what: &str,
    ) -> Result<BatchTrade> {
        let input = cx.input(0);
        let sides: Shape = match block_size {
            Some(side) => input.dims::<4>("input").map(|_| Shape::from_elem(side, 2))?,
            None => int_vector(cx.input(1), "block_shape")?
                .into_iter()
                .map(block_side)
                .collect::<Result<_>>()?,
        };
        let mut margins = read_margins(cx.input(cx.inputs().len() - 1), sides.len(), what)?;
        let cut = |(&side, &[before, after]): (_, &[usize; 2])| Cut {
            side: Some(side),
            margin: Some(before + after),
        };
        let cuts: Vec<_> = sides.iter().zip(&margins).map(cut).collect();
        let shape = whole(traded(&input.shape().into(), toward, 0, 1, &cuts)?)?;
        margins.insert(0, [0, 0]);
        margins.resize(input.rank(), [0, 0]);
        Ok(BatchTrade { sides, margins, shape })
    }

    /// The elements in each position of space.
    fn depth(&self, input: &Tensor) -> usize {
        input.shape()[1 + self.sides.len()..].iter().product()
    }
}

fn space_to_batch(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let block_size = node.attrs.optional("block_size")?;
    kernel(move |cx| {
        let input = cx.input(0);
        let trade = BatchTrade::new(cx, Toward::Blocks, block_size, "paddings")?;
        let padded = pad(input, &trade.margins, Border::Constant(None), cx.pool())?;
        let count = trade.sides.len();
        // From [batch, blocks, side, blocks, side.., depth] to [side, side.., batch, blocks,
        // blocks.., depth].
        let space =
            trade.shape[1..].iter().zip(&trade.sides).flat_map(|(&blocks, &side)| [blocks, side]);
        let sizes: Shape =
            [input.shape()[0]].into_iter().chain(space).chain([trade.depth(input)]).collect();
        let order =
            (1..=count).map(|axis| 2 * axis).chain([0]).chain((0..=count).map(|axis| 2 * axis + 1));
        cx.set_output(0, Layout::permuted(&sizes, order).read(&padded, &trade.shape, cx.pool())?)
    })
}

fn batch_to_space(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let block_size = node.attrs.optional("block_size")?;
    kernel(move |cx| {
        let input = cx.input(0);
        let trade = BatchTrade::new(cx, Toward::Space, block_size, "crops")?;
        let BatchTrade { sides, margins, shape } = &trade;
        let count = trade.sides.len();
        // From [side, side.., batch, blocks, blocks.., depth] to [batch, blocks, side, blocks,
        // side.., depth].
        let sizes = [sides, &shape[..1], &input.shape()[1..=count], &[trade.depth(input)]].concat();
        let order = [count].into_iter().chain((0..count).flat_map(|axis| [count + 1 + axis, axis]));
        let full: Shape = shape
            .iter()
            .zip(margins)
            .map(|(size, [before, after])| size + before + after)
            .collect();
        let joined =
            Layout::permuted(&sizes, order.chain([2 * count + 1])).read(input, &full, cx.pool())?;
        let spans = shape.iter().zip(margins).map(|(&size, &[before, _])| Span::run(before, size));
        cx.set_output(0, Layout::of_spans(&full, spans).read(&joined, shape, cx.pool())?)
    })
}
