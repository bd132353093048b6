//! Finds the edits between the input files of two states. They are the possible causes of changes.

use std::path::Path;
use std::sync::Arc;

use bumpalo::Bump;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::compare::{ComparisonRules, Difference, DifferenceKind};
use super::differ::{Differ, InventoryState};
use super::inference::{Words, collect_changed_words};
use super::{PARAMETERS, StateOrigin};
use crate::analysis::format::format_block;
use crate::diagnostic::{Origin, Position, SourceFile};
use crate::engine::loader::{Entity, EntityId};
use crate::engine::syntax::visit::{PathSegment, format_path, visit_assignments};
use crate::engine::syntax::{Expr, Interpolation};
use crate::value::{LocatedValue, Value, yaml};

const TEMPLATE_SUFFIX: &str = ".j2";

/// What an edit modifies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EditTarget {
    /// A value in a node or class file.
    Value,
    /// An item of `classes`.
    Class,
    /// A value that an unedited line of a `.yml.j2` file expands to. Its cause is another edit.
    Expansion,
    /// A whole node.
    Node,
    /// A value in a network map, a lock file, a lab, a `vars` file or the settings.
    Input,
    /// A template, or a file that only one state has.
    File,
}

/// One difference between the input files, with its values masked.
pub(super) struct Edit<'a> {
    pub target: EditTarget,
    pub kind: DifferenceKind,
    /// In the new state, or in the old state for a removal.
    pub position: Option<Position>,
    /// The key path in the file, or the name of the node.
    pub key: String,
    pub old: Option<Value<'a>>,
    pub new: Option<Value<'a>>,
    pub changed_words: Words,
}

/// The edits, and the indexes through which a changed value is traced to them.
#[derive(Default)]
pub(super) struct EditIndex<'a> {
    pub edits: Vec<Edit<'a>>,
    pub edits_by_origin: HashMap<StateOrigin, usize>,
    pub edited_entities: HashSet<EntityId>,
    /// A line of a template can produce several interpolations.
    pub interpolations: HashMap<StateOrigin, Vec<&'a Interpolation<'a>>>,
    /// The paths of the node and class files of both states.
    entity_paths: HashSet<String>,
}

/// Compares `old` and `new` without omitting any difference.
pub(super) fn list_differences<'v>(
    path: Vec<PathSegment<'v>>,
    old: Value<'v>,
    new: Value<'v>,
) -> Vec<Difference<'v>> {
    ComparisonRules::default().compare_values(&mut HashMap::default(), path, old, new)
}

/// Returns the descendant of `root` at `path`.
pub(super) fn find_descendant<'v>(root: Value<'v>, path: &[PathSegment]) -> Option<LocatedValue<'v>> {
    let root = LocatedValue { value: root, origin: Origin::BUILT_IN };
    path.iter().try_fold(root, |parent, segment| get_child(parent.value, *segment))
}

pub(super) fn get_child<'v>(parent: Value<'v>, segment: PathSegment) -> Option<LocatedValue<'v>> {
    match segment {
        PathSegment::Key(key) => parent.get_child(key),
        PathSegment::Item(index) => parent.as_items().get(index).copied(),
    }
}

pub(super) fn iter_children(parent: Value<'_>) -> impl Iterator<Item = LocatedValue<'_>> {
    let entries = parent.as_entries().iter();
    let entries = entries.map(|entry| LocatedValue { value: entry.value, origin: entry.origin });
    entries.chain(parent.as_items().iter().copied())
}

impl<'a> EditIndex<'a> {
    /// Compares the node and class files. The index is empty unless both states are inventories.
    pub fn from_entities(differ: &Differ<'a>) -> Self {
        let mut index = Self::default();
        let Some(old_state) = &differ.old else { return index };
        let mut old_entities = index.index_entities(old_state, StateOrigin::Old);
        for (name, new) in index.index_entities(&differ.new, StateOrigin::New) {
            match old_entities.swap_remove(&name) {
                Some(old) if !name.is_generated => index.compare_entities(differ, old, new),
                None if name.is_node => index.add_node_edit(differ, new, DifferenceKind::Added),
                _ => {}
            }
        }
        for (name, old) in old_entities {
            if name.is_node {
                index.add_node_edit(differ, old, DifferenceKind::Removed);
            }
        }
        index
    }

    /// Records the interpolations and paths of the used files of `state`, and returns those files.
    fn index_entities(
        &mut self,
        state: &InventoryState<'a>,
        to_state_origin: fn(Origin) -> StateOrigin,
    ) -> IndexMap<EntityName<'a>, &'a Entity<'a>> {
        let inventory = state.inventory;
        let mut entities = IndexMap::new();
        for entity in inventory.list_used_entities(&inventory.list_nodes()) {
            let mut add_interpolation =
                |origin, text| self.interpolations.entry(to_state_origin(origin)).or_default().push(text);
            visit_assignments(entity, &inventory.settings.syntax, |assignment| {
                if let Expr::Interpolation(text) = assignment.expr {
                    add_interpolation(assignment.origin, text);
                }
            });
            for include in entity.includes {
                if let Some(text) = include.references {
                    add_interpolation(include.origin, text);
                }
            }
            let position = inventory.workspace.get_source_map().get_position(entity.origin);
            self.entity_paths.extend(position.map(|position| position.file.path.clone()));
            entities.insert(EntityName::from_entity(state, entity), entity);
        }
        entities
    }

    fn compare_entities(&mut self, differ: &Differ<'a>, old: &'a Entity<'a>, new: &'a Entity<'a>) {
        let arena = differ.new.inventory.workspace.get_arena();
        let documents = [old.document, new.document];
        for section in ["classes", "applications", PARAMETERS, "exports", "environment"] {
            let empty_value = match section {
                "classes" | "applications" => Value::new_list(arena, []),
                "environment" => Value::Null,
                _ => Value::from_entries(arena, []),
            };
            let [old_section, new_section] = documents.map(|document| {
                document.get_member(section).filter(|value| *value != Value::Null).unwrap_or(empty_value)
            });
            for difference in list_differences(vec![PathSegment::Key(section)], old_section, new_section) {
                let difference = locate_difference(difference, documents);
                let target = match section {
                    _ if is_unedited_template_line(differ, &difference) => EditTarget::Expansion,
                    "classes" => EditTarget::Class,
                    _ => EditTarget::Value,
                };
                self.add_value_edit(differ, target, &difference, differ.mask_difference(arena, &difference));
                self.edited_entities.extend([old.id, new.id]);
            }
        }
    }

    fn add_node_edit(&mut self, differ: &Differ<'a>, node: &Entity<'a>, kind: DifferenceKind) {
        let to_state_origin = if kind == DifferenceKind::Added { StateOrigin::New } else { StateOrigin::Old };
        let name = node.name.as_str();
        let host_name = name.split('.').next().unwrap_or(name);
        // A generated node has the origins of the class that declares it.
        self.edits_by_origin.entry(to_state_origin(node.origin)).or_insert(self.edits.len());
        self.edits.push(Edit {
            target: EditTarget::Node,
            kind,
            position: differ.get_position(to_state_origin(node.origin)),
            key: name.to_owned(),
            old: None,
            new: None,
            changed_words: collect_changed_words("", &format!("{name} {host_name}")),
        });
    }

    fn add_value_edit(
        &mut self,
        differ: &Differ<'a>,
        target: EditTarget,
        difference: &Difference<'a>,
        masked_values: [Option<Value<'a>>; 2],
    ) {
        let Difference { path, kind, old, new } = difference;
        let old_origin = old.map(|old| StateOrigin::Old(old.origin));
        let Some(origin) = new.map(|new| StateOrigin::New(new.origin)).or(old_origin) else { return };
        // YAML aliases and template loops repeat one edit.
        let edit_index = self.edits_by_origin.get(&origin).copied().unwrap_or(self.edits.len());
        let is_reordered = *kind == DifferenceKind::Reordered;
        for (item, to_state_origin) in [(old, StateOrigin::Old as fn(_) -> _), (new, StateOrigin::New)] {
            let mut pending_items = Vec::from_iter(*item);
            while let Some(item) = pending_items.pop() {
                self.edits_by_origin.entry(to_state_origin(item.origin)).or_insert(edit_index);
                if !is_reordered {
                    pending_items.extend(iter_children(item.value));
                }
            }
        }
        self.edits_by_origin.remove(&StateOrigin::Old(Origin::BUILT_IN));
        self.edits_by_origin.remove(&StateOrigin::New(Origin::BUILT_IN));
        let [old, new] = if is_reordered { [None, None] } else { masked_values };
        let [old_text, new_text] =
            [old, new].map(|value| value.map_or_default(|value| format_block(value.assume_masked())));
        let changed_words = collect_changed_words(&old_text, &new_text);
        if let Some(edit) = self.edits.get_mut(edit_index) {
            edit.changed_words.extend(changed_words);
            return;
        }
        let key = format_path(path, &differ.new.inventory.settings.syntax);
        let position = differ.get_position(origin);
        self.edits.push(Edit { target, kind: *kind, position, key, old, new, changed_words });
    }

    /// Compares all other files. Call it after rendering, which reads them on demand.
    pub fn add_input_edits(&mut self, differ: &Differ<'a>) {
        let Some(old_state) = &differ.old else { return };
        let states = [old_state, &differ.new];
        let mut files_by_path = IndexMap::<String, [Option<Arc<SourceFile>>; 2]>::new();
        for (state_index, state) in states.iter().enumerate() {
            for file in state.inventory.workspace.get_source_map().list_files() {
                files_by_path.entry(file.path.clone()).or_default()[state_index].get_or_insert(file);
            }
        }
        // Threads read files in any order.
        files_by_path.sort_keys();
        for (path, files) in files_by_path {
            let is_entity = self.entity_paths.contains(&path);
            let is_template = path.ends_with(TEMPLATE_SUFFIX);
            if (is_entity && !is_template) || path.ends_with(" (expanded)") {
                continue;
            }
            match files {
                [Some(old), Some(new)] if old.text == new.text => {}
                [Some(old), Some(new)] => {
                    let is_yaml =
                        path.ends_with(".yml") || path.ends_with(".yaml") || path.ends_with(".lock");
                    if !is_yaml || !self.compare_documents(differ, states, [&old, &new]) {
                        self.add_text_edit(differ, &old, &new, is_entity);
                    }
                }
                [old, new] if !is_entity => {
                    let kind = match states.map(|state| has_file(state, &path)) {
                        [false, true] => DifferenceKind::Added,
                        [true, false] => DifferenceKind::Removed,
                        _ => continue,
                    };
                    let position = new.or(old).map(|file| Position { file, line: 1, column: 0 });
                    self.add_file_edit(kind, position, Words::default());
                }
                _ => {}
            }
        }
    }

    /// Adds an edit for each changed value. Returns `false` unless both `files` are valid YAML.
    fn compare_documents(
        &mut self,
        differ: &Differ<'a>,
        states: [&InventoryState<'a>; 2],
        files: [&SourceFile; 2],
    ) -> bool {
        let arena: &'a Bump = differ.new.inventory.workspace.get_arena();
        let [Ok(old), Ok(new)] = files.map(|file| yaml::load_document(arena, file)) else { return false };
        if old.value.as_entries().is_empty() || new.value.as_entries().is_empty() {
            return false;
        }
        for difference in list_differences(Vec::new(), old.value, new.value) {
            let difference = locate_difference(difference, [old.value, new.value]);
            let masked_values =
                [(difference.old, states[0]), (difference.new, states[1])].map(|(item, state)| {
                    let secrets = state.get_secrets();
                    let is_secret = difference.path.iter().any(|key| secrets.is_secret_key(&key.to_string()));
                    item.map(|item| secrets.mask_external_value(arena, item, is_secret))
                });
            self.add_value_edit(differ, EditTarget::Input, &difference, masked_values);
        }
        true
    }

    /// Adds one edit at the first changed line. It has no values, because template text cannot be masked.
    fn add_text_edit(&mut self, differ: &Differ<'a>, old: &SourceFile, new: &SourceFile, is_entity: bool) {
        let equal_line_count =
            old.text.lines().zip(new.text.lines()).take_while(|(old, new)| old == new).count();
        let position = differ.get_position(StateOrigin::New(new.get_line_origin(equal_line_count + 1)));
        // The edited values of a node or class are edits of their own.
        let words = if is_entity { Words::default() } else { collect_changed_words(&old.text, &new.text) };
        self.add_file_edit(DifferenceKind::Changed, position, words);
    }

    fn add_file_edit(&mut self, kind: DifferenceKind, position: Option<Position>, changed_words: Words) {
        let target = EditTarget::File;
        self.edits.push(Edit {
            target,
            kind,
            position,
            key: String::new(),
            old: None,
            new: None,
            changed_words,
        });
    }
}

/// Identifies a node or class across the two states.
#[derive(PartialEq, Eq, Hash)]
struct EntityName<'a> {
    name: &'a str,
    is_node: bool,
    is_generated: bool,
}

impl<'a> EntityName<'a> {
    fn from_entity(state: &InventoryState<'a>, entity: &Entity<'a>) -> Self {
        let inventory = state.inventory;
        let name = entity.name.as_str();
        let is_same_entity =
            |node: &_| inventory.load_node_entity(*node).is_ok_and(|node| node.id == entity.id);
        let node = inventory.find_node(name).filter(is_same_entity);
        let is_generated = inventory.settings.model.generate_from.is_some()
            && node.is_some_and(|node| {
                inventory.loader.nodes.get_entries()[node.to_index()].path.starts_with("_generated/")
            });
        Self { name, is_node: node.is_some(), is_generated }
    }
}

/// Sets the values of a difference whose comparison gave it no origins: a reordered dict or a section.
fn locate_difference<'v>(difference: Difference<'v>, documents: [Value<'v>; 2]) -> Difference<'v> {
    if [difference.old, difference.new].iter().flatten().any(|item| item.origin != Origin::BUILT_IN) {
        return difference;
    }
    let [old, new] = documents.map(|document| find_descendant(document, &difference.path));
    Difference { old, new, ..difference }
}

/// Returns whether `difference` is in the output of a template line that both states have.
fn is_unedited_template_line(differ: &Differ, difference: &Difference) -> bool {
    let old = difference.old.and_then(|old| differ.get_position(StateOrigin::Old(old.origin)));
    let new = difference.new.and_then(|new| differ.get_position(StateOrigin::New(new.origin)));
    let is_in_other_state = |position: &Position, other_state: &InventoryState| {
        read_bytes(other_state, &position.file.path).is_some_and(|bytes| {
            let line = position.get_source_line();
            let count_lines = |text: &str| text.lines().filter(|candidate| *candidate == line).count();
            count_lines(&String::from_utf8_lossy(&bytes)) == count_lines(&position.file.text)
        })
    };
    if !new.as_ref().or(old.as_ref()).is_some_and(|position| position.file.path.ends_with(TEMPLATE_SUFFIX)) {
        return false;
    }
    match (&old, &new, &differ.old) {
        (Some(old), Some(new), _) => old.get_source_line() == new.get_source_line(),
        (Some(old), None, _) => is_in_other_state(old, &differ.new),
        (None, Some(new), Some(old_state)) => is_in_other_state(new, old_state),
        _ => false,
    }
}

fn has_file(state: &InventoryState, path: &str) -> bool {
    read_bytes(state, path).is_some()
}

fn read_bytes(state: &InventoryState, path: &str) -> Option<Vec<u8>> {
    let path = std::path::absolute(Path::new(path)).ok()?;
    state.inventory.workspace.get_file_system().read_file(&path).ok()
}
