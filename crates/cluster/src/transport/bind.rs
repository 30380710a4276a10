//! Which of this machine's addresses a task listens on.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};

use ff_tensor::{ColdSort, Result, status};
use socket2::{Domain, Socket, Type};

use crate::Settings;
use crate::roster::{Address, Roster};

/// The system lowers it to its own limit.
const BACKLOG: i32 = 4096;

pub struct Bound {
    /// Not blocking.
    pub sockets: Vec<TcpListener>,
    /// How this machine reaches them. The port is the system's choice, if port 0 was asked for.
    pub target: Address,
}

/// Takes the addresses that the task's host stands for, or every interface if other tasks could not
/// reach it there.
pub fn bind(roster: &Roster, settings: &Settings) -> Result<Bound> {
    let own = roster.own_address()?;
    let wanted = settings
        .bind_host
        .as_ref()
        .map_or_else(|| own.clone(), |host| Address::new(host, own.port));
    let attempt = || -> io::Result<Bound> {
        let (sockets, host) = match bind_host(&wanted) {
            outcome if settings.bind_host.is_some() => (outcome?, own.dialled_host()),
            Ok(sockets)
                if is_hidden(&sockets, &own.host)
                    && expects_other_machines(roster, &own.host, settings) =>
            {
                drop(sockets);
                (vec![bind_everywhere(own.port)?], own.dialled_host())
            }
            Ok(sockets) => (sockets, own.dialled_host()),
            Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
            // A certificate names the host in the task's address.
            Err(_) if settings.uses_tls() => (vec![bind_everywhere(own.port)?], own.dialled_host()),
            Err(_) => (vec![bind_everywhere(own.port)?], "localhost"),
        };
        sockets.iter().try_for_each(|socket| socket.set_nonblocking(true))?;
        let target = Address::new(host, sockets[0].local_addr()?.port());
        Ok(Bound { sockets, target })
    };
    let origin = settings.bind_host.as_ref().map_or("", |_| " (from --bind or FERROFLOW_BIND)");
    attempt().map_err(|error| {
        status!(Unknown, "Could not start gRPC server on {wanted}{origin}: {error}")
    })
}

/// At least one socket.
fn bind_host(wanted: &Address) -> io::Result<Vec<TcpListener>> {
    let mut addresses: Vec<_> = (&*wanted.host, wanted.port).to_socket_addrs()?.collect();
    addresses.cold_sort();
    addresses.dedup();
    let mut sockets = Vec::new();
    let mut port = wanted.port;
    let mut failure = ErrorKind::AddrNotAvailable.into();
    for address in addresses {
        match TcpListener::bind((address.ip(), port)) {
            Ok(socket) => {
                port = socket.local_addr()?.port();
                sockets.push(socket);
            }
            Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
            Err(error) => failure = error,
        }
    }
    if sockets.is_empty() { Err(failure) } else { Ok(sockets) }
}

/// One socket for both families, or for IPv4 on a machine without IPv6.
fn bind_everywhere(port: u16) -> io::Result<TcpListener> {
    let both = || -> io::Result<TcpListener> {
        let socket = Socket::new(Domain::IPV6, Type::STREAM, None)?;
        socket.set_only_v6(false)?;
        socket.set_reuse_address(true)?;
        socket.bind(&SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)).into())?;
        socket.listen(BACKLOG)?;
        Ok(socket.into())
    };
    match both() {
        Err(error) if error.kind() != ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, port))
        }
        outcome => outcome,
    }
}

/// Whether the host means this machine, to whichever machine reads it.
fn means_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

/// Whether a name leads to loopback here and to this machine elsewhere. Debian maps a machine's own
/// name to 127.0.1.1.
fn is_hidden(sockets: &[TcpListener], host: &str) -> bool {
    !means_loopback(host)
        && sockets.iter().all(|socket| socket.local_addr().is_ok_and(|at| at.ip().is_loopback()))
}

fn expects_other_machines(roster: &Roster, own_host: &str, settings: &Settings) -> bool {
    let mut hosts = roster.others().map(|(_, entry)| entry.address.dialled_host());
    settings.uses_tls()
        || !settings.allowed.is_empty()
        || hosts.any(|host| host != own_host && !means_loopback(host))
}
