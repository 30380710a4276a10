//! CPU kernels for Fourier transforms and audio.

#![forbid(unsafe_code)]

mod fourier;
mod mfcc;
mod rows;
mod spectrogram;
#[cfg(test)]
mod tests;
mod wav;

use ff_framework::KernelDef;
use ff_tensor::{Dims, Result, Tensor, require};

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] =
    &[fourier::KERNELS, mfcc::KERNELS, spectrogram::KERNELS, wav::KERNELS];

fn sample_rate(rate: &Tensor) -> Result<u32> {
    require!(rate.rank() == 0, "sample_rate must be a scalar, got shape {}", Dims(rate.shape()))?;
    let rate = *rate.item::<i32>()?;
    require!(rate > 0, "sample_rate must be positive, got {rate}")?;
    Ok(rate as u32)
}
