//! Optimisers' steps on whole resource variables, each a few statements in its op's inputs.

use ff_framework::{ArgType, NodeInfo, Variable};
use ff_tensor::{ColdSort, DType, Result, Tensor, invalid, require};
use smallvec::SmallVec;

use super::elementwise::expect_more_than_scalars;
use super::map::Operand;
use super::types::FLOATS;
use super::view::View;
use super::{Compute, Def, Outputs, Recipe};
use crate::card::Stream;

const MAX_VARIABLES: usize = 4;

macro_rules! rules {
    ($($name:literal: $($statements:expr),+;)+) => {
        &[$(Def {
            op: concat!("ResourceApply", $name),
            types: FLOATS,
            recipe: Recipe::Rule(concat!($($statements),+)),
        },)+]
    };
}

macro_rules! adam_moments {
    () => {
        "m += (grad - m) * (1 - beta1); v += (grad * grad - v) * (1 - beta2); \
         lr = lr * sqrt(1 - beta2_power) / (1 - beta1_power);"
    };
}

macro_rules! ftrl {
    () => {
        "const auto power = [=](T x) { return lr_power == -0.5 ? sqrt(x) : pow(x, -lr_power); }; \
         const T factor = multiply_linear_by_lr ? lr : 1; \
         const T divisor = multiply_linear_by_lr ? 1 : lr; \
         const T before = power(accum), after = power(accum += grad * grad); \
         linear += (grad + 2 * l2_shrinkage * var) * factor - (after - before) / divisor * var; \
         l1 *= factor; \
         var = fabs(linear) > l1 \
             ? (l1 * sign(linear) - linear) / (after / divisor + 2 * l2 * factor) : 0;"
    };
}

pub const DEFS: &[Def] = rules! {
    "AdaMax":
        "m += (grad - m) * (1 - beta1); v = fmax(beta2 * v, fabs(grad));",
        "var -= lr / (1 - beta1_power) * (m / (v + epsilon));";
    "Adadelta":
        "accum += (grad * grad - accum) * (1 - rho);",
        "const T change = sqrt(accum_update + epsilon) / sqrt(accum + epsilon) * grad;",
        "var -= change * lr; accum_update += (change * change - accum_update) * (1 - rho);";
    "Adagrad": "if (update_slots) accum += grad * grad; var -= grad * lr / sqrt(accum);";
    "AdagradV2":
        "if (update_slots) accum += grad * grad; var -= grad * lr / (sqrt(accum) + epsilon);";
    "Adam":
        adam_moments!(),
        "var -= (use_nesterov ? grad * (1 - beta1) + beta1 * m : m) * lr / (sqrt(v) + epsilon);";
    "AdamWithAmsgrad":
        adam_moments!(), "vhat = fmax(vhat, v); var -= m * lr / (sqrt(vhat) + epsilon);";
    "AddSign":
        "m = m * beta + grad * (1 - beta);",
        "var -= lr * (alpha + sign_decay * sign(grad) * sign(m)) * grad;";
    "CenteredRMSProp":
        "mg += (grad - mg) * (1 - rho); ms += (grad * grad - ms) * (1 - rho);",
        "mom = mom * momentum + grad * lr / sqrt(ms - mg * mg + epsilon); var -= mom;";
    "Ftrl": "const T l2_shrinkage = 0;", ftrl!();
    "FtrlV2": ftrl!();
    "GradientDescent": "var -= delta * alpha;";
    "KerasMomentum":
        "accum = accum * momentum - grad * lr;",
        "var += use_nesterov ? accum * momentum - grad * lr : accum;";
    "Momentum":
        "accum = accum * momentum + grad;",
        "var -= use_nesterov ? grad * lr + accum * momentum * lr : accum * lr;";
    "PowerSign":
        "m = m * beta + grad * (1 - beta);",
        "var -= lr * exp(logbase * (sign_decay * sign(grad) * sign(m))) * grad;";
    "RMSProp":
        "ms += (grad * grad - ms) * (1 - rho);",
        "mom = mom * momentum + grad * lr / sqrt(ms + epsilon); var -= mom;";
};

struct Step {
    body: String,
    /// Of the op's inputs, the variables first.
    names: Vec<&'static str>,
    variables: usize,
}

pub fn build(node: &NodeInfo, rule: &str) -> Result<Compute> {
    let mut body = "using T = decltype(var); ".to_owned();
    for flag in ["multiply_linear_by_lr", "update_slots", "use_nesterov"] {
        if let Some(value) = node.attrs.optional::<bool>(flag)? {
            body += &format!("const bool {flag} = {value}; ");
        }
    }
    let args = node.op.inputs.iter();
    let variables =
        args.clone().filter(|arg| matches!(arg.dtype, ArgType::Fixed(DType::Resource))).count();
    let step = Step { body: body + rule, names: args.map(|arg| arg.name).collect(), variables };
    Ok(Box::new(move |tenant, inputs| {
        let mut variables = SmallVec::<[_; MAX_VARIABLES]>::new();
        for (position, handle) in inputs[..step.variables].iter().enumerate() {
            // The twin words the error.
            let found = Variable::of(handle).ok().filter(|variable| variable.is_initialized());
            variables.push((found.ok_or_else(|| invalid!("a variable has no value"))?, position));
        }
        // The CPU's kernels take their locks in this order too.
        variables.cold_sort_by_key(|&(variable, _)| std::ptr::from_ref(variable));
        let are_distinct = variables.windows(2).all(|pair| !std::ptr::eq(pair[0].0, pair[1].0));
        require!(are_distinct, "a variable is given twice")?;
        let apply = |inputs: &mut [Tensor]| {
            let reachable = tenant.within_reach(inputs)?;
            let values = step.run(&tenant.stream()?, &reachable)?;
            inputs.iter_mut().zip(values).for_each(|(input, value)| *input = value);
            Ok(())
        };
        with_values(&variables, &mut inputs.to_vec(), &apply).map(|()| Outputs::new())
    }))
}

/// Locks the variables, and lets `change` replace their values at their positions in `inputs`.
fn with_values(
    variables: &[(&Variable, usize)],
    inputs: &mut [Tensor],
    change: &dyn Fn(&mut [Tensor]) -> Result<()>,
) -> Result<()> {
    let Some((&(variable, position), rest)) = variables.split_first() else {
        return change(inputs);
    };
    variable.update_anywhere(|value| {
        inputs[position] = value.clone();
        let outcome = with_values(rest, inputs, change);
        *value = std::mem::take(&mut inputs[position]);
        outcome
    })
}

impl Step {
    /// The variables' next values, given the op's inputs with values in place of handles.
    fn run(&self, stream: &Stream, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        expect_more_than_scalars(inputs)?;
        let (dtype, shape) = (inputs[0].dtype(), inputs[0].shape());
        let mut operands = Vec::<Operand>::new();
        for (position, (&name, input)) in self.names.iter().zip(inputs).enumerate() {
            let is_whole = position < self.variables || matches!(name, "grad" | "delta");
            let wanted = if is_whole { shape } else { &[] };
            require!((input.dtype(), input.shape()) == (dtype, wanted), "{name} does not suit")?;
            operands.push((name, View::broadcast(input, shape)?));
        }
        let values = (0..self.variables).map(|_| stream.alloc(dtype, shape));
        let values = values.collect::<Result<Vec<_>>>()?;
        let outputs: Vec<_> =
            self.names.iter().copied().zip(values.iter().map(View::whole)).collect();
        stream.walk(shape, &self.body, &outputs, &operands).map(|()| values)
    }
}
