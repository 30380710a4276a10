//! Turns part of a graph, or a function, into IR.

mod branches;
mod gate_order;
mod modules;
mod references;

use std::sync::Arc;

use ff_framework::{Attrs, Effects, Fact, FuncRef, Registry, Role};
use ff_graph::{FunctionBody, FunctionLibrary, GRAPH_DEF_VERSION, Node, Output};
use ff_tensor::{DType, Result, Tensor, invalid, require};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::aliases::Aliases;
use super::demand::Pruning;
use super::graph_optimizer::apply_graph_optimizer;
use super::schedule::{Item, is_back_edge, schedule};
use super::source::{Demand, Extent, Source};
use super::{instance, plugin_kernels};
use crate::form::{Builtin, Ir, NodeId, Op, Point, Precedence, Value, Values};
use crate::stablehlo;

/// The annotation of a Recv whose Send may be on a branch that is not taken.
pub const MAY_BE_DEAD_ATTR: &str = "_may_be_dead";

/// Past either limit a call stays a call, so that recursion and exponential growth end.
const MAX_INLINE_DEPTH: usize = 64;
const MAX_INLINED_NODES: usize = 1 << 20;

/// The feeds become the arguments, or in a partial run `Feed` nodes, and the fetches the results.
pub fn lower(
    source: &Source,
    library: &FunctionLibrary,
    registry: &'static Registry,
) -> Result<Ir> {
    let feed_types = source.feeds.iter().map(|&feed| source.port(feed).dtype);
    let is_staged = source.extent == Extent::Stages;
    let arg_types: Vec<_> = feed_types.clone().filter(|_| !is_staged).collect();
    let mut lowering = Lowering::new(&arg_types, library, registry);
    lowering.is_staged = is_staged;
    let args = match is_staged {
        true => {
            feed_types.enumerate().map(|(position, dtype)| lowering.feed(position, dtype)).collect()
        }
        false => lowering.args(),
    };
    let outcome = lowering.splice(source, Site::default(), &args)?;
    lowering.finish(outcome)
}

pub fn lower_function(
    function: &FuncRef,
    library: &FunctionLibrary,
    registry: &'static Registry,
) -> Result<Ir> {
    if let Some(region) = stablehlo::Callee::of(function) {
        return stablehlo::lower_function(&region, library);
    }
    let body = library.instantiate(function)?;
    let mut lowering = Lowering::new(&arg_types(&body).collect::<Vec<_>>(), library, registry);
    let outcome = lowering.splice_function(function, &body, Site::default(), &lowering.args())?;
    lowering.finish(outcome)
}

fn arg_types(body: &FunctionBody) -> impl Iterator<Item = DType> {
    body.nodes[..body.arg_count].iter().map(|arg| arg.output_ports[0].dtype)
}

/// A value, and the effects that whatever uses it comes after.
#[derive(Clone, Copy)]
struct Timed {
    value: Value,
    after: Point,
}

/// What a node, or a whole graph, has become.
#[derive(Clone, Default)]
struct Lowered {
    outputs: SmallVec<[Timed; 2]>,
    /// What a control edge from it waits for.
    done: Point,
    /// Its IR node, if it has exactly one.
    node: Option<NodeId>,
}

/// What the nodes of a body take from their call.
#[derive(Default)]
struct Site {
    /// Tells them from others of the same names.
    scope: Arc<str>,
    device: Option<Arc<str>>,
    start: Point,
    /// In a branch that has been inlined: a node that is live only if the branch is taken.
    pivot: Option<NodeId>,
}

impl Site {
    fn device_of(&self, node: &Node) -> Option<Arc<str>> {
        if node.device.is_empty() { self.device.clone() } else { Some(node.device.as_str().into()) }
    }
}

/// One graph or body that is being lowered.
struct Scope<'a> {
    source: &'a Source<'a>,
    site: Site,
    pruning: Pruning,
    aliases: Aliases,
    fed: HashMap<Output, Timed>,
    lowered: Vec<Lowered>,
}

impl Scope<'_> {
    fn output(&self, output: Output) -> Timed {
        self.fed
            .get(&output)
            .copied()
            .unwrap_or_else(|| self.lowered[output.node].outputs[output.index])
    }

    /// Whether the input is computed before the node.
    fn awaits(&self, id: ff_graph::NodeId, position: usize) -> bool {
        let nodes = self.source.nodes;
        self.pruning.needs_input(id, position)
            && !is_back_edge(nodes, &nodes[id], nodes[id].inputs[position])
    }
}

/// When a node may run.
struct Start {
    after: Point,
    /// Those of its control inputs that may be dead.
    control_inputs: Vec<NodeId>,
}

struct Lowering<'a> {
    ir: Ir,
    precedence: Precedence,
    library: &'a FunctionLibrary,
    registry: &'static Registry,
    /// The functions being inlined, outermost first.
    calls: Vec<String>,
    /// Values that were asked for through a node that has been dissolved.
    wanted: Vec<Value>,
    is_staged: bool,
}

impl<'a> Lowering<'a> {
    fn new(
        arg_types: &[DType],
        library: &'a FunctionLibrary,
        registry: &'static Registry,
    ) -> Lowering<'a> {
        Lowering {
            ir: Ir::new(arg_types),
            precedence: Precedence::default(),
            library,
            registry,
            calls: Vec::new(),
            wanted: Vec::new(),
            is_staged: false,
        }
    }

    fn args(&self) -> Vec<Timed> {
        self.ir.args().map(|value| Timed { value, after: Point::START }).collect()
    }

    fn feed(&mut self, position: usize, dtype: DType) -> Timed {
        let id = self.ir.add(Arc::default(), Op::Feed(position), &[], [Fact::unknown(dtype)]);
        Timed { value: Value::first(id), after: self.set_effects(id, Effects::WAITS, Point::START) }
    }

    /// Returns the point at which the node is done.
    fn set_effects(&mut self, id: NodeId, effects: Effects, after: Point) -> Point {
        let node = self.ir.node_mut(id);
        node.effects = effects;
        node.must_run = !effects.is_removable();
        node.after = after;
        node.done = self.precedence.then(after, effects);
        node.done
    }

    fn finish(mut self, outcome: Lowered) -> Result<Ir> {
        for result in outcome.outputs {
            self.ir.add_result(result.value, result.after);
        }
        // One that is used is computed anyway, and may then be fused.
        for value in std::mem::take(&mut self.wanted) {
            if self.ir.uses(value) == 0 && !self.ir.is_fixed(value) {
                self.keep(value.node);
            }
        }
        let mut ir = self.ir;
        ir.precedence = Arc::new(self.precedence);
        ir.tidy()?;
        ir.put_readers_first();
        Ok(ir)
    }

    fn splice_function(
        &mut self,
        function: &FuncRef,
        body: &FunctionBody,
        site: Site,
        args: &[Timed],
    ) -> Result<Lowered> {
        let demand = instance::demand_of(function).filter(|demand| demand.suits(body));
        let source = Source::function(body, demand.as_ref());
        let rewritten =
            apply_graph_optimizer(&source, self.library, self.registry, GRAPH_DEF_VERSION)?;
        let source = rewritten.as_ref().map_or(source, |rewritten| rewritten.source());
        let outcome = self.splice(
            &source,
            Site { scope: instance::scope_of(function).into(), ..site },
            args,
        )?;
        let Some(demand) = demand else { return Ok(outcome) };
        // Nobody looks at the other results. An argument in its place makes a loop's variable an
        // invariant.
        let mut wanted = outcome.outputs.into_iter();
        let result = |(position, (output, is_wanted)): (usize, (&Output, bool))| {
            let dtype = body.nodes[output.node].output_ports[output.index].dtype;
            let arg = args.get(position).copied().filter(|arg| self.ir.dtype(arg.value) == dtype);
            if is_wanted { wanted.next() } else { arg }.map_or_else(|| self.nothing(dtype), Ok)
        };
        let outputs = body
            .returns
            .iter()
            .zip(demand.results)
            .enumerate()
            .map(result)
            .collect::<Result<_>>()?;
        Ok(Lowered { outputs, done: outcome.done, node: None })
    }

    /// Stands for a value that is not needed.
    fn nothing(&mut self, dtype: DType) -> Result<Timed> {
        Ok(Timed { value: self.ir.add_constant(Tensor::zeros(dtype, &[0])?)?, after: Point::START })
    }

    fn splice(&mut self, source: &Source, site: Site, args: &[Timed]) -> Result<Lowered> {
        let nodes = source.nodes;
        let fed: HashMap<_, _> = source.feeds.iter().copied().zip(args.iter().copied()).collect();
        let pruning = Pruning::of(source, self.library);
        let fetched =
            source.fetches.iter().filter(|fetch| !fed.contains_key(fetch)).map(|fetch| fetch.node);
        let is_needed = |id: usize, position: usize| {
            !fed.contains_key(&nodes[id].inputs[position]) && pruning.needs_input(id, position)
        };
        let items = schedule(nodes, fetched.chain(source.targets.iter().copied()), is_needed)?;
        let aliases = Aliases::of(nodes, &items, |output| fed.contains_key(&output));
        let aliases =
            if source.extent == Extent::Stages { aliases.in_any_order(&items) } else { aliases };
        let mut scope = Scope {
            source,
            site,
            pruning,
            aliases,
            fed,
            lowered: vec![Lowered::default(); nodes.len()],
        };
        let mut open_frames = Vec::new();
        for (position, &item) in items.iter().enumerate() {
            match item {
                Item::Node(id) => {
                    let lowered = self.node(&scope, id);
                    scope.lowered[id] = lowered
                        .map_err(|error| error.context(format!("node '{}'", nodes[id].name)))?;
                }
                Item::FrameStart => {
                    self.marker(Op::FrameStart);
                    open_frames.push(position);
                }
                Item::FrameEnd => {
                    self.close_frame(&mut scope, &items[open_frames.pop().unwrap_or(0)..position])
                }
            }
        }
        for id in items.iter().filter_map(Item::node) {
            let node = &nodes[id];
            for &input in node.inputs.iter().filter(|&&input| is_back_edge(nodes, node, input)) {
                if let Some(merge) = scope.lowered[id].node {
                    self.ir.add_input(merge, scope.output(input).value);
                }
            }
            node.control_inputs.iter().for_each(|&control| self.ask_for(&scope, control, false));
        }
        source
            .targets
            .iter()
            .for_each(|&target| self.ask_for(&scope, target, source.extent.is_request()));
        self.results(&scope)
    }

    /// A call's results come after its effects, and a session reads a reference when all else is
    /// done. A partial run or an inlined branch hands each result out by itself.
    fn results(&mut self, scope: &Scope) -> Result<Lowered> {
        let Source { nodes, fetches, targets, extent, .. } = scope.source;
        let effects =
            targets.iter().map(|&target| scope.lowered[target].done).chain([scope.site.start]);
        let effects = self.precedence.join(effects);
        let done = self
            .precedence
            .join(fetches.iter().map(|&fetch| scope.output(fetch).after).chain([effects]));
        let result = |&fetch: &Output| {
            let own = scope.output(fetch).after;
            let after = match extent {
                Extent::Stages => own,
                _ if scope.site.pivot.is_some() => self.precedence.join([own, scope.site.start]),
                Extent::Request => done,
                Extent::Demanded | Extent::Whole => self.precedence.join([own, effects]),
            };
            let start = Start { after, control_inputs: Vec::new() };
            let result = Timed { after, ..scope.output(fetch) };
            let result =
                if scope.is_reference(fetch) { self.read(scope, fetch, &start)? } else { result };
            let stale = scope.aliases.stale_result(nodes, fetch);
            Ok(stale
                .iter()
                .fold(result, |old, &variable| self.refresh(scope, old, variable, &start)))
        };
        Ok(Lowered {
            outputs: fetches.iter().map(result).collect::<Result<_>>()?,
            done,
            node: None,
        })
    }

    /// Notes a control edge from a node, or that it is a target. A control edge from a call asks
    /// for its effects alone.
    fn ask_for(&mut self, scope: &Scope, id: ff_graph::NodeId, is_session_target: bool) {
        let lowered = &scope.lowered[id];
        match lowered.node {
            Some(node) if is_session_target => self.ir.node_mut(node).must_run = true,
            Some(node) => self.keep(node),
            None if is_session_target || scope.source.nodes[id].role() == Some(Role::Identity) => {
                self.wanted.extend(lowered.outputs.iter().map(|output| output.value));
            }
            None => {}
        }
    }

    /// A node that is asked for by name may be wanted for the error that it can raise. A mere read
    /// is not, since every function has control edges from its reads, and they could not be folded.
    fn keep(&mut self, id: NodeId) {
        let is_read = |node: &crate::form::Node| {
            node.builtin.as_ref().is_some_and(|builtin| !builtin.def.effects().is_empty())
                && node.effects.is_removable()
        };
        if !is_read(&self.ir[id]) {
            self.ir.node_mut(id).must_run = true;
        }
    }

    /// What leaves a loop comes after all its effects, though no forward edge says so.
    fn close_frame(&mut self, scope: &mut Scope, members: &[Item]) {
        self.marker(Op::FrameEnd);
        let members = || members.iter().filter_map(Item::node);
        let done = self.precedence.join(members().map(|id| scope.lowered[id].done));
        for id in members() {
            let lowered = &mut scope.lowered[id];
            lowered.done = done;
            lowered.outputs.iter_mut().for_each(|output| output.after = done);
        }
    }

    fn marker(&mut self, op: Op) {
        let id = self.ir.add(Arc::default(), op, &[], []);
        self.ir.node_mut(id).control_inputs = Some(Vec::new());
    }

    fn node(&mut self, scope: &Scope, id: ff_graph::NodeId) -> Result<Lowered> {
        let node = &scope.source.nodes[id];
        let role = node.role();
        if let Some(fed) = scope.fed.get(&Output::new(id, 0)).filter(|_| role == Some(Role::Input))
        {
            return Ok(Lowered { done: fed.after, ..Lowered::default() });
        }
        let controls = || node.control_inputs.iter().map(|&control| &scope.lowered[control]);
        let ordered =
            self.precedence.join(controls().map(|control| control.done).chain([scope.site.start]));
        let awaited =
            node.inputs.iter().enumerate().filter(|&(position, _)| scope.awaits(id, position));
        let after = self
            .precedence
            .join(awaited.map(|(_, &input)| scope.output(input).after).chain([ordered]));
        let may_be_dead = |&control: &NodeId| self.ir[control].is_conditional();
        let start = Start {
            after,
            control_inputs: controls()
                .filter_map(|each| each.node)
                .chain(scope.site.pivot)
                .filter(may_be_dead)
                .collect(),
        };
        let inputs = self.inputs(scope, id, &start)?;
        // Reading a reference takes time too.
        let after = self.precedence.join(
            inputs.iter().map(|input| input.after).filter(|&read| read > after).chain([after]),
        );

        let is_flow = matches!(role, Some(Role::Flow(_)));
        let is_conditional = is_flow
            || role == Some(Role::Recv) && node.attrs.contains(MAY_BE_DEAD_ATTR)
            || !start.control_inputs.is_empty()
            || inputs.iter().any(|input| self.ir[input.value.node].is_conditional());
        let types = node.output_ports.iter().map(|port| port.run_time_dtype());
        let callee =
            node.callee().map(|callee| self.at_call_site(&callee, &scope.site.scope, &node.name));
        let claim = || plugin_kernels::claim(scope.source.nodes, node, self.registry);
        let claimed = (callee.is_none() && !is_flow).then(claim).flatten();
        let dissolved = match &callee {
            _ if is_conditional || claimed.is_some() => None,
            Some(callee) => {
                let site =
                    Site { device: scope.site.device_of(node), start: ordered, ..Site::default() };
                self.inline(callee, site, &inputs)?
            }
            None if role == Some(Role::Module) => Some(self.inline_module(node, &inputs, after)?),
            None if self.is_worth_splitting(node) => {
                self.inline_branches(scope, id, &inputs, ordered)?
            }
            None => self.dissolve(node, &inputs, after)?,
        };
        if let Some(dissolved) = dissolved {
            let given = dissolved.outputs.iter().map(|output| self.ir.dtype(output.value));
            require!(
                given.eq(types),
                "the function's results are not of the types that the call declares"
            )?;
            return Ok(Lowered {
                done: self.precedence.join([dissolved.done, after]),
                ..dissolved
            });
        }

        let (op, builtin) = match (callee, node.builtin()) {
            (Some(callee), _) => (Op::Call(Arc::new(callee)), None),
            (None, Some(def)) => {
                (Op::Opaque, claimed.or_else(|| Some(Builtin::new(def, self.attrs(scope, id)))))
            }
            (None, None) => return Err(invalid!("'{}' cannot be called", node.op.name())),
        };
        let values: Values = inputs.iter().map(|input| input.value).collect();
        let added = self.ir.add(node.name.as_str().into(), op, &values, types.map(Fact::unknown));
        let effects = self.library.effects(node);
        let done = self.set_effects(added, effects, after);
        let lowered = self.ir.node_mut(added);
        lowered.builtin = builtin;
        lowered.control_inputs = is_conditional.then_some(start.control_inputs);
        if !effects.is_empty() {
            lowered.scope = Some(scope.site.scope.clone());
            lowered.device = scope.site.device_of(node);
        }
        let outputs = self.ir.outputs(added).map(|value| Timed { value, after: done }).collect();
        Ok(Lowered { outputs, done, node: Some(added) })
    }

    fn inputs(
        &mut self,
        scope: &Scope,
        id: ff_graph::NodeId,
        start: &Start,
    ) -> Result<SmallVec<[Timed; 3]>> {
        let nodes = scope.source.nodes;
        let node = &nodes[id];
        let mut inputs = SmallVec::new();
        for (position, (&input, port)) in node.inputs.iter().zip(&node.input_ports).enumerate() {
            if scope.awaits(id, position) {
                let is_fed_reference = port.is_ref && scope.fed.contains_key(&input);
                require!(
                    !is_fed_reference,
                    "'{}' is a reference, and so cannot be fed",
                    nodes[input.node].name
                )?;
                let is_read = scope.is_reference(input) && !port.is_ref;
                let value =
                    if is_read { self.read(scope, input, start)? } else { scope.output(input) };
                let stale = scope.aliases.stale_input(nodes, id, position);
                inputs.push(
                    stale
                        .iter()
                        .fold(value, |old, &variable| self.refresh(scope, old, variable, start)),
                );
            } else if !scope.pruning.needs_input(id, position) {
                inputs.push(self.nothing(port.dtype)?);
            }
        }
        Ok(inputs)
    }

    fn at_call_site(&self, function: &FuncRef, scope: &str, site: &str) -> FuncRef {
        // Past the limit there may be exponentially many sites, which must not each be compiled.
        if self.ir.node_count() >= MAX_INLINED_NODES {
            return function.clone();
        }
        instance::at_call_site(function, scope, site, self.library)
    }

    /// The attributes of a node's kernel. The functions of a branch or loop are told which copy
    /// they are.
    fn attrs(&self, scope: &Scope, id: ff_graph::NodeId) -> Attrs {
        let node = &scope.source.nodes[id];
        let attrs = kernel_attrs(node);
        if gate_order::is_for_miopen(scope.source.nodes, node) {
            return attrs.with(gate_order::IS_MIOPEN_ATTR, true);
        }
        if !instance::is_lowered(node) {
            return attrs;
        }
        instance::map_functions(&attrs, |attr, position, function| {
            let function = self.at_call_site(
                function,
                &scope.site.scope,
                &format!("{}/{attr}{position}", node.name),
            );
            match scope.pruning.get(id) {
                Some(_) if attr == "cond" => {
                    instance::with_demand(&function, &Demand::of_condition())
                }
                Some(pruned) => instance::with_demand(&function, &pruned.demand),
                None => function,
            }
        })
    }

    /// A node that needs no step of its own.
    fn dissolve(&mut self, node: &Node, inputs: &[Timed], after: Point) -> Result<Option<Lowered>> {
        let values: Values = match node.op.name() {
            "Const" => match node.attrs.get::<Tensor>("value")? {
                tensor if tensor.dtype() == node.output_ports[0].dtype => {
                    Values::from_elem(self.ir.add_constant(tensor)?, 1)
                }
                _ => return Ok(None),
            },
            op if op == "NoOp" || node.role() == Some(Role::Identity) => {
                inputs.iter().map(|input| input.value).collect()
            }
            _ => return Ok(None),
        };
        Ok(Some(Lowered {
            outputs: values.into_iter().map(|value| Timed { value, after }).collect(),
            done: after,
            node: None,
        }))
    }

    fn inlinable(&self, callee: &FuncRef) -> Result<Option<Arc<FunctionBody>>> {
        let is_past_limit =
            self.calls.len() >= MAX_INLINE_DEPTH || self.ir.node_count() >= MAX_INLINED_NODES;
        if is_past_limit || self.calls.contains(&callee.name) {
            return Ok(None);
        }
        // Inlined, its dead values would spread to the caller's nodes.
        Ok(Some(self.library.instantiate(callee)?).filter(|body| !body.has_dataflow_control()))
    }

    fn inline(&mut self, callee: &FuncRef, site: Site, args: &[Timed]) -> Result<Option<Lowered>> {
        let Some(body) = self.inlinable(callee)? else { return Ok(None) };
        let fits = arg_types(&body).eq(args.iter().map(|arg| self.ir.dtype(arg.value)));
        require!(
            fits,
            "the arguments are not of the number and types that the function '{}' takes",
            callee.name
        )?;
        self.calls.push(callee.name.clone());
        let outcome = self.splice_function(callee, &body, site, args);
        self.calls.pop();
        outcome.map(Some)
    }
}

/// Without the annotations that would make common subexpressions look different.
fn kernel_attrs(node: &Node) -> Attrs {
    let attrs =
        node.attrs.iter().filter(|(name, _)| !matches!(&***name, "_output_shapes" | "_class"));
    attrs.map(|(name, value)| (name.clone(), value.clone())).collect()
}
