//! Independent branches, run side by side.

use ff_framework::testing::{scalar, vector};
use ff_graph::Output;
use ff_tensor::{Code, DType};

use super::net::{Net, run_target};
use crate::trace;

fn tower(n: &Net, x: Output) -> Output {
    (0..3).fold(x, |x, _| n.op("MatMul", [n.weights(&[4, 4]), x]))
}

#[test]
fn towers_get_a_lane_each_and_the_same_results() {
    let n = Net::new();
    let stem = tower(&n, n.input(&[4, 4]));
    let fetches = [n.op("MatMul", [tower(&n, stem), tower(&n, stem)])];
    let session = n.session(true);
    let in_turn = n.run_on(&session, &fetches);
    assert_eq!(n.plan(&session, &fetches).force_forks(), 1);
    let (side_by_side, records) = trace::record(|| n.run_on(&session, &fetches));
    assert_eq!(side_by_side, in_turn);
    let lanes: Vec<_> = records.iter().map(|record| record.lane).collect();
    assert_eq!(lanes, [&[None; 3][..], &[Some(0); 3], &[Some(1); 3], &[None]].concat());
}

#[test]
fn results_stay_the_same_through_the_trial() {
    let n = Net::new();
    let count = n.constant(scalar(4096));
    let sorted = [(); 2].map(|()| n.op("TopKV2", [n.input(&[4096]), count]));
    let session = n.session(true);
    let first = n.run_on(&session, &sorted).unwrap();
    (0..12).for_each(|_| assert_eq!(n.run_on(&session, &sorted).as_ref(), Ok(&first)));
}

#[test]
fn a_write_is_not_moved_into_a_branch() {
    let n = Net::new();
    let variable = n.variable("v");
    let session = n.session(true);
    run_target(&session, n.op("AssignVariableOp", [variable, n.weights(&[4, 4])]), &[], vec![])
        .unwrap();
    let write = n.op("AssignVariableOp", [variable, n.op("Neg", [n.input(&[4, 4])])]);
    let read = n.node("ReadVariableOp", &[variable], &[("dtype", DType::F32.into())], &[write]);
    assert_eq!(n.plan(&session, &[tower(&n, read)]).force_forks(), 0);
}

#[test]
fn the_first_failing_branch_is_blamed() {
    let n = Net::new();
    let gather = |index| n.op("Gather", [n.input(&[2]), n.fed(vector([index]))]);
    let fetches = [gather(7), gather(9)];
    let session = n.session(true);
    assert_eq!(n.plan(&session, &fetches).force_forks(), 1);
    let error = n.run_on(&session, &fetches).unwrap_err();
    assert!(error.code() == Code::InvalidArgument && error.message().contains("= 7"), "{error}");
}
