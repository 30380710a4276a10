//! The ops that load a model into a resource and run it.

use std::sync::Arc;

use ff_formats::fs;
use ff_framework::{
    Kernel, KernelCtx, KernelDef, NodeInfo, ResourceAddress, ResourceHandle, ShapeCtx, kernel,
    shapes,
};
use ff_pool::fork::RwLock;
use ff_tensor::{PartialShape, Result, TString, Tensor, invalid, require, status};

use crate::batch::batch_size;
use crate::model::{Model, Options};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("SimpleMLCreateModelResource", shapes::scalars, create),
    KernelDef::new("SimpleMLLoadModelFromPath", shapes::unknown, load_by_name),
    KernelDef::new("SimpleMLLoadModelFromPathWithHandle", shapes::unknown, load_by_handle),
    KernelDef::new("SimpleMLInferenceOp", predictions_shape, predict_by_name),
    KernelDef::new("SimpleMLInferenceOpWithHandle", predictions_shape, predict_by_handle),
    KernelDef::new("SimpleMLInferenceLeafIndexOpWithHandle", leaves_shape, leaves),
];

/// Holds the models that go by a `model_identifier`.
const CONTAINER: &str = "simple_ml_model_serving";
/// The input of an inference op that follows the features.
const HANDLE: usize = 6;

/// Loading again replaces the model. Calls that are under way finish with the old one.
#[derive(Default)]
struct Resource(RwLock<Option<Arc<Model>>>);

fn model_of(handle: &Tensor) -> Result<Arc<Model>> {
    let model = ResourceHandle::of(handle)?.get::<Resource>()?.0.read().clone();
    model.ok_or_else(|| invalid!("no model has been loaded into this resource"))
}

fn load(path: &Tensor, prefix: &[u8], options: Options) -> Result<Option<Arc<Model>>> {
    require!(path.len() == 1, "path must hold one string, but has {}", path.len())?;
    let mut directory = fs::path_from_bytes(path.data::<TString>()?[0].as_bytes()).to_owned();
    if fs::find(&directory.join("saved_model.pb")).is_ok_and(|found| found.is_some()) {
        directory.push("assets");
    }
    let read = |name: &str| {
        // Not `join`, with which a prefix that starts with a slash would replace the directory.
        let mut path = directory.join("").into_os_string();
        path.push(fs::path_from_bytes(prefix));
        path.push(name);
        fs::read(path.as_ref())
    };
    let model = Model::load(&read, options)
        .map_err(|error| error.context(format_args!("the model in {}", directory.display())))?;
    Ok(Some(Arc::new(model)))
}

fn create(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let address = ResourceAddress::of(node)?;
    kernel(move |cx| cx.set_output(0, address.open(cx.env, Resource::default)?))
}

fn load_by_name(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let name: String = node.attrs.get("model_identifier")?;
    kernel(move |cx| {
        let resources = cx.env.device.resources();
        if resources.find(CONTAINER, &name).is_none() {
            let model = load(cx.input(0), b"", Options::default())?;
            resources.named(CONTAINER, &name, || Resource(RwLock::new(model)))?;
        }
        Ok(())
    })
}

fn load_by_handle(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let prefix = node.attrs.get::<&[u8]>("file_prefix")?.to_vec();
    let outputs: Vec<&str> = node.attrs.get("output_types")?;
    if let Some(other) = outputs.iter().find(|&&output| output != "LEAVES") {
        return Err(invalid!("output_types may only hold \"LEAVES\", but holds {other:?}"));
    }
    let options = Options {
        gives_leaves: !outputs.is_empty(),
        refuses_slow_engine: !node.attrs.get::<bool>("allow_slow_inference")?,
    };
    kernel(move |cx| {
        let resource = ResourceHandle::of(cx.input(0))?.get::<Resource>()?;
        let model = load(cx.input(1), &prefix, options)?;
        let _old = std::mem::replace(&mut *resource.0.write(), model);
        Ok(())
    })
}

fn batch_dim(c: &ShapeCtx) -> Result<Option<usize>> {
    let mut sizes = [None; 4];
    for (input, size) in sizes[..3].iter_mut().enumerate() {
        [*size, _] = c.input(input).expect_rank()?;
    }
    c.input(3).with_rank(1)?;
    c.input(4).with_rank(1)?;
    let [splits] = c.input(5).expect_rank()?;
    sizes[3] = splits.map(|splits| splits.saturating_sub(1));
    let size = batch_size(sizes.into_iter().flatten())?;
    Ok((size > 0 || !sizes.contains(&None)).then_some(size))
}

fn predictions_shape(c: &mut ShapeCtx) -> Result<()> {
    let width = Some(c.attrs.get::<usize>("dense_output_dim")?);
    c.set_output(0, PartialShape::from_iter([batch_dim(c)?, width]))?;
    c.set_output(1, PartialShape::from_iter([width]))
}

fn leaves_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, PartialShape::from_iter([batch_dim(c)?, None]))
}

fn predict(cx: &mut KernelCtx, model: &Model, width: usize) -> Result<()> {
    let labels = model.labels();
    require!(
        labels.len() == width,
        "dense_output_dim is {width}, but the model has {} outputs",
        labels.len()
    )?;
    cx.set_outputs([model.predict(cx.inputs(), cx.pool())?, labels.clone()])
}

fn predict_by_name(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let name: String = node.attrs.get("model_identifier")?;
    let width = node.attrs.get("dense_output_dim")?;
    kernel(move |cx| {
        let handle = cx.env.device.resources().find(CONTAINER, &name).ok_or_else(|| {
            status!(NotFound, "no model {name:?}: SimpleMLLoadModelFromPath must run first")
        })?;
        predict(cx, &*model_of(&handle)?, width)
    })
}

fn predict_by_handle(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let width = node.attrs.get("dense_output_dim")?;
    kernel(move |cx| predict(cx, &*model_of(cx.input(HANDLE))?, width))
}

fn leaves(_: &NodeInfo) -> Result<Box<dyn Kernel>> {
    kernel(|cx| cx.set_output(0, model_of(cx.input(HANDLE))?.leaves(cx.inputs(), cx.pool())?))
}
