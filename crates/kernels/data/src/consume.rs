//! Ops that turn a dataset into something else.

use ff_formats::fs;
use ff_formats::records::{Compression, tfrecord};
use ff_framework::shapes::{scalars, unknown};
use ff_framework::{Attrs, KernelDef, NodeStates, RunEnv, wire};
use ff_kernels_common::Compose;
use ff_proto::CardinalityOptions;
use ff_tensor::{Result, TString, Tensor, invalid, require};

use crate::access::Keys;
use crate::args::{Args, declared_shapes, ops};
use crate::dataset::{Dataset, Element, single};
use crate::rows::batch;
use crate::transform::flat_map;

pub const KERNELS: &[KernelDef] = ops! {
    scalars, cardinality => "DatasetCardinality" "ExperimentalDatasetCardinality";
    declared_shapes, only_element => "DatasetToSingleElement";
    unknown, write_records => "DatasetToTFRecord" "ExperimentalDatasetToTFRecord";
    scalars,
        |args| Ok(vec![Tensor::scalar(TString::new(&args.input()?.options)?)?]) => "GetOptions";
    declared_shapes, element_at => "GetElementAtIndex";
    unknown, initialize_table => "InitializeTableFromDataset";
    declared_shapes, reduce => "ReduceDataset";
};

const COMPUTE_MODERATE: i32 = 2;

/// With the compute level `MODERATE`, the datasets that a `flat_map` joins are made and counted.
fn cardinality(args: &Args) -> Result<Element> {
    let options = args.attrs.optional("cardinality_options")?.unwrap_or_default();
    let options: CardinalityOptions = wire::decode(options, "cardinality_options")?;
    let cardinality = match options.compute_level.to_i32() {
        COMPUTE_MODERATE => flat_map::counted(args.input()?, args.env)?.cardinality,
        _ => args.input()?.cardinality,
    };
    Ok(vec![Tensor::scalar(cardinality.to_number())?])
}

fn element_at(args: &Args) -> Result<Element> {
    let get = args.input()?.getter(&mut Keys::default());
    // A negative index becomes one that no dataset has.
    let element = get(args.env, args.int("index")? as usize)?;
    args.signature.check(&element).map(|()| element)
}

fn only_element(args: &Args) -> Result<Element> {
    args.input()?.with_cursor(args.env, |cursor| {
        let element = cursor.next(args.env)?.ok_or_else(|| invalid!("Dataset was empty."))?;
        require!(cursor.next(args.env)?.is_none(), "Dataset had more than one element.")?;
        args.signature.check(&element).map(|()| element)
    })
}

fn reduce(args: &Args) -> Result<Element> {
    let function = args.function("f", "other_arguments")?;
    let mut state = args.list("initial_state")?.to_vec();
    let env = &RunEnv { node_states: &NodeStates::default(), ..*args.env };
    args.input()?.for_each(env, &mut |element| {
        let count = state.len();
        state.extend(element);
        state = function.call(env, std::mem::take(&mut state))?;
        require!(
            state.len() == count,
            "the function returned {} tensors for a state of {count}",
            state.len()
        )
    })?;
    args.signature.check(&state).map(|()| state)
}

fn write_records(args: &Args) -> Result<Element> {
    let path = fs::path_from_bytes(args.scalar::<TString>("filename")?);
    let compression =
        Compression::parse_for_tfrecords(args.scalar::<TString>("compression_type")?)?;
    args.input()?.with_cursor(args.env, |cursor| {
        let record = |element: Element| Ok(single::<TString>(&element, "a record")?.to_vec());
        tfrecord::write(path, compression, &mut || cursor.next(args.env)?.map(record).transpose())
    })?;
    Ok(Vec::new())
}

fn initialize_table(args: &Args) -> Result<Element> {
    let dataset = Dataset::of(args.tensor("dataset")?)?;
    let mut pairs = Vec::new();
    dataset
        .for_each(args.env, &mut |pair| Ok(pairs.try_reserve(1).map(|()| pairs.push(pair))?))?;
    let columns = if pairs.is_empty() {
        dataset.signature.dtypes.iter().map(|&dtype| Tensor::alloc(dtype, &[0])).collect()
    } else {
        batch(args.env, pairs)
    }?;
    let are_pairs = columns.len() == 2 && columns.iter().all(|column| column.rank() == 1);
    require!(are_pairs, "each element of the dataset must be two scalars: a key and a value")?;
    args.env.call_all(
        "InitializeTableV2",
        Attrs::new(),
        &mut [&args.inputs[..1], &columns].concat(),
    )
}
