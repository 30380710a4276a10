//! What running an op does besides computing its outputs, and what part it plays in a graph.
//!
//! Passes ask here, and keep no lists of op names. The answers for the built-in ops are in
//! `op_effects.rs`.

use std::ops::{BitOr, BitOrAssign};

use crate::{OpDef, op_effects};

/// A set of effects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects(u16);

impl Effects {
    pub const NONE: Effects = Effects(0);
    /// Its outputs depend on a resource or a file.
    pub const READS: Effects = Effects(1);
    /// It changes a variable whose handle or reference it is given.
    pub const WRITES_VARIABLE: Effects = Effects(1 << 1);
    /// It changes any other state: a table, a queue, a file.
    pub const WRITES: Effects = Effects(1 << 2);
    /// It may wait for another op, perhaps of another run, whose writes must then be seen.
    pub const WAITS: Effects = Effects(1 << 3);
    /// It gives other outputs each time.
    pub const RANDOM: Effects = Effects(1 << 4);
    /// It is wanted for the error that it can raise, even if its outputs are not.
    pub const MAY_FAIL: Effects = Effects(1 << 5);
    /// It runs functions that a dataset or an iterator holds, which could do anything.
    pub const RUNS_STORED: Effects = Effects(1 << 6);
    /// It can come by the handle of a variable that is not among its inputs.
    pub const FINDS_VARIABLE: Effects = Effects(1 << 7);
    /// It has a loop whose end depends on state, which another op or thread may be about to change.
    pub const POLLS: Effects = Effects(1 << 8);
    pub const ALL: Effects = Effects((1 << 9) - 1);

    pub fn is_empty(self) -> bool {
        self == Effects::NONE
    }

    pub fn intersects(self, other: Effects) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_within(self, allowed: Effects) -> bool {
        self.0 & !allowed.0 == 0
    }

    /// Whether a node may be left out when nothing uses its outputs.
    pub fn is_removable(self) -> bool {
        self.is_within(Effects::READS | Effects::FINDS_VARIABLE)
    }

    /// Whether a node may run twice, or at the same time as other such nodes, and nobody can tell.
    pub fn is_repeatable(self) -> bool {
        self.is_within(Effects::READS | Effects::FINDS_VARIABLE | Effects::MAY_FAIL)
    }

    /// Whether a node may keep something of its own from run to run, such as a seeded sequence or
    /// an unnamed table.
    pub fn may_own_state(self) -> bool {
        self.intersects(Effects::WRITES | Effects::RANDOM)
    }

    /// Whether a node may stop until another has run. Any variable can change meanwhile.
    pub fn may_wait(self) -> bool {
        self.intersects(Effects::WAITS | Effects::RUNS_STORED)
    }
}

impl BitOr for Effects {
    type Output = Effects;

    fn bitor(self, other: Effects) -> Effects {
        Effects(self.0 | other.0)
    }
}

impl BitOrAssign for Effects {
    fn bitor_assign(&mut self, other: Effects) {
        *self = *self | other;
    }
}

/// The part of an op that walks over graphs must tell from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its value is fed.
    Input,
    /// Each output is the input at the same position.
    Identity,
    /// Its first output is its first input's memory, perhaps under another shape, as in TensorFlow.
    View,
    /// Its first output is its first input with a small change, which it makes in place if nothing
    /// else holds that.
    Update,
    /// It gives the handles of the variables that its attributes name.
    Variable,
    Flow(Flow),
    /// It runs even if its control inputs are dead.
    ControlTrigger,
    /// It calls the function `f`.
    Call,
    /// Its first input chooses a function, which gets the others.
    Branch,
    /// It repeats `body` while `cond` holds.
    Loop,
    /// It runs the StableHLO module in its attributes.
    Module,
    Send,
    Recv,
    /// It adds to the queue, barrier or accumulator that is its first input.
    Enqueue,
    /// It takes from one: as many elements as its second input says, if it has one.
    Dequeue,
}

/// The ops of TensorFlow 1's conditionals and loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Switch,
    Merge,
    Enter,
    Exit,
    NextIteration,
}

impl OpDef {
    /// Whether it is marked stateful, takes a reference, or batches requests.
    pub fn has_state(&self) -> bool {
        self.is_stateful
            || self.inputs.iter().any(|arg| arg.is_ref)
            || op_effects::has_unmarked_state(self.name)
    }

    /// Apart from those of the functions in its attributes. An op with state that declares nothing
    /// has them all.
    pub fn effects(&self) -> Effects {
        if self.has_state() {
            op_effects::effects(crate::addons::plain_name(self.name)).unwrap_or(Effects::ALL)
        } else {
            Effects::NONE
        }
    }

    pub fn role(&self) -> Option<Role> {
        op_effects::role(self.name)
    }

    pub fn flow(&self) -> Option<Flow> {
        if let Some(Role::Flow(flow)) = self.role() { Some(flow) } else { None }
    }
}
