//! The tests that need a GPU are ignored by default. `scripts/test-gpu` runs them on a card, and
//! `ctest` on the test double.

mod against_cpu;
mod layers;
mod memory;
mod pool;
mod tiles;

use std::sync::{Arc, LazyLock};

use ff_framework::testing::{OpTester, assert_close};
use ff_framework::{CpuDevice, Kernel, KernelDef, Registry};
use ff_pool::ThreadPool;
use ff_tensor::{DType, Tensor};

use crate::{GpuDevice, GpuOptions, absence};

static TABLES: LazyLock<Vec<&[KernelDef]>> = LazyLock::new(|| {
    [
        ff_kernels_array::KERNELS,
        ff_kernels_math::KERNELS,
        ff_kernels_nn::KERNELS,
        ff_kernels_state::KERNELS,
        ff_kernels_training::KERNELS,
    ]
    .concat()
});

fn gpu_with(options: &GpuOptions) -> GpuDevice {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::new(TABLES.iter().copied()));
    let host =
        |name: &str| Arc::new(CpuDevice::new(name, Arc::new(ThreadPool::new(2)), &REGISTRY)) as _;
    let first = GpuDevice::all("", options, host).unwrap().into_iter().next();
    first.unwrap_or_else(|| panic!("there is no GPU: {:?}", absence()))
}

fn gpu() -> GpuDevice {
    gpu_with(&GpuOptions::default())
}

/// Two units in the last place of a `bfloat16`.
const NARROW_TOLERANCE: f32 = 1.0 / 64.0;

fn cast(x: &Tensor, dtype: DType) -> Tensor {
    let tester = OpTester::new(&TABLES);
    tester.op("Cast").attr("DstT", dtype).run_unchecked(vec![x.clone()]).unwrap().remove(0)
}

/// `got` was computed on the GPU, and is `want`: exactly, unless they are floats.
#[track_caller]
fn assert_agrees(got: &Tensor, want: &Tensor, tolerance: f32) {
    assert!(got.is_on_device(), "the CPU computed it");
    let got = got.to_host().unwrap();
    match want.dtype() {
        DType::F32 => assert_close(&got, want, tolerance),
        DType::F16 | DType::BF16 => {
            assert_eq!(got.dtype(), want.dtype());
            let [got, want] = [&got, want].map(|each| cast(each, DType::F32));
            assert_close(&got, &want, NARROW_TOLERANCE);
        }
        DType::F64 => {
            assert_eq!(got.shape(), want.shape());
            for (got, want) in got.data::<f64>().unwrap().iter().zip(want.data::<f64>().unwrap()) {
                let is_close = got == want || (got - want).abs() <= 1e-12 * want.abs().max(1.0);
                assert!(is_close || got.is_nan() && want.is_nan(), "{got} is not {want}");
            }
        }
        _ => assert_eq!(&got, want),
    }
}

#[track_caller]
fn assert_twins(on_gpu: &dyn Kernel, on_cpu: &dyn Kernel, inputs: &[Tensor], tolerance: f32) {
    let tester = OpTester::new(&[]);
    let [got, want] = [on_gpu, on_cpu]
        .map(|kernel| tester.compute(kernel, inputs.to_vec(), 1).unwrap().remove(0));
    assert_agrees(&got, &want, tolerance);
}
