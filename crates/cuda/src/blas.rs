//! Matrix products, through cuBLASLt.

use std::cell::RefCell;
use std::ptr::from_ref;

use ff_tensor::{DType, Result, Tensor, invalid, require};
use foldhash::HashMap;

use crate::api::{Algorithm, Cublas, Handle, Heuristic, Outcome, Owned, fetch};
use crate::card::{Stream, get_or_make};
use crate::launch::narrow;
use crate::memory::address;

const WORKSPACE_BYTES: usize = 32 << 20;
const MAX_CANDIDATES: usize = 8;
const MAX_REMEMBERED: usize = 4096;
/// cuBLASLt assumes this unless it is told less.
const BEST_ALIGNMENT: u64 = 256;
/// cuBLASLt declines more than 65,535 products at once. This many keep each part's alignment.
const MAX_BATCH: usize = 65_536 - BEST_ALIGNMENT as usize;

// The values of the enums in `cublasLt.h`.
const REAL_32F: i32 = 0;
const REAL_16F: i32 = 2;
const REAL_16BF: i32 = 14;
const COMPUTE_32F: i32 = 68;
const COMPUTE_32F_FAST_TF32: i32 = 77;
const LAYOUT_BATCH_COUNT: i32 = 5;
const LAYOUT_STRIDED_BATCH_OFFSET: i32 = 6;
const DESC_TRANSA: i32 = 3;
const DESC_TRANSB: i32 = 4;
const DESC_EPILOGUE: i32 = 7;
const DESC_BIAS_POINTER: i32 = 8;
const EPILOGUE_DEFAULT: u32 = 1;
const EPILOGUE_BIAS: u32 = 4;
const PREF_MAX_WORKSPACE_BYTES: i32 = 1;
const PREF_REDUCTION_SCHEME_MASK: i32 = 3;
const REDUCTION_IN_COMPUTE_TYPE: u32 = 2;
const PREF_MIN_ALIGNMENT_A_TO_D: [i32; 4] = [5, 6, 7, 8];

pub struct Blas {
    library: &'static Cublas,
    handle: Handle,
    workspace: u64,
    algorithms: RefCell<HashMap<Problem, Algorithm>>,
}

/// `batch` products of `[rows, depth]` by `[depth, columns]`, all row-major.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Product {
    pub batch: usize,
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    /// Whether the left and the right operand are stored transposed.
    pub transposed: [bool; 2],
    /// Whether each is one matrix that serves the whole batch.
    pub shared: [bool; 2],
    /// Whether the product will recur often enough to repay timing several algorithms.
    pub is_tuned: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct Problem {
    product: Product,
    /// Of the operands, and of the result.
    types: [DType; 2],
    has_bias: bool,
    has_residual: bool,
    allows_tf32: bool,
    alignment: u32,
}

/// Sets an attribute of a descriptor to a value of the attribute's type.
macro_rules! set {
    ($library:ident.$setter:ident($descriptor:expr, $attribute:expr, $value:expr)) => {{
        let value = $value;
        $library.$setter($descriptor.raw, $attribute, from_ref(&value).cast(), size_of_val(&value))
    }};
}

/// Row-major `[rows, columns]` matrices, as the column-major transposes that cuBLAS takes them for.
fn layout(
    lt: &'static Cublas,
    dtype: DType,
    [rows, columns]: [usize; 2],
    batch: usize,
    is_shared: bool,
) -> Result<Owned<Cublas>> {
    let code = match dtype {
        DType::F32 => REAL_32F,
        DType::F16 => REAL_16F,
        DType::BF16 => REAL_16BF,
        _ => return Err(invalid!("a GPU does not multiply {dtype}")),
    };
    let stride = if is_shared { 0 } else { rows * columns } as i64;
    let rows = narrow(rows)? as u64;
    let columns = narrow(columns)? as u64;
    // SAFETY: the layout is paired with its destructor, and each attribute has its documented type.
    unsafe {
        let create = |out| lt.cublasLtMatrixLayoutCreate(out, code, columns, rows, columns as i64);
        let layout = Owned::new(lt, create, Cublas::cublasLtMatrixLayoutDestroy)?;
        if batch > 1 {
            set!(lt.cublasLtMatrixLayoutSetAttribute(layout, LAYOUT_BATCH_COUNT, narrow(batch)?))?;
            set!(lt.cublasLtMatrixLayoutSetAttribute(layout, LAYOUT_STRIDED_BATCH_OFFSET, stride))?;
        }
        Ok(layout)
    }
}

/// A product as cuBLASLt takes it: the transposed result is the right operand's transpose times the
/// left one's.
struct Described {
    operation: Owned<Cublas>,
    right: Owned<Cublas>,
    left: Owned<Cublas>,
    out: Owned<Cublas>,
}

impl Problem {
    fn describe(&self, lt: &'static Cublas, bias: Option<&Tensor>) -> Result<Described> {
        let Product { batch, rows, depth, columns, transposed, shared, .. } = self.product;
        let operand = |side: usize, [a, b]: [usize; 2]| {
            let shape = if transposed[side] { [b, a] } else { [a, b] };
            layout(lt, self.types[0], shape, batch, shared[side])
        };
        let compute = if self.allows_tf32 { COMPUTE_32F_FAST_TF32 } else { COMPUTE_32F };
        let ending = if self.has_bias { EPILOGUE_BIAS } else { EPILOGUE_DEFAULT };
        // SAFETY: the operation is paired with its destructor, and each attribute has its
        // documented type.
        let operation = unsafe {
            let create = |out| lt.cublasLtMatmulDescCreate(out, compute, REAL_32F);
            let operation = Owned::new(lt, create, Cublas::cublasLtMatmulDescDestroy)?;
            for (setting, value) in [
                (DESC_TRANSA, u32::from(transposed[1])),
                (DESC_TRANSB, u32::from(transposed[0])),
                (DESC_EPILOGUE, ending),
            ] {
                set!(lt.cublasLtMatmulDescSetAttribute(operation, setting, value))?;
            }
            if let Some(bias) = bias.map(address) {
                set!(lt.cublasLtMatmulDescSetAttribute(operation, DESC_BIAS_POINTER, bias))?;
            }
            operation
        };
        let left = operand(0, [rows, depth])?;
        let right = operand(1, [depth, columns])?;
        let out = layout(lt, self.types[1], [rows, columns], batch, false)?;
        Ok(Described { operation, right, left, out })
    }
}

impl Blas {
    fn new(stream: &Stream) -> Result<Blas> {
        stream.expect_live("start cuBLASLt")?;
        let (driver, library) = (stream.driver, stream.card.toolkit.blas);
        // SAFETY: the context is current, and the workspace is freed only if nothing has used it.
        stream.with_room(|| unsafe {
            let workspace = fetch(|out| driver.cuMemAlloc_v2(out, WORKSPACE_BYTES))?;
            let handle = fetch(|out| library.cublasLtCreate(out))
                .inspect_err(|_| _ = driver.cuMemFree_v2(workspace))?;
            Ok(Blas { library, handle, workspace, algorithms: RefCell::default() })
        })
    }

    /// The algorithms that suit, the likely fastest first.
    fn candidates(&self, problem: &Problem, described: &Described) -> Outcome<Vec<Algorithm>> {
        let lt = self.library;
        let mut results = [Heuristic::default(); MAX_CANDIDATES];
        let Described { operation, right, left, out } = described;
        // SAFETY: each attribute has its documented type, and `results` has room.
        let found = unsafe {
            let create = |out| lt.cublasLtMatmulPreferenceCreate(out);
            let wish = Owned::new(lt, create, Cublas::cublasLtMatmulPreferenceDestroy)?;
            let room = WORKSPACE_BYTES as u64;
            set!(lt.cublasLtMatmulPreferenceSetAttribute(wish, PREF_MAX_WORKSPACE_BYTES, room))?;
            if problem.types[1] != DType::F32 {
                // Otherwise parts of a sum may be rounded to the result's type.
                let (which, only) = (PREF_REDUCTION_SCHEME_MASK, REDUCTION_IN_COMPUTE_TYPE);
                set!(lt.cublasLtMatmulPreferenceSetAttribute(wish, which, only))?;
            }
            for operand in PREF_MIN_ALIGNMENT_A_TO_D {
                set!(lt.cublasLtMatmulPreferenceSetAttribute(wish, operand, problem.alignment))?;
            }
            fetch(|found| {
                lt.cublasLtMatmulAlgoGetHeuristic(
                    self.handle,
                    operation.raw,
                    right.raw,
                    left.raw,
                    out.raw,
                    out.raw,
                    wish.raw,
                    MAX_CANDIDATES as i32,
                    results.as_mut_ptr(),
                    found,
                )
            })?
        };
        let usable = results.iter().take(found as usize).filter(|result| result.state == 0);
        let wanted = if problem.product.is_tuned { MAX_CANDIDATES } else { 1 };
        Ok(usable.take(wanted).map(|result| result.algorithm).collect())
    }
}

impl Stream<'_> {
    /// `left * right + bias + residual`, as a new tensor of `dtype` and `shape`. The sums are of
    /// `float32`. One that cuBLASLt declines is invalid.
    pub fn multiply(
        &self,
        product: Product,
        [left, right]: [&Tensor; 2],
        [bias, residual]: [Option<&Tensor>; 2],
        dtype: DType,
        shape: &[usize],
    ) -> Result<Tensor> {
        let Product { batch, rows, depth, columns, shared, .. } = product;
        let copies = shared.map(|is_shared| if is_shared { 1 } else { batch });
        let out = self.alloc(dtype, shape)?;
        let types = [left.dtype(), dtype];
        let operands = [
            (Some(left), (types[0], copies[0] * rows * depth)),
            (Some(right), (types[0], copies[1] * depth * columns)),
            (bias, (dtype, columns)),
            (residual, (dtype, out.len())),
            (Some(&out), (dtype, batch * rows * columns)),
        ];
        let mut address_bits = BEST_ALIGNMENT;
        for (tensor, wanted) in operands {
            let Some(tensor) = tensor else { continue };
            require!(
                self.holds(tensor) && (tensor.dtype(), tensor.len()) == wanted,
                "a misfit operand"
            )?;
            address_bits |= address(tensor);
        }
        let alignment = 1 << address_bits.trailing_zeros();
        for first in (0..batch).step_by(MAX_BATCH) {
            let part = |tensor: &Tensor, is_shared: bool| {
                let skipped = if is_shared { 0 } else { tensor.byte_len() / batch * first };
                address(tensor) + skipped as u64
            };
            let problem = Problem {
                product: Product { batch: MAX_BATCH.min(batch - first), ..product },
                types,
                has_bias: bias.is_some(),
                has_residual: residual.is_some(),
                allows_tf32: self.allows_tf32() && types[0] == DType::F32,
                alignment,
            };
            let addend = residual.unwrap_or(&out);
            let at = [
                part(left, shared[0]),
                part(right, shared[1]),
                part(addend, false),
                part(&out, false),
            ];
            // SAFETY: the operands are on this card, with the sizes that were checked above.
            unsafe { self.multiply_at(problem, bias, at) }?;
        }
        Ok(out)
    }

    /// # Safety
    /// The addresses and the bias are of operands on this card that `problem` describes.
    unsafe fn multiply_at(
        &self,
        problem: Problem,
        bias: Option<&Tensor>,
        [left, right, addend, out]: [u64; 4],
    ) -> Result<()> {
        let blas = get_or_make(&self.blas, || Blas::new(self))?;
        let described = problem.describe(blas.library, bias)?;
        let beta = f32::from(problem.has_residual);
        let run = |algorithm: &Algorithm| {
            // SAFETY: the layouts are those of `problem`, for which the caller vouches.
            Ok(unsafe {
                blas.library.cublasLtMatmul(
                    blas.handle,
                    described.operation.raw,
                    &1.0,
                    right,
                    described.right.raw,
                    left,
                    described.left.raw,
                    &beta,
                    addend,
                    described.out.raw,
                    out,
                    described.out.raw,
                    algorithm,
                    blas.workspace,
                    WORKSPACE_BYTES,
                    self.raw,
                )
            }?)
        };
        let known = blas.algorithms.borrow().get(&problem).copied();
        let algorithm =
            known.map_or_else(|| self.fastest(blas.candidates(&problem, &described)?, run), Ok)?;
        run(&algorithm)?;
        if known.is_none() {
            remember(&mut blas.algorithms.borrow_mut(), problem, algorithm);
        }
        Ok(())
    }
}

/// Adds to a table of choices, which starts again when it is full.
pub fn remember<K: Eq + std::hash::Hash, V>(table: &mut HashMap<K, V>, key: K, choice: V) {
    if table.len() >= MAX_REMEMBERED {
        table.clear();
    }
    table.insert(key, choice);
}
