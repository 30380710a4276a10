//! Making a session of either kind of model, and choosing its signature.

use std::num::NonZero;
use std::path::Path;

use ff_formats::saved_model::variables_prefix;
use ff_formats::{read_graph_def, read_saved_model};
use ff_graph::Graph;
use ff_runtime::{Session, SessionConfig, SharedGraph, load_saved_model, registry};
use ff_tensor::{Code, Result, Status, invalid, require};

use crate::args::CallArgs;
use crate::model::{ModelPath, import};
use crate::signature::{DEFAULT_SIGNATURE, DEFAULT_TAG, Signature, guess_signature};
use crate::text::listed;

pub struct Loaded {
    pub graph: SharedGraph,
    pub session: Session,
    pub signature: Signature,
    /// None for a frozen graph.
    pub tags: Option<Vec<String>>,
}

pub fn session_config(args: &CallArgs) -> SessionConfig {
    SessionConfig { threads: args.threads.and_then(|threads| NonZero::new(threads.into())), ..SessionConfig::default() }
}

pub fn load(args: &CallArgs) -> Result<Loaded> {
    let config = session_config(args);
    match ModelPath::of(&args.model)? {
        ModelPath::SavedModel(dir) => load_directory(dir, args, &config),
        ModelPath::Frozen(path) => {
            let def = read_graph_def(path)?;
            let asks_for_more = args.signature.is_some() || args.tags.is_some();
            require!(!asks_for_more, "{} is a frozen graph, which has no signatures or tags", path.display())?;
            let graph = import(def.clone()).map_err(|error| error.context(path.display()))?;
            let signature = guess_signature(&def, Some(&graph));
            let graph = SharedGraph::new(graph.into());
            Ok(Loaded { session: Session::new(graph.clone(), &config), graph, signature, tags: None })
        }
    }
}

fn load_directory(dir: &Path, args: &CallArgs, config: &SessionConfig) -> Result<Loaded> {
    let graph = SharedGraph::new(Graph::new(registry()).into());
    let load = |tags: &[String]| {
        let tags: Vec<&str> = tags.iter().map(String::as_str).filter(|tag| !tag.is_empty()).collect();
        load_saved_model(&graph, dir, &tags, config, false)
    };
    let (session, meta_graph) = match &args.tags {
        Some(tags) => load(tags),
        // Trying the usual tag first spares nearly every model a second reading.
        None => load(&[DEFAULT_TAG.into()]).or_else(|error| match &read_saved_model(dir)?.meta_graphs[..] {
            [only] if only.meta_info_def.tags != [DEFAULT_TAG] => load(&only.meta_info_def.tags),
            _ => Err(error),
        }),
    }?;
    let signature = choose_signature(Signature::declared(&meta_graph), args)?;
    Ok(Loaded { graph, session, signature, tags: Some(meta_graph.meta_info_def.tags.clone()) })
}

fn choose_signature(mut signatures: Vec<Signature>, args: &CallArgs) -> Result<Signature> {
    let wanted = args.signature.as_deref().unwrap_or(DEFAULT_SIGNATURE);
    match signatures.iter().position(|signature| signature.name == wanted) {
        Some(index) => Ok(signatures.swap_remove(index)),
        None if args.signature.is_none() && signatures.len() == 1 => Ok(signatures.swap_remove(0)),
        None if args.signature.is_none() && (signatures.is_empty() || !args.fetches.is_empty()) => {
            Ok(Signature::default())
        }
        None => {
            let names = listed(signatures.iter().map(|signature| &*signature.name));
            Err(invalid!("the model has no signature '{wanted}'; its signatures are: {names}"))
        }
    }
}

/// A SavedModel copied without its variables loads, and fails only once a run reads one.
pub fn explain_failed_run(model: &Path, error: Status) -> Status {
    match ModelPath::of(model) {
        Ok(ModelPath::SavedModel(dir))
            if error.code() == Code::FailedPrecondition && variables_prefix(dir) == Ok(None) =>
        {
            error.context(format_args!(
                "{} has no checkpoint, so its variables directory may not have been copied",
                dir.display()
            ))
        }
        _ => error,
    }
}
