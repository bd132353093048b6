//! Connects the inventory to the k3s [`ClusterManager`](k3s::ClusterManager).

use bumpalo::Bump;

use super::node::ResolveMode;
use super::{LoadedInventory, NodeId, RenderedNode};
use crate::diagnostic::{Diagnostics, Result};
use crate::engine::classes::Lineage;
use crate::engine::node_files::NodeFile;
use crate::engine::resolve::Resolver;
use crate::engine::settings::Settings;
use crate::k3s::{self, AddressMode, ClusterSummary, Member, NodeSource};
use crate::network::NetworkMap;
use crate::value::Value;
use crate::value::workspace::Workspace;

impl<'a> LoadedInventory<'a> {
    /// Renders the k3s files of `node`, followed by its `_files`.
    pub fn render_node_files<'n>(
        &'n self,
        arena: &'n Bump,
        node: &RenderedNode<'a, 'n>,
    ) -> Result<Vec<NodeFile>> {
        if !k3s::is_member(node.parameters) {
            return self.render_declared_files(node);
        }
        let mut errors = Diagnostics::default();
        let declared_files = errors.collect_errors(self.render_declared_files(node)).unwrap_or_default();
        let k3s_files =
            Member::from_parameters(node.name, node.lineage.node.origin, node.unfiltered_parameters)
                .and_then(|member| {
                    self.clusters.render_member_files(self, arena, &member, node.parameters, &declared_files)
                });
        let mut files = errors.collect_errors(k3s_files).unwrap_or_default();
        errors.into_result()?;
        files.extend(declared_files);
        Ok(files)
    }

    /// Returns the cluster of `node`, or `None` if it has none. Fails if the cluster is invalid.
    pub fn find_node_cluster(&self, node: &RenderedNode) -> Result<Option<&k3s::Cluster<'a>>> {
        if !k3s::is_member(node.parameters) {
            return Ok(None);
        }
        self.clusters.find_cluster(self, node.name)
    }

    /// Returns the errors and warnings of all clusters and their members.
    pub fn collect_cluster_diagnostics(&self) -> Diagnostics {
        self.clusters.collect_diagnostics(self)
    }

    /// Returns the clusters sorted by name, omitting invalid clusters and members.
    pub fn list_cluster_summaries(&self) -> Vec<ClusterSummary> {
        self.clusters.list_summaries(self)
    }
}

impl<'a> NodeSource<'a> for LoadedInventory<'a> {
    fn get_workspace(&self) -> &'a Workspace {
        self.workspace
    }

    fn get_settings(&self) -> &'a Settings {
        self.settings
    }

    fn list_node_names(&self) -> Vec<&'a str> {
        self.list_nodes().into_iter().map(|node| self.get_node_name(node)).collect()
    }

    fn list_network_maps(&self) -> Vec<&NetworkMap<'a>> {
        self.get_address_manager().iter_network_maps().into_iter().flatten().collect()
    }

    fn build_node_lineage(&self, node_index: usize) -> Result<Lineage<'a>> {
        self.build_lineage(NodeId(node_index))
    }

    fn resolve_partially<'n>(
        &'n self,
        arena: &'n Bump,
        node_index: usize,
        lineage: &Lineage<'a>,
        addresses: AddressMode,
        resolve: impl FnOnce(&mut Resolver<'_, 'n>) -> Result<Value<'n>>,
    ) -> Result<Value<'n>> {
        let mode = match addresses {
            AddressMode::Included => ResolveMode::Partial,
            AddressMode::Omitted => ResolveMode::WithoutAddresses,
        };
        self.run_resolver(arena, NodeId(node_index).into(), lineage, mode, resolve)?
    }
}
