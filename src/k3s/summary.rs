//! Cluster summaries for the HTML report. They contain no secrets.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::Serialize;

use super::{Cluster, Datastore, Member, Role, labels};

/// A cluster's effective settings and valid members.
#[derive(Clone, Debug, Serialize)]
pub struct ClusterSummary {
    pub name: String,
    pub datastore: Datastore,
    /// The URL at which nodes join.
    pub endpoint: String,
    pub pod_ranges: Vec<IpNet>,
    pub service_ranges: Vec<IpNet>,
    /// The prime, the other servers, then the agents.
    pub members: Vec<MemberSummary>,
}

/// A member's effective settings.
#[derive(Clone, Debug, Serialize)]
pub struct MemberSummary {
    /// The node name in the inventory.
    pub node: String,
    pub role: Role,
    pub version: String,
    pub arch: &'static str,
    /// The addresses of `node-ip`.
    pub addresses: Vec<IpAddr>,
    /// Each as `key=value`.
    pub labels: Vec<String>,
    /// Each as `key=value:Effect`.
    pub taints: Vec<String>,
}

impl Cluster<'_> {
    pub fn to_summary(&self) -> ClusterSummary {
        let summarize_member = |member: &Member| MemberSummary {
            node: member.membership.node.to_owned(),
            role: member.membership.get_role(),
            version: member.release.version.to_owned(),
            arch: member.release.arch,
            addresses: self.list_node_ips(member),
            labels: labels::iter_label_pairs(&member.labels)
                .chain(labels::iter_label_pairs(&member.restricted_labels))
                .collect(),
            taints: member.taints.iter().map(ToString::to_string).collect(),
        };
        ClusterSummary {
            name: self.name.to_owned(),
            datastore: self.datastore,
            endpoint: self.endpoint.to_url(),
            pod_ranges: self.ranges.pods.clone(),
            service_ranges: self.ranges.services.clone(),
            members: self.members.iter().map(summarize_member).collect(),
        }
    }
}
