//! The built-in op that runs a canonical one which a rule has made.

use ff_framework::{AttrValue, Attrs};
use ff_tensor::{DType, Tensor};

use crate::form::{Builtin, Function, ListOp, Op, Padding, Reduction, Window};

/// The op for operands of these types, and any constant that its kernel takes after them. `result`
/// is the output's type.
pub fn spell(op: &Op, operands: &[DType], result: DType) -> Option<(Builtin, Option<Tensor>)> {
    let indices = |shape: &[usize], values: &[usize]| {
        let values: Vec<_> = values.iter().map(|&value| value as i64).collect();
        Tensor::from_indices(DType::I64, shape, &values).ok()
    };
    let plain = |name| (name, Attrs::new(), None);
    let (name, attrs, constant) = match op {
        Op::Map(Function::Add) => plain("AddV2"),
        Op::Map(Function::Cast) => ("Cast", Attrs::new().with("DstT", result), None),
        Op::Map(Function::Select) => plain("SelectV2"),
        Op::Map(Function::Mul) => plain("Mul"),
        Op::Map(Function::Erfc) => plain("Erfc"),
        Op::Map(Function::Relu) => plain("Relu"),
        Op::Map(Function::Relu6) => plain("Relu6"),
        Op::Map(Function::Sigmoid) => plain("Sigmoid"),
        Op::Reduce { reduction, axes, keeps_axes } => {
            let name = match reduction {
                Reduction::All => "All",
                Reduction::Any => "Any",
                Reduction::Max => "Max",
                Reduction::Mean => "Mean",
                Reduction::Min => "Min",
                Reduction::Product => "Prod",
                Reduction::Sum => "Sum",
            };
            (name, Attrs::new().with("keep_dims", *keeps_axes), Some(indices(&[axes.len()], axes)?))
        }
        Op::Conv { window, is_depthwise } => {
            (if *is_depthwise { "DepthwiseConv2dNative" } else { "Conv2D" }, sliding(window), None)
        }
        Op::ConvTranspose(window) => ("Conv2DBackpropInput", sliding(window), None),
        Op::Slice(_) => plain("Slice"),
        &Op::Concat { axis, count } => {
            ("ConcatV2", Attrs::new().with("N", count as i64), Some(indices(&[], &[axis])?))
        }
        Op::DynamicSlice => plain("XlaDynamicSlice"),
        Op::Softmax => plain("Softmax"),
        Op::Broadcast => plain("BroadcastTo"),
        Op::Reverse(axes) => ("ReverseV2", Attrs::new(), Some(indices(&[axes.len()], axes)?)),
        &Op::Dot { transposed: [left, right] } => {
            ("BatchMatMulV2", Attrs::new().with("adj_x", left).with("adj_y", right), None)
        }
        Op::Reshape => plain("Reshape"),
        Op::Transpose(axes) => ("Transpose", Attrs::new(), Some(indices(&[axes.len()], axes)?)),
        &Op::Gather { axis } => ("GatherV2", Attrs::new(), Some(indices(&[], &[axis])?)),
        Op::List(ListOp::FromTensor) => plain("TensorListFromTensor"),
        Op::List(ListOp::Get) => {
            ("TensorListGetItem", Attrs::new().with("element_dtype", result), None)
        }
        _ => return None,
    };
    let dtypes: Vec<_> =
        operands.iter().copied().chain(constant.as_ref().map(Tensor::dtype)).collect();
    Some((Builtin::for_inputs(name, attrs, &dtypes).ok()?, constant))
}

fn sliding(&Window { strides, dilations, padding }: &Window) -> Attrs {
    let list = |values: &[usize]| values.iter().map(|&value| value as i64).collect::<AttrValue>();
    let attrs = Attrs::new()
        .with("strides", list(&[1, strides[0], strides[1], 1]))
        .with("dilations", list(&[1, dilations[0], dilations[1], 1]));
    match padding {
        Padding::Same => attrs.with("padding", "SAME"),
        Padding::NONE => attrs.with("padding", "VALID"),
        Padding::Explicit([rows, columns]) => attrs
            .with("padding", "EXPLICIT")
            .with("explicit_paddings", list([[0; 2], rows, columns, [0; 2]].as_flattened())),
    }
}
