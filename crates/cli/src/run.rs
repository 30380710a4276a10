//! `ferroflow run`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ff_formats::fs::path_from_bytes;
use ff_framework::wire;
use ff_graph::{Graph, Output};
use ff_runtime::RunRequest;
use ff_tensor::{DType, Dims, Result, Tensor, invalid, require};
use serde_json::{Value, json};

use crate::args::RunArgs;
use crate::load::{Loaded, explain_failed_run, load};
use crate::number::convert;
use crate::signature::{Port, Signature};
use crate::summary::{self, Statistics};
use crate::text::{dtype_name, json_page, listed, page};
use crate::{npy, output_files};

/// The value of an input.
struct Feed {
    port: Port,
    value: Tensor,
    /// The file's type, if the model takes another.
    converted_from: Option<DType>,
}

pub fn run(args: &RunArgs) -> Result<String> {
    let Loaded { graph, session, signature } = load(args)?;
    let graph = graph.read();
    let mut feeds: Vec<Feed> =
        args.inputs.iter().map(|input| read_feed(input, &signature, &graph)).collect::<Result<_>>()?;
    let outputs = if args.fetches.is_empty() {
        signature.outputs.clone()
    } else {
        args.fetches.iter().map(|name| find_port(name, "output", &signature.outputs, &graph)).collect::<Result<_>>()?
    };
    require!(!outputs.is_empty(), "the model has no outputs: name a tensor with --fetch")?;
    // What a guessed signature or a chosen fetch needs, only the run can tell.
    add_defaults(&mut feeds, &signature, args.fetches.is_empty() && !signature.name.is_empty())?;

    let locate = |port: &Port| graph.find_output(&port.tensor);
    let fed: Vec<Output> = feeds.iter().map(|feed| locate(&feed.port)).collect::<Result<_>>()?;
    let fetched: Vec<Output> = outputs.iter().map(locate).collect::<Result<_>>()?;
    drop(graph);
    let request = RunRequest { feeds: &fed, fetches: &fetched, ..Default::default() };
    let values = session.run(&request, feeds.iter().map(|feed| feed.value.clone()).collect());
    let values = values.map_err(|error| explain_failed_run(&args.model, error))?;

    let files = args.output_dir.as_ref().map(|dir| output_files::save(dir, &outputs, &values)).transpose()?;
    let results = outputs.iter().zip(&values).enumerate();
    let results = results.map(|(index, (port, value))| (port, value, files.as_ref().map(|files| &files[index])));
    Ok(if args.json {
        let inputs: Value = feeds.iter().map(Feed::to_json).collect();
        json_page(&json!({ "inputs": inputs, "outputs": results.map(output_json).collect::<Value>() }))
    } else {
        page(&feeds.iter().filter_map(Feed::note).chain(results.flat_map(output_lines)).collect::<Vec<_>>())
    })
}

/// One of `ports` by either of its names, or else any tensor of the graph.
fn find_port(name: &str, role: &str, ports: &[Port], graph: &Graph) -> Result<Port> {
    let listed_port =
        ports.iter().find(|port| port.name == name).or_else(|| ports.iter().find(|port| port.tensor == name));
    listed_port
        .cloned()
        .or_else(|| Port::in_graph(graph, name).ok())
        .ok_or_else(|| invalid!("the model has no {role} or tensor '{name}'; its {role}s are: {}", names(ports)))
}

fn names<'a>(ports: impl IntoIterator<Item = &'a Port>) -> String {
    listed(ports.into_iter().map(|port| &*port.name))
}

/// Reads `NAME=FILE`, or just `FILE` for a sole input.
fn read_feed(argument: &OsStr, signature: &Signature, graph: &Graph) -> Result<Feed> {
    let bytes = argument.as_bytes();
    let equals = bytes.iter().position(|&byte| byte == b'=').filter(|_| !Path::new(argument).exists());
    let (port, path) = match (equals, &signature.inputs[..]) {
        (Some(at), inputs) => {
            (find_port(&String::from_utf8_lossy(&bytes[..at]), "input", inputs, graph)?, &bytes[at + 1..])
        }
        (None, [sole]) => (sole.clone(), bytes),
        (None, inputs) => {
            return Err(invalid!(
                "write --input NAME={}; the model's inputs are: {}",
                argument.display(),
                names(inputs)
            ));
        }
    };
    let (path, dtype) = (path_from_bytes(path), Port::in_graph(graph, &port.tensor)?.dtype);
    let name = format!("input '{}'", port.name);
    let stored = npy::read(path).map_err(|error| error.context(&name))?;
    let converted_from = Some(stored.dtype()).filter(|&stored| stored != dtype);
    let value = check_shape(&port, stored.shape()).and_then(|()| convert(stored, dtype));
    Ok(Feed { port, value: value.map_err(|error| error.context(path.display()).context(name))?, converted_from })
}

fn check_shape(port: &Port, shape: &[usize]) -> Result<()> {
    let lacks_batch = port.shape.admits(&[&[1], shape].concat());
    let advice = if lacks_batch { "; add a batch dimension, as array[None] does" } else { "" };
    require!(port.shape.admits(shape), "it has the shape {}, but the model takes {}{advice}", Dims(shape), port.shape)
}

/// Feeds the signature's own value to each input that has one and was not given.
fn add_defaults(feeds: &mut Vec<Feed>, signature: &Signature, needs_all: bool) -> Result<()> {
    let mut missing = Vec::new();
    for port in &signature.inputs {
        match (feeds.iter().filter(|feed| feed.port.tensor == port.tensor).count(), signature.defaults.get(&port.name))
        {
            (0, Some(value)) => {
                feeds.push(Feed { port: port.clone(), value: wire::tensor_from_proto(value)?, converted_from: None })
            }
            (0, None) => missing.push(port),
            (count, _) => require!(count == 1, "input '{}' is given {count} times", port.name)?,
        }
    }
    require!(!needs_all || missing.is_empty(), "give --input NAME=FILE.npy for: {}", names(missing))
}

impl Feed {
    fn note(&self) -> Option<String> {
        let (from, to) = (dtype_name(self.converted_from?), dtype_name(self.value.dtype()));
        Some(format!("(input {} was converted from {from} to {to})", self.port.name))
    }

    fn to_json(&self) -> Value {
        let mut object = tensor_json(&self.port, &self.value);
        object["converted_from"] = self.converted_from.map(dtype_name).into();
        object
    }
}

fn tensor_json(port: &Port, value: &Tensor) -> Value {
    json!({ "name": port.name, "tensor": port.tensor, "dtype": dtype_name(value.dtype()), "shape": value.shape() })
}

fn output_json((port, value, file): (&Port, &Tensor, Option<&PathBuf>)) -> Value {
    let mut object = tensor_json(port, value);
    object["statistics"] = Statistics::of(value).map(|statistics| statistics.to_json()).into();
    object["non_finite"] = summary::non_finite_count(value).into();
    match file {
        Some(path) => object["file"] = path.to_string_lossy().into(),
        None => object["values"] = summary::values_json(value),
    }
    object
}

fn output_lines((port, value, file): (&Port, &Tensor, Option<&PathBuf>)) -> Vec<String> {
    let heading = format!("{}: {} {}", port.name, dtype_name(value.dtype()), Dims(value.shape()));
    match file {
        Some(path) => vec![format!("{heading} saved to {}", path.display())],
        None => [heading].into_iter().chain(summary::lines(value).iter().map(|line| format!("  {line}"))).collect(),
    }
}
