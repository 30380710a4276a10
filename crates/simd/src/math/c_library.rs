//! The C library's functions of doubles that Rust's standard library lacks or computes in its own
//! way.

pub use ff_os::process::lgamma;

// SAFETY: these are the C library's signatures, and each function takes any value.
unsafe extern "C" {
    pub safe fn acosh(x: f64) -> f64;
    pub safe fn asinh(x: f64) -> f64;
    pub safe fn atanh(x: f64) -> f64;
    pub safe fn erf(x: f64) -> f64;
    pub safe fn erfc(x: f64) -> f64;
}
