mod formatting;
mod patterns;
mod pieces;
mod unicode;

use std::sync::LazyLock;

use ff_framework::testing::{OpTester, TestOp, strings, vector};
use ff_tensor::{Code, TString, Tensor};

/// An op, its inputs, and its outputs or the code that it fails with.
pub type Case = (TestOp<'static>, Vec<Tensor>, Result<Vec<Tensor>, Code>);

pub const INVALID: Result<Vec<Tensor>, Code> = Err(Code::InvalidArgument);

fn op(name: &str) -> TestOp<'static> {
    static TESTER: LazyLock<OpTester> = LazyLock::new(|| OpTester::new(crate::KERNELS));
    TESTER.op(name)
}

#[track_caller]
pub fn check(cases: impl IntoIterator<Item = Case>) {
    for (row, (op, inputs, want)) in cases.into_iter().enumerate() {
        assert_eq!(
            op.run_all(inputs.clone()).map_err(|error| error.code()),
            want,
            "row {row}: {inputs:?}"
        );
    }
}

pub fn text(text: &str) -> Tensor {
    strings([], [text])
}

pub fn texts<const N: usize>(texts: [&str; N]) -> Tensor {
    strings([N], texts)
}

pub fn bytes(bytes: &[u8]) -> Tensor {
    vector([TString::from(bytes)])
}

fn one(output: Tensor) -> Result<Vec<Tensor>, Code> {
    Ok(vec![output])
}
