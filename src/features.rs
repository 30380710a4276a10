//! The parts that a build may lack. One of these comes first on every way into such a part's code,
//! which the linker then leaves out.

use ff_tensor::{Result, status};

#[inline(always)]
pub fn require_cluster() -> Result<()> {
    require(cfg!(feature = "cluster"), "cluster")
}

#[inline(always)]
pub fn require_gradients() -> Result<()> {
    require(cfg!(feature = "gradients"), "gradients")
}

#[inline(always)]
fn require(is_built: bool, feature: &str) -> Result<()> {
    if is_built {
        Ok(())
    } else {
        Err(status!(Unimplemented, "ferroflow was built without its feature '{feature}'"))
    }
}

/// Runs an eager op, for the tapes too if there can be any.
#[cfg(feature = "gradients")]
pub use ff_gradients::execute;

#[cfg(not(feature = "gradients"))]
pub fn execute(
    context: &ff_runtime::eager::Context,
    op: &mut ff_runtime::eager::Op,
    output_slots: usize,
    emit: &mut dyn FnMut(std::sync::Arc<ff_runtime::eager::Handle>),
) -> Result<()> {
    context.execute_with(op, output_slots, emit)
}
