//! A part as the message that another task runs: a function for an eager context, or a graph for a
//! session.

use ff_framework::{Attrs, wire};
use ff_graph::{FunctionLibrary, FunctionSpec, Graph, ImportOptions, Node, Output};
use ff_proto::{FunctionDef, FunctionDefLibrary, GraphDef, NodeDef, VersionDef};
use ff_tensor::Result;
use foldhash::HashSet;

use super::{Part, new_node, transfer};

impl Part {
    /// The function, and those that it calls.
    pub fn to_function(
        &self,
        name: &str,
        library: &FunctionLibrary,
    ) -> Result<(FunctionDef, FunctionDefLibrary)> {
        let mut nodes = self.fragment.nodes.clone();
        for &arg in &self.fragment.args {
            let attrs = Attrs::new().with("dtype", nodes[arg].output_ports[0].dtype);
            nodes[arg] = new_node(format!("arg{arg}"), "Placeholder", attrs, Vec::new())?;
        }
        let mut graph = Graph::new(ff_runtime::registry());
        let def = self.graph_def(&nodes, library, graph.versions())?;
        let library = FunctionDefLibrary::clone(&def.library);
        let names = def.node.iter().map(|node| node.name.clone());
        let options = ImportOptions { return_nodes: names.collect(), ..ImportOptions::default() };
        let ids = graph.import(def, &options)?.nodes;
        let spec = FunctionSpec {
            name,
            inputs: self.fragment.args.iter().map(|&arg| Output::new(ids[arg], 0)).collect(),
            outputs: self
                .fragment
                .results
                .iter()
                .map(|result| Output::new(ids[result.node], result.index))
                .collect(),
            control_outputs: self.fragment.sinks().into_iter().map(|sink| ids[sink]).collect(),
            ..FunctionSpec::default()
        };
        Ok((graph.to_function(&spec)?, library))
    }

    /// The graph, and the keys under which its arguments are sent and its results asked for.
    pub fn to_graph(
        &self,
        library: &FunctionLibrary,
        versions: VersionDef,
    ) -> Result<(GraphDef, [Vec<String>; 2])> {
        let mut nodes = self.fragment.nodes.clone();
        let mut arg_keys = Vec::new();
        let mut result_keys = Vec::new();
        let terminal = |name: &str, keys: &mut Vec<String>| {
            let transfer = transfer(self.device, self.device.location, name.into());
            keys.push(transfer.to_string());
            transfer.to_attrs().with("client_terminated", true)
        };
        for (&arg, position) in self.fragment.args.iter().zip(&self.arg_positions) {
            let name = format!("feed_{position}");
            let attrs = terminal(&name, &mut arg_keys)
                .with("tensor_type", nodes[arg].output_ports[0].dtype);
            nodes[arg] = new_node(format!("{name}/of_the_client"), "_Recv", attrs, Vec::new())?;
        }
        for (&result, position) in self.fragment.results.iter().zip(&self.result_positions) {
            let name = format!("fetch_{position}");
            let attrs = terminal(&name, &mut result_keys)
                .with("T", nodes[result.node].output_ports[result.index].dtype);
            nodes.push(new_node(format!("{name}/of_the_client"), "_Send", attrs, vec![result])?);
        }
        Ok((self.graph_def(&nodes, library, versions)?, [arg_keys, result_keys]))
    }

    fn graph_def(
        &self,
        nodes: &[Node],
        library: &FunctionLibrary,
        versions: VersionDef,
    ) -> Result<GraphDef> {
        let names = unique_names(nodes);
        let node_def = |(node, name): (&Node, &String)| {
            let data =
                node.inputs.iter().map(|input| format!("{}:{}", names[input.node], input.index));
            let controls =
                node.control_inputs.iter().map(|&control| format!("^{}", names[control]));
            let mut attr = wire::node_attrs_to_proto(node.op.name(), &node.attrs)?;
            attr.remove("_class");
            let name = name.clone();
            let op = node.op.name().into();
            let device = self.device.location.to_string();
            Ok(NodeDef {
                name,
                op,
                input: data.chain(controls).collect(),
                device,
                attr,
                ..NodeDef::default()
            })
        };
        let node = nodes.iter().zip(&names).map(node_def).collect::<Result<Vec<_>>>()?;
        let function = library.called_by(&node).into_iter().cloned().collect();
        let library = FunctionDefLibrary { function, ..FunctionDefLibrary::default() }.into();
        Ok(GraphDef { node, library, versions: versions.into(), ..GraphDef::default() })
    }
}

/// The first node keeps a valid name, since a variable may be known by it.
fn unique_names(nodes: &[Node]) -> Vec<String> {
    let mut taken = HashSet::default();
    let name = |(id, node): (usize, &Node)| {
        let mut name =
            node.name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_./->".contains(c), "_");
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '.') {
            name.insert(0, 'n');
        }
        while !taken.insert(name.clone()) {
            name += &format!("_{id}");
        }
        name
    };
    nodes.iter().enumerate().map(name).collect()
}
