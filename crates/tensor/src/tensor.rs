//! A dense row-major array in a shared buffer. Clones share the buffer; writing copies it first if
//! it is shared.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, ptr, slice};

use smallvec::SmallVec;

use crate::buffer::Buffer;
use crate::shape::copy_shape;
use crate::{
    ALIGNMENT, Bool, Cell, Complex32, Complex64, DType, DeviceMemory, Dims, Element, Object,
    Result, Shape, TString, bf16, element_count, f16, invalid, match_cell, match_dtype, require,
    status,
};

pub struct Tensor {
    dtype: DType,
    /// Then the type is plain, and `data` is an address that only the device can read.
    is_on_device: bool,
    shape: Shape,
    len: usize,
    /// `len` initialised elements, aligned for their type, that live as long as `buffer`.
    data: *mut u8,
    /// `None` only in the default tensor.
    buffer: Option<Buffer>,
}

// SAFETY: `data` points into `buffer`, which is `Send + Sync`, and is written only while that is
// exclusive.
unsafe impl Send for Tensor {}
// SAFETY: a shared reference only reads the elements, since writing takes `&mut` and an exclusive
// buffer.
unsafe impl Sync for Tensor {}

impl Tensor {
    /// Strings and objects are empty. Plain elements may be left from an earlier tensor, so the
    /// caller writes them all.
    #[inline]
    pub fn alloc(dtype: DType, shape: &[usize]) -> Result<Tensor> {
        require!(dtype != DType::Invalid, "a tensor cannot have the type {dtype}")?;
        let len = element_count(shape)?;
        let buffer = Buffer::new(dtype, len).ok_or_else(|| {
            status!(
                ResourceExhausted,
                "OOM when allocating a {dtype} tensor of shape {}",
                Dims(shape)
            )
        })?;
        Ok(Tensor {
            dtype,
            is_on_device: false,
            shape: copy_shape(shape),
            len,
            data: buffer.data(),
            buffer: Some(buffer),
        })
    }

    /// As [`alloc`](Self::alloc), for a large tensor that the system is about to fill from a file.
    pub fn alloc_resident(dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let tensor = Tensor::alloc(dtype, shape)?;
        crate::memory::fault_in(tensor.data, tensor.byte_len());
        Ok(tensor)
    }

    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let mut tensor = Tensor::alloc(dtype, shape)?;
        if dtype.is_plain() {
            tensor.bytes_mut()?.fill(0);
        }
        Ok(tensor)
    }

    pub fn from_slice<T: Element>(shape: &[usize], values: &[T]) -> Result<Tensor> {
        let fits = element_count(shape)? == values.len();
        require!(fits, "{} values do not fill the shape {}", values.len(), Dims(shape))?;
        let mut tensor = Tensor::alloc(T::DTYPE, shape)?;
        tensor.data_mut()?.clone_from_slice(values);
        Ok(tensor)
    }

    pub fn vector<T: Element>(values: &[T]) -> Result<Tensor> {
        Tensor::from_slice(&[values.len()], values)
    }

    pub fn scalar<T: Element>(value: T) -> Result<Tensor> {
        let mut tensor = Tensor::alloc(T::DTYPE, &[])?;
        tensor.data_mut()?[0] = value;
        Ok(tensor)
    }

    /// An int32 or int64 tensor, as ops return shapes and indices.
    pub fn from_indices(dtype: DType, shape: &[usize], values: &[i64]) -> Result<Tensor> {
        match dtype {
            DType::I64 => Tensor::from_slice(shape, values),
            DType::I32 => {
                let narrow = |&value| {
                    i32::try_from(value).map_err(|_| invalid!("{value} does not fit an int32"))
                };
                Tensor::from_slice(
                    shape,
                    &values.iter().map(narrow).collect::<Result<SmallVec<[i32; 8]>>>()?,
                )
            }
            _ => Err(invalid!("indices must be int32 or int64, not {dtype}")),
        }
    }

    /// Wraps memory that someone else owns. It is never written, and `release` runs when the last
    /// holder is dropped.
    ///
    /// # Safety
    /// Until then, `data` is non-null and holds the elements of `shape`, aligned for their type and
    /// initialised whenever an op reads them. `dtype` is plain or `String`.
    pub unsafe fn from_foreign(
        dtype: DType,
        shape: &[usize],
        data: *mut u8,
        release: impl FnOnce() + Send + Sync + 'static,
    ) -> Result<Tensor> {
        Tensor::over(dtype, shape, data, Buffer::foreign(Box::new(release)))
    }

    /// Plain elements at `address` of an accelerator's memory. The host's accessors refuse them.
    pub fn on_device(
        dtype: DType,
        shape: &[usize],
        address: usize,
        memory: Box<dyn DeviceMemory>,
    ) -> Result<Tensor> {
        require!(dtype.is_plain(), "a {dtype} tensor cannot be in a device's memory")?;
        Tensor::over(dtype, shape, ptr::without_provenance_mut(address), Buffer::on_device(memory))
    }

    fn over(
        dtype: DType,
        shape: &[usize],
        data: *mut u8,
        buffer: Option<Buffer>,
    ) -> Result<Tensor> {
        let is_on_device = buffer
            .as_ref()
            .ok_or_else(|| status!(ResourceExhausted, "out of memory"))?
            .device_memory()
            .is_some();
        Ok(Tensor {
            dtype,
            is_on_device,
            shape: copy_shape(shape),
            len: element_count(shape)?,
            data,
            buffer,
        })
    }

    #[inline]
    pub fn is_on_device(&self) -> bool {
        self.is_on_device
    }

    pub fn device_memory(&self) -> Option<&dyn DeviceMemory> {
        self.buffer.as_ref()?.device_memory()
    }

    /// The tensor itself if it is on the host, and otherwise a copy there.
    pub fn to_host(&self) -> Result<Tensor> {
        let Some(memory) = self.device_memory() else { return Ok(self.clone()) };
        let mut copy = Tensor::alloc(self.dtype, &self.shape)?;
        memory.download(self, copy.bytes_mut()?)?;
        Ok(copy)
    }

    #[inline]
    fn expect_on_host(&self) -> Result<()> {
        require!(
            !self.is_on_device,
            "a tensor in a GPU's memory cannot be read on the CPU without a copy"
        )
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn byte_len(&self) -> usize {
        self.len * self.dtype.width()
    }

    /// The dimensions, given that there must be `N`. `what` names the tensor in the error.
    #[inline]
    pub fn dims<const N: usize>(&self, what: &str) -> Result<[usize; N]> {
        let wrong_rank = |_| {
            invalid!("{what} must be {N}-dimensional, but has the shape {}", Dims(self.shape()))
        };
        self.shape().try_into().map_err(wrong_rank)
    }

    /// The address of the data, for C.
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.data
    }

    /// Whether writing would need no copy: nobody else holds the buffer, and it is ours.
    #[inline]
    pub fn is_exclusive(&self) -> bool {
        self.buffer.as_ref().is_some_and(Buffer::is_exclusive)
    }

    #[inline]
    pub fn data<T: Element>(&self) -> Result<&[T]> {
        self.expect_storage(T::DTYPE)?;
        self.cells()
    }

    #[inline]
    pub fn data_mut<T: Element>(&mut self) -> Result<&mut [T]> {
        self.expect_storage(T::DTYPE)?;
        self.cells_mut()
    }

    #[inline]
    fn expect_storage(&self, wanted: DType) -> Result<()> {
        require!(
            self.dtype.storage() == wanted,
            "expected a {wanted} tensor, but got {}",
            self.dtype
        )
    }

    /// The elements as any type that can move them; see `match_cell!`.
    #[inline]
    pub fn cells<T: Cell>(&self) -> Result<&[T]> {
        let data = self.cell_pointer()?;
        // SAFETY: `cell_pointer` checked type and alignment, and the buffer outlives the borrow.
        Ok(unsafe { slice::from_raw_parts(data, self.len) })
    }

    #[inline]
    pub fn cells_mut<T: Cell>(&mut self) -> Result<&mut [T]> {
        self.make_exclusive()?;
        let data = self.cell_pointer()?;
        // SAFETY: as in `cells`, and no other tensor sees the buffer.
        Ok(unsafe { slice::from_raw_parts_mut(data, self.len) })
    }

    #[inline]
    fn cell_pointer<T: Cell>(&self) -> Result<*mut T> {
        self.expect_on_host()?;
        let data = self.data.cast::<T>();
        require!(
            T::holds(self.dtype) && data.is_aligned(),
            "{} elements cannot be read that way",
            self.dtype
        )?;
        Ok(data)
    }

    /// The raw data of a plain tensor.
    #[inline]
    pub fn bytes(&self) -> Result<&[u8]> {
        self.expect_plain()?;
        // SAFETY: plain elements are bytes, which live as long as the buffer.
        Ok(unsafe { slice::from_raw_parts(self.data, self.byte_len()) })
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        self.expect_plain()?;
        self.make_exclusive()?;
        // SAFETY: any bytes are valid plain elements, and no other tensor sees the buffer.
        Ok(unsafe { slice::from_raw_parts_mut(self.data, self.byte_len()) })
    }

    #[inline]
    fn expect_plain(&self) -> Result<()> {
        self.expect_on_host()?;
        require!(self.dtype.is_plain(), "a {} tensor has no raw bytes", self.dtype)
    }

    #[inline]
    fn make_exclusive(&mut self) -> Result<()> {
        match &self.buffer {
            Some(buffer) if buffer.is_exclusive() => buffer.reclaim(),
            _ => *self = self.deep_copy()?,
        }
        Ok(())
    }

    /// The element of a tensor that has just one, whatever its rank.
    #[inline]
    pub fn item<T: Element>(&self) -> Result<&T> {
        self.expect_one_element()?;
        Ok(&self.data()?[0])
    }

    #[inline]
    fn expect_one_element(&self) -> Result<()> {
        require!(self.len == 1, "expected a scalar, but got the shape {}", Dims(self.shape()))
    }

    /// The elements of an integer tensor that holds sizes, axes or indices.
    pub fn to_indices(&self) -> Result<SmallVec<[i64; 8]>> {
        let mut indices = SmallVec::new();
        indices
            .try_reserve(self.len)
            .map_err(|_| status!(ResourceExhausted, "no memory for {} indices", self.len))?;
        match self.dtype {
            DType::I64 => indices.extend_from_slice(self.data()?),
            DType::U64 => indices
                .extend(self.data::<u64>()?.iter().map(|&index| index.min(i64::MAX as u64) as i64)),
            dtype => match_dtype!(dtype, [i32, i16, i8, u8, u16, u32], T => {
                self.data::<T>()
                    .map(|data| indices.extend(data.iter().map(|&index| i64::from(index))))
            })?,
        }
        Ok(indices)
    }

    /// The value of an integer tensor that has one element.
    #[inline]
    pub fn to_index(&self) -> Result<i64> {
        match self.dtype {
            DType::I32 => self.item::<i32>().map(|&index| index.into()),
            _ => self.expect_one_element().and_then(|()| Ok(self.to_indices()?[0])),
        }
    }

    /// The same buffer under another shape.
    #[inline]
    pub fn reshape(mut self, shape: &[usize]) -> Result<Tensor> {
        let fits = element_count(shape)? == self.len;
        require!(
            fits,
            "cannot reshape a tensor of shape {} to {}",
            Dims(self.shape()),
            Dims(shape)
        )?;
        self.shape = copy_shape(shape);
        Ok(self)
    }

    /// The same bytes as another type and shape. `Resource` and `Variant` convert to each other.
    pub fn bitcast(mut self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let len = element_count(shape)?;
        let convertible =
            dtype.storage() == self.dtype.storage() || dtype.is_plain() && self.dtype.is_plain();
        let fits = convertible && len.checked_mul(dtype.width()) == Some(self.byte_len());
        require!(
            fits,
            "cannot bitcast {}{} to {dtype}{}",
            self.dtype,
            Dims(self.shape()),
            Dims(shape)
        )?;
        if !self.data.addr().is_multiple_of(dtype.width().min(8)) {
            self = self.deep_copy()?;
        }
        Ok(Tensor { dtype, shape: copy_shape(shape), len, ..self })
    }

    /// A run of elements under a new shape, sharing the buffer.
    pub fn view(&self, elements: Range<usize>, shape: &[usize]) -> Result<Tensor> {
        let len = element_count(shape)?;
        let fits =
            elements.start <= elements.end && elements.end <= self.len && elements.len() == len;
        require!(
            fits,
            "elements {elements:?} of {} do not make the shape {}",
            self.len,
            Dims(shape)
        )?;
        let data = self.data.wrapping_add(elements.start * self.dtype.width());
        Ok(Tensor { shape: copy_shape(shape), len, data, buffer: self.buffer.clone(), ..*self })
    }

    /// The elements from this tensor's first on, under a shape that may need more of them than it
    /// has now.
    ///
    /// # Safety
    /// The buffer holds that many initialised elements there.
    pub unsafe fn extend_view(&self, shape: &[usize]) -> Result<Tensor> {
        Ok(Tensor {
            shape: copy_shape(shape),
            len: element_count(shape)?,
            buffer: self.buffer.clone(),
            ..*self
        })
    }

    /// A copy in a buffer of its own, in the same memory.
    pub fn deep_copy(&self) -> Result<Tensor> {
        if let Some(memory) = self.device_memory() {
            return memory.duplicate(self);
        }
        let mut copy = Tensor::alloc(self.dtype, &self.shape)?;
        if self.dtype.is_plain() {
            copy.bytes_mut()?.copy_from_slice(self.bytes()?);
        } else {
            match_cell!(self.dtype, T => copy.cells_mut::<T>()?.clone_from_slice(self.cells()?));
        }
        Ok(copy)
    }

    /// Makes this the storage of a variable or constant, which nobody may change behind the
    /// engine's back. It is copied if anyone else, such as C, may hold it.
    pub fn seal(mut self) -> Result<Tensor> {
        if self.version().is_none() {
            self.make_exclusive()?;
            self.buffer.iter().for_each(Buffer::seal);
        }
        Ok(self)
    }

    /// Names the contents of a sealed buffer: with the address, a key for caching what is derived
    /// from them.
    #[inline]
    pub fn version(&self) -> Option<u64> {
        self.buffer.as_ref().map(Buffer::version).filter(|&version| version != 0)
    }

    /// Names the reference variable's memory that this buffer was a state of, or is 0. Writing to
    /// the buffer resets it.
    pub fn lineage(&self) -> u64 {
        self.buffer.as_ref().map_or(0, |buffer| buffer.lineage().load(Relaxed))
    }

    pub fn set_lineage(&self, lineage: u64) {
        if let Some(buffer) = &self.buffer {
            buffer.lineage().store(lineage, Relaxed);
        }
    }

    /// Notes that C is given the data's address.
    #[inline]
    pub fn lend(&self) {
        if let Some(buffer) = &self.buffer {
            buffer.lend();
        }
    }

    /// Copies the elements if C can still write to them, so that a result does not change with the
    /// next request.
    #[inline]
    pub fn detach(&mut self) -> Result<()> {
        let is_exposed =
            self.buffer.as_ref().is_some_and(|buffer| !buffer.is_exclusive() && buffer.is_lent());
        if is_exposed {
            *self = self.deep_copy()?;
        }
        Ok(())
    }

    /// Memory that C supplied goes back to it as it is.
    #[inline]
    fn is_aligned_for_c(&self) -> bool {
        self.data.addr().is_multiple_of(ALIGNMENT)
            || self.buffer.as_ref().is_some_and(Buffer::is_foreign)
    }

    /// Whether `export` would change nothing.
    #[inline]
    pub fn is_exportable(&self) -> bool {
        !self.is_on_device && self.is_aligned_for_c() && self.version().is_none()
    }

    /// Makes the tensor fit to hand to C, which may write through it: sealed, misaligned or device
    /// storage is copied.
    #[inline]
    pub fn export(mut self) -> Result<Tensor> {
        if self.is_on_device {
            return self.to_host();
        }
        if !self.is_aligned_for_c() {
            return self.deep_copy();
        }
        if self.version().is_some() {
            self.make_exclusive()?;
        }
        Ok(self)
    }
}

/// An empty float vector that allocates nothing: what `mem::take` leaves behind.
impl Default for Tensor {
    #[inline]
    fn default() -> Tensor {
        let data = ptr::without_provenance_mut(ALIGNMENT);
        let shape = Shape::from_buf_and_len([0; 4], 1);
        Tensor { dtype: DType::F32, is_on_device: false, shape, len: 0, data, buffer: None }
    }
}

impl Clone for Tensor {
    #[inline]
    fn clone(&self) -> Tensor {
        Tensor { shape: copy_shape(&self.shape), buffer: self.buffer.clone(), ..*self }
    }
}

/// The same type, shape and bits: a NaN equals itself, and -0 differs from 0.
impl PartialEq for Tensor {
    fn eq(&self, other: &Tensor) -> bool {
        (self.dtype, self.shape()) == (other.dtype, other.shape())
            && match self.dtype.storage() {
                DType::String => self.data::<TString>() == other.data(),
                DType::Variant => self.data::<Object>() == other.data(),
                _ => self.data == other.data || !self.is_on_device && self.bytes() == other.bytes(),
            }
    }
}

impl Eq for Tensor {}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 32;
        let values: Result<String> = match_dtype!(
            self.dtype,
            [
                f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64, Complex32, Complex64,
                Bool, TString, Object
            ],
            T => self.data::<T>().map(|data| format!("{:?}", &data[..self.len.min(SHOWN)]))
        );
        let more = if self.len > SHOWN { "..." } else { "" };
        write!(f, "{}{} {}{more}", self.dtype, Dims(self.shape()), values.unwrap_or_default())
    }
}
