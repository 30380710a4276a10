//! Timings of the steps that plans run, for `RunMetadata` and for `ferroflow explain`.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

pub use ff_ir::Origin;
use ff_proto::{DeviceStepStats, NodeExecStats, RunMetadata, StepStats};
use ff_tensor::{DType, Shape};

/// Steps past this many go unrecorded.
pub const MAX_RECORDS: usize = 1 << 20;

/// The part of a step that is the same in every run.
pub struct Label {
    pub node: Arc<str>,
    pub op: &'static str,
    pub origin: Origin,
    /// The type that it multiplies in, if that may be another than its result's.
    pub arithmetic: Option<&'static str>,
    /// Of its first output.
    pub dtype: Option<DType>,
}

/// One run of one step.
#[derive(Clone)]
pub struct Record {
    /// The same allocation each time that the step runs.
    pub label: Arc<Label>,
    /// How many loops, branches and calls enclose it.
    pub depth: usize,
    /// Which of several branches that ran side by side it belongs to.
    pub lane: Option<usize>,
    pub start: Instant,
    pub duration: Duration,
    /// The size of its inputs and outputs.
    pub bytes: usize,
    pub output_bytes: usize,
    /// Of its first output, if that is used.
    pub shape: Option<Shape>,
}

thread_local! {
    /// The depth of the next step, while this thread is recording.
    static DEPTH: Cell<Option<usize>> = const { Cell::new(None) };
    static RECORDS: RefCell<Vec<Record>> = const { RefCell::new(Vec::new()) };
}

/// Puts the depth back, even after a panic.
struct Restore(Option<usize>);

impl Drop for Restore {
    fn drop(&mut self) {
        DEPTH.set(self.0);
    }
}

/// Calls `run`, and returns with its result the steps that it ran, each before those that it
/// encloses.
pub fn record<R>(run: impl FnOnce() -> R) -> (R, Vec<Record>) {
    record_at(0, run)
}

fn record_at<R>(depth: usize, run: impl FnOnce() -> R) -> (R, Vec<Record>) {
    let earlier = RECORDS.take();
    let result = nested(depth, run);
    (result, RECORDS.replace(earlier))
}

#[inline]
pub(crate) fn depth() -> Option<usize> {
    DEPTH.get()
}

/// Calls `run`, whose steps are at `depth`.
pub(crate) fn nested<R>(depth: usize, run: impl FnOnce() -> R) -> R {
    let _restore = Restore(DEPTH.replace(Some(depth)));
    run()
}

/// Where the next record would go.
pub(crate) fn position() -> usize {
    RECORDS.with_borrow(Vec::len)
}

/// Adds the records of steps that ran on another thread, or side by side.
pub(crate) fn append(records: Vec<Record>, lane: Option<usize>) {
    records.into_iter().for_each(|record| insert(position(), Record { lane, ..record }));
}

/// Calls `run`, and records its steps apart if `depth` says that its caller is recording.
pub(crate) fn apart<R>(depth: Option<usize>, run: impl FnOnce() -> R) -> (R, Vec<Record>) {
    match depth {
        Some(depth) => record_at(depth, run),
        None => (run(), Vec::new()),
    }
}

pub(crate) fn insert(position: usize, record: Record) {
    if position < MAX_RECORDS {
        RECORDS.with_borrow_mut(|records| records.insert(position, record));
    }
}

impl Record {
    /// The node, its op, and what was fused into it.
    fn timeline_label(&self) -> String {
        let Label { node, op, origin, .. } = &*self.label;
        format!("{node} = {op}({})", origin.ops.join(", "))
    }
}

pub fn to_run_metadata(device: &str, records: &[Record]) -> RunMetadata {
    let stats = |record: &Record| NodeExecStats {
        timeline_label: record.timeline_label(),
        ..node_stats(&record.label.node, record.start, record.duration)
    };
    let device = DeviceStepStats {
        device: device.into(),
        node_stats: records.iter().map(stats).collect(),
        ..Default::default()
    };
    RunMetadata {
        step_stats: StepStats { dev_stats: vec![device], ..Default::default() }.into(),
        ..Default::default()
    }
}

pub(crate) fn node_stats(name: &str, start: Instant, duration: Duration) -> NodeExecStats {
    let since_epoch = (SystemTime::now() - start.elapsed())
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    NodeExecStats {
        node_name: name.into(),
        all_start_micros: since_epoch.as_micros() as i64,
        op_end_rel_micros: duration.as_micros() as i64,
        all_end_rel_micros: duration.as_micros() as i64,
        ..Default::default()
    }
}
