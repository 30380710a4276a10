mod cells;
mod ctc;

use std::sync::LazyLock;

use ff_framework::testing::{Bench, TestOp};

fn op(name: &str) -> TestOp<'static> {
    static BENCH: LazyLock<Bench> = LazyLock::new(|| Bench::new(crate::KERNELS));
    BENCH.op(name)
}
