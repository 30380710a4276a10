use ff_framework::testing::{TestOp, tensor, vector};
use ff_tensor::Code::InvalidArgument;
use ff_tensor::DType::*;

use super::{INVALID, check_in, counting, floats, op};

fn pairs(name: &str) -> TestOp<'static> {
    op(name).attr("ksize", [1, 1, 2, 1]).attr("strides", [1; 4]).attr("padding", "VALID")
}

#[test]
fn indices_of_maxima() {
    let x = floats([2, 1, 3, 1], [1, 5, 5, 4, 2, 3]);
    let pooled = [2, 1, 2, 1];
    for (spans_batch, indices) in [(false, [1i64, 1, 0, 2]), (true, [1, 1, 3, 5])] {
        let pool = |name| pairs(name).attr("include_batch_in_index", spans_batch);
        let want = vec![floats(pooled, [5, 5, 4, 3]), tensor(pooled, indices)];
        assert_eq!(pool("MaxPoolWithArgmax").run_all([x.clone()]), Ok(want));
        let gradient = |indices| {
            pool("MaxPoolGradWithArgmax").run([
                x.clone(),
                counting(pooled),
                tensor(pooled, indices),
            ])
        };
        assert_eq!(gradient(indices), Ok(floats(x.shape(), [0, 3, 0, 3, 0, 4])));
        assert_eq!(gradient([3, 0, 0, -1]).unwrap_err().code(), InvalidArgument);
    }
}

#[test]
fn second_gradient_of_max_pool() {
    let inputs =
        [floats([1, 1, 3, 1], [5, 5, 6]), floats([1, 1, 2, 1], [5, 6]), counting([1, 1, 3, 1])];
    let want = Ok(floats([1, 1, 2, 1], [1, 3]));
    check_in(&[F32, F16, I8], "attributes", &inputs, &want, |inputs| {
        pairs("MaxPoolGradGrad").run(inputs)
    });
    check_in(&[F64], "inputs", &inputs, &want, |mut inputs| {
        inputs.extend([vector([1, 1, 2, 1]), vector([1; 4])]);
        op("MaxPoolGradGradV2").attr("padding", "VALID").run(inputs)
    });
}

#[test]
fn fractional_pools_follow_their_sequences() {
    let x = floats([1, 1, 7, 1], [0, 6, 12, 18, 24, 30, 36]);
    for (is_pseudo, overlaps) in [(false, false), (true, false), (false, true)] {
        let run = |name| {
            let op = op(name)
                .attr("pooling_ratio", [1f32, 1.0, 1.5, 1.0])
                .attr("deterministic", true)
                .attr("seed", 3);
            op.attr("pseudo_random", is_pseudo)
                .attr("overlapping", overlaps)
                .run_all([x.clone()])
                .unwrap()
        };
        let max = run("FractionalMaxPool");
        let mean = run("FractionalAvgPool");
        let ends = max[2].data::<i64>().unwrap();
        assert!(
            ends.len() == 5
                && ends[4] == 7
                && ends.windows(2).all(|pair| matches!(pair[1] - pair[0], 1 | 2))
        );
        let spans = || {
            ends.windows(2)
                .map(|pair| [pair[0], (pair[1] - i64::from(!overlaps)).min(6)].map(|at| at as i32))
        };
        assert_eq!(max[0], floats([1, 1, 4, 1], Vec::from_iter(spans().map(|[_, last]| 6 * last))));
        assert_eq!(
            mean[0],
            floats([1, 1, 4, 1], Vec::from_iter(spans().map(|[first, last]| 3 * (first + last))))
        );
    }
}

#[test]
fn fractional_gradients() {
    let x = floats([1, 1, 3, 1], [2, 1, 3]);
    let y = floats([1, 1, 2, 1], [2, 3]);
    let dy = floats([1, 1, 2, 1], [4, 6]);
    let cases = [
        (
            "FractionalAvgPoolGrad",
            vec![vector([1i64, 1, 3, 1])],
            [0i64, 2, 3],
            Ok(floats(x.shape(), [2, 2, 6])),
        ),
        (
            "FractionalMaxPoolGrad",
            vec![x.clone(), y.clone()],
            [0, 2, 3],
            Ok(floats(x.shape(), [4, 0, 6])),
        ),
        ("FractionalMaxPoolGrad", vec![x.clone(), dy.clone()], [0, 2, 3], INVALID),
        ("FractionalMaxPoolGrad", vec![x.clone(), y], [0, 9, 3], INVALID),
    ];
    for (name, mut inputs, columns, want) in cases {
        inputs.extend([dy.clone(), vector([0i64, 1]), vector(columns)]);
        assert_eq!(op(name).run(inputs).map_err(|error| error.code()), want, "{name}");
    }
}

#[test]
fn dilation() {
    let x = floats([1, 1, 3, 1], [1, 5, 2]);
    let filter = floats([1, 2, 1], [1, 2]);
    let dy = counting([1, 1, 3, 1]);
    let cases = [
        ("Dilation2D", vec![x.clone(), filter.clone()], Ok(floats(x.shape(), [7, 6, 3]))),
        (
            "Dilation2DBackpropInput",
            vec![x.clone(), filter.clone(), dy.clone()],
            Ok(floats(x.shape(), [0, 3, 3])),
        ),
        (
            "Dilation2DBackpropFilter",
            vec![x.clone(), filter.clone(), dy],
            Ok(floats(filter.shape(), [5, 1])),
        ),
        ("Dilation2D", vec![x, counting([1, 1, 2])], INVALID),
    ];
    for (name, inputs, want) in cases {
        check_in(&[F32, F64, F16, U8, I64], name, &inputs, &want, |inputs| {
            op(name)
                .attr("strides", [1; 4])
                .attr("rates", [1; 4])
                .attr("padding", "SAME")
                .run(inputs)
        });
    }
}

#[test]
fn indices_of_maxima_take_no_notice_of_a_depth_window() {
    let x = floats([1, 1, 1, 2], [4, 9]);
    let run = |size: [i32; 4]| {
        let pool = pairs("MaxPoolWithArgmax").attr("ksize", size).attr("strides", [1, 1, 1, 2]);
        pool.run_all([x.clone()]).map_err(|error| error.code())
    };
    assert_eq!(run([1, 1, 1, 2]), Ok(vec![x.clone(), tensor([1, 1, 1, 2], [0i64, 1])]));
    assert_eq!(run([1, -1, 1, 1]), Err(InvalidArgument));
}
