mod coordination;
mod dense_tables;
mod encodings;
mod holders;
mod lists;
mod queues;
mod tables;
mod tensor_arrays;
mod variables;
mod variants;

use ff_framework::testing::{OpTester, TestOp, bools, scalar, strings, tensor, vector};
use ff_framework::{Attrs, Kernel, NodeInfo, OpDef};
use ff_tensor::{Code, PartialShape, Result, Tensor};

fn tester() -> OpTester {
    OpTester::new(
        &[ff_kernels_array::KERNELS, ff_kernels_math::KERNELS, crate::KERNELS, &[crate::OVERRIDES]]
            .concat(),
    )
}

/// An op, and its inputs after the handle.
type Step<'a> = (TestOp<'a>, Vec<Tensor>);
type Outcome = Result<Vec<Tensor>, Code>;

const DONE: Outcome = Ok(vec![]);

/// Runs the steps in order on the resource of `handle`, if they take one.
#[track_caller]
fn follow<'a>(handle: &[Tensor], steps: impl IntoIterator<Item = (Step<'a>, Outcome)>) {
    for (number, ((op, inputs), want)) in steps.into_iter().enumerate() {
        assert_eq!(code(op.run_all([handle, &inputs].concat())), want, "step {number}");
    }
}

/// A kernel for `OpTester::compute`, which unlike a test op keeps no copy of the inputs.
fn instantiate(name: &str, mut attrs: Attrs) -> Box<dyn Kernel> {
    let op = OpDef::find(name).unwrap();
    op.complete_attrs(&mut attrs).unwrap();
    tester().device().create_kernel(&NodeInfo::node(name, op, &attrs)).unwrap()
}

fn code<T>(result: Result<T>) -> Result<T, Code> {
    result.map_err(|error| error.code())
}

fn floats<const N: usize>(shape: impl AsRef<[usize]>, values: [i16; N]) -> Tensor {
    tensor(shape, values.map(f32::from))
}

fn partial(sizes: &[i64]) -> PartialShape {
    PartialShape::from_signed(sizes).unwrap()
}

#[test]
fn a_failed_assertion_summarises_its_data() {
    let cube = || tensor([2, 2, 3], (0..12).collect::<Vec<i32>>());
    let cases = [
        (
            3,
            vec![strings([], ["a\"b\n"]), tensor([2, 2], [1, 2, 3, 4])],
            r#"[a\"b\n] [[1 2][3...]...]"#,
        ),
        (
            3,
            vec![vector([1.5f32, 1e-7, 1234567.0, 1.0]), bools([2], [true, false])],
            "[1.5 1e-07 1234567...] [1 0]",
        ),
        (3, vec![floats([0], []), scalar(1.0f32 / 3.0)], "[] [0.333333343]"),
        (-1, vec![tensor([1, 2, 1], [1, 2])], "[[[1][2]]]"),
        (0, vec![cube()], "[...]"),
        (5, vec![cube()], "[[[0 1 2][3 4...]]...]"),
    ];
    for (limit, data, want) in cases {
        let run = |holds| {
            tester()
                .op("Assert")
                .attr("summarize", limit)
                .run_all([vec![bools([], [holds])], data.clone()].concat())
        };
        assert_eq!(run(true), Ok(vec![]));
        let error = run(false).unwrap_err();
        assert_eq!(
            (error.code(), error.message()),
            (Code::InvalidArgument, &*format!("assertion failed: {want}"))
        );
    }
    assert_eq!(
        code(tester().op("Assert").run_all([bools([1], [true]), scalar(1)])),
        Err(Code::InvalidArgument)
    );
}

#[test]
fn abort_fails_only_the_run() {
    let error = tester().op("Abort").attr("error_msg", "enough").run_all([]).unwrap_err();
    assert_eq!((error.code(), error.message().ends_with("enough")), (Code::Aborted, true));
}
