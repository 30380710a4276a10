//! An output of a Winograd convolution depends only on its own window.

use ff_pool::ThreadPool;

use super::conv::axis;
use super::{Extras, Random};
use crate::{Activation, ConvFilter, Epilogue, Geometry, Level};

/// The image's size and padding, and the channels in and out. The last filter is too large to be
/// kept transformed.
const LAYERS: [([usize; 2], [usize; 2], usize, usize); 3] =
    [([22, 25], [1, 1], 16, 16), ([13, 18], [0, 2], 37, 70), ([11, 12], [1, 1], 130, 129)];

struct Layer {
    geometry: Geometry,
    outputs: usize,
    input: Vec<f32>,
    weights: Vec<f32>,
}

fn layers(random: &mut Random) -> [Layer; 3] {
    LAYERS.map(|(size, padding, channels, outputs)| {
        let [rows, columns] = size.map(|size| axis(size, 3, 1, 1, padding));
        let geometry =
            Geometry { batch: if channels < 100 { 2 } else { 1 }, rows, columns, channels };
        let input = random.values(geometry.batch * size[0] * size[1] * channels);
        Layer { geometry, outputs, input, weights: random.values(9 * channels * outputs) }
    })
}

impl Layer {
    /// Calls `change` with the row, the column and the channels of each input pixel.
    fn alter(&mut self, mut change: impl FnMut(usize, usize, &mut [f32])) {
        let Geometry { rows, columns, channels, .. } = self.geometry;
        for (index, pixel) in self.input.chunks_mut(channels).enumerate() {
            change(index / columns.input % rows.input, index % columns.input, pixel);
        }
    }

    /// For each output, the sum of its products and the Euclidean norm of those.
    fn exact(&self) -> Vec<(f64, f64)> {
        let Geometry { rows, columns, channels, .. } = self.geometry;
        let mut sums = vec![(0.0, 0.0); self.geometry.output_pixels() * self.outputs];
        for (pixel, sums) in sums.chunks_mut(self.outputs).enumerate() {
            let line = pixel / columns.output;
            for (row, weights) in self.weights.chunks(self.outputs).enumerate() {
                let tap = row / channels;
                let channel = row % channels;
                let y = rows.position(line % rows.output, tap / 3);
                let x = columns.position(pixel % columns.output, tap % 3);
                let at = || {
                    ((line / rows.output * rows.input + y) * columns.input + x) * channels + channel
                };
                let value =
                    if y < rows.input && x < columns.input { self.input[at()] } else { 0.0 };
                for ((sum, squares), &weight) in sums.iter_mut().zip(weights) {
                    let product = f64::from(value) * f64::from(weight);
                    *sum += product;
                    *squares += product * product;
                }
            }
        }
        sums.into_iter().map(|(sum, squares)| (sum, f64::sqrt(squares))).collect()
    }

    fn convolve(&self, winograd: bool, extras: Option<&Extras>, pool: &ThreadPool) -> Vec<f32> {
        let shape = [3, 3, self.geometry.channels, self.outputs];
        let scale = extras.and_then(|extras| extras.scale.as_deref());
        let filter = ConvFilter::new(&self.weights, shape, scale, pool).unwrap();
        let filter = if winograd { filter.allowing_winograd() } else { filter };
        let mut out = vec![f32::NAN; self.geometry.output_pixels() * self.outputs];
        let epilogue = extras.map_or(Epilogue::default(), |extras| extras.epilogue(&mut out));
        filter.convolve(&self.geometry, &self.input, &mut out, epilogue, pool).unwrap();
        out
    }

    /// Checks that each error is small beside the output's own products, and so that there is none
    /// if those are zero.
    fn check(&self, name: &str, extras: Option<&Extras>) {
        let exact = self.exact();
        for pool in [1, 3].map(ThreadPool::new) {
            for level in Level::available() {
                let out = level.scope(|| self.convolve(true, extras, &pool));
                for (i, (got, &(sum, norm))) in
                    out.into_iter().map(f64::from).zip(&exact).enumerate()
                {
                    let (want, slack) =
                        extras.map_or((sum, 0.0), |extras| (extras.finish(i, sum), 2e-6));
                    let is_close = norm.is_finite() && (got - want).abs() <= 1e-4 * norm + slack;
                    let is_right = is_close || got == want || got.is_nan() && want.is_nan();
                    assert!(
                        is_right,
                        "{name}, {:?}, {level:?}, {pool:?}: [{i}] is {got}, not {want}",
                        self.geometry
                    );
                }
            }
        }
    }
}

#[test]
fn windows_of_zeros_give_zero() {
    let mut random = Random(21);
    for mut layer in layers(&mut random) {
        layer.alter(|y, x, pixel| {
            pixel.iter_mut().filter(|_| (2..13).contains(&y) && x > 2).for_each(|v| *v = 0.0)
        });
        layer.check("a hole", None);
        layer.alter(|_, _, pixel| pixel.fill(if random.below(12) == 0 { 1.0 } else { 0.0 }));
        layer.check("scattered points", None);
    }
}

#[test]
fn outliers_stay_local() {
    let mut random = Random(22);
    for mut layer in layers(&mut random) {
        let outliers = [
            f32::NAN,
            f32::INFINITY,
            f32::NEG_INFINITY,
            1e38,
            -1e30,
            1e12,
            1e6,
            1e4,
            -1e3,
            300.0,
            100.0,
        ];
        let clean = layer.input.clone();
        for outliers in outliers.chunks(4) {
            layer.input.clone_from(&clean);
            outliers.iter().for_each(|&outlier| layer.input[random.below(clean.len())] = outlier);
            layer.check(&format!("{outliers:?}"), None);
        }
    }
}

#[test]
fn regions_of_other_magnitudes_stay_apart() {
    let mut random = Random(23);
    for [left, right] in [[1.0, 1e-4], [1e-21, 1e-28], [1e17, 1e36]] {
        for mut layer in layers(&mut random) {
            layer.alter(|_, x, pixel| {
                pixel.iter_mut().for_each(|value| *value *= if x < 6 { left } else { right })
            });
            layer.check(&format!("{left} beside {right}"), None);
        }
    }
}

#[test]
fn both_kinds_of_tile_get_the_epilogue_once() {
    let mut random = Random(24);
    for (activation, in_place) in [(Activation::Relu, true), (Activation::Swish, false)] {
        for mut layer in layers(&mut random) {
            layer.alter(|y, x, pixel| {
                pixel.iter_mut().filter(|_| y > 4 && x > 5).for_each(|value| *value = 0.0)
            });
            let columns = layer.outputs;
            let lens = [columns, columns, layer.geometry.output_pixels() * columns];
            let [scale, bias, residual] = lens.map(|len| Some(random.values(len)));
            layer.check(
                "an epilogue",
                Some(&Extras {
                    scale,
                    bias,
                    residual,
                    in_place,
                    activation,
                    lines: [(); 3].map(|()| vec![0.0; columns]),
                    ramp: None,
                    columns,
                }),
            );
        }
    }
}

#[test]
fn extreme_weights_count_only_where_they_are_read() {
    let mut random = Random(25);
    let mut check = |name: &str, change: &dyn Fn(&mut [f32])| {
        let [_, mut layer, _] = layers(&mut random);
        change(&mut layer.weights);
        layer.check(name, None);
    };
    for weight in [f32::NAN, f32::INFINITY, 3e38, 1e6] {
        check(&format!("a weight of {weight}"), &|weights| weights[weights.len() - 1] = weight);
    }
    check("huge weights", &|weights| weights.iter_mut().for_each(|weight| *weight *= 5e36));
    check("a shift", &|weights| {
        weights.rchunks_mut(weights.len() / 9).skip(1).for_each(|tap| tap.fill(0.0))
    });
}

#[test]
fn rectified_activations_are_not_computed_directly() {
    let mut random = Random(26);
    let pool = ThreadPool::new(1);
    for mut layer in layers(&mut random) {
        layer.alter(|_, _, pixel| {
            let gain = random.pick(&[1.0, 2.0, 3.0]);
            pixel.iter_mut().for_each(|value| *value = gain * value.max(0.0));
        });
        for level in Level::available() {
            let [fast, direct] =
                [true, false].map(|winograd| level.scope(|| layer.convolve(winograd, None, &pool)));
            let pixels = fast.chunks(layer.outputs).zip(direct.chunks(layer.outputs));
            let same = pixels.filter(|(fast, direct)| fast == direct).count();
            assert!(
                same * 50 <= layer.geometry.output_pixels(),
                "{:?}, {level:?}: {same} pixels",
                layer.geometry
            );
        }
    }
}
