//! Several element-wise ops as one pass over memory.
//!
//! It runs the ops' own loops a block at a time, so what passes between them stays in the
//! first-level cache, and the results are the same to the bit.

use std::any::Any;
use std::ops::Range;

use bytemuck::cast_slice_mut;
use ff_framework::{Kernel, KernelCtx};
use ff_simd::Activation;
use ff_tensor::{DType, Dims, Result, Shape, Tensor, require};
use smallvec::SmallVec;

use super::Prepared;
use super::broadcast::{Layout, Piece, Source};
use super::loops::{Loop, MAX_OPERANDS, Operand};
use crate::select::SelectPlain;

pub const MAX_INPUTS: usize = 12;
/// The elements in a block.
const BLOCK: usize = 1024;
/// Registers start at multiples of this many bytes.
const CACHE_LINE: usize = 64;

type Walk = fn(&Layout<MAX_INPUTS>, &[Source], Range<usize>, &mut Piece) -> Result<()>;

/// The loop of one op.
pub struct Stage(Loop);

impl Stage {
    /// `None` unless the kernel is element-wise and cannot fail, for inputs that broadcast or, if
    /// `are_alike`, have one shape.
    pub fn of(kernel: Box<dyn Kernel>, are_alike: bool) -> Option<Stage> {
        let kernel: Box<dyn Any> = kernel;
        let inner = match kernel.downcast::<Loop>().map_err(|other| other.downcast::<SelectPlain>())
        {
            Ok(inner) => *inner,
            Err(Ok(select)) => select.0,
            Err(Err(other)) => other.downcast::<Prepared>().ok().filter(|_| are_alike)?.inner,
        };
        (!inner.is_partial).then_some(Stage(inner))
    }

    pub fn activation(activation: Activation) -> Stage {
        let inner = Loop::new(DType::F32, move |operands, out| {
            activation.map(operands[0].elements(), cast_slice_mut(out));
            Ok(())
        });
        Stage(inner.costing(activation.cost()))
    }
}

/// An input tensor, or some consecutive columns of its last axis.
#[derive(Clone, PartialEq)]
pub struct Input {
    /// Of the kernel's inputs.
    pub position: usize,
    pub shape: Shape,
    pub first_column: usize,
}

/// Where a stage finds an operand.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Input(usize),
    /// The result of an earlier stage.
    Stage(usize),
}

struct Instruction {
    inner: Loop,
    /// Indices among the inputs, or after those among the targets: the outputs, and then the
    /// registers.
    operands: SmallVec<[usize; MAX_OPERANDS]>,
    target: usize,
}

pub struct Fusion {
    shape: Shape,
    inputs: Vec<Input>,
    pub(super) layout: Layout<MAX_INPUTS>,
    instructions: Vec<Instruction>,
    output_types: Vec<DType>,
    /// The element width of each register.
    registers: Vec<usize>,
    /// The inputs that the last output may overwrite.
    reusable: Vec<usize>,
    pub(super) cost: usize,
}

impl Fusion {
    /// Every stage's result has `shape`, which is not empty. `outputs` are stages, in order, and
    /// end with the last.
    pub fn new(
        shape: Shape,
        inputs: Vec<Input>,
        stages: Vec<(Stage, Vec<Place>)>,
        outputs: &[usize],
    ) -> Fusion {
        let is_read_after = |stage: usize, after: usize| {
            stages[after + 1..].iter().any(|(_, places)| places.contains(&Place::Stage(stage)))
        };
        // For each register, its width and the stage whose result it last held.
        let mut registers = Vec::<(usize, usize)>::new();
        let mut targets = Vec::new();
        for (index, (Stage(inner), _)) in stages.iter().enumerate() {
            let width = inner.output.width();
            targets.push(outputs.iter().position(|&output| output == index).unwrap_or_else(|| {
                let is_free =
                    |&(own, held): &(usize, usize)| own == width && !is_read_after(held, index - 1);
                let register = registers.iter().position(is_free).unwrap_or(registers.len());
                registers.resize(registers.len().max(register + 1), (width, index));
                registers[register].1 = index;
                outputs.len() + register
            }));
        }
        let is_reusable = |&index: &usize| {
            let input = &inputs[index];
            let uses = inputs.iter().filter(|other| other.position == input.position).count();
            let last_reads = stages.last().into_iter().flat_map(|(_, places)| places);
            input.shape == shape
                && uses == 1
                && last_reads.filter(|&&place| place == Place::Input(index)).count() <= 1
        };
        let reusable = (0..inputs.len()).filter(is_reusable).collect();
        let output_types = outputs.iter().map(|&output| stages[output].0.0.output).collect();
        let instruction = |((Stage(inner), places), &target): ((Stage, Vec<Place>), &usize)| {
            let index = |place| match place {
                Place::Input(input) => input,
                Place::Stage(stage) => inputs.len() + targets[stage],
            };
            Instruction { inner, operands: places.into_iter().map(index).collect(), target }
        };
        let instructions: Vec<_> = stages.into_iter().zip(&targets).map(instruction).collect();
        Fusion {
            layout: Layout::new(inputs.iter().map(|input| &*input.shape), &shape),
            cost: instructions.iter().map(|instruction| instruction.inner.cost).sum(),
            registers: registers.into_iter().map(|(width, _)| width).collect(),
            shape,
            inputs,
            instructions,
            output_types,
            reusable,
        }
    }

    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// Computes any `elements` of the outputs, on this thread. `tensor` gives the bytes and the
    /// element width of the input at a position.
    pub fn compute_elements<'a>(
        &self,
        tensor: impl Fn(usize) -> (&'a [u8], usize),
        elements: Range<usize>,
        outputs: &mut [&mut [u8]],
    ) -> Result<()> {
        let mut sources = [None; MAX_INPUTS];
        for (source, input) in sources.iter_mut().zip(&self.inputs) {
            let (bytes, width) = tensor(input.position);
            *source = Some((&bytes[input.first_column * width..], width));
        }
        self.run_part(Layout::rows, &sources[..self.inputs.len()], elements, outputs)
    }

    /// Computes `elements` of the outputs, which is what `outputs` hold.
    pub(super) fn run_part(
        &self,
        walk: Walk,
        sources: &[Source],
        elements: Range<usize>,
        outputs: &mut [&mut [u8]],
    ) -> Result<()> {
        let first = elements.start;
        let block = BLOCK.min(elements.len()).next_multiple_of(CACHE_LINE);
        let mut registers =
            Tensor::alloc(DType::U8, &[block * self.registers.iter().sum::<usize>()])?;
        let registers = registers.bytes_mut()?;
        walk(&self.layout, sources, elements, &mut |operands, piece| {
            for start in piece.clone().step_by(BLOCK) {
                let len = BLOCK.min(piece.end - start);
                let mut inputs = [Operand::Output; MAX_INPUTS];
                for ((input, &operand), source) in inputs.iter_mut().zip(operands).zip(sources) {
                    *input = match (operand, source) {
                        (Operand::Run(run), Some((_, width))) => {
                            Operand::Run(&run[(start - piece.start) * width..][..len * width])
                        }
                        _ => operand,
                    };
                }
                let mut targets = SmallVec::<[&mut [u8]; 16]>::new();
                for (output, width) in
                    outputs.iter_mut().zip(self.output_types.iter().map(|dtype| dtype.width()))
                {
                    targets.push(&mut output[(start - first) * width..][..len * width]);
                }
                let mut rest = &mut *registers;
                for width in &self.registers {
                    let (register, later) = rest.split_at_mut(block * width);
                    targets.push(&mut register[..len * width]);
                    rest = later;
                }
                self.run_block(&inputs[..sources.len()], &mut targets)?;
            }
            Ok(())
        })
    }

    /// An input that is `Operand::Output` is in the last output, which only the last instruction
    /// writes.
    fn run_block(&self, inputs: &[Operand], targets: &mut [&mut [u8]]) -> Result<()> {
        let last_output = self.output_types.len() - 1;
        for Instruction { inner, operands: places, target } in &self.instructions {
            let out = std::mem::take(&mut targets[*target]);
            let mut operands = [Operand::Output; MAX_OPERANDS];
            for (operand, &place) in operands.iter_mut().zip(places) {
                *operand = match inputs.get(place) {
                    None => Operand::Run(targets[place - inputs.len()]),
                    Some(Operand::Output) if *target != last_output => {
                        Operand::Run(targets[last_output])
                    }
                    Some(&input) => input,
                };
            }
            inner.run(&operands[..places.len()], out)?;
            targets[*target] = out;
        }
        Ok(())
    }

    pub(super) fn check_shapes(&self, cx: &KernelCtx) -> Result<()> {
        self.inputs.iter().try_for_each(|Input { position, shape, .. }| {
            let given = cx.input(*position).shape();
            require!(
                given == &shape[..],
                "expected the shape {}, but got {}",
                Dims(shape),
                Dims(given)
            )
        })
    }

    /// The input at the position `reused` has become an output.
    #[inline]
    pub(super) fn sources<'a>(
        &self,
        cx: &'a KernelCtx,
        reused: Option<usize>,
    ) -> Result<[Source<'a>; MAX_INPUTS]> {
        let mut sources = [None; MAX_INPUTS];
        for (source, input) in sources.iter_mut().zip(&self.inputs) {
            if Some(input.position) != reused {
                let tensor = cx.input(input.position);
                let width = tensor.dtype().width();
                *source = Some((&tensor.bytes()?[input.first_column * width..], width));
            }
        }
        Ok(sources)
    }

    fn run(
        &self,
        sources: &[Source],
        outputs: &mut [Tensor],
        pool: &ff_pool::ThreadPool,
    ) -> Result<()> {
        let len = outputs[0].len();
        let mut outputs =
            outputs.iter_mut().map(Tensor::bytes_mut).collect::<Result<SmallVec<[_; 4]>>>()?;
        let tasks = pool.tasks_for(len.saturating_mul(self.cost));
        if tasks == 1 {
            return self.run_part(Layout::for_each_piece, sources, 0..len, &mut outputs);
        }
        let share = len.div_ceil(tasks).next_multiple_of(self.layout.granule());
        let mut parts: Vec<Vec<&mut [u8]>> = (0..len.div_ceil(share)).map(|_| Vec::new()).collect();
        for (output, dtype) in outputs.into_iter().zip(&self.output_types) {
            parts
                .iter_mut()
                .zip(output.chunks_mut(share * dtype.width()))
                .for_each(|(part, own)| part.push(own));
        }
        pool.try_for_each_chunk(&mut parts, 1, |index, part| {
            self.run_part(
                Layout::for_each_piece,
                sources,
                index * share..len.min((index + 1) * share),
                &mut part[0],
            )
        })
    }
}

impl Kernel for Fusion {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        self.check_shapes(cx)?;
        let is_spare = |&&index: &&usize| {
            let input = cx.input(self.inputs[index].position);
            input.is_exclusive() && Some(&input.dtype()) == self.output_types.last()
        };
        let reused = self.reusable.iter().find(is_spare).map(|&index| self.inputs[index].position);
        let fresh = &self.output_types[..self.output_types.len() - usize::from(reused.is_some())];
        let mut outputs = SmallVec::<[Tensor; 2]>::new();
        for &dtype in fresh {
            outputs.push(Tensor::alloc(dtype, &self.shape)?);
        }
        outputs.extend(reused.map(|position| cx.take_input(position)));
        let sources = self.sources(cx, reused)?;
        self.run(&sources[..self.inputs.len()], &mut outputs, cx.pool())?;
        cx.set_outputs(outputs)
    }
}
