//! `class_mappings`: assigns classes to nodes by their name or path.
//!
//! A mapping is `pattern class...`, split as a shell would. A glob matches the whole name. A
//! `/regexp/` matches anywhere, and the classes may use its groups as `\\1` or `\\g<name>`.

use fancy_regex::{Expander, Regex};

use super::ComparableRegex;
use crate::diagnostic::{Code, Diagnostic, Origin, Result};
use crate::value::Field;

/// One item of `class_mappings`.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassMapping {
    pattern: Pattern,
    classes: Vec<String>,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
enum Pattern {
    Glob(glob::Pattern),
    Regexp(ComparableRegex),
}

impl ClassMapping {
    pub(super) fn parse_mapping(field: &Field) -> Result<Self> {
        let line = field.read_string()?;
        let (pattern, classes) = parse_line(line).map_err(|cause| {
            Diagnostic::new_error(
                Code::BadMapping,
                format!("cannot read the class mapping `{line}`: {cause}"),
            )
            .with_origin(field.origin)
        })?;
        Ok(Self { pattern, classes, origin: field.origin })
    }

    /// Returns the classes that this mapping assigns to `subject`, which is a node's name or path.
    pub fn get_classes_for(&self, subject: &str) -> Vec<String> {
        match &self.pattern {
            Pattern::Glob(glob) if glob.matches(subject) => self.classes.clone(),
            Pattern::Glob(_) => Vec::new(),
            Pattern::Regexp(ComparableRegex(regexp)) => match regexp.captures(subject) {
                Ok(Some(groups)) => {
                    self.classes.iter().map(|class| Expander::python().expansion(class, &groups)).collect()
                }
                _ => Vec::new(),
            },
        }
    }
}

fn parse_line(line: &str) -> Result<(Pattern, Vec<String>), String> {
    let split_words = |words| shlex::split(words).ok_or("a quote is not closed");
    let (regexp, classes) = match line.strip_prefix('/') {
        Some(remainder) => {
            let (regexp, remainder) =
                split_at_closing_slash(remainder).ok_or("the closing slash is missing")?;
            (regexp, split_words(remainder)?)
        }
        None => {
            let mut words = split_words(line)?.into_iter();
            let first_word = words.next().ok_or("it is empty")?;
            match first_word.strip_prefix('/').and_then(|remainder| remainder.strip_suffix('/')) {
                Some(quoted_regexp) => (quoted_regexp.to_owned(), words.collect()),
                None => return Ok((Pattern::Glob(compile_glob(first_word)?), words.collect())),
            }
        }
    };
    let regexp = Regex::new(&regexp).map_err(|cause| cause.to_string())?;
    for class in &classes {
        Expander::python().check(class, &regexp).map_err(|cause| format!("`{class}`: {cause}"))?;
    }
    Ok((Pattern::Regexp(ComparableRegex(regexp)), classes))
}

fn compile_glob(mut pattern: String) -> Result<glob::Pattern, String> {
    // In reclass `**` is equivalent to `*`, which also matches `/`.
    while pattern.contains("**") {
        pattern = pattern.replace("**", "*");
    }
    glob::Pattern::new(&pattern).map_err(|cause| cause.msg.to_owned())
}

/// Splits `text` at the closing slash into the pattern and the remainder. In the pattern, a backslash
/// escapes only a slash or a backslash.
fn split_at_closing_slash(text: &str) -> Option<(String, &str)> {
    let mut regexp = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '/' => return Some((regexp, chars.as_str())),
            '\\' if chars.as_str().starts_with(['/', '\\']) => regexp.extend(chars.next()),
            character => regexp.push(character),
        }
    }
}
