//! Whether a graph is worth a GPU that nobody has asked for.

use ff_graph::{Graph, Node};
use ff_proto::NodeDef;
use ff_tensor::{DType, DTypeSet, PartialShape, Tensor};

/// With fewer, a run on the CPU ends before a GPU has been told of it.
const MIN_WEIGHTS: usize = 1 << 18;
const CONVOLUTIONS: [&str; 3] = ["Conv2D", "Conv2DBackpropInput", "DepthwiseConv2dNative"];
const PRODUCTS: [&str; 6] =
    ["BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum", "MatMul", "XlaCallModule"];

/// It has a convolution, or products and many weights, that it does not keep to the CPU.
pub fn repays_a_gpu(graph: &Graph) -> bool {
    let in_functions = || graph.library().functions().flat_map(|function| &function.node_def);
    let has = |ops: &[&str]| {
        let own = graph.nodes().iter().map(|node| (node.op.name(), &node.device));
        own.chain(in_functions().map(|node| (&*node.op, &node.device)))
            .any(|(op, device)| ops.contains(&op) && !device.to_ascii_uppercase().contains("CPU"))
    };
    let weights = graph.nodes().iter().filter_map(weights_of);
    let weights = weights.chain(in_functions().filter_map(constants_of));
    has(&CONVOLUTIONS) || has(&PRODUCTS) && weights.fold(0, usize::saturating_add) >= MIN_WEIGHTS
}

fn weights_of(node: &Node) -> Option<usize> {
    node.attrs.get("dtype").ok().filter(|&dtype: &DType| DTypeSet::FLOAT.contains(dtype))?;
    match node.op.name() {
        "Const" => node.attrs.get("value").ok().map(|value: Tensor| value.len()),
        "VarHandleOp" | "Variable" | "VariableV2" => {
            node.attrs.get::<PartialShape>("shape").ok()?.element_count()
        }
        _ => None,
    }
}

/// Roughly: its bytes are taken for `float32`.
fn constants_of(node: &NodeDef) -> Option<usize> {
    let value = node.attr.get("value").filter(|_| node.op == "Const")?;
    let ff_proto::attr_value::Value::Tensor(tensor) = value.value.as_ref()? else { return None };
    Some(tensor.tensor_content.len() / size_of::<f32>())
}
