//! The `misplaced-section` lint: a section that is indented below `parameters`.

use super::filter::{Lint, LintFilter};
use super::readers::LazyReaders;
use super::usage::FileUsage;
use crate::diagnostic::Diagnostics;
use crate::value::Value;

pub fn find_misplaced_sections(filter: &LintFilter, usage: &FileUsage, readers: &LazyReaders) -> Diagnostics {
    let inventory = filter.inventory;
    let catalog = inventory.loader.get_class_catalog(&inventory.settings.default_environment).ok();
    let is_class_name = |name: &str| {
        name.starts_with('.') || catalog.as_ref().is_some_and(|catalog| catalog.find_by_name(name).is_some())
    };
    let sections = usage.files.iter().filter_map(|entity| entity.document.get_member("parameters"));
    let mut warnings = Diagnostics::default();
    for entry in sections.flat_map(Value::as_entries) {
        let name = entry.key.as_str();
        let help = match name {
            "classes"
                if entry
                    .value
                    .as_items()
                    .iter()
                    .filter_map(|item| item.value.as_str())
                    .any(is_class_name) =>
            {
                "to include these classes, move `classes` to the top level of the file"
            }
            "parameters" if !entry.value.as_entries().is_empty() => "remove the inner `parameters`",
            _ => continue,
        };
        if filter.should_report(Lint::MisplacedSection, name, entry.origin) && !readers.is_read(&[name]) {
            let message = format!("`{name}` below `parameters` is an ordinary parameter, not a section");
            warnings.push(
                Lint::MisplacedSection.create_warning(message).with_origin(entry.origin).with_help(help),
            );
        }
    }
    warnings
}
