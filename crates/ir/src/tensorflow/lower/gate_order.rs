//! Tells which GPU library a recurrent layer of Keras was exported for. One op stands for NVIDIA's
//! cuDNN and for AMD's MIOpen, which order the gates differently, so only the way in which Keras
//! has joined the weights says which is meant.

use ff_graph::{Node, Output};

/// The annotation that the op's kernel reads.
pub const IS_MIOPEN_ATTR: &str = "_is_miopen";

pub fn is_for_miopen(nodes: &[Node], node: &Node) -> bool {
    let maker = |value: &Output, op: &str| Some(&nodes[value.node]).filter(|n| n.op.name() == op);
    let has_order = || {
        node.op.name().starts_with("CudnnRNN").then_some(())?;
        // Keras keeps a GRU's gates as MIOpen does, and an LSTM's as cuDNN does.
        let order: &[usize] = match node.attrs.get("rnn_mode").ok()? {
            "gru" => &[0, 1, 2],
            "lstm" => &[0, 1, 3, 2],
            _ => return None,
        };
        let pieces = &maker(node.inputs.get(3)?, "ConcatV2")?.inputs;
        let gate = |piece: &Output| {
            let part = &maker(&maker(piece, "Reshape")?.inputs[0], "Transpose")?.inputs[0];
            maker(part, "Split").map(|_| part.index)
        };
        let gates: Vec<_> = pieces.iter().map_while(gate).collect();
        (gates == order.repeat(2)).then_some(())
    };
    has_order().is_some()
}
