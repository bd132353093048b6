//! Settings for `check`.

use crate::diagnostic::{Code, Origin, Result};
use crate::value::{Field, Value};

/// The settings of the `check` command.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CheckSettings {
    pub ignore: Vec<IgnoredLint>,
    /// Globs of the files and directories that are maintained elsewhere, relative to the inventory root.
    pub vendored: Vec<glob::Pattern>,
}

/// One item of `check_ignore`.
#[derive(Clone, Debug, PartialEq)]
pub struct IgnoredLint {
    pub lint: String,
    /// Globs for paths and names; `None` disables the lint everywhere.
    pub patterns: Option<Vec<glob::Pattern>>,
    pub origin: Origin,
}

/// Parses `check_ignore`, whose items are lint names or dicts from a lint name to its globs.
pub(super) fn read_ignored_lints(field: &Field) -> Result<Vec<IgnoredLint>> {
    let mut ignored_lints = Vec::new();
    for item in field.read_one_or_more() {
        if !matches!(item.value, Value::Map(_)) {
            let lint = item.read_string()?.to_owned();
            ignored_lints.push(IgnoredLint { lint, patterns: None, origin: item.origin });
            continue;
        }
        for (lint, globs) in item.read_dict()?.iter() {
            let patterns = read_globs(&globs)?;
            ignored_lints.push(IgnoredLint {
                lint: lint.to_owned(),
                patterns: Some(patterns),
                origin: globs.origin,
            });
        }
    }
    Ok(ignored_lints)
}

/// Parses one glob or a list of globs.
pub(super) fn read_globs(field: &Field) -> Result<Vec<glob::Pattern>> {
    field.read_one_or_more().iter().map(read_glob).collect()
}

fn read_glob(field: &Field) -> Result<glob::Pattern> {
    glob::Pattern::new(field.read_string()?.trim_start_matches("./").trim_end_matches('/')).map_err(|cause| {
        field.create_error(Code::BadSetting, format_args!("is an invalid glob: {}", cause.msg)).into()
    })
}
