//! Files that hold one message, in the binary or the text format.

use std::path::Path;

use ff_proto::{Error, GraphDef, Proto, SavedModel};
use ff_tensor::{Code, Result, Status};

use crate::{diagnosis, fs};

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Binary,
    Text,
    /// Text if the file looks like it.
    Either,
}

/// Reads the message in the file at `path`. `what` names its type in errors.
pub(crate) fn read_message<M: Proto>(path: &Path, encoding: Encoding, what: &str) -> Result<M> {
    if fs::of(path)?.stat(path)?.len > ff_proto::MAX_BYTES as u64 {
        return Err(unreadable(path, what, &Error::TooLarge));
    }
    let bytes = fs::read(path)?;
    let as_text = || ff_proto::parse_text_bytes(&bytes);
    let message = match encoding {
        Encoding::Text => as_text(),
        Encoding::Either if looks_like_text(&bytes) => as_text(),
        Encoding::Binary | Encoding::Either => ff_proto::decode_shared(bytes.into()),
    };
    message.map_err(|error| unreadable(path, what, &error))
}

/// The binary form of a node has a control character, the tag of its op, right after its name.
fn looks_like_text(bytes: &[u8]) -> bool {
    let is_printable = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    ff_proto::is_utf16(bytes) || bytes.iter().take(1 << 16).all(is_printable)
}

fn unreadable(path: &Path, what: &str, error: &Error) -> Status {
    let (code, fault) = match error {
        Error::CutShort => {
            (Code::OutOfRange, format!("is cut short ({error}): copy or download it again"))
        }
        Error::OutOfMemory => (Code::ResourceExhausted, "does not fit in memory".to_owned()),
        Error::TooLarge => (Code::DataLoss, format!("is too large: {error}")),
        Error::Malformed(reason) => {
            (Code::DataLoss, format!("is damaged, or is another kind of file: {reason}"))
        }
    };
    Status::new(code, format!("Can't parse a {what}: {}", diagnosis::explain(path, &fault)))
}

/// Reads a frozen graph, binary or text. A file without nodes is refused, since many other files
/// parse as one.
pub fn read_graph_def(path: &Path) -> Result<GraphDef> {
    let encoding =
        if path.extension() == Some("pbtxt".as_ref()) { Encoding::Text } else { Encoding::Either };
    let is_saved_model = || {
        read_message::<SavedModel>(path, encoding, "SavedModel")
            .is_ok_and(|model| !model.meta_graphs.is_empty())
    };
    let fault = match read_message::<GraphDef>(path, encoding, "GraphDef") {
        Ok(graph) if !graph.node.is_empty() => return Ok(graph),
        _ if is_saved_model() => {
            "is part of a SavedModel: name it saved_model.pb or .pbtxt, beside its variables"
        }
        Ok(_) => "has no nodes, so it is probably another kind of file",
        Err(error) => return Err(error),
    };
    Err(Status::new(
        Code::DataLoss,
        format!("Can't parse a GraphDef: {}", diagnosis::explain(path, fault)),
    ))
}
