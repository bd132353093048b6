//! Finds and rewrites the uses of a class name.

use std::path::PathBuf;
use std::sync::Arc;

use bumpalo::Bump;

use super::sources::{DocumentRole, EntityScope, InventorySources, SourceDocument};
use super::uses::{STORAGE_PATH, UseKind, find_words};
use super::{FileMove, PlanBuilder, create_refusal, templates, validate_new_name};
use crate::diagnostic::{NameIndex, Result};
use crate::engine::classes::create_class_not_found_error;
use crate::engine::loader::{Catalog, resolve_class_name};
use crate::engine::settings::{SettingName, SyntaxSettings};
use crate::engine::syntax::index::{ByteRange, FileIndex};
use crate::inventory::LoadedInventory;

/// Returns whether `path`, below `parameters`, is an item of the `classes` of a generated node.
pub fn is_generated_include(path: &[&str]) -> bool {
    matches!(path.strip_prefix(&STORAGE_PATH), Some([_, "classes", _]))
}

/// Returns the uses of the class `name` in `document`.
pub fn find_class_uses(
    document: &SourceDocument,
    name: &str,
    syntax: &SyntaxSettings,
) -> Vec<(ByteRange, UseKind)> {
    let mut ranges = find_absolute_names(document, name, syntax);
    let mut uses = Vec::new();
    if let DocumentRole::Entity(scope) = &document.role {
        if scope.is_class && scope.name == name {
            uses.push((0..0, UseKind::Definition));
        }
        if may_include_class(document, name) {
            let resolver = IncludeResolver { scope, rename: None };
            let includes = FileIndex::new(&document.file.text, syntax).includes.into_iter();
            let includes = includes.filter(|include| resolver.resolve_include(&include.name) == name);
            ranges.extend(includes.map(|include| include.range));
        }
    }
    uses.extend(ranges.into_iter().map(|range| (range, UseKind::Reference)));
    uses
}

/// Adds the moves and edits that rename the class `old_name` to `new_name`.
pub fn add_class_edits(
    builder: &mut PlanBuilder,
    inventory: &LoadedInventory,
    sources: &InventorySources,
    old_name: &str,
    new_name: &str,
) -> Result<()> {
    validate_new_name(new_name)?;
    if new_name.split('.').any(str::is_empty) || new_name.ends_with(".init") {
        let help = "a class name has no empty component, and does not end with `.init`";
        return Err(create_refusal(format!("invalid new name `{new_name}`")).with_help(help).into());
    }
    for catalog in &sources.class_catalogs {
        builder.moves.extend(plan_file_move(inventory, sources, catalog, old_name, new_name)?);
    }
    if builder.moves.is_empty() {
        let defined_names = sources.class_catalogs.iter().flat_map(|catalog| catalog.iter_names());
        return Err(create_class_not_found_error(old_name, Arc::new(NameIndex::new(defined_names))).into());
    }
    let syntax = &inventory.settings.syntax;
    for document in &sources.documents {
        for range in find_absolute_names(document, old_name, syntax) {
            builder.add_edit(document, range, new_name);
        }
        let DocumentRole::Entity(scope) = &document.role else { continue };
        // A relative include can also change its meaning because its file moves, or `new_name` shadows it.
        if scope.name != old_name
            && ![old_name, new_name].iter().any(|name| may_include_class(document, name))
        {
            continue;
        }
        let resolver = IncludeResolver { scope, rename: Some((old_name, new_name)) };
        for include in FileIndex::new(&document.file.text, syntax).includes {
            if let Some(text) = resolver.rewrite_include(&include.name) {
                builder.add_edit(document, include.range, &text);
            }
        }
    }
    Ok(())
}

/// Returns the move of the class file in `catalog`, or `None` if `catalog` has no class `old_name`.
fn plan_file_move(
    inventory: &LoadedInventory,
    sources: &InventorySources,
    catalog: &Catalog,
    old_name: &str,
    new_name: &str,
) -> Result<Option<FileMove>> {
    let format_path = |path: &PathBuf| inventory.workspace.shorten_path(path).display().to_string();
    if let Some(index) = catalog.find_by_name(new_name) {
        let path = format_path(&catalog.get_full_path(index));
        return Err(create_refusal(format!("the class `{new_name}` exists already: {path}")).into());
    }
    let Some(index) = catalog.find_by_name(old_name) else { return Ok(None) };
    let entry = &catalog.get_entries()[index];
    let from = catalog.get_full_path(index);
    let directory = from.ancestors().nth(entry.path.split('/').count()).unwrap_or(&from);
    // `/init`, if present, and the extension.
    let suffix = &entry.path[old_name.len()..];
    let to = directory.join(new_name.replace('.', "/") + suffix);

    let file_system = inventory.workspace.get_file_system();
    let find_real_path =
        |path: &PathBuf| path.ancestors().find_map(|path| file_system.canonicalize_path(path).ok());
    let real_path = find_real_path(&from).unwrap_or_default();
    let path_count = sources.documents.iter().filter(|document| document.real_path == real_path).count();
    let reason = if ![&from, &to]
        .into_iter()
        .all(|path| find_real_path(path).is_some_and(|path| sources.is_writable(&path)))
    {
        "one of them is outside the inventory's directory"
    } else if path_count > 1
        || from.parent().is_some_and(|parent| {
            let entries = file_system.list_directory(parent).unwrap_or_default();
            entries.iter().any(|entry| entry.is_symlink && Some(&*entry.name) == from.file_name())
        })
    {
        "the file is a symbolic link, or a link gives it a second name"
    } else if file_system.canonicalize_path(&to).is_ok() {
        "the destination exists"
    } else {
        return Ok(Some(FileMove { from, to }));
    };
    Err(create_refusal(format!("cannot move {} to {}: {reason}", format_path(&from), format_path(&to)))
        .into())
}

/// Every include of `name`, absolute or relative, contains its last component.
fn may_include_class(document: &SourceDocument, name: &str) -> bool {
    document.file.text.contains(name.rsplit('.').next().unwrap_or(name))
}

/// Returns the ranges that hold the class `name`, apart from the includes of a YAML node or class.
fn find_absolute_names(document: &SourceDocument, name: &str, syntax: &SyntaxSettings) -> Vec<ByteRange> {
    let text = &document.file.text;
    if !text.contains(name) {
        return Vec::new();
    }
    match document.role {
        DocumentRole::Template => return templates::find_class_lookups(text, name),
        DocumentRole::ModelTemplate => return find_list_items(text, name),
        _ => {}
    }
    let index = FileIndex::new(text, syntax);
    if !index.is_complete {
        return find_list_items(text, name);
    }
    let mut ranges = Vec::new();
    for (entry_index, entry) in index.entries.iter().enumerate() {
        let Some(scalar) = entry.scalar.as_ref().filter(|scalar| scalar.text.contains(name)) else {
            continue;
        };
        let path = index.get_key_path(entry_index);
        let is_class_name = match (&document.role, path.as_slice()) {
            (DocumentRole::Entity(_), ["parameters", path @ ..]) => is_generated_include(path),
            (DocumentRole::NetworkMap, [.., "classes"]) => true,
            (DocumentRole::NetworkMap, [.., "classes", _]) => entry.key_range.is_none(),
            (DocumentRole::Settings, [setting, ..]) if *setting == SettingName::ClassMappings.as_str() => {
                let pattern_length = scalar.text.find(char::is_whitespace).unwrap_or(scalar.text.len());
                let words = find_words(&scalar.text, name).filter(|range| range.start > pattern_length);
                ranges.extend(words.map(|range| scalar.get_source_range(range)));
                false
            }
            _ => false,
        };
        if is_class_name && scalar.text == name {
            ranges.push(scalar.get_source_range(0..name.len()));
        }
    }
    ranges
}

/// Returns the ranges where `name` may be a list item of `text`, which cannot be parsed as YAML.
fn find_list_items(text: &str, name: &str) -> Vec<ByteRange> {
    let is_list_item =
        |range: &ByteRange| text[..range.start].trim_end_matches([' ', '"', '\'']).ends_with(['-', '[', ',']);
    find_words(text, name).filter(is_list_item).collect()
}

/// Resolves the includes of one file as the engine does.
struct IncludeResolver<'s, 'a> {
    scope: &'s EntityScope<'a>,
    /// The old and the new name, to resolve as after that rename.
    rename: Option<(&'s str, &'s str)>,
}

impl<'s> IncludeResolver<'s, '_> {
    fn apply_rename(&self, name: &'s str) -> &'s str {
        match self.rename {
            Some((old_name, new_name)) if name == old_name => new_name,
            _ => name,
        }
    }

    fn has_class(&self, name: &str) -> bool {
        match self.rename {
            Some((old_name, new_name)) if name == old_name || name == new_name => name == new_name,
            _ => self.scope.classes.as_ref().is_some_and(|classes| classes.find_by_name(name).is_some()),
        }
    }

    /// Returns the absolute form of `written_name`.
    fn resolve_include(&self, written_name: &str) -> String {
        let arena = Bump::new();
        let base_name =
            if self.scope.is_class { self.apply_rename(self.scope.name) } else { self.scope.name };
        let name = resolve_class_name(&arena, base_name, written_name);
        if self.scope.is_init && !self.has_class(name) {
            let inner_name = resolve_class_name(&arena, &format!("{base_name}.init"), written_name);
            if self.has_class(inner_name) || name.ends_with(".*") {
                return inner_name.to_owned();
            }
        }
        name.to_owned()
    }

    /// Returns the text that names the same class after the rename, or `None` if `written_name` does.
    /// A relative name stays relative if its leading dots still lead to the class.
    fn rewrite_include(&self, written_name: &str) -> Option<String> {
        let old_target = IncludeResolver { scope: self.scope, rename: None }.resolve_include(written_name);
        let target = match self.rename {
            Some((old_name, new_name)) if old_target == old_name => new_name,
            _ => &old_target,
        };
        if self.resolve_include(written_name) == target {
            return None;
        }
        let dots = &written_name[..written_name.len() - written_name.trim_start_matches('.').len()];
        let suffix_offsets = [0].into_iter().chain(target.match_indices('.').map(|(offset, _)| offset + 1));
        let candidates = suffix_offsets.map(|offset| format!("{dots}{}", &target[offset..]));
        // In an `init.yml` two forms are valid, and reclass accepts only the longer one.
        let count_dots = |name: &str| name.matches('.').count();
        let closest_name = candidates
            .filter(|name| self.resolve_include(name) == target)
            .min_by_key(|name| count_dots(name).abs_diff(count_dots(written_name)));
        Some(closest_name.unwrap_or_else(|| target.to_owned()))
    }
}
