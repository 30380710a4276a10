//! Compiles kernels, through NVRTC.

use std::ffi::{CStr, CString};
use std::ptr::null;

use ff_tensor::{Result, Status, status};

use crate::api::{self, Handle, Nvrtc, Outcome, Owned, fetch};

/// A kernel's whole source.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub text: &'a str,
    /// Whether a product and a sum may become one instruction, which rounds once.
    pub contracts: bool,
}

impl Code<'_> {
    /// Denormals are flushed, as on the CPU.
    fn options(self, target: Target) -> [String; 3] {
        [target.option(), "--ftz=true".into(), format!("--fmad={}", self.contracts)]
    }
}

pub struct Compiler {
    nvrtc: &'static Nvrtc,
    version: Option<[i32; 2]>,
    /// `None` if it does not tell.
    architectures: Option<Vec<i32>>,
}

/// What to compile to, with a compute capability.
#[derive(Clone, Copy)]
pub enum Target {
    MachineCode(i32),
    /// For a card that is newer than the compiler. The driver translates it.
    Ptx(i32),
}

impl Target {
    pub fn architecture(self) -> i32 {
        let (Target::MachineCode(architecture) | Target::Ptx(architecture)) = self;
        architecture
    }

    fn option(self) -> String {
        match self {
            Target::MachineCode(architecture) => format!("--gpu-architecture=sm_{architecture}"),
            Target::Ptx(architecture) => format!("--gpu-architecture=compute_{architecture}"),
        }
    }
}

impl Compiler {
    /// That of a major version of CUDA.
    pub fn load(cuda: i32) -> Result<Compiler> {
        let (nvrtc, version) = api::load_compiler(cuda)?;
        // SAFETY: the list is as long as the library asks.
        let list = || unsafe {
            let count = fetch(|out| nvrtc.nvrtcGetNumSupportedArchs(out)).ok()?;
            let mut list = vec![0; count.try_into().ok()?];
            nvrtc.nvrtcGetSupportedArchs(list.as_mut_ptr()).ok().map(|()| list)
        };
        Ok(Compiler { nvrtc, version, architectures: list() })
    }

    /// `None` for a card that is too old.
    pub fn target(&self, architecture: i32) -> Option<Target> {
        match self.architectures.as_ref().filter(|known| !known.contains(&architecture)) {
            None => Some(Target::MachineCode(architecture)),
            Some(known) => {
                known.iter().copied().filter(|&each| each < architecture).max().map(Target::Ptx)
            }
        }
    }

    /// All that the result of `compile` depends on, if that is known.
    pub fn recipe(&self, code: Code, target: Target) -> Option<String> {
        let [major, minor] = self.version?;
        Some(format!("NVRTC {major}.{minor} {}\n{}", code.options(target).join(" "), code.text))
    }

    /// An image for `cuModuleLoadData`.
    pub fn compile(&self, code: Code, target: Target) -> Result<Vec<u8>> {
        unsafe fn destroy(nvrtc: &Nvrtc, mut program: Handle) -> Outcome {
            // SAFETY: `program` came from `nvrtcCreateProgram`, and is not used again.
            unsafe { nvrtc.nvrtcDestroyProgram(&mut program) }
        }
        let nvrtc = self.nvrtc;
        let text = CString::new(code.text).unwrap_or_default();
        let options = code.options(target).map(|option| CString::new(option).unwrap_or_default());
        let options = options.each_ref().map(|option| option.as_ptr());
        // SAFETY: the strings outlive the calls, and each buffer has the size that was asked for.
        unsafe {
            let create =
                |out| nvrtc.nvrtcCreateProgram(out, text.as_ptr(), null(), 0, null(), null());
            let program = Owned::new(nvrtc, create, destroy)?;
            let read = |size: unsafe fn(&Nvrtc, Handle, *mut usize) -> Outcome,
                        get: unsafe fn(&Nvrtc, Handle, *mut u8) -> Outcome| {
                let mut bytes = vec![0u8; fetch(|out| size(nvrtc, program.raw, out))?];
                get(nvrtc, program.raw, bytes.as_mut_ptr()).map(|()| bytes)
            };
            let count = options.len() as i32;
            if let Err(failure) = nvrtc.nvrtcCompileProgram(program.raw, count, options.as_ptr()) {
                let log = read(Nvrtc::nvrtcGetProgramLogSize, Nvrtc::nvrtcGetProgramLog);
                let log = log.unwrap_or_default();
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                return Err(status!(Internal, "{}: {log}", Status::from(failure).message()));
            }
            Ok(match target {
                Target::MachineCode(_) => read(Nvrtc::nvrtcGetCUBINSize, Nvrtc::nvrtcGetCUBIN),
                Target::Ptx(_) => read(Nvrtc::nvrtcGetPTXSize, Nvrtc::nvrtcGetPTX),
            }?)
        }
    }
}
