//! Lists the inbound ports that each member needs. Rules refer to peer groups instead of
//! addresses, so the size of a plan is linear in the number of nodes.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::Serialize;

use super::{Cluster, Member};

/// The source addresses that port rules refer to.
#[derive(Debug, Serialize)]
pub struct PeerGroups<'c> {
    nodes: Vec<IpAddr>,
    servers: Vec<IpAddr>,
    pods: &'c [IpNet],
    services: &'c [IpNet],
}

impl PeerGroups<'_> {
    /// Returns the name and the ranges of each group.
    pub(super) fn list_ranges(&self) -> Vec<(&'static str, Vec<IpNet>)> {
        let to_ranges = |addresses: &[IpAddr]| addresses.iter().copied().map(IpNet::from).collect();
        vec![
            ("nodes", to_ranges(&self.nodes)),
            ("servers", to_ranges(&self.servers)),
            ("pods", self.pods.to_vec()),
            ("services", self.services.to_vec()),
        ]
    }
}

/// One inbound firewall rule.
#[derive(Debug, Serialize)]
pub struct PortRule {
    pub protocol: &'static str,
    /// `None` for every port.
    pub port: Option<u16>,
    /// A field of [`PeerGroups`].
    pub from: &'static str,
    pub purpose: &'static str,
}

impl Cluster<'_> {
    pub(super) fn build_peer_groups(&self) -> PeerGroups<'_> {
        let uses_external_ips = self.get_prime().config.get_bool("flannel-external-ip");
        let mut nodes = Vec::new();
        let mut servers = Vec::new();
        // An absent member must reach the cluster until it is drained and removed.
        for member in self.members.iter().chain(&self.absent_members) {
            if member.is_server() {
                servers.extend(self.list_node_ips(member));
            }
            nodes.extend(self.list_node_ips(member));
            if uses_external_ips {
                nodes.extend(self.list_external_ips(member));
            }
        }
        PeerGroups { nodes, servers, pods: &self.ranges.pods, services: &self.ranges.services }
    }

    pub(super) fn list_port_rules(&self, member: &Member) -> Vec<PortRule> {
        let prime_config = &self.get_prime().config;
        let server_config = if member.is_server() { &member.config } else { prime_config };
        let backend = prime_config.get_flannel_backend();
        let has_registry = prime_config.get_bool("embedded-registry");
        let has_wireguard = |is_ipv4| {
            backend == "wireguard-native"
                && self.ranges.pods.iter().any(|pods| pods.addr().is_ipv4() == is_ipv4)
        };
        let has_separate_api_port =
            member.serves_api() && server_config.get_api_port() != server_config.get_join_port();
        let rules = [
            (member.is_server(), "tcp", Some(server_config.get_join_port()), "nodes", "api"),
            (has_separate_api_port, "tcp", Some(server_config.get_api_port()), "nodes", "api"),
            (self.runs_etcd(member), "tcp", Some(2379), "servers", "etcd"),
            (self.runs_etcd(member), "tcp", Some(2380), "servers", "etcd"),
            (!member.config.get_bool("disable-agent"), "tcp", Some(10250), "nodes", "kubelet"),
            (backend == "vxlan", "udp", Some(8472), "nodes", "flannel"),
            (has_wireguard(true), "udp", Some(51820), "nodes", "flannel"),
            (has_wireguard(false), "udp", Some(51821), "nodes", "flannel"),
            (has_registry, "tcp", Some(5001), "nodes", "registry"),
            (
                has_registry && !member.is_server(),
                "tcp",
                Some(server_config.get_join_port()),
                "nodes",
                "registry",
            ),
            (true, "any", None, "pods", "pods"),
            (true, "any", None, "services", "services"),
        ];
        let create_rule = |(applies, protocol, port, from, purpose): (bool, _, _, _, _)| {
            applies.then_some(PortRule { protocol, port, from, purpose })
        };
        rules.into_iter().filter_map(create_rule).collect()
    }
}
