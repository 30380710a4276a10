//! Measuring one library in a process of its own, so that the two share no symbols or memory, and a
//! crash is reported.

use std::env;
use std::path::Path;
use std::process::{Command, Output};
use std::time::Instant;

use clap::ValueEnum;
use ferroflow::{Error, Result};
use serde_json::json;

use super::c_api::Api;
use super::job::{Job, Outcome};
use crate::args::Precision;
use crate::error::{error, invalid};
use crate::libraries::own_executable;
use crate::system::{Interrupts, LIBRARY_PATH_VARIABLE, PRELOAD_VARIABLE, peak_memory_mib};
use crate::timing::{Latencies, milliseconds};

/// The command is a worker when this is its first argument.
const FLAG: &str = "--compare-worker";

/// Has `library` do the job that is in `dir`.
pub fn measure(
    library: &Path,
    dir: &Path,
    side: &str,
    precision: Option<Precision>,
) -> Result<Outcome> {
    // The library must meet the libtensorflow_framework that is beside it, whatever the environment
    // prefers.
    let rest = env::var_os(LIBRARY_PATH_VARIABLE).filter(|rest| !rest.is_empty());
    let dirs = library.parent().map(Path::to_owned).into_iter();
    let search_path = env::join_paths(dirs.chain(rest.iter().flat_map(env::split_paths)));
    let executable = own_executable()?;
    let mut command = Command::new(&executable);
    command.arg(FLAG).arg(library).arg(dir).arg(side);
    // A directory that the variable cannot hold is left to the library's own search path.
    command.envs(search_path.map(|dirs| (LIBRARY_PATH_VARIABLE, dirs)));
    if let Some(variable) = PRELOAD_VARIABLE {
        command.env_remove(variable);
    }
    if let Some(value) = precision.and_then(|precision| precision.to_possible_value()) {
        command.env("FERROFLOW_PRECISION", value.get_name());
    }
    let Output { status, stderr, .. } =
        command.output().map_err(|error| Error::io(&executable, &error))?;
    let stderr = String::from_utf8_lossy(&stderr);
    let last_words = stderr.lines().next_back().unwrap_or("it printed nothing");
    match (status.code(), last_words.strip_prefix("error: ")) {
        (Some(0), _) => Outcome::read(dir, side),
        (Some(1), Some(message)) => Err(invalid!("{message}")),
        _ => Err(error!(Aborted, "its process ended with {status}: {last_words}")),
    }
    .map_err(|error| error.context(library.display()))
}

/// Does the job, if this process is a worker.
pub fn run_if_worker() -> Option<Result<()>> {
    match &env::args_os().collect::<Vec<_>>()[..] {
        [_, flag, library, dir, side] if flag == FLAG => {
            Some(work(library.as_ref(), dir.as_ref(), side.to_str()?))
        }
        _ => None,
    }
}

fn work(library: &Path, dir: &Path, side: &str) -> Result<()> {
    Interrupts::release().map_err(|error| error!(Unknown, "cannot take signals: {error}"))?;
    let job = Job::read(dir)?;
    let start = Instant::now();
    let api = Api::open(library)?;
    let model = api.load(&job)?;
    let results = model.run(true)?;
    let cold_start = start.elapsed();
    let times = Latencies::of(job.budget, || model.run(false).map(drop))?;
    let figures = json!({
        "library": library.to_string_lossy(),
        "version": api.version(),
        "runs": times.runs(),
        "latency_ms": {
            "p50": milliseconds(times.percentile(50)), "p99": milliseconds(times.percentile(99))
        },
        "cold_start_ms": milliseconds(cold_start),
        "peak_memory_mib": peak_memory_mib(),
    });
    Outcome { figures, results }.write(dir, side)
}
