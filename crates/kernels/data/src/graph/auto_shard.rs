//! Gives one of several workers its part of a pipeline: some of its files, or of its elements.

use ff_framework::{Attrs, OpDef, RunEnv};
use ff_tensor::{Code, PartialShape, Result, Tensor, invalid, require, status};

use super::analysis::functions_of;
use crate::args::Args;
use crate::cursor::with_room;
use crate::dataset::{Dataset, Signature};
use crate::recipe::{Recipe, kind, plain};
use crate::transform::select::SHARD_HINT;

// The values of `AutoShardPolicy`.
const OFF: i64 = -1;
const AUTO: i64 = 0;
const FILE: i64 = 1;
const DATA: i64 = 2;
const HINT: i64 = 3;

fn is_reader(op: &str) -> bool {
    op.contains("Dataset") && matches!(plain(op), "FixedLengthRecord" | "TextLine" | "TFRecord")
}

/// Whether it joins the datasets that its function makes.
fn is_nesting(recipe: &Recipe) -> bool {
    matches!(kind(recipe.op.name), "FlatMap" | "Interleave" | "ParallelInterleave")
}

/// Whether the files that lie behind it can be shared out instead of its elements.
fn is_transparent(recipe: &Recipe) -> bool {
    const KINDS: &str = "AssertNext Batch Cache Filter Map Options PaddedBatch ParseExample \
                         Prefetch Rebatch Repeat Shard Shuffle Skip Take Unbatch Window";
    KINDS.split(' ').any(|own| own == kind(recipe.op.name))
}

struct Sharder<'a> {
    env: &'a RunEnv<'a>,
    workers: i64,
    index: i64,
    replicas: i64,
}

impl Sharder<'_> {
    fn make(&self, op: &str, attrs: Attrs, inputs: Vec<Tensor>) -> Result<Dataset> {
        Recipe { op: OpDef::named(op)?, attrs, inputs, functions: None }.make(self.env)
    }

    fn shard(&self, input: &Dataset) -> Result<Dataset> {
        let attrs = input.signature.to_attrs().with("require_non_empty", true);
        let [workers, index] = [self.workers, self.index].map(Tensor::scalar);
        self.make("ShardDataset", attrs, vec![input.clone().into_tensor()?, workers?, index?])
    }

    /// Workers shuffle differently, so the files are shared out in their own order and then
    /// shuffled.
    fn shard_files(&self, files: &Dataset) -> Result<Dataset> {
        let mut shuffle = None;
        let sharded = self.shard(&self.unshuffled(files, &mut shuffle)?)?;
        let Some(mut shuffle) = shuffle else { return Ok(sharded) };
        for (name, value) in sharded.signature.to_attrs().iter() {
            shuffle.attrs.set(name.clone(), value.clone());
        }
        shuffle.inputs[0] = sharded.into_tensor()?;
        shuffle.make(self.env)
    }

    fn unshuffled(&self, dataset: &Dataset, shuffle: &mut Option<Recipe>) -> Result<Dataset> {
        let recipe = dataset.recipe.with_sources(|source| self.unshuffled(source, shuffle))?;
        if recipe.name() != "Shuffle" {
            return recipe.make(self.env);
        }
        Dataset::of(&shuffle.insert(recipe).inputs[0]).cloned()
    }

    /// If its elements come from flattening a list, as of datasets of files, those are shared out.
    fn by_listed(&self, dataset: &Dataset) -> Result<Option<Dataset>> {
        let recipe = &dataset.recipe;
        let Some(source) = recipe.sources().next() else { return Ok(None) };
        if is_nesting(recipe) && matches!(source.recipe.name(), "Tensor" | "TensorSlice") {
            return self.shard_files(dataset).map(Some);
        }
        let sharded = is_transparent(recipe).then(|| with_room(|| self.by_listed(source)));
        let Some(sharded) = sharded.transpose()?.flatten() else { return Ok(None) };
        recipe.with_sources(|_| Ok(sharded.clone()))?.make(self.env).map(Some)
    }

    /// NotFound if some branch has no files.
    fn by_file(&self, dataset: &Dataset) -> Result<Dataset> {
        let recipe = &dataset.recipe;
        if is_nesting(recipe)
            && let Some(sharded) = self.by_listed(Dataset::of(&recipe.inputs[0])?)?
        {
            return recipe.with_sources(|_| Ok(sharded.clone()))?.make(self.env);
        }
        let is_passed = is_nesting(recipe) || is_transparent(recipe);
        let functions = functions_of(recipe);
        let opens_files =
            functions.values().flat_map(|it| &it.node_def).any(|it| is_reader(&it.op));
        let changed = if is_passed && opens_files {
            recipe.with_sources(|files| self.shard_files(files))?
        } else if is_passed || matches!(recipe.name(), "AssertCardinality" | "Concatenate" | "Zip")
        {
            recipe.with_sources(|source| self.by_file(source))?
        } else {
            return Err(status!(
                NotFound,
                "Found an unshardable source dataset: {} has no dataset of files behind it. Use \
                 the auto-sharding policy DATA",
                recipe.op.name
            ));
        };
        // The number that was asserted is that of all the workers.
        if recipe.name() == "AssertCardinality" {
            return Dataset::of(&changed.inputs[0]).cloned();
        }
        changed.make(self.env)
    }

    fn by_data(&self, dataset: &Dataset) -> Result<Dataset> {
        let recipe = &dataset.recipe;
        if matches!(recipe.name(), "Options" | "Prefetch") {
            return recipe.with_sources(|source| self.by_data(source))?.make(self.env);
        }
        if recipe.op.name != "RebatchDatasetV2" {
            return self.shard(dataset);
        }
        // Each worker takes its turn at the parts of a batch, so those must be one per replica.
        require!(
            self.replicas >= 1,
            "`num_replicas` must be at least 1, but is {}",
            self.replicas
        )?;
        let open = |shape: &PartialShape| match shape.dims() {
            Some([_, rest @ ..]) => [None].into_iter().chain(rest.iter().copied()).collect(),
            _ => shape.clone(),
        };
        let shapes = dataset.signature.shapes.iter().map(open).collect();
        let attrs = Signature { dtypes: dataset.signature.dtypes.clone(), shapes }.to_attrs();
        let inputs = vec![recipe.inputs[0].clone(), Tensor::scalar(self.replicas)?];
        self.shard(&self.make("RebatchDataset", attrs, inputs)?)
    }

    fn by_hint(&self, dataset: &Dataset) -> Result<Dataset> {
        let recipe = dataset.recipe.with_sources(|source| self.by_hint(source))?;
        if recipe.name() == "Shard" && recipe.input("num_shards")?.to_index()? == SHARD_HINT {
            return self.shard(Dataset::of(&recipe.inputs[0])?);
        }
        recipe.make(self.env)
    }
}

pub fn auto_shard(args: &Args) -> Result<Dataset> {
    let input = args.input()?;
    let workers = args.at_least("num_workers", 1)? as i64;
    let index = args.at_least("index", 0)? as i64;
    require!(index < workers, "index must be between 0 and {}, but is {index}", workers - 1)?;
    let replicas = args.attrs.optional("num_replicas")?.unwrap_or(0);
    let sharder = Sharder { env: args.env, workers, index, replicas };
    let policy = match input.parsed_options()?.distribute_options.auto_shard_policy.to_i32().into()
    {
        AUTO => args.attrs.get("auto_shard_policy")?,
        chosen => chosen,
    };
    match policy {
        OFF => Ok(input.clone()),
        FILE if workers == 1 => Ok(input.clone()),
        FILE => sharder.by_file(input),
        DATA => sharder.by_data(input),
        HINT => sharder.by_hint(input),
        AUTO => match sharder.by_file(input) {
            Err(error) if error.code() == Code::NotFound => sharder.by_data(input),
            sharded => sharded,
        },
        _ => Err(invalid!("there is no auto_shard_policy {policy}")),
    }
}
