//! How a dataset was made, from which it can be written as a graph or made again with changes.

use std::sync::Arc;

use ff_framework::{Attrs, FunctionSnapshot, OpDef, RunEnv};
use ff_kernels_common::Compose;
use ff_tensor::{Result, Tensor};

use crate::dataset::Dataset;

#[derive(Clone)]
pub struct Recipe {
    pub op: &'static OpDef,
    pub attrs: Attrs,
    pub inputs: Vec<Tensor>,
    /// What the names in its attributes stood for.
    pub functions: Option<Arc<dyn FunctionSnapshot>>,
}

impl Recipe {
    /// The op's name without its version, "Experimental" and "Dataset".
    pub fn name(&self) -> &'static str {
        plain(self.op.name)
    }

    pub fn input(&self, name: &str) -> Result<&Tensor> {
        Ok(&self.inputs[self.op.input_range(name, &self.attrs)?.start])
    }

    /// The datasets that it draws on, which come first among its inputs, unlike any that are its
    /// elements or that its functions capture.
    pub fn sources(&self) -> impl DoubleEndedIterator<Item = &Dataset> {
        let names = self.op.inputs.iter().map(|arg| arg.name);
        let last = names.take_while(|name| name.contains("dataset")).last();
        let range = last.and_then(|name| self.op.input_range(name, &self.attrs).ok());
        Dataset::among(&self.inputs[..range.map_or(0, |range| range.end)])
    }

    /// The same, with each of its sources changed.
    pub fn with_sources(
        &self,
        mut change: impl FnMut(&Dataset) -> Result<Dataset>,
    ) -> Result<Recipe> {
        let mut recipe = self.clone();
        for (input, source) in recipe.inputs.iter_mut().zip(self.sources()) {
            *input = crate::cursor::with_room(|| change(source))?.into_tensor()?;
        }
        Ok(recipe)
    }

    pub fn make(mut self, env: &RunEnv) -> Result<Dataset> {
        let functions = self.functions.as_deref().map_or(env.functions, |own| own);
        let made = RunEnv { functions, ..*env }.call(self.op.name, self.attrs, &mut self.inputs)?;
        Dataset::of(&made).cloned()
    }
}

/// The name of an op or of one of TensorFlow's iterators, without its version, "Experimental" and
/// "Dataset".
pub fn plain(name: &str) -> &str {
    let unnumbered = name.trim_end_matches(|char: char| char.is_ascii_digit());
    let name = if unnumbered == name { name } else { unnumbered.trim_end_matches('V') };
    name.trim_start_matches("Experimental").trim_end_matches("Dataset")
}

/// The one stage that stands here for all the ops and iterators which give the same elements.
pub fn kind(name: &str) -> &str {
    match plain(name) {
        "ParallelMap" => "Map",
        "ParallelFilter" => "Filter",
        "ParallelBatch" | "MapAndBatch" => "Batch",
        "LegacyParallelInterleave" => "ParallelInterleave",
        "ShuffleAndRepeat" | "FiniteRepeat" | "ForeverRepeat" => "Repeat",
        "FiniteTake" => "Take",
        "FiniteSkip" => "Skip",
        "MemoryCache" | "FileCache" => "Cache",
        "FromTensor" => "Tensor",
        "WindowOp" => "Window",
        other => other,
    }
}
