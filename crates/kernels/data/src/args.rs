//! What every kernel here is written against: inputs by name, so that one function serves all
//! versions of an op.

use std::sync::Arc;

use ff_framework::{Attrs, Kernel, NodeInfo, OpDef, ResourceAddress, RunEnv, ShapeCtx, kernel};
use ff_tensor::{Bool, Dims, Result, TString, Tensor, require};

use crate::checkpoint::State;
use crate::cursor::{Cursor, opening};
use crate::dataset::{Cardinality, Dataset, Element, Next, Open, Signature, single};
pub use crate::function::Function;
use crate::nesting::depth_around;
use crate::recipe::{Recipe, kind};

/// The value of a count that leaves the choice to the library.
pub const AUTOTUNE: i64 = -1;
/// One message of options has under a hundred bytes.
const MAX_OPTIONS_LEN: usize = 16 << 20;

/// A kernel table of ops that make a dataset: each function, and the ops that it serves.
macro_rules! datasets {
    ($($make:path: $($op:literal)+;)+) => {
        $crate::args::ops! {
            $(
                ff_framework::shapes::scalars,
                |args| Ok(vec![$make(args)?.into_tensor()?]) => $($op)+;
            )+
        }
    };
}

/// A kernel table: a shape function, a function from `Args` to outputs, and the ops that they
/// serve.
macro_rules! ops {
    ($($shape:expr, $compute:expr => $($op:literal)+;)+) => {
        &[$($(
            ff_framework::KernelDef::new($op, $shape, |node| $crate::args::build(node, $compute)),
        )+)+]
    };
}

pub(crate) use {datasets, ops};

pub fn build(node: &NodeInfo, compute: fn(&Args) -> Result<Element>) -> Result<Box<dyn Kernel>> {
    let op = node.op;
    let attrs = node.attrs.clone();
    let address = ResourceAddress::of(node)?;
    let signature = Arc::new(Signature::of(&attrs)?);
    let kind = kind(op.name);
    kernel(move |cx| {
        // What is kept past this op is sealed, because C may write to a tensor that it fed once the
        // run is over.
        if op.name.contains("Dataset") || op.name == "WindowOp" || op.name == "OptionalFromValue" {
            for input in cx.inputs_mut() {
                *input = std::mem::take(input).seal()?;
            }
        }
        let args = Args {
            env: cx.env,
            address: &address,
            op,
            kind,
            attrs: &attrs,
            signature: &signature,
            inputs: cx.inputs(),
        };
        let outputs = compute(&args)?;
        cx.set_outputs(outputs)
    })
}

/// The shape function of an op whose outputs are the components of an element.
pub fn declared_shapes(c: &mut ShapeCtx) -> Result<()> {
    let shapes = Signature::of(c.attrs)?.shapes;
    require!(
        shapes.len() == c.output_count(),
        "`output_shapes` must be the same length as `output_types`"
    )?;
    shapes.into_iter().enumerate().try_for_each(|(output, shape)| c.set_output(output, shape))
}

#[derive(Clone, Copy)]
pub struct Args<'a> {
    pub env: &'a RunEnv<'a>,
    /// Of the resource that the op makes, if it makes one.
    pub address: &'a ResourceAddress,
    pub op: &'static OpDef,
    /// Of the stage that is being made. An op may make more than one.
    pub kind: &'static str,
    pub attrs: &'a Attrs,
    pub signature: &'a Arc<Signature>,
    pub inputs: &'a [Tensor],
}

impl<'a> Args<'a> {
    /// Whether this version of the op has the input.
    pub fn has(&self, name: &str) -> bool {
        self.op.inputs.iter().any(|arg| arg.name == name)
    }

    pub fn list(&self, name: &str) -> Result<&'a [Tensor]> {
        Ok(&self.inputs[self.op.input_range(name, self.attrs)?])
    }

    pub fn tensor(&self, name: &str) -> Result<&'a Tensor> {
        Ok(&self.list(name)?[0])
    }

    pub fn scalar<T: ff_tensor::Element>(&self, name: &str) -> Result<&'a T> {
        single(self.list(name)?, name)
    }

    pub fn int(&self, name: &str) -> Result<i64> {
        self.tensor(name)?.dims::<0>(name)?;
        self.tensor(name)?.to_index()
    }

    pub fn at_least(&self, name: &str, least: usize) -> Result<usize> {
        let value = self.int(name)?;
        require!(value >= least as i64, "`{name}` must be at least {least}, but is {value}")?;
        Ok(value as usize)
    }

    /// A count, or None for `AUTOTUNE`.
    pub fn tunable(&self, name: &str, least: usize) -> Result<Option<usize>> {
        if self.int(name)? == AUTOTUNE { Ok(None) } else { self.at_least(name, least).map(Some) }
    }

    /// False if this version of the op lacks the input.
    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.has(name) && self.scalar::<Bool>(name)?.get())
    }

    /// A scalar or a vector of strings.
    pub fn strings(&self, name: &str) -> Result<&'a [TString]> {
        let tensor = self.tensor(name)?;
        require!(
            tensor.rank() <= 1,
            "`{name}` must be a scalar or a vector, not {}",
            Dims(tensor.shape())
        )?;
        tensor.data()
    }

    /// The dataset that is the first input.
    pub fn input(&self) -> Result<&'a Dataset> {
        Dataset::of(&self.inputs[0])
    }

    pub fn datasets(&self, name: &str) -> Result<Vec<Dataset>> {
        let inputs = self.list(name)?.iter().enumerate();
        inputs.map(|(position, tensor)| Ok(Dataset::of(tensor)?.at(position))).collect()
    }

    /// The function of an attribute, with the input that holds what it captures.
    pub fn function(&self, attr: &str, captures: &str) -> Result<Function> {
        Ok(Function::new(self.env, self.attrs.get(attr)?, self.list(captures)?))
    }

    /// A dataset whose every pass makes a state with `start`, and then calls `step` for each
    /// element. `sync` saves or restores that state, with the cursors in it.
    pub fn source<S: Send + 'static>(
        &self,
        cardinality: Cardinality,
        start: impl Fn(&RunEnv) -> Result<S> + Send + Sync + 'static,
        step: impl Fn(&mut S, &RunEnv) -> Next + Send + Sync + 'static,
        sync: impl Fn(&mut S, &mut State) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Dataset> {
        self.dataset(cardinality, opening(self.kind, start, step, sync))
    }

    /// A dataset that draws on the first input. Each pass starts with the default state. The input
    /// is saved or restored before `sync` is called.
    pub fn stage<S: Default + Send + 'static>(
        &self,
        cardinality: Cardinality,
        step: impl Fn(&mut S, &mut Cursor, &RunEnv) -> Next + Send + Sync + 'static,
        sync: impl Fn(&mut S, &mut Cursor, &mut State) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Dataset> {
        let input = self.input()?.clone();
        self.source(
            cardinality,
            move |env| Ok((S::default(), input.cursor(env)?)),
            move |(own, input), env| step(own, input, env),
            move |(own, input), state| {
                state.input("", input)?;
                sync(own, input, state)
            },
        )
    }

    /// A stage whose only state is its input's.
    pub fn stateless(
        &self,
        cardinality: Cardinality,
        step: impl Fn(&mut Cursor, &RunEnv) -> Next + Send + Sync + 'static,
    ) -> Result<Dataset> {
        self.stage(cardinality, move |(), input, env| step(input, env), |_, _, _| Ok(()))
    }

    /// A dataset that has the elements of the first input, and no stage of its own.
    pub fn unchanged(&self) -> Result<Dataset> {
        let input = self.input()?;
        let (source, kind) = (input.clone(), self.kind);
        let open: Open = Arc::new(move |env| Ok(source.cursor(env)?.passing(kind)));
        Ok(Dataset {
            kind: input.kind,
            signature: input.signature.clone(),
            access: input.access.clone(),
            ..self.dataset(input.cardinality, open)?
        })
    }

    /// Whether the op's functions, or the datasets among its inputs, may wait for another op.
    pub fn may_wait(&self) -> bool {
        Dataset::among(self.inputs).any(|input| input.may_wait)
            || self
                .attrs
                .functions()
                .any(|function| self.env.functions.effects(function).may_wait())
    }

    /// One message after another reads as the two merged, with the later taking precedence.
    fn merged_options(&self) -> Result<Arc<[u8]>> {
        let mut parts: Vec<_> = Dataset::among(self.inputs).map(|input| &*input.options).collect();
        parts.dedup();
        let len: usize = parts.iter().map(|part| part.len()).sum();
        require!(len <= MAX_OPTIONS_LEN, "the options of a dataset take {len} bytes")?;
        Ok(parts.concat().into())
    }

    pub fn dataset(&self, cardinality: Cardinality, open: Open) -> Result<Dataset> {
        let has_functions = self.attrs.functions().next().is_some();
        let recipe = Recipe {
            op: self.op,
            attrs: self.attrs.clone(),
            inputs: self.inputs.to_vec(),
            functions: has_functions.then(|| self.env.functions.snapshot()).flatten(),
        };
        Ok(Dataset {
            kind: self.kind,
            recipe: Arc::new(recipe),
            signature: self.signature.clone(),
            cardinality,
            options: self.merged_options()?,
            depth: depth_around(self.inputs)?,
            position: 0,
            may_wait: self.may_wait(),
            has_assertion: Dataset::among(self.inputs).any(|input| input.has_assertion),
            seeds: None,
            open,
            access: None,
        })
    }
}
