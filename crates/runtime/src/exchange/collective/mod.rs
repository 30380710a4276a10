//! Collectives: ops in which each device of a group waits for the others, and gets something of
//! what they brought.

mod kernels;
mod meeting;

use std::time::Duration;

use ff_framework::{Attrs, Cancellation, DeviceSpec, RunEnv};
use ff_kernels_common::Compose;
use ff_tensor::{Code, DType, Result, Shape, Status, Tensor, require};

pub(crate) use self::kernels::KERNELS;
pub(crate) use self::meeting::Meetings;
use super::Exchange;

/// The attribute in which a plan tells a collective the device that its node asks for. All nodes of
/// an eager function run on the device of the call, yet the group is in the order of their devices.
pub const REQUESTED_DEVICE: &str = "_requested_device";

/// The reason to stop that a parallel device gives its components. None is left waiting.
pub(crate) const ALL_MEMBERS_STOP: &str = "another component of the parallel device has failed";

/// One member's part in a collective.
pub struct Collective {
    pub group_size: usize,
    pub group_key: i32,
    pub instance_key: i32,
    pub pattern: Pattern,
    /// Of every member's value.
    pub dtype: DType,
    pub shape: Shape,
    /// Only those that receive a broadcast bring none.
    pub value: Option<Tensor>,
    /// The rank that the member chose for itself, if it did.
    pub rank: Option<usize>,
    /// The device that its node asks for.
    pub requested_device: DeviceSpec,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    Reduce(Reduction),
    Broadcast,
    Gather,
    /// Each member cuts its value into one slice for each member.
    AllToAll,
}

/// What a member gets: the result of a reduction or a broadcast, or else a tensor from each member.
pub struct Shares {
    /// The member's place in the group, which is sorted by device.
    pub position: usize,
    pub parts: Vec<Tensor>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reduction {
    merge: &'static str,
    divides: bool,
}

impl Reduction {
    pub fn merge(self, a: Tensor, b: Tensor, env: &RunEnv) -> Result<Tensor> {
        env.call(self.merge, Attrs::new(), &mut [a, b])
    }

    /// The result, given the merged values of `count` members.
    pub fn finish(self, total: Tensor, count: usize, env: &RunEnv) -> Result<Tensor> {
        if !self.divides {
            return Ok(total);
        }
        let count = env.cast(&Tensor::scalar(count as i64)?, total.dtype())?;
        env.call("Div", Attrs::new(), &mut [total, count])
    }
}

impl Collective {
    /// As in TensorFlow, the group ends with the op's own timeout. If the op is not `cancellable`,
    /// it ends with any reason to stop, unless all members stop together.
    fn run(&self, timeout: Option<Duration>, cancellable: bool, env: &RunEnv) -> Result<Shares> {
        let run = env.cancellation;
        let is_final = |stop: &Status| {
            !cancellable && stop.message() != ALL_MEMBERS_STOP
                || stop.code() == Code::DeadlineExceeded && run.check().is_ok()
        };
        let exchange = Exchange::of(env.device.shared_resources())?;
        let abortion =
            Cancellation { outer: Some(env.cancellation), ..Cancellation::on(&exchange.abortion) };
        let env = &RunEnv { cancellation: &abortion.within(timeout), ..*env };
        env.cancellation.check()?;
        let across_tasks = exchange.network().and_then(|network| network.collective(self, env));
        across_tasks.unwrap_or_else(|| exchange.meetings.attend(self, &is_final, env))
    }
}

/// Slice `index` of `count` equal ones, as a vector.
pub fn flat_slice(value: &Tensor, index: usize, count: usize) -> Result<Tensor> {
    let len = value.len() / count;
    value.view(index * len..(index + 1) * len, &[len])
}

/// A tensor with the elements of all the parts, of which there is at least one.
pub fn join_flat(parts: &[Tensor], shape: &[usize]) -> Result<Tensor> {
    let mut joined = Tensor::alloc(parts[0].dtype(), shape)?;
    let given: usize = parts.iter().map(Tensor::byte_len).sum();
    require!(given == joined.byte_len(), "{given} bytes do not make {joined:?}")?;
    let mut at = 0;
    for part in parts {
        joined.bytes_mut()?[at..at + part.byte_len()].copy_from_slice(part.bytes()?);
        at += part.byte_len();
    }
    Ok(joined)
}
