//! Python's character classes, and the string methods that test them or change case.

use minijinja::{Error, State, filters};
use unicode_general_category::{GeneralCategory, get_general_category};

use crate::template::runtime::errors::create_error;
use crate::template::runtime::types::JinjaValue;
use crate::value::python;

pub fn is_whitespace(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\x1c'..='\x1f')
}

pub fn is_decimal(character: char) -> bool {
    get_general_category(character) == GeneralCategory::DecimalNumber
}

/// `\w` in a regular expression.
pub fn is_word_character(character: char) -> bool {
    is_alphanumeric(character) || character == '_'
}

fn is_letter(character: char) -> bool {
    get_general_category(character).abbreviation().starts_with('L')
}

fn is_alphanumeric(character: char) -> bool {
    is_letter(character) || character.is_numeric()
}

fn is_cased(character: char) -> bool {
    character.is_lowercase()
        || character.is_uppercase()
        || get_general_category(character) == GeneralCategory::TitlecaseLetter
}

/// Calls the method `name`, which takes no arguments. `None` if there is no such method.
pub fn call_character_method(
    state: &mut State,
    string: &str,
    name: &str,
) -> Result<Option<JinjaValue>, Error> {
    let has_only_class = |test: fn(char) -> bool| !string.is_empty() && string.chars().all(test);
    let has_only_case = |test: fn(char) -> bool| {
        string.contains(is_cased) && string.chars().filter(|character| is_cased(*character)).all(test)
    };
    let is_numeric_or_ideograph = |character: char| {
        character.is_numeric() || get_general_category(character) == GeneralCategory::OtherLetter
    };
    Ok(Some(match name {
        "upper" => string.to_uppercase().into(),
        "lower" => string.to_lowercase().into(),
        "capitalize" => capitalize_string(state, string)?,
        "title" => convert_to_title_case(state, string)?.into(),
        "swapcase" => swap_case(string).into(),
        "istitle" => is_title_case(string).into(),
        "islower" => has_only_case(char::is_lowercase).into(),
        "isupper" => has_only_case(char::is_uppercase).into(),
        "isalpha" => has_only_class(is_letter).into(),
        "isalnum" => has_only_class(is_alphanumeric).into(),
        "isspace" => has_only_class(is_whitespace).into(),
        "isdecimal" => has_only_class(is_decimal).into(),
        "isascii" => string.is_ascii().into(),
        "isprintable" => string.chars().all(python::is_printable).into(),
        "isdigit" if has_only_class(is_decimal) || !has_only_class(char::is_numeric) => {
            has_only_class(is_decimal).into()
        }
        "isnumeric" if has_only_class(char::is_numeric) || !has_only_class(is_numeric_or_ideograph) => {
            has_only_class(char::is_numeric).into()
        }
        "casefold" if string.is_ascii() => string.to_lowercase().into(),
        "isidentifier" if string.is_ascii() => {
            (has_only_class(is_word_character) && !string.starts_with(is_decimal)).into()
        }
        // The other cases need Unicode properties that the general category does not determine.
        "isdigit" | "isnumeric" | "casefold" | "isidentifier" => {
            return Err(create_error("the non-ASCII characters of this string are not supported"));
        }
        _ => return Ok(None),
    }))
}

fn capitalize_string(state: &mut State, string: &str) -> Result<JinjaValue, Error> {
    JinjaValue::from_function(filters::capitalize).call(state, &[string.into()])
}

/// Capitalizes each run of cased characters.
fn convert_to_title_case(state: &mut State, string: &str) -> Result<String, Error> {
    let mut titled = String::new();
    for word in string.split_inclusive(|character| !is_cased(character)) {
        state.consume_fuel(1)?;
        titled += &capitalize_string(state, word)?.to_string();
    }
    Ok(titled)
}

fn is_title_case(string: &str) -> bool {
    let is_capitalized = |word: &str| {
        word.chars().enumerate().all(|(index, character)| character.is_lowercase() == (index > 0))
    };
    string.contains(is_cased) && string.split(|character| !is_cased(character)).all(is_capitalized)
}

fn swap_case(string: &str) -> String {
    // The lower case of a sigma depends on its position, so the whole string is converted.
    let lowered = string.to_lowercase();
    let mut lowered = lowered.chars();
    let mut swapped = String::new();
    for character in string.chars() {
        let lower_case: String = lowered.by_ref().take(character.to_lowercase().len()).collect();
        if character.is_uppercase() {
            swapped += &lower_case;
        } else if character.is_lowercase() {
            swapped.extend(character.to_uppercase());
        } else {
            swapped.push(character);
        }
    }
    swapped
}
