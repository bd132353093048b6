//! Groups changes by the edits that caused them.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::change::Change;
use super::edit::{Edit, EditIndex, EditTarget};
use super::inference::WordIndex;
use super::position::OccurrencesByChange;
use super::{ADDRESSES, FILES, PARAMETERS, StateOrigin};
use crate::secrets::MASK;
use crate::util::collections::FastIndexMap;
use crate::value::{Value, reserved_keys};

/// An edit, with the changes that it reaches.
pub(super) struct Cause<'a> {
    /// An index into the edits. `None` collects the changes whose edit is undetermined.
    pub edit_index: Option<usize>,
    /// The sorted names of the nodes that have each change because of this edit.
    pub changes: Vec<(&'a Change<'a>, Vec<&'a str>)>,
    pub nodes: Vec<&'a str>,
    pub key_count: usize,
}

/// Some nodes that have one change for the same reason.
struct Attribution<'o, 'a> {
    change: &'a Change<'a>,
    nodes: &'o [&'a str],
    edit_indexes: BTreeSet<usize>,
}

/// Returns the causes, with the one that reaches the most nodes first.
pub(super) fn group_by_cause<'a>(
    index: &mut EditIndex<'a>,
    changes: &OccurrencesByChange<'a>,
) -> Vec<Cause<'a>> {
    let mut attributions = trace_attributions(index, changes);
    infer_attributions(&index.edits, &mut attributions);
    let mut changes_by_edit = BTreeMap::<Option<usize>, FastIndexMap<&Change, Vec<&str>>>::new();
    for Attribution { change, nodes, edit_indexes } in attributions {
        let undetermined = edit_indexes.is_empty().then_some(None);
        for edit_index in edit_indexes.into_iter().map(Some).chain(undetermined) {
            changes_by_edit.entry(edit_index).or_default().entry(change).or_default().extend(nodes);
        }
    }
    let mut causes: Vec<_> =
        changes_by_edit.into_iter().map(|(edit_index, changes)| Cause::new(edit_index, changes)).collect();
    for cause in &causes {
        if let Some(edit_index) = cause.edit_index {
            mask_secret_input(&mut index.edits[edit_index], cause);
        }
    }
    causes.sort_by_key(|cause| (cause.edit_index.is_none(), std::cmp::Reverse(cause.nodes.len())));
    causes
}

impl<'a> Cause<'a> {
    fn new(edit_index: Option<usize>, changes: FastIndexMap<&'a Change<'a>, Vec<&'a str>>) -> Self {
        let mut changes: Vec<_> = changes.into_iter().collect();
        let mut all_nodes = HashSet::default();
        for (_, nodes) in &mut changes {
            nodes.sort_unstable();
            all_nodes.extend(nodes.iter().copied());
        }
        let mut nodes = Vec::from_iter(all_nodes);
        nodes.sort_unstable();
        // Files come first and keys such as `_param` last, because a reviewer wants the effect on machines.
        changes.sort_by_key(|(change, nodes)| {
            let identity = &change.identity;
            (identity.section != FILES, identity.key.starts_with('_'), std::cmp::Reverse(nodes.len()))
        });
        let keys: HashSet<_> =
            changes.iter().map(|(change, _)| (&change.identity.section, &change.identity.key)).collect();
        Self { edit_index, key_count: keys.len(), changes, nodes }
    }
}

/// A template can copy any value of its inputs into a secret, which the input file does not show.
fn mask_secret_input(edit: &mut Edit, cause: &Cause) {
    let is_masked = |change: &Change| {
        change.identity.section != FILES && change.identity.lines.iter().any(|line| line.contains(MASK))
    };
    // A value that a change shows in clear text is public, even if it is also part of a secret.
    let is_shown = |value: Value| {
        let mut lines = cause.changes.iter().flat_map(|(change, _)| &change.identity.lines);
        value.as_str().is_some_and(|text| lines.any(|line| line.contains(text)))
    };
    if edit.target == EditTarget::Input
        && cause.changes.iter().any(|(change, _)| is_masked(change))
        && ![edit.old, edit.new].into_iter().flatten().all(is_shown)
    {
        edit.old = edit.old.and(Some(Value::String(MASK)));
        edit.new = edit.new.and(Some(Value::String(MASK)));
    }
}

/// Converts the traced origins of each change to edits.
fn trace_attributions<'o, 'a>(
    index: &EditIndex<'a>,
    changes: &'o OccurrencesByChange<'a>,
) -> Vec<Attribution<'o, 'a>> {
    let expansion_causes = infer_expansion_causes(&index.edits);
    let list_edits = |sources: &[StateOrigin]| {
        let mut edit_indexes = BTreeSet::new();
        for edit_index in sources.iter().filter_map(|source| index.edits_by_origin.get(source)) {
            match expansion_causes.get(edit_index) {
                Some(input_indexes) => edit_indexes.extend(input_indexes),
                None => _ = edit_indexes.insert(*edit_index),
            }
        }
        edit_indexes
    };
    let mut attributions = Vec::new();
    for (change, occurrences) in changes {
        for (sources, nodes) in &occurrences.nodes_by_sources {
            attributions.push(Attribution { change, nodes, edit_indexes: list_edits(sources) });
        }
    }
    attributions
}

fn is_input(edit: &Edit) -> bool {
    matches!(edit.target, EditTarget::Input | EditTarget::File)
}

fn list_matching_edits(edits: &[Edit], is_match: impl Fn(&Edit) -> bool) -> BTreeSet<usize> {
    (0..edits.len()).filter(|&edit_index| is_match(&edits[edit_index])).collect()
}

fn build_word_index(edits: &[Edit], edit_indexes: &BTreeSet<usize>) -> WordIndex {
    let mut word_index = WordIndex::default();
    for &edit_index in edit_indexes {
        word_index.add_words(&edits[edit_index].changed_words, &[edit_index].into());
    }
    word_index
}

/// Returns the edits of template inputs that cause each [`EditTarget::Expansion`].
fn infer_expansion_causes(edits: &[Edit]) -> HashMap<usize, BTreeSet<usize>> {
    let input_indexes = list_matching_edits(edits, is_input);
    let word_index = build_word_index(edits, &input_indexes);
    let infer_causes = |edit_index: usize| {
        let matches = word_index.find_edits(&edits[edit_index].changed_words);
        let causes = match (matches.is_empty(), input_indexes.len()) {
            (false, _) => matches,
            (true, 1) => input_indexes.clone(),
            // The line of the template is the most specific known cause.
            (true, _) => [edit_index].into(),
        };
        (edit_index, causes)
    };
    list_matching_edits(edits, |edit| edit.target == EditTarget::Expansion)
        .into_iter()
        .map(infer_causes)
        .collect()
}

/// Completes the attributions of files, and of the changes that were traced to no edit.
fn infer_attributions(edits: &[Edit], attributions: &mut [Attribution]) {
    let needs_inference = |attribution: &Attribution| {
        attribution.edit_indexes.is_empty() || attribution.change.identity.section == FILES
    };
    if !attributions.iter().any(needs_inference) {
        return;
    }
    let all_indexes = list_matching_edits(edits, |edit| edit.target != EditTarget::Expansion);
    let input_indexes = list_matching_edits(edits, is_input);
    let file_indexes = list_matching_edits(edits, |edit| edit.target == EditTarget::File);
    let mut word_index = build_word_index(edits, &all_indexes);
    let mut edits_by_node = HashMap::<&str, BTreeSet<usize>>::default();
    for attribution in attributions.iter().filter(|attribution| !needs_inference(attribution)) {
        word_index.add_words(&attribution.change.collect_changed_words(), &attribution.edit_indexes);
        for node in attribution.nodes {
            edits_by_node.entry(node).or_default().extend(&attribution.edit_indexes);
        }
    }
    let mut inferred_words = WordIndex::default();
    for attribution in attributions.iter_mut().filter(|attribution| needs_inference(attribution)) {
        let Attribution { change, nodes, edit_indexes } = attribution;
        edit_indexes.extend(file_indexes.iter().filter(|&&index| is_template_of(&edits[index], change)));
        edit_indexes.extend(word_index.find_edits(&change.collect_changed_words()));
        if edit_indexes.is_empty() {
            // Without a matching word, only a single candidate is a cause.
            let node_indexes = nodes.first().and_then(|node| edits_by_node.get(node));
            let candidates = match change.identity.section.as_str() {
                _ if all_indexes.len() == 1 => Some(&all_indexes),
                FILES if input_indexes.is_empty() => node_indexes,
                _ if is_address_change(change) => Some(&input_indexes),
                _ => None,
            };
            edit_indexes.extend(candidates.filter(|indexes| indexes.len() == 1).into_iter().flatten());
        }
        if change.identity.section != FILES {
            inferred_words.add_words(&change.collect_changed_words(), edit_indexes);
        }
    }
    // An inferred value, such as an allocated address, is copied by references and templates.
    for attribution in attributions.iter_mut().filter(|attribution| needs_inference(attribution)) {
        attribution
            .edit_indexes
            .extend(inferred_words.find_edits(&attribution.change.collect_changed_words()));
    }
}

fn is_template_of(edit: &Edit, change: &Change) -> bool {
    let paths = edit.position.as_ref().zip(change.template.as_ref());
    paths.is_some_and(|(position, name)| std::path::Path::new(&position.file.path).ends_with(name))
}

fn is_address_change(change: &Change) -> bool {
    let identity = &change.identity;
    identity.section == ADDRESSES
        || (identity.section == PARAMETERS && identity.key.starts_with(reserved_keys::NET))
}
