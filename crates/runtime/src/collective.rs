//! Reductions across devices of one process: each member of a group waits until all have brought their tensor.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ff_framework::{Attrs, Cancellation, KernelCtx, KernelDef, NodeInfo, OpDef, ResourceHandle, RunEnv};
use ff_framework::{kernel, shapes};
use ff_tensor::{Dims, Result, Tensor, require, status};
use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};

pub const KERNELS: &[&[KernelDef]] = &[&[
    KernelDef::new("CollectiveReduce", shapes::unchanged, |node| {
        let key = |name| node.attrs.get(name);
        let (reduction, key) = (Reduction::new(node)?, [key("group_size")?, key("group_key")?, key("instance_key")?]);
        kernel(move |cx| reduction.compute(cx, key))
    }),
    KernelDef::new("CollectiveReduceV2", shapes::unchanged, |node| {
        let reduction = Reduction::new(node)?;
        kernel(move |cx| {
            reduction.compute(cx, [cx.input(1).to_index()?, cx.input(2).to_index()?, cx.input(3).to_index()?])
        })
    }),
]];

/// How often a waiting member looks for cancellation.
const POLL: Duration = Duration::from_millis(5);

/// The group's size, its key and the instance's key.
type Key = [i64; 3];

#[derive(Default)]
struct Meetings {
    open: Mutex<HashMap<Key, Meeting>>,
    concluded: Condvar,
}

#[derive(Default)]
struct Meeting {
    members: Vec<Arc<Member>>,
    result: Arc<OnceLock<Result<Tensor>>>,
}

struct Member {
    device: String,
    value: Tensor,
}

struct Reduction {
    merge: &'static str,
    divides: bool,
    timeout: Option<Duration>,
}

impl Reduction {
    fn new(node: &NodeInfo) -> Result<Reduction> {
        let merge = match node.attrs.get("merge_op")? {
            "Min" => "Minimum",
            "Max" => "Maximum",
            "Mul" => "Mul",
            _ => "AddV2",
        };
        let timeout =
            Duration::try_from_secs_f32(node.attrs.get("timeout_seconds")?).ok().filter(|limit| !limit.is_zero());
        Ok(Reduction { merge, divides: node.attrs.get::<&str>("final_op")? == "Div", timeout })
    }

    fn compute(&self, cx: &mut KernelCtx, key: Key) -> Result<()> {
        let (env, size) = (cx.env, key[0]);
        require!(size > 0, "group_size must be positive, got {size}")?;
        let handle = env.device.shared_resources().named("_collectives", "meetings", Meetings::default)?;
        let meetings: &Meetings = ResourceHandle::of(&handle)?.get()?;
        let member = Arc::new(Member { device: env.device.name().into(), value: cx.take_input(0) });

        let mut open = meetings.open.lock();
        let meeting = open.entry(key).or_default();
        meeting.members.push(member.clone());
        let result = meeting.result.clone();
        if meeting.members.len() as i64 == size {
            let members = open.remove(&key).unwrap_or_default().members;
            result.get_or_init(|| self.reduce(members, env));
            meetings.concluded.notify_all();
        }
        let own_limit =
            Cancellation { flag: None, deadline: self.timeout.and_then(|limit| Instant::now().checked_add(limit)) };
        loop {
            if let Some(result) = result.get() {
                return cx.set_output(0, result.clone()?);
            }
            if let Err(stop) = env.cancellation.check().and_then(|()| own_limit.check()) {
                open.entry(key).or_default().members.retain(|other| !Arc::ptr_eq(other, &member));
                open.retain(|_, meeting| !meeting.members.is_empty());
                return Err(stop);
            }
            meetings.concluded.wait_for(&mut open, POLL);
        }
    }

    /// Merges in the order of the devices' names, so that rounding does not depend on who arrived first.
    fn reduce(&self, mut members: Vec<Arc<Member>>, env: &RunEnv) -> Result<Tensor> {
        members.sort_by(|a, b| a.device.cmp(&b.device));
        let mut total = members[0].value.clone();
        let dtype = total.dtype();
        let typed = || Attrs::new().with("T", dtype);
        for Member { device, value } in members[1..].iter().map(|member| &**member) {
            let (wanted, given) = (Dims(total.shape()), Dims(value.shape()));
            let agrees = (dtype, total.shape()) == (value.dtype(), value.shape());
            require!(
                agrees,
                "Shape mismatch in the collective: {dtype}{wanted}, but {}{given} on {device}",
                value.dtype()
            )?;
            total = apply(self.merge, typed(), &mut [total, value.clone()], env)?;
        }
        if !self.divides {
            return Ok(total);
        }
        let count = Tensor::scalar(members.len() as i64)?;
        let count = apply("Cast", Attrs::new().with("SrcT", count.dtype()).with("DstT", dtype), &mut [count], env)?;
        apply("Div", typed(), &mut [total, count], env)
    }
}

fn apply(op: &str, mut attrs: Attrs, inputs: &mut [Tensor], env: &RunEnv) -> Result<Tensor> {
    let op = OpDef::named(op)?;
    op.complete_attrs(&mut attrs)?;
    let kernel = env.device.create_kernel(&NodeInfo::eager(op, &attrs))?;
    let mut outputs = [None];
    kernel.compute(&mut KernelCtx::new(env, inputs, &mut outputs))?;
    outputs[0].take().ok_or_else(|| status!(Internal, "{} gave no output", op.name))
}
