//! Files that name classes.

use std::collections::BTreeMap;
use std::path::Path;

use ferroflow::{Error, Result};
use serde_json::Value;

use crate::error::{invalid, require};
use crate::text_file;

/// The names of classes, by index.
pub struct Labels(Vec<String>);

impl Labels {
    pub fn read(path: &Path) -> Result<Labels> {
        let file = std::fs::read(path).map_err(|error| Error::io(path, &error))?;
        let is_json = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
        let parse = |text: String| {
            let names = match serde_json::from_str(&text) {
                Ok(json @ (Value::Array(_) | Value::Object(_))) => from_json(&json)?,
                Err(error) if is_json => return Err(invalid!("it is not JSON: {error}")),
                _ => text_file::lines(&text).iter().map(|line| line.trim().into()).collect(),
            };
            require!(!names.is_empty(), "it has no labels").map(|()| Labels(names))
        };
        text_file::decode(&file).and_then(parse).map_err(|error| error.context(path.display()))
    }

    pub fn all(&self) -> &[String] {
        &self.0
    }

    /// The names for an output of so many classes. ImageNet's usual list starts with one that
    /// Keras's models lack.
    pub fn for_classes(&self, classes: usize) -> Option<&[String]> {
        let is_filler =
            |name: &str| ["background", "dummy"].contains(&name.to_lowercase().trim_matches('_'));
        match &self.0[..] {
            all if all.len() == classes => Some(all),
            [first, rest @ ..] if rest.len() == classes && is_filler(first) => Some(rest),
            _ => None,
        }
    }
}

/// A list; or an object by index, as Keras's class index and a configuration's `id2label` are.
fn from_json(json: &Value) -> Result<Vec<String>> {
    let name = |value: &Value| {
        let last = value.as_array().and_then(|synonyms| synonyms.last()).unwrap_or(value);
        last.as_str().map(String::from).ok_or_else(|| invalid!("{value} is not a label"))
    };
    let json = json.get("id2label").unwrap_or(json);
    let Some(object) = json.as_object() else {
        return json.as_array().into_iter().flatten().map(name).collect();
    };
    let mut by_index = BTreeMap::new();
    for (key, value) in object {
        let index: usize = key.parse().map_err(|_| invalid!("'{key}' is not a class's index"))?;
        by_index.insert(index, value);
    }
    let at = |index| by_index.get(&index).ok_or_else(|| invalid!("it has no label {index}"));
    (0..object.len()).map(|index| name(at(index)?)).collect()
}
