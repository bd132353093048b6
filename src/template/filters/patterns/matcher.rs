//! Compiles, caches and runs patterns with the semantics of Python's `re` module.

use std::sync::{Arc, Mutex, OnceLock};

use fancy_regex::{Captures, CompileError, Regex, RegexBuilder, RegexInput};
use foldhash::HashMap;
use minijinja::{Error, State};

use super::repetition::check_repetitions;
use super::syntax;
use super::syntax::{Flags, Groups, SubjectProperties};
use crate::template::runtime::errors::create_error;
use crate::template::session::with_session;
use crate::util::sync::lock_mutex;

/// Which function of `re` is applied: `search`, `match` or `fullmatch`.
#[derive(Clone, Copy)]
pub enum Anchoring {
    Unanchored,
    Start,
    Both,
}

/// Compiled patterns by their translated source. Compiling costs more than a small template.
#[derive(Clone, Default)]
pub struct PatternCache(Arc<Mutex<HashMap<String, Arc<CompiledPattern>>>>);

struct CompiledPattern {
    regex: Regex,
    /// The same pattern without its empty matches. `None` if it has no others.
    non_empty_regex: OnceLock<Result<Option<Regex>, String>>,
}

/// A pattern that was translated for one `subject`.
pub struct Matcher<'s> {
    pub groups: Groups,
    compiled: Arc<CompiledPattern>,
    subject: &'s str,
}

fn build_regex_error(cause: impl std::fmt::Display) -> Error {
    create_error(format!("the regular expression fails: {cause}"))
}

impl PatternCache {
    pub fn build_matcher<'s>(
        &self,
        state: &State,
        pattern: &str,
        flags: Flags,
        anchoring: Anchoring,
        subject: &'s str,
    ) -> Result<Matcher<'s>, Error> {
        state.consume_fuel(20 + pattern.len() as u64 / 4)?;
        let translation = syntax::translate_pattern(pattern, flags, SubjectProperties::from_subject(subject));
        let (source, groups) = translation.map_err(build_regex_error)?;
        let source = match anchoring {
            Anchoring::Unanchored => source,
            Anchoring::Start => format!(r"\A(?:{source})"),
            Anchoring::Both => format!(r"\A(?:{source})\z"),
        };
        // Charged once per expansion even on a cache hit, so that no result depends on the order of nodes.
        if with_session(|session| Ok(session.charged_patterns.borrow_mut().insert(source.clone())))? {
            state.consume_fuel(2_000)?;
        }
        Ok(Matcher { groups, compiled: self.compile_source(source)?, subject })
    }

    fn compile_source(&self, source: String) -> Result<Arc<CompiledPattern>, Error> {
        if let Some(compiled) = lock_mutex(&self.0).get(&source) {
            return Ok(compiled.clone());
        }
        let regex = build_regex(&source, false).map_err(build_regex_error)?;
        check_repetitions(&source).map_err(build_regex_error)?;
        let compiled = Arc::new(CompiledPattern { regex, non_empty_regex: OnceLock::new() });
        lock_mutex(&self.0).insert(source, compiled.clone());
        Ok(compiled)
    }
}

fn build_regex(source: &str, is_non_empty: bool) -> fancy_regex::Result<Regex> {
    RegexBuilder::new(source).find_not_empty(is_non_empty).build()
}

impl<'s> Matcher<'s> {
    pub fn is_match(&self) -> Result<bool, Error> {
        self.compiled.regex.is_match(self.subject).map_err(build_regex_error)
    }

    /// The match after `previous`, or the first. Unlike in Rust's iterators, an empty match may follow
    /// a non-empty one, and a non-empty match may start at an empty one.
    pub fn find_next(&self, previous: Option<&Captures<str>>) -> Result<Option<Captures<'s, str>>, Error> {
        let previous = previous.and_then(|captures| captures.get(0));
        let mut start = previous.map_or(0, |previous| previous.end());
        if previous.is_some_and(|previous| previous.as_str().is_empty()) {
            let Some(next_char) = self.subject[start..].chars().next() else { return Ok(None) };
            if let Some(captures) = self.match_non_empty(start)? {
                return Ok(Some(captures));
            }
            start += next_char.len_utf8();
        }
        let input = RegexInput::new(self.subject).from_pos(start);
        self.compiled.regex.captures_input(input).map_err(build_regex_error)
    }

    fn match_non_empty(&self, start: usize) -> Result<Option<Captures<'s, str>>, Error> {
        let compile_regex = || match build_regex(self.compiled.regex.as_str(), true) {
            Err(fancy_regex::Error::CompileError(cause))
                if matches!(*cause, CompileError::PatternCanNeverMatch) =>
            {
                Ok(None)
            }
            result => result.map(Some).map_err(|cause| cause.to_string()),
        };
        let regex = self.compiled.non_empty_regex.get_or_init(compile_regex);
        let Some(regex) = regex.as_ref().map_err(build_regex_error)? else { return Ok(None) };
        let input = RegexInput::new(self.subject).from_pos(start).anchored(true);
        regex.captures_input(input).map_err(build_regex_error)
    }
}
