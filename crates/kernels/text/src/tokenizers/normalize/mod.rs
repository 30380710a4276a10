//! Unicode normalization and case folding, with the results and offsets that ICU gives.

mod edits;
mod form;
mod segments;

use edits::Edits;
use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel, shapes};
use ff_kernels_common::args::splits_within;
use ff_tensor::{DType, Object, Result, TString, Tensor, invalid, require, status, try_vec};
use form::Form;
use segments::Normalizer;

use super::rows::reading_cost;

const COST_PER_BYTE: usize = 4;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("CaseFoldUTF8", shapes::unchanged, |_| {
        kernel(|cx| normalize(cx, Form::NfkcCasefold))
    }),
    KernelDef::new("FindSourceOffsets", offsets_shape, |_| kernel(find_source_offsets)),
    KernelDef::new("NormalizeUTF8", shapes::unchanged, build_normalize),
    KernelDef::new("NormalizeUTF8WithOffsetsMap", with_map_shape, build_with_map),
];

fn form(node: &NodeInfo) -> Result<Form> {
    let name: &str = node.attrs.get("normalization_form")?;
    match &*name.to_ascii_uppercase() {
        "NFC" => Ok(Form::Nfc),
        "NFD" => Ok(Form::Nfd),
        "NFKC" => Ok(Form::Nfkc),
        "NFKD" => Ok(Form::Nfkd),
        _ => Err(invalid!("'{name}' is not a normalization form")),
    }
}

fn build_normalize(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let form = form(node)?;
    kernel(move |cx| normalize(cx, form))
}

fn normalize(cx: &mut KernelCtx, form: Form) -> Result<()> {
    let strings = cx.input(0).data::<TString>()?;
    let mut output = Tensor::alloc(DType::String, cx.input(0).shape())?;
    let cost = reading_cost(strings, COST_PER_BYTE) / strings.len().max(1);
    cx.pool().try_for_rows(
        output.data_mut::<TString>()?,
        1,
        cost,
        |first, results| -> Result<()> {
            let mut normalizer = Normalizer::new(form);
            for (result, string) in results.iter_mut().zip(&strings[first..]) {
                *result = TString::new(normalizer.normalize(string, None)?)?;
            }
            Ok(())
        },
    )?;
    cx.set_output(0, output)
}

fn with_map_shape(c: &mut ShapeCtx) -> Result<()> {
    (0..2).try_for_each(|output| c.set_output(output, c.input(0).clone()))
}

fn build_with_map(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let form = form(node)?;
    kernel(move |cx| {
        let (strings, shape) = (cx.input(0).data::<TString>()?, cx.input(0).shape());
        if !form.composes() && !strings.is_empty() {
            return Err(status!(Internal, "offsets are kept only for NFC and NFKC"));
        }
        let cost = reading_cost(strings, COST_PER_BYTE) / strings.len().max(1);
        let mut results = try_vec((TString::default(), Object::default()), strings.len())?;
        cx.pool().try_for_rows(&mut results, 1, cost, |first, results| -> Result<()> {
            let mut normalizer = Normalizer::new(form);
            for (result, string) in results.iter_mut().zip(&strings[first..]) {
                let mut edits = Edits::new(string.len());
                let text = TString::new(normalizer.normalize(string, Some(&mut edits))?)?;
                *result = (text, Object::new(edits));
            }
            Ok(())
        })?;
        let (mut texts, mut maps) =
            (Tensor::alloc(DType::String, shape)?, Tensor::alloc(DType::Variant, shape)?);
        let places = texts.data_mut::<TString>()?.iter_mut().zip(maps.data_mut::<Object>()?);
        places.zip(results).for_each(|((text, map), result)| (*text, *map) = result);
        cx.set_outputs([texts, maps])
    })
}

fn offsets_shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(1)?;
    c.input(2).with_rank(1)?;
    c.set_output(0, c.input(1).with_rank(1)?)
}

/// As in TensorFlow Text, an empty row of offsets has no map of its own.
fn find_source_offsets(cx: &mut KernelCtx) -> Result<()> {
    let (maps, offsets) = (cx.input(0).data::<Object>()?, cx.input(1).data::<i64>()?);
    let splits = splits_within(cx.input(2), offsets.len())?;
    let rows =
        || splits.windows(2).map(|row| &offsets[row[0]..row[1]]).filter(|row| !row.is_empty());
    let (count, map_count) = (rows().count(), maps.len());
    require!(count == map_count, "{count} rows of offsets have {map_count} offset maps")?;
    let mut output = Tensor::zeros(DType::I64, &[offsets.len()])?;
    let mut sources = output.data_mut::<i64>()?.iter_mut();
    for (row, map) in rows().zip(maps) {
        let edits = map.get::<Edits>()?;
        for (&offset, source) in row.iter().zip(&mut sources) {
            *source =
                usize::try_from(offset).map_or(0, |offset| edits.source_offset(offset)) as i64;
        }
    }
    cx.set_output(0, output)
}
