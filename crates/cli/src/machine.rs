//! What this machine can do at best, measured with the engine's own threads and kernels.

use std::hint::black_box;
use std::time::{Duration, Instant};

use ff_simd::{Epilogue, Matrix, PackedMatrix, ThreadPool, gemm_packed, vectorize};
use ff_tensor::{DType, Result, Tensor, status};

/// Rows, depth and columns of a product whose operands stay in each core's cache.
const PRODUCT: [usize; 3] = [96, 256, 256];
const PRODUCTS_PER_TRY: usize = 8;
/// More values than a last-level cache holds. Unoptimised code would take seconds over them, and no cache is its limit.
const STREAMED_LEN: usize = if cfg!(debug_assertions) { 1 << 20 } else { 64 << 20 };
const MEASURING_TIME: Duration = Duration::from_millis(100);

pub struct Peaks {
    pub gflops: f64,
    /// Reading from memory. What is in a cache comes faster.
    pub gbytes: f64,
}

/// Billions per second of `work`, in the fastest try.
fn best_rate(work: usize, mut run: impl FnMut()) -> f64 {
    let (start, mut best) = (Instant::now(), Duration::MAX);
    while best == Duration::MAX || start.elapsed() < MEASURING_TIME {
        let before = Instant::now();
        run();
        best = best.min(before.elapsed());
    }
    work as f64 / best.as_nanos() as f64
}

pub fn measure(pool: &ThreadPool) -> Result<Peaks> {
    let ([rows, depth, columns], threads, alone) = (PRODUCT, pool.threads(), ThreadPool::new(1));
    let mut streamed = Tensor::alloc(DType::F32, &[STREAMED_LEN])?;
    let values = streamed.data_mut::<f32>()?;
    pool.for_rows(values, 1, 1, |_, part| part.fill(0.5));
    let weights = PackedMatrix::new(Matrix::new(values, depth, columns), None, pool);
    let weights = weights.map_err(|error| status!(ResourceExhausted, "{error}"))?;
    let mut outs = vec![0.0; threads * rows * columns];
    let gflops = best_rate(2 * rows * depth * columns * PRODUCTS_PER_TRY * threads, || {
        pool.for_each_chunk(&mut outs, rows * columns, |_, out| {
            for _ in 0..PRODUCTS_PER_TRY {
                // A product with packed weights and plain rows allocates nothing.
                _ = gemm_packed(Matrix::new(values, rows, depth), &weights, out, Epilogue::default(), &alone);
            }
        });
    });
    let gbytes = best_rate(size_of_val(values), || {
        pool.for_each_chunk(values, STREAMED_LEN.div_ceil(threads), |_, part| {
            black_box(vectorize(
                #[inline(always)]
                || part.iter().fold(0, |bits, value| bits | value.to_bits()),
            ));
        });
    });
    Ok(Peaks { gflops, gbytes })
}
