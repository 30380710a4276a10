//! `XlaCallModule`, on the modules of `testdata`. Their results are XLA's, or follow from the
//! specification.

use ff_framework::testing::{scalar, tensor, vector};
use ff_framework::{AttrValue, Location};
use ff_graph::Output;
use ff_tensor::{Code, DType, PartialShape, Result, Tensor};

use super::net::{NamedAttrs, Net, Random, lowered};
use crate::eager::{Context, ContextOptions, Handle};
use crate::unsupported_in_module;

/// The bytecode and its source.
macro_rules! module {
    ($name:literal) => {
        (
            &include_bytes!(concat!("../../testdata/", $name, ".bc"))[..],
            include_str!(concat!("../../testdata/", $name, ".mlir")),
        )
    };
}

fn call(n: &Net, module: &[u8], args: &[Output], types: &[DType], more: NamedAttrs) -> Vec<Output> {
    let attrs = [
        ("version", 9.into()),
        ("module", AttrValue::String(module.into())),
        ("Tout", types.iter().copied().collect()),
        ("Sout", types.iter().map(|_| PartialShape::UNKNOWN).collect()),
        ("platforms", ["CPU"].into_iter().collect()),
    ];
    let kept = attrs.into_iter().filter(|(name, _)| more.iter().all(|(other, _)| other != name));
    let first = n.node("XlaCallModule", args, &[&kept.collect::<Vec<_>>(), more].concat(), &[]);
    (0..types.len()).map(|index| Output { index, ..first }).collect()
}

/// The outcome with the optimiser and without it.
fn outcomes(n: &Net, fetches: &[Output]) -> [Result<Vec<Tensor>>; 2] {
    [true, false].map(|optimizes| n.run_on(&n.session(optimizes), fetches))
}

#[track_caller]
fn assert_fails(n: &Net, fetches: &[Output], code: Code, words: &str) {
    for error in outcomes(n, fetches).map(Result::unwrap_err) {
        assert!(error.code() == code && error.message().contains(words), "{error}");
    }
}

/// The name, type and values that each comment with this mark states.
fn stated<'a>(source: &'a str, mark: &str) -> Vec<(&'a str, DType, Tensor)> {
    let parse = |line: &'a str| {
        let words: Vec<_> = line.split(' ').collect();
        let dtype = DType::ALL.iter().find(|dtype| dtype.to_string() == words[1]).unwrap();
        let shape: Vec<_> = words[2].split(['[', ',', ']']).flat_map(str::parse).collect();
        let values: Vec<f64> = words[3..].iter().map(|word| word.parse().unwrap()).collect();
        (words[0], *dtype, tensor(shape, values))
    };
    source.lines().filter_map(|line| line.strip_prefix(mark)).map(parse).collect()
}

/// The results, as doubles, for the arguments that the source states.
fn call_as_stated(n: &Net, module: &[u8], source: &str) -> Vec<Output> {
    let cast = |x, dtype: DType| n.with("Cast", [x], &[("DstT", dtype.into())]);
    let args = stated(source, "// > ").into_iter().map(|(_, dtype, x)| cast(n.fed(x), dtype));
    let wanted = stated(source, "// < ");
    let types: Vec<_> = wanted.iter().map(|&(_, dtype, _)| dtype).collect();
    let results = call(n, module, &args.collect::<Vec<_>>(), &types, &[]);
    let widen =
        |x, dtype| cast(if dtype == DType::I4 { cast(x, DType::I8) } else { x }, DType::F64);
    results.into_iter().zip(types).map(|(x, dtype)| widen(x, dtype)).collect()
}

#[track_caller]
fn check((module, source): (&[u8], &str)) {
    let n = Net::new();
    let wanted = stated(source, "// < ");
    for outcome in outcomes(&n, &call_as_stated(&n, module, source)) {
        for (got, (name, dtype, want)) in outcome.unwrap().iter().zip(&wanted) {
            let tolerance = if *dtype == DType::F32 { 1e-5 } else { 0.0 };
            let agrees = |(got, want): (&f64, &f64)| match want.is_finite() {
                true => (got - want).abs() <= tolerance * want.abs().max(1.0),
                false => got == want || got.is_nan() && want.is_nan(),
            };
            let mut pairs = got.data().unwrap().iter().zip(want.data().unwrap());
            assert!(got.shape() == want.shape() && pairs.all(agrees), "{name} is {got:?}");
        }
    }
}

#[test]
fn elementwise_ops() {
    check(module!("elementwise"));
}

#[test]
fn types_of_two_and_four_bits() {
    check(module!("tiny_types"));
}

#[test]
fn ops_that_move_elements() {
    check(module!("layout"));
}

#[test]
fn products_and_numerics() {
    check(module!("numerics"));
}

#[test]
fn ops_with_regions() {
    check(module!("regions"));
}

#[test]
fn loops_branches_tuples_and_calls() {
    check(module!("control"));
}

#[test]
fn decompositions() {
    check(module!("lapack"));
}

/// A call of the module for several platforms, whose function of the graph is a square.
fn conventions(x: Tensor, more: NamedAttrs) -> (Net, Vec<Output>) {
    let n = Net::new();
    let square = n.function("square", &[DType::F32], |f, args| vec![f.op("Square", [args[0]])]);
    let attrs = [
        ("platforms", ["TPU", "CUDA", "CPU"].into_iter().collect()),
        ("function_list", [square].into_iter().collect()),
    ];
    let types = [DType::I32, DType::F32, DType::F32];
    let results = call(&n, module!("conventions").0, &[n.fed(x)], &types, &[&attrs, more].concat());
    (n, results)
}

#[test]
fn platform_index_tokens_and_symbolic_sizes() {
    for (version, rows) in (4..=10).zip(0..) {
        let x = vector(vec![3f32; 2 * rows]);
        let (n, results) = conventions(x.clone(), &[("version", version.into())]);
        let want = [scalar(2), vector(vec![9f32; 2 * rows]), x.reshape(&[rows, 2]).unwrap()];
        for outcome in outcomes(&n, &results) {
            assert_eq!(outcome.unwrap(), want, "version {version}");
        }
    }
}

#[test]
fn a_shape_assertion_fails_unless_it_is_disabled() {
    let odd = || vector([1f32, 2.0, 3.0]);
    let (n, results) = conventions(odd(), &[]);
    assert_fails(&n, &results[..1], Code::InvalidArgument, "3 leaves 1");
    let disabled = ["shape_assertions"].into_iter().collect();
    let (n, results) = conventions(odd(), &[("disabled_checks", disabled)]);
    for outcome in outcomes(&n, &results[2..]) {
        assert_eq!(outcome.unwrap(), [tensor([1, 2], [1f32, 2.0])]);
    }
}

#[test]
fn arguments_and_versions_are_checked() {
    let cases = [
        (tensor([1, 2], [1f32; 2]), 9, Code::InvalidArgument, "[1,2]"),
        (vector([1, 2]), 9, Code::InvalidArgument, "int32"),
        (vector([1f32; 2]), 11, Code::Unimplemented, "version 11"),
    ];
    for (x, version, code, words) in cases {
        let (n, results) = conventions(x, &[("version", version.into())]);
        assert_fails(&n, &results, code, words);
    }
    let n = Net::new();
    let results = call(&n, module!("endless").0, &[], &[DType::F32], &[]);
    assert_fails(&n, &results, Code::InvalidArgument, "takes 1 arguments, not 0");
}

/// The results of the module of loops and branches, or of bytes that stand for it.
fn control(n: &Net, module: &[u8], x: Output, count: i32) -> Vec<Output> {
    let types: Vec<_> = stated(module!("control").1, "// < ").iter().map(|each| each.1).collect();
    call(n, module, &[x, n.constant(scalar(count))], &types, &[])
}

#[test]
fn an_unknown_custom_call_is_named() {
    let (module, _) = module!("control");
    let n = Net::new();
    let results = control(&n, module, n.input(&[2]), 0);
    assert_fails(&n, &results, Code::Unimplemented, "custom call 'unheard_of'");
    let unsupported = |module| Vec::from_iter(unsupported_in_module(module).unwrap());
    assert_eq!(unsupported(module), ["custom call 'unheard_of'"]);
    assert_eq!(unsupported(module!("lapack").0), [""; 0]);
}

#[test]
fn a_damaged_module_is_an_error() {
    let (module, _) = module!("control");
    for damaged in [&module[..module.len() / 2], &module[1..], &[]] {
        let n = Net::new();
        let results = control(&n, damaged, n.input(&[2]), 3);
        assert_fails(&n, &results, Code::InvalidArgument, "");
        assert!(unsupported_in_module(damaged).is_err());
    }
}

#[test]
fn endless_recursion_is_an_error() {
    let n = Net::new();
    let results = call(&n, module!("endless").0, &[n.input(&[2])], &[DType::F32], &[]);
    assert!(outcomes(&n, &results).iter().all(Result::is_err));
}

#[test]
fn a_module_runs_in_a_loop_of_the_graph() {
    let n = Net::new();
    let cond = n.function("cond", &[DType::F32], |f, args| {
        vec![f.op("Less", [f.op("Sum", [args[0], f.ints(&[0])]), f.number(20.0)])]
    });
    let double = |f: &Net, args: &[Output]| vec![control(f, module!("control").0, args[0], 2)[4]];
    let attrs = [("cond", cond), ("body", n.function("body", &[DType::F32], double)), lowered()];
    let result = n.with("While", [n.fed(vector([1f32, 2.0]))], &attrs);
    for outcome in outcomes(&n, &[result]) {
        assert_eq!(outcome.unwrap(), [vector([8f32, 16.0])]);
    }
}

/// XLA adds the initial value once. Only a region that is known for a sum does the same.
#[test]
fn an_eager_call_knows_what_a_region_means() {
    let context = Context::new(&ContextOptions::default()).unwrap();
    let mut op = context.new_op("XlaCallModule").unwrap();
    op.set_attr("version", 9.into());
    op.set_attr("module", AttrValue::String(module!("window").0.into()));
    op.set_attr("Tout", [DType::F32].into_iter().collect());
    op.set_attr("Sout", [PartialShape::UNKNOWN].into_iter().collect());
    let x = Handle::new(vector([1f32, 2.0]), Location::host());
    op.add_input_list([x].into_iter().collect()).unwrap();
    assert_eq!(context.execute(&mut op, 1).unwrap()[0].resolve(), Ok(vector([11f32, 13.0])));
}

/// Most such modules are refused by the reader, but many reach the rules and the kernels. None has
/// a loop, which a change could make endless.
#[test]
fn a_changed_byte_gives_a_result_or_a_status() {
    let modules = [
        module!("elementwise"),
        module!("layout"),
        module!("numerics"),
        module!("regions"),
        module!("lapack"),
    ];
    let mut results = 0;
    for seed in 0..400 {
        let random = &mut Random(seed);
        let (module, source) = random.pick(&modules);
        let mut module = module.to_vec();
        let at = random.below(module.len());
        module[at] ^= 2 << random.below(3);
        let n = Net::new();
        match n.run_on(&n.session(true), &call_as_stated(&n, &module, source)) {
            Ok(_) => results += 1,
            Err(error) => assert_ne!(error.code(), Code::Internal, "{seed}: {error}"),
        }
    }
    assert!(results > 0);
}
