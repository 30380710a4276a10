//! Fused kernels against the plain ops that they stand for.

use std::sync::Arc;

use ff_framework::Kernel;
use ff_framework::testing::{assert_close, noise, tensor};
use ff_pool::ThreadPool;
use ff_tensor::{Code, Result, Tensor};

use super::{TESTER, floats, op};
use crate::fused::*;

const SAME: Window = Window { strides: [1, 1], dilations: [1, 1], padding: Padding::Same };

fn run(kernel: &dyn Kernel, inputs: &[&Tensor]) -> Result<Tensor> {
    Ok(TESTER.compute(kernel, inputs.iter().copied().cloned().collect(), 1)?.remove(0))
}

fn values(x: &Tensor) -> &[f32] {
    x.data().unwrap()
}

fn layer(
    linear: Linear,
    weights: &Tensor,
    scale: Option<&[f32]>,
    activation: Activation,
) -> FusedLinear {
    let weights = Arc::new(
        PackedWeights::new(&linear, weights, scale, Arithmetic::Float32, &ThreadPool::new(1))
            .unwrap(),
    );
    let bias = Some(values(&noise([weights.channels()], 3)).to_vec());
    FusedLinear::new(weights, bias, activation)
}

#[test]
fn linear_layers() {
    let conv = |name| op(name).attr("strides", [1; 4]).attr("padding", "SAME");
    let cases: [(_, _, &[usize]); 6] = [
        (Linear::Dense { transpose_weights: false }, op("BatchMatMulV2"), &[6, 20]),
        (
            Linear::Dense { transpose_weights: true },
            op("BatchMatMulV2").attr("adj_y", true),
            &[20, 6],
        ),
        (Linear::Conv(SAME), conv("Conv2D"), &[3, 3, 6, 20]),
        (Linear::Conv(SAME), conv("Conv2D"), &[3, 3, 3, 20]),
        (Linear::Conv(SAME), conv("Conv2D"), &[3, 3, 1, 6]),
        (Linear::Depthwise(SAME), conv("DepthwiseConv2dNative"), &[3, 3, 6, 2]),
    ];
    for (linear, plain, shape) in cases {
        let x = noise([2, 5, 4, 6], 1);
        let weights = noise(shape, 2);
        let plain = plain.run([x.clone(), weights.clone()]).unwrap();
        let channels = plain.shape()[3];
        let residual = noise(plain.shape(), 4);
        let scale = noise([channels], 5);
        let layer = layer(linear, &weights, Some(values(&scale)), Activation::Relu);
        let finish = |(i, sum): (usize, &f32)| {
            let scale = values(&scale)[i % channels];
            let bias = layer.bias.as_ref().unwrap()[i % channels];
            (sum * scale + bias + values(&residual)[i]).max(0.0)
        };
        let want = tensor(
            plain.shape(),
            values(&plain).iter().enumerate().map(finish).collect::<Vec<_>>(),
        );
        assert_close(&run(&layer, &[&x, &residual]).unwrap(), &want, 1e-5);
        let address = residual.as_ptr();
        let in_place = TESTER.compute(&layer, vec![x.clone(), residual], 1).unwrap().remove(0);
        assert_close(&in_place, &want, 1e-5);
        assert_eq!(in_place.as_ptr(), address);
        for inputs in
            [&[&noise([2, 5, 4, 7], 1)][..], &[&noise([6], 1)], &[&x, &noise([channels], 1)]]
        {
            assert_eq!(
                run(&layer, inputs).unwrap_err().code(),
                Code::InvalidArgument,
                "{linear:?}"
            );
        }
    }
}

#[test]
fn a_chain_gives_what_its_layers_give_in_turn() {
    let padded = |amounts| Padding::Explicit([amounts, [1, 1]]);
    let windows = [
        SAME,
        Window { strides: [2, 2], ..SAME },
        Window { strides: [5, 1], padding: Padding::Valid, ..SAME },
        Window { dilations: [3, 1], padding: padded([9, 12]), ..SAME },
    ];
    for (first, second) in
        windows.into_iter().flat_map(|first| windows.map(|second| (first, second)))
    {
        for shape in [[1, 45, 150, 3], [3, 17, 600, 3], [0, 20, 20, 3]] {
            let layers = [
                layer(Linear::Conv(first), &noise([3, 3, 3, 40], 1), None, Activation::Relu6),
                layer(Linear::Depthwise(second), &noise([3, 3, 40, 1], 2), None, Activation::Swish),
                layer(Linear::Conv(SAME), &noise([1, 1, 40, 2], 3), None, Activation::None),
            ];
            let x = noise(shape, 4);
            let before_last = run(&layers[1], &[&run(&layers[0], &[&x]).unwrap()]).unwrap();
            let residual = noise([&before_last.shape()[..3], &[2]].concat(), 5);
            let want = run(&layers[2], &[&before_last, &residual]).unwrap();
            let chain = Chain(layers.into_iter().map(Link::Layer).collect());
            assert_close(&run(&chain, &[&x, &residual]).unwrap(), &want, 1e-4);
            assert_eq!(run(&chain, &[&want]).unwrap_err().code(), Code::InvalidArgument);
        }
    }
}

#[test]
fn row_kernels_reuse_only_an_input_that_is_theirs() {
    let norm =
        LayerNorm { is_centred: true, epsilon: 0.0, scale: vec![1.0, 2.0], offset: vec![0.0, 1.0] };
    let cases: [(&dyn Kernel, _); 2] =
        [(&norm, [-1, 3, 1, -1]), (&Activate(Activation::Relu), [0, 3, 4, 0])];
    for (kernel, want) in cases {
        let x = floats([2, 2], [-1, 3, 4, 0]);
        let want = floats([2, 2], want);
        assert_eq!(run(kernel, &[&x]).unwrap(), want);
        assert_eq!(x, floats([2, 2], [-1, 3, 4, 0]));
        let address = x.as_ptr();
        let got = TESTER.compute(kernel, vec![x], 1).unwrap().remove(0);
        assert_eq!((got.as_ptr(), got), (address, want));
    }
    assert_eq!(run(&norm, &[&noise([3], 1)]).unwrap_err().code(), Code::InvalidArgument);
}

#[test]
fn attention() {
    let batch = 2;
    let heads = 3;
    let queries = 130;
    let keys = 9;
    let len = 5;
    let q = noise([batch, queries, heads * len], 1);
    let [k, v] = [2, 3].map(|seed| noise([batch, keys, heads * len], seed));
    let kernel = Attention { heads, scale: 0.5, ..Attention::default() };
    for shape in [
        None,
        Some([batch, 1, 1, keys]),
        Some([1, heads, queries, keys]),
        Some([batch, heads, queries, 1]),
    ] {
        let mask = shape.map(|shape| noise(shape, 4));
        let output = |index: usize| {
            let item = index / (queries * heads * len);
            let query = index / (heads * len) % queries;
            let column = index % (heads * len);
            let head = column / len;
            let at = |x: &Tensor, row: usize, column: usize| {
                values(x)[(item * x.shape()[1] + row) * heads * len + column]
            };
            let weight = |key: usize| {
                let product: f32 =
                    (head * len..(head + 1) * len).map(|i| at(&q, query, i) * at(&k, key, i)).sum();
                let shift = mask.as_ref().map_or(0.0, |mask| {
                    let position = mask.shape().iter().zip([item, head, query, key]);
                    values(mask)[position.fold(0, |offset, (size, i)| offset * size + i % size)]
                });
                (product * 0.5 + shift).exp()
            };
            (0..keys).map(|key| weight(key) * at(&v, key, column)).sum::<f32>()
                / (0..keys).map(weight).sum::<f32>()
        };
        let want = tensor(q.shape(), (0..q.len()).map(output).collect::<Vec<_>>());
        let inputs: Vec<_> = [&q, &k, &v].into_iter().chain(&mask).collect();
        assert_close(&run(&kernel, &inputs).unwrap(), &want, 1e-5);
    }
    for inputs in [&[&q, &k, &q][..], &[&q, &k, &v, &noise([2], 1)]] {
        assert_eq!(run(&kernel, inputs).unwrap_err().code(), Code::InvalidArgument);
    }
}
