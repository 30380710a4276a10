//! Loading a model, and calling its signatures.

use std::ops::Index;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ff_formats::saved_model::MemoryModel;
use ff_formats::{read_graph_def, read_saved_model};
use ff_runtime::load_saved_model;
use ff_runtime::signature::{self, DEFAULT_TAG, listed};
use ff_tensor::{Status, require};

use crate::graph::import;
use crate::guard::guard;
use crate::session::Source;
use crate::{Graph, ModelPath, Options, Result, Session, Signature, Tensor};

/// A SavedModel or a frozen graph, ready to call. Any number of threads may call it at once.
///
/// ```
/// use ferroflow::{Model, Tensor};
///
/// let model = Model::load("testdata/linear")?;
/// let inputs = model.signature("serving_default")?.inputs();
/// assert_eq!(inputs.iter().map(|input| &input.name).collect::<Vec<_>>(), ["bias", "x"]);
///
/// let x = Tensor::new(&[2, 2], &[1f32, 0.0, 0.0, 1.0])?;
/// let outputs = model.call("serving_default", [("x", x), ("bias", Tensor::scalar(10f32)?)])?;
/// assert_eq!(outputs["y"].as_slice::<f32>()?, [11.0, 12.0]);
/// # Ok::<(), ferroflow::Error>(())
/// ```
#[derive(Debug)]
pub struct Model {
    session: Session,
    signatures: Vec<Signature>,
    tags: Option<Vec<String>>,
}

impl Model {
    /// Loads a SavedModel's directory, restoring its variables, or a frozen graph's file.
    pub fn load(path: impl AsRef<Path>) -> Result<Model> {
        Model::load_with(path, &Options::new())
    }

    /// As [`load`](Model::load), with the tags, threads and timeout of `options`.
    pub fn load_with(path: impl AsRef<Path>, options: &Options) -> Result<Model> {
        let path = ModelPath::of(path)?;
        guard(|| match path {
            ModelPath::SavedModel(dir) => Model::load_saved(&Source::Directory(dir), options),
            ModelPath::Frozen(file) => Model::load_frozen(&file, options),
        })
    }

    /// Loads a SavedModel from the contents of its files, without touching the disk.
    ///
    /// Names are relative to the model's directory, or are those of an archive that holds it.
    ///
    /// ```
    /// use ferroflow::{Model, Options};
    ///
    /// let files = [("saved_model.pbtxt", std::fs::read("testdata/linear/saved_model.pbtxt")?)];
    /// let model = Model::load_from_memory(files, &Options::new())?;
    /// assert_eq!(model.default_signature()?.name(), "serving_default");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn load_from_memory(
        files: impl IntoIterator<Item = (impl Into<PathBuf>, impl Into<Vec<u8>>)>,
        options: &Options,
    ) -> Result<Model> {
        let files = files.into_iter().map(|(name, bytes)| (name.into(), bytes.into())).collect();
        guard(|| {
            let files = Arc::new(MemoryModel::new(files)?);
            let model = Model::load_saved(&Source::Memory(files.clone()), options)?;
            files.keep_only_assets();
            Ok(model)
        })
    }

    fn load_saved(source: &Source, options: &Options) -> Result<Model, Status> {
        match &options.tags {
            Some(tags) => Model::load_tagged(source, tags, options),
            None => Model::load_untagged(source, options),
        }
    }

    fn load_tagged(source: &Source, tags: &[String], options: &Options) -> Result<Model, Status> {
        let tags: Vec<&str> = tags.iter().map(String::as_str).collect();
        let graph = Graph::new();
        let config = options.session_config();
        let (engine, meta_graph) = load_saved_model(&graph.0, source.dir(), &tags, &config, false)?;
        Ok(Model {
            session: Session::from_engine(engine, graph, &config, Some(source.clone())),
            signatures: Signature::declared(&meta_graph),
            tags: Some(meta_graph.meta_info_def.tags.clone()),
        })
    }

    /// Trying the usual tag first spares nearly every model a second reading.
    fn load_untagged(source: &Source, options: &Options) -> Result<Model, Status> {
        let usual = Model::load_tagged(source, &[DEFAULT_TAG.into()], options);
        usual.or_else(|error| match &read_saved_model(source.dir())?.meta_graphs[..] {
            [only] if only.meta_info_def.tags != [DEFAULT_TAG] => {
                Model::load_tagged(source, &only.meta_info_def.tags, options)
            }
            _ => Err(error),
        })
    }

    fn load_frozen(file: &Path, options: &Options) -> Result<Model, Status> {
        let def = read_graph_def(file)?;
        require!(
            options.tags.is_none(),
            "{} is a frozen graph, which has no signatures or tags",
            file.display()
        )?;
        let graph = import(def.clone()).map_err(|error| error.context(file.display()))?;
        let signatures = vec![Signature::guess(&def, Some(&graph))];
        let session = Session::open(Graph::from_engine(graph), &options.session_config());
        Ok(Model { session, signatures, tags: None })
    }

    /// The tags of the graph that was loaded; `None` for a frozen graph.
    pub fn tags(&self) -> Option<&[String]> {
        self.tags.as_deref()
    }

    /// The session that runs it, which can feed and fetch any tensor of its graph.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The ways to call it, in the order of their names. A frozen graph has one, with an empty
    /// name.
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    /// The signature of this name. The error, `NotFound`, lists the names.
    pub fn signature(&self, name: &str) -> Result<&Signature> {
        self.find(Some(name))
    }

    /// `serving_default`, or else the only signature.
    pub fn default_signature(&self) -> Result<&Signature> {
        self.find(None)
    }

    fn find(&self, name: Option<&str>) -> Result<&Signature> {
        guard(|| {
            Ok(&self.signatures
                [signature::find(self.signatures.iter().map(Signature::name), name)?])
        })
    }

    /// Computes all the outputs of a signature.
    ///
    /// Inputs come in any order. Each must have the declared type and shape, and be given unless it
    /// has a default.
    pub fn call<'a>(
        &self,
        signature: &str,
        inputs: impl IntoIterator<Item = (&'a str, Tensor)>,
    ) -> Result<Outputs> {
        let outputs: Vec<_> =
            self.signature(signature)?.outputs().iter().map(|output| &*output.name).collect();
        self.call_for(signature, inputs, &outputs)
    }

    /// As [`call`](Model::call), but computes only the outputs named.
    pub fn call_for<'a>(
        &self,
        signature: &str,
        inputs: impl IntoIterator<Item = (&'a str, Tensor)>,
        outputs: &[&str],
    ) -> Result<Outputs> {
        let signature = &self.signature(signature)?.engine;
        let inputs = inputs.into_iter().map(|(name, value)| (name, value.0)).collect();
        let graph = &self.session.graph().0;
        let values =
            self.session.compute(|engine| signature.call(engine, graph, inputs, outputs))?;
        Ok(Outputs(outputs.iter().map(|&name| name.to_owned()).zip(values).collect()))
    }
}

/// The results of a call, by name. Indexing panics for a name that is not there, as a map's does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outputs(Vec<(String, Tensor)>);

impl Outputs {
    /// The output of this name.
    pub fn get(&self, name: &str) -> Option<&Tensor> {
        self.iter().find(|&(own, _)| own == name).map(|(_, value)| value)
    }

    /// Each name and value, in the order of the signature or of the names asked for.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Tensor)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}

impl Index<&str> for Outputs {
    type Output = Tensor;

    #[track_caller]
    fn index(&self, name: &str) -> &Tensor {
        match self.get(name) {
            Some(value) => value,
            None => panic!(
                "there is no output '{name}'; the call gave {}",
                listed(self.iter().map(|(name, _)| name))
            ),
        }
    }
}

impl IntoIterator for Outputs {
    type Item = (String, Tensor);
    type IntoIter = std::vec::IntoIter<(String, Tensor)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
