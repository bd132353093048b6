//! Detects a deleted lock file (for example, an uncommitted one after `git clean`) before a render
//! changes addresses, by comparing with the `addresses.json` of the previous render.

use std::io;
use std::net::IpAddr;
use std::path::Path;

use foldhash::HashMap;

use super::AddressManager;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::network::Owner;
use crate::network::view::{self, NetworkView};
use crate::util::file_system;

/// Identifies an address across renders: map name, network name, value of `per`, whether it is IPv4,
/// and owner. The first address of a subnet from a supernet has no owner.
type AddressKey<'v> = (&'v str, &'v str, Option<&'v str>, bool, Option<Owner<'v>>);

impl AddressManager<'_, '_> {
    /// Fails if a map without a lock file assigns an owner a different address than `addresses_path`
    /// records, or if that file is needed for the comparison and exists but cannot be parsed.
    pub fn check_missing_lock_files(&self, addresses_path: &Path) -> Result<()> {
        let mut networks = Vec::new();
        for loaded in self.load_maps()? {
            if loaded.allocator.lock.as_ref().is_ok_and(|lock| !lock.exists) {
                networks.extend(self.filter_networks(None, Some(loaded.allocator.map.name))?);
            }
        }
        let Some(first_network) = networks.iter().find(|network| iter_addresses(network).next().is_some())
        else {
            return Ok(());
        };
        let file_name = self.state.workspace.shorten_path(addresses_path).display().to_string();
        let create_read_error = |cause: io::Error| {
            let problem = format!("{file_name} cannot be read to compare addresses: {cause}");
            create_missing_lock_error(first_network, &problem, &file_name)
        };
        let bytes = match file_system::read_regular_file(addresses_path, usize::MAX) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            result => result.map_err(create_read_error)?,
        };
        let document = serde_json::from_slice(&bytes).map_err(|cause| create_read_error(cause.into()))?;
        let previous_networks =
            view::parse_networks(&document).map_err(|cause| create_read_error(cause.into()))?;
        let previous_addresses: HashMap<_, _> = previous_networks.iter().flat_map(iter_addresses).collect();
        for network in &networks {
            for (key @ (.., owner), address) in iter_addresses(network) {
                if let Some(&previous) = previous_addresses.get(&key)
                    && previous != address
                {
                    let name = owner.map_or_else(|| network.format_label(), |owner| owner.name.to_owned());
                    let problem = format!("`{name}` would move from {previous} to {address}");
                    return Err(create_missing_lock_error(network, &problem, &file_name).into());
                }
            }
        }
        Ok(())
    }
}

fn iter_addresses<'v>(network: &NetworkView<'v>) -> impl Iterator<Item = (AddressKey<'v>, IpAddr)> {
    let entries = network.subnets.iter().flat_map(|subnet| &subnet.owners);
    let subnets = network.subnets.iter().filter(|subnet| subnet.supernet.is_some());
    let addresses = entries.map(|entry| (Some(entry.owner), entry.address));
    let addresses = addresses.chain(subnets.map(|subnet| (None, subnet.cidr.network())));
    addresses.map(|(owner, address)| {
        ((network.map, network.name, network.per_value, address.is_ipv4(), owner), address)
    })
}

fn create_missing_lock_error(network: &NetworkView, problem: &str, addresses_file: &str) -> Diagnostic {
    let map = network.map;
    let help = format!(
        "restore {map}.lock; {addresses_file} has the previous addresses. To allocate new ones, run `reclassify net lock`"
    );
    Diagnostic::new_error(Code::LockLost, format!("the map `{map}` has no lock file, and {problem}"))
        .with_origin(network.origin)
        .with_help(help)
}
