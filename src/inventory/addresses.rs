//! Connects the inventory to [`AddressManager`].

use std::convert::Infallible;
use std::sync::Arc;

use bumpalo::Bump;

use super::automatic::{self, AutomaticParameters};
use super::node::ResolveMode;
use super::{LoadedInventory, NodeId, RenderRequest, RenderedNode};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use crate::engine::classes::Lineage;
use crate::engine::loader::Catalog;
use crate::engine::merge::SlotId;
use crate::engine::resolve::{ExportTable, OtherNodes, ResolveContext, Resolver};
use crate::engine::syntax::{self, Query};
use crate::network::links::{MacRegistry, NodeLinks};
use crate::network::manager::{AddressManager, AllocationMode, NodeDirectory};
use crate::value::{Entry, Key, LocatedValue, Value, reserved_keys};

impl<'a> LoadedInventory<'a> {
    pub fn get_address_manager(&self) -> AddressManager<'_, 'a> {
        AddressManager::new(&self.addresses, self)
    }

    /// Returns the validated links of `node`, and adds its MAC addresses to `macs`.
    pub fn validate_node_links<'n>(
        &self,
        node: &RenderedNode<'a, 'n>,
        macs: &MacRegistry<'a>,
    ) -> Result<NodeLinks<'n>> {
        let (links, _) =
            self.get_address_manager().build_node_links(node.name, &node.lineage, node.parameters)?;
        macs.add_node(node.name, &links);
        Ok(links)
    }

    /// Returns an error for each MAC address that several of `nodes` have. Skips invalid nodes.
    pub fn find_duplicate_macs(&self, nodes: &[NodeId]) -> Diagnostics {
        let macs = MacRegistry::default();
        let add_node = |_: &Bump, node: &RenderedNode<'a, '_>, (): &mut ()| {
            self.validate_node_links(node, &macs).map(drop)
        };
        let Ok(()) = self.render_batches(nodes, add_node, |(), _| Ok::<_, Infallible>(()));
        macs.into_duplicate_errors()
    }

    /// Fails if the first allocation on a network could assign an address that a member's parameters have.
    pub fn check_unadopted_addresses(&self) -> Result<()> {
        if !self.get_address_manager().has_unlocked_network() {
            return Ok(());
        }
        let inventory = Self::open(self.workspace, self.settings, AllocationMode::ReadOnlyPlaceholder)?;
        inventory.get_address_manager().check_unadopted_addresses()
    }

    /// Returns the `_net` and `_lab` of the requested node; no entry if it is a member of no network.
    pub(super) fn build_network_parameters<'n>(
        &'n self,
        arena: &'n Bump,
        request: RenderRequest<'a>,
        lineage: &Lineage<'a>,
    ) -> Result<Vec<Entry<'n>>> {
        let name = self.get_node_name(request.node);
        let mut parameters = self.get_address_manager().build_node_parameters(arena, name, lineage)?;
        if !parameters.is_empty() && lineage.mentions_parameter(reserved_keys::NET) {
            let peers = self.create_peer_access(&request, ResolveMode::NetworkOverrides)?;
            self.resolve_with_addresses(
                arena,
                request,
                lineage,
                &peers,
                &parameters.to_entries(),
                |resolver| parameters.apply_overrides(resolver, lineage.node.origin),
            )?;
        } else {
            parameters.add_default_devices();
        }
        Ok(parameters.to_entries())
    }
}

impl<'a> NodeDirectory<'a> for LoadedInventory<'a> {
    fn list_node_names(&self) -> Vec<&'a str> {
        self.loader.nodes.iter_names().collect()
    }

    fn has_node(&self, name: &str) -> bool {
        self.find_node(name).is_some()
    }

    fn require_node_name(&self, name: &str) -> Result<&'a str> {
        Ok(self.get_node_name(self.require_node(name)?))
    }

    fn build_node_lineage(&self, name: &str) -> Result<Lineage<'a>> {
        self.build_lineage(self.require_node(name)?)
    }

    fn get_default_class_catalog(&self) -> Result<Arc<Catalog<'a>>> {
        self.loader.get_class_catalog(&self.settings.default_environment)
    }

    fn resolve_subnet_key<'n>(
        &'n self,
        arena: &'n Bump,
        name: &str,
        lineage: &Lineage<'a>,
        path: &str,
    ) -> Result<Option<LocatedValue<'n>>>
    where
        'a: 'n,
    {
        let request = RenderRequest::from(self.require_node(name)?);
        let environment = self.get_request_environment(&request)?;
        let automatic = AutomaticParameters::new(arena, self.settings, &request, lineage.node, environment);
        let entities: Vec<_> = lineage.iter_entities().collect();
        let tree = automatic::build_merge_tree(arena, &entities, lineage.mapped_class_count, &automatic.keys);
        let context = ResolveContext::Node(&NoOtherNodes);
        let mut resolver = Resolver::new(arena, self.settings, context, tree, &automatic.layers);
        let segments = syntax::split_path(path, &self.settings.syntax.delimiter);
        let keys: Vec<_> = segments.map(|segment| Key::new(arena, arena.alloc_str(segment))).collect();
        let slot =
            resolver.find_slot(SlotId::PARAMETERS, &keys).map_err(|_| resolver.collect_diagnostics())?;
        let Some(slot) = slot else { return Ok(None) };
        let origin =
            resolver.get_tree().get_layers(slot).last().map_or(lineage.node.origin, |layer| layer.origin);
        let value = resolver.resolve_value(slot).map_err(|_| resolver.collect_diagnostics())?;
        Ok(Some(LocatedValue { value, origin }))
    }

    fn render_parameters<'n>(&'n self, arena: &'n Bump, name: &str) -> Result<(Lineage<'a>, Value<'n>)>
    where
        'a: 'n,
    {
        let node = self.resolve_node(arena, self.require_node(name)?.into())?;
        Ok((node.lineage, node.parameters))
    }
}

/// Hides other nodes from the parameter that `per` names, because their values depend on the subnets.
struct NoOtherNodes;

impl<'n> OtherNodes<'n> for NoOtherNodes {
    fn get_export_table(&self, _: &Query) -> Result<Arc<ExportTable<'n>>> {
        let message = "the parameter that `per` names cannot depend on a query";
        Err(Diagnostic::new_error(Code::QueryExpression, message).into())
    }

    fn get_virtual_value(&self, _: &[Key]) -> Option<Result<LocatedValue<'n>>> {
        None
    }
}
