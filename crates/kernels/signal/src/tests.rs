use std::f64::consts::TAU;

use ff_framework::testing::{OpTester, assert_close, noise, scalar, tensor, vector};
use ff_tensor::{Code, Complex32, Complex64, DType, Tensor};

fn tester() -> OpTester {
    OpTester::new(
        &[
            crate::KERNELS,
            ff_kernels_array::KERNELS,
            ff_kernels_math::KERNELS,
            ff_kernels_nn::KERNELS,
        ]
        .concat(),
    )
}

fn floats(x: &Tensor) -> Tensor {
    x.clone().bitcast(DType::F32, &[x.byte_len() / 4]).unwrap()
}

/// The definition, over the last `rank` axes.
fn slow_transform(x: &Tensor, rank: usize) -> Tensor {
    let values = x.data::<Complex32>().unwrap();
    let sizes = &x.shape()[x.rank() - rank..];
    let len: usize = sizes.iter().product();
    let turns = |mut a: usize, mut b: usize| {
        let along = |&size: &usize| {
            let turns = (a % size * (b % size)) as f64 / size as f64;
            (a, b) = (a / size, b / size);
            turns
        };
        sizes.iter().rev().map(along).sum::<f64>()
    };
    let term = |k: usize, n: usize| {
        let value = values[k / len * len + n];
        Complex64::new(value.re.into(), value.im.into()) * Complex64::cis(-TAU * turns(k % len, n))
    };
    let sums = (0..values.len()).map(|k| (0..len).map(|n| term(k, n)).sum::<Complex64>());
    tensor(
        x.shape(),
        sums.map(|sum| Complex32::new(sum.re as f32, sum.im as f32)).collect::<Vec<_>>(),
    )
}

#[test]
fn transforms_match_their_definition_and_invert() {
    let tester = tester();
    let cases: [(&str, usize, &[usize]); 5] = [
        ("", 1, &[1]),
        ("", 1, &[3, 37]),
        ("", 1, &[900, 16]),
        ("2D", 2, &[2, 4, 6]),
        ("3D", 3, &[2, 3, 2, 5]),
    ];
    for (suffix, rank, shape) in cases {
        let run =
            |op: &str, inputs: &[Tensor]| tester.op(&format!("{op}{suffix}")).run(inputs).unwrap();
        let x = noise([shape, &[2]].concat(), 1).bitcast(DType::C64, shape).unwrap();
        let spectrum = [run("FFT", std::slice::from_ref(&x))];
        assert_close(&floats(&spectrum[0]), &floats(&slow_transform(&x, rank)), 1e-5);
        assert_close(&floats(&run("IFFT", &spectrum)), &floats(&x), 1e-5);
        assert_eq!(run("BatchFFT", std::slice::from_ref(&x)), spectrum[0]);
        assert_eq!(run("BatchIFFT", &spectrum), run("IFFT", &spectrum));

        let real = noise(shape, 2);
        let len = shape[shape.len() - 1];
        let lengths =
            vector(shape[shape.len() - rank..].iter().map(|&size| size as i32).collect::<Vec<_>>());
        let whole = slow_transform(
            &tester.op("Cast").attr("DstT", DType::C64).run([real.clone()]).unwrap(),
            rank,
        );
        let half: Vec<_> = whole
            .data::<Complex32>()
            .unwrap()
            .chunks(len)
            .flat_map(|row| &row[..=len / 2])
            .copied()
            .collect();
        let spectrum = run("RFFT", &[real.clone(), lengths.clone()]);
        assert_close(&floats(&spectrum), &floats(&vector(half)), 1e-5);
        assert_close(&run("IRFFT", &[spectrum, lengths]), &real, 1e-5);
    }
}

#[test]
fn lengths_of_real_transforms() {
    let tester = tester();
    let complex = |re| Complex32::new(re, 0.0);
    let cases = [
        ("RFFT", vector([1f32, 2.0, 9.0]), 2, Ok(vector([complex(3.0), complex(-1.0)]))),
        ("RFFT", vector([1f32]), 0, Ok(vector([Complex32::ZERO; 0]))),
        ("RFFT", vector([0f32; 0]), 2, Ok(vector([complex(0.0); 2]))),
        ("RFFT", vector([1f32]), 2, Err(Code::InvalidArgument)),
        ("RFFT", vector([1f32]), -1, Err(Code::InvalidArgument)),
        ("RFFT", scalar(1f32), 1, Err(Code::InvalidArgument)),
        (
            "IRFFT",
            vector([Complex32::new(4.0, 5.0), Complex32::new(2.0, 7.0), complex(9.0)]),
            2,
            Ok(vector([3f32, 1.0])),
        ),
        ("IRFFT", vector([complex(1.0)]), 2, Err(Code::InvalidArgument)),
    ];
    for (op, x, len, want) in cases {
        assert_eq!(
            tester.op(op).run([x, vector([len])]).map_err(|error| error.code()),
            want,
            "{op} of {len}"
        );
    }
}

#[test]
fn spectrogram_and_cepstrum() {
    let tester = tester();
    let spectrogram = |size: i64, is_squared: bool| {
        let audio = tensor([6, 2], [1f32, 0.0, 1.0, 2.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0]);
        tester
            .op("AudioSpectrogram")
            .attr("window_size", size)
            .attr("stride", 2)
            .attr("magnitude_squared", is_squared)
            .run([audio])
    };
    let want = [2f32, 1.0, 0.0, 2.0, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0];
    assert_close(&spectrogram(4, false).unwrap(), &tensor([2, 2, 3], want), 1e-6);
    assert_close(
        &spectrogram(4, true).unwrap(),
        &tensor([2, 2, 3], want.map(|value| value * value)),
        1e-6,
    );
    assert_eq!(spectrogram(7, false).unwrap().shape(), [2, 0, 5]);
    assert_eq!(spectrogram(1, false).unwrap_err().code(), Code::InvalidArgument);

    let cepstrum = |rate: i32| {
        let powers = tensor([1, 1, 9], [1f32, 4.0, 9.0, 16.0, 25.0, 16.0, 9.0, 4.0, 1.0]);
        tester
            .op("Mfcc")
            .attr("filterbank_channel_count", 4)
            .attr("dct_coefficient_count", 3)
            .run([powers, scalar(rate)])
    };
    assert_close(
        &cepstrum(8000).unwrap(),
        &tensor([1, 1, 3], [3.894_744f32, -1.521_687, -0.309_083]),
        1e-5,
    );
    assert_eq!(cepstrum(0).unwrap_err().code(), Code::InvalidArgument);
}
