//! The C API, with what it needs as a shared library of its own and must not do inside a Rust
//! program.

use ferroflow_capi as _;

ff_os::at_load!(ferroflow_at_load);

/// It has a name so that a linker can be told to keep this file.
#[unsafe(no_mangle)]
extern "C" fn ferroflow_at_load() {
    // A panic becomes a status, so the default hook's report would be noise in the host program's
    // output. The standard library is linked statically, so the hook belongs to this library alone.
    std::panic::set_hook(Box::new(|_| {}));
    ff_tensor::record_panic_locations();
    ff_os::library::pin();
}
