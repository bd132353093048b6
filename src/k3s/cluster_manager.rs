//! Groups the nodes of an inventory into k3s clusters, and renders node and cluster files.
//!
//! The cluster index is built once, when the first node with `_k3s` needs it. Only [`INPUTS`] are
//! resolved for other nodes, so errors in their remaining parameters do not affect the cluster.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bumpalo::Bump;
use foldhash::HashMap;

use super::addresses::HostNetwork;
use super::agent_filter::find_agent_settings;
use super::cluster::Candidate;
use super::leaks::{ServerSecrets, check_download_url};
use super::{
    Cluster, ClusterMembership, ClusterSummary, INPUTS, Member, PARAMETER, PlannedFile, Role, is_member,
};
use crate::diagnostic::{CachedResult, Code, Diagnostic, Diagnostics, Result};
use crate::engine::classes::Lineage;
use crate::engine::merge::SlotId;
use crate::engine::node_files::NodeFile;
use crate::engine::resolve::{Failed, Resolver};
use crate::engine::settings::Settings;
use crate::network::NetworkMap;
use crate::secrets::key_patterns::SecretKeyPatterns;
use crate::value::workspace::Workspace;
use crate::value::{Entry, Key, Value};

/// The inventory operations that [`ClusterManager`] needs.
///
/// A `node_index` is an index into the result of [`NodeSource::list_node_names`].
pub trait NodeSource<'a>: Sync {
    fn get_workspace(&self) -> &'a Workspace;

    fn get_settings(&self) -> &'a Settings;

    /// Returns the names of all nodes, sorted.
    fn list_node_names(&self) -> Vec<&'a str>;

    /// Returns no maps if any fails to load: resolving `_net` reports that error.
    fn list_network_maps(&self) -> Vec<&NetworkMap<'a>>;

    fn build_node_lineage(&self, node_index: usize) -> Result<Lineage<'a>>;

    /// Calls `resolve` with a resolver for the node, in which nothing is resolved yet.
    fn resolve_partially<'n>(
        &'n self,
        arena: &'n Bump,
        node_index: usize,
        lineage: &Lineage<'a>,
        addresses: AddressMode,
        resolve: impl FnOnce(&mut Resolver<'_, 'n>) -> Result<Value<'n>>,
    ) -> Result<Value<'n>>;
}

/// Whether [`NodeSource::resolve_partially`] provides `_net`.
#[derive(Clone, Copy, Debug)]
pub enum AddressMode {
    Included,
    Omitted,
}

/// The files of each rendered cluster member, by node name.
pub type PlannedFiles<'a> = HashMap<&'a str, Vec<PlannedFile>>;

/// The k3s clusters of one inventory. Every call must receive the same [`NodeSource`].
#[derive(Default)]
pub struct ClusterManager<'a> {
    index: OnceLock<ClusterIndex<'a>>,
    credential_patterns: OnceLock<Arc<SecretKeyPatterns>>,
}

/// The output of [`ClusterManager::render_cluster_files`].
#[derive(Debug, Default)]
pub struct ClusterFiles {
    /// The path, relative to the output directory, and the content of each file.
    pub files: Vec<(String, Vec<u8>)>,
    /// The clusters that get no files, because only some of their members were rendered.
    pub incomplete: Vec<String>,
    pub warnings: Diagnostics,
}

impl<'a> ClusterManager<'a> {
    /// Renders the k3s files of `member`. Fails if one conflicts with `declared_files`, its `_files`,
    /// or if those or its `download_url` expose a secret.
    pub fn render_member_files(
        &self,
        source: &impl NodeSource<'a>,
        arena: &Bump,
        member: &Member,
        parameters: Value,
        declared_files: &[NodeFile],
    ) -> Result<Vec<NodeFile>> {
        let index = self.get_index(source);
        let rendered = &member.membership;
        let is_indexed = index
            .memberships
            .get(rendered.node)
            .is_some_and(|indexed| indexed.cluster == rendered.cluster && indexed.role == rendered.role);
        if !is_indexed {
            let message = "`_k3s:cluster` and `_k3s:role` must be defined by the inventory alone";
            return Err(Diagnostic::new_error(Code::K3sRole, message).with_origin(rendered.origin).into());
        }
        let cluster = index.get_cluster(rendered.cluster)?;
        let files = cluster.render_node_files(arena, member, declared_files)?;
        if !member.is_server()
            && let Some(secrets) = self.find_server_secrets(source, rendered.node)
        {
            secrets.check_files(parameters, declared_files)?;
        }
        check_download_url(self.get_credential_patterns(source.get_settings()), member, parameters)?;
        Ok(files)
    }

    /// Fails if `node` is an agent whose `parameters` or `exports` contain a secret of any server of its
    /// cluster. The cluster need not be valid.
    pub fn check_agent_values(
        &self,
        source: &impl NodeSource<'a>,
        node: &str,
        parameters: Value,
        exports: Value,
    ) -> Result<()> {
        let secrets = find_agent_settings(parameters).and_then(|_| self.find_server_secrets(source, node));
        secrets.map_or(Ok(()), |secrets| secrets.check_values(parameters, exports))
    }

    /// Returns the patterns for the names of credentials.
    pub fn get_credential_patterns(&self, settings: &Settings) -> &Arc<SecretKeyPatterns> {
        self.credential_patterns
            .get_or_init(|| Arc::new(SecretKeyPatterns::from_secret_keys(&settings.review.secret_keys)))
    }

    /// Returns the secrets of the servers in the cluster of `node`.
    fn find_server_secrets(&self, source: &impl NodeSource<'a>, node: &str) -> Option<ServerSecrets<'a>> {
        let index = self.get_index(source);
        let secrets = index.server_secrets.get(index.memberships.get(node)?.cluster)?;
        Some(secrets.clone())
    }

    /// Renders the plan and the Ansible inventory of each cluster whose members are all in
    /// `planned_files`. If `is_whole_inventory`, a cluster with an invalid member is an error.
    pub fn render_cluster_files(
        &self,
        source: &impl NodeSource<'a>,
        planned_files: &PlannedFiles,
        is_whole_inventory: bool,
    ) -> Result<ClusterFiles> {
        let mut output = ClusterFiles::default();
        if planned_files.is_empty() {
            return Ok(output);
        }
        let index = self.get_index(source);
        let mut rendered_counts = BTreeMap::<&str, usize>::new();
        for membership in planned_files.keys().filter_map(|node| index.memberships.get(*node)) {
            *rendered_counts.entry(membership.cluster).or_default() += 1;
        }
        for (name, rendered_count) in rendered_counts {
            let cluster = index.get_cluster(name)?;
            output.warnings.extend(cluster.collect_warnings());
            if is_whole_inventory {
                cluster.require_all_members()?;
            }
            if rendered_count < cluster.members.len() + cluster.absent_members.len()
                || cluster.require_all_members().is_err()
            {
                output.incomplete.push(name.to_owned());
                continue;
            }
            output.files.push((format!("k3s/{name}/plan.json"), cluster.render_plan(planned_files)));
            output.files.push((format!("k3s/{name}/inventory.yml"), cluster.render_ansible_inventory()));
        }
        Ok(output)
    }

    /// Returns the errors and warnings of all clusters and their members.
    pub fn collect_diagnostics(&self, source: &impl NodeSource<'a>) -> Diagnostics {
        let index = self.get_index(source);
        let mut diagnostics = index.member_errors.clone();
        for name in index.clusters.keys() {
            let Some(cluster) = diagnostics.collect_errors(index.get_cluster(name)) else { continue };
            diagnostics.collect_errors(cluster.require_all_members());
            diagnostics.extend(cluster.collect_warnings());
            for member in cluster.members.iter().chain(&cluster.absent_members) {
                if let Err(errors) = cluster.validate_member(member) {
                    diagnostics.extend(errors.with_node(member.membership.node));
                }
            }
        }
        diagnostics
    }

    /// Returns the clusters sorted by name, omitting invalid clusters and members.
    pub fn list_summaries(&self, source: &impl NodeSource<'a>) -> Vec<ClusterSummary> {
        self.get_index(source).clusters.values().flatten().map(Cluster::to_summary).collect()
    }

    /// Returns the cluster of `node`, or `None` if it has none. Fails if the cluster is invalid.
    pub fn find_cluster(&self, source: &impl NodeSource<'a>, node: &str) -> Result<Option<&Cluster<'a>>> {
        let index = self.get_index(source);
        index.memberships.get(node).map(|membership| index.get_cluster(membership.cluster)).transpose()
    }

    fn get_index(&self, source: &impl NodeSource<'a>) -> &ClusterIndex<'a> {
        self.index.get_or_init(|| {
            ClusterIndex::from_source(source, self.get_credential_patterns(source.get_settings()))
        })
    }
}

struct ClusterIndex<'a> {
    clusters: BTreeMap<&'a str, Result<Cluster<'a>>>,
    /// Keyed by node name.
    memberships: HashMap<&'a str, ClusterMembership<'a>>,
    /// The errors of nodes that name a cluster but have an invalid `_k3s`.
    member_errors: Diagnostics,
    /// Keyed by cluster name.
    server_secrets: HashMap<&'a str, ServerSecrets<'a>>,
}

/// The nodes that name one cluster, and their network maps by name.
#[derive(Default)]
struct CandidateGroup<'m, 'a> {
    candidates: Vec<Candidate<'a>>,
    /// The `_k3s` of each server, valid or not.
    server_settings: Vec<Value<'a>>,
    maps: BTreeMap<&'a str, &'m NetworkMap<'a>>,
}

impl<'a> ClusterIndex<'a> {
    fn from_source(source: &impl NodeSource<'a>, credential_patterns: &Arc<SecretKeyPatterns>) -> Self {
        let nodes: Vec<_> = source.list_node_names().into_iter().enumerate().collect();
        let jobs = &source.get_settings().jobs;
        let results = jobs.map_items_with_state(&nodes, Bump::new, |arena, &(node_index, name)| {
            arena.reset();
            let lineage = source.build_node_lineage(node_index)?;
            let candidate = read_candidate(source, arena, node_index, name, &lineage)?;
            Ok(candidate.map(|candidate| (candidate, list_node_maps(source, name, &lineage))))
        });

        let mut groups = BTreeMap::<&str, CandidateGroup>::new();
        let mut memberships = HashMap::default();
        let mut member_errors = Diagnostics::default();
        let mut unknown_node_errors = Diagnostics::default();
        for ((_, name), result) in nodes.into_iter().zip(results) {
            match result {
                Ok(Some(((Candidate { membership, member }, parameters), maps))) => {
                    if let Err(errors) = &member {
                        member_errors.extend(errors.clone().with_node(name));
                    }
                    memberships.insert(name, membership);
                    let member = member.map_err(|errors| {
                        wrap_member_errors(errors, format!("the cluster needs node {name}"))
                    });
                    let group = groups.entry(membership.cluster).or_default();
                    if membership.get_role() != Role::Agent {
                        group.server_settings.extend(parameters.get_member(PARAMETER));
                    }
                    group.candidates.push(Candidate { membership, member });
                    group.maps.extend(maps.into_iter().map(|map| (map.name, map)));
                }
                Err(errors) if unknown_node_errors.is_empty() => {
                    unknown_node_errors =
                        wrap_member_errors(errors, format!("a k3s cluster may depend on node {name}"));
                }
                Ok(None) | Err(_) => {}
            }
        }

        let arena = source.get_workspace().get_arena();
        let collect_secrets = |group: &CandidateGroup<'_, 'a>| {
            ServerSecrets::from_servers(arena, credential_patterns, &group.server_settings)
        };
        let server_secrets = groups.iter().map(|(name, group)| (*name, collect_secrets(group))).collect();
        let clusters = groups.into_iter().map(|(name, group)| {
            let site_networks: Vec<_> = group.maps.into_values().flat_map(iter_host_networks).collect();
            (name, Cluster::new(group.candidates, &unknown_node_errors, &site_networks))
        });
        Self { clusters: clusters.collect(), memberships, member_errors, server_secrets }
    }

    /// `name` must be the cluster of one of `memberships`.
    fn get_cluster(&self, name: &str) -> Result<&Cluster<'a>> {
        self.clusters[name].as_result()
    }
}

/// Returns the candidate and its resolved inputs, or `None` if the node is in no cluster. Fails if its membership cannot be determined.
fn read_candidate<'a>(
    source: &impl NodeSource<'a>,
    arena: &Bump,
    node_index: usize,
    name: &'a str,
    lineage: &Lineage<'a>,
) -> Result<Option<(Candidate<'a>, Value<'a>)>> {
    if !lineage.mentions_parameter(PARAMETER) {
        return Ok(None);
    }
    let origin = lineage.node.origin;
    let inputs = source.resolve_partially(arena, node_index, lineage, AddressMode::Included, |resolver| {
        resolve_keys(arena, resolver, &[], &INPUTS)
    });
    let (parameters, member) = match inputs {
        Ok(inputs) if !is_member(inputs) => return Ok(None),
        Ok(inputs) => {
            let inputs = inputs.copy_into(source.get_workspace().get_arena());
            (inputs, Member::from_parameters(name, origin, inputs))
        }
        Err(errors) => {
            // The cluster and role may still resolve, which confines the error to one cluster.
            let k3s =
                source.resolve_partially(arena, node_index, lineage, AddressMode::Omitted, |resolver| {
                    resolve_keys(arena, resolver, &[PARAMETER], &ClusterMembership::INPUTS)
                });
            let Ok(k3s) = k3s else { return Err(errors) };
            let inputs = Value::new_map(arena, [(PARAMETER, k3s)]);
            (inputs.copy_into(source.get_workspace().get_arena()), Err(errors))
        }
    };
    match ClusterMembership::from_parameters(name, origin, parameters) {
        Ok(membership) => Ok(Some((Candidate { membership, member }, parameters))),
        Err(errors) => Err(member.err().unwrap_or(errors)),
    }
}

fn list_node_maps<'m, 'a>(
    source: &'m impl NodeSource<'a>,
    name: &str,
    lineage: &Lineage,
) -> Vec<&'m NetworkMap<'a>> {
    let mut maps = source.list_network_maps();
    maps.retain(|map| map.members.matches_node(name, |class| lineage.inherits_class(class)));
    maps
}

fn iter_host_networks<'m>(map: &'m NetworkMap) -> impl Iterator<Item = HostNetwork<'m>> {
    map.networks.iter().flat_map(|network| {
        let ranges = network.subnets.iter().map(|subnet| &subnet.cidr);
        ranges.map(|cidr| HostNetwork { name: network.name, range: cidr.value, origin: cidr.origin })
    })
}

/// Resolves only `keys` of the parameter at `parent_path`, and returns those that exist as a dict.
fn resolve_keys<'n>(
    arena: &'n Bump,
    resolver: &mut Resolver<'_, 'n>,
    parent_path: &[&'n str],
    keys: &[&'n str],
) -> Result<Value<'n>> {
    let resolve_entry = |key: &&'n str| -> Result<_, Failed> {
        let path: Vec<Key> = parent_path.iter().chain([key]).map(|step| Key::new(arena, step)).collect();
        let Some(slot) = resolver.find_slot(SlotId::PARAMETERS, &path)? else { return Ok(None) };
        let value = resolver.resolve_value(slot)?;
        Ok(Some(Entry { key: Key::new(arena, key), value, origin: resolver.get_tree()[slot].origin }))
    };
    match keys.iter().map(resolve_entry).collect::<Result<Vec<_>, _>>() {
        Ok(entries) => Ok(Value::from_entries(arena, entries.into_iter().flatten())),
        Err(Failed) => Err(resolver.collect_diagnostics()),
    }
}

/// Returns the first of another node's `errors`, with `reason` appended to its help.
fn wrap_member_errors(errors: Diagnostics, reason: String) -> Diagnostics {
    errors.into_first_error().wrap_peer_errors(|error| {
        let help = error.build_help().map_or(reason.clone(), |help| format!("{help}\n{reason}"));
        error.with_help(help)
    })
}
