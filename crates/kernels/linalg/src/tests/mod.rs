mod lapack;

use ff_framework::testing::{OpTester, assert_close, noise, scalar, tensor, vector};
use ff_tensor::{Code, Complex64, DType, Tensor, bf16};

struct Lab(OpTester);

impl Lab {
    fn new() -> Lab {
        let tables = [
            crate::KERNELS,
            ff_kernels_array::KERNELS,
            ff_kernels_math::KERNELS,
            ff_kernels_nn::KERNELS,
        ];
        Lab(OpTester::new(&tables.concat()))
    }

    /// Runs an op, with the flags that follow its name set, or cleared if they start with `!`.
    fn try_run(&self, spec: &'static str, inputs: &[&Tensor]) -> Result<Vec<Tensor>, Code> {
        let mut words = spec.split(' ');
        let name = words.next().unwrap();
        let inputs = inputs.iter().copied().cloned().collect::<Vec<_>>();
        let op = match name {
            "Eig" if matches!(inputs[0].dtype(), DType::F32 | DType::C64) => {
                self.0.op(name).attr("Tout", DType::C64)
            }
            "Eig" | "_Gees" | "_Geev" => self.0.op(name).attr("Tout", DType::C128),
            "_Gesvd" | "_Syevd" | "_Sytrd" => self.0.op(name).attr("Tout", DType::F64),
            _ => self.0.op(name),
        };
        let op = words
            .fold(op, |op, flag| op.attr(flag.trim_start_matches('!'), !flag.starts_with('!')));
        op.run_all(inputs).map_err(|error| error.code())
    }

    #[track_caller]
    fn run(&self, spec: &'static str, inputs: &[&Tensor]) -> Tensor {
        self.try_run(spec, inputs).unwrap().remove(0)
    }

    fn cast(&self, x: &Tensor, dtype: DType) -> Tensor {
        self.0.op("Cast").attr("DstT", dtype).run([x.clone()]).unwrap()
    }

    fn dot(&self, a: &Tensor, b: &Tensor) -> Tensor {
        self.run("BatchMatMulV2", &[a, b])
    }

    fn dot_adjoint(&self, a: &Tensor, b: &Tensor) -> Tensor {
        self.run("BatchMatMulV2 adj_y", &[a, b])
    }

    fn times_diagonal(&self, a: &Tensor, diagonal: &Tensor) -> Tensor {
        self.dot(a, &self.run("MatrixDiag", &[diagonal]))
    }

    fn random(&self, dtype: DType, shape: &[usize], seed: u64) -> Tensor {
        self.cast(&noise([shape, &[2]].concat(), seed).bitcast(DType::C64, shape).unwrap(), dtype)
    }

    #[track_caller]
    fn assert_same(&self, got: &Tensor, want: &Tensor) {
        assert_eq!(got.shape(), want.shape());
        let [got, want] =
            [got, want].map(|x| self.cast(x, DType::C128).data::<Complex64>().unwrap().to_vec());
        let scale = want.iter().map(|value| value.norm()).fold(0.0, f64::max);
        got.iter().zip(&want).for_each(|(got, want)| {
            assert!((got - want).norm() <= 1e-10 * scale, "{got} is not {want}")
        });
    }

    #[track_caller]
    fn assert_orthonormal(&self, vectors: &Tensor) {
        let gram = self.run("BatchMatMulV2 adj_x", &[vectors, vectors]);
        self.assert_same(
            &gram,
            &self.run(
                "MatrixDiag",
                &[&self.run("OnesLike", &[&self.run("MatrixDiagPart", &[&gram])])],
            ),
        );
    }

    /// Random matrices, then many of small integers, which are often singular or defective, then
    /// graded ones.
    fn samples(&self, dtype: DType, rows: usize, columns: usize) -> Vec<Tensor> {
        let count = if rows * columns > 50 { 1 } else { 150 };
        let random = self.random(dtype, &[count, rows, columns], 1);
        let integers = self.cast(&self.run("Round", &[&noise([count, rows, columns], 2)]), dtype);
        let grades: Vec<_> = (0..rows * columns)
            .map(|at| 1e200 * 0.01f64.powi((at / columns + at % columns) as i32))
            .collect();
        let graded =
            self.run("Mul", &[&integers, &self.cast(&tensor([rows, columns], grades), dtype)]);
        if dtype == DType::F64 || count == 1 {
            vec![random, integers, graded]
        } else {
            vec![random, integers]
        }
    }
}

const WIDE: [DType; 2] = [DType::F64, DType::C128];

#[test]
fn rectangular_factors_multiply_back() {
    let lab = Lab::new();
    for (dtype, [rows, columns]) in WIDE
        .into_iter()
        .flat_map(|dtype| [[1, 1], [4, 4], [6, 3], [2, 5], [20, 13]].map(|size| (dtype, size)))
    {
        for a in lab.samples(dtype, rows, columns) {
            for spec in ["Qr", "Qr full_matrices"] {
                let qr = lab.try_run(spec, &[&a]).unwrap();
                lab.assert_orthonormal(&qr[0]);
                lab.assert_same(
                    &lab.dot(
                        &qr[0],
                        &lab.run("MatrixBandPart", &[&qr[1], &scalar(0), &scalar(-1)]),
                    ),
                    &a,
                );
            }
            let thin = lab.try_run("Svd", &[&a]).unwrap();
            let full = lab.try_run("BatchSvd full_matrices", &[&a]).unwrap();
            lab.assert_same(
                &lab.dot_adjoint(&lab.times_diagonal(&thin[1], &thin[0]), &thin[2]),
                &a,
            );
            thin[1..].iter().chain(&full[1..]).for_each(|vectors| lab.assert_orthonormal(vectors));
            lab.assert_same(&lab.run("Svd !compute_uv", &[&a]), &thin[0]);
            let values = lab.cast(&thin[0], DType::F64);
            assert!(
                values
                    .data::<f64>()
                    .unwrap()
                    .chunks(rows.min(columns))
                    .all(|s| s.is_sorted_by(|a, b| a >= b && *b >= 0.0))
            );
        }
    }
}

#[test]
fn eigenvectors_are_only_stretched() {
    let lab = Lab::new();
    for (dtype, size) in
        WIDE.into_iter().flat_map(|dtype| [1, 2, 3, 5, 20].map(|size| (dtype, size)))
    {
        let cycle = tensor(
            [1, size, size],
            (0..size * size)
                .map(|at| f64::from(at % size == (at / size + 1) % size))
                .collect::<Vec<_>>(),
        );
        for a in lab.samples(dtype, size, size).into_iter().chain([lab.cast(&cycle, dtype)]) {
            let hermitian =
                lab.run("AddV2", &[&a, &lab.run("ConjugateTranspose", &[&a, &vector([0, 2, 1])])]);
            for (op, values_only, matrix) in [
                ("Eig", "Eig !compute_v", &a),
                ("SelfAdjointEigV2", "SelfAdjointEigV2 !compute_v", &hermitian),
            ] {
                let pairs = lab.try_run(op, &[matrix]).unwrap();
                let [shifted, stretched] = [
                    lab.dot(&lab.cast(matrix, pairs[1].dtype()), &pairs[1]),
                    lab.times_diagonal(&pairs[1], &pairs[0]),
                ];
                // The matrix sets the scale of the error, since every eigenvalue may be zero.
                let with_scale = |x: &Tensor| lab.run("Pack", &[x, &lab.cast(matrix, x.dtype())]);
                lab.assert_same(&with_scale(&shifted), &with_scale(&stretched));
                lab.assert_same(&lab.run(values_only, &[matrix]), &pairs[0]);
            }
            lab.assert_orthonormal(&lab.try_run("SelfAdjointEigV2", &[&hermitian]).unwrap()[1]);
        }
    }
}

#[test]
fn solutions_satisfy_their_systems() {
    let lab = Lab::new();
    for (dtype, size) in WIDE.into_iter().flat_map(|dtype| [1, 4, 37].map(|size| (dtype, size))) {
        let a = lab.random(dtype, &[2, size, size], 1);
        let b = lab.random(dtype, &[2, size, 3], 2);
        lab.assert_same(&lab.dot(&a, &lab.run("MatrixSolve", &[&a, &b])), &b);
        lab.assert_same(
            &lab.run("BatchMatMulV2 adj_x", &[&a, &lab.run("MatrixSolve adjoint", &[&a, &b])]),
            &b,
        );
        lab.assert_same(&lab.dot(&a, &lab.dot(&lab.run("MatrixInverse", &[&a]), &b)), &b);
        let gram = lab.dot_adjoint(&a, &a);
        let factor = lab.run("Cholesky", &[&gram]);
        let root = lab.run("MatrixSquareRoot", &[&gram]);
        lab.assert_same(&lab.dot_adjoint(&factor, &factor), &gram);
        lab.assert_same(&lab.dot(&root, &root), &gram);
        lab.assert_same(&lab.dot(&factor, &lab.run("MatrixTriangularSolve", &[&factor, &b])), &b);
        let complex = lab.cast(&a, DType::C128);
        lab.assert_same(
            &lab.run("MatrixExponential", &[&lab.run("MatrixLogarithm", &[&complex])]),
            &complex,
        );

        let diagonals = [3, 4, 5].map(|seed| lab.random(dtype, &[2, 1, size], seed));
        let [upper, main, lower] = diagonals.each_ref();
        let product = lab.run("TridiagonalMatMul", &[upper, main, lower, &b]);
        let packed = lab.run("ConcatV2", &[upper, main, lower, &scalar(1)]);
        for spec in ["TridiagonalSolve", "TridiagonalSolve !partial_pivoting"] {
            lab.assert_same(&lab.run(spec, &[&packed, &product]), &b);
        }

        let tall = lab.random(dtype, &[2, size, size / 2], 6);
        let wide = lab.random(dtype, &[2, size, 2 * size], 7);
        let solve = |spec, matrix| lab.run(spec, &[matrix, &b, &scalar(0.0)]);
        lab.assert_same(&lab.dot(&wide, &solve("MatrixSolveLs", &wide)), &b);
        [&tall, &wide].into_iter().for_each(|m| {
            lab.assert_same(&solve("MatrixSolveLs", m), &solve("MatrixSolveLs !fast", m))
        });
    }
}

/// Ops, their inputs, and their first outputs as floats, or `None` for a refusal.
type Case<'a> = (&'static str, &'a [&'a Tensor], Option<Vec<Tensor>>);

#[test]
fn small_answers_and_refusals() {
    const NAN: f32 = f32::NAN;
    let lab = Lab::new();
    let square = |values: [f32; 4]| tensor([2, 2], values);
    let column = |values: [f32; 2]| tensor([2, 1], values);
    let a = square([1.0, 2.0, 4.0, 2.0]);
    let positive = square([4.0, 9.0, 2.0, 10.0]);
    let singular = square([1.0, 2.0, 2.0, 4.0]);
    let b = column([5.0, 8.0]);
    let diagonal = square([3.0, 0.0, 0.0, 1.0]);
    let root = square([2.0, 0.0, 1.0, 3.0]);
    let none = scalar(0.0);
    let one = scalar(1.0);
    let swap = square([0.0, 1.0, 1.0, 0.0]);
    let bands = square([1.0, 2.0, 9.0, 1.0]);
    let stuck = tensor([3, 2], [1f32, 0.0, 1.0, 1.0, 0.0, 1.0]);
    let empty = tensor([3, 0, 0], [0f32; 0]);
    let halves = tensor([1, 2], [bf16::ONE; 2]);
    let broken = square([1.0, 0.0, NAN, 1.0]);
    let pair = tensor([2, 1, 1], [2f32, 4.0]);
    let stacked = tensor([3, 2], [1f32, 3.0, 0.0, 1.0, 1.0, 0.0]);
    let cases: &[Case] = &[
        ("Cholesky,BatchCholesky", &[&positive], Some(vec![root.clone()])),
        ("Cholesky", &[&singular], Some(vec![square([NAN, 0.0, NAN, NAN])])),
        ("Cholesky,MatrixInverse,MatrixSquareRoot", &[&empty], Some(vec![empty.clone()])),
        (
            "CholeskyGrad,BatchCholeskyGrad",
            &[&root, &square([4.0, 7.0, 0.0, 0.0])],
            Some(vec![square([1.0, 0.0, 0.0, 0.0])]),
        ),
        ("Lu", &[&a], Some(vec![square([4.0, 2.0, 0.25, 1.5]), vector([1f32, 0.0])])),
        ("MatrixDeterminant,BatchMatrixDeterminant", &[&a], Some(vec![scalar(-6f32)])),
        ("MatrixDeterminant", &[&empty], Some(vec![vector([1f32; 3])])),
        ("LogMatrixDeterminant", &[&a], Some(vec![scalar(-1f32), scalar(6f32.ln())])),
        ("LogMatrixDeterminant", &[&singular], Some(vec![scalar(0f32), scalar(f32::NEG_INFINITY)])),
        ("BatchMatrixInverse", &[&swap], Some(vec![swap.clone()])),
        ("BatchMatrixSolve", &[&a, &b], Some(vec![column([1.0, 2.0])])),
        (
            "BatchMatrixTriangularSolve !lower,MatrixTriangularSolve adjoint",
            &[&singular, &b],
            Some(vec![column([1.0, 2.0])]),
        ),
        (
            "MatrixTriangularSolve",
            &[&pair, &tensor([1, 1], [8f32])],
            Some(vec![tensor([2, 1, 1], [4f32, 2.0])]),
        ),
        ("BandedTriangularSolve", &[&bands, &b], Some(vec![column([5.0, 1.5])])),
        ("BandedTriangularSolve adjoint", &[&bands, &b], Some(vec![column([1.0, 4.0])])),
        ("BandedTriangularSolve !lower", &[&bands, &b], Some(vec![column([-1.0 / 3.0, 8.0])])),
        ("BatchMatrixSolveLs", &[&diagonal, &b, &one], Some(vec![column([1.5, 4.0])])),
        ("MatrixSolveLs !fast", &[&singular, &b, &none], Some(vec![column([0.84, 1.68])])),
        ("TridiagonalSolve", &[&stuck, &b], Some(vec![column([NAN; 2])])),
        (
            "TridiagonalSolve perturb_singular",
            &[&stuck, &column([1.0; 2])],
            Some(vec![column([1.0, 0.0])]),
        ),
        ("Qr", &[&column([3.0, 4.0])], Some(vec![column([-0.6, -0.8]), tensor([1, 1], [-5f32])])),
        ("BatchSelfAdjointEigV2", &[&diagonal], Some(vec![vector([1f32, 3.0]), swap.clone()])),
        ("SelfAdjointEig,BatchSelfAdjointEig", &[&diagonal], Some(vec![stacked])),
        ("Eig !compute_v", &[&square([-3.0, 1.0, 0.0, 2.0])], Some(vec![vector([-3f32, 2.0])])),
        ("Eig", &[&square([1.0, 3.0, 3.0, 1.0])], Some(vec![vector([4f32, -2.0])])),
        ("Svd", &[&broken], Some(vec![vector([NAN; 2]), square([NAN; 4])])),
        ("MatrixSquareRoot", &[&swap], Some(vec![square([NAN; 4])])),
        (
            "MatrixExponential",
            &[&square([0.0, 5.0, 0.0, 0.0])],
            Some(vec![square([1.0, 5.0, 0.0, 1.0])]),
        ),
        ("SparseMatMul transpose_a transpose_b", &[&a, &halves], Some(vec![column([5.0, 4.0])])),
        ("Lu,MatrixInverse", &[&singular], None),
        ("Eig,SelfAdjointEigV2", &[&broken], None),
        ("Cholesky,Lu,Eig,MatrixDeterminant", &[&b], None),
        ("Qr,Svd", &[&vector([1f32])], None),
        (
            "MatrixSolve,MatrixTriangularSolve,BandedTriangularSolve,TridiagonalSolve,SparseMatMul",
            &[&a, &stuck],
            None,
        ),
        ("MatrixSolveLs", &[&square([0.0; 4]), &b, &none], None),
        ("MatrixSolveLs", &[&a, &b, &scalar(-1.0)], None),
    ];
    for (specs, inputs, want) in cases {
        for spec in specs.split(',') {
            let got = lab.try_run(spec, inputs);
            assert_eq!(
                got.as_ref().err(),
                want.is_none().then_some(&Code::InvalidArgument),
                "{spec}"
            );
            for (got, want) in got.iter().flatten().zip(want.iter().flatten()) {
                assert_close(&lab.cast(got, DType::F32), want, 1e-6);
            }
        }
    }
}

#[test]
fn small_matrices_are_singular_where_tensorflows_rounding_makes_them() {
    let lab = Lab::new();
    let cases = [
        (tensor([3, 3], [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]), None),
        (tensor([2, 2], [3.0, 1.0, 9.0, 3.0]), None),
        (tensor([2, 2], [3.0, 5.0, 6.0, 10.0]), Some(Code::InvalidArgument)),
    ];
    for ((matrix, want), dtype) in
        cases.iter().flat_map(|case| [(case, DType::F32), (case, DType::F64)])
    {
        assert_eq!(
            lab.try_run("MatrixInverse", &[&lab.cast(matrix, dtype)]).err(),
            *want,
            "{matrix:?} as {dtype}"
        );
    }
    let banded = lab.try_run(
        "BandedTriangularSolve",
        &[&tensor([1, 2], [2.0, 0.0]), &tensor([2, 1], [1.0; 2])],
    );
    assert_eq!(banded, Err(Code::InvalidArgument));
    let infinite = tensor([2, 2], [f64::INFINITY, 2.0, 1.0, 3.0]);
    assert_eq!(lab.run("MatrixDeterminant", &[&infinite]), scalar(f64::INFINITY));
}

#[test]
fn conjugate_eigenvalues_have_conjugate_vectors() {
    let matrix = tensor([3, 3], [1.0, -4.0, 0.5, 3.0, 1.0, 2.0, 0.25, 0.0, 9.0]);
    for output in Lab::new().try_run("Eig", &[&matrix]).unwrap() {
        let rows = output.data::<Complex64>().unwrap().as_chunks::<3>().0;
        assert!(
            rows.iter().all(|&[a, b, c]| a.im != 0.0 && a == b.conj() && c.im == 0.0),
            "{output:?}"
        );
    }
}

#[test]
fn eigenvalues_have_the_precision_of_their_matrix() {
    let widened =
        Lab::new().0.op("Eig").attr("Tout", DType::C128).run_all([tensor([1, 1], [1f32])]);
    assert_eq!(widened.unwrap_err().code(), Code::InvalidArgument);
}
