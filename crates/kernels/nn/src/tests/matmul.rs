use ff_framework::testing::tensor;
use ff_tensor::{Code, Complex32, DType::*};

use super::{INVALID, cast, check_in, counting, floats, op};

#[test]
fn matmul() {
    let cases = [
        ("plain", [2, 3], [3, 2], [false, false], Ok(floats([2, 2], [22, 28, 49, 64]))),
        ("left transposed", [3, 2], [3, 2], [true, false], Ok(floats([2, 2], [35, 44, 44, 56]))),
        ("right transposed", [2, 3], [1, 3], [false, true], Ok(floats([2, 1], [14, 32]))),
        ("both transposed", [2, 1], [3, 2], [true, true], Ok(floats([1, 3], [5, 11, 17]))),
        ("nothing to sum", [2, 0], [0, 1], [false, false], Ok(floats([2, 1], [0, 0]))),
        ("no rows", [0, 2], [2, 3], [false, false], Ok(floats([0, 3], []))),
        ("depths differ", [2, 3], [2, 3], [false, false], INVALID),
    ];
    for (name, a, b, [ta, tb], want) in cases {
        check_in(
            &[F32, F64, F16, BF16, I32, I64],
            name,
            &[counting(a), counting(b)],
            &want,
            |inputs| op("MatMul").attr("transpose_a", ta).attr("transpose_b", tb).run(inputs),
        );
    }
}

#[test]
fn batches() {
    let cases: [(_, &[usize], &[usize], _, _); 9] = [
        ("BatchMatMul", &[2, 1, 2], &[2, 2, 1], false, Ok(floats([2, 1, 1], [5, 25]))),
        ("BatchMatMul", &[2, 1, 2], &[1, 2, 1], false, INVALID),
        ("BatchMatMulV2", &[2, 1, 2], &[2, 1], false, Ok(floats([2, 1, 1], [5, 11]))),
        ("BatchMatMulV2", &[2, 2, 2], &[2, 1], true, Ok(floats([2, 2, 1], [7, 10, 19, 22]))),
        (
            "BatchMatMulV2",
            &[2, 1, 1, 2],
            &[3, 2, 1],
            false,
            Ok(floats([2, 3, 1, 1], [5, 11, 17, 11, 25, 39])),
        ),
        ("BatchMatMulV2", &[2, 1, 2], &[3, 2, 1], false, INVALID),
        ("BatchMatMulV2", &[2], &[2, 1], false, INVALID),
        ("BatchMatMulV3", &[0, 1, 2], &[1, 2, 1], false, Ok(floats([0, 1, 1], []))),
        ("MatMul", &[1, 1, 2], &[1, 2, 1], false, INVALID),
    ];
    for (name, a, b, adjoint, want) in cases {
        check_in(
            &[F32, F64, I32],
            &format!("{name} {a:?} {b:?}"),
            &[counting(a), counting(b)],
            &want,
            |inputs| {
                match name {
                    "MatMul" => op(name),
                    "BatchMatMulV3" => op(name).attr("Tout", inputs[0].dtype()),
                    _ => op(name).attr("adj_x", adjoint),
                }
                .run(inputs)
            },
        );
    }
}

#[test]
fn only_an_adjoint_conjugates() {
    let number = |re, im| tensor([1, 1], [Complex32::new(re, im)]);
    let inputs = || [number(0.0, 1.0), number(2.0, 3.0)];
    assert_eq!(op("MatMul").attr("transpose_a", true).run(inputs()).unwrap(), number(-3.0, 2.0));
    assert_eq!(op("BatchMatMulV2").attr("adj_x", true).run(inputs()).unwrap(), number(3.0, -2.0));
}

#[test]
fn integers_widen_or_wrap() {
    let bytes = |out| {
        op("BatchMatMulV3")
            .attr("Tout", out)
            .run([tensor([1, 1], [-100i8]), tensor([1, 1], [200u8])])
    };
    assert_eq!(bytes(I32).unwrap(), tensor([1, 1], [-20_000]));
    assert_eq!(bytes(F32).unwrap_err().code(), Code::NotFound);
    let square = op("BatchMatMulV2").run([tensor([1, 1], [300i16]), tensor([1, 1], [300i16])]);
    assert_eq!(square.unwrap(), tensor([1, 1], [24_464i16]));
}

#[test]
fn bytes_multiply_bfloats() {
    let bfloats = |values| cast(&floats([1, 2], values), BF16);
    let product = |inputs| op("BatchMatMulV3").attr("adj_y", true).attr("Tout", BF16).run(inputs);
    let want = |value| Ok(cast(&floats([1, 1], [value]), BF16));
    assert_eq!(product([tensor([1, 2], [-1i8, 2]), bfloats([3, 4])]), want(5));
    assert_eq!(product([bfloats([1, -4]), tensor([1, 2], [200u8, 2])]), want(192));
}
