//! Layers of bytes and 16-bit floats, and `float32` ones at the fast precision.

use ff_framework::testing::{noise, tensor};
use ff_graph::Output;
use ff_simd::Level;
use ff_tensor::DType::{BF16, F16, F32, I8, I32, U8};
use ff_tensor::{Code, DType, Result, Tensor};

use super::net::{Net, Random};
use crate::{Precision, Session, SessionConfig, trace};

fn cast(n: &Net, x: Output, dtype: DType) -> Output {
    n.with("Cast", [x], &[("DstT", dtype.into())])
}

fn relative_rms_error(got: &Tensor, want: &Tensor) -> f32 {
    let [got, want] = [got, want].map(|each| each.data::<f32>().unwrap());
    let error: f32 = got.iter().zip(want).map(|(got, want)| (got - want).powi(2)).sum();
    (error / want.iter().map(|want| want * want).sum::<f32>()).sqrt()
}

/// A convolution and a dense layer in `dtype`, between floats.
fn two_layers(n: &Net, dtype: DType) -> Output {
    let weights = |shape: &[usize]| cast(n, n.weights(shape), dtype);
    let attrs = [("strides", [1; 4].into()), ("padding", "SAME".into())];
    let x = cast(n, n.input(&[2, 6, 5, 32]), dtype);
    let image = n.with("Conv2D", [x, weights(&[3, 3, 32, 128])], &attrs);
    let rows = n.reshape(n.op("Relu", [n.op("BiasAdd", [image, weights(&[128])])]), &[-1, 128]);
    cast(n, n.op("BiasAdd", [n.op("MatMul", [rows, weights(&[128, 160])]), weights(&[160])]), F32)
}

#[test]
fn layers_of_16_bits_are_fused_and_as_near_to_the_truth() {
    let exact = Net::new();
    let want = exact.run(two_layers(&exact, F32)).unwrap();
    for (dtype, tolerance) in [(F16, 2e-3), (BF16, 2e-2)] {
        let n = Net::new();
        let out = two_layers(&n, dtype);
        let steps = n.plan_on(&n.session(true), &[out]);
        assert_eq!(steps.iter().filter(|op| op.starts_with("_Fused")).count(), 2, "{steps:?}");
        assert!(!steps.contains(&"BiasAdd") && !steps.contains(&"Relu"), "{steps:?}");
        for optimizes in [true, false] {
            let got = n.run_on(&n.session(optimizes), &[out]).unwrap();
            assert!(relative_rms_error(&got[0], &want) < tolerance, "{dtype}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_fuses_layers_of_16_bits_too() {
    let exact = Net::new();
    let want = exact.run(two_layers(&exact, F32)).unwrap();
    for (dtype, tolerance) in [(F16, 2e-3), (BF16, 2e-2)] {
        let n = Net::new();
        let out = two_layers(&n, dtype);
        let steps = n.plan_on(&n.session_on("GPU:0", true), &[out]);
        assert_eq!(steps.iter().filter(|op| op.starts_with("_Fused")).count(), 2, "{steps:?}");
        for optimizes in [true, false] {
            let got = n.run_on(&n.session_on("GPU:0", optimizes), &[out]).unwrap();
            assert!(relative_rms_error(&got[0], &want) < tolerance, "{dtype}");
        }
    }
}

#[test]
fn an_activation_is_known_by_its_rounded_constants() {
    for dtype in [F16, BF16] {
        let n = Net::new();
        let narrow = |value| cast(&n, value, dtype);
        let operands = [n.input(&[4, 8]), n.weights(&[8, 8])].map(narrow);
        let x = n.node("Einsum", &operands, &[("equation", "ab,bc->ac".into())], &[]);
        let scaled = |factor| n.op("Mul", [x, narrow(n.number(factor))]);
        let erfc = n.op("Erfc", [scaled(-std::f32::consts::FRAC_1_SQRT_2)]);
        let gelu = cast(&n, n.op("Mul", [scaled(0.5), erfc]), F32);
        assert_eq!(n.plan_on(&n.session(true), &[gelu]), ["_FusedMatMul"], "{dtype}");
    }
}

#[test]
fn a_result_of_16_bits_keeps_its_type() {
    let n = Net::new();
    let [x, weights] = [n.input(&[2, 3]), n.weights(&[3, 4])].map(|each| cast(&n, each, F16));
    let product = n.op("MatMul", [x, weights]);
    let results = n.run_on(&n.session(true), &[product, n.op("Relu", [product])]).unwrap();
    assert_eq!([results[0].dtype(), results[1].dtype()], [F16; 2]);
}

#[test]
fn products_of_bytes_are_exact() {
    let mut random = Random(5);
    for (left, right, adj_y) in [(I8, I8, false), (U8, I8, true), (I8, U8, false), (U8, U8, true)] {
        let n = Net::new();
        let mut bytes = |dtype, shape: &[usize]| {
            let values = (0..shape.iter().product()).map(|_: usize| random.below(256) as u8);
            match dtype {
                U8 => tensor(shape, values.collect::<Vec<_>>()),
                _ => tensor(shape, values.map(u8::cast_signed).collect::<Vec<_>>()),
            }
        };
        let x = n.fed(bytes(left, &[2, 9, 67]));
        let weights = n.constant(bytes(right, if adj_y { &[35, 67] } else { &[67, 35] }));
        let attrs = [("Tout", I32.into()), ("adj_y", adj_y.into())];
        let got = n.with("BatchMatMulV3", [x, weights], &attrs);
        let wide = [x, weights].map(|each| cast(&n, each, I32));
        let want = n.with("BatchMatMulV2", wide, &attrs[1..]);
        assert_eq!(n.plan_on(&n.session(true), &[got]), ["_ByteMatMul"], "{left} {right}");
        assert_eq!(n.run(got).unwrap(), n.run(want).unwrap(), "{left} {right}");
    }
}

fn session(n: &Net, precision: Result<Precision>) -> Session {
    Session::new(n.graph.clone(), &SessionConfig { precision, ..SessionConfig::default() })
}

/// The result, and the arithmetic of each product.
fn traced(n: &Net, precision: Precision, out: Output) -> (Tensor, Vec<&'static str>) {
    let (results, records) = trace::record(|| n.run_on(&session(n, Ok(precision)), &[out]));
    let arithmetic = records.iter().filter_map(|record| record.label.arithmetic).collect();
    (results.unwrap().remove(0), arithmetic)
}

#[test]
fn only_the_fast_precision_narrows_floats() {
    let n = Net::new();
    let out = two_layers(&n, F32);
    let (want, full) = traced(&n, Precision::Full, out);
    let (got, fast) = traced(&n, Precision::Fast, out);
    assert_eq!(full, ["float32"; 2]);
    assert_eq!(fast, [if Level::current() >= Level::Avx2 { "int16" } else { "float32" }; 2]);
    assert!(relative_rms_error(&got, &want) < 3e-3);
}

#[test]
fn weights_that_are_only_stored_in_bfloat16_narrow_nothing() {
    let n = Net::new();
    let stored = n.run(cast(&n, n.weights(&[1024, 2048]), BF16)).unwrap();
    let out = n.op("MatMul", [n.input(&[8, 1024]), cast(&n, n.constant(stored), F32)]);
    assert_eq!(traced(&n, Precision::Full, out).1, ["float32"]);
}

#[test]
fn a_small_layer_is_faster_as_it_is() {
    let n = Net::new();
    let out = n.op("MatMul", [n.fed(noise([1, 64], 1)), n.weights(&[64, 64])]);
    assert_eq!(traced(&n, Precision::Fast, out).1, ["float32"]);
}

#[test]
fn an_unknown_precision_fails_the_run() {
    assert_eq!(
        [" Fast", ""].map(|name| name.parse().ok()),
        [Precision::Fast, Precision::Full].map(Some)
    );
    let n = Net::new();
    let out = n.op("Neg", [n.input(&[2])]);
    let error = n.run_on(&session(&n, "quick".parse()), &[out]).unwrap_err();
    assert!(
        error.code() == Code::InvalidArgument && error.to_string().contains("quick"),
        "{error}"
    );
}
