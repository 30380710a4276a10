use ff_framework::testing::{bools, vector};
use ff_tensor::{Code, Complex32, Complex64, DType, DTypeSet, Tensor, bf16, f16};

use super::{cast, check, op};

#[test]
fn every_pair_of_types_keeps_zero_and_one() {
    let dtypes = DTypeSet::NUMBER.union(DTypeSet::QUANTIZED).with(&[DType::Bool]);
    let x = vector([0f32, 1.0]);
    for (from, to) in dtypes.iter().flat_map(|from| dtypes.iter().map(move |to| (from, to))) {
        assert_eq!(cast(cast(cast(x.clone(), from), to), DType::F32), x, "{from} to {to}");
    }
}

#[test]
fn edge_values() {
    let to = |dtype: DType| op("Cast").attr("DstT", dtype);
    let truncated = |dtype| to(dtype).attr("Truncate", true);
    let wild = || vec![vector([f32::NAN, 3e9, 300.7, -1.5])];
    check([
        (to(DType::I32), wild(), Ok(vector([i32::MIN, i32::MIN, 300, -1]))),
        (to(DType::U8), wild(), Ok(vector([0u8, 0, 44, 255]))),
        (to(DType::I64), wild(), Ok(vector([i64::MIN, 3_000_000_000, 300, -1]))),
        (to(DType::Bool), vec![vector([f64::NAN, -0.0, 0.5])], Ok(bools([3], [true, false, true]))),
        (
            to(DType::Bool),
            vec![vector([Complex32::I, Complex32::ONE])],
            Ok(bools([2], [false, true])),
        ),
        (to(DType::I32), vec![vector([(1i64 << 32) + 5])], Ok(vector([5]))),
        (to(DType::F64), vec![vector([u64::MAX])], Ok(vector([2f64.powi(64)]))),
        (
            to(DType::C128),
            vec![vector([Complex32::new(1.0, 2.0)])],
            Ok(vector([Complex64::new(1.0, 2.0)])),
        ),
        (to(DType::BF16), vec![vector([1.999f32])], Ok(vector([bf16::from_f32(2.0)]))),
        (truncated(DType::BF16), vec![vector([1.999f32])], Ok(vector([bf16::from_bits(0x3fff)]))),
        (
            truncated(DType::F16),
            vec![vector([1.9999, f64::NAN])],
            Ok(vector([f16::from_bits(0x3fff), f16::NAN])),
        ),
        (to(DType::String), wild(), Err(Code::Unimplemented)),
        (to(DType::I4), wild(), Err(Code::Unimplemented)),
    ]);
}

#[test]
fn types_narrower_than_a_half() {
    let cases: [(DType, Tensor, Tensor); 7] = [
        (
            DType::F8E4M3Fn,
            vector([1.3f32, -448.0, 500.0, 1e-3]),
            vector([1.25, -448.0, f32::NAN, 2f32.powi(-9)]),
        ),
        (
            DType::F8E5M2,
            vector([1.3f32, 1e6, -1e-5, 1.9]),
            vector([1.25, f32::INFINITY, -2f32.powi(-16), 2.0]),
        ),
        (DType::I4, vector([1i64, 9, -9]), vector([1i64, -7, 7])),
        (DType::I2, vector([1, 2, -3]), vector([1, -2, 1])),
        (DType::U2, vector([3i64, 6, -1]), vector([3i64, 2, 3])),
        (
            DType::F4E2M1Fn,
            vector([0.25f32, 0.3, -1.3, 2.5, 3.5, 5.0, 5.1, f32::NEG_INFINITY, f32::NAN]),
            vector([0f32, 0.5, -1.5, 2.0, 4.0, 4.0, 6.0, -6.0, -0.0]),
        ),
        (DType::U4, vector([1i8, 19, -9]), vector([1i8, 3, 7])),
    ];
    for (dtype, x, want) in cases {
        check([(op("Cast").attr("DstT", x.dtype()), vec![cast(x, dtype)], Ok(want))]);
    }
}

#[test]
fn floats_of_every_magnitude_truncate_to_integers() {
    let floats: Vec<_> = (0..=u32::MAX).step_by(0x1f_fff1).map(f32::from_bits).collect();
    let want: Vec<_> =
        floats.iter().map(|&x| if x.abs() < 2f32.powi(31) { x as i32 } else { i32::MIN }).collect();
    assert_eq!(cast(vector(floats), DType::I32), vector(want));
}

/// These have no infinity, and their one NaN has the bits that would be -0.
#[test]
fn float8_with_unsigned_zero() {
    let inf = f32::INFINITY;
    // A number and its bits in each type, from ml_dtypes.
    let rows = [
        (-0.0, [0u8, 0, 0]),
        (1.0, [0x40, 0x58, 0x40]),
        (-1.1, [0xc1, 0xd9, 0xc0]),
        (1.0625, [0x40, 0x58, 0x40]),
        (1.1875, [0x42, 0x5a, 0x41]),
        (0.001, [1, 8, 0x18]),
        (0.5f32.powi(11), [0, 4, 0x14]),
        (0.5f32.powi(17), [0, 0, 1]),
        (30.0, [0x67, 0x7f, 0x54]),
        (240.0, [0x7f, 0x80, 0x60]),
        (250.0, [0x80, 0x80, 0x60]),
        (57344.0, [0x80, 0x80, 0x7f]),
        (inf, [0x80; 3]),
        (f32::NAN, [0x80; 3]),
    ];
    let dtypes = [DType::F8E4M3Fnuz, DType::F8E4M3B11Fnuz, DType::F8E5M2Fnuz];
    for (column, dtype) in dtypes.into_iter().enumerate() {
        let got = cast(vector(rows.map(|(number, _)| number)), dtype);
        assert_eq!(got.bytes().unwrap(), rows.map(|(_, bits)| bits[column]), "{dtype}");
        let all = vector((0..=u8::MAX).collect::<Vec<_>>()).bitcast(dtype, &[256]).unwrap();
        let wide = cast(all.clone(), DType::F32);
        assert!(wide.data::<f32>().unwrap()[0x80].is_nan(), "{dtype}");
        assert_eq!(cast(wide, dtype).bytes(), all.bytes(), "{dtype}");
    }
}
