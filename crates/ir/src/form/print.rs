//! The printed form: a line for each node, such as `%4: float[2,3] = Map(Add) %2, %3  # "sum"`.

use std::fmt::{self, Debug, Display, Formatter};

use ff_tensor::Dims;

use super::{Builtin, Fused, Guard, Ir, Layer, Link, NodeId, Op, Size, Value, Weights};

/// The elements of a larger constant are left out.
const MAX_SHOWN_ELEMENTS: usize = 8;

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.index == 0 {
            write!(f, "%{}", self.node)
        } else {
            write!(f, "%{}.{}", self.node, self.index)
        }
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Size::Known(size) => write!(f, "{size}"),
            Size::Symbol(value, axis) => write!(f, "{value}[{axis}]"),
        }
    }
}

impl Display for Ir {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.print(f, 0)
    }
}

fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Ir {
    fn print(&self, f: &mut Formatter, depth: usize) -> fmt::Result {
        let indent = depth * 4;
        let is_given =
            |&id: &NodeId| matches!(self[id].op, Op::Arg) || self.is_fixed(Value::first(id));
        for id in (0..self.node_count()).filter(is_given).chain(self.order().iter().copied()) {
            writeln!(f, "{:indent$}{}", "", self.line(id))?;
            match &self[id].op {
                Op::While(each) => {
                    [&each.cond, &each.body].iter().try_for_each(|ir| ir.print(f, depth + 1))?
                }
                Op::Branch(_, branches) => {
                    branches.iter().try_for_each(|ir| ir.print(f, depth + 1))?
                }
                _ => {}
            }
        }
        writeln!(f, "{:indent$}return {}", "", listed(self.results()))
    }

    fn line(&self, id: NodeId) -> String {
        let node = &self[id];
        let typed = |value: Value| {
            let sizes = self.sizes(value).map_or("[*]".into(), |sizes| Dims(&sizes).to_string());
            format!("{value}: {}{sizes}", self.dtype(value))
        };
        let outputs =
            (node.output_count() > 0).then(|| format!("{} =", listed(self.outputs(id).map(typed))));
        let words = [
            outputs,
            Some(self.meaning(id)),
            (!node.inputs.is_empty()).then(|| listed(&node.inputs)),
            (node.done != node.after)
                .then(|| format!("(time {} to {})", node.after.index(), node.done.index())),
            node.device.as_ref().map(|device| format!("on {device:?}")),
            (!node.name.is_empty()).then(|| format!(" # {:?}", node.name)),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn meaning(&self, id: NodeId) -> String {
        let node = &self[id];
        match &node.op {
            Op::Opaque | Op::While(_) | Op::Branch(..) => node.op_name().into(),
            Op::Const => {
                let small = self
                    .constant(Value::first(id))
                    .filter(|tensor| tensor.len() <= MAX_SHOWN_ELEMENTS);
                let whole = small
                    .and_then(|tensor| tensor.to_indices().ok())
                    .map(|values| Dims(&values).to_string());
                let real = small
                    .and_then(|tensor| tensor.data::<f32>().ok())
                    .map(|values| Dims(values).to_string());
                format!("Const{}", whole.or(real).unwrap_or_default())
            }
            Op::Call(function) => format!("Call({:?})", function.name),
            Op::Fused(fused) => describe(fused),
            other => format!("{other:?}"),
        }
    }
}

fn describe(fused: &Fused) -> String {
    let layer = |layer: &Layer| {
        let parts = [
            Some(format!("{:?} of {:?}", layer.product, layer.weights)),
            layer.scale.as_ref().map(|_| "scale".into()),
            layer.bias.as_ref().map(|_| "bias".into()),
            layer.activation.map(|activation| format!("{activation:?}")),
            layer.ramp.as_ref().map(|_| "ramp".into()),
        ];
        format!("Layer({})", listed(parts.into_iter().flatten()))
    };
    let stages = |stages: &[super::Stage]| {
        listed(stages.iter().map(|stage| format!("{:?}", stage.function)))
    };
    match fused {
        Fused::Activation(_) => format!("{fused:?}"),
        Fused::Attention(attention) => format!("{attention:?}"),
        Fused::ByteProduct(each) => format!("ByteProduct({})", layer(each)),
        Fused::Chain(links) => {
            let link = |link: &Link| match link {
                Link::Layer(each) => layer(each),
                Link::Pool(pool) => format!("{pool:?}"),
            };
            format!("Chain({})", listed(links.iter().map(link)))
        }
        Fused::GatedConv(each) => format!("Gated({})", layer(each)),
        Fused::Perceptron(layers) => format!("Perceptron({})", listed(layers.iter().map(layer))),
        Fused::Pool(pool) => format!("{pool:?}"),
        Fused::PreparedConv(prologue, each) => {
            format!("Prepared({:?}, {})", prologue.activation, layer(each))
        }
        Fused::Ramp(_) => "Ramp".into(),
        Fused::Elementwise(each) => format!("Elementwise({})", stages(&each.stages)),
        Fused::Layer(each) => layer(each),
        Fused::LayerNorm(norm) => format!("{}(epsilon {})", &fused.name()[1..], norm.epsilon),
        Fused::Recurrence(cell, each) => {
            format!(
                "Recurrence({} steps of {}, {})",
                cell.steps,
                layer(each),
                stages(&cell.gates.stages)
            )
        }
        Fused::Reduced(each) => format!("{:?}({})", each.reduction, stages(&each.maps.stages)),
        Fused::TransposedConv(conv) => {
            format!("TransposedConv({:?}, {})", conv.window, layer(&conv.layer))
        }
    }
}

impl Debug for Ir {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Debug for Weights {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}{}", self.dtype(), Dims(self.shape()))
    }
}

impl Debug for Builtin {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.def.name)
    }
}

impl Debug for Guard {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "Guard({} variables)", self.watches().len())
    }
}
