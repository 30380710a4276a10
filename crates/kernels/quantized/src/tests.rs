use ff_framework::testing::{OpTester, TestOp, assert_close, scalar, tensor, vector};
use ff_framework::{AttrValue, OpDef};
use ff_tensor::DType::{self, F32, QI8, QI32, QU8};
use ff_tensor::{Code, Tensor};

type Settings<'a> = &'a [(&'static str, AttrValue)];

struct Lab(OpTester);

impl Lab {
    fn new() -> Lab {
        let others = [
            ff_kernels_array::KERNELS,
            ff_kernels_image::KERNELS,
            ff_kernels_math::KERNELS,
            ff_kernels_nn::KERNELS,
        ];
        Lab(OpTester::new(&[crate::KERNELS, &others.concat()].concat()))
    }

    fn cast(&self, x: &Tensor, dtype: DType) -> Tensor {
        let plain = x.clone().bitcast(x.dtype().storage(), x.shape()).unwrap();
        self.0
            .op("Cast")
            .attr("DstT", dtype.storage())
            .run([plain])
            .unwrap()
            .bitcast(dtype, x.shape())
            .unwrap()
    }

    fn levels(&self, dtype: DType, shape: &[usize], levels: &[i32]) -> Tensor {
        self.cast(&tensor(shape, levels), dtype)
    }

    /// The Uniform ops are given levels from -100 to 100.
    fn op(&self, name: &str, settings: Settings) -> TestOp<'_> {
        let bounds =
            OpDef::named(name).unwrap().attrs.iter().filter(|attr| attr.name.ends_with("_val"));
        let op = bounds.fold(self.0.op(name), |op, attr| {
            op.attr(attr.name, if attr.name.ends_with("min_val") { -100 } else { 100 })
        });
        settings.iter().fold(op, |op, (name, value)| op.attr(name, value.clone()))
    }

    /// `want` is the elements of all outputs.
    #[track_caller]
    fn check(&self, name: &str, inputs: &[Tensor], settings: Settings, want: &[f32]) {
        let outputs = self.op(name, settings).run_all(inputs).unwrap();
        let values: Vec<f32> = outputs
            .iter()
            .flat_map(|output| self.cast(output, F32).data::<f32>().unwrap().to_vec())
            .collect();
        assert_close(&vector(values), &vector(want), 1e-5);
    }

    /// `want` is what the 32-bit levels of the first output stand for.
    #[track_caller]
    fn check_values(&self, name: &str, inputs: &[Tensor], settings: Settings, want: &[f32]) {
        let outputs = self.op(name, settings).run_all(inputs).unwrap();
        let step = outputs[2].item::<f32>().unwrap() / i32::MAX as f32;
        let values: Vec<_> =
            outputs[0].data::<i32>().unwrap().iter().map(|&level| level as f32 * step).collect();
        assert_close(&vector(values), &vector(want), 1e-2);
    }
}

fn with(tensors: &[&Tensor], scalars: &[f32]) -> Vec<Tensor> {
    tensors.iter().copied().cloned().chain(scalars.iter().copied().map(scalar)).collect()
}

#[test]
fn conversions() {
    let lab = Lab::new();
    let x = vector([-9f32, -1.0, 0.4, 2.5, 300.0]);
    let scheme = |mode: &str, dtype: DType| [("mode", mode.into()), ("T", dtype.into())];
    let cases = [
        ("MIN_COMBINED", QU8, [-5.0, 250.0], [0, 4, 5, 8, 255], [-5.0, -1.0, 0.0, 3.0, 250.0]),
        (
            "MIN_COMBINED",
            QI8,
            [-5.0, 250.0],
            [-128, -124, -123, -121, 127],
            [-5.0, -1.0, 0.0, 2.0, 250.0],
        ),
        ("MIN_FIRST", QU8, [-5.25, 249.75], [0, 4, 5, 8, 255], [-5.0, -1.0, 0.0, 3.0, 250.0]),
        ("SCALED", QI8, [-64.0, 63.5], [-18, -2, 1, 5, 127], [-9.0, -1.0, 0.5, 2.5, 63.5]),
    ];
    for (mode, dtype, range, levels, values) in cases {
        lab.check(
            "QuantizeV2",
            &with(&[&x], &range),
            &scheme(mode, dtype),
            &[&levels.map(|level| level as f32)[..], &range].concat(),
        );
        lab.check(
            "Dequantize",
            &with(&[&lab.levels(dtype, &[5], &levels)], &range),
            &scheme(mode, dtype),
            &values,
        );
    }
    let by_columns =
        [tensor([2, 2], [1f32, 1.0, 3.0, 3.0]), vector([0f32, 0.0]), vector([255f32, 51.0])];
    lab.check(
        "QuantizeV2",
        &by_columns,
        &[("T", QU8.into()), ("axis", 1.into())],
        &[1.0, 5.0, 3.0, 15.0, 0.0, 0.0, 255.0, 51.0],
    );

    let wide = lab.levels(QI32, &[1, 1, 1, 3], &[-1 << 23, 0, 1 << 25]);
    let to_bytes = [("out_type", QU8.into())];
    lab.check("RequantizationRange", &with(&[&wide], &[-256.0, 256.0]), &[], &[-1.0, 4.0]);
    lab.check(
        "QuantizeDownAndShrinkRange",
        &with(&[&wide], &[-256.0, 256.0]),
        &to_bytes,
        &[0.0, 51.0, 255.0, -1.0, 4.0],
    );
    lab.check(
        "Requantize",
        &with(&[&wide], &[-256.0, 256.0, -5.0, 250.0]),
        &to_bytes,
        &[4.0, 5.0, 9.0, -5.0, 250.0],
    );
    let channels = [&wide, &vector([-512f32, -1.0, -1.0]), &vector([1f32, 1.0, 256.0])];
    lab.check(
        "RequantizationRangePerChannel",
        &with(&channels, &[]),
        &[("clip_value_max", 3f32.into())],
        &[-3.0, 3.0],
    );
    lab.check(
        "RequantizePerChannel",
        &with(&channels, &[-127.0, 1.0]),
        &[("out_type", QI8.into())],
        &[-2.0, 0.0, 4.0, -127.0, 1.0],
    );
}

#[test]
fn simulated_quantisation() {
    let lab = Lab::new();
    let x = tensor([2, 2], [-3f32, 0.5, 1.4, 5.0]);
    let gradient = tensor([2, 2], [1f32, 2.0, 3.0, 4.0]);
    let two_bits = [("num_bits", 2.into()), ("min", (-1.2f32).into()), ("max", 1.8f32.into())];
    let mins = vector([-1.2f32, 0.0]);
    let maxes = vector([1.8f32, 0.0]);
    lab.check("FakeQuantWithMinMaxArgs", &with(&[&x], &[]), &two_bits, &[-1.0, 1.0, 1.0, 2.0]);
    lab.check(
        "FakeQuantWithMinMaxVars",
        &with(&[&x], &[-1.2, 1.8]),
        &two_bits[..1],
        &[-1.0, 1.0, 1.0, 2.0],
    );
    lab.check(
        "FakeQuantWithMinMaxVarsPerChannel",
        &with(&[&x, &mins, &maxes], &[]),
        &two_bits[..1],
        &[-1.0, 0.0, 1.0, 0.0],
    );
    lab.check(
        "FakeQuantWithMinMaxArgsGradient",
        &with(&[&gradient, &x], &[]),
        &two_bits,
        &[0.0, 2.0, 3.0, 0.0],
    );
    let scalars = with(&[&gradient, &x], &[-1.2, 1.8]);
    let vectors = with(&[&gradient, &x, &mins, &maxes], &[]);
    lab.check(
        "FakeQuantWithMinMaxVarsGradient",
        &scalars,
        &two_bits[..1],
        &[0.0, 2.0, 3.0, 0.0, 1.0, 4.0],
    );
    lab.check(
        "FakeQuantWithMinMaxVarsPerChannelGradient",
        &vectors,
        &two_bits[..1],
        &[0.0, 2.0, 3.0, 4.0, 1.0, 0.0, 0.0, 0.0],
    );
    lab.check("QuantizeAndDequantizeV4Grad", &scalars, &[], &[0.0, 2.0, 3.0, 0.0, 0.0, 0.0]);

    let given =
        [("num_bits", 2.into()), ("range_given", true.into()), ("round_mode", "HALF_UP".into())];
    let inputs = with(&[&x], &[-2.0, 0.5]);
    let fixed = [("input_min", (-2f32).into()), ("input_max", 0.5f32.into())];
    lab.check(
        "QuantizeAndDequantize",
        &inputs[..1],
        &[&given[..2], &fixed].concat(),
        &[-2.0, 0.0, 1.0, 1.0],
    );
    lab.check("QuantizeAndDequantizeV2", &inputs, &given, &[-2.0, 1.0, 1.0, 1.0]);
    lab.check(
        "QuantizeAndDequantizeV3",
        &[inputs.clone(), vec![scalar(2)]].concat(),
        &[],
        &[-2.0, 0.0, 1.0, 1.0],
    );
    lab.check(
        "QuantizeAndDequantizeV4",
        &inputs,
        &[("num_bits", 2.into()), ("axis", 0.into())],
        &[-3.0, 0.0, 0.0, 5.0],
    );
}

#[test]
fn layers() {
    // The levels stand for -2, 1, 2 and 9.
    let lab = Lab::new();
    let range = [-5.0, 250.0];
    let bytes = |shape: &[usize]| lab.levels(QU8, shape, &[3, 6, 7, 14][..shape.iter().product()]);
    let matrix = bytes(&[2, 2]);
    let image = bytes(&[1, 2, 2, 1]);
    let row = bytes(&[2]);
    let pair = |a, b| with(&[a, b], &[range, range].concat());
    let to_wide = [("out_type", QI32.into())];
    let window =
        [("strides", [1; 4].into()), ("padding", "SAME".into()), ("ksize", [1, 2, 2, 1].into())];
    lab.check_values("QuantizedAdd", &pair(&matrix, &row), &[], &[-4.0, 2.0, 0.0, 10.0]);
    lab.check_values("QuantizedBiasAdd", &pair(&matrix, &row), &to_wide, &[-4.0, 2.0, 0.0, 10.0]);
    lab.check_values("QuantizedMul", &pair(&matrix, &row), &[], &[4.0, 1.0, -4.0, 9.0]);
    lab.check_values(
        "QuantizedMatMul",
        &pair(&matrix, &matrix),
        &[("transpose_b", true.into())],
        &[5.0, 5.0, 5.0, 85.0],
    );
    lab.check_values(
        "QuantizedConv2D",
        &pair(&image, &bytes(&[1, 2, 1, 1])),
        &window[..2],
        &[5.0, -2.0, 5.0, -18.0],
    );
    let statistics = [3, 9, 6, 8].map(|level| with(&[&lab.levels(QU8, &[1], &[level])], &range));
    let settings = [
        to_wide[0].clone(),
        ("variance_epsilon", 0f32.into()),
        ("scale_after_normalization", true.into()),
    ];
    let inputs = [with(&[&image], &range), statistics.concat()].concat();
    lab.check_values(
        "QuantizedBatchNormWithGlobalNormalization",
        &inputs,
        &settings,
        &[1.0, 5.5, 7.0, 17.5],
    );

    let one = with(&[&image], &range);
    lab.check("QuantizedRelu", &one, &[], &[5.0, 6.0, 7.0, 14.0, -5.0, 250.0]);
    lab.check("QuantizedRelu6", &one, &[], &[5.0, 6.0, 7.0, 11.0, -5.0, 250.0]);
    lab.check("QuantizedMaxPool", &one, &window, &[14.0, 14.0, 14.0, 14.0, -5.0, 250.0]);
    lab.check("QuantizedAvgPool", &one, &window, &[7.0, 10.0, 10.0, 14.0, -5.0, 250.0]);
    lab.check(
        "QuantizedInstanceNorm",
        &one,
        &[],
        &[0.0, 69.0, 92.0, 255.0, -4.5 / 16.25f32.sqrt(), 6.5 / 16.25f32.sqrt()],
    );
    lab.check(
        "QuantizedReshape",
        &with(&[&image, &vector([-1])], &range),
        &[],
        &[3.0, 6.0, 7.0, 14.0, -5.0, 250.0],
    );
    lab.check(
        "QuantizedResizeBilinear",
        &with(&[&image, &vector([4, 1])], &range),
        &[],
        &[3.0, 5.0, 7.0, 7.0, -5.0, 250.0],
    );
    let parts = with(&[&scalar(0), &row, &row], &[0.0, 0.0, 255.0, 85.0]);
    lab.check("QuantizedConcat", &parts, &[("N", 2.into())], &[3.0, 6.0, 1.0, 2.0, 0.0, 255.0]);
}

fn affine(scale: f32, zero: i32) -> Vec<Tensor> {
    vec![scalar(scale), scalar(zero)]
}

#[test]
fn uniform_levels_may_be_unsigned() {
    let lab = Lab::new();
    let to = |dtype: DType| {
        let bounds = [("quantization_min_val", 0.into()), ("quantization_max_val", 255.into())];
        [&bounds[..], &[("Tout", dtype.into())]].concat()
    };
    let floats = [vec![vector([-99f32, 36.0, 99.0])], affine(0.5, 128)].concat();
    lab.check("UniformQuantize", &floats, &to(QU8), &[0.0, 200.0, 255.0]);
    let levels = [vec![lab.levels(QU8, &[2], &[0, 200])], affine(0.5, 128)].concat();
    lab.check("UniformDequantize", &levels, &to(F32), &[-64.0, 36.0]);
}

#[test]
fn uniform_elementwise() {
    let lab = Lab::new();
    let by_columns = vec![vector([0.5f32, 2.0]), vector([1, -1])];
    let floats = vec![tensor([2, 2], [0.25f32, 4.0, -99.0, -1.0])];
    let wide = vec![lab.levels(QI32, &[2, 2], &[2, 1, -100, -1])];
    let to = |dtype: DType, axis: &'static str| [("Tout", dtype.into()), (axis, 1.into())];
    lab.check(
        "UniformQuantize",
        &[floats, by_columns.clone()].concat(),
        &to(QI8, "quantization_axis"),
        &[2.0, 1.0, -100.0, -1.0],
    );
    let inputs = [wide.clone(), by_columns.clone(), affine(0.25, 3)].concat();
    lab.check(
        "UniformDequantize",
        &inputs[..3],
        &to(F32, "quantization_axis"),
        &[0.5, 4.0, -50.5, 0.0],
    );
    lab.check(
        "UniformRequantize",
        &inputs,
        &to(QI8, "input_quantization_axis"),
        &[5.0, 19.0, -100.0, 3.0],
    );
    let inputs = [
        wide.clone(),
        vec![lab.levels(QI32, &[2], &[3, 0])],
        affine(1.0, 0),
        by_columns,
        affine(1.0, 10),
    ]
    .concat();
    lab.check(
        "UniformQuantizedAdd",
        &inputs,
        &[("rhs_quantization_axis", 0.into())],
        &[13.0, 13.0, -89.0, 11.0],
    );
    let ends = [-3, 1].map(|level| lab.levels(QI32, &[], &[level]));
    lab.check(
        "UniformQuantizedClipByValue",
        &[wide, ends.into(), affine(1.0, 0)].concat(),
        &[],
        &[1.0, 1.0, -3.0, -1.0],
    );
}

/// A kind of product, the shapes of its factors, its attributes and its result.
type Product<'a> = (&'a str, &'a [usize], &'a [usize], Settings<'a>, &'a [f32]);

#[test]
fn uniform_products() {
    let lab = Lab::new();
    // Each field of the message in turn: the batch, features and space of the input, the filter and
    // the output.
    let channels_last = "\x10\x02\x1a\x01\x01\x20\x01\x28\x02\x30\x00\x40\x02\x48\x01";
    let valid = || ("padding", "VALID".into());
    let dilated = [
        ("padding", "EXPLICIT".into()),
        ("explicit_padding", [1, 0].into()),
        ("lhs_dilation", [2].into()),
        ("window_strides", [2].into()),
    ];
    let cases: [Product; 6] = [
        ("Dot", &[2, 2], &[2, 1], &[], &[-1.0, -1.0]),
        (
            "Convolution",
            &[1, 1, 4],
            &[1, 1, 2],
            &[("padding", "SAME".into()), ("rhs_dilation", [2].into())],
            &[-2.0, -2.0, -2.0, 3.0],
        ),
        ("Convolution", &[1, 1, 4], &[1, 1, 2], &dilated, &[-1.0, -2.0, -3.0, -4.0]),
        (
            "Convolution",
            &[1, 2, 2],
            &[2, 1, 1],
            &[valid(), ("feature_group_count", 2.into())],
            &[1.0, 2.0, -3.0, -4.0],
        ),
        (
            "Convolution",
            &[2, 1, 2],
            &[2, 1, 1],
            &[valid(), ("batch_group_count", 2.into())],
            &[1.0, 2.0, -3.0, -4.0],
        ),
        (
            "Convolution",
            &[1, 4, 1],
            &[1, 1, 2],
            &[valid(), ("dimension_numbers", channels_last.into())],
            &[1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 4.0, -4.0],
        ),
    ];
    for (kind, left, right, settings, want) in cases {
        // They stand for 1 to 4, and for 1 and -1.
        let x = lab.levels(QI8, left, &[5, 7, 9, 11]);
        let filter = lab.levels(QI8, right, &[3, 1]);
        let inputs =
            [vec![x, filter.clone()], affine(0.5, 3), affine(1.0, 2), affine(1.0, 0)].concat();
        lab.check(
            &format!("UniformQuantized{kind}"),
            &inputs,
            &[settings, &[("Tout", QI32.into())]].concat(),
            want,
        );
        let inputs = [vec![tensor(left, [1f32, 2.0, 3.0, 4.0]), filter], affine(1.0, 2)].concat();
        let hybrid = lab
            .op(&format!("UniformQuantized{kind}Hybrid"), settings)
            .attr("Tout", F32)
            .run(inputs)
            .unwrap();
        assert_close(&hybrid.reshape(&[want.len()]).unwrap(), &vector(want), 0.02);
    }
}

#[test]
fn refusals() {
    let lab = Lab::new();
    let x = vector([1f32, 2.0]);
    let bytes = lab.levels(QU8, &[1, 2], &[1, 2]);
    let cube = lab.levels(QI8, &[1, 1, 2], &[1, 2]);
    let convolution = [with(&[&lab.cast(&cube, F32), &cube], &[]), affine(1.0, 0)].concat();
    let hybrid = |extra: (&'static str, AttrValue)| {
        [("Tout", F32.into()), ("padding", "SAME".into()), extra]
    };
    let cases: [(_, _, Settings); 10] = [
        ("QuantizeV2", with(&[&x], &[1.0, 0.0]), &[("T", QU8.into())]),
        ("Dequantize", with(&[&bytes], &[0.0, 1.0]), &[("axis", 2.into())]),
        ("FakeQuantWithMinMaxVars", with(&[&x], &[0.0, 1.0]), &[("num_bits", 17.into())]),
        ("FakeQuantWithMinMaxVarsPerChannel", with(&[&x], &[0.0, 1.0]), &[]),
        ("QuantizedRelu", with(&[&bytes, &x], &[1.0]), &[]),
        ("QuantizedMatMul", with(&[&bytes, &bytes], &[0.0, 1.0, 0.0, 1.0]), &[]),
        ("UniformQuantize", [vec![x.clone()], affine(0.0, 0)].concat(), &[("Tout", QI8.into())]),
        (
            "UniformQuantizedConvolutionHybrid",
            convolution.clone(),
            &hybrid(("feature_group_count", 2.into())),
        ),
        (
            "UniformQuantizedConvolutionHybrid",
            convolution.clone(),
            &hybrid(("dimension_numbers", "\x08\x07".into())),
        ),
        (
            "UniformQuantizedConvolutionHybrid",
            convolution,
            &hybrid(("window_strides", [1, 1].into())),
        ),
    ];
    for (op, inputs, settings) in cases {
        assert_eq!(
            lab.op(op, settings).run(inputs).unwrap_err().code(),
            Code::InvalidArgument,
            "{op}"
        );
    }
}
