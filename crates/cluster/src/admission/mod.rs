//! Who may call a task that has no TLS: its own user on this machine, the hosts of its cluster, and
//! `FERROFLOW_ALLOW`.

mod allowed;
mod hosts;
mod machine;

use std::net::SocketAddr;
use std::sync::Weak;

use ff_tensor::{Result, status};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::Instant;

pub use self::allowed::Allowed;
use self::hosts::Host;
pub use self::hosts::{Members, Pass};
use self::machine::Origin;
use crate::task::Task;
use crate::transport::Job;

/// The other end of one connection. Each of its calls is judged, since the cluster may change while
/// it is open.
pub struct Caller {
    remote: SocketAddr,
    local: SocketAddr,
    origin: OnceCell<Origin>,
    /// The host of the cluster that it was found to be, for as long as a definition has that host.
    member: Mutex<Weak<Host>>,
}

impl Caller {
    pub fn new(remote: SocketAddr, local: SocketAddr) -> Caller {
        Caller {
            remote: canonical(remote),
            local: canonical(local),
            origin: OnceCell::new(),
            member: Mutex::default(),
        }
    }

    /// `PermissionDenied`, with the remedy, unless the caller may use the task.
    pub async fn admit(&self, task: &Task) -> Result<()> {
        let Caller { remote, local, .. } = *self;
        let address = remote.ip();
        // With TLS the handshake has checked the caller's certificate.
        if task.settings.uses_tls() || task.settings.allowed.contains(address) {
            return Ok(());
        }
        let look = || Job::compute(move |_| Ok(machine::origin(remote, local)));
        let reason = match self.origin.get_or_try_init(look).await? {
            Origin::Trusted => return Ok(()),
            Origin::OtherUser => {
                "is on the task's machine, but is not a process of the task's user or of root"
            }
            Origin::UnknownUser => "is on the task's machine, which does not tell whose it is",
            Origin::Elsewhere if self.is_member(&task.members).await => return Ok(()),
            Origin::Elsewhere => "is not a host of the task's cluster definition",
        };
        Err(status!(
            PermissionDenied,
            "the client at {address} {reason}. To admit it, start the task with \
             FERROFLOW_ALLOW={address}"
        ))
    }

    async fn is_member(&self, members: &Members) -> bool {
        if self.member.lock().strong_count() > 0 {
            return true;
        }
        let found = members.find(self.remote.ip(), Instant::now()).await;
        found.map(|host| *self.member.lock() = host).is_some()
    }
}

/// A socket that takes both families shows an IPv4 address as `::ffff:a.b.c.d`.
fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}
