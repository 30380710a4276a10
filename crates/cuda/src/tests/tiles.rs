//! Each tiling of the product on the tensor cores, whichever would be the quickest.

use ff_framework::testing::{noise, tensor};
use ff_kernels_nn::fused::{Activation, Padding, Window};
use ff_tensor::{DType, Tensor};

use super::{assert_agrees, cast, gpu_with};
use crate::GpuOptions;
use crate::card::Stream;
use crate::kernels::conv::{Convolution, Filter, Method};
use crate::kernels::epilogue::Epilogue;
use crate::kernels::tiles::{TILINGS, Tiling};

const PLAIN: Window = Window { strides: [1; 2], dilations: [1; 2], padding: Padding::Same };

/// The result of the direct loop, and then those of the tilings if the card has tensor cores.
fn results(
    stream: &Stream,
    window: Window,
    [x, weights]: [&Tensor; 2],
    epilogue: &Epilogue,
) -> (Tensor, Vec<Tensor>) {
    let filter = Filter::constant(stream, stream.resident(weights).unwrap(), false).unwrap();
    let sizes = filter.sizes(&window, x).unwrap();
    let convolution = Convolution::new(stream, sizes, x, &filter).unwrap();
    let run = |method| convolution.run_by(method, epilogue).unwrap();
    let serves = Tiling::serves(stream, &sizes, weights.dtype());
    assert_eq!(serves, stream.card.target.architecture() >= 80);
    let tiled = TILINGS.iter().filter(|_| serves).map(|tiling| run(Method::Tiles(tiling)));
    (run(Method::Direct).to_host().unwrap(), tiled.collect())
}

#[test]
#[ignore = "needs a GPU"]
fn tilings_agree_with_the_direct_loop() {
    let sparse = Window { strides: [2, 1], dilations: [1, 2], padding: Padding::Same };
    for (dtype, allows_tf32, tolerance) in [
        (DType::F32, false, 1e-5),
        (DType::F32, true, 1e-2),
        (DType::F16, false, 1e-4),
        (DType::BF16, false, 1e-4),
    ] {
        let gpu = gpu_with(&GpuOptions { allows_tf32, ..GpuOptions::default() });
        let stream = gpu.tenant.stream().unwrap();
        for (window, input, filter, output) in [
            (PLAIN, [3, 1, 47, 8], [1, 1, 8, 132], [3, 1, 47, 132]),
            (sparse, [2, 5, 4, 24], [3, 2, 24, 20], [2, 3, 4, 20]),
        ] {
            let term = |shape: &[usize], seed| stream.resident(&noise(shape, seed)).unwrap();
            let terms = [term(&output[3..], 2), term(&output[3..], 3), term(&output, 4)];
            let epilogue = Epilogue {
                scale: Some(&terms[0]).filter(|_| dtype != DType::F32),
                bias: Some(&terms[1]),
                residual: Some(&terms[2]),
                activation: Activation::Relu,
            };
            let operands = [&noise(input, 0), &cast(&noise(filter, 1), dtype)];
            let (want, tiled) = results(&stream, window, operands, &epilogue);
            for (got, tiling) in tiled.iter().zip(TILINGS) {
                println!("{dtype} {allows_tf32} {filter:?} {tiling:?}");
                assert_agrees(got, &want, tolerance);
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn infinities_and_nan_are_those_of_plain_arithmetic() {
    let firsts = [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::from_bits(!0), f32::MAX, 3.0];
    let x = tensor([6, 1, 1, 4], firsts.map(|first| [first, 1.0, 2.0, 3.0]).concat());
    let weights = tensor([1, 1, 4, 4], [[0.3f32, -0.7, 0.0, 1.0]; 4].concat());
    for (allows_tf32, tolerance) in [(false, 1e-6), (true, 1e-3)] {
        let gpu = gpu_with(&GpuOptions { allows_tf32, ..GpuOptions::default() });
        let stream = gpu.tenant.stream().unwrap();
        for activation in [Activation::None, Activation::Relu] {
            let epilogue = Epilogue { activation, ..Epilogue::NONE };
            let (want, tiled) = results(&stream, PLAIN, [&x, &weights], &epilogue);
            tiled.iter().for_each(|got| assert_agrees(got, &want, tolerance));
        }
    }
}
