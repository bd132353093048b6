//! Renders every node before and after a rename, and reports each difference apart from the name.

use std::borrow::Cow;
use std::sync::Arc;

use bumpalo::Bump;
use foldhash::HashMap;

use super::overlay::RenamedFileSystem;
use super::sources::InventorySources;
use super::uses::STORAGE_PATH;
use super::{RenamePlan, Symbol, class, create_refusal, key};
use crate::diagnostic::{Diagnostic, Diagnostics, Origin, Result, Severity, SourceFile};
use crate::engine::node_files::NodeFile;
use crate::engine::settings::Settings;
use crate::inventory::{LoadedInventory, NodeId, RenderedNode};
use crate::network::manager::AllocationMode;
use crate::value::workspace::Workspace;
use crate::value::{Value, python};

const DIFFERENCE_HELP: &str =
    "the name may be computed, matched by a wildcard, or copied by an alias or a reference to its parent";

/// Returns a refusal for each effect of `plan` other than that `symbol` is named `new_name`. For a key,
/// `new_name` is its last segment.
pub fn find_differences(
    inventory: &LoadedInventory,
    sources: &InventorySources,
    plan: &RenamePlan,
    symbol: &Symbol,
    new_name: &str,
) -> Diagnostics {
    let file_system = match RenamedFileSystem::new(inventory.workspace.get_file_system(), plan) {
        Ok(file_system) => file_system,
        Err(errors) => return errors,
    };
    let new_workspace = Workspace::new(Arc::new(file_system));
    let mut old_files: HashMap<_, _> =
        sources.documents.iter().map(|document| (document.file.path.clone(), &*document.file)).collect();
    for file_move in &plan.moves {
        let [from, to] =
            [&file_move.from, &file_move.to].map(|path| new_workspace.shorten_path(path).to_string_lossy());
        if let Some(&file) = old_files.get(&*from) {
            old_files.insert(to.into_owned(), file);
        }
    }
    let verifier =
        Verifier { settings: inventory.settings, new_workspace: &new_workspace, old_files, symbol, new_name };
    verifier.compare_inventories(inventory).unwrap_or_else(|errors| verifier.convert_new_errors(errors))
}

/// Compares the inventory with its renamed form. Every refusal has its origin in the old inventory.
struct Verifier<'v> {
    settings: &'v Settings,
    new_workspace: &'v Workspace,
    /// By the display path in the new workspace.
    old_files: HashMap<String, &'v SourceFile>,
    symbol: &'v Symbol,
    new_name: &'v str,
}

/// Everything that is compared for one node.
type NodeOutput<'a, 'n> = (RenderedNode<'a, 'n>, Vec<NodeFile>);

fn render_output<'a: 'n, 'n>(
    inventory: &'n LoadedInventory<'a>,
    arena: &'n Bump,
    node: NodeId,
) -> Result<NodeOutput<'a, 'n>> {
    let node = inventory.render_node(arena, node)?;
    let files = inventory.render_node_files(arena, &node).map_err(|errors| errors.with_node(node.name))?;
    Ok((node, files))
}

impl Verifier<'_> {
    /// Returns the refusals. Fails with the errors of the renamed inventory if it cannot be opened.
    fn compare_inventories(&self, old_inventory: &LoadedInventory) -> Result<Diagnostics> {
        let mut settings = self.settings.clone();
        if !settings.class_mappings.is_empty() {
            settings.class_mappings =
                Settings::load_from_root(self.new_workspace, &settings.root)?.class_mappings;
        }
        let new_inventory = LoadedInventory::open(self.new_workspace, &settings, AllocationMode::Preview)?;
        if !old_inventory.loader.nodes.iter_names().eq(new_inventory.loader.nodes.iter_names()) {
            return Ok(create_refusal("the rename would change which nodes are generated").into());
        }
        let nodes = old_inventory.list_nodes();
        let results = settings.jobs.map_items_with_state(&nodes, Bump::new, |arena, &node| {
            arena.reset();
            // A node that fails cannot be verified, so its errors are refusals.
            let old_output = render_output(old_inventory, arena, node)?;
            let refusals = match render_output(&new_inventory, arena, node) {
                Ok(new_output) => self.compare_outputs(arena, &old_output, &new_output),
                Err(errors) => self.convert_new_errors(errors),
            };
            refusals.with_node(old_output.0.name).check_errors()
        });
        let mut refusals: Diagnostics = results.into_iter().filter_map(Result::err).flatten().collect();
        if refusals.is_empty() {
            refusals.extend(old_inventory.get_address_manager().collect_address_errors());
        }
        if refusals.is_empty() {
            refusals = self.convert_new_errors(new_inventory.get_address_manager().collect_address_errors());
        }
        Ok(refusals)
    }

    fn convert_new_errors(&self, errors: impl IntoIterator<Item = Diagnostic>) -> Diagnostics {
        let errors = errors.into_iter().filter(|error| error.severity == Severity::Error);
        errors.map(|error| self.convert_new_diagnostic(&error)).collect()
    }

    fn convert_new_diagnostic(&self, diagnostic: &Diagnostic) -> Diagnostic {
        let origin =
            diagnostic.labels.first().map_or(Origin::BUILT_IN, |label| self.find_old_origin(label.origin));
        let refusal = create_refusal(format!("after the rename: {}", diagnostic.message));
        refusal.with_origin(origin).with_help(DIFFERENCE_HELP)
    }

    /// Returns the old line of `new_origin`. No edit changes the number of lines.
    fn find_old_origin(&self, new_origin: Origin) -> Origin {
        let position = self.new_workspace.get_source_map().get_position(new_origin);
        let old_origin = position.and_then(|position| {
            let file = self.old_files.get(&position.file.path)?;
            let line_start = file.get_line_origin(position.line).get_offset();
            let indentation = position.get_source_line().bytes().take_while(|byte| *byte == b' ').count();
            Some(Origin::new(file.id, line_start + indentation))
        });
        match old_origin {
            Some(origin) if new_origin.is_secret() => origin.mark_secret(),
            _ => old_origin.unwrap_or(Origin::BUILT_IN),
        }
    }

    fn compare_outputs(
        &self,
        arena: &Bump,
        (old, old_files): &NodeOutput,
        (new, new_files): &NodeOutput,
    ) -> Diagnostics {
        let mut differences = Vec::new();
        if let Some(origin) = self.find_include_difference(old, new) {
            differences.push(("the classes or their order".to_owned(), origin));
        } else {
            let origin = old.lineage.node.origin;
            let sections = [
                ("parameters", old.unfiltered_parameters, new.unfiltered_parameters),
                ("exports", old.exports, new.exports),
            ];
            for (section, old_value, new_value) in sections {
                self.compare_values(
                    arena,
                    &mut vec![section],
                    old_value,
                    new_value,
                    origin,
                    &mut differences,
                );
            }
            if old.applications != new.applications || old.environment != new.environment {
                differences.push(("the applications or the environment".to_owned(), origin));
            }
        }
        if differences.is_empty() {
            differences.extend(self.find_file_difference(old_files, new_files));
        }
        let create_difference = |(subject, origin): (String, Origin)| {
            create_refusal(format!("the rename would change {subject}"))
                .with_origin(origin)
                .with_help(DIFFERENCE_HELP)
        };
        let mut refusals: Diagnostics = differences.into_iter().map(create_difference).collect();
        if refusals.is_empty() && new.warnings.len() > old.warnings.len() {
            let is_new =
                |warning: &&Diagnostic| old.warnings.iter().all(|old| old.message != warning.message);
            refusals.extend(
                new.warnings.iter().filter(is_new).map(|warning| self.convert_new_diagnostic(warning)),
            );
        }
        refusals
    }

    /// Returns the origin of the first include whose effect differs.
    fn find_include_difference(&self, old: &RenderedNode, new: &RenderedNode) -> Option<Origin> {
        let (old_steps, new_steps) = (&old.lineage.steps, &new.lineage.steps);
        let equal_count = std::iter::zip(old_steps, new_steps)
            .take_while(|(old, new)| self.rename_class(old.name) == new.name && old.outcome == new.outcome)
            .count();
        match (old_steps.get(equal_count), new_steps.get(equal_count)) {
            (_, Some(new_step)) if new_step.name == self.new_name => {
                Some(self.find_old_origin(new_step.origin))
            }
            (Some(old_step), _) => Some(old_step.origin),
            (None, new_step) => new_step.map(|step| self.find_old_origin(step.origin)),
        }
    }

    fn find_file_difference(
        &self,
        old_files: &[NodeFile],
        new_files: &[NodeFile],
    ) -> Option<(String, Origin)> {
        let equal_count = std::iter::zip(old_files, new_files)
            .take_while(|(old, new)| {
                old.path == new.path && old.mode == new.mode && old.content == new.content
            })
            .count();
        let origin = match old_files.get(equal_count) {
            Some(file) => file.origin,
            None => self.find_old_origin(new_files.get(equal_count)?.origin),
        };
        Some(("a node file".to_owned(), origin))
    }

    fn rename_class<'n>(&'n self, name: &'n str) -> &'n str {
        if matches!(self.symbol, Symbol::Class(old_name) if old_name == name) { self.new_name } else { name }
    }

    /// Adds the differences between `old` and `new`, the values at `path`, which starts with the section.
    fn compare_values<'n>(
        &self,
        arena: &'n Bump,
        path: &mut Vec<&'n str>,
        old: Value<'n>,
        new: Value,
        mut origin: Origin,
        differences: &mut Vec<(String, Origin)>,
    ) {
        let mut is_equal = old.get_type_name() == new.get_type_name();
        match (old, new) {
            (Value::Map(old), Value::Map(new)) => {
                is_equal = old.entries.len() == new.entries.len();
                for (old_entry, new_entry) in std::iter::zip(old.entries, new.entries) {
                    path.push(old_entry.key.as_str());
                    let has_expected_key = new_entry.key.as_str() == self.get_expected_key(path);
                    if has_expected_key {
                        self.compare_values(
                            arena,
                            path,
                            old_entry.value,
                            new_entry.value,
                            old_entry.origin,
                            differences,
                        );
                    }
                    path.pop();
                    if !has_expected_key {
                        (is_equal, origin) = (false, old_entry.origin);
                        break;
                    }
                }
            }
            (Value::List(old), Value::List(new)) => {
                is_equal = old.items.len() == new.items.len();
                for (index, (old_item, new_item)) in std::iter::zip(old.items, new.items).enumerate() {
                    path.push(bumpalo::format!(in arena, "{}", index).into_bump_str());
                    self.compare_values(
                        arena,
                        path,
                        old_item.value,
                        new_item.value,
                        old_item.origin,
                        differences,
                    );
                    path.pop();
                }
            }
            (Value::String(old), Value::String(new)) => is_equal = self.is_expected_text(path, old, new),
            _ => is_equal &= python::format_value(old) == python::format_value(new),
        }
        if !is_equal {
            let segments = if path.len() > 1 && path[0] == "parameters" { &path[1..] } else { &path[..] };
            differences.push((format!("`{}`", segments.join(&self.settings.syntax.delimiter)), origin));
        }
    }

    fn get_expected_key<'n>(&'n self, path: &[&'n str]) -> &'n str {
        match (self.symbol, path) {
            (Symbol::Key(key_path), ["parameters", path @ ..]) if key::is_key_definition(path, key_path) => {
                self.new_name
            }
            _ => path.last().copied().unwrap_or_default(),
        }
    }

    /// Only the entries of generated nodes have text that contains the name.
    fn is_expected_text(&self, path: &[&str], old: &str, new: &str) -> bool {
        let Some(path) = path.strip_prefix(&["parameters"]).filter(|path| path.starts_with(&STORAGE_PATH))
        else {
            return old == new;
        };
        let mut expected = Cow::from(old);
        match self.symbol {
            Symbol::Class(_) if class::is_generated_include(path) => expected = self.rename_class(old).into(),
            Symbol::Class(_) => {}
            Symbol::Key(key_path) => {
                let is_repeated_value = matches!(path, [.., "repeat", "params", _, "value"]);
                if is_repeated_value && key_path.last().is_some_and(|key| key == old) && new == self.new_name
                {
                    return true;
                }
                for range in
                    key::find_deferred_references(old, key_path, &self.settings.syntax).into_iter().rev()
                {
                    expected.to_mut().replace_range(range, self.new_name);
                }
            }
        }
        expected == new
    }
}
