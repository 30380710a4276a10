use ff_framework::testing::{OpTester, scalar, tensor};
use ff_tensor::{Code, Result, TString, Tensor};

/// 0.5 and -1 in 16 bits.
const SAMPLES: &[u8] = b"\0\x40\0\x80";

fn claiming(name: &[u8], len: u32, data: &[u8]) -> Vec<u8> {
    [name, &len.to_le_bytes(), data].concat()
}

fn chunk(name: &[u8], data: &[u8]) -> Vec<u8> {
    claiming(name, data.len() as u32, data)
}

/// One channel at 8 kHz.
fn format(tag: u16, bits: u16, extension: &[u8]) -> Vec<u8> {
    let bytes = bits.div_ceil(8);
    let fields = [tag, 1, 8000, 0, 8000 * bytes, 0, bytes, bits].map(u16::to_le_bytes);
    chunk(b"fmt ", &[fields.as_flattened(), extension].concat())
}

fn extensible(tag: u8, bits: u16) -> Vec<u8> {
    let start = [22, 0, bits as u8, 0, 4, 0, 0, 0, tag, 0];
    format(0xfffe, bits, &[&start[..], b"\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71"].concat())
}

fn wav(chunks: &[&[u8]]) -> Vec<u8> {
    chunk(b"RIFF", &[b"WAVE", &chunks.concat()[..]].concat())
}

/// Both lengths are `len`.
fn streamed(len: u32) -> Vec<u8> {
    let body = [&b"WAVE"[..], &format(1, 16, &[]), &claiming(b"data", len, SAMPLES)].concat();
    claiming(b"RIFF", len, &body)
}

fn decode(file: &[u8]) -> Result<Tensor> {
    let tester = OpTester::new(crate::KERNELS);
    let mut outputs = tester.op("DecodeWav").run_all([scalar(TString::from(file))])?;
    assert_eq!(outputs[1], scalar(8000));
    Ok(outputs.remove(0))
}

#[test]
fn a_written_file_is_read_back_in_any_shape() {
    let tester = OpTester::new(crate::KERNELS);
    let audio = tensor([2, 2], [0.5f32, -2.0, 2.0, 0.0]);
    let encoded = tester.op("EncodeWav").run([audio, scalar(8000)]).unwrap();
    let file = b"RIFF\x2c\0\0\0WAVEfmt \x10\0\0\0\x01\0\x02\0\x40\x1f\0\0\0\x7d\0\0\x04\0\x10\0\
        data\x08\0\0\0\0\x40\0\x80\xff\x7f\0\0";
    assert_eq!(encoded.item::<TString>().unwrap().as_bytes(), file);

    let most = 32767.0 / 32768.0;
    for (samples, channels, want) in [
        (-1, -1, tensor([2, 2], [0.5f32, -1.0, most, 0.0])),
        (1, 3, tensor([1, 3], [0.5f32, -1.0, -1.0])),
        (3, 1, tensor([3, 1], [0.5f32, most, 0.0])),
    ] {
        let op = tester.op("DecodeWav").attr("desired_samples", samples);
        let got = op.attr("desired_channels", channels).run_all([encoded.clone()]).unwrap();
        assert_eq!(got, [want, scalar(8000)]);
    }
}

#[test]
fn each_encoding_is_scaled_to_one() {
    let singles = [0.5f32, -1.5].map(f32::to_le_bytes);
    let doubles = [0.5f64, -1.5].map(f64::to_le_bytes);
    let scaled = |values: [f32; 2]| values.map(|value| value / 32768.0);
    let cases: [(_, _, &[u8], _); 11] = [
        ("8 bits", format(1, 8, &[]), b"\xc0\0", [0.5, -1.0]),
        ("12 bits", format(1, 12, &[]), SAMPLES, [0.5, -1.0]),
        ("24 bits", format(1, 24, &[]), b"\x80\0\0\0\0\x80", scaled([0.5, -32768.0])),
        ("32 bits", format(1, 32, &[]), b"\0\x40\0\0\0\0\0\x80", scaled([0.25, -32768.0])),
        ("singles", format(3, 32, &[0, 0]), singles.as_flattened(), [0.5, -1.5]),
        ("doubles", format(3, 64, &[]), doubles.as_flattened(), [0.5, -1.5]),
        ("A-law", format(6, 8, &[]), b"\xd5\x2a", scaled([8.0, -32256.0])),
        ("mu-law", format(7, 8, &[]), b"\xfe\0", scaled([8.0, -32124.0])),
        ("extensible", extensible(1, 16), SAMPLES, [0.5, -1.0]),
        ("extensible singles", extensible(3, 32), singles.as_flattened(), [0.5, -1.5]),
        ("a longer header", format(1, 16, &[2, 0, 0, 0]), SAMPLES, [0.5, -1.0]),
    ];
    for (name, format, data, want) in cases {
        assert_eq!(
            decode(&wav(&[&format, &chunk(b"data", data)])),
            Ok(tensor([2, 1], want)),
            "{name}"
        );
    }
}

#[test]
fn other_chunks_and_wrong_lengths_are_passed_over() {
    let format = &format(1, 16, &[]);
    let data = &chunk(b"data", SAMPLES);
    let tag = &chunk(b"LIST", b"INFOabc");
    let lengths = chunk(b"ds64", [0, 4, 2].map(u64::to_le_bytes).as_flattened());
    let long = wav(&[&lengths, format, &claiming(b"data", u32::MAX, SAMPLES), tag]);
    let cases = [
        ("a padded tag first", wav(&[tag, b"\0", format, data])),
        ("padded with a space", wav(&[format, tag, b" ", data])),
        ("not padded", wav(&[format, tag, data])),
        ("the format last", wav(&[data, format])),
        ("a tag last", wav(&[format, data, tag, b"\0"])),
        ("bytes after the end", [&wav(&[format, data])[..], b"TAG\xff\xff\xff\xff\xff\0"].concat()),
        ("half a frame more", wav(&[format, &chunk(b"data", b"\0\x40\0\x80\x01"), b"\0", tag])),
        ("a length that counts the header", wav(&[format, &claiming(b"data", 48, SAMPLES)])),
        ("streamed with 0", streamed(0)),
        ("streamed by SoX", streamed(0x7fff_f000)),
        ("streamed by FFmpeg", streamed(u32::MAX)),
        ("RF64", [b"RF64", &long[4..]].concat()),
    ];
    for (name, file) in cases {
        assert_eq!(decode(&file), Ok(tensor([2, 1], [0.5f32, -1.0])), "{name}");
    }
    assert_eq!(decode(&wav(&[format, &chunk(b"data", &[]), tag])).unwrap().shape(), [0, 1]);
}

#[test]
fn bad_files_are_refused() {
    let data = &chunk(b"data", SAMPLES);
    let file = wav(&[&format(1, 16, &[]), data]);
    for len in 0..file.len() {
        assert_eq!(decode(&file[..len]).unwrap_err().code(), Code::InvalidArgument, "{len} bytes");
    }
    let with = |at: usize, byte: u8| [&file[..at], &[byte], &file[at + 1..]].concat();
    for (file, cause) in [
        (with(3, b'X'), "found RIFX"),
        (with(20, 2), "audio format 2"),
        (with(22, 0), "no channels"),
        (with(34, 8), "do not suit"),
        (with(34, 64), "64 bits"),
        (streamed(1000), "4 of its 1000 bytes"),
        (wav(&[&format(0xfffe, 16, &[]), data]), "audio format 65534"),
        (wav(&[&format(1, 16, &[]), data, data]), "More than one"),
    ] {
        let error = decode(&file).unwrap_err();
        assert!(
            error.code() == Code::InvalidArgument && error.message().contains(cause),
            "{error}"
        );
    }
}
