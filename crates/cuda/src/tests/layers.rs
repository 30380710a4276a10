//! The fused kernels against the CPU's.

use std::sync::Arc;

use ff_framework::Device;
use ff_framework::testing::{OpTester, noise, tensor};
use ff_kernels_nn::fused::{
    Activate, Activation, Arithmetic, Attention, FusedLinear, LayerNorm, Linear, PackedWeights,
    Padding, Window,
};
use ff_tensor::DType;

use super::{NARROW_TOLERANCE, assert_agrees, assert_twins, cast, gpu};
use crate::kernels::conv::{Convolution, Filter};
use crate::kernels::epilogue::Epilogue;
use crate::{Fused, Layer, LayerWeights};

type Dims = &'static [usize];

fn floats(len: usize, seed: u64) -> Vec<f32> {
    noise([len], seed).data().unwrap().to_vec()
}

fn window(stride: usize, dilation: usize, padding: Padding) -> Window {
    Window { strides: [stride; 2], dilations: [dilation; 2], padding }
}

/// A form is an activation, a count of inputs, the weights' type, and whether inputs are rounded.
fn assert_layers_agree(forms: &[(Activation, usize, DType, bool)]) {
    let gpu = gpu();
    let same = window(1, 1, Padding::Same);
    let cases: [(Linear, Dims, Dims, Dims); 6] = [
        (Linear::Dense { transpose_weights: false }, &[2, 5, 33], &[33, 7], &[2, 5, 7]),
        (Linear::Dense { transpose_weights: true }, &[1, 64], &[32, 64], &[1, 32]),
        (Linear::Conv(same), &[2, 9, 9, 8], &[3, 3, 8, 16], &[2, 9, 9, 16]),
        (Linear::Conv(same), &[2, 9, 9, 8], &[1, 1, 8, 5], &[2, 9, 9, 5]),
        (
            Linear::Conv(window(2, 1, Padding::Explicit([[3, 3]; 2]))),
            &[1, 8, 8, 3],
            &[7, 7, 3, 4],
            &[1, 4, 4, 4],
        ),
        (Linear::Depthwise(same), &[1, 6, 7, 3], &[3, 3, 3, 2], &[1, 6, 7, 6]),
    ];
    for (kind, input, filter, output) in cases {
        for &(activation, input_count, dtype, is_narrow) in forms {
            println!("{kind:?} {activation:?} {dtype}");
            let filter = cast(&noise(filter, 1), dtype);
            let channels = output[output.len() - 1];
            let scale = (input_count == 2 || !is_narrow).then(|| floats(channels, 2));
            let (scale, bias) = (scale.as_deref(), floats(channels, 3));
            let weights = LayerWeights::new(&gpu, kind, &filter, scale, is_narrow).unwrap();
            let layer = Layer::new(&gpu, Arc::new(weights), Some(&bias), activation).unwrap();
            let twin = layer.twin(gpu.pool()).unwrap();
            let layer = gpu.create_fused(Fused::Layer(layer)).unwrap();
            // An input that rounding leaves alone, though cuDNN rounds its output too.
            let inputs = [cast(&cast(&noise(input, 4), dtype), DType::F32), noise(output, 5)];
            let tolerance = if is_narrow { NARROW_TOLERANCE } else { 1e-4 };
            assert_twins(&*layer, &twin, &inputs[..input_count], tolerance);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn linear_layers_agree() {
    assert_layers_agree(&[
        (Activation::None, 1, DType::F32, false),
        (Activation::Relu, 2, DType::F32, false),
        (Activation::Gelu, 2, DType::F32, false),
        (Activation::None, 1, DType::F16, false),
    ]);
}

#[test]
#[ignore = "needs a GPU"]
fn linear_layers_of_16_bits_agree() {
    assert_layers_agree(&[
        (Activation::Relu, 2, DType::F16, true),
        (Activation::Gelu, 1, DType::BF16, true),
    ]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_relu_of_a_layer_keeps_nan() {
    let gpu = gpu();
    let kind = Linear::Dense { transpose_weights: false };
    let weights = LayerWeights::new(&gpu, kind, &tensor([1, 2], [1f32, -1.0]), None, false);
    let layer = Layer::new(&gpu, Arc::new(weights.unwrap()), None, Activation::Relu);
    let layer = Fused::Layer(layer.unwrap());
    let x = tensor([2, 1], [f32::NAN, 2.0]);
    let got = OpTester::new(&[]).compute(&*gpu.create_fused(layer).unwrap(), vec![x], 1).unwrap();
    assert_agrees(&got[0], &tensor([2, 2], [f32::NAN, f32::NAN, 2.0, 0.0]), 0.0);
}

#[test]
#[ignore = "needs a GPU"]
fn every_method_of_convolution_agrees() {
    let gpu = gpu();
    let epilogue = Epilogue::NONE;
    for (window, filter) in [
        (window(1, 1, Padding::Same), [3, 3, 8, 16]),
        (window(2, 1, Padding::Same), [2, 5, 8, 3]),
        (window(2, 1, Padding::Valid), [1, 1, 8, 4]),
        (window(1, 2, Padding::Same), [3, 2, 2, 12]),
    ] {
        let x = noise([2, 10, 11, 8], 0);
        let filter = noise(filter, 1);
        let weights = Arc::new(
            PackedWeights::new(
                &Linear::Conv(window),
                &filter,
                None,
                Arithmetic::Float32,
                gpu.pool(),
            )
            .unwrap(),
        );
        let twin = FusedLinear::new(weights, None, Activation::None);
        let want = OpTester::new(&[]).compute(&twin, vec![x.clone()], 1).unwrap().remove(0);
        let stream = gpu.tenant.stream().unwrap();
        let filter = Filter::constant(&stream, gpu.receive(&filter).unwrap(), false).unwrap();
        let sizes = filter.sizes(&window, &x).unwrap();
        let convolution = Convolution::new(&stream, sizes, &x, &filter).unwrap();
        // The method that is remembered for an aligned image must not be used for this one.
        let padded = stream.alloc(x.dtype(), &[x.len() + 1]).unwrap();
        let shifted = padded.view(1..padded.len(), x.shape()).unwrap();
        stream.overwrite(&shifted, &x).unwrap();
        for x in [&x, &shifted] {
            let convolution = Convolution::new(&stream, sizes, x, &filter).unwrap();
            assert_agrees(&convolution.run(&epilogue).unwrap(), &want, 1e-4);
        }
        for method in convolution.methods(&epilogue) {
            println!("{window:?} {method:?}");
            assert_agrees(&convolution.run_by(method, &epilogue).unwrap(), &want, 1e-4);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn activations_and_layer_norm_agree() {
    use Activation::*;
    let gpu = gpu();
    for activation in [Relu, Relu6, LeakyRelu(0.1), Sigmoid, Tanh, Swish, HardSwish, Gelu, GeluTanh]
    {
        let x = tensor([8], [-9.0, -2.5, -0.3, 0.0, 0.7, 4.0, 20.0, f32::NAN]);
        assert_twins(
            &*gpu.create_fused(Fused::Activate(activation)).unwrap(),
            &Activate(activation),
            &[x],
            1e-6,
        );
    }
    for (len, is_centred) in [(3, true), (768, true), (300, false)] {
        let norm =
            LayerNorm { is_centred, epsilon: 1e-5, scale: floats(len, 0), offset: floats(len, 1) };
        assert_twins(
            &*gpu.create_fused(Fused::LayerNorm(norm.clone())).unwrap(),
            &norm,
            &[noise([2, 5, len], 2)],
            1e-5,
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn attention_agrees() {
    let gpu = gpu();
    for [batch, heads, head_len, queries, keys] in
        [[1, 2, 5, 3, 7], [2, 3, 80, 70, 130], [12, 12, 64, 100, 65]]
    {
        let attention = Attention { heads, scale: 0.7, ..Attention::default() };
        let width = heads * head_len;
        let kernel = gpu.create_fused(Fused::Attention(attention.clone())).unwrap();
        let operands = [(queries, 0), (keys, 1), (keys, 2)]
            .map(|(rows, seed)| noise([batch, rows, width], seed));
        let leading_keys_hidden =
            (0..keys).map(|key| if key + 1 < keys { f32::NEG_INFINITY } else { 0.0 });
        let hiding = tensor([keys], leading_keys_hidden.collect::<Vec<_>>());
        for mask in [
            None,
            Some(noise([batch, 1, 1, keys], 3)),
            Some(noise([heads, queries, keys], 4)),
            Some(hiding),
        ] {
            assert_twins(
                &*kernel,
                &attention,
                &operands.iter().cloned().chain(mask).collect::<Vec<_>>(),
                1e-5,
            );
        }
    }
}
