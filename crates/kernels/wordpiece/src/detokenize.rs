//! What the detokenizers share: ragged rows of ids in, a string for each row out.

use ff_framework::{KernelCtx, ShapeCtx};
use ff_kernels_common::text::Text;
use ff_tensor::{DType, Result, TString, Tensor, invalid, status};

use crate::batch::batch_size;
use crate::flatbuffer::{Strings, Table};

/// In the pool's units.
const ID_COST: usize = 64;

pub fn shape(c: &mut ShapeCtx) -> Result<()> {
    batch_size(c)?;
    c.set_output(0, [c.input(1).dim(0).map(|splits| splits.saturating_sub(1))])
}

/// The token of each id.
pub struct Vocabulary<'a>(Strings<'a>);

impl<'a> Vocabulary<'a> {
    /// The fields are the model's `support_detokenization` and `vocab_array`.
    pub fn read(model: &Table<'a>, is_supported: usize, tokens: usize) -> Result<Self> {
        if !model.flag(is_supported)? {
            return Err(status!(
                FailedPrecondition,
                "the model was built without support_detokenization, so it has no vocabulary"
            ));
        }
        model.strings(tokens).map(Vocabulary)
    }

    pub fn token(&self, id: i32) -> Result<&'a [u8]> {
        let len = self.0.len();
        let index = usize::try_from(id).ok().filter(|&index| index < len);
        self.0.get(index.ok_or_else(|| invalid!("id {id} is not in [0, {len})"))?)
    }
}

pub trait Detokenizer<'a>: Sized + Sync {
    fn read(model: &'a [u8]) -> Result<Self>;
    /// `text` is empty.
    fn join(&self, ids: &[i32], text: &mut Text) -> Result<()>;
}

/// The op's output.
pub fn detokenize<'a, D: Detokenizer<'a>>(cx: &'a KernelCtx) -> Result<Tensor> {
    cx.input(0).dims::<1>("input_values")?;
    cx.input(1).dims::<1>("input_row_splits")?;
    let (ids, splits) = (cx.input(0).data::<i32>()?, cx.input(1).data::<i64>()?);
    let rows = splits.len().saturating_sub(1);
    let mut output = Tensor::alloc(DType::String, &[rows])?;
    // Without rows, even a model that has no vocabulary will do.
    if rows == 0 {
        return Ok(output);
    }
    let is_inside = |&split: &i64| (0..=ids.len() as i64).contains(&split);
    if let Some(row) =
        splits.windows(2).position(|row| !row.iter().all(is_inside) || row[0] > row[1])
    {
        let (start, end) = (splits[row], splits[row + 1]);
        return Err(invalid!("row {row} is [{start}, {end}), but there are {} ids", ids.len()));
    }
    let detokenizer = D::read(cx.input(2).data()?)?;
    let row_cost = (ids.len() / rows + 1) * ID_COST;
    cx.pool().try_for_rows(
        output.data_mut::<TString>()?,
        1,
        row_cost,
        |first, out| -> Result<()> {
            let mut text = Text::default();
            for (to, row) in out.iter_mut().zip(splits[first..].windows(2)) {
                text.clear();
                detokenizer.join(&ids[row[0] as usize..row[1] as usize], &mut text)?;
                *to = TString::new(text.as_bytes())?;
            }
            Ok(())
        },
    )?;
    Ok(output)
}

/// Whether the model turns a few small ids into text, or was built not to.
pub fn joins_sample<'a, D: Detokenizer<'a>>(model: &'a [u8]) -> bool {
    match D::read(model) {
        Ok(detokenizer) => detokenizer.join(&[2, 0, 1, 2], &mut Text::default()).is_ok(),
        Err(error) => error.code() == ff_tensor::Code::FailedPrecondition,
    }
}
