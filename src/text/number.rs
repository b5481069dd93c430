//! Numbers as Python writes and reads them.

use std::borrow::Cow;

pub fn write_int(value: impl itoa::Integer, out: &mut Vec<u8>) {
    super::write_short(itoa::Buffer::new().format(value).as_bytes(), out);
}

/// Writes Python's `repr` of a float.
pub fn write_repr(value: f64, out: &mut Vec<u8>) {
    if !value.is_finite() {
        return out.extend_from_slice(non_finite(value).as_bytes());
    }
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format_finite(value);
    if value == 0.0 || (1e-4..1e16).contains(&value.abs()) {
        return out.extend_from_slice(text.as_bytes());
    }
    // Ryu turns to an exponent one decade later than Python does.
    let scientific = if text.contains('e') { Cow::from(text) } else { format!("{value:e}").into() };
    let (mantissa, exponent) = split_exponent(&scientific);
    out.extend_from_slice(format!("{mantissa}e{exponent:+03}").as_bytes());
}

fn non_finite(value: f64) -> &'static str {
    match value {
        f64::INFINITY => "inf",
        f64::NEG_INFINITY => "-inf",
        _ => "nan",
    }
}

fn split_exponent(scientific: &str) -> (&str, i32) {
    scientific
        .split_once('e')
        .map_or((scientific, 0), |(mantissa, exponent)| (mantissa, exponent.parse().unwrap_or(0)))
}

/// The double with the fewest digits, and at least six, that is `value` when narrowed.
pub fn shortest_single(value: f32) -> f64 {
    let narrows = |text: &str| text.parse::<f64>().ok().filter(|&wide| wide as f32 == value);
    if !value.is_finite() || (value.abs() < 1e6 && value == (value as i32) as f32) {
        return value.into();
    }
    // Elsewhere the shortest digits are also the correctly rounded ones, which the reference tries.
    let lopsided = value.is_subnormal() || value.to_bits() << 9 == 0;
    let quick = if lopsided { None } else { narrows(ryu::Buffer::new().format_finite(value)) };
    let rounded = || (5..17).find_map(|decimals| narrows(&format!("{value:.decimals$e}")));
    quick.or_else(rounded).unwrap_or(value.into())
}

/// Writes as upb's `str` does: C's `%g` with the first precision if that `reads_back`, else the second.
pub fn write_general(
    value: f64,
    precisions: [usize; 2],
    reads_back: impl Fn(&str) -> bool,
    out: &mut Vec<u8>,
) {
    let short = general(value, precisions[0]);
    let text = if reads_back(&short) { short } else { general(value, precisions[1]) };
    out.extend_from_slice(text.as_bytes());
}

fn general(value: f64, precision: usize) -> String {
    fn trimmed(digits: &str) -> &str {
        if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
    }
    if !value.is_finite() {
        return non_finite(value).into();
    }
    let scientific = format!("{value:.*e}", precision - 1);
    let (mantissa, exponent) = split_exponent(&scientific);
    if (-4..precision as i32).contains(&exponent) {
        trimmed(&format!("{value:.*}", (precision as i32 - 1 - exponent) as usize)).into()
    } else {
        format!("{}e{exponent:+03}", trimmed(mantissa))
    }
}

/// Removes the underscores that Python allows between digits.
fn without_underscores(text: &str, radix: u32) -> Option<Cow<'_, str>> {
    if !text.contains('_') {
        return Some(text.into());
    }
    let is_digit = |letter: char| letter.is_digit(radix);
    let between = |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    text.match_indices('_').all(between).then(|| text.replace('_', "").into())
}

/// Python's `int(text, radix)`, for digits with no prefix. What is too large for any field saturates.
#[inline]
pub fn read_digits(text: &str, radix: u32) -> Option<i128> {
    if let Ok(usual) = i64::from_str_radix(text, radix) {
        return Some(usual.into());
    }
    let (negative, digits) = split_sign(text);
    magnitude(digits, radix).map(|value| if negative { -value } else { value })
}

fn split_sign(text: &str) -> (bool, &str) {
    text.strip_prefix('-').map_or((false, text.strip_prefix('+').unwrap_or(text)), |digits| (true, digits))
}

fn magnitude(digits: &str, radix: u32) -> Option<i128> {
    let digits = without_underscores(digits, radix).filter(|digits| !digits.is_empty())?;
    let add = |sum: u128, digit: u8| {
        Some((sum * u128::from(radix) + u128::from(char::from(digit).to_digit(radix)?)).min(1 << 100))
    };
    digits.bytes().try_fold(0, add).map(u128::cast_signed)
}

/// Python's `int(text, 0)`.
pub fn read_int(text: &str) -> Option<i128> {
    let (negative, digits) = split_sign(text);
    let prefixed = |radix| magnitude(digits[2..].strip_prefix('_').unwrap_or(&digits[2..]), radix);
    let value = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => prefixed(16),
        [b'0', b'o' | b'O', ..] => prefixed(8),
        [b'0', b'b' | b'B', ..] => prefixed(2),
        [b'0', ..] => magnitude(digits, 10).filter(|&value| value == 0),
        _ => magnitude(digits, 10),
    }?;
    Some(if negative { -value } else { value })
}

/// Python's `float(text)`.
pub fn read_float(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| without_underscores(text, 10)?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_written_as_python_writes_them() {
        let cases =
            [(1e-4, "0.0001"), (1.5e-5, "1.5e-05"), (1e16, "1e+16"), (-0.0, "-0.0"), (5e-324, "5e-324")];
        for (value, expected) in cases {
            let mut out = Vec::new();
            write_repr(value, &mut out);
            assert_eq!(out, expected.as_bytes());
        }
    }

    #[test]
    fn integers_are_read_as_python_reads_them() {
        let read = ["0x_1f", "-0b11", "1_000", "00", "010", "1__0", "0x", "--1"].map(read_int);
        assert_eq!(read, [Some(31), Some(-3), Some(1000), Some(0), None, None, None, None]);
    }
}
