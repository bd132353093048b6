//! Quick fixes. They are stored in a diagnostic's `data`, which the client returns in `codeAction`.

use gen_lsp_types::{CodeAction, CodeActionKind, CodeActionParams, TextEdit, WorkspaceEdit};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::analysis::lint::Lint;
use crate::diagnostic::{Code, Diagnostic, find_closest_match, is_non_ascii_whitespace};
use crate::engine::syntax::index::{ByteRange, IndexedEntry};
use crate::lsp::documents::Documents;
use crate::lsp::locations::IndexedFile;

#[derive(Serialize, Deserialize)]
struct FixData {
    /// The version of the document that the edits apply to.
    version: i32,
    fixes: Vec<QuickFix>,
}

#[derive(Serialize, Deserialize)]
struct QuickFix {
    title: String,
    edit: TextEdit,
}

/// The position of a diagnostic's primary label.
struct FixSite<'f> {
    file: &'f IndexedFile,
    offset: usize,
    line: usize,
}

/// Returns the fixes for `diagnostic`, whose primary label is at `offset` in `file`. `help` is masked.
pub(super) fn build_fix_data(
    diagnostic: &Diagnostic,
    help: Option<&str>,
    file: &IndexedFile,
    offset: usize,
    version: i32,
) -> Option<Json> {
    let site = FixSite { file, offset, line: file.lines.find_line(offset) };
    let help = help.unwrap_or_default();
    let lint_fix = match diagnostic.code {
        Code::RedundantOverride | Code::UnusedParam => site.remove_entry(),
        Code::YamlSurprise if help.contains("quotes") => site.quote_scalar(&diagnostic.message),
        Code::YamlSurprise => site.replace_invisible_characters(),
        _ => None,
    };
    let fixes = [site.apply_suggestion(help), lint_fix, site.suppress_lint(diagnostic.code)];
    let fixes: Vec<_> = fixes.into_iter().flatten().collect();
    (!fixes.is_empty()).then(|| serde_json::json!(FixData { version, fixes }))
}

/// Returns the fixes of the diagnostics in `params`, unless the document has changed since the check.
pub fn list_code_actions(documents: &Documents, params: CodeActionParams) -> Vec<CodeAction> {
    let uri = params.text_document.uri;
    let mut actions = Vec::new();
    for diagnostic in params.context.diagnostics {
        let data = diagnostic.data.as_ref().and_then(|data| FixData::deserialize(data).ok());
        let Some(data) = data.filter(|data| documents.get_version(&uri) == Some(data.version)) else {
            continue;
        };
        for QuickFix { title, edit } in data.fixes {
            actions.push(CodeAction {
                title,
                kind: Some(CodeActionKind::QuickFix),
                diagnostics: Some(vec![diagnostic.clone()]),
                edit: Some(WorkspaceEdit {
                    changes: Some([(uri.clone(), vec![edit])].into()),
                    ..Default::default()
                }),
                ..Default::default()
            });
        }
    }
    actions
}

impl FixSite<'_> {
    fn create_fix(
        &self,
        title: impl Into<String>,
        range: &ByteRange,
        new_text: impl Into<String>,
    ) -> QuickFix {
        let edit = TextEdit { range: self.file.lines.to_range(range), new_text: new_text.into() };
        QuickFix { title: title.into(), edit }
    }

    /// Returns the index and the entry whose key or value is at the site.
    fn find_entry(&self) -> Option<(usize, &IndexedEntry)> {
        let index = &self.file.index;
        let entry_index = index.find_key_at(self.offset).or_else(|| index.find_value_at(self.offset))?;
        Some((entry_index, &index.entries[entry_index]))
    }

    /// Replaces the name that is most similar to the "did you mean" in `help`.
    fn apply_suggestion(&self, help: &str) -> Option<QuickFix> {
        let (_, remainder) = help.split_once("did you mean `")?;
        let (suggestion, _) = remainder.split_once("`?")?;
        let include =
            self.file.index.find_include_at(self.offset).filter(|include| include.name.starts_with('.'));
        let range = include.map(|include| include.range.clone()).or_else(|| {
            let mut ranges = self.list_name_ranges();
            ranges.retain(|range| self.file.get_text(range) != suggestion);
            let name = find_closest_match(suggestion, ranges.iter().map(|range| self.file.get_text(range)))?;
            ranges.into_iter().find(|range| self.file.get_text(range) == name)
        })?;
        Some(self.create_fix(format!("Change to `{suggestion}`"), &range, suggestion))
    }

    /// Returns the ranges of the names at the site: a key, a scalar, and the paths of references.
    fn list_name_ranges(&self) -> Vec<ByteRange> {
        let Some((entry_index, entry)) = self.find_entry() else { return Vec::new() };
        let site_reference = self.file.index.find_reference_at(self.offset);
        let mut ranges = Vec::new();
        for reference in self.file.index.references.iter().filter(|item| item.entry_index == entry_index) {
            if site_reference.is_none_or(|outer| outer.range.contains(&reference.range.start))
                && let (Some(first), Some(last)) = (reference.segments.first(), reference.segments.last())
            {
                ranges.push(first.range.start..last.range.end);
                ranges.extend(reference.segments.iter().map(|segment| segment.range.clone()));
            }
        }
        if site_reference.is_none() {
            ranges.extend(entry.key_range.clone());
            ranges.extend(entry.scalar.as_ref().map(|scalar| scalar.get_source_range(0..scalar.text.len())));
        }
        ranges
    }

    /// Removes a line that has one key and its scalar. The last key of a dict stays, because the
    /// dict would become null.
    fn remove_entry(&self) -> Option<QuickFix> {
        let (_, entry) = self.find_entry()?;
        let lines = &self.file.lines;
        let line_range = lines.get_line_range(self.line);
        let prefix = lines.text.get(line_range.start..entry.key_range.as_ref()?.start)?;
        let suffix = lines.text.get(entry.value_range.end..line_range.end)?.trim_start();
        let has_sibling =
            self.file.index.entries.iter().filter(|other| other.parent == entry.parent).count() > 1;
        let has_anchor = self.file.get_text(&line_range).contains(": &");
        let is_whole_line = prefix.trim().is_empty() && (suffix.is_empty() || suffix.starts_with('#'));
        let range = line_range.start..lines.get_line_start(self.line + 1);
        (is_whole_line && has_sibling && !has_anchor)
            .then(|| self.create_fix(format!("Remove `{}`", entry.name), &range, ""))
    }

    fn quote_scalar(&self, message: &str) -> Option<QuickFix> {
        let (_, entry) = self.find_entry()?;
        let is_about_key = message.contains("this key") && self.file.index.find_key_at(self.offset).is_some();
        let range = if is_about_key {
            entry.key_range.clone()?
        } else {
            entry.scalar.as_ref().map(|_| entry.value_range.clone())?
        };
        Some(self.create_fix("Put it in quotes", &range, format!("'{}'", self.file.get_text(&range))))
    }

    fn replace_invisible_characters(&self) -> Option<QuickFix> {
        let range = self.file.lines.get_line_range(self.line);
        let line = self.file.get_text(&range);
        let (column, character) =
            line.char_indices().find(|(_, character)| is_non_ascii_whitespace(*character))?;
        let start = range.start + column;
        Some(self.create_fix("Replace with a plain space", &(start..start + character.len_utf8()), " "))
    }

    /// Adds a directive above the entry. A comment cannot be inserted in a multi-line scalar.
    fn suppress_lint(&self, code: Code) -> Option<QuickFix> {
        let code = Lint::from_code(code.as_str())?.get_code().as_str();
        let (_, entry) = self.find_entry()?;
        let lines = &self.file.lines;
        let entry_start = entry.key_range.as_ref().unwrap_or(&entry.value_range).start;
        if lines.find_line(entry_start) != self.line {
            return None;
        }
        let range = lines.get_line_range(self.line);
        let line = self.file.get_text(&range);
        let indentation = &line[..line.len() - line.trim_start_matches(' ').len()];
        let line_break = if lines.text.contains("\r\n") { "\r\n" } else { "\n" };
        let comment = format!("{indentation}# reclassify: ignore[{code}]{line_break}");
        Some(self.create_fix(format!("Ignore `{code}` on this line"), &(range.start..range.start), comment))
    }
}
