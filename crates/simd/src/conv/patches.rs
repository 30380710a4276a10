//! The windows of an image as the rows of a matrix, copying as little of them as is fast.

use std::ops::Range;

use super::{FilterShape, Geometry};
use crate::scratch::{Scratch, VALUES_PER_POINTER};
use crate::vector::{MAX_LANES, Vector, compiled_for, dispatch, unrolled};
use crate::{Level, Matrix, OutOfMemory};

/// With fewer channels than this, a segment spans a whole row of the window, so that it is long
/// enough to be fast.
const FEW_CHANNELS: usize = 32;

/// Rows of a window that are shorter than this are copied, so that the window is one segment.
const SHORT_ROW: usize = 8;
/// So few outputs do too little with each tap to pay for listing it.
const FEW_OUTPUTS: usize = 8;

/// The segments in a window of this filter, unless it is dilated or has groups.
pub fn count_segments([height, width, inputs, outputs]: FilterShape) -> usize {
    if width * inputs < SHORT_ROW {
        1
    } else if inputs < FEW_CHANNELS || outputs <= FEW_OUTPUTS {
        height
    } else {
        height * width
    }
}

/// A matrix with a row per output pixel. A row is a list of segments of the input, or of zeros for
/// the padding.
pub struct Patches<'a> {
    input: &'a [f32],
    geometry: &'a Geometry,
    /// The input channels to read.
    channels: Range<usize>,
    /// The taps in a segment: one, a row of the window, or all.
    taps_per_segment: usize,
}

impl<'a> Patches<'a> {
    /// `geometry` has been checked against `input`.
    pub fn new(
        input: &'a [f32],
        geometry: &'a Geometry,
        channels: Range<usize>,
        outputs: usize,
    ) -> Self {
        let Geometry { rows, columns, .. } = geometry;
        let shape = [rows.kernel, columns.kernel, channels.len(), outputs];
        let taps = rows.kernel * columns.kernel;
        let taps_per_segment = match taps / count_segments(shape) {
            _ if columns.dilation > 1 || channels.len() < geometry.channels => 1,
            most if rows.dilation > 1 || channels.is_empty() => most.min(columns.kernel),
            most => most,
        };
        Patches { input, geometry, channels, taps_per_segment }
    }

    pub fn rows(&self) -> usize {
        self.geometry.output_pixels()
    }

    pub fn segments(&self) -> usize {
        self.geometry.rows.kernel * self.geometry.columns.kernel / self.taps_per_segment
    }

    pub fn segment_len(&self) -> usize {
        self.taps_per_segment * self.channels.len()
    }

    /// A buffer that starts with pointers to the segments of `pixels`, and holds those that are not
    /// in the input.
    pub fn list(&self, pixels: Range<usize>) -> Result<Scratch, OutOfMemory> {
        let Geometry { rows, columns, channels, .. } = *self.geometry;
        if self.taps_per_segment > columns.kernel {
            return self.list_stacked(pixels);
        }
        let segments = self.segments();
        let segment_len = self.segment_len();
        let interior = columns.interior();
        let edge_pixels =
            (columns.output - interior.len()) * (pixels.len().div_ceil(columns.output) + 1);
        let copies =
            if self.taps_per_segment > 1 { edge_pixels.min(pixels.len()) * segments } else { 0 };
        let list_len = pixels.len().saturating_mul(segments * VALUES_PER_POINTER);
        let scratch =
            Scratch::new(list_len.saturating_add((1 + copies).saturating_mul(segment_len)))?;
        let segments_per_row = segments / rows.kernel;

        // SAFETY: the buffer holds a pointer per segment, a segment of zeros, and a copy of each
        // segment that is partly padding. Pointers into the input are made only from positions
        // inside it.
        unsafe {
            let list = scratch.as_ptr().cast::<*const f32>();
            let zeros = scratch.as_ptr().add(list_len);
            zeros.write_bytes(0, segment_len);
            let mut copy = zeros.add(segment_len);
            let mut pixel = pixels.start;
            while pixel < pixels.end {
                // The pixels of one output row.
                let line = pixel / columns.output;
                let first = pixel % columns.output;
                let run = first..columns.output.min(first + pixels.end - pixel);
                for segment in 0..segments {
                    let y = rows.position(line % rows.output, segment / segments_per_row);
                    let tap = segment % segments_per_row;
                    let entry = |x: usize| {
                        list.add((pixel - pixels.start + x - first) * segments + segment)
                    };
                    if y >= rows.input {
                        run.clone().for_each(|x| *entry(x) = zeros);
                        continue;
                    }
                    let row = (line / rows.output * rows.input + y) * columns.input * channels
                        + self.channels.start;
                    let at = |x: usize, tap: usize| {
                        self.input.as_ptr().wrapping_add(row + columns.position(x, tap) * channels)
                    };
                    let inner = interior.start.clamp(run.start, run.end)
                        ..interior.end.clamp(run.start, run.end);
                    inner.clone().for_each(|x| *entry(x) = at(x, tap));
                    for x in (run.start..inner.start).chain(inner.end..run.end) {
                        let taps = columns.taps(x);
                        *entry(x) = if self.taps_per_segment == 1 || taps.is_empty() {
                            if taps.contains(&tap) { at(x, tap) } else { zeros }
                        } else {
                            copy.write_bytes(0, segment_len);
                            copy.add(taps.start * channels)
                                .copy_from(at(x, taps.start), taps.len() * channels);
                            copy = copy.add(segment_len);
                            copy.sub(segment_len)
                        };
                    }
                }
                pixel += run.len();
            }
        }
        Ok(scratch)
    }

    /// [`list`](Self::list) for windows that are one segment. For each column of outputs, the rows
    /// of its windows are stacked in a copy, where those of neighbouring outputs overlap.
    fn list_stacked(&self, pixels: Range<usize>) -> Result<Scratch, OutOfMemory> {
        let Geometry { rows, columns, channels, .. } = *self.geometry;
        let row_len = columns.kernel * channels;
        let width = columns.output;
        let lines = pixels.start / width..(pixels.end - 1) / width + 1;
        // The rows of the input that a stack has, or null, and where each line's window starts.
        let mut sources = Vec::with_capacity(lines.len() * rows.kernel);
        let mut starts = Vec::with_capacity(lines.len());
        for line in lines.clone() {
            let y = line % rows.output;
            let is_stacked = y > 0 && line > lines.start;
            let kept = if is_stacked { rows.kernel.saturating_sub(rows.stride) } else { 0 };
            starts.push(sources.len() - kept);
            sources.extend((kept..rows.kernel).map(|tap| match rows.position(y, tap) {
                row if row < rows.input => {
                    let row = line / rows.output * rows.input + row;
                    self.input.as_ptr().wrapping_add(row * columns.input * channels)
                }
                _ => std::ptr::null(),
            }));
        }
        if channels == 1 && columns.is_identity() && width <= 2 * pixels.len() {
            // SAFETY: each source is null or a row of the input, which has `width` values.
            return unsafe { list_transposed(pixels, width, &sources, &starts) };
        }
        let list_len = pixels.len().saturating_mul(VALUES_PER_POINTER);
        let copy_len = pixels.len().saturating_mul(self.segment_len());
        let scratch =
            Scratch::new(list_len.saturating_add(copy_len).saturating_add(2 * MAX_LANES))?;
        let list = scratch.as_ptr().cast::<*const f32>();
        let interior = columns.interior();
        let [first_x, last_x] = [pixels.start % width, (pixels.end - 1) % width];
        // SAFETY: the buffer holds a pointer and a whole window for each pixel, and two vectors
        // more. Only taps inside the input are read.
        dispatch!(Level::current(), V => compiled_for!(V, unsafe {
            let mut target = scratch.as_ptr().add(list_len);
            let mut x = first_x;
            for index in 0..pixels.len().min(width) {
                let own = &starts[usize::from(x < first_x)..starts.len() - usize::from(x > last_x)];
                for (line, start) in own.iter().enumerate() {
                    list.add(index + line * width).write(target.add((start - own[0]) * row_len));
                }
                let sources = &sources[own[0]..own[own.len() - 1] + rows.kernel];
                let taps = if interior.contains(&x) { 0..columns.kernel } else { columns.taps(x) };
                let offset = columns.position(x, taps.start).wrapping_mul(channels);
                for &source in sources {
                    if !source.is_null() && taps.len() == columns.kernel {
                        copy_short::<V>(source.add(offset), target, row_len);
                    } else {
                        target.write_bytes(0, row_len);
                        if !source.is_null() && !taps.is_empty() {
                            let len = taps.len() * channels;
                            target.add(taps.start * channels).copy_from(source.add(offset), len);
                        }
                    }
                    target = target.add(row_len);
                }
                x = if x + 1 < width { x + 1 } else { 0 };
            }
        }));
        Ok(scratch)
    }
}

/// The stacks of a window that is one value wide are the columns of the image.
///
/// # Safety
/// Each of `sources` is null, or has `width` values.
unsafe fn list_transposed(
    pixels: Range<usize>,
    width: usize,
    sources: &[*const f32],
    starts: &[usize],
) -> Result<Scratch, OutOfMemory> {
    let height = sources.len().next_multiple_of(MAX_LANES);
    let list_len = pixels.len().saturating_mul(VALUES_PER_POINTER);
    let scratch = Scratch::new(list_len.saturating_add(width.saturating_mul(height)))?;
    let image = Scratch::new(sources.len().saturating_mul(width))?;
    // SAFETY: `image` holds the sources, and is read once they are written. `scratch` holds a
    // pointer for each pixel, and then the columns in whole vectors.
    unsafe {
        for (index, source) in sources.iter().enumerate() {
            let row = image.as_ptr().add(index * width);
            if source.is_null() { row.write_bytes(0, width) } else { row.copy_from(*source, width) }
        }
        let values = std::slice::from_raw_parts(image.as_ptr(), sources.len() * width);
        let stacks = scratch.as_ptr().add(list_len);
        let columns = Matrix::new(values, sources.len(), width).transposed_if(true);
        columns.pack(Level::current(), None, stacks, height);
        let list = scratch.as_ptr().cast::<*const f32>();
        let places = starts.iter().flat_map(|start| (0..width).map(move |x| x * height + start));
        for (index, place) in places.skip(pixels.start % width).take(pixels.len()).enumerate() {
            list.add(index).write(stacks.add(place));
        }
    }
    Ok(scratch)
}

/// # Safety
/// `source` has `len` values, which is not zero, and `target` room for them in whole vectors.
#[inline(always)]
unsafe fn copy_short<V: Vector>(source: *const f32, target: *mut f32, len: usize) {
    let last = (len - 1) / V::LANES * V::LANES;
    // SAFETY: as the caller says.
    unsafe {
        unrolled!(v in SHORT_ROW / V::LANES => {
            if v * V::LANES < last {
                V::load(source.add(v * V::LANES)).store(target.add(v * V::LANES));
            }
        });
        V::load_first(source.add(last), len - last).store(target.add(last));
    }
}
