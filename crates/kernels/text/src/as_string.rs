//! AsString: writes each element as `printf` would.

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, shapes};
use ff_kernels_common::text::Text;
use ff_kernels_common::text::printf::{MAX_PRECISION, Notation, format_float};
use ff_kernels_common::text::summary::{float_at, format_element, integer_at};
use ff_tensor::{Bool, DType, DTypeSet, Result, TString, Tensor, invalid, require};

use crate::elements::generate;

const TYPES: DTypeSet = DTypeSet::NUMBER.with(&[DType::Bool, DType::String, DType::Variant]);
const DEFAULT_PRECISION: usize = 6;

pub const KERNELS: &[KernelDef] =
    &[KernelDef::new("AsString", shapes::unchanged, build).only(&[("T", TYPES)])];

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype: DType = node.attrs.get("T")?;
    let fill: &[u8] = node.attrs.get("fill")?;
    let notation = match (node.attrs.get("scientific")?, node.attrs.get("shortest")?) {
        (false, false) => Notation::Fixed,
        (true, false) => Notation::Scientific,
        (false, true) => Notation::General,
        (true, true) => {
            return Err(invalid!("Cannot select both scientific and shortest notation"));
        }
    };
    let precision = usize::try_from(node.attrs.get::<i64>("precision")?).ok();
    let takes_notation =
        DTypeSet::FLOAT.union(DTypeSet::COMPLEX).with(&[DType::String]).contains(dtype);
    require!(
        takes_notation || notation == Notation::Fixed && precision.is_none(),
        "precision, scientific and shortest are not supported for datatype {dtype}"
    )?;
    let precision = precision.unwrap_or(DEFAULT_PRECISION);
    require!(
        precision <= MAX_PRECISION,
        "the precision is {precision}; the limit is {MAX_PRECISION}"
    )?;
    let is_flag = matches!(fill, [] | [b' ' | b'+' | b'-' | b'0' | b'#']);
    require!(is_flag, "Fill argument not supported: \"{}\"", fill.escape_ascii())?;
    let width = usize::try_from(node.attrs.get::<i64>("width")?).unwrap_or(0);
    Ok(Box::new(Format { notation, precision, width, flag: fill.first().copied() }))
}

struct Format {
    notation: Notation,
    precision: usize,
    width: usize,
    /// The `fill` attribute, which is really one of `printf`'s flags.
    flag: Option<u8>,
}

impl Kernel for Format {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let input = cx.input(0);
        let parts = match input.dtype() {
            DType::C64 => input.clone().bitcast(DType::F32, &[input.len(), 2])?,
            DType::C128 => input.clone().bitcast(DType::F64, &[input.len(), 2])?,
            _ => Tensor::default(),
        };
        let strings = generate(input.shape(), &mut |index, text| match input.dtype() {
            DType::Bool => text.push(input.data::<Bool>()?[index].get().to_string()),
            DType::String => self.pad(&input.data::<TString>()?[index], text),
            DType::Variant => text.push(format_element(input, index)?),
            DType::C64 | DType::C128 => {
                for (part, opening) in ["(", ","].into_iter().enumerate() {
                    text.push(opening)?;
                    self.float(float_at(&parts, 2 * index + part)?, text)?;
                }
                text.push(")")
            }
            dtype if DTypeSet::FLOAT.contains(dtype) => self.float(float_at(input, index)?, text),
            dtype => self.number(
                &integer_at(input, index)?.to_string(),
                DTypeSet::SIGNED.contains(dtype),
                text,
            ),
        })?;
        cx.set_output(0, strings)
    }
}

impl Format {
    fn float(&self, value: f64, text: &mut Text) -> Result<()> {
        self.number(
            &format_float(value, self.notation, self.precision, self.flag == Some(b'#')),
            true,
            text,
        )
    }

    fn number(&self, number: &str, is_signed: bool, text: &mut Text) -> Result<()> {
        let (sign, digits) = match (number.strip_prefix('-'), self.flag) {
            (Some(digits), _) => ("-", digits),
            (None, Some(b'+')) if is_signed => ("+", number),
            (None, Some(b' ')) if is_signed => (" ", number),
            (None, _) => ("", number),
        };
        if self.flag != Some(b'0') || !digits.starts_with(|first: char| first.is_ascii_digit()) {
            return self.pad([sign, digits].concat().as_bytes(), text);
        }
        text.push(sign)?;
        text.repeat(b'0', self.width.saturating_sub(sign.len() + digits.len()))?;
        text.push(digits)
    }

    fn pad(&self, bytes: &[u8], text: &mut Text) -> Result<()> {
        let spaces = self.width.saturating_sub(bytes.len());
        let before = if self.flag == Some(b'-') { 0 } else { spaces };
        text.repeat(b' ', before)?;
        text.push(bytes)?;
        text.repeat(b' ', spaces - before)
    }
}
