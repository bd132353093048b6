//! Renders one node: merges its classes, automatic parameters and file, and resolves the references.

use std::cell::Cell;
use std::sync::Arc;

use bumpalo::Bump;

use super::automatic::{self, AutomaticParameters};
use super::resolved_classes::has_large_class;
use super::{LoadedInventory, NodeId};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use crate::engine::classes::Lineage;
use crate::engine::merge::SlotId;
use crate::engine::resolve::{ExportTable, OtherNodes, ResolveContext, Resolver};
use crate::engine::syntax::{self, Query};
use crate::k3s::{AgentFilter, ServerSecrets};
use crate::value::{Entry, Key, LocatedValue, Value};

/// A node to render, with the overrides of a caller such as Salt.
#[derive(Clone, Copy, Debug)]
pub struct RenderRequest<'a> {
    pub node: NodeId,
    /// Replaces the environment in the node's file.
    pub environment: Option<&'a str>,
    /// A dict that merges below the node's classes. References in it are not resolved.
    pub earlier_pillar: Value<'a>,
}

impl From<NodeId> for RenderRequest<'_> {
    fn from(node: NodeId) -> Self {
        Self { node, environment: None, earlier_pillar: Value::Null }
    }
}

/// A rendered node. Its values have the lifetime `'n`, and its names that of the inventory.
#[derive(Debug)]
pub struct RenderedNode<'a: 'n, 'n> {
    pub id: NodeId,
    pub name: &'a str,
    pub lineage: Lineage<'a>,
    pub applications: Vec<&'a str>,
    pub parameters: Value<'n>,
    /// `parameters` as reclass resolves them: with the server-only settings in a k3s agent's `_k3s`.
    pub unfiltered_parameters: Value<'n>,
    pub exports: Value<'n>,
    pub environment: Value<'n>,
    pub warnings: Diagnostics,
    /// Whether its values depend on a query or on another node's address.
    pub has_read_other_nodes: bool,
}

impl<'a, 'n> RenderedNode<'a, 'n> {
    /// Returns reclass's `classes` list.
    pub fn iter_classes(&self) -> impl Iterator<Item = &'a str> {
        self.lineage.listed_classes.iter().map(|name| name.as_str())
    }

    /// Returns the document that `show` prints.
    pub fn to_value(&self, arena: &'n Bump) -> Value<'n> {
        Value::new_map(
            arena,
            [
                ("classes", Value::new_string_list(arena, self.iter_classes())),
                ("applications", Value::new_string_list(arena, self.applications.iter().copied())),
                ("parameters", self.parameters),
                ("exports", self.exports),
                ("environment", self.environment),
            ],
        )
    }

    /// Returns the parameter at `path`, whose segments are separated by `delimiter`.
    pub fn get_parameter(&self, path: &str, delimiter: &str) -> Result<Value<'n>> {
        let mut value = self.parameters;
        for segment in syntax::split_path(path, delimiter) {
            let Some(child) = value.get_child(segment) else {
                let keys = value.as_entries().iter().map(|entry| entry.key.as_str());
                let error =
                    Diagnostic::new_error(Code::KeyNotFound, format!("cannot find parameter `{path}`"));
                return Err(error
                    .with_key_suggestion(path, segment, delimiter, keys)
                    .with_node(self.name)
                    .into());
            };
            value = child.value;
        }
        Ok(value)
    }
}

/// Which part of a node is resolved, and what that part may depend on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResolveMode {
    /// All values, starting from the cached tree of the node's classes if there is one.
    Full,
    /// Individual values.
    Partial,
    /// Individual values, without `_net`, so that errors in the node's addresses have no effect.
    WithoutAddresses,
    /// Individual exports, for another node's query. They cannot use queries themselves.
    Exports,
    /// The keys of `_net` that classes override. Exports depend on them, so they cannot use queries.
    NetworkOverrides,
}

impl<'a> LoadedInventory<'a> {
    /// Renders a node into `arena`, and reports every independent error in it.
    pub fn render_node<'n>(
        &'n self,
        arena: &'n Bump,
        request: impl Into<RenderRequest<'a>>,
    ) -> Result<RenderedNode<'a, 'n>> {
        let node = self.resolve_node(arena, request.into())?;
        self.clusters
            .check_agent_values(self, node.name, node.parameters, node.exports)
            .map_err(|errors| errors.with_node(node.name))?;
        Ok(node)
    }

    /// Like [`Self::render_node`], but does not read the servers of a k3s agent, whose addresses may
    /// not be available yet. The result must not be output.
    pub(super) fn resolve_node<'n>(
        &'n self,
        arena: &'n Bump,
        request: RenderRequest<'a>,
    ) -> Result<RenderedNode<'a, 'n>> {
        let name = self.get_node_name(request.node);
        let mut lineage = self.build_lineage(request)?;
        let mut warnings = std::mem::take(&mut lineage.warnings);
        let peers = self.create_peer_access(&request, ResolveMode::Full)?;
        let (parameters, exports) =
            self.resolve_with_peers(arena, request, &lineage, &peers, |resolver| {
                let parameters = resolver.resolve_value(SlotId::PARAMETERS);
                let exports = resolver.resolve_value(SlotId::EXPORTS);
                warnings.extend(resolver.collect_diagnostics().with_node(name));
                (parameters, exports)
            })?;
        let (Ok(unfiltered_parameters), Ok(exports)) = (parameters, exports) else { return Err(warnings) };
        let filter = AgentFilter::from_parameters(unfiltered_parameters);
        let parameters = filter.filter_parameter(arena, &[], unfiltered_parameters);
        let exports = filter.filter_value(arena, exports);
        ServerSecrets::from_filter(arena, self.clusters.get_credential_patterns(self.settings), &filter)
            .check_values(parameters, exports)
            .map_err(|errors| errors.with_node(name))?;
        let applications = lineage.iter_applications().collect();
        Ok(RenderedNode {
            id: request.node,
            name,
            lineage,
            applications,
            parameters,
            unfiltered_parameters,
            exports,
            environment: peers.environment,
            warnings,
            has_read_other_nodes: peers.has_read_other_nodes.get(),
        })
    }

    /// Calls `use_resolver` with the node's unresolved merge tree, to resolve individual values.
    pub fn inspect_node<'n, R>(
        &'n self,
        arena: &'n Bump,
        node: NodeId,
        lineage: &Lineage<'a>,
        use_resolver: impl FnOnce(&mut Resolver<'_, 'n>) -> R,
    ) -> Result<R> {
        self.run_resolver(arena, node.into(), lineage, ResolveMode::Partial, use_resolver)
    }

    /// Like [`Self::inspect_node`], with the overrides of `request` and any `mode`.
    pub fn run_resolver<'n, R>(
        &'n self,
        arena: &'n Bump,
        request: RenderRequest<'a>,
        lineage: &Lineage<'a>,
        mode: ResolveMode,
        use_resolver: impl FnOnce(&mut Resolver<'_, 'n>) -> R,
    ) -> Result<R> {
        self.resolve_with_peers(
            arena,
            request,
            lineage,
            &self.create_peer_access(&request, mode)?,
            use_resolver,
        )
    }

    pub(super) fn create_peer_access(
        &self,
        request: &RenderRequest<'a>,
        mode: ResolveMode,
    ) -> Result<PeerAccess<'_, 'a>> {
        Ok(PeerAccess {
            inventory: self,
            environment: self.get_request_environment(request)?,
            mode,
            has_read_other_nodes: Cell::new(false),
        })
    }

    fn resolve_with_peers<'n, R>(
        &'n self,
        arena: &'n Bump,
        request: RenderRequest<'a>,
        lineage: &Lineage<'a>,
        peers: &PeerAccess<'n, 'a>,
        use_resolver: impl FnOnce(&mut Resolver<'_, 'n>) -> R,
    ) -> Result<R> {
        let mut addresses = Vec::new();
        if peers.mode != ResolveMode::WithoutAddresses {
            addresses = self
                .build_network_parameters(arena, request, lineage)
                .map_err(|errors| errors.with_node(self.get_node_name(request.node)))?;
        }
        Ok(self.resolve_with_addresses(arena, request, lineage, peers, &addresses, use_resolver))
    }

    /// Sets up the node's resolver, with `addresses` as its `_net` and `_lab`, and passes it to `use_resolver`.
    pub(super) fn resolve_with_addresses<'n, R>(
        &'n self,
        arena: &'n Bump,
        request: RenderRequest<'a>,
        lineage: &Lineage<'a>,
        peers: &PeerAccess<'n, 'a>,
        addresses: &[Entry<'n>],
        use_resolver: impl FnOnce(&mut Resolver<'_, 'n>) -> R,
    ) -> R {
        let PeerAccess { environment, mode, .. } = *peers;
        let mut automatic =
            AutomaticParameters::new(arena, self.settings, &request, lineage.node, environment);
        automatic.add_entries(addresses);
        let cache_cell = match mode {
            ResolveMode::Full => self.get_resolved_classes(lineage, &automatic.keys),
            ResolveMode::Exports if has_large_class(lineage) => {
                self.get_resolved_classes(lineage, &automatic.keys)
            }
            _ => None,
        };
        let tree = match cache_cell.as_ref().and_then(|cell| cell.get()?.as_ref()) {
            Some(resolved_classes) => {
                let node_layers = automatic::iter_section_layers(lineage.node);
                resolved_classes.overlay_node(arena, &self.settings.syntax, node_layers)
            }
            None => {
                let entities: Vec<_> = lineage.iter_entities().collect();
                automatic::build_merge_tree(arena, &entities, lineage.mapped_class_count, &automatic.keys)
            }
        };
        use_resolver(
            &mut Resolver::new(arena, self.settings, ResolveContext::Node(peers), tree, &automatic.layers)
                .with_secret_detector(&*self.get_secret_tracker()),
        )
    }
}

/// Gives one node's resolver access to other nodes, and records whether it was used.
pub(super) struct PeerAccess<'n, 'a> {
    inventory: &'n LoadedInventory<'a>,
    environment: Value<'a>,
    mode: ResolveMode,
    has_read_other_nodes: Cell<bool>,
}

impl<'n> OtherNodes<'n> for PeerAccess<'n, '_> {
    fn get_export_table(&self, query: &Query) -> Result<Arc<ExportTable<'n>>> {
        if self.mode == ResolveMode::Exports {
            let message = "an export that a query refers to cannot itself depend on a query";
            return Err(Diagnostic::new_error(Code::QueryExpression, message).into());
        }
        if self.mode == ResolveMode::NetworkOverrides {
            let message = "the `interface` and `vlan` of a network cannot depend on a query";
            return Err(Diagnostic::new_error(Code::QueryExpression, message).into());
        }
        self.has_read_other_nodes.set(true);
        self.inventory.get_export_table(query, self.environment)
    }

    fn get_virtual_value(&self, path: &[Key]) -> Option<Result<LocatedValue<'n>>> {
        let result = self.inventory.get_address_manager().resolve_node_address_path(path)?;
        self.has_read_other_nodes.set(true);
        Some(result)
    }
}
