//! What the detokenizers share: ragged rows of ids in, a string for each row out.

use ff_framework::{KernelCtx, ShapeCtx};
use ff_kernels_common::args::splits_within;
use ff_kernels_common::flatbuffer::{Strings, Table};
use ff_kernels_common::ragged::join_rows;
use ff_kernels_common::text::Text;
use ff_tensor::{DType, Result, TString, Tensor, invalid, status};

use crate::batch::batch_size;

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
        let len = self.0.len;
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
    let (ids, splits) = (cx.input(0).data::<i32>()?, cx.input(1));
    // Without rows, even a model that has no vocabulary will do.
    if splits.len() < 2 {
        return Tensor::alloc(DType::String, &[0]);
    }
    let splits = splits_within(splits, ids.len())?;
    let detokenizer = D::read(cx.input(2).data()?)?;
    join_rows(cx.pool(), &splits, ID_COST, Text::default, |text, row| {
        text.clear();
        detokenizer.join(&ids[row], text)?;
        TString::new(text.as_bytes())
    })
}

/// Whether the model turns a few small ids into text, or was built not to.
pub fn joins_sample<'a, D: Detokenizer<'a>>(model: &'a [u8]) -> bool {
    match D::read(model) {
        Ok(detokenizer) => detokenizer.join(&[2, 0, 1, 2], &mut Text::default()).is_ok(),
        Err(error) => error.code() == ff_tensor::Code::FailedPrecondition,
    }
}
