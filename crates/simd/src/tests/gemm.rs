use ff_pool::INLINE;

use super::{Extras, Random, check_everywhere, sum_tolerance};
use crate::{Arithmetic, Matrix, PackedMatrix, gemm, gemm_batched, gemm_gated, gemm_packed};

/// A random matrix with gaps between its rows, perhaps stored transposed.
struct Operand {
    values: Vec<f32>,
    stored: [usize; 2],
    stride: usize,
    transposed: bool,
}

impl Operand {
    fn new(random: &mut Random, rows: usize, columns: usize) -> Operand {
        let transposed = random.pick(&[false, true]);
        let stored = if transposed { [columns, rows] } else { [rows, columns] };
        let stride = stored[1] + random.pick(&[0, 3]);
        Operand { values: random.values(stored[0] * stride), stored, stride, transposed }
    }

    fn view(&self) -> Matrix<'_> {
        Matrix::strided(&self.values, self.stored[0], self.stored[1], self.stride)
            .transposed_if(self.transposed)
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        let (outer, inner) = if self.transposed { (column, row) } else { (row, column) };
        self.values[outer * self.stride + inner].into()
    }
}

fn product(a: &Operand, b: &Operand, [m, k, n]: [usize; 3]) -> impl Iterator<Item = f64> {
    (0..m * n).map(move |i| (0..k).map(|j| a.at(i / n, j) * b.at(j, i % n)).sum())
}

fn shapes() -> Vec<[usize; 3]> {
    let mut random = Random(1);
    let mut shapes = vec![
        [0, 3, 4],
        [3, 0, 4],
        [3, 4, 0],
        [1, 256, 1024],
        [1, 7000, 70],
        [2, 2000, 3],
        [49, 900, 200],
    ];
    shapes.extend([
        [600, 17, 24],
        [300, 500, 1],
        [100, 40, 192],
        [20, 7000, 5],
        [300, 600, 180],
        [203, 77, 7],
        [3, 333, 71],
    ]);
    shapes.extend(
        (0..150).map(|_| [1 + random.below(26), 1 + random.below(40), 1 + random.below(140)]),
    );
    shapes
}

#[test]
fn packed_products_with_epilogues() {
    let mut random = Random(2);
    for shape @ [m, k, n] in shapes() {
        let a = Operand::new(&mut random, m, k);
        let b = Operand::new(&mut random, k, n);
        let extras = Extras::new(&mut random, m, n);
        let want: Vec<_> =
            product(&a, &b, shape).enumerate().map(|(i, sum)| extras.finish(i, sum)).collect();
        check_everywhere(&format!("{shape:?}"), &want, sum_tolerance(k), |out, pool| {
            let packed = PackedMatrix::new(b.view(), extras.scale.as_deref(), pool).unwrap();
            let epilogue = extras.epilogue(out);
            gemm_packed(a.view(), &packed, out, epilogue, pool).unwrap();
        });
    }
}

#[test]
fn unpacked_products_leave_the_gaps_of_the_output() {
    let mut random = Random(3);
    for shape @ [m, k, n] in shapes() {
        let a = Operand::new(&mut random, m, k);
        let b = Operand::new(&mut random, k, n);
        let mut sums = product(&a, &b, shape);
        let stride = n + 2;
        let want: Vec<_> = (0..m * stride)
            .map(|i| if i % stride < n { sums.next().unwrap() } else { f64::NAN })
            .collect();
        check_everywhere(&format!("{shape:?}"), &want, sum_tolerance(k), |out, pool| {
            gemm(a.view(), b.view(), out, stride, Default::default(), pool).unwrap();
        });
    }
}

#[test]
fn gated_products() {
    let mut random = Random(7);
    for [m, k, n] in [[200, 32, 16], [9, 40, 30], [49, 300, 100]] {
        let [a, gate, b] = [m * k, k, k * n].map(|len| random.values(len));
        let extras = Extras::new(&mut random, m, n);
        let term = |i: usize, j: usize| f64::from(a[i / n * k + j] * gate[j] * b[j * n + i % n]);
        let want: Vec<_> =
            (0..m * n).map(|i| extras.finish(i, (0..k).map(|j| term(i, j)).sum())).collect();
        for (arithmetic, tolerance) in
            [(Arithmetic::Float32, sum_tolerance(k)), (Arithmetic::Int16, 0.01)]
        {
            check_everywhere(&format!("{m}x{k}x{n}"), &want, tolerance, |out, pool| {
                let scale = extras.scale.as_deref();
                let packed = PackedMatrix::rounded(Matrix::new(&b, k, n), scale, arithmetic, pool);
                let epilogue = extras.epilogue(out);
                gemm_gated(&a, &gate, &packed.unwrap(), out, epilogue, pool).unwrap();
            });
        }
    }
}

#[test]
fn batches() {
    let mut random = Random(4);
    for (count, shape @ [m, k, n]) in
        [(1, [5, 6, 7]), (3, [90, 80, 70]), (24, [20, 30, 40]), (4, [2, 0, 3])]
    {
        let pairs: Vec<_> = (0..count)
            .map(|_| (Operand::new(&mut random, m, k), Operand::new(&mut random, k, n)))
            .collect();
        let want: Vec<_> = pairs.iter().flat_map(|(a, b)| product(a, b, shape)).collect();
        check_everywhere(&format!("{count} of {shape:?}"), &want, sum_tolerance(k), |out, pool| {
            gemm_batched(count, &|i| (pairs[i].0.view(), pairs[i].1.view()), out, pool).unwrap();
        });
    }
}

#[test]
fn packing_too_much_is_an_error() {
    let endless = Matrix::strided(&[1.0], 1 << 55, 1, 0);
    assert!(PackedMatrix::new(endless, None, &INLINE).is_err());
}
