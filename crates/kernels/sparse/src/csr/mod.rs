//! Sparse matrices in compressed rows, which variant scalars hold, and their conversions.

pub mod cholesky;
mod encoding;
pub mod product;

use std::ops::Range;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel, shapes};
use ff_pool::ThreadPool;
use ff_tensor::{DType, Dims, Object, Result, Shape, Tensor, invalid, require, try_vec};

use crate::coordinates::{Indices, Sparse, describe, outputs, ravel, signed};
use crate::numbers::conjugate_if;
use crate::ragged::splits_tensor;
use crate::rows::{pick, place, run};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("SparseTensorToCSRSparseMatrix", shapes::scalars, |_| kernel(from_sparse)),
    KernelDef::new("DenseToCSRSparseMatrix", shapes::scalars, |_| kernel(from_dense)),
    KernelDef::new(
        "CSRSparseMatrixToSparseTensor",
        |c| describe(c, None, None),
        |node| reader(node, to_sparse),
    ),
    KernelDef::new("CSRSparseMatrixToDense", shapes::unknown, |node| reader(node, to_dense)),
    KernelDef::new("CSRSparseMatrixComponents", vectors, |node| reader(node, components)),
    KernelDef::new("SparseMatrixNNZ", shapes::unknown, |_| kernel(count_entries)),
    KernelDef::new("SparseMatrixTranspose", shapes::scalars, build_transpose),
];

/// One matrix, or a batch of them whose rows are numbered through.
#[derive(Clone)]
struct Matrices {
    shape: Shape,
    /// Where each row starts among the entries, then their number.
    starts: Vec<usize>,
    columns: Vec<usize>,
    values: Tensor,
}

impl Matrices {
    /// From the row and column of each value. Entries of one row keep their order.
    fn new(
        shape: Shape,
        entries: &[[usize; 2]],
        values: &Tensor,
        pool: &ThreadPool,
    ) -> Result<Matrices> {
        let mut starts = try_vec(0, shape[..shape.len() - 1].iter().product::<usize>() + 1)?;
        entries.iter().for_each(|entry| starts[entry[0]] += 1);
        (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
        let mut order = vec![0; entries.len()];
        for (entry, &[row, _]) in entries.iter().enumerate().rev() {
            starts[row] -= 1;
            order[starts[row]] = entry;
        }
        let columns = order.iter().map(|&entry| entries[entry][1]).collect();
        Ok(Matrices { shape, starts, columns, values: pick(values, order, pool)? })
    }

    fn of(handle: &Tensor) -> Result<&Matrices> {
        handle.dims::<0>("a CSR sparse matrix")?;
        handle.item::<Object>()?.decoded()
    }

    fn of_type(handle: &Tensor, dtype: DType) -> Result<&Matrices> {
        let matrices = Matrices::of(handle)?;
        require!(
            matrices.values.dtype() == dtype,
            "the matrix holds {}, not {dtype}",
            matrices.values.dtype()
        )?;
        Ok(matrices)
    }

    fn into_tensor(self) -> Result<Tensor> {
        Tensor::scalar(Object::variant(self))
    }

    /// The number of matrices, and the height and width of each.
    fn sizes(&self) -> [usize; 3] {
        batch_sizes(&self.shape)
    }

    /// The entries of a row of one matrix.
    fn row(&self, matrix: usize, row: usize) -> Range<usize> {
        let row = matrix * self.sizes()[1] + row;
        self.starts[row]..self.starts[row + 1]
    }

    /// The entries of one matrix.
    fn span(&self, matrix: usize) -> Range<usize> {
        let height = self.sizes()[1];
        self.starts[matrix * height]..self.starts[(matrix + 1) * height]
    }

    /// The matrix, row and column of each entry.
    fn entries(&self) -> impl Iterator<Item = [usize; 3]> {
        let height = self.sizes()[1];
        self.starts.windows(2).enumerate().flat_map(move |(row, ends)| {
            self.columns[ends[0]..ends[1]]
                .iter()
                .map(move |&column| [row / height, row % height, column])
        })
    }

    fn transposed(&self, conjugates: bool, pool: &ThreadPool) -> Result<Matrices> {
        let mut shape = self.shape.clone();
        let width = self.sizes()[2];
        shape.swap(self.shape.len() - 2, self.shape.len() - 1);
        let entries: Vec<_> =
            self.entries().map(|[matrix, row, column]| [matrix * width + column, row]).collect();
        Matrices::new(shape, &entries, &conjugate_if(self.values.clone(), conjugates)?, pool)
    }
}

/// A shape of rank 2 or 3 as one of rank 3.
fn batch_sizes(shape: &[usize]) -> [usize; 3] {
    let (batch, matrix) = shape.split_at(shape.len() - 2);
    [batch.iter().product(), matrix[0], matrix[1]]
}

fn compress(sparse: Sparse, pool: &ThreadPool) -> Result<Tensor> {
    let shape = sparse.dense_shape()?;
    let last = sparse.rank().saturating_sub(1);
    require!(
        matches!(shape.len(), 2 | 3),
        "a sparse matrix must have rank 2 or 3, not the shape {}",
        Dims(&shape)
    )?;
    let entry = |index: &[i64]| [ravel(&index[..last], &shape), index[last] as usize];
    let entries: Vec<_> = sparse.in_bounds()?.indices.iter().map(entry).collect();
    Matrices::new(shape, &entries, sparse.values, pool)?.into_tensor()
}

fn from_sparse(cx: &mut KernelCtx) -> Result<()> {
    cx.set_output(0, compress(Sparse::of(cx.inputs())?, cx.pool())?)
}

fn from_dense(cx: &mut KernelCtx) -> Result<()> {
    let dense = cx.input(0);
    let indices = Indices::new(cx.input(1))?;
    let shape = signed(dense.shape());
    require!(
        indices.rank == shape.len(),
        "indices of rank {} do not suit the shape {}",
        indices.rank,
        Dims(&shape)
    )?;
    indices.check_bounds(&shape)?;
    let sources = indices.iter().map(|index| ravel(index, dense.shape()));
    let values = &pick(&dense.clone().reshape(&[dense.len()])?, sources, cx.pool())?;
    cx.set_output(0, compress(Sparse { indices, values, shape: &shape }, cx.pool())?)
}

/// A kernel whose outputs are what `read` makes of the first input, which must hold the attribute
/// `type`.
fn reader(
    node: &NodeInfo,
    read: fn(&Matrices, &KernelCtx) -> Result<Vec<Tensor>>,
) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("type")?;
    kernel(move |cx| cx.set_outputs(read(Matrices::of_type(cx.input(0), dtype)?, cx)?))
}

fn to_sparse(matrices: &Matrices, _: &KernelCtx) -> Result<Vec<Tensor>> {
    let indices =
        matrices.entries().flat_map(|entry| entry.into_iter().skip(3 - matrices.shape.len()));
    let indices: Vec<_> = indices.map(|at| at as i64).collect();
    Ok(outputs(&indices, matrices.values.clone(), &signed(&matrices.shape))?.into())
}

fn to_dense(matrices: &Matrices, _: &KernelCtx) -> Result<Vec<Tensor>> {
    let [_, height, width] = matrices.sizes();
    let mut dense = Tensor::zeros(matrices.values.dtype(), &matrices.shape)?;
    let targets =
        matrices.entries().map(|[matrix, row, column]| (matrix * height + row) * width + column);
    place(&mut dense, &matrices.values, 1, &mut targets.zip(0..))?;
    Ok(vec![dense])
}

fn vectors(c: &mut ShapeCtx) -> Result<()> {
    (0..3).try_for_each(|output| c.set_output(output, [None]))
}

fn components(matrices: &Matrices, cx: &KernelCtx) -> Result<Vec<Tensor>> {
    cx.input(1).dims::<0>("index")?;
    let [count, height, _] = matrices.sizes();
    let index = cx.input(1).to_index()?;
    let matrix = usize::try_from(index).ok().filter(|&matrix| matrix < count);
    let matrix = matrix.ok_or_else(|| invalid!("index ({index}) not in [0, {count})"))?;
    let span = matrices.span(matrix);
    let starts: Vec<_> = matrices.starts[matrix * height..][..=height]
        .iter()
        .map(|start| start - span.start)
        .collect();
    let columns = splits_tensor(&matrices.columns[span.clone()], DType::I32)?;
    Ok(vec![splits_tensor(&starts, DType::I32)?, columns, run(&matrices.values, span)?])
}

fn count_entries(cx: &mut KernelCtx) -> Result<()> {
    let matrices = Matrices::of(cx.input(0))?;
    let mut counts = Tensor::alloc(DType::I32, &matrices.shape[..matrices.shape.len() - 2])?;
    counts
        .data_mut()?
        .iter_mut()
        .enumerate()
        .for_each(|(matrix, count)| *count = matrices.span(matrix).len() as i32);
    cx.set_output(0, counts)
}

fn build_transpose(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("type")?;
    let conjugates = node.attrs.get("conjugate")?;
    kernel(move |cx| {
        cx.set_output(
            0,
            Matrices::of_type(cx.input(0), dtype)?
                .transposed(conjugates, cx.pool())?
                .into_tensor()?,
        )
    })
}
