//! Ops that have little to do on a CPU.

use ff_framework::{KernelDef, kernel, shapes};
use ff_tensor::{TString, Tensor, invalid};

const FACT: &[u8] = b"Iron is the most common element of the Earth, by mass.";

pub const KERNELS: &[KernelDef] = &[
    // No tensor is kept in memory that CUDA has pinned.
    KernelDef::new("CheckPinned", shapes::unchanged, |_| {
        kernel(|_| Err(invalid!("the tensor is not pinned")))
    }),
    KernelDef::new("Fact", shapes::scalars, |_| {
        kernel(|cx| cx.set_output(0, Tensor::scalar(TString::new(FACT)?)?))
    }),
    // An op on the CPU has finished by the time it returns.
    KernelDef::new("SyncDevice", shapes::unknown, |_| kernel(|_| Ok(()))),
];

#[cfg(test)]
mod tests {
    use ff_framework::testing::{OpTester, scalar};
    use ff_tensor::{Code, DType};

    #[test]
    fn each_gives_what_tensorflow_does() {
        let tester = OpTester::new(crate::KERNELS);
        let pinned = tester.op("CheckPinned").run([scalar(1)]);
        assert_eq!(pinned.unwrap_err().code(), Code::InvalidArgument);
        let fact = tester.op("Fact").run([]).unwrap();
        assert_eq!((fact.dtype(), fact.rank()), (DType::String, 0));
        assert_eq!(tester.op("SyncDevice").run_all([]), Ok(vec![]));
    }
}
