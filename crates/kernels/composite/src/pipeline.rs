//! Ops in a row, each of which takes the result of the one before.

use std::ops::Range;

use ff_framework::{Attrs, Kernel, KernelCtx, ShapeCtx};
use ff_kernels_compose::{Delegate, find};
use ff_tensor::Result;

/// The kernel of an op, with those of `attrs` that it has.
pub fn delegate(op: &str, attrs: &Attrs) -> Result<Delegate> {
    let families = [
        ff_kernels_array::KERNELS,
        ff_kernels_image::KERNELS,
        ff_kernels_math::KERNELS,
        ff_kernels_nn::KERNELS,
        ff_kernels_text::KERNELS,
    ];
    Delegate::new(&families.concat(), op, attrs)
}

/// One op. The result so far is its first input, and `arguments` of the whole are its others.
struct Stage {
    kernel: Delegate,
    arguments: Range<usize>,
}

/// Starts from input 0, and uses the other inputs in order. The first stage gives any outputs after the first.
#[derive(Default)]
pub struct Pipeline(Vec<Stage>);

impl Pipeline {
    /// Adds an op that takes the next `arguments` inputs.
    pub fn then(mut self, op: &str, attrs: &Attrs, arguments: usize) -> Result<Pipeline> {
        let arguments = self.input_count()..self.input_count() + arguments;
        self.0.push(Stage { kernel: delegate(op, attrs)?, arguments });
        Ok(self)
    }

    pub fn input_count(&self) -> usize {
        self.0.last().map_or(1, |stage| stage.arguments.end)
    }

    pub fn boxed(self) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(self))
    }
}

impl Kernel for Pipeline {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let mut value = cx.take_input(0);
        for (position, stage) in self.0.iter().enumerate() {
            let arguments = stage.arguments.clone().map(|input| cx.take_input(input));
            let mut inputs: Vec<_> = [value].into_iter().chain(arguments).collect();
            let mut outputs = stage.kernel.run_all(cx.env, &mut inputs)?;
            value = std::mem::take(&mut outputs[0]);
            if position == 0 {
                cx.set_outputs(outputs)?;
            }
        }
        cx.set_output(0, value)
    }
}

/// Infers shapes as an op of the neural network family does, whose inputs and attributes this one starts with.
pub fn shape_of(op: &str, c: &mut ShapeCtx) -> Result<()> {
    (find(ff_kernels_nn::KERNELS, op)?.shape)(c)
}
