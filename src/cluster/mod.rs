//! Clusters: servers, and eager contexts that span tasks. docs/cluster.md describes both.

pub mod context;
pub mod coordination;
pub mod server;

/// It comes first on every way into the cluster's code, which the linker then leaves out.
#[inline(always)]
pub(crate) fn require_feature() -> ff_tensor::Result<()> {
    if cfg!(feature = "cluster") {
        Ok(())
    } else {
        Err(ff_tensor::status!(Unimplemented, "this build of ferroflow has no clusters"))
    }
}
