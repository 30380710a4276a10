use ff_framework::Device;
use ff_framework::testing::{noise, vector};
use ff_tensor::{Code, DType};

use super::{gpu, gpu_with};
use crate::{GpuDevice, GpuOptions, Recording};

#[test]
fn a_count_of_zero_hides_every_gpu() {
    let options = GpuOptions { max_count: Some(0), ..GpuOptions::default() };
    assert!(GpuDevice::all("", &options, |_| unreachable!()).unwrap().is_empty());
}

#[test]
#[ignore = "needs a GPU"]
fn tensors_of_any_size_go_there_and_back() {
    let gpu = gpu();
    for len in [1, 65_536, 65_537, 3_000_001] {
        let original = noise([len], len as u64);
        let copy = gpu.receive(&original).unwrap();
        assert!(
            copy.data::<f32>().is_err()
                && copy.bytes().is_err()
                && copy.clone().bytes_mut().is_err()
        );
        assert!(copy.deep_copy().unwrap().export().unwrap() == original);
        let tail =
            |whole: &ff_tensor::Tensor| whole.view(len - 1..len, &[]).unwrap().to_host().unwrap();
        assert_eq!(tail(&copy), tail(&original));
    }
    assert!(!gpu.receive(&vector([1i32])).unwrap().is_on_device());
}

#[test]
#[ignore = "needs a GPU"]
fn only_sealed_tensors_are_uploaded_once() {
    let gpu = gpu();
    for (tensor, is_shared) in [(noise([9], 0), false), (noise([9], 0).seal().unwrap(), true)] {
        let [first, second] = [(); 2].map(|()| gpu.receive(&tensor).unwrap());
        assert_eq!(first.as_ptr() == second.as_ptr(), is_shared);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_memory_fraction_is_a_limit() {
    let gpu = gpu_with(&GpuOptions { memory_fraction: 0.25, ..GpuOptions::default() });
    let stream = gpu.tenant.stream().unwrap();
    assert_eq!(
        stream.alloc(DType::U8, &[gpu.memory_limit() + 1]).unwrap_err().code(),
        Code::ResourceExhausted
    );
    assert_eq!(stream.zeros(DType::F32, &[2]).unwrap().to_host().unwrap(), vector([0f32; 2]));
}

#[test]
#[ignore = "needs a GPU"]
fn a_failed_recording_leaves_the_card_usable() {
    let gpu = gpu();
    let x = vector([1f32, 2.0]);
    let negate = |x: &ff_tensor::Tensor| gpu.tenant.stream()?.map(DType::F32, "-a", &[x]);
    let examples = [negate(&x).unwrap()];
    let recording = Recording::default();
    let download = |inputs: &[_]| Ok(vec![negate(&inputs[0])?.to_host()?]);
    assert!(gpu.replay(&recording, &examples, download).unwrap().is_none());
    assert!(!recording.is_due() && (0..10).any(|_| recording.is_due()));
    let [first, second] = [&x, &examples[0]].map(|x| {
        let compute = |inputs: &[_]| Ok(vec![negate(&inputs[0])?]);
        gpu.replay(&recording, std::slice::from_ref(x), compute).unwrap().unwrap().remove(0)
    });
    assert_eq!([first.to_host().unwrap(), second.to_host().unwrap()], [vector([-1f32, -2.0]), x]);
}
