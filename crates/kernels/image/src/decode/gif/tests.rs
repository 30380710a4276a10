use ff_framework::testing::{OpTester, tensor};
use ff_tensor::Tensor;
use weezl::BitOrder;
use weezl::encode::Encoder;

use crate::decode::tests::{
    assert_damage_gets_a_result_or_an_error, assert_refused, contents, decode,
};

/// A screen with four greys: 10, 11, 12 and 13.
const START: &[u8] = b"GIF89a\x01\0\x01\0\x81\0\0\x0a\x0a\x0a\x0b\x0b\x0b\x0c\x0c\x0c\x0d\x0d\x0d";
/// Makes index 1 transparent.
const CONTROL: &[u8] = b"!\xf9\x04\x01\0\0\x01\0";

/// A frame one pixel wide.
fn frame(height: u8, flags: u8, indices: &[u8]) -> Vec<u8> {
    let codes = Encoder::new(BitOrder::Lsb, 2).encode(indices).unwrap();
    [&[b',', 0, 0, 0, 0, 1, 0, height, 0, flags, 2, codes.len() as u8], &codes[..], &[0]].concat()
}

fn greys<const HEIGHT: usize>(frames: &[[u8; HEIGHT]]) -> Tensor {
    let samples = frames.as_flattened().iter().flat_map(|&grey| [grey; 3]);
    tensor([frames.len(), HEIGHT, 1, 3], samples.collect::<Vec<_>>())
}

#[test]
fn a_fault_keeps_the_frames_before_it() {
    let first = &frame(2, 0, &[1, 2]);
    let second = &frame(2, 0, &[3, 1]);
    let (one, both) = (&[[11, 12]][..], &[[11, 12], [13, 11]][..]);
    type Case<'a> = (&'a str, &'a [&'a [u8]], &'a [[u8; 2]]);
    let cases: [Case; 15] = [
        ("no trailer", &[first, second], both),
        ("a zero before the trailer", &[first, second, b"\0;"], both),
        ("a zero between frames", &[first, b"\0", second, b";"], one),
        ("an unknown extension", &[b"!\x2a\x02hi\x01!\0", first, b";"], one),
        ("an empty comment", &[b"!\xfe\0", first, b";"], one),
        ("half an extension", &[first, &CONTROL[..4]], one),
        ("half a descriptor", &[first, &second[..5]], one),
        ("transparency", &[first, CONTROL, second, b";"], &[[11, 12], [13, 12]]),
        ("a long control extension", &[first, b"!\xf9\x05\x01\0\0\x01\0\0", second, b";"], both),
        ("a late empty comment", &[first, b"!\xfe\0", second, b";"], one),
        ("no terminator", &[first, &second[..second.len() - 1]], one),
        ("half a sub-block", &[first, &second[..13]], one),
        ("an empty frame", &[first, &frame(0, 0, &[]), second, b";"], one),
        ("too few pixels", &[first, &frame(3, 0, &[3]), second, b";"], one),
        ("too many pixels", &[&frame(2, 0, &[1, 2, 3, 3]), second, b";"], both),
    ];
    for (name, blocks, want) in cases {
        let file = [START, &blocks.concat()].concat();
        assert_eq!(decode("DecodeImage", &file, 0), Ok(greys(want)), "{name}");
    }
}

#[test]
fn interlaced_rows_are_put_in_order_in_any_version() {
    let file = [b"GIF88z", &START[6..], &frame(5, 0x40, &[0, 1, 2, 3, 0])].concat();
    assert_eq!(decode("DecodeImage", &file, 0), Ok(greys(&[[10, 13, 12, 10, 11]])));
}

#[test]
fn the_first_frame_alone_has_the_canvas_of_all_sound_frames() {
    let frames = [frame(1, 0, &[1]), frame(2, 0, &[2, 2]), frame(3, 0, &[3])];
    let file = [START, &frames.concat()].concat();
    let tester = OpTester::new(crate::KERNELS);
    let first = tester.op("DecodeImage").attr("expand_animations", false).run(contents(&file));
    assert_eq!(first, Ok(tensor([2, 1, 3], [11u8, 11, 11, 0, 0, 0])));
}

#[test]
fn an_undefined_code_repeats_the_last_string() {
    // The codes of 3 bits are 4 (clear), 1, 7 (undefined) and then, of 4 bits, 3.
    let file = [START, b",\0\0\0\0\x01\0\x04\0\0\x02\x02\xcc\x07\0;"].concat();
    assert_eq!(decode("DecodeImage", &file, 0), Ok(greys(&[[11, 11, 12, 13]])));
}

#[test]
fn codes_of_every_width_are_followed() {
    let indices: Vec<u8> = (0..60_000u32).map(|i| (i * i / 977 % 4) as u8).collect();
    for code_size in [2, 8] {
        let codes = Encoder::new(BitOrder::Lsb, code_size).encode(&indices).unwrap();
        let got = super::lzw::decompress(codes.into_iter(), code_size, indices.len());
        assert_eq!(got.unwrap().as_ref(), Some(&indices), "{code_size} bits");
    }
}

#[test]
fn bad_files_are_refused() {
    let frame = &frame(2, 0, &[1, 2]);
    assert_refused(&START[..20], "header is cut short");
    assert_refused(&[START, &frame[..13]].concat(), "first frame is missing or damaged");
    assert_refused(&[&START[..10], b"\0\0\0", frame].concat(), "not in a palette of 0");
    assert_refused(&[START, b",\0\0\0\0\xff\xff\xff\xff\0\x02\0"].concat(), "claims");
    assert_damage_gets_a_result_or_an_error(&[START, frame, CONTROL, frame, b";"].concat(), 0);
}
