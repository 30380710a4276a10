//! Each kernel against plain loops in `f64`, at every level that the machine has.

mod conv;
mod crossed;
mod gemm;
mod math;
mod narrow;
mod winograd;

use ff_pool::ThreadPool;

use crate::{Activation, Epilogue, Level, Ramp, Residual};

/// A seeded xorshift generator.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 20) as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Uniform in [-1, 1).
    fn values(&mut self, len: usize) -> Vec<f32> {
        (0..len).map(|_| self.below(1 << 20) as f32 / (1 << 19) as f32 - 1.0).collect()
    }

    fn maybe_values(&mut self, len: usize) -> Option<Vec<f32>> {
        self.pick(&[false, true]).then(|| self.values(len))
    }
}

/// A random scale and epilogue for an output of `columns`.
struct Extras {
    scale: Option<Vec<f32>>,
    bias: Option<Vec<f32>>,
    residual: Option<Vec<f32>>,
    in_place: bool,
    activation: Activation,
    lines: [Vec<f32>; 3],
    ramp: Option<Ramp>,
    columns: usize,
}

impl Extras {
    fn new(random: &mut Random, rows: usize, columns: usize) -> Extras {
        let activation = random.pick(&[
            Activation::None,
            Activation::Relu,
            Activation::Relu6,
            Activation::Swish,
        ]);
        let scale = random.maybe_values(columns);
        let bias = random.maybe_values(columns);
        let lines = [(); 3].map(|()| random.values(columns));
        let [above, below, shift] = lines.clone();
        Extras {
            ramp: (random.below(3) == 0).then(|| Ramp::new(above, below, shift)),
            lines,
            scale,
            bias,
            residual: random.maybe_values(rows * columns),
            in_place: random.below(2) == 0,
            activation,
            columns,
        }
    }

    /// Puts the residual in `out`, if that is where it goes.
    fn epilogue(&self, out: &mut [f32]) -> Epilogue<'_> {
        let residual = match &self.residual {
            None => Residual::None,
            Some(values) if self.in_place => {
                out.copy_from_slice(values);
                Residual::InPlace
            }
            Some(values) => Residual::Values(values),
        };
        Epilogue {
            bias: self.bias.as_deref(),
            residual,
            activation: self.activation,
            ramp: self.ramp.as_ref().map(|ramp| (ramp, 0)),
        }
    }

    fn finish(&self, index: usize, sum: f64) -> f64 {
        let at = |values: &Option<Vec<f32>>, i: usize, absent| {
            values.as_ref().map_or(absent, |v| f64::from(v[i]))
        };
        let column = index % self.columns;
        let value = sum * at(&self.scale, column, 1.0)
            + at(&self.bias, column, 0.0)
            + at(&self.residual, index, 0.0);
        let value = math::activate(self.activation, value);
        let [above, below, shift] = self.lines.each_ref().map(|line| f64::from(line[column]));
        match self.ramp {
            Some(_) => value * if value < 0.0 { below } else { above } + shift,
            None => value,
        }
    }
}

/// Checks that `compute` turns a buffer of NaN into `want`, with every level and several pools.
fn check_everywhere(
    name: &str,
    want: &[f64],
    tolerance: f64,
    compute: impl Fn(&mut [f32], &ThreadPool),
) {
    for pool in [1, 2, 3].map(ThreadPool::new) {
        for level in Level::available() {
            let mut got = vec![f32::NAN; want.len()];
            level.scope(|| compute(&mut got, &pool));
            for (i, (&got, &want)) in got.iter().zip(want).enumerate() {
                let close =
                    (f64::from(got) - want).abs() <= tolerance || got.is_nan() && want.is_nan();
                assert!(close, "{name}, {level:?}, {pool:?}: [{i}] is {got}, not {want}");
            }
        }
    }
}

/// For a sum of `terms` products of values in [-1, 1).
fn sum_tolerance(terms: usize) -> f64 {
    2e-6 * (1.0 + terms as f64).sqrt()
}
