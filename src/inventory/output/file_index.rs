//! Builds `files.json`, from which a runner places the files of any node. `docs/node-files.md` has its schema.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;

use bumpalo::Bump;
use serde::{Deserialize, Serialize};

use crate::engine::node_files::NodeFile;
use crate::network::links::NodeLinks;
use crate::value::Value;
use crate::value::encode::Encoder;

pub(super) const FILE_INDEX_NAME: &str = "files.json";
const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct FileIndex {
    format: u32,
    nodes: BTreeMap<String, NodeEntry>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct NodeEntry {
    /// The node's address on its primary network.
    address: Option<IpAddr>,
    /// Whether the plan of a k3s cluster places the files.
    k3s: bool,
    files: Vec<FileEntry>,
}

#[derive(Serialize, Deserialize)]
struct FileEntry {
    path: String,
    /// Relative to the output directory.
    source: String,
    mode: String,
}

/// Returns the path of `file` in the output directory.
pub(super) fn format_source_path(node: &str, file: &NodeFile) -> String {
    format!("files/{node}{}", file.path)
}

impl NodeEntry {
    pub fn new(node: &str, links: &NodeLinks, is_k3s_member: bool, files: &[NodeFile]) -> Self {
        let create_entry = |file: &NodeFile| FileEntry {
            path: file.path.clone(),
            source: format_source_path(node, file),
            mode: format!("{:04o}", file.mode),
        };
        Self {
            address: links.find_primary_attachment().and_then(|network| network.subnets[0].address),
            k3s: is_k3s_member,
            files: files.iter().map(create_entry).collect(),
        }
    }
}

impl FileIndex {
    pub fn new() -> Self {
        Self { format: FORMAT_VERSION, nodes: BTreeMap::new() }
    }

    /// Returns the index of the previous render, whose other nodes a partial render keeps.
    pub fn read_previous(output_path: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(output_path.join(FILE_INDEX_NAME)).ok()?).ok()
    }

    pub fn add_node(&mut self, name: &str, entry: NodeEntry) {
        self.nodes.insert(name.to_owned(), entry);
    }

    pub fn has_files(&self) -> bool {
        self.nodes.values().any(|node| !node.files.is_empty())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        Encoder::Json.to_bytes(Value::from_serialize(&Bump::new(), self).assume_masked())
    }
}
