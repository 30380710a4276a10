//! The best classes in an output: `--top` and `--labels`.

use std::cmp::Ordering;

use ferroflow::{DType, Result, Tensor, TensorSpec};
use serde_json::{Value, json};

use crate::error::{invalid, require};
use crate::labels::Labels;
use crate::number::{Kind, Number, numbers};
use crate::summary::{number_json, shortest};
use crate::text::{Dims, counted, table};

const DEFAULT_TOP: usize = 5;
/// JSON has them all.
const MAX_SHOWN_ROWS: usize = 100;

struct Class<'a> {
    index: usize,
    label: Option<&'a str>,
    /// None if the output holds the index itself.
    score: Option<Number>,
}

/// The classes of each row of an output, best first.
pub struct Ranking<'a> {
    /// The shape that the rows make up.
    outer: &'a [usize],
    rows: Vec<Vec<Class<'a>>>,
}

/// A ranking for each output that holds classes. It is an error if none does.
pub fn rank<'a>(
    ports: &[TensorSpec],
    values: &'a [Tensor],
    labels: Option<&'a Labels>,
    top: Option<usize>,
) -> Result<Vec<Option<Ranking<'a>>>> {
    if labels.is_none() && top.is_none() {
        return Ok(values.iter().map(|_| None).collect());
    }
    let top = top.unwrap_or(DEFAULT_TOP);
    let mut all: Vec<_> = values.iter().map(|value| by_scores(value, labels, top)).collect();
    // Beside scores, integers are as likely to be counts or positions. Beside scores that do not
    // match, naming them would hide that the labels are another model's.
    if let (Some(labels), true) = (labels, values.iter().all(|value| !value.dtype().is_float())) {
        for (ranking, value) in all.iter_mut().zip(values) {
            *ranking = ranking.take().or_else(|| by_indices(value, labels));
        }
    }
    if all.iter().any(Option::is_some) {
        return Ok(all);
    }
    let shape =
        |(port, value): (&TensorSpec, &Tensor)| format!("{} {}", port.name, Dims(value.shape()));
    let shapes = ports.iter().zip(values).map(shape).collect::<Vec<_>>().join(", ");
    let count = labels.map_or(0, |labels| labels.all().len());
    require!(count > 0, "--top needs an output with a row of scores, but there are: {shapes}")?;
    Err(invalid!(
        "--labels has {}, and no output has rows of so many scores: {shapes}. The file needs one \
         label for each class, and no heading; for an output of indices, name it with --fetch",
        counted(count, "label")
    ))
}

fn by_scores<'a>(value: &'a Tensor, labels: Option<&'a Labels>, top: usize) -> Option<Ranking<'a>> {
    let (&classes, outer) = value.shape().split_last().filter(|(classes, _)| **classes > 0)?;
    let dtype = value.dtype();
    // Small integers are the scores of quantised models.
    let is_score = matches!(Kind::of(dtype).ok()?, Kind::Real | Kind::Signed | Kind::Unsigned);
    if !is_score || matches!(dtype, DType::I32 | DType::I64) {
        return None;
    }
    let names = match labels {
        Some(labels) => Some(labels.for_classes(classes)?),
        None => None,
    };
    let is_nan = |score: &Number| score.parts().0.is_nan();
    let mut scores = numbers(value).ok()?;
    let row = |_| {
        let mut row: Vec<_> = scores.by_ref().take(classes).enumerate().collect();
        // Stable, so that the first of equals wins, as in `argmax`.
        row.sort_by(|(_, a), (_, b)| {
            is_nan(a).cmp(&is_nan(b)).then(b.partial_cmp(a).unwrap_or(Ordering::Equal))
        });
        let class = |&(index, score): &(usize, Number)| Class {
            index,
            label: names.map(|names| &*names[index]),
            score: Some(shortest(score, dtype)),
        };
        row.iter().take(top).map(class).collect()
    };
    Some(Ranking { outer, rows: (0..value.len() / classes).map(row).collect() })
}

fn by_indices<'a>(value: &'a Tensor, labels: &'a Labels) -> Option<Ranking<'a>> {
    let row = |number| {
        let Number::Integer(index) = number else { return None };
        let index = usize::try_from(index).ok()?;
        Some(vec![Class { index, label: Some(labels.all().get(index)?), score: None }])
    };
    let indices = numbers(value).ok().filter(|_| matches!(value.dtype(), DType::I32 | DType::I64));
    Some(Ranking { outer: value.shape(), rows: indices?.map(row).collect::<Option<_>>()? })
}

impl Ranking<'_> {
    pub fn lines(&self) -> Vec<String> {
        let mut cells = Vec::new();
        for (row, classes) in self.rows.iter().enumerate().take(MAX_SHOWN_ROWS) {
            for (place, Class { index, label, score }) in classes.iter().enumerate() {
                cells.push([
                    if place == 0 { self.position(row) } else { String::new() },
                    score.map(|score| score.to_string()).unwrap_or_default(),
                    label.map_or_else(
                        || format!("class {index}"),
                        |name| format!("{name} ({index})"),
                    ),
                ]);
            }
        }
        let mut lines = table("", &cells);
        // The columns of positions and of scores may be empty.
        if self.rows.len() == 1 {
            lines.iter_mut().for_each(|line| *line = line.trim_start().into());
        } else if self.rows.len() > MAX_SHOWN_ROWS {
            lines.push(format!("... of {} rows, all of which --json gives", self.rows.len()));
        }
        lines
    }

    /// Empty for a sole row.
    fn position(&self, mut row: usize) -> String {
        let mut position = self.outer.to_vec();
        for size in position.iter_mut().rev() {
            (row, *size) = (row / *size, row % *size);
        }
        if self.rows.len() == 1 { String::new() } else { Dims(&position).to_string() }
    }

    pub fn to_json(&self) -> Value {
        let class = |class: &Class| {
            let score = class.score.map(number_json);
            json!({ "index": class.index, "label": class.label, "score": score })
        };
        self.rows.iter().map(|row| row.iter().map(class).collect::<Value>()).collect()
    }
}
