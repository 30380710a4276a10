//! WordPiece in linear time, over a trie with failure links: Song et al., "Fast WordPiece
//! Tokenization" (2021).

mod matcher;
mod model;

use ff_framework::{KernelCtx, KernelDef, ShapeCtx, kernel};
use ff_kernels_common::ragged::Ragged;
use ff_tensor::{DType, Result};
use matcher::tokenize;
use model::{Joiner, Model};

use crate::SAMPLES;
use crate::batch::{batch_size, runs, text_vector};
use crate::detokenize::{self, detokenize, joins_sample};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("FastWordpieceDetokenize", detokenize::shape, |_| {
        kernel(|cx| cx.set_output(0, detokenize::<Joiner>(cx)?))
    }),
    KernelDef::new("FastWordpieceTokenizeWithOffsets", shape, |_| kernel(compute)),
];

fn shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(2, [batch_size(c)?.map(|texts| texts + 1)])?;
    [0, 1, 3, 4].into_iter().try_for_each(|output| c.set_output(output, [None]))
}

fn compute(cx: &mut KernelCtx) -> Result<()> {
    let model = Model::read(cx.input(1).data()?)?;
    let texts = text_vector(cx.input(0))?;
    let mut pieces: Ragged<_> = runs(cx.pool(), texts)?.build(|run, rows| {
        let texts = &texts[run];
        // About what English takes, which saves moving the pieces as they grow.
        rows.items.try_reserve(texts.iter().map(|text| text.len() / 4 + 1).sum())?;
        for text in texts {
            tokenize(&model, text, &mut rows.items)?;
            rows.end_row()?;
        }
        Ok(())
    })?;
    let outputs = [
        pieces.strings(|row, piece, scratch| model.spelling.spell(piece, &texts[row], scratch))?,
        pieces.column(|piece| Ok(i64::from(piece.id)))?,
        pieces.row_splits(DType::I64)?,
        pieces.column(|piece| Ok(i64::from(piece.start)))?,
        pieces.column(|piece| Ok(i64::from(piece.end)))?,
    ];
    cx.set_outputs(outputs)
}

/// For fuzzing: whether `bytes` work as the model of the fast WordPiece ops.
pub fn accepts_wordpiece_models(bytes: &[u8]) -> bool {
    let tokenizes = |text: &[u8]| {
        let (model, mut pieces) = (Model::read(bytes)?, Vec::new());
        tokenize(&model, text, &mut pieces)?;
        let mut spell = |piece| model.spelling.spell(piece, text, &mut Vec::new()).map(drop);
        pieces.iter().try_for_each(&mut spell)
    };
    SAMPLES.iter().all(|text| tokenizes(text).is_ok()) & joins_sample::<Joiner>(bytes)
}
