//! Runs one op through a kernel table, for tests. Every run also holds the op's shape function
//! against the result.

use std::sync::Arc;

use ff_pool::{FlushDenormals, ThreadPool};
use ff_tensor::{Bool, DType, Element, PartialShape, Result, TString, Tensor, status};

use crate::{
    AttrValue, Attrs, CPU_DEVICE_NAME, Cancellation, CpuDevice, Device, Fact, FuncRef,
    FunctionRunner, KernelCtx, KernelDef, NodeInfo, OpDef, Registry, RunEnv, ShapeCtx,
};

pub fn tensor<T: Element>(shape: impl AsRef<[usize]>, values: impl AsRef<[T]>) -> Tensor {
    Tensor::from_slice(shape.as_ref(), values.as_ref()).expect("the values fill the shape")
}

pub fn vector<T: Element>(values: impl AsRef<[T]>) -> Tensor {
    tensor([values.as_ref().len()], values)
}

pub fn scalar<T: Element>(value: T) -> Tensor {
    tensor([], [value])
}

pub fn bools(shape: impl AsRef<[usize]>, values: impl AsRef<[bool]>) -> Tensor {
    tensor(shape, values.as_ref().iter().map(|&value| Bool::from(value)).collect::<Vec<_>>())
}

pub fn strings<'a>(shape: impl AsRef<[usize]>, values: impl AsRef<[&'a str]>) -> Tensor {
    tensor(shape, values.as_ref().iter().map(|&value| TString::from(value)).collect::<Vec<_>>())
}

/// Floats in `-1..1`, the same for the same seed.
pub fn noise(shape: impl AsRef<[usize]>, seed: u64) -> Tensor {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut next = || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    tensor(&shape, (0..shape.as_ref().iter().product()).map(|_: usize| next()).collect::<Vec<_>>())
}

/// Asserts that float tensors agree within `tolerance`, relative to the expected value or to 1.
#[track_caller]
pub fn assert_close(got: &Tensor, want: &Tensor, tolerance: f32) {
    assert_eq!(got.shape(), want.shape(), "shapes differ");
    let got = got.data::<f32>().expect("floats");
    let want = want.data::<f32>().expect("floats");
    for (index, (&got, &want)) in got.iter().zip(want).enumerate() {
        let is_close = got == want || (got - want).abs() <= tolerance * want.abs().max(1.0);
        assert!(is_close || got.is_nan() && want.is_nan(), "element {index} is {got}, not {want}");
    }
}

struct NoFunctions;

impl FunctionRunner for NoFunctions {
    fn call(&self, function: &FuncRef, _: Vec<Tensor>, _: &RunEnv) -> Result<Vec<Tensor>> {
        Err(status!(NotFound, "a kernel test has no function '{}'", function.name))
    }
}

/// A device with two threads. Ops run on one tester share its resources.
pub struct OpTester {
    registry: &'static Registry,
    device: Arc<dyn Device>,
}

impl OpTester {
    pub fn new(tables: &[&'static [KernelDef]]) -> OpTester {
        OpTester::with_registry(Box::leak(Box::new(Registry::new(tables.iter().copied()))))
    }

    pub fn with_registry(registry: &'static Registry) -> OpTester {
        OpTester {
            registry,
            device: CpuDevice::new(CPU_DEVICE_NAME, Arc::new(ThreadPool::new(2)), registry)
                .into_shared(),
        }
    }

    #[must_use]
    pub fn on(self, device: impl Device + 'static) -> OpTester {
        OpTester { device: Arc::new(device), ..self }
    }

    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    pub fn op(&self, name: &str) -> TestOp<'_> {
        TestOp { tester: self, op: OpDef::find(name).expect("a known op"), attrs: Attrs::new() }
    }

    /// Computes any kernel, and returns its `output_count` outputs.
    pub fn compute(
        &self,
        kernel: &dyn crate::Kernel,
        mut inputs: Vec<Tensor>,
        output_count: usize,
    ) -> Result<Vec<Tensor>> {
        let cancellation = &Cancellation::default();
        let env = RunEnv::new(self.device(), &NoFunctions, cancellation);
        let mut outputs = vec![None; output_count];
        let _mode = FlushDenormals::new();
        kernel.compute(&mut KernelCtx::new(&env, &mut inputs, &mut outputs))?;
        Ok(outputs.into_iter().map(|output| output.expect("every output is set")).collect())
    }
}

pub struct TestOp<'a> {
    tester: &'a OpTester,
    op: &'static OpDef,
    attrs: Attrs,
}

impl TestOp<'_> {
    #[must_use]
    pub fn attr(mut self, name: &'static str, value: impl Into<AttrValue>) -> Self {
        self.attrs.set(name, value);
        self
    }

    /// The first output.
    pub fn run(self, inputs: impl Into<Vec<Tensor>>) -> Result<Tensor> {
        Ok(self.run_all(inputs)?.swap_remove(0))
    }

    /// Type attributes follow from the inputs. A list whose length is not set takes all the inputs
    /// to spare.
    pub fn run_all(mut self, inputs: impl Into<Vec<Tensor>>) -> Result<Vec<Tensor>> {
        let inputs = inputs.into();
        let facts: Vec<_> = inputs.iter().cloned().map(Fact::constant).collect();
        self.complete(&facts)?;
        let outputs = self.compute(inputs)?;
        if self.op.inputs.iter().chain(self.op.outputs).all(|arg| !arg.is_ref) {
            self.assert_inference_agrees(&facts, &outputs);
        }
        Ok(outputs)
    }

    /// As `run_all`, without the shape function.
    pub fn run_unchecked(mut self, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        self.complete(
            &inputs.iter().map(|input| Fact::unknown(input.dtype())).collect::<Vec<_>>(),
        )?;
        self.compute(inputs)
    }

    fn compute(&self, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let node = NodeInfo::eager(self.op, &self.attrs);
        let ports = self.op.output_ports(&self.attrs)?;
        self.tester.compute(&*self.tester.device.create_kernel(&node)?, inputs, ports.len())
    }

    /// What the shape function makes of such inputs.
    pub fn infer(mut self, inputs: &[Fact]) -> Result<Vec<Fact>> {
        self.complete(inputs)?;
        self.infer_completed(inputs)
    }

    fn complete(&mut self, inputs: &[Fact]) -> Result<()> {
        let dtypes: Vec<_> = inputs.iter().map(|fact| fact.dtype).collect();
        let mut rest = &dtypes[..];
        for (position, arg) in self.op.inputs.iter().enumerate() {
            let to_spare = rest.len().saturating_sub(self.op.inputs.len() - position - 1);
            let (own, later) = rest.split_at(arg.tensor_count(&self.attrs).unwrap_or(to_spare));
            arg.infer_attrs(own, &mut self.attrs);
            rest = later;
        }
        self.op.complete_attrs(&mut self.attrs)
    }

    fn infer_completed(&self, inputs: &[Fact]) -> Result<Vec<Fact>> {
        let dtypes = self.op.output_ports(&self.attrs)?.into_iter().map(|port| port.dtype);
        let inputs: Vec<_> = inputs.iter().collect();
        ShapeCtx::infer(self.tester.registry.shape_fn(self.op.name), &self.attrs, &inputs, dtypes)
    }

    /// Knowing less about the inputs must never make the shape function wrong.
    fn assert_inference_agrees(&self, inputs: &[Fact], outputs: &[Tensor]) {
        let blurs: [fn(&Fact) -> Fact; 4] = [
            Fact::clone,
            |fact| Fact::new(fact.dtype, fact.shape.clone()),
            |fact| {
                Fact::new(
                    fact.dtype,
                    fact.shape.rank().map_or(PartialShape::UNKNOWN, PartialShape::of_rank),
                )
            },
            |fact| Fact::unknown(fact.dtype),
        ];
        for blur in blurs {
            let blurred: Vec<_> = inputs.iter().map(blur).collect();
            // TensorFlow's shape functions refuse a few inputs that its kernels take, and ours
            // follow them.
            let Ok(facts) = self.infer_completed(&blurred) else { continue };
            for (fact, output) in facts.iter().zip(outputs) {
                let agrees = fact.dtype == output.dtype()
                    && (fact.dtype == DType::Resource || fact.shape.admits(output.shape()))
                    && fact.value.as_ref().is_none_or(|value| value == output);
                assert!(
                    agrees,
                    "{} gave {output:?}, but {fact:?} was inferred from {blurred:?}",
                    self.op.name
                );
            }
        }
    }
}
