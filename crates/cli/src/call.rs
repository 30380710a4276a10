//! A loaded model, with the values to feed it and the outputs to fetch.

use std::ffi::OsStr;
use std::path::Path;

use clap_lex::OsStrExt;
use ferroflow::{Callable, DType, Graph, Model, Result, Signature, Tensor, TensorSpec};

use crate::args::CallArgs;
use crate::error::{invalid, require};
use crate::load::{choose_signature, options};
use crate::npy;
use crate::number::convert;
use crate::text::{Dims, listed};

/// The value of an input.
pub struct Feed {
    pub port: TensorSpec,
    pub value: Tensor,
    /// The file's type, if the model takes another.
    pub converted_from: Option<DType>,
}

pub struct Call {
    pub feeds: Vec<Feed>,
    pub outputs: Vec<TensorSpec>,
    /// None for a frozen graph.
    pub tags: Option<Vec<String>>,
    pub threads: usize,
    callable: Callable,
}

impl Call {
    /// `make_up` is given the inputs that have neither a file nor a default, and returns values for
    /// them.
    pub fn new(
        args: &CallArgs,
        make_up: impl FnOnce(&[&TensorSpec], &Signature) -> Result<Vec<Tensor>>,
    ) -> Result<Call> {
        let model = Model::load_with(&args.model, &options(args))?;
        let signature = choose_signature(&model, args)?;
        let session = model.session();
        let graph = session.graph();
        let mut feeds: Vec<Feed> = args
            .inputs
            .iter()
            .map(|input| read_feed(input, &signature, graph))
            .collect::<Result<_>>()?;
        let outputs = if args.fetches.is_empty() {
            signature.outputs().to_vec()
        } else {
            args.fetches
                .iter()
                .map(|name| find_port(name, "output", signature.outputs(), graph))
                .collect::<Result<_>>()?
        };
        require!(!outputs.is_empty(), "the model has no outputs: name a tensor with --fetch")?;
        let missing = add_defaults(&mut feeds, &signature)?;
        let made_up = missing.iter().zip(make_up(&missing, &signature)?);
        feeds.extend(made_up.map(|(&port, value)| Feed {
            port: port.clone(),
            value,
            converted_from: None,
        }));

        let fed: Vec<_> = feeds.iter().map(|feed| &*feed.port.tensor).collect();
        let fetched: Vec<_> = outputs.iter().map(|port| &*port.tensor).collect();
        let callable = session.callable(&fed, &fetched, &[])?;
        Ok(Call {
            feeds,
            outputs,
            tags: model.tags().map(<[_]>::to_vec),
            threads: session.threads(),
            callable,
        })
    }

    pub fn run(&self) -> Result<Vec<Tensor>> {
        self.callable.call(self.feeds.iter().map(|feed| feed.value.clone()))
    }
}

/// One of `ports` by either of its names, or else any tensor of the graph.
fn find_port(name: &str, role: &str, ports: &[TensorSpec], graph: &Graph) -> Result<TensorSpec> {
    let listed_port = ports
        .iter()
        .find(|port| port.name == name)
        .or_else(|| ports.iter().find(|port| port.tensor == name));
    listed_port.cloned().or_else(|| graph.spec(name).ok()).ok_or_else(|| {
        invalid!("the model has no {role} or tensor '{name}'; its {role}s are: {}", names(ports))
    })
}

pub fn names<'a>(ports: impl IntoIterator<Item = &'a TensorSpec>) -> String {
    listed(ports.into_iter().map(|port| &*port.name))
}

/// Reads `NAME=FILE`, or just `FILE` for a sole input.
fn read_feed(argument: &OsStr, signature: &Signature, graph: &Graph) -> Result<Feed> {
    let named = argument.split_once("=").filter(|_| !Path::new(argument).exists());
    let (port, path) = match (named, signature.inputs()) {
        (Some((name, path)), inputs) => {
            (find_port(&name.to_string_lossy(), "input", inputs, graph)?, path)
        }
        (None, [sole]) => (sole.clone(), argument),
        (None, inputs) => {
            return Err(invalid!(
                "write --input NAME={}; the model's inputs are: {}",
                argument.display(),
                names(inputs)
            ));
        }
    };
    let path = Path::new(path);
    let dtype = graph.spec(&port.tensor)?.dtype;
    let name = format!("input '{}'", port.name);
    let stored = npy::read(path).map_err(|error| error.context(&name))?;
    let converted_from = Some(stored.dtype()).filter(|&stored| stored != dtype);
    let value = check_shape(&port, stored.shape()).and_then(|()| convert(stored, dtype));
    Ok(Feed {
        port,
        value: value.map_err(|error| error.context(path.display()).context(name))?,
        converted_from,
    })
}

pub fn check_shape(port: &TensorSpec, shape: &[usize]) -> Result<()> {
    let lacks_batch = port.shape.admits(&[&[1], shape].concat());
    let advice = if lacks_batch { "; add a batch dimension, as array[None] does" } else { "" };
    require!(
        port.shape.admits(shape),
        "it has the shape {}, but the model takes {}{advice}",
        Dims(shape),
        port.shape
    )
}

/// Feeds the signature's own value to each input that has one and was not given, and returns the
/// inputs still missing.
fn add_defaults<'a>(
    feeds: &mut Vec<Feed>,
    signature: &'a Signature,
) -> Result<Vec<&'a TensorSpec>> {
    let mut missing = Vec::new();
    for port in signature.inputs() {
        let count = feeds.iter().filter(|feed| feed.port.tensor == port.tensor).count();
        require!(count <= 1, "input '{}' is given {count} times", port.name)?;
        if count == 0 {
            match signature.default_value(&port.name)? {
                Some(value) => feeds.push(Feed { port: port.clone(), value, converted_from: None }),
                None => missing.push(port),
            }
        }
    }
    Ok(missing)
}
