//! Large weights are held once, packed, and are still the variable's value.

use ff_framework::testing::{assert_close, noise};
use ff_framework::{Variable, is_stand_in};
use ff_graph::Output;
use ff_tensor::{DType, Tensor};

use super::net::{Net, run_target};
use crate::{RunRequest, Session};

type Layer = fn(&Net, Output) -> Output;

fn with_weights(n: &Net, weights: &Tensor) -> (Output, Session, impl Fn() -> bool + use<>) {
    let (variable, value, session) = (n.variable("w"), n.placeholder(DType::F32), n.session(true));
    run_target(&session, n.op("AssignVariableOp", [variable, value]), &[value], vec![weights.clone()]).unwrap();
    let handle = n.run_on(&session, &[variable]).unwrap().remove(0);
    (variable, session, move || is_stand_in(&Variable::of(&handle).unwrap().peek().unwrap()))
}

#[test]
fn packed_weights_read_back_exactly_and_can_be_changed() {
    let layers: [(&[usize], Layer); 4] = [
        (&[130, 150], |n, w| n.op("MatMul", [n.input(&[2, 130]), w])),
        (&[150, 130], |n, w| n.with("MatMul", [n.input(&[2, 130]), w], &[("transpose_b", true.into())])),
        (&[130, 3, 50], |n, w| n.with("Einsum", [n.input(&[2, 130]), w], &[("equation", "ab,bcd->acd".into())])),
        (&[3, 3, 40, 70], |n, w| {
            let window = [("strides", [1; 4].into()), ("padding", "SAME".into())];
            n.op("Mul", [n.with("Conv2D", [n.input(&[1, 3, 3, 40]), w], &window), n.weights(&[70])])
        }),
    ];
    for (shape, layer) in layers {
        let (n, weights) = (Net::new(), noise(shape, 9));
        let (variable, session, is_released) = with_weights(&n, &weights);
        let (out, plain) = (layer(&n, n.read(variable)), layer_of_constant(&weights, layer));
        let first = n.run_on(&session, &[out]).unwrap().remove(0);
        assert!(is_released(), "{shape:?}");
        assert_close(&first, &plain, 1e-4);
        assert_eq!(n.run_on(&session, &[n.read(variable)]), Ok(vec![weights.clone()]));

        let double = n.op("AssignAddVariableOp", [variable, n.constant(weights)]);
        run_target(&session, double, &[], vec![]).unwrap();
        let halved = n.run_on(&session, &[n.op("Mul", [out, n.number(0.5)])]).unwrap();
        assert_close(&halved[0], &first, 1e-4);
    }
}

/// What the layer gives without any optimising, on the inputs that it has when it is the first in a net.
fn layer_of_constant(weights: &Tensor, layer: Layer) -> Tensor {
    let n = Net::new();
    n.run_on(&n.session(false), &[layer(&n, n.constant(weights.clone()))]).unwrap().remove(0)
}

#[test]
fn a_new_input_shape_finds_the_packed_weights() {
    let (n, weights) = (Net::new(), noise([130, 150], 9));
    let (variable, session, is_released) = with_weights(&n, &weights);
    let x = n.placeholder(DType::F32);
    let fetches = [n.read(variable), n.constant(weights)].map(|weights| n.op("MatMul", [x, weights]));
    for rows in [1, 2, 7] {
        let request = RunRequest { feeds: &[x], fetches: &fetches, ..Default::default() };
        let products = session.run(&request, vec![noise([rows, 130], 1)]).unwrap();
        assert!(products[0] == products[1] && is_released());
    }
}

#[test]
fn weights_that_are_also_read_as_they_are_stay() {
    let n = Net::new();
    let (variable, session, is_released) = with_weights(&n, &noise([130, 150], 9));
    let table = n.read(variable);
    let rows = n.op("Gather", [table, n.fed(ff_framework::testing::vector([3, 1]))]);
    n.run_on(&session, &[n.with("MatMul", [rows, table], &[("transpose_b", true.into())])]).unwrap();
    assert!(!is_released());
}
