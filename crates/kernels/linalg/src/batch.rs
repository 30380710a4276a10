//! Applies a function of matrices to each of a batch.

use ff_framework::{Fact, Kernel, KernelCtx, NodeInfo, ShapeCtx, ShapeFn, kernel};
use ff_kernels_common::Compose;
use ff_pool::ThreadPool;
use ff_tensor::{Complex64, DType, DTypeSet, Result, Tensor, require, status};

use crate::matrix::{Matrix, Scalar};
use crate::svd::Vectors;

/// What a function of matrices is told. Attributes that the op lacks are false.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub pool: &'a ThreadPool,
    pub dtype: DType,
    pub flags: Flags,
    /// The scalar input of least squares.
    pub regularizer: f64,
}

#[derive(Clone, Copy)]
pub struct Flags {
    pub adjoint: bool,
    pub left: bool,
    pub lower: bool,
    pub fast: bool,
    pub full: bool,
    pub vectors: bool,
    pub pivot: bool,
    pub perturb: bool,
}

impl Flags {
    fn of(node: &NodeInfo) -> Result<Flags> {
        let flag = |name| node.attrs.optional(name).map(Option::unwrap_or_default);
        let pivot: bool = flag("partial_pivoting")?;
        let perturb: bool = flag("perturb_singular")?;
        require!(pivot || !perturb, "perturb_singular needs partial_pivoting")?;
        let adjoint = flag("adjoint")?;
        let lower = flag("lower")?;
        let fast = flag("fast")?;
        let full = flag("full_matrices")?;
        Ok(Flags {
            adjoint,
            left: flag("left")?,
            lower,
            fast,
            full,
            vectors: flag("compute_v")? || flag("compute_uv")?,
            pivot,
            perturb,
        })
    }

    pub fn singular_vectors(self) -> Vectors {
        match (self.vectors, self.full) {
            (false, _) => Vectors::None,
            (true, false) => Vectors::Thin,
            (true, true) => Vectors::Full,
        }
    }
}

impl Job<'_> {
    /// Whether the op's numbers are real and of single precision.
    pub fn is_single(&self) -> bool {
        self.dtype == DType::F32
    }

    /// The relative spacing of the op's own numbers.
    pub fn precision(&self) -> f64 {
        if matches!(self.dtype, DType::F64 | DType::C128) {
            f64::EPSILON
        } else {
            f32::EPSILON.into()
        }
    }
}

/// From the inputs' matrices to the outputs'. One for an output that is empty is ignored.
pub type Function<T> = fn(Vec<Matrix<T>>, Job) -> Result<Vec<Matrix<T>>>;

/// Without a `real` function, real inputs are made complex, and real outputs take the real part.
pub fn build(
    node: &NodeInfo,
    shape: ShapeFn,
    real: Option<Function<f64>>,
    complex: Function<Complex64>,
) -> Result<Box<dyn Kernel>> {
    let attrs = node.attrs.clone();
    let flags = Flags::of(node)?;
    let dtype: DType = node.attrs.get("T")?;
    let dtypes: Vec<_> = node.op.output_ports(node.attrs)?.iter().map(|port| port.dtype).collect();
    if node.op.name == "Eig" {
        let wanted =
            if matches!(dtype, DType::F32 | DType::C64) { DType::C64 } else { DType::C128 };
        require!(
            dtypes[0] == wanted,
            "Invalid output dtype {}: {dtype} gives {wanted}",
            dtypes[0]
        )?;
    }
    let real = real.filter(|_| !DTypeSet::COMPLEX.contains(dtype));
    kernel(move |cx| {
        let facts: Vec<_> = cx
            .inputs()
            .iter()
            .map(|input| Fact::new(input.dtype(), input.shape().into()))
            .collect();
        let inputs: Vec<_> = facts.iter().collect();
        let allocate = |fact: &Fact| {
            let shape = fact
                .shape
                .known()
                .ok_or_else(|| status!(Internal, "the shape {} is not known", fact.shape))?;
            Tensor::alloc(if real.is_some() { DType::F64 } else { DType::C128 }, &shape)
        };
        let outputs = ShapeCtx::infer(shape, &attrs, &inputs, dtypes.iter().copied())?;
        let mut outputs = outputs.iter().map(allocate).collect::<Result<Vec<_>>>()?;
        let regularizer =
            cx.inputs().iter().find(|input| input.rank() == 0).map_or(Ok(&0.0), Tensor::item)?;
        let job = Job { pool: cx.pool(), dtype, flags, regularizer: *regularizer };
        if outputs.iter().any(|output| !output.is_empty()) {
            match real {
                Some(function) => run(cx, &mut outputs, job, function)?,
                None => run(cx, &mut outputs, job, complex)?,
            }
        }
        outputs
            .iter()
            .zip(&dtypes)
            .enumerate()
            .try_for_each(|(index, (output, &dtype))| cx.set_output(index, cx.cast(output, dtype)?))
    })
}

/// A run of matrices, and its part of each output.
struct Task<'a, T> {
    first: usize,
    outputs: Vec<&'a mut [T]>,
    outcome: Result<()>,
}

fn run<T: Scalar>(
    cx: &KernelCtx,
    outputs: &mut [Tensor],
    job: Job,
    function: Function<T>,
) -> Result<()> {
    let given = || cx.inputs().iter().filter(|input| input.rank() > 0);
    let batch = outputs[0].shape()[..given().map(Tensor::rank).fold(2, usize::max) - 2].to_vec();
    let widen = |input: &Tensor| {
        let [rows, columns] = [2, 1].map(|back| input.shape()[input.rank() - back]);
        Ok((
            cx.broadcast(cx.cast(input, T::DTYPE)?, &[&batch[..], &[rows, columns]].concat())?,
            rows,
            columns,
        ))
    };
    let inputs = given().map(widen).collect::<Result<Vec<_>>>()?;
    let count = batch.iter().product::<usize>();
    let cost = inputs
        .iter()
        .map(|(input, rows, columns)| input.len().saturating_mul(rows.min(columns) + 20));
    let each = count.div_ceil(job.pool.tasks_for(cost.fold(0, usize::saturating_add)));
    let mut tasks: Vec<_> = (0..count)
        .step_by(each)
        .map(|first| Task { first, outputs: Vec::new(), outcome: Ok(()) })
        .collect();
    let lens: Vec<_> = outputs.iter().map(|output| output.len() / count).collect();
    for (output, len) in outputs.iter_mut().zip(&lens) {
        let mut parts = output.data_mut::<T>()?.chunks_mut(each * len.max(&1));
        tasks.iter_mut().for_each(|task| task.outputs.push(parts.next().unwrap_or_default()));
    }
    job.pool.for_each_chunk(&mut tasks, 1, |_, task| {
        let Task { first, outputs, outcome } = &mut task[0];
        *outcome = (*first..count.min(*first + each)).try_for_each(|index| {
            let matrix = |(input, rows, columns): &(Tensor, usize, usize)| {
                Matrix::from_slice(
                    *rows,
                    *columns,
                    &input.data()?[index * rows * columns..][..rows * columns],
                )
            };
            let results = function(inputs.iter().map(matrix).collect::<Result<_>>()?, job)?;
            for ((output, &len), result) in outputs.iter_mut().zip(&lens).zip(results) {
                output[(index - *first) * len..][..len].copy_from_slice(&result.values[..len]);
            }
            Ok(())
        });
    });
    tasks.into_iter().try_for_each(|task| task.outcome)
}
