//! Runs TensorFlow's models, graphs and eager ops from safe Rust, with no TensorFlow installed.
//!
//! ```
//! use ferroflow::{Model, Tensor};
//!
//! let model = Model::load("testdata/linear")?;
//! let x = Tensor::new(&[1, 2], &[10f32, -2.0])?;
//! let outputs = model.call("serving_default", [("x", x)])?;
//! assert_eq!(outputs["y"].as_slice::<f32>()?, [6.5]);
//! # Ok::<(), ferroflow::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Call a SavedModel or a frozen graph by the names of its inputs | [`Model`] |
//! | Build a graph, or feed and fetch any tensor of one | [`Graph`], [`Session`] |
//! | Run ops one at a time | [`Context`] |
//! | Differentiate those ops | `Tape`, with the feature `gradients` |
//! | See what a model needs without loading it | [`inspect`] |
//! | Time the steps of a run | [`profile`] |
//! | Serve as a task of a cluster | `cluster`, with the feature of that name |
//!
//! Every type may be sent to and shared between threads. A mistake, a damaged file or a panic in
//! the engine gives an [`Error`]. Kernels flush denormal floats to zero, as TensorFlow's do, but
//! the caller's code, closures included, always runs in the thread's own floating-point mode.
//!
//! # Features
//!
//! All are on by default: `ndarray`, `gradients`, `cluster` and `all-ops`. The last stands for the
//! families of ops that many models do without: `datasets`, `image`, `linalg`, `parsing`,
//! `quantized`, `sequence`, `signal`, `sparse`, `summary` and `training`. Running an op of a family
//! that is left out gives [`Code::Unimplemented`], naming the op.

#![deny(missing_docs)]
#![forbid(unsafe_code)]

mod attr;
#[cfg(feature = "cluster")]
pub mod cluster;
mod context;
mod dtype;
mod error;
pub mod fs;
mod graph;
mod guard;
pub mod inspect;
mod model;
mod model_path;
mod options;
pub mod profile;
mod session;
mod shape;
mod signature;
#[cfg(feature = "gradients")]
mod tape;
mod tensor;

pub use attr::Attr;
pub use context::{Context, Handle, Op};
pub use dtype::DType;
pub use error::{Code, Error, Result};
pub use graph::{Graph, NodeBuilder, read_graph_def};
pub use half::{bf16, f16};
pub use model::{Model, Outputs};
pub use model_path::ModelPath;
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use num_complex::{Complex32, Complex64};
pub use options::{Options, Precision};
pub use session::{Callable, Session};
pub use shape::PartialShape;
pub use signature::{Signature, TensorSpec};
#[cfg(feature = "gradients")]
pub use tape::Tape;
pub use tensor::{Element, FromElement, Numeric, Tensor};

/// Makes doctests of the manual's Rust examples.
#[cfg(all(doctest, feature = "gradients", feature = "ndarray"))]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;
