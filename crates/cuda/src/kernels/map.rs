//! One kernel for all element-wise work and all strided copies: some statements over views.

use std::ffi::c_void;
use std::fmt::Write;

use ff_tensor::{DType, Result, Shape, Tensor, broadcast_shapes, element_count, require};
use smallvec::SmallVec;

use super::types::{as_words, c_type, wide_type};
use super::view::{MAX_RANK, View};
use crate::card::Stream;
use crate::launch::{THREADS, narrow, source};
use crate::memory::address;

pub const MAX_VIEWS: usize = 48;
const PER_THREAD: usize = 4;
/// Of the inputs of a formula.
pub const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

/// A view, and what the statements call its element.
pub type Operand<'a> = (&'a str, View);

/// As in `cu/map.cu`, whose `views` are the first of these.
#[repr(C)]
struct Walk {
    len: i32,
    rank: i32,
    sizes: [i32; MAX_RANK],
    views: [Steps; MAX_VIEWS],
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Steps {
    value: u64,
    strides: [i32; MAX_RANK],
}

impl Walk {
    /// Merges the neighbouring axes that every view walks as one.
    fn new(shape: &[usize], views: &[&View]) -> Result<Walk> {
        let len = narrow(element_count(shape)?)?;
        require!(
            len > 0 && views.len() <= MAX_VIEWS && views.iter().all(|view| view.covers(shape)),
            "a misfit view"
        )?;
        views.iter().try_for_each(|view| narrow(view.tensor.len()).map(drop))?;
        let mut sizes = [0; MAX_RANK];
        let mut steps = [Steps::default(); MAX_VIEWS];
        let mut rank = 0;
        for (axis, &size) in shape.iter().enumerate().rev().filter(|&(_, &size)| size > 1) {
            let continues = |(view, steps): (&&View, &Steps)| {
                view.strides[axis] == steps.strides[rank - 1] as isize * sizes[rank - 1] as isize
            };
            if rank > 0 && views.iter().zip(&steps).all(continues) {
                sizes[rank - 1] *= size as i32;
                continue;
            }
            require!(rank < MAX_RANK, "a GPU kernel walks at most {MAX_RANK} axes")?;
            sizes[rank] = size as i32;
            for (view, steps) in views.iter().zip(&mut steps) {
                steps.strides[rank] = view.strides[axis] as i32;
            }
            rank += 1;
        }
        Ok(Walk { len, rank: rank as i32, sizes, views: steps })
    }
}

/// What precedes `cu/map.cu`.
fn definitions(body: &str, outputs: &[Operand], inputs: &[Operand]) -> Result<String> {
    let views = outputs.len() + inputs.len();
    let mut text = format!("constexpr int VIEWS = {views};\n#define BODY {body}");
    for (list, operands, first) in [("OUTPUTS", outputs, 0), ("INPUTS", inputs, outputs.len())] {
        let _ = write!(text, "\n#define {list}(X)");
        for ((name, View { tensor, .. }), view) in operands.iter().zip(first..) {
            let [stored, wide] = [c_type(tensor.dtype())?, wide_type(tensor.dtype())?];
            let _ = write!(text, " X({view}, {name}, {stored}, {wide})");
        }
    }
    Ok(text)
}

impl Stream<'_> {
    /// Runs `body`, one line of C++, at each position of `shape`. It finds the elements of `inputs`
    /// in variables, and leaves those of `outputs` in such. An output may be one of the inputs.
    pub fn walk(
        &self,
        shape: &[usize],
        body: &str,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Result<()> {
        let are_here = outputs.iter().all(|(_, view)| self.holds(&view.tensor));
        require!(are_here, "an output is not on the GPU")?;
        let defines = definitions(body, outputs, inputs)?;
        let views: SmallVec<[_; 8]> = outputs.iter().chain(inputs).map(|(_, view)| view).collect();
        let mut walk = Walk::new(shape, &views)?;
        let mut tensors = SmallVec::<[_; 8]>::new();
        let mut addresses = [0; MAX_VIEWS];
        for ((view, steps), at) in views.iter().zip(&mut walk.views).zip(&mut addresses) {
            let tensor = &view.tensor;
            // A number on the host goes with the launch, which saves a copy.
            if tensor.len() == 1 && !tensor.is_on_device() {
                let bytes = tensor.bytes()?.iter().rev();
                steps.value = bytes.fold(0, |value, &byte| value << 8 | u64::from(byte));
                continue;
            }
            let tensor = self.resident(tensor)?;
            *at = address(&tensor) + (view.start * tensor.dtype().width()) as u64;
            tensors.push(tensor);
        }
        let pointers = addresses[..views.len()].iter_mut().map(|at| std::ptr::from_mut(at).cast());
        let blocks = (walk.len as usize).div_ceil(THREADS * PER_THREAD);
        let mut args: SmallVec<[*mut c_void; 8]> =
            [(&raw mut walk).cast()].into_iter().chain(pointers).collect();
        // SAFETY: the views stay within their tensors, whose types the definitions give.
        unsafe { self.launch(source!("map"), &defines, blocks, &mut args) }
    }

    /// Writes `formula`, a C expression in the broadcast inputs `a` to `e`, to `out`, which may be
    /// one of them. `T` is the type of the last.
    pub fn map_into(&self, out: &Tensor, formula: &str, inputs: &[&Tensor]) -> Result<()> {
        require!((1..=NAMES.len()).contains(&inputs.len()), "a formula has up to five inputs")?;
        let named = NAMES.into_iter().zip(inputs);
        let inputs = named.map(|(name, input)| Ok((name, View::broadcast(input, out.shape())?)));
        let inputs = inputs.collect::<Result<SmallVec<[_; 3]>>>()?;
        let last = NAMES[inputs.len() - 1];
        let body = format!("using T = decltype({last}); const auto out = {formula};");
        self.walk(out.shape(), &body, &[("out", View::whole(out))], &inputs)
    }

    /// As `map_into`, for a new tensor.
    pub fn map(&self, dtype: DType, formula: &str, inputs: &[&Tensor]) -> Result<Tensor> {
        let shape = inputs
            .iter()
            .try_fold(Shape::new(), |shape, input| broadcast_shapes(&shape, input.shape()))?;
        let out = self.alloc(dtype, &shape)?;
        self.map_into(&out, formula, inputs).map(|()| out)
    }

    /// The tensor on this card, in that type.
    pub fn converted(&self, x: &Tensor, dtype: DType) -> Result<Tensor> {
        if x.dtype() == dtype { self.resident(x) } else { self.map(dtype, "a", &[x]) }
    }

    pub fn copy_view(&self, shape: &[usize], to: &View, from: View) -> Result<()> {
        require!(to.tensor.dtype() == from.tensor.dtype(), "a copy cannot change the type")?;
        let words = |view: View| Ok(("a", View { tensor: as_words(&view.tensor)?, ..view }));
        let [to, from]: [Result<Operand>; 2] = [to.clone(), from].map(words);
        self.walk(shape, "", &[to?], &[from?])
    }

    /// A view as a tensor of its own.
    pub fn collect(&self, shape: &[usize], from: View) -> Result<Tensor> {
        let out = self.alloc(from.tensor.dtype(), shape)?;
        self.copy_view(shape, &View::whole(&out), from).map(|()| out)
    }

    pub fn zeros(&self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        self.collect(shape, View::broadcast(&Tensor::zeros(dtype, &[])?, shape)?)
    }

    pub fn transpose(&self, x: &Tensor, order: &[usize]) -> Result<Tensor> {
        let is_permutation =
            order.len() == x.rank() && (0..x.rank()).all(|axis| order.contains(&axis));
        require!(is_permutation, "not a permutation")?;
        let whole = View::whole(x);
        let shape = order.iter().map(|&axis| x.shape()[axis]).collect::<Shape>();
        self.collect(
            &shape,
            View { strides: order.iter().map(|&axis| whole.strides[axis]).collect(), ..whole },
        )
    }
}
