//! The topology as a Graphviz or Mermaid graph: a cluster for each map, a vertex for each network,
//! node and host, and an edge for each attachment.

use std::fmt::Write;

use indexmap::IndexMap;

use super::topology::TopologyNode;
use crate::network::OwnerKind;
use crate::network::view::{AssignmentState, NetworkView};
use crate::util::diagram_labels::{escape_dot_label, escape_mermaid_label};

#[derive(Clone, Copy)]
enum VertexKind {
    Network,
    Node,
    Host,
}

struct Vertex {
    /// Names appear only in quoted labels, so vertices have numeric ids.
    id: usize,
    kind: VertexKind,
    label: String,
}

/// The graph, independent of its output format.
#[derive(Default)]
pub struct Diagram<'a> {
    /// A node that is in several maps is in the cluster of its first network.
    vertices_by_map: IndexMap<&'a str, Vec<Vertex>>,
    vertex_count: usize,
    /// The network's id, the member's id and the label.
    edges: Vec<(usize, usize, String)>,
}

impl<'a> Diagram<'a> {
    /// Builds the graph of `networks`, and of `nodes`, whose attachments refer to them.
    pub fn new(networks: &[NetworkView<'a>], nodes: &[TopologyNode]) -> Self {
        let mut diagram = Self::default();
        // The networks are added first, so that the id of each is its index.
        for network in networks {
            let mut lines = vec![network.format_label()];
            lines.extend(network.subnets.iter().map(|subnet| subnet.cidr.to_string()));
            lines.extend(network.vlan.map(|tag| format!("VLAN {tag}")));
            diagram.add_vertex(network.map, VertexKind::Network, lines.join("\n"));
        }
        for node in nodes {
            let Some(first) = node.attachments.first() else { continue };
            let id = diagram.add_vertex(networks[first.network].map, VertexKind::Node, node.name.to_owned());
            for attachment in &node.attachments {
                let mut lines = vec![attachment.format_devices()];
                lines.extend(attachment.addresses.iter().map(|(address, _)| address.addr().to_string()));
                diagram.edges.push((attachment.network, id, lines.join("\n").trim().to_owned()));
            }
        }
        for (network_id, network) in networks.iter().enumerate() {
            diagram.add_hosts(network_id, network);
        }
        diagram
    }

    fn add_vertex(&mut self, map: &'a str, kind: VertexKind, label: String) -> usize {
        let id = self.vertex_count;
        self.vertex_count += 1;
        self.vertices_by_map.entry(map).or_default().push(Vertex { id, kind, label });
        id
    }

    fn add_hosts(&mut self, network_id: usize, network: &NetworkView<'a>) {
        let mut addresses_by_host = IndexMap::<&str, Vec<String>>::new();
        for entry in network.subnets.iter().flat_map(|subnet| &subnet.owners) {
            if entry.owner.kind == OwnerKind::Host && entry.state != AssignmentState::Stale {
                addresses_by_host.entry(entry.owner.name).or_default().push(entry.address.to_string());
            }
        }
        for (host, addresses) in addresses_by_host {
            let id = self.add_vertex(network.map, VertexKind::Host, host.to_owned());
            self.edges.push((network_id, id, addresses.join("\n")));
        }
    }

    pub fn format_dot(&self) -> String {
        let mut text = String::from("graph networks {\n  rankdir=LR\n");
        for (index, (map, vertices)) in self.vertices_by_map.iter().enumerate() {
            let _ = writeln!(text, "  subgraph cluster_{index} {{\n    label=\"{}\"", escape_dot_label(map));
            for Vertex { id, kind, label } in vertices {
                let style = match kind {
                    VertexKind::Network => "shape=ellipse",
                    VertexKind::Node => "shape=box",
                    VertexKind::Host => "shape=box, style=dashed",
                };
                let _ = writeln!(text, "    v{id} [label=\"{}\", {style}]", escape_dot_label(label));
            }
            text.push_str("  }\n");
        }
        for (network_id, member_id, label) in &self.edges {
            let _ = writeln!(text, "  v{network_id} -- v{member_id} [label=\"{}\"]", escape_dot_label(label));
        }
        text + "}\n"
    }

    pub fn format_mermaid(&self) -> String {
        let mut text = String::from("flowchart LR\n");
        for (index, (map, vertices)) in self.vertices_by_map.iter().enumerate() {
            let _ = writeln!(text, "  subgraph map{index}[\"{}\"]", escape_mermaid_label(map));
            for Vertex { id, kind, label } in vertices {
                let (open, close) = match kind {
                    VertexKind::Network => ("([", "])"),
                    VertexKind::Node => ("[", "]"),
                    VertexKind::Host => ("{{", "}}"),
                };
                let _ = writeln!(text, "    v{id}{open}\"{}\"{close}", escape_mermaid_label(label));
            }
            text.push_str("  end\n");
        }
        for (network_id, member_id, label) in &self.edges {
            // Mermaid rejects an empty edge label.
            let _ = match label.as_str() {
                "" => writeln!(text, "  v{network_id} --- v{member_id}"),
                _ => writeln!(text, "  v{network_id} ---|\"{}\"| v{member_id}", escape_mermaid_label(label)),
            };
        }
        text
    }
}
