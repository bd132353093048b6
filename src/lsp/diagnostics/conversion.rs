//! Converts the findings of `check` to the protocol's diagnostics, with secrets masked.

use std::path::Path;

use gen_lsp_types::{self as lsp, DiagnosticRelatedInformation, DiagnosticSeverity, DiagnosticTag};

use super::{DiagnosticsByUri, quick_fixes};
use crate::analysis::lint::{Lint, VendoredFiles, check_inventory};
use crate::diagnostic::{Code, DiagnosticReport, Excerpt, Finding, Severity};
use crate::engine::settings::{self, Settings};
use crate::inventory::LoadedInventory;
use crate::inventory::cache::InventorySnapshot;
use crate::lsp::documents::Documents;
use crate::lsp::line_index::PositionEncoding;
use crate::lsp::locations::{LocationResolver, locate_file};
use crate::lsp::project::Project;
use crate::secrets::{SecretRedactor, Secrets};
use crate::value::workspace::Workspace;

/// Returns the errors and lint findings of `snapshot`, by file.
pub fn check_snapshot(
    snapshot: &InventorySnapshot,
    project: &Project,
    documents: &Documents,
    encoding: PositionEncoding,
) -> DiagnosticsByUri {
    let convert_report =
        |workspace: &Workspace, settings: &Settings, report: DiagnosticReport, redactor: &_| {
            let source_map = workspace.get_source_map();
            let mut locations = LocationResolver::new(source_map, &settings.syntax, documents, encoding);
            let settings_path = project.root.join(settings::FILE_NAME);
            let mut diagnostics = DiagnosticsByUri::new();
            for finding in report.iter_findings() {
                let (excerpts, help) = finding.build_excerpts(source_map, redactor as &SecretRedactor);
                if let Some((uri, diagnostic)) =
                    convert_finding(finding, &excerpts, help, &mut locations, &settings_path)
                {
                    diagnostics.entry(uri).or_default().push(diagnostic);
                }
            }
            diagnostics
        };
    let result = snapshot.with_inventory(|inventory| {
        let (report, redactor) = run_check(inventory);
        convert_report(inventory.workspace, inventory.settings, report, &redactor)
    });
    result.unwrap_or_else(|failure| {
        let mut report = DiagnosticReport::default();
        report.extend(failure.errors.clone());
        convert_report(&failure.workspace, &Settings::new(&project.root), report, &failure.redactor)
    })
}

fn run_check(inventory: &LoadedInventory) -> (DiagnosticReport, SecretRedactor) {
    let mut report = DiagnosticReport::default();
    let vendored_files = VendoredFiles::from_settings(inventory.settings);
    check_inventory(inventory, &Lint::ALL, Some(&vendored_files), &mut report);
    report.extend(inventory.get_address_manager().collect_address_warnings());
    let mut redactor = inventory.create_redactor(&report);
    // Lint findings have no node, so the secrets of all nodes are masked.
    redactor.add_secrets(&Secrets::from_inventory(inventory));
    (report, redactor)
}

/// A finding without a location is reported at the start of `fallback_path`.
fn convert_finding(
    finding: &Finding,
    excerpts: &[Excerpt],
    help: Option<String>,
    locations: &mut LocationResolver,
    fallback_path: &Path,
) -> Option<(url::Url, lsp::Diagnostic)> {
    let diagnostic = &finding.diagnostic;
    let mut labels = Vec::new();
    for (label, excerpt) in diagnostic.labels.iter().zip(excerpts) {
        let location = match &excerpt.range {
            Some(range) => locations.locate_range(&excerpt.position.file, range),
            None => locations.locate_origin(label.origin),
        };
        if let Some(location) = location {
            labels.push(DiagnosticRelatedInformation { location, message: excerpt.label.clone() });
        }
    }
    let mut labels = labels.into_iter();
    let (location, label_text) = match labels.next() {
        Some(primary) => (primary.location, Some(primary.message).filter(|text| !text.is_empty())),
        None => (locate_file(locations.documents, fallback_path)?, None),
    };
    let data = excerpts.first().and_then(|excerpt| {
        let file = locations.index_file(&excerpt.position.file);
        let version = locations.documents.get_version(&location.uri)?;
        let offset = file.lines.to_offset(location.range.start);
        quick_fixes::build_fix_data(diagnostic, help.as_deref(), &file, offset, version)
    });
    let lines = [Some(diagnostic.message.clone()), label_text, finding.format_affected_nodes(), help];
    let is_unused = matches!(diagnostic.code, Code::UnusedParam | Code::RedundantOverride);
    let converted = lsp::Diagnostic {
        range: location.range,
        severity: Some(match diagnostic.severity {
            Severity::Error => DiagnosticSeverity::Error,
            Severity::Warning if Lint::is_housekeeping(diagnostic.code) => DiagnosticSeverity::Hint,
            Severity::Warning => DiagnosticSeverity::Warning,
        }),
        code: Some(lsp::Code::String(diagnostic.code.as_str().to_owned())),
        code_description: None,
        source: Some(env!("CARGO_PKG_NAME").to_owned()),
        message: lsp::Message::String(lines.into_iter().flatten().collect::<Vec<_>>().join("\n")),
        tags: is_unused.then(|| vec![DiagnosticTag::Unnecessary]),
        related_information: Some(labels.map(add_default_message).collect()),
        data,
    };
    Some((location.uri, converted))
}

fn add_default_message(mut information: DiagnosticRelatedInformation) -> DiagnosticRelatedInformation {
    if information.message.is_empty() {
        information.message = "related location".to_owned();
    }
    information
}
