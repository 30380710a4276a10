//! Stages that make several elements of each, one after another.

use ff_framework::{KernelDef, RunEnv};
use ff_tensor::{Result, Tensor, invalid, require};

use crate::args::{Args, Function, datasets};
use crate::checkpoint::State;
use crate::cursor::Cursor;
use crate::dataset::{Cardinality, Dataset, Element, sealed};
use crate::rows::{row, row_count};

pub const KERNELS: &[KernelDef] = datasets! {
    flat_map: "FlatMapDataset";
    index_flat_map: "IndexFlatMapDataset";
};

/// A pass over the dataset that a function made of `args`, which are kept to make it again.
#[derive(Default)]
pub struct Inner {
    pub args: Element,
    pub cursor: Cursor,
}

impl Inner {
    pub fn open(function: &Function, args: Element, env: &RunEnv) -> Result<Inner> {
        let args = sealed(args)?;
        Ok(Inner { cursor: function.open(env, args.clone())?, args })
    }

    /// Saves or restores the cursor, whose arguments have been.
    pub fn sync(&mut self, function: &Function, number: usize, state: &mut State) -> Result<()> {
        if !state.is_saving() {
            self.cursor = function.open(state.env, self.args.clone())?;
        }
        state.input(format_args!("[{number}]"), &mut self.cursor)
    }
}

fn flat_map(args: &Args) -> Result<Dataset> {
    let function = args.function("f", "other_arguments")?;
    let again = function.clone();
    args.stage(
        Cardinality::Unknown,
        move |inner: &mut Inner, input, env| loop {
            if let Some(element) = inner.cursor.next(env)? {
                return Ok(Some(element));
            }
            let Some(element) = input.next(env)? else { return Ok(None) };
            *inner = Inner::open(&function, element, env)?;
        },
        move |inner, input, state| {
            const KEY: &str = "current_element_iterator_uninitialized";
            let mut is_between = inner.cursor.is_finished();
            if state.has(KEY) {
                state.flag(KEY, &mut is_between)?;
            }
            if is_between {
                return Ok(());
            }
            let mut opened = 1usize;
            state.int("element_index", &mut opened)?;
            if state.has("inputs_size") {
                state.element("inputs_size", "inputs", &mut inner.args)?;
            } else {
                // A symbolic checkpoint has the input as it was before this element.
                inner.args = input.next(state.env)?.ok_or_else(|| state.damaged(KEY))?;
            }
            inner.sync(&again, opened.saturating_sub(1), state)
        },
    )
}

/// The same dataset, made again so that each `flat_map` in it knows its cardinality where the
/// datasets that it joins do.
pub fn counted(dataset: &Dataset, env: &RunEnv) -> Result<Dataset> {
    if dataset.cardinality != Cardinality::Unknown {
        return Ok(dataset.clone());
    }
    let recipe = dataset.recipe.with_sources(|source| counted(source, env))?;
    if recipe.name() != "FlatMap" {
        return recipe.make(env);
    }
    let input = Dataset::of(&recipe.inputs[0])?;
    if input.cardinality == Cardinality::Infinite {
        return Ok(dataset.clone());
    }
    let functions = recipe.functions.as_deref().map_or(env.functions, |own| own);
    let env = &RunEnv { functions, ..*env };
    let function = Function::new(env, recipe.attrs.get("f")?, &recipe.inputs[1..]);
    let count = input.with_cursor(env, |cursor| {
        let mut total = 0usize;
        while let Some(element) = cursor.next(env)? {
            match function.dataset(env, element)?.cardinality {
                Cardinality::Finite(len) => total = total.saturating_add(len),
                other => return Ok(other),
            }
        }
        Ok(Cardinality::Finite(total))
    });
    env.cancellation.check()?;
    // As in TensorFlow, an error only leaves the number unknown.
    Ok(Dataset { cardinality: count.unwrap_or(Cardinality::Unknown), ..dataset.clone() })
}

/// Finds an element of the output: one function gives the index of an element of the input, and
/// an offset into what the other makes of that.
#[derive(Clone)]
struct Flattening {
    map: Function,
    locate: Function,
}

impl Flattening {
    fn locate(&self, env: &RunEnv, index: usize) -> Result<[usize; 2]> {
        let results = self.locate.call(env, vec![Tensor::scalar(index as i64)?])?;
        let place = |it: &Tensor| it.to_index().ok().and_then(|it| usize::try_from(it).ok());
        let places = results.iter().map(place).collect::<Option<Vec<_>>>();
        places.and_then(|places| places.try_into().ok()).ok_or_else(|| {
            invalid!("The `index_map_fn` must return an index and an offset, not {results:?}")
        })
    }
}

/// The function gave one tensor for each offset, or one whose rows are those, or one scalar.
fn part(mapped: &[Tensor], offset: usize) -> Result<Element> {
    let len = match mapped {
        [only] if only.rank() == 0 => return Ok(mapped.to_vec()),
        [_] => row_count(mapped)?,
        _ => mapped.len(),
    };
    require!(offset < len, "`index_map_func` returns offset {offset}, but there are {len} parts")?;
    if mapped.len() == 1 { row(mapped, offset) } else { Ok(vec![mapped[offset].clone()]) }
}

#[derive(Default)]
struct Flattened {
    given: usize,
    /// The index of the latest element of the input, and what the function made of it.
    source: usize,
    mapped: Element,
}

fn index_flat_map(args: &Args) -> Result<Dataset> {
    let flattening = Flattening {
        map: args.function("map_func", "map_func_other_args")?,
        locate: args.function("index_map_func", "index_map_func_other_args")?,
    };
    let direct = flattening.clone();
    let dataset = args.stage(
        Cardinality::from_number(args.int("output_cardinality")?),
        move |own: &mut Flattened, input, env| {
            let [source, offset] = flattening.locate(env, own.given)?;
            if source > own.source || own.mapped.is_empty() {
                own.mapped.clear();
                let Some(element) = input.next(env)? else { return Ok(None) };
                (own.mapped, own.source) = (sealed(flattening.map.call(env, element)?)?, source);
            }
            part(&own.mapped, offset).inspect(|_| own.given += 1).map(Some)
        },
        |own, _, state| {
            state.int("element_count", &mut own.given)?;
            state.int("input_element_count", &mut own.source)?;
            let key = "input_unflattened_tensors";
            state.element(&format!("{key}_size"), key, &mut own.mapped)
        },
    )?;
    Ok(dataset.indexed(&[args.input()?], move |inputs, env, index| {
        let [source, offset] = direct.locate(env, index)?;
        part(&direct.map.call(env, inputs[0](env, source)?)?, offset)
    }))
}
