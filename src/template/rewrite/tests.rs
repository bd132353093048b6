//! Tests of the expression rewrite and the `#jinja2:` header.

use super::expressions::rewrite_expressions;
use super::{Header, rewrite_template, split_header};
use crate::diagnostic::{Result, SourceMap};
use crate::template::options::UndefinedMode::{Lenient, Strict};

fn remove_spaces(source: &str) -> String {
    source.replace(' ', "")
}

#[test]
fn operators_and_literals_become_filter_calls() {
    for (expression, expected) in [
        ("a - b", "(a)|__sub(b)"),
        ("a + b - c", "(a)|__add(b)|__sub(c)"),
        ("a <= b", "(a)|__cmp(b)<=0"),
        ("a * b", "a*b"),
        ("a ~ b", "a|__text~b|__text"),
        ("[1]", "([1]|__mutable)"),
        ("a | f(b)", "a|__filter('f',b)"),
        ("'a + [b]'", "'a+[b]'"),
    ] {
        let rewritten = rewrite_expressions("t", &format!("{{{{ {expression} }}}}"), Lenient).unwrap();
        assert_eq!(remove_spaces(&rewritten), format!("{{{{{expected}}}}}"));
    }
}

#[test]
fn strict_mode_guards_undefined_values() {
    for (source, expected) in [
        ("{{ a | f }}", "{{a|__fully_defined|__filter('f')}}"),
        ("{{ a | first }}", "{{a|__defined|__filter('first')}}"),
        ("{{ a.b is defined }}", "{{(a|__or_none).bisdefined}}"),
    ] {
        assert_eq!(remove_spaces(&rewrite_expressions("t", source, Strict).unwrap()), expected);
    }
}

#[test]
fn line_numbers_are_preserved() {
    let source = "{% for a in [1,\r\n2] %}\r{% include 'x'\nwith context %}{% endfor %}\nlast";
    let rewritten = rewrite_template("t", source, Strict).unwrap();
    assert_eq!(rewritten.lines().position(|line| line == "last"), Some(4));
}

#[test]
fn excessive_expression_depth_is_an_error() {
    let source = format!("{{{{ {}1 }}}}", "not ".repeat(1_000));
    let error = rewrite_template("t", &source, Lenient).unwrap_err();
    assert!(error.to_string().contains("limit exceeded"), "{error}");
}

fn parse_header(options: &str) -> Result<Header> {
    let file = SourceMap::default().add_file("t.j2".to_owned(), format!("#jinja2:{options}"));
    Header::parse_options(options, &file)
}

#[test]
fn header_must_be_the_first_line() {
    assert_eq!(split_header("#jinja2: a\nb"), Some((" a", "b")));
    assert_eq!(split_header("#jinja2: a"), Some((" a", "")));
    assert_eq!(split_header("\n#jinja2: a"), None);
}

#[test]
fn header_options_apply_to_the_source() {
    for (options, source, expected) in [
        ("variable_start_string: '[[', variable_end_string: ']]'", "[[ 1 ]] {{ 2 }}", "1 {{ 2 }}"),
        ("lstrip_blocks: False", "{% if 1 %}\na{% endif %}", "a"),
        ("trim_blocks: False", "{% if 1 %}\na{% endif %}", "\na"),
        (r"newline_sequence: '\r\n'", "a\nb", "a\r\nb"),
    ] {
        let translated = parse_header(options).unwrap().translate_source(source, 1).unwrap();
        assert_eq!(minijinja::Environment::new().render_str(&translated, ()).unwrap(), expected);
    }
}

#[test]
fn invalid_header_options_are_errors() {
    for (options, expected) in [
        ("trim_blocks", "expected `key: value`"),
        ("trim_blocks: yes", "`True` or `False`"),
        ("trim_block: True", "unknown option"),
        ("block_start_string: 1", "quoted string"),
        ("newline_sequence: 'x'", "`newline_sequence` must be"),
    ] {
        let errors = parse_header(options).err().expect(options);
        assert!(errors.iter().any(|error| error.message.contains(expected)), "{options}");
    }
}

#[test]
fn trailing_newlines_are_restored_in_non_empty_output() {
    for (output, expected) in [("a", "a\n\n"), ("a\n\n\n", "a\n\n\n"), ("", "")] {
        let mut output = output.to_owned();
        Header::restore_trailing_newlines("x\n\n", &mut output);
        assert_eq!(output, expected);
    }
}
