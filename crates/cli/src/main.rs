//! The `ferroflow` command.

// Only `compare::c_api` and `system::windows` allow it.
#![deny(unsafe_code)]

mod archive;
mod args;
mod bench;
mod call;
mod callers;
mod classes;
mod compare;
mod doctor;
mod error;
mod explain;
mod input;
mod inspect;
mod labels;
mod libraries;
mod load;
mod made_up;
mod manual;
mod npy;
mod number;
mod output_files;
mod perfetto;
mod run;
mod serve;
mod summary;
mod system;
mod temp_folder;
mod text;
mod text_file;
mod timing;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;
use ferroflow::{Error, Result};

use crate::archive::with_model;
use crate::args::{Args, Command};

fn execute(command: Command) -> Result<String> {
    match command {
        Command::Inspect(args) => with_model(&args.model, |at| inspect::inspect(at, &args)),
        Command::Run(args) => with_model(&args.call.model, |at| run::run(at, &args)),
        Command::Bench(args) => with_model(&args.timed.call.model, |at| bench::bench(at, &args)),
        Command::Explain(args) => {
            with_model(&args.timed.call.model, |at| explain::explain(at, &args))
        }
        Command::Serve(args) => serve::serve(&args),
        Command::Compare(args) => {
            with_model(&args.timed.call.model, |at| compare::compare(at, &args))
        }
        Command::Doctor(args) => doctor::doctor(&args),
        Command::Where(args) => libraries::print_location(&args).map(|()| String::new()),
        Command::Completions { shell } => Ok(manual::completions(shell)),
        Command::Manual { dir } => manual::write_pages(&dir).map(|()| String::new()),
    }
}

fn main() -> ExitCode {
    match compare::worker::run_if_worker().unwrap_or_else(|| print(execute(Args::parse().command)?))
    {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // With standard error closed too, the exit status is all that is left to say it.
            let _ = writeln!(io::stderr(), "error: {}", text::one_line(error.message()));
            ExitCode::FAILURE
        }
    }
}

/// A reader that stops early, as `head` does, is not an error.
fn print(report: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(report.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::io("standard output", &error))
        }
        _ => Ok(()),
    }
}
