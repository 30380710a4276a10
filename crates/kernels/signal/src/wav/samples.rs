//! The encodings of a WAV file's samples. Full scale becomes 1.

use ff_tensor::{Result, invalid};

pub const PCM: u16 = 1;
const FLOAT: u16 = 3;
const A_LAW: u16 = 6;
const MU_LAW: u16 = 7;
/// Of 16 bits.
pub const FULL_SCALE: f32 = 32768.0;

#[derive(Clone, Copy)]
pub enum Encoding {
    U8,
    I16,
    I24,
    I32,
    F32,
    F64,
    ALaw,
    MuLaw,
}

impl Encoding {
    /// An integer of fewer bits than its bytes hold, such as 12 or 20, is in the high ones.
    pub fn new(format: u16, bits: u16) -> Result<Encoding> {
        match (format, bits) {
            (PCM, 1..=8) => Ok(Encoding::U8),
            (PCM, 9..=16) => Ok(Encoding::I16),
            (PCM, 17..=24) => Ok(Encoding::I24),
            (PCM, 25..=32) => Ok(Encoding::I32),
            (FLOAT, 32) => Ok(Encoding::F32),
            (FLOAT, 64) => Ok(Encoding::F64),
            (A_LAW, 8) => Ok(Encoding::ALaw),
            (MU_LAW, 8) => Ok(Encoding::MuLaw),
            _ => Err(invalid!(
                "a WAV file of audio format {format} with {bits} bits cannot be read: it must \
                 hold PCM of up to 32 bits, floats, A-law or mu-law"
            )),
        }
    }
}

/// Whole frames, each of a sample for every channel.
pub struct Samples<'a> {
    pub data: &'a [u8],
    pub encoding: Encoding,
    pub channels: usize,
}

impl Samples<'_> {
    /// Fills as many rows of `width` channels as there are frames.
    pub fn write(&self, out: &mut [f32], width: usize) {
        match self.encoding {
            Encoding::U8 => self.convert(out, width, |[byte]| integer([byte ^ 0x80])),
            Encoding::I16 => self.convert(out, width, integer::<2>),
            Encoding::I24 => self.convert(out, width, integer::<3>),
            Encoding::I32 => self.convert(out, width, integer::<4>),
            Encoding::F32 => self.convert(out, width, f32::from_le_bytes),
            Encoding::F64 => self.convert(out, width, |bytes| f64::from_le_bytes(bytes) as f32),
            Encoding::ALaw => self.convert(out, width, a_law),
            Encoding::MuLaw => self.convert(out, width, mu_law),
        }
    }

    fn convert<const N: usize>(
        &self,
        out: &mut [f32],
        width: usize,
        value: impl Fn([u8; N]) -> f32,
    ) {
        let frames = self.data.as_chunks().0.chunks_exact(self.channels);
        for (row, frame) in out.chunks_exact_mut(width.max(1)).zip(frames) {
            // Channels that the file lacks repeat its last.
            for (channel, sample) in row.iter_mut().enumerate() {
                *sample = value(frame[channel.min(self.channels - 1)]);
            }
        }
    }
}

fn integer<const N: usize>(bytes: [u8; N]) -> f32 {
    let mut wide = [0; 4];
    wide[4 - N..].copy_from_slice(&bytes);
    i32::from_le_bytes(wide) as f32 / -(i32::MIN as f32)
}

/// G.711 stores a sign, an exponent of 3 bits and a mantissa of 4. A-law inverts the even bits.
fn a_law([byte]: [u8; 1]) -> f32 {
    let code = u16::from(byte ^ 0x55);
    let mantissa = (code & 15) * 16 + 8;
    let magnitude = match code >> 4 & 7 {
        0 => mantissa,
        exponent => (mantissa + 256) << (exponent - 1),
    };
    f32::from(magnitude) / if code & 0x80 == 0 { -FULL_SCALE } else { FULL_SCALE }
}

/// Mu-law inverts every bit, and adds a bias to the magnitude.
fn mu_law([byte]: [u8; 1]) -> f32 {
    const BIAS: i16 = 132;
    let code = i16::from(!byte);
    let magnitude = (((code & 15) * 8 + BIAS) << (code >> 4 & 7)) - BIAS;
    f32::from(if code & 0x80 == 0 { magnitude } else { -magnitude }) / FULL_SCALE
}
