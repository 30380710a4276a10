//! The fields of any protocol buffer as tensors, and back.

mod descriptors;
mod field;
mod local;
mod sanitize;
mod text;

use std::sync::Arc;

use ff_formats::fs;
use ff_framework::{Kernel, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_tensor::{
    ColdSort, DType, Dims, PartialShape, Result, Status, TString, Tensor, invalid, require, status,
    try_collect,
};
use field::{FieldDef, Schema};
use foldhash::HashMap;

use crate::excerpt;
use crate::fields::{DELIMITED, Field, Fields, GROUP, Malformed, Writer, take_number};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("DecodeProtoV2", decoded_shape, build_decode),
    KernelDef::new("EncodeProto", encoded_shape, build_encode),
];

fn schema(node: &NodeInfo) -> Result<Arc<Schema>> {
    let source: &[u8] = node.attrs.get("descriptor_source")?;
    let schema = match (source, source.strip_prefix(b"bytes://")) {
        (b"" | b"local://", _) => return Ok(local::SCHEMA.clone()),
        (_, Some(set)) => descriptors::schema(set),
        (path, None) => {
            fs::read(fs::path_from_bytes(path)).and_then(|set| descriptors::schema(&set))
        }
    };
    let unreadable =
        |error: Status| invalid!("Failed to get descriptors from '{}': {error}", excerpt(source));
    schema.map(Arc::new).map_err(unreadable)
}

/// The fields that the attributes name, which must suit the types in the attribute `types`.
fn requested_fields(
    node: &NodeInfo,
    schema: &Schema,
    types: &str,
) -> Result<Vec<(FieldDef, DType)>> {
    let message: &str = node.attrs.get("message_type")?;
    let all = schema.messages.get(message);
    let all = all.ok_or_else(|| invalid!("No descriptor found for message type {message}"))?;
    let names: Vec<&str> = node.attrs.get("field_names")?;
    let types: Vec<DType> = node.attrs.get(types)?;
    require!(
        names.len() == types.len(),
        "there are {} field_names, but {} types",
        names.len(),
        types.len()
    )?;
    let by_name: HashMap<_, _> = all.iter().map(|field| (field.name.as_str(), field)).collect();
    let find = |(name, dtype)| {
        let field = by_name
            .get(name)
            .ok_or_else(|| invalid!("Unknown field: {name} in message type {message}"))?;
        field.check_dtype(dtype).map(|()| ((*field).clone(), dtype))
    };
    names.into_iter().zip(types).map(find).collect()
}

fn decoded_shape(c: &mut ShapeCtx) -> Result<()> {
    let count = c.output_count() - 1;
    (0..=count).try_for_each(|output| {
        c.set_output(output, c.input(0).concat(&[(output == 0).then_some(count)].into()))
    })
}

/// The values of one field in all messages.
#[derive(Clone, Default)]
struct Column<'a> {
    values: Vec<Field<'a>>,
    /// Where the values of each message end.
    ends: Vec<usize>,
}

impl<'a> Column<'a> {
    /// Values of the wrong wire type are skipped. Of a field that is not repeated, the last counts.
    fn add(&mut self, mut field: Field<'a>, definition: &FieldDef) -> Result<(), Malformed> {
        let kind = definition.kind;
        let mut keep = |value| {
            if !definition.is_repeated {
                self.values.truncate(self.ends.last().copied().unwrap_or(0));
            }
            self.values.push(value);
        };
        if field.wire_type == kind.wire_type {
            keep(field);
        } else if field.wire_type == DELIMITED && kind.is_number() {
            while !field.bytes.is_empty() {
                field.bits = take_number(&mut field.bytes, kind.wire_type)?;
                keep(field);
            }
        }
        Ok(())
    }

    fn of_message(&self, message: usize) -> &[Field<'a>] {
        &self.values
            [message.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[message]]
    }

    /// A row for each message, padded with the default. Rows have room for at least one value.
    fn to_tensor(&self, definition: &FieldDef, dtype: DType, outer: &[usize]) -> Result<Tensor> {
        let row_len =
            (0..self.ends.len()).map(|message| self.of_message(message).len()).fold(1, usize::max);
        let mut out = Tensor::alloc(dtype, &[outer, &[row_len]].concat())?;
        let value = |element: usize| self.of_message(element / row_len).get(element % row_len);
        if dtype == DType::String {
            for (element, out) in out.data_mut()?.iter_mut().enumerate() {
                *out = TString::new(
                    value(element).map_or(&definition.default_bytes, |value| value.bytes),
                )?;
            }
            return Ok(out);
        }
        for (element, out) in out.bytes_mut()?.chunks_mut(dtype.width()).enumerate() {
            let bits = value(element).map_or(definition.default_bits, |value| value.bits);
            out.copy_from_slice(
                &definition.kind.decode(bits, dtype).to_le_bytes()[..dtype.width()],
            );
        }
        Ok(out)
    }
}

/// Makes a canonical binary message of each string.
struct Rewriter {
    schema: Arc<Schema>,
    message: String,
    is_text: bool,
}

impl Rewriter {
    fn rewrite(&self, bytes: &TString) -> Result<TString> {
        let Rewriter { schema, message, is_text } = self;
        let rewritten = match is_text {
            true => text::to_binary(schema, message, bytes)
                .and_then(|binary| sanitize::sanitize(schema, message, &binary)),
            false => sanitize::sanitize(schema, message, bytes),
        };
        let format = if *is_text { "text" } else { "binary" };
        let damaged = |error| status!(DataLoss, "Unable to parse {format} protobuf: {error}");
        TString::new(&rewritten.map_err(damaged)?)
    }
}

fn build_decode(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let schema = schema(node)?;
    let fields = requested_fields(node, &schema, "output_types")?;
    let format: &str = node.attrs.get("message_format")?;
    let is_text = format == "text";
    require!(
        is_text || format == "binary",
        "message_format must be one of binary or text, not '{format}'"
    )?;
    let message = node.attrs.get("message_type")?;
    let rewrites = is_text || node.attrs.get("sanitize")?;
    let rewriter = rewrites.then_some(Rewriter { schema, message, is_text });
    let mut by_number = HashMap::<u32, Vec<usize>>::default();
    fields
        .iter()
        .enumerate()
        .for_each(|(column, field)| by_number.entry(field.0.number).or_default().push(column));
    kernel(move |cx| {
        let outer = cx.input(0).shape();
        let messages = cx.input(0).data::<TString>()?;
        let rewrite =
            |rewriter: &Rewriter| try_collect(messages.iter().map(|each| rewriter.rewrite(each)));
        let rewritten = rewriter.as_ref().map(rewrite).transpose()?;
        let messages = rewritten.as_deref().unwrap_or(messages);
        let mut columns = vec![Column::default(); fields.len()];
        for (index, message) in messages.iter().enumerate() {
            let damaged = |Malformed| {
                status!(
                    DataLoss,
                    "message {index} is not a protocol buffer: '{}'",
                    excerpt(message)
                )
            };
            let mut reader = Fields(message);
            while let Some(field) = reader.read().map_err(damaged)? {
                for &column in by_number.get(&field.number).into_iter().flatten() {
                    let packed_len =
                        if fields[column].0.kind.is_number() { field.bytes.len() } else { 0 };
                    columns[column].values.try_reserve(packed_len.max(1))?;
                    columns[column].add(field, &fields[column].0).map_err(damaged)?;
                }
            }
            columns.iter_mut().for_each(|column| column.ends.push(column.values.len()));
        }
        let mut sizes = Tensor::alloc(DType::I32, &[outer, &[fields.len()]].concat())?;
        for (element, size) in sizes.data_mut()?.iter_mut().enumerate() {
            *size = columns[element % fields.len()].of_message(element / fields.len()).len() as i32;
        }
        let values = columns
            .iter()
            .zip(&fields)
            .map(|(column, (field, dtype))| column.to_tensor(field, *dtype, outer));
        let outputs = [Ok(sizes)].into_iter().chain(values).collect::<Result<Vec<_>>>()?;
        cx.set_outputs(outputs)
    })
}

fn encoded_shape(c: &mut ShapeCtx) -> Result<()> {
    match c.input(0).with_rank_at_least(1)?.dims() {
        Some([outer @ .., _]) => c.set_output(0, outer.iter().copied().collect::<PartialShape>()),
        _ => Ok(()),
    }
}

fn write_field(
    out: &mut Writer,
    field: &FieldDef,
    values: &Tensor,
    elements: std::ops::Range<usize>,
) -> Result<()> {
    let dtype = values.dtype();
    let kind = field.kind;
    if dtype == DType::String {
        let write = if kind.wire_type == GROUP { Writer::group } else { Writer::delimited };
        values.data::<TString>()?[elements]
            .iter()
            .for_each(|string| write(out, field.number, string));
        return Ok(());
    }
    let numbers = values.bytes()?.chunks(dtype.width()).skip(elements.start).take(elements.len());
    let numbers = numbers.map(|bytes| {
        kind.encode(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)), dtype)
    });
    if field.is_packed && !elements.is_empty() {
        let mut packed = Writer::default();
        numbers.for_each(|bits| packed.bare_number(kind.wire_type, bits));
        out.delimited(field.number, &packed.0);
    } else {
        numbers.for_each(|bits| out.number(field.number, kind.wire_type, bits));
    }
    Ok(())
}

fn build_encode(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let fields = requested_fields(node, &*schema(node)?, "Tinput_types")?;
    let mut by_number: Vec<_> = (0..fields.len()).collect();
    by_number.cold_sort_by_key(|&column| fields[column].0.number);
    kernel(move |cx| {
        let sizes = cx.input(0);
        let values = &cx.inputs()[1..];
        let outer = &sizes.shape()[..sizes.rank().saturating_sub(1)];
        let fits = sizes.shape().last() == Some(&fields.len());
        require!(
            fits,
            "sizes must end in a dimension of {}, but has the shape {}",
            fields.len(),
            Dims(sizes.shape())
        )?;
        if let Some(other) = values
            .iter()
            .find(|values| values.shape().split_last().is_none_or(|own| own.1 != outer))
        {
            return Err(invalid!(
                "Values must match {} up to the last dimension, not {}",
                Dims(outer),
                Dims(other.shape())
            ));
        }
        let mut out = Tensor::alloc(DType::String, outer)?;
        let mut writer = Writer::default();
        for (message, (out, sizes)) in
            out.data_mut()?.iter_mut().zip(sizes.data::<i32>()?.chunks(fields.len())).enumerate()
        {
            writer.0.clear();
            for &column in &by_number {
                let size = sizes[column].max(0) as usize;
                let row_len = values[column].shape()[outer.len()];
                require!(
                    size <= row_len,
                    "field {column} of message {message} has the size {size}, but {row_len} values"
                )?;
                write_field(
                    &mut writer,
                    &fields[column].0,
                    &values[column],
                    message * row_len..message * row_len + size,
                )?;
            }
            *out = TString::new(&writer.0)?;
        }
        cx.set_output(0, out)
    })
}
