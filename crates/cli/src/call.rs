//! A loaded model, with the values to feed it and the outputs to fetch.

use std::path::Path;

use ferroflow::{Callable, DType, Error, Graph, Model, Result, Signature, Tensor, TensorSpec};

use crate::args::CallArgs;
use crate::error::{invalid, require};
use crate::input::{self, Given, shape};
use crate::load::{choose_signature, options};
use crate::made_up;
use crate::text::{listed, unescape_quoted};

/// The value of an input.
pub struct Feed {
    pub port: TensorSpec,
    pub value: Tensor,
    /// The file's type, if the model takes another.
    pub converted_from: Option<DType>,
    /// How the value came about, unless that goes without saying.
    pub note: Option<String>,
    pub is_made_up: bool,
}

/// What becomes of inputs that have neither a value nor a default.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Refuse,
    MakeUp,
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
    /// `model` is where the model of `args` is, once unpacked.
    pub fn new(model: &Path, args: &CallArgs, missing: Missing) -> Result<Call> {
        let model = Model::load_with(model, &options(args))?;
        let signature = choose_signature(&model, args)?;
        let session = model.session();
        let graph = session.graph();
        let outputs = if args.fetches.is_empty() {
            signature.outputs().to_vec()
        } else {
            args.fetches
                .iter()
                .map(|name| find_port(name, "output", signature.outputs(), graph))
                .collect::<Result<_>>()?
        };
        require!(!outputs.is_empty(), "the model has no outputs: name a tensor with --fetch")?;
        let feeds = feeds(args, &signature, graph, missing)?;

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
        let values = self.feeds.iter().map(|feed| feed.value.clone());
        self.callable.call(values).map_err(|error| {
            let error = Error::new(error.code(), unescape_quoted(error.message()));
            made_up::advise(error, &self.feeds)
        })
    }
}

/// One of `ports` by either of its names, or else any tensor of the graph.
pub fn find_port(
    name: &str,
    role: &str,
    ports: &[TensorSpec],
    graph: &Graph,
) -> Result<TensorSpec> {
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

/// The values that are given, then the signature's defaults, then those that are made up.
fn feeds(
    args: &CallArgs,
    signature: &Signature,
    graph: &Graph,
    policy: Missing,
) -> Result<Vec<Feed>> {
    let mut given = Vec::new();
    for argument in &args.inputs {
        given.extend(input::read(argument, signature.inputs(), graph)?);
    }
    let (defaults, mut missing) = left_out(&given, signature)?;
    if policy == Missing::Refuse {
        // What a guessed signature or a chosen fetch needs, only the run can tell.
        let needs_all = args.fetches.is_empty() && !signature.name().is_empty();
        let is_complete = !needs_all || missing.is_empty();
        require!(is_complete, "give --input NAME=VALUE for: {}", names(&missing))?;
        missing.clear();
    }

    let sole = match (given.len(), missing.len()) {
        (index, 1) => Some(index),
        (1, 0) => Some(0),
        _ => None,
    };
    let mut ports: Vec<_> =
        given.iter_mut().map(|each| &mut each.port).chain(&mut missing).collect();
    shape::apply_stated(&args.shapes, &mut ports, sole)?;

    let given = given.into_iter().map(|each| each.into_feed(args.range));
    given
        .chain(defaults.into_iter().map(Ok))
        .chain(missing.into_iter().map(made_up::feed))
        .collect()
}

/// Of the inputs that were not given, the values of those that have a default, and the rest.
fn left_out(given: &[Given], signature: &Signature) -> Result<(Vec<Feed>, Vec<TensorSpec>)> {
    let (mut defaults, mut missing) = (Vec::new(), Vec::new());
    for port in signature.inputs() {
        let count = given.iter().filter(|each| each.port.tensor == port.tensor).count();
        require!(count <= 1, "input '{}' is given {count} times", port.name)?;
        let is_fed =
            count > 0 || defaults.iter().any(|feed: &Feed| feed.port.tensor == port.tensor);
        if is_fed {
            continue;
        }
        let port = port.clone();
        match signature.default_value(&port.name)? {
            Some(value) => {
                let (converted_from, note) = (None, None);
                defaults.push(Feed { port, value, converted_from, note, is_made_up: false });
            }
            None => missing.push(port),
        }
    }
    Ok((defaults, missing))
}
