//! `ferroflow compare`.

mod c_api;
mod difference;
mod job;
pub mod worker;

use std::path::Path;
use std::time::Duration;

use ferroflow::{DType, ModelPath, Result, fs, read_graph_def};
use serde_json::{Value, json};

use self::difference::{Difference, type_and_shape};
use self::job::Job;
use crate::args::{CompareArgs, Precision, TimedArgs};
use crate::call::{Call, Feed, Missing};
use crate::libraries::locate;
use crate::temp_folder::TempFolder;
use crate::text::{json_page, page, table};
use crate::timing::{input_lines, shown};

fn write_job(model: &Path, call: &Call, args: &TimedArgs, dir: &Path) -> Result<()> {
    let model = match ModelPath::of(model)? {
        ModelPath::SavedModel(model) => model,
        // The C API imports only the binary format.
        ModelPath::Frozen(path) => {
            let binary = dir.join("graph.pb");
            fs::write(&binary, &read_graph_def(path)?).map(|()| binary)?
        }
    };
    let (feeds, values) =
        call.feeds.iter().map(|feed| (feed.port.tensor.clone(), feed.value.clone())).unzip();
    let fetches = call.outputs.iter().map(|port| port.tensor.clone()).collect();
    let tags = call.tags.clone();
    let threads = args.call.threads;
    Job { model, tags, feeds, values, fetches, threads, budget: args.seconds }.write(dir)
}

/// A row for each figure, with a column for each side.
fn figure_lines(sides: [&Value; 2]) -> Vec<String> {
    let row = |label: &str, field: &str, show: fn(f64) -> String| {
        let [ours, theirs] =
            sides.map(|side| side.pointer(field).and_then(Value::as_f64).unwrap_or_default());
        [label.into(), show(ours), show(theirs), format!("{:.2}", theirs / ours)]
    };
    let time = |milliseconds| shown(Duration::from_secs_f64(milliseconds / 1e3));
    let rows = [
        ["", "ferroflow", "other", "other / ferroflow"].map(String::from),
        row("Latency p50", "/latency_ms/p50", time),
        row("Latency p99", "/latency_ms/p99", time),
        row("Cold start", "/cold_start_ms", time),
        row("Peak memory", "/peak_memory_mib", |mib| format!("{mib:.0} MiB")),
    ];
    table("", &rows)
}

pub fn compare(model: &Path, args: &CompareArgs) -> Result<String> {
    let own = args.own.locate()?;
    let other = locate(&args.with)?;
    let dir = TempFolder::new()?;
    // The model is unloaded again before anything is measured.
    let (mut lines, inputs, outputs) = {
        let call = Call::new(model, &args.timed.call, Missing::MakeUp)?;
        // A model that refuses empty strings is to fail here, where the error says what to pass.
        if call.feeds.iter().any(|feed| feed.is_made_up && feed.port.dtype == DType::String) {
            call.run()?;
        }
        dir.add(|dir| write_job(model, &call, &args.timed, dir))?;
        let inputs: Value = call.feeds.iter().map(Feed::to_json).collect();
        (input_lines(&call).collect::<Vec<_>>(), inputs, call.outputs.clone())
    };
    let ours = worker::measure(&own, dir.path(), "ours", args.timed.call.precision)?;
    // The other may be ferroflow too, to show what lower precision costs.
    let theirs = worker::measure(&other, dir.path(), "theirs", Some(Precision::Full))?;

    let mut outputs_json = Vec::new();
    for ((port, ours), theirs) in outputs.iter().zip(&ours.results).zip(&theirs.results) {
        let difference =
            Difference::between(ours, theirs).map_err(|error| error.context(&port.name))?;
        lines.push(format!(
            "Output {}: {}, {}",
            port.name,
            type_and_shape(ours),
            difference.describe()
        ));
        let mut fields = difference.to_json();
        fields["name"] = json!(port.name);
        outputs_json.push(fields);
    }
    if args.timed.json {
        let ferroflow = ours.figures;
        let other = theirs.figures;
        let report = json!({
            "inputs": inputs, "outputs": outputs_json, "ferroflow": ferroflow, "other": other
        });
        return Ok(json_page(&report));
    }
    let version = theirs.figures["version"].as_str().unwrap_or_default();
    lines.extend([
        format!("The other library is {}, version {version}", other.display()),
        String::new(),
    ]);
    lines.extend(figure_lines([&ours.figures, &theirs.figures]));
    Ok(page(&lines))
}
