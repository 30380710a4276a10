//! This machine's name and addresses.

use std::ffi::OsString;
use std::net::IpAddr;

use nix::ifaddrs::{InterfaceAddress, getifaddrs};

pub fn name() -> Option<OsString> {
    nix::unistd::gethostname().ok()
}

pub fn has_address(address: IpAddr) -> bool {
    let is_it = |interface: InterfaceAddress| {
        let Some(own) = interface.address else { return false };
        own.as_sockaddr_in().is_some_and(|own| own.ip() == address)
            || own.as_sockaddr_in6().is_some_and(|own| own.ip() == address)
    };
    getifaddrs().is_ok_and(|mut interfaces| interfaces.any(is_it))
}

/// Where temporary files go if the environment names no place.
pub fn temp_directory() -> OsString {
    "/tmp".into()
}
