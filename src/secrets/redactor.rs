//! Masks the secrets in the source lines, labels and help texts of a diagnostic report.

use foldhash::HashSet;

use super::key_patterns::SecretKeyPatterns;
use super::literals::SecretLiterals;
use super::source_line::{MaskedLine, OutlineCache};
use super::sources::SecretSources;
use super::{EntityProvider, MASK, Secrets, scan_entities};
use crate::diagnostic::{Code, Diagnostic, DiagnosticReport, Excerpt, Label, Origin, Position, Redactor};
use crate::engine::settings::review::ReviewSettings;
use crate::value::yaml::label_ranges::{LabelLocator, advance_position};

const QUOTES: [char; 3] = ['`', '\'', '"'];

/// The [`Redactor`] for every report. It masks by key name and content from the start, and by the
/// secrets of the inventory once they are added.
#[derive(Clone, Debug)]
pub struct SecretRedactor {
    key_patterns: SecretKeyPatterns,
    /// The origins of secret values, including those whose key name is not secret.
    secret_origins: HashSet<Origin>,
    /// A label may quote a value that is built from these, on an unrelated line.
    secret_literals: SecretLiterals,
    root_keys: HashSet<String>,
    outlines: OutlineCache,
    label_locator: LabelLocator,
}

impl Default for SecretRedactor {
    /// Masks by the default patterns, for errors that occur before the settings are loaded.
    fn default() -> Self {
        Self::from_settings(&ReviewSettings::default())
    }
}

impl SecretRedactor {
    /// For errors that occur before the inventory is open.
    pub fn from_settings(settings: &ReviewSettings) -> Self {
        Self {
            key_patterns: SecretKeyPatterns::from_settings(settings),
            secret_origins: HashSet::default(),
            secret_literals: SecretLiterals::default(),
            root_keys: HashSet::default(),
            outlines: OutlineCache::default(),
            label_locator: LabelLocator::default(),
        }
    }

    /// Returns the default redactor, or one that masks nothing if `reveal_secrets` is set.
    pub fn new(reveal_secrets: bool) -> Self {
        Self::from_settings(&ReviewSettings { reveal_secrets, ..ReviewSettings::default() })
    }

    /// Replaces the key patterns with those of `settings`, unless masking is disabled.
    pub fn apply_settings(&mut self, settings: &ReviewSettings) {
        if !self.key_patterns.is_disabled() {
            self.key_patterns = SecretKeyPatterns::from_settings(settings);
        }
    }

    pub fn add_secrets(&mut self, secrets: &Secrets) {
        self.add_sources(&secrets.sources);
    }

    fn add_sources(&mut self, sources: &SecretSources) {
        if self.key_patterns.is_disabled() {
            return;
        }
        self.secret_origins.extend(&sources.origins);
        self.secret_literals.add_all(&sources.literals);
        self.root_keys.extend(sources.root_keys.iter().cloned());
    }

    /// Adds the secrets of the nodes that `report` names.
    pub fn add_report_secrets<'a>(&mut self, inventory: &impl EntityProvider<'a>, report: &DiagnosticReport) {
        if self.key_patterns.is_disabled() {
            return;
        }
        // A template or a query can read any node, and its error can quote what it read.
        let involves_any_node = report
            .iter_findings()
            .any(|finding| finding.diagnostic.may_quote_any_value() || finding.diagnostic.is_from_other_node);
        let first_nodes = report.iter_findings().filter_map(|finding| finding.nodes.first());
        let node_names: Vec<&str> = first_nodes.map(String::as_str).collect();
        let entities = if involves_any_node {
            inventory.list_all_entities()
        } else if !node_names.is_empty()
            || (inventory.get_settings().model.generate_from.is_some()
                && report.iter_findings().next().is_some())
        {
            inventory.list_node_entities(&node_names)
        } else {
            return;
        };
        self.add_sources(&scan_entities(inventory, &self.key_patterns, entities));
    }

    /// Returns whether the line at `position` defines a secret. A flow collection has several values on a line.
    fn has_secret_value(&self, position: &Position) -> bool {
        let line_start = position.file.get_line_origin(position.line).get_offset();
        let mut offsets = line_start..=line_start + position.get_source_line().len();
        offsets.any(|offset| self.secret_origins.contains(&Origin::new(position.file.id, offset)))
    }

    /// Masks the secrets in `error_text`, the error of a filter or function in `template_line`.
    fn mask_template_error(&self, error_text: &str, template_line: &str) -> String {
        let mut masked_text = self.secret_literals.mask_text(error_text);
        // A filter may have transformed a secret, so all quoted text is masked if the line reads one.
        let mut identifiers =
            template_line.split(|character: char| !character.is_alphanumeric() && character != '_');
        let detail_start = find_detail_start(&masked_text, template_line);
        if identifiers.any(|identifier| self.key_patterns.matches_key(identifier))
            && let Some(first_quote) =
                masked_text[detail_start..].find(QUOTES).map(|index| detail_start + index)
            && let Some(last_quote) = masked_text.rfind(QUOTES)
            && first_quote < last_quote
        {
            masked_text.replace_range(first_quote + 1..last_quote, MASK);
        }
        masked_text
    }
}

/// Returns the index after a leading ``filter `name`: `` whose name is in `template_line`, or else 0.
fn find_detail_start(label: &str, template_line: &str) -> usize {
    let Some((prefix, detail)) = label.split_once("`: ") else { return 0 };
    match prefix.split_once(" `") {
        Some((kind, name)) if !kind.contains(QUOTES) && template_line.contains(name) => {
            label.len() - detail.len()
        }
        _ => 0,
    }
}

impl Redactor for SecretRedactor {
    fn redact_label(
        &self,
        diagnostic: &Diagnostic,
        label: &Label,
        position: Position,
        help: Option<&mut String>,
    ) -> Excerpt {
        let is_secret_value = label.origin.is_secret() || self.has_secret_value(&position);
        let origin_line = position.line;
        let range = self.label_locator.find_range(&position.file, label);
        let position = match &range {
            Some(range) => advance_position(position, range.start),
            None => position,
        };
        let masked_line =
            if is_secret_value && position.line != origin_line && !self.key_patterns.is_disabled() {
                // The line continues a secret scalar, so even text that resembles a key is secret.
                MaskedLine::new(position.get_source_line(), 0, &self.root_keys)
            } else {
                let is_secret_value = is_secret_value || self.has_secret_value(&position);
                MaskedLine::from_position(
                    &self.key_patterns,
                    &self.outlines,
                    &position,
                    is_secret_value,
                    &self.root_keys,
                )
            };
        let mask_text = |text: &str| match diagnostic.code {
            // These texts contain only key names, which a weak password would match.
            Code::UnresolvedReference => masked_line.redact_text(text),
            _ => masked_line.redact_text(&self.secret_literals.mask_text(text)),
        };
        if let Some(help) = help {
            *help = mask_text(help);
        }
        let label_text = if diagnostic.may_quote_any_value() {
            masked_line.redact_text(&self.mask_template_error(&label.text, position.get_source_line()))
        } else {
            mask_text(&label.text)
        };
        Excerpt { position, label: label_text, line: masked_line.text, range }
    }
}
