//! Builds graphs as expressions, and runs them.

use std::cell::{Cell, RefCell};

use ff_framework::testing::{assert_close, noise, scalar, vector};
use ff_framework::{AttrValue, FuncRef, OpDef};
use ff_graph::{FunctionSpec, Graph, NodeSpec, Output};
use ff_tensor::{DType, PartialShape, Result, Tensor};

use crate::{RunRequest, Session, SessionConfig, SharedGraph, registry};

pub type NamedAttrs<'a> = &'a [(&'static str, AttrValue)];

pub struct Net {
    pub graph: SharedGraph,
    /// What `input` made, and so what `run` feeds.
    feeds: RefCell<(Vec<Output>, Vec<Tensor>)>,
    seed: Cell<u64>,
}

impl Net {
    pub fn new() -> Net {
        Net { graph: SharedGraph::new(Graph::new(registry()).into()), feeds: RefCell::default(), seed: Cell::new(0) }
    }

    /// A node's list argument, if it has one, takes the inputs to spare.
    pub fn node(&self, op: &str, inputs: &[Output], attrs: NamedAttrs, controls: &[Output]) -> Output {
        let mut graph = self.graph.write();
        let mut spec = NodeSpec::new(op, format!("{op}_{}", graph.nodes().len()));
        let (args, mut rest) = (OpDef::named(op).unwrap().inputs, inputs);
        for arg in args {
            let (own, later) = rest.split_at(if arg.is_list() { inputs.len() + 1 - args.len() } else { 1 });
            spec = if arg.is_list() { spec.input_list(own) } else { spec.input(own[0]) };
            rest = later;
        }
        spec = attrs.iter().fold(spec, |spec, (name, value)| spec.attr(*name, value.clone()));
        spec = controls.iter().fold(spec, |spec, control| spec.control_input(control.node));
        Output { node: graph.add_node(spec).unwrap(), index: 0 }
    }

    pub fn op<const N: usize>(&self, op: &str, inputs: [Output; N]) -> Output {
        self.node(op, &inputs, &[], &[])
    }

    pub fn with<const N: usize>(&self, op: &str, inputs: [Output; N], attrs: NamedAttrs) -> Output {
        self.node(op, &inputs, attrs, &[])
    }

    pub fn placeholder(&self, dtype: DType) -> Output {
        self.with("Placeholder", [], &[("dtype", dtype.into())])
    }

    pub fn constant(&self, value: Tensor) -> Output {
        self.with("Const", [], &[("dtype", value.dtype().into()), ("value", value.into())])
    }

    pub fn number(&self, value: f32) -> Output {
        self.constant(scalar(value))
    }

    pub fn ints(&self, values: &[i32]) -> Output {
        self.constant(vector(values))
    }

    fn noise(&self, shape: &[usize]) -> Tensor {
        noise(shape, self.seed.replace(self.seed.get() + 1))
    }

    pub fn weights(&self, shape: &[usize]) -> Output {
        self.constant(self.noise(shape))
    }

    /// A placeholder that is fed `value`.
    pub fn fed(&self, value: Tensor) -> Output {
        let placeholder = self.placeholder(value.dtype());
        let (feeds, values) = &mut *self.feeds.borrow_mut();
        feeds.push(placeholder);
        values.push(value);
        placeholder
    }

    pub fn input(&self, shape: &[usize]) -> Output {
        self.fed(self.noise(shape))
    }

    pub fn variable(&self, name: &str) -> Output {
        let shape = PartialShape::UNKNOWN.into();
        self.with("VarHandleOp", [], &[("dtype", DType::F32.into()), ("shape", shape), ("shared_name", name.into())])
    }

    pub fn read(&self, variable: Output) -> Output {
        self.with("ReadVariableOp", [variable], &[("dtype", DType::F32.into())])
    }

    /// Adds a function to the library, and returns an attribute that names it.
    pub fn function(&self, name: &str, args: &[DType], body: impl FnOnce(&Net, &[Output]) -> Vec<Output>) -> AttrValue {
        let inner = Net::new();
        let inputs: Vec<_> = args.iter().map(|&dtype| inner.placeholder(dtype)).collect();
        let outputs = body(&inner, &inputs);
        let spec = FunctionSpec { name, inputs, outputs, ..FunctionSpec::default() };
        self.graph.write().add_function(inner.graph.read().to_function(&spec).unwrap(), None).unwrap();
        function_named(name)
    }

    pub fn session(&self, optimizes: bool) -> Session {
        Session::new(
            self.graph.clone(),
            &SessionConfig { threads: 2.try_into().ok(), optimizes, ..SessionConfig::default() },
        )
    }

    pub fn feeds(&self) -> (Vec<Output>, Vec<Tensor>) {
        self.feeds.borrow().clone()
    }

    pub fn run_on(&self, session: &Session, fetches: &[Output]) -> Result<Vec<Tensor>> {
        let (feeds, values) = self.feeds();
        session.run(&RunRequest { feeds: &feeds, fetches, ..RunRequest::default() }, values)
    }

    pub fn run(&self, fetch: Output) -> Result<Tensor> {
        Ok(self.run_on(&self.session(true), &[fetch])?.remove(0))
    }

    pub fn plan_on(&self, session: &Session, fetches: &[Output]) -> Vec<&'static str> {
        self.plan(session, fetches).ops()
    }

    pub fn plan(&self, session: &Session, fetches: &[Output]) -> std::sync::Arc<crate::plan::Plan> {
        let (feeds, values) = &*self.feeds.borrow();
        session.plan(&RunRequest { feeds, fetches, ..RunRequest::default() }, values).unwrap()
    }

    /// The steps of the optimised plan, after checking that it gives what the plain one does.
    #[track_caller]
    pub fn checked_plan(&self, fetches: &[Output]) -> Vec<&'static str> {
        let session = self.session(true);
        let (got, want) =
            (self.run_on(&session, fetches).unwrap(), self.run_on(&self.session(false), fetches).unwrap());
        got.iter().zip(&want).for_each(|(got, want)| assert_close(got, want, 1e-4));
        self.plan_on(&session, fetches)
    }
}

pub fn run_target(session: &Session, target: Output, feeds: &[Output], values: Vec<Tensor>) -> Result<()> {
    session.run(&RunRequest { feeds, targets: &[target.node], ..RunRequest::default() }, values).map(drop)
}

pub fn second(output: Output) -> Output {
    Output { index: 1, ..output }
}

pub fn function_named(name: &str) -> AttrValue {
    FuncRef { name: name.into(), ..FuncRef::default() }.into()
}
