//! What a queue holds, and how its elements are joined into batches.

use std::fmt;

use ff_framework::NodeInfo;
use ff_pool::ThreadPool;
use ff_tensor::{
    DType, Dims, PartialShape, Result, Shape, Tensor, match_cell, require, try_collect,
};

use super::store::Element;
use crate::rows::stack;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Fifo,
    /// First in, first out, with elements of different sizes.
    Padding,
    /// The element whose first component is lowest leaves first.
    Priority,
    Shuffle {
        seeds: [i64; 2],
    },
}

#[derive(Clone, PartialEq)]
pub struct Signature {
    pub kind: Kind,
    pub capacity: usize,
    /// So many elements stay behind until the queue is closed.
    pub min_after_dequeue: usize,
    dtypes: Vec<DType>,
    /// Empty if any shapes will do.
    shapes: Vec<PartialShape>,
}

impl Signature {
    /// Whether a node that asks for `wanted` may share this queue. One without seeds takes any.
    pub fn serves(&self, wanted: &Signature) -> bool {
        match (self.kind, wanted.kind) {
            (kind @ Kind::Shuffle { .. }, Kind::Shuffle { seeds: [0, 0] }) => {
                *self == Signature { kind, ..wanted.clone() }
            }
            _ => self == wanted,
        }
    }

    pub fn of(node: &NodeInfo) -> Result<Signature> {
        let attrs = node.attrs;
        let kind = match node.op.name.trim_end_matches("V2") {
            "PaddingFIFOQueue" => Kind::Padding,
            "PriorityQueue" => Kind::Priority,
            "RandomShuffleQueue" => {
                Kind::Shuffle { seeds: [attrs.get("seed")?, attrs.get("seed2")?] }
            }
            _ => Kind::Fifo,
        };
        let capacity = usize::try_from(attrs.get::<i64>("capacity")?).unwrap_or(usize::MAX);
        let least: i64 = attrs.optional("min_after_dequeue")?.unwrap_or(0);
        let fits = !matches!(kind, Kind::Shuffle { .. })
            || usize::try_from(least).is_ok_and(|least| least < capacity);
        require!(fits, "min_after_dequeue {least} must be at least 0 and less than the capacity")?;

        let mut dtypes: Vec<_> = attrs.get("component_types")?;
        let mut shapes: Vec<PartialShape> = attrs.get("shapes")?;
        let is_complete =
            shapes.len() == dtypes.len() || shapes.is_empty() && kind != Kind::Padding;
        require!(
            is_complete,
            "a queue has {} component types, but {} shapes",
            dtypes.len(),
            shapes.len()
        )?;
        for shape in &shapes {
            let is_definite = if kind == Kind::Padding {
                shape.rank().is_some()
            } else {
                shape.known().is_some()
            };
            require!(
                is_definite,
                "too little is known of the shape {shape} for a {}",
                node.op.name
            )?;
        }
        if kind == Kind::Priority {
            dtypes.insert(0, DType::I64);
            if !shapes.is_empty() {
                shapes.insert(0, PartialShape::scalar());
            }
        }
        Ok(Signature { kind, capacity, min_after_dequeue: least as usize, dtypes, shapes })
    }

    pub fn kind_name(&self) -> &'static str {
        match self.kind {
            Kind::Fifo => "FIFOQueue",
            Kind::Padding => "PaddingFIFOQueue",
            Kind::Priority => "PriorityQueue",
            Kind::Shuffle { .. } => "RandomShuffleQueue",
        }
    }

    pub fn expect_types(&self, dtypes: &[DType]) -> Result<()> {
        require!(
            self.dtypes == dtypes,
            "the queue holds {}, but the op has {}",
            Dims(&self.dtypes),
            Dims(dtypes)
        )
    }

    /// Checks the shape of each component of an element.
    pub fn expect_shapes<'a>(&self, shapes: impl Iterator<Item = &'a [usize]>) -> Result<()> {
        for (index, shape) in shapes.enumerate() {
            let is_priority = index == 0 && self.kind == Kind::Priority;
            let wanted =
                if is_priority { Some(&PartialShape::scalar()) } else { self.shapes.get(index) };
            let wanted = wanted.unwrap_or(&PartialShape::UNKNOWN);
            let got = Dims(shape);
            require!(
                wanted.admits(shape),
                "Shape mismatch in tuple component {index}. Expected {wanted}, got {got}"
            )?;
        }
        Ok(())
    }

    pub fn expect_batchable(&self) -> Result<()> {
        let kind = self.kind_name();
        require!(
            !self.shapes.is_empty(),
            "{kind}'s DequeueMany and DequeueUpTo require the components to have specified shapes."
        )
    }

    /// Stacks each component, padded with zeros to the largest size along each axis.
    pub fn batch(&self, elements: &[&Element], pool: &ThreadPool) -> Result<Element> {
        let component = |(index, (&dtype, declared)): (usize, (&DType, &PartialShape))| {
            let largest =
                |axis: usize| elements.iter().map(|element| element[index].shape()[axis]).max();
            let sizes = declared.dims().unwrap_or_default().iter().enumerate();
            let shape: Shape =
                sizes.map(|(axis, size)| size.or_else(|| largest(axis)).unwrap_or(0)).collect();
            stack(
                dtype,
                &shape,
                &try_collect(elements.iter().map(|element| padded(&element[index], &shape)))?,
                pool,
            )
        };
        self.dtypes.iter().zip(&self.shapes).enumerate().map(component).collect()
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} of types {} and shapes {}",
            self.kind_name(),
            Dims(&self.dtypes),
            Dims(&self.shapes)
        )?;
        if self.capacity != usize::MAX {
            write!(f, ", capacity {}", self.capacity)?;
        }
        match self.kind {
            Kind::Shuffle { seeds } => {
                write!(f, ", min_after_dequeue {}, seeds {seeds:?}", self.min_after_dequeue)
            }
            _ => Ok(()),
        }
    }
}

/// `tensor` in the first corner of zeros of `shape`.
fn padded(tensor: &Tensor, shape: &[usize]) -> Result<Tensor> {
    let Some((&width, outer)) = tensor.shape().split_last().filter(|_| tensor.shape() != shape)
    else {
        return Ok(tensor.clone());
    };
    let start_of = |mut row: usize| {
        let mut start = 0;
        let mut stride = shape[outer.len()];
        for (&size, &padded_size) in outer.iter().zip(shape).rev() {
            start += row % size * stride;
            (row, stride) = (row / size, stride * padded_size);
        }
        start
    };
    let mut out = Tensor::zeros(tensor.dtype(), shape)?;
    match_cell!(tensor.dtype(), T => {
        let to = out.cells_mut::<T>()?;
        for (row, cells) in tensor.cells::<T>()?.chunks(width.max(1)).enumerate() {
            to[start_of(row)..][..width].clone_from_slice(cells);
        }
    });
    Ok(out)
}
