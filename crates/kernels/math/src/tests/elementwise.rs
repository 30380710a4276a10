use std::f64::consts::{E, FRAC_PI_2, FRAC_PI_4, FRAC_PI_6, LN_2};

use ff_framework::testing::{assert_close, bools, scalar, strings, tensor, vector};
use ff_tensor::{Code, Complex32, Complex64, DType, PartialShape, Tensor, f16};

use super::{INVALID, cast, check, op};

const NAN: f32 = f32::NAN;
const INF: f32 = f32::INFINITY;

fn floats(values: impl AsRef<[f32]>) -> Tensor {
    vector(values)
}

#[test]
fn arithmetic() {
    let half = |x: f32| scalar(f16::from_f32(x));
    check([
        (op("AddV2"), vec![vector([127i8, 1]), scalar(1i8)], Ok(vector([-128i8, 2]))),
        (op("AddV2"), vec![half(1.5), half(2.0)], Ok(half(3.5))),
        (op("AddV2"), vec![vector([1, 2]), vector([1, 2, 3])], INVALID),
        (
            op("Add"),
            vec![strings([2], ["a", "b"]), strings([], ["c"])],
            Ok(strings([2], ["ac", "bc"])),
        ),
        (op("AddN"), vec![vector([1, 2]), vector([3, 4]), vector([5, 6])], Ok(vector([9, 12]))),
        (op("AddN"), vec![vector([1, 2]), scalar(1)], INVALID),
        (
            op("AccumulateNV2").attr("shape", PartialShape::UNKNOWN),
            vec![vector([1, 2]), vector([3, 4])],
            Ok(vector([4, 6])),
        ),
        (op("Sub"), vec![scalar(0u32), scalar(1u32)], Ok(scalar(u32::MAX))),
        (
            op("Mul"),
            vec![scalar(Complex32::I), scalar(Complex32::I)],
            Ok(scalar(Complex32::new(-1.0, 0.0))),
        ),
        (op("MulNoNan"), vec![floats([INF, 0.0]), floats([0.0, NAN])], Ok(floats([0.0, NAN]))),
        (
            op("Maximum"),
            vec![floats([NAN, 1.0, 3.0]), floats([1.0, NAN, 2.0])],
            Ok(floats([NAN, NAN, 3.0])),
        ),
        (op("Minimum"), vec![vector([u64::MAX, 1]), scalar(2u64)], Ok(vector([2u64, 1]))),
        (op("SquaredDifference"), vec![vector([1, 7]), scalar(4)], Ok(vector([9, 9]))),
        (op("Square"), vec![vector([16u8, 3])], Ok(vector([0u8, 9]))),
        (op("Neg"), vec![floats([0.0, -2.0])], Ok(floats([-0.0, 2.0]))),
        (op("Abs"), vec![vector([i32::MIN, -2])], Ok(vector([i32::MIN, 2]))),
        (op("Sign"), vec![floats([NAN, -0.0, -3.0])], Ok(floats([NAN, 0.0, -1.0]))),
        (
            op("ClipByValue"),
            vec![floats([NAN, 1.0, 5.0]), scalar(2f32), scalar(3f32)],
            Ok(floats([NAN, 2.0, 3.0])),
        ),
        (op("ClipByValue"), vec![vector([1, 2]), vector([1]), scalar(3)], INVALID),
        (op("Cross"), vec![vector([1, 2, 3]), vector([4, 5, 6])], Ok(vector([-3, 6, -3]))),
        (op("Cross"), vec![vector([1, 2]), vector([4, 5])], INVALID),
    ]);
}

#[test]
fn division() {
    let signs = || vec![vector([7, -7, 7, i32::MIN]), vector([2, 2, -2, -1])];
    check([
        (op("Div"), signs(), Ok(vector([3, -3, -3, i32::MIN]))),
        (op("TruncateDiv"), signs(), Ok(vector([3, -3, -3, i32::MIN]))),
        (op("FloorDiv"), signs(), Ok(vector([3, -4, -4, i32::MIN]))),
        (op("FloorMod"), signs(), Ok(vector([1, 1, -1, 0]))),
        (op("Mod"), signs(), Ok(vector([1, -1, 1, 0]))),
        (op("TruncateMod"), vec![floats([-7.5]), floats([2.0])], Ok(floats([-1.5]))),
        (op("FloorMod"), vec![floats([-7.5, 1.0]), floats([2.0, 0.0])], Ok(floats([0.5, NAN]))),
        (op("FloorDiv"), vec![vector([1u8; 3]), vector([1u8, 0, 1])], INVALID),
        (op("Div"), vec![vector(vec![1i64; 9000]), scalar(0i64)], INVALID),
        (op("RealDiv"), vec![floats([1.0, 0.0]), scalar(-0f32)], Ok(floats([-INF, NAN]))),
        (op("TruncateDiv"), vec![scalar(1), scalar(0)], Err(Code::Internal)),
        (op("RealDiv"), vec![scalar(1), scalar(1)], Err(Code::NotFound)),
        (op("DivNoNan"), vec![floats([INF, 1.0]), floats([0.0, 4.0])], Ok(floats([0.0, 0.25]))),
        (op("Xdivy"), vec![floats([0.0, 1.0]), floats([NAN, 4.0])], Ok(floats([0.0, 0.25]))),
        (op("Pow"), vec![vector([2i8, -3, 0]), vector([7i8, 3, 0])], Ok(vector([-128i8, -27, 1]))),
        (op("Pow"), vec![scalar(2), scalar(-1)], INVALID),
        (
            op("Pow"),
            vec![scalar(-2f32), floats([2.0, 3.0, -1.0, 0.5])],
            Ok(floats([4.0, -8.0, -0.5, NAN])),
        ),
    ]);
}

#[test]
fn comparisons_and_logic() {
    let mixed = || vec![floats([1.0, 2.0, 3.0, NAN]), scalar(2f32)];
    let truths =
        || vec![bools([4], [false, false, true, true]), bools([4], [false, true, false, true])];
    let odd = || vec![floats([1.0, INF, NAN, -INF])];
    let cases = [
        ("Less", mixed(), [1, 0, 0, 0]),
        ("LessEqual", mixed(), [1, 1, 0, 0]),
        ("Greater", mixed(), [0, 0, 1, 0]),
        ("GreaterEqual", mixed(), [0, 1, 1, 0]),
        ("Equal", mixed(), [0, 1, 0, 0]),
        ("NotEqual", mixed(), [1, 0, 1, 1]),
        ("Equal", truths(), [1, 0, 0, 1]),
        ("NotEqual", vec![strings([4], ["a", "b", "", "ab"]), strings([], ["a"])], [0, 1, 1, 1]),
        (
            "ApproximateEqual",
            vec![floats([1.0; 4]), floats([1.0, 1.000001, 1.1, NAN])],
            [1, 1, 0, 0],
        ),
        ("LogicalAnd", truths(), [0, 0, 0, 1]),
        ("LogicalOr", truths(), [0, 1, 1, 1]),
        ("LogicalNot", truths()[..1].to_vec(), [1, 1, 0, 0]),
        ("IsNan", odd(), [0, 0, 1, 0]),
        ("IsInf", odd(), [0, 1, 0, 1]),
        ("IsFinite", odd(), [1, 0, 0, 0]),
    ];
    check(
        cases.map(|(name, inputs, want)| {
            (op(name), inputs, Ok(bools([4], want.map(|bit| bit == 1))))
        }),
    );
    let clash = || vec![vector([1, 2]), vector([1, 2, 3])];
    check([
        (op("Equal"), clash(), INVALID),
        (op("NotEqual").attr("incompatible_shape_error", false), clash(), Ok(bools([], [true]))),
    ]);
}

#[test]
fn selection_and_bias() {
    let x = || tensor([2, 2], [1, 2, 3, 4]);
    let y = || tensor([2, 2], [5, 6, 7, 8]);
    let which = || bools([2], [true, false]);
    check([
        (op("Select"), vec![which(), x(), y()], Ok(tensor([2, 2], [1, 2, 7, 8]))),
        (op("Select"), vec![bools([], [false]), x(), y()], Ok(y())),
        (op("Select"), vec![which(), x(), scalar(0)], INVALID),
        (op("Select"), vec![bools([1], [true]), x(), y()], INVALID),
        (op("SelectV2"), vec![which(), x(), scalar(0)], Ok(tensor([2, 2], [1, 0, 3, 0]))),
        (
            op("SelectV2"),
            vec![which(), strings([], ["a"]), strings([], ["b"])],
            Ok(strings([2], ["a", "b"])),
        ),
        (op("BiasAdd"), vec![x(), vector([10, 20])], Ok(tensor([2, 2], [11, 22, 13, 24]))),
        (op("BiasAddV1"), vec![x(), vector([10])], INVALID),
        (op("BiasAdd"), vec![vector([1]), vector([1])], INVALID),
        (
            op("BiasAdd").attr("data_format", "NCHW"),
            vec![tensor([1, 2, 2], [1, 2, 3, 4]), vector([10, 20])],
            Ok(tensor([1, 2, 2], [11, 12, 23, 24])),
        ),
        (op("BiasAddGrad"), vec![x()], Ok(vector([4, 6]))),
        (
            op("BiasAddGrad").attr("data_format", "NCHW"),
            vec![tensor([1, 2, 2], [1, 2, 3, 4])],
            Ok(vector([3, 7])),
        ),
    ]);
}

#[test]
fn exact_functions() {
    let halves = || vec![floats([-1.5, -0.5, 2.5, 1e-40])];
    let z = || vec![scalar(Complex32::new(3.0, -4.0))];
    check([
        (op("Floor"), halves(), Ok(floats([-2.0, -1.0, 2.0, 0.0]))),
        (op("Ceil"), halves(), Ok(floats([-1.0, -0.0, 3.0, 0.0]))),
        (op("Rint"), halves(), Ok(floats([-2.0, -0.0, 2.0, 0.0]))),
        (op("Round"), halves(), Ok(floats([-2.0, -0.0, 2.0, 0.0]))),
        (op("NextAfter"), vec![floats([1.0]), floats([2.0])], Ok(floats([1.0 + f32::EPSILON]))),
        (op("Relu"), vec![floats([NAN, -1.0, 7.0])], Ok(floats([NAN, 0.0, 7.0]))),
        (op("Relu6"), vec![vector([-1i8, 3, 7])], Ok(vector([0i8, 3, 6]))),
        (op("LeakyRelu").attr("alpha", 3.0), vec![floats([-1.0, 2.0])], Ok(floats([-3.0, 2.0]))),
        (
            op("ReluGrad"),
            vec![floats([INF, 2.0, 3.0]), floats([0.0, -1.0, 1.0])],
            Ok(floats([NAN, 0.0, 3.0])),
        ),
        (op("Relu6Grad"), vec![vector([1, 2, 3]), vector([0, 5, 6])], Ok(vector([0, 2, 0]))),
        (op("ReluGrad"), vec![vector([1, 2]), scalar(1)], INVALID),
        (op("TanhGrad"), vec![floats([1.0, 2.0]), floats([1.0])], INVALID),
        (op("BitwiseAnd"), vec![scalar(12u8), scalar(10u8)], Ok(scalar(8u8))),
        (op("BitwiseOr"), vec![scalar(12u32), scalar(10u32)], Ok(scalar(14u32))),
        (op("BitwiseXor"), vec![scalar(-1i16), scalar(10i16)], Ok(scalar(-11i16))),
        (op("Invert"), vec![scalar(1u16)], Ok(scalar(65534u16))),
        (op("LeftShift"), vec![scalar(1i8), vector([-1i8, 3, 9])], Ok(vector([1i8, 8, -128]))),
        (
            op("RightShift"),
            vec![scalar(-128i8), vector([-1i8, 3, 9])],
            Ok(vector([-128i8, -16, -1])),
        ),
        (op("PopulationCount"), vec![vector([-1i16, 5])], Ok(vector([16u8, 2]))),
        (op("Complex"), vec![scalar(3f32), scalar(-4f32)], Ok(z().remove(0))),
        (op("Complex"), vec![scalar(3f64), scalar(4f64)], Err(Code::NotFound)),
        (op("TanhGrad"), [z(), z()].concat(), Ok(scalar(Complex32::new(120.0, 40.0)))),
        (op("InvGrad"), [z(), z()].concat(), Ok(scalar(Complex32::new(-75.0, -100.0)))),
        (op("Real"), z(), Ok(scalar(3f32))),
        (op("Imag"), z(), Ok(scalar(-4f32))),
        (op("ComplexAbs"), z(), Ok(scalar(5f32))),
        (op("Angle"), z(), Ok(scalar((-4f32).atan2(3.0)))),
        (op("Conj"), z(), Ok(scalar(Complex32::new(3.0, 4.0)))),
    ]);
}

/// Runs each op on scalars of each dtype, and compares the result in single precision.
#[track_caller]
pub fn check_values(dtypes: &[DType], cases: &[(&str, &[f64], f64)]) {
    for (&(name, inputs, want), &dtype) in
        cases.iter().flat_map(|case| dtypes.iter().map(move |dtype| (case, dtype)))
    {
        let got = op(name)
            .run(inputs.iter().map(|&x| cast(scalar(x), dtype)).collect::<Vec<_>>())
            .unwrap();
        println!("{name}{inputs:?} in {dtype}");
        assert_close(&cast(got, DType::F32), &scalar(want as f32), 1e-6);
    }
}

#[test]
fn functions_of_real_and_complex_numbers() {
    let cases: &[(&str, &[f64], f64)] = &[
        ("Sqrt", &[2.25], 1.5),
        ("Rsqrt", &[4.0], 0.5),
        ("Reciprocal", &[4.0], 0.25),
        ("Inv", &[-2.0], -0.5),
        ("Exp", &[1.0], E),
        ("Expm1", &[LN_2], 1.0),
        ("Log", &[E], 1.0),
        ("Log1p", &[1.0], LN_2),
        ("Xlogy", &[3.0, E], 3.0),
        ("Xlog1py", &[0.0, -1.0], 0.0),
        ("Sigmoid", &[LN_2], 2.0 / 3.0),
        ("Sin", &[FRAC_PI_6], 0.5),
        ("Cos", &[2.0 * FRAC_PI_6], 0.5),
        ("Tan", &[FRAC_PI_4], 1.0),
        ("Asin", &[0.5], FRAC_PI_6),
        ("Acos", &[0.0], FRAC_PI_2),
        ("Atan", &[1.0], FRAC_PI_4),
        ("Sinh", &[LN_2], 0.75),
        ("Cosh", &[LN_2], 1.25),
        ("Tanh", &[LN_2], 0.6),
        ("Asinh", &[0.75], LN_2),
        ("Acosh", &[1.25], LN_2),
        ("Atanh", &[0.6], LN_2),
        ("TanhGrad", &[0.5, 2.0], 1.5),
        ("SigmoidGrad", &[0.25, 2.0], 0.375),
        ("SqrtGrad", &[4.0, 2.0], 0.25),
        ("SqrtGrad", &[0.0, 0.0], 0.0),
        ("RsqrtGrad", &[2.0, 3.0], -12.0),
        ("ReciprocalGrad", &[2.0, 3.0], -12.0),
        ("InvGrad", &[3.0, 2.0], -18.0),
    ];
    check_values(&[DType::F32, DType::F64, DType::C64, DType::C128], cases);
}

#[test]
fn functions_of_real_numbers() {
    let cases: &[(&str, &[f64], f64)] = &[
        ("Erf", &[0.5], 0.520_499_878),
        ("Erfc", &[0.5], 0.479_500_122),
        ("Log", &[-1.0], f64::NAN),
        ("Acosh", &[-2.0], f64::NAN),
        ("Atan2", &[1.0, -1.0], 3.0 * FRAC_PI_4),
        ("Elu", &[-LN_2], -0.5),
        ("Selu", &[-LN_2], -0.879_049_67),
        ("Softplus", &[0.0], LN_2),
        ("Softplus", &[1000.0], 1000.0),
        ("Softsign", &[-3.0], -0.75),
        ("LeakyReluGrad", &[5.0, -1.0], 1.0),
        ("EluGrad", &[4.0, -0.5], 2.0),
        ("SeluGrad", &[2.0, 1.0], 2.101_401_97),
        ("SeluGrad", &[2.0, f64::NAN], f64::NAN),
        ("SoftplusGrad", &[3.0, LN_2], 2.0),
        ("SoftsignGrad", &[8.0, -3.0], 0.5),
    ];
    check_values(&[DType::F32, DType::F64], cases);
}

#[test]
fn inverse_functions_undo_theirs_off_the_real_axis() {
    let pairs = ["Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh"]
        .map(|name| (name, format!("A{}", name.to_lowercase())));
    let others = [("Square", "Sqrt".into()), ("Expm1", "Log1p".into())];
    for (function, inverse) in pairs.into_iter().chain(others) {
        for z in [(0.1, 0.2), (-2.0, 0.5), (3.0, -1.0), (-0.5, -4.0)]
            .map(|(re, im)| Complex64::new(re, im))
        {
            let back = op(function).run([op(&inverse).run([scalar(z)]).unwrap()]).unwrap();
            assert!((back.item::<Complex64>().unwrap() - z).norm() < 1e-13, "{inverse} of {z}");
        }
    }
}

#[test]
fn functions_of_doubles_equal_the_c_librarys() {
    type Exact = fn(f64) -> f64;
    let functions: [(&str, Exact); _] = [
        ("Exp", f64::exp),
        ("Expm1", f64::exp_m1),
        ("Log", f64::ln),
        ("Log1p", f64::ln_1p),
        ("Tanh", f64::tanh),
        ("Sin", f64::sin),
        ("Cos", f64::cos),
        ("Softplus", |x| x.exp().ln_1p()),
    ];
    let x: Vec<_> = (1..=300).map(|tenths| f64::from(tenths) / 10.0).collect();
    check(functions.map(|(name, exact)| {
        (op(name), vec![vector(&x)], Ok(vector(Vec::from_iter(x.iter().copied().map(exact)))))
    }));
}

#[test]
fn a_narrow_logarithm_is_rounded_before_it_is_weighed() {
    for dtype in [DType::F16, DType::BF16] {
        let steps = |size: f32| (1..40).map(|step| step as f32 / size).collect::<Vec<_>>();
        let [x, y] = [3.0, 7.0].map(|size| cast(floats(steps(size)), dtype));
        for (whole, logarithm) in [("Xlogy", "Log"), ("Xlog1py", "Log1p")] {
            let parts = op("Mul").run([x.clone(), op(logarithm).run([y.clone()]).unwrap()]);
            assert_eq!(op(whole).run([x.clone(), y.clone()]), parts, "{whole} of {dtype}");
        }
    }
}
