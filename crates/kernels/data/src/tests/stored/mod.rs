//! Datasets in files.

mod formats;
mod hashes;
mod saving;
mod snapshots;

use std::path::{Path, PathBuf};

use ff_framework::{Cancellation, FuncRef, FunctionRunner, RunEnv};
use ff_tensor::{Result, Tensor};

use super::{Call, TESTER, call, functions, on, show_result};
use crate::checkpoint;
use crate::cursor::Cursor;
use crate::dataset::Dataset;

/// The usual functions, and those that shard and join.
struct Functions;

impl FunctionRunner for Functions {
    fn call(&self, function: &FuncRef, args: Vec<Tensor>, env: &RunEnv) -> Result<Vec<Tensor>> {
        match &*function.name {
            "parity" => Ok(vec![Tensor::scalar(args[0].to_index()? % 2)?]),
            "join" => on(&args[0]).function("f", "same").run_in(env, "FlatMapDataset"),
            _ => functions::Functions.call(function, args, env),
        }
    }
}

fn env() -> RunEnv<'static> {
    const NEVER: &Cancellation =
        &Cancellation { signal: None, deadline: None, outer: None, on_block: None };
    RunEnv::new(TESTER.device(), &Functions, NEVER)
}

fn at(call: Call, name: &'static str, path: &Path) -> Call {
    call.text(name, path.to_str().unwrap())
}

fn make(call: &Call, op: &str) -> Result<Tensor> {
    Ok(call.run_in(&env(), op)?.remove(0))
}

struct Pass(Cursor, Dataset);

impl Pass {
    fn of(dataset: &Tensor) -> Pass {
        Pass::start(dataset).unwrap()
    }

    fn start(dataset: &Tensor) -> Result<Pass> {
        let dataset = Dataset::of(dataset)?;
        Ok(Pass(dataset.start(&env())?, dataset.clone()))
    }

    fn restored(dataset: &Tensor, saved: &Tensor) -> Result<Pass> {
        let mut pass = Pass::of(dataset);
        checkpoint::restore(&env(), saved, &pass.1, &mut pass.0).map(|()| pass)
    }

    fn save(&mut self) -> Tensor {
        checkpoint::save(&env(), &self.1, &mut self.0).unwrap()
    }

    fn take(&mut self, count: usize) -> String {
        let outcomes = std::iter::from_fn(|| self.0.next(&env()).transpose());
        outcomes.take(count).map(show_result).collect::<Vec<_>>().join(" ")
    }

    fn rest(&mut self) -> String {
        self.take(30)
    }
}

/// A whole pass, or the code with which the dataset or the pass is refused.
fn read(call: &Call, op: &str) -> String {
    let pass = make(call, op).and_then(|dataset| Pass::start(&dataset));
    pass.map_or_else(|error| format!("{:?}", error.code()), |mut pass| pass.rest())
}

fn loading(dir: &Path, compression: &str) -> Call {
    at(call(), "path", dir).attr("compression", compression).function("reader_func", "join")
}

/// The files of elements below a directory, in order.
fn files(dir: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        match path.is_dir() {
            true => found.extend(files(&path)),
            false => {
                found.extend(path.extension().is_some_and(|it| it == "snapshot").then_some(path))
            }
        }
    }
    found.sort();
    found
}
