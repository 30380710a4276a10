//! These run wherever there is AVX-512, though only some of those processors gain by the method.

use ff_pool::{FlushDenormals, INLINE, ThreadPool};

use super::{Extras, Random, sum_tolerance};
use crate::{Epilogue, Level, Matrix, PackedMatrix, gemm_packed};

fn pack(weights: &[f32], [k, n]: [usize; 2]) -> Option<PackedMatrix> {
    PackedMatrix::crossed(Matrix::new(weights, k, n), None, false, &INLINE).unwrap()
}

fn multiply(a: &[f32], packed: &PackedMatrix) -> Vec<f32> {
    let rows = a.len() / packed.rows();
    let mut out = vec![f32::NAN; rows * packed.columns()];
    let left = Matrix::new(a, rows, packed.rows());
    gemm_packed(left, packed, &mut out, Epilogue::default(), &INLINE).unwrap();
    out
}

/// Each sum, and the root of the sum of its terms' squares.
fn sums(a: &[f32], b: &[f32], [k, n]: [usize; 2]) -> Vec<(f64, f64)> {
    let terms =
        |i: usize| (0..k).map(move |j| f64::from(a[i / n * k + j]) * f64::from(b[j * n + i % n]));
    let size = |i| terms(i).map(|term| term * term).sum::<f64>().sqrt();
    (0..a.len() / k * n).map(|i| (terms(i).sum(), size(i))).collect()
}

fn is_available() -> bool {
    Level::current() == Level::Avx512
}

#[test]
fn crossed_products_with_epilogues() {
    let mut random = Random(31);
    let pool = ThreadPool::new(2);
    let mut shapes =
        vec![[1, 2001, 70], [49, 1900, 130], [300, 96, 48], [9, 7000, 65], [40, 3000, 112]];
    shapes.extend((0..60).map(|_| [30, 120, 140].map(|most| 2 + random.below(most))));
    for [m, k, n] in shapes.into_iter().filter(|_| is_available()) {
        let [a, b] = [m * k, k * n].map(|len| random.values(len));
        let extras = Extras::new(&mut random, m, n);
        let right = Matrix::new(&b, k, n);
        let packed =
            PackedMatrix::crossed(right, extras.scale.as_deref(), false, &pool).unwrap().unwrap();
        let mut out = vec![f32::NAN; m * n];
        let epilogue = extras.epilogue(&mut out);
        gemm_packed(Matrix::new(&a, m, k), &packed, &mut out, epilogue, &pool).unwrap();
        for (i, (sum, _)) in sums(&a, &b, [k, n]).into_iter().enumerate() {
            let error = (f64::from(out[i]) - extras.finish(i, sum)).abs();
            assert!(error <= sum_tolerance(k), "{m}x{k}x{n}: [{i}] is off by {error}");
        }
    }
}

#[test]
fn crossed_sums_keep_their_digits_at_any_scale() {
    let size @ [k, n] = [600, 64];
    let mut random = Random(32);
    let unit = |index: usize| 10f32.powi(index as i32 % 7 - 3);
    let mut b = random.values(k * n);
    b.iter_mut().enumerate().for_each(|(i, w)| *w *= unit(i % n) / unit(i / n));
    b.iter_mut().step_by(n).for_each(|w| *w = 0.0);
    b[5 * n..6 * n].fill(0.0);
    let Some(packed) = is_available().then(|| pack(&b, size).unwrap()) else { return };
    for odd in [1.0, 1e-30, 1e30, f32::INFINITY, f32::NAN] {
        let scales = [1.0, 1e-9, 1e9, 0.0, odd, 3.0];
        // Positive, as after a ReLU. The input whose weights are zeros is huge.
        let value = |(i, x): (usize, f32)| {
            x.abs() * scales[i / k] * if i % k == 5 { 1e7 } else { unit(i % k) }
        };
        let a: Vec<_> =
            random.values(scales.len() * k).into_iter().enumerate().map(value).collect();
        for (i, (got, (want, size))) in
            multiply(&a, &packed).into_iter().zip(sums(&a, &b, size)).enumerate()
        {
            let is_close = (f64::from(got) - want).abs() <= 5e-6 * size;
            assert!(
                is_close || !want.is_finite() && !got.is_finite(),
                "[{i}] is {got}, not {want}"
            );
        }
    }
}

#[test]
fn a_huge_input_or_weight_counts_only_where_it_is_read() {
    let size @ [k, n] = [96, 64];
    let mut random = Random(36);
    let [mut a, mut b] = [8 * k, k * n].map(|len| random.values(len));
    a[7] = 1e9;
    b[7 * n + 3] = 0.0;
    let Some(packed) = is_available().then(|| pack(&b, size).unwrap()) else { return };
    assert!((f64::from(multiply(&a, &packed)[3]) - sums(&a, &b, size)[3].0).abs() < 1e-5);
    b[0] = 1e6;
    assert!(pack(&b, size).is_none());
}

#[test]
fn an_infinity_keeps_its_sign() {
    let b: Vec<_> = Random(33).values(96 * 64).iter().map(|w| w + w.signum()).collect();
    let Some(packed) = is_available().then(|| pack(&b, [96, 64]).unwrap()) else { return };
    let mut a = vec![1.0; 8 * 96];
    a[0] = f32::INFINITY;
    let want: Vec<_> = b[..64].iter().map(|w| w * f32::INFINITY).collect();
    assert_eq!(multiply(&a, &packed)[..64], want);
}

#[test]
fn sparse_or_extreme_weights_stay_plain() {
    let _mode = FlushDenormals::new();
    let identity: Vec<_> = (0..96 * 96).map(|i| f32::from(i % 97 == 0)).collect();
    let mut cases = vec![identity];
    for odd in [f32::from_bits(5), 1e-30, 1e30, f32::NAN] {
        cases.push(Random(34).values(96 * 96));
        cases.last_mut().unwrap()[100] = odd;
    }
    assert!(!is_available() || cases.iter().all(|weights| pack(weights, [96, 96]).is_none()));
}

#[test]
fn crossed_weights_unpack_bit_for_bit() {
    let [k, n] = [70, 50];
    let mut weights = Random(35).values(k * n);
    weights.iter_mut().enumerate().for_each(|(i, w)| *w *= 1.0 + (i % n + i / n) as f32);
    weights[..n].fill(-0.0);
    let bits = |values: &[f32]| values.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
    for transposed in [false, true].into_iter().filter(|_| is_available()) {
        let source = Matrix::new(&weights, k, n).transposed_if(transposed);
        let mut back = vec![1.0; k * n];
        PackedMatrix::crossed(source, None, false, &INLINE)
            .unwrap()
            .unwrap()
            .unpack(transposed, &mut back);
        assert_eq!(bits(&back), bits(&weights));
    }
}
