//! Attribute values. Their nesting is bounded by the decoder's limit.

use std::collections::BTreeMap;

use ff_proto::NameAttrList;
use ff_proto::attr_value::{ListValue, Value};
use ff_tensor::{Result, invalid, require};

use super::{
    dtype_from_proto, dtype_to_proto, shape_from_proto, shape_to_proto, tensor_from_proto,
    tensor_to_proto,
};
use crate::{AttrValue, Attrs, FuncRef, Literal, OpDef};

/// A message without a value is an empty list, which is how old writers stored one.
pub fn attr_from_proto(attr: &ff_proto::AttrValue) -> Result<AttrValue> {
    Ok(match &attr.value {
        None => AttrValue::List(Vec::new()),
        Some(Value::List(list)) => list_from_proto(list)?,
        Some(Value::S(bytes)) => AttrValue::String(bytes.clone()),
        Some(Value::I(value)) => (*value).into(),
        Some(Value::F(value)) => (*value).into(),
        Some(Value::B(value)) => (*value).into(),
        Some(Value::Type(dtype)) => dtype_from_proto(*dtype)?.into(),
        Some(Value::Shape(shape)) => shape_from_proto(shape)?.into(),
        Some(Value::Tensor(tensor)) => tensor_from_proto(tensor)?.into(),
        Some(Value::Func(function)) => func_from_proto(function)?.into(),
        Some(Value::Placeholder(name)) => AttrValue::Placeholder(name.clone()),
    })
}

fn list_from_proto(list: &ListValue) -> Result<AttrValue> {
    let ListValue { s, i, f, b, r#type, shape, tensor, func, .. } = list;
    let lengths =
        [s.len(), i.len(), f.len(), b.len(), r#type.len(), shape.len(), tensor.len(), func.len()];
    require!(
        lengths.iter().filter(|&&len| len > 0).count() <= 1,
        "a list has items of more than one kind"
    )?;

    let mut items = Vec::new();
    items.try_reserve_exact(lengths.iter().sum())?;
    items.extend(s.iter().cloned().map(AttrValue::String));
    items.extend(i.iter().copied().map(AttrValue::Int));
    items.extend(f.iter().copied().map(AttrValue::Float));
    items.extend(b.iter().copied().map(AttrValue::Bool));
    let fallible = (r#type.iter().map(|&dtype| dtype_from_proto(dtype).map(AttrValue::from)))
        .chain(shape.iter().map(|shape| shape_from_proto(shape).map(AttrValue::from)))
        .chain(tensor.iter().map(|tensor| tensor_from_proto(tensor).map(AttrValue::from)))
        .chain(func.iter().map(|function| func_from_proto(function).map(AttrValue::from)));
    for item in fallible {
        items.push(item?);
    }
    Ok(AttrValue::List(items))
}

pub fn attr_to_proto(attr: &AttrValue) -> Result<ff_proto::AttrValue> {
    Ok(ff_proto::AttrValue { value: Some(value_to_proto(attr)?), ..Default::default() })
}

fn value_to_proto(attr: &AttrValue) -> Result<Value> {
    Ok(match attr {
        AttrValue::List(items) => Value::List(list_to_proto(items)?.into()),
        AttrValue::String(bytes) => Value::S(bytes.clone()),
        AttrValue::Int(value) => Value::I(*value),
        AttrValue::Float(value) => Value::F(*value),
        AttrValue::Bool(value) => Value::B(*value),
        AttrValue::Type(dtype) => Value::Type(dtype_to_proto(*dtype)),
        AttrValue::Shape(shape) => Value::Shape(shape_to_proto(shape).into()),
        AttrValue::Tensor(tensor) => Value::Tensor(tensor_to_proto(tensor)?.into()),
        AttrValue::Func(function) => Value::Func(func_to_proto(function)?.into()),
        AttrValue::Placeholder(name) => Value::Placeholder(name.clone()),
    })
}

fn list_to_proto(items: &[AttrValue]) -> Result<ListValue> {
    let mut list = ListValue::default();
    for item in items {
        match value_to_proto(item)? {
            Value::S(bytes) => list.s.push(bytes),
            Value::I(value) => list.i.push(value),
            Value::F(value) => list.f.push(value),
            Value::B(value) => list.b.push(value),
            Value::Type(dtype) => list.r#type.push(dtype),
            Value::Shape(shape) => list.shape.push(*shape),
            Value::Tensor(tensor) => list.tensor.push(*tensor),
            Value::Func(function) => list.func.push(*function),
            Value::List(_) | Value::Placeholder(_) => {
                return Err(invalid!("a list cannot hold a {}", item.type_name()));
            }
        }
    }
    Ok(list)
}

/// An error names the attribute.
pub fn attrs_from_proto(attrs: &BTreeMap<String, ff_proto::AttrValue>) -> Result<Attrs> {
    let convert = |(name, attr): (&String, _)| {
        let value =
            attr_from_proto(attr).map_err(|error| error.context(format_args!("attr '{name}'")))?;
        Ok((name.clone().into(), value))
    };
    attrs.iter().map(convert).collect()
}

pub fn attrs_to_proto(attrs: &Attrs) -> Result<BTreeMap<String, ff_proto::AttrValue>> {
    attrs.iter().map(|(name, value)| Ok((name.to_string(), attr_to_proto(value)?))).collect()
}

/// The attributes of a node of `op`, without the defaults that TensorFlow 2.19 would not know.
pub fn node_attrs_to_proto(
    op: &str,
    attrs: &Attrs,
) -> Result<BTreeMap<String, ff_proto::AttrValue>> {
    let mut protos = attrs_to_proto(attrs)?;
    for attr in OpDef::find(op).iter().flat_map(|op| op.attrs).filter(|attr| attr.is_recent) {
        if attrs.value(attr.name) == attr.default.map(Literal::to_value).transpose()?.as_ref() {
            protos.remove(attr.name);
        }
    }
    Ok(protos)
}

pub fn func_from_proto(function: &NameAttrList) -> Result<FuncRef> {
    Ok(FuncRef { name: function.name.clone(), attrs: attrs_from_proto(&function.attr)? })
}

pub fn func_to_proto(function: &FuncRef) -> Result<NameAttrList> {
    Ok(NameAttrList {
        name: function.name.clone(),
        attr: attrs_to_proto(&function.attrs)?,
        ..Default::default()
    })
}
