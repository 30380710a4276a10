//! Recurrent layers as Keras exports them on a machine with a GPU.

use ff_framework::testing::{assert_close, scalar};
use ff_graph::Output;
use ff_tensor::Tensor;

use super::net::Net;

/// A layer whose gates are joined in this order.
fn exported(mode: &str, order: &[usize]) -> Tensor {
    let (n, gates) = (Net::new(), order.len());
    let pieces = |rows: usize| -> Vec<Output> {
        let operands = [n.constant(scalar(1)), n.weights(&[rows, 5 * gates])];
        let split = n.with("Split", operands, &[("num_split", (gates as i64).into())]);
        let flat = |&index| n.reshape(n.transpose(Output { index, ..split }, &[1, 0]), &[-1]);
        order.iter().map(flat).collect()
    };
    let biases: Vec<_> = (0..2 * gates).map(|_| n.weights(&[5])).collect();
    let biases = biases.chunks(gates).flat_map(|own| order.iter().map(|&gate| own[gate]));
    let all = [pieces(3), pieces(5), biases.collect(), vec![n.constant(scalar(0))]].concat();
    let params = n.node("ConcatV2", &all, &[], &[]);
    let [x, h, c] = [[4, 2, 3], [1, 2, 5], [1, 2, 5]].map(|shape| n.input(&shape));
    let inputs = [x, h, c, params, n.ints(&[4, 3])];
    n.run(n.with("CudnnRNNV3", inputs, &[("rnn_mode", mode.into())])).unwrap()
}

#[test]
fn an_export_for_amd_gives_what_one_for_nvidia_does() {
    assert_close(&exported("gru", &[0, 1, 2]), &exported("gru", &[1, 0, 2]), 1e-5);
    assert_close(&exported("lstm", &[0, 1, 3, 2]), &exported("lstm", &[0, 1, 2, 3]), 1e-5);
    assert_ne!(exported("gru", &[2, 1, 0]), exported("gru", &[1, 0, 2]));
}
