//! Builds a loop of `Enter`, `Merge`, `Switch`, `NextIteration` and `Exit` nodes around a condition
//! and a body.

use ff_framework::{Attrs, wire};
use ff_proto::{GraphDef, NodeDef};
use ff_tensor::{DType, Result, require};

use crate::import::Renamer;
use crate::{Graph, ImportOptions, NodeSpec, Output, TensorName};

/// The iterations that TensorFlow lets run at once, unless told otherwise.
const PARALLEL_ITERATIONS: i64 = 10;

/// The condition or the body of a loop: a graph whose first nodes stand for the loop's variables.
pub struct LoopPart<'a> {
    pub graph: &'a Graph,
    pub outputs: &'a [Output],
}

impl Graph {
    /// Adds a placeholder, named `prefix` and a number, for each of the tensors `inputs` of
    /// `outer`.
    pub fn add_loop_variables(
        &mut self,
        prefix: &str,
        outer: &Graph,
        inputs: &[Output],
    ) -> Result<Vec<Output>> {
        let mut add = |(position, &input): (usize, &Output)| {
            let dtype = outer.fact(outer.check_output(input)?).dtype;
            let spec =
                NodeSpec::new("Placeholder", format!("{prefix}{position}")).attr("dtype", dtype);
            Ok(Output::new(self.add_node(spec)?, 0))
        };
        inputs.iter().enumerate().map(&mut add).collect()
    }

    /// Adds the whole loop under `name/`, or nothing. Returns the final value of each variable.
    pub fn add_while(
        &mut self,
        name: &str,
        inputs: &[Output],
        cond: LoopPart,
        body: LoopPart,
    ) -> Result<Vec<Output>> {
        require!(!name.is_empty(), "a loop needs a name")?;
        require!(!inputs.is_empty(), "a loop needs at least one variable")?;
        let counts = (cond.outputs.len(), body.outputs.len());
        require!(
            counts == (1, inputs.len()),
            "a loop needs one condition, and a new value for each variable"
        )?;
        let dtype = cond.graph.fact(cond.graph.check_output(cond.outputs[0])?).dtype;
        require!(
            dtype == DType::Bool,
            "BuildWhileLoop: 'cond' argument must return a boolean output, got {dtype}"
        )?;
        self.update_scopes();
        // Two loops must not share a frame, and only their scopes are made unique.
        let frame = if self.scopes.is_taken(name) {
            format!("{name}_{}", self.nodes.len())
        } else {
            name.into()
        };

        let mut def = GraphDef { versions: self.versions().into(), ..GraphDef::default() };
        let predicate = cond.copy_into(
            &mut def,
            "cond/",
            inputs.len(),
            |variable| numbered("Merge", variable),
            "Merge",
        )?;
        def.node.push(node("LoopCond", 0, &predicate, Attrs::new())?);
        let running = |variable| format!("{}:1", numbered("Switch", variable));
        let next_values = body.copy_into(&mut def, "body/", inputs.len(), running, "Identity")?;

        let mut options = ImportOptions {
            prefix: name.into(),
            uniquify_prefix: true,
            ..ImportOptions::default()
        };
        options.allow_unknown_colocation = true;
        for (variable, (&input, next)) in inputs.iter().zip(next_values).enumerate() {
            let typed = Attrs::new().with("T", self.fact(self.check_output(input)?).dtype);
            let own = |op| numbered(op, variable);
            let entry = typed
                .clone()
                .with("frame_name", &*frame)
                .with("parallel_iterations", PARALLEL_ITERATIONS);
            def.node.extend([
                node("Enter", variable, &[own("input")], entry)?,
                node(
                    "Merge",
                    variable,
                    &[own("Enter"), own("NextIteration")],
                    typed.clone().with("N", 2),
                )?,
                node("Switch", variable, &[own("Merge"), "LoopCond".into()], typed.clone())?,
                node("NextIteration", variable, &[next], typed.clone())?,
                node("Exit", variable, &[own("Switch")], typed.clone())?,
            ]);
            if variable == 0 {
                def.node.push(node("Identity", 0, &[running(0)], typed)?);
            }
            options.input_map.insert(TensorName { node: own("input"), index: Some(0) }, input);
            options.return_outputs.push(TensorName { node: own("Exit"), index: Some(0) });
        }
        Ok(self.import(def, &options)?.outputs)
    }
}

impl LoopPart<'_> {
    /// Copies the nodes and functions, and returns the names of the outputs. A node without inputs
    /// waits for `pivot`, which puts it inside the loop.
    fn copy_into(
        &self,
        def: &mut GraphDef,
        prefix: &str,
        variable_count: usize,
        variable: impl Fn(usize) -> String,
        pivot: &str,
    ) -> Result<Vec<String>> {
        let nodes = self.graph.nodes();
        let tensor = |&Output { node, index }: &Output| match node < variable_count {
            true => variable(node),
            false => format!("{prefix}{}:{index}", nodes[node].name),
        };
        let control = |&id: &usize| match id < variable_count {
            true => format!("^{pivot}"),
            false => format!("^{prefix}{}", nodes[id].name),
        };
        let renamer = Renamer::with_prefix(prefix);
        for node in nodes.iter().skip(variable_count) {
            let mut copy = node.to_def()?;
            renamer.rename(&mut copy);
            copy.input.extend(
                node.inputs.iter().map(tensor).chain(node.control_inputs.iter().map(control)),
            );
            if copy.input.is_empty() {
                copy.input.push(format!("^{pivot}"));
            }
            def.node.push(copy);
        }
        let from = self.graph.library.to_proto();
        let to = def.library.get_or_insert_default();
        to.function.extend(from.function);
        to.gradient.extend(from.gradient);
        self.outputs.iter().map(|&output| Ok(tensor(&self.graph.check_output(output)?))).collect()
    }
}

fn numbered(name: &str, number: usize) -> String {
    if number == 0 { name.into() } else { format!("{name}_{number}") }
}

fn node(op: &str, number: usize, inputs: &[String], attrs: Attrs) -> Result<NodeDef> {
    let name = numbered(op, number);
    let attr = wire::attrs_to_proto(&attrs)?;
    Ok(NodeDef { name, op: op.into(), input: inputs.to_vec(), attr, ..NodeDef::default() })
}
