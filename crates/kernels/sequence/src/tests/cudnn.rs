//! cuDNN's layers beside their equations, which are worked out one number at a time.

use ff_framework::testing::{TestOp, assert_close, noise, scalar, tensor, vector};
use ff_tensor::{Code, DType, Tensor};

use super::op;

const STEPS: usize = 4;
const INPUTS: usize = 3;
const UNITS: usize = 5;

#[derive(Clone, Copy, Debug)]
struct Network {
    mode: &'static str,
    gates: usize,
    layers: usize,
    directions: usize,
    projection: usize,
}

impl Network {
    fn hidden(self) -> usize {
        if self.projection > 0 { self.projection } else { UNITS }
    }

    fn op(self, name: &str) -> TestOp<'static> {
        let direction = ["unidirectional", "bidirectional"][self.directions - 1];
        let op = op(name).attr("rnn_mode", self.mode).attr("direction", direction);
        op.attr("num_proj", self.projection as i64)
    }

    /// The matrices and the biases of each direction of each layer.
    fn weights(self) -> [Vec<Vec<Tensor>>; 2] {
        let mut seeds = 10..;
        let mut draw = |count, shape: &[usize]| -> Vec<_> {
            seeds.by_ref().take(count).map(|seed| noise(shape, seed)).collect()
        };
        let places = 0..self.layers * self.directions;
        let biases = places.clone().map(|_| draw(2 * self.gates, &[UNITS])).collect();
        let matrices = places.map(|place| {
            let later = self.directions * self.hidden();
            let on_input =
                draw(self.gates, &[UNITS, if place < self.directions { INPUTS } else { later }]);
            let on_state = draw(self.gates, &[UNITS, self.hidden()]);
            [on_input, on_state, draw(self.projection.min(1), &[self.projection, UNITS])].concat()
        });
        [matrices.collect(), biases]
    }

    fn step(self, [w, b]: [&[Tensor]; 2], x: &[f32], h: &[f32], c: &mut [f32]) -> Vec<f32> {
        let dot = |matrix: &Tensor, row: usize, x: &[f32]| -> f32 {
            let weights = &matrix.data::<f32>().unwrap()[row * x.len()..];
            x.iter().zip(weights).map(|(x, w)| x * w).sum()
        };
        let sigmoid = |x: f32| 1.0 / (1.0 + (-x).exp());
        let unit = |u: usize| {
            let term = |at: usize, x| dot(&w[at], u, x) + b[at].data::<f32>().unwrap()[u];
            let sum = |gate| term(gate, x) + term(self.gates + gate, h);
            match self.mode {
                "rnn_relu" => sum(0).max(0.0),
                "rnn_tanh" => sum(0).tanh(),
                "gru" => {
                    let candidate = (term(2, x) + sigmoid(sum(0)) * term(5, h)).tanh();
                    candidate + sigmoid(sum(1)) * (h[u] - candidate)
                }
                _ => {
                    c[u] = sigmoid(sum(1)) * c[u] + sigmoid(sum(0)) * sum(2).tanh();
                    sigmoid(sum(3)) * c[u].tanh()
                }
            }
        };
        let state: Vec<_> = (0..UNITS).map(unit).collect();
        match self.projection {
            0 => state,
            size => (0..size).map(|row| dot(&w[8], row, &state)).collect(),
        }
    }
}

#[test]
fn networks_follow_their_equations() {
    let kinds =
        [("lstm", 4, 0), ("lstm", 4, 2), ("gru", 3, 0), ("rnn_relu", 1, 0), ("rnn_tanh", 1, 0)];
    let sizes = [(1, 1), (2, 2), (3, 1)];
    for ((mode, gates, projection), (layers, directions)) in
        kinds.into_iter().flat_map(|kind| sizes.map(|size| (kind, size)))
    {
        let net = Network { mode, gates, layers, directions, projection };
        let [matrices, biases] = net.weights();
        let pieces = [matrices.concat(), biases.concat()];
        let counted = |name| {
            let op = net.op(name).attr("num_params_weights", pieces[0].len() as i64);
            op.attr("num_params_biases", pieces[1].len() as i64)
        };
        let sizes = [layers, UNITS, INPUTS].map(|size| scalar(size as i32)).to_vec();
        let all = [sizes.clone(), pieces.concat()].concat();
        let params = counted("CudnnRNNCanonicalToParamsV2").run(all).unwrap();
        let packed = [sizes.clone(), vec![params.clone()]].concat();
        assert_eq!(counted("CudnnRNNParamsToCanonicalV2").run_all(packed), Ok(pieces.concat()));
        let size = net.op("CudnnRNNParamsSize").attr("T", DType::F32).attr("S", DType::I32);
        assert_eq!(size.run(sizes), Ok(vector([params.len() as i32])));

        let (lengths, hidden, count) = ([4, 2, 0], net.hidden(), layers * directions);
        let inputs =
            [[STEPS, 3, INPUTS], [count, 3, hidden], [count, 3, UNITS]].map(|s| noise(s, 1));
        let [x, mut h, mut c] = inputs.each_ref().map(|each| each.data::<f32>().unwrap().to_vec());
        let mut x: Vec<_> = x.chunks(INPUTS).map(<[f32]>::to_vec).collect();
        for layer in 0..layers {
            let mut out = vec![vec![0.0; directions * hidden]; x.len()];
            for (direction, row) in (0..directions).flat_map(|d| (0..3).map(move |row| (d, row))) {
                let place = layer * directions + direction;
                let h = &mut h[(place * 3 + row) * hidden..][..hidden];
                let c = &mut c[(place * 3 + row) * UNITS..][..UNITS];
                for step in 0..lengths[row] {
                    let at = 3 * [step, lengths[row] - 1 - step][direction] + row;
                    let next = net.step([&matrices[place], &biases[place]], &x[at], h, c);
                    h.copy_from_slice(&next);
                    out[at][direction * hidden..][..hidden].copy_from_slice(&next);
                }
            }
            x = out;
        }
        let all = [inputs.to_vec(), vec![params, vector(lengths.map(|each| each as i32))]].concat();
        let got = net.op("CudnnRNNV3").run_all(all).unwrap();
        assert_close(&got[0], &tensor([STEPS, 3, directions * hidden], x.concat()), 1e-4);
        assert_close(&got[1], &tensor(inputs[1].shape(), h), 1e-4);
        if mode == "lstm" {
            assert_close(&got[2], &tensor(inputs[2].shape(), c), 1e-4);
        }
    }
}

#[test]
fn a_batch_may_come_first() {
    let gru = |shape: [usize; 3], x: [f32; 4], state: [usize; 3]| {
        let inputs =
            [tensor(shape, x), noise(state, 1), scalar(0f32), noise([12], 2), vector([2, 2])];
        let op = op("CudnnRNNV3").attr("rnn_mode", "gru").attr("time_major", state[0] == 1);
        op.run(inputs).unwrap().data::<f32>().unwrap().to_vec()
    };
    let by_time = gru([2, 2, 1], [1.0, 2.0, 3.0, 4.0], [1, 2, 1]);
    assert_eq!(gru([2, 2, 1], [1.0, 3.0, 2.0, 4.0], [2, 1, 1]), [0, 2, 1, 3].map(|at| by_time[at]));
}

#[test]
fn mistakes() {
    let run = |op: TestOp, state: [usize; 3], params: usize, length: i32| {
        let [x, state] = [[2, 1, 1], state].map(|shape| noise(shape, 1));
        let inputs = vec![x, state.clone(), state, noise([params], 2), vector([length])];
        op.run_unchecked(inputs).map(drop).map_err(|error| error.code())
    };
    let lstm = || op("CudnnRNNV3");
    assert_eq!(run(lstm(), [1, 1, 1], 16, 2), Ok(()));
    assert_eq!(run(lstm(), [1, 1, 1], 15, 2), Err(Code::InvalidArgument));
    assert_eq!(run(lstm(), [1, 1, 1], 16, 3), Err(Code::InvalidArgument));
    assert_eq!(run(lstm(), [1, 2, 1], 16, 2), Err(Code::InvalidArgument));
    assert_eq!(run(lstm(), [0, 1, 1], 16, 2), Err(Code::InvalidArgument));
    assert_eq!(run(lstm().attr("dropout", 0.5f32), [2, 1, 1], 32, 2), Err(Code::Unimplemented));
    let skipping = lstm().attr("input_mode", "skip_input");
    assert_eq!(run(skipping, [1, 1, 1], 16, 2), Err(Code::Unimplemented));
}
