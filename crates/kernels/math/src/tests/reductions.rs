use ff_framework::testing::{assert_close, bools, noise, scalar, tensor, vector};
use ff_tensor::{DType, Tensor};

use super::{INVALID, check, op};

const NAN: f32 = f32::NAN;
const INF: f32 = f32::INFINITY;

fn matrix() -> Tensor {
    tensor([2, 3], [1, 5, 3, 4, 2, 6])
}

#[test]
fn folds() {
    let no_axes = || vector([0; 0]);
    check([
        (op("Sum"), vec![matrix(), scalar(0)], Ok(vector([5, 7, 9]))),
        (
            op("Sum").attr("keep_dims", true),
            vec![matrix(), scalar(-1i64)],
            Ok(tensor([2, 1], [9, 12])),
        ),
        (op("Sum"), vec![matrix(), no_axes()], Ok(matrix())),
        (op("Sum"), vec![vector([100i8, 100]), scalar(0)], Ok(scalar(-56i8))),
        (op("Sum"), vec![matrix(), scalar(2)], INVALID),
        (op("Sum"), vec![matrix(), vector([1, -1])], INVALID),
        (op("Prod"), vec![matrix(), vector([0, 1])], Ok(scalar(720))),
        (op("Prod"), vec![tensor([0, 2], [0; 0]), scalar(0)], Ok(vector([1, 1]))),
        (op("Max"), vec![tensor([2, 2], [NAN, 1.0, 2.0, 3.0]), scalar(0)], Ok(vector([NAN, 3.0]))),
        (op("Max"), vec![vector([0f32; 0]), scalar(0)], Ok(scalar(-INF))),
        (op("Max"), vec![vector([0i8; 0]), scalar(0)], Ok(scalar(i8::MIN))),
        (op("Min"), vec![matrix(), scalar(1)], Ok(vector([1, 2]))),
        (op("Mean"), vec![vector([i32::MAX, i32::MAX - 3]), scalar(0)], Ok(scalar(i32::MAX - 2))),
        (op("Mean"), vec![vector([0f32; 0]), scalar(0)], Ok(scalar(NAN))),
        (op("Mean"), vec![no_axes(), scalar(0)], Ok(scalar(0))),
        (op("EuclideanNorm"), vec![vector([-3f32, 4.0]), scalar(0)], Ok(scalar(5f32))),
        (op("EuclideanNorm"), vec![vector([-3, 4]), no_axes()], Ok(vector([3, 4]))),
        (
            op("All"),
            vec![bools([2, 2], [true, false, true, true]), scalar(1)],
            Ok(bools([2], [false, true])),
        ),
        (
            op("Any"),
            vec![bools([2, 2], [true, false, false, false]), scalar(0)],
            Ok(bools([2], [true, false])),
        ),
    ]);
}

#[test]
fn every_layout_agrees_with_a_plain_sum() {
    let cases: [(&[usize], &[i32]); 12] = [
        (&[99, 3], &[1]),
        (&[99, 21], &[1]),
        (&[2, 70, 5], &[1]),
        (&[300_000], &[0]),
        (&[3, 20_001], &[1]),
        (&[900, 77], &[1]),
        (&[20_001, 3], &[0]),
        (&[2, 7, 7, 1280], &[1, 2]),
        (&[2, 30, 31, 32], &[1, 2]),
        (&[300, 333], &[0]),
        (&[3, 9000], &[0]),
        (&[3, 4, 1, 5, 6], &[0, 3]),
    ];
    for (shape, axes) in cases {
        let x = noise(shape, 5);
        let got = op("Sum").run([x.clone(), vector(axes)]).unwrap();
        let mut sums = vec![0f64; got.len()];
        for (mut position, &value) in x.data::<f32>().unwrap().iter().enumerate() {
            let mut offset = 0;
            let mut stride = 1;
            for (axis, &size) in shape.iter().enumerate().rev() {
                if !axes.contains(&(axis as i32)) {
                    (offset, stride) = (offset + position % size * stride, stride * size);
                }
                position /= size;
            }
            sums[offset] += f64::from(value);
        }
        assert_close(
            &got,
            &tensor(got.shape(), sums.iter().map(|&sum| sum as f32).collect::<Vec<_>>()),
            1e-4,
        );
    }
}

#[test]
fn long_means_do_not_drift() {
    for shape in [[1 << 20, 1], [1 << 14, 64]] {
        let got = op("Mean").run([tensor(shape, vec![1.1f32; 1 << 20]), scalar(0)]).unwrap();
        assert_close(&got, &vector(vec![1.1f32; shape[1]]), 4e-6);
    }
}

#[test]
fn positions_of_extremes() {
    let long: Vec<f32> = (0..100).map(|index| (index % 71) as f32).collect();
    check([
        (op("ArgMax"), vec![matrix(), scalar(0)], Ok(vector([1i64, 0, 1]))),
        (
            op("ArgMin").attr("output_type", DType::I32),
            vec![matrix(), scalar(-1)],
            Ok(vector([0, 1])),
        ),
        (op("ArgMax"), vec![vector([NAN, 2.0, 2.0]), scalar(0)], Ok(scalar(1i64))),
        (op("ArgMax"), vec![vector(long), scalar(0)], Ok(scalar(70i64))),
        (op("ArgMax"), vec![vector([0f32; 0]), scalar(0)], INVALID),
        (op("ArgMin"), vec![matrix(), vector([0])], INVALID),
    ]);
}

#[test]
fn extremes_of_columns_are_those_of_the_transposed_rows() {
    let [outer, len, inner] = [3, 70, 601];
    let value = |[a, b, c]: [usize; 3]| ((a * 7 + b * b * 13 + b * c) % 59) as f32;
    let columns: Vec<_> = (0..outer * len * inner)
        .map(|i| value([i / inner / len, i / inner % len, i % inner]))
        .collect();
    let rows: Vec<_> = (0..outer * len * inner)
        .map(|i| value([i / inner / len, i % len, i / len % inner]))
        .collect();
    for name in ["ArgMax", "ArgMin"] {
        let want = op(name).run([tensor([outer, inner, len], &rows), scalar(2)]).unwrap();
        assert!(
            op(name).run([tensor([outer, len, inner], &columns), scalar(1)]).unwrap() == want,
            "{name}"
        );
    }
}

#[test]
fn scans() {
    let cumsum = |exclusive: bool, reverse: bool| {
        op("Cumsum").attr("exclusive", exclusive).attr("reverse", reverse)
    };
    check([
        (cumsum(false, false), vec![matrix(), scalar(1)], Ok(tensor([2, 3], [1, 6, 9, 4, 6, 12]))),
        (cumsum(true, false), vec![matrix(), scalar(0)], Ok(tensor([2, 3], [0, 0, 0, 1, 5, 3]))),
        (cumsum(false, true), vec![matrix(), scalar(-1)], Ok(tensor([2, 3], [9, 8, 3, 12, 8, 6]))),
        (cumsum(true, true), vec![matrix(), scalar(1)], Ok(tensor([2, 3], [8, 3, 0, 8, 6, 0]))),
        (cumsum(false, false), vec![matrix(), scalar(2)], INVALID),
        (op("Cumprod"), vec![vector([2u8, 3, 50]), scalar(0)], Ok(vector([2u8, 6, 44]))),
        (
            op("CumulativeLogsumexp"),
            vec![vector([-INF, 0.0, 0.0]), scalar(0)],
            Ok(vector([-INF, 0.0, 2f32.ln()])),
        ),
    ]);
}

#[test]
fn sequences() {
    check([
        (op("Range"), [5, 0, -2].map(scalar).into(), Ok(vector([5, 3, 1]))),
        (
            op("Range"),
            [i32::MIN, i32::MAX, i32::MAX].map(scalar).into(),
            Ok(vector([i32::MIN, -1, i32::MAX - 1])),
        ),
        (op("Range"), [0f32, 1.0, 0.4].map(scalar).into(), Ok(vector([0f32, 0.4, 0.8]))),
        (op("Range"), [1, u64::MAX, 1 << 63].map(scalar).into(), Ok(vector([1u64, (1 << 63) + 1]))),
        (op("Range"), [127i8, -128, -100].map(scalar).into(), Ok(vector([127i8, 27, -73]))),
        (op("Range"), [0, 1, 0].map(scalar).into(), INVALID),
        (op("Range"), [2, 1, 1].map(scalar).into(), INVALID),
        (op("Range"), [0.0, INF, 1.0].map(scalar).into(), INVALID),
        (op("LinSpace"), vec![scalar(1.0), scalar(2.0), scalar(3)], Ok(vector([1.0, 1.5, 2.0]))),
        (op("LinSpace"), vec![scalar(1.0), scalar(2.0), scalar(1)], Ok(vector([1.0]))),
        (op("LinSpace"), vec![scalar(1.0), scalar(2.0), scalar(0)], INVALID),
    ]);
}
