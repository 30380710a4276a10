use ff_framework::Variable;
use ff_framework::testing::{OpTester, assert_close, strings, tensor, vector};
use ff_tensor::{Code, Tensor};

#[test]
fn fingerprints_are_those_of_tensorflow() {
    let got = OpTester::new(crate::KERNELS).op("SdcaFprint").run([strings([2], ["", "4"])]);
    let want =
        [4463240938071824939i64, 4374473821787594281, -8864028559646533434, 5575649908900599436];
    assert_eq!(got, Ok(tensor([2, 2], want)));
}

#[test]
fn weights_shrink_towards_zero() {
    let tester = OpTester::new(crate::KERNELS);
    let handle = tester.device().resources().anonymous(Variable::new("weights")).unwrap();
    let weights = Variable::of(&handle).unwrap();
    weights.assign(vector([2f32, -3.0, 0.25])).unwrap();
    tester.op("SdcaShrinkL1").attr("l1", 1f32).attr("l2", 2f32).run_all([handle.clone()]).unwrap();
    assert_eq!(weights.read(), Ok(vector([1.5f32, -2.5, 0.0])));
}

/// Runs the optimiser with one group of each kind.
fn optimize(loss: &str, is_adaptive: bool, inputs: Vec<Tensor>) -> Result<Vec<Tensor>, Code> {
    let tester = OpTester::new(crate::KERNELS);
    let op = tester.op("SdcaOptimizerV2").attr("loss_type", loss).attr("adaptive", is_adaptive);
    let op = op.attr("num_sparse_features", 1).attr("num_sparse_features_with_values", 1);
    let op = op.attr("num_dense_features", 1).attr("num_inner_iterations", 1);
    let op = op.attr("l1", 0.5f32).attr("l2", 4f32).attr("num_loss_partitions", 2);
    op.run_all(inputs).map_err(|error| error.code())
}

fn one_example(label: f32) -> Vec<Tensor> {
    vec![
        vector([0i64, 0]),
        vector([7i64, 3]),
        vector([2f32, -1.0]),
        tensor([1, 1], [0.5f32]),
        vector([2f32]),
        vector([label]),
        vector([3i64, 7]),
        vector([0.5f32, -0.25]),
        vector([1f32]),
        tensor([1, 4], [-0.25f32, 0.0, 0.0, 0.0]),
    ]
}

#[test]
fn a_step_is_that_of_tensorflow() {
    let cases: [(_, _, [f32; 3], f32); _] = [
        ("logistic_loss", 0.0, [-0.340_339_42, 1.207_570_6, -1.124_670_3], 0.045_169_715),
        ("squared_loss", 0.0, [-0.18, 0.035_156_25, 0.0625], -0.035),
        ("hinge_loss", 0.0, [-0.404_761_9, 1.625, -0.5], 0.077_380_955),
        ("smooth_hinge_loss", 0.0, [-0.34, 0.660_156_25, -0.4375], 0.045),
        ("poisson_loss", 1.0, [-0.182_376, 2.033_058_2, -1.942_141_2], -0.033_811_998),
    ];
    for (loss, label, [dual, primal_loss, dual_loss], change) in cases {
        let got = optimize(loss, false, one_example(label)).unwrap();
        assert_close(&got[0], &tensor([1, 4], [dual, primal_loss, dual_loss, 2.0]), 1e-5);
        assert_close(&got[1], &vector([change, -2.0 * change]), 1e-5);
        assert_close(&got[2], &vector([-change / 2.0]), 1e-5);
    }
}

#[test]
fn passes_close_the_gap_between_the_primal_and_the_dual() {
    for is_adaptive in [false, true] {
        let mut inputs = vec![
            vector([0i64, 2]),
            vector([4i64, 4]),
            vector([1f32, -2.0]),
            tensor([3, 1], [1f32, -1.0, 0.5]),
            vector([1f32; 3]),
            vector([1f32, 0.0, 0.0]),
            vector([4i64]),
            vector([0f32]),
            vector([0f32]),
            tensor([3, 4], [0f32; 12]),
        ];
        let number = |tensor: &Tensor| *tensor.item::<f32>().unwrap();
        for _ in 0..50 {
            let got = optimize("logistic_loss", is_adaptive, inputs.clone()).unwrap();
            for group in [1, 2] {
                inputs[6 + group] = vector([number(&inputs[6 + group]) + number(&got[group])]);
            }
            inputs[9] = got[0].clone();
        }
        let losses: f32 =
            inputs[9].data::<f32>().unwrap().chunks(4).map(|row| row[1] + row[2]).sum();
        let penalty = |weight: &Tensor| {
            let shrunk = (number(weight).abs() - 0.125).max(0.0);
            0.5 * shrunk + 4.0 * shrunk * shrunk
        };
        let gap = losses + penalty(&inputs[7]) + penalty(&inputs[8]);
        assert!(number(&inputs[7]) > 0.125 && gap.abs() < 1e-4, "{gap}");
    }
}

#[test]
fn inputs_that_disagree_are_refused() {
    let cases = [
        ("an example that is not there", 0, vector([0i64, 1])),
        ("a feature twice", 1, vector([7i64, 7])),
        ("a feature without a weight", 1, vector([7i64, 8])),
        ("too few values", 2, vector([2f32])),
        ("too many dense features", 3, tensor([1, 2], [0f32; 2])),
        ("a label that is no class", 5, vector([0.5f32])),
        ("too few sparse weights", 7, vector([0f32])),
        ("too little state", 9, tensor([1, 3], [0f32; 3])),
    ];
    for (name, position, input) in cases {
        let mut inputs = one_example(0.0);
        inputs[position] = input;
        assert_eq!(optimize("hinge_loss", false, inputs), Err(Code::InvalidArgument), "{name}");
    }
}
