//! Writes the few small messages that only the C API has, and that the schema leaves out.

use ff_proto::varint;

/// A message so far. Each method adds the field with that number.
#[derive(Default)]
pub struct Fields(Vec<u8>);

impl Fields {
    pub fn int(mut self, field: u64, value: u64) -> Fields {
        varint::put(&mut self.0, field << 3);
        varint::put(&mut self.0, value);
        self
    }

    /// Zero is left out, as the format's default.
    pub fn double(mut self, field: u64, value: f64) -> Fields {
        if value.to_bits() != 0 {
            varint::put(&mut self.0, field << 3 | 1);
            self.0.extend(value.to_le_bytes());
        }
        self
    }

    /// A string, a message, or packed numbers.
    pub fn bytes(mut self, field: u64, value: &[u8]) -> Fields {
        varint::put(&mut self.0, field << 3 | 2);
        varint::put(&mut self.0, value.len() as u64);
        self.0.extend(value);
        self
    }

    pub fn doubles(self, field: u64, values: &[f64]) -> Fields {
        self.bytes(field, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
    }

    pub fn finish(self) -> Vec<u8> {
        self.0
    }
}
