//! Deduplicates the diagnostics of one command, and renders each with the nodes that it affects.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use indexmap::{IndexMap, IndexSet};

use super::{Code, Diagnostic, Label, Origin, Position, Severity, SourceMap};

const MAX_LISTED_NODES: usize = 3;
/// An exhaustive search compares a name with every candidate. Later findings use an index, which keeps
/// the total cost linear.
const MAX_EXHAUSTIVE_SEARCH_COUNT: usize = 50;
/// Wide enough that a source line is truncated only if it contains encoded data.
const LINE_WIDTH: usize = 400;

/// The first occurrence of a diagnostic, and all nodes that it affects.
#[derive(Debug)]
pub struct Finding {
    pub diagnostic: Diagnostic,
    pub nodes: IndexSet<String>,
}

/// A label with its source line, both without secrets.
pub struct Excerpt {
    pub position: Position,
    pub line: String,
    pub label: String,
    /// The label's substring in the file, if it has one. `position` is then its start.
    pub range: Option<Range<usize>>,
}

impl Excerpt {
    /// Returns the range of `line` to underline: the substring if it is visible, or else the rest of the line.
    fn get_underline(&self) -> Range<usize> {
        let Self { position, line, .. } = self;
        let line_end = line.trim_end().len();
        let Some(range) = &self.range else {
            let start = line.floor_char_boundary(position.column);
            return start..line_end.max(start);
        };
        let source_line = position.get_source_line();
        let end = source_line.len().min(position.column + range.len());
        let unmasked_length =
            line.bytes().zip(source_line.bytes()).take_while(|(left, right)| left == right).count();
        let start = line.floor_char_boundary(position.column.min(unmasked_length));
        start..if end <= unmasked_length { end } else { line_end.max(start) }
    }
}

/// Masks secrets. Rendering a report requires one, so that no caller can omit masking.
pub trait Redactor {
    /// Returns the masked text and source line of `label`, which belongs to `diagnostic` and points
    /// at `position`. Also masks the secrets of that line in `help`.
    fn redact_label(
        &self,
        diagnostic: &Diagnostic,
        label: &Label,
        position: Position,
        help: Option<&mut String>,
    ) -> Excerpt;
}

/// Findings, keyed by code, message and primary origin.
#[derive(Debug, Default)]
pub struct DiagnosticReport {
    findings: IndexMap<(Code, String, Option<Origin>), Finding>,
    search_count: usize,
}

impl DiagnosticReport {
    pub fn push(&mut self, mut diagnostic: Diagnostic) {
        let node = diagnostic.node.take();
        let primary_origin = diagnostic.labels.first().map(|label| label.origin);
        let finding = self
            .findings
            .entry((diagnostic.code, diagnostic.message.clone(), primary_origin))
            .or_insert_with(|| {
                if let Some(help) = diagnostic.deferred_help.take() {
                    diagnostic.help = help.build_help(self.search_count < MAX_EXHAUSTIVE_SEARCH_COUNT);
                    self.search_count += 1;
                }
                Finding { diagnostic, nodes: IndexSet::new() }
            });
        finding.nodes.extend(node);
    }

    /// Iterates over the warnings and then the errors, so that errors are printed last.
    pub fn iter_findings(&self) -> impl Iterator<Item = &Finding> {
        self.iter_by_severity(Severity::Warning).chain(self.iter_by_severity(Severity::Error))
    }

    fn iter_by_severity(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings.values().filter(move |finding| finding.diagnostic.severity == severity)
    }

    /// Keeps only the findings for which `should_keep` returns true. It is called in insertion order.
    pub fn retain(&mut self, mut should_keep: impl FnMut(&Finding) -> bool) {
        self.findings.retain(|_, finding| should_keep(finding));
    }

    /// Sorts the findings of each severity by `get_key`. The sort is stable.
    pub fn sort_by_key<K: Ord>(&mut self, get_key: impl Fn(&Finding) -> K) {
        self.findings.sort_by_key(|_, finding| get_key(finding));
    }

    pub fn has_errors(&self) -> bool {
        self.iter_by_severity(Severity::Error).next().is_some()
    }

    /// Returns the report as text, with the secrets in its source lines masked.
    pub fn render_text(&self, source_map: &SourceMap, redactor: &dyn Redactor, color: bool) -> String {
        let renderer = if color { Renderer::styled() } else { Renderer::plain() };
        let renderer = renderer.term_width(LINE_WIDTH);
        self.iter_findings()
            .map(|finding| finding.render_text(source_map, redactor, &renderer) + "\n\n")
            .collect()
    }
}

impl Extend<Diagnostic> for DiagnosticReport {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        for diagnostic in diagnostics {
            self.push(diagnostic);
        }
    }
}

impl Finding {
    /// Returns the masked excerpt of each label, and the masked help text.
    pub fn build_excerpts(
        &self,
        source_map: &SourceMap,
        redactor: &dyn Redactor,
    ) -> (Vec<Excerpt>, Option<String>) {
        let mut help = self.diagnostic.help.clone();
        let mut excerpts = Vec::new();
        for label in &self.diagnostic.labels {
            if let Some(position) = source_map.get_position(label.origin) {
                excerpts.push(redactor.redact_label(&self.diagnostic, label, position, help.as_mut()));
            }
        }
        (excerpts, help)
    }

    fn render_text(&self, source_map: &SourceMap, redactor: &dyn Redactor, renderer: &Renderer) -> String {
        let Diagnostic { severity, code, message, .. } = &self.diagnostic;
        let level = match severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let (excerpts, help) = self.build_excerpts(source_map, redactor);
        let snippets = excerpts.iter().enumerate().map(|(index, excerpt)| {
            let Excerpt { position, line, label, .. } = excerpt;
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let annotation = kind.span(excerpt.get_underline()).label((!label.is_empty()).then_some(label));
            Snippet::source(line)
                .line_start(position.line)
                .path(position.file.path.as_str())
                .annotation(annotation)
        });
        let whitespace_note = excerpts
            .first()
            .and_then(|first| first.position.find_non_ascii_whitespace())
            .map(|(line, character)| {
                format!(
                    "line {line} holds U+{:04X}, an invisible character that is no plain space",
                    u32::from(character)
                )
            });
        let group = Group::with_title(level.primary_title(message).id(code.as_str()))
            .elements(snippets)
            .elements(
                whitespace_note
                    .into_iter()
                    .chain(self.format_affected_nodes())
                    .map(|note| Level::NOTE.message(note)),
            )
            .elements(help.iter().map(|help| Level::HELP.message(help)));
        renderer.render(&[group])
    }

    pub fn format_affected_nodes(&self) -> Option<String> {
        let node_names: Vec<&str> = self.nodes.iter().take(MAX_LISTED_NODES).map(String::as_str).collect();
        let node_names = node_names.join(", ");
        match self.nodes.len() {
            0 => None,
            1 => Some(format!("in node {node_names}")),
            count @ 2..=MAX_LISTED_NODES => Some(format!("in {count} nodes: {node_names}")),
            count => Some(format!("in {count} nodes: {node_names} and {} more", count - MAX_LISTED_NODES)),
        }
    }
}
