//! Sessions on a GPU. `scripts/test-gpu` and `ctest` run the tests that need one.

use ff_framework::testing::{noise, scalar, vector};
use ff_graph::Output;
use ff_tensor::{Code, DType, Tensor};

use super::net::{Net, run_target};
use crate::RunRequest;

fn agrees_and_replays(net: &Net, fetches: &[Output]) -> bool {
    net.checked_on_gpu(fetches, 1e-5).is_recorded()
}

#[test]
fn a_default_device_that_is_absent_is_an_error() {
    let net = Net::new();
    let error = net.run_on(&net.session_on("GPU:99", true), &[net.number(1.0)]).unwrap_err();
    assert!(error.message().contains("FERROFLOW_DEVICE asks for /device:GPU:99"), "{error}");
}

#[test]
#[ignore = "needs a GPU"]
fn only_plans_that_never_wait_for_the_gpu_are_replayed() {
    type Case = (fn(&Net, Output) -> Vec<Output>, bool);
    let cases: [Case; 6] = [
        (|n, x| vec![n.op("Relu", [n.op("MatMul", [x, n.weights(&[3, 4])])])], true),
        (
            |n, x| vec![x, n.op("Mul", [x, x]), n.number(2.0), n.op("Sub", [n.op("Exp", [x]), x])],
            true,
        ),
        (|n, x| vec![n.op("Exp", [n.op("Cumsum", [x, n.constant(scalar(0))])])], true),
        (|n, x| vec![n.op("Cumsum", [n.op("Exp", [x]), n.constant(scalar(0))])], false),
        (|n, x| vec![n.op("Sum", [n.op("Exp", [x]), n.fed(scalar(1))])], false),
        (|n, x| vec![n.op("Reshape", [n.op("Exp", [x]), n.fed(vector([3, 2]))])], false),
    ];
    for (index, (build, replays)) in cases.into_iter().enumerate() {
        let net = Net::new();
        assert_eq!(
            agrees_and_replays(&net, &build(&net, net.input(&[2, 3]))),
            replays,
            "case {index}"
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn replays_read_new_inputs_and_keep_assertions_on_any_thread() {
    let n = Net::new();
    let table = noise([5], 0);
    let id = n.fed(scalar(0));
    let is_valid = n.op("Less", [id, n.constant(scalar(5))]);
    let check = n.node("Assert", &[is_valid, id], &[], &[]);
    let row =
        n.node("GatherV2", &[n.constant(table.clone()), id, n.constant(scalar(0))], &[], &[check]);
    let session = n.session_on("GPU:0", true);
    let fetches = [n.op("Neg", [row])];
    let request = RunRequest { feeds: &[id], fetches: &fetches, ..RunRequest::default() };
    let work = || {
        for id in (0..6).cycle().take(60) {
            let got = session.run(&request, vec![scalar(id)]).map_err(|error| error.code());
            let want =
                table.data::<f32>().unwrap().get(id as usize).map(|value| vec![scalar(-value)]);
            assert_eq!(got, want.ok_or(Code::InvalidArgument));
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
    assert!(n.plan(&session, &fetches).is_recorded());
}

#[test]
#[ignore = "needs a GPU"]
fn loops_take_their_condition_from_the_gpu() {
    let n = Net::new();
    let cond = n.function("cond", &[DType::F32], |n, args| {
        vec![n.op("Less", [n.op("Sum", [args[0], n.ints(&[0])]), n.number(50.0)])]
    });
    let body =
        n.function("body", &[DType::F32], |n, args| vec![n.op("Mul", [args[0], n.number(3.0)])]);
    let result = n.with("While", [n.fed(vector([1f32, 2.0]))], &[("cond", cond), ("body", body)]);
    assert!(!agrees_and_replays(&n, &[result]));
}

#[test]
#[ignore = "needs a GPU"]
fn loops_fill_lists_from_the_gpu() {
    // An iteration's index and item, given its number, its state and the list.
    type Setting = fn(&Net, [Output; 3]) -> [Output; 2];
    let cases: [(i32, Setting); 5] = [
        (0, |_, [step, state, _]| [step, state]),
        (1100, |_, [step, state, _]| [step, state]),
        (5, |n, [step, state, _]| [n.op("FloorMod", [step, n.constant(scalar(2))]), state]),
        (3, |n, [step, ..]| [step, n.constant(vector([1f32, 2.0]))]),
        (4, |n, [step, state, list]| {
            let inputs = [list, n.constant(scalar(0)), n.ints(&[2])];
            let first =
                n.with("TensorListGetItem", inputs, &[("element_dtype", DType::F32.into())]);
            [step, n.op("AddV2", [state, first])]
        }),
    ];
    for (steps, setting) in cases {
        let n = Net::new();
        let floats = [("element_dtype", DType::F32.into())];
        let list = n.with("TensorListReserve", [n.ints(&[2]), n.constant(scalar(1100))], &floats);
        let last = n.counted(steps, &[n.input(&[2]), list], |n, step, variables| {
            let state = n.op("AddV2", [variables[0], n.number(0.5)]);
            let [index, item] = setting(n, [step, state, variables[1]]);
            vec![state, n.op("TensorListSetItem", [variables[1], index, item])]
        });
        agrees_and_replays(&n, &[n.with("TensorListStack", [last[1], n.ints(&[2])], &floats)]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn variables_are_followed_between_the_host_and_the_gpu() {
    let n = Net::new();
    let variable = n.variable("v");
    let value = n.placeholder(DType::F32);
    let session = n.session_on("GPU:0", true);
    let doubled = n.op("Mul", [n.read(variable), n.fed(scalar(2f32))]);
    let steps: [(Output, Tensor, [f32; 2]); 4] = [
        (n.op("AssignVariableOp", [variable, value]), vector([1f32, 2.0]), [2.0, 4.0]),
        (n.op("AssignAddVariableOp", [variable, value]), vector([1f32, 1.0]), [4.0, 6.0]),
        (n.op("ResourceScatterAdd", [variable, n.ints(&[1]), value]), vector([4f32]), [4.0, 14.0]),
        (
            n.op("AssignVariableOp", [variable, n.op("Neg", [value])]),
            vector([1f32, 2.0]),
            [-2.0, -4.0],
        ),
    ];
    for (change, fed, want) in steps {
        run_target(&session, change, &[value], vec![fed]).unwrap();
        (0..3).for_each(|_| assert_eq!(n.run_on(&session, &[doubled]).unwrap(), [vector(want)]));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn element_wise_ops_are_one_kernel_that_rounds_as_they_do() {
    for dtype in [DType::F32, DType::F64, DType::F16, DType::BF16] {
        let n = Net::new();
        let cast = |x, to: DType| n.with("Cast", [x], &[("DstT", to.into())]);
        let own = |shape: &[usize]| n.fed(n.run(cast(n.weights(shape), dtype)).unwrap());
        let [x, row, column] = [&[3, 700][..], &[700], &[3, 1]].map(own);
        let sum = n.op("AddV2", [n.op("Mul", [x, row]), column]);
        let chosen = n.op("SelectV2", [n.op("Less", [sum, x]), sum, n.op("Neg", [sum])]);
        let fetches = [cast(chosen, DType::F32), cast(n.op("Mul", [sum, x]), DType::F32)];
        let plan = n.checked_on_gpu(&fetches, 0.0);
        assert_eq!((plan.ops(), plan.is_recorded()), (vec!["_Elementwise"], true), "{dtype}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn an_optimiser_steps_on_the_gpu_and_the_cpu_in_turn() {
    let n = Net::new();
    let (weights, value) = (n.variable("weights"), n.placeholder(DType::F32));
    let session = n.session_on("GPU:0", true);
    let run = |target, fed: &[f32]| {
        run_target(&session, target, &[value], vec![vector(fed)]).unwrap();
        n.run_on(&session, &[n.read(weights)]).unwrap().remove(0)
    };
    let dense = n.op("ResourceApplyGradientDescent", [weights, n.number(0.5), value]);
    let [rate, none] = [1.0, 0.0].map(|number| n.number(number));
    let operands = [weights, rate, none, none, value, n.ints(&[1])];
    let sparse = n.op("ResourceSparseApplyProximalGradientDescent", operands);
    run(n.op("AssignVariableOp", [weights, value]), &[1.0, 2.0]);
    assert_eq!(run(dense, &[2.0, 2.0]), vector([0f32, 1.0]));
    assert_eq!(run(sparse, &[3.0]), vector([0f32, -2.0]));
    assert_eq!(run(dense, &[2.0, 4.0]), vector([-1f32, -4.0]));
    assert!(run_target(&session, dense, &[value], vec![vector([1f32])]).is_err());
    assert_eq!(run(dense, &[0.0, 0.0]), vector([-1f32, -4.0]));
}
