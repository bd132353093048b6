//! The text formats of k3s's options, as k3s and its libraries parse them.

use std::net::{IpAddr, Ipv6Addr};

use super::cron::is_schedule;
use super::labels::{is_domain, is_name};

const DATASTORE_SCHEMES: [&str; 9] =
    ["postgres", "postgresql", "mysql", "sqlite", "nats", "jetstream", "http", "https", "unix"];
/// Linux's `IFNAMSIZ`, without the terminating null byte.
const MAX_DEVICE_NAME_LENGTH: usize = 15;

/// A predicate for the value of an option, and the description of the values that satisfy it.
pub type Format = (fn(&str) -> bool, &'static str);

/// Returns the format of the option `key`, or of each of its items if it is a list.
pub fn find_format(key: &str) -> Option<Format> {
    Some(match key {
        "agent-token-file" | "data-dir" | "private-registry" | "token-file" => {
            (is_normalized_absolute_path, "an absolute path with no `.` or `..` in it")
        }
        "airgap-extra-registry" | "system-default-registry" => {
            (is_registry_prefix, "a registry such as registry.example:5000, with no scheme or trailing `/`")
        }
        "apiserver-bind-address" | "bind-address" => (is_address, "an IP address, with no port"),
        "cluster-domain" | "node-external-dns" | "node-internal-dns" => (is_dns_name, "a DNS name"),
        "container-runtime-endpoint" | "image-service-endpoint" => {
            (is_socket, "the absolute path of a socket, with or without `unix://`")
        }
        "datastore-endpoint" => {
            (is_datastore_url, "a URL with the scheme postgres, mysql, sqlite, nats, http or https")
        }
        "etcd-s3-config-secret" => (is_domain, "the name of a Secret, with no namespace"),
        "etcd-s3-endpoint" => (
            is_s3_endpoint,
            "a host with an optional port, and no scheme or path; `etcd-s3-insecure` selects HTTP",
        ),
        "etcd-s3-proxy" => (is_proxy, "`none`, or a URL with a scheme and a host"),
        "etcd-s3-timeout" | "etcd-snapshot-reconcile-interval" => {
            (is_positive_duration, "a duration greater than 0, such as 90s or 1h30m")
        }
        "etcd-snapshot-name" => (is_file_name, "a file name prefix, with no `/`"),
        "etcd-snapshot-schedule-cron" => (
            is_schedule,
            "a cron schedule that matches a date: five fields such as '0 */6 * * *' with weekdays 0 to 6, \
             `@daily` or `@every 6h`",
        ),
        "flannel-iface" => (is_device_name, "the name of one network device"),
        "helm-job-image" | "pause-image" => (is_image, "an image reference, with no scheme"),
        "service-node-port-range" => (is_port_range, "a port range such as 30000-32767"),
        "servicelb-namespace" => (is_namespace, "a namespace: at most 63 lower-case letters, digits and `-`"),
        "tls-san" => (is_certificate_name, "an address or a DNS name, with no port"),
        "vmodule" => (is_vmodule, "a comma-separated list of `pattern=level`"),
        "vpn-auth" => (is_vpn_auth, "name=tailscale,joinKey=KEY[,controlServerURL=URL][,extraArgs=FLAGS]"),
        _ => return None,
    })
}

/// Whether `text` is a non-negative duration in Go's syntax.
pub fn is_duration(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit() || c == '.';
    let mut numbers = text.split(|c| !is_digit(c)).filter(|part| !part.is_empty());
    let mut units = text.split(is_digit).filter(|part| !part.is_empty());
    text == "0"
        || (text.starts_with(is_digit)
            && !text.ends_with(is_digit)
            && numbers.all(|number| number.parse::<f64>().is_ok())
            && units.all(|unit| ["ns", "us", "µs", "ms", "s", "m", "h"].contains(&unit)))
}

/// Whether `text` is `host` or `host:port`, with an IPv6 address in brackets.
pub fn is_authority(text: &str) -> bool {
    let host = match text.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok_and(|port| port > 0) => host,
        _ => text,
    };
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => is_dns_name(&host.replace('_', "-")),
    }
}

fn is_positive_duration(text: &str) -> bool {
    is_duration(text) && text.contains(|c| ('1'..='9').contains(&c))
}

fn is_normalized_absolute_path(path: &str) -> bool {
    let relative_path = path.trim_end_matches('/').strip_prefix('/');
    relative_path.is_some_and(|path| path.split('/').all(|component| !matches!(component, "" | "." | "..")))
}

fn is_file_name(text: &str) -> bool {
    !text.contains('/')
}

fn is_socket(text: &str) -> bool {
    text.strip_prefix("unix://").unwrap_or(text).starts_with('/')
}

fn is_address(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok()
}

fn is_dns_name(text: &str) -> bool {
    is_domain(&text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase())
}

fn is_certificate_name(text: &str) -> bool {
    is_address(text) || text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.*".contains(c))
}

fn is_namespace(text: &str) -> bool {
    is_domain(text) && is_name(text) && !text.contains('.')
}

fn is_device_name(text: &str) -> bool {
    text.len() <= MAX_DEVICE_NAME_LENGTH && !text.contains(|c: char| c.is_whitespace() || "/,".contains(c))
}

fn is_image(text: &str) -> bool {
    !text.split('/').any(str::is_empty)
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@[]".contains(c))
}

/// k3s joins the prefix and an image name with `/`.
fn is_registry_prefix(text: &str) -> bool {
    is_image(text) && text.split('/').next().is_some_and(is_authority)
}

fn is_s3_endpoint(text: &str) -> bool {
    is_authority(text.strip_suffix('/').unwrap_or(text))
}

fn is_proxy(text: &str) -> bool {
    text == "none" || (text.contains("://") && url::Url::parse(text).is_ok_and(|url| url.has_host()))
}

/// Only the scheme is checked: a MySQL DSN such as `tcp(host:3306)/k3s` is not a valid URL.
fn is_datastore_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| DATASTORE_SCHEMES.contains(&scheme))
}

/// Kubernetes accepts `port`, `low-high` and `low+offset`.
fn is_port_range(text: &str) -> bool {
    let parse_bounds = |text: &str| -> Option<(u16, u16)> {
        if let Some((low, offset)) = text.split_once('+') {
            let low: u16 = low.parse().ok()?;
            return Some((low, low.checked_add(offset.parse().ok()?)?));
        }
        let (low, high) = text.split_once('-').unwrap_or((text, text));
        Some((low.parse().ok()?, high.parse().ok()?))
    };
    parse_bounds(text.trim()).is_some_and(|(low, high)| low <= high)
}

fn is_vmodule(text: &str) -> bool {
    text.split(',').filter(|item| !item.is_empty()).all(|item| {
        item.split_once('=')
            .is_some_and(|(pattern, level)| !pattern.is_empty() && level.parse::<u32>().is_ok())
    })
}

fn is_vpn_auth(text: &str) -> bool {
    let settings = text.split_once(",extraArgs=").map_or(text, |(settings, _)| settings);
    let Some(pairs) = settings.split(',').map(|pair| pair.split_once('=')).collect::<Option<Vec<_>>>() else {
        return false;
    };
    pairs.iter().all(|(name, _)| ["name", "joinKey", "controlServerURL"].contains(name))
        && pairs.contains(&("name", "tailscale"))
        && pairs.iter().any(|(name, value)| *name == "joinKey" && !value.is_empty())
}
