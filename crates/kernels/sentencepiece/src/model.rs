//! A loaded model.

use ff_tensor::{Result, require, status};

use crate::batch::Tokens;
use crate::bpe::Bpe;
use crate::decode::Decoder;
use crate::encode::{Encoder, Outputs, Search};
use crate::normalizer::Normalizer;
use crate::schema::{Algorithm, Kind, ModelProto, Sample};
use crate::text::PROBE;
use crate::trie::Trie;
use crate::unigram::Unigram;
use crate::vocabulary::{Vocabulary, index};

/// How far the scores of two segmentations may differ for a self-test to take them as equal.
const SELF_TEST_TOLERANCE: f32 = 1e-7;

pub enum Segmenter {
    Unigram(Unigram),
    Bpe(Bpe),
    Word,
    Char,
}

pub struct Model {
    pub vocabulary: Vocabulary,
    pub segmenter: Segmenter,
    pub normalizer: Normalizer,
    pub denormalizer: Option<Normalizer>,
    /// What the unknown piece decodes to.
    pub unknown_surface: Vec<u8>,
    bos: u32,
    eos: u32,
}

/// What is done to each row of pieces: the ids are added, and then all is reversed.
#[derive(Clone, Copy, Default)]
pub struct Framing {
    pub bos: Option<u32>,
    pub eos: Option<u32>,
    pub reverse: bool,
}

impl Model {
    pub fn load(bytes: &[u8]) -> Result<Model> {
        require!(!bytes.is_empty(), "the SentencePiece model is empty")?;
        let ModelProto { pieces, trainer, normalizer, denormalizer, samples } =
            ModelProto::parse(bytes)?;
        let vocabulary = Vocabulary::new(&pieces, trainer.byte_fallback)?;
        let id_of = |piece: &[u8], default| {
            vocabulary.id_of(if piece.is_empty() { default } else { piece })
        };
        let user_defined = index(&pieces, &[Kind::UserDefined])?;
        let model = Model {
            segmenter: match trainer.algorithm {
                Algorithm::Unigram => Segmenter::Unigram(Unigram::new(&pieces)?),
                Algorithm::Bpe => Segmenter::Bpe(Bpe::new(&pieces)),
                Algorithm::Word => Segmenter::Word,
                Algorithm::Char => Segmenter::Char,
            },
            normalizer: Normalizer::new(&normalizer, trainer.whitespace_as_suffix, user_defined)?,
            denormalizer: match denormalizer.charsmap {
                [] => None,
                _ => Some(Normalizer::new(&denormalizer, false, Trie::new(&[])?)?),
            },
            unknown_surface: trainer.unknown_surface.unwrap_or(" ⁇ ".as_bytes()).to_vec(),
            bos: id_of(trainer.bos_piece, b"<s>"),
            eos: id_of(trainer.eos_piece, b"</s>"),
            vocabulary,
        };
        samples.iter().try_for_each(|sample| model.self_test(sample))?;
        Ok(model)
    }

    pub fn framing(&self, [add_bos, add_eos, reverse]: [bool; 3]) -> Result<Framing> {
        let marker = |is_wanted: bool, id, name| {
            if is_wanted && id == self.vocabulary.unknown {
                return Err(status!(
                    Internal,
                    "the SentencePiece model has no {name} piece to add"
                ));
            }
            Ok(is_wanted.then_some(id))
        };
        let bos = marker(add_bos, self.bos, "beginning-of-sentence")?;
        Ok(Framing { bos, eos: marker(add_eos, self.eos, "end-of-sentence")?, reverse })
    }

    /// Checks a segmentation that the trainer recorded. A unigram model may break a tie otherwise.
    fn self_test(&self, sample: &Sample) -> Result<()> {
        let mut tokens = Tokens::default();
        let outputs = Outputs { pieces: true, offsets: false };
        let mut encoder = Encoder::new(self, Framing::default(), outputs);
        encoder.encode(sample.input, Search::Best, &mut tokens)?;
        let got = tokens
            .extras
            .pieces
            .iter()
            .map(|piece| piece.as_bytes())
            .collect::<Vec<_>>()
            .join(&b' ');
        let passes = match &self.segmenter {
            Segmenter::Unigram(unigram) => {
                let gap = self.score(unigram, &got) - self.score(unigram, sample.expected);
                gap.abs() <= SELF_TEST_TOLERANCE || gap.is_nan()
            }
            _ => got == sample.expected,
        };
        let input = String::from_utf8_lossy(sample.input);
        (passes.then_some(()))
            .ok_or_else(|| status!(Internal, "the SentencePiece model fails its test of {input:?}"))
    }

    /// The score of pieces that are joined by spaces.
    fn score(&self, unigram: &Unigram, pieces: &[u8]) -> f32 {
        let vocabulary = &self.vocabulary;
        pieces.split(|&byte| byte == b' ').fold(0.0, |total, piece| {
            let score = match vocabulary.id_of(piece) {
                id if id == vocabulary.unknown => unigram.unknown_score.into(),
                id => (unigram.score(vocabulary, id, || piece.len()))
                    .unwrap_or(vocabulary.entry(id).score.into()),
            };
            (f64::from(total) + score) as f32
        })
    }
}

/// Whether the bytes are a model that can tokenize a short string and put it together again.
pub fn accepts_sentencepiece_models(bytes: &[u8]) -> bool {
    let exercise = || {
        let model = Model::load(bytes)?;
        let framing = model.framing([true; 3]).unwrap_or_default();
        let mut encoder = Encoder::new(&model, framing, Outputs { pieces: true, offsets: true });
        let mut tokens = Tokens::default();
        encoder.encode(PROBE, Search::Best, &mut tokens)?;
        let mut decoder = Decoder::new(&model, framing);
        decoder.decode_ids(&tokens.items)?;
        decoder.decode_pieces(&tokens.extras.pieces)?;
        // Not every kind of model has these.
        for search in [Search::NBest(3), Search::Sample(-1, 0.5), Search::Sample(3, 0.5)] {
            let mut encoder = Encoder::new(&model, framing, Outputs::default());
            _ = encoder.encode(PROBE, search, &mut tokens);
        }
        Result::<()>::Ok(())
    };
    exercise().is_ok()
}
