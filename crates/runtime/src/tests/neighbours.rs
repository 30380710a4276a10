//! Slopes, poolings, gates and reductions that become part of the step beside them.

use ff_framework::testing::{scalar, tensor, vector};
use ff_graph::Output;

use super::net::Net;

fn conv(n: &Net, op: &str, x: Output, filter: &[usize]) -> Output {
    let filter = n.op("Mul", [n.weights(filter), n.number(0.2)]);
    n.with(op, [x, filter], &[("strides", [1; 4].into()), ("padding", "SAME".into())])
}

fn pool(n: &Net, op: &str, x: Output, size: i32, padding: &str) -> Output {
    let attrs = [
        ("ksize", [1, size, size, 1].into()),
        ("strides", [1, 2, 2, 1].into()),
        ("padding", padding.into()),
    ];
    n.with(op, [x], &attrs)
}

type Spelling = fn(&Net, Output, Output) -> Output;

/// Of a parametric ReLU of x, with these slopes.
const RAMPS: [(&str, Spelling); 3] = [
    ("Keras", |n, x, slopes| {
        let below = n.op("Mul", [n.op("Neg", [slopes]), n.op("Relu", [n.op("Neg", [x])])]);
        n.op("AddV2", [n.op("Relu", [x]), below])
    }),
    ("with abs", |n, x, slopes| {
        let below = n.op("Mul", [slopes, n.op("Sub", [x, n.op("Abs", [x])])]);
        n.op("AddV2", [n.op("Relu", [x]), n.op("Mul", [below, n.number(0.5)])])
    }),
    ("with bounds", |n, x, slopes| {
        let below = n.op("Mul", [slopes, n.op("Minimum", [x, n.number(0.0)])]);
        n.op("AddV2", [n.op("Maximum", [x, n.number(0.0)]), below])
    }),
];

#[test]
fn a_parametric_relu_is_one_step_or_none() {
    for (name, ramp) in RAMPS {
        let n = Net::new();
        let x = n.input(&[2, 5, 5, 19]);
        assert_eq!(n.work(&[ramp(&n, x, n.weights(&[19]))]), ["_Ramp"], "{name}");
        let layer = conv(&n, "Conv2D", x, &[3, 3, 19, 21]);
        assert_eq!(n.work(&[ramp(&n, layer, n.weights(&[21]))]), ["_FusedConv2D"], "{name}");
        // Slopes for each pixel are not a ramp.
        assert_ne!(n.work(&[ramp(&n, x, n.weights(&[5, 5, 19]))]), ["_Ramp"], "{name}");
    }
}

#[test]
fn a_ramp_keeps_what_is_not_finite() {
    for (name, ramp) in RAMPS {
        let n = Net::new();
        let x = n.fed(tensor([2, 2], [f32::NAN, 3.0, -2.0, f32::NAN]));
        let result = n.run(ramp(&n, x, n.constant(vector([0.5f32, 0.25])))).unwrap();
        let values = result.data::<f32>().unwrap();
        assert!(values[0].is_nan() && values[1..3] == [3.0, -1.0] && values[3].is_nan(), "{name}");
    }
}

#[test]
fn a_norm_after_an_activation_joins_the_layer() {
    let n = Net::new();
    let active = n.op("Relu", [conv(&n, "Conv2D", n.input(&[1, 7, 6, 4]), &[3, 3, 4, 9])]);
    let normal = n.op("AddV2", [n.op("Mul", [active, n.weights(&[9])]), n.weights(&[9])]);
    assert_eq!(n.work(&[normal]), ["_FusedConv2D"]);
}

#[test]
fn a_norm_before_a_pointwise_convolution_joins_it() {
    for (activation, depth, filter, steps) in [
        ("Relu", 37, 1, &["_PreparedConv2D"][..]),
        ("Tanh", 300, 1, &["_PreparedConv2D"]),
        ("Identity", 3, 1, &["_PreparedConv2D"]),
        ("Relu", 5, 3, &["_Elementwise", "_FusedConv2D"]),
    ] {
        let n = Net::new();
        let scaled = n.op("Mul", [n.input(&[2, 13, 11, depth]), n.weights(&[depth])]);
        let active = n.op(activation, [n.op("Sub", [scaled, n.weights(&[depth])])]);
        let layer = conv(&n, "Conv2D", active, &[filter, filter, depth, 130]);
        let out = n.op("AddV2", [layer, n.input(&[2, 13, 11, 130])]);
        assert_eq!(n.work(&[out]), steps, "{activation} {depth}");
        assert_eq!(n.work(&[out, active]).len(), 2, "{activation} {depth}");
    }
}

#[test]
fn zeros_around_a_pooling_are_not_written() {
    let n = Net::new();
    let margins = n.constant(tensor([4, 2], [0, 0, 1, 1, 2, 0, 0, 0]));
    let padded = n.op("Pad", [n.input(&[2, 7, 8, 19]), margins]);
    assert_eq!(n.work(&[pool(&n, "MaxPool", padded, 3, "VALID")]), ["_Pool"]);
    assert_eq!(n.work(&[pool(&n, "AvgPool", padded, 3, "VALID")]), ["Pad", "AvgPool"]);
}

#[test]
fn a_large_image_is_pooled_as_it_is_made() {
    for (op, size, padding) in
        [("MaxPool", 2, "VALID"), ("MaxPool", 3, "SAME"), ("AvgPool", 3, "SAME")]
    {
        let n = Net::new();
        let image = n.op("Relu", [conv(&n, "Conv2D", n.input(&[1, 129, 130, 1]), &[2, 2, 1, 16])]);
        let pooled = pool(&n, op, image, size, padding);
        assert_eq!(n.work(&[pooled]), ["_FusedConvChain"], "{op} {size}");
        assert_eq!(n.work(&[pooled, image]).len(), 2, "{op} {size}");
    }
}

#[test]
fn squeeze_and_excite_makes_no_pass_of_its_own() {
    let n = Net::new();
    let wide = conv(&n, "Conv2D", n.input(&[2, 80, 83, 2]), &[1, 1, 2, 40]);
    let image = conv(&n, "DepthwiseConv2dNative", wide, &[3, 3, 40, 1]);
    let means = n.with("Mean", [image, n.ints(&[1, 2])], &[("keep_dims", true.into())]);
    let gate = n.op("Sigmoid", [conv(&n, "Conv2D", means, &[1, 1, 40, 40])]);
    let out = conv(&n, "Conv2D", n.op("Mul", [image, gate]), &[1, 1, 40, 5]);
    assert_eq!(n.work(&[out]), ["_FusedConvChain", "_FusedConv2D", "_GatedConv2D"]);
}

#[test]
fn small_dense_layers_are_one_step() {
    for (rows, steps) in [(1, 1), (3, 1), (200, 3)] {
        let n = Net::new();
        let dense = |x, shape: [usize; 2]| {
            let product = n.op("MatMul", [x, n.weights(&shape)]);
            n.op("Tanh", [n.op("BiasAdd", [product, n.weights(&shape[1..])])])
        };
        let out = dense(dense(dense(n.input(&[rows, 7]), [7, 33]), [33, 20]), [20, 3]);
        assert_eq!(n.work(&[out]).len(), steps, "{rows} rows");
    }
}

#[test]
fn rows_are_reduced_as_they_are_made() {
    for op in ["Sum", "Mean", "Max", "Min"] {
        let n = Net::new();
        let [x, y] = [n.input(&[50, 3, 37]), n.input(&[37])];
        let terms = || n.op("Abs", [n.op("Sub", [x, y])]);
        for axes in [&[2][..], &[1, 2]] {
            let reduced = n.op(op, [terms(), n.ints(axes)]);
            assert_eq!(n.work(&[reduced]), ["_ElementwiseReduce"], "{op} {axes:?}");
        }
        assert_eq!(n.work(&[n.op(op, [terms(), n.constant(scalar(0))])]), ["_Elementwise", op]);
    }
}

#[test]
fn a_fused_reduction_keeps_nan() {
    for op in ["Sum", "Mean", "Max", "Min"] {
        let n = Net::new();
        let mut values = [1f32; 3 * 40];
        [values[3], values[79]] = [f32::NAN; 2];
        let terms = n.op("Square", [n.fed(tensor([3, 40], values))]);
        assert_eq!(n.work(&[n.op(op, [terms, n.ints(&[1])])]), ["_ElementwiseReduce"], "{op}");
    }
}
