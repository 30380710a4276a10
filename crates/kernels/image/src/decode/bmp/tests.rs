use ff_framework::testing::tensor;

use crate::decode::tests::{assert_damage_gets_a_result_or_an_error, assert_refused, decode};

const RED: [u8; 3] = [255, 0, 0];
const BLUE: [u8; 3] = [0, 0, 255];
/// Blue and red.
const PALETTE: &[u8] = b"\xff\0\0\0\0\0\xff\0";

fn file(header: &[u8], table: &[u8], pixels: &[u8]) -> Vec<u8> {
    let start = (14 + header.len() + table.len()) as u32;
    [b"BM\0\0\0\0\0\0\0\0", &start.to_le_bytes()[..], header, table, pixels].concat()
}

/// A header of `size` bytes, for three pixels in each row.
fn header(size: u32, height: u32, bits: u32, compression: u32, masks: &[u32]) -> Vec<u8> {
    let fields = [&[size, 3, height, bits << 16 | 1, compression, 0, 0, 0, 0, 0], masks].concat();
    let mut header: Vec<_> = fields.into_iter().flat_map(u32::to_le_bytes).collect();
    header.resize(size as usize + if size == 40 { 4 * masks.len() } else { 0 }, 0);
    header
}

fn row(bits: u32, compression: u32, table: &[u8], pixels: &[u8]) -> Vec<u8> {
    file(&header(40, 1, bits, compression, &[]), table, pixels)
}

fn masked(size: u32, bits: u32, masks: &[u32], pixels: &[u8]) -> Vec<u8> {
    file(&header(size, 1, bits, 3, masks), &[], pixels)
}

#[test]
fn each_layout_gives_its_colours() {
    let bgr = b"\0\0\xff\xff\0\0\0\0\xff\0\0\0\0\0";
    let core = b"\x0c\0\0\0\x03\0\x01\0\x01\0\x04\0";
    let cases = [
        ("1 bit", row(1, 0, PALETTE, b"\xa0\0\0\0")),
        ("2 bits", row(2, 0, PALETTE, b"\x44\0\0\0")),
        ("4 bits", row(4, 0, PALETTE, b"\x10\x10\0\0")),
        ("8 bits and padding", row(8, 0, PALETTE, b"\x01\0\x01\0\0\0")),
        ("an offset without the palette", row(1, 0, &[], &[PALETTE, b"\xa0\0\0\0"].concat())),
        ("runs of 4 bits", row(4, 2, PALETTE, b"\x03\x10\0\x01")),
        ("literals of 8 bits", row(8, 1, PALETTE, b"\0\x03\x01\0\x01\0\0\x01")),
        ("16 bits", row(16, 0, &[], b"\0\x7c\x1f\0\0\x7c\0\0")),
        ("5, 6 and 5 bits", masked(40, 16, &[0xf800, 0x7e0, 0x1f], b"\0\xf8\x1f\0\0\xf8\0\0")),
        ("24 bits and padding", row(24, 0, &[], bgr)),
        ("an unpadded last row", row(24, 0, &[], &bgr[..9])),
        ("OS/2 1.x", file(core, b"\xff\0\0\0\0\xff", b"\x10\x10\0\0")),
        ("OS/2 2.x", file(&header(16, 1, 1, 0, &[]), PALETTE, b"\xa0\0\0\0")),
        ("version 5", file(&header(124, 1, 1, 0, &[]), PALETTE, b"\xa0\0\0\0")),
    ];
    for (name, file) in cases {
        let want = tensor([1, 3, 3], [RED, BLUE, RED].concat());
        assert_eq!(decode("DecodeBmp", &file, 0), Ok(want), "{name}");
        // Past the sizes, since runs of millions of pixels take seconds unoptimised.
        assert_damage_gets_a_result_or_an_error(&file, 26);
    }
}

#[test]
fn masks_give_alpha() {
    let file = masked(108, 16, &[0xf00, 0xf0, 0xf, 0xf000], b"\x23\x41\xff\x0f\0\xf0\0\0");
    let want = [17u8, 34, 51, 68, 255, 255, 255, 0, 0, 0, 0, 255];
    assert_eq!(decode("DecodeBmp", &file, 0), Ok(tensor([1, 3, 4], want)));
}

#[test]
fn runs_skip_and_overflow() {
    // From the bottom: a run of five, a jump of one row and two columns, and a run of one.
    let runs = b"\x05\x01\0\0\0\x02\x02\x01\x01\x01\0\0\0\x01";
    let file = file(&header(40, 3, 8, 1, &[]), PALETTE, runs);
    let want = [[BLUE, BLUE, RED], [BLUE; 3], [RED; 3]].concat().concat();
    assert_eq!(decode("DecodeBmp", &file, 0), Ok(tensor([3, 3, 3], want)));
}

#[test]
fn files_that_tensorflow_reads_keep_its_pixels() {
    let indices = row(8, 0, PALETTE, b"\x01\0\x01\0");
    assert_eq!(decode("DecodeBmp", &indices, 0), Ok(tensor([1, 3, 1], [1u8, 0, 1])));
    let rgba = masked(40, 32, &[0xff, 0xff00, 0xff_0000], &[1, 2, 3, 4].repeat(3));
    assert_eq!(decode("DecodeBmp", &rgba, 0), Ok(tensor([1, 3, 4], [3u8, 2, 1, 4].repeat(3))));
    let padded_greys = row(8, 0, &[0, 0, 0, 0, 9, 9, 9, 0], b"\x01\0\x01\0\0\0");
    assert_eq!(decode("DecodeBmp", &padded_greys, 0), Ok(tensor([1, 3, 1], [9u8, 0, 9])));
}

#[test]
fn bad_files_are_refused() {
    assert_refused(&row(24, 0, &[], &[0; 8]), "9 bytes of pixels, but there are 8");
    assert_refused(&row(8, 1, PALETTE, b"\x01\x01"), "runs are cut short");
    assert_refused(&row(4, 0, &[], &[0; 4]), "palette is missing");
    assert_refused(&row(16, 3, &[], &[0; 8]), "masks are missing");
    assert_refused(&row(0, 4, &[], &[0; 8]), "compression 4");
    assert_refused(&file(&header(200, 1, 1, 0, &[]), PALETTE, &[0; 4]), "200 bytes");
    assert_refused(&file(&header(40, 1 << 30, 8, 1, &[]), PALETTE, b"\0\x01"), "claims");
}
