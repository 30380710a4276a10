//! String handles: tokens by which a graph chooses an iterator as it runs.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use ff_framework::ResourceHandle;
use ff_tensor::{Result, TString, Tensor, invalid, require};
use parking_lot::Mutex;

use super::Iterator;
use crate::args::Args;
use crate::dataset::{Element, Signature};

/// The iterators of a session or context whose string handles have been given out.
type Published = Mutex<BTreeMap<Vec<u8>, Weak<Iterator>>>;

const CONTAINER: &str = "_iterators";

fn published(args: &Args) -> Result<Tensor> {
    args.env.device.shared_resources().named(CONTAINER, "published", Published::default)
}

pub fn to_string(args: &Args) -> Result<Element> {
    args.inputs[0].dims::<0>("the iterator's handle")?;
    let iterator = Iterator::of(&args.inputs[0])?;
    let published = published(args)?;
    let mut published = ResourceHandle::of(&published)?.get::<Published>()?.lock();
    published.retain(|_, iterator| iterator.strong_count() > 0);
    let token = format!("iterator/{}", iterator.number);
    if iterator.is_kept_by_token {
        args.env.device.resources().named(CONTAINER, &token, || iterator.clone())?;
    }
    published.insert(token.clone().into_bytes(), Arc::downgrade(iterator));
    Ok(vec![Tensor::scalar(TString::from(&*token))?])
}

pub fn from_string(args: &Args) -> Result<Element> {
    let token = args.scalar::<TString>("string_handle")?;
    let published = published(args)?;
    let found = ResourceHandle::of(&published)?
        .get::<Published>()?
        .lock()
        .get(&**token)
        .and_then(Weak::upgrade);
    let iterator =
        found.ok_or_else(|| invalid!("{token:?} is not the string handle of a live iterator"))?;
    let here = args.env.device.name();
    require!(iterator.device == here, "the iterator is on {}, not on {here}", iterator.device)?;
    let mut wanted = Signature::clone(args.signature);
    if wanted.dtypes.is_empty() {
        wanted.dtypes.clone_from(&iterator.signature.dtypes);
    }
    if wanted.shapes.is_empty() {
        wanted.shapes.clone_from(&iterator.signature.shapes);
    }
    wanted.expect_compatible(&iterator.signature)?;
    let resources = args.env.device.resources();
    let kept = resources.find(CONTAINER, &String::from_utf8_lossy(token));
    Ok(vec![kept.map_or_else(|| resources.anonymous(iterator), Ok)?])
}
