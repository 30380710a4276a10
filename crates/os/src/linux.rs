//! What only Linux offers. Elsewhere these do nothing, or say that they cannot tell.

use std::io::{self, ErrorKind};

#[derive(Clone, Copy)]
pub enum Advice {
    HugePages,
    /// Map the pages now, which takes half as long as a fault for each.
    Populate,
    /// Take the pages back. Their contents are lost.
    Discard,
}

/// Advises the system about the pages that lie wholly inside a range. A refusal costs only speed or
/// memory.
///
/// # Safety
///
/// For [`Advice::Discard`], the caller owns the range, and will not read it before writing it.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub unsafe fn advise(start: *mut u8, len: usize, advice: Advice) {
    // SAFETY: the range is rounded inwards, and only `Discard` changes its contents.
    #[cfg(target_os = "linux")]
    unsafe {
        let advice = match advice {
            Advice::HugePages => libc::MADV_HUGEPAGE,
            Advice::Populate => libc::MADV_POPULATE_WRITE,
            Advice::Discard => libc::MADV_DONTNEED,
        };
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let first = start.addr().next_multiple_of(page);
        let end = (start.addr() + len) / page * page;
        if first < end {
            libc::madvise(start.with_addr(first).cast(), end - first, advice);
        }
    }
}

/// The CPUs that a thread may run on, a bit for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CpuSet(pub [u64; 16]);

impl CpuSet {
    /// `None` if the system cannot tell, as with more than 1,024 CPUs.
    pub fn of_this_thread() -> Option<CpuSet> {
        #[cfg(target_os = "linux")]
        {
            let mut set = CpuSet([0; 16]);
            // SAFETY: the array is as large as the call is told, and as aligned as a `cpu_set_t`.
            if unsafe { libc::sched_getaffinity(0, size_of::<Self>(), set.0.as_mut_ptr().cast()) }
                == 0
            {
                return Some(set);
            }
        }
        None
    }

    /// A refusal, as when the process has since been confined to other CPUs, changes nothing.
    pub fn apply_to_this_thread(&self) {
        // SAFETY: the array is as large as the call is told, as aligned as a `cpu_set_t`, and only
        // read.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::sched_setaffinity(0, size_of::<Self>(), self.0.as_ptr().cast());
        }
    }
}

/// The text of the kernel's tables of TCP sockets, and the number that they give this process's
/// user. `Unsupported` on other systems.
pub fn tcp_tables() -> io::Result<(String, u32)> {
    #[cfg(target_os = "linux")]
    {
        let ipv4 = std::fs::read_to_string("/proc/thread-self/net/tcp")?;
        let ipv6 = match std::fs::read_to_string("/proc/thread-self/net/tcp6") {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            ipv6 => ipv6?,
        };
        Ok((ipv4 + &ipv6, nix::unistd::geteuid().as_raw()))
    }
    #[cfg(not(target_os = "linux"))]
    Err(ErrorKind::Unsupported.into())
}
