//! The loader and the engine on bytes in memory.

use ff_pool::ThreadPool;
use ff_tensor::{Result, Tensor, status};

use crate::batch::Widths;
use crate::model::{Model, Options};

/// Whether `bytes` are a model that loads and runs. They hold `header.pb`, `data_spec.pb` and the
/// header of the model's kind, each after its length in two little-endian bytes, and then a node
/// file.
pub fn accepts_forests(bytes: &[u8]) -> bool {
    let Some([header, data_spec, kind_header, nodes]) = unpack(bytes) else { return false };
    let read = |name: &str| match name {
        "header.pb" => Ok(header.to_vec()),
        "data_spec.pb" => Ok(data_spec.to_vec()),
        "nodes-00000-of-00001" => Ok(nodes.to_vec()),
        _ if name.ends_with("_header.pb") => Ok(kind_header.to_vec()),
        _ => Err(status!(NotFound, "{name}")),
    };
    let run = |gives_leaves| -> Result<()> {
        let model = Model::load(&read, Options { gives_leaves, ..Options::default() })?;
        let pool = ThreadPool::new(1);
        for len in [1, 40] {
            let inputs = examples(model.widths(), len)?;
            model.predict(&inputs, &pool)?;
            if gives_leaves {
                model.leaves(&inputs, &pool)?;
            }
        }
        Ok(())
    };
    run(false).is_ok() & run(true).is_ok()
}

pub fn unpack(mut bytes: &[u8]) -> Option<[&[u8]; 4]> {
    let mut next = || {
        let (len, rest) = bytes.split_first_chunk()?;
        let file;
        (file, bytes) = rest.split_at_checked(u16::from_le_bytes(*len).into())?;
        Some(file)
    };
    Some([next()?, next()?, next()?, bytes])
}

/// The feature inputs of an inference op, with missing and out-of-range values among them.
pub fn examples(widths: Widths, len: usize) -> Result<Vec<Tensor>> {
    fn cycle<T: Copy>(values: &[T], len: usize) -> Vec<T> {
        values.iter().copied().cycle().take(len).collect()
    }
    let Widths { numerical, boolean, categorical, sets } = widths;
    let reals = [0.5, -1.25, f32::NAN, 0.0, 2.0, -0.25, 1.0, f32::INFINITY, -3.0, 0.125, 0.75];
    let categories = [1, 2, -1, 0, 3, 35, 1000, 4, -7, 5, 17, 9, 6];
    let splits = |count: usize, step: usize| -> Vec<i64> {
        (0..=count).map(|index| (index * step) as i64).collect()
    };
    Ok(vec![
        Tensor::from_slice(&[len, numerical], &cycle(&reals, len * numerical))?,
        Tensor::from_slice(&[len, boolean], &cycle(&[1.0, 0.0, f32::NAN, 0.25], len * boolean))?,
        Tensor::from_slice(&[len, categorical], &cycle(&categories, len * categorical))?,
        Tensor::vector(&cycle(&[1, 4, 7, 2, -1, 0, 900, 12, 3, 5], len * sets * 2))?,
        Tensor::vector(&splits(len * sets, 2))?,
        Tensor::vector(&splits(len, sets))?,
    ])
}
