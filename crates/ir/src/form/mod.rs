//! The IR: only what a run needs, with calls inlined, in an order in which it can execute.
//!
//! Values are the data edges. Effects are edges too, of a graph of their own that no rewrite
//! changes; see [`Precedence`].

mod builtin;
mod function;
mod fused;
mod graph;
mod guard;
mod in_place;
mod node;
mod op;
mod origin;
mod precedence;
mod print;
mod sizes;
mod verify;
mod weights;

pub use builtin::Builtin;
pub use function::Function;
pub use fused::{
    Attention, Cell, CellInput, Elementwise, Fused, Layer, LayerNorm, Link, Operand, Product,
    Prologue, Ramp, Reduced, Region, Stage, TransposedConv,
};
pub use graph::Ir;
pub use guard::Guard;
pub(crate) use guard::{Trust, Watch};
pub use node::{Node, NodeId, Value, Values};
pub use op::{
    Axes, Block, Blocks, Contraction, Convolution, Fallback, ListOp, Loop, Op, Padding, Pool,
    Pooling, Reduction, Selector, Window,
};
pub use origin::Origin;
pub use precedence::{Point, Precedence};
pub use sizes::Size;
pub use weights::Weights;
