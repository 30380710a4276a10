//! The arithmetic that dot products and convolutions share: the type that it is done in, and the
//! products of matrices.

use ff_framework::{Attrs, NodeInfo, Registry, RunEnv};
use ff_kernels_common::Delegate;
use ff_tensor::{DType, DTypeSet, Result, Tensor};

pub struct Product {
    pub dtype: DType,
    /// Of the two operands to `dtype`, and of the result from it.
    casts: [Option<Delegate>; 3],
    /// By whether the left operand is transposed, and the right.
    multipliers: [[Delegate; 2]; 2],
}

/// A type with a product of its own that is as exact as the operands and the result.
fn working_type(dtypes: [DType; 3]) -> DType {
    use DType::*;
    let any = |set: DTypeSet| dtypes.iter().any(|&dtype| set.contains(dtype));
    let is_double = any(DTypeSet::of(&[F64, C128]));
    let integers =
        DTypeSet::INTEGER.union(DTypeSet::QUANTIZED).union(DTypeSet::SUB_BYTE).with(&[Bool]);
    if any(DTypeSet::COMPLEX) {
        if is_double { C128 } else { C64 }
    } else if dtypes.iter().all(|&dtype| integers.contains(dtype)) {
        // Sums wrap, so only the bits that the result keeps matter.
        if dtypes[2].width() == 8 { I64 } else { I32 }
    } else if is_double {
        F64
    } else {
        F32
    }
}

fn cast(registry: &'static Registry, from: DType, to: DType) -> Result<Option<Delegate>> {
    let build =
        || Delegate::new(registry, "Cast", &Attrs::new().with("SrcT", from).with("DstT", to));
    (from != to).then(build).transpose()
}

impl Product {
    pub fn new(node: &NodeInfo) -> Result<Product> {
        let registry = node.registry()?;
        let [lhs, rhs, out] = ["LhsT", "RhsT", "preferred_element_type"]
            .map(|name| node.attrs.get(if node.attrs.contains(name) { name } else { "T" }));
        let dtypes = [lhs?, rhs?, out?];
        let dtype = working_type(dtypes);
        let multiplier = |left: bool, right: bool| {
            let attrs = Attrs::new().with("T", dtype).with("adj_x", left).with("adj_y", right);
            Delegate::new(registry, "BatchMatMulV2", &attrs)
        };
        Ok(Product {
            dtype,
            casts: [
                cast(registry, dtypes[0], dtype)?,
                cast(registry, dtypes[1], dtype)?,
                cast(registry, dtype, dtypes[2])?,
            ],
            multipliers: [
                [multiplier(false, false)?, multiplier(false, true)?],
                [multiplier(true, false)?, multiplier(true, true)?],
            ],
        })
    }

    /// Operand 0 or 1 in the working type.
    pub fn operand(&self, env: &RunEnv, index: usize, x: Tensor) -> Result<Tensor> {
        match &self.casts[index] {
            Some(cast) => cast.run(env, &mut [x]),
            None => Ok(x),
        }
    }

    pub fn result(&self, env: &RunEnv, x: Tensor) -> Result<Tensor> {
        self.operand(env, 2, x)
    }

    /// BatchMatMul conjugates what it transposes.
    pub fn can_transpose(&self) -> bool {
        !DTypeSet::COMPLEX.contains(self.dtype)
    }

    pub fn multiply(
        &self,
        env: &RunEnv,
        mut operands: [Tensor; 2],
        [left, right]: [bool; 2],
    ) -> Result<Tensor> {
        self.multipliers[usize::from(left)][usize::from(right)].run(env, &mut operands)
    }
}
