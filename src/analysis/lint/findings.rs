//! Machine-readable findings: as records, as one line each, and as SARIF 2.1.0.

use std::path::Path;

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Value as Json, json};
use url::Url;

use super::Lint;
use crate::diagnostic::{DiagnosticReport, Excerpt, Finding, Redactor, Severity, SourceMap};

/// A finding without its source lines.
#[derive(Serialize)]
pub struct FindingRecord<'r> {
    pub severity: &'static str,
    pub code: &'static str,
    pub message: &'r str,
    pub help: Option<String>,
    /// The primary location is first.
    #[serde(rename = "places")]
    pub locations: Vec<FindingLocation>,
    pub nodes: Vec<&'r str>,
}

/// The position and masked text of a label.
#[derive(Serialize)]
pub struct FindingLocation {
    pub path: String,
    pub line: usize,
    /// One-based, in characters.
    pub column: usize,
    pub label: String,
}

impl From<Excerpt> for FindingLocation {
    fn from(Excerpt { position, label, .. }: Excerpt) -> Self {
        let characters = position.get_source_line().char_indices();
        let preceding_count = characters.take_while(|(offset, _)| *offset < position.column).count();
        Self { path: position.file.path.clone(), line: position.line, column: preceding_count + 1, label }
    }
}

/// Converts the findings of `report`, with labels and help texts masked by `redactor`.
pub fn build_records<'r>(
    report: &'r DiagnosticReport,
    source_map: &SourceMap,
    redactor: &dyn Redactor,
) -> Vec<FindingRecord<'r>> {
    let build_record = |finding: &'r Finding| {
        let (excerpts, help) = finding.build_excerpts(source_map, redactor);
        let diagnostic = &finding.diagnostic;
        FindingRecord {
            severity: if diagnostic.severity == Severity::Error { "error" } else { "warning" },
            code: diagnostic.code.as_str(),
            message: &diagnostic.message,
            help,
            locations: excerpts.into_iter().map(FindingLocation::from).collect(),
            nodes: finding.nodes.iter().map(String::as_str).collect(),
        }
    };
    report.iter_findings().map(build_record).collect()
}

/// Formats each record as `path:line:column: severity[code]: message`, which editors parse.
pub fn format_lines(records: &[FindingRecord]) -> String {
    records.iter().map(format_line).collect()
}

fn format_line(FindingRecord { severity, code, message, locations, .. }: &FindingRecord) -> String {
    let prefix = locations
        .first()
        .map_or_default(|FindingLocation { path, line, column, .. }| format!("{path}:{line}:{column}: "));
    format!("{prefix}{severity}[{code}]: {message}").replace(char::is_control, " ") + "\n"
}

/// Builds a SARIF log. A finding without a location gets `fallback_path`, because GitHub's code
/// scanning rejects results without one.
pub fn build_sarif(records: &[FindingRecord], fallback_path: &Path) -> Json {
    let codes: IndexSet<&str> = records.iter().map(|record| record.code).collect();
    let rules: Vec<_> = codes.iter().copied().map(build_sarif_rule).collect();
    let results: Vec<_> =
        records.iter().map(|record| build_sarif_result(record, &codes, fallback_path)).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": env!("CARGO_PKG_NAME"),
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules,
            }},
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    })
}

fn build_sarif_rule(code: &str) -> Json {
    let description = match Lint::from_code(code) {
        Some(lint) => lint.get_description().to_owned(),
        None => code.replace('-', " "),
    };
    json!({"id": code, "shortDescription": {"text": description}})
}

fn build_sarif_result(record: &FindingRecord, codes: &IndexSet<&str>, fallback_path: &Path) -> Json {
    let text = match &record.help {
        Some(help) => format!("{}\n{help}", record.message),
        None => record.message.to_owned(),
    };
    let primary_location = match record.locations.first() {
        Some(location) => build_physical_location(location),
        None => json!({"artifactLocation": {"uri": format_uri(fallback_path)}}),
    };
    let related_locations: Vec<_> = record
        .locations
        .iter()
        .enumerate()
        .skip(1)
        .map(|(id, location)| build_related_location(id, location))
        .collect();
    json!({
        "ruleId": record.code,
        "ruleIndex": codes.get_index_of(record.code),
        "level": record.severity,
        "message": {"text": escape_sarif_text(&text)},
        "locations": [{"physicalLocation": primary_location}],
        "relatedLocations": related_locations,
        "properties": {"nodes": record.nodes},
    })
}

fn build_physical_location(location: &FindingLocation) -> Json {
    json!({
        "artifactLocation": {"uri": format_uri(Path::new(&location.path))},
        "region": {"startLine": location.line, "startColumn": location.column},
    })
}

fn build_related_location(id: usize, location: &FindingLocation) -> Json {
    let text = if location.label.is_empty() { "related" } else { &location.label };
    json!({
        "id": id,
        "physicalLocation": build_physical_location(location),
        "message": {"text": escape_sarif_text(text)},
    })
}

/// In a SARIF message, braces delimit placeholders and square brackets delimit links.
fn escape_sarif_text(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}").replace('[', "\\[").replace(']', "\\]")
}

/// A relative `path` stays relative, so that it resolves in any checkout.
fn format_uri(path: &Path) -> String {
    let url = Url::from_file_path(Path::new("/").join(path)).expect("the path is absolute");
    if path.is_absolute() { url.into() } else { url.path()[1..].replace(':', "%3A") }
}
