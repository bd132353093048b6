//! The JSON that Ansible's `script` inventory plugin reads.
//!
//! Each class and application becomes a group. Strings with Jinja2 syntax are marked as unsafe by default.

use std::io::{self, Write};

use bumpalo::Bump;
use indexmap::IndexMap;
use indexmap::map::Entry;

use super::ansible_groups::DeclaredGroups;
use super::reclass;
use crate::diagnostic::{Code, Diagnostic, DiagnosticReport, Diagnostics, Result};
use crate::engine::syntax::Expr;
use crate::engine::syntax::visit::visit_assignments;
use crate::inventory::document::{self, NodeMemberships};
use crate::inventory::{LoadedInventory, NodeId, RenderedNode};
use crate::value::encode::Encoder;
use crate::value::{DictField, Field, Value};

/// A dict with this key wraps a string that Ansible must not evaluate.
pub const UNSAFE_KEY: &str = "__ansible_unsafe";
const RESERVED_GROUPS: [&str; 3] = ["all", "ungrouped", "_meta"];

/// The settings that only the Ansible adapter reads.
pub struct AnsibleOptions {
    /// Appended to an application's name to form its group name.
    pub applications_postfix: String,
    /// Whether Ansible may evaluate `{{ ... }}` in values.
    pub allows_templates: bool,
    declared_groups: DeclaredGroups,
}

impl AnsibleOptions {
    /// Reads the options from the settings `file`.
    pub fn from_fields(file: &DictField) -> Result<Self> {
        let postfix = file.read_optional("applications_postfix", Field::read_string)?;
        Ok(Self {
            applications_postfix: postfix.unwrap_or("_hosts").to_owned(),
            allows_templates: file.read_optional("ansible_templates", Field::read_bool)?.unwrap_or(false),
            declared_groups: file
                .read_optional("ansible_groups", DeclaredGroups::from_field)?
                .unwrap_or_default(),
        })
    }
}

/// Returns the host variables of `node`.
pub fn build_host_variables<'n>(
    inventory: &LoadedInventory,
    options: &AnsibleOptions,
    arena: &'n Bump,
    node: &RenderedNode<'_, 'n>,
) -> Value<'n> {
    let variables = reclass::build_ansible_host(inventory, arena, node, node.parameters, None);
    if !options.allows_templates {
        return mark_templates_unsafe(arena, variables, &|_| true);
    }
    // Decrypted text is literal, also where a reference has copied it.
    let plaintexts = list_decrypted_templates(inventory, node);
    if plaintexts.is_empty() {
        return variables;
    }
    mark_templates_unsafe(arena, variables, &|text| {
        plaintexts.iter().any(|plaintext| text.contains(plaintext))
    })
}

/// Returns the decrypted strings in the files of `node` that contain Jinja2 syntax.
fn list_decrypted_templates<'a>(inventory: &LoadedInventory, node: &RenderedNode<'a, '_>) -> Vec<&'a str> {
    let mut plaintexts = Vec::new();
    for entity in node.lineage.iter_entities().filter(|entity| entity.is_encrypted) {
        visit_assignments(entity, &inventory.settings.syntax, |assignment| {
            if let Expr::Const(value @ Value::String(text)) = assignment.expr
                && assignment.origin.is_secret()
                && has_template(value)
            {
                plaintexts.push(text);
            }
        });
    }
    plaintexts
}

/// Wraps each string in `value` that contains Jinja2 syntax, and that `is_literal` accepts, in an
/// [`UNSAFE_KEY`] dict.
fn mark_templates_unsafe<'n>(
    arena: &'n Bump,
    value: Value<'n>,
    is_literal: &impl Fn(&str) -> bool,
) -> Value<'n> {
    match value {
        _ if !has_template(value) => value,
        Value::String(text) if is_literal(text) => Value::new_map(arena, [(UNSAFE_KEY, value)]),
        _ => reclass::map_children(arena, value, |child| mark_templates_unsafe(arena, child, is_literal)),
    }
}

/// Whether `value` contains a string that Ansible would evaluate.
pub fn has_template(value: Value) -> bool {
    match value {
        Value::String(text) => {
            let is_tag_start = |index| matches!(text.as_bytes().get(index + 1), Some(b'{' | b'%' | b'#'));
            text.starts_with("#jinja2:") || memchr::memchr_iter(b'{', text.as_bytes()).any(is_tag_start)
        }
        Value::List(list) => list.items.iter().any(|item| has_template(item.value)),
        Value::Map(map) => {
            map.entries.iter().any(|entry| has_template(entry.value)) && map.find_entry(UNSAFE_KEY).is_none()
        }
        _ => false,
    }
}

/// Writes the output of `--list`: the groups, then every host's variables.
pub fn write_list(
    inventory: &LoadedInventory,
    options: &AnsibleOptions,
    encoder: Encoder,
    output: &mut (dyn Write + Send),
    report: &mut DiagnosticReport,
) -> io::Result<()> {
    let groups = match build_groups(inventory, options) {
        Ok(groups) => groups,
        Err(errors) => {
            report.extend(errors);
            return Ok(());
        }
    };
    let mut header = Vec::new();
    let mut arena = Bump::new();
    for (index, (name, group)) in groups.iter().enumerate() {
        arena.reset();
        let hosts = document::build_name_list(inventory, &arena, &group.nodes);
        let mut members = vec![("hosts", hosts)];
        if !group.children.is_empty() {
            members.push((
                "children",
                Value::new_string_list(&arena, group.children.iter().map(String::as_str)),
            ));
        }
        encoder.write_entry(
            &mut header,
            0,
            index == 0,
            name,
            Value::new_map(&arena, members).assume_masked(),
        );
    }
    encoder.write_key(&mut header, 0, false, "_meta");
    encoder.write_key(&mut header, 1, true, "hostvars");
    let memberships =
        document::write_nodes(inventory, encoder, (header, 2), output, report, |arena, node| {
            build_host_variables(inventory, options, arena, node)
        })?;
    let mut footer = Vec::new();
    if memberships.is_some() {
        encoder.write_end(&mut footer, 1, false);
        encoder.write_end(&mut footer, 0, false);
    }
    output.write_all(&footer)
}

/// An Ansible group.
pub struct Group {
    /// Describes the class or application for error messages.
    source: String,
    /// The direct members.
    pub nodes: Vec<NodeId>,
    pub children: Vec<String>,
}

/// Returns the groups of `ansible_groups`, and one for each other class and each application.
pub fn build_groups(
    inventory: &LoadedInventory,
    options: &AnsibleOptions,
) -> Result<IndexMap<String, Group>> {
    let NodeMemberships { classes, applications } = collect_memberships(inventory)?;
    let all_hosts = Group { source: String::new(), nodes: inventory.list_nodes(), children: Vec::new() };
    let mut groups = IndexMap::from([("all".to_owned(), all_hosts)]);
    let nodes_by_class = classes.iter().collect();
    for (name, nodes, children) in options.declared_groups.resolve_groups(inventory, &nodes_by_class) {
        let source = format!("`ansible_groups:{name}`");
        groups.insert(name.to_owned(), Group { source, nodes, children: children.to_vec() });
    }
    let declared_classes = options.declared_groups.list_classes();
    let mut errors = Diagnostics::default();
    let kinds = [("class", "", &classes), ("application", &options.applications_postfix, &applications)];
    for (kind, postfix, members) in kinds {
        for (name, nodes) in members.iter() {
            if kind == "class" && declared_classes.contains(name) {
                continue;
            }
            let group =
                Group { source: format!("the {kind} `{name}`"), nodes: nodes.to_vec(), children: Vec::new() };
            match groups.entry(create_group_name(inventory, &[name, postfix].concat(), kind)) {
                Entry::Vacant(entry) => {
                    entry.insert(group);
                }
                Entry::Occupied(entry) if entry.get().nodes == nodes => {}
                Entry::Occupied(entry) => {
                    errors.push(create_group_conflict_error(entry.key(), entry.get(), &group))
                }
            }
        }
    }
    errors.into_result()?;
    Ok(groups)
}

fn create_group_conflict_error(name: &str, first: &Group, second: &Group) -> Diagnostic {
    let message = format!("{} and {} would both be the Ansible group `{name}`", first.source, second.source);
    Diagnostic::new_error(Code::GroupClash, message)
        .with_help("they have different nodes, so a play would reach the wrong ones; rename one of them")
}

/// Uses the merged classes, because reclass's `classes` list includes unresolved names and missing classes.
fn collect_memberships(inventory: &LoadedInventory) -> Result<NodeMemberships> {
    let mut groups = NodeMemberships::default();
    let mut errors = Diagnostics::default();
    let nodes = inventory.list_nodes();
    inventory.preload_nodes(&nodes);
    inventory.settings.jobs.stream_batches(
        &nodes,
        |(): &mut (), batch: &mut Vec<_>, &node| batch.push((node, inventory.build_lineage(node))),
        |batch| {
            for (node, lineage) in batch.drain(..) {
                let Some(lineage) = errors.collect_errors(lineage) else { continue };
                groups.classes.add_node(node, lineage.classes.iter().map(|class| class.name.as_str()));
                groups.applications.add_node(node, lineage.iter_applications());
            }
            true
        },
    );
    errors.into_result()?;
    Ok(groups)
}

/// Ansible warns if a group name is not an identifier or equals a host name. `kind` is the suffix that
/// resolves a collision.
fn create_group_name(inventory: &LoadedInventory, name: &str, kind: &str) -> String {
    let mut identifier = name.replace(|character: char| !character.is_alphanumeric(), "_");
    if identifier.chars().next().is_none_or(char::is_numeric) {
        identifier.insert(0, '_');
    }
    while RESERVED_GROUPS.contains(&identifier.as_str()) || inventory.find_node(&identifier).is_some() {
        identifier = format!("{identifier}_{kind}");
    }
    identifier
}
