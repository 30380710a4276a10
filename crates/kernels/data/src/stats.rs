//! Statistics of a pipeline: histograms of its elements' sizes and of the time that they took.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use ff_framework::shapes::{scalars, unknown};
use ff_framework::{Attrs, KernelDef, ResourceHandle, RunEnv, wire};
use ff_kernels_common::Compose;
use ff_kernels_common::histogram::Histogram;
use ff_pool::fork::Mutex;
use ff_proto::summary::Value;
use ff_proto::{Event, Summary};
use ff_tensor::{Result, TString, Tensor};

use crate::args::{Args, datasets, ops};
use crate::cursor::opening;
use crate::dataset::{Dataset, Element};
use crate::recipe::Recipe;
use crate::stored::tensors::total_bytes;

pub const KERNELS: &[KernelDef] = datasets! {
    measured: "BytesProducedStatsDataset" "ExperimentalBytesProducedStatsDataset"
        "LatencyStatsDataset" "ExperimentalLatencyStatsDataset";
    set_aggregator: "SetStatsAggregatorDataset" "ExperimentalSetStatsAggregatorDataset";
};

pub const HANDLES: &[KernelDef] = ops! {
    scalars, |args| handle(args, false)
        => "StatsAggregatorHandle" "ExperimentalStatsAggregatorHandle";
    scalars, |args| handle(args, true) => "StatsAggregatorHandleV2";
    unknown, set_summary_writer => "StatsAggregatorSetSummaryWriter";
    scalars, summarize => "StatsAggregatorSummary" "ExperimentalStatsAggregatorSummary";
};

#[derive(Default)]
struct Aggregator {
    /// The second version writes an event for each value, and has no summary to ask for.
    writes_events: bool,
    histograms: Mutex<BTreeMap<Vec<u8>, Histogram>>,
    summary_writer: Mutex<Option<Tensor>>,
}

fn value_of(tag: &[u8], histogram: &Histogram) -> Value {
    Value { tag: tag.into(), histo: histogram.to_proto().into(), ..Value::default() }
}

impl Aggregator {
    fn of(handle: &Tensor) -> Result<&Aggregator> {
        ResourceHandle::of(handle)?.get()
    }

    fn add(&self, tag: &[u8], value: f64, step: i64, env: &RunEnv) -> Result<()> {
        let writer = self.summary_writer.lock().clone().filter(|_| self.writes_events);
        let mut histograms = self.histograms.lock();
        let histogram = histograms.entry(tag.into()).or_default();
        histogram.add(value);
        let Some(writer) = writer else { return Ok(()) };
        let event = Event {
            wall_time: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
            step,
            summary: Summary { value: vec![value_of(tag, histogram)], ..Summary::default() }.into(),
            ..Event::default()
        };
        drop(histograms);
        let event = Tensor::scalar(TString::new(&wire::encode(&event, "an event")?)?)?;
        env.call_all("ImportEvent", Attrs::new(), &mut [writer, event]).map(drop)
    }
}

fn handle(args: &Args, writes_events: bool) -> Result<Element> {
    Ok(vec![args.address.open(args.env, || Aggregator { writes_events, ..Aggregator::default() })?])
}

fn set_summary_writer(args: &Args) -> Result<Element> {
    // This refuses any other resource.
    args.env.call_all("FlushSummaryWriter", Attrs::new(), &mut args.inputs[1..].to_vec())?;
    *Aggregator::of(&args.inputs[0])?.summary_writer.lock() = Some(args.inputs[1].clone().seal()?);
    Ok(Vec::new())
}

fn summarize(args: &Args) -> Result<Element> {
    let aggregator = Aggregator::of(&args.inputs[0])?;
    let histograms = aggregator.histograms.lock();
    let shown = histograms.iter().filter(|_| !aggregator.writes_events);
    let value = shown.map(|(tag, histogram)| value_of(tag, histogram)).collect();
    let summary = wire::encode(&Summary { value, ..Summary::default() }, "a summary")?;
    Ok(vec![Tensor::scalar(TString::new(&summary)?)?])
}

/// It measures nothing until a later stage gives it an aggregator.
fn measured(args: &Args) -> Result<Dataset> {
    args.scalar::<TString>("tag")?;
    args.unchanged()
}

/// Makes a pipeline again, with its stages of statistics reporting to an aggregator.
struct Attacher<'a> {
    env: &'a RunEnv<'a>,
    aggregator: &'a Tensor,
    prefix: Vec<u8>,
    /// None for a dataset that has no such stage.
    known: HashMap<*const Recipe, Option<Dataset>>,
}

impl Attacher<'_> {
    fn attach(&mut self, dataset: &Dataset) -> Result<Option<Dataset>> {
        let recipe = &dataset.recipe;
        // The nearest aggregator is the one that counts.
        if recipe.name() == "SetStatsAggregator" {
            return Ok(None);
        }
        if let Some(known) = self.known.get(&Arc::as_ptr(recipe)) {
            return Ok(known.clone());
        }
        let mut is_changed = false;
        let changed = recipe.with_sources(|source| {
            let attached = self.attach(source)?;
            is_changed |= attached.is_some();
            Ok(attached.unwrap_or_else(|| source.clone()))
        })?;
        let attached = match recipe.name() {
            "BytesProducedStats" | "LatencyStats" => Some(self.measuring(changed)?),
            _ => is_changed.then(|| changed.make(self.env)).transpose()?,
        };
        self.known.insert(Arc::as_ptr(recipe), attached.clone());
        Ok(attached)
    }

    fn measuring(&self, recipe: Recipe) -> Result<Dataset> {
        let kind = recipe.name();
        let input = Dataset::of(&recipe.inputs[0])?.clone();
        let tag = [&self.prefix[..], recipe.input("tag")?.item::<TString>()?].concat();
        let aggregator = self.aggregator.clone();
        let open = opening(
            kind,
            move |env| Ok((input.cursor(env)?, 0)),
            move |(input, step), env| {
                let start = Instant::now();
                let Some(element) = input.next(env)? else { return Ok(None) };
                let value = match kind {
                    "LatencyStats" => start.elapsed().as_micros() as f64,
                    _ => total_bytes(&element) as f64,
                };
                Aggregator::of(&aggregator)?.add(&tag, value, *step, env)?;
                *step += 1;
                Ok(Some(element))
            },
            |(input, _), state| state.input("", input),
        );
        Ok(Dataset { kind, open, ..recipe.make(self.env)? })
    }
}

fn set_aggregator(args: &Args) -> Result<Dataset> {
    let aggregator = args.tensor("stats_aggregator")?;
    Aggregator::of(aggregator)?;
    args.scalar::<TString>("counter_prefix")?;
    let tag = args.scalar::<TString>("tag")?;
    let prefix = if tag.is_empty() { Vec::new() } else { [tag, &b"::"[..]].concat() };
    let mut attacher = Attacher { env: args.env, aggregator, prefix, known: HashMap::new() };
    let mut inputs = args.inputs.to_vec();
    if let Some(attached) = attacher.attach(args.input()?)? {
        inputs[0] = attached.into_tensor()?;
    }
    Args { inputs: &inputs, ..*args }.unchanged()
}
