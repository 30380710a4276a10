mod cells;
mod ctc;
mod cudnn;
mod gather_tree;

use std::sync::LazyLock;

use ff_framework::testing::{OpTester, TestOp};

fn op(name: &str) -> TestOp<'static> {
    static TESTER: LazyLock<OpTester> = LazyLock::new(|| OpTester::new(crate::KERNELS));
    TESTER.op(name)
}
