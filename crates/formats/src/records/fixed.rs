//! Records of one length, between a header and a footer.

use ff_tensor::{Result, require, status};

use super::Input;

/// Lengths in bytes.
#[derive(Clone, Copy)]
pub struct FixedLayout {
    header: u64,
    record: u64,
    footer: u64,
    /// From the start of one record to the start of the next.
    hop: u64,
}

impl FixedLayout {
    /// With a `hop` of 0, each record starts where the one before it ends.
    pub fn new(header: i64, record: i64, footer: i64, hop: i64) -> Result<FixedLayout> {
        require!(record > 0, "record_bytes must be > 0, but is {record}")?;
        for (name, len) in [("header_bytes", header), ("footer_bytes", footer), ("hop_bytes", hop)]
        {
            require!(len >= 0, "{name} must be >= 0, but is {len}")?;
        }
        let [header, record, footer, hop] = [header, record, footer, hop].map(|len| len as u64);
        Ok(FixedLayout { header, record, footer, hop: if hop == 0 { record } else { hop } })
    }

    /// Refuses a file of `len` bytes whose body is not a whole number of records.
    pub fn expect_whole_records(&self, len: u64) -> Result<()> {
        let FixedLayout { header, record, footer, .. } = *self;
        require!(
            len.checked_sub(header + footer).is_some_and(|body| body.is_multiple_of(record)),
            "{len} bytes, less a header of {header} and a footer of {footer}, are not an exact \
             multiple of the record length {record}"
        )
    }
}

pub struct FixedRecords {
    input: Input,
    layout: FixedLayout,
    /// The bytes read ahead, to tell a record from the footer.
    window: Vec<u8>,
}

impl FixedRecords {
    pub fn new(mut input: Input, layout: FixedLayout) -> Result<FixedRecords> {
        input.skip(layout.header)?;
        Ok(FixedRecords { input, layout, window: Vec::new() })
    }

    /// Of the next record, in decompressed bytes.
    pub fn position(&self) -> u64 {
        self.input.position() - self.window.len() as u64
    }

    /// For moving on to a later record before any has been read.
    pub fn input(&mut self) -> &mut Input {
        &mut self.input
    }

    /// The next whole record. Bytes that are too few for one are ignored.
    pub fn read(&mut self) -> Result<Option<Vec<u8>>> {
        let FixedLayout { record, footer, hop, .. } = self.layout;
        if !self.input.read(record + footer - self.window.len() as u64, &mut self.window)? {
            return Ok(None);
        }
        let bytes = self.window[..record as usize].to_vec();
        let dropped = hop.min(self.window.len() as u64);
        self.window.drain(..dropped as usize);
        self.input.skip(hop - dropped)?;
        Ok(Some(bytes))
    }

    /// After the last record: DataLoss if there was more than the footer.
    pub fn expect_nothing_left(&self) -> Result<()> {
        match (self.window.len() as u64).saturating_sub(self.layout.footer) {
            0 => Ok(()),
            left => Err(status!(
                DataLoss,
                "{} ends in {left} bytes of a record",
                self.input.path().display()
            )),
        }
    }
}
