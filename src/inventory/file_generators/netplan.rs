//! Connects the inventory to the `netplan` generator.

use crate::diagnostic::Result;
use crate::inventory::{LoadedInventory, RenderedNode};
use crate::network::links::netplan::generate_netplan;
use crate::value::DictField;

impl LoadedInventory<'_> {
    pub(super) fn generate_netplan_file(&self, options: &DictField, node: &RenderedNode) -> Result<String> {
        let (links, routes) =
            self.get_address_manager().build_node_links(node.name, &node.lineage, node.parameters)?;
        generate_netplan(&links, &routes, options)
    }
}
