//! Datasets as graphs, and what TensorFlow works out from those.

mod analysis;
mod auto_shard;
mod read;
mod write;

use ff_framework::shapes::scalars;
use ff_framework::{KernelDef, wire};
use ff_tensor::{Result, TString, Tensor};

pub use self::analysis::Policy;
pub use self::read::read;
use crate::args::{Args, ops};
use crate::dataset::Element;

pub const KERNELS: &[KernelDef] = ops! {
    scalars, |args| Ok(vec![auto_shard::auto_shard(args)?.into_tensor()?])
        => "AutoShardDataset" "ExperimentalAutoShardDataset";
    scalars, |args| Ok(vec![Tensor::scalar(analysis::batch_size(args.input()?).unwrap_or(-1))?])
        => "ComputeBatchSize";
    scalars, |args| Ok(vec![read(args.env, args.scalar::<TString>("graph_def")?)?.into_tensor()?])
        => "DatasetFromGraph";
    scalars, to_graph => "DatasetToGraph" "DatasetToGraphV2";
};

fn to_graph(args: &Args) -> Result<Element> {
    let dataset = args.input()?;
    let chosen = dataset.parsed_options()?.external_state_policy;
    let policy = match (chosen, args.attrs.optional("allow_stateful")?) {
        (Some(policy), _) => Policy::from_number(policy.to_i32().into()),
        (None, Some(true)) => Policy::Ignore,
        (None, Some(false)) => Policy::Fail,
        (None, None) => Policy::from_number(args.attrs.get("external_state_policy")?),
    };
    let mut graph = dataset.graph(args.env, policy)?;
    if args.attrs.get("strip_device_assignment")? {
        let functions = graph.library.get_or_insert_default().function.iter_mut();
        for node in functions.flat_map(|function| &mut function.node_def) {
            let local = node.device.find("/device:").unwrap_or(0);
            node.device.drain(..local);
        }
    }
    Ok(vec![Tensor::scalar(TString::new(&wire::encode(&graph, "a dataset's graph")?)?)?])
}
