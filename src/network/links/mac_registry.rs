//! Finds MAC addresses that several nodes have.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::{DeviceKind, NodeLinks};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin};

/// The nodes that have each MAC address, with the origin of its first use in each.
#[derive(Default)]
pub struct MacRegistry<'a>(Mutex<BTreeMap<String, BTreeMap<&'a str, Origin>>>);

impl<'a> MacRegistry<'a> {
    pub fn add_node(&self, node: &'a str, links: &NodeLinks) {
        let matched_macs = links.devices.values().filter_map(|device| match &device.kind {
            DeviceKind::Ethernet { matched_mac } => matched_mac.as_ref(),
            _ => None,
        });
        for mac in links.attachments.iter().flat_map(|attachment| &attachment.mac).chain(matched_macs) {
            let mut nodes_by_mac = self.0.lock().expect("no thread panics while it holds the lock");
            nodes_by_mac.entry(mac.value.clone()).or_default().entry(node).or_insert(mac.origin);
        }
    }

    /// Returns an error for each duplicate address, which names its first two nodes.
    pub fn into_duplicate_errors(self) -> Diagnostics {
        let nodes_by_mac = self.0.into_inner().expect("no thread panics while it holds the lock");
        let duplicates = nodes_by_mac.into_values().filter(|nodes| nodes.len() > 1);
        let create_error = |nodes: BTreeMap<&str, Origin>| {
            let message = format!("{} nodes have the same MAC address", nodes.len());
            let error = Diagnostic::new_error(Code::DuplicateMac, message);
            nodes.into_iter().take(2).fold(error, |error, (node, origin)| error.with_label(origin, node))
        };
        duplicates.map(create_error).collect()
    }
}
