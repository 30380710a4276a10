//! Op signatures.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU16, Ordering};

use ff_tensor::{DType, PartialShape, Result, Tensor, status};
use foldhash::fast::FixedState;

use crate::op_lines::{OpLines, op_lines};
use crate::own_ops::OWN_OPS;
use crate::{AttrKind, AttrValue, FuncRef, addons, op_table, plugin};

static OPS: OpLines = op_lines!(op_table);

#[derive(Clone, Copy, Debug)]
pub struct OpDef {
    pub name: &'static str,
    pub inputs: &'static [ArgDef],
    pub outputs: &'static [ArgDef],
    pub attrs: &'static [AttrDef],
    /// A stateful op is never folded, or merged with an equal node. [`OpDef::effects`] says what it
    /// does.
    pub is_stateful: bool,
    pub is_commutative: bool,
    pub is_aggregate: bool,
    pub allows_uninitialized_input: bool,
    pub is_distributed_communication: bool,
    /// The GraphDef version from which the op is refused.
    pub deprecated_in: Option<i32>,
}

/// An input or output argument: one tensor, or a list of them.
#[derive(Clone, Copy, Debug)]
pub struct ArgDef {
    pub name: &'static str,
    pub dtype: ArgType,
    /// The int attribute that says how many tensors of that type there are.
    pub number_attr: Option<&'static str>,
    pub is_ref: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum ArgType {
    Fixed(DType),
    /// Given by the type attribute of this name.
    Attr(&'static str),
    /// One tensor for each item of the list(type) attribute of this name.
    ListAttr(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct AttrDef {
    pub name: &'static str,
    pub kind: AttrKind,
    pub is_list: bool,
    pub default: Option<&'static Literal>,
    /// The least value of an int, or the least length of a list.
    pub minimum: Option<i64>,
    /// Empty if any type or string is allowed.
    pub allowed_types: &'static [DType],
    pub allowed_strings: &'static [&'static str],
    /// Added after TensorFlow 2.19, so written to a graph only where it differs from its default.
    pub is_recent: bool,
}

/// An attribute value that can be a constant.
#[derive(Debug)]
pub enum Literal {
    String(&'static str),
    Int(i64),
    Float(f32),
    Bool(bool),
    Type(DType),
    /// `None` is an unknown rank, and -1 an unknown size.
    Shape(Option<&'static [i64]>),
    /// A plain tensor: type, shape and little-endian data.
    Tensor(DType, &'static [usize], &'static [u8]),
    Func(&'static str),
    List(&'static [Literal]),
    /// A default of a plugin's op.
    Parsed(&'static AttrValue),
}

impl OpDef {
    pub const fn new(
        name: &'static str,
        inputs: &'static [ArgDef],
        outputs: &'static [ArgDef],
        attrs: &'static [AttrDef],
    ) -> OpDef {
        OpDef {
            name,
            inputs,
            outputs,
            attrs,
            is_stateful: false,
            is_commutative: false,
            is_aggregate: false,
            allows_uninitialized_input: false,
            is_distributed_communication: false,
            deprecated_in: None,
        }
    }

    /// Every op of TensorFlow's, sorted by name.
    pub fn all() -> impl ExactSizeIterator<Item = &'static OpDef> {
        OPS.iter()
    }

    /// Whether [`OpDef::all`] has an op of this name.
    pub fn is_in_tensorflow(name: &str) -> bool {
        OPS.position(name).is_some()
    }

    /// A built-in op, or a plugin's.
    pub fn find(name: &str) -> Option<&'static OpDef> {
        // Every eager call starts here. A hint says where a name with this hash was last found.
        static HINTS: [AtomicU16; 2048] = [const { AtomicU16::new(0) }; 2048];
        let hint = &HINTS[FixedState::default().hash_one(name) as usize % HINTS.len()];
        let hinted = OPS.parsed[usize::from(hint.load(Ordering::Relaxed))].get().copied();
        hinted.filter(|op| op.name == name).or_else(|| {
            let Some(index) = OPS.position(name) else {
                let own = OWN_OPS.iter().find(|op| op.name == name);
                let plugins = || plugin::op(name).map(|op| &op.def);
                return own.or_else(|| addons::find(name)).or_else(plugins);
            };
            hint.store(index as u16, Ordering::Relaxed);
            Some(OPS.get(index))
        })
    }

    pub fn named(name: &str) -> Result<&'static OpDef> {
        OpDef::find(name).ok_or_else(|| {
            let origin = addons::package_of(name)
                .map(|package| format!(": it comes from {package}, and ferroflow lacks it"));
            let origin = origin.unwrap_or_default();
            status!(NotFound, "Op type not registered '{name}' in binary{origin}")
        })
    }

    pub fn attr(&self, name: &str) -> Option<&'static AttrDef> {
        self.attrs.iter().find(|attr| attr.name == name)
    }
}

impl Literal {
    pub fn to_value(&self) -> Result<AttrValue> {
        Ok(match *self {
            Literal::String(text) => text.into(),
            Literal::Int(value) => value.into(),
            Literal::Float(value) => value.into(),
            Literal::Bool(value) => value.into(),
            Literal::Type(dtype) => dtype.into(),
            Literal::Shape(sizes) => {
                sizes.map_or(Ok(PartialShape::UNKNOWN), PartialShape::from_signed)?.into()
            }
            Literal::Tensor(dtype, shape, bytes) => {
                Tensor::vector(bytes)?.bitcast(dtype, shape)?.into()
            }
            Literal::Func(name) => FuncRef { name: name.into(), ..FuncRef::default() }.into(),
            Literal::List(items) => {
                AttrValue::List(items.iter().map(Literal::to_value).collect::<Result<_>>()?)
            }
            Literal::Parsed(value) => value.clone(),
        })
    }
}
