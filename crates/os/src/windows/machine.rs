//! This machine's name and addresses.

use std::ffi::OsString;
use std::net::{IpAddr, UdpSocket};

pub fn name() -> Option<OsString> {
    std::env::var_os("COMPUTERNAME")
}

/// Windows, unlike Linux, has no setting that lets a socket bind another machine's address.
pub fn has_address(address: IpAddr) -> bool {
    UdpSocket::bind((address, 0)).is_ok()
}

pub fn temp_directory() -> OsString {
    std::env::temp_dir().into()
}
