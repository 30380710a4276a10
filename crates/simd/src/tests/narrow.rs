use ff_pool::{INLINE, ThreadPool};
use half::bf16;

use super::{Extras, Random, sum_tolerance};
use crate::gemm::multiplier::Multiplier;
use crate::gemm::narrow::row_lengths;
use crate::{Arithmetic, Bytes, Epilogue, Level, Matrix, PackedMatrix, gemm_bytes, gemm_packed};

fn shapes() -> Vec<[usize; 3]> {
    let mut random = Random(21);
    let mut shapes = vec![[1, 2001, 70], [49, 900, 130], [300, 33, 24], [3, 7000, 65]];
    let draw = |_| [1 + random.below(26), 1 + random.below(70), 1 + random.below(140)];
    shapes.extend((0..40).map(draw));
    shapes
}

/// Calls `check` at each level that has each multiplier.
fn with_each(multipliers: &[Multiplier], mut check: impl FnMut(Multiplier, &ThreadPool)) {
    let pool = ThreadPool::new(2);
    for level in Level::available() {
        for &multiplier in multipliers.iter().filter(|each| each.is_available(level)) {
            level.scope(|| check(multiplier, &pool));
        }
    }
}

fn product(a: &[f32], b: &[f32], [m, k, n]: [usize; 3]) -> Vec<f64> {
    let term = |i: usize, j: usize| f64::from(a[i / n * k + j]) * f64::from(b[j * n + i % n]);
    (0..m * n).map(|i| (0..k).map(|j| term(i, j)).sum()).collect()
}

fn in_integers(a: &[f32], b: &[f32], [m, k, n]: [usize; 3], multiplier: Multiplier) -> Vec<f32> {
    let right = Matrix::new(b, k, n);
    let factors = row_lengths(right, &INLINE).unwrap();
    let packed = PackedMatrix::of_pairs(right, None, multiplier, factors, &INLINE).unwrap();
    let mut out = vec![0.0; m * n];
    gemm_packed(Matrix::new(a, m, k), &packed, &mut out, Epilogue::default(), &INLINE).unwrap();
    out
}

fn relative_error(got: &[f32], want: &[f64]) -> f64 {
    let errors = got.iter().zip(want).map(|(&got, want)| (f64::from(got) - want).powi(2));
    (errors.sum::<f64>() / want.iter().map(|want| want * want).sum::<f64>()).sqrt()
}

const INTEGERS: &[Multiplier] =
    &[Multiplier::Pairs, Multiplier::FusedPairs, Multiplier::CrossedPairs];

#[test]
fn products_of_pairs_with_epilogues() {
    let mut random = Random(22);
    for shape @ [m, k, n] in shapes() {
        // Values that bfloat16 holds, so that only the integers round.
        let [a, b] = [m * k, k * n].map(|len| {
            random.values(len).into_iter().map(|x| bf16::from_f32(x).to_f32()).collect::<Vec<_>>()
        });
        let extras = Extras::new(&mut random, m, n);
        let sums = product(&a, &b, shape);
        with_each(&[INTEGERS, &[Multiplier::BfloatPairs]].concat(), |multiplier, pool| {
            let right = Matrix::new(&b, k, n);
            let is_exact = multiplier == Multiplier::BfloatPairs;
            let factors =
                if is_exact { Default::default() } else { row_lengths(right, &INLINE).unwrap() };
            let scale = extras.scale.as_deref();
            let packed = PackedMatrix::of_pairs(right, scale, multiplier, factors, pool).unwrap();
            let mut out = vec![f32::NAN; m * n];
            let epilogue = extras.epilogue(&mut out);
            gemm_packed(Matrix::new(&a, m, k), &packed, &mut out, epilogue, pool).unwrap();
            let tolerance = if is_exact { sum_tolerance(k) } else { 8e-5 * (k + 2) as f64 };
            for (i, (&got, &sum)) in out.iter().zip(&sums).enumerate() {
                let want = extras.finish(i, sum);
                let is_close = (f64::from(got) - want).abs() <= tolerance;
                assert!(is_close, "{shape:?} {multiplier:?}: [{i}] is {got}, not {want}");
            }
        });
    }
}

#[test]
fn each_row_keeps_its_digits_whatever_the_others_hold() {
    let shape @ [_, k, n] = [7, 100, 40];
    let mut random = Random(23);
    let sizes = [1.0, 1e-25, 1e25, 0.0, f32::NAN, f32::INFINITY, 1e-3];
    let a: Vec<_> =
        sizes.iter().flat_map(|size| random.values(k).into_iter().map(move |x| x * size)).collect();
    let b = random.values(k * n);
    let want = product(&a, &b, shape);
    with_each(INTEGERS, |multiplier, _| {
        let got = in_integers(&a, &b, shape, multiplier);
        for ((got, want), size) in got.chunks(n).zip(want.chunks(n)).zip(sizes) {
            match size {
                0.0 => assert!(got.iter().all(|&x| x == 0.0)),
                _ if size.is_finite() => assert!(relative_error(got, want) < 1e-3, "{size}"),
                _ => assert!(got.iter().all(|x| x.is_nan())),
            }
        }
    });
}

#[test]
fn small_inputs_with_large_weights_keep_their_digits() {
    let shape @ [m, k, n] = [5, 30, 32];
    let mut random = Random(24);
    let unit = |feature: usize| 10f32.powi(feature as i32 % 10 - 3);
    let a: Vec<_> = random.values(m * k).iter().zip(0..).map(|(x, i)| x * unit(i % k)).collect();
    let b: Vec<_> = random.values(k * n).iter().zip(0..).map(|(w, i)| w / unit(i / n)).collect();
    with_each(INTEGERS, |multiplier, _| {
        let got = in_integers(&a, &b, shape, multiplier);
        assert!(relative_error(&got, &product(&a, &b, shape)) < 1e-3);
    });
}

#[test]
fn equal_terms_do_not_overflow() {
    let shape @ [m, k, n] = [2, 50_000, 24];
    let [a, b] = [vec![3.0; m * k], vec![-2.0; k * n]];
    with_each(INTEGERS, |multiplier, _| {
        let got = in_integers(&a, &b, shape, multiplier);
        assert!(relative_error(&got, &product(&a, &b, shape)) < 1e-2);
    });
}

#[test]
fn weights_that_are_not_finite_stay_floats() {
    let mut weights = vec![1.0; 32 * 32];
    weights[40] = f32::INFINITY;
    let source = Matrix::new(&weights, 32, 32);
    let packed = PackedMatrix::rounded(source, None, Arithmetic::Int16, &INLINE).unwrap();
    assert_eq!(packed.arithmetic(), Arithmetic::Float32);
}

#[test]
fn products_of_bytes_are_exact() {
    let mut random = Random(25);
    for [m, k, n] in shapes() {
        let mut operand = |rows: usize, columns: usize| {
            let values: Vec<_> = (0..rows * columns).map(|_| random.below(256) as u8).collect();
            (values, [rows, columns], random.pick(&[false, true, true]), random.below(2) == 0)
        };
        let operands = [operand(m, k), operand(k, n)];
        let at = |side: usize, row: usize, column: usize| {
            let (values, [rows, columns], is_signed, transposed) = &operands[side];
            let byte =
                values[if *transposed { column * rows + row } else { row * columns + column }];
            if *is_signed { i32::from(byte as i8) } else { i32::from(byte) }
        };
        let want: Vec<i32> =
            (0..m * n).map(|i| (0..k).map(|j| at(0, i / n, j) * at(1, j, i % n)).sum()).collect();
        let [left, right] = operands.each_ref().map(|(values, size, is_signed, transposed)| {
            let [rows, columns] = if *transposed { [size[1], size[0]] } else { *size };
            Bytes::new(values, rows, columns, *is_signed).transposed_if(*transposed)
        });
        with_each(&[Multiplier::Pairs, Multiplier::FusedQuads], |multiplier, pool| {
            if multiplier == Multiplier::Pairs || right.is_signed {
                let packed = PackedMatrix::of_bytes_for(right, multiplier, false, pool).unwrap();
                let mut got = vec![0; m * n];
                gemm_bytes(left, &packed, &mut got, pool).unwrap();
                assert_eq!(got, want, "{m}x{k}x{n} {multiplier:?}");
            }
        });
    }
}
