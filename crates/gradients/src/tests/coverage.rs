//! Keeps the documented list of missing gradients true.

use ff_runtime::has_kernel;

/// The ops for which TensorFlow 2.19.1's Python registers a gradient function, in any module, with or without a kernel.
const IN_PYTHON: &str = include_str!("python_gradients.txt");

/// Control flow, which has no rule and is differentiated all the same.
const CONTROL: &str = "Case Enter Exit If LoopCond Merge NextIteration RefEnter RefExit RefMerge RefNextIteration RefSwitch \
     StatelessCase StatelessIf StatelessWhile Switch While";

const MARKER: &str = "<!-- Generated from here on: FERROFLOW_UPDATE_DOCS=1 cargo test -p ff-gradients -->\n";

#[test]
fn list_of_missing_gradients_in_the_docs_is_current() {
    let is_missing =
        |op: &&str| has_kernel(op) && crate::rules::find(op).is_err() && !CONTROL.split(' ').any(|own| own == *op);
    let missing: Vec<_> = IN_PYTHON.split_whitespace().filter(is_missing).collect();
    let lines: Vec<_> = missing.chunks(4).map(|line| line.join(", ")).collect();

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/training.md");
    let page = std::fs::read_to_string(path).unwrap();
    let current = format!("{}{MARKER}\n{}\n", page.split_once(MARKER).unwrap().0, lines.join(",\n"));
    if std::env::var_os("FERROFLOW_UPDATE_DOCS").is_some() {
        return std::fs::write(path, current).unwrap();
    }
    assert!(page == current, "add the gradient, or run again with FERROFLOW_UPDATE_DOCS=1; missing: {missing:?}");
}
