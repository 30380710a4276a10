//! Ops that move elements, or make them from a shape.

use ff_framework::{AttrValue, Attrs};
use ff_proto::GatherDimensionNumbers;
use ff_stablehlo::{Attribute, Operation};
use ff_tensor::{ColdSort, DType, DTypeSet, Dim, Dims, Result, Tensor, invalid, require};

use super::builder::Builder;
use super::call::{Call, Rule, lacks, one};
use super::elementwise::{apply, convert};
use crate::form::{Value, Values};

pub fn rule(op: &str) -> Option<Rule> {
    Some(match op {
        "bitcast_convert" => |b, call| one(bitcast(b, call)),
        "broadcast" | "broadcast_in_dim" | "dynamic_broadcast_in_dim" => {
            |b, call| one(broadcast(b, call))
        }
        "concatenate" => |b, call| one(concatenate(b, call)),
        "constant" => |b, call| one(constant(b, call.op)),
        "dynamic_gather" | "gather" => |b, call| one(gather(b, call)),
        "dynamic_iota" | "iota" => |b, call| one(iota(b, call)),
        "dynamic_pad" | "pad" => |b, call| one(pad(b, call)),
        "dynamic_reshape" | "reshape" => |b, call| one(reshape(b, call)),
        "dynamic_slice" => |b, call| one(dynamic_slice(b, call)),
        "dynamic_update_slice" => |b, call| one(dynamic_update_slice(b, call)),
        "get_dimension_size" => |b, call| one(dimension_size(b, call)),
        "real_dynamic_slice" | "slice" => |b, call| one(slice(b, call)),
        "reverse" => |b, call| one(by_axes(b, call, "ReverseV2", "dimensions")),
        "set_dimension_size" => |b, call| one(set_dimension_size(b, call)),
        "torch_index_select" => |b, call| one(index_select(b, call)),
        "transpose" => |b, call| one(by_axes(b, call, "Transpose", "permutation")),
        _ => return None,
    })
}

/// The attribute that holds a serialised message.
pub fn message(message: &impl ff_proto::Proto) -> Result<AttrValue> {
    ff_proto::encode(message).map(AttrValue::String).map_err(|error| invalid!("{error}"))
}

pub fn constant(b: &mut Builder, op: &Operation) -> Result<Value> {
    match op.attribute("value") {
        Some(Attribute::Tensor(value)) => b.constant(value.clone()),
        Some(Attribute::Splat(value, shape)) => {
            let value = b.constant(value.clone())?;
            let shape = b.indices(&shape.iter().map(|&size| size as i64).collect::<Vec<_>>())?;
            b.broadcast(value, shape)
        }
        Some(Attribute::Unsupported(what)) => Err(lacks(format_args!("constant '{what}'"))),
        _ => Err(invalid!("a constant has no value")),
    }
}

/// The first `N` operands, and `M` vectors of indices. The dynamic form of an op has those as
/// operands, and the static form as attributes.
fn with_vectors<const N: usize, const M: usize>(
    b: &mut Builder,
    call: &Call,
    attributes: [&str; M],
) -> Result<Values> {
    let count = call.inputs.len();
    require!(count == N || count == N + M, "it cannot have {count} operands")?;
    let mut inputs = Values::from(&call.inputs[..N]);
    if count == N {
        for name in attributes {
            inputs.push(b.indices(&call.ints(name)?)?);
        }
    }
    inputs.extend(b.as_indices(&call.inputs[N..])?);
    Ok(inputs)
}

/// The operand at this position, or else the static shape of the result.
fn result_shape(b: &mut Builder, call: &Call, position: usize) -> Result<Value> {
    match call.inputs.get(position) {
        Some(&shape) => b.as_index(shape),
        None => b.indices(&call.result_shape(0)?),
    }
}

fn first(call: &Call) -> Result<Value> {
    call.inputs.first().copied().ok_or_else(|| invalid!("it has no operand"))
}

fn by_axes(b: &mut Builder, call: &Call, op: &str, attribute: &str) -> Result<Value> {
    let inputs = with_vectors::<1, 1>(b, call, [attribute])?;
    b.op(op, &inputs)
}

fn bitcast(b: &mut Builder, call: &Call) -> Result<Value> {
    let [x] = call.operands()?;
    let dtype = call.result_type(0)?;
    if b.dtype(x) == dtype {
        return Ok(x);
    }
    // Types of fewer than eight bits take a whole byte in a tensor, but not in StableHLO.
    const UNPACKED: DTypeSet = DTypeSet::of(&[DType::Bool, DType::I2, DType::U2, DType::F4E2M1Fn]);
    let is_nibble = |dtype| matches!(dtype, DType::I4 | DType::U4);
    match (b.dtype(x), dtype) {
        (from, to) if UNPACKED.contains(from) || UNPACKED.contains(to) => {
            Err(lacks(format_args!("bitcast from {from} to {to}")))
        }
        (from, to) if is_nibble(from) && is_nibble(to) => convert(b, x, to),
        (from, to) if is_nibble(to) => {
            let shifts = nibble_shifts(b, from)?;
            let bits = b.bitcast(x, b.dtype(shifts))?;
            let last = b.axis(-1)?;
            let bits = b.op("ExpandDims", &[bits, last])?;
            apply(b, "shift_right_logical", &[bits, shifts]).and_then(|x| convert(b, x, to))
        }
        (from, to) if is_nibble(from) => {
            let shifts = nibble_shifts(b, to)?;
            let nibbles = convert(b, x, DType::U4).and_then(|x| convert(b, x, b.dtype(shifts)))?;
            let inputs = [apply(b, "shift_left", &[nibbles, shifts])?, b.axis(-1)?];
            b.op("Sum", &inputs).and_then(|bits| b.bitcast(bits, to))
        }
        _ => b.bitcast(x, dtype),
    }
}

/// Where each nibble of a value of this type begins, in the unsigned type of its width.
fn nibble_shifts(b: &mut Builder, dtype: DType) -> Result<Value> {
    let shifts = b.indices(&(0..8 * dtype.width() as i64).step_by(4).collect::<Vec<_>>())?;
    b.cast(shifts, bits_of(dtype))
}

/// The unsigned type of the same width, if there is one.
pub fn bits_of(dtype: DType) -> DType {
    DTypeSet::UNSIGNED.iter().find(|bits| bits.width() == dtype.width()).unwrap_or(dtype)
}

/// Memory whose contents are not defined. Its shape, if dynamic, is an operand.
pub fn allocate(b: &mut Builder, call: &Call) -> Result<Value> {
    let shape = match call.op.operands.first().and_then(|shape| call.bindings.get(shape)?.first()) {
        Some(&shape) => b.as_index(shape)?,
        None => b.indices(&call.result_shape(0)?)?,
    };
    let zero = b.constant(Tensor::scalar(0)?)?;
    convert(b, zero, call.result_type(0)?).and_then(|zero| b.broadcast(zero, shape))
}

fn reshape(b: &mut Builder, call: &Call) -> Result<Value> {
    let shape = result_shape(b, call, 1)?;
    b.op("Reshape", &[first(call)?, shape])
}

/// Makes axis `i` of `x` the axis `places[i]` of a tensor that NumPy's rule broadcasts to `rank`.
pub fn place(
    b: &mut Builder,
    mut x: Value,
    dims: &[Dim],
    places: &[i64],
    rank: usize,
) -> Result<Value> {
    let mut order: Vec<_> = (0..places.len()).collect();
    order.cold_sort_by_key(|&axis| places[axis]);
    let fits = places.len() == dims.len()
        && places.iter().all(|place| (0..rank as i64).contains(place))
        && order.is_sorted_by(|&a, &b| places[a] < places[b]);
    require!(fits, "{} are not {} axes of a tensor of rank {rank}", Dims(places), dims.len())?;
    if !order.is_sorted() {
        x = b.transpose(x, &order.iter().map(|&axis| axis as i64).collect::<Vec<_>>())?;
    }
    let first = order.first().map_or(rank as i64, |&axis| places[axis]);
    let mut added = (first..rank as i64).filter(|axis| !places.contains(axis)).peekable();
    let size = |axis| match places.iter().position(|&place| place == axis) {
        Some(own) => Some(dims[own]? as i64),
        None => Some(1),
    };
    match (first..rank as i64).map(size).collect::<Option<Vec<_>>>() {
        Some(shape) if added.peek().is_some() => b.reshape(x, &shape),
        _ => added.try_fold(x, |x, axis| {
            let axis = b.axis(axis - first)?;
            b.op("ExpandDims", &[x, axis])
        }),
    }
}

fn broadcast(b: &mut Builder, call: &Call) -> Result<Value> {
    let mut x = first(call)?;
    if &*call.op.name != "broadcast" {
        let places = call.ints("broadcast_dimensions")?;
        x = place(b, x, call.operand_dims(0)?, &places, call.result_dims(0)?.len())?;
    }
    let shape = result_shape(b, call, 1)?;
    b.broadcast(x, shape)
}

fn iota(b: &mut Builder, call: &Call) -> Result<Value> {
    let axis = call.int("iota_dimension")?;
    let shape = result_shape(b, call, 0)?;
    let length = b.element(shape, axis)?;
    let [start, step] = [0.0, 1.0].map(|each| b.number(each, length));
    let line = b.op("Range", &[start?, length, step?])?;
    let line = convert(b, line, call.result_type(0)?)?;
    let line = place(b, line, &[None], &[axis], call.result_dims(0)?.len())?;
    b.broadcast(line, shape)
}

fn concatenate(b: &mut Builder, call: &Call) -> Result<Value> {
    if let [only] = call.inputs[..] {
        return Ok(only);
    }
    let axis = b.axis(call.int("dimension")?)?;
    b.op("ConcatV2", &[&call.inputs[..], &[axis]].concat())
}

fn dimension_size(b: &mut Builder, call: &Call) -> Result<Value> {
    let axis = call.int("dimension")?;
    let dim = usize::try_from(axis).ok().and_then(|axis| call.operand_dims(0).ok()?.get(axis));
    match dim.ok_or_else(|| invalid!("there is no axis {axis}"))? {
        &Some(size) => b.constant(Tensor::from_indices(DType::I32, &[], &[size as i64])?),
        None => b.op("Shape", &call.inputs).and_then(|shape| b.element(shape, axis)),
    }
}

fn set_dimension_size(b: &mut Builder, call: &Call) -> Result<Value> {
    let [x, size] = call.operands()?;
    let axis = b.axis(call.int("dimension")?)?;
    b.op("XlaSetDynamicDimensionSize", &[x, axis, size])
}

fn pad(b: &mut Builder, call: &Call) -> Result<Value> {
    let amounts = ["edge_padding_low", "edge_padding_high", "interior_padding"];
    let inputs = with_vectors::<2, 3>(b, call, amounts)?;
    b.op("XlaPad", &inputs)
}

fn slice(b: &mut Builder, call: &Call) -> Result<Value> {
    if let Some(sizes) = sizes_of_slice(b, call) {
        let inputs = b.as_indices(&[call.inputs[1], sizes])?;
        return b.op("XlaDynamicSlice", &[call.inputs[0], inputs[0], inputs[1]]);
    }
    let inputs = with_vectors::<1, 3>(b, call, ["start_indices", "limit_indices", "strides"])?;
    if call.operand_dims(0)?.is_empty() { Ok(inputs[0]) } else { b.op("StridedSlice", &inputs) }
}

/// JAX writes a slice of symbolic sizes as one from `start` to `start + sizes`. Knowing the sizes
/// tells the result's shape before the start is known.
fn sizes_of_slice(b: &mut Builder, call: &Call) -> Option<Value> {
    let [_, start, limit, strides] = call.operands().ok()?;
    let sum = &b[limit.node];
    let sizes = match sum.inputs[..] {
        [x, y] | [y, x] if x == start && sum.op_name() == "AddV2" => y,
        _ => return None,
    };
    are_ones(b, strides).then_some(sizes)
}

fn are_ones(b: &Builder, vector: Value) -> bool {
    let is_one = |value: Value| {
        let node = &b[value.node];
        let is_moved = matches!(node.op_name(), "BroadcastTo" | "Reshape");
        let constant = b.ir.constant(if is_moved { node.inputs[0] } else { value });
        let constant = constant.and_then(|constant| constant.to_indices().ok());
        constant.is_some_and(|values| values.iter().all(|&value| value == 1))
    };
    match (b[vector.node].op_name(), b[vector.node].inputs.split_last()) {
        ("ConcatV2", Some((_, parts))) => parts.iter().copied().all(is_one),
        _ => is_one(vector),
    }
}

/// A vector of the scalars, whose types may differ.
fn pack(b: &mut Builder, scalars: &[Value]) -> Result<Value> {
    if scalars.is_empty() {
        return b.indices(&[]);
    }
    let scalars = b.as_indices(scalars)?;
    b.op("Pack", &scalars)
}

fn dynamic_slice(b: &mut Builder, call: &Call) -> Result<Value> {
    let x = first(call)?;
    let starts = pack(b, &call.inputs[1..])?;
    let sizes = call.ints("slice_sizes")?;
    let sizes = b.constant(Tensor::from_indices(b.dtype(starts), &[sizes.len()], &sizes)?)?;
    b.op("XlaDynamicSlice", &[x, starts, sizes])
}

fn dynamic_update_slice(b: &mut Builder, call: &Call) -> Result<Value> {
    let [x, update, starts @ ..] = &call.inputs[..] else {
        return Err(invalid!("it takes an operand and an update"));
    };
    let starts = pack(b, starts)?;
    b.op("XlaDynamicUpdateSlice", &[*x, *update, starts])
}

fn gather(b: &mut Builder, call: &Call) -> Result<Value> {
    let axes = GatherDimensionNumbers {
        offset_dims: call.ints("offset_dims")?,
        collapsed_slice_dims: call.ints("collapsed_slice_dims")?,
        start_index_map: call.ints("start_index_map")?,
        index_vector_dim: call.int("index_vector_dim")?,
        operand_batching_dims: call.optional_ints("operand_batching_dims")?,
        start_indices_batching_dims: call.optional_ints("start_indices_batching_dims")?,
        ..Default::default()
    };
    let inputs = with_vectors::<2, 1>(b, call, ["slice_sizes"])?;
    let starts = b.as_index(inputs[1])?;
    let sizes = b.cast(inputs[2], b.dtype(starts))?;
    let attrs =
        Attrs::new().with("dimension_numbers", message(&axes)?).with("indices_are_sorted", false);
    b.op_with("XlaGather", attrs, &[inputs[0], starts, sizes])
}

fn index_select(b: &mut Builder, call: &Call) -> Result<Value> {
    let [x, indices] = call.operands()?;
    let inputs = [x, b.as_index(indices)?, b.axis(call.int("dim")?)?];
    b.op_with("GatherV2", Attrs::new().with("batch_dims", call.int("batch_dims")?), &inputs)
}
