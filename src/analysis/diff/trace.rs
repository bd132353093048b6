//! Traces the changed values of one node to the edits that caused them.
//!
//! It follows references through the node's two rendered states, so nothing is resolved again.

use bumpalo::Bump;
use foldhash::{HashMap, HashSet};

use super::compare::{Difference, DifferenceKind};
use super::edit::{EditIndex, find_descendant, get_child, iter_children, list_differences};
use super::{PARAMETERS, StateOrigin};
use crate::diagnostic::Origin;
use crate::engine::loader::Entity;
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::visit::PathSegment;
use crate::engine::syntax::{
    self, InterpolationPart, MergeMode, Operand, Reference, ReferenceDefault, ReferenceTarget,
};
use crate::inventory::RenderedNode;
use crate::util::collections::FastIndexSet;
use crate::util::stack::grow_stack_if_needed;
use crate::value::{LocatedValue, Value, python};

/// The origins at which a trace ends: edited values, or else values that the node cannot explain.
pub(super) type Sources = FastIndexSet<StateOrigin>;

/// The node in the old or the new state.
struct NodeState<'t, 'a, 'n> {
    node: &'t RenderedNode<'a, 'n>,
    /// All sections of the node.
    root: Value<'n>,
    to_state_origin: fn(Origin) -> StateOrigin,
    edited_entities: Vec<&'a Entity<'a>>,
    /// The names of the classes that the node has only in this state, by the start of their file.
    exclusive_classes: HashMap<Origin, &'a str>,
}

impl<'a> NodeState<'_, 'a, '_> {
    fn iter_common_class_names(&self) -> impl Iterator<Item = &'a str> {
        let is_common =
            |class: &&&Entity| !self.exclusive_classes.contains_key(&Origin::new(class.origin.file, 0));
        self.node.lineage.classes.iter().filter(is_common).map(|class| class.name.as_str())
    }

    /// Returns the name of the node or class that sets `item`.
    fn find_entity_name(&self, item: Option<LocatedValue>) -> Option<&'a str> {
        let file = item?.origin.file;
        self.node
            .lineage
            .iter_entities()
            .find(|entity| entity.origin.file == file)
            .map(|entity| entity.name.as_str())
    }
}

pub(super) struct ChangeTracer<'t, 'a, 'n> {
    index: &'t EditIndex<'a>,
    arena: &'n Bump,
    syntax: &'t SyntaxSettings,
    /// The old and the new state.
    states: [NodeState<'t, 'a, 'n>; 2],
    /// Whether the classes that the node has in both states merge in another order.
    has_reordered_classes: bool,
    sources_by_path: HashMap<Vec<PathSegment<'n>>, Sources>,
}

impl<'t, 'a: 'n, 'n> ChangeTracer<'t, 'a, 'n> {
    pub fn new(
        index: &'t EditIndex<'a>,
        arena: &'n Bump,
        syntax: &'t SyntaxSettings,
        nodes: [&'t RenderedNode<'a, 'n>; 2],
        roots: [Value<'n>; 2],
    ) -> Self {
        let create_state = |state: usize, to_state_origin| {
            let lineage = &nodes[state].lineage;
            let other_lineage = &nodes[1 - state].lineage;
            let mut exclusive_classes = HashMap::default();
            if !iter_class_names(nodes[0]).eq(iter_class_names(nodes[1])) {
                let other_names: HashSet<_> =
                    other_lineage.classes.iter().map(|class| class.name.as_str()).collect();
                let classes = lineage
                    .classes
                    .iter()
                    .map(|class| (Origin::new(class.origin.file, 0), class.name.as_str()));
                exclusive_classes.extend(classes.filter(|(_, name)| !other_names.contains(name)));
            }
            let edited_entities =
                lineage.iter_entities().filter(|entity| index.edited_entities.contains(&entity.id)).collect();
            NodeState {
                node: nodes[state],
                root: roots[state],
                to_state_origin,
                edited_entities,
                exclusive_classes,
            }
        };
        let states = [create_state(0, StateOrigin::Old as fn(_) -> _), create_state(1, StateOrigin::New)];
        let [old_names, new_names] = states.each_ref().map(NodeState::iter_common_class_names);
        let has_reordered_classes = !old_names.eq(new_names);
        Self { index, arena, syntax, states, has_reordered_classes, sources_by_path: HashMap::default() }
    }

    pub fn trace_difference(&mut self, difference: &Difference<'n>) -> Sources {
        let Difference { path, kind, old, new } = difference;
        let items = [*old, *new];
        let mut sources = Sources::default();
        for (state, item) in items.into_iter().enumerate() {
            match (path[0], item) {
                (PathSegment::Key("classes"), Some(item)) => {
                    self.trace_includes(state, item.value.as_str().unwrap_or_default(), &mut sources);
                }
                (PathSegment::Key("applications"), Some(item)) => {
                    self.trace_application(state, item.value, &mut sources);
                }
                (_, Some(item)) => self.trace_item(state, item, &mut sources),
                (_, None) => {}
            }
        }
        // If another layer now determines the value, the overridden edits would apply without it.
        let edits = [0, 1].map(|state| items[state].and_then(|item| self.find_edit(state, item.origin)));
        let includes_leaf = match kind {
            DifferenceKind::ItemAdded | DifferenceKind::ItemRemoved => false,
            DifferenceKind::Changed => edits[0] != edits[1] || sources.is_empty() || self.has_other_classes(),
            _ => true,
        };
        for state in 0..2 {
            self.trace_edited_layers(state, difference, includes_leaf, &mut sources);
        }
        if self.has_reordered_classes && self.depends_on_merge_order(difference) {
            for state in 0..2 {
                self.trace_merge_order(state, &mut sources);
            }
        }
        if !self.has_edit(&sources) {
            for state in 0..2 {
                self.trace_ancestors(state, path, &mut sources);
            }
        }
        if sources.is_empty() {
            for (state, item) in items.into_iter().enumerate() {
                self.trace_merge_order(state, &mut sources);
                sources.extend(item.map(|item| (self.states[state].to_state_origin)(item.origin)));
            }
        }
        sources
    }

    /// Traces all differences at or below `path`.
    pub fn trace_path(&mut self, path: Vec<PathSegment<'n>>) -> Sources {
        if let Some(sources) = self.sources_by_path.get(&path) {
            return sources.clone();
        }
        // The references of the two states together can form a cycle.
        self.sources_by_path.insert(path.clone(), Sources::default());
        let [old, new] = self.states.each_ref().map(|state| find_descendant(state.root, &path));
        let mut differences = match (old, new) {
            (None, None) => Vec::new(),
            (Some(old), Some(new)) => list_differences(path.clone(), old.value, new.value),
            (None, _) => vec![Difference { path: path.clone(), kind: DifferenceKind::Added, old, new }],
            (_, None) => vec![Difference { path: path.clone(), kind: DifferenceKind::Removed, old, new }],
        };
        let mut sources = Sources::default();
        for difference in &mut differences {
            if difference.kind == DifferenceKind::Changed && difference.path == path {
                (difference.old, difference.new) = (old, new);
            }
            sources.extend(grow_stack_if_needed(|| self.trace_difference(difference)));
        }
        self.sources_by_path.insert(path, sources.clone());
        sources
    }

    /// Returns whether another order of the same classes can produce `difference`.
    fn depends_on_merge_order(&self, difference: &Difference) -> bool {
        let [old_state, new_state] = &self.states;
        match difference.kind {
            DifferenceKind::Added | DifferenceKind::Removed => false,
            DifferenceKind::Changed => {
                old_state.find_entity_name(difference.old) != new_state.find_entity_name(difference.new)
            }
            DifferenceKind::ItemAdded | DifferenceKind::ItemRemoved | DifferenceKind::Reordered => true,
        }
    }

    fn find_edit(&self, state: usize, origin: Origin) -> Option<usize> {
        self.index.edits_by_origin.get(&(self.states[state].to_state_origin)(origin)).copied()
    }

    fn has_edit(&self, sources: &Sources) -> bool {
        sources.iter().any(|source| self.index.edits_by_origin.contains_key(source))
    }

    fn has_other_classes(&self) -> bool {
        self.states.iter().any(|state| !state.exclusive_classes.is_empty())
    }

    fn add_if_edited(&self, state: usize, origin: Origin, sources: &mut Sources) {
        if self.find_edit(state, origin).is_some() {
            sources.insert((self.states[state].to_state_origin)(origin));
        }
    }

    /// Adds the edit of the line at `origin`, and that of the include which gives the node its file.
    fn trace_origin(&mut self, state: usize, origin: Origin, sources: &mut Sources) {
        self.add_if_edited(state, origin, sources);
        if let Some(class) = self.states[state].exclusive_classes.get(&Origin::new(origin.file, 0)).copied() {
            self.trace_includes(state, class, sources);
        }
    }

    fn trace_item(&mut self, state: usize, item: LocatedValue<'n>, sources: &mut Sources) {
        self.trace_origin(state, item.origin, sources);
        self.trace_interpolations(state, item.origin, Some(item.value), &[], sources);
        for child in iter_children(item.value) {
            self.trace_item(state, child, sources);
        }
    }

    /// Traces every include of `class`, and the includes that lead to it.
    fn trace_includes(&mut self, state: usize, class: &str, sources: &mut Sources) {
        let node = self.states[state].node;
        let mut chain = Vec::new();
        for step in &node.lineage.steps {
            chain.truncate(step.depth);
            chain.push(step.origin);
            if step.name == class {
                for &origin in &chain {
                    self.add_if_edited(state, origin, sources);
                    self.trace_interpolations(state, origin, None, &[], sources);
                }
            }
        }
    }

    fn trace_application(&mut self, state: usize, name: Value, sources: &mut Sources) {
        // `~name` in the other state removes the application too.
        for state in [state, 1 - state] {
            let node = self.states[state].node;
            let lists =
                node.lineage.iter_entities().filter_map(|entity| entity.document.get_member("applications"));
            for item in lists.flat_map(Value::as_items) {
                if item.value.as_str().map(|text| text.trim_prefix('~')) == name.as_str() {
                    self.trace_origin(state, item.origin, sources);
                }
            }
        }
    }

    /// Adds the edited includes of the node, if its classes merge in another order.
    fn trace_merge_order(&self, state: usize, sources: &mut Sources) {
        if !iter_class_names(self.states[0].node).eq(iter_class_names(self.states[1].node)) {
            for step in &self.states[state].node.lineage.steps {
                self.add_if_edited(state, step.origin, sources);
            }
        }
    }

    /// Adds the edits that replace an ancestor of the changed key and, with `includes_leaf`, those of the key.
    fn trace_edited_layers(
        &self,
        state: usize,
        difference: &Difference,
        includes_leaf: bool,
        sources: &mut Sources,
    ) {
        for entity in &self.states[state].edited_entities {
            let mut parent = entity.document;
            for (depth, segment) in difference.path.iter().enumerate() {
                let PathSegment::Key(name) = segment else { break };
                let mut entries = parent.as_entries().iter();
                let Some(entry) =
                    entries.find(|entry| MergeMode::split_prefix(entry.key.as_str(), self.syntax).1 == *name)
                else {
                    break;
                };
                let is_leaf = depth + 1 == difference.path.len();
                let is_container = matches!(entry.value, Value::Map(_) | Value::List(_));
                let is_replacement = entry.key.as_str() != *name || !is_container;
                let is_list_change =
                    matches!(difference.kind, DifferenceKind::ItemAdded | DifferenceKind::ItemRemoved);
                if (is_leaf && includes_leaf) || (is_replacement && (!is_leaf || is_list_change)) {
                    self.add_if_edited(state, entry.origin, sources);
                }
                if is_leaf && difference.kind == DifferenceKind::Reordered {
                    for member in entry.value.as_entries() {
                        self.add_if_edited(state, member.origin, sources);
                    }
                }
                parent = entry.value;
            }
        }
    }

    /// Traces the dicts and lists on `path` that are references, or that an added or removed class sets.
    fn trace_ancestors(&mut self, state: usize, path: &[PathSegment<'n>], sources: &mut Sources) {
        let mut parent = self.states[state].root;
        for (depth, segment) in path.iter().enumerate() {
            let Some(ancestor) = get_child(parent, *segment) else { break };
            if matches!(ancestor.value, Value::Map(_) | Value::List(_)) {
                self.trace_interpolations(state, ancestor.origin, None, &path[depth + 1..], sources);
            }
            parent = ancestor.value;
        }
    }

    /// Traces the references of the text at `origin`, whose value is `result`. `suffix` extends their paths.
    fn trace_interpolations(
        &mut self,
        state: usize,
        origin: Origin,
        result: Option<Value<'n>>,
        suffix: &[PathSegment<'n>],
        sources: &mut Sources,
    ) {
        let index = self.index;
        for text in
            index.interpolations.get(&(self.states[state].to_state_origin)(origin)).into_iter().flatten()
        {
            self.trace_parts(state, text.parts, result, suffix, sources);
        }
    }

    fn trace_parts(
        &mut self,
        state: usize,
        parts: &[InterpolationPart<'n>],
        result: Option<Value<'n>>,
        suffix: &[PathSegment<'n>],
        sources: &mut Sources,
    ) {
        for part in parts {
            match part {
                InterpolationPart::Text(_) => {}
                InterpolationPart::Reference(reference) => {
                    if let ReferenceTarget::Computed(inner_parts) = reference.target {
                        self.trace_parts(state, inner_parts, None, &[], sources);
                    }
                    let Some(path) = self.evaluate_path(state, reference) else { continue };
                    let target = find_descendant(self.states[state].root, &path);
                    if let (None, Some(ReferenceDefault::Computed(default))) = (target, reference.default) {
                        self.trace_parts(state, default, result, suffix, sources);
                    }
                    // An export or a generated value has the origin of a reference in another node.
                    if target.zip(result).is_none_or(|(target, result)| may_contain(result, target.value)) {
                        sources.extend(self.trace_path([&path, suffix].concat()));
                    }
                }
                InterpolationPart::Query(query) => {
                    for condition in query.conditions {
                        if let Operand::OwnParameter(keys) = condition.operand {
                            let path = build_parameter_path(keys.iter().map(|key| key.as_str()));
                            sources.extend(self.trace_path(path));
                        }
                    }
                }
            }
        }
    }

    /// Returns the path that `reference` names in `state`, or `None` if a nested reference has no value.
    fn evaluate_path(&self, state: usize, reference: &Reference<'n>) -> Option<Vec<PathSegment<'n>>> {
        let parts = match reference.target {
            ReferenceTarget::Path(keys) => {
                return Some(build_parameter_path(keys.iter().map(|key| key.as_str())));
            }
            ReferenceTarget::Computed(parts) => parts,
        };
        let mut text = String::new();
        for part in parts {
            match part {
                InterpolationPart::Text(literal) => text.push_str(literal),
                InterpolationPart::Reference(inner) => {
                    let item = find_descendant(self.states[state].root, &self.evaluate_path(state, inner)?)?;
                    text.push_str(&python::format_value(item.value));
                }
                InterpolationPart::Query(_) => return None,
            }
        }
        Some(build_parameter_path(syntax::split_path(self.arena.alloc_str(&text), &self.syntax.delimiter)))
    }
}

fn iter_class_names<'a>(node: &RenderedNode<'a, '_>) -> impl Iterator<Item = &'a str> {
    node.lineage.classes.iter().map(|class| class.name.as_str())
}

pub(super) fn build_parameter_path<'n>(keys: impl IntoIterator<Item = &'n str>) -> Vec<PathSegment<'n>> {
    [PARAMETERS].into_iter().chain(keys).map(PathSegment::Key).collect()
}

/// Returns whether `result` can have been built from `target`.
fn may_contain(result: Value, target: Value) -> bool {
    match result {
        Value::Map(_) | Value::List(_) => true,
        _ => python::format_value(result).contains(&*python::format_value(target)),
    }
}
