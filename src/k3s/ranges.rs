//! Validates a cluster's pod and service ranges, which cannot be changed after installation.

use std::net::IpAddr;

use ipnet::IpNet;

use super::addresses::{Family, parse_address, require_one_per_family};
use super::arguments::Argument;
use super::config::K3sConfig;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, collect_results};

pub const PODS: &str = "cluster-cidr";
pub const SERVICES: &str = "service-cidr";
pub const DNS: &str = "cluster-dns";
/// The offset of the default `cluster-dns` address in a service range.
const DNS_OFFSET: usize = 10;
/// Kubernetes divides an IPv6 pod range into at most 2^16 node subnets.
const MAX_IPV6_SUBNET_BITS: u8 = 16;

/// The effective ranges, with k3s's defaults applied. `pods` and `services` have
/// the same families in the same order.
#[derive(Clone, Debug)]
pub struct ClusterRanges {
    pub pods: Vec<IpNet>,
    pub services: Vec<IpNet>,
    pub dns: Vec<IpAddr>,
    /// [`Origin::BUILT_IN`] for a default range, as is `service_origin`.
    pod_origin: Origin,
    service_origin: Origin,
}

fn get_family(range: &IpNet) -> Family {
    Family::from_address(range.addr())
}

/// Returns the address at the zero-based `offset` in `range`.
fn get_address_at(range: &IpNet, offset: usize) -> Option<IpAddr> {
    range.subnets(range.max_prefix_len()).ok()?.nth(offset).map(|host| host.addr())
}

pub fn join_with_commas<T: ToString>(items: &[T]) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(",")
}

fn read_ranges(config: &K3sConfig, key: &str) -> Result<Vec<IpNet>> {
    let ranges = collect_results(config.list_items(key), |(text, field)| match text.parse::<IpNet>() {
        Ok(range) => Ok(range.trunc()),
        Err(_) => Err(field.create_error(Code::K3sValue, "must be a range such as 10.42.0.0/16").into()),
    })?;
    if let Some(field) = config.get_field(key) {
        require_one_per_family(field, ranges.iter().map(IpNet::addr))?;
    }
    Ok(ranges)
}

impl ClusterRanges {
    /// `node_ip` is the server's first address, whose family applies if no range is set.
    pub fn from_config(config: &K3sConfig, node_ip: IpAddr) -> Result<Self> {
        let pods = read_ranges(config, PODS)?;
        let services = read_ranges(config, SERVICES)?;
        let families: Vec<Family> = match [&pods, &services].into_iter().find(|ranges| !ranges.is_empty()) {
            Some(ranges) => ranges.iter().map(get_family).collect(),
            None => vec![Family::from_address(node_ip)],
        };
        let apply_default = |ranges: Vec<IpNet>, v4: &str, v6: &str| {
            let parse_default = |family: &Family| if *family == Family::V4 { v4 } else { v6 }.parse().ok();
            if ranges.is_empty() { families.iter().filter_map(parse_default).collect() } else { ranges }
        };
        let pods = apply_default(pods, "10.42.0.0/16", "fd00:42::/56");
        let services = apply_default(services, "10.43.0.0/16", "fd00:43::/112");
        let pod_origin = config.get_origin(PODS);
        let service_origin = config.get_origin(SERVICES);
        if !services.iter().map(get_family).eq(families) {
            let message = "`cluster-cidr` and `service-cidr` must have the same families in the same order";
            return Err(Diagnostic::new_error(Code::K3sFamily, message)
                .with_origin(service_origin)
                .with_origin(pod_origin)
                .into());
        }
        let ranges = Self { dns: read_dns(config, &services)?, pods, services, pod_origin, service_origin };
        for service in &ranges.services {
            if let Some(pod) = ranges.pods.iter().find(|pod| has_overlap(pod, service)) {
                let error =
                    Diagnostic::new_error(Code::K3sOverlap, "the pod range overlaps the service range");
                let error = error.with_origin(pod_origin).with_origin(service_origin);
                return Err(error
                    .with_help(format!("the pod range is {pod} and the service range is {service}"))
                    .into());
            }
        }
        Ok(ranges)
    }

    pub fn iter_families(&self) -> impl Iterator<Item = Family> {
        self.pods.iter().map(get_family)
    }

    /// Whether neither range is configured.
    pub fn are_default(&self) -> bool {
        self.pod_origin == Origin::BUILT_IN && self.service_origin == Origin::BUILT_IN
    }

    /// Fails if `other` overlaps a pod or service range. `description` names it in the message.
    pub fn check_overlap(&self, other: IpNet, description: &str, origin: Origin) -> Result<()> {
        let mut errors = Diagnostics::default();
        for (kind, key, ranges, range_origin) in [
            ("pod", PODS, &self.pods, self.pod_origin),
            ("service", SERVICES, &self.services, self.service_origin),
        ] {
            let Some(range) = ranges.iter().find(|range| has_overlap(range, &other)) else { continue };
            let qualifier = if range_origin == Origin::BUILT_IN { "k3s's default" } else { "the" };
            let message = format!("{qualifier} {kind} range overlaps {description}");
            let help = format!("{range} overlaps {other}; choose another range in `_k3s:config:{key}`");
            let error = Diagnostic::new_error(Code::K3sOverlap, message);
            errors.push(error.with_origin(range_origin).with_origin(origin).with_help(help));
        }
        errors.check_errors()
    }

    /// Fails unless each pod range has a subnet for each of `node_count` nodes. An error about
    /// default settings is reported at `fallback_origin`.
    pub fn check_capacity(
        &self,
        node_count: usize,
        arguments: &[Argument],
        fallback_origin: Origin,
    ) -> Result<()> {
        let find_argument = |name: &str| {
            arguments
                .iter()
                .rfind(|argument| argument.key == "kube-controller-manager-arg" && argument.name == name)
        };
        let common_mask = find_argument("node-cidr-mask-size");
        if self.pods.len() == 2
            && let Some(argument) = common_mask
        {
            let message = "a dual-stack cluster cannot use `node-cidr-mask-size`";
            let error = Diagnostic::new_error(Code::K3sPodRange, message).with_origin(argument.origin);
            return Err(error.with_help("add `-ipv4` or `-ipv6` to its name").into());
        }
        collect_results(&self.pods, |range| {
            let (name, default_mask) = match get_family(range) {
                Family::V4 => ("node-cidr-mask-size-ipv4", 24),
                Family::V6 => ("node-cidr-mask-size-ipv6", 64),
            };
            let mask_argument = find_argument(name).or(common_mask);
            let reject_range = |problem: &str, help: String| {
                let message = format!("the {} pod range {problem}", get_family(range).as_str());
                let error = Diagnostic::new_error(Code::K3sPodRange, message)
                    .with_origin(self.pod_origin)
                    .with_origin(mask_argument.map_or(Origin::BUILT_IN, |argument| argument.origin))
                    .with_help(help);
                Err(if error.labels.is_empty() { error.with_origin(fallback_origin) } else { error }.into())
            };
            let mask = mask_argument.map_or(Some(default_mask), |argument| argument.value.parse::<u8>().ok());
            let Some(mask) = mask.filter(|mask| *mask <= range.max_prefix_len()) else {
                let help = format!("expected a prefix length; the default is {default_mask}");
                return reject_range("has an invalid node mask size", help);
            };
            let subnet_bits = mask.checked_sub(range.prefix_len());
            if get_family(range) == Family::V6 && subnet_bits > Some(MAX_IPV6_SUBNET_BITS) {
                return reject_range(
                    "is too large",
                    format!("the largest is a /{}", mask - MAX_IPV6_SUBNET_BITS),
                );
            }
            let capacity = subnet_bits.map_or(0, |bits| 1_u64 << bits);
            if capacity < node_count.max(1) as u64 {
                let help = format!(
                    "each node takes a /{mask}, so {range} serves {capacity} of the {node_count} nodes"
                );
                return reject_range("is too small for the cluster's nodes", help);
            }
            Ok(())
        })?;
        Ok(())
    }

    pub fn iter_warnings(&self) -> impl Iterator<Item = Diagnostic> {
        let is_too_large =
            |range: &&IpNet| range.prefix_len() < if get_family(range) == Family::V4 { 12 } else { 112 };
        self.services.iter().filter(is_too_large).map(|_| {
            Diagnostic::new_warning(Code::K3sServiceRange, "the service range is larger than k3s supports")
                .with_origin(self.service_origin)
                .with_help("the largest are a /12 for IPv4 and a /112 for IPv6")
        })
    }
}

fn has_overlap(first: &IpNet, other: &IpNet) -> bool {
    first.contains(other) || other.contains(first)
}

fn read_dns(config: &K3sConfig, services: &[IpNet]) -> Result<Vec<IpAddr>> {
    let configured_addresses = collect_results(config.list_items(DNS), |(text, field)| {
        let dns = parse_address(text, &field)?;
        let problem = match services.iter().find(|range| range.contains(&dns)) {
            None => "is outside the service range",
            Some(range) if get_address_at(range, 1) == Some(dns) => {
                "is the address of the Kubernetes API service"
            }
            Some(range) if dns == range.network() || (dns.is_ipv4() && dns == range.broadcast()) => {
                "is the network or broadcast address of the service range"
            }
            Some(_) => return Ok(dns),
        };
        let error = field.create_error(Code::K3sClusterDns, problem).with_origin(config.get_origin(SERVICES));
        Err(error.with_help(format!("the service range is {}", join_with_commas(services))).into())
    })?;
    if !configured_addresses.is_empty() {
        return Ok(configured_addresses);
    }
    services.iter().map(|range| get_address_at(range, DNS_OFFSET)).collect::<Option<_>>().ok_or_else(|| {
        let message = "the service range is too small to hold the cluster's DNS address";
        let error =
            Diagnostic::new_error(Code::K3sClusterDns, message).with_origin(config.get_origin(SERVICES));
        error.with_help("it needs at least 16 addresses").into()
    })
}
