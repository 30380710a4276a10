//! Tensor maps: values in variant tensors, from tensors to tensors. Like lists, they change in
//! place if they can.

use std::hash::{Hash, Hasher};

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, kernel, shapes};
use ff_tensor::{
    Bool, DType, Object, Result, Status, TString, Tensor, Variant, invalid, require, try_collect,
};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{AddPlain, Nesting, add};
use crate::rows::{self, count_tensor};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("EmptyTensorMap", shapes::scalars, |_| kernel(empty)),
    KernelDef::new("TensorMapErase", shapes::scalars, |_| kernel(|cx| modify(cx, erase))),
    KernelDef::new("TensorMapHasKey", shapes::scalars, |_| kernel(has_key)),
    KernelDef::new("TensorMapInsert", shapes::scalars, |_| kernel(|cx| modify(cx, insert))),
    KernelDef::new("TensorMapLookup", shapes::unknown, build_lookup),
    KernelDef::new("TensorMapSize", shapes::scalars, |_| kernel(size)),
    KernelDef::new("TensorMapStackKeys", shapes::unknown, build_stack_keys),
];

/// Keys are equal if their types, shapes and bits are.
#[derive(Clone, PartialEq, Eq)]
struct Key(Tensor);

impl Key {
    fn new(key: &Tensor) -> Result<Key> {
        let dtype = key.dtype();
        require!(dtype.storage() != DType::Variant, "a {dtype} cannot be the key of a map")?;
        Ok(Key(key.clone()))
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.0.dtype() {
            DType::String => self
                .0
                .data::<TString>()
                .unwrap_or_default()
                .iter()
                .for_each(|text| text[..].hash(state)),
            _ => self.0.bytes().ok().hash(state),
        }
    }
}

#[derive(Clone, Default)]
pub struct TensorMap {
    entries: IndexMap<Key, Tensor, RandomState>,
    pub nesting: Nesting,
}

impl TensorMap {
    fn set(&mut self, key: Key, value: Tensor) -> Result<()> {
        self.nesting.include(&value)?;
        self.entries.insert(key, value);
        Ok(())
    }

    /// A key that is missing counts as zero.
    pub(super) fn add(&mut self, term: &TensorMap, plain: AddPlain) -> Result<()> {
        term.entries.iter().try_for_each(|(key, value)| {
            let sum = self
                .entries
                .get(key)
                .map_or_else(|| Ok(value.clone()), |own| add(own.clone(), value, plain))?;
            self.set(key.clone(), sum)
        })
    }
}

/// The tensors are each key and then its value.
impl Variant for TensorMap {
    const TYPE_NAME: &'static str = "tensorflow::TensorMap";

    fn encode(&self) -> Result<(Vec<u8>, Vec<Tensor>)> {
        let entries = self.entries.iter().flat_map(|(key, value)| [&key.0, value]);
        Ok((Vec::new(), entries.cloned().collect()))
    }

    fn decode(_: &[u8], tensors: &[Tensor]) -> Result<TensorMap> {
        let (entries, []) = tensors.as_chunks() else {
            return Err(invalid!("its last key has no value"));
        };
        let mut map = TensorMap::default();
        entries.iter().try_for_each(|[key, value]| map.set(Key::new(key)?, value.clone()))?;
        Ok(map)
    }
}

fn map<'a>(cx: &'a KernelCtx) -> Result<&'a TensorMap> {
    cx.input(0).dims::<0>("the map")?;
    cx.input(0).item::<Object>()?.decoded()
}

fn key(cx: &KernelCtx) -> Result<Key> {
    Key::new(cx.input(1))
}

fn missing(action: &str, key: &Key) -> Status {
    invalid!("Trying to {action} non-existent key. Could not find key {:?}.", key.0)
}

fn empty(cx: &mut KernelCtx) -> Result<()> {
    cx.set_output(0, Tensor::scalar(Object::variant(TensorMap::default()))?)
}

fn size(cx: &mut KernelCtx) -> Result<()> {
    cx.set_output(0, count_tensor(map(cx)?.entries.len())?)
}

fn has_key(cx: &mut KernelCtx) -> Result<()> {
    cx.set_output(0, Tensor::scalar(Bool::from(map(cx)?.entries.contains_key(&key(cx)?)))?)
}

fn modify(
    cx: &mut KernelCtx,
    change: fn(&mut TensorMap, Key, &KernelCtx) -> Result<()>,
) -> Result<()> {
    map(cx)?;
    let mut handle = cx.take_input(0);
    change(handle.data_mut::<Object>()?[0].make_mut()?, key(cx)?, cx)?;
    cx.set_output(0, handle)
}

/// The key is sealed, because C could otherwise change it under its hash.
fn insert(map: &mut TensorMap, key: Key, cx: &KernelCtx) -> Result<()> {
    map.set(Key(key.0.seal()?), cx.input(2).clone())
}

fn erase(map: &mut TensorMap, key: Key, _: &KernelCtx) -> Result<()> {
    map.entries.swap_remove(&key).map(drop).ok_or_else(|| missing("erase", &key))
}

fn build_lookup(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let wanted: DType = node.attrs.get("value_dtype")?;
    kernel(move |cx| {
        let key = key(cx)?;
        let value = map(cx)?.entries.get(&key).ok_or_else(|| missing("lookup", &key))?.clone();
        require!(
            value.dtype() == wanted,
            "the map holds a {} under that key, not a {wanted}",
            value.dtype()
        )?;
        cx.set_output(0, value)
    })
}

fn build_stack_keys(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype: DType = node.attrs.get("key_dtype")?;
    kernel(move |cx| {
        let keys = try_collect(map(cx)?.entries.keys().map(|key| Ok(key.0.clone())))?;
        let first = keys
            .first()
            .ok_or_else(|| invalid!("TensorMapStackKeys cannot be called on empty map."))?;
        let are_alike = keys.iter().all(|key| (key.dtype(), key.shape()) == (dtype, first.shape()));
        require!(are_alike, "the keys must all have the type {dtype}, and one shape")?;
        cx.set_output(0, rows::stack(dtype, first.shape(), &keys, cx.pool())?)
    })
}
