//! The `explain` command: traces where a value, class or application of a node comes from.

mod application;
mod class;
mod format;
mod generator;
mod trace;

use std::cell::LazyCell;

use bumpalo::Bump;

pub use application::explain_application;
pub use class::explain_class;

use super::pillar_filter;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::engine::classes::Lineage;
use crate::engine::loader::Entity;
use crate::engine::merge::SlotId;
use crate::engine::resolve::{PathLookup, Resolver};
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::visit::{self, visit_assignments};
use crate::engine::syntax::{self, MergeMode};
use crate::inventory::{LoadedInventory, NodeId};
use crate::network::view::OwnerView;
use crate::secrets::Secrets;
use crate::value::{Key, Value, reserved_keys};
use trace::TraceRequest;

/// The traces of one key of one node, with secrets masked.
pub struct Explanation<'a, 'n> {
    inventory: &'n LoadedInventory<'a>,
    lineage: Lineage<'a>,
    /// The requested key, then each key that it refers to, directly or transitively.
    traces: Vec<Trace<'n>>,
    /// The traces in the generating node that this node's values derive from.
    generator: Option<Box<Self>>,
    /// Why the key has no value, and warnings.
    pub diagnostics: Diagnostics,
}

/// The value of one key and the layers that produced it.
struct Trace<'n> {
    key: String,
    /// `None` if the key does not exist or does not resolve.
    value: Option<Value<'n>>,
    is_secret: bool,
    layers: Vec<Contribution<'n>>,
    address: Option<Address<'n>>,
}

/// An address that a network map assigned.
struct Address<'n> {
    map: &'n str,
    network: &'n str,
    network_origin: Origin,
    assignment: OwnerView<'n>,
}

/// The value that one file assigns to the key, or to a dict that contains it.
struct Contribution<'n> {
    key: String,
    origin: Origin,
    action: Action,
    mode: MergeMode,
    is_overridden: bool,
    written: Value<'n>,
    references: Vec<TracedReference<'n>>,
    made_from: Vec<Source<'n>>,
}

/// A key from which the program derives a value without a reference. It has its own trace.
struct Source<'n> {
    /// `None` for the same node.
    node: Option<&'n str>,
    key: String,
}

/// The effect of a layer on the key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Set,
    Merge,
    Replace,
    /// It follows a constant.
    Ignored,
    Conflict,
    Unresolved,
}

/// A reference or query in a layer.
struct TracedReference<'n> {
    source: Value<'n>,
    target: Target<'n>,
}

/// The result of a reference or query.
enum Target<'n> {
    /// An existing key, which has its own trace.
    Key(String),
    /// A missing key, and the reference's default if it has one.
    Missing(String, Option<Value<'n>>),
    /// Each node that a query matched, and the origin of its export.
    Nodes(Vec<(&'n str, Origin)>),
    Unresolved,
}

/// Explains the parameter at the key path `key`, resolving only the values that it depends on.
pub fn explain_key<'a: 'n, 'n>(
    inventory: &'n LoadedInventory<'a>,
    arena: &'n Bump,
    node: NodeId,
    key: &'n str,
) -> Result<Explanation<'a, 'n>> {
    let lineage = inventory.build_lineage(node)?;
    let secrets = Secrets::from_lineage(inventory, &lineage);
    let path = syntax::parse_key_path(arena, key, &inventory.settings.syntax);
    let (mut traces, diagnostics) = inventory
        .inspect_node(arena, node, &lineage, |resolver| {
            // Collect these first: tracing also evaluates overridden layers, whose errors do not affect the value.
            let diagnostics = collect_key_errors(arena, resolver, key, path, &inventory.settings.syntax);
            if diagnostics.iter().any(|diagnostic| diagnostic.code == Code::Limit) {
                return Err(diagnostics);
            }
            let requests = vec![TraceRequest { path: path.to_vec(), is_for_secret: false }];
            Ok((trace::trace_keys(resolver, arena, inventory.settings, &secrets, requests)?, diagnostics))
        })?
        .map_err(|errors: Diagnostics| errors.with_node(inventory.get_node_name(node)))?;
    let generator =
        generator::explain_generator_sources(inventory, arena, &secrets, lineage.node, &mut traces)?
            .map(Box::new);
    let diagnostics = lineage
        .warnings
        .iter()
        .cloned()
        .chain(diagnostics.with_node(inventory.get_node_name(node)))
        .collect();
    Ok(Explanation { generator, diagnostics, ..Explanation::new(inventory, lineage, traces) })
}

impl<'a: 'n, 'n> Explanation<'a, 'n> {
    fn new(inventory: &'n LoadedInventory<'a>, lineage: Lineage<'a>, mut traces: Vec<Trace<'n>>) -> Self {
        add_addresses(inventory, &mut traces);
        Self { inventory, lineage, traces, generator: None, diagnostics: Diagnostics::default() }
    }
}

/// Whether `file` assigns `layer`, whose origin may be in an imported template or the generator's class.
fn is_set_in(file: &Entity, layer: &Contribution, syntax: &SyntaxSettings) -> bool {
    let mut is_set = false;
    visit_assignments(file, syntax, |assignment| {
        is_set |=
            assignment.origin == layer.origin && visit::format_path(assignment.path, syntax) == layer.key;
    });
    is_set
}

/// Attaches the network and the assignment to each trace whose value is an assigned address.
fn add_addresses<'a: 'n, 'n>(inventory: &LoadedInventory<'a>, traces: &mut [Trace<'n>]) {
    let networks = LazyCell::new(|| inventory.get_address_manager().list_networks().unwrap_or_default());
    for trace in traces {
        let segments: Vec<_> = syntax::split_path(&trace.key, &inventory.settings.syntax.delimiter).collect();
        let address = trace.value.and_then(|value| value.as_str()?.parse().ok());
        let ([reserved_keys::NET, name, .., last], Some(address)) = (segments.as_slice(), address) else {
            continue;
        };
        trace.address = networks.iter().filter(|network| network.name == *name).find_map(|network| {
            let assignment = *network.find_containing_subnet(address)?.find_owner(address)?;
            // Two maps may use the same network name and addresses.
            let is_match = trace
                .layers
                .first()
                .map_or(assignment.owner.name == *last, |layer| layer.origin == assignment.origin);
            is_match.then_some(Address {
                map: network.map,
                network: network.name,
                network_origin: network.origin,
                assignment,
            })
        });
    }
}

/// Resolves `path`, and returns the diagnostics of that value alone.
fn collect_key_errors<'n>(
    arena: &'n Bump,
    resolver: &mut Resolver<'_, 'n>,
    key: &str,
    path: &[Key<'n>],
    syntax: &SyntaxSettings,
) -> Diagnostics {
    match resolver.locate_path(SlotId::PARAMETERS, path) {
        Ok(PathLookup::Found(slot)) => {
            if resolver
                .resolve_value(slot)
                .is_ok_and(|value| pillar_filter::filter_as_in_pillar(arena, resolver, path, value).is_none())
            {
                let message = format!("`{key}` is only for the k3s servers, so an agent does not get it");
                return Diagnostic::new_error(Code::KeyNotFound, message).into();
            }
        }
        Ok(PathLookup::NotFound { parent, segment_index }) => {
            let tree = resolver.get_tree();
            let keys = tree.iter_member_keys(parent).map(Key::as_str);
            let error = Diagnostic::new_error(Code::KeyNotFound, format!("there is no parameter `{key}`"));
            return error
                .with_key_suggestion(key, path[segment_index].as_str(), &syntax.delimiter, keys)
                .into();
        }
        Err(_) => {}
    }
    resolver.collect_diagnostics()
}
