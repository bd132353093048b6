//! Ansible's filters and tests for regular expressions.

mod matcher;
mod repetition;
mod syntax;
#[cfg(test)]
mod tests;

use fancy_regex::Captures;
use minijinja::value::Tuple;
use minijinja::{Environment, Error, State};

use super::operands::format_value;
use crate::template::runtime::arguments::{
    Argument, bind_arguments, register_filter, register_test, split_arguments,
};
use crate::template::runtime::containers::create_list;
use crate::template::runtime::errors::create_error;
use crate::template::runtime::types::JinjaValue;
use matcher::{Anchoring, PatternCache};
use syntax::{Flags, ReplacementPart};

type PatternFilter = fn(&PatternCache, &State, &str, &[JinjaValue]) -> Result<JinjaValue, Error>;

pub fn register_filters(environment: &mut Environment) {
    let cache = PatternCache::default();
    let filters: [(_, PatternFilter); 3] =
        [("regex_search", search_pattern), ("regex_findall", find_all), ("regex_replace", replace_matches)];
    for (name, filter) in filters {
        let cache = cache.clone();
        register_filter(environment, name, move |state, value, arguments| {
            filter(&cache, state, &format_value(state, value)?, arguments)
        });
    }
    for (name, anchoring) in [("match", Anchoring::Start), ("search", Anchoring::Unanchored)] {
        let cache = cache.clone();
        register_test(environment, name, move |state, value, arguments| {
            let bound = bind_arguments(arguments, ["pattern", "ignorecase", "multiline"])?;
            test_pattern(&cache, state, value, bound, anchoring)
        });
    }
    register_test(environment, "regex", move |state, value, arguments| {
        let [bound @ .., match_type] =
            bind_arguments(arguments, ["pattern", "ignorecase", "multiline", "match_type"])?;
        let anchoring = match match_type.get_string()?.unwrap_or("search") {
            "search" => Anchoring::Unanchored,
            "match" => Anchoring::Start,
            "fullmatch" => Anchoring::Both,
            other => {
                return Err(create_error(format!(
                    "`match_type` is `{other}`; expected search, match or fullmatch"
                )));
            }
        };
        test_pattern(&cache, state, value, bound, anchoring)
    });
    register_filter(environment, "regex_escape", escape_pattern);
}

fn build_flags(ignorecase: &Argument, multiline: &Argument) -> Flags {
    Flags {
        ignore_case: ignorecase.get_bool(false),
        multiline: multiline.get_bool(false),
        ..Flags::default()
    }
}

/// The text of the group `index`, which is empty if the group did not participate in the match.
fn get_group_text<'s>(captures: &Captures<'s, str>, index: usize) -> &'s str {
    captures.get(index).map_or("", |group| group.as_str())
}

fn test_pattern(
    cache: &PatternCache,
    state: &State,
    value: &JinjaValue,
    [pattern, ignorecase, multiline]: [Argument; 3],
    anchoring: Anchoring,
) -> Result<bool, Error> {
    let subject = format_value(state, value)?;
    let flags = build_flags(&ignorecase, &multiline);
    cache.build_matcher(state, pattern.require_string()?, flags, anchoring, &subject)?.is_match()
}

/// The first match, or a list of the groups that the positional arguments after the pattern name.
fn search_pattern(
    cache: &PatternCache,
    state: &State,
    subject: &str,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let (positional, _) = split_arguments(arguments);
    let (pattern, references) = positional.split_at(positional.len().min(1));
    let other_arguments = [pattern, &arguments[positional.len()..]].concat();
    let [pattern, ignorecase, multiline] =
        bind_arguments(&other_arguments, ["regex", "ignorecase", "multiline"])?;
    let flags = build_flags(&ignorecase, &multiline);
    let matcher =
        cache.build_matcher(state, pattern.require_string()?, flags, Anchoring::Unanchored, subject)?;
    let mut indexes = Vec::new();
    for reference in references {
        let escape =
            reference.as_str().and_then(|reference| reference.strip_prefix('\\')).unwrap_or_default();
        let name = escape.strip_prefix("g<").and_then(|name| name.strip_suffix('>'));
        let group = name.or(escape.parse::<usize>().is_ok().then_some(escape)).ok_or_else(|| {
            create_error(format!(
                "the argument {reference:?} is not a group reference such as '\\\\1' or '\\\\g<name>'"
            ))
        })?;
        indexes.push(matcher.groups.get_index(group).map_err(create_error)?);
    }
    let Some(captures) = matcher.find_next(None)? else { return Ok(().into()) };
    if indexes.is_empty() {
        return Ok(get_group_text(&captures, 0).into());
    }
    state.consume_fuel((indexes.len() * subject.len() / 64) as u64)?;
    let get_group = |index| captures.get(index).map_or(JinjaValue::from(()), |group| group.as_str().into());
    Ok(create_list(indexes.into_iter().map(get_group)))
}

fn find_all(
    cache: &PatternCache,
    state: &State,
    subject: &str,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [pattern, multiline, ignorecase] = bind_arguments(arguments, ["regex", "multiline", "ignorecase"])?;
    let flags = build_flags(&ignorecase, &multiline);
    let matcher =
        cache.build_matcher(state, pattern.require_string()?, flags, Anchoring::Unanchored, subject)?;
    let mut matches = Vec::new();
    let mut previous = None;
    while let Some(captures) = matcher.find_next(previous.as_ref())? {
        let mut groups = Vec::new();
        // Without groups, the result is the whole match.
        for index in matcher.groups.count.min(1)..=matcher.groups.count {
            let group = get_group_text(&captures, index);
            state.consume_fuel(4 + group.len() as u64 / 64)?;
            groups.push(JinjaValue::from(group));
        }
        matches.push(if groups.len() == 1 { groups.remove(0) } else { Tuple::from(groups).into() });
        previous = Some(captures);
    }
    Ok(create_list(matches))
}

fn replace_matches(
    cache: &PatternCache,
    state: &State,
    subject: &str,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let names = ["pattern", "replacement", "ignorecase", "multiline", "count", "mandatory_count"];
    let [pattern, replacement, ignorecase, multiline, count, mandatory_count] =
        bind_arguments(arguments, names)?;
    let flags = build_flags(&ignorecase, &multiline);
    let matcher =
        cache.build_matcher(state, pattern.require_string()?, flags, Anchoring::Unanchored, subject)?;
    let replacement = if replacement.get_value().is_some() { replacement.require_string()? } else { "" };
    state.consume_fuel(replacement.len() as u64 / 16)?;
    let parts = syntax::parse_replacement(replacement, &matcher.groups)
        .map_err(|reason| create_error(format!("the replacement is invalid: {reason}")))?;
    let max_count = count.get_integer()?.filter(|count| *count != 0).unwrap_or(i64::MAX);
    let mut output = String::new();
    let mut copied_end = 0;
    let mut match_count = 0;
    let mut previous = None;
    while match_count < max_count
        && let Some(captures) = matcher.find_next(previous.as_ref())?
        && let Some(whole_match) = captures.get(0)
    {
        state.consume_fuel(4 + parts.len() as u64 / 16)?;
        output.push_str(&subject[copied_end..whole_match.start()]);
        for part in &parts {
            match *part {
                ReplacementPart::Literal(character) => output.push(character),
                ReplacementPart::Group(index) => {
                    let group = get_group_text(&captures, index);
                    state.consume_fuel(group.len().div_ceil(64) as u64)?;
                    output.push_str(group);
                }
            }
        }
        copied_end = whole_match.end();
        match_count += 1;
        previous = Some(captures);
    }
    match mandatory_count.get_integer()? {
        Some(expected) if expected != 0 && expected != match_count => Err(create_error(format!(
            "`mandatory_count` is {expected}, but the match count is {match_count}"
        ))),
        _ => Ok((output + &subject[copied_end..]).into()),
    }
}

fn escape_pattern(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [re_type] = bind_arguments(arguments, ["re_type"])?;
    let metacharacters = match re_type.get_string()?.unwrap_or("python") {
        "python" => "\\.^$*+?{}[]|()#&~- \t\n\r\x0b\x0c",
        "posix_basic" => "\\.^$*[]",
        other => return Err(create_error(format!("`re_type` is `{other}`; expected python or posix_basic"))),
    };
    let mut escaped = String::new();
    for character in format_value(state, value)?.chars() {
        if metacharacters.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    Ok(escaped.into())
}
