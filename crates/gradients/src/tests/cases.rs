//! The points at which gradients are checked.

mod vision;

use std::cell::Cell;

use ff_framework::testing::{bools, scalar, tensor, vector};
use ff_framework::{AttrValue, Attrs};
use ff_tensor::{DType, PartialShape, Tensor};

use super::differences::{Case, random};

#[derive(Default)]
struct Table(Vec<Case>);

impl Table {
    fn with(
        &mut self,
        ops: &'static str,
        inputs: &[Tensor],
        attrs: &[(&'static str, AttrValue)],
    ) -> &mut [Case] {
        let attrs: Attrs =
            attrs.iter().map(|(name, value)| ((*name).into(), value.clone())).collect();
        let case = |op| Case {
            op,
            inputs: inputs.to_vec(),
            attrs: attrs.clone(),
            fixed: &[],
            outputs: usize::MAX,
        };
        let first = self.0.len();
        self.0.extend(ops.split_whitespace().map(case));
        &mut self.0[first..]
    }

    fn add(&mut self, ops: &'static str, inputs: &[Tensor]) -> &mut [Case] {
        self.with(ops, inputs, &[])
    }
}

fn draw(dtype: DType, shape: &[usize], range: (f64, f64)) -> Tensor {
    thread_local!(static SEED: Cell<u64> = const { Cell::new(100) });
    random(dtype, shape, range, SEED.replace(SEED.get() + 1))
}

fn real(shape: &[usize]) -> Tensor {
    draw(DType::F64, shape, (-0.9, 0.9))
}

fn positive(shape: &[usize]) -> Tensor {
    draw(DType::F64, shape, (1.2, 2.5))
}

fn single(shape: &[usize]) -> Tensor {
    draw(DType::F32, shape, (-1.0, 1.0))
}

fn complex(shape: &[usize]) -> Tensor {
    draw(DType::C128, shape, (0.2, 0.9))
}

fn ints<const N: usize>(values: [i32; N]) -> Tensor {
    vector(values)
}

pub fn all() -> Vec<Case> {
    let mut table = Table::default();
    [unary, binary, reductions, arrays, indexing, layers, images, matrices, transforms]
        .iter()
        .for_each(|part| part(&mut table));
    vision::add(&mut table);
    table.0
}

fn unary(t: &mut Table) {
    let analytic = "Neg Square Inv Reciprocal Tanh Sigmoid Exp Expm1 Log1p Sin Cos Tan Sinh Cosh \
                    Asin Acos Atan Asinh Atanh";
    t.add(analytic, &[real(&[5])]);
    t.add(analytic, &[complex(&[3])]);
    t.add("Sqrt Rsqrt Log Acosh Conj", &[complex(&[3])]);
    t.add(
        "Sign Abs Erf Erfc Erfinv Dawsn FresnelCos FresnelSin Relu Elu Selu Softplus Softsign",
        &[real(&[6])],
    );
    t.add("BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1", &[vector([-1.5, 0.0, 0.7])]);
    t.add("Sqrt Rsqrt Log Acosh Lgamma Digamma Expint", &[positive(&[3])]);
    t.add(
        "Spence BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1",
        &[vector([0.5, 1.0, 3.0])],
    );
    t.add("Ndtri", &[vector([0.2, 0.7])]);
    t.add("Relu6", &[vector([-1.0, 2.0, 7.0])]);
    t.with("LeakyRelu", &[real(&[6])], &[("alpha", 0.3.into())]);
    t.with("Real Imag Angle ComplexAbs", &[complex(&[3])], &[("Tout", DType::F64.into())]);
    t.with("Cast", &[real(&[3])], &[("DstT", DType::F32.into())]);
    t.with("Cast", &[real(&[3])], &[("DstT", DType::C128.into())]);
    let of_results = "SqrtGrad RsqrtGrad InvGrad ReciprocalGrad TanhGrad SigmoidGrad";
    t.add(of_results, &[positive(&[4]), real(&[4])]);
    t.add(of_results, &[complex(&[2]), complex(&[2])]);
    t.add(
        "LeakyReluGrad Relu6Grad ReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad",
        &[real(&[6]), real(&[6])],
    );
}

fn matrices(t: &mut Table) {
    for dtype in [DType::F64, DType::C128] {
        let any = |shape: &[usize]| draw(dtype, shape, (-1.0, 1.0));
        let large = |shape: &[usize]| draw(dtype, shape, (1.0, 2.0));
        t.add("MatrixDeterminant", &[any(&[2, 2, 2])]);
        for (is_adjoint, is_lower) in [(false, true), (true, false)] {
            let flags = [("adjoint", is_adjoint.into()), ("lower", is_lower.into())];
            t.with("MatrixInverse", &[any(&[2, 2])], &flags[..1]);
            t.with("MatrixSolve", &[any(&[2, 2]), any(&[2, 1])], &flags[..1]);
            t.with("MatrixTriangularSolve", &[large(&[2, 2]), any(&[2, 2, 1])], &flags);
            t.with(
                "BandedTriangularSolve",
                &[large(&[1 + usize::from(is_lower), 3]), any(&[2, 3, 1])],
                &flags,
            );
        }
        for [rows, columns] in [[3, 2], [2, 3]] {
            t.add("MatrixSolveLs", &[any(&[rows, columns]), any(&[rows, 2]), scalar(0.3)])[0]
                .fixed = &[2];
            t.add("Qr", &[any(&[rows, columns])]);
        }
        t.with("SelfAdjointEigV2", &[any(&[3, 3])], &[("compute_v", false.into())])[0].outputs = 1;
        t.add("TridiagonalMatMul", &[any(&[1, 3]), any(&[1, 3]), any(&[1, 3]), any(&[3, 2])]);
        t.add("TridiagonalSolve", &[any(&[3, 3]), any(&[3, 2])]);
    }
    t.add("LogMatrixDeterminant", &[real(&[2, 2, 2])]);
    t.add("MatrixSquareRoot", &[tensor([1, 2, 2], [3.0, 0.5, -1.0, 2.0])]);
    t.add("MatrixSquareRoot", &[complex(&[2, 2])]);
    t.with("SparseMatMul", &[single(&[3, 2]), single(&[3, 1])], &[("transpose_a", true.into())]);
    t.add("QuantizeAndDequantizeV4Grad", &[real(&[4]), real(&[4]), scalar(-0.5), scalar(0.5)])[0]
        .fixed = &[1, 2, 3];
}

fn transforms(t: &mut Table) {
    t.add("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", &[complex(&[2, 2, 3])]);
    let real_ops = [
        ("RFFT", "IRFFT", ints([4])),
        ("RFFT2D", "IRFFT2D", ints([2, 3])),
        ("RFFT3D", "IRFFT3D", ints([2, 1, 4])),
    ];
    for (forward, inverse, lengths) in real_ops {
        t.with(forward, &[real(&[2, 2, 5]), lengths.clone()], &[("Tcomplex", DType::C128.into())]);
        t.with(inverse, &[complex(&[2, 2, 3]), lengths], &[("Treal", DType::F64.into())]);
    }
}

fn binary(t: &mut Table) {
    let arithmetic = "Add AddV2 Sub Mul MulNoNan Div RealDiv DivNoNan Pow Xlogy Xlog1py Xdivy";
    t.add(arithmetic, &[positive(&[2, 1, 3]), positive(&[2, 1])]);
    t.add(arithmetic, &[complex(&[]), complex(&[2])]);
    t.add(
        "FloorMod SquaredDifference Maximum Minimum Atan2 NextAfter",
        &[real(&[2, 3]), real(&[3])],
    );
    t.add("Igamma Igammac", &[positive(&[2, 3]), positive(&[3])]);
    t.add("_EagerConst", &[real(&[2])]);
    let terms = [real(&[2]), real(&[2]), real(&[2])];
    t.add("AddN", &terms);
    t.with("AccumulateNV2", &terms, &[("shape", ff_tensor::PartialShape::UNKNOWN.into())]);
    t.add("Cross", &[real(&[2, 3]), real(&[2, 3])]);
    t.add("Select", &[bools([2], [true, false]), real(&[2, 3]), real(&[2, 3])]);
    t.add("SelectV2", &[bools([2, 1], [true, false]), real(&[3]), real(&[])]);
    t.add("ClipByValue", &[vector([-1.0, 0.1, 2.0]), scalar(-0.5), scalar(0.5)]);
    t.with("Complex", &[real(&[2, 2]), real(&[2])], &[("Tout", DType::C128.into())]);
    t.add("Polygamma Zeta", &[vector([2.0, 3.0]), positive(&[2])])
        .iter_mut()
        .for_each(|case| case.fixed = &[0]);
    t.add("Betainc", &[positive(&[2]), positive(&[2]), vector([0.3, 0.6])])[0].fixed = &[0, 1];
}

fn reductions(t: &mut Table) {
    let all = "Sum Mean Max Min Prod EuclideanNorm";
    t.add(all, &[real(&[2, 3, 2]), ints([0, -1])]);
    t.add(all, &[real(&[]), ints([])]);
    t.with(all, &[real(&[2, 3]), scalar(1i64)], &[("keep_dims", true.into())]);
    t.add("Sum Mean Prod", &[complex(&[2, 2]), scalar(0)]);
    t.add("Prod", &[tensor([3, 2], [0.0, 2.0, 0.0, 0.0, 3.0, 4.0]), scalar(1)]);
    t.add(
        "SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd",
        &[real(&[4, 2]), ints([0, 0, 0, 2])],
    );
    let unsorted = "UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd";
    t.add(unsorted, &[real(&[4, 2]), ints([1, -1, 0, 1]), scalar(2)]);
    let sparse = [real(&[3, 2]), ints([2, 0, 2]), ints([0, 0, 1]), scalar(3)];
    t.add("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", &sparse[..3]);
    t.add(
        "SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments \
         SparseSegmentSqrtNWithNumSegments",
        &sparse,
    );
    t.add("Cumsum Cumprod CumulativeLogsumexp", &[real(&[2, 3]), scalar(1)]);
    t.with(
        "Cumsum Cumprod",
        &[real(&[3, 2]), scalar(0)],
        &[("exclusive", true.into()), ("reverse", true.into())],
    );
}

fn arrays(t: &mut Table) {
    let matrix = || real(&[2, 3]);
    let margins = || tensor([2, 2], [1, 0, 1, 2]);
    t.add("DeepCopy Identity Snapshot Squeeze Diag MatrixDiag", &[real(&[2, 1])]);
    t.with(
        "EnsureShape PlaceholderWithDefault",
        &[matrix()],
        &[("shape", PartialShape::of_rank(2).into())],
    );
    t.with("CheckNumerics CheckNumericsV2", &[matrix()], &[("message", "checked".into())]);
    t.add("IdentityN Pack", &[matrix(), matrix()]);
    t.add("DebugGradientIdentity DebugIdentityV2", &[matrix()]);
    t.with("Print", &[matrix(), ints([1])], &[("first_n", 0.into())]);
    t.add("DiagPart", &[real(&[2, 2])]);
    t.add("MatrixBandPart", &[matrix(), scalar(0), scalar(1)]);
    t.add("Reverse", &[matrix(), bools([2], [false, true])]);
    t.with("ReverseSequence", &[matrix(), vector([2i64, 3])], &[("seq_dim", 1.into())]);
    t.add("ReverseV2 ExpandDims", &[matrix(), ints([1])]);
    t.add("Reshape Tile", &[matrix(), ints([3, 2])]);
    t.add("Transpose ConjugateTranspose", &[complex(&[2, 1, 3]), ints([2, 0, 1])]);
    t.add("Roll", &[matrix(), ints([1]), ints([1])]);
    t.add("BroadcastTo", &[real(&[2, 1]), ints([2, 2, 3])]);
    t.add("Fill", &[ints([2, 2]), real(&[])]);
    let block = [("block_size", 2.into())];
    let ones = || tensor([2, 2], [1, 1, 0, 0]);
    t.with("SpaceToBatch BatchToSpace", &[real(&[4, 2, 2, 1]), ones()], &block);
    t.add("SpaceToBatchND BatchToSpaceND", &[real(&[4, 2, 2, 1]), ints([2, 2]), ones()]);
    t.with("SpaceToDepth DepthToSpace", &[real(&[1, 2, 2, 4])], &block);
    t.with("MirrorPad MirrorPadGrad", &[real(&[3, 6]), margins()], &[("mode", "REFLECT".into())]);
    t.with("Unpack", &[matrix()], &[("axis", (-1).into()), ("num", 3.into())]);
    t.add("Concat", &[scalar(1), matrix(), real(&[2, 1])]);
    t.add("ConcatV2", &[matrix(), real(&[2, 0]), real(&[2, 1]), scalar(-1i64)]);
    t.with("Split", &[scalar(1), matrix()], &[("num_split", 3.into())])[0].outputs = 2;
    t.with("SplitV", &[matrix(), ints([1, -1]), scalar(1)], &[("num_split", 2.into())]);
    t.add("Slice", &[matrix(), ints([1, 1]), ints([-1, 1])]);
    t.add("Pad", &[matrix(), margins()]);
    t.add("PadV2", &[matrix(), margins(), real(&[])]);
    let shrink = [("shrink_axis_mask", 1.into())];
    t.with("StridedSlice", &[matrix(), ints([1, 2]), ints([2, -4]), ints([1, -2])], &shrink);
    t.with(
        "StridedSliceGrad",
        &[ints([2, 3]), ints([1]), ints([2]), ints([1]), real(&[3])],
        &shrink,
    );
}

fn indexing(t: &mut Table) {
    let matrix = || real(&[3, 2]);
    let rows = || tensor([3, 1], [2, 0, 2]);
    t.add("Gather GatherNd", &[matrix(), rows()]);
    t.add("GatherV2", &[matrix(), rows(), scalar(0)]);
    t.add("GatherV2", &[real(&[2, 3]), rows(), scalar(-1)]);
    t.with("GatherV2", &[real(&[3, 3, 2]), rows(), scalar(1)], &[("batch_dims", 1.into())]);
    t.add("ScatterNd", &[rows(), matrix(), ints([3, 2])]);
    let scatters = "ScatterNdNonAliasingAdd TensorScatterAdd TensorScatterSub TensorScatterMax \
                    TensorScatterMin TensorScatterUpdate";
    t.add(scatters, &[matrix(), rows(), matrix()]);
    t.add(
        "DynamicStitch ParallelDynamicStitch",
        &[ints([3, 0, 1]), scalar(2), matrix(), real(&[2])],
    );
    t.with("DynamicPartition", &[matrix(), ints([1, 0, 1])], &[("num_partitions", 2.into())]);
    t.add("MatrixDiagPart", &[matrix()]);
    t.add("MatrixSetDiag", &[matrix(), real(&[2])]);
    t.add("MatrixSetDiagV2 MatrixSetDiagV3", &[matrix(), real(&[2, 2]), ints([0, 1])]);
    t.add("MatrixDiagPartV2 MatrixDiagPartV3", &[matrix(), ints([0, 1]), real(&[])]);
    t.add("MatrixDiagV2 MatrixDiagV3", &[real(&[2]), scalar(1), scalar(-1), scalar(-1), real(&[])]);
    t.add("TensorStridedSliceUpdate", &[matrix(), ints([0]), ints([3]), ints([2]), real(&[2, 2])]);
}

fn layers(t: &mut Table) {
    for (a, b) in [(false, false), (false, true), (true, false), (true, true)] {
        let left = if a { [3, 2] } else { [2, 3] };
        let right = if b { [1, 3] } else { [3, 1] };
        t.with(
            "MatMul",
            &[complex(&left), complex(&right)],
            &[("transpose_a", a.into()), ("transpose_b", b.into())],
        );
        let batches = [complex(&[2, left[0], left[1]]), complex(&right)];
        t.with("BatchMatMulV2", &batches, &[("adj_x", a.into()), ("adj_y", b.into())]);
    }
    t.add("BatchMatMul", &[single(&[2, 2, 3]), single(&[2, 3, 2])]);
    t.with("BatchMatMulV3", &[real(&[1, 2, 3]), real(&[2, 3, 2])], &[("Tout", DType::F64.into())]);
    for (equation, inputs) in [
        ("ij,jk->ki", vec![complex(&[2, 3]), complex(&[3, 1])]),
        ("i...j,jk->...k", vec![real(&[2, 2, 3]), real(&[3, 2])]),
        ("a...,...a->...", vec![real(&[3, 1]), real(&[2, 2, 3])]),
        ("iij->j", vec![real(&[2, 2, 3])]),
    ] {
        t.with("Einsum", &inputs, &[("equation", equation.into())]);
    }
    t.with("XlaEinsum", &[single(&[2, 3]), single(&[3, 1])], &[("equation", "ij,jk->ki".into())]);
    t.add("XlaClusterOutput XlaSharding", &[real(&[2])]);
    let whole = [("manual_sharding", "".into()), ("full_shape", PartialShape::UNKNOWN.into())];
    t.with("XlaSpmdFullToShardShape", &[real(&[2])], &whole[..1]);
    t.with("XlaSpmdShardToFullShape", &[real(&[2])], &whole);
    t.add("L2Loss", &[real(&[2, 3])]);
    t.add("TopKV2", &[real(&[2, 4]), scalar(2)])[0].outputs = 1;
    t.add("TopKV2", &[real(&[4]), scalar(2)])[0].outputs = 1;
    t.add("BiasAdd BiasAddV1", &[real(&[2, 3]), real(&[3])]);
    let channels_first = [("data_format", "NCHW".into())];
    t.with("BiasAdd", &[real(&[1, 2, 3, 1]), real(&[2])], &channels_first);
    t.with("BiasAddGrad", &[real(&[1, 2, 3, 1])], &channels_first);
    t.add("Softmax LogSoftmax", &[real(&[2, 3])]);
    t.add(
        "SoftmaxCrossEntropyWithLogits",
        &[real(&[2, 2]), tensor([2, 2], [0.25, 0.75, 1.0, 0.0])],
    );
    t.add("SparseSoftmaxCrossEntropyWithLogits", &[real(&[2, 3]), ints([2, 0])]);
    for (op, is_training) in
        [("FusedBatchNorm", true), ("FusedBatchNormV2", false), ("FusedBatchNormV3", true)]
    {
        let inputs = [
            single(&[2, 2, 2, 2]),
            single(&[2]),
            single(&[2]),
            single(&[2]),
            vector([0.5f32, 2.0]),
        ];
        let case = &mut t.with(op, &inputs, &[("is_training", is_training.into())])[0];
        (case.fixed, case.outputs) = (&[3, 4], 1);
    }
}

fn images(t: &mut Table) {
    let image = || single(&[1, 3, 4, 2]);
    let filter = || single(&[2, 2, 2, 1]);
    let result = |depth| single(&[1, 2, 2, depth]);
    let image_shape = || ints([1, 3, 4, 2]);
    let filter_shape = || ints([2, 2, 2, 1]);
    let window = [
        ("padding", "SAME".into()),
        ("strides", [1, 2, 2, 1].into()),
        ("ksize", [1, 2, 2, 1].into()),
    ];
    t.with("Conv2D DepthwiseConv2dNative", &[image(), filter()], &window[..2]);
    t.with("Conv2DBackpropInput", &[image_shape(), filter(), result(1)], &window[..2]);
    t.with("Conv2DBackpropFilter", &[image(), filter_shape(), result(1)], &window[..2]);
    t.with(
        "DepthwiseConv2dNativeBackpropInput",
        &[image_shape(), filter(), result(2)],
        &window[..2],
    );
    t.with(
        "DepthwiseConv2dNativeBackpropFilter",
        &[image(), filter_shape(), result(2)],
        &window[..2],
    );
    t.with("AvgPool MaxPool", &[real(&[1, 3, 4, 2])], &window);
    t.with("AvgPoolGrad", &[image_shape(), result(2)], &window);
    t.with(
        "MaxPoolV2",
        &[real(&[1, 3, 4, 2]), ints([1, 2, 2, 1]), ints([1, 1, 2, 1])],
        &window[..1],
    );

    let patches = [
        window[0].clone(),
        ("strides", [1; 4].into()),
        ("rates", [1; 4].into()),
        ("ksizes", [1, 2, 2, 1].into()),
    ];
    t.with("ExtractImagePatches", &[image()], &patches);
    let volumes =
        [window[0].clone(), ("strides", [1; 5].into()), ("ksizes", [1, 2, 1, 2, 1].into())];
    t.with("ExtractVolumePatches", &[real(&[1, 2, 2, 2, 1])], &volumes);
    for flag in ["align_corners", "half_pixel_centers"] {
        t.with(
            "ResizeBicubic ResizeBilinear ResizeNearestNeighbor",
            &[image(), ints([5, 3])],
            &[(flag, true.into())],
        );
    }
}
