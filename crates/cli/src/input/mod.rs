//! Turning what `--input` names into tensors.

mod argument;
mod image;
mod json;
pub mod shape;
mod sound;

use ferroflow::{DType, Result, Tensor, TensorSpec};

pub use self::argument::read;
pub use self::image::Range;
use self::shape::{Padding, check_shape, fit};
use crate::call::Feed;
use crate::error::require;
use crate::npy;
use crate::number::convert;
use crate::text::{counted, dtype_name};
use crate::text_file;

/// A value, before it is made to suit its input.
enum Content {
    Npy(Vec<u8>),
    Json(String),
    Bytes(Vec<u8>),
    /// Text from the command line.
    Text(Vec<u8>),
    Lines(String),
    Image(Vec<u8>),
    Sound(Vec<u8>),
}

/// What the user gave for an input.
pub struct Given {
    pub port: TensorSpec,
    content: Content,
    /// The file that it came from.
    file: Option<String>,
    /// What else the file holds, which is no input.
    unused: Option<String>,
}

impl Given {
    pub fn into_feed(self, range: Option<Range>) -> Result<Feed> {
        let Given { port, content, file, unused } = self;
        let feed = |(value, note): (Tensor, Option<String>)| {
            check_shape(&port, value.shape())?;
            Ok(Feed {
                port: port.clone(),
                converted_from: Some(value.dtype()).filter(|&own| own != port.dtype),
                value: convert(value, port.dtype)?,
                note: note.or(unused),
                is_made_up: false,
            })
        };
        tensor(content, &port, range).and_then(feed).map_err(|error| {
            file.iter().fold(error, |error, file| error.context(file)).context(title(&port))
        })
    }
}

fn title(port: &TensorSpec) -> String {
    format!("input '{}'", port.name)
}

/// The value, and a note on how it was read unless that goes without saying.
fn tensor(
    content: Content,
    port: &TensorSpec,
    range: Option<Range>,
) -> Result<(Tensor, Option<String>)> {
    let as_one = |value| fit(value, &port.shape, Padding::Front);
    let noted = |(value, note)| (value, Some(note));
    Ok(match content {
        Content::Npy(file) => (npy::parse(&file)?, None),
        Content::Json(text) => (as_one(json::tensor(&text, port.dtype)?)?, None),
        Content::Text(text) => (as_one(Tensor::scalar(text)?)?, None),
        Content::Bytes(file) => {
            let note = format!("a file of {}", counted(file.len(), "byte"));
            let value = match port.dtype {
                DType::String => Tensor::scalar(file)?,
                _ => Tensor::new(&[file.len()], &file)?,
            };
            (as_one(value)?, Some(note))
        }
        Content::Lines(text) => noted(lines(&text, port)?),
        Content::Image(file) => noted(image::tensor(file, port, range)?),
        Content::Sound(file) => noted(sound::tensor(file, port)?),
    })
}

/// A string for each line, or all the text if the input is a scalar.
fn lines(text: &str, port: &TensorSpec) -> Result<(Tensor, String)> {
    require!(
        port.dtype == DType::String,
        "lines are strings, but the model takes {}",
        dtype_name(port.dtype)
    )?;
    let lines = text_file::lines(text);
    require!(!lines.is_empty(), "it has no text")?;
    let count = counted(lines.len(), "line");
    if port.shape.dims().is_some_and(<[_]>::is_empty) {
        return Ok((Tensor::scalar(lines.join("\n"))?, format!("{count} of text, as one string")));
    }
    let value = fit(Tensor::new(&[lines.len()], &lines)?, &port.shape, Padding::Back)?;
    Ok((value, format!("{count} of text, a string each")))
}
