//! Gradients of graphs, and of eager code.

pub mod tape;

use std::ffi::{c_char, c_int};
use std::ptr::null;

use crate::ffi::{borrow, fill_slots, guard, optional_c_str, slots};
use crate::graph::{TF_Graph, TF_Output};
use crate::status::TF_Status;

/// `TF_AddGradientsWithPrefix` with no prefix.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AddGradients(
    graph: *mut TF_Graph,
    y: *mut TF_Output,
    ny: c_int,
    x: *mut TF_Output,
    nx: c_int,
    dx: *mut TF_Output,
    status: *mut TF_Status,
    dy: *mut TF_Output,
) {
    // SAFETY: `graph` and the operations are null or live. `y` and `dx`, if given, have `ny`
    // outputs, `x` has `nx`, and `dy` has room for `nx`.
    unsafe { TF_AddGradientsWithPrefix(graph, null(), y, ny, x, nx, dx, status, dy) }
}

/// Adds operations that compute the gradient of the sum of all `y` by each `x`, and stores `nx`
/// outputs in `dy`. One has a null `oper` if nothing flows back to that `x`. `dx` holds a gradient
/// to start from for each `y`, or is null for ones. The new names lie under `prefix/`, which no
/// operation may use yet; null picks a fresh prefix. A failure leaves the graph unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AddGradientsWithPrefix(
    graph: *mut TF_Graph,
    prefix: *const c_char,
    y: *mut TF_Output,
    ny: c_int,
    x: *mut TF_Output,
    nx: c_int,
    dx: *mut TF_Output,
    status: *mut TF_Status,
    dy: *mut TF_Output,
) {
    // SAFETY: `graph` and the operations are null or live, and `prefix` is null or zero-terminated.
    // `y` and `dx`, if given, have `ny` outputs, `x` has `nx`, and `dy` has room for `nx`.
    unsafe {
        guard(status, (), || {
            crate::features::require_gradients()?;
            let graph = borrow(graph, "graph")?;
            let prefix = optional_c_str(prefix, "prefix")?;
            let targets = graph.output_ids(y, ny, "y")?;
            let sources = graph.output_ids(x, nx, "x")?;
            let seeds = (!dx.is_null()).then(|| graph.output_ids(dx, ny, "dx")).transpose()?;
            let slots = slots(dy, nx, "dy")?;
            let mut engine = graph.engine.write();
            let gradients = ff_gradients::add_gradients(
                &mut engine,
                prefix,
                &targets,
                &sources,
                seeds.as_deref(),
            )?;
            let output = |gradient| graph.output(&engine, gradient);
            fill_slots(
                slots,
                gradients.into_iter().map(|each| each.map_or(TF_Output::NONE, output)),
            );
            Ok(())
        })
    }
}
