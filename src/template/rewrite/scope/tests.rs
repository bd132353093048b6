//! Tests of the scope analysis.

use minijinja::machinery::{self, ast::Stmt};

use super::symbols::Symbols;
use super::{resolve_variables, restore_variable_names};

#[test]
fn symbols_record_the_first_use_of_each_variable() {
    let source = "{% set a = b %}{% set b = 1 %}{% if c %}{% set d = 1 %}{% endif %}{% for e in a %}{% set f = 1 %}{% endfor %}";
    let Stmt::Template(template) = machinery::parse(source, "t", Default::default()).unwrap() else {
        panic!("expected a template")
    };
    let mut symbols = Symbols::default();
    symbols.record_statements(&template.children, false);
    let actual: Vec<_> =
        symbols.0.iter().map(|(name, symbol)| (*name, symbol.is_local, symbol.is_assigned_first)).collect();
    assert_eq!(actual, [("b", true, false), ("a", true, true), ("c", false, false), ("d", true, false)]);
}

#[test]
fn variables_resolve_to_the_innermost_visible_scope() {
    for (source, expected) in [
        ("{{ x }}", "{{ __context.x }}"),
        ("{% set x = 1 %}{{ x }}", "{{ x }}"),
        ("{% set x = 1 %}{% with x = 2 %}{{ x }}{% endwith %}", "{{ __2_x }}"),
        ("{% for x in y %}{% endfor %}{{ x }}", "{{ __context.x }}"),
        ("{% for x in y %}{% block b %}{{ x }}{% endblock %}{% endfor %}", "{{ __context.x }}"),
        ("{% macro m(x) %}{{ x }}{% endmacro %}", "{{ x }}"),
    ] {
        let resolved = resolve_variables("t", source).unwrap();
        assert!(resolved.contains(expected), "{source} became {resolved}");
    }
}

#[test]
fn break_inside_a_set_block_is_an_error() {
    let source = "{% for x in y %}{% set z %}{% break %}{% endset %}{% endfor %}";
    assert!(resolve_variables("t", source).unwrap_err().to_string().contains("`break`"));
}

#[test]
fn error_details_use_the_original_names() {
    assert_eq!(restore_variable_names("`__context.a.b` or `__12_c_d`"), "`a.b` or `c_d`");
    assert_eq!(restore_variable_names("`a__b`"), "`a__b`");
}
