//! Connects the `dnsmasq` and `dns_zone` generators to the inventory.

use bumpalo::Bump;

use crate::diagnostic::{CachedResult, Code, Result};
use crate::inventory::{LoadedInventory, RenderedNode};
use crate::network::lab::{PLACEHOLDER_MAC, parse_mac};
use crate::network::services::{ServiceNetworks, generate_dns_zone, generate_dnsmasq_config};
use crate::template::{NodeLookup, NodeSection};
use crate::value::reserved_keys::NET;
use crate::value::{DictField, Field, Value};

impl<'a> LoadedInventory<'a> {
    pub(in crate::inventory) fn get_service_networks(&self) -> Result<&ServiceNetworks<'a>> {
        let build_networks = || ServiceNetworks::from_manager(self.get_address_manager());
        self.file_templates.service_networks.get_or_init(build_networks).as_result()
    }

    pub(super) fn generate_dnsmasq_file(&self, options: &DictField, node: &RenderedNode) -> Result<String> {
        let find_mac = |node: &str, network: &str| self.find_node_mac(node, network);
        generate_dnsmasq_config(self.get_service_networks()?, self.get_node_name(node.id), options, &find_mac)
    }

    pub(super) fn generate_zone_file(&self, options: &DictField, node: &RenderedNode) -> Result<String> {
        generate_dns_zone(self.get_service_networks()?, node.name, options)
    }

    /// Returns the normalized `_net:<network>:mac` of `node`.
    fn find_node_mac(&self, node: &str, network: &str) -> Result<Option<String>> {
        let arena = &Bump::new();
        let networks = self.read_node_section(arena, node, NodeSection::Parameters, Some(NET))?;
        let mac = networks.and_then(|networks| networks.get_member(network)?.get_child("mac"));
        let Some(mac) = mac.filter(|mac| mac.value != Value::Null) else { return Ok(None) };
        let field = Field::new(format!("{NET}:{network}:mac"), mac.value, mac.origin);
        let mac = parse_mac(field.read_string()?).ok_or_else(|| {
            field.create_error(Code::BadAddress, "is not a valid MAC address").with_node(node)
        })?;
        Ok((mac != PLACEHOLDER_MAC).then_some(mac))
    }
}
