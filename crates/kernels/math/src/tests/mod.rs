mod broadcasting;
mod casts;
mod elementwise;
mod inference;
mod reductions;
mod segments;
mod special;
mod xla;

use std::sync::LazyLock;

use ff_framework::testing::{OpTester, TestOp};
use ff_framework::{AttrKind, Attrs, NodeInfo, OpDef};
use ff_tensor::{Code, DType, Result, Tensor};

fn op(name: &str) -> TestOp<'static> {
    static TESTER: LazyLock<OpTester> = LazyLock::new(|| OpTester::new(crate::KERNELS));
    TESTER.op(name)
}

fn cast(x: Tensor, dtype: DType) -> Tensor {
    op("Cast").attr("DstT", dtype).run([x]).unwrap()
}

const INVALID: Result<Tensor, Code> = Err(Code::InvalidArgument);

/// The op, its inputs, and its result or failure.
type Case = (TestOp<'static>, Vec<Tensor>, Result<Tensor, Code>);

/// Compares as text, so that any NaN matches any other but -0 does not match 0.
#[track_caller]
fn check(cases: impl IntoIterator<Item = Case>) {
    for (row, (op, inputs, want)) in cases.into_iter().enumerate() {
        let got = op.run(inputs.clone()).map_err(|error| error.code());
        assert_eq!(format!("{got:?}"), format!("{want:?}"), "row {row}: {inputs:?}");
    }
}

#[test]
fn every_kernel_builds_for_every_dtype_it_takes() {
    for def in crate::KERNELS.iter().copied().flatten() {
        let op = OpDef::find(def.op).expect(def.op);
        let [("T", dtypes)] = def.constraints else { continue };
        for dtype in dtypes.iter() {
            let mut attrs = Attrs::new().with("T", dtype);
            for attr in op.attrs.iter().filter(|attr| attr.name != "T" && attr.default.is_none()) {
                match attr.kind {
                    AttrKind::Type => attrs.set(attr.name, DType::I32),
                    AttrKind::Int => attrs.set(attr.name, 2),
                    AttrKind::Shape => attrs.set(attr.name, ff_tensor::PartialShape::UNKNOWN),
                    _ => attrs.set(attr.name, [0.0]),
                }
            }
            let built = op
                .complete_attrs(&mut attrs)
                .and_then(|_| def.instantiate(&NodeInfo::eager(op, &attrs)));
            assert_eq!(built.err(), None, "{} on {dtype}", def.op);
        }
    }
}
