use std::path::Path;

use bumpalo::Bump;

use super::reference::parse_interpolation;
use super::{InterpolationPart, MergeMode, Operand, Query, ReferenceDefault, ReferenceTarget, split_path};
use crate::diagnostic::{Code, Origin};
use crate::engine::settings::{Settings, SyntaxSettings};
use crate::util::limits;
use crate::value::{Key, python};

fn create_default_syntax() -> SyntaxSettings {
    Settings::new(Path::new("/")).syntax
}

/// Parses `text`, and formats the syntax tree for comparison.
fn parse_and_format(text: &str) -> Result<String, Code> {
    let arena = Bump::new();
    match parse_interpolation(&arena, &create_default_syntax(), text, Origin::BUILT_IN) {
        Ok(Some(interpolation)) => Ok(format_parts(interpolation.parts)),
        Ok(None) => Ok("constant".to_owned()),
        Err(error) => Err(error.code),
    }
}

fn format_parts(parts: &[InterpolationPart]) -> String {
    parts.iter().map(format_part).collect()
}

fn format_part(part: &InterpolationPart) -> String {
    let reference = match part {
        InterpolationPart::Text(text) => return (*text).to_owned(),
        InterpolationPart::Query(query) => return format_query(query),
        InterpolationPart::Reference(reference) => reference,
    };
    let target = match reference.target {
        ReferenceTarget::Path(path) => format_path(path),
        ReferenceTarget::Computed(parts) => format_parts(parts),
    };
    match reference.default {
        None => format!("ref({target})"),
        Some(ReferenceDefault::Value(value)) => format!("ref({target}, {})", python::format_value(value)),
        Some(ReferenceDefault::Computed(parts)) => format!("ref({target}, {})", format_parts(parts)),
    }
}

fn format_path(path: &[Key]) -> String {
    path.iter().map(|key| key.as_str()).collect::<Vec<_>>().join("/")
}

fn format_query(query: &Query) -> String {
    let mut words = Vec::new();
    words.extend(query.all_environments.then(|| "all".to_owned()));
    words.extend(query.ignore_errors.then(|| "ignore".to_owned()));
    words.extend(query.selected.map(|index| format_path(query.exports[index])));
    for condition in query.conditions {
        let export = format_path(query.exports[condition.export]);
        let comparison = if condition.is_equality { "==" } else { "!=" };
        let operand = match condition.operand {
            Operand::Literal(value) => python::format_value(value).to_string(),
            Operand::OwnParameter(path) => format!("self/{}", format_path(path)),
        };
        words.push(format!("{:?} {export}{comparison}{operand}", condition.operator));
    }
    format!("query({})", words.join(", "))
}

#[track_caller]
fn assert_parses_as(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(parse_and_format(text).as_deref(), Ok(*expected), "input `{text}`");
    }
}

#[test]
fn text_without_an_opening_token_is_constant() {
    assert_parses_as(&[
        ("plain", "constant"),
        ("$HOME {a} \\n", "constant"),
        ("$<TARGET_FILE:app>", "constant"),
    ]);
}

#[test]
fn references_nest_in_both_forms() {
    assert_parses_as(&[
        ("x${a:b}y", "xref(a/b)y"),
        ("$<_param:x>", "ref(_param/x)"),
        ("${a:$<_b>}", "ref(a:ref(_b))"),
        ("$<_a:${b}>", "ref(_a:ref(b))"),
    ]);
}

#[test]
fn default_starts_at_the_first_double_delimiter() {
    assert_parses_as(&[
        ("${a::yes}", "ref(a, True)"),
        ("${a::}", "ref(a, None)"),
        ("${a::fe80::1}", "ref(a, fe80::1)"),
        ("${a::x${b}}", "ref(a, xref(b))"),
    ]);
}

#[test]
fn one_escape_makes_a_token_literal_and_two_do_not() {
    assert_parses_as(&[
        (r"\${a}", "${a}"),
        (r"\\${a}", r"\ref(a)"),
        (r"\$[a]", "$[a]"),
        (r"${a\}b}", "ref(a}b)"),
        (r"\n${a}", r"\nref(a)"),
    ]);
}

#[test]
fn queries_have_options_a_selection_and_conditions() {
    assert_parses_as(&[
        ("$[ exports:a:b ]", "query(a/b)"),
        ("$[ +allenvs +IgnoreErrors exports:a ]", "query(all, ignore, a)"),
        ("$[ exports:a if exports:b == TRUE ]", "query(a, Or b==True)"),
        ("$[ if self:x != exports:a and exports:b == 1.50 ]", "query(Or a!=self/x, And b==1.5)"),
    ]);
}

#[test]
fn malformed_input_is_rejected() {
    for text in
        ["${a", "$<_a", "${}", "${a::[}", "$[ exports:a", "$[ ]", "$[ exports:a b ]", "$[ if exports:a < 1 ]"]
    {
        assert_eq!(parse_and_format(text), Err(Code::Syntax), "input `{text}`");
    }
    for text in ["$[ if a == b ]", "$[ if exports:a == exports:b ]", "$[ if exports:a == self ]"] {
        assert_eq!(parse_and_format(text), Err(Code::QueryExpression), "input `{text}`");
    }
}

#[test]
fn nesting_beyond_the_limit_is_rejected() {
    let depth = limits::MAX_NESTING_DEPTH + 1;
    let text = format!("{}a{}", "${".repeat(depth), "}".repeat(depth));
    assert_eq!(parse_and_format(&text), Err(Code::Limit));
}

#[test]
fn escaped_delimiter_does_not_split_a_path() {
    assert_eq!(split_path(r"a\:b:c:", ":").collect::<Vec<_>>(), [r"a\:b", "c", ""]);
}

#[test]
fn only_the_first_prefix_is_removed() {
    let syntax = create_default_syntax();
    assert_eq!(MergeMode::split_prefix("a~", &syntax), (MergeMode::Merge, "a~"));
    assert_eq!(MergeMode::split_prefix("~~a", &syntax), (MergeMode::Override, "~a"));
    assert_eq!(MergeMode::split_prefix("=a", &syntax), (MergeMode::Constant, "a"));
}
