//! A model's ways in and out, as flat lists of tensors.

use std::collections::BTreeMap;

use ff_formats::saved_model::INIT_OP_SIGNATURE;
use ff_framework::wire;
use ff_graph::{Graph, Output};
use ff_proto::tensor_info::Encoding;
use ff_proto::{MetaGraphDef, TensorInfo, TensorProto};
use ff_tensor::{DType, PartialShape, Result};

/// The tag of the graph that is loaded when none is named.
pub const DEFAULT_TAG: &str = "serve";
/// The signature that is called when none is named.
pub const DEFAULT_SIGNATURE: &str = "serving_default";

/// An input or an output.
#[derive(Clone)]
pub struct Port {
    /// What the user calls it.
    pub name: String,
    /// What the graph calls it.
    pub tensor: String,
    /// Invalid if it is not known.
    pub dtype: DType,
    pub shape: PartialShape,
}

impl Port {
    pub fn untyped(name: String, tensor: &str) -> Port {
        Port { name, tensor: tensor.into(), dtype: DType::Invalid, shape: PartialShape::UNKNOWN }
    }

    /// A tensor of the graph, under its own name.
    pub fn in_graph(graph: &Graph, name: &str) -> Result<Port> {
        let output @ Output { node, index } = graph.find_output(name)?;
        let (fact, tensor) = (graph.fact(output), format!("{}:{index}", graph.nodes()[node].name));
        Ok(Port { name: name.into(), tensor, dtype: fact.dtype, shape: fact.shape.clone() })
    }
}

#[derive(Default)]
pub struct Signature {
    /// Empty for the one guessed from a graph.
    pub name: String,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// The values of inputs that need not be given.
    pub defaults: BTreeMap<String, TensorProto>,
}

impl Signature {
    /// The signatures that a model declares, sorted by name.
    pub fn declared(meta_graph: &MetaGraphDef) -> Vec<Signature> {
        let ports =
            |infos: &BTreeMap<String, TensorInfo>| infos.iter().flat_map(|(name, info)| flatten(name, info)).collect();
        let callable = meta_graph.signature_def.iter().filter(|(name, _)| *name != INIT_OP_SIGNATURE);
        callable
            .map(|(name, def)| Signature {
                name: name.clone(),
                inputs: ports(&def.inputs),
                outputs: ports(&def.outputs),
                defaults: def.defaults.clone(),
            })
            .collect()
    }
}

/// A sparse or composite tensor becomes a port for each of its parts, named `NAME.PART`.
fn flatten(name: &str, info: &TensorInfo) -> Vec<Port> {
    let dtype = wire::base_dtype_from_proto(info.dtype).unwrap_or(DType::Invalid);
    let shape = info.tensor_shape.as_option().and_then(|shape| wire::shape_from_proto(shape).ok()).unwrap_or_default();
    match &info.encoding {
        Some(Encoding::Name(tensor)) => vec![Port { dtype, shape, ..Port::untyped(name.into(), tensor) }],
        Some(Encoding::CooSparse(sparse)) => {
            let part =
                |part, tensor, dtype, shape| Port { dtype, shape, ..Port::untyped(format!("{name}.{part}"), tensor) };
            vec![
                part("indices", &sparse.indices_tensor_name, DType::I64, [None, shape.rank()].into()),
                part("values", &sparse.values_tensor_name, dtype, [None].into()),
                part("dense_shape", &sparse.dense_shape_tensor_name, DType::I64, [shape.rank()].into()),
            ]
        }
        Some(Encoding::CompositeTensor(composite)) => {
            let parts = composite.components.iter().enumerate();
            parts.flat_map(|(index, part)| flatten(&format!("{name}.{index}"), part)).collect()
        }
        None => Vec::new(),
    }
}
