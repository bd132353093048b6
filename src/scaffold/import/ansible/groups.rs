//! Converts Ansible's groups to classes, and to the setting `ansible_groups`.

use std::collections::BTreeSet;

use bumpalo::Bump;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::json::{VariableReader, list_strings};
use super::source::AnsibleSource;
use crate::scaffold::import::comparison::is_identical;
use crate::scaffold::import::entity::{ImportedEntity, Parameters, create_name_segment, create_unique_name};
use crate::value::Value;

const PRIORITY_KEY: &str = "ansible_group_priority";

pub struct Group<'a> {
    /// The direct members, in inventory order.
    pub hosts: Vec<&'a str>,
    pub children: Vec<&'a str>,
    /// The indexes of this group and its ancestors.
    lineage: BTreeSet<usize>,
    class: ImportedEntity<'a>,
    /// The variables of the inventory file that must rank below the `group_vars` of other groups.
    inline_class: Option<ImportedEntity<'a>>,
}

/// The groups by name, in Ansible's order of precedence: by depth, priority and name.
pub struct GroupTree<'a> {
    pub groups: IndexMap<&'a str, Group<'a>>,
    /// For each host in name order, the indexes of its groups and their ancestors.
    pub host_groups: IndexMap<&'a str, BTreeSet<usize>>,
}

impl<'a> GroupTree<'a> {
    pub fn new(arena: &'a Bump, source: &'a AnsibleSource, reader: &VariableReader<'a>) -> Self {
        let mut groups = IndexMap::new();
        let mut class_names = HashSet::default();
        for name in sort_group_names(source) {
            let mut class =
                ImportedEntity::new(create_unique_name(arena, create_name_segment(name), &mut class_names));
            class.parameters = reader.read_variables(&source.export[name]["vars"]);
            // The priority is a variable only if it is in `group_vars`, where it has no effect.
            if !source.inline_export[name]["vars"][PRIORITY_KEY].is_null() {
                class.parameters.shift_remove(PRIORITY_KEY);
            }
            let [hosts, children] = ["hosts", "children"].map(|key| list_strings(&source.listing[name][key]));
            let lineage = BTreeSet::from([groups.len()]);
            groups.insert(name, Group { hosts, children, lineage, class, inline_class: None });
        }
        let mut host_groups = IndexMap::<_, BTreeSet<_>>::new();
        for index in 0..groups.len() {
            let lineage = groups[index].lineage.clone();
            for child in groups[index].children.clone() {
                groups[child].lineage.extend(&lineage);
            }
            for &host in &groups[index].hosts {
                host_groups.entry(host).or_default().extend(&lineage);
            }
        }
        host_groups.sort_keys();
        let mut tree = Self { groups, host_groups };
        tree.split_inline_classes(arena, source, reader);
        tree
    }

    /// Moves the inventory file's definitions of a variable into `inline.*` classes if one of them would
    /// otherwise override the `group_vars` of an earlier group.
    fn split_inline_classes(
        &mut self,
        arena: &'a Bump,
        source: &'a AnsibleSource,
        reader: &VariableReader<'a>,
    ) {
        let mut file_keys = HashSet::default();
        let mut moved_keys = HashSet::default();
        let mut inline_keys = HashSet::default();
        for (&name, group) in &self.groups {
            let inline_variables = reader.read_variables(&source.inline_export[name]["vars"]);
            for (&key, &value) in &group.class.parameters {
                if inline_variables.get(key).is_some_and(|&inline_value| is_identical(inline_value, value)) {
                    inline_keys.insert((name, key));
                    moved_keys.extend(file_keys.contains(key).then_some(key));
                } else {
                    file_keys.insert(key);
                }
            }
        }
        for (&name, group) in &mut self.groups {
            let is_moved = |key: &&'a str, _: &mut Value| {
                moved_keys.contains(key) && inline_keys.contains(&(name, *key))
            };
            let parameters: Parameters = group.class.parameters.extract_if(.., is_moved).collect();
            if !parameters.is_empty() {
                let name = arena.alloc_str(&format!("inline.{}", group.class.name));
                group.inline_class = Some(ImportedEntity { parameters, ..ImportedEntity::new(name) });
            }
        }
    }

    /// Returns the classes of the groups at `indexes`, in merge order.
    pub fn list_classes(&self, indexes: &BTreeSet<usize>) -> Vec<&ImportedEntity<'a>> {
        let groups = indexes.iter().map(|&index| &self.groups[index]);
        let inline_classes = groups.clone().filter_map(|group| group.inline_class.as_ref());
        inline_classes.chain(groups.map(|group| &group.class)).collect()
    }

    /// Returns all classes in merge order. Each group's class includes those of its ancestors.
    pub fn build_classes(&self) -> Vec<ImportedEntity<'a>> {
        let mut includes = HashMap::default();
        for group in self.groups.values() {
            let mut names: Vec<_> =
                self.list_classes(&group.lineage).iter().map(|class| class.name).collect();
            names.pop();
            includes.insert(group.class.name, names);
        }
        let copy_class = |class: &ImportedEntity<'a>| ImportedEntity {
            classes: includes.remove(class.name).unwrap_or_default(),
            parameters: class.parameters.clone(),
            ..ImportedEntity::new(class.name)
        };
        self.list_classes(&(0..self.groups.len()).collect()).into_iter().map(copy_class).collect()
    }

    /// Returns the value of `ansible_groups`, without the keys that have their default value.
    /// `network_classes` are declared under `all`, so that they do not become groups.
    pub fn build_setting(&self, arena: &'a Bump, network_classes: &[ImportedEntity<'a>]) -> Value<'a> {
        let mut declarations = Vec::new();
        for (index, (&name, group)) in self.groups.iter().enumerate() {
            let mut classes = vec![group.class.name];
            classes.extend(group.inline_class.as_ref().map(|class| class.name));
            if name == "all" {
                classes.extend(network_classes.iter().map(|class| class.name));
            }
            let is_indirect_member = |host: &&str| {
                self.host_groups[host]
                    .iter()
                    .any(|&other| other != index && self.groups[other].lineage.contains(&index))
            };
            let needs_hosts = !group.hosts.is_sorted() || group.hosts.iter().any(is_indirect_member);
            let keys = [
                ("classes", &classes, classes != [name]),
                ("children", &group.children, !group.children.is_empty()),
                ("hosts", &group.hosts, needs_hosts),
            ];
            let entries = keys
                .into_iter()
                .filter(|&(_, _, is_needed)| is_needed)
                .map(|(key, names, _)| (key, Value::new_string_list(arena, names.iter().copied())));
            declarations.push((name, Value::new_map(arena, entries)));
        }
        Value::new_map(arena, declarations)
    }
}

/// Returns the names of all groups in order of precedence. A group's depth is its longest path from `all`.
fn sort_group_names(source: &AnsibleSource) -> Vec<&str> {
    let mut depths = HashMap::default();
    let mut level = IndexSet::from(["all"]);
    let mut depth = 0;
    // Ansible rejects cycles.
    while !level.is_empty() {
        depths.extend(level.iter().map(|&name| (name, depth)));
        level = level.iter().flat_map(|&name| list_strings(&source.listing[name]["children"])).collect();
        depth += 1;
    }
    let get_priority = |name: &str| source.inline_export[name]["vars"][PRIORITY_KEY].as_i64().unwrap_or(1);
    let mut names: Vec<_> = depths.keys().copied().collect();
    names.sort_by_cached_key(|&name| (depths[name], get_priority(name), name));
    names
}
