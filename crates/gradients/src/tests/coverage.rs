//! No op lacks a gradient that it has in Python.

use ff_runtime::has_kernel;

/// The ops for which TensorFlow 2.19.1's Python registers a gradient function, in any module, with
/// or without a kernel.
const IN_PYTHON: &str = include_str!("python_gradients.txt");

/// Control flow, which has no rule and is differentiated all the same.
const CONTROL: &str = "Case Enter Exit If LoopCond Merge NextIteration RefEnter RefExit RefMerge \
                       RefNextIteration RefSwitch StatelessCase StatelessIf StatelessWhile Switch \
                       While";

/// Their gradients are ops that only a GPU has, such as `CudnnRNNBackprop`.
const FORWARD_ONLY: [&str; 3] = ["CudnnRNN", "CudnnRNNV2", "CudnnRNNV3"];

#[test]
fn every_gradient_of_python_is_here() {
    let is_missing = |op: &&str| {
        has_kernel(op)
            && crate::rules::find(op).is_err()
            && !CONTROL.split(' ').any(|own| own == *op)
    };
    let missing: Vec<_> = IN_PYTHON.split_whitespace().filter(is_missing).collect();
    assert_eq!(missing, FORWARD_ONLY);
}
