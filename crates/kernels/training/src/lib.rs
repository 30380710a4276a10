//! CPU kernels that apply an optimiser's step to variables.
//!
//! Each rule is written once, for runs of elements. One kernel serves its dense and sparse forms,
//! on reference and on resource variables, and finds the operands from the op's signature.

#![forbid(unsafe_code)]

mod apply;
mod operands;
mod rules;
mod sdca;
mod step;
#[cfg(test)]
mod tests;

use ff_framework::KernelDef;
use ff_tensor::{DType, DTypeSet};

use crate::apply::Rule;

const REAL: DTypeSet = DTypeSet::FLOAT;
const ANY: DTypeSet = REAL.union(DTypeSet::COMPLEX);
const WIDE: DTypeSet = DTypeSet::of(&[DType::F32, DType::F64]);

/// A line gives a function of `rules`, the numbers that it is generic over, the kernel's types, and
/// the forms of an op.
macro_rules! table {
    ($($rule:ident, $domain:ident, $types:expr => $name:literal: $($form:ident)+;)+) => {
        &[$($(KernelDef::new(
            table!(@name $form $name),
            |c| operands::shape(c, table!(@name $form $name)),
            |node| apply::build(node, table!(@rule $domain $rule)),
        ).only(&[("T", $types)]),)+)+]
    };
    (@name Apply $name:literal) => { concat!("Apply", $name) };
    (@name Resource $name:literal) => { concat!("ResourceApply", $name) };
    (@name Sparse $name:literal) => { concat!("SparseApply", $name) };
    (@name ResourceSparse $name:literal) => { concat!("ResourceSparseApply", $name) };
    (@rule real $rule:ident) => { Rule { real: (rules::$rule, rules::$rule), complex: None } };
    (@rule complex $rule:ident) => {
        Rule { complex: Some((rules::$rule, rules::$rule)), ..table!(@rule real $rule) }
    };
}

const OPTIMISERS: &[KernelDef] = table! {
    gradient_descent, complex, ANY => "GradientDescent": Apply Resource;
    momentum, complex, ANY => "Momentum": Apply Resource Sparse ResourceSparse;
    keras_momentum, complex, ANY => "KerasMomentum": Resource ResourceSparse;
    adam, complex, ANY => "Adam": Apply Resource;
    amsgrad, real, REAL => "AdamWithAmsgrad": Resource;
    ada_max, real, REAL.without(&[DType::BF16]) => "AdaMax": Apply Resource;
    adadelta, complex, ANY => "Adadelta": Apply Resource Sparse ResourceSparse;
    adagrad, complex, ANY => "Adagrad": Apply Resource Sparse ResourceSparse;
    adagrad, complex, ANY => "AdagradV2": Apply Resource Sparse ResourceSparse;
    dual_averaging, real, WIDE => "AdagradDA": Apply Resource Sparse ResourceSparse;
    rms_prop, complex, ANY => "RMSProp": Apply Resource Sparse ResourceSparse;
    centered_rms_prop, complex, ANY => "CenteredRMSProp": Apply Resource Sparse ResourceSparse;
    ftrl, real, REAL => "Ftrl": Apply Resource Sparse ResourceSparse;
    ftrl, real, REAL => "FtrlV2": Apply Resource Sparse ResourceSparse;
    proximal_descent, real, WIDE => "ProximalGradientDescent": Apply Resource Sparse ResourceSparse;
    proximal_adagrad, real, WIDE => "ProximalAdagrad": Apply Resource Sparse ResourceSparse;
    add_sign, real, REAL => "AddSign": Apply Resource;
    power_sign, real, REAL => "PowerSign": Apply Resource;
};

/// The kernel tables.
pub static KERNELS: &[&[KernelDef]] = &[OPTIMISERS, sdca::KERNELS];
