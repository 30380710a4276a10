//! Turns part of a graph, or a function, into IR.

use std::sync::Arc;

use ff_framework::{Attrs, Fact, FuncRef, OpDef, Port};
use ff_graph::{FunctionBody, FunctionLibrary, GRAPH_DEF_VERSION, Node, NodeOp, Output};
use ff_tensor::{Result, invalid, require};
use foldhash::HashMap;

use super::queue_order::lend_room;
use super::schedule::{Item, flow, is_back_edge, schedule};
use super::{Ir, NodeId, Op, Value, Values};
use crate::plugin;

/// Past either limit a call stays a call, so that recursion and exponential growth end.
const MAX_INLINE_DEPTH: usize = 64;
const MAX_INLINED_NODES: usize = 1 << 20;

/// Nodes, and what is asked of them.
pub struct Source<'a> {
    pub nodes: &'a [Node],
    pub feeds: Vec<Output>,
    pub fetches: &'a [Output],
    pub targets: Vec<ff_graph::NodeId>,
}

impl<'a> Source<'a> {
    /// As in TensorFlow, a function runs its stateful nodes whether or not its results need them.
    pub fn function(body: &'a FunctionBody) -> Source<'a> {
        let is_stateful = |&id: &usize| matches!(body.nodes[id].op, NodeOp::Builtin(def) if def.is_stateful);
        let stateful = (body.arg_count..body.nodes.len()).filter(is_stateful);
        Source {
            nodes: &body.nodes,
            feeds: (0..body.arg_count).map(|node| Output { node, index: 0 }).collect(),
            fetches: &body.returns,
            targets: body.control_returns.iter().copied().chain(stateful).collect(),
        }
    }

    fn port(&self, output: Output) -> Port {
        self.nodes[output.node].output_ports[output.index]
    }
}

/// The feeds become the arguments and the fetches the results.
pub fn lower(source: &Source, library: &FunctionLibrary) -> Result<Ir> {
    let arg_types: Vec<_> = source.feeds.iter().map(|&feed| source.port(feed).dtype).collect();
    let mut lowering = Lowering { ir: Ir::new(&arg_types), library, calls: Vec::new() };
    let args: Vec<_> = lowering.ir.args().collect();
    let results = lowering.splice(source, &args)?;
    let mut ir = lowering.ir;
    results.into_iter().for_each(|result| ir.add_result(result));
    (0..ir.node_count()).for_each(|node| ir.remove_if_unused(node));
    ir.order.retain(|&id| !matches!(ir.nodes[id].op, Op::Removed));
    lend_room(&mut ir);
    Ok(ir)
}

struct Lowering<'a> {
    ir: Ir,
    library: &'a FunctionLibrary,
    /// The functions being inlined, outermost first.
    calls: Vec<String>,
}

/// What the nodes of one graph or body have become.
struct Scope<'a> {
    source: &'a Source<'a>,
    fed: HashMap<Output, Value>,
    outputs: Vec<Values>,
    /// The IR node of each that has exactly one.
    lowered: Vec<Option<NodeId>>,
}

impl Lowering<'_> {
    fn splice(&mut self, source: &Source, args: &[Value]) -> Result<Vec<Value>> {
        let nodes = source.nodes;
        let fed: HashMap<_, _> = source.feeds.iter().copied().zip(args.iter().copied()).collect();
        let fetched = source.fetches.iter().filter(|fetch| !fed.contains_key(fetch)).map(|fetch| fetch.node);
        let items = schedule(nodes, fetched.chain(source.targets.iter().copied()).collect(), |o| fed.contains_key(&o))?;
        let mut scope =
            Scope { source, fed, outputs: vec![Values::new(); nodes.len()], lowered: vec![None; nodes.len()] };
        for &item in &items {
            match item {
                Item::Node(id) => {
                    self.node(&mut scope, id).map_err(|e| e.context(format!("node '{}'", nodes[id].name)))?
                }
                Item::FrameStart => self.marker(Op::FrameStart),
                Item::FrameEnd => self.marker(Op::FrameEnd),
            }
        }
        for id in items.iter().filter_map(|item| if let Item::Node(id) = *item { Some(id) } else { None }) {
            let node = &nodes[id];
            for input in node.inputs.iter().filter(|&&input| is_back_edge(nodes, node, input)) {
                scope.lowered[id].into_iter().for_each(|merge| self.ir.add_input(merge, scope.outputs[input.node][0]));
            }
            node.control_inputs.iter().for_each(|&control| self.keep(scope.lowered[control]));
        }
        source.targets.iter().for_each(|&target| self.keep(scope.lowered[target]));
        source.fetches.iter().map(|&fetch| self.value(&scope, fetch, false, &[])).collect()
    }

    /// A node that is asked for by name may be wanted for the error that it can raise.
    fn keep(&mut self, node: Option<NodeId>) {
        if let Some(node) = node.filter(|&node| !only_finds_variable(self.ir[node].op.name())) {
            self.ir.set_pinned(node, true);
        }
    }

    fn marker(&mut self, op: Op) {
        let id = self.ir.add(Arc::default(), op, &[], []);
        self.ir.set_gates(id, Vec::new());
    }

    /// The value of `output`. A reference is read here, when the user wants a plain tensor.
    fn value(&mut self, scope: &Scope, output: Output, wants_ref: bool, gates: &[NodeId]) -> Result<Value> {
        let (producer, port) = (&scope.source.nodes[output.node], scope.source.port(output));
        if let Some(&value) = scope.fed.get(&output) {
            require!(!wants_ref, "'{}' is a reference, and so cannot be fed", producer.name)?;
            return Ok(value);
        }
        let value = scope.outputs[output.node][output.index];
        if wants_ref || !port.is_ref {
            return Ok(value);
        }
        let op = Op::Builtin(OpDef::named("ReadVariableOp")?, Arc::new(Attrs::new().with("dtype", port.dtype)));
        let read = self.ir.add(producer.name.as_str().into(), op, &[value], [Fact::unknown(port.dtype)]);
        if !gates.is_empty() || self.ir[value.node].is_conditional() {
            self.ir.set_gates(read, gates.to_vec());
        }
        Ok(Value::first(read))
    }

    fn node(&mut self, scope: &mut Scope, id: ff_graph::NodeId) -> Result<()> {
        let (nodes, node) = (scope.source.nodes, &scope.source.nodes[id]);
        let is_fed = scope.fed.contains_key(&Output { node: id, index: 0 });
        if is_fed && matches!(node.op.name(), "_Arg" | "Placeholder" | "PlaceholderV2") {
            return Ok(());
        }
        let controls = node.control_inputs.iter().filter_map(|&control| scope.lowered[control]);
        let gates: Vec<_> = controls.filter(|&control| self.ir[control].is_conditional()).collect();
        let mut inputs = Values::new();
        for (&input, port) in node.inputs.iter().zip(&node.input_ports) {
            if !is_back_edge(nodes, node, input) {
                inputs.push(self.value(scope, input, port.is_ref, &gates)?);
            }
        }
        let is_conditional = flow(node).is_some()
            || !gates.is_empty()
            || inputs.iter().any(|input| self.ir[input.node].is_conditional());
        let types = node.output_ports.iter().map(|port| port.run_time_dtype());

        let callee = callee(node)?;
        let claimed = match node.op {
            NodeOp::Builtin(def) if callee.is_none() && flow(node).is_none() => plugin::claim(nodes, node, def),
            _ => None,
        };
        let may_dissolve = !is_conditional && claimed.is_none();
        if may_dissolve && let Some(outputs) = self.dissolve(node, callee.as_ref(), &inputs)? {
            let given = outputs.iter().map(|&output| self.ir.fact(output).dtype);
            require!(given.eq(types), "the function's results are not of the types that the call declares")?;
            scope.outputs[id] = outputs;
            return Ok(());
        }
        let (op, has_effects) = match (callee, &node.op) {
            (Some(callee), _) => (Op::Call(Arc::new(callee)), true),
            (None, &NodeOp::Builtin(def)) => {
                let (def, attrs) = claimed.unwrap_or_else(|| (def, kernel_attrs(node)));
                (Op::Builtin(def, Arc::new(attrs)), has_effects(def))
            }
            (None, NodeOp::Function(name)) => return Err(invalid!("'{name}' cannot be called")),
        };
        let added = self.ir.add(node.name.as_str().into(), op, &inputs, types.map(Fact::unknown));
        self.ir.set_pinned(added, has_effects);
        if is_conditional {
            self.ir.set_gates(added, gates);
        }
        (scope.outputs[id], scope.lowered[id]) = (self.ir.outputs(added).collect(), Some(added));
        Ok(())
    }

    /// The outputs of a node that needs no step of its own.
    fn dissolve(&mut self, node: &Node, callee: Option<&FuncRef>, inputs: &[Value]) -> Result<Option<Values>> {
        Ok(match (node.op.name(), callee) {
            (_, Some(callee)) => self.inline(callee, inputs)?,
            ("Const", _) => {
                let value = self.ir.add_constant(node.attrs.get("value")?)?;
                (self.ir.fact(value).dtype == node.output_ports[0].dtype).then(|| Values::from_elem(value, 1))
            }
            ("NoOp" | "Identity" | "IdentityN" | "StopGradient" | "PreventGradient" | "PlaceholderWithDefault", _) => {
                Some(inputs.into())
            }
            _ => None,
        })
    }

    fn inline(&mut self, callee: &FuncRef, args: &[Value]) -> Result<Option<Values>> {
        let is_past_limit = self.calls.len() >= MAX_INLINE_DEPTH || self.ir.node_count() >= MAX_INLINED_NODES;
        if is_past_limit || self.calls.contains(&callee.name) {
            return Ok(None);
        }
        let body = self.library.instantiate(callee)?;
        // Inlined, its dead values would spread to the caller's nodes.
        if body.nodes.iter().any(|node| flow(node).is_some()) {
            return Ok(None);
        }
        let source = Source::function(&body);
        let (wanted, given) = (source.feeds.iter().map(|&feed| source.port(feed).dtype), args.iter());
        let fits = wanted.eq(given.map(|&arg| self.ir.fact(arg).dtype));
        require!(fits, "the arguments are not of the number and types that the function '{}' takes", callee.name)?;
        self.calls.push(callee.name.clone());
        let results = match plugin::rewrite(&source, self.library, GRAPH_DEF_VERSION)? {
            Some(rewritten) => self.splice(&rewritten.source(), args),
            None => self.splice(&source, args),
        };
        self.calls.pop();
        Ok(Some(results?.into()))
    }
}

fn callee(node: &Node) -> Result<Option<FuncRef>> {
    Ok(match &node.op {
        NodeOp::Function(name) => Some(FuncRef { name: name.clone(), attrs: node.attrs.clone() }),
        NodeOp::Builtin(def) if matches!(def.name, "PartitionedCall" | "StatefulPartitionedCall") => {
            Some(node.attrs.get::<&FuncRef>("f")?.clone())
        }
        NodeOp::Builtin(_) => None,
    })
}

fn has_effects(def: &OpDef) -> bool {
    (def.is_stateful || def.inputs.iter().any(|arg| arg.is_ref)) && !only_finds_variable(def.name)
}

/// These are marked stateful, but leave nothing behind if their outputs go unused.
fn only_finds_variable(op: &str) -> bool {
    finds_variable(op) || matches!(op, "ReadVariableOp" | "ResourceGather")
}

/// Whether the op gives a handle to the variable that its attributes name.
pub fn finds_variable(op: &str) -> bool {
    matches!(op, "VarHandleOp" | "VariableV2" | "Variable" | "_VarHandlesOp")
}

/// Without the annotations that would make twins look different.
fn kernel_attrs(node: &Node) -> Attrs {
    let attrs = node.attrs.iter().filter(|(name, _)| !matches!(&***name, "_output_shapes" | "_class"));
    attrs.map(|(name, value)| (name.clone(), value.clone())).collect()
}
