//! Joins each window of neighbouring strings along the last axis.

use ff_framework::{Attrs, Kernel, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::Grow;
use ff_kernels_common::args::splits_within;
use ff_kernels_common::text::Text;
use ff_pool::ThreadPool;
use ff_tensor::{DType, PartialShape, Result, TString, Tensor, invalid, status, try_collect};

use super::rows::splits_of;

const COST_PER_WORD: usize = 16;

pub const KERNELS: &[KernelDef] = &[KernelDef::new("NgramsStringJoin", shape, build)];

fn width(attrs: &Attrs) -> Result<usize> {
    let width: i64 = attrs.get("width")?;
    width.try_into().map_err(|_| invalid!("width must not be negative, but is {width}"))
}

fn windows(len: usize, width: usize) -> usize {
    len.saturating_add(1).saturating_sub(width)
}

fn shape(c: &mut ShapeCtx) -> Result<()> {
    let width = width(c.attrs)?;
    (1..c.input_count())
        .try_for_each(|splits| c.set_output(splits, c.input(splits).with_rank(1)?))?;
    match c.input(0).dims() {
        Some([outer @ .., last]) if c.input_count() == 1 => {
            let last = last.map(|len| windows(len, width));
            c.set_output(0, outer.iter().copied().chain([last]).collect::<PartialShape>())
        }
        Some([_]) => c.set_output(0, [None]),
        _ => Ok(()),
    }
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let (width, axis): (_, i64) = (width(node.attrs)?, node.attrs.get("axis")?);
    if axis != -1 {
        return Err(status!(Internal, "n-grams are taken along axis -1, not {axis}"));
    }
    let separator = node.attrs.get::<&[u8]>("string_separator")?.to_vec();
    kernel(move |cx| {
        let words = cx.input(0).data::<TString>()?;
        let joiner = Joiner { words, width, separator: &separator, pool: cx.pool() };
        let [_, outer @ .., inner] = cx.inputs() else {
            let output = joiner.dense(cx.input(0).shape())?;
            return cx.set_output(0, output);
        };
        let splits = splits_within(inner, words.len())?;
        let counts = || splits.windows(2).map(|row| windows(row[1] - row[0], width.max(1)));
        let mut starts = Vec::new();
        for (&start, count) in splits.iter().zip(counts()) {
            (start..start + count).try_for_each(|start| starts.try_push(start))?;
        }
        let values = joiner.join(&[starts.len()], &|index| starts[index])?;
        let outer = try_collect(outer.iter().cloned().map(Ok))?;
        let inner = splits_of(DType::I64, counts())?;
        cx.set_outputs([values].into_iter().chain(outer).chain([inner]))
    })
}

struct Joiner<'a> {
    words: &'a [TString],
    width: usize,
    separator: &'a [u8],
    pool: &'a ThreadPool,
}

impl Joiner<'_> {
    fn dense(&self, shape: &[usize]) -> Result<Tensor> {
        let (&len, outer) = shape.split_last().ok_or_else(|| invalid!("the input is a scalar"))?;
        let count = windows(len, self.width);
        self.join(&[outer, &[count]].concat(), &|index| index / count * len + index % count)
    }

    /// `start` gives the first word of each n-gram.
    fn join(&self, shape: &[usize], start: &(dyn Fn(usize) -> usize + Sync)) -> Result<Tensor> {
        let mut output = Tensor::alloc(DType::String, shape)?;
        let cost = self.width.saturating_mul(COST_PER_WORD);
        self.pool.try_for_rows(
            output.data_mut::<TString>()?,
            1,
            cost,
            |first, ngrams| -> Result<()> {
                let mut text = Text::default();
                for (index, ngram) in (first..).zip(ngrams) {
                    let window = &self.words[start(index)..][..self.width];
                    text.clear();
                    text.join(window.iter().map(TString::as_bytes), self.separator)?;
                    *ngram = TString::new(text.as_bytes())?;
                }
                Ok(())
            },
        )?;
        Ok(output)
    }
}
