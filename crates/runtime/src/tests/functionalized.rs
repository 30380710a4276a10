//! TensorFlow 1's conditionals and loops mean the same once they are `If` and `While` nodes.

use std::cell::Cell;

use ff_framework::testing::{assert_close, bools, scalar};
use ff_graph::{Output, functionalize};
use ff_tensor::{Code, DType, PartialShape};

use super::dataflow::counted_loop;
use super::net::{Net, Random, numbers, run_target, second};
use crate::trace;

/// Gives each side `x` as it is there.
fn cond(
    n: &Net,
    predicate: Output,
    x: Output,
    mut side: impl FnMut(bool, Output) -> Output,
) -> Output {
    let switch = n.op("Switch", [x, n.op("Identity", [predicate])]);
    let sides = [(false, switch), (true, second(switch))];
    n.op("Merge", sides.map(|(is_true, x)| side(is_true, n.op("Identity", [x]))))
}

fn is_structured(n: &Net, fetches: &[Output]) -> bool {
    let graph = n.graph.read();
    functionalize(graph.nodes(), &n.feeds().0, fetches, &[], graph.library()).is_some()
}

#[test]
fn a_convolution_in_a_branch_is_fused() {
    let n = Net::new();
    let predicate = n.op("LogicalNot", [n.fed(bools([], [false]))]);
    let inside = |value| second(n.op("Switch", [value, predicate]));
    let result = cond(&n, predicate, n.input(&[1, 6, 6, 3]), |is_true, x| {
        if !is_true {
            return x;
        }
        let attrs = [("strides", [1; 4].into()), ("padding", "SAME".into())];
        let convolved = n.with("Conv2D", [x, inside(n.weights(&[3, 3, 3, 3]))], &attrs);
        n.op("Relu", [n.op("BiasAdd", [convolved, inside(n.weights(&[3]))])])
    });
    n.checked_plan(&[result]);
    let (_, records) = trace::record(|| n.run(result).unwrap());
    let in_branch: Vec<_> =
        records.iter().filter(|record| record.depth == 1).map(|record| &record.label).collect();
    let [fused] = in_branch[..] else { panic!("{} steps", in_branch.len()) };
    assert_eq!(
        (fused.op, &fused.origin.ops[..]),
        ("_FusedConv2D", &["Conv2D", "BiasAdd", "Relu"][..])
    );
}

#[test]
fn a_constant_predicate_keeps_the_result() {
    for (predicate, want) in [(true, -3.0), (false, 9.0)] {
        let n = Net::new();
        let side = |is_true, x| n.op(if is_true { "Neg" } else { "Square" }, [x]);
        let result = cond(&n, n.constant(bools([], [predicate])), n.number(3.0), side);
        assert!(is_structured(&n, &[result]));
        assert_eq!(numbers(&n.session(true), &[result]), [want]);
    }
}

#[test]
fn a_predicate_must_be_a_scalar() {
    let n = Net::new();
    let result = cond(&n, n.fed(bools([1], [true])), n.number(3.0), |_, x| x);
    assert!(is_structured(&n, &[result]));
    assert_eq!(n.run(result).unwrap_err().code(), Code::InvalidArgument);
}

#[test]
fn a_seeded_sequence_goes_on_whether_or_not_a_request_is_structured() {
    let n = Net::new();
    let side = |is_true, x| if is_true { n.draw(&[x]) } else { x };
    let result = cond(&n, n.constant(bools([], [true])), n.number(0.0), side);
    let structured = [result];
    let unstructured = [result, n.with("Cast", [second(result)], &[("DstT", DType::F32.into())])];
    assert!(is_structured(&n, &structured) && !is_structured(&n, &unstructured));
    let [got, want] = [true, false].map(|optimizes| {
        let session = n.session(optimizes);
        [&structured[..], &unstructured, &structured].map(|fetches| numbers(&session, fetches)[0])
    });
    assert!(got == want && got[0] != got[1], "{got:?} {want:?}");
}

#[test]
fn a_reference_is_read_only_on_the_branch_taken() {
    for (predicate, before, after) in
        [(false, Ok(1f32), 1f32), (true, Err(Code::FailedPrecondition), -4.0)]
    {
        let n = Net::new();
        let variable = n.with(
            "VariableV2",
            [],
            &[("dtype", DType::F32.into()), ("shape", PartialShape::scalar().into())],
        );
        let predicate = n.fed(bools([], [predicate]));
        let read = || n.op("Neg", [second(n.op("RefSwitch", [variable, predicate]))]);
        let result =
            cond(&n, predicate, n.number(1.0), |is_true, x| if is_true { read() } else { x });
        assert!(is_structured(&n, &[result]));
        let session = n.session(true);
        let run = || n.run_on(&session, &[result]).map_err(|error| error.code());
        assert_eq!(run(), before.map(|want| vec![scalar(want)]));
        run_target(&session, n.op("Assign", [variable, n.number(4.0)]), &[], vec![]).unwrap();
        assert_eq!(run(), Ok(vec![scalar(after)]));
    }
}

#[test]
fn an_error_names_the_node_in_the_branch() {
    let n = Net::new();
    let mut name = String::new();
    let result = cond(&n, n.fed(bools([], [true])), n.fed(scalar(f32::NAN)), |_, x| {
        let check = n.with("CheckNumerics", [x], &[("message", "".into())]);
        name.clone_from(&n.graph.read().nodes()[check.node].name);
        check
    });
    assert!(is_structured(&n, &[result]));
    assert!(n.run(result).unwrap_err().to_string().contains(&name));
}

/// Makes random nests of conditionals and loops, which also add to a variable.
struct Nests<'a> {
    n: &'a Net,
    random: std::cell::RefCell<Random>,
    frames: Cell<usize>,
}

/// What the enclosing regions have brought in.
#[derive(Clone, Copy)]
struct Captured {
    flag: Output,
    counter: Output,
    weight: Output,
}

impl Nests<'_> {
    fn below(&self, bound: usize) -> usize {
        self.random.borrow_mut().below(bound)
    }

    /// A constant that is live where `x` is.
    fn number(&self, value: f32, x: Output) -> Output {
        let attrs = [("dtype", DType::F32.into()), ("value", scalar(value).into())];
        self.n.node("Const", &[], &attrs, &[self.n.op("Identity", [x])])
    }

    fn sequence(&self, x: Output, outer: Captured, depth: usize) -> Output {
        (0..1 + self.below(3)).fold(x, |x, _| self.step(x, outer, depth))
    }

    fn step(&self, x: Output, outer: Captured, depth: usize) -> Output {
        let n = self.n;
        match self.below(if depth == 0 { 4 } else { 8 }) {
            0 => n.op("Sin", [n.op("AddV2", [x, outer.weight])]),
            1 => n.op("Sub", [self.number(0.5, x), x]),
            2 => {
                // A write that nothing needs, which must not run.
                n.op("AssignAddVariableOp", [outer.counter, self.number(1000.0, x)]);
                let write = n.op("AssignAddVariableOp", [outer.counter, self.number(1.0, x)]);
                n.node("Identity", &[x], &[], &[write])
            }
            3 => {
                let shape = n.op("Shape", [x]);
                let attrs = [("dtype", DType::F32.into()), ("seed", 7.into())];
                n.op("Mul", [x, n.with("RandomUniform", [shape], &attrs)])
            }
            4 | 5 => {
                let is_shared = self.below(2) == 0;
                let predicate =
                    if is_shared { outer.flag } else { n.op("Less", [x, self.number(0.3, x)]) };
                // As Python does, so that it is dead wherever `x` is.
                let predicate = n.node("Identity", &[predicate], &[], &[n.op("Identity", [x])]);
                cond(n, predicate, x, |is_true, x| {
                    let enter = |value| Output {
                        index: is_true.into(),
                        ..n.op("Switch", [value, predicate])
                    };
                    self.sequence(x, outer.map(enter), depth - 1)
                })
            }
            _ => {
                let frame = format!("loop_{}", self.frames.replace(self.frames.get() + 1));
                let attrs = [("frame_name", frame.as_str().into()), ("is_constant", true.into())];
                let inner = outer.map(|value| n.with("Enter", [value], &attrs));
                let limit = self.number(self.below(3) as f32, x);
                counted_loop(n, &frame, [limit, x], |_, x| self.sequence(x, inner, depth - 1))
            }
        }
    }
}

impl Captured {
    fn map(self, enter: impl Fn(Output) -> Output) -> Captured {
        Captured {
            flag: enter(self.flag),
            counter: enter(self.counter),
            weight: enter(self.weight),
        }
    }
}

#[test]
fn random_nests_keep_their_results_and_effects() {
    for seed in 0..100 {
        let n = Net::new();
        let nests = Nests { n: &n, random: Random(seed).into(), frames: Cell::new(0) };
        let counter = n.variable("counter");
        let outer =
            Captured { flag: n.fed(bools([], [seed % 2 == 0])), counter, weight: n.number(0.7) };
        let result = cond(&n, outer.flag, nests.sequence(n.input(&[]), outer, 3), |_, x| x);
        assert!(is_structured(&n, &[result]), "seed {seed}");
        let reset = n.op("AssignVariableOp", [counter, n.number(0.0)]);
        let count = n.read(counter);
        let [got, want] = [true, false].map(|optimizes| {
            let session = n.session(optimizes);
            run_target(&session, reset, &[], vec![]).unwrap();
            [result, result, count].map(|fetch| n.run_on(&session, &[fetch]).unwrap().remove(0))
        });
        got.iter().zip(&want).for_each(|(got, want)| assert_close(got, want, 1e-5));
    }
}
