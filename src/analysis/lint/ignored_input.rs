//! Lints on input that has no effect: misspelt settings, and files that are not loaded.

use std::path::Path;

use super::filter::{Lint, LintFilter};
use crate::diagnostic::{Diagnostics, Origin};
use crate::engine::loader::Catalog;
use crate::engine::settings::{self, Settings, spelling};

/// Suffixes of backups, examples, documentation and files that were disabled on purpose.
const EXEMPT_SUFFIXES: [&str; 15] = [
    "~",
    "#",
    ".bak",
    ".backup",
    ".old",
    ".orig",
    ".rej",
    ".swp",
    ".disabled",
    ".off",
    ".dist",
    ".example",
    ".sample",
    ".md",
    ".rst",
];
const RENAME_HELP: &str = "the name of a node or class file must end in `.yml` or `.yaml`, in lower case";
const TEMPLATE_HELP: &str = "`.j2` nodes and classes are loaded only with `--pdf`, `--idf` or `--vars`";

pub fn find_misspelt_settings(filter: &LintFilter) -> Diagnostics {
    let inventory = filter.inventory;
    let Ok(settings_file) = Settings::read_settings_file(inventory.workspace, &inventory.settings.root)
    else {
        return Diagnostics::default();
    };
    let mut warnings = Diagnostics::default();
    for key in spelling::find_misspelt_keys(&settings_file) {
        if filter.should_report(Lint::UnknownSetting, key.name, key.origin) {
            let message = format!("`{}` is not a setting, so it has no effect", key.name);
            let help = format!("did you mean `{}`?", key.suggestion);
            warnings
                .push(Lint::UnknownSetting.create_warning(message).with_origin(key.origin).with_help(help));
        }
    }
    warnings
}

pub fn find_skipped_files(filter: &LintFilter) -> Diagnostics {
    let mut warnings = Diagnostics::default();
    if !filter.is_enabled(Lint::SkippedFile) {
        return warnings;
    }
    let inventory = filter.inventory;
    let mut add_warning = |path: &Path, file_kind: &str, help: &str| {
        let path = inventory.workspace.shorten_path(path).display().to_string();
        // The content is omitted: no node loads it, so its secrets are unknown and cannot be masked.
        let origin =
            Origin::new(inventory.workspace.get_source_map().add_file(path.clone(), String::new()).id, 0);
        if filter.should_report(Lint::SkippedFile, &path, origin) {
            let message = format!("{path} looks like a {file_kind} file, but is skipped");
            warnings.push(Lint::SkippedFile.create_warning(message).with_origin(origin).with_help(help));
        }
    };
    let classes = inventory.loader.get_class_catalog(&inventory.settings.default_environment).ok();
    for (file_kind, catalog) in [("node", Some(&inventory.loader.nodes)), ("class", classes.as_deref())] {
        let Some(catalog) = catalog else { continue };
        for path in catalog.list_skipped_files() {
            if let Some(help) = diagnose_skipped_file(catalog, &path) {
                add_warning(&path, file_kind, help);
            }
        }
    }
    let misnamed_settings = inventory.settings.root.join(settings::FILE_NAME).with_extension("yaml");
    if inventory.workspace.get_file_system().read_file(&misnamed_settings).is_ok() {
        add_warning(&misnamed_settings, "settings", &format!("rename it to `{}`", settings::FILE_NAME));
    }
    warnings
}

/// Returns the help text for a skipped file, if its name or its content resembles that of a node or class.
fn diagnose_skipped_file(catalog: &Catalog, path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_string_lossy();
    let lowercase_name = name.to_lowercase();
    if name.starts_with('.') || EXEMPT_SUFFIXES.iter().any(|suffix| lowercase_name.ends_with(suffix)) {
        return None;
    }
    if name.ends_with(".yml.j2") || name.ends_with(".yaml.j2") {
        let has_expansion = catalog.read_bytes(&path.with_extension("")).is_ok();
        return (!has_expansion).then_some(TEMPLATE_HELP);
    }
    let has_yaml_extension =
        lowercase_name.split('.').skip(1).any(|extension| matches!(extension.trim(), "yml" | "yaml"));
    (has_yaml_extension || catalog.read_bytes(path).is_ok_and(|bytes| has_section(&bytes)))
        .then_some(RENAME_HELP)
}

fn has_section(content: &[u8]) -> bool {
    let mut lines = content.split(|byte| *byte == b'\n');
    lines.any(|line| line.starts_with(b"classes:") || line.starts_with(b"parameters:"))
}
