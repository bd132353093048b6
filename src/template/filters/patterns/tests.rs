//! Tests of the translation from Python's pattern syntax.

use super::repetition::check_repetitions;
use super::syntax::{Flags, ReplacementPart, SubjectProperties, parse_replacement, translate_pattern};

fn translate_for_subject(pattern: &str, subject: &str) -> Result<String, String> {
    let (source, _) = translate_pattern(pattern, Flags::default(), SubjectProperties::from_subject(subject))?;
    Ok(source)
}

#[test]
fn tokens_are_translated_to_unambiguous_forms() {
    for (pattern, subject, expected) in [
        ("^a$", "a", r"\Aa\z"),
        ("a$", "a\n", r"a(?=\n?\z)"),
        (r"\<", "", r"\x{3c}"),
        ("[a&&b]", "", r"[a\x{26}\x{26}b]"),
        ("a{,2}", "", "a{0,2}"),
        (r"\d", "1", "[0-9]"),
        (r"\d", "é", r"[\d]"),
        ("(?P<n>a)(?P=n)", "", r"(a)(?:\1)"),
        ("(?ix) a # b", "", "(?i:a)"),
    ] {
        assert_eq!(translate_for_subject(pattern, subject).unwrap(), expected);
    }
}

#[test]
fn invalid_patterns_are_errors() {
    for (pattern, expected) in [
        ("(a", "`)` is missing"),
        ("*", "nothing to repeat"),
        ("[b-a]", "ascending order"),
        (r"(a\1)", "before it is closed"),
        ("a(?i)", "global flags"),
    ] {
        let reason = translate_for_subject(pattern, "").unwrap_err();
        assert!(reason.contains(expected), "{pattern}: {reason}");
    }
}

#[test]
fn repeating_a_possibly_empty_group_is_an_error() {
    assert!(check_repetitions("(a*)+").is_err());
    assert!(check_repetitions("(a+)*").is_ok());
}

#[test]
fn replacements_resolve_groups_and_escapes() {
    use ReplacementPart::{Group, Literal};
    let (_, groups) =
        translate_pattern("(a)(?P<n>b)", Flags::default(), SubjectProperties::from_subject("")).unwrap();
    let parts = parse_replacement(r"\g<n>\n\1", &groups).unwrap();
    assert!(matches!(parts[..], [Group(2), Literal('\n'), Group(1)]));
    assert!(parse_replacement(r"\3", &groups).is_err());
}
