//! The fields of a graph or SavedModel that the engine never reads.
//!
//! In the binary format they are unknown fields, and cost no decoding. Text is converted to the
//! same, so that a model is handed back whole in whichever format it came.

use buffa::text::{ParseError, TextDecoder, TextFormat};
use buffa::{Message, UnknownField, UnknownFieldData, UnknownFields};

use crate::Any;
use crate::objects::{GraphDebugInfo, SavedObjectGraph, TypeSpec};

/// Reads such a field of the message called `owner`, and refuses any other.
pub(crate) fn read(
    decoder: &mut TextDecoder<'_>,
    (owner, field): (&str, &str),
    unknown: &mut UnknownFields,
) -> Result<(), ParseError> {
    let (number, bytes) = match (owner, field) {
        ("tensorflow.GraphDef", "debug_info") => (5, convert::<GraphDebugInfo>(decoder)?),
        ("tensorflow.MetaGraphDef", "object_graph_def") => {
            (7, convert::<SavedObjectGraph>(decoder)?)
        }
        ("tensorflow.MetaGraphDef.MetaInfoDef", "any_info") => (3, convert::<Any>(decoder)?),
        ("tensorflow.TensorInfo.CompositeTensor", "type_spec") => {
            (1, convert::<TypeSpec>(decoder)?)
        }
        _ => return Err(decoder.unknown_field()),
    };
    unknown.push(UnknownField { number, data: UnknownFieldData::LengthDelimited(bytes) });
    Ok(())
}

fn convert<M: Message + TextFormat>(decoder: &mut TextDecoder<'_>) -> Result<Vec<u8>, ParseError> {
    let mut message = M::default();
    decoder.merge_message(&mut message)?;
    message.try_encode_to_vec().map_err(|_| decoder.unknown_field())
}

/// Within those fields, one that an older or newer TensorFlow wrote is no reason to refuse a model.
pub(crate) fn skip(decoder: &mut TextDecoder<'_>) -> Result<(), ParseError> {
    decoder.skip_value()
}
