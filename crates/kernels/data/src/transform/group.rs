//! Stages that gather elements by a key. What is left at the end comes in the order of the keys.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use ff_framework::{KernelDef, RunEnv};
use ff_tensor::{Result, Tensor, require};

use crate::args::{Args, Function, datasets};
use crate::checkpoint::State;
use crate::cursor::Cursor;
use crate::dataset::{Cardinality, Dataset, Element, sealed, single};

pub const KERNELS: &[KernelDef] = datasets! {
    by_reducer: "GroupByReducerDataset" "ExperimentalGroupByReducerDataset";
    by_window: "GroupByWindowDataset" "ExperimentalGroupByWindowDataset";
};

fn function(args: &Args, attr: &str) -> Result<Function> {
    args.function(attr, &format!("{attr}_other_arguments"))
}

fn int_of(function: &Function, env: &RunEnv, args: Element) -> Result<i64> {
    single(&function.call(env, args)?, "a key or a window size").copied()
}

/// The keys of an entry start with `stem` and its index, and `each` is given that start.
fn sync_map<T: Clone + Default>(
    state: &mut State,
    [count_key, stem]: [&str; 2],
    map: &mut BTreeMap<i64, T>,
    each: impl Fn(&mut State, &str, &mut T) -> Result<()>,
) -> Result<()> {
    let mut entries: VecDeque<_> = std::mem::take(map).into_iter().collect();
    let synced = state.list(count_key, &mut entries, (0, T::default()), |state, index, entry| {
        let stem = format!("{stem}[{index}]");
        state.int(&format!("{stem}->key"), &mut entry.0)?;
        each(state, &stem, &mut entry.1)
    });
    map.extend(entries);
    synced
}

fn by_reducer(args: &Args) -> Result<Dataset> {
    let key_of = function(args, "key_func")?;
    let init = function(args, "init_func")?;
    let reduce = function(args, "reduce_func")?;
    let finalize = function(args, "finalize_func")?;
    let step = move |states: &mut BTreeMap<i64, Element>, input: &mut Cursor, env: &RunEnv| {
        while let Some(element) = input.next(env)? {
            let key = int_of(&key_of, env, element.clone())?;
            let state = match states.entry(key) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(init.call(env, vec![Tensor::scalar(key)?])?),
            };
            *state = reduce.call(env, [&state[..], &element].concat())?;
        }
        states.pop_first().map(|(_, state)| finalize.call(env, state)).transpose()
    };
    args.stage(Cardinality::Unknown, step, |states, _, state| {
        sync_map(state, ["states_size", "states"], states, |state, stem, own| {
            state.element(&format!("{stem}->state_size"), &format!("{stem}->state"), own)
        })?;
        // TensorFlow keeps the states that it has given.
        let mut given = 0;
        state.optional_int("keys_index", &mut given)?;
        (0..states.len().min(given)).for_each(|_| drop(states.pop_first()));
        Ok(())
    })
}

#[derive(Default)]
struct Windows {
    /// Asked for once per key.
    sizes: BTreeMap<i64, i64>,
    /// The window that is being reduced stays here until that ends.
    filling: BTreeMap<i64, VecDeque<Element>>,
    /// Its key, and what `reduce_func` made of it.
    reduced: Option<(i64, Cursor)>,
}

fn by_window(args: &Args) -> Result<Dataset> {
    let key_of = function(args, "key_func")?;
    let size_of = function(args, "window_size_func")?;
    let reduce = function(args, "reduce_func")?;
    let signature = args.input()?.signature.clone();
    let next_window = move |windows: &mut Windows, input: &mut Cursor, env: &RunEnv| -> Result<_> {
        while let Some(element) = input.next(env)? {
            let key = int_of(&key_of, env, element.clone())?;
            let size = match windows.sizes.entry(key) {
                Entry::Occupied(entry) => *entry.get(),
                Entry::Vacant(entry) => {
                    *entry.insert(int_of(&size_of, env, vec![Tensor::scalar(key)?])?)
                }
            };
            require!(size > 0, "Window size must be greater than zero, but got {size}.")?;
            let window = windows.filling.entry(key).or_default();
            window.try_reserve(1)?;
            window.push_back(sealed(element)?);
            if window.len() as i64 == size {
                return Ok(Some(key));
            }
        }
        Ok(windows.filling.keys().next().copied())
    };
    let open = move |windows: &Windows, key: i64, env: &RunEnv| {
        let components = windows.filling.get(&key).into_iter().flatten().flatten().cloned();
        let window = Dataset::listing(signature.clone(), components.collect())?.into_tensor()?;
        reduce.open(env, vec![Tensor::scalar(key)?, window])
    };
    let reopen = open.clone();
    let is_endless = args.input()?.cardinality == Cardinality::Infinite;
    args.stage(
        if is_endless { Cardinality::Infinite } else { Cardinality::Unknown },
        move |windows: &mut Windows, input, env| loop {
            if let Some((key, reduced)) = &mut windows.reduced {
                if let Some(element) = reduced.next(env)? {
                    return Ok(Some(element));
                }
                windows.filling.remove(key);
                windows.reduced = None;
            }
            let Some(key) = next_window(windows, input, env)? else { return Ok(None) };
            let reduced = open(windows, key, env);
            windows.reduced.insert((key, Cursor::default())).1 = reduced?;
        },
        move |windows, _, state| {
            let sizes = ["window_sizes_size", "window_sizes_"];
            sync_map(state, sizes, &mut windows.sizes, |state, stem, size| {
                state.int(&format!("{stem}->value"), size)
            })?;
            sync_map(state, ["groups_size", "groups_"], &mut windows.filling, sync_window)?;
            if !state.is_saving() && state.has("current_key") {
                let mut key = 0;
                state.int("current_key", &mut key)?;
                windows.reduced = Some((key, reopen(windows, key, state.env)?));
            }
            let Some((key, reduced)) = &mut windows.reduced else { return Ok(()) };
            let mut number = 0i64;
            state.int("current_key", key)?;
            state.int("group_counter", &mut number)?;
            state.input(format_args!("[{number}]"), reduced)
        },
    )
}

fn sync_window(state: &mut State, stem: &str, window: &mut VecDeque<Element>) -> Result<()> {
    state.list(&format!("{stem}_size"), window, Vec::new(), |state, index, element| {
        state.element(&format!("{stem}[{index}]_size"), &format!("{stem}[{index}]"), element)
    })
}
