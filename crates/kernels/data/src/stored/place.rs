//! Which directory holds the snapshot of a pipeline.

use std::path::{Path, PathBuf};

use ff_tensor::Result;

use super::directory::{self, Metadata};
use super::fingerprint::{Method, combine, fingerprint};
use crate::args::Args;
use crate::graph::Policy;

/// In the metadata's `graph_hash`, which TensorFlow never reads, it precedes the exact hash.
const SEPARATOR: char = '/';

/// The directory is named by TensorFlow's hash, so that each finds the other's snapshots. That hash
/// confuses some pipelines, and so the metadata has the exact one too.
pub struct Place {
    pub dir: PathBuf,
    /// For when another pipeline has the first.
    pub other_dir: Option<PathBuf>,
    pub graph_hash: String,
}

impl Place {
    /// One that the program has chosen.
    pub fn named(root: &Path, name: String) -> Place {
        Place { dir: root.join(&name), other_dir: None, graph_hash: name }
    }

    /// `settings` are the hashes of what else decides the contents of the files.
    pub fn of_input(
        args: &Args,
        root: &Path,
        settings: &[u64],
        spell: fn(u64) -> String,
    ) -> Result<Place> {
        let graph = args.input()?.graph(args.env, Policy::Ignore)?;
        let lossy = settings.iter().copied().fold(fingerprint(&graph, Method::Lossy)?, combine);
        let exact = fingerprint(&graph, Method::Exact)?;
        Ok(Place {
            dir: root.join(spell(lossy)),
            other_dir: Some(root.join(spell(combine(lossy, exact)))),
            graph_hash: format!("{}{SEPARATOR}{exact:016x}", spell(lossy)),
        })
    }

    /// The directory as it is without the prefix, and its metadata.
    pub fn find(&self, prefix: &[u8]) -> Result<(&Path, Option<Metadata>)> {
        let read = |dir: &Path| directory::read_metadata(&directory::prefixed(prefix, dir));
        match (read(&self.dir)?, &self.other_dir) {
            (Some(Metadata { graph_hash, .. }), Some(other))
                if graph_hash.contains(SEPARATOR) && graph_hash != self.graph_hash =>
            {
                Ok((other, read(other)?))
            }
            (metadata, _) => Ok((&self.dir, metadata)),
        }
    }

    /// The directory that a checkpoint names, if it can be this pipeline's.
    pub fn recognize(&self, saved: &Path) -> Option<&Path> {
        [Some(&*self.dir), self.other_dir.as_deref()].into_iter().flatten().find(|it| *it == saved)
    }
}
