//! The expected values are those of TensorFlow 2.19.1.

mod access;
mod checkpoints;
mod composite;
mod concurrency;
mod files;
mod functions;
mod graphs;
mod iterators;
mod stages;
mod stats;
mod stored;

use std::sync::LazyLock;

use ff_framework::testing::{OpTester, scalar, strings, vector};
use ff_framework::{ArgType, AttrValue, Attrs, Cancellation, FuncRef, OpDef, RunEnv};
use ff_kernels_common::Compose;
use ff_tensor::{Bool, DType, Object, PartialShape, Result, TString, Tensor};

use crate::dataset::Dataset;

static TESTER: LazyLock<OpTester> = LazyLock::new(|| {
    let others = [
        ff_kernels_array::KERNELS,
        ff_kernels_math::KERNELS,
        ff_kernels_parsing::KERNELS,
        ff_kernels_sparse::KERNELS,
        ff_kernels_state::KERNELS,
        ff_kernels_summary::KERNELS,
    ];
    OpTester::new(&[crate::KERNELS, &others.concat(), &[ff_kernels_state::OVERRIDES]].concat())
});

fn env_with<'a>(cancellation: &'a Cancellation<'a>) -> RunEnv<'a> {
    RunEnv::new(TESTER.device(), &functions::Functions, cancellation)
}

fn env() -> RunEnv<'static> {
    env_with(&Cancellation { signal: None, deadline: None, outer: None, on_block: None })
}

/// Inputs and attributes by name, of which each version of an op takes those that it has.
#[derive(Clone)]
struct Call {
    inputs: Vec<(&'static str, Tensor)>,
    attrs: Attrs,
}

fn call() -> Call {
    Call { inputs: Vec::new(), attrs: Attrs::new() }.giving(&[DType::I64])
}

/// A call whose first input is `dataset`.
fn on(dataset: &Tensor) -> Call {
    call().with("input_dataset", dataset.clone()).with("dataset", dataset.clone())
}

impl Call {
    /// Adds to a list, if the input is one.
    fn with(mut self, name: &'static str, value: Tensor) -> Call {
        self.inputs.push((name, value));
        self
    }

    fn int(self, name: &'static str, value: i64) -> Call {
        self.with(name, scalar(value))
    }

    fn flag(self, name: &'static str, value: bool) -> Call {
        self.with(name, scalar(Bool::from(value)))
    }

    fn text(self, name: &'static str, value: &str) -> Call {
        self.with(name, strings([], [value]))
    }

    fn attr(mut self, name: &'static str, value: impl Into<AttrValue>) -> Call {
        self.attrs.set(name, value);
        self
    }

    fn function(self, attr: &'static str, name: &str) -> Call {
        self.attr(attr, FuncRef { name: name.into(), ..FuncRef::default() })
    }

    fn giving(self, dtypes: &[DType]) -> Call {
        let shapes: AttrValue = dtypes.iter().map(|_| PartialShape::UNKNOWN).collect();
        self.attr("output_types", dtypes.iter().copied().collect::<AttrValue>())
            .attr("output_shapes", shapes)
    }

    fn run(&self, op: &str) -> Result<Vec<Tensor>> {
        self.run_in(&env(), op)
    }

    fn run_in(&self, env: &RunEnv, name: &str) -> Result<Vec<Tensor>> {
        let op = OpDef::named(name)?;
        let declared = self.attrs.iter().filter(|(name, _)| op.attr(name).is_some());
        let mut attrs: Attrs =
            declared.map(|(name, value)| (name.clone(), value.clone())).collect();
        let mut inputs = Vec::new();
        for arg in op.inputs {
            let mut own: Vec<_> =
                self.inputs.iter().filter(|it| it.0 == arg.name).map(|it| it.1.clone()).collect();
            if !arg.is_list() {
                own = vec![own.pop().unwrap_or_else(|| panic!("{name} needs {}", arg.name))];
            }
            if matches!(arg.dtype, ArgType::Fixed(DType::I32)) {
                own = vec![scalar(own[0].to_index()? as i32)];
            }
            arg.infer_attrs(&own.iter().map(Tensor::dtype).collect::<Vec<_>>(), &mut attrs);
            inputs.extend(own);
        }
        env.call_all(name, attrs, &mut inputs)
    }

    fn make(&self, op: &str) -> Tensor {
        self.run(op).unwrap_or_else(|error| panic!("{op}: {error}")).remove(0)
    }

    /// The outputs as text, or the error's code.
    fn shown(&self, op: &str) -> String {
        show_result(self.run(op))
    }
}

fn range(start: i64, stop: i64) -> Tensor {
    call().int("start", start).int("stop", stop).int("step", 1).make("RangeDataset")
}

fn slices(values: Tensor) -> Tensor {
    call().with("components", values).make("TensorSliceDataset")
}

fn mapped(input: &Tensor, function: &str) -> Tensor {
    on(input).function("f", function).attr("preserve_cardinality", true).make("MapDataset")
}

fn batches(input: &Tensor, size: i64) -> Tensor {
    on(input).int("batch_size", size).make("BatchDataset")
}

fn taken(input: &Tensor, count: i64) -> Tensor {
    on(input).int("count", count).make("TakeDataset")
}

fn repeated(input: &Tensor, count: i64) -> Tensor {
    on(input).int("count", count).make("RepeatDataset")
}

fn prefetched(input: &Tensor, size: i64) -> Tensor {
    on(input).int("buffer_size", size).make("PrefetchDataset")
}

/// What Python gives as `seed` when only the op has a seed.
const GRAPH_SEED: i64 = 87_654_321;

fn globally_shuffled(input: &Tensor) -> Tensor {
    let seeded = on(input).int("seed", GRAPH_SEED).int("seed2", 5);
    seeded.with("seed_generator", call().make("DummySeedGenerator")).make("GlobalShuffleDataset")
}

/// Calls on a new iterator over `dataset`.
fn iterating(dataset: &Tensor) -> Call {
    let typed = on(dataset).giving(&Dataset::of(dataset).unwrap().signature.dtypes);
    let handle = typed.make("AnonymousIterator");
    let iterator = typed.with("iterator", handle.clone()).with("resource_handle", handle);
    iterator.run("MakeIterator").unwrap();
    iterator
}

/// 0, 1, an error, 3, 4, 5.
fn flawed() -> Tensor {
    mapped(&range(0, 6), "refuse_2")
}

fn show(tensor: &Tensor) -> String {
    if Dataset::of(tensor).is_ok() {
        return format!("<{}>", elements(tensor));
    }
    if let [count, ..] = *tensor.shape() {
        let rows = (0..count)
            .map(|index| show(&crate::rows::row(std::slice::from_ref(tensor), index).unwrap()[0]));
        return format!("[{}]", rows.collect::<Vec<_>>().join(","));
    }
    match tensor.dtype() {
        DType::String => {
            format!("'{}'", String::from_utf8_lossy(tensor.item::<TString>().unwrap()))
        }
        DType::F32 => format!("{:?}", tensor.item::<f32>().unwrap()),
        DType::Bool => tensor.item::<Bool>().unwrap().get().to_string(),
        _ => tensor.to_index().unwrap().to_string(),
    }
}

fn show_result(element: Result<Vec<Tensor>>) -> String {
    element.map_or_else(
        |error| format!("{:?}", error.code()),
        |it| it.iter().map(show).collect::<Vec<_>>().join("&"),
    )
}

/// One pass, errors included, up to a limit.
fn elements(dataset: &Tensor) -> String {
    let env = env();
    let mut cursor = Dataset::of(dataset).unwrap().cursor(&env).unwrap();
    std::iter::from_fn(|| cursor.next(&env).transpose())
        .take(30)
        .map(show_result)
        .collect::<Vec<_>>()
        .join(" ")
}

/// Each case has ops, their arguments, and either "cardinality: elements" or the code with which
/// they refuse.
#[track_caller]
fn check(cases: &[(&str, Call, &str)]) {
    for (ops, call, want) in cases {
        for op in ops.split_whitespace() {
            let got = match call.run(op) {
                Ok(made) => {
                    format!("{}: {}", on(&made[0]).shown("DatasetCardinality"), elements(&made[0]))
                }
                Err(error) => format!("{:?}", error.code()),
            };
            assert_eq!(got.trim_end(), *want, "{op}");
        }
    }
}

#[test]
fn sources() {
    let steps = |start, stop, step| call().int("start", start).int("stop", stop).int("step", step);
    let columns = |other| {
        call()
            .giving(&[DType::I64; 2])
            .with("components", vector([1i64, 2]))
            .with("components", other)
    };
    let sparse = |rows: [i64; 2]| {
        let indices = ff_framework::testing::tensor([2, 2], [rows[0], 1, rows[1], 0]);
        call()
            .with("indices", indices)
            .with("values", vector([7, 8]))
            .with("dense_shape", vector([3i64, 2]))
    };
    let generator = call().function("init_func", "new_counter").function("next_func", "count");
    check(&[
        ("RangeDataset", steps(3, -5, -3), "3: 3 0 -3"),
        ("RangeDataset", steps(3, 3, 1), "0:"),
        ("RangeDataset", steps(i64::MIN, i64::MAX - 1, i64::MAX), "2: -9223372036854775808 -1"),
        ("RangeDataset", steps(0, 2, 1).giving(&[DType::F32]), "2: 0.0 1.0"),
        ("RangeDataset", steps(0, 3, 0), "InvalidArgument"),
        ("TensorDataset", columns(scalar(5i64)), "1: [1,2]&5"),
        ("TensorSliceDataset", columns(strings([2], ["a", "b"])), "2: 1&'a' 2&'b'"),
        ("TensorSliceDataset", columns(vector([1, 2, 3])), "InvalidArgument"),
        ("TensorSliceDataset", columns(scalar(1)), "InvalidArgument"),
        ("ListDataset", call().int("tensors", 4).int("tensors", 2), "2: 4 2"),
        ("ListDataset", call().int("tensors", 4).text("tensors", "a"), "InvalidArgument"),
        ("WindowOp", call().int("inputs", 4).int("inputs", 2), "2: 4 2"),
        ("SparseTensorSliceDataset", sparse([0, 2]), "3: [[1]]&[7]&[2] []&[]&[2] [[0]]&[8]&[2]"),
        ("SparseTensorSliceDataset", sparse([2, 0]), "Unimplemented"),
        ("SparseTensorSliceDataset", sparse([0, 3]), "InvalidArgument"),
        ("GeneratorDataset", generator.clone().function("finalize_func", "same"), "-2: 0 1 2"),
    ]);
    let finalized = generator.function("finalize_func", "missing").make("GeneratorDataset");
    assert_eq!(elements(&taken(&finalized, 5)).split(' ').nth(3), Some("NotFound"));
    assert_eq!(on(&range(5, i64::MAX)).shown("ExperimentalDatasetCardinality"), "-1");
}

#[test]
fn nesting_is_bounded() {
    let deepest = (1..1024).fold(range(0, 2), |input, _| taken(&input, 5));
    assert_eq!(elements(&deepest), "0 1");
    assert_eq!(on(&deepest).int("count", 5).shown("TakeDataset"), "ResourceExhausted");
    assert_eq!(call().with("components", deepest).shown("OptionalFromValue"), "ResourceExhausted");

    let wrap = |inner: Tensor, _| {
        let list = TESTER.op("TensorListFromTensor").run([inner.reshape(&[1])?, scalar(-1)])?;
        env().call("OptionalFromValue", Attrs::new(), &mut [list])
    };
    assert!(
        (0..51).try_fold(scalar(1), wrap).is_ok() && (0..52).try_fold(scalar(1), wrap).is_err()
    );
}
