//! Sparse tensors as single values, so that they can be batched: serialised, in variants, or behind
//! handles.

use ff_framework::{
    Kernel, KernelCtx, KernelDef, NodeInfo, ResourceAddress, ResourceHandle, ShapeCtx, kernel,
    shapes,
};
use ff_kernels_common::dims::unravel_into;
use ff_kernels_common::serialize::{parse_tensor, serialize_tensor};
use ff_pool::ThreadPool;
use ff_pool::fork::Mutex;
use ff_tensor::{DType, Dims, Object, Result, TString, Tensor, invalid, require, status, try_vec};
use foldhash::HashMap;

use crate::coordinates::{Sparse, describe, outputs, signed};
use crate::rows::{join, run};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new(
        "SerializeSparse",
        |c| c.set_output(0, [Some(3)]),
        |node| build_serialize(node, false),
    ),
    KernelDef::new(
        "SerializeManySparse",
        |c| c.set_output(0, [None, Some(3)]),
        |node| build_serialize(node, true),
    ),
    KernelDef::new("DeserializeSparse", any_rank, build_deserialize),
    KernelDef::new("DeserializeManySparse", any_rank, build_deserialize),
    KernelDef::new("AddSparseToTensorsMap", shapes::scalars, |node| build_add(node, false)),
    KernelDef::new(
        "AddManySparseToTensorsMap",
        |c| c.set_output(0, [None]),
        |node| build_add(node, true),
    ),
    KernelDef::new("TakeManySparseFromTensorsMap", any_rank, build_take),
];

/// Indices, values and shape.
type Parts = [Tensor; 3];

fn any_rank(c: &mut ShapeCtx) -> Result<()> {
    describe(c, None, None)
}

/// The sparse tensor that is the inputs, or each of its rows if it is a batch.
fn items(inputs: &[Tensor], is_batch: bool) -> Result<Vec<Parts>> {
    if !is_batch {
        for (input, (rank, what)) in
            inputs.iter().zip([(2, "indices"), (1, "values"), (1, "shape")])
        {
            require!(
                input.rank() == rank,
                "Input {what} must have rank {rank}, not the shape {}",
                Dims(input.shape())
            )?;
        }
        return Ok(vec![[0, 1, 2].map(|part| inputs[part].clone())]);
    }
    let sparse = Sparse::of(inputs)?.with_rank_at_least(2)?.canonical()?;
    let item = |entries: std::ops::Range<usize>| {
        let indices: Vec<_> =
            entries.clone().flat_map(|entry| &sparse.indices.get(entry)[1..]).copied().collect();
        outputs(&indices, run(sparse.values, entries)?, &sparse.shape[1..])
    };
    let mut items = try_vec(item(0..0)?, sparse.dense_shape()?[0])?;
    for (row, entries) in sparse.indices.groups(1) {
        items[row[0] as usize] = item(entries)?;
    }
    Ok(items)
}

/// Puts items under the leading axes `outer`. Each other axis is as long as the longest item's.
fn batch(items: &[Parts], outer: &[usize], dtype: DType, pool: &ThreadPool) -> Result<Parts> {
    require!(!items.is_empty(), "there must be at least one sparse tensor")?;
    let mut indices = Vec::new();
    let mut values = Vec::new();
    let mut shape = signed(outer);
    let mut key = vec![0; outer.len()];
    for (item, position) in items.iter().zip(0..) {
        let item = Sparse::of(item)?;
        let own = item.values.dtype();
        require!(
            own == dtype,
            "Requested SparseTensor of type {dtype}, but item {position} holds {own}"
        )?;
        item.dense_shape()?;
        if position == 0 {
            shape.extend(item.shape);
        }
        let inner = &mut shape[outer.len()..];
        require!(
            inner.len() == item.rank(),
            "item {position} has rank {}, not {}",
            item.rank(),
            inner.len()
        )?;
        inner.iter_mut().zip(item.shape).for_each(|(size, &own)| *size = own.max(*size));
        unravel_into(position, outer, &mut key);
        item.indices.iter().for_each(|index| indices.extend(key.iter().chain(index)));
        values.push(item.values.clone());
    }
    outputs(&indices, join(&values, dtype, pool)?, &shape)
}

fn build_serialize(node: &NodeInfo, is_batch: bool) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("out_type")?;
    // They could nest without limit, and dropping one recurses.
    if dtype == DType::Variant && node.attrs.get::<DType>("T")? == DType::Variant {
        return Err(status!(
            Unimplemented,
            "a sparse tensor of variants cannot be put in a variant"
        ));
    }
    kernel(move |cx| {
        let items = items(cx.inputs(), is_batch)?;
        let mut out = Tensor::alloc(dtype, &[items.len(), 3][usize::from(!is_batch)..])?;
        for (position, part) in items.into_iter().flatten().enumerate() {
            match dtype {
                DType::String => out.data_mut()?[position] = serialize_tensor(&part)?,
                _ => out.data_mut()?[position] = Object::variant(part),
            }
        }
        cx.set_output(0, out)
    })
}

fn build_deserialize(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("dtype")?;
    kernel(move |cx| {
        let input = cx.input(0);
        let [outer @ .., 3] = input.shape() else {
            return Err(invalid!(
                "Serialized sparse should have 3 as the last dimension {}",
                Dims(input.shape())
            ));
        };
        let parts: Vec<Tensor> = match input.dtype() {
            DType::String => input
                .data::<TString>()?
                .iter()
                .map(|part| parse_tensor(part))
                .collect::<Result<_>>(),
            _ => input.data::<Object>()?.iter().map(|part| part.decoded().cloned()).collect(),
        }?;
        let result = batch(parts.as_chunks().0, outer, dtype, cx.pool())?;
        cx.set_outputs(result)
    })
}

/// Sparse tensors that wait to be taken.
#[derive(Default)]
struct TensorsMap {
    next_handle: i64,
    items: HashMap<i64, Parts>,
}

struct MapName(ResourceAddress);

impl MapName {
    fn new(node: &NodeInfo) -> Result<MapName> {
        ResourceAddress::of_named(node).map(MapName)
    }

    fn with<R>(
        &self,
        cx: &KernelCtx,
        change: impl FnOnce(&mut TensorsMap) -> Result<R>,
    ) -> Result<R> {
        let handle = self.0.open(cx.env, Mutex::<TensorsMap>::default)?;
        change(&mut ResourceHandle::of(&handle)?.get::<Mutex<TensorsMap>>()?.lock())
    }
}

fn build_add(node: &NodeInfo, is_batch: bool) -> Result<Box<dyn Kernel>> {
    let name = MapName::new(node)?;
    kernel(move |cx| {
        Sparse::of(cx.inputs())?.dense_shape()?;
        let items = items(cx.inputs(), is_batch)?;
        let mut handles = Tensor::alloc(DType::I64, &[items.len()][usize::from(!is_batch)..])?;
        name.with(cx, |map| {
            map.items.try_reserve(items.len())?;
            for (handle, item) in handles.data_mut()?.iter_mut().zip(items) {
                *handle = map.next_handle;
                map.items.insert(*handle, item);
                map.next_handle += 1;
            }
            Ok(())
        })?;
        cx.set_output(0, handles)
    })
}

fn build_take(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let name = MapName::new(node)?;
    let dtype = node.attrs.get("dtype")?;
    kernel(move |cx| {
        let outer = cx.input(0).dims::<1>("sparse_handles")?;
        let items: Vec<_> = name.with(cx, |map| {
            let missing = |handle| {
                invalid!("Unable to find SparseTensor: {handle} in map: {}", name.0.name())
            };
            cx.input(0)
                .data::<i64>()?
                .iter()
                .map(|handle| map.items.remove(handle).ok_or_else(|| missing(handle)))
                .collect()
        })?;
        cx.set_outputs(batch(&items, &outer, dtype, cx.pool())?)
    })
}
