//! Whether a connection comes from this machine, and then from which user. Linux tells that in its
//! tables of sockets.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use ff_os::machine::has_address;

/// A table is read in pieces, so a row can be missed while other sockets come and go.
const ATTEMPTS: usize = 3;
const LISTENING: &str = "0A";
const ROOT: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// This process's user or root, or any user where Linux hides its tables.
    Trusted,
    OtherUser,
    /// On a system that has no such tables.
    UnknownUser,
    Elsewhere,
}

/// `remote` and `local` are the ends of an accepted connection. It blocks.
pub fn origin(remote: SocketAddr, local: SocketAddr) -> Origin {
    if !remote.ip().is_loopback() && remote.ip() != local.ip() && !has_address(remote.ip()) {
        return Origin::Elsewhere;
    }
    let judge = |_| match ff_os::tcp_tables() {
        Ok((tables, own_user)) => judge(&tables, (remote, local), own_user),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {
            Some(Origin::Trusted)
        }
        Err(error) if error.kind() == ErrorKind::Unsupported => Some(Origin::UnknownUser),
        // A caller could bring this about, by using up the task's descriptors.
        Err(_) => None,
    };
    (0..ATTEMPTS).find_map(judge).unwrap_or(Origin::OtherUser)
}

/// None if the tables lack the caller's socket.
fn judge(tables: &str, (remote, local): (SocketAddr, SocketAddr), own_user: u32) -> Option<Origin> {
    let mut has_listener = false;
    for socket in tables.lines().filter_map(Socket::parse) {
        if (socket.near, socket.far) == (remote, local) && socket.is_open {
            return Some(if [own_user, ROOT].contains(&socket.user) {
                Origin::Trusted
            } else {
                Origin::OtherUser
            });
        }
        has_listener |= socket.is_listening && socket.near.port() == local.port();
    }
    // Imitations of Linux have tables that show nothing, not even the task's own port.
    (!has_listener).then_some(Origin::Trusted)
}

/// A row of a table.
struct Socket {
    near: SocketAddr,
    far: SocketAddr,
    is_listening: bool,
    user: u32,
    /// One that its process has closed lingers without an inode, and may then be shown as root's.
    is_open: bool,
}

impl Socket {
    fn parse(row: &str) -> Option<Socket> {
        let [_, near, far, state, _, _, _, user, _, inode, ..] =
            row.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Socket {
            near: parse_address(near)?,
            far: parse_address(far)?,
            is_listening: state == LISTENING,
            user: user.parse().ok()?,
            is_open: inode != "0",
        })
    }
}

/// Hexadecimal: each four bytes of the address as a native number, a colon, and the port.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let word = |index: usize| u32::from_str_radix(address.get(index * 8..index * 8 + 8)?, 16).ok();
    let bytes = (0..address.len() / 8)
        .map(|index| Some(word(index)?.to_ne_bytes()))
        .collect::<Option<Vec<_>>>()?;
    let address = match bytes[..] {
        [only] => Ipv4Addr::from(only).into(),
        _ => Ipv6Addr::from(<[u8; 16]>::try_from(bytes.concat()).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(target_endian = "little")]
#[test]
fn a_caller_is_judged_by_the_owner_of_its_socket() {
    const PLAIN: &str = "0100007F";
    const MAPPED: &str = "0000000000000000FFFF00000100007F";
    let listener = "0: 00000000:08AE 00000000:0000 0A 0:0 0:0 0 1000 0 7 1\n";
    let accepted = "1: 0100007F:08AE 0100007F:9C40 01 0:0 0:0 0 1000 0 8 1\n";
    let with = |host: &str, user: u32, inode: u32| {
        format!(
            "sl local_address\n{listener}{accepted}2: {host}:9C40 {host}:08AE 01 0:0 0:0 0 {user} \
             0 {inode} 1\n"
        )
    };
    let cases = [
        ("the same user", with(PLAIN, 1000, 9), Some(Origin::Trusted)),
        ("root", with(PLAIN, 0, 9), Some(Origin::Trusted)),
        ("another user", with(PLAIN, 1001, 9), Some(Origin::OtherUser)),
        ("another user, with an IPv6 socket", with(MAPPED, 1001, 9), Some(Origin::OtherUser)),
        ("a caller that has closed its socket", with(PLAIN, 0, 0), None),
        ("a caller that has reset the connection", listener.into(), None),
        ("tables that show nothing", String::new(), Some(Origin::Trusted)),
    ];
    let ends = ("127.0.0.1:40000".parse().unwrap(), "127.0.0.1:2222".parse().unwrap());
    for (name, tables, want) in cases {
        assert_eq!(judge(&tables, ends, 1000), want, "{name}");
    }
}
