use ff_framework::testing::{tensor, vector};
use ff_tensor::DType::*;

use super::{INVALID, UNIMPLEMENTED, check_in, counting, floats, op};

#[test]
fn max_pool_of_channel_vectors() {
    let pool = |shape: [usize; 5]| {
        let node = op("MaxPool").attr("data_format", "NCHW_VECT_C").attr("padding", "VALID");
        node.attr("ksize", [1, 1, 2, 1]).attr("strides", [1; 4]).run([counting(shape)])
    };
    assert_eq!(pool([1, 2, 2, 1, 4]), Ok(floats([1, 2, 1, 1, 4], [5, 6, 7, 8, 13, 14, 15, 16])));
    assert_eq!(pool([1, 2, 2, 1, 3]).map_err(|error| error.code()), INVALID);
}

#[test]
fn max_pool() {
    let image = [1, 3, 3, 1];
    let pixel = [1, 1, 1, 4];
    let square = [1, 2, 2, 1];
    let cases = [
        ("valid", image, square, [1; 4], "VALID", Ok(floats([1, 2, 2, 1], [5, 6, 8, 9]))),
        ("same", image, square, square, "SAME", Ok(floats([1, 2, 2, 1], [5, 6, 8, 9]))),
        (
            "many channels",
            [1, 1, 2, 40],
            square,
            square,
            "SAME",
            Ok(floats([1, 1, 1, 40], Vec::from_iter(41..=80))),
        ),
        (
            "huge window",
            image,
            [1, i32::MAX, i32::MAX, 1],
            [1, 3, 3, 1],
            "SAME",
            Ok(floats([1; 4], [9])),
        ),
        ("depth", pixel, [1, 1, 1, 2], [1, 1, 1, 2], "VALID", Ok(floats([1, 1, 1, 2], [2, 4]))),
        ("uneven depth", pixel, [1, 1, 1, 3], [1, 1, 1, 3], "VALID", UNIMPLEMENTED),
        ("batch", image, [2, 1, 1, 1], [1; 4], "VALID", UNIMPLEMENTED),
        ("zero window", image, [1, 0, 1, 1], [1; 4], "VALID", INVALID),
    ];
    for (name, x, size, strides, padding, want) in cases {
        check_in(&[F32, F64, F16, I8, U16, I64], name, &[counting(x)], &want, |inputs| {
            op("MaxPool")
                .attr("ksize", size)
                .attr("strides", strides)
                .attr("padding", padding)
                .run(inputs)
        });
        check_in(&[F32], name, &[counting(x)], &want, |inputs| {
            op("MaxPoolV2").attr("padding", padding).run([
                inputs[0].clone(),
                vector(size),
                vector(strides),
            ])
        });
    }
}

#[test]
fn max_pool_ignores_padding_and_nan() {
    let padded = |left| {
        let op = op("MaxPool")
            .attr("ksize", [1, 1, 2, 1])
            .attr("strides", [1; 4])
            .attr("padding", "EXPLICIT");
        let got = op
            .attr("explicit_paddings", [0, 0, 0, 0, left, 0, 0, 0])
            .run([tensor([1, 1, 2, 1], [-3.0, f32::NAN])]);
        got.map_err(|error| error.code())
    };
    assert_eq!(padded(1), Ok(floats([1, 1, 2, 1], [-3, -3])));
    assert_eq!(padded(2), INVALID);
}

#[test]
fn avg_pool_does_not_count_padding() {
    let cases = [
        ("NHWC", [1, 3, 3, 1], [1, 2, 2, 1], Ok(tensor([1, 2, 2, 1], [3f32, 4.5, 7.5, 9.0]))),
        ("NCHW", [1, 2, 1, 2], [1, 1, 2, 2], Ok(tensor([1, 2, 1, 1], [1.5f32, 3.5]))),
        ("NHWC", [1, 1, 1, 2], [1, 1, 1, 2], UNIMPLEMENTED),
    ];
    for (format, x, size, want) in cases {
        check_in(&[F32, F64, F16, BF16], format, &[counting(x)], &want, |inputs| {
            op("AvgPool")
                .attr("ksize", size)
                .attr("strides", size)
                .attr("padding", "SAME")
                .attr("data_format", format)
                .run(inputs)
        });
    }
}
