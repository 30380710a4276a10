//! The sets of dtypes that kernels take.

use ff_tensor::{DType, DTypeSet};

pub const FLOAT: DTypeSet = DTypeSet::FLOAT;
pub const INTEGER: DTypeSet = DTypeSet::INTEGER;
pub const REAL: DTypeSet = DTypeSet::REAL;
pub const NUMBER: DTypeSet = DTypeSet::NUMBER;
pub const INEXACT: DTypeSet = FLOAT.union(DTypeSet::COMPLEX);
pub const SIGNED_NUMBER: DTypeSet = INEXACT.union(DTypeSet::SIGNED);
pub const FULL_FLOAT: DTypeSet = DTypeSet::of(&[DType::F32, DType::F64]);
pub const FULL_REAL: DTypeSet = FULL_FLOAT.union(DTypeSet::INDEX);
