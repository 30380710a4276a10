//! Which vector instructions to use, decided at run time.

use std::cell::Cell;
use std::sync::LazyLock;

/// A set of vector instructions. Of those that one architecture has, each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    Portable,
    /// What every aarch64 processor has.
    Neon,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 F, BW, DQ and VL.
    Avx512,
}

const LEVELS: &[Level] = if cfg!(target_arch = "aarch64") {
    &[Level::Portable, Level::Neon]
} else {
    &[Level::Portable, Level::Avx2, Level::Avx512]
};

static DETECTED: LazyLock<Level> = LazyLock::new(|| {
    hardware_level().lowered_to(&std::env::var("FERROFLOW_SIMD").unwrap_or_default())
});

thread_local! {
    static SCOPED: Cell<Option<Level>> = const { Cell::new(None) };
}

impl Level {
    /// The best level of this machine, unless `FERROFLOW_SIMD` or [`Level::scope`] lowers it.
    #[inline]
    pub fn current() -> Level {
        SCOPED.get().unwrap_or_else(|| *DETECTED)
    }

    /// Every level that this process can run, lowest first.
    pub fn available() -> impl Iterator<Item = Level> {
        LEVELS.iter().copied().filter(|level| *level <= *DETECTED)
    }

    /// Runs `body` with at most this level current on the calling thread.
    pub fn scope<R>(self, body: impl FnOnce() -> R) -> R {
        struct Restore(Option<Level>);
        impl Drop for Restore {
            fn drop(&mut self) {
                SCOPED.set(self.0);
            }
        }
        let _restore = Restore(SCOPED.replace(Some(self.min(*DETECTED))));
        body()
    }

    /// The spelling that `FERROFLOW_SIMD` takes.
    pub fn name(self) -> &'static str {
        match self {
            Level::Portable => "portable",
            Level::Neon => "neon",
            Level::Avx2 => "avx2",
            Level::Avx512 => "avx512",
        }
    }

    /// Whether products of integers can be added in one instruction. A level that the user has
    /// lowered stands for a processor that has nothing later.
    pub(crate) fn has_vnni(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => is_x86_feature_detected!("avx512vnni"),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => is_x86_feature_detected!("avxvnni") && *DETECTED == hardware_level(),
            _ => false,
        }
    }

    pub(crate) fn has_bfloat16(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => is_x86_feature_detected!("avx512bf16"),
            _ => false,
        }
    }

    /// Whether additions have units of their own, which run at full rate beside the multipliers:
    /// so on AMD's processors from Zen 4 on, which are those with AVX-512.
    pub(crate) fn has_spare_adders(self) -> bool {
        match self {
            // Only AMD's have SSE4a.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => is_x86_feature_detected!("sse4a"),
            _ => false,
        }
    }

    fn lowered_to(self, name: &str) -> Level {
        LEVELS
            .iter()
            .copied()
            .find(|level| level.name().eq_ignore_ascii_case(name))
            .map_or(self, |cap| cap.min(self))
    }
}

fn hardware_level() -> Level {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        let avx512 = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        return if avx512 { Level::Avx512 } else { Level::Avx2 };
    }
    if cfg!(target_arch = "aarch64") { Level::Neon } else { Level::Portable }
}

/// Runs `body` compiled for the current level, so that the compiler vectorises its loops that
/// widely.
///
/// Only inlined code is recompiled: write `vectorize(#[inline(always)] || ...)`. The body exists
/// once per level, so keep it to the inner loop.
#[inline]
pub fn vectorize<R>(body: impl FnOnce() -> R) -> R {
    match Level::current() {
        // SAFETY: the current level never exceeds the hardware's.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { body.with_avx512() },
        // SAFETY: the current level never exceeds the hardware's.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { body.with_avx2() },
        _ => body(),
    }
}

/// Calls a closure with more instructions enabled. As methods, these are compiled with the
/// closure's module, and not all in one unit.
#[cfg(target_arch = "x86_64")]
pub(crate) trait WithFeatures<R>: FnOnce() -> R + Sized {
    /// # Safety
    /// The processor has AVX2 and FMA.
    #[inline(never)]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn with_avx2(self) -> R {
        self()
    }

    /// # Safety
    /// The processor has [`Level::Avx512`].
    #[inline(never)]
    #[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
    unsafe fn with_avx512(self) -> R {
        self()
    }
}

#[cfg(target_arch = "x86_64")]
impl<R, F: FnOnce() -> R> WithFeatures<R> for F {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_only_lowers_the_level() {
        #[cfg(target_arch = "aarch64")]
        let cases =
            [(Level::Neon, "portable", Level::Portable), (Level::Neon, "avx2", Level::Neon)];
        #[cfg(not(target_arch = "aarch64"))]
        let cases = [
            (Level::Avx512, "avx2", Level::Avx2),
            (Level::Avx512, "Portable", Level::Portable),
            (Level::Avx2, "avx512", Level::Avx2),
            (Level::Avx2, "", Level::Avx2),
            (Level::Avx2, "neon", Level::Avx2),
        ];
        for (hardware, name, want) in cases {
            assert_eq!(hardware.lowered_to(name), want, "{name}");
        }
    }

    #[test]
    fn a_scope_sets_the_level_and_restores_it() {
        let before = Level::current();
        for level in Level::available() {
            assert_eq!(level.scope(|| vectorize(Level::current)), level);
        }
        assert_eq!(Level::current(), before);
    }
}
