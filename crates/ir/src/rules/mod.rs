//! The rewrites. They match canonical ops and the flow of data, never the names of ops or nodes.

mod activation;
mod affine;
mod attention;
mod broadcast;
mod cache;
mod chain;
mod columns;
mod constants;
mod convolution;
mod counting;
mod decomposed;
mod einsum;
pub mod elementwise;
pub mod form;
pub mod hoist;
mod layer;
mod layer_norm;
mod layouts;
mod pieces;
mod polynomial;
mod prologue;
mod ramp;
pub mod recurrence;
pub mod siblings;
mod simplify;
pub mod unstack;

use crate::rewriter::Rule;

/// These only remove work, and may run at any time.
pub const SIMPLIFICATIONS: &[Rule] = &[
    simplify::drop_neutral_op,
    simplify::drop_unit_reduction,
    broadcast::absorb,
    broadcast::postpone,
    decomposed::keep_row_axis,
    decomposed::function,
    decomposed::softmax,
    pieces::slice_of_join,
    pieces::join_of_split,
    simplify::merge_reshapes,
    simplify::merge_transposes,
    simplify::transpose_product,
];

/// These spell general products as those that the other rules know.
pub const LOWERINGS: &[Rule] = &[einsum::lower, layouts::lower];

/// Each is one sweep, in which a node is rewritten by the first rule that fits.
pub const SWEEPS: &[&[Rule]] = &[
    // These find in small ops the layers that they spell.
    &[
        activation::recover,
        ramp::recover,
        layer_norm::from_moments,
        layer_norm::from_batch_norm,
        attention::recover,
    ],
    SIMPLIFICATIONS,
    // These merge layers, which hides the small ops from the rules above.
    &[
        layer::take_weights,
        layer::take_byte_weights,
        convolution::absorb_pool_padding,
        convolution::absorb_dilation,
        layer::absorb_affine,
        layer::absorb_residual,
        layer::absorb_activation,
        layer::absorb_ramp,
    ],
    &[
        chain::join,
        chain::absorb_mean,
        prologue::absorb_gate,
        convolution::take_transposed_weights,
        cache::absorb_transposes,
        cache::absorb_repeats,
        cache::absorb_joins,
        layer::absorb_flattening,
        // Layers have left reshapes beside each other.
        simplify::merge_reshapes,
    ],
    &[chain::join_dense, prologue::absorb_norm],
];
