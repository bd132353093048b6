//! Runs the built-in generator that an entry of `_files` names.

mod dhcp_dns;
mod firewall;
mod netplan;

use super::{LoadedInventory, RenderedNode};
use crate::diagnostic::{Code, Result};
use crate::engine::node_files::GeneratorCall;

const GENERATOR_NAMES: &[&str] = &["netplan", "dnsmasq", "dns_zone", "nftables"];

impl LoadedInventory<'_> {
    /// Returns the content of the file that `call` declares for `node`.
    pub(super) fn run_file_generator(&self, call: &GeneratorCall, node: &RenderedNode) -> Result<String> {
        match call.name.read_string()? {
            "dnsmasq" => self.generate_dnsmasq_file(&call.options, node),
            "dns_zone" => self.generate_zone_file(&call.options, node),
            "netplan" => self.generate_netplan_file(&call.options, node),
            "nftables" => self.generate_firewall_file(&call.options, node),
            name => {
                let error = call.name.create_error(Code::BadStructure, "is not a known generator");
                Err(error
                    .with_help(format!("the generators are {}", GENERATOR_NAMES.join(", ")))
                    .with_suggestion(name, GENERATOR_NAMES.iter().copied())
                    .into())
            }
        }
    }
}
