//! Random access: an element by its position, without the ones before it.

use std::sync::Arc;

use ff_framework::RunEnv;
use ff_tensor::{Result, status};

use crate::cursor::with_room;
use crate::dataset::{Cardinality, Dataset, Element};

pub type Get = Box<dyn Fn(&RunEnv, usize) -> Result<Element> + Send + Sync>;

/// The keys of the global shuffles that a [`Get`] goes through. Each is drawn once, and is used
/// again by a pass that is restored.
#[derive(Default)]
pub struct Keys {
    pub drawn: Vec<[u32; 3]>,
    used: usize,
}

impl Keys {
    pub fn replaying(drawn: Vec<[u32; 3]>) -> Keys {
        Keys { drawn, used: 0 }
    }

    pub fn next(&mut self, draw: impl FnOnce() -> [u32; 3]) -> [u32; 3] {
        if self.used == self.drawn.len() {
            self.drawn.push(draw());
        }
        self.used += 1;
        self.drawn[self.used - 1]
    }
}

#[derive(Clone)]
pub struct Access {
    pub open: Arc<dyn Fn(&mut Keys) -> Get + Send + Sync>,
    /// The dataset's, unless it is known only here: random access ignores that a map may end early.
    pub cardinality: Cardinality,
    /// Whether TensorFlow lets `global_shuffle` follow.
    pub is_shufflable: bool,
    /// Whether some stage was asked to work on several elements at once.
    pub is_parallel: bool,
}

impl Access {
    /// `get` is given a way into each of `inputs`, and a position that is within `cardinality`.
    pub fn new(
        cardinality: Cardinality,
        inputs: &[&Dataset],
        get: impl Fn(&[Get], &RunEnv, usize) -> Result<Element> + Send + Sync + 'static,
    ) -> Access {
        let accesses = || inputs.iter().map(|input| input.access.as_ref());
        let is_shufflable = accesses().all(|access| access.is_some_and(|it| it.is_shufflable));
        let is_parallel = accesses().flatten().any(|access| access.is_parallel);
        let inputs: Vec<_> = inputs.iter().copied().cloned().collect();
        let get = Arc::new(get);
        let open = move |keys: &mut Keys| -> Get {
            let inputs: Vec<_> = inputs.iter().map(|input| input.getter(keys)).collect();
            let get = get.clone();
            Box::new(move |env, index| {
                expect_within(cardinality, index)?;
                get(&inputs, env, index)
            })
        };
        Access { open: Arc::new(open), cardinality, is_shufflable, is_parallel }
    }
}

pub fn expect_within(cardinality: Cardinality, index: usize) -> Result<()> {
    let lack = match cardinality {
        Cardinality::Finite(len) if index < len => return Ok(()),
        Cardinality::Finite(len) => {
            return Err(status!(OutOfRange, "Index out of range [0, {len}):{}", index as i64));
        }
        Cardinality::Infinite => "infinite",
        Cardinality::Unknown => "unknown",
    };
    Err(status!(FailedPrecondition, "a dataset of {lack} cardinality has no random access"))
}

impl Dataset {
    pub fn indexed(
        self,
        inputs: &[&Dataset],
        get: impl Fn(&[Get], &RunEnv, usize) -> Result<Element> + Send + Sync + 'static,
    ) -> Dataset {
        Dataset { access: Some(Access::new(self.cardinality, inputs, get)), ..self }
    }

    /// For a dataset whose every element is one of `input`'s.
    pub fn selecting(
        self,
        input: &Dataset,
        place: impl Fn(usize) -> usize + Send + Sync + 'static,
    ) -> Dataset {
        self.indexed(&[input], move |inputs, env, index| inputs[0](env, place(index)))
    }

    pub fn shufflable_if(mut self, condition: bool) -> Dataset {
        self.access.iter_mut().for_each(|access| access.is_shufflable &= condition);
        self
    }

    pub fn getter(&self, keys: &mut Keys) -> Get {
        let Some(access) = &self.access else {
            let op = self.recipe.op.name;
            let lack = move || status!(Unimplemented, "Random access is not implemented for {op}");
            return Box::new(move |_, _| Err(lack()));
        };
        let get = with_room(|| (access.open)(keys));
        let position = self.position;
        Box::new(move |env, index| {
            env.cancellation.check()?;
            let node_states = &env.node_states.child(position);
            with_room(|| get(&RunEnv { node_states, ..*env }, index))
        })
    }
}
