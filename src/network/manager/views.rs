//! Lists networks with their owners and free ranges, and renders `addresses.json` and `hosts`.

use bumpalo::Bump;

use super::{AddressManager, AllocationMode};
use crate::diagnostic::Result;
use crate::network::view::{self, AssignmentState, NetworkView};
use crate::network::{Allocation, hosts_file};
use crate::value::encode::Encoder;

impl<'a> AddressManager<'_, 'a> {
    /// Returns all networks. Fails only if a map or a lock file is unusable. Other errors omit the
    /// new addresses; [`Self::collect_address_errors`] reports them.
    pub fn list_networks(&self) -> Result<Vec<NetworkView<'a>>> {
        self.filter_networks(None, None)
    }

    /// Like [`Self::list_networks`], restricted to `network_name` and `map_name` if they are given.
    pub fn filter_networks(
        &self,
        network_name: Option<&str>,
        map_name: Option<&str>,
    ) -> Result<Vec<NetworkView<'a>>> {
        if let Some(name) = network_name {
            // Rejects an unknown name.
            self.select_maps_with_network(name, map_name)?;
        }
        let allocated_state = match self.state.mode {
            AllocationMode::Allocate => AssignmentState::Locked,
            _ => AssignmentState::Preview,
        };
        let empty_allocation = Allocation::default();
        let mut networks = Vec::new();
        for loaded in self.select_maps(map_name)? {
            let allocation = self.get_allocation(loaded).unwrap_or(&empty_allocation);
            if !allocation.is_empty() || loaded.allocator.map.iter_new_subnets().next().is_some() {
                self.record_preview(loaded);
            }
            let is_stale = |network_index, owner| self.is_stale_owner(loaded, network_index, owner);
            networks.extend(loaded.allocator.build_views(allocation, allocated_state, is_stale)?);
        }
        networks.retain(|network| network_name.is_none_or(|name| name == network.name));
        Ok(networks)
    }

    /// Returns the name and content of `addresses.json` and `hosts`. Returns no file if there is no
    /// map, or if there are address errors, which need not affect the nodes of a partial render.
    pub fn render_address_files(&self) -> Result<Vec<(&'static str, Vec<u8>)>> {
        if self.load_maps()?.is_empty() || self.collect_address_errors().has_errors() {
            return Ok(Vec::new());
        }
        let networks = self.list_networks()?;
        let arena = Bump::new();
        let document = view::build_networks_value(&arena, &networks);
        Ok(vec![
            (view::ADDRESSES_FILE, Encoder::Json.to_bytes(document.assume_masked())),
            ("hosts", hosts_file::format_hosts_file(&networks, self.iter_network_maps()?).into()),
        ])
    }
}
