//! The short, constant notation for the signatures that are written by hand.

use ff_tensor::DType;

use crate::{ArgDef, ArgType, AttrDef, AttrKind, OpDef};

const fn typed(name: &'static str, dtype: ArgType) -> ArgDef {
    ArgDef { name, dtype, number_attr: None, is_ref: false }
}

/// An argument of a fixed type.
pub const fn arg(name: &'static str, dtype: DType) -> ArgDef {
    typed(name, ArgType::Fixed(dtype))
}

/// An argument of the type that an attribute gives.
pub const fn of(name: &'static str, type_attr: &'static str) -> ArgDef {
    typed(name, ArgType::Attr(type_attr))
}

/// An argument with a tensor for each type in a list attribute.
pub const fn each(name: &'static str, type_list_attr: &'static str) -> ArgDef {
    typed(name, ArgType::ListAttr(type_list_attr))
}

pub const fn attr(name: &'static str, kind: AttrKind) -> AttrDef {
    AttrDef {
        name,
        kind,
        is_list: false,
        default: None,
        minimum: None,
        allowed_types: &[],
        allowed_strings: &[],
        is_recent: false,
    }
}

pub const fn list(name: &'static str, kind: AttrKind) -> AttrDef {
    AttrDef { is_list: true, ..attr(name, kind) }
}

impl ArgDef {
    pub(crate) const fn by_ref(self) -> ArgDef {
        ArgDef { is_ref: true, ..self }
    }
}

impl AttrDef {
    pub(crate) const fn at_least(self, minimum: i64) -> AttrDef {
        AttrDef { minimum: Some(minimum), ..self }
    }

    pub(crate) const fn types(self, allowed_types: &'static [DType]) -> AttrDef {
        AttrDef { allowed_types, ..self }
    }
}

impl OpDef {
    pub(crate) const fn stateful(self) -> OpDef {
        OpDef { is_stateful: true, ..self }
    }
}
