//! Assembles a cluster from its members and validates its topology.
//!
//! A topology error, such as two primes, fails every member. An invalid prime also fails every
//! member. Any other invalid member fails only itself and the plan.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::addresses::{Endpoint, HostNetwork};
use super::ranges::ClusterRanges;
use super::{ClusterMembership, Member, Role};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};

/// The maximum number of nodes or networks that are reported for one problem.
const MAX_REPORTED_ITEMS: usize = 4;

/// The storage backend of the Kubernetes API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Datastore {
    Sqlite,
    Etcd,
    External,
}

/// A node that names a cluster, even if the rest of its `_k3s` is invalid.
pub struct Candidate<'a> {
    pub membership: ClusterMembership<'a>,
    pub member: Result<Member<'a>>,
}

/// A value that must be unique among the members of a cluster.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Identity {
    Name(String),
    Address(IpAddr),
}

/// A cluster with a valid prime and topology.
#[derive(Debug)]
pub struct Cluster<'a> {
    pub name: &'a str,
    /// The valid members: the prime, the other servers, then the agents.
    pub members: Vec<Member<'a>>,
    /// The valid members with `state: absent`, which are not in `members`.
    pub(super) absent_members: Vec<Member<'a>>,
    pub(super) server_count: usize,
    pub(super) datastore: Datastore,
    pub(super) endpoint: Endpoint,
    pub(super) ranges: ClusterRanges,
    /// For each identity, the indexes in `members` of its first two owners.
    pub(super) identity_owners: HashMap<Identity, (usize, Option<usize>)>,
    /// The server with the lowest version.
    pub(super) oldest_server_index: usize,
    /// The errors of nodes that may be missing from `members`. Empty if it is complete.
    missing_member_errors: Diagnostics,
    /// If SQLite was inferred, the errors of a node that could be a second server.
    pub(super) unknown_server_errors: Diagnostics,
}

impl<'a> Cluster<'a> {
    /// `candidates` must be non-empty and sorted by name. `unknown_node_errors` are the errors of a
    /// node whose cluster is unknown. `site_networks` are all networks of the members' maps.
    pub fn new(
        mut candidates: Vec<Candidate<'a>>,
        unknown_node_errors: &Diagnostics,
        site_networks: &[HostNetwork],
    ) -> Result<Self> {
        let memberships: Vec<ClusterMembership> =
            candidates.iter().map(|candidate| candidate.membership).collect();
        check_roles(&memberships, unknown_node_errors)?;
        let mut unknown_node_errors = unknown_node_errors.clone();
        if memberships.len() > 1
            && let Some(membership) = memberships.iter().find(|membership| membership.role.is_none())
        {
            unknown_node_errors = create_missing_role_error(membership).into();
            candidates.retain(|candidate| candidate.membership.role.is_some());
        }
        candidates.sort_by_key(|candidate| candidate.membership.get_role());
        let mut members = Vec::new();
        let mut absent_members = Vec::new();
        let mut missing_member_errors = unknown_node_errors.clone();
        for Candidate { membership, member } in candidates {
            match member {
                Ok(member) if member.is_absent => absent_members.push(member),
                Ok(member) => members.push(member),
                Err(errors) if membership.get_role() == Role::Prime => return Err(errors),
                Err(errors) if missing_member_errors.is_empty() => missing_member_errors = errors,
                Err(_) => {}
            }
        }

        let prime = &members[0];
        let datastore = select_datastore(prime, &memberships)?;
        let is_sqlite_inferred = datastore == Datastore::Sqlite && prime.cluster_options.datastore.is_none();
        let ranges = prime.ranges.clone().expect("a server has ranges");
        let endpoint = select_endpoint(prime, &ranges)?;
        let server_count = members.partition_point(Member::is_server);
        let mut cluster = Self {
            name: prime.membership.cluster,
            server_count,
            datastore,
            endpoint,
            ranges,
            identity_owners: HashMap::default(),
            oldest_server_index: (0..server_count)
                .min_by_key(|&index| members[index].release.number)
                .unwrap_or(0),
            missing_member_errors,
            unknown_server_errors: if is_sqlite_inferred {
                unknown_node_errors
            } else {
                Diagnostics::default()
            },
            members,
            absent_members,
        };
        cluster.identity_owners = cluster.index_identities();
        cluster.check_topology(memberships.len() - cluster.absent_members.len(), site_networks)?;
        Ok(cluster)
    }

    fn index_identities(&self) -> HashMap<Identity, (usize, Option<usize>)> {
        let mut owners = HashMap::<_, (usize, Option<usize>)>::default();
        for (index, member) in self.members.iter().enumerate() {
            for identity in self.list_identities(member) {
                let (first_index, second_index) = owners.entry(identity).or_insert((index, None));
                if *first_index != index {
                    second_index.get_or_insert(index);
                }
            }
        }
        owners
    }

    pub(super) fn get_prime(&self) -> &Member<'a> {
        &self.members[0]
    }

    /// Returns the member named `node`, unless it is absent or invalid.
    pub(super) fn find_member(&self, node: &str) -> Option<&Member<'a>> {
        // `members` is sorted by role, then by name.
        let get_sort_key = |member: &Member<'a>| (member.membership.get_role(), member.membership.node);
        let find_index = |role| self.members.binary_search_by_key(&(role, node), get_sort_key).ok();
        let index = [Role::Prime, Role::Server, Role::Agent].into_iter().find_map(find_index)?;
        Some(&self.members[index])
    }

    pub(super) fn get_servers(&self) -> &[Member<'a>] {
        &self.members[..self.server_count]
    }

    pub(super) fn iter_etcd_members(&self) -> impl Iterator<Item = &Member<'a>> {
        self.get_servers().iter().filter(|server| self.runs_etcd(server))
    }

    pub(super) fn runs_etcd(&self, member: &Member) -> bool {
        self.datastore == Datastore::Etcd && member.is_server() && !member.config.get_bool("disable-etcd")
    }

    /// Returns the member's `node-ip`: one address for each family, in the order of the pod ranges.
    pub(super) fn list_node_ips(&self, member: &Member) -> Vec<IpAddr> {
        self.ranges
            .iter_families()
            .filter_map(|family| member.attachment.internal.get_by_family(family))
            .collect()
    }

    pub(super) fn get_node_ip(&self, member: &Member) -> IpAddr {
        self.list_node_ips(member).first().copied().unwrap_or(member.attachment.internal.get_first())
    }

    pub(super) fn list_external_ips(&self, member: &Member) -> Vec<IpAddr> {
        self.ranges
            .iter_families()
            .filter_map(|family| member.attachment.external.as_ref()?.get_by_family(family))
            .collect()
    }

    /// Returns the address that a runner connects to.
    pub(super) fn get_connect_address(&self, member: &Member) -> IpAddr {
        member.attachment.connect.unwrap_or_else(|| self.get_node_ip(member))
    }

    pub(super) fn list_identities(&self, member: &Member) -> Vec<Identity> {
        let addresses = self.list_node_ips(member).into_iter().map(Identity::Address);
        addresses.chain([Identity::Name(member.name.clone())]).collect()
    }

    /// Fails if a member is invalid, or if the cluster of some node is unknown.
    pub fn require_all_members(&self) -> Result<()> {
        self.missing_member_errors.clone().check_errors()
    }

    fn check_topology(&self, node_count: usize, site_networks: &[HostNetwork]) -> Result<()> {
        let prime = self.get_prime();
        let mut errors = Diagnostics::default();
        let agentless_server_count =
            self.get_servers().iter().filter(|server| server.config.get_bool("disable-agent")).count();
        errors.collect_errors(self.ranges.check_capacity(
            node_count - agentless_server_count,
            &prime.arguments,
            prime.membership.cluster_origin,
        ));
        let mut checked_ranges = HashSet::default();
        for network in self.members.iter().flat_map(|member| &member.attachment.networks).chain(site_networks)
        {
            if checked_ranges.insert(network.range) && errors.len() < MAX_REPORTED_ITEMS {
                let description = format!("the network `{}`", network.name);
                errors.collect_errors(self.ranges.check_overlap(network.range, &description, network.origin));
            }
        }
        if errors.is_empty()
            && let Some(address) = self.endpoint.get_address()
            && let Some(field) = prime.k3s.get_field("api_endpoint")
        {
            errors.collect_errors(self.ranges.check_overlap(
                address.into(),
                "`_k3s:api_endpoint`",
                field.origin,
            ));
        }
        if self.missing_member_errors.is_empty() && !self.get_servers().iter().any(Member::serves_api) {
            let error = Diagnostic::new_error(Code::K3sConflict, "every server has `disable-apiserver`");
            errors.push(error.with_origin(prime.config.get_origin("disable-apiserver")));
        }
        errors.check_errors()
    }

    /// Returns warnings about the service range, the etcd quorum and differences between servers.
    pub fn collect_warnings(&self) -> Diagnostics {
        let mut warnings: Diagnostics = self.ranges.iter_warnings().collect();
        let etcd_nodes: Vec<&str> = self.iter_etcd_members().map(|member| member.membership.node).collect();
        if self.missing_member_errors.is_empty()
            && !etcd_nodes.is_empty()
            && etcd_nodes.len().is_multiple_of(2)
        {
            let message = format!("etcd has an even number of members: {}", etcd_nodes.join(", "));
            let help = format!(
                "{} members tolerate no more failures than {}",
                etcd_nodes.len(),
                etcd_nodes.len() - 1
            );
            let last = self.iter_etcd_members().last().unwrap_or(self.get_prime());
            warnings.push(
                Diagnostic::new_warning(Code::K3sEtcdQuorum, message)
                    .with_origin(last.membership.role_origin)
                    .with_help(help),
            );
        }
        warnings
            .extend(self.get_servers()[1..].iter().flat_map(|server| self.find_server_differences(server)));
        warnings
    }
}

pub(super) fn create_missing_role_error(membership: &ClusterMembership) -> Diagnostic {
    let error = Diagnostic::new_error(
        Code::K3sRole,
        format!("{} is in a cluster of several nodes, so `_k3s:role` is required", membership.node),
    );
    error.with_origin(membership.origin).with_help("set it to `server` or `agent`")
}

/// Adds a label at the `role` of up to [`MAX_REPORTED_ITEMS`] of `memberships`.
fn add_role_labels<'s>(
    error: Diagnostic,
    memberships: impl IntoIterator<Item = &'s ClusterMembership<'s>>,
) -> Diagnostic {
    let reported = memberships.into_iter().take(MAX_REPORTED_ITEMS);
    reported.fold(error, |error, membership| {
        error.with_label(membership.role_origin, format!("for node {}", membership.node))
    })
}

/// Fails unless exactly one of `memberships` is the prime, explicitly or as the only member.
fn check_roles(memberships: &[ClusterMembership], unknown_node_errors: &Diagnostics) -> Result<()> {
    let cluster = memberships[0].cluster;
    let primes: Vec<_> =
        memberships.iter().filter(|membership| membership.role == Some(Role::Prime)).collect();
    if let [first, second, ..] = primes[..] {
        let message = format!("{} and {} are both the prime of one cluster", first.node, second.node);
        let help = format!(
            "each would initialize a separate cluster `{cluster}`; set `role: server` on all but one"
        );
        let error = Diagnostic::new_error(Code::K3sPrime, message).with_help(help);
        return Err(add_role_labels(error, primes).into());
    }
    if primes.len() == 1 {
        return Ok(());
    }
    // A node that failed to load may be the prime.
    if !unknown_node_errors.is_empty() {
        return Err(unknown_node_errors.clone());
    }
    if let [ClusterMembership { role: None, .. }] = memberships {
        return Ok(());
    }
    let first = memberships.iter().min_by_key(|membership| membership.get_role()).unwrap_or(&memberships[0]);
    let message = format!("the cluster of {} has no prime", first.node);
    let help = format!("set `role: prime` on the one server that initializes the cluster `{cluster}`");
    let error = Diagnostic::new_error(Code::K3sPrime, message).with_origin(first.cluster_origin);
    Err(add_role_labels(error, [first]).with_help(help).into())
}

/// Returns `_k3s:api_endpoint` of `prime`, or else its first address in a family of `ranges`. With
/// `flannel-external-ip`, nodes share no private network, so the external address is preferred.
fn select_endpoint(prime: &Member, ranges: &ClusterRanges) -> Result<Endpoint> {
    let port = prime.config.get_join_port();
    if let Some(endpoint) =
        prime.k3s.read_optional("api_endpoint", |field| Endpoint::from_field(field, port))?
    {
        return Ok(endpoint);
    }
    let external_addresses =
        prime.attachment.external.as_ref().filter(|_| prime.is_set("flannel-external-ip"));
    let addresses = external_addresses.unwrap_or(&prime.attachment.internal);
    let address = ranges.iter_families().find_map(|family| addresses.get_by_family(family));
    Ok(Endpoint::from_address(address.unwrap_or(addresses.get_first()), port))
}

/// Returns `_k3s:datastore`. The default is external with a `datastore-endpoint`, SQLite for a
/// single server, and etcd otherwise.
fn select_datastore(prime: &Member, memberships: &[ClusterMembership]) -> Result<Datastore> {
    let iter_joining_servers =
        || memberships.iter().filter(|membership| membership.role == Some(Role::Server));
    let has_endpoint = prime.is_set("datastore-endpoint");
    let create_error = |message| {
        Diagnostic::new_error(Code::K3sDatastore, message).with_origin(prime.get_key_origin("datastore"))
    };
    let error = match (prime.cluster_options.datastore, has_endpoint, iter_joining_servers().next()) {
        (None | Some(Datastore::External), true, _) => return Ok(Datastore::External),
        (None | Some(Datastore::Sqlite), false, None) => return Ok(Datastore::Sqlite),
        (None | Some(Datastore::Etcd), false, _) => return Ok(Datastore::Etcd),
        (Some(Datastore::Sqlite), false, Some(_)) => add_role_labels(
            create_error("the SQLite datastore supports only one server"),
            iter_joining_servers(),
        ),
        (Some(Datastore::External), false, _) => {
            create_error("an external datastore needs `_k3s:config:datastore-endpoint`")
        }
        (Some(_), true, _) => create_error("`datastore-endpoint` would override `_k3s:datastore`")
            .with_origin(prime.config.get_origin("datastore-endpoint")),
    };
    Err(error.into())
}
