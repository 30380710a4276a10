//! A card as a device of one session or context.

use std::any::Any;
use std::sync::Arc;

use ff_framework::{Device, Kernel, NodeInfo, ResourceManager};
use ff_pool::ThreadPool;
use ff_tensor::{DType, Result, Tensor, invalid};
use smallvec::SmallVec;

use crate::card::{Card, Stream};
use crate::kernels::fused::Fused;
use crate::machine::{IS_BUILT, card, cards};
use crate::mirrors::Mirrors;
use crate::{Recording, kernels};

/// Which GPUs may be used, and how.
#[derive(Clone, Debug, Default)]
pub struct GpuOptions {
    pub max_count: Option<usize>,
    /// CUDA's numbers for the cards that are to be `GPU:0`, `GPU:1` and so on, with commas between.
    /// Empty for all.
    pub visible_list: String,
    /// How much of a card's memory the process may hold. 0 for all.
    pub memory_fraction: f64,
    /// Lets products and convolutions round their operands to TF32.
    pub allows_tf32: bool,
}

impl GpuOptions {
    fn cards(&self) -> Result<Vec<&'static Card>> {
        let Some(cards) = (self.max_count != Some(0)).then(cards).and_then(Result::ok) else {
            return Ok(Vec::new());
        };
        let list = &self.visible_list;
        let count = self.max_count.unwrap_or(usize::MAX).min(cards.len());
        if list.is_empty() {
            return Ok(cards[..count].iter().collect());
        }
        let find = |entry: &str| {
            entry.trim().parse().ok().and_then(card).ok_or_else(|| {
                let known: Vec<_> = cards.iter().map(|card| card.ordinal).collect();
                invalid!("visible_device_list has '{entry}', but the usable GPUs are {known:?}")
            })
        };
        list.split(',').take(count).map(find).collect()
    }
}

/// What the kernels of one device share.
pub struct Tenant {
    pub card: &'static Card,
    pub memory_limit: usize,
    pub allows_tf32: bool,
    pub mirrors: Mirrors,
}

impl Tenant {
    pub fn stream(&self) -> Result<Stream<'_>> {
        let mut stream: Stream<'_> = self.card.lock()?;
        stream.tenant = Some(self);
        Ok(stream)
    }

    /// Moves to the host those that are on another card. This precedes taking the stream: nobody
    /// holds two cards.
    pub fn within_reach(&self, tensors: &[Tensor]) -> Result<SmallVec<[Tensor; 4]>> {
        let is_remote = |tensor: &Tensor| {
            tensor.device_memory().is_some_and(|at| at.ordinal() != self.card.ordinal)
        };
        tensors
            .iter()
            .map(|tensor| if is_remote(tensor) { tensor.to_host() } else { Ok(tensor.clone()) })
            .collect()
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        self.mirrors = Mirrors::default();
        self.card.lock_if_started().inspect(Stream::release_cached_memory);
    }
}

pub struct GpuDevice {
    name: String,
    /// Has the threads and resources, and the kernels for what stays on the host.
    host: Arc<dyn Device>,
    pub(crate) tenant: Arc<Tenant>,
}

impl GpuDevice {
    /// A device for each GPU that the options allow, named within `task`. `host` makes the CPU side
    /// of a device, given its name. Starts the driver, unless the options allow none.
    pub fn all(
        task: &str,
        options: &GpuOptions,
        host: impl Fn(&str) -> Arc<dyn Device>,
    ) -> Result<Vec<GpuDevice>> {
        if !IS_BUILT {
            return Ok(Vec::new());
        }
        let device = |(id, card): (usize, &'static Card)| {
            let name = format!("{task}/device:GPU:{id}");
            let fraction =
                if options.memory_fraction > 0.0 { options.memory_fraction.min(1.0) } else { 1.0 };
            let memory_limit = (card.memory_bytes as f64 * fraction) as usize;
            let tenant = Tenant {
                card,
                memory_limit,
                allows_tf32: options.allows_tf32,
                mirrors: Mirrors::default(),
            };
            GpuDevice { host: host(&name), name, tenant: Arc::new(tenant) }
        };
        Ok(options.cards()?.into_iter().enumerate().map(device).collect())
    }

    #[inline]
    pub fn of(device: &dyn Device) -> Option<&GpuDevice> {
        IS_BUILT.then(|| device.as_accelerator())??.downcast_ref()
    }

    /// CUDA's number for the card.
    pub fn ordinal(&self) -> usize {
        self.tenant.card.ordinal
    }

    /// It is not in a forked child, where its kernels compute on the host.
    pub fn is_usable(&self) -> bool {
        self.tenant.card.is_usable()
    }

    /// Starts the card, which fails if another process has it to itself or has filled it.
    pub fn starts(&self) -> bool {
        self.tenant.stream().is_ok()
    }

    pub fn memory_limit(&self) -> usize {
        self.tenant.memory_limit
    }

    pub fn host(&self) -> &dyn Device {
        &*self.host
    }

    /// If not, `create_kernel` gives the CPU's kernel, with copies of its inputs to the host.
    pub fn has_kernel(node: &NodeInfo) -> bool {
        IS_BUILT && kernels::covers(node)
    }

    pub fn create_fused(&self, fused: Fused) -> Result<Box<dyn Kernel>> {
        fused.build(&self.tenant)
    }

    /// The loop `inner`, whose variables at `positions` are lists that only `TensorListSetItem`
    /// takes. Their items then leave the card together.
    pub fn create_filling_loop(
        &self,
        inner: Box<dyn Kernel>,
        positions: Vec<usize>,
    ) -> Result<Box<dyn Kernel>> {
        kernels::list::filling_loop(inner, positions, &self.tenant)
    }

    /// The results of `compute` for `inputs`, or `None` if the caller is to compute them. Unless
    /// `recording` has the work already, `compute` is called with stand-ins for the inputs. It must
    /// have run before, and its kernels and constants must live as long as `recording`.
    pub fn replay(
        &self,
        recording: &Recording,
        inputs: &[Tensor],
        compute: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Option<Vec<Tensor>>> {
        recording.replay(&self.tenant, inputs, compute)
    }
}

impl Device for GpuDevice {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> &str {
        "GPU"
    }

    fn pool(&self) -> &ThreadPool {
        self.host.pool()
    }

    fn resources(&self) -> &ResourceManager {
        self.host.resources()
    }

    fn shared_resources(&self) -> &ResourceManager {
        self.host.shared_resources()
    }

    /// As in TensorFlow, int32 stays on the host, where it serves as shapes and axes.
    fn receive(&self, tensor: &Tensor) -> Result<Tensor> {
        let tensor = self.tenant.within_reach(std::slice::from_ref(tensor))?.remove(0);
        let stays = tensor.dtype() == DType::I32 || !tensor.dtype().is_plain() || tensor.is_empty();
        if stays || !self.is_usable() {
            return Ok(tensor);
        }
        self.tenant.stream()?.resident(&tensor)
    }

    fn create_kernel(&self, node: &NodeInfo) -> Result<Box<dyn Kernel>> {
        let twin = self.host.create_kernel(node)?;
        if IS_BUILT { kernels::create(node, twin, &self.tenant) } else { Ok(twin) }
    }

    fn as_accelerator(&self) -> Option<&dyn Any> {
        Some(self)
    }
}
