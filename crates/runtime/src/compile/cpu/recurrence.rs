//! A whole recurrent layer as one job for the thread pool.
//!
//! Each thread owns a slice of the units for all the steps: it keeps their weights in its cache,
//! and computes their gates and their next state. All that passes between threads in a step is the
//! slices of the hidden state.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use bytemuck::{cast_slice, cast_slice_mut};
use ff_framework::{Cancellation, Kernel, KernelCtx};
use ff_ir::{Cell, CellInput};
use ff_kernels_math::fusion::Fusion;
use ff_kernels_nn::fused::FusedLinear;
use ff_simd::{Epilogue, Matrix, Residual, gemm_panels};
use ff_tensor::{DType, Result, Status, Tensor, status, try_vec};
use parking_lot::Mutex;
use smallvec::SmallVec;

/// A slice with fewer multiply-adds in a step would spend its time waiting for the others.
const MIN_SLICE_WORK: usize = 32 << 10;
/// Slices start at multiples of this many units, or of the weights' panels if those are wider.
const MIN_SLICE_UNITS: usize = 16;
const POLLS_PER_YIELD: u32 = 1024;

pub struct Recurrence {
    pub cell: Cell,
    pub gates: Fusion,
    pub layer: FusedLinear,
}

/// Some consecutive units.
struct Slice {
    units: Range<usize>,
    /// The panels of the weights that their gates need.
    panels: Vec<usize>,
    progress: Progress,
    /// Their part of the hidden state, before even and odd steps.
    hidden: [Box<[AtomicU32]>; 2],
    work: Mutex<Work>,
}

/// On cache lines of its own, since other threads poll it.
#[derive(Default)]
#[repr(align(128))]
struct Progress {
    steps_done: AtomicUsize,
    /// Until its thread comes, if it ever does, the others do its steps.
    has_owner: AtomicBool,
}

/// These have every unit's place, but only `hidden` has values outside the slice.
#[repr(align(128))]
struct Work {
    hidden: Vec<f32>,
    product: Vec<f32>,
    states: Vec<Vec<f32>>,
    /// The slice's part of each output of the gates, for one row.
    outputs: Vec<Vec<f32>>,
    /// The slice's part of each sequence.
    sequences: Vec<Vec<f32>>,
}

struct Job<'a> {
    cell: &'a Cell,
    gates: &'a Fusion,
    layer: &'a FusedLinear,
    /// The bytes of each input, and its element width.
    inputs: Vec<(&'a [u8], usize)>,
    slices: Vec<Slice>,
    cancellation: &'a Cancellation<'a>,
    failure: OnceLock<Status>,
}

impl Recurrence {
    fn slice(&self, units: Range<usize>, initial: &[Tensor]) -> Result<Slice> {
        let cell = &self.cell;
        let matrix = self.layer.matrix()?;
        let reads = self
            .gates
            .inputs()
            .iter()
            .filter(|input| cell.inputs[input.position] == CellInput::Product);
        let columns =
            reads.map(|input| input.first_column + units.start..input.first_column + units.end);
        let width = matrix.panel_width();
        let mut panels: Vec<_> =
            columns.flat_map(|span| span.start / width..span.end.div_ceil(width)).collect();
        panels.sort_unstable();
        panels.dedup();
        let hidden = initial[cell.hidden].data::<f32>()?;
        let own = || {
            hidden
                .chunks(cell.units)
                .flat_map(|row| &row[units.clone()])
                .map(|value| value.to_bits().into())
        };
        let work = Work {
            hidden: hidden.to_vec(),
            product: try_vec(0.0, cell.batch * matrix.columns())?,
            states: initial
                .iter()
                .map(|state| Ok(state.data()?.to_vec()))
                .collect::<Result<_>>()?,
            outputs: vec![vec![0.0; units.len()]; cell.gates.outputs.len()],
            sequences: cell
                .sequences
                .iter()
                .map(|_| try_vec(0.0, cell.steps * cell.batch * units.len()))
                .collect::<Result<_>>()?,
        };
        Ok(Slice {
            hidden: [own().collect(), own().collect()],
            units,
            panels,
            progress: Progress::default(),
            work: work.into(),
        })
    }
}

impl Kernel for Recurrence {
    fn arithmetic(&self) -> Option<&'static str> {
        self.layer.arithmetic()
    }

    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let cell = &self.cell;
        let matrix = self.layer.matrix()?;
        let pool = cx.pool();
        let Cell { steps, batch, units, .. } = *cell;
        let most =
            (batch * matrix.rows() * matrix.columns() / MIN_SLICE_WORK).clamp(1, pool.threads());
        let share =
            units.div_ceil(most).next_multiple_of(matrix.panel_width().max(MIN_SLICE_UNITS));
        let slice = |first: usize| {
            self.slice(first..units.min(first + share), &cx.inputs()[..cell.next_states.len()])
        };
        let job = Job {
            cell,
            gates: &self.gates,
            layer: &self.layer,
            inputs: cx
                .inputs()
                .iter()
                .map(|input| Ok((input.bytes()?, input.dtype().width())))
                .collect::<Result<_>>()?,
            slices: (0..units).step_by(share).map(slice).collect::<Result<_>>()?,
            cancellation: cx.env.cancellation,
            failure: OnceLock::new(),
        };
        pool.run(job.slices.len(), |own| job.take_part(own));
        let Job { slices, failure, .. } = job;
        failure.into_inner().map_or(Ok(()), Err)?;

        let states = cell.next_states.iter().map(|_| Tensor::alloc(DType::F32, &[batch, units]));
        let sequences =
            cell.sequences.iter().map(|_| Tensor::alloc(DType::F32, &[steps, batch, units]));
        let mut outputs = states.chain(sequences).collect::<Result<Vec<_>>>()?;
        for Slice { units: own, work, .. } in slices {
            let Work { states, sequences, .. } = work.into_inner();
            let states = states.iter().map(|state| (&state[own.start..], units));
            for (output, (part, stride)) in outputs
                .iter_mut()
                .zip(states.chain(sequences.iter().map(|part| (&part[..], own.len()))))
            {
                for (row, part) in
                    output.data_mut::<f32>()?.chunks_mut(units).zip(part.chunks(stride))
                {
                    row[own.clone()].copy_from_slice(&part[..own.len()]);
                }
            }
        }
        cx.set_outputs(outputs)
    }
}

impl Job<'_> {
    fn take_part(&self, own: usize) {
        /// Keeps the other threads from waiting for one that has panicked.
        struct Watch<'a>(&'a OnceLock<Status>);
        impl Drop for Watch<'_> {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    self.0.get_or_init(|| status!(Internal, "a step of a recurrence panicked"));
                }
            }
        }
        let _watch = Watch(&self.failure);
        self.slices[own].progress.has_owner.store(true, Relaxed);
        let (earlier, later) = self.slices.split_at(own);
        let all_steps = (0..self.cell.steps).try_for_each(|step| {
            self.cancellation.check()?;
            later
                .iter()
                .chain(earlier)
                .enumerate()
                .try_for_each(|(turn, slice)| self.see_done(slice, step, turn == 0))
        });
        if let Err(error) = all_steps {
            self.failure.get_or_init(|| error);
        }
    }

    /// Returns once the slice has done `step`, which every slice is ready for.
    fn see_done(&self, slice: &Slice, step: usize, is_own: bool) -> Result<()> {
        let is_due = || slice.progress.steps_done.load(Acquire) == step;
        let mut polls = 0u32;
        while is_due() {
            let may_work = is_own || !slice.progress.has_owner.load(Relaxed);
            if let Some(mut work) =
                may_work.then(|| slice.work.try_lock()).flatten().filter(|_| is_due())
            {
                self.advance(slice, &mut work, step)?;
                slice.progress.steps_done.store(step + 1, Release);
                return Ok(());
            }
            self.failure.get().cloned().map_or(Ok(()), Err)?;
            polls = polls.wrapping_add(1);
            if polls.is_multiple_of(POLLS_PER_YIELD) {
                std::thread::yield_now()
            } else {
                std::hint::spin_loop()
            }
        }
        Ok(())
    }

    fn item(&self, position: usize, step: usize) -> (&[u8], usize) {
        let (bytes, width) = self.inputs[position];
        let len = bytes.len() / self.cell.steps;
        (&bytes[step * len..][..len], width)
    }

    fn advance(&self, slice: &Slice, work: &mut Work, step: usize) -> Result<()> {
        let cell = self.cell;
        let own = &slice.units;
        let Work { hidden, product, states, outputs, sequences } = work;
        for other in &self.slices {
            for (row, part) in
                hidden.chunks_mut(cell.units).zip(other.hidden[step % 2].chunks(other.units.len()))
            {
                row[other.units.clone()]
                    .iter_mut()
                    .zip(part)
                    .for_each(|(value, bits)| *value = f32::from_bits(bits.load(Relaxed)));
            }
        }
        let residual = cell.addend.map_or(Residual::None, |position| {
            Residual::Values(cast_slice(self.item(position, step).0))
        });
        // To and fro, so that each step starts with the weights that are freshest in the cache.
        let count = slice.panels.len();
        let panels = (0..count)
            .map(|turn| slice.panels[if step.is_multiple_of(2) { turn } else { count - 1 - turn }]);
        let left = Matrix::new(hidden, cell.batch, cell.units);
        let epilogue = Epilogue { residual, ..self.layer.epilogue()? };
        gemm_panels(left, self.layer.matrix()?, panels, product, epilogue)
            .map_err(|error| status!(ResourceExhausted, "{error}"))?;

        for row in 0..cell.batch {
            let elements = row * cell.units + own.start..row * cell.units + own.end;
            let tensor = |position: usize| match cell.inputs[position] {
                CellInput::Product => (cast_slice(product), size_of::<f32>()),
                CellInput::State(state) => (cast_slice(&states[state]), size_of::<f32>()),
                CellInput::Item(position) => self.item(position, step),
                CellInput::Whole(position) => self.inputs[position],
            };
            let mut targets: SmallVec<[&mut [u8]; 4]> =
                outputs.iter_mut().map(|output| cast_slice_mut(output)).collect();
            self.gates.compute_elements(tensor, elements.clone(), &mut targets)?;
            drop(targets);
            let shared = &slice.hidden[(step + 1) % 2][row * own.len()..];
            shared
                .iter()
                .zip(&outputs[cell.next_states[cell.hidden]])
                .for_each(|(bits, value)| bits.store(value.to_bits(), Relaxed));
            for (state, &output) in states.iter_mut().zip(&cell.next_states) {
                state[elements.clone()].copy_from_slice(&outputs[output]);
            }
            for (sequence, &output) in sequences.iter_mut().zip(&cell.sequences) {
                sequence[(step * cell.batch + row) * own.len()..][..own.len()]
                    .copy_from_slice(&outputs[output]);
            }
        }
        Ok(())
    }
}
