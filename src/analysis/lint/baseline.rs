//! `check --since`: removes the warnings that an earlier revision has too.
//!
//! Warnings are paired one to one and without their line numbers, so a moved line is not new, and a
//! second copy of a mistake is.

use indexmap::IndexMap;

use crate::diagnostic::{Code, DiagnosticReport, Finding, Severity, SourceMap};

/// What identifies a warning in any revision.
struct Fingerprint {
    code: Code,
    message: String,
    path: String,
    line: String,
    previous_line: String,
}

/// Selects the location fields that must be equal for two warnings to be paired.
type LocationKey = fn(&Fingerprint) -> [&str; 3];

/// From the strictest to the loosest, so that the unpaired warning is the one on the new line.
const LOCATION_KEYS: [LocationKey; 5] = [
    |warning| [&warning.path, &warning.line, &warning.previous_line],
    |warning| [&warning.path, &warning.line, ""],
    // The line was edited.
    |warning| [&warning.path, "", ""],
    // The line was moved to another file, or its file was renamed.
    |warning| ["", &warning.line, ""],
    // An unused key is reported once, at whichever of its definitions is first.
    |warning| [if warning.code == Code::UnusedParam { "" } else { &warning.path }, "", ""],
];

/// The warnings of an earlier revision.
#[derive(Default)]
pub struct BaselineWarnings(Vec<Fingerprint>);

impl BaselineWarnings {
    pub fn from_report(report: &DiagnosticReport, source_map: &SourceMap) -> Self {
        Self(list_fingerprints(report, source_map))
    }

    /// Removes from `report` each warning that is paired with one of these. Errors stay.
    pub fn remove_from_report(&self, report: &mut DiagnosticReport, source_map: &SourceMap) {
        let warnings = list_fingerprints(report, source_map);
        let mut is_paired = vec![false; warnings.len()];
        let mut unpaired_baseline: Vec<&Fingerprint> = self.0.iter().collect();
        for get_location in LOCATION_KEYS {
            let mut baseline_by_key = IndexMap::<_, Vec<&Fingerprint>>::default();
            for warning in &unpaired_baseline {
                let key = (warning.code, &warning.message, get_location(warning));
                baseline_by_key.entry(key).or_default().push(warning);
            }
            for (warning, is_paired) in
                warnings.iter().zip(&mut is_paired).filter(|(_, is_paired)| !**is_paired)
            {
                let key = (warning.code, &warning.message, get_location(warning));
                *is_paired = baseline_by_key.get_mut(&key).and_then(Vec::pop).is_some();
            }
            unpaired_baseline = baseline_by_key.into_values().flatten().collect();
        }
        let mut is_paired = is_paired.into_iter();
        report.retain(|finding| !is_warning(finding) || is_paired.next() == Some(false));
    }
}

fn is_warning(finding: &Finding) -> bool {
    finding.diagnostic.severity == Severity::Warning
}

/// Returns the fingerprint of each warning in `report`, in insertion order.
fn list_fingerprints(report: &DiagnosticReport, source_map: &SourceMap) -> Vec<Fingerprint> {
    let create_fingerprint = |Finding { diagnostic, .. }: &Finding| {
        let position = diagnostic.labels.first().and_then(|label| source_map.get_position(label.origin));
        let position = position.as_ref();
        Fingerprint {
            code: diagnostic.code,
            message: diagnostic.message.clone(),
            path: position.map_or_default(|position| position.file.path.clone()),
            line: position.map_or_default(|position| position.get_source_line().trim().to_owned()),
            previous_line: position.map_or_default(|position| {
                let line_start = position.file.get_line_origin(position.line).get_offset();
                position.file.text[..line_start].lines().next_back().unwrap_or_default().trim().to_owned()
            }),
        }
    };
    report.iter_findings().filter(|finding| is_warning(finding)).map(create_fingerprint).collect()
}
