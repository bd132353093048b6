//! Lints on which classes exist and which are included.

use foldhash::HashMap;

use super::filter::{Lint, LintFilter};
use super::usage::FileUsage;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin};

pub fn lint_unused_classes(filter: &LintFilter, usage: &FileUsage) -> Diagnostics {
    let mut warnings = Diagnostics::default();
    // A class that was skipped or failed to load could include any other.
    if !usage.is_complete || !usage.missing_includes.is_empty() {
        return warnings;
    }
    for (name, load_result) in &usage.unused_classes {
        let mut warning = Lint::UnusedClass.create_warning(format!("no node has the class `{name}`"));
        let origin = match load_result {
            Ok(entity) => entity.origin,
            Err(errors) => {
                let Some(error) = errors.first() else { continue };
                warning = warning.with_help(format!("the class cannot be loaded: {}", error.message));
                error.labels.first().map_or(Origin::BUILT_IN, |label| label.origin)
            }
        };
        if filter.should_report(Lint::UnusedClass, name, origin) {
            warnings.push(warning.with_origin(origin));
        }
    }
    warnings
}

/// Returns the errors of unused classes that are a FIFO, socket or device. Rendering reports used ones.
pub fn find_special_files(usage: &FileUsage) -> Diagnostics {
    let errors = usage.unused_classes.iter().filter_map(|(_, load_result)| load_result.as_ref().err());
    errors.flat_map(|errors| errors.iter()).filter(|error| error.code == Code::SpecialFile).cloned().collect()
}

pub fn lint_missing_classes(filter: &LintFilter, usage: &FileUsage) -> Diagnostics {
    let inventory = filter.inventory;
    let catalog = inventory.loader.get_class_catalog(&inventory.settings.default_environment).ok();
    // The search for a suggestion runs once for each name.
    let mut warnings_by_name = HashMap::<&str, Diagnostic>::default();
    let mut warnings = Diagnostics::default();
    for (node, include) in &usage.missing_includes {
        let name = include.name;
        if !filter.should_report(Lint::MissingClass, name, include.origin) {
            continue;
        }
        let warning = warnings_by_name.entry(name).or_insert_with(|| {
            let similar_names =
                catalog.iter().flat_map(|catalog| catalog.get_name_index().find_single_edits(name));
            Lint::MissingClass
                .create_warning(format!("the class `{name}` does not exist, and was skipped"))
                .with_suggestion(name, similar_names)
        });
        warnings.push(warning.clone().with_origin(include.origin).with_node(inventory.get_node_name(*node)));
    }
    warnings
}
