//! Comparisons, tests and boolean logic.

use ff_framework::shapes::{broadcast, unchanged};
use ff_framework::{Kernel, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_tensor::{Bool, Complex64, DType, DTypeSet, PartialShape, Result, TString, Tensor};

use crate::dtypes::per_type;
use crate::dtypes::*;
use crate::elementwise::*;

const COMPARABLE: DTypeSet = NUMBER.union(DTypeSet::QUANTIZED).with(&[DType::Bool, DType::String]);

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("Equal", equality_shape, |node| build_equality(node, true))
        .only(&[("T", COMPARABLE)]),
    KernelDef::new("NotEqual", equality_shape, |node| build_equality(node, false))
        .only(&[("T", COMPARABLE)]),
    elementwise!("Less", broadcast, REAL,
        [f32, f64, u8, i32, i64, u64] => relation(|x: T, y| x < y)),
    elementwise!("LessEqual", broadcast, REAL,
        [f32, f64, u8, i32, i64, u64] => relation(|x: T, y| x <= y)),
    elementwise!("Greater", broadcast, REAL,
        [f32, f64, u8, i32, i64, u64] => relation(|x: T, y| x > y)),
    elementwise!("GreaterEqual", broadcast, REAL,
        [f32, f64, u8, i32, i64, u64] => relation(|x: T, y| x >= y)),
    KernelDef::new("ApproximateEqual", merged_shape, build_approximate_equal)
        .only(&[("T", FULL_FLOAT)]),
    elementwise!("IsNan", unchanged, FLOAT, [f32, f64] => predicate(T::is_nan)),
    elementwise!("IsInf", unchanged, FLOAT, [f32, f64] => predicate(T::is_infinite)),
    elementwise!("IsFinite", unchanged, FLOAT, [f32, f64] => predicate(T::is_finite)),
    KernelDef::new("LogicalAnd", broadcast, |_| {
        Ok(Box::new(relation(|x: u8, y| (x != 0) & (y != 0))))
    }),
    KernelDef::new("LogicalOr", broadcast, |_| Ok(Box::new(relation(|x: u8, y| x | y != 0)))),
    KernelDef::new("LogicalNot", unchanged, |_| Ok(Box::new(predicate(|x: u8| x == 0)))),
];

/// Without `incompatible_shape_error`, shapes that do not broadcast give a scalar.
fn equality_shape(c: &mut ShapeCtx) -> Result<()> {
    if c.attrs.get("incompatible_shape_error")? {
        return broadcast(c);
    }
    let Ok(shape) = c.input(0).broadcast(c.input(1)) else {
        return c.set_output(0, PartialShape::scalar());
    };
    let (Some(x), Some(y)) = (c.input(0).dims(), c.input(1).dims()) else { return Ok(()) };
    let mut pairs = x.iter().rev().zip(y.iter().rev());
    let is_certain =
        pairs.all(|(&x, &y)| x == Some(1) || y == Some(1) || x.is_some() && y.is_some());
    c.set_output(0, if is_certain { shape } else { PartialShape::UNKNOWN })
}

/// `when_equal` is the answer for equal elements.
fn build_equality(node: &NodeInfo, when_equal: bool) -> Result<Box<dyn Kernel>> {
    let loops = per_type!(
        [f32, f64, i32, i64, u64, Complex64] => relation(move |x: T, y| (x == y) == when_equal)
    );
    let compare = match node.attrs.get("T")? {
        DType::String => kernel(move |cx| {
            let x = cx.input(0).data::<TString>()?;
            let y = cx.input(1).data::<TString>()?;
            let compare = |a: &TString, b: &TString| Bool::from((a == b) == when_equal);
            let out = match y {
                [only] if cx.input(1).rank() <= cx.input(0).rank() => {
                    let mut out = Tensor::alloc(DType::Bool, cx.input(0).shape())?;
                    out.data_mut()?.iter_mut().zip(x).for_each(|(out, x)| *out = compare(x, only));
                    out
                }
                _ => gather_each(cx.inputs(), DType::Bool, |[i, j, _]| Ok(compare(&x[i], &y[j])))?,
            };
            cx.set_output(0, out)
        })?,
        _ => broadcasting(node, &loops)?,
    };
    if node.attrs.get("incompatible_shape_error")? {
        return Ok(compare);
    }
    kernel(move |cx| match common_shape(cx.inputs()) {
        Ok(_) => compare.compute(cx),
        Err(_) => cx.set_output(0, Tensor::scalar(Bool::from(!when_equal))?),
    })
}

fn build_approximate_equal(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let tolerance: f32 = node.attrs.get("tolerance")?;
    let loops =
        per_type!([f32, f64] => relation(move |x: T, y| (x - y).abs() <= T::from(tolerance)));
    prepared(node, require_same_shapes, &loops)
}
