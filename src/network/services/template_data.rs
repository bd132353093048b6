//! The result of the template function `all_networks`.

use std::net::IpAddr;

use bumpalo::Bump;
use indexmap::IndexMap;
use ipnet::IpNet;
use serde::Serialize;

use super::{ServiceNetwork, ServiceNetworks};
use crate::network::Owner;
use crate::network::view::SubnetView;
use crate::value::Value;

#[derive(Serialize)]
struct NetworkData<'s> {
    map: &'s str,
    name: &'s str,
    address_space: &'s str,
    per_value: Option<&'s str>,
    vlan: Option<u16>,
    mtu: Option<u32>,
    domain: Option<&'s str>,
    dns: &'s [IpAddr],
    bmc: bool,
    subnets: Vec<SubnetData<'s>>,
}

#[derive(Serialize)]
struct SubnetData<'s> {
    cidr: IpNet,
    gateway: Option<IpAddr>,
    pools: IndexMap<&'s str, PoolData>,
    owners: Vec<OwnerData<'s>>,
}

/// Has the keys of a pool in `_net`.
#[derive(Serialize)]
struct PoolData {
    start: IpAddr,
    end: IpAddr,
}

#[derive(Serialize)]
struct OwnerData<'s> {
    address: IpAddr,
    #[serde(flatten)]
    owner: Owner<'s>,
    dns_name: Option<String>,
}

impl ServiceNetworks<'_> {
    /// Returns a list with a dict for each network.
    pub fn to_value<'v>(&self, arena: &'v Bump) -> Value<'v> {
        let networks: Vec<_> = self.networks.iter().map(build_network_data).collect();
        Value::from_serialize(arena, &networks)
    }
}

fn build_network_data<'s>(network: &'s ServiceNetwork) -> NetworkData<'s> {
    let view = &network.view;
    NetworkData {
        map: view.map,
        name: view.name,
        address_space: view.address_space,
        per_value: view.per_value,
        vlan: view.vlan,
        mtu: network.mtu,
        domain: network.domain.as_deref(),
        dns: &network.dns_servers,
        bmc: network.is_bmc,
        subnets: view.subnets.iter().map(|subnet| build_subnet_data(network, subnet)).collect(),
    }
}

fn build_subnet_data<'s>(network: &ServiceNetwork, subnet: &'s SubnetView) -> SubnetData<'s> {
    let pools =
        subnet.pools.iter().map(|(&name, range)| (name, PoolData { start: range.first, end: range.last }));
    let owners = subnet.owners.iter().map(|entry| OwnerData {
        address: entry.address,
        owner: entry.owner,
        dns_name: network.list_dns_names(entry).ok().and_then(|names| names.into_iter().next()),
    });
    SubnetData {
        cidr: subnet.cidr,
        gateway: subnet.gateway,
        pools: pools.collect(),
        owners: owners.collect(),
    }
}
