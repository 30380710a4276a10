use ff_framework::testing::tensor;
use ff_tensor::Tensor;
use weezl::BitOrder;
use weezl::encode::Encoder;

use crate::decode::tests::{assert_damage_gets_a_result_or_an_error, assert_refused, decode};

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
    let cases: [Case; 13] = [
        ("no trailer", &[first, second], both),
        ("a zero before the trailer", &[first, second, b"\0;"], both),
        ("a zero between frames", &[first, b"\0", second, b";"], one),
        ("an unknown extension", &[b"!\x2a\x02hi\x01!\0", first, b";"], one),
        ("an empty comment", &[b"!\xfe\0", first, b";"], one),
        ("half an extension", &[first, &CONTROL[..4]], one),
        ("half a descriptor", &[first, &second[..5]], one),
        ("transparency", &[first, CONTROL, second, b";"], &[[11, 12], [13, 12]]),
        ("a long control extension", &[first, b"!\xf9\x05\x01\0\0\x01\0\0", second, b";"], both),
        ("no terminator", &[first, CONTROL, &second[..second.len() - 1]], both),
        ("half a sub-block", &[first, &second[..13]], &[[11, 12], [10, 10]]),
        ("too few pixels", &[&frame(2, 0, &[3]), second, b";"], &[[13, 10]]),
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
fn bad_files_are_refused() {
    let frame = &frame(2, 0, &[1, 2]);
    assert_refused(&START[..20], "header is cut short");
    assert_refused(&[START, b";"].concat(), "before its first frame");
    assert_refused(&[&START[..10], b"\0\0\0", frame].concat(), "not in a palette of 0");
    assert_refused(&[START, b",\0\0\0\0\xff\xff\xff\xff\0\x02"].concat(), "claims");
    assert_damage_gets_a_result_or_an_error(&[START, frame, CONTROL, frame, b";"].concat());
}
