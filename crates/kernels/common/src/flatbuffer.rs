//! Reads FlatBuffers in place, checking every offset. The `flatbuffers` crate has no safe accessors
//! without generated code, and its verifier refuses strings that are not UTF-8.

use ff_tensor::{Result, Status, invalid};

/// A little-endian `uint32`, at any alignment.
pub type Word = [u8; 4];

#[cold]
pub fn damaged(cause: &str) -> Status {
    invalid!("the model is damaged: {cause}")
}

fn read<const N: usize>(buffer: &[u8], at: usize) -> Result<[u8; N]> {
    let bytes = buffer.get(at..).and_then(<[u8]>::first_chunk);
    bytes.copied().ok_or_else(|| damaged("an offset points outside the FlatBuffer"))
}

/// Where the offset stored at `at` points.
#[inline]
fn follow(buffer: &[u8], at: usize) -> Result<usize> {
    Ok(at.saturating_add(u32::from_le_bytes(read(buffer, at)?) as usize))
}

/// The elements of the vector or string whose length is stored at `at`.
fn elements<const N: usize>(buffer: &[u8], at: usize) -> Result<&[[u8; N]]> {
    let len = u32::from_le_bytes(read(buffer, at)?) as usize;
    let (rest, _) = buffer[at + size_of::<Word>()..].as_chunks();
    rest.get(..len).ok_or_else(|| damaged("a vector runs past the end of the FlatBuffer"))
}

/// Fields are numbered from 0, in the order of the schema. An absent scalar is zero.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    buffer: &'a [u8],
    start: usize,
    /// The distance from `start` to each field, or 0.
    fields: &'a [[u8; 2]],
}

impl<'a> Table<'a> {
    pub fn root(buffer: &'a [u8]) -> Result<Table<'a>> {
        Table::at(buffer, follow(buffer, 0)?)
    }

    fn at(buffer: &'a [u8], start: usize) -> Result<Table<'a>> {
        let distance = i32::from_le_bytes(read(buffer, start)?);
        let vtable = start.wrapping_sub(distance as usize);
        let len = usize::from(u16::from_le_bytes(read(buffer, vtable)?));
        // A vtable begins with its own size and the table's.
        let fields =
            buffer[vtable..].get(4..len).ok_or_else(|| damaged("a vtable is cut short"))?;
        Ok(Table { buffer, start, fields: fields.as_chunks().0 })
    }

    fn position(&self, field: usize) -> Option<usize> {
        let distance = usize::from(u16::from_le_bytes(*self.fields.get(field)?));
        (distance != 0).then_some(self.start + distance)
    }

    /// The little-endian bytes of a scalar.
    pub fn scalar<const N: usize>(&self, field: usize) -> Result<[u8; N]> {
        self.position(field).map_or(Ok([0; N]), |at| read(self.buffer, at))
    }

    fn target(&self, field: usize) -> Result<usize> {
        let at = self.position(field).ok_or_else(|| damaged(&format!("it lacks field {field}")))?;
        follow(self.buffer, at)
    }

    /// What `read` makes of a field, if the table has it.
    pub fn optional<T>(
        &self,
        field: usize,
        read: fn(&Self, usize) -> Result<T>,
    ) -> Result<Option<T>> {
        self.position(field).map(|_| read(self, field)).transpose()
    }

    pub fn flag(&self, field: usize) -> Result<bool> {
        Ok(self.scalar(field)? != [0])
    }

    pub fn int(&self, field: usize) -> Result<i32> {
        self.scalar(field).map(i32::from_le_bytes)
    }

    pub fn uint(&self, field: usize) -> Result<u32> {
        self.scalar(field).map(u32::from_le_bytes)
    }

    pub fn table(&self, field: usize) -> Result<Table<'a>> {
        Table::at(self.buffer, self.target(field)?)
    }

    /// A vector of scalars or structs of `N` bytes.
    pub fn vector<const N: usize>(&self, field: usize) -> Result<&'a [[u8; N]]> {
        elements(self.buffer, self.target(field)?)
    }

    /// A string, or a vector of bytes.
    pub fn bytes(&self, field: usize) -> Result<&'a [u8]> {
        Ok(self.vector::<1>(field)?.as_flattened())
    }

    pub fn strings(&self, field: usize) -> Result<Strings<'a>> {
        let at = self.target(field)?;
        let len = elements::<4>(self.buffer, at)?.len();
        Ok(Strings { buffer: self.buffer, start: at + size_of::<Word>(), len })
    }
}

/// A vector of strings.
pub struct Strings<'a> {
    buffer: &'a [u8],
    start: usize,
    pub len: usize,
}

impl<'a> Strings<'a> {
    /// `index` is less than `len`.
    #[inline]
    pub fn get(&self, index: usize) -> Result<&'a [u8]> {
        let at = follow(self.buffer, self.start + index * size_of::<Word>())?;
        Ok(elements::<1>(self.buffer, at)?.as_flattened())
    }
}
