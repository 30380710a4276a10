//! Images and sounds as inputs.

use ferroflow::{Context, Handle, Tensor};
use serde_json::json;

use crate::{Scratch, shaped_echo};

fn encode(op: &str, inputs: &[Tensor]) -> Vec<u8> {
    let inputs: Vec<_> = inputs.iter().cloned().map(Handle::from).collect();
    let file = Context::new().unwrap().apply(op, &inputs.iter().collect::<Vec<_>>());
    file.and_then(|file| file.to_tensor()?.to_scalar()).unwrap()
}

/// Two pixels in a row.
pub fn png() -> Vec<u8> {
    encode("EncodePng", &[Tensor::new(&[1, 2, 3], &[0u8, 51, 255, 204, 51, 1]).unwrap()])
}

/// One red pixel, in a format that the op does not give as grey.
const GIF: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\xff\0\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0;";

/// Three samples of two channels.
fn wav() -> Vec<u8> {
    let audio = Tensor::new(&[3, 2], &[0.5f32, -0.5, 0.25, -0.25, -1., 0.]).unwrap();
    encode("EncodeWav", &[audio, Tensor::scalar(8000).unwrap()])
}

fn taking(dtype: &str, shape: &[i64]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("g.pbtxt", shaped_echo(dtype, shape));
    scratch.write("png", png()).write("gif", GIF).write("wav", wav()).write("cut", &png()[..30]);
    scratch
}

#[test]
fn files_are_made_to_suit_the_input() {
    let cases: [(_, &[i64], _, &[usize], &[f64]); 17] = [
        ("UINT8", &[1, -1, -1, 3], "png", &[1, 1, 2, 3], &[0., 51., 255., 204., 51., 1.]),
        ("UINT8", &[-1, 3, 1, 2], "png", &[1, 3, 1, 2], &[0., 204., 51., 51., 255., 1.]),
        ("UINT8", &[1, 1, 4], "png", &[1, 1, 4], &[102., 51., 128., 255.]),
        ("INT8", &[1, 1, 3], "png --range -128,127", &[1, 1, 3], &[-26., -77., 0.]),
        ("FLOAT", &[1, 1, 3], "png --range 0,255", &[1, 1, 3], &[102., 51., 128.]),
        ("FLOAT", &[-1, -1, 3], "png --range 0,1 --shape 1,1,3", &[1, 1, 3], &[0.4, 0.2, 0.50196]),
        ("DOUBLE", &[1, 1, 3], "png --range -1,1", &[1, 1, 3], &[-0.2, -0.6, 0.00392]),
        ("FLOAT", &[1, 1, 3], "gif --range torch", &[1, 1, 3], &[2.24891, -2.03571, -1.80444]),
        ("FLOAT", &[1, 1, 3], "gif --range caffe", &[1, 1, 3], &[-103.939, -116.779, 131.32]),
        ("UINT8", &[-1, 2, 2], "gif", &[1, 2, 2], &[76.; 4]),
        ("UINT8", &[-1, 1, 1, 1], "gif", &[1, 1, 1, 1], &[76.]),
        ("FLOAT", &[-1], "wav", &[3], &[0.5, 0.25, -1.]),
        ("FLOAT", &[2], "wav", &[2], &[0.5, 0.25]),
        ("FLOAT", &[-1, -1], "wav", &[1, 3], &[0.5, 0.25, -1.]),
        ("FLOAT", &[-1, 4, 1], "wav", &[1, 4, 1], &[0.5, 0.25, -1., 0.]),
        ("FLOAT", &[1, 2, -1], "wav", &[1, 2, 3], &[0.5, 0.25, -1., -0.5, -0.25, 0.]),
        ("INT16", &[1, 2], "wav", &[1, 2], &[16384., -16384.]),
    ];
    for (dtype, shape, input, want_shape, want) in cases {
        let (got_shape, got) =
            taking(&format!("DT_{dtype}"), shape).output(&format!("run g.pbtxt -i {input}"));
        assert_eq!(got_shape, json!(want_shape), "{input} {shape:?}");
        let is_close = |(at, want): (usize, &f64)| (got[at].as_f64().unwrap() - want).abs() < 1e-4;
        assert!(want.iter().enumerate().all(is_close), "{input} {shape:?}: {got}");
    }
}

#[test]
fn what_was_done_is_reported() {
    let cases: [(&[i64], _, _); 2] = [
        (
            &[-1, 8, 6, 3],
            "png --range -1,1",
            "an image of 2x1, resized to 6x8, with values from -1 to 1",
        ),
        (&[-1, 100], "wav", "3 samples at 8000 Hz, padded to 100, as 1 channel instead of 2"),
    ];
    for (shape, input, note) in cases {
        let printed = taking("DT_FLOAT", shape).succeeds(&format!("run g.pbtxt -i {input}"));
        assert_eq!(printed.lines().next().unwrap(), format!("(input x: {note})"));
    }
}

#[test]
fn what_is_unknown_is_not_guessed() {
    let cases: [(_, &[i64], _, _); 9] = [
        ("DT_FLOAT", &[-1, 8, 8, 3], "png", "--range 0,1 (most of TF Hub), --range -1,1"),
        ("DT_UINT8", &[-1, 8, 8, 3], "png --range 0,1", "leave out --range"),
        ("DT_FLOAT", &[-1, 8, 8, 1], "png --range torch", "ranges for 3 channels"),
        ("DT_FLOAT", &[-1, 784], "png --range 0,1", "the model takes the shape [?,784]"),
        ("DT_UINT8", &[4, 8, 8, 3], "png", "the model takes [4,8,8,3]"),
        ("DT_UINT8", &[1, -1, -1, 3], "png --shape 1,9999999999,1,3", "9999999999"),
        ("DT_UINT8", &[1, 8, 8, 3], "cut", "input 'x': cut: "),
        ("DT_FLOAT", &[-1, 187, 96], "wav", "it is a sound, but"),
        ("DT_INT64", &[-1], "wav", "floats or int16"),
    ];
    for (dtype, shape, input, fragment) in cases {
        taking(dtype, shape).fails(&format!("run g.pbtxt -i {input}"), fragment);
    }
}
