//! Detects duplicate keys, misspelled keys, and octal literals in `vlan`, `mask` and `interface`.

use std::path::Path;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity, find_closest_match};
use crate::value::workspace::Workspace;
use crate::value::yaml::lint::{self, YamlLint, YamlLintMatch};
use crate::value::{DictField, yaml};

/// The keys of a map or an IDF that have numeric values.
const NUMERIC_KEYS: [&str; 3] = ["vlan", "mask", "interface"];

/// Reads a map, a PDF or an IDF, and returns its fields and warnings.
pub fn read_validated_yaml<'a>(
    workspace: &'a Workspace,
    path: &Path,
    duplicate_key_severity: Severity,
) -> Result<(DictField<'a>, Diagnostics)> {
    let arena = workspace.get_arena();
    let file = workspace.read_file(path)?;
    let fields = yaml::load_document(arena, &file)?.read_dict()?;
    let mut diagnostics = Diagnostics::default();
    for YamlLintMatch { lint, key, origin, .. } in lint::lint_yaml(arena, &file).matches {
        match (lint, key) {
            (YamlLint::DuplicateKey { line }, Some(key)) => {
                let error = Diagnostic::new_error(Code::RepeatedKey, format!("duplicate key `{key}`"))
                    .with_origin(origin)
                    .with_help(format!("it replaces the value on line {line}; merge the two entries"));
                diagnostics.push(Diagnostic { severity: duplicate_key_severity, ..error });
            }
            (YamlLint::Octal, Some(key)) if NUMERIC_KEYS.contains(&key) => {
                let message = format!("YAML reads `{key}` as an octal number, because of its leading zero");
                let error = Diagnostic::new_error(Code::YamlSurprise, message);
                diagnostics.push(error.with_origin(origin).with_help("remove the zero"));
            }
            _ => {}
        }
    }
    Ok((fields, diagnostics.into_result()?))
}

/// Rejects each unknown key that resembles one of `known_keys` that `fields` lacks. Other keys are ignored.
pub fn reject_misspelled_keys(fields: &DictField, known_keys: &[&str]) -> Result<()> {
    let mut errors = Diagnostics::default();
    for (key, field) in fields.iter().filter(|(key, _)| !known_keys.contains(key)) {
        if let Some(suggestion) = find_closest_match(key, known_keys.iter().copied())
            && fields.get_field(suggestion).is_none()
        {
            let error = field.create_error(Code::UnknownKey, "is not a known key");
            errors.push(error.with_help(format!("did you mean `{suggestion}`?")));
        }
    }
    errors.check_errors()
}
