//! Lets a kernel hand part of its work to other ops of its device, which are already threaded and vectorised.

#![forbid(unsafe_code)]

use ff_framework::{Attrs, KernelCtx, NodeInfo, OpDef};
use ff_tensor::{DType, Result, Tensor, status};

pub trait Compose {
    /// Runs an op that has one output. Its first argument may be a list. Type attributes follow from the inputs.
    fn call(&self, op: &str, attrs: Attrs, inputs: &mut [Tensor]) -> Result<Tensor>;

    /// A quantised type is treated as its integer.
    fn cast(&self, x: &Tensor, dtype: DType) -> Result<Tensor> {
        let mut x = x.clone().bitcast(x.dtype().storage(), x.shape())?;
        if x.dtype() != dtype.storage() {
            x = self.call("Cast", Attrs::new().with("DstT", dtype.storage()), &mut [x])?;
        }
        let shape = x.shape().to_vec();
        x.bitcast(dtype, &shape)
    }

    fn broadcast(&self, x: Tensor, shape: &[usize]) -> Result<Tensor> {
        if x.shape() == shape { Ok(x) } else { self.call("BroadcastTo", Attrs::new(), &mut [x, sizes(shape)?]) }
    }

    fn transpose(&self, x: Tensor, axes: &[usize]) -> Result<Tensor> {
        self.call("Transpose", Attrs::new(), &mut [x, sizes(axes)?])
    }

    fn slice(&self, x: Tensor, start: &[usize], shape: &[usize]) -> Result<Tensor> {
        self.call("Slice", Attrs::new(), &mut [x, sizes(start)?, sizes(shape)?])
    }
}

fn sizes(values: &[usize]) -> Result<Tensor> {
    Tensor::vector(&values.iter().map(|&value| value as i64).collect::<Vec<_>>())
}

impl Compose for KernelCtx<'_> {
    fn call(&self, op: &str, mut attrs: Attrs, inputs: &mut [Tensor]) -> Result<Tensor> {
        let op = OpDef::named(op)?;
        let dtypes: Vec<_> = inputs.iter().map(Tensor::dtype).collect();
        let (first, rest) = dtypes.split_at(dtypes.len() + 1 - op.inputs.len());
        for (arg, dtypes) in op.inputs.iter().zip([first].into_iter().chain(rest.chunks(1))) {
            arg.infer_attrs(dtypes, &mut attrs);
        }
        op.complete_attrs(&mut attrs)?;
        let mut outputs = [None];
        let kernel = self.env.device.create_kernel(&NodeInfo::eager(op, &attrs))?;
        kernel.compute(&mut KernelCtx::new(self.env, inputs, &mut outputs))?;
        outputs[0].take().ok_or_else(|| status!(Internal, "{} did not set its output", op.name))?.to_host()
    }
}
