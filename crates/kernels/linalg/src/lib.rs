//! CPU kernels for linear algebra. They compute in `f64` or its complex numbers, whatever the op's
//! type.

#![forbid(unsafe_code)]

mod batch;
mod eigen;
mod elimination;
mod functions;
mod householder;
mod inference;
mod lapack;
mod matrix;
mod ops;
mod product;
mod real_schur;
mod rotation;
mod svd;
#[cfg(test)]
mod tests;
mod tridiagonal;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[lapack::KERNELS, ops::KERNELS, product::KERNELS];
