//! `ferroflow inspect`.

use std::collections::BTreeSet;

use ff_formats::saved_model::init_op;
use ff_formats::{read_graph_def, read_saved_model};
use ff_framework::OpDef;
use ff_proto::{GraphDef, MetaGraphDef};
use ff_tensor::Result;
use serde_json::{Value, json};

use crate::args::InspectArgs;
use crate::coverage::Coverage;
use crate::model::{ModelPath, import};
use crate::signature::{Port, Signature, guess_signature};
use crate::text::{dtype_name, json_page, listed, page, table};

struct GraphReport {
    /// None for a frozen graph.
    tags: Option<Vec<String>>,
    signatures: Vec<Signature>,
    missing_ops: Vec<MissingOp>,
    import_error: Option<String>,
}

struct MissingOp {
    op: String,
    nodes: usize,
    needed_to_load: bool,
    /// The signatures that reach it.
    needed_by: Vec<String>,
}

pub fn inspect(args: &InspectArgs) -> Result<String> {
    let (format, title, graphs) = match ModelPath::of(&args.model)? {
        ModelPath::SavedModel(dir) => {
            let graphs = read_saved_model(dir)?.meta_graphs.iter().map(report_meta_graph).collect::<Result<_>>()?;
            ("saved_model", "SavedModel", graphs)
        }
        ModelPath::Frozen(path) => ("graph_def", "Frozen graph", vec![report_frozen(&read_graph_def(path)?)]),
    };
    Ok(if args.json {
        json_page(&json!({ "format": format, "graphs": graphs.iter().map(GraphReport::to_json).collect::<Value>() }))
    } else {
        let heading = format!("{title} {}", args.model.display());
        page(&[heading].into_iter().chain(graphs.iter().flat_map(GraphReport::lines)).collect::<Vec<_>>())
    })
}

fn report_meta_graph(meta_graph: &MetaGraphDef) -> Result<GraphReport> {
    let signatures = Signature::declared(meta_graph);
    let load_targets: Vec<&str> =
        init_op(meta_graph)?.into_iter().chain([&*meta_graph.saver_def.restore_op_name]).collect();
    Ok(GraphReport {
        tags: Some(meta_graph.meta_info_def.tags.clone()),
        missing_ops: missing_ops(&meta_graph.graph_def, &signatures, &load_targets),
        signatures,
        import_error: import((*meta_graph.graph_def).clone()).err().map(|error| error.to_string()),
    })
}

fn report_frozen(def: &GraphDef) -> GraphReport {
    let graph = import(def.clone());
    let signatures = vec![guess_signature(def, graph.as_ref().ok())];
    let import_error = graph.err().map(|error| error.to_string());
    GraphReport { tags: None, missing_ops: missing_ops(def, &signatures, &[]), signatures, import_error }
}

fn missing_ops(graph: &GraphDef, signatures: &[Signature], load_targets: &[&str]) -> Vec<MissingOp> {
    fn tensors(ports: &[Port]) -> impl Iterator<Item = &str> {
        ports.iter().map(|port| &*port.tensor)
    }
    let coverage = Coverage::of(graph);
    let to_load = coverage.needed(load_targets.iter().copied(), []);
    let needs = |signature: &Signature| coverage.needed(tensors(&signature.outputs), tensors(&signature.inputs));
    let needs: Vec<(&String, BTreeSet<&str>)> = signatures.iter().map(|each| (&each.name, needs(each))).collect();
    let describe = |(&op, &nodes): (&&str, &usize)| MissingOp {
        op: op.into(),
        nodes,
        needed_to_load: to_load.contains(op),
        needed_by: needs.iter().filter(|(_, ops)| ops.contains(op)).map(|&(name, _)| name.clone()).collect(),
    };
    coverage.missing.iter().map(describe).collect()
}

impl GraphReport {
    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(tags) = &self.tags {
            lines.extend([String::new(), format!("Tags: {}", listed(tags.iter().map(String::as_str)))]);
        }
        for signature in &self.signatures {
            let heading = match self.tags {
                Some(_) => format!("Signature {}", signature.name),
                None => "Placeholders, and the nodes that nothing reads".into(),
            };
            let row = |role: &str, port: &Port| {
                [
                    role.into(),
                    port.name.clone(),
                    dtype_name(port.dtype).into(),
                    port.shape.to_string(),
                    port.tensor.clone(),
                ]
            };
            let inputs = signature.inputs.iter().map(|port| row("input", port));
            let rows: Vec<_> = inputs.chain(signature.outputs.iter().map(|port| row("output", port))).collect();
            lines.extend([String::new(), heading].into_iter().chain(table("  ", &rows)));
        }
        if self.signatures.is_empty() {
            lines.push("No signatures: name tensors with run's --input and --fetch.".into());
        }

        let verdict = if self.missing_ops.is_empty() {
            "ferroflow has every op in this graph."
        } else {
            "Ops that ferroflow lacks"
        };
        let rows: Vec<_> = self.missing_ops.iter().map(MissingOp::row).collect();
        lines.extend([String::new(), verdict.into()].into_iter().chain(table("  ", &rows)));
        lines.extend(self.import_error.iter().map(|error| format!("The graph cannot be loaded: {error}")));
        lines
    }

    fn to_json(&self) -> Value {
        let ports = |ports: &[Port]| ports.iter().map(port_json).collect::<Value>();
        let signature = |each: &Signature| {
            let (inputs, outputs) = (ports(&each.inputs), ports(&each.outputs));
            json!({ "name": each.name, "inputs": inputs, "outputs": outputs })
        };
        json!({
            "tags": self.tags,
            "signatures": self.signatures.iter().map(signature).collect::<Value>(),
            "missing_ops": self.missing_ops.iter().map(MissingOp::to_json).collect::<Value>(),
            "import_error": self.import_error,
        })
    }
}

fn port_json(port: &Port) -> Value {
    json!({ "name": port.name, "tensor": port.tensor, "dtype": dtype_name(port.dtype), "shape": port.shape.dims() })
}

impl MissingOp {
    fn is_custom(&self) -> bool {
        OpDef::find(&self.op).is_none()
    }

    fn row(&self) -> [String; 3] {
        let signatures = self.needed_by.iter().map(|name| if name.is_empty() { "the outputs" } else { name });
        let users: Vec<&str> = self.needed_to_load.then_some("loading").into_iter().chain(signatures).collect();
        let need =
            if users.is_empty() { "no signature reaches it".into() } else { format!("needed by {}", listed(users)) };
        let origin = if self.is_custom() { "; not an op of TensorFlow 2.19" } else { "" };
        let nodes = format!("{} node{}", self.nodes, if self.nodes == 1 { "" } else { "s" });
        [self.op.clone(), nodes, need + origin]
    }

    fn to_json(&self) -> Value {
        json!({
            "op": self.op,
            "nodes": self.nodes,
            "custom": self.is_custom(),
            "needed_to_load": self.needed_to_load,
            "needed_by": self.needed_by,
        })
    }
}
