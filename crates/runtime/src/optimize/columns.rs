//! Recognises the ways of taking consecutive columns from a tensor's last axis.

use crate::ir::{Ir, Op, Value};

/// The tensor and the first column, if `value` is every row of that, cut short. The shapes of both are known.
pub fn column_slice(ir: &Ir, value: Value) -> Option<(Value, usize)> {
    let node = Some(&ir[value.node]).filter(|node| node.is_free())?;
    let Op::Builtin(def, attrs) = &node.op else { return None };
    let indices = |input: usize| ir.constant(node.inputs[input])?.to_indices().ok();
    let source = *node.inputs.get(usize::from(def.name == "Split"))?;
    let (whole, part) = (ir.shape(source).known()?, ir.shape(value).known()?);
    let ((&columns, rows), (&width, own_rows)) = (whole.split_last()?, part.split_last()?);
    if rows != own_rows || width >= columns {
        return None;
    }
    let first = match def.name {
        "Split" | "SplitV" => {
            (0..value.index).map(|index| ir.shape(Value { index, ..value }).last_dim()).sum::<Option<_>>()?
        }
        "Slice" => usize::try_from(*indices(1)?.last()?).ok()?,
        "StridedSlice" => {
            let mask = |name: &str| attrs.get::<i64>(name).ok();
            let (begin, strides) = (indices(1)?, indices(3)?);
            let last = begin.len().checked_sub(1).filter(|&last| last < 32)?;
            let reaches_last_axis = begin.len() == whole.len() || mask("ellipsis_mask")? != 0;
            let keeps_axes = mask("new_axis_mask")? == 0 && mask("shrink_axis_mask")? == 0;
            if !reaches_last_axis || !keeps_axes || strides.iter().any(|&stride| stride != 1) {
                return None;
            }
            let begin = if mask("begin_mask")? >> last & 1 == 1 { 0 } else { begin[last] };
            (if begin < 0 { begin.saturating_add(columns as i64).max(0) } else { begin }) as usize
        }
        _ => return None,
    };
    (first.checked_add(width)? <= columns).then_some((source, first))
}
