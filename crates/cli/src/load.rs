//! Loading the model that the flags name, and choosing its signature.

use ferroflow::{Model, Options, Precision, Result, Signature};

use crate::args::{self, CallArgs};
use crate::error::{invalid, require};
use crate::text::listed;

pub fn options(args: &CallArgs) -> Options {
    let options = Options::new().threads(args.threads.map_or(0, usize::from));
    let options = match args.precision {
        Some(args::Precision::Full) => options.precision(Precision::Full),
        Some(args::Precision::Fast) => options.precision(Precision::Fast),
        None => options,
    };
    match &args.tags {
        Some(tags) => options.tags(tags.iter().filter(|tag| !tag.is_empty())),
        None => options,
    }
}

pub fn choose_signature(model: &Model, args: &CallArgs) -> Result<Signature> {
    let is_declared = model.tags().is_some() || args.signature.is_none();
    require!(
        is_declared,
        "{} is a frozen graph, which has no signatures or tags",
        args.model.display()
    )?;
    let found = args
        .signature
        .as_ref()
        .map_or_else(|| model.default_signature(), |name| model.signature(name));
    let needs_none =
        args.signature.is_none() && (model.signatures().is_empty() || !args.fetches.is_empty());
    match found {
        Ok(signature) => Ok(signature.clone()),
        Err(_) if needs_none => Ok(Signature::default()),
        Err(_) => {
            let wanted = args.signature.as_deref().unwrap_or(Signature::DEFAULT_NAME);
            let names = listed(model.signatures().iter().map(Signature::name));
            Err(invalid!("the model has no signature '{wanted}'; its signatures are: {names}"))
        }
    }
}
