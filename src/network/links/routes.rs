//! Resolves `routes` to addresses, and selects a node's default routes.

use std::net::IpAddr;

use indexmap::IndexMap;
use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use super::{AttachedSubnet, Attachment, NodeLinks};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::network::link_settings::{NextHop, RouteDefinition, RouteTarget};
use crate::network::offset::resolve_offset;
use crate::value::{Field, Spanned, Value};

/// The metric that Linux gives an IPv6 route without one. For IPv4 it is 0.
const DEFAULT_IPV6_METRIC: u32 = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub to: IpNet,
    pub via: IpAddr,
    pub metric: Option<u32>,
    pub origin: Origin,
}

/// Returns one route for each destination of `definition` whose address family has a next hop in
/// `subnets`. `resolve_network` returns the CIDRs of a network that `to` names.
pub fn resolve_route(
    definition: &RouteDefinition,
    subnets: &[AttachedSubnet],
    resolve_network: impl FnOnce(Spanned<&str>) -> Result<Vec<IpNet>>,
) -> Result<Vec<Route>> {
    let origin = definition.to.origin;
    let destinations = match definition.to.value {
        RouteTarget::Cidr(cidr) => vec![cidr],
        RouteTarget::Network(name) => resolve_network(Spanned { value: name, origin })?,
    };
    let mut routes = Vec::new();
    for subnet in subnets {
        let mut same_family =
            destinations.iter().filter(|to| to.addr().is_ipv4() == subnet.is_ipv4()).peekable();
        if same_family.peek().is_some()
            && let Some(via) = resolve_next_hop(definition.via, subnet)?
        {
            routes.extend(same_family.map(|&to| Route { to, via, metric: definition.metric, origin }));
        }
    }
    if routes.is_empty() && !destinations.is_empty() {
        let message = "a route has no next hop in the address family of its `to`";
        let error = Diagnostic::new_error(Code::BadRoute, message)
            .with_origin(origin)
            .with_label(subnets[0].cidr.origin, "the network")
            .with_help("the network needs a subnet of that family, and a `gateway` or `via` in it");
        return Err(error.into());
    }
    Ok(routes)
}

/// Returns `None` if there is no next hop in the address family of `subnet`.
fn resolve_next_hop(via: Option<Spanned<NextHop>>, subnet: &AttachedSubnet) -> Result<Option<IpAddr>> {
    let gateway = subnet.gateway.map(|gateway| gateway.value);
    let Some(via) = via else { return Ok(gateway) };
    let cidr = subnet.cidr.value;
    let address = match via.value {
        NextHop::Address(address) if address.is_ipv4() != subnet.is_ipv4() => return Ok(None),
        NextHop::Address(address) => address,
        NextHop::Offset(offset) => {
            resolve_offset(&Field::new("via", Value::Null, via.origin), subnet.cidr, offset)?
        }
    };
    if is_on_link(cidr, address) || Some(address) == gateway {
        return Ok(Some(address));
    }
    let error = Diagnostic::new_error(Code::BadRoute, "the `via` of a route is not a host of its network");
    Err(error.with_origin(via.origin).with_label(subnet.cidr.origin, format!("the network is {cidr}")).into())
}

/// Whether a host in `cidr` reaches `address` without a router.
pub(super) fn is_on_link(cidr: IpNet, address: IpAddr) -> bool {
    match address {
        IpAddr::V4(_) => {
            let is_reserved = cidr.prefix_len() < 31 && [cidr.network(), cidr.broadcast()].contains(&address);
            cidr.contains(&address) && !is_reserved
        }
        IpAddr::V6(ipv6) => ipv6.is_unicast_link_local() || cidr.contains(&address),
    }
}

impl NodeLinks<'_> {
    /// Returns the routes of each attachment, default routes first. `resolve_network` receives the
    /// name of the attachment and the network that a route's `to` names.
    pub fn resolve_routes(
        &self,
        resolve_network: impl Fn(&str, Spanned<&str>) -> Result<Vec<IpNet>>,
    ) -> Result<Vec<Vec<Route>>> {
        self.check_default_route_name()?;
        let mut errors = Diagnostics::default();
        let mut routes = Vec::new();
        for destination in [IpNet::V4(Ipv4Net::default()), IpNet::V6(Ipv6Net::default())] {
            routes.extend(self.select_default_route(destination)?);
        }
        for (index, attachment) in self.iter_addressed_attachments() {
            for definition in &attachment.routes {
                let resolve_target = |target: Spanned<&str>| resolve_network(attachment.name, target);
                let resolved =
                    errors.collect_errors(resolve_route(definition, &attachment.subnets, resolve_target));
                routes.extend(resolved.into_iter().flatten().map(|route| (index, route)));
            }
        }
        errors.check_errors()?;
        routes.retain(|(_, route)| !self.is_redundant_route(route));
        let mut routes_by_attachment = vec![Vec::new(); self.attachments.len()];
        for (index, route) in deduplicate_routes(routes)? {
            routes_by_attachment[index].push(route);
        }
        Ok(routes_by_attachment)
    }

    fn iter_addressed_attachments(&self) -> impl Iterator<Item = (usize, &Attachment<'_>)> {
        self.attachments.iter().enumerate().filter(|(_, attachment)| attachment.has_host_address())
    }

    /// Whether the node is on the destination of `route`, or is its next hop.
    fn is_redundant_route(&self, route: &Route) -> bool {
        let mut subnets = self.iter_addressed_attachments().flat_map(|(_, attachment)| &attachment.subnets);
        subnets.any(|subnet| subnet.cidr.value == route.to || subnet.address == Some(route.via))
    }

    /// Returns the `default_route` of `attachment`, which the parameter `netplan:default_route` overrides.
    fn get_default_route_flag(&self, attachment: &Attachment) -> Option<Spanned<bool>> {
        let flag = self
            .default_route_name
            .map(|name| Spanned { value: name.value == attachment.name, origin: name.origin });
        flag.or(attachment.default_route)
    }

    /// Returns the default route for the address family of `destination`, with the index of its attachment.
    fn select_default_route(&self, destination: IpNet) -> Result<Option<(usize, Route)>> {
        let mut candidates = Vec::new();
        for (index, attachment) in self.iter_addressed_attachments() {
            let flag = self.get_default_route_flag(attachment);
            if flag.is_some_and(|flag| !flag.value) {
                continue;
            }
            if let Some(flag) = flag
                && attachment.subnets.iter().all(|subnet| subnet.gateway.is_none())
            {
                let message = format!("`{}` has the default route, but no `gateway`", attachment.name);
                let error = Diagnostic::new_error(Code::BadRoute, message).with_origin(flag.origin);
                return Err(error.with_label(attachment.origin, "the network").into());
            }
            for subnet in &attachment.subnets {
                if subnet.is_ipv4() == destination.addr().is_ipv4()
                    && let Some(gateway) = subnet.gateway
                    && subnet.address != Some(gateway.value)
                {
                    let origin = flag.map_or(gateway.origin, |flag| flag.origin);
                    let route = Route { to: destination, via: gateway.value, metric: None, origin };
                    candidates.push((index, route, flag.is_some()));
                }
            }
        }
        if candidates.iter().any(|&(_, _, is_flagged)| is_flagged) {
            candidates.retain(|&(_, _, is_flagged)| is_flagged);
        }
        match candidates[..] {
            [] => Ok(None),
            [(index, route, _)] => Ok(Some((index, route))),
            [(first_index, first, is_flagged), (second_index, second, _), ..] => {
                let [first_name, second_name] =
                    [first_index, second_index].map(|index| self.attachments[index].name);
                let (cause, help) = if is_flagged {
                    ("`default_route`", "remove one, or set `_net:<network>:default_route: false` in a class")
                } else {
                    (
                        "a `gateway`",
                        "set `default_route: true` on one network, or `bmc: true` on a network of BMCs",
                    )
                };
                let message = format!(
                    "the default route is ambiguous: `{first_name}` and `{second_name}` both have {cause}"
                );
                let error = Diagnostic::new_error(Code::AmbiguousDefaultRoute, message).with_help(help);
                Err(error.with_origin(second.origin).with_origin(first.origin).into())
            }
        }
    }

    /// A node without networks may inherit `netplan:default_route` from a common class.
    fn check_default_route_name(&self) -> Result<()> {
        let Some(name) = self.default_route_name else { return Ok(()) };
        let names: Vec<_> =
            self.iter_addressed_attachments().map(|(_, attachment)| attachment.name).collect();
        if names.is_empty() || names.contains(&name.value) {
            return Ok(());
        }
        let message = "`netplan:default_route` does not name a network on which the node has an address";
        let error = Diagnostic::new_error(Code::BadRoute, message).with_origin(name.origin);
        Err(error.with_suggestion(name.value, names).into())
    }
}

/// Drops repeated routes. Fails if two routes have the same destination and metric but different next hops.
fn deduplicate_routes(routes: Vec<(usize, Route)>) -> Result<impl Iterator<Item = (usize, Route)>> {
    let mut unique_routes = IndexMap::new();
    for (index, route) in routes {
        let default_metric = if route.via.is_ipv4() { 0 } else { DEFAULT_IPV6_METRIC };
        let key = (route.to, route.metric.unwrap_or(default_metric));
        let (first_index, first) = *unique_routes.entry(key).or_insert((index, route));
        if (first_index, first.via) != (index, route.via) {
            let error =
                Diagnostic::new_error(Code::BadRoute, "two routes have the same destination and metric")
                    .with_label(route.origin, format!("to {} via {}", route.to, route.via))
                    .with_label(first.origin, format!("via {}", first.via))
                    .with_help("remove one, or give the fallback route a higher `metric`");
            return Err(error.into());
        }
    }
    Ok(unique_routes.into_values())
}
