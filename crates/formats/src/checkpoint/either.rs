//! Reading a checkpoint whose format is not known beforehand.

use std::path::Path;

use ff_tensor::{Code, DType, Result, Shape, Tensor};

use super::{Reader, v1};

/// An open checkpoint of either format.
pub enum EitherReader {
    Bundle(Reader),
    V1(v1::Reader),
}

impl EitherReader {
    /// `path` is the prefix of a bundle, or else the file or the pattern of an older checkpoint.
    pub fn open(path: &Path) -> Result<EitherReader> {
        let pattern = path.as_os_str().as_encoded_bytes();
        match Reader::open(path) {
            Err(error) if error.code() == Code::NotFound && v1::may_be_at(pattern)? => {
                v1::Reader::open(pattern).map(EitherReader::V1)
            }
            bundle => bundle.map(EitherReader::Bundle),
        }
    }

    /// The names of the tensors, in the order of their bytes.
    pub fn names(&self) -> Vec<&[u8]> {
        match self {
            EitherReader::Bundle(reader) => reader.names().collect(),
            EitherReader::V1(reader) => reader.names().collect(),
        }
    }

    pub fn dtype_and_shape(&self, name: &[u8]) -> Result<(DType, Shape)> {
        match self {
            EitherReader::Bundle(reader) => reader.dtype_and_shape(name),
            EitherReader::V1(reader) => reader.dtype_and_shape(name),
        }
    }

    pub fn read(&self, name: &[u8]) -> Result<Tensor> {
        match self {
            EitherReader::Bundle(reader) => reader.read(name),
            EitherReader::V1(reader) => reader.read(name, reader.dtype_and_shape(name)?.0, None),
        }
    }
}
