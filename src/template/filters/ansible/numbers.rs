//! Logarithms, powers, and sizes with binary units.

use minijinja::{Environment, Error, State};

use crate::template::filters::operands::format_value;
use crate::template::runtime::arguments::{bind_arguments, register_filter, register_test};
use crate::template::runtime::errors::{create_error, require_defined};
use crate::template::runtime::numbers::{build_integer, require_number};
use crate::template::runtime::types::JinjaValue;

/// The symbol and prefix of each power of 1024. `zeta` is Ansible's spelling.
const UNITS: [(&str, &str); 9] = [
    ("B", ""),
    ("K", "kilo"),
    ("M", "mega"),
    ("G", "giga"),
    ("T", "tera"),
    ("P", "peta"),
    ("E", "exa"),
    ("Z", "zeta"),
    ("Y", "yotta"),
];

pub fn register_filters(environment: &mut Environment) {
    register_filter(environment, "log", |_, value, arguments| {
        let [base] = bind_arguments(arguments, ["base"])?;
        let number = convert_to_float(value)?;
        require_finite(match base.get_value().map(convert_to_float).transpose()? {
            None => number.ln(),
            Some(10.0) => number.log10(),
            Some(..=0.0) => f64::NAN,
            Some(base) => number.ln() / base.ln(),
        })
    });
    register_filter(environment, "pow", |_, value, arguments| {
        let [exponent] = bind_arguments(arguments, ["y"])?;
        require_finite(convert_to_float(value)?.powf(convert_to_float(exponent.require_value()?)?))
    });
    register_filter(environment, "root", |_, value, arguments| {
        let [base] = bind_arguments(arguments, ["base"])?;
        let number = convert_to_float(value)?;
        require_finite(match base.get_value().map(convert_to_float).transpose()? {
            None | Some(2.0) => number.sqrt(),
            Some(0.0) => f64::NAN,
            Some(base) => number.powf(1.0 / base),
        })
    });
    register_filter(environment, "human_readable", format_size);
    register_filter(environment, "human_to_bytes", parse_size);
    for name in ["nan", "isnan"] {
        register_test(environment, name, |_, value, arguments| {
            bind_arguments(arguments, [])?;
            Ok(convert_to_float(require_defined(value)?).is_ok_and(f64::is_nan))
        });
    }
}

fn convert_to_float(value: &JinjaValue) -> Result<f64, Error> {
    let number = require_number(value)?;
    if number.is_integer() { Ok(i128::try_from(number)? as f64) } else { number.try_into() }
}

fn require_finite(result: f64) -> Result<JinjaValue, Error> {
    result
        .is_finite()
        .then(|| result.into())
        .ok_or_else(|| create_error("the result is not a finite real number"))
}

fn get_unit_size(power: usize) -> f64 {
    (1u128 << (10 * power)) as f64
}

fn find_unit_power(symbol: &str) -> Result<usize, Error> {
    let power = UNITS.iter().position(|(candidate, _)| candidate.eq_ignore_ascii_case(symbol));
    power.ok_or_else(|| create_error(format!("the unit is `{symbol}`; expected B, K, M, G, T, P, E, Z or Y")))
}

fn format_size(_: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [isbits, unit] = bind_arguments(arguments, ["isbits", "unit"])?;
    let size = convert_to_float(value)?;
    require_finite(size)?;
    let power = match unit.get_string()? {
        Some(symbol) => find_unit_power(symbol)?,
        None => (0..UNITS.len()).rfind(|power| size >= get_unit_size(*power)).unwrap_or(0),
    };
    let base_unit = if isbits.get_bool(false) { "bits" } else { "Bytes" };
    let suffix = if power == 0 { base_unit.to_owned() } else { [UNITS[power].0, &base_unit[..1]].concat() };
    Ok(format!("{:.2} {suffix}", size / get_unit_size(power)).into())
}

fn parse_size(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [default_unit, isbits] = bind_arguments(arguments, ["default_unit", "isbits"])?;
    let size = format_value(state, value)?;
    let unit = size.trim_start_matches(|character| matches!(character, '0'..='9' | '.'));
    let digits = &size[..size.len() - unit.len()];
    let number = digits.parse::<f64>().ok().filter(|_| !digits.ends_with('.'));
    let number =
        number.ok_or_else(|| create_error(format!("`{size}` is not a number with an optional unit")))?;
    let unit = match unit.trim() {
        "" => default_unit.get_string()?.unwrap_or("B"),
        unit => unit,
    };
    let power = find_unit_power(unit.get(..1).unwrap_or(unit))?;
    let (base_symbol, base_name) = if isbits.get_bool(false) { ("b", "bit") } else { ("B", "byte") };
    let symbol = [if power == 0 { "" } else { UNITS[power].0 }, base_symbol].concat();
    let name = [UNITS[power].1, base_name].concat();
    if unit.len() > 1 && unit != symbol && !unit.eq_ignore_ascii_case(&name) {
        return Err(create_error(format!("the unit is `{unit}`; expected {symbol} or {name}")));
    }
    let count = (number * get_unit_size(power)).round_ties_even();
    if count >= i128::MAX as f64 {
        return Err(create_error(format!("`{size}` exceeds a 128-bit integer")));
    }
    Ok(build_integer(count as i128))
}
