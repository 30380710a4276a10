//! `ferroflow inspect`.

use std::collections::BTreeSet;
use std::path::Path;

use ferroflow::inspect::{self, GraphReport, MissingOp};
use ferroflow::{Error, ModelPath, Result, Signature, TensorSpec};
use serde_json::{Value, json};

use crate::args::InspectArgs;
use crate::error::error;
use crate::text::{counted, dtype_name, json_page, listed, one_line, page, table};

pub fn inspect(model: &Path, args: &InspectArgs) -> Result<String> {
    let path = ModelPath::of(model)?;
    let graphs = inspect::graphs(&path)?;
    let (format, title) = match path {
        ModelPath::SavedModel(_) => ("saved_model", "SavedModel"),
        ModelPath::Frozen(_) => ("graph_def", "Frozen graph"),
    };
    let report = if args.json {
        json_page(&json!({
            "format": format, "graphs": graphs.iter().map(graph_json).collect::<Value>()
        }))
    } else {
        let heading = format!("{title} {}", args.model.display());
        page(&[heading].into_iter().chain(graphs.iter().flat_map(graph_lines)).collect::<Vec<_>>())
    };
    if args.check {
        crate::print(report)?;
        return check(&graphs).map(|()| String::new());
    }
    Ok(report)
}

fn check(graphs: &[GraphReport]) -> Result<()> {
    let missing = graphs.iter().flat_map(|graph| &graph.missing_ops);
    let ops: BTreeSet<_> = missing.map(|missing| &*missing.op).collect();
    if !ops.is_empty() {
        let count = counted(ops.len(), "op");
        return Err(error!(
            Unimplemented,
            "ferroflow lacks {count} of this model: {}",
            listed(ops)
        ));
    }
    let error = graphs.iter().find_map(|graph| graph.import_error.clone());
    error.map_or(Ok(()), |error| Err(error.context("the graph cannot be loaded")))
}

fn graph_lines(graph: &GraphReport) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(tags) = &graph.tags {
        lines.extend([String::new(), format!("Tags: {}", listed(tags.iter().map(String::as_str)))]);
    }
    for signature in &graph.signatures {
        let heading = match graph.tags {
            Some(_) => format!("Signature {}", signature.name()),
            None => "Placeholders, and the nodes that nothing reads".into(),
        };
        let row = |role: &str, port: &TensorSpec| {
            [
                role.into(),
                port.name.clone(),
                dtype_name(port.dtype).into(),
                port.shape.to_string(),
                port.tensor.clone(),
            ]
        };
        let inputs = signature.inputs().iter().map(|port| row("input", port));
        let rows: Vec<_> =
            inputs.chain(signature.outputs().iter().map(|port| row("output", port))).collect();
        lines.extend([String::new(), heading].into_iter().chain(table("  ", &rows)));
    }
    if graph.signatures.is_empty() {
        lines.push("No signatures: name tensors with run's --input and --fetch.".into());
    }

    let verdict = if graph.missing_ops.is_empty() {
        "ferroflow has every op in this graph."
    } else {
        "Ops that ferroflow lacks"
    };
    let rows: Vec<_> = graph.missing_ops.iter().map(missing_row).collect();
    lines.extend([String::new(), verdict.into()].into_iter().chain(table("  ", &rows)));
    lines.extend(
        graph
            .import_error
            .iter()
            .map(|error| format!("The graph cannot be loaded: {}", one_line(error.message()))),
    );
    lines
}

fn graph_json(graph: &GraphReport) -> Value {
    let ports = |ports: &[TensorSpec]| ports.iter().map(port_json).collect::<Value>();
    let signature = |each: &Signature| {
        json!({
            "name": each.name(), "inputs": ports(each.inputs()), "outputs": ports(each.outputs())
        })
    };
    json!({
        "tags": graph.tags,
        "signatures": graph.signatures.iter().map(signature).collect::<Value>(),
        "missing_ops": graph.missing_ops.iter().map(missing_json).collect::<Value>(),
        "import_error": graph.import_error.as_ref().map(Error::message),
    })
}

fn port_json(port: &TensorSpec) -> Value {
    json!({
        "name": port.name,
        "tensor": port.tensor,
        "dtype": dtype_name(port.dtype),
        "shape": port.shape.dims()
    })
}

fn missing_row(missing: &MissingOp) -> [String; 3] {
    let signatures =
        missing.needed_by.iter().map(|name| if name.is_empty() { "the outputs" } else { name });
    let users: Vec<&str> =
        missing.needed_to_load.then_some("loading").into_iter().chain(signatures).collect();
    let need = if users.is_empty() {
        "no signature reaches it".into()
    } else {
        format!("needed by {}", listed(users))
    };
    let origin = match missing.package {
        Some(package) => format!("; from {package}"),
        None if missing.is_custom => "; not an op of TensorFlow 2.19".into(),
        None => String::new(),
    };
    [missing.op.clone(), counted(missing.nodes, "node"), need + &origin]
}

fn missing_json(missing: &MissingOp) -> Value {
    json!({
        "op": missing.op,
        "nodes": missing.nodes,
        "custom": missing.is_custom,
        "package": missing.package,
        "needed_to_load": missing.needed_to_load,
        "needed_by": missing.needed_by,
    })
}
