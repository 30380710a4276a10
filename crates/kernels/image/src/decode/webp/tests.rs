use ff_framework::testing::{OpTester, tensor};
use image_webp::{ColorType, WebPEncoder};

use crate::decode::tests::{
    assert_damage_gets_a_result_or_an_error, assert_refused, contents, decode,
};

const RED: [u8; 4] = [200, 40, 10, 128];
const BLUE: [u8; 4] = [20, 90, 220, 100];
const FAINT: [u8; 4] = [30, 80, 200, 7];

/// Two by two pixels with alpha, from libwebp.
const LOSSY: &[u8] = b"\
    RIFF\x60\0\0\0WEBPVP\x38X\x0a\0\0\0\x10\0\0\0\x01\0\0\x01\0\0ALPH\x05\0\0\0\0\xff\x80\0\x07\
    \0VP\x38\x20\x34\0\0\0P\x02\0\x9d\x01\x2a\x02\0\x02\0\x01\x40\x26\x25\xa0\x02t\xba\x01\xf8\0\
    \x03\x32\x1ev\x9c\0\0\xfe\xf4Io\xe3\x7f\xf3\x04\xaf\xc8\x37j\x1f\xfd\xc1\xc7\xb0q\xec\x1c\
    \x7e\xe9\x80\0";

fn chunk(name: &[u8], data: &[u8]) -> Vec<u8> {
    [name, &(data.len() as u32).to_le_bytes(), data, &[0][..data.len() % 2]].concat()
}

/// One row.
fn lossless(pixels: &[[u8; 4]]) -> Vec<u8> {
    let mut file = Vec::new();
    let encoder = WebPEncoder::new(&mut file);
    encoder.encode(pixels.as_flattened(), pixels.len() as u32, 1, ColorType::Rgba8).unwrap();
    file
}

fn extended(flags: u8, [width, height]: [u32; 2], chunks: &[u8]) -> Vec<u8> {
    let [width, height] = [width - 1, height - 1].map(u32::to_le_bytes);
    let canvas = chunk(b"VP8X", &[&[flags, 0, 0, 0], &width[..3], &height[..3]].concat());
    chunk(b"RIFF", &[b"WEBP", &canvas[..], chunks].concat())
}

/// Flag 1 disposes of it, and flag 2 turns blending off.
fn frame(left: u8, flags: u8, pixels: &[[u8; 4]]) -> Vec<u8> {
    let mut fields = [0; 16];
    fields[0] = left / 2;
    fields[6] = pixels.len() as u8 - 1;
    fields[15] = flags;
    chunk(b"ANMF", &[&fields, &lossless(pixels)[12..]].concat())
}

fn animation(size: [u32; 2], frames: &[Vec<u8>]) -> Vec<u8> {
    extended(0x12, size, &[chunk(b"ANIM", &[0xff; 6]), frames.concat()].concat())
}

#[test]
fn a_still_image_is_one_frame() {
    let file = lossless(&[RED, BLUE]);
    let rgba = [RED, BLUE].concat();
    let lossy = [199u8, 52, 19, 255, 199, 52, 19, 128, 190, 42, 10, 0, 190, 42, 10, 7];
    let opaque = chunk(b"RIFF", &[b"WEBP", &LOSSY[44..]].concat());
    let filled = [[199u8, 52, 19, 255], [190, 42, 10, 255]].map(|row| [row; 2]).concat().concat();
    let stripped = extended(0x2c, [2, 1], &[&chunk(b"abcd", b"odd"), &file[12..]].concat());
    let cases = [
        ("lossless", "DecodeImage", &file[..], 0, tensor([1, 1, 2, 4], rgba.clone())),
        ("lossy", "DecodeWebP", LOSSY, 0, tensor([1, 2, 2, 4], lossy)),
        ("alpha dropped", "DecodeJpeg", &file, 3, tensor([1, 2, 3], [200u8, 40, 10, 20, 90, 220])),
        ("alpha added", "DecodeWebP", &opaque, 4, tensor([1, 2, 2, 4], filled)),
        ("flags of missing metadata", "DecodeWebP", &stripped, 0, tensor([1, 1, 2, 4], rgba)),
    ];
    for (name, op, file, channels, want) in cases {
        assert_eq!(decode(op, file, channels), Ok(want), "{name}");
    }
    assert_eq!(decode("DecodeWebP", &opaque, 0).unwrap().shape(), [1, 2, 2, 3]);
}

#[test]
fn frames_are_blended_and_disposed_of() {
    let frames = [
        frame(0, 0, &[RED, [1, 2, 3, 0], RED]),
        frame(0, 1, &[BLUE; 2]),
        frame(0, 0, &[FAINT; 3]),
        frame(2, 2, &[BLUE]),
    ];
    let file = animation([3, 1], &frames);
    let want = [
        [RED, [1, 2, 3, 0], RED],
        [[98, 68, 127, 178], [19, 89, 219, 100], RED],
        [FAINT, FAINT, [190, 42, 20, 131]],
        [FAINT, FAINT, BLUE],
    ];
    assert_eq!(decode("DecodeWebP", &file, 0), Ok(tensor([4, 1, 3, 4], want.concat().concat())));
    let tester = OpTester::new(crate::KERNELS);
    let first = tester.op("DecodeImage").attr("expand_animations", false).run(contents(&file));
    assert_eq!(first, Ok(tensor([1, 3, 4], want[0].concat())));
}

#[test]
fn bad_files_are_refused() {
    let frames = [frame(2, 0, &[RED])];
    assert_refused(&LOSSY[..LOSSY.len() - 4], "cut short");
    assert_refused(&extended(0, [5, 5], &lossless(&[RED])[12..]), "not the size of its canvas");
    assert_refused(&animation([2, 1], &frames), "frame 0 is not inside");
    assert_refused(&animation([1 << 24; 2], &frames), "claims");
    assert_refused(&animation([3, 1], &[]), "0 frames");
    assert_damage_gets_a_result_or_an_error(LOSSY, 0);
    assert_damage_gets_a_result_or_an_error(&animation([3, 1], &frames), 0);
}
