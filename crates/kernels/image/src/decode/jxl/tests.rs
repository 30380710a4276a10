use ff_framework::testing::tensor;
use ff_tensor::Code;

use crate::decode::tests::{assert_damage_gets_a_result_or_an_error, assert_refused, decode};

// Each is two by two pixels, from libjxl.
const RGBA: &[u8] = b"\
    \xff\x0a\x08\x10\xb0\x12\x08\x10\x10\0\x90\0K\x18\x8b\x15R\x5c\xf7\x1b\x8bb\x9b\xa6\xe4H\x21\
    \xc7\x05\x84\0P\xe5B\x19\x2e\x98K\xdb\xe0\xab\x37\x7e\x83\xe6\x83\x0c\x84";
const GREY_IN_A_CONTAINER: &[u8] = b"\
    \0\0\0\x0cJXL\x20\x0d\x0a\x87\x0a\0\0\0\x14ftypjxl\x20\0\0\0\0jxl\x20\0\0\0\x33jxlc\xff\x0a\
    \x08\x10\xb0\x28n\x04\x08\x10\x10\0t\0K\x18\x8b\x15R\x5c\xd2mLD\xbf\x10\xbf\x5b\xf4\xba\xc0\
    \x01\0\x02\x60\x34\x8b\x1f\x2e\x1f\x36\xa0\x08";
const LOSSY: &[u8] = b"\
    \xff\x0a\x08\x90\x01\0\x13\x88\x02\0X\x01\xb5\x9f\x20\0\0\x15\x2a\xa3\x8c\x1b\xbc\x9c\xeb\
    \xf9\xf2C\x87\xc5\xb4\x8d\xeb\x0cm\xb5ma\x09c\xb3\xbd\x30HH\x8a\x8b\x7b\x8c\x99\x36\xc7y\xf4\
    \x35\x07mcR\x1f\xcaJ\x12\xc7\x04\xeb\xf0\xa5\x1a\x37\xdc\xd7\xed\x1d\x32q\x16d\x80\xce\xb3\
    \xf6\xb6\x9a\x2adC\x0d\x10\xff\xed\xf4\x15\x11\x98\x13\x02\x18";

#[test]
fn lossless_files_give_their_channels_or_those_asked_for() {
    let rgba = [[200u8, 40, 10, 255], [190, 60, 20, 128], [20, 90, 220, 0], [30, 80, 200, 7]];
    let rgb = rgba.map(|[red, green, blue, _]| [red, green, blue]);
    let grey = [84u8, 94, 84, 79];
    let cases = [
        (RGBA, 0, tensor([2, 2, 4], rgba.concat())),
        (RGBA, 3, tensor([2, 2, 3], rgb.concat())),
        (GREY_IN_A_CONTAINER, 0, tensor([2, 2, 2], [84u8, 255, 94, 128, 84, 0, 79, 7])),
        (GREY_IN_A_CONTAINER, 1, tensor([2, 2, 1], grey)),
        (GREY_IN_A_CONTAINER, 3, tensor([2, 2, 3], grey.map(|grey| [grey; 3]).concat())),
    ];
    for (file, channels, want) in cases {
        for op in ["DecodeJxl", "DecodeImage"] {
            assert_eq!(decode(op, file, channels).unwrap(), want, "{op} with {channels} channels");
        }
    }
}

#[test]
fn a_lossy_file_is_within_a_level_of_libjxl() {
    let want = [198, 66, 62, 255, 190, 56, 34, 255, 0, 90, 217, 255, 0, 81, 202, 255];
    let image = decode("DecodeJxl", LOSSY, 4).unwrap();
    assert_eq!(image.shape(), [2, 2, 4]);
    let got = image.data::<u8>().unwrap();
    assert!(got.iter().zip(want).all(|(got, want)| got.abs_diff(want) <= 1), "{got:?}");
}

#[test]
fn bad_files_are_refused() {
    assert_refused(&LOSSY[..LOSSY.len() - 4], "cut short");
    // A square of side 2^30, with default metadata.
    assert_refused(b"\xff\x0a\xfe\xff\xff\xff\x33\0\0\0\0", "too large");
    assert_eq!(decode("DecodeJxl", RGBA, 1).unwrap_err().code(), Code::InvalidArgument);
    assert_damage_gets_a_result_or_an_error(RGBA, 0);
    assert_damage_gets_a_result_or_an_error(LOSSY, 0);
}
