//! `ferroflow explain`.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use ferroflow::profile::{self, Peaks, Record, StepId};
use ferroflow::{Result, fs};
use serde_json::{Value, json};

use crate::args::ExplainArgs;
use crate::call::{Call, Feed, Missing};
use crate::load::options;
use crate::perfetto;
use crate::text::{Dims, dtype_name, json_page, page, table};
use crate::timing::{input_lines, milliseconds, percentile, repeat, shown};

/// The runs whose times are kept for each step's median.
const MAX_KEPT_RUNS: usize = 1000;
/// A long list of fused ops is cut to so many, except in JSON.
const MAX_SHOWN_OPS: usize = 6;

struct Step {
    /// Its first call in the last run.
    record: Record,
    /// In that run. A step of a loop's body has many.
    calls: usize,
    /// Of all its calls, in each run.
    times: Vec<Duration>,
}

/// The steps in the order in which they first ran.
#[derive(Default)]
struct Profile {
    steps: Vec<Step>,
    by_id: HashMap<StepId, usize>,
    runs: usize,
}

impl Profile {
    fn add_run(&mut self, records: &[Record]) {
        let run = self.runs % MAX_KEPT_RUNS;
        self.runs += 1;
        self.steps.iter_mut().for_each(|step| step.calls = 0);
        for record in records {
            let index = *self.by_id.entry(record.step()).or_insert_with(|| {
                self.steps.push(Step { record: record.clone(), calls: 0, times: Vec::new() });
                self.steps.len() - 1
            });
            let step = &mut self.steps[index];
            step.times.resize(step.times.len().max(run + 1), Duration::ZERO);
            if step.calls == 0 {
                (step.record, step.times[run]) = (record.clone(), Duration::ZERO);
            }
            step.calls += 1;
            step.times[run] += record.duration();
        }
    }

    /// Those of the last run.
    fn into_steps(self) -> Vec<Step> {
        let mut steps: Vec<_> = self.steps.into_iter().filter(|step| step.calls > 0).collect();
        steps.iter_mut().for_each(|step| step.times.sort_unstable());
        steps
    }
}

impl Step {
    fn time(&self) -> Duration {
        percentile(&self.times, 50)
    }

    fn rate(&self, per_call: usize) -> Option<f64> {
        (per_call > 0)
            .then(|| per_call as f64 * self.calls as f64 / self.time().as_nanos().max(1) as f64)
    }

    fn gflops(&self) -> Option<f64> {
        self.rate(self.record.multiply_adds().saturating_mul(2))
    }

    fn gbytes(&self) -> Option<f64> {
        match self.record.op() {
            // These move no data themselves.
            "Reshape" | "Squeeze" | "ExpandDims" | "Shape" | "While" | "If" | "Case"
            | "PartitionedCall" => None,
            op if op.starts_with("TensorList") => None,
            // These read only what they write.
            "GatherV2" | "GatherNd" | "ResourceGather" | "Slice" | "StridedSlice" => {
                self.rate(2 * self.record.output_bytes())
            }
            _ => self.rate(self.record.bytes()),
        }
    }

    /// The rate that is nearer to its peak.
    fn speed(&self, peaks: &Peaks) -> String {
        let rates =
            [(self.gflops(), peaks.gflops, "GFLOP/s"), (self.gbytes(), peaks.gbytes, "GB/s")];
        let rates =
            rates.into_iter().filter_map(|(rate, peak, unit)| Some((rate?, rate? / peak, unit)));
        let nearest = rates.max_by(|a, b| a.1.total_cmp(&b.1));
        nearest
            .map(|(rate, share, unit)| format!("{rate:.0} {unit} ({:.0}%)", 100.0 * share))
            .unwrap_or_default()
    }

    fn arithmetic(&self) -> Option<String> {
        let record = &self.record;
        record
            .arithmetic()
            .map(String::from)
            .or_else(|| Some(dtype_name(record.dtype()?).to_string()))
    }

    fn row(&self, total: Duration, peaks: &Peaks) -> [String; 8] {
        let record = &self.record;
        let calls = if self.calls > 1 { format!(" x{}", self.calls) } else { String::new() };
        let branch = record.branch().map(|branch| format!(" |{branch}")).unwrap_or_default();
        let (fused, more) =
            record.fused_ops().split_at(record.fused_ops().len().min(MAX_SHOWN_OPS));
        let more =
            if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        [
            format!("{}{}{calls}{branch}", "  ".repeat(record.depth()), record.op()),
            shown(self.time()),
            share(self.time(), total),
            self.speed(peaks),
            self.arithmetic().unwrap_or_default(),
            record.shape().map(|shape| Dims(shape).to_string()).unwrap_or_default(),
            fused.join(" ") + &more,
            record.node().to_string(),
        ]
    }

    fn to_json(&self) -> Value {
        let record = &self.record;
        json!({
            "op": record.op(), "node": record.node(), "fused": record.fused_ops(),
            "shape": record.shape(), "arithmetic": self.arithmetic(),
            "depth": record.depth(), "branch": record.branch(), "calls": self.calls,
            "time_ms": milliseconds(self.time()), "gflops": self.gflops(), "gbytes": self.gbytes(),
        })
    }
}

fn share(time: Duration, total: Duration) -> String {
    format!("{:.1}%", 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1))))
}

/// The time of each op, slowest first, leaving out steps that only hold others.
fn op_rows(steps: &[Step], total: Duration) -> Vec<[String; 3]> {
    let holds_others = |index: usize| {
        steps.get(index + 1).is_some_and(|next| next.record.depth() > steps[index].record.depth())
    };
    let mut times: HashMap<&str, Duration> = HashMap::new();
    for (_, step) in steps.iter().enumerate().filter(|&(index, _)| !holds_others(index)) {
        *times.entry(step.record.op()).or_default() += step.time();
    }
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort_by_key(|&(op, time)| (std::cmp::Reverse(time), op));
    times.into_iter().map(|(op, time)| [op.into(), shown(time), share(time, total)]).collect()
}

pub fn explain(model: &Path, args: &ExplainArgs) -> Result<String> {
    let call = Call::new(model, &args.timed.call, Missing::MakeUp)?;
    call.run()?;
    let mut profile = Profile::default();
    let mut last_run = Vec::new();
    let warm_up = || call.run().map(drop);
    repeat(args.timed.seconds, warm_up, || {
        let (outcome, records) = profile::record(|| call.run());
        profile.add_run(&records);
        last_run = records;
        outcome.map(drop)
    })?;
    if let Some(path) = &args.trace {
        fs::write(path, perfetto::trace(&last_run).to_string().as_bytes())?;
    }
    let steps = profile.into_steps();
    let total = steps.iter().filter(|step| step.record.depth() == 0).map(Step::time).sum();
    let peaks = Peaks::measure(&options(&args.timed.call))?;

    if args.timed.json {
        return Ok(json_page(&json!({
            "inputs": call.feeds.iter().map(Feed::to_json).collect::<Value>(),
            "threads": peaks.threads,
            "peak_gflops": peaks.gflops,
            "peak_gbytes": peaks.gbytes,
            "steps": steps.iter().map(Step::to_json).collect::<Value>(),
        })));
    }
    let heading =
        ["Step", "Time", "Share", "Speed (of peak)", "Arithmetic", "Output", "Fused from", "Node"]
            .map(String::from);
    let rows: Vec<_> =
        [heading].into_iter().chain(steps.iter().map(|step| step.row(total, &peaks))).collect();
    let Peaks { gflops, gbytes, threads, simd_level, .. } = peaks;
    let mut lines: Vec<_> = input_lines(&call).collect();
    lines.push(format!(
        "Peak on {threads} threads ({simd_level}): {gflops:.0} GFLOP/s, {gbytes:.0} GB/s from \
         memory"
    ));
    lines.push(String::new());
    lines.extend(table("", &rows));
    lines.extend([String::new(), format!("{} steps take {}:", steps.len(), shown(total))]);
    lines.extend(table("  ", &op_rows(&steps, total)));
    Ok(page(&lines))
}
