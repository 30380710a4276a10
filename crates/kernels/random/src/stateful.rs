//! The ops that continue a sequence each time that they run.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};

use ff_framework::{Kernel, KernelDef, NodeInfo, ResourceHandle, kernel};
use ff_tensor::{DType, Result, Tensor};

use crate::distribution::Distribution;
use crate::philox::Philox;
use crate::{infer_shape, output_shape};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("RandomUniform", infer_shape, |node| build(node, Distribution::Uniform)),
    KernelDef::new("RandomUniformInt", infer_shape, |node| build(node, Distribution::Bounded)),
    KernelDef::new("RandomStandardNormal", infer_shape, |node| build(node, Distribution::Normal)),
    KernelDef::new("TruncatedNormal", infer_shape, |node| build(node, Distribution::TruncatedNormal)),
];

/// How far a run moves along the sequence for each sample, which is enough for any distribution.
const BLOCKS_PER_SAMPLE: u64 = 256;
/// Where a device keeps the position of each seeded node.
const CONTAINER: &str = "_random";

/// The blocks of a sequence that earlier runs have taken.
#[derive(Default)]
struct Position(AtomicU64);

impl Position {
    fn reserve(&self, samples: usize) -> u64 {
        self.0.fetch_add((samples as u64).wrapping_mul(BLOCKS_PER_SAMPLE), Ordering::Relaxed)
    }
}

/// Seeds that are both zero ask for a new sequence each time.
fn or_fresh(seeds: [u64; 2]) -> [u64; 2] {
    if seeds == [0, 0] { [0, 1].map(|part| RandomState::new().hash_one(part)) } else { seeds }
}

/// Gives one by one the words of the sequence that the attributes `seed` and `seed2` choose.
pub fn random_words(seeds: [i64; 2]) -> impl FnMut() -> u32 {
    let [key, stream] = or_fresh(seeds.map(|seed| seed as u64));
    let mut drawn = 0;
    move || {
        let word = Philox::new(key, [drawn / 4, stream]).block()[drawn as usize % 4];
        drawn += 1;
        word
    }
}

fn build(node: &NodeInfo, distribution: Distribution) -> Result<Box<dyn Kernel>> {
    let dtype: DType = node.attrs.get(if distribution == Distribution::Bounded { "Tout" } else { "dtype" })?;
    let seeds = [node.attrs.get::<i64>("seed")? as u64, node.attrs.get::<i64>("seed2")? as u64];
    let is_seeded = seeds != [0, 0];
    let [key, stream] = or_fresh(seeds);
    // A node has a kernel in each plan, so they share a position through the device. An eager op has one kernel, and
    // starts again when that is dropped.
    let shared =
        (is_seeded && !node.is_eager).then(|| format!("{}:{}:{dtype}:{key}:{stream}", node.name, node.op.name));
    let own = Position::default();
    kernel(move |cx| {
        let mut out = Tensor::alloc(dtype, &output_shape(cx.input(0))?)?;
        let first = match &shared {
            Some(name) => {
                let handle = cx.env.device.resources().named(CONTAINER, name, Position::default)?;
                ResourceHandle::of(&handle)?.get::<Position>()?.reserve(out.len())
            }
            None => own.reserve(out.len()),
        };
        distribution.fill(&mut out, cx.inputs(), Philox::new(key, [first, stream]), cx.pool())?;
        cx.set_output(0, out)
    })
}
