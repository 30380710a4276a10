//! MatMul and the three BatchMatMuls.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ff_framework::{Attrs, Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::exhausted;
use ff_kernels_common::number::{Number, add_scaled};
use ff_kernels_common::widening::{convert, narrow, widen};
use ff_pool::ThreadPool;
use ff_simd::{
    Bytes, Epilogue, Matrix, PackedMatrix, Wide, gemm, gemm_batched, gemm_bytes, vectorize,
};
use ff_tensor::{
    Complex32, Complex64, DType, DTypeSet, Dims, PartialShape, Result, Shape, Tensor,
    broadcast_shapes, match_dtype, merge_dims, require, status,
};

use crate::layout::rotate;

pub const TYPES: DTypeSet = DTypeSet::FLOAT.union(DTypeSet::COMPLEX).union(DTypeSet::INDEX);
const V2_TYPES: DTypeSet = TYPES.with(&[DType::I16]);

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("MatMul", |c| shape(c, Batch::None), |node| build(node, Batch::None))
        .only(&[("T", TYPES)]),
    KernelDef::new("BatchMatMul", |c| shape(c, Batch::Equal), |node| build(node, Batch::Equal))
        .only(&[("T", TYPES)]),
    KernelDef::new(
        "BatchMatMulV2",
        |c| shape(c, Batch::Broadcast),
        |node| build(node, Batch::Broadcast),
    )
    .only(&[("T", V2_TYPES)]),
    KernelDef::new("BatchMatMulV3", |c| shape(c, Batch::Broadcast), build_v3),
];

/// What the dimensions before the last two may be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Batch {
    None,
    Equal,
    Broadcast,
}

impl Batch {
    /// Whether each operand is transposed. The batch ops conjugate it too.
    fn transposes(self, attrs: &Attrs) -> Result<[bool; 2]> {
        let [a, b] =
            if self == Batch::None { ["transpose_a", "transpose_b"] } else { ["adj_x", "adj_y"] };
        Ok([attrs.get(a)?, attrs.get(b)?])
    }
}

/// The leading dimensions of a shape of rank 2 or more, and the rows and columns of its matrices as
/// they are used.
fn split<T: Copy>(dims: &[T], transposed: bool) -> (&[T], [T; 2]) {
    let (batch, matrix) = dims.split_at(dims.len() - 2);
    (batch, [matrix[usize::from(transposed)], matrix[usize::from(!transposed)]])
}

fn shape(c: &mut ShapeCtx, batch: Batch) -> Result<()> {
    let transposes = batch.transposes(c.attrs)?;
    let operand = |input: usize| {
        let shape = if batch == Batch::None {
            c.input(input).with_rank(2)
        } else {
            c.input(input).with_rank_at_least(2)
        };
        shape.map(|shape| match shape.dims().map(|dims| split(dims, transposes[input])) {
            Some((batch, matrix)) => (batch.iter().copied().collect(), matrix),
            None => (PartialShape::UNKNOWN, [None; 2]),
        })
    };
    let (a, [rows, a_depth]) = operand(0)?;
    let (b, [b_depth, columns]) = operand(1)?;
    merge_dims(a_depth, b_depth)?;
    let leading = if batch == Batch::Broadcast { a.broadcast(&b)? } else { a.merge(&b)? };
    c.set_output(0, leading.concat(&[rows, columns].into()))
}

fn build(node: &NodeInfo, batch: Batch) -> Result<Box<dyn Kernel>> {
    product_kernel(batch, batch.transposes(node.attrs)?, node.attrs.get("T")?)
}

fn build_v3(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let a: DType = node.attrs.get("Ta")?;
    let b: DType = node.attrs.get("Tb")?;
    let out: DType = node.attrs.get("Tout")?;
    let is_byte = |dtype| matches!(dtype, DType::I8 | DType::U8);
    let is_mixed = out == DType::BF16 && (is_byte(a) && b == out || a == out && is_byte(b));
    if !(a == b && b == out && V2_TYPES.contains(out)
        || is_byte(a) && is_byte(b) && out == DType::I32
        || is_mixed)
    {
        return Err(status!(
            NotFound,
            "No registered 'BatchMatMulV3' OpKernel for CPU devices with Ta={a}, Tb={b}, \
             Tout={out}"
        ));
    }
    let transposes = Batch::Broadcast.transposes(node.attrs)?;
    if is_mixed {
        return kernel(move |cx| {
            let single = |x: &Tensor| match widen(x.clone())? {
                wide if is_byte(x.dtype()) => convert(&wide, |value: i32| value as f32),
                wide => Ok(wide),
            };
            let [a, b] = [single(cx.input(0))?, single(cx.input(1))?];
            cx.set_output(0, narrow(multiply(a, b, Batch::Broadcast, transposes, cx.pool())?, out)?)
        });
    }
    if !is_byte(a) {
        return product_kernel(Batch::Broadcast, transposes, out);
    }
    kernel(move |cx| {
        cx.set_output(0, multiply_bytes(cx.input(0), cx.input(1), transposes, cx.pool())?)
    })
}

/// The matrix of this size that starts at an element of a tensor of 8-bit integers.
pub fn byte_matrix(x: &Tensor, start: usize, [rows, columns]: [usize; 2]) -> Result<Bytes<'_>> {
    Ok(Bytes::new(&x.bytes()?[start..], rows, columns, x.dtype().storage() == DType::I8))
}

fn multiply_bytes(
    a: &Tensor,
    b: &Tensor,
    transposes: [bool; 2],
    pool: &ThreadPool,
) -> Result<Tensor> {
    /// Fewer rows do not pay for packing the right operand.
    const MIN_ROWS: usize = 8;
    let sizes = Products::new(a.shape(), b.shape(), Batch::Broadcast, transposes)?;
    let Products { rows, depth, columns, .. } = sizes;
    if rows < MIN_ROWS || a.is_empty() || b.is_empty() {
        return multiply(widen(a.clone())?, widen(b.clone())?, Batch::Broadcast, transposes, pool);
    }
    let operand = |x, start, [rows, columns]: [usize; 2], transposed| {
        let stored = if transposed { [columns, rows] } else { [rows, columns] };
        byte_matrix(x, start, stored).map(|matrix| matrix.transposed_if(transposed))
    };
    let mut out = Tensor::alloc(DType::I32, &[&sizes.batch[..], &[rows, columns]].concat())?;
    // The pool is free for a lone product, and otherwise busy with the batch.
    pool.try_for_each_chunk(out.data_mut()?, rows * columns, |index, out| {
        let [a_start, b_start] = sizes.offsets(index);
        let left = operand(a, a_start, [rows, depth], transposes[0])?;
        let right = operand(b, b_start, [depth, columns], transposes[1])?;
        let right = PackedMatrix::of_bytes(right, false, pool).map_err(exhausted)?;
        gemm_bytes(left, &right, out, pool).map_err(exhausted)
    })?;
    Ok(out)
}

fn product_kernel(batch: Batch, transposes: [bool; 2], dtype: DType) -> Result<Box<dyn Kernel>> {
    Ok(Box::new(MatMul { batch, transposes, dtype }))
}

struct MatMul {
    batch: Batch,
    transposes: [bool; 2],
    dtype: DType,
}

impl Kernel for MatMul {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        if let Some(out) = self.compute_small(&[cx.input(0), cx.input(1)]) {
            return cx.set_output(0, out);
        }
        let [a, b] = [widen(cx.take_input(0))?, widen(cx.take_input(1))?];
        let out = multiply(a, b, self.batch, self.transposes, cx.pool())?;
        cx.set_output(0, narrow(out, self.dtype)?)
    }

    #[inline]
    fn compute_small(&self, inputs: &[&Tensor]) -> Option<Tensor> {
        /// Multiply-adds that take less time than setting up the vectors.
        const MAX_WORK: usize = 128;
        let [a, b] = inputs else { return None };
        let (&[rows, depth], &[b_depth, columns]) = (a.shape(), b.shape()) else { return None };
        let is_small = (1..=MAX_WORK).contains(&a.len().saturating_mul(columns));
        if !is_small
            || self.dtype != DType::F32
            || self.transposes != [false; 2]
            || depth != b_depth
        {
            return None;
        }
        let [a, b]: [&[f32]; 2] = [a.data().ok()?, b.data().ok()?];
        let mut out = Tensor::alloc(DType::F32, &[rows, columns]).ok()?;
        let values = out.data_mut().ok()?;
        for row in 0..rows {
            for column in 0..columns {
                let term = |k: usize| a[row * depth + k] * b[k * columns + column];
                values[row * columns + column] = (0..depth).fold(0.0, |sum, k| sum + term(k));
            }
        }
        Some(out)
    }
}

pub fn require_same_depth(a_depth: usize, b_depth: usize, a: &[usize], b: &[usize]) -> Result<()> {
    require!(a_depth == b_depth, "Matrix size-incompatible: In[0]: {}, In[1]: {}", Dims(a), Dims(b))
}

/// The sizes of a batch of products.
struct Products<'a> {
    rows: usize,
    depth: usize,
    columns: usize,
    /// The leading dimensions of the two operands, and of the output.
    batches: [&'a [usize]; 2],
    batch: Shape,
}

impl<'a> Products<'a> {
    fn new(
        a: &'a [usize],
        b: &'a [usize],
        kind: Batch,
        transposes: [bool; 2],
    ) -> Result<Products<'a>> {
        let ranks_suit = if kind == Batch::None {
            a.len() == 2 && b.len() == 2
        } else {
            a.len().min(b.len()) >= 2
        };
        require!(
            ranks_suit,
            "In[0] and In[1] must be matrices, but have the shapes {} and {}",
            Dims(a),
            Dims(b)
        )?;
        let (a_batch, [rows, depth]) = split(a, transposes[0]);
        let (b_batch, [b_depth, columns]) = split(b, transposes[1]);
        let batches_suit = kind == Batch::Broadcast || a_batch == b_batch;
        require!(
            batches_suit,
            "In[0] and In[1] must have the same batch dimensions: {} vs. {}",
            Dims(a),
            Dims(b)
        )?;
        require_same_depth(depth, b_depth, a, b)?;
        Ok(Products {
            rows,
            depth,
            columns,
            batches: [a_batch, b_batch],
            batch: broadcast_shapes(a_batch, b_batch)?,
        })
    }

    /// Where the two operands of product `index` start.
    fn offsets(&self, index: usize) -> [usize; 2] {
        let offset = |dims: &[usize], mut stride: usize| {
            let mut rest = index;
            let mut offset = 0;
            for (&size, &full) in dims.iter().rev().zip(self.batch.iter().rev()) {
                offset += rest % full % size * stride;
                (rest, stride) = (rest / full, stride * size);
            }
            offset
        };
        [
            offset(self.batches[0], self.rows * self.depth),
            offset(self.batches[1], self.depth * self.columns),
        ]
    }
}

/// The products of two widened batches of matrices, which broadcast.
pub fn product(a: Tensor, b: Tensor, pool: &ThreadPool) -> Result<Tensor> {
    multiply(a, b, Batch::Broadcast, [false; 2], pool)
}

fn multiply(
    a: Tensor,
    b: Tensor,
    kind: Batch,
    transposes: [bool; 2],
    pool: &ThreadPool,
) -> Result<Tensor> {
    let sizes = Products::new(a.shape(), b.shape(), kind, transposes)?;
    let mut shape = sizes.batch.clone();
    shape.extend([sizes.rows, sizes.columns]);
    if a.is_empty() || b.is_empty() {
        return Tensor::zeros(a.dtype(), &shape);
    }
    let mut out = Tensor::alloc(a.dtype(), &shape)?;
    if a.dtype() == DType::F32 {
        multiply_f32(&sizes, [a.data()?, b.data()?], transposes, out.data_mut()?, pool)?;
        return Ok(out);
    }
    let as_used = |x: &Tensor, transposed: bool| {
        let x =
            if transposed { rotate(x, x.rank() - 2, x.rank() - 1)? } else { return Ok(x.clone()) };
        match x.dtype() {
            DType::C64 if kind != Batch::None => convert(&x, |value: Complex32| value.conj()),
            DType::C128 if kind != Batch::None => convert(&x, |value: Complex64| value.conj()),
            _ => Ok(x),
        }
    };
    let left = as_used(&a, transposes[0])?;
    let right = as_used(&b, transposes[1])?;
    match a.dtype() {
        DType::F64 => multiply_wide::<f64>(&sizes, [&left, &right], &mut out, pool),
        DType::C64 => multiply_wide::<[f32; 2]>(&sizes, [&left, &right], &mut out, pool),
        DType::C128 => multiply_wide::<[f64; 2]>(&sizes, [&left, &right], &mut out, pool),
        dtype => match_dtype!(dtype, [i32, i64], T => {
            by_blocks(
                &sizes, [left.data()?, right.data()?], out.data_mut()?, pool, multiply_integers::<T>
            );
            Ok(())
        }),
    }?;
    Ok(out)
}

fn multiply_f32(
    sizes: &Products,
    [a, b]: [&[f32]; 2],
    transposes: [bool; 2],
    out: &mut [f32],
    pool: &ThreadPool,
) -> Result<()> {
    fn matrix(values: &[f32], rows: usize, columns: usize, transposed: bool) -> Matrix<'_> {
        let (outer, inner) = if transposed { (columns, rows) } else { (rows, columns) };
        Matrix::new(values, outer, inner).transposed_if(transposed)
    }
    let Products { rows, depth, columns, .. } = *sizes;
    let operands = |[a_start, b_start]: [usize; 2], rows| {
        (
            matrix(&a[a_start..], rows, depth, transposes[0]),
            matrix(&b[b_start..], depth, columns, transposes[1]),
        )
    };
    // Matrices that share their right operand stack into one.
    let result = if b.len() == depth * columns && (!transposes[0] || a.len() == rows * depth) {
        let (left, right) = operands([0, 0], a.len() / depth);
        gemm(left, right, out, columns, Epilogue::default(), pool)
    } else {
        gemm_batched(
            out.len() / (rows * columns),
            &|index| operands(sizes.offsets(index), rows),
            out,
            pool,
        )
    };
    result.map_err(exhausted)
}

fn multiply_wide<T>(
    sizes: &Products,
    [a, b]: [&Tensor; 2],
    out: &mut Tensor,
    pool: &ThreadPool,
) -> Result<()>
where
    T: Wide + Pod + Send + Sync,
{
    let operands = [cast_slice(a.bytes()?), cast_slice(b.bytes()?)];
    by_blocks(sizes, operands, cast_slice_mut(out.bytes_mut()?), pool, T::multiply);
    Ok(())
}

/// Shares the rows of the output among the threads. Neither operand is transposed.
fn by_blocks<T: Send + Sync>(
    sizes: &Products,
    [a, b]: [&[T]; 2],
    out: &mut [T],
    pool: &ThreadPool,
    multiply_block: fn(&[T], &[T], usize, &mut [T]),
) {
    let Products { rows, depth, columns, .. } = *sizes;
    pool.for_rows(out, columns, depth * columns, |first, mut out| {
        let mut row = first;
        while !out.is_empty() {
            let [a_start, b_start] = sizes.offsets(row / rows);
            let height = (rows - row % rows).min(out.len() / columns);
            let (block, rest) = out.split_at_mut(height * columns);
            let left = &a[a_start + row % rows * depth..][..height * depth];
            multiply_block(left, &b[b_start..][..depth * columns], columns, block);
            (row, out) = (row + height, rest);
        }
    });
}

fn multiply_integers<T: Number>(a: &[T], b: &[T], columns: usize, out: &mut [T]) {
    /// The part of `b` that every row passes over before the next: it stays in the second-level
    /// cache.
    const BAND_BYTES: usize = 256 << 10;
    let depth = b.len() / columns;
    let band = BAND_BYTES.div_ceil(columns * size_of::<T>());
    out.fill(T::default());
    vectorize(
        #[inline(always)]
        || {
            for (index, b) in b.chunks(band * columns).enumerate() {
                for (sums, a) in out.chunks_exact_mut(columns).zip(a.chunks_exact(depth)) {
                    for (&factor, values) in a[index * band..].iter().zip(b.chunks_exact(columns)) {
                        add_scaled(sums, factor, values);
                    }
                }
            }
        },
    );
}
