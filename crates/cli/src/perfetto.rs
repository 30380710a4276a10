//! A run in the Trace Event format, which Perfetto and chrome://tracing open.

use ff_runtime::trace::Record;
use serde_json::{Value, json};

pub fn trace(records: &[Record]) -> Value {
    let micros = |time: std::time::Duration| time.as_secs_f64() * 1e6;
    let Some(origin) = records.iter().map(|record| record.start).min() else { return json!({ "traceEvents": [] }) };
    let event = |record: &Record| {
        json!({
            "name": record.label.op,
            "ph": "X",
            "ts": micros(record.start - origin),
            "dur": micros(record.duration),
            "pid": 0,
            "tid": record.lane.unwrap_or(0),
            "args": { "node": *record.label.node, "fused": record.label.origin.ops, "shape": record.shape.as_deref() },
        })
    };
    json!({ "traceEvents": records.iter().map(event).collect::<Value>() })
}
