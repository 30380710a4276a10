//! Sums, differences, products, extremes and signs.

use ff_framework::shapes::{broadcast, unchanged};
use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::number::{Number, Ordered};
use ff_tensor::{
    Complex32, Complex64, DType, DTypeSet, Dims, Result, TString, Tensor, require, status,
};
use num_traits::Zero;

use crate::cast::wrap_index;
use crate::dtypes::per_type;
use crate::dtypes::*;
use crate::elementwise::*;

const NO_WIDE_UNSIGNED: DTypeSet = NUMBER.without(&[DType::U16, DType::U32, DType::U64]);

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("Add", add_shape, build_add)
        .only(&[("T", NO_WIDE_UNSIGNED.with(&[DType::String]))]),
    KernelDef::new("AddV2", add_shape, build_add).only(&[("T", NUMBER)]),
    KernelDef::new("AccumulateNV2", merged_shape, build_add_n).only(&[("T", NUMBER)]),
    KernelDef::new("AddN", merged_shape, build_add_n)
        .only(&[("T", NUMBER.with(&[DType::Variant]))]),
    elementwise!("Sub", |c| carry_elements(c, |x, y| Some(x.minus(y))), NUMBER,
        [f32, f64, u8, i32, i64, u64, Complex32, Complex64] => hot_binary(T::minus)),
    elementwise!("Mul", |c| carry_elements(c, |x, y| Some(x.times(y))), NUMBER,
        [f32, f64, u8, i32, i64, u64, Complex32, Complex64] => hot_binary(T::times)),
    elementwise!("MulNoNan", broadcast, INEXACT,
        [f32, f64, Complex32, Complex64] => binary(|x: T, y: T|
            if y.is_zero() { T::zero() } else { x * y })),
    elementwise!("Maximum", |c| carry_elements(c, |x, y| Some(x.max(y))), REAL,
        [f32, f64, u8, i32, i64, u64] => hot_binary(T::larger)),
    elementwise!("Minimum", |c| carry_elements(c, |x, y| Some(x.min(y))), REAL,
        [f32, f64, u8, i32, i64, u64] => hot_binary(T::smaller)),
    elementwise!("SquaredDifference", broadcast, INEXACT.union(DTypeSet::INDEX),
        [f32, f64, i64] => hot_binary(|x: T, y: T| x.minus(y).times(x.minus(y))),
        [Complex64] => binary(|x: T, y: T| (x - y).conj() * (x - y))),
    elementwise!("Square", unchanged, NUMBER,
        [f32, f64, i64, u64, Complex32, Complex64] => unary(|x: T| x.times(x))),
    elementwise!("Neg", unchanged, SIGNED_NUMBER,
        [f32, f64, Complex64] => unary(|x: T| -x), [i32, i64] => unary(T::wrapping_neg)),
    elementwise!("Abs", unchanged, FLOAT.union(DTypeSet::SIGNED),
        [f32, f64] => unary(T::abs), [i32, i64] => unary(T::wrapping_abs)),
    elementwise!("Sign", unchanged, SIGNED_NUMBER,
        [f32, f64] => unary(|x: T| if x == 0.0 { 0.0 } else { x.signum() }),
        [i64] => unary(T::signum),
        [Complex64] => calling(|z: T| if z.is_zero() { T::zero() } else { z / z.norm() })),
    KernelDef::new("ClipByValue", unchanged, build_clip)
        .only(&[("T", NO_WIDE_UNSIGNED.with(&[DType::U16]))]),
];

/// Broadcasts the shapes, and applies `f` to those elements of short integer vectors that are
/// known.
pub fn carry_elements(c: &mut ShapeCtx, f: fn(i64, i64) -> Option<i64>) -> Result<()> {
    broadcast(c)?;
    let (Some(x), Some(y)) = (c.fact(0).partial_elements(), c.fact(1).partial_elements()) else {
        return Ok(());
    };
    let len = if x.len() == 1 { y.len() } else { x.len() };
    let dtype = c.fact(0).dtype;
    let pairs = x.iter().cycle().zip(y.iter().cycle()).take(len);
    c.set_elements(0, pairs.map(|(&x, &y)| Some(wrap_index(f(x?, y?)?, dtype))).collect())
}

fn add_shape(c: &mut ShapeCtx) -> Result<()> {
    carry_elements(c, |x, y| Some(x.plus(y)))
}

pub fn adder(dtype: DType) -> Result<Loop> {
    Loop::choose(
        dtype,
        &per_type!([f32, f64, u8, i32, i64, u64, Complex32, Complex64] => hot_binary(T::plus),
            [u32] => binary(T::wrapping_add)),
    )
}

fn build_add(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    match node.attrs.get("T")? {
        DType::String => kernel(join_strings),
        dtype => Ok(Box::new(adder(dtype)?)),
    }
}

fn join_strings(cx: &mut KernelCtx) -> Result<()> {
    let x = cx.input(0).data::<TString>()?;
    let y = cx.input(1).data::<TString>()?;
    let out = gather_each(cx.inputs(), DType::String, |[i, j, _]| {
        let mut joined = Vec::new();
        joined.try_reserve_exact(x[i].len() + y[j].len())?;
        joined.extend(x[i].iter().chain(y[j].iter()));
        TString::new(&joined)
    })?;
    cx.set_output(0, out)
}

fn build_add_n(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let add = match node.attrs.get("T")? {
        DType::Variant => None,
        dtype => Some(adder(dtype)?),
    };
    kernel(move |cx| {
        require_same_shapes(cx.inputs_mut())?;
        let mut sum = cx.take_input(0);
        for index in 1..cx.inputs().len() {
            let add = add
                .as_ref()
                .ok_or_else(|| status!(Unimplemented, "AddN cannot add variant tensors"))?;
            sum = add.apply(&mut [sum, cx.take_input(index)], cx.pool())?;
        }
        cx.set_output(0, sum)
    })
}

fn build_clip(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    fn clip<T: Ordered>(x: T, low: T, high: T) -> T {
        x.smaller(high).larger(low)
    }
    let check_bounds = |inputs: &mut [Tensor]| {
        let shape = inputs[0].shape();
        inputs[1..].iter().try_for_each(|bound| {
            let own = Dims(bound.shape());
            let wanted = Dims(shape);
            let fits = bound.rank() == 0 || bound.shape() == shape;
            require!(
                fits,
                "a bound must be a scalar or have the input's shape {wanted}, but has the shape \
                 {own}"
            )
        })
    };
    let loops = per_type!(
        [f32, f64, i64] => ternary(clip::<T>),
        [Complex64] => ternary(
            |z: T, a: T, b: T| T::new(clip(z.re, a.re, b.re), clip(z.im, a.im, b.im))
        ),
    );
    prepared(node, check_bounds, &loops)
}
