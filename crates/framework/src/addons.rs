//! The ops of packages that are built on TensorFlow: those that are built in here, and where the
//! others come from.

use ff_tensor::DType::I32;

use crate::op_lines::{OpLines, op_lines};
use crate::op_notation::{arg, attr, of};
use crate::{ArgDef, AttrDef, AttrKind, OpDef, addon_table};

static OPS: OpLines = op_lines!(addon_table);

/// Packages have moved their ops into these namespaces, and models hold either name.
const NAMESPACES: &[&str] = &["TFText>", "Addons>"];

const BEAMS: &[ArgDef] = &[
    of("step_ids", "T"),
    of("parent_ids", "T"),
    arg("max_sequence_lengths", I32),
    of("end_token", "T"),
];
const GATHERED: &[ArgDef] = &[of("beams", "T")];
const IDS: &[AttrDef] = &[attr("T", AttrKind::Type).types(&[I32])];

static GATHER_TREES: [OpDef; 2] = [
    OpDef::new("Addons>GatherTree", BEAMS, GATHERED, IDS),
    OpDef::new("GatherTree", BEAMS, GATHERED, IDS),
];

/// How the names of each package's ops begin. The first that fits holds.
const PACKAGES: &[(&str, &[&str])] = &[
    ("tensorflow-text", &["TFText>"]),
    ("tensorflow-decision-forests", &["SimpleML", "Yggdrasil"]),
    ("tensorflow-addons", &["Addons>"]),
    ("tensorflow-io", &["IO>", "Io>"]),
    ("tensorflow-recommenders-addons", &["TFRA>"]),
    ("scann", &["Scann>", "ScannCreateSearcher", "ScannSearch", "TensorsToScann"]),
    ("horovod", &["Horovod"]),
    ("tensorflow-quantum", &["Tfq"]),
    ("tensorflow-compression", &["CreateRange", "EntropyEncode", "EntropyDecode", "RangeEncode"]),
    ("tensorflow-compression", &["RangeDecode", "UnboundedIndexRange", "PmfToQuantizedCdf"]),
    ("tf-sentencepiece", &["SentencepieceEncode", "SentencepieceDecode", "SentencepieceGetPiece"]),
    ("tf-sentencepiece", &["SentencepieceIdToPiece", "SentencepiecePieceToId"]),
    ("TensorRT's build of TensorFlow", &["TRTEngineOp", "CreateTRTResource", "InitializeTRT"]),
];

/// Each under all its names.
pub fn ops() -> impl Iterator<Item = &'static OpDef> {
    OPS.iter().chain(&GATHER_TREES)
}

pub fn find(name: &str) -> Option<&'static OpDef> {
    OPS.position(name)
        .map(|index| OPS.get(index))
        .or_else(|| GATHER_TREES.iter().find(|op| op.name == name))
}

/// The name under which tables list the op.
pub fn plain_name(op: &str) -> &str {
    let plain = NAMESPACES.iter().find_map(|namespace| op.strip_prefix(namespace));
    plain.filter(|_| find(op).is_some()).unwrap_or(op)
}

/// The package that an op comes from, if it is a known one and not TensorFlow itself.
pub fn package_of(op: &str) -> Option<&'static str> {
    let by_name = |op: &str| {
        let has_op = |starts: &[&str]| starts.iter().any(|start| op.starts_with(start));
        PACKAGES.iter().find(|(_, starts)| has_op(starts)).map(|&(package, _)| package)
    };
    let in_namespace = |namespace| by_name(find(&format!("{namespace}{op}"))?.name);
    by_name(op).or_else(|| NAMESPACES.iter().find_map(in_namespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_op_has_one_plain_name_and_its_package() {
        let cases = [
            ("TFText>CaseFoldUTF8", "CaseFoldUTF8", Some("tensorflow-text")),
            ("RoundRobinTrim", "RoundRobinTrim", Some("tensorflow-text")),
            ("GatherTree", "GatherTree", Some("tensorflow-addons")),
            ("Addons>Resampler", "Addons>Resampler", Some("tensorflow-addons")),
            ("TFText>Abs", "TFText>Abs", Some("tensorflow-text")),
            ("Abs", "Abs", None),
        ];
        for (op, plain, package) in cases {
            assert_eq!((plain_name(op), package_of(op)), (plain, package), "{op}");
        }
        assert!(OPS.iter().is_sorted_by(|a, b| a.name < b.name));
        assert!(OpDef::all().all(|op| package_of(op.name).is_none()));
    }

    #[test]
    fn an_unknown_op_names_its_package() {
        let message = OpDef::named("IO>AudioDecodeMP3").unwrap_err().to_string();
        assert!(message.contains("not registered") && message.contains("tensorflow-io"));
    }
}
