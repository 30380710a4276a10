//! A fed boolean that chooses a branch, such as `training`, has a plan for each of its values.

use ff_framework::testing::{assert_close, bools, noise};
use ff_graph::Output;
use ff_tensor::DType::F32;
use ff_tensor::{DType, Tensor};

use super::net::Net;
use crate::RunRequest;

/// A layer, and then either a scale or a subtraction of the mean.
fn normalised(n: &Net, training: Output, x: Output) -> Output {
    let centre = n.function("centre", &[F32], |n, args| {
        vec![n.op("Sub", [args[0], n.op("Mean", [args[0], n.ints(&[0])])])]
    });
    let scale =
        n.function("scale", &[F32], |n, args| vec![n.op("Mul", [args[0], n.weights(&[5])])]);
    let attrs = [("then_branch", centre), ("else_branch", scale), ("Tout", [F32].into())];
    let layer = n.op("MatMul", [x, n.weights(&[3, 5])]);
    n.op("Relu", [n.with("StatelessIf", [training, layer], &attrs)])
}

#[test]
fn the_chosen_branch_is_fused_with_its_neighbours() {
    let n = Net::new();
    let out = normalised(&n, n.fed(bools([], [false])), n.input(&[4, 3]));
    assert_eq!(n.work(&[out]), ["_FusedMatMul"]);
}

#[test]
fn the_flag_may_change_from_run_to_run() {
    let n = Net::new();
    let feeds = [n.placeholder(DType::Bool), n.placeholder(F32)];
    let fetches = [normalised(&n, feeds[0], feeds[1])];
    let request = RunRequest { feeds: &feeds, fetches: &fetches, ..RunRequest::default() };
    let [optimised, plain] = [true, false].map(|optimizes| n.session(optimizes));
    let flag = |value| bools([], [value]);
    // A vector is true unless it is empty.
    let flags: [Tensor; 6] =
        [flag(false), flag(true), bools([1], [false]), flag(false), bools([0], []), flag(true)];
    for flag in flags {
        let values = vec![flag, noise([4, 3], 1)];
        let [got, want] = [&optimised, &plain].map(|each| each.run(&request, values.clone()));
        assert_close(&got.unwrap()[0], &want.unwrap()[0], 1e-5);
    }
}
