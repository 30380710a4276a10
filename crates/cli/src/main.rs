//! The `ferroflow` command.

#![forbid(unsafe_code)]

mod args;
mod bench;
mod call;
mod coverage;
mod explain;
mod inspect;
mod load;
mod machine;
mod made_up;
mod model;
mod npy;
mod number;
mod output_files;
mod perfetto;
mod run;
mod signature;
mod summary;
mod text;
mod timing;

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use ff_tensor::Result;

use crate::args::{Args, Command};

fn main() -> ExitCode {
    let report = match Args::parse().command {
        Command::Inspect(args) => inspect::inspect(&args),
        Command::Run(args) => run::run(&args),
        Command::Bench(args) => bench::bench(&args),
        Command::Explain(args) => explain::explain(&args),
    };
    match report.and_then(|report| print(&report)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // With standard error closed too, the exit status is all that is left to say it.
            let _ = writeln!(io::stderr(), "error: {}", text::printable(error.message()));
            ExitCode::FAILURE
        }
    }
}

/// A reader that stops early, as `head` does, is not an error.
fn print(report: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(report.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(ff_formats::fs::io_status(Path::new("standard output"), &error))
        }
        _ => Ok(()),
    }
}
