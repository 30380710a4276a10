//! Loops that become one step.

use ff_framework::testing::{scalar, tensor};
use ff_graph::Output;
use ff_tensor::Bool;
use ff_tensor::DType::{self, F32};

use super::net::Net;

const STEPS: usize = 5;

#[derive(Clone, Copy, Debug)]
struct Layer {
    batch: usize,
    units: usize,
    /// The number of steps that are run, of the `STEPS` that are given.
    limit: i32,
    keeps_sequence: bool,
    is_masked: bool,
    /// Applied to the hidden state.
    last_op: &'static str,
}

const PLAIN: Layer = Layer {
    batch: 1,
    units: 6,
    limit: STEPS as i32,
    keeps_sequence: true,
    is_masked: false,
    last_op: "Neg",
};

/// An LSTM as Keras spells it. Returns the counter, the last states and the stacked list.
fn lstm(n: &Net, layer: Layer) -> Vec<Output> {
    let Layer { batch, units, limit, keeps_sequence, is_masked, last_op } = layer;
    let open_rows = |n: &Net, width: usize| n.ints(&[-1, width as i32]);
    let flags: Vec<_> = (0..STEPS * batch).map(|index| Bool::from(index % 3 != 1)).collect();
    let length = n.constant(scalar(if keeps_sequence { STEPS as i32 } else { 1 }));
    let inputs = [
        n.constant(scalar(0)),
        n.input(&[batch, units]),
        n.input(&[batch, units]),
        n.with(
            "TensorListReserve",
            [open_rows(n, units), length],
            &[("element_dtype", F32.into())],
        ),
        n.op("TensorListFromTensor", [n.input(&[STEPS, batch, 3]), open_rows(n, 3)]),
        n.op("TensorListFromTensor", [n.fed(tensor([STEPS, batch, 1], flags)), open_rows(n, 1)]),
        n.op("Mul", [n.weights(&[units, 4 * units]), n.number(0.2)]),
    ];
    let types: Vec<DType> = inputs.iter().map(|&input| n.graph.read().fact(input).dtype).collect();
    let cond = n.function("cond", &types, |n, args| {
        vec![n.op("Less", [args[0], n.constant(scalar(limit))])]
    });
    let body = n.function("body", &types, |n, args| {
        let &[time, h, c, sequence, items, masks, recurrent] = args else { unreachable!() };
        let item = |list, width, dtype: DType| {
            n.with(
                "TensorListGetItem",
                [list, time, open_rows(n, width)],
                &[("element_dtype", dtype.into())],
            )
        };
        let products = [
            n.op("MatMul", [item(items, 3, F32), n.weights(&[3, 4 * units])]),
            n.op("MatMul", [h, recurrent]),
        ];
        let z = n.op("BiasAdd", [n.op("AddV2", products), n.weights(&[4 * units])]);
        let z = n.with("Split", [n.constant(scalar(1)), z], &[("num_split", 4.into())]);
        let gate = |op, index| n.op(op, [Output { index, ..z }]);
        let new_c = n.op(
            "AddV2",
            [
                n.op("Mul", [gate("Sigmoid", 1), c]),
                n.op("Mul", [gate("Sigmoid", 0), gate("Tanh", 2)]),
            ],
        );
        let new_h = n.op(
            last_op,
            [n.op("Mul", [gate("Sigmoid", 3), n.op("Maximum", [new_c, n.number(-0.5)])])],
        );
        let masked = |new, old| {
            if is_masked { n.op("SelectV2", [item(masks, 1, DType::Bool), new, old]) } else { new }
        };
        let h = masked(new_h, h);
        let index = if keeps_sequence { time } else { n.constant(scalar(0)) };
        let sequence = n.op("TensorListSetItem", [sequence, index, h]);
        vec![
            n.op("AddV2", [time, n.constant(scalar(1))]),
            h,
            masked(new_c, c),
            sequence,
            items,
            masks,
            recurrent,
        ]
    });
    let outputs = n.node("While", &inputs, &[("cond", cond), ("body", body)], &[]);
    let [time, h, c, list] = [0, 1, 2, 3].map(|index| Output { index, ..outputs });
    let stacked =
        n.with("TensorListStack", [list, open_rows(n, units)], &[("element_dtype", F32.into())]);
    vec![n.with("Cast", [time], &[("DstT", F32.into())]), h, c, stacked]
}

#[test]
fn a_cell_and_its_loop_are_one_step() {
    let layers = [
        PLAIN,
        Layer { keeps_sequence: false, ..PLAIN },
        Layer { batch: 3, is_masked: true, ..PLAIN },
        // Large enough for two threads, whose slices do not end where panels do.
        Layer { units: 150, ..PLAIN },
        Layer { batch: 2, units: 128, is_masked: true, ..PLAIN },
    ];
    for layer in layers {
        let n = Net::new();
        let mut steps = n.checked_plan(&lstm(&n, layer));
        steps.retain(|&op| op != "Reshape");
        assert_eq!(steps, ["_FusedMatMul", "_Recurrence"], "{layer:?}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_replays_the_whole_loop() {
    for layer in [
        Layer { keeps_sequence: false, ..PLAIN },
        Layer { batch: 3, is_masked: true, ..PLAIN },
        Layer { batch: 2, units: 8, ..PLAIN },
    ] {
        let n = Net::new();
        let plan = n.checked_on_gpu(&lstm(&n, layer), 1e-5);
        assert!(plan.ops().contains(&"_Recurrence") && plan.is_recorded(), "{layer:?}");
    }
}

#[test]
fn other_loops_stay_and_their_lists_have_shapes() {
    for layer in [
        Layer { limit: 3, ..PLAIN },
        Layer { batch: 9, ..PLAIN },
        Layer { last_op: "Softmax", ..PLAIN },
    ] {
        let n = Net::new();
        let mut fetches = lstm(&n, layer);
        fetches.push(n.with("Cast", [n.op("Shape", [fetches[3]])], &[("DstT", F32.into())]));
        let steps = n.checked_plan(&fetches);
        assert!(steps.contains(&"While") && !steps.contains(&"Shape"), "{layer:?}: {steps:?}");
    }
}

#[test]
fn a_recurrence_finishes_alone_when_the_pool_is_busy() {
    let n = Net::new();
    let fetches = lstm(&n, Layer { units: 150, ..PLAIN });
    let session = n.session(true);
    let shared = n.run_on(&session, &fetches).unwrap();
    let (feeds, values) = n.feeds();
    let request = crate::RunRequest { feeds: &feeds, fetches: &fetches, ..Default::default() };
    session.devices().unwrap()[0]
        .pool()
        .run(2, |_| assert_eq!(session.run(&request, values.clone()).as_ref(), Ok(&shared)));
}

#[test]
fn an_item_of_another_shape_widens_what_is_known_of_a_list() {
    let n = Net::new();
    let list = n.op("TensorListFromTensor", [n.input(&[2, 3]), n.ints(&[-1])]);
    let list = n.op("TensorListSetItem", [list, n.fed(scalar(1)), n.input(&[5])]);
    let item = n.with(
        "TensorListGetItem",
        [list, n.fed(scalar(1)), n.ints(&[-1])],
        &[("element_dtype", F32.into())],
    );
    assert_eq!(n.run(n.op("Size", [item])), Ok(scalar(5)));
}
