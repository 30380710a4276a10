//! Writes a dataset as a graph that makes it, with the node `dataset` for its result.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use ff_framework::{
    ANONYMOUS_NAME, AttrValue, Attrs, GRAPH_DEF_VERSION, ResourceHandle, RunEnv, Variable, wire,
};
use ff_kernels_common::Compose;
use ff_proto::{FunctionDef, FunctionDefLibrary, GraphDef, NodeDef, VersionDef};
use ff_tensor::{DType, Object, PartialShape, Result, Tensor, status};

use super::Policy;
use super::analysis::functions_of;
use crate::cursor::with_room;
use crate::dataset::Dataset;
use crate::recipe::Recipe;
use crate::rows::row;
use crate::transform::cache::Memory;
use crate::transform::seeds::SeedGenerator;
use crate::transform::settings::Absent;

impl Dataset {
    /// The variables and tables that it captures are copied into the graph.
    pub fn graph(&self, env: &RunEnv, policy: Policy) -> Result<GraphDef> {
        let (nodes, functions, written) = Default::default();
        let mut writer = Writer { env, nodes, functions, written };
        let result = policy.check(self).and_then(|()| writer.dataset(&self.recipe));
        let result = result.map_err(|error| {
            let message = error.message();
            status!(FailedPrecondition, "Failed to serialize the input pipeline graph: {message}")
        })?;
        let attrs = Attrs::new().with("T", DType::Variant).with("index", 0);
        writer.node("_Retval", &attrs, vec![result])?;
        writer.nodes.last_mut().expect("it was just added").name = "dataset".into();
        let function = writer.functions.into_values().map(Arc::unwrap_or_clone).collect();
        Ok(GraphDef {
            node: writer.nodes,
            library: FunctionDefLibrary { function, ..Default::default() }.into(),
            versions: VersionDef { producer: GRAPH_DEF_VERSION, ..Default::default() }.into(),
            ..Default::default()
        })
    }
}

/// Each method adds nodes, and returns the name of the one that gives the value.
struct Writer<'a> {
    env: &'a RunEnv<'a>,
    nodes: Vec<NodeDef>,
    functions: BTreeMap<String, Arc<FunctionDef>>,
    /// By the address of a recipe or a resource, so that what is used twice is written once.
    written: HashMap<usize, String>,
}

impl Writer<'_> {
    fn node(&mut self, op: &str, attrs: &Attrs, input: Vec<String>) -> Result<String> {
        let name = format!("{}/_{}", op.trim_start_matches('_'), self.nodes.len());
        let mut attr = wire::node_attrs_to_proto(op, attrs)?;
        attr.retain(|name, _| !name.starts_with('_'));
        let node = NodeDef { name: name.clone(), op: op.into(), input, attr, ..Default::default() };
        self.nodes.try_reserve(1)?;
        self.nodes.push(node);
        Ok(name)
    }

    fn once<T>(
        &mut self,
        it: &T,
        write: impl FnOnce(&mut Self) -> Result<String>,
    ) -> Result<String> {
        let address = std::ptr::from_ref(it).addr();
        if let Some(name) = self.written.get(&address) {
            return Ok(name.clone());
        }
        with_room(|| write(self)).inspect(|name| drop(self.written.insert(address, name.clone())))
    }

    fn dataset(&mut self, recipe: &Recipe) -> Result<String> {
        self.once(recipe, |this| {
            if recipe.name() == "NonSerializable" {
                return Err(status!(Unimplemented, "NonSerializableDataset cannot be serialized"));
            }
            for (name, function) in functions_of(recipe) {
                if *this.functions.entry(name).or_insert_with(|| function.clone()) != function {
                    let name = &function.signature.name;
                    return Err(status!(Unimplemented, "two of its functions are named '{name}'"));
                }
            }
            let inputs = recipe.inputs.iter().map(|input| this.tensor(input));
            let inputs = inputs.collect::<Result<_>>()?;
            this.node(recipe.op.name, &recipe.attrs, inputs)
        })
    }

    fn tensor(&mut self, tensor: &Tensor) -> Result<String> {
        let dtype = tensor.dtype();
        if dtype == DType::Resource {
            let handle = ResourceHandle::of(tensor)?;
            return self.once(handle, |this| this.resource(tensor, handle));
        }
        let objects = if dtype == DType::Variant { tensor.data::<Object>()? } else { &[] };
        if !objects.first().is_some_and(Object::is::<Dataset>) {
            let attrs = Attrs::new().with("dtype", dtype).with("value", tensor.clone());
            return self.node("Const", &attrs, Vec::new());
        }
        let Some(&count) = tensor.shape().first() else {
            return self.dataset(&Dataset::of(tensor)?.recipe);
        };
        let rows = (0..count).map(|it| self.tensor(&row(std::slice::from_ref(tensor), it)?[0]));
        let rows = rows.collect::<Result<_>>()?;
        let attrs = Attrs::new().with("N", count as i64).with("T", dtype).with("axis", 0);
        self.node("Pack", &attrs, rows)
    }

    fn resource(&mut self, tensor: &Tensor, handle: &ResourceHandle) -> Result<String> {
        if handle.get::<Memory>().is_ok() {
            return self.node("DummyMemoryCache", &Attrs::new(), Vec::new());
        }
        if handle.get::<Absent>().is_ok() || handle.get::<SeedGenerator>().is_ok() {
            return self.node("DummySeedGenerator", &Attrs::new(), Vec::new());
        }
        if let Ok(variable) = Variable::of(tensor) {
            let value = variable.read()?;
            let typed = Attrs::new().with("dtype", value.dtype());
            let shape = AttrValue::from(PartialShape::from(value.shape()));
            let attrs = typed.clone().with("shape", shape).with("shared_name", ANONYMOUS_NAME);
            return self.filled(("VarHandleOp", attrs), ("AssignVariableOp", typed), &[value]);
        }
        let contents = self.env.call("_LookupTableContents", Attrs::new(), &mut [tensor.clone()]);
        let contents = contents.map_err(|error| error.context("a resource that it captures"))?;
        let unwrap = |it: &Object| it.decoded::<Tensor>().cloned();
        let contents = contents.data::<Object>()?.iter().map(unwrap).collect::<Result<Vec<_>>>()?;
        let [keys, values] = [0, 1].map(|index| contents[index].dtype());
        let mut attrs = Attrs::new().with("key_dtype", keys).with("value_dtype", values);
        let mut op = "AnonymousMutableHashTable";
        if contents[1].rank() > 1 {
            attrs.set("value_shape", PartialShape::from(&contents[1].shape()[1..]));
            op = "AnonymousMutableHashTableOfTensors";
        }
        let typed = Attrs::new().with("Tin", keys).with("Tout", values);
        self.filled((op, attrs), ("LookupTableImportV2", typed), &contents)
    }

    /// A new resource, once the second op has put `contents` in it.
    fn filled(
        &mut self,
        (make, make_attrs): (&str, Attrs),
        (fill, fill_attrs): (&str, Attrs),
        contents: &[Tensor],
    ) -> Result<String> {
        let handle = self.node(make, &make_attrs, Vec::new())?;
        let contents = contents.iter().map(|tensor| self.tensor(tensor));
        let inputs = [Ok(handle.clone())].into_iter().chain(contents).collect::<Result<_>>()?;
        let done = self.node(fill, &fill_attrs, inputs)?;
        let attrs = Attrs::new().with("T", DType::Resource);
        self.node("Identity", &attrs, vec![handle, format!("^{done}")])
    }
}
