//! Times the layers of well-known models: `cargo run --release -p ff-simd --example layers --
//! [THREADS] [FILTER]`.
//!
//! Each figure is the best of many runs. Layers take turns with copies of their weights, which are
//! then as cold as a model's. `FERROFLOW_SIMD` lowers the level, and `FERROFLOW_PRECISION=fast`
//! the precision.

use std::hint::black_box;
use std::time::{Duration, Instant};

use ff_pool::{FlushDenormals, ThreadPool};
use ff_simd::{
    Activation, Arithmetic, Axis, ConvFilter, DepthwiseFilter, Epilogue, Geometry, Level, Matrix,
    OutOfMemory, PackedMatrix, gemm_packed,
};

/// Enough weights to overflow the last-level cache, in values.
const COLD_LEN: usize = 32 << 20;
const MAX_COPIES: usize = 128;

/// `[m, k, n]`.
#[rustfmt::skip]
const PRODUCTS: &[[usize; 3]] = &[
    [1, 64, 64], [1, 256, 1024], [1, 2048, 1000], [128, 768, 768], [128, 768, 3072],
    [128, 3072, 768], [3136, 64, 256], [3136, 256, 64], [784, 128, 512], [784, 512, 128],
    [196, 256, 1024], [196, 1024, 256], [49, 512, 2048], [49, 2048, 512], [12544, 32, 16],
    [12544, 16, 96], [3136, 24, 144], [3136, 144, 24], [784, 192, 32], [196, 64, 384],
    [196, 576, 96], [49, 160, 960], [49, 960, 160], [49, 1152, 192], [1024, 1024, 1024],
];
/// `[size, kernel, stride, inputs, outputs]`.
#[rustfmt::skip]
const CONVOLUTIONS: &[[usize; 5]] = &[
    [224, 7, 2, 3, 64], [224, 3, 2, 3, 32], [56, 3, 1, 64, 64], [28, 3, 1, 128, 128],
    [14, 3, 1, 256, 256], [7, 3, 1, 512, 512], [56, 1, 2, 256, 512], [128, 3, 1, 16, 16],
    [128, 3, 1, 32, 32], [128, 5, 1, 8, 1], [128, 3, 1, 32, 1],
];
/// `[size, kernel, stride, channels]`.
#[rustfmt::skip]
const DEPTHWISE: &[[usize; 4]] = &[
    [112, 3, 1, 32], [112, 3, 2, 96], [56, 3, 1, 144], [56, 5, 2, 144], [28, 3, 1, 192],
    [28, 5, 1, 240], [14, 3, 1, 576], [14, 5, 1, 672], [7, 3, 1, 960], [7, 5, 1, 1152],
];

fn arithmetic() -> Arithmetic {
    let is_fast = std::env::var_os("FERROFLOW_PRECISION").is_some_and(|value| value == "fast");
    if is_fast { Arithmetic::Int16 } else { Arithmetic::Float32 }
}

/// Values that start on a cache line, as a tensor's do.
fn values(len: usize) -> &'static mut [f32] {
    let values =
        (0..len + 16).map(|i| (i * i % 9973) as f32 / 9973.0 - 0.5).collect::<Vec<_>>().leak();
    let start = values.as_ptr().align_offset(64);
    &mut values[start..start + len]
}

fn square(input: usize, kernel: usize, stride: usize, channels: usize) -> Geometry {
    let side = Axis {
        input,
        output: input.div_ceil(stride),
        kernel,
        stride,
        dilation: 1,
        pad_before: kernel / 2,
    };
    Geometry { batch: 1, rows: side, columns: side, channels }
}

/// The least time, in seconds, that `run` takes on one of `turns`.
fn best<T>(turns: &[T], mut run: impl FnMut(&T)) -> f64 {
    turns.iter().for_each(&mut run);
    let start = Instant::now();
    let mut best = Duration::MAX;
    for turn in turns.iter().cycle().take_while(|_| start.elapsed() < Duration::from_millis(150)) {
        let before = Instant::now();
        run(black_box(turn));
        best = best.min(before.elapsed());
    }
    best.as_secs_f64()
}

fn copies<T>(
    len: usize,
    cold: bool,
    pack: impl Fn() -> Result<T, OutOfMemory>,
) -> Result<Vec<T>, OutOfMemory> {
    (0..if cold { COLD_LEN.div_ceil(len).min(MAX_COPIES) } else { 1 }).map(|_| pack()).collect()
}

fn figures(seconds: f64, multiply_adds: usize) -> String {
    format!("{:9.2} µs {:6.1} GFLOP/s", seconds * 1e6, 2e-9 * multiply_adds as f64 / seconds)
}

fn relu(bias: &[f32]) -> Epilogue<'_> {
    Epilogue { bias: Some(bias), activation: Activation::Relu, ..Epilogue::default() }
}

fn product([m, k, n]: [usize; 3], pool: &ThreadPool) -> Result<String, OutOfMemory> {
    let a = values(m * k);
    let b = values(k * n);
    let bias = values(n);
    let out = values(m * n);
    let weights = copies(k * n, m > 1 || k > 256, || {
        PackedMatrix::rounded(Matrix::new(b, k, n), None, arithmetic(), pool)
    })?;
    let ours = best(&weights, |b| {
        gemm_packed(Matrix::new(a, m, k), b, out, relu(bias), pool).expect("memory")
    });
    let rsa = k as isize;
    let rsb = n as isize;
    // SAFETY: the three matrices are dense, and of these shapes.
    let theirs = best(&[()], |()| unsafe {
        matrixmultiply::sgemm(
            m,
            k,
            n,
            1.0,
            a.as_ptr(),
            rsa,
            1,
            b.as_ptr(),
            rsb,
            1,
            0.0,
            out.as_mut_ptr(),
            rsb,
            1,
        );
    });
    Ok(format!(
        "{}   matrixmultiply, one thread: {}",
        figures(ours, m * k * n),
        figures(theirs, m * k * n)
    ))
}

fn convolution(
    [size, kernel, stride, inputs, outputs]: [usize; 5],
    pool: &ThreadPool,
) -> Result<String, OutOfMemory> {
    let geometry = square(size, kernel, stride, inputs);
    let shape = [kernel, kernel, inputs, outputs];
    let input = values(size * size * inputs);
    let weights = values(shape.iter().product());
    let bias = values(outputs);
    let out = values(geometry.output_pixels() * outputs);
    let filters = copies(weights.len(), true, || {
        ConvFilter::new(weights, shape, None, pool)
            .map(|filter| filter.allowing_winograd().allowing(arithmetic()))
    })?;
    let seconds = best(&filters, |filter| {
        filter.convolve(&geometry, input, out, relu(bias), pool).expect("memory")
    });
    Ok(figures(seconds, geometry.output_pixels() * weights.len()))
}

fn depthwise(
    [size, kernel, stride, channels]: [usize; 4],
    pool: &ThreadPool,
) -> Result<String, OutOfMemory> {
    let geometry = square(size, kernel, stride, channels);
    let shape = [kernel, kernel, channels, 1];
    let input = values(size * size * channels);
    let weights = values(shape.iter().product());
    let bias = values(channels);
    let out = values(geometry.output_pixels() * channels);
    let filters = [DepthwiseFilter::new(weights, shape, None)?];
    let seconds = best(&filters, |filter| {
        filter.convolve(&geometry, input, out, relu(bias), pool).expect("memory")
    });
    Ok(figures(seconds, geometry.output_pixels() * weights.len()))
}

fn activation(activation: Activation) -> String {
    let input = values(2048);
    let out = values(2048);
    format!("{:9.3} ns a value", best(&[()], |()| activation.map(input, out)) * 1e9 / 2048.0)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let pool = ThreadPool::new(arguments.next().map_or(Ok(1), |threads| threads.parse())?);
    let filter = arguments.next().unwrap_or_default();
    let _mode = FlushDenormals::new();
    println!("{}, {} threads", Level::current().name(), pool.threads());
    let row = |name: String, time: &dyn Fn() -> Result<String, OutOfMemory>| match name
        .contains(&filter)
    {
        true => time().map(|figures| println!("{name:36}{figures}")),
        false => Ok(()),
    };
    PRODUCTS
        .iter()
        .try_for_each(|&shape| row(format!("gemm {shape:?}"), &|| product(shape, &pool)))?;
    CONVOLUTIONS
        .iter()
        .try_for_each(|&shape| row(format!("conv {shape:?}"), &|| convolution(shape, &pool)))?;
    DEPTHWISE
        .iter()
        .try_for_each(|&shape| row(format!("depthwise {shape:?}"), &|| depthwise(shape, &pool)))?;
    for kind in [Activation::Tanh, Activation::Swish, Activation::Gelu] {
        row(format!("activation {kind:?}"), &|| Ok(activation(kind)))?;
    }
    Ok(())
}
