//! Checked reading of FlatBuffer tables, in place.

use ff_tensor::{Result, Status, invalid};

#[derive(Clone, Copy)]
pub struct Table<'a> {
    buffer: &'a [u8],
    position: usize,
    /// The offset of each field from `position`, or zero if it is absent.
    fields: &'a [[u8; 2]],
}

/// A vector of strings, each of which is checked when it is read.
#[derive(Clone, Copy)]
pub struct Strings<'a> {
    buffer: &'a [u8],
    first: usize,
    pub len: usize,
}

fn outside() -> Status {
    invalid!("the SentencePiece FlatBuffer is damaged: an offset or length leads outside it")
}

fn items<const N: usize>(buffer: &[u8], position: usize, count: usize) -> Result<&[[u8; N]]> {
    buffer.get(position..).and_then(|rest| rest.as_chunks().0.get(..count)).ok_or_else(outside)
}

fn read<const N: usize>(buffer: &[u8], position: usize) -> Result<[u8; N]> {
    Ok(items(buffer, position, 1)?[0])
}

/// Where the offset at `position` points.
fn follow(buffer: &[u8], position: usize) -> Result<usize> {
    Ok(position.saturating_add(u32::from_le_bytes(read(buffer, position)?) as usize))
}

fn vector_at<const N: usize>(buffer: &[u8], position: usize) -> Result<&[[u8; N]]> {
    let len = u32::from_le_bytes(read(buffer, position)?);
    items(buffer, position + 4, len as usize)
}

impl<'a> Table<'a> {
    pub fn root(buffer: &'a [u8]) -> Result<Table<'a>> {
        Table::at(buffer, follow(buffer, 0)?)
    }

    fn at(buffer: &'a [u8], position: usize) -> Result<Table<'a>> {
        let back = i32::from_le_bytes(read(buffer, position)?);
        let vtable = usize::try_from(position as i64 - i64::from(back)).map_err(|_| outside())?;
        let size = usize::from(u16::from_le_bytes(read(buffer, vtable)?));
        // A vtable starts with its own size and the table's.
        let fields = items(buffer, vtable, size / 2)?.get(2..).ok_or_else(outside)?;
        Ok(Table { buffer, position, fields })
    }

    fn locate(self, field: usize) -> Option<usize> {
        let offset = u16::from_le_bytes(*self.fields.get(field)?);
        (offset != 0).then(|| self.position + usize::from(offset))
    }

    fn target(self, field: usize) -> Result<Option<usize>> {
        self.locate(field).map(|position| follow(self.buffer, position)).transpose()
    }

    /// The little-endian bytes of a scalar.
    pub fn scalar<const N: usize>(self, field: usize, default: [u8; N]) -> Result<[u8; N]> {
        self.locate(field).map_or(Ok(default), |position| read(self.buffer, position))
    }

    pub fn int(self, field: usize, default: i32) -> Result<i32> {
        self.scalar(field, default.to_le_bytes()).map(i32::from_le_bytes)
    }

    pub fn flag(self, field: usize) -> Result<bool> {
        Ok(self.scalar(field, [0])? != [0])
    }

    pub fn table(self, field: usize) -> Result<Option<Table<'a>>> {
        self.target(field)?.map(|position| Table::at(self.buffer, position)).transpose()
    }

    pub fn vector<const N: usize>(self, field: usize) -> Result<Option<&'a [[u8; N]]>> {
        self.target(field)?.map(|position| vector_at(self.buffer, position)).transpose()
    }

    pub fn strings(self, field: usize) -> Result<Option<Strings<'a>>> {
        let Some(position) = self.target(field)? else { return Ok(None) };
        let len = vector_at::<4>(self.buffer, position)?.len();
        Ok(Some(Strings { buffer: self.buffer, first: position + 4, len }))
    }
}

impl<'a> Strings<'a> {
    /// `index` is below `len`.
    pub fn get(self, index: usize) -> Result<&'a [u8]> {
        let position = follow(self.buffer, self.first + 4 * index)?;
        Ok(vector_at::<1>(self.buffer, position)?.as_flattened())
    }
}
