//! Cuts a broadcast into pieces that an inner loop can take.

use bytemuck::{cast_slice, cast_slice_mut};
use ff_simd::vectorize;
use ff_tensor::{Cell, DType, Result, Shape, Tensor, broadcast_shapes};
use smallvec::SmallVec;

use super::loops::{Loop, MAX_OPERANDS, Operand, with_short_constant};
use super::staging::{BLOCK, Scratch, tile};
use crate::number::Plain;

/// Rows at least this long repay a call of their own.
const LONG_ROW: usize = 256;

type PerOperand = [usize; MAX_OPERANDS];

#[derive(Clone, Copy)]
struct Axis {
    size: usize,
    /// In elements; 0 for an operand that is stretched.
    strides: PerOperand,
}

/// How the inputs map to an output that is not empty. Neighbouring axes that stretch the same inputs are merged.
pub struct Layout {
    /// Innermost first. There is at least one.
    axes: SmallVec<[Axis; 4]>,
}

/// An input's bytes and element width, or `None` if the output has taken its place.
pub type Source<'a> = Option<(&'a [u8], usize)>;

pub fn common_shape(inputs: &[Tensor]) -> Result<Shape> {
    inputs.iter().try_fold(Shape::new(), |shape, input| broadcast_shapes(&shape, input.shape()))
}

impl Layout {
    pub fn new(inputs: &[Tensor], shape: &[usize]) -> Layout {
        let mut axes = SmallVec::<[Axis; 4]>::new();
        let mut spans = [1; MAX_OPERANDS];
        for (distance, &size) in shape.iter().rev().enumerate().filter(|(_, size)| **size != 1) {
            let mut strides = [0; MAX_OPERANDS];
            for ((input, stride), span) in inputs.iter().zip(&mut strides).zip(&mut spans) {
                if input.shape().iter().nth_back(distance) == Some(&size) {
                    *stride = *span;
                    *span *= size;
                }
            }
            match axes.last_mut() {
                Some(inner) if inner.strides.map(|stride| stride * inner.size) == strides => inner.size *= size,
                _ => axes.push(Axis { size, strides }),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { size: 1, strides: [1; MAX_OPERANDS] });
        }
        Layout { axes }
    }

    /// The element of each input that belongs to an element of the output.
    fn offsets(&self, mut position: usize) -> PerOperand {
        let mut offsets = [0; MAX_OPERANDS];
        for axis in &self.axes {
            for (offset, stride) in offsets.iter_mut().zip(axis.strides) {
                *offset += position % axis.size * stride;
            }
            position /= axis.size;
        }
        offsets
    }

    fn has_short_rows(&self) -> bool {
        self.axes.len() > 1 && self.axes[0].size < LONG_ROW
    }

    /// The output may be shared out at multiples of this many elements.
    pub fn granule(&self) -> usize {
        if self.has_short_rows() { self.axes[0].size } else { 64 }
    }

    /// Computes the part of the output that starts at element `position`, a multiple of the granule.
    pub fn run(&self, inner: &Loop, sources: &[Source], position: usize, out: &mut [u8]) -> Result<()> {
        if self.has_short_rows() {
            self.run_blocks(inner, sources, position, out)
        } else {
            self.run_rows(inner, sources, position, out)
        }
    }

    fn run_rows(&self, inner: &Loop, sources: &[Source], mut position: usize, mut out: &mut [u8]) -> Result<()> {
        let (row, out_width) = (self.axes[0], inner.output.width());
        while !out.is_empty() {
            let len = (row.size - position % row.size).min(out.len() / out_width);
            let offsets = self.offsets(position);
            let mut operands = [Operand::Output; MAX_OPERANDS];
            for (index, source) in sources.iter().enumerate() {
                let Some((bytes, width)) = *source else { continue };
                let bytes = &bytes[offsets[index] * width..];
                operands[index] = match row.strides[index] {
                    0 => Operand::Repeat(&bytes[..width]),
                    _ => Operand::Run(&bytes[..len * width]),
                };
            }
            let (piece, rest) = out.split_at_mut(len * out_width);
            inner.run(&operands[..sources.len()], piece)?;
            (position, out) = (position + len, rest);
        }
        Ok(())
    }

    /// Takes many rows at a time, writing out the inputs that are stretched along just one of the two inner axes.
    fn run_blocks(&self, inner: &Loop, sources: &[Source], mut position: usize, mut out: &mut [u8]) -> Result<()> {
        let (row, column, out_width) = (self.axes[0], self.axes[1], inner.output.width());
        // A multiple of 16 rows keeps every block as aligned as the first.
        let most_rows = (BLOCK / row.size).next_multiple_of(16).min(column.size);
        let mut scratch: [Scratch; MAX_OPERANDS] = Default::default();
        let mut tiled_offsets = [None; MAX_OPERANDS];
        while !out.is_empty() {
            let rows_left = column.size - position / row.size % column.size;
            let len = (most_rows.min(rows_left) * row.size).min(out.len() / out_width);
            let offsets = self.offsets(position);
            let mut operands = [Operand::Output; MAX_OPERANDS];
            for (index, (source, scratch)) in sources.iter().zip(&mut scratch).enumerate() {
                let Some((bytes, width)) = *source else { continue };
                let bytes = &bytes[offsets[index] * width..];
                operands[index] = match (column.strides[index], row.strides[index]) {
                    (0, 0) => Operand::Repeat(&bytes[..width]),
                    (0, _) => {
                        let tiles = scratch.bytes(most_rows * row.size * width)?;
                        if tiled_offsets[index].replace(offsets[index]) != Some(offsets[index]) {
                            tile(&bytes[..row.size * width], tiles);
                        }
                        Operand::Run(&tiles[..len * width])
                    }
                    (_, 0) => {
                        let stretched = scratch.bytes(len * width)?;
                        stretch(bytes, width, row.size, stretched);
                        Operand::Run(stretched)
                    }
                    _ => Operand::Run(&bytes[..len * width]),
                };
            }
            let (piece, rest) = out.split_at_mut(len * out_width);
            inner.run(&operands[..sources.len()], piece)?;
            (position, out) = (position + len, rest);
        }
        Ok(())
    }
}

/// Fills `out` with `times` copies of each element in turn.
fn stretch(elements: &[u8], width: usize, times: usize, out: &mut [u8]) {
    #[inline(always)]
    fn fill_rows<T: Plain>(elements: &[u8], times: usize, out: &mut [u8]) {
        for (row, &element) in cast_slice_mut::<_, T>(out).chunks_exact_mut(times).zip(cast_slice(elements)) {
            row.fill(element);
        }
    }
    match width {
        1 => fill_rows::<u8>(elements, times, out),
        4 => vectorize(
            #[inline(always)]
            || with_short_constant!(times => fill_rows::<u32>(elements, times, out)),
        ),
        _ => out.chunks_mut(times * width).zip(elements.chunks(width)).for_each(|(row, element)| tile(element, row)),
    }
}

/// The slow way, for strings and objects: each element of the result from the offsets of its inputs' elements.
pub fn gather_each<T: Cell>(inputs: &[Tensor], dtype: DType, f: impl Fn(PerOperand) -> Result<T>) -> Result<Tensor> {
    let shape = common_shape(inputs)?;
    let mut out = Tensor::alloc(dtype, &shape)?;
    let layout = Layout::new(inputs, &shape);
    for (position, element) in out.cells_mut()?.iter_mut().enumerate() {
        *element = f(layout.offsets(position))?;
    }
    Ok(out)
}
