//! Builds graphs as expressions, and runs them.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use ff_framework::testing::{assert_close, noise, scalar, vector};
use ff_framework::{AttrValue, CPU_DEVICE_NAME, CpuDevice, Fact, FuncRef, OpDef};
use ff_graph::{FunctionSpec, Graph, NodeSpec, Output};
use ff_ir::tensorflow::{Extent, Source, lower};
use ff_tensor::{DType, PartialShape, Result, Tensor};

use crate::{Compiler, RunRequest, Session, SessionConfig, SharedGraph, registry};

pub type NamedAttrs<'a> = &'a [(&'static str, AttrValue)];

pub struct Net {
    pub graph: SharedGraph,
    /// What `input` made, and so what `run` feeds.
    feeds: RefCell<(Vec<Output>, Vec<Tensor>)>,
    seed: Cell<u64>,
}

impl Net {
    pub fn new() -> Net {
        Net {
            graph: SharedGraph::new(Graph::new(registry()).into()),
            feeds: RefCell::default(),
            seed: Cell::new(0),
        }
    }

    /// A node's list argument, if it has one, takes the inputs to spare.
    pub fn node(
        &self,
        op: &str,
        inputs: &[Output],
        attrs: NamedAttrs,
        controls: &[Output],
    ) -> Output {
        let mut graph = self.graph.write();
        let mut spec = NodeSpec::new(op, format!("{op}_{}", graph.nodes().len()));
        let args = OpDef::named(op).unwrap().inputs;
        let mut rest = inputs;
        for arg in args {
            let (own, later) =
                rest.split_at(if arg.is_list() { inputs.len() + 1 - args.len() } else { 1 });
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
        self.with(
            "VarHandleOp",
            [],
            &[("dtype", DType::F32.into()), ("shape", shape), ("shared_name", name.into())],
        )
    }

    pub fn read(&self, variable: Output) -> Output {
        self.with("ReadVariableOp", [variable], &[("dtype", DType::F32.into())])
    }

    pub fn read_after(&self, variable: Output, controls: &[Output]) -> Output {
        self.node("ReadVariableOp", &[variable], &[("dtype", DType::F32.into())], controls)
    }

    /// A scalar from a seeded sequence.
    pub fn draw(&self, controls: &[Output]) -> Output {
        self.node(
            "RandomUniform",
            &[self.ints(&[])],
            &[("dtype", DType::F32.into()), ("seed", 7.into())],
            controls,
        )
    }

    /// Of a function that returns `results` floats.
    pub fn call(
        &self,
        function: &AttrValue,
        args: &[Output],
        results: usize,
        controls: &[Output],
    ) -> Output {
        let attrs =
            [("f", function.clone()), ("Tout", vec![DType::F32; results].into_iter().collect())];
        self.node("StatefulPartitionedCall", args, &attrs, controls)
    }

    /// The floats that `function` gives for 0, 1, 2 and so on, and the `captured` values.
    pub fn mapped(&self, function: &AttrValue, captured: &[Output], count: i64) -> Output {
        let bounds = [0, count, 1].map(|bound| self.constant(scalar(bound)));
        let range = self.with("RangeDataset", bounds, &scalars_of(&[DType::I64]));
        let attrs = [&scalars_of(&[DType::F32])[..], &[("f", function.clone())]].concat();
        self.node("MapDataset", &[&[range], captured].concat(), &attrs, &[])
    }

    /// An unnamed iterator over a dataset of `width` floats, and the op that starts it.
    pub fn iterator(&self, dataset: Output, width: usize) -> (Output, Output) {
        let unnamed = [("shared_name", "".into()), ("container", "".into())];
        let iterator =
            self.with("IteratorV2", [], &[scalars_of(&vec![DType::F32; width]), unnamed].concat());
        (iterator, self.op("MakeIterator", [dataset, iterator]))
    }

    pub fn next(&self, iterator: Output, width: usize, controls: &[Output]) -> Output {
        self.node("IteratorGetNext", &[iterator], &scalars_of(&vec![DType::F32; width]), controls)
    }

    /// Adds a function to the library, and returns an attribute that names it.
    pub fn function(
        &self,
        name: &str,
        args: &[DType],
        body: impl FnOnce(&Net, &[Output]) -> Vec<Output>,
    ) -> AttrValue {
        let inner = Net::new();
        let inputs: Vec<_> = args.iter().map(|&dtype| inner.placeholder(dtype)).collect();
        let outputs = body(&inner, &inputs);
        let spec = FunctionSpec { name, inputs, outputs, ..FunctionSpec::default() };
        self.graph
            .write()
            .add_function(inner.graph.read().to_function(&spec).unwrap(), None)
            .unwrap();
        function_named(name)
    }

    pub fn session(&self, optimizes: bool) -> Session {
        self.session_on("CPU:0", optimizes)
    }

    pub fn session_on(&self, device: &str, optimizes: bool) -> Session {
        let (threads, default_device) = (2.try_into().ok(), Some(device.into()));
        let config =
            SessionConfig { threads, optimizes, default_device, ..SessionConfig::default() };
        Session::new(self.graph.clone(), &config)
    }

    /// Holds a GPU's runs against the CPU's: the first, the recorded one and a replay. Gives the
    /// GPU's plan.
    #[track_caller]
    pub fn checked_on_gpu(&self, fetches: &[Output], tolerance: f32) -> Arc<crate::exec::Plan> {
        let gpu = self.session_on("GPU:0", true);
        let want = self.run_on(&self.session(true), fetches).unwrap();
        for _ in 0..3 {
            let got = self.run_on(&gpu, fetches).unwrap();
            got.iter().zip(&want).for_each(|(got, want)| assert_close(got, want, tolerance));
        }
        self.plan(&gpu, fetches)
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

    pub fn plan(&self, session: &Session, fetches: &[Output]) -> Arc<crate::exec::Plan> {
        let (feeds, values) = &*self.feeds.borrow();
        session.plan(&RunRequest { feeds, fetches, ..RunRequest::default() }, values).unwrap()
    }

    /// The optimised IR as it is printed, which shows the bodies of loops too.
    pub fn printed(&self, fetches: &[Output]) -> String {
        let graph = self.graph.read();
        let (feeds, values) = self.feeds();
        let source = Source {
            nodes: graph.nodes(),
            feeds,
            fetches: fetches.into(),
            targets: Vec::new(),
            extent: Extent::Request,
        };
        let device =
            CpuDevice::new(CPU_DEVICE_NAME, ff_pool::ThreadPool::new(1).into(), registry());
        let compiler = Compiler::new(graph.library().clone());
        let target = compiler.target(&device);
        let mut ir = lower(&source, graph.library(), registry()).unwrap();
        let snapshot = ff_ir::bind(&mut ir, None, &target).unwrap();
        let facts = values.iter().map(|value| Fact::new(value.dtype(), value.shape().into()));
        ff_ir::specialise(&mut ir, facts, &snapshot, &target).unwrap();
        ir.to_string()
    }

    /// A loop of `steps` steps. `body` gets the step's number and the variables, and gives their
    /// next values. Returns their last ones.
    pub fn counted(
        &self,
        steps: i32,
        initial: &[Output],
        body: impl FnOnce(&Net, Output, &[Output]) -> Vec<Output>,
    ) -> Vec<Output> {
        let inputs = [&[self.constant(scalar(0))], initial].concat();
        let types: Vec<_> =
            inputs.iter().map(|&input| self.graph.read().fact(input).dtype).collect();
        let name = |part| format!("{part}_{}", inputs[0].node);
        let cond = self.function(&name("cond"), &types, |n, args| {
            vec![n.op("Less", [args[0], n.constant(scalar(steps))])]
        });
        let body = self.function(&name("body"), &types, |n, args| {
            let next = n.op("AddV2", [args[0], n.constant(scalar(1))]);
            [vec![next], body(n, args[0], &args[1..])].concat()
        });
        let first = self.node("While", &inputs, &[("cond", cond), ("body", body)], &[]);
        (1..inputs.len()).map(|index| Output { index, ..first }).collect()
    }

    pub fn reshape(&self, x: Output, shape: &[i32]) -> Output {
        self.op("Reshape", [x, self.ints(shape)])
    }

    pub fn broadcast(&self, x: Output, shape: &[i32]) -> Output {
        self.op("BroadcastTo", [x, self.ints(shape)])
    }

    pub fn transpose(&self, x: Output, axes: &[i32]) -> Output {
        self.op("Transpose", [x, self.ints(axes)])
    }

    /// Zeros, but for `index` at `axis`.
    pub fn position(&self, rank: usize, axis: usize, index: Output) -> Output {
        let mut starts = vec![self.constant(scalar(0)); rank];
        starts[axis] = index;
        self.node("Pack", &starts, &[], &[])
    }

    /// The checked plan, without its reshapes.
    #[track_caller]
    pub fn work(&self, fetches: &[Output]) -> Vec<&'static str> {
        let is_work = |op: &&str| !["Reshape", "Squeeze", "ExpandDims"].contains(op);
        self.checked_plan(fetches).into_iter().filter(is_work).collect()
    }

    /// The steps of the optimised plan, after checking that it gives what the plain one does, and
    /// what a GPU does if there is one.
    #[track_caller]
    pub fn checked_plan(&self, fetches: &[Output]) -> Vec<&'static str> {
        let session = self.session(true);
        let got = self.run_on(&session, fetches).unwrap();
        let want = self.run_on(&self.session(false), fetches).unwrap();
        got.iter().zip(&want).for_each(|(got, want)| assert_close(got, want, 1e-4));
        if session.devices().unwrap().len() > 1 {
            self.checked_on_gpu(fetches, 1e-4);
        }
        self.plan_on(&session, fetches)
    }
}

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

/// The attribute by which Python marks every branch and loop.
pub fn lowered() -> (&'static str, AttrValue) {
    ("_lower_using_switch_merge", true.into())
}

/// The attributes of a dataset or iterator of scalars.
pub fn scalars_of(dtypes: &[DType]) -> [(&'static str, AttrValue); 2] {
    let shapes = dtypes.iter().map(|_| PartialShape::scalar()).collect();
    [("output_types", dtypes.iter().copied().collect()), ("output_shapes", shapes)]
}

/// The first element of each fetch, which is a float.
pub fn numbers(session: &Session, fetches: &[Output]) -> Vec<f32> {
    let results =
        session.run(&RunRequest { fetches, ..RunRequest::default() }, Vec::new()).unwrap();
    results.iter().map(|result| result.data::<f32>().unwrap()[0]).collect()
}

pub fn run_target(
    session: &Session,
    target: Output,
    feeds: &[Output],
    values: Vec<Tensor>,
) -> Result<()> {
    session
        .run(&RunRequest { feeds, targets: &[target.node], ..RunRequest::default() }, values)
        .map(drop)
}

pub fn second(output: Output) -> Output {
    Output { index: 1, ..output }
}

pub fn function_named(name: &str) -> AttrValue {
    FuncRef { name: name.into(), ..FuncRef::default() }.into()
}
