use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::*;

fn floats(values: &[f32]) -> Tensor {
    Tensor::vector(values).unwrap()
}

fn partial(sizes: &[i64]) -> PartialShape {
    PartialShape::from_signed(sizes).unwrap()
}

#[test]
fn dtype_numbers_index_the_table() {
    for (number, &dtype) in DType::ALL.iter().enumerate() {
        assert_eq!((dtype as usize, DType::from_number(number as i32)), (number, Some(dtype)));
    }
    assert_eq!((DType::from_number(-1), DType::from_number(101)), (None, None));
}

#[test]
fn writing_copies_a_shared_buffer_only() {
    let mut tensor = floats(&[1.0, 2.0]);
    let address = tensor.as_ptr();
    tensor.data_mut::<f32>().unwrap()[0] = 3.0;
    assert_eq!(tensor.as_ptr(), address);
    let earlier = tensor.clone();
    tensor.data_mut::<f32>().unwrap()[0] = 4.0;
    assert_eq!((earlier, tensor), (floats(&[3.0, 2.0]), floats(&[4.0, 2.0])));
}

#[test]
fn impossible_allocations_are_errors() {
    let code = |shape: &[usize]| Tensor::alloc(DType::F32, shape).unwrap_err().code();
    assert_eq!(code(&[1 << 60]), Code::ResourceExhausted);
    assert_eq!(code(&[1 << 62]), Code::ResourceExhausted);
    assert_eq!(code(&[1 << 40, 0, 1 << 40]), Code::InvalidArgument);
    assert_eq!(code(&[1; MAX_RANK + 1]), Code::InvalidArgument);
}

#[test]
fn sealed_storage_is_never_shared_with_c() {
    let held_by_c = floats(&[1.0]);
    let mut sealed = held_by_c.clone().seal().unwrap();
    assert_ne!(sealed.as_ptr(), held_by_c.as_ptr());
    assert_ne!(sealed.clone().export().unwrap().as_ptr(), sealed.as_ptr());
    let version = sealed.version();
    sealed.data_mut::<f32>().unwrap()[0] = 2.0;
    assert!(version.is_some() && sealed.version().is_none());
    assert_ne!(sealed.seal().unwrap().version(), version);
}

#[test]
fn views_share_the_buffer_and_export_aligned() {
    let whole = floats(&[1.0, 2.0, 3.0]);
    let tail = whole.view(1..3, &[2]).unwrap();
    assert_eq!(tail.as_ptr(), whole.as_ptr().wrapping_add(4));
    let exported = tail.export().unwrap();
    assert_eq!((exported.as_ptr().addr() % ALIGNMENT, exported), (0, floats(&[2.0, 3.0])));
    assert!(whole.view(2..4, &[2]).is_err());
}

#[test]
#[allow(unsafe_code)]
fn foreign_memory_is_released_once_and_never_written() {
    let releases = Arc::new(AtomicUsize::new(0));
    let counter = releases.clone();
    let mut memory = [7.0f32];
    let release = move || _ = counter.fetch_add(1, Ordering::Relaxed);
    // SAFETY: `memory` outlives the tensors.
    let mut tensor =
        unsafe { Tensor::from_foreign(DType::F32, &[1], memory.as_mut_ptr().cast(), release) }
            .unwrap();
    let other = tensor.clone();
    tensor.data_mut::<f32>().unwrap()[0] = 8.0;
    assert_eq!(releases.load(Ordering::Relaxed), 0);
    drop(other);
    assert_eq!((releases.load(Ordering::Relaxed), memory), (1, [7.0]));
}

#[test]
fn strings_keep_their_bytes_on_both_sides_of_the_inline_limit() {
    for (len, kind) in [(0, 0), (22, 0), (23, 1), (1000, 1)] {
        let bytes: Vec<u8> = (0..len).map(|index| index as u8).collect();
        let copy = Tensor::scalar(TString::new(&bytes).unwrap()).unwrap().deep_copy().unwrap();
        let string = copy.item::<TString>().unwrap();
        assert_eq!((string.as_bytes(), string.kind()), (&bytes[..], kind));
    }
}

#[test]
fn objects_copy_on_write_and_die_with_their_tensor() {
    let number = |value: i32| Tensor::scalar(value).unwrap();
    let witness = Arc::new(number(1));
    let first = Tensor::scalar(Object::shared(witness.clone())).unwrap();
    let mut second = first.clone();
    *second.data_mut::<Object>().unwrap()[0].make_mut().unwrap() = number(2);
    let value = |tensor: &Tensor| tensor.item::<Object>().unwrap().get::<Tensor>().unwrap().clone();
    assert_eq!((value(&first), value(&second)), (number(1), number(2)));
    assert!(first.item::<Object>().unwrap().get::<f32>().is_err());
    drop(first);
    assert_eq!(Arc::strong_count(&witness), 1);
}

#[test]
fn partial_shapes_combine() {
    assert_eq!(partial(&[2, -1]).merge(&partial(&[-1, 3])), Ok(partial(&[2, 3])));
    assert!(partial(&[2]).merge(&partial(&[3])).is_err());
    assert_eq!(partial(&[2, 3]).relax(&partial(&[4, 3])), partial(&[-1, 3]));
    assert_eq!(partial(&[2]).relax(&partial(&[2, 1])), PartialShape::UNKNOWN);
    assert_eq!(partial(&[-1, 1, -1]).broadcast(&partial(&[4, 5])), Ok(partial(&[-1, 4, 5])));
    assert_eq!(broadcast_shapes(&[3, 1], &[0]).unwrap()[..], [3, 0]);
    assert!(broadcast_shapes(&[3], &[2]).is_err());
}

/// A device's memory that holds the byte `n` at address `n`.
struct Counting;

impl DeviceMemory for Counting {
    fn ordinal(&self) -> usize {
        0
    }

    fn is_foreign(&self) -> bool {
        false
    }

    fn download(&self, tensor: &Tensor, out: &mut [u8]) -> Result<()> {
        out.iter_mut()
            .zip(tensor.as_ptr().addr()..)
            .for_each(|(byte, address)| *byte = address as u8);
        Ok(())
    }

    fn duplicate(&self, _: &Tensor) -> Result<Tensor> {
        Err(status!(ResourceExhausted, "full"))
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

#[test]
fn the_host_reads_a_device_tensor_only_through_a_copy() {
    let mut whole = Tensor::on_device(DType::U8, &[2, 2], 64, Box::new(Counting)).unwrap();
    assert!(
        whole.data::<u8>().is_err() && whole.data_mut::<u8>().is_err() && whole.bytes().is_err()
    );
    assert!(whole.bytes_mut().is_err() && whole.to_indices().is_err() && !whole.is_exportable());
    let part = whole.view(1..3, &[2]).unwrap().reshape(&[2, 1]).unwrap();
    assert_eq!(part.clone().seal().unwrap_err().code(), Code::ResourceExhausted);
    assert_eq!(part.export(), Tensor::from_slice(&[2, 1], &[65u8, 66]));
}

#[test]
fn objects_nested_without_end_are_dropped() {
    let innermost = std::sync::Arc::new(());
    let core = Tensor::scalar(Object::shared(innermost.clone())).unwrap();
    drop((0..200_000).fold(core, |inner, _| Tensor::scalar(Object::new(inner)).unwrap()));
    assert_eq!(std::sync::Arc::strong_count(&innermost), 1);
}

#[test]
#[cfg(debug_assertions)]
fn a_new_tensor_is_poisoned_even_if_its_block_was_used_before() {
    for len in [1, 1000, 100_000] {
        drop(Tensor::zeros(DType::F32, &[len]));
        assert!(
            Tensor::alloc(DType::F32, &[len])
                .unwrap()
                .data::<f32>()
                .unwrap()
                .iter()
                .all(|value| value.is_nan())
        );
    }
}

#[test]
fn only_a_buffer_that_c_still_holds_is_detached() {
    let moves = |tensor: &Tensor| {
        let mut copy = tensor.clone();
        copy.detach().unwrap();
        copy.as_ptr() != tensor.as_ptr()
    };
    let mut tensor = Tensor::vector(&[1u8, 2]).unwrap();
    assert!(!moves(&tensor));
    tensor.lend();
    assert!(moves(&tensor));
    tensor.bytes_mut().unwrap()[0] = 3;
    assert!(!moves(&tensor), "its only holder has written to it");
}
