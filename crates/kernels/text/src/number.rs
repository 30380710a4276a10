//! Floats written as C's `printf` writes them.

#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    /// `%f`
    Fixed,
    /// `%e`
    Scientific,
    /// `%g`
    General,
}

/// Past this many decimals every `f64` has only zeros, and so it bounds the precision.
pub const MAX_PRECISION: usize = 1100;

pub fn format_float(value: f64, notation: Notation, precision: usize) -> String {
    if !value.is_finite() {
        let sign = if value.is_sign_negative() { "-" } else { "" };
        return format!("{sign}{}", if value.is_nan() { "nan" } else { "inf" });
    }
    let scientific = |decimals: usize| {
        let text = format!("{value:.decimals$e}");
        let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
        (mantissa.to_owned(), exponent.parse::<isize>().unwrap_or_default())
    };
    match notation {
        Notation::Fixed => format!("{value:.precision$}"),
        Notation::Scientific => {
            let (mantissa, exponent) = scientific(precision);
            format!("{mantissa}e{exponent:+03}")
        }
        Notation::General => {
            let decimals = precision.saturating_sub(1);
            let (mantissa, exponent) = scientific(decimals);
            match decimals.checked_add_signed(-exponent).filter(|_| exponent >= -4) {
                Some(decimals) => without_trailing_zeros(&format!("{value:.decimals$}")).to_owned(),
                None => format!("{}e{exponent:+03}", without_trailing_zeros(&mantissa)),
            }
        }
    }
}

fn without_trailing_zeros(digits: &str) -> &str {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}

/// With the digits that the type always keeps if they read back as the same value, and else with all that it needs.
pub fn format_exactly(value: f64, is_single: bool) -> String {
    let (few, all) = if is_single { (6, 9) } else { (15, 17) };
    let short = format_float(value, Notation::General, few);
    let reads_back = if is_single { short.parse::<f32>().map(f64::from) } else { short.parse() } == Ok(value);
    if reads_back { short } else { format_float(value, Notation::General, all) }
}
