//! `Example` messages from JSON to the binary format.

use std::collections::BTreeMap;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use ff_framework::{KernelCtx, KernelDef, kernel, shapes};
use ff_tensor::{ColdSort, DType, Result, Status, TString, Tensor, invalid, require};
use serde_json::value::RawValue;

use super::{BYTES_LIST, FLOAT_LIST, INT64_LIST};
use crate::excerpt;
use crate::fields::{FIXED32, VARINT, Writer};

pub const KERNELS: &[KernelDef] =
    &[KernelDef::new("DecodeJSONExample", shapes::unchanged, |_| kernel(decode))];

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

fn decode(cx: &mut KernelCtx) -> Result<()> {
    let mut out = Tensor::alloc(DType::String, cx.input(0).shape())?;
    for (out, json) in out.data_mut()?.iter_mut().zip(cx.input(0).data::<TString>()?) {
        let json = str::from_utf8(json).map_err(syntax_error).and_then(example);
        *out = TString::new(&json.map_err(|error| error.context("Error while parsing JSON"))?.0)?;
    }
    cx.set_output(0, out)
}

fn syntax_error(error: impl std::fmt::Display) -> Status {
    invalid!("{error}")
}

/// The members of an object that are not null, in the order in which they are written.
fn members(object: &str) -> Result<Vec<(String, &str)>> {
    let members: BTreeMap<String, &RawValue> =
        serde_json::from_str(object).map_err(syntax_error)?;
    let mut members: Vec<_> =
        members.into_iter().map(|(name, value)| (name, value.get())).collect();
    members.retain(|member| member.1 != "null");
    members.cold_sort_by_key(|member| member.1.as_ptr());
    Ok(members)
}

fn no_such_field(name: &str) -> Status {
    invalid!("no such field: '{}'", excerpt(name.as_bytes()))
}

/// The value in an object that stands for a message with just one field.
fn only_member<'a>(object: &'a str, name: &str) -> Result<Option<&'a str>> {
    let members = members(object)?;
    members
        .iter()
        .find(|member| member.0 != name)
        .map_or(Ok(()), |other| Err(no_such_field(&other.0)))?;
    Ok(members.first().map(|member| member.1))
}

fn example(json: &str) -> Result<Writer> {
    let mut example = Writer::default();
    let mut entries = Writer::default();
    let Some(features) = only_member(json, "features")? else { return Ok(example) };
    for (key, value) in members(only_member(features, "feature")?.unwrap_or("{}"))? {
        let mut entry = Writer::default();
        entry.delimited(1, key.as_bytes());
        entry.delimited(
            2,
            &feature(value).map_err(|error| error.context(excerpt(key.as_bytes())))?.0,
        );
        entries.delimited(1, &entry.0);
    }
    example.delimited(1, &entries.0);
    Ok(example)
}

fn feature(json: &str) -> Result<Writer> {
    let mut feature = Writer::default();
    for (name, list) in members(json)? {
        require!(feature.0.is_empty(), "a feature can have only one list")?;
        let (number, write): (_, fn(&str, &mut Writer) -> Option<()>) = match name.as_str() {
            "bytesList" | "bytes_list" => (BYTES_LIST, write_bytes),
            "floatList" | "float_list" => (FLOAT_LIST, write_float),
            "int64List" | "int64_list" => (INT64_LIST, write_integer),
            _ => return Err(no_such_field(&name)),
        };
        let values = only_member(list, "value")?.unwrap_or("[]");
        let values: Vec<&RawValue> = if values.starts_with('[') {
            serde_json::from_str(values)
        } else {
            serde_json::from_str(values).map(|only| vec![only])
        }
        .map_err(syntax_error)?;
        let mut list = Writer::default();
        for value in values.into_iter().map(RawValue::get) {
            write(value, &mut list).ok_or_else(|| {
                invalid!("{} is not a value of a {name}", excerpt(value.as_bytes()))
            })?;
        }
        feature.delimited(number, &list.0);
    }
    Ok(feature)
}

/// In either alphabet of Base64.
fn write_bytes(json: &str, list: &mut Writer) -> Option<()> {
    let text = serde_json::from_str::<String>(json).ok()?.replace('-', "+").replace('_', "/");
    list.delimited(1, &BASE64.decode(text).ok()?);
    Some(())
}

fn write_float(json: &str, list: &mut Writer) -> Option<()> {
    let text = json.trim_matches('"');
    let is_meant =
        |value: &f32| value.is_finite() || matches!(text, "NaN" | "Infinity" | "-Infinity");
    list.number(1, FIXED32, text.parse().ok().filter(is_meant)?.to_bits().into());
    Some(())
}

fn write_integer(json: &str, list: &mut Writer) -> Option<()> {
    let text = json.trim_matches('"');
    let is_whole = |value: &f64| value.fract() == 0.0 && value.abs() < i64::MAX as f64;
    let value = text.parse().ok().or_else(|| Some(text.parse().ok().filter(is_whole)? as i64))?;
    list.number(1, VARINT, value as u64);
    Some(())
}
