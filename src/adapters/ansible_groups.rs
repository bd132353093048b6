//! The setting `ansible_groups`, which gives groups exact names, children and a host order.

use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use crate::diagnostic::{Code, Result};
use crate::inventory::{LoadedInventory, NodeId};
use crate::value::{DictField, Field};

/// The groups of the setting, by name.
#[derive(Default)]
pub struct DeclaredGroups(IndexMap<String, DeclaredGroup>);

struct DeclaredGroup {
    /// A node that inherits one of these classes is a member.
    classes: Vec<String>,
    children: Vec<String>,
    /// The members that are listed first, even if they are also members of a descendant group.
    hosts: Vec<String>,
}

impl DeclaredGroups {
    pub fn from_field(field: &Field) -> Result<Self> {
        let declarations = field.read_dict()?;
        let names: HashSet<_> = declarations.iter().map(|(name, _)| name).collect();
        let mut groups = IndexMap::new();
        for (name, field) in declarations.iter() {
            let keys = field.read_dict()?;
            keys.reject_unknown_keys(&["classes", "children", "hosts"])?;
            let group = DeclaredGroup {
                classes: read_names(&keys, "classes")?.unwrap_or_else(|| vec![name.to_owned()]),
                children: read_names(&keys, "children")?.unwrap_or_default(),
                hosts: read_names(&keys, "hosts")?.unwrap_or_default(),
            };
            if name == "_meta" {
                return Err(field.create_error(Code::BadSetting, "is not a valid group name").into());
            }
            if let Some(child) = group.children.iter().find(|child| !names.contains(child.as_str())) {
                let problem = format!("has the child `{child}`, which is not in `ansible_groups`");
                return Err(field.create_error(Code::BadSetting, problem).into());
            }
            groups.insert(name.to_owned(), group);
        }
        Ok(Self(groups))
    }

    /// Returns the classes that select members. They get no group of their own.
    pub fn list_classes(&self) -> HashSet<&str> {
        self.0.values().flat_map(|group| &group.classes).map(String::as_str).collect()
    }

    /// Returns the name, direct members and children of each group.
    pub fn resolve_groups(
        &self,
        inventory: &LoadedInventory,
        nodes_by_class: &HashMap<&str, &[NodeId]>,
    ) -> Vec<(&str, Vec<NodeId>, &[String])> {
        let list_members = |name: &str| -> Vec<NodeId> {
            if name == "all" {
                return inventory.list_nodes();
            }
            let classes = self.0[name].classes.iter();
            let mut members: Vec<_> = classes
                .filter_map(|class| nodes_by_class.get(class.as_str()))
                .copied()
                .flatten()
                .copied()
                .collect();
            members.sort_by_key(|node| node.to_index());
            members
        };
        let mut groups = Vec::new();
        for (name, group) in &self.0 {
            let members: IndexSet<_> = list_members(name).into_iter().collect();
            let indirect_members: HashSet<_> =
                self.list_descendants(group).into_iter().flat_map(list_members).collect();
            let listed_nodes = group.hosts.iter().filter_map(|host| inventory.find_node(host));
            let mut nodes: IndexSet<_> = listed_nodes.filter(|node| members.contains(node)).collect();
            nodes.extend(members.into_iter().filter(|node| !indirect_members.contains(node)));
            groups.push((name.as_str(), nodes.into_iter().collect(), group.children.as_slice()));
        }
        groups
    }

    fn list_descendants<'g>(&'g self, group: &'g DeclaredGroup) -> IndexSet<&'g str> {
        let mut descendants: IndexSet<_> = group.children.iter().map(String::as_str).collect();
        let mut index = 0;
        while let Some(&name) = descendants.get_index(index) {
            descendants.extend(self.0[name].children.iter().map(String::as_str));
            index += 1;
        }
        descendants
    }
}

fn read_names(keys: &DictField, key: &str) -> Result<Option<Vec<String>>> {
    keys.read_optional(key, |field| {
        field.read_list()?.iter().map(|item| item.read_string().map(str::to_owned)).collect()
    })
}
