//! Formats one value by a format specifier, for `%` and `str.format`.

use minijinja::{Error, State};

use crate::template::runtime::errors::create_error;
use crate::template::runtime::strings::{charge_bytes, format_repr, repeat_string};
use crate::template::runtime::types::JinjaValue;
use crate::value::python;

/// Every digit of an `f64` after this many is zero. Rust's formatter panics on a large precision.
const MAX_EXACT_PRECISION: usize = 1_100;

#[derive(Default)]
pub struct Specifier {
    pub fill: Option<char>,
    /// `<`, `>`, `^`, or `=` for padding between the sign and the digits.
    pub alignment: Option<char>,
    /// `+`, `-` or a space.
    pub sign: Option<char>,
    pub is_alternate: bool,
    pub width: usize,
    pub group_separator: Option<char>,
    pub precision: Option<usize>,
    pub presentation: Option<char>,
}

/// Removes the first character of `rest` if it is one of `characters`.
pub fn take_character(rest: &mut &str, characters: &str) -> Option<char> {
    let character = rest.chars().next().filter(|first| characters.contains(*first))?;
    *rest = &rest[character.len_utf8()..];
    Some(character)
}

/// Removes a decimal number from the start of `rest`. It saturates, and then exceeds the step limit.
pub fn take_number(rest: &mut &str) -> Option<usize> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

/// `ascii(value)`.
pub fn format_ascii_repr(state: &State, value: &JinjaValue) -> Result<String, Error> {
    let escape_character = |character: char| match u32::from(character) {
        ..0x80 => character.to_string(),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    Ok(format_repr(state, value, false)?.chars().map(escape_character).collect())
}

/// `chr(code)`.
pub fn convert_to_character(code: &JinjaValue) -> Result<String, Error> {
    let character =
        code.as_usize().filter(|_| code.is_integer()).and_then(|code| char::from_u32(code.try_into().ok()?));
    character.map(String::from).ok_or_else(|| create_error(format!("{code:?} is not a Unicode code point")))
}

impl Specifier {
    pub fn format_string(&self, state: &State, string: &str) -> Result<String, Error> {
        let truncated: String = string.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        self.add_padding(state, "", &truncated, '<')
    }

    /// The precision is the minimum number of digits.
    pub fn format_integer(&self, state: &State, integer: &JinjaValue) -> Result<String, Error> {
        let (is_negative, magnitude) = match i128::try_from(integer.clone()) {
            Ok(integer) => (integer < 0, integer.unsigned_abs()),
            Err(_) => (false, u128::try_from(integer.clone())?),
        };
        let (radix_prefix, digits) = match self.presentation {
            Some('b') => ("0b", format!("{magnitude:b}")),
            Some('o') => ("0o", format!("{magnitude:o}")),
            Some('x') => ("0x", format!("{magnitude:x}")),
            Some('X') => ("0X", format!("{magnitude:X}")),
            _ => ("", magnitude.to_string()),
        };
        let zeros = repeat_string(state, "0", self.precision.unwrap_or(0).saturating_sub(digits.len()))?;
        let prefix = [self.get_sign(is_negative), if self.is_alternate { radix_prefix } else { "" }].concat();
        self.format_digits(state, &prefix, &(zeros + &digits), "")
    }

    pub fn format_float(&self, state: &State, number: f64) -> Result<String, Error> {
        let is_percentage = self.presentation == Some('%');
        let magnitude = if is_percentage { number.abs() * 100.0 } else { number.abs() };
        let precision = self.precision.unwrap_or(6);
        charge_bytes(state, precision.saturating_mul(8))?;
        let (mut mantissa, mut suffix) = match self.presentation {
            _ if !magnitude.is_finite() => (String::new(), python::format_float(magnitude)),
            Some('f' | 'F' | '%') => (format_fixed(magnitude, precision), String::new()),
            Some('e' | 'E') => {
                let (mantissa, exponent) = format_scientific(magnitude, precision);
                (mantissa, format!("e{exponent:+03}"))
            }
            None if self.precision.is_none() => {
                let mut mantissa = python::format_float(magnitude);
                let suffix = mantissa.split_off(mantissa.find('e').unwrap_or(mantissa.len()));
                (mantissa, suffix)
            }
            _ => self.format_general(magnitude, precision.max(1)),
        };
        if self.is_alternate && magnitude.is_finite() && !mantissa.contains('.') {
            mantissa.push('.');
        }
        if is_percentage {
            suffix.push('%');
        }
        if matches!(self.presentation, Some('E' | 'F' | 'G')) {
            suffix.make_ascii_uppercase();
        }
        let (digits, fraction) = mantissa.split_at(mantissa.find('.').unwrap_or(mantissa.len()));
        let sign = self.get_sign(number.is_sign_negative() && !number.is_nan());
        self.format_digits(state, sign, digits, &[fraction, &suffix].concat())
    }

    /// The mantissa and the exponent suffix of `magnitude` with `precision` significant digits.
    fn format_general(&self, magnitude: f64, precision: usize) -> (String, String) {
        // Without a presentation type, fixed notation needs room for one digit after the point.
        let needs_fraction = self.presentation.is_none();
        let (scientific, exponent) = format_scientific(magnitude, precision - 1);
        let is_fixed = (-4..precision as i64 - i64::from(needs_fraction)).contains(&exponent);
        let mut mantissa = if is_fixed {
            format_fixed(magnitude, (precision as i64 - 1 - exponent) as usize)
        } else {
            scientific
        };
        if !self.is_alternate && mantissa.contains('.') {
            mantissa.truncate(mantissa.trim_end_matches('0').trim_end_matches('.').len());
        }
        if is_fixed && needs_fraction && !mantissa.contains('.') {
            mantissa += ".0";
        }
        (mantissa, if is_fixed { String::new() } else { format!("e{exponent:+03}") })
    }

    fn get_sign(&self, is_negative: bool) -> &'static str {
        match self.sign {
            _ if is_negative => "-",
            Some('+') => "+",
            Some(' ') => " ",
            _ => "",
        }
    }

    /// Groups `digits`, the integer part of a number, and pads the result.
    fn format_digits(
        &self,
        state: &State,
        prefix: &str,
        digits: &str,
        suffix: &str,
    ) -> Result<String, Error> {
        let Some(separator) = self.group_separator.filter(|_| !digits.is_empty()) else {
            return self.add_padding(state, prefix, &[digits, suffix].concat(), '>');
        };
        let group_size = if matches!(self.presentation, Some('b' | 'o' | 'x' | 'X')) { 4 } else { 3 };
        let mut digit_count = digits.len();
        if self.fill == Some('0') && self.alignment == Some('=') {
            // Zero padding is grouped too.
            let columns = self.width.saturating_sub(prefix.len() + suffix.len());
            digit_count = digit_count.max(columns - columns.saturating_sub(1) / (group_size + 1));
        }
        let digits = repeat_string(state, "0", digit_count - digits.len())? + digits;
        let mut grouped = String::new();
        for (index, digit) in digits.chars().enumerate() {
            if index > 0 && (digit_count - index).is_multiple_of(group_size) {
                grouped.push(separator);
            }
            grouped.push(digit);
        }
        self.add_padding(state, prefix, &(grouped + suffix), '>')
    }

    pub fn add_padding(
        &self,
        state: &State,
        prefix: &str,
        body: &str,
        default_alignment: char,
    ) -> Result<String, Error> {
        let padding_width = self.width.saturating_sub(prefix.len() + body.chars().count());
        let repeat_fill = |count| repeat_string(state, &self.fill.unwrap_or(' ').to_string(), count);
        let left_width = match self.alignment.unwrap_or(default_alignment) {
            '=' => return Ok([prefix, &repeat_fill(padding_width)?, body].concat()),
            '<' => 0,
            '^' => padding_width / 2,
            _ => padding_width,
        };
        Ok([&repeat_fill(left_width)?, prefix, body, &repeat_fill(padding_width - left_width)?].concat())
    }
}

fn format_fixed(magnitude: f64, precision: usize) -> String {
    let exact_precision = precision.min(MAX_EXACT_PRECISION);
    format!("{magnitude:.exact_precision$}") + &"0".repeat(precision - exact_precision)
}

/// The mantissa, with `precision` digits after the point, and the exponent.
fn format_scientific(magnitude: f64, precision: usize) -> (String, i64) {
    let exact_precision = precision.min(MAX_EXACT_PRECISION);
    let formatted = format!("{magnitude:.exact_precision$e}");
    let (mantissa, exponent) = formatted.split_once('e').unwrap_or_default();
    (mantissa.to_owned() + &"0".repeat(precision - exact_precision), exponent.parse().unwrap_or(0))
}
