//! What the devices of a context or session share in order to hand each other tensors, and the ops
//! that do so.

mod collective;
mod mailbox;
mod remote_call;
pub mod transfer;

use std::sync::{Arc, Weak};

use ff_framework::{
    Arrival, Device, DeviceSpec, FuncRef, KernelDef, Location, Rendezvous, ResourceHandle,
    ResourceManager, RunEnv, Signal, Transfer,
};
use ff_tensor::{Result, Status, Tensor};
use parking_lot::RwLock;

use self::collective::Meetings;
pub(crate) use self::collective::{ALL_MEMBERS_STOP, REQUESTED_DEVICE};
pub use self::collective::{Collective, Pattern, Reduction, Shares, flat_slice, join_flat};
pub use self::mailbox::Mailbox;

pub const KERNELS: &[&[KernelDef]] =
    &[collective::KERNELS, remote_call::KERNELS, transfer::KERNELS];

/// The other tasks of a cluster, as kernels see them.
pub trait Network: Rendezvous {
    /// Takes part in a collective. `None` leaves it to the devices of this task.
    fn collective(&self, collective: &Collective, env: &RunEnv) -> Option<Result<Shares>>;

    /// Runs a function on a device of another task.
    fn call(
        &self,
        target: &DeviceSpec,
        function: &FuncRef,
        args: Vec<Tensor>,
        env: &RunEnv,
    ) -> Result<Vec<Tensor>>;
}

#[derive(Default)]
pub struct Exchange {
    tensors: Arc<Mailbox<Option<Tensor>>>,
    meetings: Meetings,
    abortion: Signal,
    network: RwLock<Option<Arc<dyn Network>>>,
    devices: RwLock<Vec<(Location, Weak<dyn Device>)>>,
}

impl Exchange {
    /// The one among a device's shared resources.
    pub(crate) fn of(shared: &ResourceManager) -> Result<Arc<Exchange>> {
        let handle = shared.named("_exchange", "exchange", Arc::<Exchange>::default)?;
        ResourceHandle::of(&handle)?.get().cloned()
    }

    pub fn network(&self) -> Option<Arc<dyn Network>> {
        self.network.read().clone()
    }

    pub fn set_network(&self, network: Option<Arc<dyn Network>>) {
        let _previous = std::mem::replace(&mut *self.network.write(), network);
    }

    /// Fails the collectives in progress, and all later ones.
    pub fn abort_collectives(&self, reason: Status) {
        self.abortion.raise_with(reason);
    }

    pub(crate) fn set_devices<'a>(
        &self,
        devices: impl Iterator<Item = (Location, &'a Arc<dyn Device>)>,
    ) {
        *self.devices.write() =
            devices.map(|(location, device)| (location, Arc::downgrade(device))).collect();
    }

    fn device(&self, spec: &DeviceSpec) -> Option<Arc<dyn Device>> {
        self.devices.read().iter().find(|(location, _)| spec.matches(*location))?.1.upgrade()
    }
}

impl Rendezvous for Exchange {
    fn send(&self, transfer: &Transfer, value: Option<Tensor>) {
        match self.network() {
            Some(network) => network.send(transfer, value),
            None => self.tensors.put(0, transfer.to_string(), value),
        }
    }

    fn receive(&self, transfer: &Transfer) -> Arrival {
        match self.network() {
            Some(network) => network.receive(transfer),
            None => Box::pin(futures_util::FutureExt::map(
                self.tensors.take(0, transfer.to_string()),
                Ok,
            )),
        }
    }
}
