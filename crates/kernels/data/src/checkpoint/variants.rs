//! A checkpoint as a tensor: a variant for each path, whose metadata lists the path and its keys.

use std::collections::BTreeMap;

use ff_tensor::{EncodedVariant, Object, Result, Tensor, require};

use super::{Entries, ROOT};
use crate::stored::compressed::uncompress;

const TYPE_NAME: &str = "tensorflow::Iterator";
const SEPARATOR: &str = "@@";

pub fn encode(entries: Entries) -> Result<Tensor> {
    let mut paths = BTreeMap::<&str, (String, Vec<Tensor>)>::new();
    for (full, value) in &entries {
        let (path, key) = full.rsplit_once(':').expect("an entry has a path and a key");
        let (metadata, tensors) = paths.entry(path).or_insert_with(|| (path.into(), Vec::new()));
        metadata.extend([SEPARATOR, key]);
        tensors.push(value.clone());
    }
    let variant = |(metadata, tensors): (String, _)| {
        Object::new(EncodedVariant::new(TYPE_NAME, metadata.into(), tensors))
    };
    Tensor::vector(&paths.into_values().map(variant).collect::<Vec<_>>())
}

pub fn decode(saved: &Tensor) -> Result<Entries> {
    let mut entries = Entries::new();
    for variant in saved.data::<Object>()? {
        let variant = variant.encoded()?;
        let name = &variant.type_name;
        require!(name == TYPE_NAME, "it holds a variant of the type '{name}', not {TYPE_NAME}")?;
        let tensors = match &variant.tensors[..] {
            [only] if is_compressed(only) => uncompress(only)?,
            plain => plain.to_vec(),
        };
        let metadata = String::from_utf8_lossy(&variant.metadata);
        let mut keys = metadata.split(SEPARATOR).filter(|key| !key.is_empty());
        // Some of TensorFlow's paths and keys are spelt in full, after a tag and a bar.
        let path = keys.next().and_then(|path| path.rsplit('|').next()).unwrap_or_default();
        require!(
            path.starts_with(ROOT) && keys.clone().count() == tensors.len(),
            "the keys of '{path}' are damaged"
        )?;
        entries.extend(keys.zip(tensors).map(|(key, tensor)| match key.rsplit_once('|') {
            Some((_, full)) => (full.into(), tensor),
            None => (format!("{path}:{key}"), tensor),
        }));
    }
    Ok(entries)
}

fn is_compressed(tensor: &Tensor) -> bool {
    let variant = tensor.item::<Object>().and_then(Object::encoded);
    variant.is_ok_and(|variant| variant.type_name == "tensorflow.data.CompressedElement")
}
