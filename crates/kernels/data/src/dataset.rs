//! A dataset is an immutable description of a sequence of elements, held in a variant tensor.

use std::collections::HashSet;
use std::sync::Arc;

use ff_framework::{AttrValue, NodeStates, OpDef, RunEnv};
use ff_proto::DatasetOptions;
use ff_tensor::{DType, Object, Result, Tensor, require};

use crate::access::Access;
use crate::cursor::{Cursor, with_room};
use crate::finalizer;
use crate::nesting::depth_around;
use crate::recipe::Recipe;
pub use crate::signature::{Cardinality, Signature};
use crate::transform::seeds::SeedGenerator;

/// One tensor for each component.
pub type Element = Vec<Tensor>;
/// None at the end. After an error there may be more elements.
pub type Next = Result<Option<Element>>;
pub type Open = Arc<dyn Fn(&RunEnv) -> Result<Cursor> + Send + Sync>;

#[derive(Clone)]
pub struct Dataset {
    /// Of the stage that makes its elements, as [`kind`](crate::recipe::kind) gives it.
    pub kind: &'static str,
    pub recipe: Arc<Recipe>,
    pub signature: Arc<Signature>,
    pub cardinality: Cardinality,
    /// A serialised `Options` message.
    pub options: Arc<[u8]>,
    /// The longest chain of datasets and optionals that it holds, itself included.
    pub depth: usize,
    /// Which input of its consumer it is. The functions of each input have node states of their
    /// own.
    pub position: usize,
    /// Whether making an element may wait for another op, as a dequeue does.
    pub may_wait: bool,
    /// Whether it, or a dataset that it draws on, asserts what its consumers are.
    pub has_assertion: bool,
    /// If its stage is random.
    pub seeds: Option<SeedGenerator>,
    pub open: Open,
    pub access: Option<Access>,
}

impl Dataset {
    pub fn of(tensor: &Tensor) -> Result<&Dataset> {
        let is_variant = tensor.dtype() == DType::Variant && tensor.rank() == 0;
        require!(is_variant, "a dataset must be a scalar of type variant, but got {tensor:?}")?;
        tensor.item::<Object>()?.get()
    }

    /// Those of the tensors that are datasets.
    pub fn among(tensors: &[Tensor]) -> impl DoubleEndedIterator<Item = &Dataset> {
        let variants = tensors.iter().filter(|tensor| tensor.dtype() == DType::Variant);
        variants.filter_map(|tensor| tensor.item::<Object>().ok()?.get().ok())
    }

    /// It and all that it holds, each once, in an order that only the pipeline decides.
    pub fn with_all_held(&self) -> impl Iterator<Item = &Dataset> {
        let (mut pending, mut seen) = (vec![self], HashSet::new());
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            let held = Dataset::among(&next.recipe.inputs);
            pending.extend(held.filter(|it| seen.insert(Arc::as_ptr(&it.recipe))));
            Some(next)
        })
    }

    pub fn into_tensor(self) -> Result<Tensor> {
        Tensor::scalar(Object::new(self))
    }

    pub fn at(&self, position: usize) -> Dataset {
        Dataset { position, ..self.clone() }
    }

    pub fn parsed_options(&self) -> Result<DatasetOptions> {
        ff_framework::wire::decode(&self.options, "options of a dataset")
    }

    /// A later pass for the same consumer, as under `repeat`, finds the node states as this one
    /// left them.
    pub fn cursor(&self, env: &RunEnv) -> Result<Cursor> {
        let node_states = env.node_states.child(self.position);
        let cursor = with_room(|| (self.open)(&RunEnv { node_states: &node_states, ..*env }))?;
        Ok(cursor.keeping(node_states))
    }

    /// A pass for an iterator or an op. As in TensorFlow, it starts the seeded sequences of its
    /// functions again.
    pub fn start(&self, env: &RunEnv) -> Result<Cursor> {
        crate::transform::assert::check_consumers(self, &mut Vec::new())?;
        self.cursor(&RunEnv { node_states: &NodeStates::default(), ..*env })
    }

    /// A dataset of elements that are already made, given as the components of each in turn.
    pub fn listing(signature: Arc<Signature>, components: Vec<Tensor>) -> Result<Dataset> {
        let width = signature.dtypes.len().max(1);
        let len = components.len() / width;
        let attrs = signature
            .to_attrs()
            .with("Tinputs", components.iter().map(Tensor::dtype).collect::<AttrValue>());
        let depth = depth_around(&components)?;
        let may_wait = Dataset::among(&components).any(|dataset| dataset.may_wait);
        let op = OpDef::named("WindowOp")?;
        let recipe = Arc::new(Recipe { op, attrs, inputs: components, functions: None });
        let source = recipe.clone();
        let at = move |index: usize| Ok(source.inputs[index * width..][..width].to_vec());
        let (open, access) = crate::source::memory::by_index("Window", len, "i", at);
        Ok(Dataset {
            kind: "Window",
            recipe,
            signature,
            cardinality: Cardinality::Finite(len),
            options: Arc::default(),
            depth,
            position: 0,
            may_wait,
            has_assertion: false,
            seeds: None,
            open,
            access: Some(access),
        })
    }

    /// Makes a whole pass.
    pub fn for_each(
        &self,
        env: &RunEnv,
        visit: &mut dyn FnMut(Element) -> Result<()>,
    ) -> Result<()> {
        self.with_cursor(env, |cursor| {
            while let Some(element) = cursor.next(env)? {
                visit(element)?;
            }
            Ok(())
        })
    }

    /// Lends out a pass, and ends it afterwards.
    pub fn with_cursor<R>(
        &self,
        env: &RunEnv,
        consume: impl FnOnce(&mut Cursor) -> Result<R>,
    ) -> Result<R> {
        let mut cursor = self.start(env)?;
        let outcome = consume(&mut cursor);
        finalizer::discard(env, cursor);
        outcome
    }
}

/// For an element that is kept and also handed on, because C may write to a tensor that it is
/// given.
pub fn sealed(element: Element) -> Result<Element> {
    element.into_iter().map(Tensor::seal).collect()
}

/// The value of an element that must be one scalar. `what` names it in the error.
pub fn single<'a, T: ff_tensor::Element>(element: &'a [Tensor], what: &str) -> Result<&'a T> {
    let is_single = matches!(element, [only] if only.rank() == 0 && only.dtype() == T::DTYPE);
    require!(is_single, "{what} must be a scalar {}, but is {element:?}", T::DTYPE)?;
    element[0].item()
}
