//! Runs that fail, and their codes.

use ff_framework::testing::tensor;
use ff_tensor::DType::F32;
use ff_tensor::{Code, PartialShape};

use super::net::{Net, numbers, run_target};

#[test]
fn a_node_without_a_kernel_for_its_types_is_invalid() {
    let n = Net::new();
    let bytes = n.constant(tensor([1, 1], [1i8]));
    let product = n.with("BatchMatMulV3", [bytes, bytes], &[("Tout", F32.into())]);
    let error = n.run_on(&n.session(true), &[product]).unwrap_err();
    assert_eq!(error.code(), Code::InvalidArgument, "{error}");
}

#[test]
fn abort_fails_the_run_that_asks_for_it() {
    let n = Net::new();
    let error = run_target(&n.session(true), n.op("Abort", []), &[], vec![]).unwrap_err();
    assert_eq!(error.code(), Code::Aborted);
}

#[test]
fn two_temporary_variables_cannot_share_a_name() {
    let n = Net::new();
    let temporary = |name: &str| {
        let shape = ("shape", PartialShape::scalar().into());
        n.with("TemporaryVariable", [], &[shape, ("dtype", F32.into()), ("var_name", name.into())])
    };
    let [first, other, namesake] = ["a", "b", "a"].map(temporary);
    let session = n.session(true);
    assert_eq!(numbers(&session, &[first, other]), [0.0; 2]);
    assert_eq!(n.run_on(&session, &[first, namesake]).unwrap_err().code(), Code::AlreadyExists);
}
