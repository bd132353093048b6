//! Lints on the YAML text of one file: unknown sections, duplicate keys and implicit conversions.

use bumpalo::Bump;

use super::filter::{Lint, LintFilter};
use super::schema;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::loader::Entity;
use crate::value::yaml::lint::{self, YamlLint, YamlLintMatch};

const SECTIONS: [&str; 6] =
    ["classes", "applications", "parameters", "exports", "environment", schema::SECTION];

pub fn lint_file_text(filter: &LintFilter, arena: &Bump, entity: &Entity) -> Diagnostics {
    let Some(position) = filter.inventory.workspace.get_source_map().get_position(entity.origin) else {
        return Diagnostics::default();
    };
    let scan = lint::lint_yaml(arena, &position.file);
    let mut warnings = Diagnostics::default();
    for entry in entity.document.as_entries() {
        let name = entry.key.as_str();
        if SECTIONS.contains(&name) || !filter.should_report(Lint::UnknownSection, name, entry.origin) {
            continue;
        }
        let warning = Lint::UnknownSection
            .create_warning(format!("unknown section `{name}` has no effect"))
            .with_origin(entry.origin)
            .with_suggestion(name, SECTIONS);
        let has_suggestion = warning.help.is_some();
        if has_suggestion {
            warnings.push(warning);
        } else if !scan.keys_with_anchors.contains(&name) {
            warnings.push(warning.with_help("if it is a parameter, indent it below `parameters`"));
        }
    }
    for lint_match in &scan.matches {
        let (lint, warning) = create_yaml_warning(lint_match);
        if filter.should_report(lint, lint_match.key.unwrap_or_default(), lint_match.origin) {
            warnings.push(warning);
        }
    }
    warnings
}

fn create_yaml_warning(lint_match: &YamlLintMatch) -> (Lint, Diagnostic) {
    let subject = lint_match.key.map_or("this key".to_owned(), |key| format!("`{key}`"));
    let message = match lint_match.lint {
        YamlLint::DuplicateKey { .. } => match lint_match.key {
            Some(key) => format!("duplicate key `{key}`"),
            None => "duplicate key".to_owned(),
        },
        YamlLint::NonAsciiWhitespace => format!("YAML reads an invisible character in {subject} as text"),
        YamlLint::Octal => format!("YAML reads {subject} as an octal number, because of its leading zero"),
        YamlLint::Base60 => format!("YAML reads {subject} as one number in base 60, because of its colon"),
        YamlLint::NumericMac => {
            format!("reclass and other YAML 1.1 parsers read {subject} as a number in base 60")
        }
        YamlLint::Boolean => format!("YAML reads {subject} as a boolean"),
        YamlLint::TrailingZero => format!("YAML reads {subject} as a number, and drops its last zero"),
    };
    let (lint, help) = match lint_match.lint {
        // The earlier line is not quoted: no node has its value, so it is unknown whether it is secret.
        YamlLint::DuplicateKey { line } => {
            (Lint::RepeatedKey, format!("this value replaces the one on line {line}"))
        }
        YamlLint::NonAsciiWhitespace => (Lint::YamlSurprise, "replace it with a plain space".to_owned()),
        _ => (Lint::YamlSurprise, "if it is text, put it in quotes".to_owned()),
    };
    (lint, lint.create_warning(message).with_origin(lint_match.origin).with_help(help))
}
