//! The result codes of NVIDIA's libraries, as statuses. They stay integers, since each release adds
//! some.

use std::ffi::c_int;

use ff_tensor::{Status, status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Driver,
    Nvrtc,
    Cublas,
    Cudnn,
}

#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub family: Family,
    pub function: &'static str,
    /// `None` if the library lacks the function.
    pub code: Option<c_int>,
}

impl Failure {
    pub fn is_missing(self) -> bool {
        self.code.is_none()
    }

    pub fn is_out_of_memory(self) -> bool {
        use Family::*;
        matches!(
            (self.family, self.code),
            (Driver, Some(2)) | (Nvrtc, Some(1)) | (Cublas, Some(3)) | (Cudnn, Some(4003 | 4004))
        )
    }

    /// What a user can act on, for the driver's commoner codes.
    fn hint(self) -> Option<&'static str> {
        Some(match self.code.filter(|_| self.family == Family::Driver)? {
            3 => "the driver is not initialised, as after a fork",
            34 => "libcuda.so.1 is a toolkit's stub, not the driver",
            46 => "the card is busy or reserved",
            100 => "no card is visible",
            209 | 222 => "the driver cannot run this NVRTC's code",
            700 | 710 | 714..=719 => "a kernel has faulted, which lasts until the process ends",
            803 => "the kernel module and libcuda.so.1 are of different versions",
            900 | 901 => "a stream capture and a wait for the whole card overlapped",
            _ => return None,
        })
    }
}

impl From<Failure> for Status {
    /// A problem that cuBLASLt or cuDNN declines is invalid, so that the CPU's kernel takes it.
    #[cold]
    fn from(failure: Failure) -> Status {
        let function = failure.function;
        match (failure.family, failure.code) {
            _ if failure.is_out_of_memory() => {
                status!(ResourceExhausted, "OOM on the GPU in {function}")
            }
            (Family::Cublas, None | Some(7 | 8 | 15))
            | (Family::Cudnn, None | Some(2000..4000)) => {
                status!(InvalidArgument, "{function} does not support this problem")
            }
            (_, None) => status!(FailedPrecondition, "NVIDIA's library lacks {function}"),
            (_, Some(code)) => {
                let hint = failure.hint().map(|hint| format!(": {hint}")).unwrap_or_default();
                status!(Internal, "the GPU failed in {function} with error {code}{hint}")
            }
        }
    }
}
