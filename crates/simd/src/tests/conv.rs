use super::{Extras, Random, check_everywhere, sum_tolerance};
use crate::{Arithmetic, Axis, ConvFilter, DepthwiseFilter, FilterShape, Geometry, Pooling};

pub fn axis(
    input: usize,
    kernel: usize,
    stride: usize,
    dilation: usize,
    [pad_before, pad_after]: [usize; 2],
) -> Axis {
    let output =
        (input + pad_before + pad_after).saturating_sub((kernel - 1) * dilation).div_ceil(stride);
    Axis { input, output, kernel, stride, dilation, pad_before }
}

fn random_geometry(random: &mut Random, channels: usize) -> Geometry {
    let [rows, columns] = [8, 24].map(|longest| {
        let kernel = random.pick(&[1, 2, 3, 3, 5, 7]);
        let stride = random.pick(&[1, 1, 2, 2, 3]);
        let padding = [(); 2].map(|()| random.pick(&[0, 0, 1, 2, 8]));
        axis(random.below(longest), kernel, stride, random.pick(&[1, 1, 1, 2]), padding)
    });
    Geometry { batch: 1 + random.below(2), rows, columns, channels }
}

fn square(size: usize, kernel: usize, stride: usize, channels: usize) -> Geometry {
    let side = axis(size, kernel, stride, 1, [kernel / 2; 2]);
    Geometry { batch: 1, rows: side, columns: side, channels }
}

/// A random layer, and what it gives.
struct Case {
    geometry: Geometry,
    shape: FilterShape,
    input: Vec<f32>,
    weights: Vec<f32>,
    extras: Extras,
    want: Vec<f64>,
}

impl Case {
    fn new(random: &mut Random, geometry: Geometry, groups: usize, outputs: usize) -> Case {
        let Geometry { batch, rows, columns, channels } = geometry;
        let shape = [rows.kernel, columns.kernel, channels / groups, outputs];
        let input = random.values(batch * rows.input * columns.input * channels);
        let weights = random.values(shape.iter().product());
        let extras = Extras::new(random, geometry.output_pixels(), outputs);
        let output = |index: usize| {
            let pixel = index / outputs;
            let out = index % outputs;
            let line = pixel / columns.output;
            let mut sum = 0.0;
            for tap in 0..rows.kernel * columns.kernel {
                let at = |axis: Axis, output: usize, tap: usize| {
                    (output * axis.stride + tap * axis.dilation)
                        .checked_sub(axis.pad_before)
                        .filter(|&i| i < axis.input)
                };
                let y = at(rows, line % rows.output, tap / columns.kernel);
                let Some((y, x)) = y.zip(at(columns, pixel % columns.output, tap % columns.kernel))
                else {
                    continue;
                };
                let source = ((line / rows.output * rows.input + y) * columns.input + x) * channels;
                let source = source + out / (outputs / groups) * shape[2];
                for i in 0..shape[2] {
                    sum += f64::from(input[source + i])
                        * f64::from(weights[(tap * shape[2] + i) * outputs + out]);
                }
            }
            extras.finish(index, sum)
        };
        let want = (0..geometry.output_pixels() * outputs).map(output).collect();
        Case { geometry, shape, input, weights, extras, want }
    }

    fn check(&self, compute: impl Fn(&mut [f32], &ff_pool::ThreadPool)) {
        let name = format!("{:?} {:?}", self.geometry, self.shape);
        check_everywhere(
            &name,
            &self.want,
            sum_tolerance(self.shape[..3].iter().product()),
            compute,
        );
    }
}

#[test]
fn convolutions() {
    let mut random = Random(5);
    let mut layers = vec![
        (square(64, 7, 2, 3), 1, 64),
        (square(7, 3, 1, 200), 1, 256),
        (square(5, 3, 1, 500), 1, 70),
        (square(30, 1, 1, 48), 2, 24),
        (square(30, 1, 2, 40), 1, 96),
        (square(40, 5, 1, 8), 1, 1),
        (Geometry { columns: axis(130, 39, 1, 1, [19; 2]), ..square(5, 3, 1, 8) }, 1, 8),
        (Geometry { columns: axis(900, 64, 2, 1, [0; 2]), ..square(1, 1, 1, 1) }, 1, 1),
        (Geometry { rows: axis(50, 32, 1, 1, [15, 16]), batch: 3, ..square(9, 1, 1, 1) }, 1, 51),
    ];
    for _ in 0..200 {
        let (groups, inputs) =
            random.pick(&[(1, 0), (1, 1), (1, 3), (1, 8), (1, 33), (2, 33), (3, 1), (3, 4)]);
        layers.push((
            random_geometry(&mut random, groups * inputs),
            groups,
            groups * random.pick(&[1, 2, 16, 24, 70]),
        ));
    }
    for (geometry, groups, outputs) in layers {
        let case = Case::new(&mut random, geometry, groups, outputs);
        case.check(|out, pool| {
            let filter =
                ConvFilter::new(&case.weights, case.shape, case.extras.scale.as_deref(), pool)
                    .unwrap();
            let epilogue = case.extras.epilogue(out);
            filter.convolve(&geometry, &case.input, out, epilogue, pool).unwrap();
        });
    }
}

#[test]
fn pixels_abreast_do_not_share_an_infinity() {
    let geometry = Geometry { columns: axis(256, 31, 1, 1, [15; 2]), ..square(1, 1, 1, 2) };
    let mut input = vec![1.0; 512];
    input[200] = f32::INFINITY;
    let want: Vec<_> = (0..256usize).map(|x| f64::from(u8::from(x.abs_diff(100) <= 15))).collect();
    check_everywhere("an infinity", &want, 0.0, |out, pool| {
        let filter = ConvFilter::new(&[1.0; 62], [1, 31, 2, 1], None, pool).unwrap();
        filter.convolve(&geometry, &input, out, Default::default(), pool).unwrap();
        out.iter_mut().for_each(|value| *value = f32::from(!value.is_finite()));
    });
}

#[test]
fn poolings() {
    let mut random = Random(13);
    for _ in 0..100 {
        let channels = random.pick(&[1, 10, 16, 28, 100]);
        let mut geometry = random_geometry(&mut random, channels);
        [geometry.rows.dilation, geometry.columns.dilation] = [1; 2];
        let Geometry { batch, rows, columns, .. } = geometry;
        let input = random.values(batch * rows.input * columns.input * channels);
        let pooling = random.pick(&[Pooling::Max, Pooling::MaxWithZeros, Pooling::Mean]);
        let output = |index: usize| {
            let [line, x] = [index / channels / columns.output, index / channels % columns.output];
            let tap = |tap: usize| {
                let y = rows.position(line % rows.output, tap / columns.kernel);
                let x = columns.position(x, tap % columns.kernel);
                let pixel = || (line / rows.output * rows.input + y) * columns.input + x;
                (y < rows.input && x < columns.input)
                    .then(|| f64::from(input[pixel() * channels + index % channels]))
                    .or((pooling == Pooling::MaxWithZeros).then_some(0.0))
            };
            let taps: Vec<_> = (0..rows.kernel * columns.kernel).filter_map(tap).collect();
            match pooling {
                Pooling::Mean => taps.iter().sum::<f64>() / taps.len() as f64,
                _ => taps.into_iter().fold(-9.0, f64::max),
            }
        };
        let want: Vec<_> = (0..geometry.output_pixels() * channels).map(output).collect();
        if !want.is_empty() {
            check_everywhere(&format!("{pooling:?} {geometry:?}"), &want, 1e-6, |out, pool| {
                pooling.run(&geometry, &input, out, pool);
                out.iter_mut().for_each(|value| *value = value.clamp(-9.0, 9.0));
            });
        }
    }
}

#[test]
fn winograd_convolutions_round_little_more_than_direct_ones() {
    let mut random = Random(11);
    // The image's size and padding, and the channels in and out.
    let layers = [
        ([28, 28], [1, 1], 32, 32),
        ([9, 31], [0, 0], 37, 70),
        ([14, 14], [1, 1], 200, 136),
        ([7, 7], [1, 1], 300, 260),
        ([33, 30], [2, 0], 130, 129),
        ([16, 5], [7, 3], 70, 17),
    ];
    for (size, padding, channels, outputs) in layers {
        let [rows, columns] = size.map(|size| axis(size, 3, 1, 1, padding));
        let geometry = Geometry { batch: 1 + random.below(2), rows, columns, channels };
        let case = Case::new(&mut random, geometry, 1, outputs);
        check_everywhere(
            &format!("{geometry:?}"),
            &case.want,
            2.0 * sum_tolerance(9 * channels),
            |out, pool| {
                let mut direct = out.to_vec();
                let filter =
                    ConvFilter::new(&case.weights, case.shape, case.extras.scale.as_deref(), pool)
                        .unwrap();
                let epilogue = case.extras.epilogue(&mut direct);
                filter.convolve(&geometry, &case.input, &mut direct, epilogue, pool).unwrap();
                let epilogue = case.extras.epilogue(out);
                filter
                    .allowing_winograd()
                    .convolve(&geometry, &case.input, out, epilogue, pool)
                    .unwrap();
                assert_ne!(out, direct, "the two algorithms round differently");
            },
        );
    }
}

#[test]
fn narrow_convolutions_keep_three_digits() {
    let mut random = Random(12);
    let layers = [
        (square(30, 7, 2, 3), 1, 64),
        (square(14, 3, 1, 64), 1, 70),
        (square(29, 3, 1, 33), 1, 24),
        (square(7, 3, 1, 200), 1, 130),
        (square(12, 1, 2, 41), 1, 96),
        (square(9, 5, 1, 10), 2, 50),
    ];
    for (geometry, groups, outputs) in layers {
        let case = Case::new(&mut random, geometry, groups, outputs);
        let size = (case.shape[..3].iter().product::<usize>() as f64).sqrt() / 3.0;
        for arithmetic in [Arithmetic::Int16, Arithmetic::Bfloat16] {
            let name = format!("{arithmetic:?} {geometry:?}");
            check_everywhere(&name, &case.want, 0.02 * size, |out, pool| {
                let scale = case.extras.scale.as_deref();
                let filter = ConvFilter::new(&case.weights, case.shape, scale, pool).unwrap();
                let filter = filter.allowing_winograd().allowing(arithmetic);
                let epilogue = case.extras.epilogue(out);
                filter.convolve(&geometry, &case.input, out, epilogue, pool).unwrap();
            });
        }
    }
}

#[test]
fn depthwise_convolutions() {
    let mut random = Random(6);
    let mut layers = [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1)]
        .map(|(kernel, stride)| (square(45, kernel, stride, 56), 1))
        .to_vec();
    for _ in 0..300 {
        let channels = random.pick(&[1, 3, 16, 37]);
        layers.push((random_geometry(&mut random, channels), random.pick(&[1, 1, 2, 5])));
    }
    for (geometry, multiplier) in layers {
        let channels = geometry.channels;
        let case = Case::new(&mut random, geometry, channels, channels * multiplier);
        let shape = [case.shape[0], case.shape[1], channels, multiplier];
        case.check(|out, pool| {
            let filter =
                DepthwiseFilter::new(&case.weights, shape, case.extras.scale.as_deref()).unwrap();
            let epilogue = case.extras.epilogue(out);
            filter.convolve(&geometry, &case.input, out, epilogue, pool).unwrap();
        });
    }
}

#[test]
#[should_panic(expected = "bad window")]
fn a_filter_gradient_refuses_a_window_whose_reach_overflows() {
    let rows = axis(4, 1, 1, 1, [0, 0]);
    let columns = Axis { kernel: 4, dilation: 6_148_914_691_236_517_206, output: 2, ..rows };
    let geometry = Geometry { batch: 1, rows, columns, channels: 1 };
    let pool = ff_pool::ThreadPool::new(1);
    _ = crate::add_filter_gradient(
        &geometry,
        1,
        0..4,
        [&[0.0; 16], &[0.0; 8]],
        &mut [0.0; 4],
        &pool,
    );
}
