//! Each rewrite fires where it should, stays away where it must, and changes no result.

use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use ff_framework::testing::{scalar, tensor, vector};
use ff_graph::Output;

use super::net::Net;

pub type Case = (&'static str, fn(&Net) -> Vec<Output>, &'static [&'static str]);

/// Element-wise steps count as their ops.
fn check(cases: &[Case]) {
    for (name, build, steps) in cases {
        let net = Net::new();
        println!("{name}");
        let fetches = build(&net);
        net.checked_plan(&fetches);
        assert_eq!(net.plan(&net.session(true), &fetches).ops_unfused(), *steps, "{name}");
    }
}

fn conv(n: &Net, op: &str, x: Output, filter: [usize; 4], padding: &str) -> Output {
    n.with(op, [x, n.weights(&filter)], &[("strides", [1; 4].into()), ("padding", padding.into())])
}

fn image_conv(n: &Net) -> Output {
    conv(n, "Conv2D", n.input(&[2, 5, 5, 3]), [3, 3, 3, 5], "SAME")
}

fn dense(n: &Net) -> Output {
    n.op("MatMul", [n.input(&[4, 6]), n.weights(&[6, 4])])
}

fn batch_norm(n: &Net, x: Output, is_training: bool) -> Output {
    let variance = n.op("Square", [n.weights(&[5])]);
    let inputs = [x, n.weights(&[5]), n.weights(&[5]), n.weights(&[5]), variance];
    n.with(
        "FusedBatchNormV3",
        inputs,
        &[("is_training", is_training.into()), ("epsilon", 0.1.into())],
    )
}

fn pad(n: &Net, amounts: [i32; 8]) -> Output {
    n.op("Pad", [n.input(&[1, 4, 4, 3]), n.constant(tensor([4, 2], amounts))])
}

#[test]
fn constants_and_shapes_fold() {
    check(&[
        ("arithmetic", |n| vec![n.op("Exp", [n.op("Neg", [n.weights(&[3])])])], &[]),
        (
            "the shape of a computed value",
            |n| {
                let x = n.input(&[2, 3]);
                vec![n.op("Reshape", [n.op("Exp", [x]), n.op("Shape", [n.op("Tanh", [x])])])]
            },
            &["Exp"],
        ),
        (
            "a large fill stays",
            |n| vec![n.op("Fill", [n.ints(&[1 << 19]), n.number(1.0)])],
            &["Fill"],
        ),
        (
            "twins",
            |n| {
                let x = n.input(&[3]);
                vec![n.op("Sub", [n.op("Exp", [x]), n.op("Exp", [x])])]
            },
            &["Exp", "Sub"],
        ),
        ("times one", |n| vec![n.op("Mul", [n.number(1.0), n.input(&[3])])], &[]),
        (
            "a one that adds an axis",
            |n| vec![n.op("Mul", [n.constant(tensor([1, 1], [1f32])), n.input(&[3])])],
            &["Mul"],
        ),
        ("zero minus", |n| vec![n.op("Sub", [n.number(0.0), n.input(&[3])])], &["Sub"]),
        (
            "transposes that cancel",
            |n| {
                vec![n.op(
                    "Transpose",
                    [
                        n.op("Transpose", [n.input(&[2, 3, 4]), n.ints(&[1, 2, 0])]),
                        n.ints(&[2, 0, 1]),
                    ],
                )]
            },
            &[],
        ),
        (
            "transposes that add up",
            |n| {
                vec![n.op(
                    "Transpose",
                    [
                        n.op("Transpose", [n.input(&[2, 3, 4]), n.ints(&[1, 2, 0])]),
                        n.ints(&[0, 2, 1]),
                    ],
                )]
            },
            &["Transpose"],
        ),
        (
            "a transpose of an axis of one",
            |n| vec![n.op("Transpose", [n.input(&[1, 3, 4]), n.ints(&[1, 0, 2])])],
            &["Reshape"],
        ),
        (
            "a transposed product",
            |n| {
                vec![n.op(
                    "Transpose",
                    [
                        n.op("BatchMatMulV2", [n.input(&[2, 3, 4]), n.input(&[2, 4, 5])]),
                        n.ints(&[0, 2, 1]),
                    ],
                )]
            },
            &["BatchMatMulV2"],
        ),
    ]);
}

#[test]
fn layers_fuse_into_their_product() {
    check(&[
        (
            "bias and relu",
            |n| vec![n.op("Relu", [n.op("BiasAdd", [dense(n), n.weights(&[4])])])],
            &["_FusedMatMul"],
        ),
        (
            "batch norm",
            |n| vec![n.op("Relu6", [batch_norm(n, image_conv(n), false)])],
            &["_FusedConv2D"],
        ),
        (
            "batch norm in training",
            |n| vec![batch_norm(n, image_conv(n), true)],
            &["_FusedConv2D", "FusedBatchNormV3"],
        ),
        (
            "batch norm spelt out",
            |n| {
                vec![n.op(
                    "AddV2",
                    [
                        n.op("Mul", [image_conv(n), n.weights(&[1, 1, 1, 5])]),
                        n.weights(&[1, 1, 1, 5]),
                    ],
                )]
            },
            &["_FusedConv2D"],
        ),
        (
            "a scale along another axis",
            |n| vec![n.op("Mul", [image_conv(n), n.weights(&[5, 1])])],
            &["_FusedConv2D", "Mul"],
        ),
        (
            "a scale after the activation",
            |n| vec![n.op("Mul", [n.op("Relu", [dense(n)]), n.weights(&[4])])],
            &["_FusedMatMul"],
        ),
        (
            "an infinite scale",
            |n| vec![n.op("RealDiv", [dense(n), n.number(0.0)])],
            &["_FusedMatMul", "RealDiv"],
        ),
        (
            "a product that is fetched too",
            |n| {
                let product = dense(n);
                vec![n.op("Relu", [product]), product]
            },
            &["_FusedMatMul", "Relu"],
        ),
        (
            "a residual that comes later",
            |n| vec![n.op("Tanh", [n.op("AddV2", [dense(n), n.op("Exp", [n.input(&[4, 4])])])])],
            &["Exp", "_FusedMatMul"],
        ),
        (
            "a residual that broadcasts",
            |n| vec![n.op("AddV2", [dense(n), n.input(&[4, 1])])],
            &["_FusedMatMul", "AddV2"],
        ),
        (
            "a scale after the residual",
            |n| vec![n.op("Mul", [n.op("AddV2", [dense(n), n.input(&[4, 4])]), n.weights(&[4])])],
            &["_FusedMatMul"],
        ),
        (
            "a bias behind a reshape",
            |n| {
                vec![n.op(
                    "AddV2",
                    [n.op("Reshape", [dense(n), n.ints(&[4, 2, 2])]), n.weights(&[2, 2])],
                )]
            },
            &["_FusedMatMul", "Reshape"],
        ),
        (
            "a bias that spans rows",
            |n| {
                vec![n.op("AddV2", [n.op("Reshape", [dense(n), n.ints(&[2, 8])]), n.weights(&[8])])]
            },
            &["_FusedMatMul", "Reshape", "AddV2"],
        ),
        (
            "padding",
            |n| {
                vec![conv(
                    n,
                    "DepthwiseConv2dNative",
                    pad(n, [0, 0, 0, 1, 2, 3, 0, 0]),
                    [3, 3, 3, 2],
                    "VALID",
                )]
            },
            &["_FusedDepthwiseConv2dNative"],
        ),
        (
            "padding of channels",
            |n| vec![conv(n, "Conv2D", pad(n, [0, 0, 1, 1, 1, 1, 0, 1]), [3, 3, 4, 2], "VALID")],
            &["Pad", "_FusedConv2D"],
        ),
        (
            "weights that are fed",
            |n| vec![n.op("MatMul", [n.input(&[2, 3]), n.input(&[3, 2])])],
            &["MatMul"],
        ),
    ]);
}

fn gelu_with_erf(n: &Net, x: Output, divisor: f32) -> Output {
    let erf = n.op("Erf", [n.op("RealDiv", [x, n.number(divisor)])]);
    n.op("Mul", [n.op("Mul", [n.number(0.5), x]), n.op("AddV2", [n.number(1.0), erf])])
}

#[test]
fn activations_are_recovered() {
    check(&[
        (
            "swish",
            |n| {
                let x = dense(n);
                vec![n.op("Mul", [x, n.op("Sigmoid", [n.op("Mul", [n.number(1.0), x])])])]
            },
            &["_FusedMatMul"],
        ),
        (
            "a gate",
            |n| vec![n.op("Mul", [n.input(&[9]), n.op("Sigmoid", [n.input(&[9])])])],
            &["Sigmoid", "Mul"],
        ),
        ("gelu with erf", |n| vec![gelu_with_erf(n, n.input(&[40]), SQRT_2)], &["_Activate"]),
        (
            "nearly gelu",
            |n| vec![gelu_with_erf(n, n.input(&[40]), 1.41)],
            &["Mul", "RealDiv", "Erf", "AddV2", "Mul"],
        ),
        (
            "gelu with erfc",
            |n| {
                let x = n.op("BiasAdd", [dense(n), n.weights(&[4])]);
                let erfc = n.op("Erfc", [n.op("Mul", [n.op("Neg", [x]), n.number(FRAC_1_SQRT_2)])]);
                vec![n.op("Mul", [n.op("Mul", [n.number(0.5), x]), erfc])]
            },
            &["_FusedMatMul"],
        ),
        (
            "gelu with tanh",
            |n| {
                let x = n.input(&[40]);
                let cubic = n.op(
                    "AddV2",
                    [x, n.op("Mul", [n.number(0.044715), n.op("Pow", [x, n.number(3.0)])])],
                );
                let tanh = n.op("Tanh", [n.op("Mul", [n.number(0.797_884_6), cubic])]);
                vec![n.op(
                    "Mul",
                    [x, n.op("Mul", [n.number(0.5), n.op("AddV2", [tanh, n.number(1.0)])])],
                )]
            },
            &["_Activate"],
        ),
        (
            "hard swish",
            |n| {
                let x = n.input(&[40]);
                vec![n.op(
                    "RealDiv",
                    [
                        n.op("Mul", [x, n.op("Relu6", [n.op("AddV2", [x, n.number(3.0)])])]),
                        n.number(6.0),
                    ],
                )]
            },
            &["_Activate"],
        ),
    ]);
}

fn mean(n: &Net, x: Output, axis: i32) -> Output {
    n.with("Mean", [x, n.ints(&[axis])], &[("keep_dims", true.into())])
}

fn textbook_layer_norm(n: &Net, axis: i32) -> Output {
    let x = n.input(&[6, 6]);
    let centred = n.op("Sub", [x, mean(n, x, axis)]);
    let deviation =
        n.op("Sqrt", [n.op("AddV2", [mean(n, n.op("Square", [centred]), axis), n.number(1e-3)])]);
    n.op(
        "AddV2",
        [n.op("Mul", [n.op("RealDiv", [centred, deviation]), n.weights(&[6])]), n.weights(&[6])],
    )
}

#[test]
fn layer_norms_are_recovered() {
    check(&[
        ("textbook", |n| vec![textbook_layer_norm(n, -1)], &["_LayerNorm"]),
        (
            "over another axis",
            |n| vec![textbook_layer_norm(n, 0)],
            &["Mean", "Sub", "Square", "Mean", "AddV2", "Sqrt", "RealDiv", "Mul", "AddV2"],
        ),
        (
            "as tf.nn.batch_normalization spells it, after a sum",
            |n| {
                let x = n.op("AddV2", [n.input(&[2, 3, 20]), n.input(&[2, 3, 20])]);
                let centre = mean(n, x, 2);
                let variance =
                    n.op("Sub", [mean(n, n.op("Square", [x]), 2), n.op("Square", [centre])]);
                let variance =
                    n.op("AddV2", [n.op("Maximum", [variance, n.number(0.0)]), n.number(1e-6)]);
                let scale = n.op("Mul", [n.op("Rsqrt", [variance]), n.weights(&[20])]);
                vec![n.op(
                    "AddV2",
                    [
                        n.op("Mul", [x, scale]),
                        n.op("Sub", [n.weights(&[20]), n.op("Mul", [centre, scale])]),
                    ],
                )]
            },
            &["AddV2", "_LayerNorm"],
        ),
        (
            "as a batch norm",
            |n| {
                let rows = n.op("Reshape", [n.input(&[3, 7]), n.ints(&[1, 3, 7, 1])]);
                let [ones, zeros, none] = [vector([1f32; 3]), vector([0f32; 3]), vector([0f32; 0])]
                    .map(|t| n.constant(t));
                let norm = n.with(
                    "FusedBatchNormV3",
                    [rows, ones, zeros, none, none],
                    &[("data_format", "NCHW".into())],
                );
                vec![n.op("Mul", [n.op("Reshape", [norm, n.ints(&[3, 7])]), n.weights(&[7])])]
            },
            &["_LayerNorm"],
        ),
    ]);
}

/// Returns the output and the attention weights.
fn attention(n: &Net, key_heads: usize) -> [Output; 2] {
    let by_head = |length: usize, heads: usize| {
        let split = n.op(
            "Reshape",
            [n.input(&[2, length, heads * 4]), n.ints(&[2, length as i32, heads as i32, 4])],
        );
        n.op("Transpose", [split, n.ints(&[0, 2, 1, 3])])
    };
    let q = n.op("Mul", [by_head(5, 3), n.number(0.5)]);
    let k = by_head(6, key_heads);
    let v = by_head(6, key_heads);
    let scores = n.op(
        "RealDiv",
        [n.with("BatchMatMulV2", [q, k], &[("adj_y", true.into())]), n.constant(scalar(3f32))],
    );
    let weights = n.op("Softmax", [n.op("Sub", [scores, n.input(&[2, 1, 1, 6])])]);
    let by_position =
        n.op("Transpose", [n.op("BatchMatMulV2", [weights, v]), n.ints(&[0, 2, 1, 3])]);
    [n.op("Reshape", [by_position, n.ints(&[2, 5, 12])]), weights]
}

#[test]
fn attention_is_recovered() {
    check(&[("with a scale and a mask", |n| vec![attention(n, 3)[0]], &["Mul", "_Attention"])]);
    for (name, key_heads, fetched) in [("shared keys", 1, 1), ("weights that are fetched", 3, 2)] {
        let net = Net::new();
        assert!(
            !net.checked_plan(&attention(&net, key_heads)[..fetched]).contains(&"_Attention"),
            "{name}"
        );
    }
}

fn einsum(n: &Net, equation: &str, operands: [Output; 2]) -> Output {
    n.with("Einsum", operands, &[("equation", equation.into())])
}

/// As Keras spells it, with a mask that selects.
fn einsum_attention(n: &Net, fill: Output) -> Vec<Output> {
    let x = n.input(&[2, 5, 6]);
    let [q, k, v] = [(); 3].map(|()| einsum(n, "abc,cde->abde", [x, n.weights(&[6, 3, 4])]));
    // One row is masked throughout.
    let mask = n.fed(tensor(
        [5, 5],
        (0..25).map(|at| ff_tensor::Bool::from(at % 5 < at / 5)).collect::<Vec<_>>(),
    ));
    let weights =
        n.op("Softmax", [n.op("SelectV2", [mask, einsum(n, "aecd,abcd->acbe", [k, q]), fill])]);
    vec![einsum(
        n,
        "abcd,cde->abe",
        [einsum(n, "acbe,aecd->abcd", [weights, v]), n.weights(&[3, 4, 6])],
    )]
}

#[test]
fn einsums_become_products() {
    let cases: &[Case] = &[
        (
            "attention",
            |n| einsum_attention(n, n.number(-1e9)),
            &["_FusedMatMul", "_FusedMatMul", "_FusedMatMul", "_Attention", "_FusedMatMul"],
        ),
        (
            "weights first",
            |n| vec![einsum(n, "dc,...c->...d", [n.weights(&[4, 6]), n.input(&[5, 6])])],
            &["_FusedMatMul"],
        ),
        (
            "a diagonal",
            |n| vec![einsum(n, "aa,ab->b", [n.input(&[3, 3]), n.input(&[3, 2])])],
            &["Einsum"],
        ),
        (
            "an axis summed alone",
            |n| vec![einsum(n, "ab,bc->c", [n.input(&[3, 4]), n.input(&[4, 2])])],
            &["Einsum"],
        ),
        (
            "a broadcast",
            |n| vec![einsum(n, "...a,...a->...", [n.input(&[3, 4]), n.input(&[1, 4])])],
            &["Einsum"],
        ),
    ];
    for (name, build, want) in cases {
        let n = Net::new();
        let mut steps = n.checked_plan(&build(&n));
        steps.retain(|&op| op != "Reshape");
        assert_eq!(steps, *want, "{name}");
    }
    let n = Net::new();
    assert!(
        !n.checked_plan(&einsum_attention(&n, n.input(&[5]))).contains(&"_Attention"),
        "a fill for each key"
    );
}

/// Expands an image of `side` by `side` pixels to 64 channels, and convolves that.
fn expanded(n: &Net, side: usize, op: &str) -> Vec<Output> {
    let wide = conv(n, "Conv2D", n.input(&[1, side, side, 2]), [1, 1, 2, 64], "SAME");
    vec![conv(n, op, wide, [3, 3, 64, 1], "SAME"), wide]
}

#[test]
fn convolutions_of_large_images_chain() {
    const DEPTHWISE: &str = "DepthwiseConv2dNative";
    const APART: &[&str] = &["_FusedConv2D", "_FusedDepthwiseConv2dNative"];
    check(&[
        (
            "three layers",
            |n| vec![conv(n, "Conv2D", expanded(n, 64, DEPTHWISE)[0], [1, 1, 64, 2], "SAME")],
            &["_FusedConvChain"],
        ),
        ("a small image", |n| expanded(n, 8, DEPTHWISE)[..1].to_vec(), APART),
        ("an image that is fetched", |n| expanded(n, 64, DEPTHWISE), APART),
        (
            "no depthwise layer",
            |n| expanded(n, 64, "Conv2D")[..1].to_vec(),
            &["_FusedConv2D", "_FusedConv2D"],
        ),
    ]);
}

#[test]
fn a_folded_batch_norm_loses_no_digits() {
    // A channel that is always 1e5, by its bias or by its input, has that mean and no variance.
    for (input, bias, is_fused) in [(0f32, 1e5f32, true), (1e5, 0.0, false), (0.0, 100.0, true)] {
        let n = Net::new();
        let each = |value: f32| n.constant(vector([value]));
        let x = n.fed(tensor([1, 1, 1, 1], [input]));
        let one = n.constant(tensor([1, 1, 1, 1], [1f32]));
        let product =
            n.with("Conv2D", [x, one], &[("strides", [1; 4].into()), ("padding", "SAME".into())]);
        let biased = n.op("BiasAdd", [product, each(bias)]);
        let attrs = [("is_training", false.into()), ("epsilon", 1e-3f32.into())];
        let fused = n.with(
            "FusedBatchNormV3",
            [biased, each(1.0), each(0.5), each(input + bias), each(0.0)],
            &attrs,
        );
        assert_eq!(n.run(fused).unwrap().data::<f32>().unwrap(), [0.5]);
        let centred = n.op("Sub", [biased, each(input + bias)]);
        let spelt_out = n.op("AddV2", [n.op("Mul", [centred, each(31.6)]), each(0.5)]);
        assert_eq!(n.run(spelt_out).unwrap().data::<f32>().unwrap(), [0.5]);
        assert!(!is_fused || n.checked_plan(&[fused]).len() == 1);
    }
}

#[test]
fn the_first_batched_product_does_not_come_to_broadcast() {
    let n = Net::new();
    let ones =
        |shape: &[i32]| n.op("Fill", [n.fed(ff_framework::testing::vector(shape)), n.number(1.0)]);
    let product = n.op("BatchMatMul", [ones(&[1, 3, 4]), ones(&[2, 4, 5])]);
    let error = n.run(n.op("Transpose", [product, n.ints(&[0, 2, 1])])).unwrap_err();
    assert_eq!(error.code(), ff_tensor::Code::InvalidArgument);
}
