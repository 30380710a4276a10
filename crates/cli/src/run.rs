//! `ferroflow run`.

use std::path::{Path, PathBuf};

use ferroflow::{Result, Tensor, TensorSpec};
use serde_json::{Value, json};

use crate::args::RunArgs;
use crate::call::{Call, Feed, Missing};
use crate::classes::{self, Ranking};
use crate::labels::Labels;
use crate::output_files;
use crate::summary::{self, Statistics};
use crate::text::{Dims, dtype_name, json_page, page};

struct Output<'a> {
    port: &'a TensorSpec,
    value: &'a Tensor,
    file: Option<&'a PathBuf>,
    ranking: Option<Ranking<'a>>,
}

pub fn run(model: &Path, args: &RunArgs) -> Result<String> {
    let labels = args.labels.as_deref().map(Labels::read).transpose()?;
    let call = Call::new(model, &args.call, Missing::Refuse)?;
    let values = call.run()?;
    let Call { feeds, outputs: ports, .. } = call;

    let top = args.top.map(std::num::NonZero::get);
    let rankings = classes::rank(&ports, &values, labels.as_ref(), top)?;
    let save = |dir| output_files::save(dir, &ports, &values);
    let files = args.output_dir.as_deref().map(save).transpose()?.unwrap_or_default();
    let outputs = rankings.into_iter().enumerate().map(|(index, ranking)| Output {
        port: &ports[index],
        value: &values[index],
        file: files.get(index),
        ranking,
    });
    Ok(if args.json {
        json_page(&json!({
            "inputs": feeds.iter().map(Feed::to_json).collect::<Value>(),
            "outputs": outputs.map(Output::into_json).collect::<Value>(),
        }))
    } else {
        let notes = feeds.iter().flat_map(Feed::notes);
        page(&notes.chain(outputs.flat_map(Output::into_lines)).collect::<Vec<_>>())
    })
}

impl Feed {
    fn notes(&self) -> impl Iterator<Item = String> {
        let (name, to) = (&self.port.name, dtype_name(self.value.dtype()));
        let reading = self.note.as_ref().map(|note| format!("(input {name}: {note})"));
        let from = self.converted_from.map(dtype_name);
        let conversion =
            from.map(|from| format!("(input {name} was converted from {from} to {to})"));
        reading.into_iter().chain(conversion)
    }

    pub fn to_json(&self) -> Value {
        let mut object = tensor_json(&self.port, &self.value);
        object["converted_from"] = self.converted_from.map(dtype_name).into();
        object["note"] = self.note.clone().into();
        object
    }
}

fn tensor_json(port: &TensorSpec, value: &Tensor) -> Value {
    json!({
        "name": port.name,
        "tensor": port.tensor,
        "dtype": dtype_name(value.dtype()),
        "shape": value.shape()
    })
}

impl Output<'_> {
    fn into_json(self) -> Value {
        let Output { port, value, file, ranking } = self;
        let mut object = tensor_json(port, value);
        object["statistics"] = Statistics::of(value).map(|statistics| statistics.to_json()).into();
        object["non_finite"] = summary::non_finite_count(value).into();
        match file {
            Some(path) => object["file"] = path.to_string_lossy().into(),
            None => object["values"] = summary::values_json(value),
        }
        if let Some(ranking) = ranking {
            object["top"] = ranking.to_json();
        }
        object
    }

    fn into_lines(self) -> Vec<String> {
        let Output { port, value, file, ranking } = self;
        let saved = file.map(|path| format!(" saved to {}", path.display())).unwrap_or_default();
        let (dtype, shape) = (dtype_name(value.dtype()), Dims(value.shape()));
        let body = match (ranking, file) {
            (Some(ranking), _) => ranking.lines(),
            (None, None) => summary::lines(value),
            (None, Some(_)) => Vec::new(),
        };
        let heading = format!("{}: {dtype} {shape}{saved}", port.name);
        [heading].into_iter().chain(body.iter().map(|line| format!("  {line}"))).collect()
    }
}
