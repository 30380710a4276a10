//! `ferroflow bench`.

use std::path::Path;
use std::time::Instant;

use ferroflow::Result;
use serde_json::{Value, json};

use crate::args::BenchArgs;
use crate::call::{Call, Feed, Missing};
use crate::callers::serve;
use crate::system::peak_memory_mib;
use crate::text::{json_page, page, table};
use crate::timing::{input_lines, milliseconds, shown};

const PERCENTILES: [(&str, usize); 5] =
    [("min", 0), ("p50", 50), ("p90", 90), ("p99", 99), ("max", 100)];

pub fn bench(model: &Path, BenchArgs { timed: args, callers }: &BenchArgs) -> Result<String> {
    let start = Instant::now();
    let call = Call::new(model, &args.call, Missing::MakeUp)?;
    let load = start.elapsed();
    call.run()?;
    let cold_start = start.elapsed();

    let (times, rate) = serve(usize::from(*callers), args.seconds, &|| call.run().map(drop))?;
    let latencies = PERCENTILES.map(|(name, percent)| (name, times.percentile(percent)));
    let peak_mib = peak_memory_mib();
    let threads = call.threads;

    if args.json {
        return Ok(json_page(&json!({
            "inputs": call.feeds.iter().map(Feed::to_json).collect::<Value>(),
            "threads": threads,
            "callers": callers,
            "runs": times.runs(),
            "runs_per_second": rate,
            "latency_ms": latencies.into_iter()
                .map(|(name, time)| (name, milliseconds(time)))
                .collect::<Value>(),
            "load_ms": milliseconds(load),
            "cold_start_ms": milliseconds(cold_start),
            "peak_memory_mib": peak_mib,
        })));
    }
    let rows = [
        ["Runs".into(), format!("{} on {threads} threads", times.runs())],
        ["Throughput".into(), format!("{rate:.1} runs a second, from {callers} calling at once")],
        [
            "Latency".into(),
            latencies.map(|(name, time)| format!("{name} {}", shown(time))).join(", "),
        ],
        ["Cold start".into(), format!("{}, of which loading {}", shown(cold_start), shown(load))],
        ["Peak memory".into(), peak_mib.map_or("unknown".into(), |mib| format!("{mib:.0} MiB"))],
    ];
    Ok(page(&input_lines(&call).chain(table("", &rows)).collect::<Vec<_>>()))
}
