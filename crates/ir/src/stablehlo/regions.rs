//! Ops that apply a function of scalars.

use ff_framework::Attrs;
use ff_proto::ScatterDimensionNumbers;
use ff_tensor::{ColdSort, DType, DTypeSet, Result, require};

use super::builder::Builder;
use super::call::{Call, Rule, leaves, one};
use super::elementwise::{apply, convert};
use super::layout::message;
use super::products::{padding, steps};
use crate::form::{Value, Values};

pub fn rule(op: &str) -> Option<Rule> {
    Some(match op {
        "map" => map,
        "reduce" => reduce,
        "reduce_window" => reduce_window,
        "scatter" => scatter,
        "select_and_scatter" => select_and_scatter,
        "sort" => sort,
        _ => return None,
    })
}

fn with_region(call: &Call, attribute: &'static str) -> Result<Attrs> {
    Ok(Attrs::new().with(attribute, call.function(call.region(0)?)?))
}

/// A region may work in wider types than the op's operands, which repeat the list of its results.
fn promoted(b: &mut Builder, call: &Call, values: &[Value]) -> Result<Values> {
    let types = call.result_types()?;
    let fits = !types.is_empty() && values.len().is_multiple_of(types.len());
    require!(fits, "it cannot have {} operands for {} results", values.len(), types.len())?;
    values.iter().zip(types.iter().cycle()).map(|(&x, &dtype)| convert(b, x, dtype)).collect()
}

fn map(b: &mut Builder, call: &Call) -> Result<Values> {
    let attrs = with_region(call, "computation")?.with("Tout", call.result_type(0)?);
    b.op_all("_XlaMap", attrs, &call.inputs)
}

/// The op that is all of a region of two arguments.
fn sole_op<'a>(call: &Call<'a>) -> Option<&'a str> {
    let region = call.module().region(call.region(0).ok()?);
    let [op, end] = &region.operations[..] else { return None };
    let mut operands = op.operands.clone();
    operands.cold_sort();
    let is_whole = operands.into_iter().eq(region.args.clone())
        && end.operands.iter().copied().eq(op.results.clone())
        && leaves(call.module(), region.args.clone()).is_ok_and(|types| types.len() == 2);
    is_whole.then_some(&op.name)
}

/// The built-in op that reduces by the StableHLO op.
fn reduction(op: &str, dtype: DType) -> Option<&'static str> {
    Some(match op {
        "add" | "maximum" | "or" if dtype == DType::Bool => "Any",
        "multiply" | "minimum" | "and" if dtype == DType::Bool => "All",
        "add" if DTypeSet::NUMBER.contains(dtype) => "Sum",
        "multiply" if DTypeSet::NUMBER.contains(dtype) => "Prod",
        "maximum" if DTypeSet::REAL.contains(dtype) => "Max",
        "minimum" if DTypeSet::REAL.contains(dtype) => "Min",
        _ => return None,
    })
}

fn reduce(b: &mut Builder, call: &Call) -> Result<Values> {
    let inputs = promoted(b, call, &call.inputs)?;
    let axes = call.ints("dimensions")?;
    if let (&[x, initial], Some(op)) = (&inputs[..], sole_op(call))
        && let Some(reduction) = reduction(op, b.dtype(x))
    {
        let axes = b.indices(&axes)?;
        let reduced = b.op(reduction, &[x, axes])?;
        return one(apply(b, op, &[reduced, initial]));
    }
    let axes: ff_framework::AttrValue = axes.into_iter().collect();
    let attrs = with_region(call, "reducer")?.with("dimensions_to_reduce", axes);
    b.op_all("XlaVariadicReduceV2", of_half(b, attrs, &inputs, call)?, &inputs)
}

/// Sets the types of an op that has a list of operands for each result, and then another.
pub fn of_half(b: &Builder, attrs: Attrs, inputs: &[Value], call: &Call) -> Result<Attrs> {
    let types = inputs.iter().take(call.result_types()?.len()).map(|&input| b.dtype(input));
    Ok(attrs.with("T", types.collect::<ff_framework::AttrValue>()))
}

fn reduce_window(b: &mut Builder, call: &Call) -> Result<Values> {
    let rank = call.operand_dims(0)?.len();
    let mut inputs = promoted(b, call, &call.inputs)?;
    for name in ["window_dimensions", "window_strides", "base_dilations", "window_dilations"] {
        inputs.push(steps(b, call, name, rank)?);
    }
    inputs.push(padding(b, call, rank)?);
    let attrs = of_half(b, with_region(call, "computation")?, &inputs, call)?;
    b.op_all("_XlaVariadicReduceWindow", attrs, &inputs)
}

fn scatter(b: &mut Builder, call: &Call) -> Result<Values> {
    let axes = ScatterDimensionNumbers {
        update_window_dims: call.ints("update_window_dims")?,
        inserted_window_dims: call.ints("inserted_window_dims")?,
        scatter_dims_to_operand_dims: call.ints("scatter_dims_to_operand_dims")?,
        index_vector_dim: call.int("index_vector_dim")?,
        input_batching_dims: call.optional_ints("input_batching_dims")?,
        scatter_indices_batching_dims: call.optional_ints("scatter_indices_batching_dims")?,
        ..Default::default()
    };
    let count = call.inputs.len() / 2;
    require!(call.inputs.len() % 2 == 1, "it takes inputs, indices, and as many updates")?;
    let mut inputs = promoted(b, call, &call.inputs[..count])?;
    inputs.push(b.as_index(call.inputs[count])?);
    inputs.extend(promoted(b, call, &call.inputs[count + 1..])?);
    let attrs = with_region(call, "update_computation")?.with("dimension_numbers", message(&axes)?);
    b.op_all("_XlaVariadicScatter", of_half(b, attrs, &inputs, call)?, &inputs)
}

fn select_and_scatter(b: &mut Builder, call: &Call) -> Result<Values> {
    let [x, source, initial] = call.operands()?;
    let rank = call.operand_dims(0)?.len();
    let inputs = [
        x,
        steps(b, call, "window_dimensions", rank)?,
        steps(b, call, "window_strides", rank)?,
        padding(b, call, rank)?,
        source,
        initial,
    ];
    let attrs = with_region(call, "select")?.with("scatter", call.function(call.region(1)?)?);
    b.op_all("XlaSelectAndScatter", attrs, &inputs)
}

fn sort(b: &mut Builder, call: &Call) -> Result<Values> {
    sort_by(b, call, call.region(0)?, &call.inputs, call.int("dimension")?)
}

pub fn sort_by(
    b: &mut Builder,
    call: &Call,
    comparator: ff_stablehlo::RegionId,
    inputs: &[Value],
    axis: i64,
) -> Result<Values> {
    let rank = call.operand_dims(0)?.len() as i64;
    let axis = b.axis(if axis < 0 { axis + rank } else { axis })?;
    let attrs = Attrs::new().with("comparator", call.function(comparator)?).with("is_stable", true);
    b.op_all("XlaVariadicSort", attrs, &[inputs, &[axis]].concat())
}
