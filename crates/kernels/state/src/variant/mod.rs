//! What the values in variant tensors have in common: sums, zeros, and a limit on how deep they
//! hold each other.

pub mod composite;
pub mod map;
mod number;
mod optional;

use composite::Composite;
use ff_framework::{BuildFn, Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::optional::Optional;
use ff_tensor::{DType, DTypeSet, Dims, Object, Result, Tensor, require, status};
use map::TensorMap;
use number::Number;

use crate::delegate::Arithmetic;
use crate::list::value::TensorList;

/// These take the place of the stateless kernels of the same ops, which they use for every other
/// type.
pub const OVERRIDES: &[KernelDef] = &[
    KernelDef::new("AddN", |c| shape(c, "AddN"), |node| build(node, build_add_n))
        .only(&[("T", DTypeSet::NUMBER.with(&[DType::Variant]))]),
    KernelDef::new(
        "ZerosLike",
        |c| shape(c, "ZerosLike"),
        |node| build(node, |_| kernel(zeros_like)),
    ),
];

/// Variants may hold variants this deep. Dropping or adding one recurses through them.
const MAX_NESTING: usize = 100;

/// The most levels of variants that any of a container's items has had.
#[derive(Clone, Copy, Default)]
pub struct Nesting(usize);

impl Nesting {
    /// Counts an item that is about to be stored.
    #[inline]
    pub fn include(&mut self, item: &Tensor) -> Result<()> {
        if item.dtype() != DType::Variant {
            return Ok(());
        }
        self.0 = item.data::<Object>()?.iter().map(levels).fold(self.0, usize::max);
        require!(self.0 <= MAX_NESTING, "lists and maps are nested more than {MAX_NESTING} deep")
    }
}

/// How many levels of variants a list, map, composite tensor or optional has, itself included.
fn levels(object: &Object) -> usize {
    let list = object.decoded::<TensorList>().map(|list| list.nesting);
    let list_or_map = list.or_else(|_| object.decoded::<TensorMap>().map(|map| map.nesting));
    let inner =
        list_or_map.or_else(|_| object.decoded::<Composite>().map(|composite| composite.nesting));
    inner.map_or_else(
        |_| object.decoded::<Optional>().map_or(0, optional::levels),
        |inner| inner.0 + 1,
    )
}

fn shape(c: &mut ShapeCtx, op: &str) -> Result<()> {
    (c.registry()?.overridden(op)?.shape)(c)?;
    if c.fact(0).dtype == DType::Variant {
        c.output_mut(0)?.handle = c.fact(0).handle.clone();
    }
    Ok(())
}

fn build(node: &NodeInfo, for_variants: BuildFn) -> Result<Box<dyn Kernel>> {
    match node.attrs.get("T")? {
        DType::Variant => for_variants(node),
        _ => node.registry()?.overridden(node.op.name)?.instantiate(node),
    }
}

fn build_add_n(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let arithmetic = Arithmetic::of(node)?;
    kernel(move |cx| {
        cx.input(0).dims::<0>("a variant that AddN takes")?;
        let first = cx.take_input(0);
        let plain = |a: &Tensor, b: &Tensor| arithmetic.add(a, b, cx.env);
        cx.set_output(
            0,
            cx.inputs()[1..].iter().try_fold(first, |total, term| add(total, term, &plain))?,
        )
    })
}

fn zeros_like(cx: &mut KernelCtx) -> Result<()> {
    cx.input(0).dims::<0>("a variant that ZerosLike takes")?;
    cx.set_output(0, zeros(cx.input(0), &|like| Tensor::zeros(like.dtype(), like.shape()))?)
}

fn unsupported(op: &str) -> ff_tensor::Status {
    status!(
        Unimplemented,
        "{op} takes only variants that hold numbers, lists, maps, optionals or composite tensors"
    )
}

/// Adds two tensors of one type and shape that are not variants.
type AddPlain<'a> = &'a dyn Fn(&Tensor, &Tensor) -> Result<Tensor>;

/// The sum of two variants, with `plain` for the tensors in them. A variant that holds nothing
/// counts as zero.
pub fn add(mut total: Tensor, term: &Tensor, plain: AddPlain) -> Result<Tensor> {
    require!(
        (total.dtype(), total.shape()) == (term.dtype(), term.shape()),
        "Trying to add tensors of different types or shapes: {}{} and {}{}",
        total.dtype(),
        Dims(total.shape()),
        term.dtype(),
        Dims(term.shape())
    )?;
    if total.dtype() != DType::Variant {
        return plain(&total, term);
    }
    for (total, term) in total.data_mut::<Object>()?.iter_mut().zip(term.data::<Object>()?) {
        if total.is_empty() {
            *total = term.clone();
        } else if term.holds::<TensorList>() {
            add_lists(total.make_mut()?, term.decoded()?, plain)?;
        } else if term.holds::<TensorMap>() {
            total.make_mut::<TensorMap>()?.add(term.decoded()?, plain)?;
        } else if term.holds::<Composite>() {
            total.make_mut::<Composite>()?.add(term.decoded()?, plain)?;
        } else if term.holds::<Optional>() {
            let add = |a: &Tensor, b: &Tensor| add(a.clone(), b, plain);
            *total = Object::variant(optional::plus(total.decoded()?, term.decoded()?, &add)?);
        } else if let Some(number) = Number::of(term)? {
            *total = number.plus(total, plain)?;
        } else if !term.is_empty() {
            return Err(unsupported("AddN"));
        }
    }
    Ok(total)
}

/// An item that is not set counts as zero.
fn add_lists(total: &mut TensorList, term: &TensorList, plain: AddPlain) -> Result<()> {
    let own = total.expect_type(term.dtype)?.items.len();
    let other = term.items.len();
    require!(
        own == other,
        "Trying to add two lists of tensors with different lengths. One is {own}, one {other}"
    )?;
    total.element_shape = total.element_shape.merge(&term.element_shape)?;
    for (position, term) in term.items.iter().enumerate() {
        let sum = match (total.items[position].take(), term) {
            (Some(item), Some(term)) => Some(add(item, term, plain)?),
            (item, term) => item.or_else(|| term.clone()),
        };
        sum.map_or(Ok(()), |sum| total.set(position, sum))?;
    }
    Ok(())
}

/// A variant of the same structure, in which `plain` gives the zeros for each tensor.
pub fn zeros(like: &Tensor, plain: &dyn Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    if like.dtype() != DType::Variant {
        return plain(like);
    }
    let mut result = Tensor::zeros(like.dtype(), like.shape())?;
    for (result, like) in result.data_mut::<Object>()?.iter_mut().zip(like.data::<Object>()?) {
        if like.holds::<TensorList>() {
            let list = like.decoded::<TensorList>()?;
            let mut zeroed =
                TensorList::new(list.dtype, list.element_shape.clone(), list.items.len())?;
            for (position, item) in list.items.iter().enumerate() {
                item.as_ref().map_or(Ok(()), |item| zeroed.set(position, zeros(item, plain)?))?;
            }
            *result = Object::variant(zeroed);
        } else if like.holds::<TensorMap>() {
            *result = Object::variant(TensorMap::default());
        } else if like.holds::<Composite>() {
            let composite = like.decoded::<Composite>()?;
            let components = composite
                .components
                .iter()
                .map(|each| zeros(each, plain))
                .collect::<Result<_>>()?;
            *result = Object::variant(Composite { components, ..composite.clone() });
        } else if like.holds::<Optional>() {
            *result =
                Object::variant(optional::map(like.decoded()?, &|_, each| zeros(each, plain))?);
        } else if let Some(number) = Number::of(like)? {
            *result = number.zero();
        } else if !like.is_empty() {
            return Err(unsupported("ZerosLike"));
        }
    }
    Ok(result)
}
