//! Ops that pass data on, describe it, or make it from a shape.

use ff_framework::testing::{bools, scalar, strings, tensor, vector};
use ff_tensor::{Code, Complex32, DType, PartialShape, bf16, f16};

use super::{grid, ints, iota, op};

#[test]
fn constants_and_placeholders() {
    for name in ["Const", "HostConst"] {
        let constant = op(name).attr("value", iota([2]));
        constant.attr("dtype", DType::I32).gives([], iota([2]));
        constant.attr("dtype", DType::F32).refuses([], "Type mismatch");
        assert!(
            constant.attr("dtype", DType::I32).run([]).version().is_some(),
            "a constant is sealed"
        );
    }
    let shape = PartialShape::from([Some(2)]);
    for name in ["Placeholder", "PlaceholderV2"] {
        let unfed =
            format!("feed a value for placeholder tensor '{name}' with dtype float and shape [2]");
        op(name).attr("dtype", DType::F32).attr("shape", shape.clone()).refuses([], &unfed);
    }
    op("PlaceholderWithDefault").attr("shape", shape).gives([iota([2])], iota([2]));
}

#[test]
fn identities() {
    for name in
        ["Identity", "StopGradient", "PreventGradient", "GuaranteeConst", "Snapshot", "DeepCopy"]
    {
        op(name).gives([iota([2, 2])], iota([2, 2]));
    }
    op("IdentityN").gives_all([iota([2]), strings([], ["a"])], [iota([2]), strings([], ["a"])]);
    op("NoOp").gives_all([], []);
    let ensure = op("EnsureShape").attr("shape", PartialShape::from([None, Some(2)]));
    ensure.gives([iota([3, 2])], iota([3, 2]));
    ensure.refuses([iota([2, 3])], "not compatible with expected shape [?,2]");
}

#[test]
fn measures() {
    op("Shape").gives([iota([2, 0, 3])], ints([2, 0, 3]));
    op("ShapeN")
        .attr("out_type", DType::I64)
        .gives_all([iota([2]), iota([])], [vector([2i64]), vector([0i64; 0])]);
    op("Size").gives([iota([2, 3])], scalar(6));
    op("Rank").gives([iota([2, 3])], scalar(2));
    op("Shape").refuses([iota([0, 1 << 40])], "does not fit an int32");
}

#[test]
fn reshapes() {
    let reshape = op("Reshape");
    reshape.gives([iota([2, 3]), ints([3, -1])], iota([3, 2]));
    reshape.gives([iota([1]), ints([])], iota([]));
    reshape.gives([iota([0, 6]), ints([0, 2, -1])], iota([0, 2, 3]));
    reshape.gives([iota([0, 6]), ints([-1, 4])], iota([0, 4]));
    reshape.refuses([iota([6]), ints([-1, -1])], "Only one size may be -1");
    reshape.refuses([iota([6]), ints([-1, 4])], "a multiple of 4");
    reshape.refuses([iota([6]), ints([5])], "6 values, but the requested shape has 5");
    reshape.refuses([iota([6]), vector([i64::MAX, 4])], "2**63");

    op("ExpandDims").gives([iota([2, 3]), scalar(-1)], iota([2, 3, 1]));
    op("ExpandDims").refuses([iota([2]), scalar(2)], "axis 2");
    op("Squeeze").gives([iota([1, 2, 1])], iota([2]));
    op("Squeeze").attr("squeeze_dims", [-1]).gives([iota([1, 2, 1])], iota([1, 2]));
    op("Squeeze").attr("squeeze_dims", [1]).refuses([iota([1, 2, 1])], "Can not squeeze dim[1]");

    op("Bitcast")
        .attr("type", DType::U8)
        .gives([ints([0x0403_0201])], tensor([1, 4], [1u8, 2, 3, 4]));
    op("Bitcast").attr("type", DType::I64).gives([ints([1, 1])], scalar(1i64 << 32 | 1));
    op("Bitcast").attr("type", DType::I64).refuses([iota([3])], "Cannot bitcast");
}

#[test]
fn fills() {
    op("Fill").gives([ints([1, 2]), strings([], ["a"])], strings([1, 2], ["a", "a"]));
    op("Fill").refuses([ints([-2]), scalar(1)], "negative");
    op("Fill").refuses([ints([2]), ints([1, 2])], "must be a scalar");
    op("Fill").fails([vector([1i64 << 55]), scalar(1)], Code::ResourceExhausted, "OOM");
    op("ZerosLike").gives([vector([1.5f64])], vector([0f64]));
    op("ZerosLike").gives([strings([1], ["a"])], strings([1], [""]));
    op("OnesLike").gives([vector([f16::ZERO; 2])], vector([f16::ONE; 2]));
    op("OnesLike").gives([scalar(Complex32::I)], scalar(Complex32::ONE));
    op("OnesLike").gives([bools([], [false])], bools([], [true]));
    op("Empty").attr("dtype", DType::I32).attr("init", true).gives([ints([2])], ints([0, 0]));
}

#[test]
fn shape_arithmetic() {
    op("BroadcastArgs").gives([ints([2, 1, 0]), ints([3, 1])], ints([2, 3, 0]));
    op("BroadcastArgs").refuses([ints([2]), ints([3])], "Incompatible shapes");
    op("BroadcastGradientArgs").gives_all([ints([1, 3, 3]), ints([3])], [ints([0]), ints([0, 1])]);
    op("BroadcastGradientArgs").gives_all([ints([1, 3]), ints([1, 3])], [ints([]), ints([])]);
    op("ConcatOffset")
        .gives_all([scalar(-1), ints([2, 3]), ints([2, 4])], [ints([0, 0]), ints([0, 3])]);
    op("ConcatOffset").refuses([scalar(0), ints([2, 3]), ints([2, 4])], "must match");
    op("InvertPermutation").gives([ints([2, 0, 1])], ints([1, 2, 0]));
    op("InvertPermutation").refuses([ints([0, 0])], "duplicated");
    op("InvertPermutation").refuses([ints([0, 2])], "not between");
    op("UnravelIndex").gives([ints([2, 5, 7]), ints([3, 3])], grid([2, 3], [0, 1, 2, 2, 2, 1]));
    op("UnravelIndex").gives([scalar(-4), ints([3, 3])], ints([-1, -1]));
    op("UnravelIndex").refuses([scalar(9), ints([3, 3])], "out of bounds");
    op("UnravelIndex").refuses([scalar(0), ints([1 << 16, 1 << 16])], "overflow");
}

#[test]
fn numeric_checks() {
    let check = op("CheckNumerics").attr("message", "x");
    let signed = op("CheckNumericsV2").attr("message", "x");
    check.gives([scalar(f32::MAX)], scalar(f32::MAX));
    check.refuses([vector([f32::NAN, f32::NEG_INFINITY])], "x : Tensor had Inf and NaN values");
    signed.refuses([scalar(bf16::INFINITY)], "had +Inf values");
    signed.refuses(
        [vector([f64::NAN, f64::INFINITY, f64::NEG_INFINITY])],
        "had -Inf, +Inf, and NaN values",
    );
}

#[test]
fn fingerprints() {
    let fingerprint = op("Fingerprint");
    let method = || strings([], ["farmhash64"]);
    let hello = tensor([1, 8], 15_404_698_994_557_526_151u64.to_le_bytes());
    fingerprint.gives([strings([1], ["Hello"]), method()], hello.clone());
    fingerprint.gives([tensor([1, 5], b"Hello"), method()], hello.clone());
    let twice = op("Tile").run([hello, ints([1, 2])]);
    fingerprint
        .gives([strings([1, 2], ["Hello"; 2]), method()], fingerprint.run([twice, method()]));
    fingerprint.refuses([iota([1]), strings([], ["md5"])], "Unsupported method: md5");
}

#[test]
fn a_reshape_has_fewer_than_254_dimensions() {
    op("Reshape").refuses([scalar(0), ints([1; 254])], "too many dimensions");
}
