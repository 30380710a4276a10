//! The signatures of a SavedModel: listing them, and running one by the names of its inputs and
//! outputs.

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::path::Path;
use std::ptr::{null, null_mut};

use ff_proto::MetaGraphDef;
use ff_runtime::signature::{self, DEFAULT_TAG, Port, Signature, listed};
use ff_tensor::{Result, Tensor, invalid, require};

use super::TF_Session;
use super::options::TF_SessionOptions;
use crate::ffi::{
    borrow, boxed, c_str, c_strs, fill_slots, guard, optional_c_str, quiet, slice, slots,
};
use crate::graph::TF_Graph;
use crate::status::TF_Status;
use crate::tensor::TF_Tensor;
use crate::types::TF_DataType;

/// An input or output of a signature, valid as long as its session. Later versions may add fields
/// at the end.
#[repr(C)]
pub struct FF_TensorSpec {
    /// What the signature calls it.
    pub name: *const c_char,
    /// What the graph calls it, such as "dense/BiasAdd:0".
    pub tensor_name: *const c_char,
    pub dtype: TF_DataType,
    /// -1 if the rank is open.
    pub num_dims: c_int,
    /// -1 for each size that is open.
    pub dims: *const i64,
    /// Whether it is an input that a run may leave out.
    pub has_default: bool,
}

/// A spec, and the memory that it points to.
struct OwnedSpec {
    spec: FF_TensorSpec,
    _storage: ([Vec<u8>; 2], Vec<i64>),
}

/// One way to call a SavedModel, valid as long as its session.
pub struct FF_Signature {
    declared: Signature,
    name: Vec<u8>,
    inputs: Vec<OwnedSpec>,
    outputs: Vec<OwnedSpec>,
}

/// Unlike `CString`, accepts a name with a zero in it, which should not stop a model from loading.
fn terminated(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

impl OwnedSpec {
    fn new(port: &Port, has_default: bool) -> OwnedSpec {
        let names = [&port.name, &port.tensor].map(|name| terminated(name));
        let dims = port.shape.to_signed();
        let spec = FF_TensorSpec {
            name: names[0].as_ptr().cast(),
            tensor_name: names[1].as_ptr().cast(),
            dtype: port.dtype as TF_DataType,
            num_dims: dims.as_ref().map_or(-1, |dims| dims.len() as c_int),
            dims: dims.as_ref().map_or(null(), |dims| dims.as_ptr()),
            has_default,
        };
        OwnedSpec { spec, _storage: (names, dims.unwrap_or_default()) }
    }
}

impl FF_Signature {
    pub(super) fn all_of(meta_graph: &MetaGraphDef) -> Vec<FF_Signature> {
        let describe = |declared: Signature| {
            let input =
                |port: &Port| OwnedSpec::new(port, declared.defaults.contains_key(&port.name));
            FF_Signature {
                name: terminated(&declared.name),
                inputs: declared.inputs.iter().map(input).collect(),
                outputs: declared.outputs.iter().map(|port| OwnedSpec::new(port, false)).collect(),
                declared,
            }
        };
        Signature::declared(meta_graph).into_iter().map(describe).collect()
    }
}

fn find_signature<'a>(session: &'a TF_Session, name: Option<&str>) -> Result<&'a FF_Signature> {
    let all = &session.signatures;
    Ok(&all[signature::find(all.iter().map(|each| &*each.declared.name), name)?])
}

/// The `count` names in an array. Null stands for those of all the `ports`.
unsafe fn port_names<'a>(
    ports: &'a [Port],
    names: *const *const c_char,
    count: c_int,
    role: &str,
) -> Result<Vec<&'a str>> {
    if names.is_null() && count != 0 {
        let all = ports.iter().map(|port| &*port.name);
        let is_all = usize::try_from(count) == Ok(ports.len());
        require!(
            is_all,
            "{count} {role}s were given without names, but the signature has {}",
            listed(all.clone())
        )?;
        return Ok(all.collect());
    }
    // SAFETY: `names` has `count` zero-terminated strings that last for `'a`.
    unsafe { c_strs(names, count, "a name") }
}

fn item<T>(items: &[T], index: c_int) -> Result<&T> {
    usize::try_from(index)
        .ok()
        .and_then(|index| items.get(index))
        .ok_or_else(|| invalid!("there is no item {index}"))
}

/// Loads the graph tagged "serve" from a SavedModel's directory. `options` may be null.
/// `TF_DeleteSession` releases it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_LoadSavedModel(
    directory: *const c_char,
    options: *const TF_SessionOptions,
    status: *mut TF_Status,
) -> *mut TF_Session {
    // SAFETY: `directory` is zero-terminated, and `options` is null or live.
    unsafe {
        guard(status, null_mut(), || {
            let defaults = TF_SessionOptions::default();
            let directory = Path::new(c_str(directory, "directory")?);
            let options = options.as_ref().unwrap_or(&defaults);
            TF_Session::load(TF_Graph::new(), options, directory, &[DEFAULT_TAG], null_mut())
                .map(boxed)
        })
    }
}

/// 0 unless the session was loaded from a SavedModel, by `FF_LoadSavedModel` or
/// `TF_LoadSessionFromSavedModel`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_SessionNumSignatures(session: *const TF_Session) -> c_int {
    // SAFETY: `session` is null or live.
    quiet(0, || Ok(unsafe { borrow(session, "session") }?.signatures.len() as c_int))
}

/// Signatures are in the order of their names. Null if `index` is out of range.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_SessionSignature(
    session: *const TF_Session,
    index: c_int,
) -> *const FF_Signature {
    quiet(null(), || {
        // SAFETY: `session` is null or live, and owns the signature that is returned.
        Ok(&raw const *item(&unsafe { borrow(session, "session") }?.signatures, index)?)
    })
}

/// A null `name` stands for "serving_default", or else for the only signature. `TF_NOT_FOUND` lists
/// the names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_SessionSignatureByName(
    session: *const TF_Session,
    name: *const c_char,
    status: *mut TF_Status,
) -> *const FF_Signature {
    // SAFETY: `session` is null or live, and `name` is null or zero-terminated.
    unsafe {
        guard(status, null(), || {
            Ok(&raw const *find_signature(
                borrow(session, "session")?,
                optional_c_str(name, "name")?,
            )?)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_SignatureName(signature: *const FF_Signature) -> *const c_char {
    // SAFETY: `signature` is null, or belongs to a live session.
    quiet(c"".as_ptr(), || Ok(unsafe { borrow(signature, "signature") }?.name.as_ptr().cast()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_SignatureNumInputs(signature: *const FF_Signature) -> c_int {
    // SAFETY: `signature` is null, or belongs to a live session.
    quiet(0, || Ok(unsafe { borrow(signature, "signature") }?.inputs.len() as c_int))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_SignatureNumOutputs(signature: *const FF_Signature) -> c_int {
    // SAFETY: `signature` is null, or belongs to a live session.
    quiet(0, || Ok(unsafe { borrow(signature, "signature") }?.outputs.len() as c_int))
}

/// Inputs are in the order of their names, with one for each part of a sparse or composite tensor.
/// Null if `index` is out of range.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_SignatureInput(
    signature: *const FF_Signature,
    index: c_int,
) -> *const FF_TensorSpec {
    quiet(null(), || {
        // SAFETY: `signature` is null, or belongs to a live session.
        Ok(&raw const item(&unsafe { borrow(signature, "signature") }?.inputs, index)?.spec)
    })
}

/// As `FF_SignatureInput`, for outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_SignatureOutput(
    signature: *const FF_Signature,
    index: c_int,
) -> *const FF_TensorSpec {
    quiet(null(), || {
        // SAFETY: `signature` is null, or belongs to a live session.
        Ok(&raw const item(&unsafe { borrow(signature, "signature") }?.outputs, index)?.spec)
    })
}

/// Runs the signature that `FF_SessionSignatureByName` finds, and computes the outputs named. Each
/// input must have the declared type and shape, and be given unless it has a default. A null array
/// of names stands for all of them, in order. The caller keeps its inputs, and deletes the new
/// tensors in `outputs`, which are all null on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_SessionRunSignature(
    session: *mut TF_Session,
    signature_name: *const c_char,
    input_names: *const *const c_char,
    inputs: *const *mut TF_Tensor,
    num_inputs: c_int,
    output_names: *const *const c_char,
    outputs: *mut *mut TF_Tensor,
    num_outputs: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `session` and the input tensors are null or live, and the names are zero-terminated.
    // Each array that is given is as long as its count, and `outputs` overlaps no other.
    unsafe {
        guard(status, (), || {
            let slots = slots(outputs, num_outputs, "outputs")?;
            slots.fill(MaybeUninit::new(null_mut()));
            let session = borrow(session, "session")?;
            let signature =
                &find_signature(session, optional_c_str(signature_name, "signature_name")?)?
                    .declared;
            let fed = port_names(&signature.inputs, input_names, num_inputs, "input")?;
            let fetched = port_names(&signature.outputs, output_names, num_outputs, "output")?;
            let mut given = Vec::new();
            for (name, &input) in fed.into_iter().zip(slice(inputs, num_inputs, "inputs")?) {
                given.push((name, borrow(input, "an input tensor")?.value().clone()));
            }
            let results =
                signature.call(&session.engine, &session.graph.engine, given, &fetched)?;
            let results = results.into_iter().map(Tensor::export).collect::<Result<Vec<_>>>()?;
            fill_slots(slots, results.into_iter().map(|result| boxed(TF_Tensor::new(result))));
            Ok(())
        })
    }
}
