//! Runs a model on any `libtensorflow`, through its C API.
//!
//! Only a worker process does this, once, so nothing is released but the results of each run. Every `unsafe` block
//! relies on the library that the user named being an implementation of TensorFlow's C API.

#![allow(unsafe_code, reason = "it calls a library that is loaded at run time")]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use ff_formats::fs::io_status;
use ff_framework::wire;
use ff_proto::ConfigProto;
use ff_tensor::{Code, DType, Result, Status, TString, Tensor, invalid, require, shape_from_signed, status};
use libloading::Library;

use super::job::Job;

/// A pointer to any of the API's opaque types.
type Handle = *mut c_void;

#[repr(C)]
struct Output {
    operation: Handle,
    index: c_int,
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, reason = "functions have their C names")]
        struct Functions {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Functions {
            fn of(library: &'static Library) -> Result<Functions> {
                let lacks = |name| invalid!("it lacks {name}, so it is not TensorFlow's C library");
                // SAFETY: these are the API's signatures, and the library stays loaded.
                unsafe { Ok(Functions { $($name: *library.get(stringify!($name)).map_err(|_| lacks(stringify!($name)))?,)* }) }
            }
        }
    };
}

functions! {
    TF_Version() -> *const c_char;
    TF_NewStatus() -> Handle;
    TF_GetCode(Handle) -> c_int;
    TF_Message(Handle) -> *const c_char;
    TF_NewBufferFromString(*const u8, usize) -> Handle;
    TF_DeleteBuffer(Handle);
    TF_NewGraph() -> Handle;
    TF_NewImportGraphDefOptions() -> Handle;
    TF_GraphImportGraphDef(Handle, Handle, Handle, Handle);
    TF_GraphOperationByName(Handle, *const c_char) -> Handle;
    TF_NewSessionOptions() -> Handle;
    TF_SetConfig(Handle, *const u8, usize, Handle);
    TF_NewSession(Handle, Handle, Handle) -> Handle;
    TF_LoadSessionFromSavedModel(Handle, Handle, *const c_char, *const *const c_char, c_int, Handle, Handle, Handle)
        -> Handle;
    TF_SessionRun(
        Handle, Handle, *const Output, *const Handle, c_int, *const Output, *mut Handle, c_int, *const Handle, c_int,
        Handle, Handle
    );
    TF_NewTensor(c_int, *const i64, c_int, *mut u8, usize, extern "C" fn(Handle, usize, Handle), Handle) -> Handle;
    TF_DeleteTensor(Handle);
    TF_TensorType(Handle) -> c_int;
    TF_NumDims(Handle) -> c_int;
    TF_Dim(Handle, c_int) -> i64;
    TF_TensorByteSize(Handle) -> usize;
    TF_TensorData(Handle) -> *const u8;
}

pub struct Api {
    library: &'static Library,
    c: Functions,
    status: Handle,
}

/// A session, and the call to make on it.
pub struct Model<'a> {
    api: &'a Api,
    session: Handle,
    feeds: Vec<Output>,
    values: Vec<Handle>,
    fetches: Vec<Output>,
}

fn c_string(bytes: &[u8]) -> Result<CString> {
    CString::new(bytes).map_err(|_| invalid!("'{}' has a zero byte", bytes.escape_ascii()))
}

impl Api {
    pub fn open(path: &Path) -> Result<Api> {
        // SAFETY: running the library's code is what the user asked for.
        let library = unsafe { Library::new(path) }
            .map_err(|error| invalid!("it does not load: {}", std::error::Error::source(&error).unwrap_or(&error)))?;
        let library = Box::leak(Box::new(library));
        let c = Functions::of(library)?;
        // SAFETY: it takes no arguments.
        Ok(Api { library, status: unsafe { (c.TF_NewStatus)() }, c })
    }

    pub fn version(&self) -> String {
        // SAFETY: it returns a static string.
        unsafe { CStr::from_ptr((self.c.TF_Version)()) }.to_string_lossy().into()
    }

    fn check(&self) -> Result<()> {
        // SAFETY: the status is live, and always has a message.
        unsafe {
            match (self.c.TF_GetCode)(self.status) {
                0 => Ok(()),
                code => {
                    let message = CStr::from_ptr((self.c.TF_Message)(self.status)).to_string_lossy();
                    Err(Status::new(Code::from_number(code).unwrap_or(Code::Unknown), message))
                }
            }
        }
    }

    /// Whether tensors of this type have the layout that ferroflow's do.
    fn expect_layout(&self, dtype: DType) -> Result<()> {
        // SAFETY: the symbol is not used.
        let encodes_strings = || unsafe { self.library.get::<Handle>("TF_StringEncode") }.is_ok();
        let is_known = dtype.is_plain() || dtype == DType::String && !encodes_strings();
        require!(is_known, "{dtype} tensors cannot be exchanged with version {}", self.version())
    }

    pub fn load<'a>(&'a self, job: &'a Job) -> Result<Model<'a>> {
        let (c, status, threads) = (&self.c, self.status, job.threads.map_or(0, i32::from));
        let config = ConfigProto {
            intra_op_parallelism_threads: threads,
            inter_op_parallelism_threads: threads,
            ..Default::default()
        };
        let config = wire::encode(&config, "ConfigProto")?;
        // SAFETY: each object comes from the library, and each array is live and as long as its count.
        let (graph, session) = unsafe {
            let (graph, options) = ((c.TF_NewGraph)(), (c.TF_NewSessionOptions)());
            (c.TF_SetConfig)(options, config.as_ptr(), config.len(), status);
            self.check()?;
            let session = if let Some(tags) = &job.tags {
                let dir = c_string(job.model.as_os_str().as_encoded_bytes())?;
                let tags = tags.iter().map(|tag| c_string(tag.as_bytes())).collect::<Result<Vec<_>>>()?;
                let pointers: Vec<_> = tags.iter().map(|tag| tag.as_ptr()).collect();
                let (tags, count, none) = (pointers.as_ptr(), pointers.len() as c_int, null_mut());
                (c.TF_LoadSessionFromSavedModel)(options, none, dir.as_ptr(), tags, count, graph, none, status)
            } else {
                let def = std::fs::read(&job.model).map_err(|error| io_status(&job.model, &error))?;
                let def = (c.TF_NewBufferFromString)(def.as_ptr(), def.len());
                (c.TF_GraphImportGraphDef)(graph, def, (c.TF_NewImportGraphDefOptions)(), status);
                (c.TF_DeleteBuffer)(def);
                self.check()?;
                (c.TF_NewSession)(graph, options, status)
            };
            (graph, session)
        };
        self.check()?;
        let outputs = |names: &[String]| names.iter().map(|name| self.output(graph, name)).collect::<Result<_>>();
        let values = job.values.iter().map(|value| self.lend(value)).collect::<Result<_>>()?;
        Ok(Model { api: self, session, feeds: outputs(&job.feeds)?, values, fetches: outputs(&job.fetches)? })
    }

    fn output(&self, graph: Handle, tensor: &str) -> Result<Output> {
        let numbered = tensor.rsplit_once(':').and_then(|(node, index)| Some((node, index.parse().ok()?)));
        let (node, index) = numbered.unwrap_or((tensor, 0));
        // SAFETY: the graph and the name are live.
        let operation = unsafe { (self.c.TF_GraphOperationByName)(graph, c_string(node.as_bytes())?.as_ptr()) };
        require!(!operation.is_null(), "its graph has no node '{node}'").map(|()| Output { operation, index })
    }

    /// A tensor of the library's over the memory of `value`.
    fn lend(&self, value: &Tensor) -> Result<Handle> {
        extern "C" fn keep(_: Handle, _: usize, _: Handle) {}
        self.expect_layout(value.dtype())?;
        let dims: Vec<_> = value.shape().iter().map(|&size| size as i64).collect();
        let (dtype, rank, data) = (value.dtype() as c_int, dims.len() as c_int, value.as_ptr());
        // SAFETY: the job, and so the memory, outlives the model. A run does not write to its inputs.
        let lent =
            unsafe { (self.c.TF_NewTensor)(dtype, dims.as_ptr(), rank, data, value.byte_len(), keep, null_mut()) };
        require!(!lent.is_null(), "it refuses a {} tensor", value.dtype()).map(|()| lent)
    }

    fn copy(&self, tensor: Handle) -> Result<Tensor> {
        let c = &self.c;
        // SAFETY: the tensor is live, and its size is checked before its data is read.
        unsafe {
            let number = (c.TF_TensorType)(tensor);
            let dtype = DType::from_number(number).ok_or_else(|| invalid!("it gave a tensor of type {number}"))?;
            self.expect_layout(dtype)?;
            let dims: Vec<_> = (0..(c.TF_NumDims)(tensor)).map(|axis| (c.TF_Dim)(tensor, axis)).collect();
            let mut copy = Tensor::alloc(dtype, &shape_from_signed(&dims)?)?;
            let (data, len) = ((c.TF_TensorData)(tensor), copy.byte_len());
            if (c.TF_TensorByteSize)(tensor) < len {
                return Err(status!(Internal, "it gave a tensor with too few bytes for its shape"));
            } else if dtype == DType::String {
                for (index, string) in copy.data_mut::<TString>()?.iter_mut().enumerate() {
                    *string = TString::new(&*data.cast::<TString>().add(index))?;
                }
            } else if len > 0 {
                copy.bytes_mut()?.copy_from_slice(std::slice::from_raw_parts(data, len));
            }
            Ok(copy)
        }
    }
}

impl Model<'_> {
    /// Runs once, and returns the results if they are wanted.
    pub fn run(&self, wants_results: bool) -> Result<Vec<Tensor>> {
        let (Api { c, status, .. }, none) = (self.api, null_mut());
        let mut results = vec![none; self.fetches.len()];
        let (feeds, values, fed) = (self.feeds.as_ptr(), self.values.as_ptr(), self.feeds.len() as c_int);
        let (fetches, out, fetched) = (self.fetches.as_ptr(), results.as_mut_ptr(), results.len() as c_int);
        // SAFETY: the arrays are as long as their counts, and after a success each result is a new tensor.
        unsafe {
            (c.TF_SessionRun)(self.session, none, feeds, values, fed, fetches, out, fetched, null(), 0, none, *status);
            self.api.check()?;
            let copies = results.iter().filter(|_| wants_results).map(|&result| self.api.copy(result)).collect();
            results.into_iter().for_each(|result| (c.TF_DeleteTensor)(result));
            copies
        }
    }
}
