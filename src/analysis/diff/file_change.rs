//! Compares the files of one node. Nodes that share a changed file share its patch and its masking.

use std::cell::LazyCell;

use bumpalo::Bump;
use foldhash::HashMap;
use indexmap::IndexSet;

use super::change::{Change, ChangeCache, ChangeIdentity, NodeChange};
use super::compare::DifferenceKind;
use super::differ::{Differ, InventoryState, NodeOutput};
use super::edit::{find_descendant, list_differences};
use super::myers::format_patch;
use super::trace::{ChangeTracer, build_parameter_path};
use super::{FILES, StateOrigin};
use crate::diagnostic::Origin;
use crate::engine::node_files::NodeFile;
use crate::engine::syntax::visit::{PathSegment, format_path};
use crate::secrets::MASK;
use crate::value::{LocatedValue, reserved_keys};

/// A change of a file, with everything that determines it.
pub(super) struct ComparedFile<'a> {
    /// The mode and the content in the old and the new state.
    versions: [Option<(u32, String)>; 2],
    template: Option<String>,
    /// Equal content may be built from a secret in one node and not in another.
    secret_keys: [Vec<String>; 2],
    change: &'a Change<'a>,
}

impl<'a> Differ<'a> {
    /// Compares the old and the new `outputs`. The content of a file that depends on a secret is masked.
    pub(super) fn collect_file_changes<'n>(
        &self,
        arena: &'n Bump,
        cache: &mut ChangeCache<'a>,
        outputs: [&NodeOutput<'a, '_>; 2],
        mut tracer: Option<&mut ChangeTracer<'_, 'a, 'n>>,
    ) -> Vec<NodeChange<'a>>
    where
        'a: 'n,
    {
        let Some(old_state) = &self.old else { return Vec::new() };
        let states = [old_state, &self.new];
        let [old, new] = outputs;
        let paths: IndexSet<&str> =
            new.files.iter().chain(&old.files).map(|file| file.path.as_str()).collect();
        let files_by_path = outputs.map(|output| {
            output.files.iter().map(|file| (file.path.as_str(), file)).collect::<HashMap<_, _>>()
        });
        let secret_keys =
            LazyCell::new(|| [0, 1].map(|index| list_secret_keys(arena, states[index], outputs[index])));
        let mut changes = Vec::new();
        for path in paths {
            if self.rules.is_ignored_path(&[PathSegment::Key(FILES), PathSegment::Key(path)]) {
                continue;
            }
            let files = files_by_path.each_ref().map(|files| files.get(path).copied());
            let Some((kind, origin)) = classify_file_change(files[0], files[1]) else { continue };
            let template_path = [reserved_keys::FILES, path, "template"].map(PathSegment::Key);
            let template =
                find_descendant(new.node.parameters, &template_path).and_then(|name| name.value.as_str());
            let versions = files.map(|file| file.map(|file| (file.mode, file.content.clone())));
            let compared_file = cache.compared_files.get(path).filter(|compared| {
                compared.versions == versions
                    && compared.template.as_deref() == template
                    && compared.secret_keys == *secret_keys
            });
            let change = compared_file.map(|compared| compared.change).unwrap_or_else(|| {
                let is_secret = (0..2).any(|index| {
                    let state = states[index];
                    let parameters = outputs[index].node.parameters;
                    files[index].is_some_and(|file| {
                        state.get_secrets().is_secret_file(state.inventory, arena, parameters, file)
                    })
                });
                let identity = ChangeIdentity {
                    section: FILES.to_owned(),
                    key: path.to_owned(),
                    kind,
                    lines: format_file_lines(files[0], files[1], is_secret),
                    duplicate_index: 0,
                };
                let change = cache.intern_change(
                    self.new.inventory.workspace.get_arena(),
                    identity,
                    [None, None],
                    template,
                );
                let template = template.map(str::to_owned);
                let compared_file =
                    ComparedFile { versions, template, secret_keys: (*secret_keys).clone(), change };
                cache.compared_files.insert(path.to_owned(), compared_file);
                change
            });
            let sources = tracer.as_mut().map_or_default(|tracer| {
                Vec::from_iter(
                    tracer.trace_path(build_parameter_path([reserved_keys::FILES, &*arena.alloc_str(path)])),
                )
            });
            changes.push(NodeChange { change, origin, sources });
        }
        changes
    }
}

/// Returns the key paths of the secret parameters of a node.
fn list_secret_keys(arena: &Bump, state: &InventoryState, output: &NodeOutput) -> Vec<String> {
    let parameters = LocatedValue { value: output.node.parameters, origin: Origin::BUILT_IN };
    let masked_parameters = state.get_secrets().mask_below(arena, parameters, false);
    let differences = list_differences(Vec::new(), parameters.value, masked_parameters);
    differences
        .iter()
        .map(|difference| format_path(&difference.path, &state.inventory.settings.syntax))
        .collect()
}

/// Returns `None` if the mode and the content are unchanged.
fn classify_file_change(
    old: Option<&NodeFile>,
    new: Option<&NodeFile>,
) -> Option<(DifferenceKind, StateOrigin)> {
    match (old, new) {
        (Some(old), Some(new)) if old.mode == new.mode && old.content == new.content => None,
        (Some(_), Some(new)) => Some((DifferenceKind::Changed, StateOrigin::New(new.origin))),
        (Some(old), None) => Some((DifferenceKind::Removed, StateOrigin::Old(old.origin))),
        (None, Some(new)) => Some((DifferenceKind::Added, StateOrigin::New(new.origin))),
        (None, None) => None,
    }
}

fn format_file_lines(old: Option<&NodeFile>, new: Option<&NodeFile>, is_secret: bool) -> Vec<String> {
    let mut lines = Vec::new();
    let signed_files = [('-', old), ('+', new)].into_iter().filter_map(|(sign, file)| Some((sign, file?)));
    if old.map(|file| file.mode) != new.map(|file| file.mode) {
        lines.extend(signed_files.clone().map(|(sign, file)| format!("{sign} (mode {:04o})", file.mode)));
    }
    let [old_content, new_content] = [old, new].map(|file| file.map_or("", |file| &file.content));
    if old_content == new_content {
        return lines;
    }
    if is_secret {
        lines.extend(signed_files.map(|(sign, _)| format!("{sign} {MASK}")));
    } else {
        lines.extend(format_patch(old_content, new_content));
    }
    lines
}
