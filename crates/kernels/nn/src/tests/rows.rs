use ff_framework::testing::{assert_close, bools, scalar, tensor, vector};
use ff_tensor::Code::InvalidArgument;
use ff_tensor::DType::*;

use super::{INVALID, check_in, floats, op};

#[test]
fn nth_element() {
    let cases = [
        ("smallest", 0, false, Ok(floats([2], [1, 7]))),
        ("largest", 0, true, Ok(floats([2], [5, 9]))),
        ("past the end", 3, false, INVALID),
    ];
    for (name, n, reverse, want) in cases {
        check_in(
            &[F32, F16, I8, I64],
            name,
            &[floats([2, 3], [5, 1, 3, 7, 9, 8])],
            &want,
            |mut inputs| {
                inputs.push(scalar(n));
                op("NthElement").attr("reverse", reverse).run(inputs)
            },
        );
    }
}

#[test]
fn in_top_k() {
    let x = tensor([4, 3], [1.0, 3.0, 3.0, 1.0, 2.0, 3.0, 9.0, f32::NAN, 0.0, 1.0, 2.0, 3.0]);
    let want = Ok(bools([4], [true, false, false, false]));
    assert_eq!(op("InTopK").attr("k", 1).run([x.clone(), vector([2, 1, 0, -1])]), want);
    assert_eq!(op("InTopKV2").run([x, vector([2i64, 1, 0, 3]), scalar(1i64)]), want);
}

#[test]
fn approximate_top_k_is_exact() {
    let run = |is_max| {
        op("ApproxTopK").attr("k", 2).attr("is_max_k", is_max).run_all([floats([3], [1, 5, 3])])
    };
    assert_eq!(run(true), Ok(vec![floats([2], [5, 3]), vector([1, 2])]));
    assert_eq!(run(false), Ok(vec![floats([2], [1, 3]), vector([0, 2])]));
    let along = |axis: i64| {
        let least = op("ApproxTopK").attr("k", 1).attr("is_max_k", false);
        least.attr("reduction_dimension", axis).run_all([floats([1, 2, 3], [4, 1, 6, 2, 5, 3])])
    };
    assert_eq!(along(1), Ok(vec![floats([1, 1, 3], [2, 1, 3]), tensor([1, 1, 3], [1, 0, 1])]));
    assert_eq!(along(3).unwrap_err().code(), InvalidArgument);
}

#[test]
fn isotonic_regression() {
    let got = op("IsotonicRegression").run_all([floats([2, 4], [4, 1, 3, 0, 1, 2, 3, 6])]);
    assert_eq!(
        got,
        Ok(vec![
            floats([2, 4], [4, 2, 2, 0, 3, 3, 3, 3]),
            tensor([2, 4], [0, 1, 1, 2, 0, 0, 0, 0])
        ])
    );
}

#[test]
fn data_formats() {
    let cases = [
        ("DataFormatDimMap", "NCHW", vector([0, 1, 3, -2]), Ok(vector([0, 2, 1, 3]))),
        ("DataFormatVecPermute", "NCHW", vector([1, 2, 3, 4]), Ok(vector([1, 4, 2, 3]))),
        (
            "DataFormatVecPermute",
            "NCWH",
            tensor([2, 2], [1, 2, 3, 4]),
            Ok(tensor([2, 2], [3, 4, 1, 2])),
        ),
        ("DataFormatVecPermute", "NCHW", vector([1, 2, 3]), Err(InvalidArgument)),
        ("DataFormatDimMap", "NCHH", vector([0]), Err(InvalidArgument)),
    ];
    for (name, to, x, want) in cases {
        assert_eq!(
            op(name).attr("dst_format", to).run([x]).map_err(|error| error.code()),
            want,
            "{name} to {to}"
        );
    }
}

#[test]
fn local_response_norm() {
    let pixel = |values: [f32; 3]| tensor([1, 1, 1, 3], values);
    let x = pixel([1.0, 2.0, 3.0]);
    for beta in [0.5f32, 0.75, 1.0] {
        let got = op("LRN").attr("depth_radius", 1).attr("beta", beta).run([x.clone()]).unwrap();
        assert_close(
            &got,
            &pixel([6f32.powf(-beta), 2.0 * 15f32.powf(-beta), 3.0 * 14f32.powf(-beta)]),
            1e-6,
        );
    }
    let inputs = [pixel([1.0, 0.0, 0.0]), x, pixel([1.0 / 6.0, 2.0 / 15.0, 3.0 / 14.0])];
    let got = op("LRNGrad").attr("depth_radius", 1).attr("beta", 1f32).run(inputs).unwrap();
    assert_close(&got, &pixel([1.0 / 9.0, -1.0 / 9.0, 0.0]), 1e-6);
}

#[test]
fn global_batch_norm() {
    let image = |values: [i32; 2]| floats([1, 1, 2, 1], values);
    let one = |value: f32| vector([value]);
    let run = |name, inputs: [_; 5]| {
        op(name)
            .attr("variance_epsilon", 1f32)
            .attr("scale_after_normalization", true)
            .run_all(inputs)
            .unwrap()
    };
    let got = run(
        "BatchNormWithGlobalNormalization",
        [image([3, 5]), one(1.0), one(3.0), one(10.0), one(4.0)],
    );
    assert_eq!(got, [image([14, 18])]);
    let got = run(
        "BatchNormWithGlobalNormalizationGrad",
        [image([3, 5]), one(1.0), one(3.0), one(4.0), image([1, 2])],
    );
    assert_eq!(got, [image([2, 4]), one(-6.0), one(-2.5), one(3.0), one(5.0)]);
}
