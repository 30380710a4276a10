//! The functions that stages call.

use std::sync::Arc;

use ff_framework::{FuncRef, FunctionRunner, FunctionSnapshot, RunEnv};
use ff_tensor::{Bool, DType, Result, Tensor, require, status};

use crate::cursor::Cursor;
use crate::dataset::{Dataset, Element, single};

/// The position of every dataset that a stage's function returns.
const MADE_BY_FUNCTION: usize = usize::MAX;

/// A function of the graph, with the tensors that follow its arguments.
#[derive(Clone)]
pub struct Function {
    pub function: FuncRef,
    pub captured: Arc<[Tensor]>,
    /// For when the name has been removed from its context, or has come to stand for another
    /// function.
    original: Option<Arc<dyn FunctionSnapshot>>,
    /// How many arguments it takes. Python adds handles after those, only to keep them alive.
    arity: usize,
}

impl Function {
    pub fn new(env: &RunEnv, function: &FuncRef, captured: &[Tensor]) -> Function {
        let arity = env.functions.definition(&function.name).and_then(|def| {
            let inputs = &def.signature.input_arg;
            let is_fixed = inputs
                .iter()
                .all(|arg| arg.number_attr.is_empty() && arg.type_list_attr.is_empty());
            is_fixed.then_some(inputs.len())
        });
        Function {
            arity: arity.unwrap_or(usize::MAX),
            function: function.clone(),
            captured: captured.into(),
            original: env.functions.snapshot(),
        }
    }

    fn with_captured(&self, mut args: Element) -> Element {
        let least = args.len().max(self.arity);
        args.extend_from_slice(&self.captured);
        while args.len() > least && args.pop_if(|last| last.dtype() == DType::Resource).is_some() {}
        args
    }

    /// For when no op is running.
    pub fn call_alone(&self, args: Element) -> Result<Element> {
        let args = self.with_captured(args);
        let gone =
            || status!(FailedPrecondition, "'{}' can be called only by an op", self.function.name);
        self.original.as_ref().ok_or_else(gone)?.call_alone(&self.function, args)
    }

    pub fn call(&self, env: &RunEnv, args: Element) -> Result<Element> {
        let args = self.with_captured(args);
        let identity = |functions: &dyn FunctionRunner| {
            functions.definition(&self.function.name).map(|def| Arc::as_ptr(&def))
        };
        let functions = match self.original.as_deref() {
            Some(original) if identity(original) != identity(env.functions) => original,
            _ => env.functions,
        };
        let mut results = functions.call(&self.function, args, &RunEnv { functions, ..*env })?;
        for result in results.iter_mut().filter(|result| result.is_on_device()) {
            *result = result.to_host()?;
        }
        Ok(results)
    }

    pub fn test(&self, env: &RunEnv, element: &[Tensor]) -> Result<bool> {
        Ok(single::<Bool>(&self.call(env, element.to_vec())?, "the result of a predicate")?.get())
    }

    /// Calls a function that returns a dataset.
    pub fn dataset(&self, env: &RunEnv, args: Element) -> Result<Dataset> {
        let results = self.call(env, args)?;
        require!(
            results.len() == 1,
            "'{}' must return one dataset, not {results:?}",
            self.function.name
        )?;
        Ok(Dataset::of(&results[0])?.at(MADE_BY_FUNCTION))
    }

    /// Starts a pass over the dataset that the function returns.
    pub fn open(&self, env: &RunEnv, args: Element) -> Result<Cursor> {
        self.dataset(env, args)?.cursor(env)
    }

    /// Whether it only returns its arguments, in their order.
    pub fn is_identity(&self) -> bool {
        let original = self.original.as_deref();
        let Some(def) = original.and_then(|all| all.definition(&self.function.name)) else {
            return false;
        };
        let source = |output: &str| {
            let name = def.ret.get(output)?;
            let node = def.node_def.iter().find(|node| name.split(':').next() == Some(&node.name));
            node.map_or(Some(name), |node| node.input.first())
        };
        let signature = &def.signature;
        self.captured.is_empty()
            && signature.input_arg.len() == signature.output_arg.len()
            && def.node_def.iter().all(|node| node.op == "Identity")
            && (signature.input_arg.iter().zip(&signature.output_arg))
                .all(|(input, output)| source(&output.name) == Some(&input.name))
    }
}
