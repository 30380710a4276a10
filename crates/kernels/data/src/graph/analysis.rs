//! What the recipes of a pipeline tell of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use ff_framework::OpDef;
use ff_proto::{AttrValue, FunctionDef, attr_value::Value};
use ff_tensor::{Result, status};

use crate::cursor::with_room;
use crate::dataset::Dataset;
use crate::recipe::{Recipe, plain};

/// What to do about state that a dataset's functions use, which is never saved with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Ignore,
    Fail,
}

/// TensorFlow does not count the state of these, nor that of ops which make datasets.
const HARMLESS: [&str; 15] = [
    "Assert",
    "Case",
    "DummyIterationCounter",
    "DummyMemoryCache",
    "DummySeedGenerator",
    "If",
    "LookupTableFind",
    "LookupTableFindV2",
    "LookupTableSize",
    "LookupTableSizeV2",
    "Print",
    "PrintV2",
    "StatefulPartitionedCall",
    "Timestamp",
    "While",
];

impl Policy {
    /// From an `ExternalStatePolicy`. The one that warns ignores, since nothing is logged.
    pub fn from_number(number: i64) -> Policy {
        if number == 2 { Policy::Fail } else { Policy::Ignore }
    }

    pub fn check(self, dataset: &Dataset) -> Result<()> {
        if self == Policy::Ignore {
            return Ok(());
        }
        for Dataset { recipe, .. } in dataset.with_all_held() {
            let functions = functions_of(recipe);
            let ops = functions.values().flat_map(|it| &it.node_def).map(|node| &*node.op);
            let mut stateful = ops.filter(|op| OpDef::find(op).is_some_and(|op| op.is_stateful));
            let is_dataset = |op: &str| op.contains("Dataset") && !op.ends_with(plain(op));
            if let Some(op) = stateful.find(|op| !HARMLESS.contains(op) && !is_dataset(op)) {
                return Err(status!(FailedPrecondition, "{op} is stateful."));
            }
        }
        Ok(())
    }
}

fn names_in<'a>(attr: &'a AttrValue, names: &mut Vec<&'a str>) {
    let functions = match &attr.value {
        Some(Value::Func(function)) => std::slice::from_ref(&**function),
        Some(Value::List(list)) => &list.func,
        _ => &[],
    };
    for function in functions {
        names.push(&function.name);
        function.attr.values().for_each(|attr| names_in(attr, names));
    }
}

/// All the functions that the op can call, by name.
pub fn functions_of(recipe: &Recipe) -> BTreeMap<String, Arc<FunctionDef>> {
    let mut found = BTreeMap::new();
    let Some(library) = &recipe.functions else { return found };
    let mut pending: Vec<_> = recipe.attrs.functions().map(|it| it.name.to_string()).collect();
    while let Some(name) = pending.pop() {
        let Some(function) = library.definition(&name).filter(|_| !found.contains_key(&name))
        else {
            continue;
        };
        let mut names = Vec::new();
        for node in &function.node_def {
            names.push(&*node.op);
            node.attr.values().for_each(|attr| names_in(attr, &mut names));
        }
        pending.extend(names.into_iter().map(String::from));
        found.insert(name, function);
    }
    found
}

/// The size of the batches, if it can be read off the stages.
pub fn batch_size(dataset: &Dataset) -> Option<i64> {
    let recipe = &dataset.recipe;
    let mut sizes = recipe.sources().map(|source| with_room(|| batch_size(source)));
    match recipe.name() {
        "Batch" | "PaddedBatch" | "MapAndBatch" => recipe.input("batch_size").ok()?.to_index().ok(),
        "AssertCardinality" | "Cache" | "Concatenate" | "Filter" | "Options" | "ParseExample"
        | "Prefetch" | "Repeat" | "Shard" | "Shuffle" | "ShuffleAndRepeat" | "Skip" | "Take"
        | "Zip" => sizes.next()?.filter(|&first| sizes.all(|other| other == Some(first))),
        _ => None,
    }
}
