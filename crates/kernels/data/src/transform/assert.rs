//! Stages that check what a program believes of its pipeline.

use std::sync::Arc;

use ff_framework::{KernelDef, RunEnv, wire};
use ff_proto::NameAttrList;
use ff_tensor::{Result, TString, invalid, require, status};

use crate::args::{Args, datasets};
use crate::cursor::{Cursor, with_room};
use crate::dataset::{Cardinality, Dataset, Open};
use crate::recipe::{kind, plain};

pub const KERNELS: &[KernelDef] = datasets! {
    assert_cardinality: "AssertCardinalityDataset";
    assert_next: "AssertNextDataset" "ExperimentalAssertNextDataset";
    assert_prev: "AssertPrevDataset";
};

fn assert_cardinality(args: &Args) -> Result<Dataset> {
    let number = args.int("cardinality")?;
    let cardinality = Cardinality::from_number(number);
    let step = move |seen: &mut i64, input: &mut Cursor, env: &RunEnv| {
        let element = input.next(env)?;
        *seen += i64::from(element.is_some());
        let (is_wrong, bound) = match element {
            Some(_) => (cardinality != Cardinality::Infinite && *seen > number, "at least"),
            None => (*seen != number, "only"),
        };
        if is_wrong {
            let wanted = if cardinality == Cardinality::Infinite {
                "endless".into()
            } else {
                number.to_string()
            };
            let message = format!("The input dataset was expected to contain {wanted} elements");
            return Err(status!(FailedPrecondition, "{message} but contained {bound} {seen}."));
        }
        Ok(element)
    };
    let dataset =
        args.stage(cardinality, step, |seen, _, state| state.int("num_elements", seen))?;
    let input = args.input()?;
    if input.cardinality != cardinality && input.cardinality != Cardinality::Unknown {
        let actual = input.cardinality.to_number();
        return Ok(dataset.indexed(&[input], move |_, _, _| {
            let message = format!("The input dataset was expected to contain {number} elements");
            Err(status!(FailedPrecondition, "{message} but contained {actual}."))
        }));
    }
    Ok(dataset.selecting(input, |index| index))
}

/// It is checked when a pass starts, once its consumers are known.
fn assert_next(args: &Args) -> Result<Dataset> {
    args.tensor("transformations")?.dims::<1>("transformations")?;
    Ok(Dataset { has_assertion: true, ..args.unchanged()? })
}

/// `consumers` are the datasets that `dataset` feeds, with the nearest last.
pub fn check_consumers<'a>(dataset: &'a Dataset, consumers: &mut Vec<&'a Dataset>) -> Result<()> {
    if !dataset.has_assertion {
        return Ok(());
    }
    let recipe = &dataset.recipe;
    if recipe.name() == "AssertNext" {
        check_names(recipe.input("transformations")?.data()?, consumers)?;
    }
    // These make no iterator in TensorFlow.
    let is_named = !matches!(recipe.name(), "Options" | "Finalize");
    consumers.extend(is_named.then_some(dataset));
    recipe.sources().try_for_each(|source| with_room(|| check_consumers(source, consumers)))?;
    consumers.pop_if(|_| is_named);
    Ok(())
}

/// A stage may go by any name that TensorFlow's default rewrites could give it.
fn check_names(asserted: &[TString], consumers: &[&Dataset]) -> Result<()> {
    // What TensorFlow may add at the end.
    let mut added = ["Prefetch", "Root"].into_iter();
    let kind_of = |dataset: &Dataset| kind(dataset.recipe.op.name);
    let mut actual = consumers.iter().rev().peekable();
    for (offset, name) in asserted.iter().enumerate() {
        let name = String::from_utf8_lossy(name);
        let name = name.trim_end_matches("Impl");
        let fused = match plain(name) {
            "MapAndBatch" => Some("Map"),
            "ShuffleAndRepeat" => Some("Shuffle"),
            _ => None,
        };
        // One that has no stage of its own changes nothing, and may have been dropped.
        let is_dropped = |it: &Dataset| kind_of(it) != it.kind && kind_of(it) != kind(name);
        while actual.next_if(|it| is_dropped(it)).is_some() {}
        actual.next_if(|it| Some(it.kind) == fused);
        let found =
            actual.next().map(|it| kind_of(it)).or_else(|| added.find(|&added| added == name));
        require!(
            found == Some(kind(name)),
            "Asserted transformation matching {name} at offset {offset} but encountered {} \
             transformation instead.",
            found.unwrap_or("no")
        )?;
    }
    Ok(())
}

/// As in TensorFlow, it is a pass that fails.
fn assert_prev(args: &Args) -> Result<Dataset> {
    let dataset = args.unchanged()?;
    let Err(error) = check_producers(args.input()?, args.strings("transformations")?) else {
        return Ok(dataset);
    };
    let open: Open = Arc::new(move |_| Err(error.clone()));
    Ok(Dataset { open, ..dataset })
}

/// Each assertion is an op's name and some of its attributes, in protobuf's text format.
fn check_producers(nearest: &Dataset, asserted: &[TString]) -> Result<()> {
    let mut producers = std::iter::successors(Some(nearest), |it| it.recipe.sources().next_back());
    for (offset, text) in asserted.iter().enumerate() {
        let count = asserted.len();
        let recipe = producers.next().map(|producer| &producer.recipe).ok_or_else(|| {
            invalid!("Asserted previous {count} transformations but encountered only {offset}.")
        })?;
        let wanted: NameAttrList = ff_proto::parse_text(&String::from_utf8_lossy(text))
            .map_err(|error| invalid!("Couldn't parse transformation {text:?}: {error}"))?;
        let (name, op) = (&wanted.name, recipe.op.name);
        require!(
            kind(name) == kind(op),
            "Asserted transformation matching '{name}', but found '{op}'."
        )?;
        for (name, value) in wire::attrs_from_proto(&wanted.attr)?.iter() {
            let found = recipe.attrs.value(name);
            require!(
                found == Some(value),
                "Asserted attribute '{name}' having a value of {value:?}, but found {found:?}."
            )?;
        }
    }
    Ok(())
}
