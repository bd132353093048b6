//! The `version` test.

use std::cmp::Ordering;
use std::sync::LazyLock;

use fancy_regex::Regex;
use minijinja::{Environment, Error, State};

use crate::template::filters::operands::format_value;
use crate::template::runtime::arguments::{bind_arguments, register_test};
use crate::template::runtime::errors::{create_error, require_defined};
use crate::template::runtime::types::JinjaValue;

pub fn register_tests(environment: &mut Environment) {
    register_test(environment, "version", test_version);
    register_test(environment, "version_compare", test_version);
}

fn test_version(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<bool, Error> {
    let [version, operator, strict, version_type] =
        bind_arguments(arguments, ["version", "operator", "strict", "version_type"])?;
    let is_satisfied = match operator.get_string()?.unwrap_or("eq") {
        "==" | "=" | "eq" => Ordering::is_eq,
        "!=" | "<>" | "ne" => Ordering::is_ne,
        "<" | "lt" => Ordering::is_lt,
        "<=" | "le" => Ordering::is_le,
        ">" | "gt" => Ordering::is_gt,
        ">=" | "ge" => Ordering::is_ge,
        other => {
            return Err(create_error(format!("`operator` is `{other}`; expected ==, !=, <, <=, > or >=")));
        }
    };
    if strict.get_non_null().is_some() && version_type.get_non_null().is_some() {
        return Err(create_error("`strict` and `version_type` are mutually exclusive"));
    }
    let left = format_version(state, value)?;
    let right = format_version(state, version.require_value()?)?;
    let default_type = if strict.get_bool(false) { "strict" } else { "loose" };
    let ordering = match version_type.get_string()?.unwrap_or(default_type) {
        "loose" => compare_loose(&left, &right)?,
        "strict" => parse_strict(&left)?.cmp(&parse_strict(&right)?),
        "semver" | "semantic" => parse_version::<semver::Version>(&left, "semver")?
            .cmp_precedence(&parse_version(&right, "semver")?),
        "pep440" => {
            parse_version::<pep440_rs::Version>(&left, "pep440")?.cmp(&parse_version(&right, "pep440")?)
        }
        other => {
            return Err(create_error(format!(
                "`version_type` is `{other}`; expected loose, strict, semver or pep440"
            )));
        }
    };
    Ok(is_satisfied(ordering))
}

fn format_version(state: &State, value: &JinjaValue) -> Result<String, Error> {
    let version = format_value(state, value)?;
    if !require_defined(value)?.is_true() || !version.is_ascii() {
        return Err(create_error(format!("the version `{version}` is empty or not ASCII")));
    }
    state.consume_fuel(version.len() as u64 / 8)?;
    Ok(version)
}

fn build_syntax_error(version: &str, version_type: &str) -> Error {
    create_error(format!("`{version}` is not a valid {version_type} version"))
}

fn parse_version<V: std::str::FromStr>(version: &str, version_type: &str) -> Result<V, Error> {
    version.parse().map_err(|_| build_syntax_error(version, version_type))
}

/// A sort key for `MAJOR.MINOR[.PATCH][(a|b)N]`: the numbers, the stage, and the pre-release number.
fn parse_strict(version: &str) -> Result<([u128; 3], &str, u128), Error> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([0-9]+)\.([0-9]+)(?:\.([0-9]+))?(?:([ab])([0-9]+))?\n?$")
            .expect("the pattern is valid")
    });
    let build_key = || {
        let captures = PATTERN.captures(version).ok()??;
        let get_number = |index| captures.get(index).map_or(Some(0), |digits| digits.as_str().parse().ok());
        // `final` sorts after `a` and `b`.
        let stage = captures.get(4).map_or("final", |stage| stage.as_str());
        Some(([get_number(1)?, get_number(2)?, get_number(3)?], stage, get_number(5)?))
    };
    build_key().ok_or_else(|| build_syntax_error(version, "strict"))
}

/// The runs of digits, of lower-case letters and of other characters. Dots only separate.
fn split_loose(version: &str) -> Vec<&[u8]> {
    let get_class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_lowercase());
    let parts = version.as_bytes().split(|byte| *byte == b'.');
    parts.flat_map(|part| part.chunk_by(|left, right| get_class(left) == get_class(right))).collect()
}

/// A sort key for a decimal number of any length.
fn build_number_key(digits: &[u8]) -> (usize, &[u8]) {
    let significant = &digits[digits.iter().take_while(|digit| **digit == b'0').count()..];
    (significant.len(), significant)
}

fn compare_loose(left: &str, right: &str) -> Result<Ordering, Error> {
    let (left_components, right_components) = (split_loose(left), split_loose(right));
    for (first, second) in left_components.iter().zip(&right_components) {
        let ordering = match (first[0].is_ascii_digit(), second[0].is_ascii_digit()) {
            (true, true) => build_number_key(first).cmp(&build_number_key(second)),
            (false, false) => first.cmp(second),
            _ => {
                let reason = "one has a number where the other has text";
                return Err(create_error(format!(
                    "cannot compare the versions `{left}` and `{right}`: {reason}"
                )));
            }
        };
        if ordering.is_ne() {
            return Ok(ordering);
        }
    }
    Ok(left_components.len().cmp(&right_components.len()))
}
