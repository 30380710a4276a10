//! A cursor is one pass over the elements of a dataset.

use std::collections::VecDeque;
use std::sync::Arc;

use ff_framework::{NodeStates, RunEnv};
use ff_tensor::Result;

use crate::checkpoint::State;
use crate::dataset::{Element, Next, Open};
use crate::finalizer;

/// Work on a stage that finds less stack than this left goes on in a new segment: the host chose
/// its threads' stacks.
const STACK_PER_STAGE: usize = 64 << 10;
const STACK_SEGMENT: usize = 1 << 20;

/// For whatever recurses through the stages of a pipeline.
pub fn with_room<R>(body: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(STACK_PER_STAGE, STACK_SEGMENT, body)
}

/// Elements that have been made, and the errors in place of others.
pub type Outcomes = VecDeque<Result<Element>>;

pub trait Stage: Send {
    fn next(&mut self, env: &RunEnv) -> Next;

    /// Saves or restores its position. Only a stage that has given no element is restored.
    fn sync(&mut self, state: &mut State) -> Result<()>;
}

/// Opens passes whose stage is a state and two functions of it.
pub fn opening<S: Send + 'static>(
    kind: &'static str,
    start: impl Fn(&RunEnv) -> Result<S> + Send + Sync + 'static,
    step: impl Fn(&mut S, &RunEnv) -> Next + Send + Sync + 'static,
    sync: impl Fn(&mut S, &mut State) -> Result<()> + Send + Sync + 'static,
) -> Open {
    struct Closures<S, F, G>(S, Arc<(F, G)>);
    impl<S: Send, F, G> Stage for Closures<S, F, G>
    where
        F: Fn(&mut S, &RunEnv) -> Next + Send + Sync,
        G: Fn(&mut S, &mut State) -> Result<()> + Send + Sync,
    {
        fn next(&mut self, env: &RunEnv) -> Next {
            self.1.0(&mut self.0, env)
        }

        fn sync(&mut self, state: &mut State) -> Result<()> {
            self.1.1(&mut self.0, state)
        }
    }

    let functions = Arc::new((step, sync));
    Arc::new(move |env| Ok(Cursor::new(kind, Closures(start(env)?, functions.clone()))))
}

/// The default is at its end.
#[derive(Default)]
pub struct Cursor {
    pub kind: &'static str,
    /// The kinds of the datasets that hand its elements on unchanged, and have no stage here.
    pub passed: Vec<&'static str>,
    /// What a stage of TensorFlow's had made ahead when it was saved. It comes first.
    pub restored: Outcomes,
    stage: Option<Box<dyn Stage>>,
    node_states: Option<Arc<NodeStates>>,
}

impl Cursor {
    pub fn new(kind: &'static str, stage: impl Stage + 'static) -> Cursor {
        let (passed, restored) = Default::default();
        Cursor { kind, passed, restored, stage: Some(Box::new(stage)), node_states: None }
    }

    pub fn passing(mut self, kind: &'static str) -> Cursor {
        self.passed.push(kind);
        self
    }

    /// Gives its functions these node states, unless they have some.
    pub fn keeping(mut self, node_states: Arc<NodeStates>) -> Cursor {
        self.node_states.get_or_insert(node_states);
        self
    }

    /// At the end the cursor lets go of all that it holds, and stays at the end.
    pub fn next(&mut self, env: &RunEnv) -> Next {
        env.cancellation.check()?;
        if let Some(outcome) = self.restored.pop_front() {
            return outcome.map(Some);
        }
        let element = self.with_stage(env, |stage, env| stage.next(env))?.flatten();
        if element.is_none() {
            self.finish(env);
        }
        Ok(element)
    }

    /// None if the stage has ended.
    pub fn with_stage<R>(
        &mut self,
        env: &RunEnv,
        body: impl FnOnce(&mut dyn Stage, &RunEnv) -> Result<R>,
    ) -> Result<Option<R>> {
        let Some(stage) = &mut self.stage else { return Ok(None) };
        let node_states = self.node_states.as_deref().unwrap_or(env.node_states);
        with_room(|| body(&mut **stage, &RunEnv { node_states, ..*env })).map(Some)
    }

    pub fn finish(&mut self, env: &RunEnv) {
        if let Some(stage) = self.stage.take() {
            finalizer::discard(env, stage);
        }
    }

    pub fn is_finished(&self) -> bool {
        self.stage.is_none() && self.restored.is_empty()
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        if let Some(stage) = self.stage.take() {
            with_room(|| drop(stage));
        }
    }
}
