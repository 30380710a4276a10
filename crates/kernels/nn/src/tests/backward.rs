use ff_framework::testing::{assert_close, noise, tensor, vector};

use super::*;

fn sizes(x: &Tensor) -> Tensor {
    vector(x.shape().iter().map(|&size| size as i32).collect::<Vec<_>>())
}

/// Small integers, whose sums of products are exact.
fn integers(shape: &[usize], seed: u64) -> Tensor {
    convert(&noise(shape, seed), |value: f32| (value * 4.0).round()).unwrap()
}

fn dot(a: &Tensor, b: &Tensor) -> f64 {
    assert_eq!(a.shape(), b.shape());
    a.data::<f32>()
        .unwrap()
        .iter()
        .zip(b.data::<f32>().unwrap())
        .map(|(a, b)| f64::from(a * b))
        .sum()
}

/// A convolution is linear in each operand, so `y . dy`, `x . dx` and `filter . d_filter` are
/// equal.
#[test]
fn convolution_gradients_are_adjoint() {
    let full = "Conv2D";
    let depthwise = "DepthwiseConv2dNative";
    let cases: [(_, _, _, _, _, &[i64]); 15] = [
        (full, [2, 6, 5, 3], [3, 3, 3, 4], [1, 1], [1, 1], &[]),
        (full, [2, 7, 8, 2], [3, 2, 2, 5], [2, 3], [1, 1], &[]),
        (full, [1, 9, 9, 2], [3, 3, 2, 2], [2, 3], [2, 2], &[]),
        (full, [1, 5, 5, 4], [1, 1, 4, 3], [2, 2], [1, 1], &[0; 4]),
        (full, [2, 4, 3, 2], [2, 2, 2, 3], [1, 1], [1, 1], &[3, 0, 4, 2]),
        (full, [1, 4, 3, 1], [2, 3, 1, 2], [3, 2], [1, 1], &[7, 1, 0, 5]),
        (full, [2, 5, 5, 6], [2, 2, 2, 9], [2, 1], [1, 2], &[]),
        (full, [3, 20, 20, 16], [3, 3, 16, 8], [1, 1], [1, 1], &[]),
        (full, [2, 9, 7, 1], [3, 7, 1, 4], [1, 1], [1, 1], &[0; 4]),
        (full, [2, 8, 13, 3], [6, 7, 3, 2], [2, 1], [1, 2], &[1, 0, 0, 1]),
        (full, [1, 700, 64, 4], [7, 64, 4, 2], [1, 1], [1, 1], &[0; 4]),
        (full, [0, 4, 4, 2], [3, 3, 2, 2], [1, 1], [1, 1], &[]),
        (depthwise, [2, 6, 5, 19], [3, 3, 19, 1], [1, 1], [1, 1], &[]),
        (depthwise, [2, 7, 6, 3], [3, 2, 3, 2], [2, 2], [1, 1], &[1, 0, 0, 1]),
        (depthwise, [1, 4, 4, 1], [2, 2, 1, 3], [1, 1], [1, 1], &[0; 4]),
    ];
    for case @ (name, image, filter, strides, dilations, pads) in cases {
        for (format, order) in [("NHWC", [0, 1, 2, 3]), ("NCHW", [0, 3, 1, 2])] {
            let spatial = |[rows, columns]: [i64; 2]| order.map(|axis| [1, rows, columns, 1][axis]);
            let node = |suffix: &str| {
                let node = op(&format!("{name}{suffix}")).attr("data_format", format);
                let node =
                    node.attr("strides", spatial(strides)).attr("dilations", spatial(dilations));
                let &[top, bottom, left, right] = pads else { return node.attr("padding", "SAME") };
                let amounts =
                    order.map(|axis| [[0, 0], [top, bottom], [left, right], [0, 0]][axis]);
                node.attr("padding", "EXPLICIT")
                    .attr("explicit_paddings", <[i64; 8]>::try_from(amounts.concat()).unwrap())
            };
            let x = integers(&order.map(|axis| image[axis]), 1);
            let filter = integers(&filter, 2);
            let y = node("").run([x.clone(), filter.clone()]).unwrap();
            let dy = integers(y.shape(), 3);
            let gradients = |dtype| {
                let dx =
                    node("BackpropInput").run([sizes(&x), cast(&filter, dtype), cast(&dy, dtype)]);
                [
                    dx,
                    node("BackpropFilter").run([cast(&x, dtype), sizes(&filter), cast(&dy, dtype)]),
                ]
                .map(Result::unwrap)
            };
            let [dx, d_filter] = gradients(DType::F32);
            assert_eq!(
                [dot(&x, &dx), dot(&filter, &d_filter)],
                [dot(&y, &dy); 2],
                "{case:?}, {format}"
            );
            if x.len() < 1000 {
                assert_eq!(
                    gradients(DType::F64),
                    [dx, d_filter].map(|want| cast(&want, DType::F64)),
                    "{case:?}"
                );
            }
        }
    }
}

#[test]
fn input_sizes() {
    let want = Ok(floats([1, 1, 3, 1], [1, 4, 4]));
    let cases = [
        (vector([1, 1, 3, 1]), want.clone()),
        (vector([1, 3]), want),
        (vector([1, 1, 4, 1]), INVALID),
        (vector([1, 1, 3, -1]), INVALID),
        (vector([1, 3, 1]), INVALID),
        (vector([i32::MAX; 4]), INVALID),
    ];
    for (sizes, want) in cases {
        let operands = [counting([1, 2, 1, 1]), counting([1, 1, 2, 1])];
        check_in(
            &[DType::F16, DType::F32, DType::I32],
            "input_sizes",
            &operands,
            &want,
            |operands| {
                let node =
                    op("Conv2DBackpropInput").attr("strides", [1i64; 4]).attr("padding", "VALID");
                node.run([vec![sizes.clone()], operands].concat())
            },
        );
    }
}

fn pooling(name: &str) -> TestOp<'static> {
    op(name).attr("ksize", [1i64, 1, 2, 1]).attr("strides", [1i64; 4]).attr("padding", "SAME")
}

#[test]
fn max_pooling_favours_the_first_maximum() {
    for channels in [1, 43] {
        let image = |values: [i32; 4]| {
            floats([1, 1, 4, channels], values.map(|value| vec![value; channels]).concat())
        };
        let x = image([1, 5, 5, 2]);
        let want = Ok(image([0, 3, 3, 4]));
        let inputs = [x.clone(), x, image([1, 2, 3, 4])];
        let dtypes = [DType::F32, DType::F64, DType::U8, DType::I64];
        check_in(&dtypes, "MaxPoolGrad", &inputs, &want, |inputs| {
            pooling("MaxPoolGrad").run(inputs)
        });
        check_in(&dtypes, "MaxPoolGradV2", &inputs, &want, |inputs| {
            op("MaxPoolGradV2")
                .attr("padding", "SAME")
                .run([inputs, vec![vector([1, 1, 2, 1]), vector([1; 4])]].concat())
        });
    }
    let x = tensor([1, 1, 3, 1], [1.0, f32::NAN, 2.0]);
    let dy = counting([1, 1, 3, 1]);
    assert_eq!(pooling("MaxPoolGrad").run([x.clone(), x.clone(), dy.clone()]).unwrap(), dy);
    let short = pooling("MaxPoolGrad").run([x.clone(), x, counting([1, 1, 2, 1])]);
    assert_eq!(short.map_err(|error| error.code()), INVALID);
}

#[test]
fn average_pooling_leaves_out_the_padding() {
    for (width, want) in [(3, Ok(floats([1, 1, 3, 1], [1, 3, 8]))), (4, INVALID), (-1, INVALID)] {
        check_in(
            &[DType::BF16, DType::F32, DType::F64],
            "AvgPoolGrad",
            &[floats([1, 1, 3, 1], [2, 4, 6])],
            &want,
            |dy| pooling("AvgPoolGrad").run([vec![vector([1, 1, width, 1])], dy].concat()),
        );
    }
}

#[test]
fn batch_norm_gradient() {
    let run = |is_training, format, shape: [usize; 4], scale: Tensor| {
        let dy = floats(shape, [4, 0, 0, 0]);
        let x = floats(shape, [3, 3, -1, -1]);
        let node =
            op("FusedBatchNormGrad").attr("is_training", is_training).attr("data_format", format);
        node.attr("epsilon", 0f32).run_all([dy, x, scale, floats([1], [1]), floats([1], [4])])
    };
    let cases =
        [(true, "NHWC", [1, 2, 2, 1], [6, -6, 0, 0]), (false, "NCHW", [1, 1, 2, 2], [12, 0, 0, 0])];
    for (is_training, format, shape, dx) in cases {
        let got = run(is_training, format, shape, floats([1], [6])).unwrap();
        for (got, want) in got.iter().zip([floats(shape, dx), floats([1], [4]), floats([1], [4])]) {
            assert_close(got, &want, 1e-6);
        }
        assert_eq!(
            run(is_training, format, shape, counting([2])).unwrap_err().code(),
            Code::InvalidArgument
        );
    }
}
