//! Binds the members of a map to the machines of its lab.

use super::AddressManager;
use crate::network::NetworkMap;

impl<'a> AddressManager<'_, 'a> {
    /// Reads the `_lab:machine` of each member of `map`. Loads no node for a map without a lab.
    pub(super) fn bind_lab_machines(&self, map: &mut NetworkMap<'a>) {
        let NetworkMap { lab: Some(lab), members, .. } = map else { return };
        let lineages = self
            .nodes
            .list_node_names()
            .into_iter()
            .filter(|node| members.matches_node(node, |_| true))
            // A node whose classes fail to load reports that error itself.
            .filter_map(|node| Some((node, self.nodes.build_node_lineage(node).ok()?)))
            .filter(|(node, lineage)| members.matches_node(node, |class| lineage.inherits_class(class)));
        lab.bind_nodes(lineages);
    }
}
