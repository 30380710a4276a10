//! Signatures of the ops that TensorFlow lacks. Most are the parts of StableHLO that none of its
//! ops spells.

use ff_tensor::DType::{self, Bool, I32, I64, Resource, Variant};

use crate::op_notation::{arg, attr, each, list, of};
use crate::{ArgDef, AttrDef, AttrKind as K, OpDef};

const INDEX: &[DType] = &[I32, I64];
const X: &[ArgDef] = &[of("x", "T")];
const X_AND_Y: &[ArgDef] = &[of("x", "T"), of("y", "T")];
const Z: &[ArgDef] = &[of("z", "T")];
const T: &[AttrDef] = &[attr("T", K::Type)];
const CONVERTED: &[ArgDef] = &[of("z", "Tout")];
const T_AND_TOUT: &[AttrDef] = &[attr("T", K::Type), attr("Tout", K::Type)];
const INFO: ArgDef = arg("info", I32);
const PACKED: ArgDef = of("packed", "T");
const TAUS: ArgDef = of("taus", "T");
const LOWER: AttrDef = attr("lower", K::Bool);
const LEFT: AttrDef = attr("left", K::Bool);
const FROZEN: &[AttrDef] = &[attr("T", K::Type), attr("constant", K::String)];
const T_TOUT_AND_LOWER: &[AttrDef] = &[attr("T", K::Type), attr("Tout", K::Type), LOWER];

pub static OWN_OPS: &[OpDef] = &[
    OpDef::new("_Cbrt", X, Z, T),
    OpDef::new("_CountLeadingZeros", X, Z, T),
    // A table's keys and values, each wrapped in a variant, for callers that do not know its types.
    OpDef::new("_LookupTableContents", &[arg("table", Resource)], &[arg("contents", Variant)], &[]),
    OpDef::new("_FrozenReference", X, &[of("z", "T").by_ref()], FROZEN).stateful(),
    OpDef::new("_FrozenVariable", X, &[arg("z", Resource)], FROZEN).stateful(),
    OpDef::new("_RoundHalfAway", X, Z, T),
    OpDef::new("_SaturatingCast", X, CONVERTED, T_AND_TOUT),
    OpDef::new("_TotalOrder", X, CONVERTED, T_AND_TOUT),
    OpDef::new("_XlaAtan2", X_AND_Y, Z, T),
    OpDef::new("_XlaDiv", X_AND_Y, Z, T),
    OpDef::new("_XlaLeftShift", X_AND_Y, Z, T),
    OpDef::new("_XlaMaximum", X_AND_Y, Z, T),
    OpDef::new("_XlaMinimum", X_AND_Y, Z, T),
    OpDef::new("_XlaPow", X_AND_Y, Z, T),
    OpDef::new("_XlaRem", X_AND_Y, Z, T),
    OpDef::new("_XlaRightShiftArithmetic", X_AND_Y, Z, T),
    OpDef::new("_XlaRightShiftLogical", X_AND_Y, Z, T),
    OpDef::new("_XlaSign", X, Z, T),
    OpDef::new(
        "_ShapeAssertion",
        &[arg("condition", Bool), each("values", "T")],
        &[],
        &[list("T", K::Type), attr("message", K::String)],
    )
    .stateful(),
    OpDef::new(
        "_XlaMap",
        &[each("inputs", "T")],
        CONVERTED,
        &[list("T", K::Type).at_least(1), attr("Tout", K::Type), attr("computation", K::Func)],
    ),
    OpDef::new(
        "_XlaVariadicReduceWindow",
        &[
            each("inputs", "T"),
            each("init_values", "T"),
            of("window_dimensions", "Tindices"),
            of("window_strides", "Tindices"),
            of("base_dilations", "Tindices"),
            of("window_dilations", "Tindices"),
            of("padding", "Tindices"),
        ],
        &[each("outputs", "T")],
        &[
            list("T", K::Type).at_least(1),
            attr("Tindices", K::Type).types(INDEX),
            attr("computation", K::Func),
        ],
    ),
    OpDef::new(
        "_XlaVariadicScatter",
        &[each("operands", "T"), of("scatter_indices", "Tindices"), each("updates", "T")],
        &[each("outputs", "T")],
        &[
            list("T", K::Type).at_least(1),
            attr("Tindices", K::Type).types(INDEX),
            attr("update_computation", K::Func),
            attr("dimension_numbers", K::String),
        ],
    ),
    // LAPACK's routines. An input that is a vector there is a matrix of one row here.
    OpDef::new(
        "_Gees",
        X,
        &[of("form", "T"), of("vectors", "T"), of("values", "Tout"), INFO],
        T_AND_TOUT,
    ),
    OpDef::new(
        "_Geev",
        X,
        &[of("values", "Tout"), of("left_vectors", "Tout"), of("right_vectors", "Tout"), INFO],
        &[attr("T", K::Type), attr("Tout", K::Type), LEFT, attr("compute_v", K::Bool)],
    ),
    OpDef::new("_Gehrd", X, &[PACKED, TAUS, INFO], T),
    OpDef::new(
        "_Geqp3",
        &[of("x", "T"), arg("leading", I32)],
        &[PACKED, arg("order", I32), TAUS, INFO],
        T,
    ),
    OpDef::new("_Geqrf", X, &[PACKED, TAUS, INFO], T),
    OpDef::new(
        "_Gesvd",
        X,
        &[of("values", "Tout"), of("u", "T"), of("vt", "T"), INFO],
        &[
            attr("T", K::Type),
            attr("Tout", K::Type),
            attr("compute_uv", K::Bool),
            attr("full_matrices", K::Bool),
        ],
    ),
    OpDef::new("_Getrf", X, &[PACKED, arg("pivots", I32), arg("order", I32), INFO], T),
    OpDef::new("_Gtsv", &[of("diagonals", "T"), of("rhs", "T")], &[PACKED, of("z", "T"), INFO], T),
    OpDef::new("_Orgqr", &[PACKED, TAUS], &[of("q", "T"), INFO], T),
    OpDef::new(
        "_Ormqr",
        &[PACKED, TAUS, of("x", "T")],
        &[of("z", "T"), INFO],
        &[attr("T", K::Type), LEFT, attr("adjoint", K::Bool)],
    ),
    OpDef::new("_Potrf", X, &[PACKED, INFO], &[attr("T", K::Type), LOWER]),
    OpDef::new("_Syevd", X, &[of("vectors", "T"), of("values", "Tout"), INFO], T_TOUT_AND_LOWER),
    OpDef::new(
        "_Sytrd",
        X,
        &[PACKED, of("main", "Tout"), of("beside", "Tout"), TAUS, INFO],
        T_TOUT_AND_LOWER,
    ),
];
