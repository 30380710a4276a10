//! Telling what an `--input` argument is: whose value, a file or a literal, and in what format.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use clap_lex::OsStrExt;
use ferroflow::{DType, Error, Graph, Result, TensorSpec};

use super::{Content, Given, image, json, sound, title};
use crate::archive::entries::ZIP_MAGIC;
use crate::call::{find_port, names};
use crate::error::{invalid, require};
use crate::text::{dtype_name, listed};
use crate::{npy, text_file};

/// From a pipe or a device, which may never end.
const MAX_STREAM_BYTES: u64 = 4 << 30;

/// A format that the user has stated, as in `lines:FILE`.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Bytes,
    Lines,
    Json,
    Text,
}

enum Contents {
    One(Content),
    /// By name, as in a .npz file or a JSON object.
    Several(Vec<(String, Content)>),
}

/// Reads `NAME=VALUE`, or just `VALUE` for a sole input or a file that names its inputs.
pub fn read(argument: &OsStr, inputs: &[TensorSpec], graph: &Graph) -> Result<Vec<Given>> {
    let (named, value) = split_name(argument, inputs, graph)?;
    let sole = inputs.first().filter(|_| inputs.len() == 1);
    // A signature may declare another type than its graph has.
    let typed = |port: &TensorSpec| -> Result<TensorSpec> {
        let mut port = port.clone();
        port.dtype = graph.spec(&port.tensor)?.dtype;
        Ok(port)
    };
    let port = named.as_ref().or(sole).map(typed).transpose()?;
    let in_input = |error: Error| port.iter().fold(error, |error, port| error.context(title(port)));
    let unnamed = || {
        let inputs = names(inputs);
        invalid!("write --input NAME={}; the model's inputs are: {inputs}", argument.display())
    };

    let (form, value) = split_form(value);
    let dtype = port.as_ref().map(|port| port.dtype);
    let is_file = match form {
        Some(form) => form != Form::Text,
        None => value == "-" || Path::new(value).exists() || is_like_path(value, dtype),
    };
    let file = is_file.then(|| value.display().to_string());
    let contents = match is_file {
        true => read_file(Path::new(value), form, dtype),
        false if port.is_none() && !value.starts_with("{") => return Err(unnamed()),
        false => literal(value, form, dtype),
    };
    let given = |port, content| Given { port, content, file: file.clone(), unused: None };
    let mut values = match contents.map_err(in_input)? {
        Contents::One(content) => return Ok(vec![given(port.ok_or_else(unnamed)?, content)]),
        Contents::Several(values) => values,
    };

    let wanted = named.as_ref().map_or(inputs, std::slice::from_ref);
    let mut all = Vec::new();
    for input in wanted {
        let is_for_it = |(name, _): &(String, _)| [&input.name, &input.tensor].contains(&name);
        if let Some(index) = values.iter().position(is_for_it) {
            all.push(given(typed(input)?, values.remove(index).1));
        }
    }
    let rest = listed(values.iter().map(|(name, _)| &**name));
    let source = file.as_deref().unwrap_or("the object");
    match (all.first_mut(), port, values.len()) {
        (Some(_), _, 0) => {}
        (Some(first), ..) => first.unused = Some(format!("not used from {source}: {rest}")),
        (None, Some(port), 1) => all.push(given(port, values.remove(0).1)),
        (None, ..) => {
            let wanted = names(wanted);
            return Err(invalid!(
                "{source} has values named: {rest}; but the inputs are: {wanted}"
            ));
        }
    }
    Ok(all)
}

fn split_name<'a>(
    argument: &'a OsStr,
    inputs: &[TensorSpec],
    graph: &Graph,
) -> Result<(Option<TensorSpec>, &'a OsStr)> {
    let split = argument.split_once("=").filter(|_| !Path::new(argument).exists());
    let Some((name, value)) = split else { return Ok((None, argument)) };
    match find_port(&name.to_string_lossy(), "input", inputs, graph) {
        Ok(port) => Ok((Some(port), value)),
        // The `=` is then part of the value.
        Err(_) if split_form(argument).0.is_some() || starts_as_json(argument) => {
            Ok((None, argument))
        }
        Err(error) => Err(error),
    }
}

fn split_form(value: &OsStr) -> (Option<Form>, &OsStr) {
    let forms = [
        ("bytes:", Form::Bytes),
        ("lines:", Form::Lines),
        ("json:", Form::Json),
        ("text:", Form::Text),
    ];
    let strip = |(prefix, form)| Some((Some(form), value.strip_prefix(prefix)?));
    let stated = forms.into_iter().find_map(strip).filter(|_| !Path::new(value).exists());
    stated.unwrap_or((None, value))
}

/// Whether it opens a list or an object of strings. Text such as `[CLS] hello` does not.
fn starts_as_json(value: &OsStr) -> bool {
    let text = value.to_string_lossy();
    text.starts_with(['[', '{']) && text.trim_start_matches(['[', '{', ' ']).starts_with('"')
}

/// A mistyped file name must not be fed as text.
fn is_like_path(value: &OsStr, dtype: Option<DType>) -> bool {
    let text = value.to_string_lossy();
    let has_extension = text.rsplit_once('.').is_some_and(|(_, end)| {
        end.len() <= 5
            && end.starts_with(|c: char| c.is_ascii_alphabetic())
            && end.bytes().all(|byte| byte.is_ascii_alphanumeric())
    });
    let has_folder = text.contains(std::path::is_separator) && !text.contains(char::is_whitespace);
    let is_number = dtype != Some(DType::String) && json::number(&text).is_some();
    (has_extension || has_folder) && !is_number && !starts_as_json(value)
}

fn literal(value: &OsStr, form: Option<Form>, dtype: Option<DType>) -> Result<Contents> {
    let text = value.to_string_lossy();
    let is_string = dtype == Some(DType::String);
    if form == Some(Form::Text) || is_string && !starts_as_json(value) {
        return Ok(Contents::One(Content::Text(value.as_encoded_bytes().into())));
    } else if text.starts_with(['[', '{']) {
        return from_json(&text);
    }
    let items: Vec<_> = text.split(',').map(str::trim).collect();
    require!(
        items.iter().all(|item| json::number(item).is_some()),
        "'{text}' is neither a file nor a literal, such as false, 0.5 or [1,2]"
    )?;
    let json = match items[..] {
        [sole] => serde_json::json!(sole),
        _ => serde_json::json!(items),
    };
    Ok(Contents::One(Content::Json(json.to_string())))
}

fn from_json(text: &str) -> Result<Contents> {
    let text = json::standardise(text)?;
    Ok(match json::fields(&text) {
        Some(fields) => Contents::Several(
            fields.into_iter().map(|(name, value)| (name, Content::Json(value))).collect(),
        ),
        None => Contents::One(Content::Json(text)),
    })
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    if path != Path::new("-") && path.is_file() {
        return std::fs::read(path);
    }
    let stream: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    if stream.take(MAX_STREAM_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_STREAM_BYTES {
        return Err(io::Error::other(format!("over {} GiB in a stream", MAX_STREAM_BYTES >> 30)));
    }
    Ok(bytes)
}

fn read_file(path: &Path, form: Option<Form>, dtype: Option<DType>) -> Result<Contents> {
    let bytes = read_bytes(path).map_err(|error| match Error::io(path, &error) {
        error if form.is_none() && dtype == Some(DType::String) => {
            let advice = format!("to feed these words themselves, write text:{}", path.display());
            Error::new(error.code(), format!("{error}; {advice}"))
        }
        error => error,
    })?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    classify(bytes, &extension, form, dtype).map_err(|error| error.context(path.display()))
}

/// Any file may be meant as bytes by a model that takes strings, so there the name decides.
fn classify(
    file: Vec<u8>,
    extension: &str,
    form: Option<Form>,
    dtype: Option<DType>,
) -> Result<Contents> {
    let is_string = dtype == Some(DType::String);
    let is_numpy = matches!(extension, "npy" | "npz");
    let content = match form {
        Some(Form::Bytes | Form::Text) => Content::Bytes(file),
        Some(Form::Lines) => Content::Lines(text_file::decode(&file)?),
        Some(Form::Json) => return from_json(&text_file::decode(&file)?),
        None if file.starts_with(ZIP_MAGIC) && (is_numpy || !is_string) => {
            let arrays = npy::unbundle(&file).map_err(|error| error.context("as a .npz file"))?;
            require!(!arrays.is_empty(), "it is an archive without .npy files")?;
            let arrays = arrays.into_iter().map(|(name, file)| (name, Content::Npy(file)));
            return Ok(Contents::Several(arrays.collect()));
        }
        None if is_numpy || file.starts_with(npy::MAGIC) => Content::Npy(file),
        None if extension == "json" => return from_json(&text_file::decode(&file)?),
        None if is_string && extension == "txt" => Content::Lines(text_file::decode(&file)?),
        None if is_string => Content::Bytes(file),
        None if image::is_image(&file) => Content::Image(file),
        None if sound::is_wav(&file) => Content::Sound(file),
        None => {
            let is_json = |text: &String| {
                text.trim_start().starts_with(['[', '{']) || json::number(text.trim()).is_some()
            };
            let text = text_file::decode(&file).ok().filter(is_json).ok_or_else(|| {
                invalid!(
                    "{} is read from .npy, .npz, JSON, WAV or an image (JPEG, PNG, GIF, BMP, WebP \
                     or JPEG XL), and this is none of them",
                    dtype.map_or("an input", dtype_name)
                )
            })?;
            return from_json(&text);
        }
    };
    Ok(Contents::One(content))
}
