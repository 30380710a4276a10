//! The ops of cuDNN's recurrent layers, forward, on the CPU.

mod cell;
pub mod forward;
mod layout;
pub mod params;
