use ff_framework::testing::{OpTester, scalar, tensor};
use ff_tensor::{Code, DType, Result, TString, Tensor};

/// Two rows of one pixel.
const RGB: [u8; 6] = [255, 0, 0, 10, 20, 30];

fn png(height: u32, pixels: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 1, height);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header().unwrap();
    if !pixels.is_empty() {
        writer.write_image_data(pixels).unwrap();
    }
    drop(writer);
    file
}

/// One white pixel.
fn one_bit_png() -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 1, 1);
    encoder.set_depth(png::BitDepth::One);
    encoder.write_header().unwrap().write_image_data(&[0x80]).unwrap();
    file
}

fn bmp(height: i32) -> Vec<u8> {
    let fields = [0, 0, 54, 40, 1, height, 24 << 16 | 1, 0, 0, 0, 0, 0, 0].map(i32::to_le_bytes);
    [b"BM", fields.as_flattened(), &[30, 20, 10, 0, 0, 0, 255, 0]].concat()
}

/// `RGB`, and then a frame that repaints the lower pixel.
fn gif() -> Vec<u8> {
    let mut encoder = gif::Encoder::new(Vec::new(), 1, 2, &RGB).unwrap();
    for (top, indices) in [(0, vec![0, 1]), (1, vec![0])] {
        let frame = gif::Frame {
            top,
            width: 1,
            height: 2 - top,
            buffer: indices.into(),
            ..Default::default()
        };
        encoder.write_frame(&frame).unwrap();
    }
    encoder.into_inner().unwrap()
}

fn grey_jpeg() -> Vec<u8> {
    let image = tensor([8, 16, 3], [100u8; 384]);
    let file =
        OpTester::new(crate::KERNELS).op("EncodeJpeg").attr("quality", 100).run([image]).unwrap();
    file.item::<TString>().unwrap().to_vec()
}

pub fn contents(file: &[u8]) -> [Tensor; 1] {
    [scalar(TString::new(file).unwrap())]
}

pub fn decode(op: &str, file: &[u8], channels: i64) -> Result<Tensor> {
    OpTester::new(crate::KERNELS).op(op).attr("channels", channels).run(contents(file))
}

#[track_caller]
pub fn assert_refused(file: &[u8], cause: &str) {
    let error = decode("DecodeImage", file, 0).unwrap_err();
    assert!(error.code() == Code::InvalidArgument && error.message().contains(cause), "{error}");
}

/// Changes each byte after `from` in turn, and cuts the file there.
pub fn assert_damage_gets_a_result_or_an_error(file: &[u8], from: usize) {
    for at in from..file.len() {
        for byte in [0, file[at] ^ 1] {
            let spoiled = [&file[..at], &[byte], &file[at + 1..]].concat();
            for file in [&spoiled[..], &file[..at]] {
                if let Err(error) = decode("DecodeImage", file, 0) {
                    assert_eq!(error.code(), Code::InvalidArgument, "byte {at}: {error}");
                }
            }
        }
    }
}

#[test]
fn each_format_decodes() {
    let cases = [
        ("DecodeImage", png(2, &RGB), 0, tensor([2, 1, 3], RGB)),
        ("DecodeJpeg", png(2, &RGB), 1, tensor([2, 1, 1], [76u8, 18])),
        ("DecodePng", png(2, &RGB), 4, tensor([2, 1, 4], [255u8, 0, 0, 255, 10, 20, 30, 255])),
        ("DecodePng", one_bit_png(), 4, tensor([1, 1, 4], [255u8, 255, 255, 1])),
        ("DecodeBmp", bmp(2), 0, tensor([2, 1, 3], RGB)),
        ("DecodeImage", bmp(-2), 4, tensor([2, 1, 4], [10u8, 20, 30, 255, 255, 0, 0, 255])),
        ("DecodeImage", gif(), 0, tensor([2, 2, 1, 3], [RGB, [255, 0, 0, 255, 0, 0]].concat())),
        ("DecodeImage", grey_jpeg(), 0, tensor([8, 16, 3], [100u8; 384])),
        ("DecodeJpeg", grey_jpeg(), 1, tensor([8, 16, 1], [100u8; 128])),
    ];
    for (op, file, channels, want) in cases {
        assert_eq!(decode(op, &file, channels), Ok(want), "{op} with {channels} channels");
    }
}

#[test]
fn attributes_change_depth_size_and_rank() {
    let tester = OpTester::new(crate::KERNELS);
    let deep = |file: &[u8]| tester.op("DecodeImage").attr("dtype", DType::U16).run(contents(file));
    assert_eq!(
        deep(&png(2, &RGB)),
        Ok(tensor([2, 1, 3], RGB.map(|sample| u16::from(sample) * 257)))
    );
    assert_eq!(deep(&bmp(2)), Ok(tensor([2, 1, 3], RGB.map(|sample| u16::from(sample) * 256))));
    let small = tester.op("DecodeJpeg").attr("ratio", 8).run(contents(&grey_jpeg()));
    assert_eq!(small, Ok(tensor([1, 2, 3], [100u8; 6])));
    let still = tester.op("DecodeImage").attr("expand_animations", false).run(contents(&gif()));
    assert_eq!(still, Ok(tensor([2, 1, 3], RGB)));
    assert_eq!(tester.op("DecodeGif").run(contents(&png(2, &RGB))), Ok(tensor([1, 2, 1, 3], RGB)));
}

#[test]
fn bad_files_are_refused() {
    let cases = [
        ("DecodeImage", Vec::new(), "empty"),
        ("DecodeImage", b"text".to_vec(), "Unknown image file format"),
        ("DecodeImage", png(1 << 29, &[]), "claims"),
        ("DecodeImage", bmp(i32::MIN), "claims"),
        ("DecodeJpeg", grey_jpeg()[..grey_jpeg().len() - 4].to_vec(), "Invalid JPEG data"),
        ("DecodePng", bmp(2), "BMP"),
        ("DecodePng", gif(), "2 frames"),
    ];
    for (op, file, fragment) in cases {
        let error = decode(op, &file, 0).unwrap_err();
        assert!(
            error.code() == Code::InvalidArgument && error.message().contains(fragment),
            "{error}"
        );
    }
    for file in [png(2, &RGB), bmp(2), gif(), grey_jpeg()] {
        assert_eq!(
            decode("DecodeImage", &file[..file.len() / 2], 0).unwrap_err().code(),
            Code::InvalidArgument
        );
    }
}

#[test]
fn an_animation_may_have_more_pixels_than_one_image() {
    assert!(super::check_size(342, 680, 1300).is_ok());
    assert!(super::check_size(1, 342 * 680, 1300).is_err());
    assert!(super::check_size(3, 1 << 14, 1 << 14).is_err());
}
