//! The float formats of eight and four bits.

use ff_tensor::DType;

#[derive(Clone, Copy)]
pub struct Format {
    mantissa_bits: i32,
    /// The exponent of the smallest normal number.
    least_exponent: i32,
    /// The code after the largest finite number, and what it stands for. Any higher code is NaN.
    overflow: (u8, f64),
    /// `SIGN` in a format that spends the code of -0 on its only NaN.
    nan: u8,
}

const SIGN: u8 = 0x80;

/// float4_e2m1fn, but for the place of its sign. It has no infinity or NaN.
const FLOAT4: Format =
    Format { mantissa_bits: 1, least_exponent: 0, overflow: (7, 6.0), nan: 0x7f };
const FLOAT4_SIGN: u8 = 8;

pub fn decode_float4(code: u8) -> f64 {
    FLOAT4.decode((code & FLOAT4_SIGN) << 4 | code & 7)
}

/// What is too large gives the largest number, and NaN the zero of the other sign.
pub fn encode_float4(x: f64) -> u8 {
    let sign = if x.is_sign_negative() { FLOAT4_SIGN } else { 0 };
    if x.is_nan() { sign ^ FLOAT4_SIGN } else { sign | FLOAT4.encode(x.abs()) }
}

impl Format {
    pub fn of(dtype: DType) -> Format {
        let (mantissa_bits, least_exponent, overflow, nan) = match dtype {
            DType::F8E5M2 => (2, -14, (0x7c, f64::INFINITY), 0x7e),
            DType::F8E5M2Fnuz => (2, -15, (SIGN, f64::NAN), SIGN),
            DType::F8E4M3Fnuz => (3, -7, (SIGN, f64::NAN), SIGN),
            DType::F8E4M3B11Fnuz => (3, -10, (SIGN, f64::NAN), SIGN),
            _ => (3, -6, (0x7f, f64::NAN), 0x7f),
        };
        Format { mantissa_bits, least_exponent, overflow, nan }
    }

    pub fn decode(self, code: u8) -> f64 {
        let magnitude = match code & !SIGN {
            _ if code == self.nan => f64::NAN,
            code if code > self.overflow.0 => f64::NAN,
            code if code == self.overflow.0 => self.overflow.1,
            code => {
                let binade = (i32::from(code) >> self.mantissa_bits).max(1) - 1;
                let steps = i32::from(code) - (binade << self.mantissa_bits);
                f64::from(steps) * self.step(binade)
            }
        };
        if code & SIGN == 0 { magnitude } else { -magnitude }
    }

    /// Rounds to the nearest, ties to even.
    pub fn encode(self, x: f64) -> u8 {
        let exponent = (x.abs().to_bits() >> 52) as i32 - 1023;
        let binade = (exponent - self.least_exponent).max(0);
        let code = f64::from(binade << self.mantissa_bits)
            + (x.abs() / self.step(binade)).round_ties_even();
        let magnitude = if x.is_nan() { self.nan } else { code.min(self.overflow.0.into()) as u8 };
        let has_sign = magnitude != 0 || self.nan != SIGN;
        if x.is_sign_negative() && has_sign { magnitude | SIGN } else { magnitude }
    }

    /// The gap between neighbours, `binade` doublings above the smallest normal number.
    fn step(self, binade: i32) -> f64 {
        2f64.powi(self.least_exponent + binade - self.mantissa_bits)
    }
}
