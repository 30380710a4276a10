//! Numbers, tensors, elements and lists in a checkpoint.

use std::collections::VecDeque;

use ff_framework::wire;
use ff_tensor::{Code, DType, Result, Status, TString, Tensor, status};

use super::State;
use crate::dataset::{Dataset, Element};
use crate::graph::{self, Policy};

/// The keys of an element, or of the error in its place.
pub struct Layout {
    pub code: String,
    pub message: String,
    pub count: String,
    /// A component's key is this, and its index in brackets.
    pub components: String,
}

impl Layout {
    pub fn dotted(stem: String) -> Layout {
        Layout {
            code: format!("{stem}.code"),
            message: format!("{stem}.error_message"),
            count: format!("{stem}.size"),
            components: stem,
        }
    }
}

impl State<'_> {
    fn full(&self, key: &str) -> String {
        format!("{}:{key}", self.path)
    }

    /// Always true while saving.
    pub fn has(&self, key: &str) -> bool {
        self.is_saving() || self.entries.contains_key(&self.full(key))
    }

    pub fn damaged(&self, key: &str) -> Status {
        status!(DataLoss, "its value of {} is impossible", self.full(key))
    }

    fn put(&mut self, key: &str, value: Tensor) -> Result<()> {
        self.entries.insert(self.full(key), value);
        Ok(())
    }

    fn get(&self, key: &str) -> Result<&Tensor> {
        let key = self.full(key);
        self.entries.get(&key).ok_or_else(|| status!(NotFound, "it lacks {key}"))
    }

    pub fn int<T>(&mut self, key: &str, value: &mut T) -> Result<()>
    where
        T: Copy + TryFrom<i64> + TryInto<i64>,
    {
        if self.is_saving() {
            return self.put(key, Tensor::scalar((*value).try_into().unwrap_or(i64::MAX))?);
        }
        let saved = self.get(key)?.item::<i64>().ok().and_then(|&it| T::try_from(it).ok());
        *value = saved.ok_or_else(|| self.damaged(key))?;
        Ok(())
    }

    /// The value stays as it is if the checkpoint lacks it.
    pub fn optional_int<T>(&mut self, key: &str, value: &mut T) -> Result<()>
    where
        T: Copy + TryFrom<i64> + TryInto<i64>,
    {
        if self.has(key) { self.int(key, value) } else { Ok(()) }
    }

    /// A number that is less than `bound`.
    pub fn index(&mut self, key: &str, value: &mut usize, bound: usize) -> Result<()> {
        self.int(key, value)?;
        if *value < bound { Ok(()) } else { Err(self.damaged(key)) }
    }

    pub fn flag(&mut self, key: &str, value: &mut bool) -> Result<()> {
        let mut number = i64::from(*value);
        self.int(key, &mut number)?;
        *value = number != 0;
        Ok(())
    }

    /// Some of TensorFlow's stages give a flag a number, and others only write it if it holds.
    pub(super) fn holds(&self, key: &str) -> bool {
        self.get(key).is_ok_and(|value| !value.item::<i64>().is_ok_and(|&number| number == 0))
    }

    pub fn text(&mut self, key: &str, value: &mut Vec<u8>) -> Result<()> {
        if self.is_saving() {
            return self.put(key, Tensor::scalar(TString::new(value)?)?);
        }
        *value = self.get(key)?.item::<TString>().map_err(|_| self.damaged(key))?.to_vec();
        Ok(())
    }

    /// A dataset, such as a window, is saved as its graph.
    pub fn tensor(&mut self, key: &str, value: &mut Tensor) -> Result<()> {
        let mark = format!("{key}.is_dataset");
        if !self.is_saving() {
            let saved = self.get(key)?;
            *value = match saved.item::<TString>() {
                Ok(text) if self.has(&mark) => graph::read(self.env, text)?.into_tensor()?,
                _ => saved.clone().seal()?,
            };
        } else if value.dtype() == DType::Variant
            && let Ok(dataset) = Dataset::of(value)
        {
            let graph = dataset.graph(self.env, Policy::Ignore)?;
            self.text(&mark, &mut Vec::new())?;
            self.text(key, &mut wire::encode(&graph, "a dataset's graph")?)?;
        } else {
            // The stage may yet hand it to C, which may write to it.
            *value = value.clone().seal()?;
            self.put(key, value.clone())?;
        }
        Ok(())
    }

    /// `count` tensors, under `key[0]` and so on.
    pub fn tensors(&mut self, key: &str, count: usize, tensors: &mut Element) -> Result<()> {
        if !self.is_saving() {
            tensors.clear();
        }
        for index in 0..count {
            if index == tensors.len() {
                tensors.push(Tensor::default());
            }
            self.tensor(&format!("{key}[{index}]"), &mut tensors[index])?;
        }
        Ok(())
    }

    pub fn element(&mut self, count_key: &str, key: &str, element: &mut Element) -> Result<()> {
        let mut count = element.len();
        self.int(count_key, &mut count)?;
        self.tensors(key, count, element)
    }

    /// Where there is no code, there was no error.
    pub fn status(&mut self, code: &str, message: &str, status: &mut Result<()>) -> Result<()> {
        let mut number = status.as_ref().map_or_else(|error| error.code() as i32, |()| 0);
        self.optional_int(code, &mut number)?;
        if number != 0 {
            let mut text = status.as_ref().err().map_or("", Status::message).into();
            self.text(message, &mut text)?;
            let code = Code::from_number(number).ok_or_else(|| self.damaged(code))?;
            *status = Err(Status::new(code, String::from_utf8_lossy(&text)));
        }
        Ok(())
    }

    pub fn outcome(&mut self, layout: &Layout, outcome: &mut Result<Element>) -> Result<()> {
        let mut status = outcome.as_ref().map(drop).map_err(Status::clone);
        self.status(&layout.code, &layout.message, &mut status)?;
        match (status, &mut *outcome) {
            (Ok(()), Ok(element)) => self.element(&layout.count, &layout.components, element)?,
            (status, _) => *outcome = status.map(|()| Vec::new()),
        }
        Ok(())
    }

    /// A count, which is zero if it is missing, and then each item. One that is restored starts as
    /// `blank`, and `each` must read a key for it, so that a false count costs nothing.
    pub fn list<T: Clone>(
        &mut self,
        count_key: &str,
        items: &mut VecDeque<T>,
        blank: T,
        mut each: impl FnMut(&mut State, usize, &mut T) -> Result<()>,
    ) -> Result<()> {
        let mut count = if self.is_saving() { items.len() } else { 0 };
        self.optional_int(count_key, &mut count)?;
        let first = if self.is_saving() { 0 } else { items.len() };
        for index in 0..count {
            self.env.cancellation.check()?;
            if !self.is_saving() {
                items.try_reserve(1)?;
                items.push_back(blank.clone());
            }
            each(self, index, &mut items[first + index])?;
        }
        Ok(())
    }

    /// The layout of a shuffle's buffer and of a cache in memory.
    pub fn elements(&mut self, elements: &mut VecDeque<Element>) -> Result<()> {
        self.list("num_elements", elements, Vec::new(), |state, index, element| {
            state.at(format_args!("::{index}")).element("num_components", "component", element)
        })
    }
}
