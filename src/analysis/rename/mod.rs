//! Renames a class or a key with byte-range edits, and verifies that nothing else changes.

mod class;
mod key;
mod overlay;
mod sources;
mod templates;
pub mod uses;
mod verify;
mod write;

use std::collections::BTreeMap;
use std::path::PathBuf;

use bumpalo::Bump;
use foldhash::HashSet;

pub use uses::Symbol;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::engine::syntax::index::ByteRange;
use crate::inventory::LoadedInventory;
use crate::value::yaml;
use sources::{InventorySources, SourceDocument};

/// The replacement of one byte range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextEdit {
    pub range: ByteRange,
    pub text: String,
}

/// The edits of one file.
#[derive(Debug)]
pub struct FileEdit {
    /// The path before any move.
    pub path: PathBuf,
    /// The text that the ranges refer to, without a byte order mark.
    pub old_text: String,
    /// Ascending and disjoint.
    pub edits: Vec<TextEdit>,
}

#[derive(Debug)]
pub struct FileMove {
    pub from: PathBuf,
    pub to: PathBuf,
}

/// A verified rename that has not been written.
#[derive(Debug)]
pub struct RenamePlan {
    pub edits: Vec<FileEdit>,
    pub moves: Vec<FileMove>,
}

impl FileEdit {
    pub fn build_new_text(&self) -> String {
        let mut text = String::new();
        let mut copied_length = 0;
        for edit in &self.edits {
            text.extend([&self.old_text[copied_length..edit.range.start], &edit.text]);
            copied_length = edit.range.end;
        }
        text + &self.old_text[copied_length..]
    }
}

/// Returns the edits and moves that rename `symbol`, or the reasons for refusing. Writes nothing.
///
/// `new_name` is a class name, or a complete key path.
pub fn plan_rename(inventory: &LoadedInventory, symbol: &Symbol, new_name: &str) -> Result<RenamePlan> {
    let sources = InventorySources::collect_sources(inventory);
    let mut builder = PlanBuilder::default();
    let replacement = match symbol {
        Symbol::Class(old_name) => {
            class::add_class_edits(&mut builder, inventory, &sources, old_name, new_name)?;
            new_name
        }
        Symbol::Key(old_path) => {
            let new_key = key::parse_new_key(old_path, new_name, &inventory.settings.syntax)?;
            key::add_key_edits(&mut builder, inventory, &sources, old_path, new_key)?;
            new_key
        }
    };
    let PlanBuilder { edits, moves, mut refusals, handled_origins } = builder;
    let plan = RenamePlan { edits: edits.into_values().map(normalize_edits).collect(), moves };
    let differences = verify::find_differences(inventory, &sources, &plan, symbol, replacement);
    if refusals.is_empty() {
        return differences.check_errors().map(|()| plan);
    }
    // After a refusal, a difference on a line that has an edit or a refusal is only its consequence.
    let get_line = |origin: Origin| {
        inventory.workspace.get_source_map().get_position(origin).map(|position| position.to_string())
    };
    let handled_lines: HashSet<_> = handled_origins.into_iter().filter_map(get_line).collect();
    refusals.extend(differences.into_iter().filter(|difference| {
        let line = difference.labels.first().and_then(|label| get_line(label.origin));
        line.is_some_and(|line| !handled_lines.contains(&line))
    }));
    Err(refusals)
}

/// Collects the edits, moves and refusals of one rename.
#[derive(Default)]
struct PlanBuilder {
    /// By real path, because symbolic links can give one file several names.
    edits: BTreeMap<PathBuf, FileEdit>,
    moves: Vec<FileMove>,
    refusals: Diagnostics,
    /// The location of each edit and refusal.
    handled_origins: Vec<Origin>,
}

impl PlanBuilder {
    /// Adds an edit, or a refusal if `document` is read-only.
    fn add_edit(&mut self, document: &SourceDocument, range: ByteRange, text: &str) {
        if let Some(reason) = document.read_only_reason {
            return self.add_refusal(document, range.start, &format!("cannot edit {reason}"));
        }
        self.handled_origins.push(Origin::new(document.file.id, range.start));
        let file_edit = self.edits.entry(document.real_path.clone()).or_insert_with(|| FileEdit {
            path: document.path.clone(),
            old_text: document.file.text.clone(),
            edits: Vec::new(),
        });
        file_edit.edits.push(TextEdit { range, text: text.to_owned() });
    }

    fn add_refusal(&mut self, document: &SourceDocument, offset: usize, message: &str) {
        let origin = Origin::new(document.file.id, offset);
        self.handled_origins.push(origin);
        self.refusals.push(create_refusal(message).with_origin(origin));
    }
}

/// Sorts the edits and keeps the first of those that overlap.
fn normalize_edits(mut file_edit: FileEdit) -> FileEdit {
    file_edit.edits.sort_by_key(|edit| edit.range.start);
    file_edit.edits.dedup_by(|later, earlier| later.range.start < earlier.range.end);
    file_edit
}

fn create_refusal(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new_error(Code::RenameRefused, message)
}

/// Checks that `name` is the same string in every YAML style, in a reference and in a class mapping.
fn validate_new_name(name: &str) -> Result<()> {
    let has_safe_characters =
        name.chars().all(|character| character.is_alphanumeric() || "_-.".contains(character));
    let arena = Bump::new();
    let value = yaml::load_fragment(&arena, name, Origin::BUILT_IN);
    if has_safe_characters && value.is_ok_and(|value| value.as_str() == Some(name)) {
        return Ok(());
    }
    let help =
        "use letters, digits, `_`, `-` and `.`, and no name that YAML reads as a number, boolean or null";
    Err(create_refusal(format!("invalid new name `{name}`")).with_help(help).into())
}
