//! Spells an Einsum of two operands as a matrix product, which the other rules know.

use ff_framework::einsum::Label;
use ff_tensor::Shape;

use crate::form::{Op, Value};
use crate::rewriter::Rewriter;

struct Operand {
    value: Value,
    labels: Vec<Label>,
    shape: Shape,
}

impl Operand {
    fn axis(&self, label: &Label) -> Option<usize> {
        self.labels.iter().position(|own| own == label)
    }

    fn sizes(&self, labels: &[Label]) -> Shape {
        labels.iter().filter_map(|label| Some(self.shape[self.axis(label)?])).collect()
    }

    /// As `[batch.., rows, columns]`, and whether its last two axes are the other way round, which
    /// may save a copy.
    fn matrices(
        &self,
        ir: &mut Rewriter,
        [batch, rows, columns]: [&[Label]; 3],
        may_transpose: bool,
    ) -> Option<(Value, bool)> {
        let is_transposed =
            may_transpose && rows.last() == self.labels.last() && !columns.is_empty();
        let [rows, columns] = if is_transposed { [columns, rows] } else { [rows, columns] };
        let order: Vec<_> = [batch, rows, columns]
            .concat()
            .iter()
            .map(|label| self.axis(label))
            .collect::<Option<_>>()?;
        let mut shape = self.sizes(batch);
        shape.extend([rows, columns].map(|labels| self.sizes(labels).iter().product()));
        let transposed = ir.transpose(self.value, &order)?;
        let value = ir.reshape(transposed, &shape)?;
        Some((value, is_transposed))
    }
}

pub fn lower(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let (Op::Einsum(labels), &[a, b]) = ir.definition(root)? else { return None };
    ir.wants_layer(root)?;
    let operand = |value, labels: &Vec<Label>| {
        Some(Operand { value, labels: labels.clone(), shape: ir.shape(value).known()? })
    };
    let mut left = operand(a, &labels.operands[0])?;
    let mut right = operand(b, &labels.operands[1])?;
    let result = labels.result.clone();
    let is_a_product = [&left.labels, &right.labels, &result].into_iter().flatten().all(|label| {
        let counts = [&left.labels, &right.labels, &result]
            .map(|labels| labels.iter().filter(|&own| own == label).count());
        let sizes = [&left, &right].map(|own| own.axis(label).map(|axis| own.shape[axis]));
        matches!(counts, [1, 1, 0 | 1] if sizes[0] == sizes[1])
            || matches!(counts, [1, 0, 1] | [0, 1, 1])
    });
    if !is_a_product || left.shape.contains(&0) || right.shape.contains(&0) {
        return None;
    }
    // Weights go on the right. Otherwise the operand that has the result's last axis does.
    let has_last = result.last().is_some_and(|last| right.axis(last).is_none());
    if !ir.is_fixed(right.value) && (has_last || ir.is_fixed(left.value)) {
        std::mem::swap(&mut left, &mut right);
    }
    let among = |labels: &[Label], wanted: [bool; 3]| -> Vec<Label> {
        let is_in = |label: &Label| {
            [left.axis(label).is_some(), right.axis(label).is_some(), result.contains(label)]
        };
        labels.iter().copied().filter(|label| is_in(label) == wanted).collect()
    };
    let batch = among(&result, [true; 3]);
    let rows = among(&left.labels, [true, false, true]);
    let depth = among(&right.labels, [true, true, false]);
    let columns = among(&right.labels, [false, true, true]);
    let (y, y_is_transposed) = right.matrices(ir, [&batch, &depth, &columns], true)?;
    // A layer takes its input by rows.
    let is_layer = batch.is_empty() && ir.is_fixed(y);
    let (x, x_is_transposed) = left.matrices(ir, [&batch, &rows, &depth], !is_layer)?;
    let product = ir.add_op(Op::Dot { transposed: [x_is_transposed, y_is_transposed] }, &[x, y])?;
    let shape: Shape = [left.sizes(&batch), left.sizes(&rows), right.sizes(&columns)]
        .into_iter()
        .flatten()
        .collect();
    let product = ir.reshape(product, &shape)?;
    let labels = [batch, rows, columns].concat();
    let order: Vec<_> = result
        .iter()
        .map(|label| labels.iter().position(|own| own == label))
        .collect::<Option<_>>()?;
    ir.transpose(product, &order)
}
