//! Where the time of a run goes, and what the machine could do at best.
//!
//! ```
//! use ferroflow::{Model, Tensor, profile};
//!
//! let model = Model::load("testdata/linear")?;
//! let x = Tensor::new(&[1, 2], &[1f32, 2.0])?;
//! let (outputs, records) = profile::record(|| model.call("serving_default", [("x", x)]));
//! outputs?;
//! for record in &records {
//!     println!("{} ({}) took {:?}", record.node(), record.op(), record.duration());
//! }
//! assert!(records.iter().any(|record| record.multiply_adds() == 2));
//! # Ok::<(), ferroflow::Error>(())
//! ```

mod peaks;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ff_runtime::trace;

pub use self::peaks::Peaks;
use crate::DType;

/// Calls `run`, and returns with its result the steps of the graphs and functions that it ran from
/// this thread, each before the steps that it encloses. About a million steps are kept at most.
pub fn record<R>(run: impl FnOnce() -> R) -> (R, Vec<Record>) {
    let (result, records) = trace::record(run);
    (result, records.into_iter().map(Record).collect())
}

/// Tells one step of a plan from all others, for as long as any of its records is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StepId(usize);

/// One run of one step: an op of the graph, or several that the optimiser has fused.
///
/// Which steps a graph becomes, and what fused ones are called, may change between versions.
#[derive(Clone)]
pub struct Record(trace::Record);

impl Record {
    /// The same each time that the step runs.
    pub fn step(&self) -> StepId {
        StepId(Arc::as_ptr(&self.0.label).addr())
    }

    /// The node that it stands for.
    pub fn node(&self) -> &str {
        &self.0.label.node
    }

    /// The node's op, or the kind of a fused step.
    pub fn op(&self) -> &str {
        self.0.label.op
    }

    /// The graph's ops that were fused into it, in order. Empty for a step that is one op.
    pub fn fused_ops(&self) -> &[&str] {
        &self.0.label.origin.ops
    }

    /// What it multiplies in, if that may be another type than its result's: `float32`, `bfloat16`,
    /// `int16` or `int8`.
    pub fn arithmetic(&self) -> Option<&str> {
        self.0.label.arithmetic
    }

    /// The type of its first output.
    pub fn dtype(&self) -> Option<DType> {
        self.0.label.dtype.map(DType::from_engine)
    }

    /// How many loops, branches and calls enclose it.
    pub fn depth(&self) -> usize {
        self.0.depth
    }

    /// Which of several branches that ran side by side it belongs to.
    pub fn branch(&self) -> Option<usize> {
        self.0.lane
    }

    /// When it began.
    pub fn start(&self) -> Instant {
        self.0.start
    }

    /// How long it took, with the steps that it encloses.
    pub fn duration(&self) -> Duration {
        self.0.duration
    }

    /// The shape of its first output, if that is used.
    pub fn shape(&self) -> Option<&[usize]> {
        self.0.shape.as_deref()
    }

    /// The work of its matrix products and convolutions, as the graph spells them; 0 if their
    /// shapes are not known.
    pub fn multiply_adds(&self) -> usize {
        self.0.label.origin.multiply_adds
    }

    /// The size of its inputs, its outputs, and the constants that were fused into it.
    pub fn bytes(&self) -> usize {
        self.0.bytes + self.0.label.origin.constant_bytes
    }

    /// The size of its outputs.
    pub fn output_bytes(&self) -> usize {
        self.0.output_bytes
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = f.debug_struct("Record");
        fields
            .field("node", &self.node())
            .field("op", &self.op())
            .field("duration", &self.duration());
        fields.finish_non_exhaustive()
    }
}
