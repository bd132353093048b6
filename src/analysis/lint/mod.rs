//! Finds every error of an inventory in one run, and lints input that is valid but probably a mistake.
//!
//! Lints read each file once and each class list once, however many nodes share them.

mod baseline;
mod classes;
mod filter;
pub mod findings;
mod ignored_input;
mod misspelt_keys;
mod overrides;
mod readers;
mod references;
mod schema;
mod secrets;
mod sections;
mod text;
mod unused_params;
mod usage;
mod vendored;

use std::sync::atomic::{AtomicBool, Ordering};

use bumpalo::Bump;
use foldhash::HashSet;

pub use baseline::BaselineWarnings;
pub use filter::Lint;
pub use vendored::VendoredFiles;

use crate::diagnostic::{Code, DiagnosticReport, Diagnostics, Finding, Origin, Severity};
use crate::engine::syntax::visit::list_deferred_errors;
use crate::inventory::{LoadedInventory, NodeId};
use crate::network::links::MacRegistry;
use filter::LintFilter;
use readers::{KeyReaders, LazyReaders};
use schema::{Schemas, ValidationCache};
use usage::FileUsage;

/// Adds to `report` every error, every rendering warning, and the findings of `lints`. Writes no files.
/// Most lints skip `vendored_files`.
pub fn check_inventory(
    inventory: &LoadedInventory,
    lints: &[Lint],
    vendored_files: Option<&VendoredFiles>,
    report: &mut DiagnosticReport,
) {
    let filter = LintFilter { inventory, lints, vendored_files };
    let usage = FileUsage::collect_usage(inventory);
    report.extend(filter.check_settings());
    report.extend(ignored_input::find_misspelt_settings(&filter));
    report.extend(ignored_input::find_skipped_files(&filter));
    report.extend(classes::find_special_files(&usage));

    report.extend(usage.files.iter().flat_map(|file| list_deferred_errors(file, &inventory.settings.syntax)));

    let mut schema_errors = Diagnostics::default();
    let schemas = Schemas::compile_schemas(inventory, &usage.files, &mut schema_errors);
    report.extend(schema_errors);

    let text_findings =
        inventory.settings.jobs.map_items_with_state(&usage.files, Bump::new, |arena, entity| {
            arena.reset();
            text::lint_file_text(&filter, arena, entity)
        });
    report.extend(text_findings.into_iter().flatten());
    report.extend(references::find_malformed_references(&filter, &usage));
    report.extend(secrets::lint_secret_values(&filter, &usage));
    report.extend(classes::lint_missing_classes(&filter, &usage));
    report.extend(overrides::lint_redundant_overrides(&filter, &usage));
    report.extend(classes::lint_unused_classes(&filter, &usage));

    let failed_nodes = check_all_nodes(inventory, &schemas, report);
    let templates = inventory.list_loaded_templates();
    remove_ignored_container_warnings(&filter, report);
    let readers = LazyReaders::new(Box::new(|| {
        KeyReaders::collect_readers(&usage, &templates, &inventory.settings.syntax)
    }));
    report.extend(sections::find_misplaced_sections(&filter, &usage, &readers));
    report.extend(misspelt_keys::find_misspelt_param_keys(&filter, &usage, &readers));
    report.extend(misspelt_keys::find_misspelt_keys(&filter, &usage, &readers));
    report.extend(unused_params::lint_unused_params(&filter, &usage, &templates, &failed_nodes));
    report.extend(inventory.get_address_manager().collect_address_diagnostics());
    report.extend(inventory.collect_cluster_diagnostics());
    report.sort_by_key(|finding| Lint::is_housekeeping(finding.diagnostic.code));
}

/// Applies `filter` to the `container-in-text` warnings, which come from the resolver.
fn remove_ignored_container_warnings(filter: &LintFilter, report: &mut DiagnosticReport) {
    report.retain(|Finding { diagnostic, .. }| {
        let origin = diagnostic.labels.first().map_or(Origin::BUILT_IN, |label| label.origin);
        diagnostic.code != Code::ContainerInText || filter.should_report(Lint::ContainerInText, "", origin)
    });
}

/// Renders and validates every node. Returns the nodes whose parameters or files failed to render.
fn check_all_nodes<'a>(
    inventory: &LoadedInventory<'a>,
    schemas: &Schemas<'a>,
    report: &mut DiagnosticReport,
) -> HashSet<NodeId> {
    let nodes = inventory.list_nodes();
    let has_rendered: Vec<_> = nodes.iter().map(|_| AtomicBool::new(false)).collect();
    let macs = MacRegistry::default();
    let result = inventory.render_nodes_streaming(
        &nodes,
        report,
        |arena, node, validation_cache: &mut ValidationCache| {
            let mut errors = schemas.validate_node(inventory, arena, node, validation_cache);
            let links = inventory.validate_node_links(node, &macs);
            let files = errors.collect_errors(links.and_then(|_| inventory.render_node_files(arena, node)));
            has_rendered[node.id.to_index()].store(files.is_some(), Ordering::Relaxed);
            errors.into_result()?;
            Ok(())
        },
        |_, _| Ok(()),
    );
    result.expect("the output callback cannot fail");
    report.extend(macs.into_duplicate_errors());
    // The `missing-class` lint reports the same classes, and can be suppressed.
    report.retain(|finding| {
        (finding.diagnostic.severity, finding.diagnostic.code) != (Severity::Warning, Code::ClassNotFound)
    });
    nodes.into_iter().filter(|node| !has_rendered[node.to_index()].load(Ordering::Relaxed)).collect()
}
