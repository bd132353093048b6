use bumpalo::Bump;

use super::{load_document, load_fragment};
use crate::diagnostic::{Origin, SourceMap};
use crate::tests::support::assert_contains;
use crate::value::{Value, python};

/// Returns Python's `repr` of the value of `source`.
fn load_repr(source: &str) -> String {
    let arena = Bump::new();
    match load_fragment(&arena, source, Origin::BUILT_IN).unwrap() {
        Value::String(string) => python::quote_string(string),
        value => python::format_value(value).into_owned(),
    }
}

#[track_caller]
fn assert_reprs(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        assert_eq!(load_repr(source), *expected, "{source}");
    }
}

#[test]
fn keywords_follow_yaml_1_1() {
    assert_reprs(&[
        ("", "None"),
        ("~", "None"),
        ("yes", "True"),
        ("Off", "False"),
        ("y", "'y'"),
        ("nO", "'nO'"),
    ]);
}

#[test]
fn integers_support_every_radix_and_size() {
    assert_reprs(&[
        ("-1_000", "-1000"),
        ("0644", "420"),
        ("0x1F", "31"),
        ("0b11", "3"),
        ("22:22", "1342"),
        ("18446744073709551616", "18446744073709551616"),
        ("08", "'08'"),
        ("0o17", "'0o17'"),
    ]);
}

#[test]
fn floats_require_a_dot_and_a_signed_exponent() {
    assert_reprs(&[
        ("1.10", "1.1"),
        ("1.0e+3", "1000.0"),
        ("-.inf", "-inf"),
        ("1e3", "'1e3'"),
        ("1.0e3", "'1.0e3'"),
    ]);
}

#[test]
fn numeric_mac_address_and_equals_sign_are_strings() {
    assert_reprs(&[("52:54:00:12:34:56", "'52:54:00:12:34:56'"), ("=", "'='")]);
}

#[test]
fn dates_require_two_digit_fields() {
    assert_reprs(&[
        ("2020-01-02", "2020-01-02"),
        ("2020-1-2", "'2020-1-2'"),
        ("2020-01-02T03:04:05.5-01:30", "2020-01-02 03:04:05.500000-01:30"),
    ]);
}

#[test]
fn quotes_and_tags_override_implicit_types() {
    assert_reprs(&[("'1'", "'1'"), ("!!str no", "'no'"), ("!!int '7'", "7"), ("!!binary aGk=", "b'hi'")]);
}

#[test]
fn duplicate_key_has_first_position_and_last_value() {
    assert_reprs(&[("{a: 1, b: 2, a: 3}", "{'a': 3, 'b': 2}"), ("{1: a, true: b}", "{1: 'b'}")]);
    let large_mapping: String = (0..40).map(|index| format!("{}: {index}\n", index % 2)).collect();
    assert_eq!(load_repr(&large_mapping), "{0: 38, 1: 39}");
}

#[test]
fn merge_key_prefers_explicit_keys_and_then_earlier_mappings() {
    assert_eq!(load_repr("{c: 0, <<: [{a: 1}, {a: 2, c: 2}]}"), "{'a': 1, 'c': 0}");
}

#[test]
fn entry_has_the_origin_of_its_key() {
    let arena = Bump::new();
    let source_map = SourceMap::default();
    let file = source_map.add_file("a.yml".to_owned(), "first: 1\nsecond:\n  - 2\n".to_owned());
    let document = load_document(&arena, &file).unwrap();
    let origin = document.value.get_child("second").unwrap().origin;
    assert_eq!(source_map.get_position(origin).unwrap().to_string(), "a.yml:2");
}

#[test]
fn invalid_documents_are_rejected() {
    let deep_list = format!("{}{}", "[".repeat(201), "]".repeat(201));
    for (source, expected_message) in [
        ("a: 1\n---\nb: 2", "second YAML document"),
        ("&a [*a]", "recursive alias"),
        ("{[a]: 1}", "cannot be a key"),
        ("<<: 1", "`<<`"),
        ("2020-02-30", "invalid date"),
        ("!vault x", "tag is unknown"),
        (&deep_list, "levels of nesting"),
    ] {
        let errors = load_fragment(&Bump::new(), source, Origin::BUILT_IN).unwrap_err();
        assert_contains(&errors[0].message, &[expected_message]);
    }
}
