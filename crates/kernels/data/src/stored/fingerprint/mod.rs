//! Hashes of a dataset's graph that depend neither on names nor on the seeds of a shuffle.

mod body;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

pub use body::combine;
use body::{Body, Node};
use ff_framework::{ArgDef, ArgType, OpDef, wire};
use ff_kernels_common::hash::hash64;
use ff_proto::attr_value::Value;
use ff_proto::{AttrValue, DataType, EnumValue, FunctionDef, GraphDef, NodeDef};
use ff_tensor::{ColdSort, Result, invalid};

use super::tensors;

/// Functions may call each other to any depth.
const STACK_PER_FUNCTION: usize = 64 << 10;
const STACK_SEGMENT: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// TensorFlow's. It leaves out each edge to a node that its search has met already, so
    /// `x + (x - y)` and `x + (y - x)` have the same hash.
    Lossy,
    Exact,
}

pub fn fingerprint(graph: &GraphDef, method: Method) -> Result<u64> {
    let functions = graph.library.function.iter().map(|each| (&*each.signature.name, each));
    let mut hasher = Hasher { method, functions: functions.collect(), known: HashMap::new() };
    let nodes: Vec<_> = graph.node.iter().collect();
    let result = nodes.iter().position(|node| node.op == "_Retval");
    let result = result.ok_or_else(|| invalid!("the graph of a dataset has no result"))?;
    let body = Body { results: vec![result], ..hasher.body(&nodes, false)? };
    Ok(match method {
        Method::Lossy => body.lossy_hashes()[0],
        Method::Exact => body.exact_hash(),
    })
}

struct Hasher<'a> {
    method: Method,
    functions: HashMap<&'a str, &'a FunctionDef>,
    known: HashMap<&'a str, u64>,
}

impl Hasher<'_> {
    fn function(&mut self, name: &str) -> Result<u64> {
        if let Some(&hash) = self.known.get(name) {
            return Ok(hash);
        }
        let found = self.functions.get_key_value(name);
        let (&name, &function) =
            found.ok_or_else(|| invalid!("the graph of a dataset lacks the function '{name}'"))?;
        // This stands for a call of the function from within itself.
        self.known.insert(name, 0);
        let body = || self.function_body(function);
        let body = stacker::maybe_grow(STACK_PER_FUNCTION, STACK_SEGMENT, body)?;
        let hash = match self.method {
            Method::Lossy => body.lossy_hash_as_function(),
            Method::Exact => body.exact_hash(),
        };
        self.known.insert(name, hash);
        Ok(hash)
    }

    fn function_body(&mut self, function: &FunctionDef) -> Result<Body> {
        let signature = &function.signature;
        let args = signature.input_arg.iter().enumerate().map(|(index, arg)| NodeDef {
            name: arg.name.clone(),
            ..boundary("_Arg", index, arg.r#type)
        });
        let results = signature.output_arg.iter().enumerate().map(|(index, arg)| NodeDef {
            input: function.ret.get(&arg.name).cloned().into_iter().collect(),
            ..boundary("_Retval", index, arg.r#type)
        });
        let added: Vec<_> = args.chain(results).collect();
        let nodes: Vec<_> = added.iter().chain(&function.node_def).collect();
        let places = places(&nodes);
        let controls = function.control_ret.values().filter_map(|name| places.get(&**name));
        Ok(Body {
            results: (signature.input_arg.len()..added.len()).collect(),
            control_outputs: controls.copied().collect(),
            ..self.body(&nodes, true)?
        })
    }

    fn body(&mut self, defs: &[&NodeDef], is_function: bool) -> Result<Body> {
        let places = places(defs);
        let mut body = Body::default();
        for def in defs {
            let mut node = self.node(def, is_function)?;
            for (_, input) in def.input.iter().enumerate().filter(|it| !is_seed(def, it.0)) {
                let (name, output) = input.split_once(':').unwrap_or((input, ""));
                let source = places.get(name.trim_start_matches('^')).copied();
                let source = source
                    .ok_or_else(|| invalid!("the input '{input}' of '{}' is missing", def.name))?;
                if name.starts_with('^') {
                    node.control_inputs.push(source);
                    continue;
                }
                let number = self.output_number(defs[source], output).map(|it| it.to_string());
                let output = number.as_deref().unwrap_or(output);
                node.inputs
                    .push((source, hash64(if output == "0" { "" } else { output }.as_bytes())));
            }
            node.control_inputs.cold_sort();
            node.control_inputs.dedup();
            body.nodes.push(node);
        }
        Ok(body)
    }

    /// From `argument:index`, as a function has it.
    fn output_number(&self, source: &NodeDef, output: &str) -> Option<u64> {
        let (name, index) = output.split_once(':')?;
        let start = if let Some(function) = self.functions.get(&*source.op) {
            function.signature.output_arg.iter().position(|arg| arg.name == name)? as u64
        } else {
            let args = OpDef::find(&source.op)?.outputs;
            let earlier = &args[..args.iter().position(|arg| arg.name == name)?];
            earlier.iter().try_fold(0u64, |sum, arg| sum.checked_add(tensor_count(source, arg)?))?
        };
        start.checked_add(index.parse().ok()?)
    }

    fn node(&mut self, def: &NodeDef, is_in_function: bool) -> Result<Node> {
        let op = match self.functions.contains_key(&*def.op) {
            true => [self.function(&def.op)?, 0],
            false => [hash64(def.op.as_bytes()); 2],
        };
        let mut attrs = [0; 2];
        let mut add = |name: &str, value: &AttrValue| -> Result<()> {
            for (hash, value) in attrs.iter_mut().zip(self.attr(value)?) {
                *hash = combine(*hash, combine(hash64(name.as_bytes()), value));
            }
            Ok(())
        };
        if let Some(op) = OpDef::find(&def.op) {
            let is_label = |name| name == "metadata" && op.name.contains("Dataset");
            for attr in op.attrs.iter().filter(|attr| !is_label(attr.name)) {
                match (def.attr.get(attr.name), attr.default) {
                    (Some(value), _) if is_in_function => add(attr.name, value)?,
                    (Some(value), _) => add(attr.name, &*as_tensorflow_writes(value)?)?,
                    (None, Some(default)) if !attr.is_recent => {
                        add(attr.name, &wire::attr_to_proto(&default.to_value()?)?)?;
                    }
                    (None, _) => {}
                }
            }
        } else {
            let mut declared = def.attr.iter().filter(|(name, _)| !name.starts_with('_'));
            declared.try_for_each(|(name, value)| add(name, value))?;
        }
        let device = hash64(def.device.as_bytes());
        let [own, shallow] = [0, 1].map(|kind| combine(op[kind], combine(attrs[kind], device)));
        Ok(Node { own, shallow, ..Node::default() })
    }

    /// With the functions that it names, and without.
    fn attr(&mut self, attr: &AttrValue) -> Result<[u64; 2]> {
        let functions = match &attr.value {
            Some(Value::Func(function)) => std::slice::from_ref(&**function),
            Some(Value::List(list)) if !list.func.is_empty() => &list.func,
            _ => return Ok([hash64(&wire::encode(attr, "an attribute")?); 2]),
        };
        let mut hash = 0;
        for function in functions {
            let mut own = self.function(&function.name)?;
            if self.method == Method::Exact {
                for (name, value) in function.attr.iter().filter(|it| !it.0.starts_with('_')) {
                    own = combine(own, combine(hash64(name.as_bytes()), self.attr(value)?[0]));
                }
            }
            hash =
                if matches!(attr.value, Some(Value::Func(_))) { own } else { combine(hash, own) };
        }
        Ok([hash, 0])
    }
}

fn places<'a>(nodes: &[&'a NodeDef]) -> HashMap<&'a str, usize> {
    nodes.iter().enumerate().map(|(place, node)| (&*node.name, place)).collect()
}

fn attr_of(value: Value) -> AttrValue {
    AttrValue { value: Some(value), ..AttrValue::default() }
}

/// The node that stands for an argument or a result.
fn boundary(op: &str, index: usize, dtype: EnumValue<DataType>) -> NodeDef {
    let attrs = [("T", Value::Type(dtype)), ("index", Value::I(index as i64))];
    let attr = BTreeMap::from(attrs.map(|(name, value)| (name.into(), attr_of(value))));
    NodeDef { op: op.into(), attr, ..NodeDef::default() }
}

fn tensor_count(node: &NodeDef, arg: &ArgDef) -> Option<u64> {
    let name = match (arg.dtype, arg.number_attr) {
        (ArgType::ListAttr(name), _) | (_, Some(name)) => name,
        _ => return Some(1),
    };
    match node.attr.get(name)?.value.as_ref()? {
        Value::I(count) => u64::try_from(*count).ok(),
        Value::List(list) => Some(list.r#type.len() as u64),
        _ => None,
    }
}

/// Whether an input is a shuffle's seed, which may differ from run to run.
fn is_seed(node: &NodeDef, input: usize) -> bool {
    let family = node.op.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('V');
    matches!(family, "AnonymousRandomSeedGenerator" | "ShuffleDataset" | "ShuffleAndRepeatDataset")
        && OpDef::find(&node.op)
            .and_then(|op| op.inputs.get(input))
            .is_some_and(|arg| matches!(arg.name, "seed" | "seed2" | "seed_generator"))
}

/// TensorFlow gives a dataset's constants of several elements in `tensor_content`.
fn as_tensorflow_writes(attr: &AttrValue) -> Result<Cow<'_, AttrValue>> {
    if let Some(Value::Tensor(message)) = &attr.value
        && message.tensor_content.is_empty()
    {
        let tensor = wire::tensor_from_proto(message)?;
        if tensor.len() > 1 {
            let value = Value::Tensor(tensors::to_message(&tensor)?.into());
            return Ok(Cow::Owned(attr_of(value)));
        }
    }
    Ok(Cow::Borrowed(attr))
}
