//! The collective ops. Their versions differ in where the group comes from: attributes, inputs or a
//! communicator.

use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use ff_framework::{
    Attrs, DeviceSpec, Kernel, KernelCtx, KernelDef, NodeInfo, ResourceHandle, ShapeCtx, kernel,
    shapes,
};
use ff_tensor::{
    DType, PartialShape, Result, Shape, Tensor, element_count, invalid, require, shape_from_signed,
    status,
};

use super::{Collective, Pattern, REQUESTED_DEVICE, Reduction, flat_slice, join_flat};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("CollectiveReduce", shapes::unchanged, |node| reduce(node, Output::Whole)),
    KernelDef::new("CollectiveReduceV2", shapes::unchanged, |node| reduce(node, Output::Whole)),
    KernelDef::new("CollectiveReduceV3", shapes::unchanged, |node| reduce(node, Output::Whole)),
    KernelDef::new("CollectiveReduceScatterV2", other_length, |node| {
        reduce(node, Output::OwnSlice)
    }),
    KernelDef::new("CollectiveGather", other_length, |node| {
        build(node, Pattern::Gather, Output::Stacked)
    }),
    KernelDef::new("CollectiveGatherV2", other_length, |node| {
        build(node, Pattern::Gather, Output::Stacked)
    }),
    KernelDef::new("CollectiveAllToAllV2", shapes::unchanged, |node| {
        build(node, Pattern::AllToAll, Output::Whole)
    }),
    KernelDef::new("CollectiveAllToAllV3", shapes::unchanged, |node| {
        build(node, Pattern::AllToAll, Output::Whole)
    }),
    KernelDef::new("CollectiveBcastSend", declared_shape, broadcast),
    KernelDef::new("CollectiveBcastSendV2", shapes::unchanged, broadcast),
    KernelDef::new("CollectiveBcastRecv", declared_shape, broadcast),
    KernelDef::new("CollectiveBcastRecvV2", |c| c.set_output(0, c.input_as_shape(3)), broadcast),
    KernelDef::new("CollectiveInitializeCommunicator", shapes::scalars, |node| {
        let timeout = timeout(node.attrs)?;
        kernel(move |cx| new_communicator(cx, timeout))
    }),
    KernelDef::new("CollectiveAssignGroupV2", shapes::scalars, |_| kernel(assign_group)),
];

fn declared_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, c.attrs.get::<PartialShape>("shape")?)
}

fn other_length(c: &mut ShapeCtx) -> Result<()> {
    match c.input(0).with_rank_at_least(1)?.dims() {
        Some([_, inner @ ..]) => {
            c.set_output(0, [None].iter().chain(inner).copied().collect::<PartialShape>())
        }
        _ => Ok(()),
    }
}

/// How the output's first dimension follows from the input's.
#[derive(Clone, Copy, PartialEq)]
enum Output {
    Whole,
    Stacked,
    OwnSlice,
}

/// The group's size, its key and the instance's key.
type Keys = [i64; 3];

enum Group {
    Fixed(Keys),
    /// Three inputs, from this one on.
    Inputs(usize),
    Communicator,
}

struct Communicator {
    group_size: i64,
    group_key: i64,
    rank: usize,
    timeout: Option<Duration>,
    next_instance: AtomicI32,
}

struct CollectiveKernel {
    pattern: Pattern,
    output: Output,
    group: Group,
    dtype: DType,
    brings_value: bool,
    /// Of a broadcast in the first version.
    declared_shape: Option<PartialShape>,
    timeout: Option<Duration>,
    requested_device: DeviceSpec,
}

fn timeout(attrs: &Attrs) -> Result<Option<Duration>> {
    Ok(Duration::try_from_secs_f32(attrs.get("timeout_seconds")?)
        .ok()
        .filter(|limit| !limit.is_zero()))
}

fn reduce(node: &NodeInfo, output: Output) -> Result<Box<dyn Kernel>> {
    let merge = match node.attrs.get("merge_op").or_else(|_| node.attrs.get("reduction"))? {
        "Min" => "Minimum",
        "Max" => "Maximum",
        "Mul" => "Mul",
        _ => "AddV2",
    };
    let divides = node.attrs.optional("final_op")? == Some("Div");
    build(node, Pattern::Reduce(Reduction { merge, divides }), output)
}

fn broadcast(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    build(node, Pattern::Broadcast, Output::Whole)
}

fn build(node: &NodeInfo, pattern: Pattern, output: Output) -> Result<Box<dyn Kernel>> {
    let attrs = node.attrs;
    let position = |name| node.op.inputs.iter().position(|arg| arg.name == name);
    let group = match (position("group_size"), position("communicator")) {
        (Some(first), _) => Group::Inputs(first),
        (None, Some(_)) => Group::Communicator,
        (None, None) => Group::Fixed([
            attrs.get("group_size")?,
            attrs.get("group_key")?,
            attrs.get("instance_key")?,
        ]),
    };
    let is_declared = pattern == Pattern::Broadcast && matches!(group, Group::Fixed(_));
    Ok(Box::new(CollectiveKernel {
        pattern,
        output,
        group,
        dtype: attrs.get("T")?,
        brings_value: position("input").is_some(),
        declared_shape: is_declared.then(|| attrs.get("shape")).transpose()?,
        timeout: timeout(attrs)?,
        requested_device: DeviceSpec::parse(attrs.optional(REQUESTED_DEVICE)?.unwrap_or(""))?,
    }))
}

impl Kernel for CollectiveKernel {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let mut rank = None;
        let mut timeout = self.timeout;
        let [size, group_key, instance_key] = match self.group {
            Group::Fixed(keys) => keys,
            Group::Inputs(first) => {
                three_scalars(cx, first, ["group_size", "group_key", "instance_key"])?
            }
            Group::Communicator => {
                if !cx.input(2).is_empty() {
                    return Err(status!(Unimplemented, "Group assignment is not implemented yet."));
                }
                let found: &Communicator = ResourceHandle::of(cx.input(1))?.get()?;
                (rank, timeout) = (Some(found.rank), timeout.or(found.timeout));
                [
                    found.group_size,
                    found.group_key,
                    found.next_instance.fetch_add(1, Ordering::Relaxed).into(),
                ]
            }
        };
        require!((1..=i32::MAX.into()).contains(&size), "group_size must be positive, got {size}")?;
        let group_size = size as usize;
        let shape = self.value_shape(cx)?;
        let output_shape = self.output_shape(&shape, group_size)?;
        let collective = Collective {
            group_size,
            group_key: group_key as i32,
            instance_key: instance_key as i32,
            pattern: self.pattern,
            dtype: self.dtype,
            shape,
            value: self.brings_value.then(|| cx.take_input(0)),
            rank,
            requested_device: self.requested_device.clone(),
        };
        let cancellable = !matches!(self.group, Group::Fixed(_));
        let shares = collective.run(timeout, cancellable, cx.env)?;
        let result = match &shares.parts[..] {
            [whole] if self.output == Output::OwnSlice => {
                flat_slice(whole, shares.position, group_size)?
            }
            [whole] => whole.clone(),
            parts => join_flat(parts, &output_shape)?,
        };
        cx.set_output(0, result.reshape(&output_shape)?)
    }
}

impl CollectiveKernel {
    fn value_shape(&self, cx: &KernelCtx) -> Result<Shape> {
        let shape = match (&self.declared_shape, self.brings_value) {
            (declared, true) => {
                let fits =
                    declared.as_ref().is_none_or(|declared| declared.admits(cx.input(0).shape()));
                if !fits {
                    return Err(status!(
                        Internal,
                        "Declared shape of op does not match shape of input {:?}",
                        cx.input(0)
                    ));
                }
                cx.input(0).shape().into()
            }
            (Some(declared), false) => {
                declared.known().ok_or_else(|| invalid!("the shape {declared} is not known"))?
            }
            (None, false) => shape_from_signed(&cx.input(3).to_indices()?)?,
        };
        element_count(&shape).map(|_| shape)
    }

    fn output_shape(&self, input: &[usize], group_size: usize) -> Result<Shape> {
        let mut shape = Shape::from_slice(input);
        if self.output == Output::Whole && self.pattern != Pattern::AllToAll {
            return Ok(shape);
        }
        let rows =
            shape.first_mut().ok_or_else(|| invalid!("input should have rank > 0, received 0"))?;
        let fits = match self.output {
            Output::Whole => *rows == group_size,
            Output::OwnSlice => rows.is_multiple_of(group_size),
            Output::Stacked => true,
        };
        require!(
            fits,
            "the first dimension size ({rows}) of the input does not suit the group size \
             ({group_size})"
        )?;
        *rows = match self.output {
            Output::Whole => *rows,
            Output::OwnSlice => *rows / group_size,
            Output::Stacked => rows.saturating_mul(group_size),
        };
        Ok(shape)
    }
}

fn scalar(cx: &KernelCtx, input: usize, name: &str) -> Result<i64> {
    require!(
        cx.input(input).rank() == 0,
        "Unexpected dimensions on input {name}, got {:?}",
        cx.input(input)
    )?;
    cx.input(input).to_index()
}

fn three_scalars(cx: &KernelCtx, first: usize, [a, b, c]: [&str; 3]) -> Result<[i64; 3]> {
    Ok([scalar(cx, first, a)?, scalar(cx, first + 1, b)?, scalar(cx, first + 2, c)?])
}

fn new_communicator(cx: &mut KernelCtx, timeout: Option<Duration>) -> Result<()> {
    let [group_key, rank, group_size] = three_scalars(cx, 0, ["group_key", "rank", "group_size"])?;
    require!(group_size > 0, "group_size must be positive, got {group_size}")?;
    require!((0..group_size).contains(&rank), "rank must be in [0, {group_size}), got {rank}")?;
    let communicator = Communicator {
        group_size,
        group_key,
        rank: rank as usize,
        timeout,
        next_instance: 0.into(),
    };
    cx.set_output(0, cx.env.device.resources().anonymous(communicator)?)
}

fn assign_group(cx: &mut KernelCtx) -> Result<()> {
    let [_, size] = cx.input(0).dims("group_assignment")?;
    let device = scalar(cx, 1, "device_index")?;
    let base_key = scalar(cx, 2, "base_key")?;
    let position =
        cx.input(0).data::<i32>()?.iter().position(|&member| i64::from(member) == device);
    let position = position
        .ok_or_else(|| invalid!("device_index {device} is not found in group_assignment"))?;
    let key = (base_key + (position / size) as i64) as i32;
    require!(key != 0, "Using the reserved group_key = 0 is not allowed: base_key = {base_key}")?;
    cx.set_outputs([Tensor::scalar(size as i32)?, Tensor::scalar(key)?])
}
