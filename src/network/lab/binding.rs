//! Determines which machine of a lab a node is: the one in its `_lab:machine`, or the one with its name.

use foldhash::HashMap;

use super::{Lab, Machine};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::engine::classes::Lineage;
use crate::value::Field;
use crate::value::reserved_keys::LAB;

const MACHINE_KEY: &str = "machine";

/// The machine name of each node that sets `_lab:machine`, or the error of that node.
pub(super) type MachineBindings<'a> = HashMap<&'a str, Result<&'a str>>;

impl<'a> Lab<'a> {
    /// Records the `_lab:machine` of `members`, which are the map's nodes with their classes.
    pub fn bind_nodes(&mut self, members: impl Iterator<Item = (&'a str, Lineage<'a>)>) {
        let mut bindings = MachineBindings::default();
        let mut first_nodes = HashMap::default();
        for (node, lineage) in members {
            let field = find_machine_field(&lineage);
            let machine = match &field {
                Some(field) => {
                    let machine = self.read_machine_field(field);
                    bindings.insert(node, machine.clone().map(|machine| machine.name));
                    machine.ok()
                }
                None => self.find_machine_by_node_name(node),
            };
            let Some(machine) = machine else { continue };
            let origin = field.as_ref().map_or(lineage.node.origin, |field| field.origin);
            let (first_node, first_origin, is_first_explicit) =
                *first_nodes.entry(machine.name).or_insert((node, origin, field.is_some()));
            if first_node != node && (is_first_explicit || field.is_some()) {
                let message =
                    format!("the nodes `{first_node}` and `{node}` are both the machine `{}`", machine.name);
                let error = Diagnostic::new_error(Code::BadLab, message)
                    .with_origin(origin)
                    .with_label(first_origin, "the other node");
                bindings.insert(first_node, Err(error.clone().into()));
                bindings.insert(node, Err(error.into()));
            }
        }
        self.bindings = bindings;
    }

    /// Returns the machine of `node`; `None` if it has none, or if [`Self::require_valid_binding`] fails.
    pub fn find_machine(&self, node: &str) -> Option<&Machine<'a>> {
        match self.bindings.get(node) {
            Some(name) => self.find_machine_by_name(name.as_ref().ok()?),
            None => self.find_machine_by_node_name(node),
        }
    }

    /// Fails if the `_lab:machine` of `node` is unknown, or if another node is the same machine.
    pub fn require_valid_binding(&self, node: &str) -> Result<()> {
        match self.bindings.get(node) {
            Some(Err(errors)) => Err(errors.clone()),
            _ => Ok(()),
        }
    }

    fn find_machine_by_name(&self, name: &str) -> Option<&Machine<'a>> {
        self.iter_machines_and_jumphost().find(|machine| machine.name.eq_ignore_ascii_case(name))
    }

    /// Returns the machine named `node`, or else `node` without its domain.
    fn find_machine_by_node_name(&self, node: &str) -> Option<&Machine<'a>> {
        self.find_machine_by_name(node).or_else(|| self.find_machine_by_name(node.split_once('.')?.0))
    }

    fn read_machine_field(&self, field: &Field) -> Result<&Machine<'a>> {
        let name = field.read_string()?;
        self.find_machine_by_name(name).ok_or_else(|| {
            field
                .create_error(Code::BadLab, "is not the name of a machine in the PDF")
                .with_help("write the name literally: it is read before references are resolved")
                .with_suggestion(name, self.iter_machines_and_jumphost().map(|machine| machine.name))
                .into()
        })
    }
}

/// Returns the last `_lab:machine` in the files of `lineage`, unresolved. Keys may have a merge prefix.
fn find_machine_field<'a>(lineage: &Lineage<'a>) -> Option<Field<'a>> {
    let has_name = |key: &str, name: &str| key.strip_prefix(['~', '=']).unwrap_or(key) == name;
    let entry = lineage
        .iter_entities()
        .filter_map(|entity| entity.document.get_member("parameters"))
        .flat_map(|parameters| parameters.as_entries())
        .filter(|entry| has_name(entry.key.as_str(), LAB))
        .flat_map(|entry| entry.value.as_entries())
        .filter(|entry| has_name(entry.key.as_str(), MACHINE_KEY))
        .last()?;
    Some(Field::new(format!("{LAB}:{MACHINE_KEY}"), entry.value, entry.origin))
}
