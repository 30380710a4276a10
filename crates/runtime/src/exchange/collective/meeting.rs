//! Collectives among the devices of one task: the last member to arrive works out everybody's
//! share.

use std::sync::{Arc, OnceLock};

use ff_framework::{DeviceSpec, RunEnv};
use ff_kernels_common::Monitor;
use ff_tensor::{ColdSort, DType, Dims, Result, Shape, Status, Tensor, require, status};
use foldhash::HashMap;

use super::{Collective, Pattern, Shares, flat_slice};

/// The keys of the group and of the instance.
type Key = (i32, i32);

#[derive(Default)]
pub struct Meetings {
    state: Monitor<State>,
}

#[derive(Default)]
struct State {
    open: HashMap<Key, Vec<Arc<Member>>>,
    /// The groups that a member has left for good, and why. The others would wait for ever.
    broken: HashMap<i32, Status>,
}

struct Member {
    device: DeviceSpec,
    group_size: usize,
    pattern: Pattern,
    dtype: DType,
    shape: Shape,
    value: Option<Tensor>,
    rank: Option<usize>,
    outcome: OnceLock<Result<(usize, Vec<Tensor>)>>,
}

impl Meetings {
    /// `is_final` says whether a reason to stop waiting ends the group.
    pub(super) fn attend(
        &self,
        with: &Collective,
        is_final: &dyn Fn(&Status) -> bool,
        env: &RunEnv,
    ) -> Result<Shares> {
        let Collective { group_size, group_key, pattern, dtype, rank, .. } = *with;
        let device = DeviceSpec::parse(env.device.name())?.numbered_as(&with.requested_device);
        let shape = with.shape.clone();
        let value = with.value.clone();
        let member = Arc::new(Member {
            device,
            group_size,
            pattern,
            dtype,
            shape,
            value,
            rank,
            outcome: OnceLock::new(),
        });
        let key = (group_key, with.instance_key);

        self.state.change(|State { open, broken }| {
            if broken.contains_key(&group_key) {
                return;
            }
            let members = open.entry(key).or_default();
            members.push(member.clone());
            if members.len() == group_size || members[0].group_size != group_size {
                conclude(open.remove(&key).unwrap_or_default(), env);
            }
        });
        let waited = self.state.wait(env.cancellation, |state| {
            match (member.outcome.get(), state.broken.get(&group_key)) {
                (None, Some(reason)) => Err(reason.clone()),
                (outcome, _) => Ok(outcome),
            }
        });
        let outcome = waited.or_else(|stop| {
            self.state.change(|State { open, broken }| {
                open.entry(key).or_default().retain(|other| !Arc::ptr_eq(other, &member));
                open.retain(|_, members| !members.is_empty());
                if member.outcome.get().is_none() && is_final(&stop) {
                    let reason = format!("a member has left the group {group_key}: {stop}");
                    broken.entry(group_key).or_insert(Status::new(stop.code(), reason));
                }
                // The others may have counted on this member in the meantime.
                member.outcome.get().ok_or(stop)
            })
        })?;
        outcome.clone().map(|(position, parts)| Shares { position, parts })
    }
}

/// Works in the order of the devices, so that rounding does not depend on who arrived first.
fn conclude(mut members: Vec<Arc<Member>>, env: &RunEnv) {
    members.cold_sort_by(|a, b| a.device.cmp(&b.device));
    let common = combine(&members, env);
    for (position, member) in members.iter().enumerate() {
        let parts = common.clone().and_then(|parts| match member.pattern {
            Pattern::AllToAll => {
                parts.iter().map(|part| flat_slice(part, position, members.len())).collect()
            }
            _ => Ok(parts),
        });
        member.outcome.get_or_init(|| parts.map(|parts| (position, parts)));
    }
}

fn combine(members: &[Arc<Member>], env: &RunEnv) -> Result<Vec<Tensor>> {
    let first = &members[0];
    if let Some(other) = members.iter().find(|member| member.group_size != first.group_size) {
        let Member { device, group_size, .. } = &**other;
        return Err(status!(
            Internal,
            "{device} asks for a group of {group_size}, but that group has size {}",
            first.group_size
        ));
    }
    for Member { device, pattern, dtype, shape, .. } in members.iter().map(|member| &**member) {
        let wanted = Dims(&first.shape);
        let given = Dims(shape);
        let agrees = (first.dtype, &first.shape) == (*dtype, shape);
        require!(
            agrees,
            "Shape mismatch in the collective: {}{wanted}, but {dtype}{given} on {device}",
            first.dtype
        )?;
        require!(
            first.pattern == *pattern,
            "the collective is {:?}, but {pattern:?} on {device}",
            first.pattern
        )?;
    }
    let mut values: Vec<_> = members.iter().filter_map(|member| member.value.clone()).collect();
    match first.pattern {
        Pattern::Reduce(reduction) => {
            let start = values.remove(0);
            let total = values
                .into_iter()
                .try_fold(start, |total, value| reduction.merge(total, value, env))?;
            Ok(vec![reduction.finish(total, members.len(), env)?])
        }
        Pattern::Broadcast if values.len() != 1 => {
            Err(status!(Internal, "a broadcast needs one source, but has {}", values.len()))
        }
        Pattern::AllToAll => {
            let mut ranked: Vec<_> = (0..)
                .zip(members)
                .map(|(at, member)| member.rank.unwrap_or(at))
                .zip(values)
                .collect();
            ranked.cold_sort_by_key(|(rank, _)| *rank);
            require!(
                ranked.iter().map(|(rank, _)| *rank).eq(0..members.len()),
                "Duplicate ranks in the group"
            )?;
            Ok(ranked.into_iter().map(|(_, value)| value).collect())
        }
        Pattern::Broadcast | Pattern::Gather => Ok(values),
    }
}
