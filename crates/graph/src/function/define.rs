//! Makes a function's definition from part of a graph, with the names that TensorFlow would choose.

use ff_framework::{AttrValue, Attrs, wire};
use ff_proto::function_def::ArgAttrs;
use ff_proto::op_def::{ArgDef, AttrDef};
use ff_proto::{FunctionDef, NodeDef, OpDef};
use ff_tensor::{ColdSort, DType, PartialShape, Result, Status, invalid, require, status};
use foldhash::HashMap;

use super::hash::name_suffix;
use crate::node::{port_name, remove_repeats};
use crate::signature::arg_ranges;
use crate::{Graph, Node, NodeId, Output};

/// Which part of a graph becomes a function.
#[derive(Clone, Debug, Default)]
pub struct FunctionSpec<'a> {
    pub name: &'a str,
    /// Adds to the name a suffix that depends on everything else.
    pub appends_hash: bool,
    pub description: &'a str,
    /// `None` stands for every node that is not an input.
    pub body: Option<Vec<NodeId>>,
    pub inputs: Vec<Output>,
    pub outputs: Vec<Output>,
    /// Where these run out, names come from the nodes.
    pub output_names: Vec<&'a str>,
    pub control_outputs: Vec<NodeId>,
    pub control_output_names: Vec<&'a str>,
}

impl Graph {
    pub fn to_function(&self, spec: &FunctionSpec) -> Result<FunctionDef> {
        let mut writer = Writer {
            graph: self,
            spec,
            def: FunctionDef::default(),
            signature: OpDef { description: spec.description.into(), ..OpDef::default() },
            suffixes: HashMap::default(),
            node_names: HashMap::default(),
            tensor_names: HashMap::default(),
        };
        writer.check_ends()?;
        // The order decides who keeps a name that several want.
        writer.add_outputs()?;
        writer.add_inputs()?;
        writer.add_body()?;
        writer.add_returns()?;
        writer.def.signature = std::mem::take(&mut writer.signature).into();
        let suffix = if spec.appends_hash { name_suffix(&writer.def)? } else { String::new() };
        writer.def.signature.get_or_insert_default().name = format!("{}{suffix}", spec.name);
        writer.add_control_returns()?;
        Ok(writer.def)
    }
}

struct Writer<'a> {
    graph: &'a Graph,
    spec: &'a FunctionSpec<'a>,
    def: FunctionDef,
    signature: OpDef,
    /// For each name in use, the next suffix to try when it is wanted again.
    suffixes: HashMap<String, u64>,
    /// What the function calls the graph's nodes and tensors.
    node_names: HashMap<NodeId, String>,
    tensor_names: HashMap<Output, String>,
}

impl<'a> Writer<'a> {
    fn node(&self, id: NodeId) -> &'a Node {
        &self.graph.nodes[id]
    }

    fn spell(&self, output: Output) -> String {
        format!("{}:{}", self.node(output.node).name, output.index)
    }

    fn check_ends(&self) -> Result<()> {
        let FunctionSpec { name, inputs, outputs, body, control_outputs, .. } = self.spec;
        for (ends, is_input) in [(inputs, true), (outputs, false)] {
            for (position, &end) in ends.iter().enumerate() {
                let checked = self.graph.check_output(end).and_then(|Output { node, index }| {
                    let (node, port) = (&self.node(node).name, self.node(node).output_ports[index]);
                    require!(
                        !port.is_ref,
                        "Output {index} of node '{node}' has a reference type {}",
                        port_name(port)
                    )
                });
                checked.map_err(|error| at_function_end(error, name, is_input, position))?;
            }
        }
        body.iter()
            .flatten()
            .chain(control_outputs)
            .try_for_each(|&id| self.graph.node(id).map(drop))
    }

    fn unique(&mut self, name: &str) -> String {
        let mut candidate = name.to_owned();
        while self.suffixes.contains_key(&candidate) {
            let suffix = self.suffixes.entry(name.into()).or_default();
            candidate = format!("{name}_{suffix}");
            *suffix += 1;
        }
        self.suffixes.insert(candidate.clone(), 0);
        candidate
    }

    fn arg(&self, name: String, tensor: Output) -> ArgDef {
        ArgDef {
            name,
            r#type: wire::dtype_to_proto(self.graph.fact(tensor).dtype),
            ..ArgDef::default()
        }
    }

    fn add_outputs(&mut self) -> Result<()> {
        for (position, &output) in self.spec.outputs.iter().enumerate() {
            let name = match self.spec.output_names.get(position) {
                Some(&name) => {
                    let is_new = self.suffixes.insert(name.into(), 0).is_none();
                    require!(
                        is_new,
                        "Cannot have duplicate output names. Name '{name}' appears more than once \
                         in 'output_names' array."
                    )?;
                    name.into()
                }
                None => self.unique(&arg_name(&self.node(output.node).name)),
            };
            self.signature.output_arg.push(self.arg(name, output));
        }
        Ok(())
    }

    fn add_inputs(&mut self) -> Result<()> {
        for (position, &input) in (0..).zip(&self.spec.inputs) {
            let node = self.node(input.node);
            let name = self.unique(&arg_name(&node.name));
            let is_new = self.tensor_names.insert(input, name.clone()).is_none();
            require!(
                is_new,
                "TF_Output {} appears more than once in the input list",
                self.spell(input)
            )?;
            self.node_names.insert(input.node, name.clone());
            self.signature.input_arg.push(self.arg(name, input));

            let attr = wire::attrs_to_proto(&arg_attrs(node, self.graph.fact(input).dtype))?;
            if !attr.is_empty() {
                self.def.arg_attr.insert(position, ArgAttrs { attr, ..ArgAttrs::default() });
            }
            if let Some(id) = node
                .attrs
                .get::<i64>("_resource_arg_unique_id")
                .ok()
                .and_then(|id| id.try_into().ok())
            {
                self.def.resource_arg_unique_id.insert(position, id);
            }
        }
        Ok(())
    }

    fn body_nodes(&self) -> Result<Vec<NodeId>> {
        if let Some(mut body) = self.spec.body.clone() {
            remove_repeats(&mut body);
            return Ok(body);
        }
        for input in &self.spec.inputs {
            let name = &self.node(input.node).name;
            let count = self.node(input.node).output_ports.len();
            require!(
                count == 1,
                "When `num_opers` is set to -1, nodes referenced in `inputs` must have a single \
                 output. Node {name} has {count} outputs. Encountered while creating function '{}'",
                self.spec.name
            )?;
        }
        Ok((0..self.graph.nodes.len()).filter(|id| !self.node_names.contains_key(id)).collect())
    }

    fn add_body(&mut self) -> Result<()> {
        let body = self.body_nodes()?;
        for &id in &body {
            let node = self.node(id);
            let name = self.unique(&node.name);
            let op = self.graph.library.signature(node.op.name())?;
            for item in arg_ranges(op.outputs(), &node.attrs) {
                let (arg, range) = item?;
                for (position, index) in range.enumerate() {
                    let entry = self.tensor_names.entry(Output::new(id, index));
                    entry.or_insert_with(|| format!("{name}:{}:{position}", arg.name));
                }
            }
            self.node_names.insert(id, name);
            self.signature.is_stateful |= op.is_stateful();
            self.declare_placeholders(node)?;
        }
        self.def.node_def = body.iter().map(|&id| self.node_def(id)).collect::<Result<_>>()?;
        Ok(())
    }

    /// A placeholder becomes an attribute of the function, with the type of the attribute that it
    /// stands in.
    fn declare_placeholders(&mut self, node: &Node) -> Result<()> {
        for (attr, value) in node.attrs.iter() {
            if let AttrValue::Placeholder(name) = value
                && self.signature.attr.iter().all(|known| known.name != *name)
            {
                let op = node.op.name();
                let undeclared = || {
                    status!(
                        Unimplemented,
                        "{op} does not declare '{attr}', so it is no placeholder"
                    )
                };
                let r#type =
                    self.graph.library.signature(op)?.attr_type(attr).ok_or_else(undeclared)?;
                self.signature.attr.push(AttrDef {
                    name: name.clone(),
                    r#type,
                    ..AttrDef::default()
                });
            }
        }
        Ok(())
    }

    fn node_def(&self, id: NodeId) -> Result<NodeDef> {
        let node = self.node(id);
        let function = self.spec.name;
        let data = node.inputs.iter().enumerate().map(|(slot, input)| {
            self.tensor_names.get(input).cloned().ok_or_else(|| {
                let input = self.spell(*input);
                let node = &node.name;
                invalid!(
                    "Input {slot}, '{input}', of node '{node}' in function '{function}' is not \
                     available. You might need to include it in inputs or include its source node \
                     in the body"
                )
            })
        });
        let mut control_inputs = node.control_inputs.clone();
        control_inputs.cold_sort_by_key(|&input| &self.node(input).name);
        let control = control_inputs.iter().map(|input| {
            self.node_names.get(input).map(|name| format!("^{name}")).ok_or_else(|| {
                let from = &self.node(*input).name;
                let to = &node.name;
                let edge = self.control_edge_id(*input, id);
                invalid!(
                    "The source of control edge [id={edge} {from}:-1 -> {to}:-1] is not in the \
                     body. Encountered while creating function '{function}'"
                )
            })
        });
        let input = data.chain(control).collect::<Result<_>>()?;
        Ok(NodeDef { name: self.node_names[&id].clone(), input, ..node.to_def()? })
    }

    /// TensorFlow numbers edges from 1 as they are made, each node's data edges first.
    fn control_edge_id(&self, from: NodeId, to: NodeId) -> usize {
        let earlier = self.graph.nodes[..to].iter().flat_map(Node::sources).count();
        let Node { inputs, control_inputs, .. } = self.node(to);
        1 + earlier + inputs.len() + control_inputs.iter().take_while(|&&id| id != from).count()
    }

    fn add_returns(&mut self) -> Result<()> {
        for (arg, output) in self.signature.output_arg.iter().zip(&self.spec.outputs) {
            let source = self.tensor_names.get(output).ok_or_else(|| {
                let output = self.spell(*output);
                let function = self.spec.name;
                invalid!(
                    "TF_Output {output} is neither in the function body nor among function \
                     inputs. Encountered while creating function '{function}'"
                )
            })?;
            self.def.ret.insert(arg.name.clone(), source.clone());
        }
        Ok(())
    }

    fn add_control_returns(&mut self) -> Result<()> {
        for (position, id) in self.spec.control_outputs.iter().enumerate() {
            let node = self.node(*id).name.as_str();
            let name = self.spec.control_output_names.get(position).copied().unwrap_or(node);
            require!(!name.is_empty(), "Control output name must be not empty")?;
            let source = self
                .node_names
                .get(id)
                .ok_or_else(|| invalid!("the control output '{node}' is not in the body"))?;
            let is_new = self.def.control_ret.insert(name.into(), source.clone()).is_none();
            require!(is_new, "Repeated control output name: {name}")?;
        }
        self.def.signature.get_or_insert_default().control_output =
            self.def.control_ret.keys().cloned().collect();
        Ok(())
    }
}

/// Says which of a function's inputs or outputs an error is about.
pub fn at_function_end(error: Status, function: &str, is_input: bool, position: usize) -> Status {
    let end =
        if is_input { format!("input {position} into") } else { format!("output {position} from") };
    Status::new(
        error.code(),
        format!("{error}\n\tEncountered while processing {end} function '{function}'"),
    )
}

/// A name of the form `[a-z][a-z0-9_]*`.
fn arg_name(node: &str) -> String {
    let tidy = |byte: u8| {
        if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase().into() } else { '_' }
    };
    let name: String =
        node.bytes().skip_while(|byte| !byte.is_ascii_alphabetic()).map(tidy).collect();
    if name.is_empty() { "unknown".into() } else { name }
}

/// The annotations of the node that an argument replaces, and the shape that it declares.
fn arg_attrs(node: &Node, dtype: DType) -> Attrs {
    let annotations = node.attrs.iter().filter(|(name, _)| name.starts_with('_'));
    let attrs: Attrs = annotations.map(|(name, value)| (name.clone(), value.clone())).collect();
    let shape = match (node.attrs.value("shape"), node.attrs.value("value")) {
        _ if attrs.contains("_output_shapes") => return attrs,
        (Some(AttrValue::Shape(shape)), _) if dtype != DType::Resource => {
            PartialShape::clone(shape)
        }
        (_, Some(AttrValue::Tensor(value))) if node.op.name() == "Const" => value.shape().into(),
        _ => return attrs,
    };
    attrs.with("_output_shapes", [shape])
}
