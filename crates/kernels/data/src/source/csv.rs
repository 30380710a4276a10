//! Comma-separated values, as RFC 4180 has them. A record ends with LF, CRLF, CR or the file.

use std::str::FromStr;
use std::sync::Arc;

use ff_formats::records::Input;
use ff_framework::{Attrs, RunEnv};
use ff_kernels_common::Compose;
use ff_tensor::{DType, Result, TString, Tensor, invalid, match_dtype, require};

use super::files::{Records, seek};
use crate::args::Args;
use crate::checkpoint::State;
use crate::dataset::{Element, Next};

const QUOTE: u8 = b'"';

pub struct Dialect {
    delimiter: u8,
    has_quotes: bool,
    has_header: bool,
    /// What stands for a missing value, as an empty field does.
    missing: Vec<u8>,
    /// Sorted columns. At most one of the two has any.
    selected: Vec<i64>,
    excluded: Vec<i64>,
    /// For each component, a tensor of one value, or an empty one if the field is required.
    defaults: Vec<Tensor>,
    /// The unit in which TensorFlow saves a position.
    buffer_size: u64,
}

pub struct File {
    dialect: Arc<Dialect>,
    input: Input,
    /// Of the last record, the header included. TensorFlow does not save it.
    number: Option<u64>,
}

impl Records for File {
    fn read(&mut self, env: &RunEnv) -> Result<Next> {
        let record = self.dialect.record(&mut self.input)?;
        self.number = self.number.map(|number| number + 1);
        let element = record.map(|record| self.dialect.element(&record, env)).transpose();
        let path = self.input.path().display();
        Ok(element.map_err(|error| match self.number {
            Some(number) => error.context(format_args!("record {number} of {path}")),
            None => error.context(path),
        }))
    }

    fn is_open_in(state: &mut State) -> Result<bool> {
        Ok(state.has("pos"))
    }

    fn sync(&mut self, state: &mut State) -> Result<()> {
        let (mut position, mut reads) = (self.input.position(), 1u64);
        state.int("pos", &mut position)?;
        state.int("num_buffer_reads", &mut reads)?;
        self.number.take_if(|_| !state.has("record"));
        self.number.iter_mut().try_for_each(|number| state.int("record", number))?;
        let before = reads.saturating_sub(1).saturating_mul(self.dialect.buffer_size);
        seek(&mut self.input, before.saturating_add(position))?;
        Ok(())
    }
}

/// The wanted fields of a record, and the first thing wrong with its quotes.
#[derive(Default)]
struct Record {
    fields: Vec<Vec<u8>>,
    fault: Option<&'static str>,
}

impl Dialect {
    pub fn of(args: &Args) -> Result<Dialect> {
        let columns = |name: &str| -> Result<Vec<i64>> {
            if !args.has(name) {
                return Ok(Vec::new());
            }
            args.tensor(name)?.dims::<1>(name)?;
            let columns = args.tensor(name)?.data::<i64>()?;
            let is_valid =
                columns.is_sorted_by(|a, b| a < b) && columns.iter().all(|&column| column >= 0);
            require!(
                is_valid,
                "{name} should be strictly increasing indices from 0, but is {columns:?}"
            )?;
            Ok(columns.to_vec())
        };
        let selected = columns("select_cols")?;
        let excluded = columns("exclude_cols")?;
        require!(
            selected.is_empty() || excluded.is_empty(),
            "Either select_cols or exclude_cols should be empty"
        )?;
        let defaults = args.list("record_defaults")?.to_vec();
        require!(
            selected.is_empty() || selected.len() == defaults.len(),
            "select_cols should match output size"
        )?;
        for default in &defaults {
            require!(
                default.rank() <= 1 && default.len() <= 1,
                "a field can have 1 default, but has {default:?}"
            )?;
        }
        let delimiter = args.scalar::<TString>("field_delim")?;
        require!(delimiter.len() == 1, "field_delim should be only 1 char, but is {delimiter:?}")?;
        let has_quotes = args.flag("use_quote_delim")?;
        let has_header = args.flag("header")?;
        let missing = args.scalar::<TString>("na_value")?.to_vec();
        Ok(Dialect {
            delimiter: delimiter[0],
            has_quotes,
            has_header,
            missing,
            selected,
            excluded,
            defaults,
            buffer_size: args.at_least("buffer_size", 1)? as u64,
        })
    }

    pub fn open(self: Arc<Self>, mut input: Input) -> Result<File> {
        require!(
            !self.has_header
                || self.record(&mut input)?.is_some_and(|header| header.fault.is_none()),
            "Can't read header of file {}",
            input.path().display()
        )?;
        Ok(File { number: Some(self.has_header.into()), dialect: self, input })
    }

    fn record(&self, input: &mut Input) -> Result<Option<Record>> {
        if input.is_at_end()? {
            return Ok(None);
        }
        let mut record = Record::default();
        for column in 0.. {
            let mut field = Vec::new();
            let end = self.field(input, &mut field, &mut record.fault)?;
            let is_selected =
                self.selected.is_empty() || self.selected.binary_search(&column).is_ok();
            // One field too many is enough to refuse the record.
            if is_selected
                && self.excluded.binary_search(&column).is_err()
                && record.fields.len() <= self.defaults.len()
            {
                record.fields.push(field);
            }
            if end != Some(self.delimiter) {
                if end == Some(b'\r') {
                    input.accept(b'\n')?;
                }
                break;
            }
        }
        Ok(Some(record))
    }

    /// Reads a field's text, and returns the byte that ends it.
    fn field(
        &self,
        input: &mut Input,
        text: &mut Vec<u8>,
        fault: &mut Option<&'static str>,
    ) -> Result<Option<u8>> {
        let ends = |byte| byte == self.delimiter || byte == b'\n' || byte == b'\r';
        if !self.has_quotes || !input.accept(QUOTE)? {
            let end = input.read_until(ends, text)?;
            if self.has_quotes && text.contains(&QUOTE) {
                fault.get_or_insert("Unquoted fields cannot have quotes inside");
            }
            return Ok(end);
        }
        while input.read_until(|byte| byte == QUOTE, text)?.is_some() {
            match input.read_until(|_| true, text)? {
                Some(QUOTE) => text.push(QUOTE),
                Some(byte) if !ends(byte) => {
                    fault.get_or_insert("Quote inside a string has to be escaped by another quote");
                }
                end => return Ok(end),
            }
        }
        fault.get_or_insert("Reached end of file without closing quoted field in record");
        Ok(None)
    }

    fn element(&self, record: &Record, env: &RunEnv) -> Result<Element> {
        if let Some(fault) = record.fault {
            return Err(invalid!("{fault}"));
        }
        let wanted = self.defaults.len();
        let found = record.fields.len();
        require!(found <= wanted, "Expect {wanted} fields but have more in record")?;
        require!(found == wanted, "Expect {wanted} fields but have {found} in record")?;
        let convert = |(index, (field, default)): (usize, (&Vec<u8>, &Tensor))| {
            if field.is_empty() || *field == self.missing {
                require!(!default.is_empty(), "Field {index} is required but missing in record!")?;
                return default.clone().reshape(&[]);
            }
            match default.dtype() {
                DType::String => Tensor::scalar(TString::new(field)?),
                dtype => {
                    match_dtype!(dtype, [f32, f64, i32, i64], T => number::<T>(field, index, env))
                }
            }
        };
        record.fields.iter().zip(&self.defaults).enumerate().map(convert).collect()
    }
}

/// `StringToNumber` reads the rare spellings that C has and Rust lacks, such as hexadecimal floats.
fn number<T: ff_tensor::Element + FromStr>(
    field: &[u8],
    index: usize,
    env: &RunEnv,
) -> Result<Tensor> {
    if let Some(number) =
        str::from_utf8(field).ok().and_then(|text| text.trim_ascii().parse::<T>().ok())
    {
        return Tensor::scalar(number);
    }
    let text = Tensor::scalar(TString::new(field)?)?;
    env.call("StringToNumber", Attrs::new().with("out_type", T::DTYPE), &mut [text]).map_err(|_| {
        invalid!("Field {index} in record is not a valid {}: {}", T::DTYPE, field.escape_ascii())
    })
}
