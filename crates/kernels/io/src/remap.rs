//! Carries a trained matrix over from one vocabulary to another.

use std::collections::{HashMap, HashSet};

use ff_formats::checkpoint::Reader;
use ff_formats::fs;
use ff_formats::records::{Compression, Input};
use ff_framework::{Kernel, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_tensor::{Result, TString, Tensor, invalid, require, status};

use crate::file::scalar;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("GenerateVocabRemapping", remapping_shapes, build_remapping),
    KernelDef::new("LoadAndRemapMatrix", matrix_shape, build_load),
];

fn remapping_shapes(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, [Some(c.attrs.get("num_new_vocab")?)])?;
    c.set_output(1, [])
}

fn matrix_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, [Some(c.attrs.get("num_rows")?), Some(c.attrs.get("num_cols")?)])
}

/// The first `count` lines of a file, or all.
fn words(filename: &Tensor, count: Option<usize>) -> Result<Vec<Vec<u8>>> {
    let path = fs::path_from_bytes(scalar::<TString>(filename, "a vocabulary's filename")?);
    let mut input = Input::open(path, Compression::None)?;
    let mut words = Vec::new();
    let name = path.display();
    while count != Some(words.len())
        && let Some(word) = input.line()?
    {
        require!(!word.is_empty(), "{name} has an empty line after {} words", words.len())?;
        words.try_reserve(1)?;
        words.push(word);
    }
    let wanted = count.unwrap_or(words.len());
    require!(words.len() == wanted, "{name} has {} words, but {wanted} are needed", words.len())?;
    Ok(words)
}

fn build_remapping(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let offset: usize = node.attrs.get("new_vocab_offset")?;
    let count: usize = node.attrs.get("num_new_vocab")?;
    let old_count = usize::try_from(node.attrs.get::<i64>("old_vocab_size")?).ok();
    kernel(move |cx| {
        let new = words(cx.input(0), Some(offset + count))?;
        let old = words(cx.input(1), old_count)?;
        let mut old_ids = HashMap::new();
        old_ids.try_reserve(old.len())?;
        if let Some((word, _)) =
            old.iter().zip(0i64..).find(|&(word, id)| old_ids.insert(word, id).is_some())
        {
            return Err(status!(
                FailedPrecondition,
                "the old vocabulary has '{}' twice",
                word.escape_ascii()
            ));
        }
        let ids: Vec<i64> =
            new[offset..].iter().map(|word| old_ids.get(word).map_or(-1, |&id| id)).collect();
        let present = ids.iter().filter(|&&id| id >= 0).count();
        cx.set_outputs([Tensor::vector(&ids)?, Tensor::scalar(present as i32)?])
    })
}

/// The old position of each of `count` rows or columns, or None for one that is new.
fn old_positions(
    remapping: &Tensor,
    count: usize,
    old_count: usize,
    what: &str,
) -> Result<Vec<Option<usize>>> {
    let [len] = remapping.dims(what)?;
    let mut seen = HashSet::new();
    require!(len == count, "Size of {what} is {len} instead of being equal to {count}")?;
    let check = |&id: &i64| match usize::try_from(id) {
        Ok(id) if id >= old_count => Err(status!(
            Internal,
            "{what} has the old ID {id}, but the matrix has only {old_count}"
        )),
        Ok(id) if !seen.insert(id) => {
            Err(status!(Unimplemented, "{what} maps the old ID {id} to two new ones"))
        }
        id => Ok(id.ok()),
    };
    remapping.data()?.iter().map(check).collect()
}

fn build_load(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let height: usize = node.attrs.get("num_rows")?;
    let width: usize = node.attrs.get("num_cols")?;
    kernel(move |cx| {
        cx.input(2).dims::<1>("row_remapping")?;
        let checkpoint = Reader::open(fs::path_from_bytes(cx.input(0).item::<TString>()?))?;
        let old = checkpoint.read(cx.input(1).item::<TString>()?)?;
        let [old_height, old_width] = old.dims("the stored tensor")?;
        let old_values = old.data::<f32>()?;
        let rows = old_positions(cx.input(2), height, old_height, "row_remapping")?;
        let mut out = Tensor::alloc(old.dtype(), &[height, width])?;
        let columns = if cx.input(3).is_empty() {
            require!(
                width == old_width,
                "the stored matrix has {old_width} columns, but num_cols is {width}"
            )?;
            None
        } else {
            Some(old_positions(cx.input(3), width, old_width, "col_remapping")?)
        };
        let mut fresh = cx.input(4).data::<f32>()?.iter();
        let given = cx.input(4).len();
        for (position, value) in out.data_mut::<f32>()?.iter_mut().enumerate() {
            let column = columns
                .as_ref()
                .map_or(Some(position % width), |columns| columns[position % width]);
            let kept = rows[position / width]
                .zip(column)
                .map(|(row, column)| &old_values[row * old_width + column]);
            *value = *kept
                .or_else(|| fresh.next())
                .ok_or_else(|| invalid!("{given} initializing_values are too few"))?;
        }
        require!(
            fresh.len() == 0,
            "{} of the {given} initializing_values are left over",
            fresh.len()
        )?;
        cx.set_output(0, out)
    })
}
