//! Runs the `nftables` generator.

use crate::diagnostic::Result;
use crate::inventory::{LoadedInventory, RenderedNode};
use crate::k3s;
use crate::value::DictField;

impl LoadedInventory<'_> {
    pub(super) fn generate_firewall_file(&self, options: &DictField, node: &RenderedNode) -> Result<String> {
        k3s::render_firewall(self.find_node_cluster(node)?, node.name, node.parameters, options)
    }
}
