//! Each op's GPU kernel against its CPU kernel.

use std::collections::BTreeSet;

use ff_framework::testing::{OpTester, bools, noise, scalar, tensor, vector};
use ff_framework::{ArgType, AttrKind, AttrValue, Device, OpDef, Variable};
use ff_tensor::{DType, Tensor};

use super::{TABLES, assert_agrees, cast, gpu};
use crate::kernels;

type Case = (&'static str, Vec<(&'static str, AttrValue)>, Vec<Tensor>);

macro_rules! cases {
    ($($op:literal $({ $($attr:ident: $value:expr),+ })? ($($input:expr),*);)+) => {
        vec![$(($op, vec![$($((stringify!($attr), $value.into())),+)?], vec![$($input),*]),)+]
    };
}

fn x(shape: &[usize]) -> Tensor {
    noise(shape, shape.iter().sum::<usize>() as u64)
}

fn ints(values: &[i32]) -> Tensor {
    vector(values)
}

fn moves() -> Vec<Case> {
    cases! {
        "BroadcastTo" (x(&[3, 1]), ints(&[2, 3, 5]));
        "ConcatV2" (x(&[2, 3, 4]), x(&[2, 0, 4]), x(&[2, 5, 4]), scalar(-2));
        "Fill" (ints(&[3, 700]), scalar(7u8));
        "GatherV2" (x(&[3, 9, 4]), tensor([2, 2], [8, 0, 3, 3]), scalar(1));
        "GatherV2" (vector([5i16, 6, 7]), scalar(2i64), scalar(0));
        "Pack" { axis: -1 } (x(&[2, 3]), noise([2, 3], 9));
        "Pad" (x(&[2, 3]), tensor([2, 2], [1, 0, 2, 3]));
        "PadV2" (x(&[2, 3]), tensor([2, 2], [1, 0, 2, 3]), scalar(-7f32));
        "ReverseV2" (x(&[2, 3, 4]), ints(&[-1, 0]));
        "SplitV" { num_split: 3 } (x(&[2, 6, 5]), vector([1i64, -1, 2]), scalar(1));
        "StridedSliceGrad" { shrink_axis_mask: 2, end_mask: 4 }
            (ints(&[4, 5, 6]), ints(&[1, 2, -1]), ints(&[4, 3, 0]), ints(&[2, 1, -2]), x(&[2, 3]));
        "Tile" (x(&[2, 1, 3]), ints(&[2, 4, 3]));
        "Unpack" { num: 3, axis: -2 } (x(&[2, 3, 4]));
        "Slice" (x(&[4, 5, 6]), ints(&[1, 0, 2]), ints(&[2, -1, 3]));
        "Split" { num_split: 3 } (scalar(1), x(&[2, 6, 5]));
        "StridedSlice" { shrink_axis_mask: 2, end_mask: 4 }
            (x(&[4, 5, 6]), ints(&[1, 2, -1]), ints(&[4, 3, 0]), ints(&[2, 1, -2]));
        "Transpose" (x(&[2, 30, 4, 50]), ints(&[3, 0, 2, 1]));
        "Transpose" (tensor([2, 2], [1i64 << 40, 2, 3, 4]), ints(&[1, 0]));
        "Cast" { DstT: DType::F32 } (ints(&[-3, 16_777_217]));
        "Cast" { DstT: DType::Bool } (vector([0.0f32, 0.5, f32::NAN]));
        "Cast" { DstT: DType::U8 } (vector([-1i64, 300]));
        "Cast" { DstT: DType::F64 } (bools([2], [true, false]));
        "Cast" { DstT: DType::F16 } (vector([0.1f32, 2049.0, 2051.0, 1e-7, 7e4, f32::NAN]));
        "Cast" { DstT: DType::BF16 } (vector([0.1f32, 257.0, 259.0, f32::MAX, f32::NAN]));
        "SelectV2" (bools([2, 1], [true, false]), x(&[3]), x(&[2, 3]));
        "LogicalNot" (bools([2], [true, false]));
        "LogicalAnd" (bools([2, 1], [true, false]), bools([2], [true, false]));
        "LogicalOr" (bools([2, 1], [true, false]), bools([2], [true, false]));
    }
}

fn layers() -> Vec<Case> {
    let image = || x(&[2, 7, 8, 4]);
    let two = [1, 2, 2, 1];
    cases! {
        "AddN" (x(&[5]), noise([5], 1), noise([5], 2));
        "BiasAdd" (image(), x(&[4]));
        "MatMul" (x(&[5, 7]), x(&[7, 3]));
        "MatMul" { transpose_a: true } (x(&[64, 32]), x(&[64, 48]));
        "MatMul" { transpose_b: true } (x(&[36]).view(1..36, &[5, 7]).unwrap(), x(&[1, 7]));
        "BatchMatMul" { adj_x: true, adj_y: true } (x(&[2, 4, 3]), x(&[2, 5, 4]));
        "BatchMatMulV2" (x(&[2, 1, 3, 4]), x(&[3, 4, 5]));
        "BatchMatMulV2" (x(&[3, 4]), x(&[3, 4, 5]));
        "BatchMatMulV2" (x(&[2, 3, 4]), x(&[4, 5]));
        "BatchMatMulV2" (x(&[70_000, 1, 2]), x(&[70_000, 2, 3]));
        "BatchMatMulV2" (x(&[2, 2]), x(&[70_000, 2, 1]));
        "Softmax" (x(&[3, 1000]));
        "LogSoftmax" (x(&[3, 5]));
        "MaxPool" { ksize: [1, 3, 3, 1], strides: two, padding: "SAME" } (image());
        "AvgPool" { ksize: [1, 3, 2, 1], strides: two, padding: "SAME" } (image());
        "Conv2D" { strides: two, padding: "SAME" } (image(), x(&[3, 3, 4, 5]));
        "Conv2D" { strides: [1; 4], padding: "VALID" } (image(), x(&[2, 3, 2, 6]));
        "DepthwiseConv2dNative" { strides: two, padding: "SAME" } (image(), x(&[3, 3, 4, 2]));
        "Conv2D" { strides: [1; 4], padding: "SAME" } (x(&[1, 5, 6, 8]), x(&[3, 2, 8, 4]));
        "Conv2DBackpropFilter" { strides: two, padding: "SAME" }
            (image(), ints(&[3, 3, 4, 5]), x(&[2, 4, 4, 5]));
        "Conv2DBackpropInput" { strides: two, padding: "SAME" }
            (ints(&[2, 7, 8, 4]), x(&[3, 3, 4, 5]), x(&[2, 4, 4, 5]));
        "Conv2DBackpropInput" { strides: [1; 4], padding: "VALID" }
            (ints(&[2, 7, 8, 5]), x(&[1, 1, 5, 4]), image());
        "AvgPoolGrad" { ksize: [1, 3, 2, 1], strides: two, padding: "SAME" }
            (ints(&[2, 7, 8, 4]), x(&[2, 4, 4, 4]));
        "MaxPoolGrad" { ksize: [1, 3, 3, 1], strides: two, padding: "SAME" }
            (image(), x(&[2, 4, 4, 4]), noise([2, 4, 4, 4], 1));
        "BiasAddGrad" (image());
        "FusedBatchNormV3" { is_training: false }
            (image(), x(&[4]), noise([4], 1), noise([4], 2), vector([1f32, 2.0, 0.5, 0.1]));
        "Sum" (x(&[3, 4, 5, 6]), ints(&[0, 2]));
        "Mean" (x(&[100_000]), scalar(0));
        "Mean" { keep_dims: true } (x(&[2, 600, 40]), ints(&[1]));
        "Max" (tensor([2, 2], [1.0, f64::NAN, -3.0, -2.0]), scalar(-1));
        "Min" (x(&[7, 300]), ints(&[0, 1]));
        "Prod" (x(&[4, 3]), scalar(0));
    }
}

/// Each op whose inputs are all of one type, on awkward values of each type that it takes.
fn elementwise() -> Vec<Case> {
    let floats =
        [-7.5, -1.0, -0.25, -0.0, 0.0, 0.3, 2.0, 11.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let singles = vector(floats.map(|value| value as f32));
    let narrow = [DType::F16, DType::BF16].map(|dtype| cast(&singles, dtype));
    let samples = [[singles, vector(floats)], narrow].concat();
    let samples = [samples, vec![vector([-9i64, 0, 4, 1 << 40])]].concat();
    let mut cases = Vec::new();
    for def in kernels::elementwise::DEFS
        .iter()
        .filter(|def| !["AddN", "BiasAdd", "Cast", "SelectV2"].contains(&def.op))
    {
        for row in samples.iter().filter(|sample| def.types.contains(sample.dtype())) {
            let column = row.clone().reshape(&[row.len(), 1]).unwrap();
            let spread = |x: &Tensor| {
                let inputs = vec![x.clone(), ints(&[row.len() as i32; 2])];
                OpTester::new(&TABLES).op("BroadcastTo").run_unchecked(inputs).unwrap().remove(0)
            };
            let inputs = [row.clone(), column];
            let inputs =
                if def.op.ends_with("Grad") { inputs.each_ref().map(spread) } else { inputs };
            cases.push((
                def.op,
                vec![],
                inputs[..OpDef::find(def.op).unwrap().inputs.len()].to_vec(),
            ));
        }
    }
    cases
}

/// The kernels leave their variable changed, so each case gets its own.
fn variables(device: &dyn Device) -> Vec<Case> {
    let handle = || {
        let variable = Variable::new("v");
        variable.assign(x(&[4, 3])).unwrap();
        device.resources().anonymous(variable).unwrap()
    };
    cases! {
        "AssignAddVariableOp" (handle(), noise([4, 3], 1));
        "AssignSubVariableOp" (handle(), noise([4, 3], 1));
        "ResourceGather" { dtype: DType::F32 } (handle(), ints(&[3, 0]));
    }
}

/// Each rule on each type, with its flags set and not.
fn optimisers(device: &dyn Device) -> Vec<Case> {
    let mut cases = Vec::new();
    for op in kernels::optimiser::DEFS.iter().map(|def| OpDef::find(def.op).unwrap()) {
        for (dtype, flag) in [(DType::F32, false), (DType::F64, true), (DType::F16, true)] {
            let input = |(position, arg): (usize, &ff_framework::ArgDef)| {
                let values = noise([3, 50], position as u64);
                let positive = values.data::<f32>().unwrap().iter().map(|x| x.abs() + 2.0);
                let value = match arg.name {
                    "grad" | "delta" | "var" | "m" | "mg" | "linear" => values,
                    "lr_power" => scalar(if flag { -0.5f32 } else { -0.25 }),
                    _ if matches!(arg.dtype, ArgType::Fixed(_)) => {
                        tensor([3, 50], positive.collect::<Vec<_>>())
                    }
                    _ => scalar(0.9 - position as f32 / 13.0),
                };
                if !matches!(arg.dtype, ArgType::Fixed(_)) {
                    return cast(&value, dtype);
                }
                let variable = Variable::new(arg.name);
                variable.assign(cast(&value, dtype)).unwrap();
                device.resources().anonymous(variable).unwrap()
            };
            let flags = op.attrs.iter().filter(|attr| attr.kind == AttrKind::Bool);
            let inputs = op.inputs.iter().enumerate().map(input).collect();
            cases.push((op.name, flags.map(|attr| (attr.name, flag.into())).collect(), inputs));
        }
    }
    cases
}

/// The smaller of `layers`, in each narrow type.
fn narrow_layers() -> Vec<Case> {
    let narrowed = |(op, attrs, mut inputs): Case, dtype| {
        let count = if op == "FusedBatchNormV3" { 1 } else { inputs.len() };
        for input in inputs[..count].iter_mut().filter(|input| input.dtype() == DType::F32) {
            *input = cast(input, dtype);
        }
        (op, attrs, inputs)
    };
    let is_small = |case: &Case| case.2.iter().all(|input| input.len() < 10_000);
    let cases = |dtype| layers().into_iter().filter(is_small).map(move |c| narrowed(c, dtype));
    [DType::F16, DType::BF16].into_iter().flat_map(cases).collect()
}

fn every_op(device: &dyn Device) -> Vec<Case> {
    [moves(), layers(), elementwise(), variables(device), optimisers(device)].concat()
}

/// The outputs, or else the values of the variables.
fn outcome(tester: &OpTester, (op, attrs, inputs): Case) -> Vec<Tensor> {
    let op = attrs.into_iter().fold(tester.op(op), |op, (name, value)| op.attr(name, value));
    let outputs = op.run_unchecked(inputs.clone()).unwrap();
    if !outputs.is_empty() {
        return outputs;
    }
    let variables = inputs.iter().filter_map(|input| Variable::of(input).ok());
    variables.map(|variable| variable.read_anywhere().unwrap()).collect()
}

#[test]
fn every_kernel_has_a_valid_case_and_is_in_the_docs() {
    let tester = OpTester::new(&TABLES);
    let cases = [every_op(tester.device()), narrow_layers()].concat();
    let ops: BTreeSet<_> = kernels::TABLES.iter().copied().flatten().map(|def| def.op).collect();
    assert_eq!(ops, cases.iter().map(|case| case.0).collect());
    cases.into_iter().for_each(|case| assert!(!outcome(&tester, case).is_empty()));

    let words: BTreeSet<_> =
        include_str!("../../../../docs/gpu.md").split(|c: char| !c.is_alphanumeric()).collect();
    for op in ops.iter().chain(kernels::UNREAD_INPUTS.iter().flat_map(|(_, ops)| *ops)) {
        let short = op.trim_start_matches("ResourceApply");
        assert!(OpDef::find(op).is_some() && words.contains(short), "{op}");
    }
}

fn assert_all_agree(cases: fn(&dyn Device) -> Vec<Case>) {
    let cpu = OpTester::new(&TABLES);
    let gpu = OpTester::new(&TABLES).on(gpu());
    let disagrees = |(on_gpu, on_cpu): (Case, Case)| {
        let types: Vec<_> = on_gpu.2.iter().map(Tensor::dtype).collect();
        let label = format!("{} {:?} {types:?}", on_gpu.0, on_gpu.1);
        let compare = || {
            outcome(&gpu, on_gpu)
                .iter()
                .zip(outcome(&cpu, on_cpu))
                .for_each(|(got, want)| assert_agrees(got, &want, 1e-5))
        };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(compare)).is_err().then_some(label)
    };
    let failures: Vec<_> =
        cases(gpu.device()).into_iter().zip(cases(cpu.device())).filter_map(disagrees).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_agree_with_their_twins() {
    assert_all_agree(every_op);
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_of_16_bits_agree_with_their_twins() {
    assert_all_agree(|_| narrow_layers());
}

#[test]
#[ignore = "needs a GPU"]
fn the_cpu_takes_what_the_gpu_refuses() {
    let cpu = OpTester::new(&TABLES);
    let gpu = OpTester::new(&TABLES).on(gpu());
    let cases: Vec<Case> = cases! {
        "AddV2" (x(&[2]), x(&[3]));
        "AddV2" (x(&[0, 3]), x(&[3]));
        "MatMul" (x(&[2, 0]), x(&[0, 3]));
        "Transpose" (x(&[2, 3]), ints(&[0, 0]));
        "Sum" (x(&[2, 3]), scalar(2));
        "Cumsum" (x(&[4]), scalar(0));
    };
    for (op, _, inputs) in cases {
        let moved: Vec<_> =
            inputs.iter().map(|input| gpu.device().receive(input).unwrap()).collect();
        assert_eq!(gpu.op(op).run_unchecked(moved), cpu.op(op).run_unchecked(inputs), "{op}");
    }
}
