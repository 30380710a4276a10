//! Which GraphDef versions can be read, and what old ones mean.

use ff_framework::Attrs;
pub use ff_framework::GRAPH_DEF_VERSION;
use ff_proto::VersionDef;
use ff_tensor::{ColdSort, PartialShape, Result, require, status};

use crate::{Node, NodeOp};

/// The first version that could read functions.
pub(crate) const FUNCTIONS_VERSION: i32 = 12;

/// Up to this version, a placeholder spelled an unknown shape as a scalar one.
const LAST_AMBIGUOUS_PLACEHOLDER_VERSION: i32 = 21;

pub(crate) fn check_readable(versions: &VersionDef) -> Result<()> {
    let VersionDef { producer, min_consumer, bad_consumers, .. } = versions;
    require!(*producer >= 0, "GraphDef producer version {producer} below min producer 0")?;
    require!(
        *min_consumer <= GRAPH_DEF_VERSION,
        "GraphDef min consumer version {min_consumer} above current version {GRAPH_DEF_VERSION}"
    )?;
    require!(
        !bad_consumers.contains(&GRAPH_DEF_VERSION),
        "GraphDef disallows consumer version {GRAPH_DEF_VERSION}"
    )
}

/// Makes `own` describe a graph that also holds nodes written under `other`.
pub(crate) fn merge(own: &mut VersionDef, other: &VersionDef) {
    own.producer = own.producer.min(other.producer);
    own.min_consumer = own.min_consumer.max(other.min_consumer);
    own.bad_consumers.extend(&other.bad_consumers);
    own.bad_consumers.cold_sort();
    own.bad_consumers.dedup();
}

pub(crate) fn check_not_removed(node: &Node, producer: i32) -> Result<()> {
    match node.op {
        NodeOp::Builtin(op) if op.deprecated_in.is_some_and(|version| version <= producer) => {
            Err(status!(
                Unimplemented,
                "Op {} is not available in GraphDef version {producer}. It has been removed in \
                 version {}.",
                op.name,
                op.deprecated_in.unwrap_or_default()
            ))
        }
        _ => Ok(()),
    }
}

/// Rewrites attributes whose meaning has changed since `producer`.
pub(crate) fn modernise(op: &str, attrs: &mut Attrs, producer: i32) {
    if producer <= LAST_AMBIGUOUS_PLACEHOLDER_VERSION
        && op == "Placeholder"
        && attrs.get::<PartialShape>("shape").is_ok_and(|shape| shape.rank() == Some(0))
    {
        attrs.set("shape", PartialShape::UNKNOWN);
    }
}
