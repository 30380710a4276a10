mod batches;
mod normalize;
mod scoring;
mod sentences;
mod sequences;
mod split;

use std::sync::LazyLock;

use ff_framework::testing::{OpTester, TestOp, bools, scalar, strings, tensor, vector};
use ff_tensor::{Code, Tensor};

use crate::tests::{INVALID, bytes, check, text, texts};

fn op(name: &str) -> TestOp<'static> {
    static TESTER: LazyLock<OpTester> = LazyLock::new(|| OpTester::new(super::KERNELS));
    TESTER.op(name)
}

fn ints<const N: usize>(values: [i32; N]) -> Tensor {
    vector(values)
}

fn longs<const N: usize>(values: [i64; N]) -> Tensor {
    vector(values)
}
