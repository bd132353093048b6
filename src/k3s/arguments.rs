//! Reads the command-line flags of the Kubernetes components.
//!
//! k3s takes lists of `name=value`. `_k3s` also accepts dicts, which classes can override by key.

use super::config::{K3sConfig, format_scalar};
use super::flags::{check_argument, is_repeated_flag, normalize_flag_name};
use super::options::is_server_option;
use super::read_entries;
use crate::diagnostic::{Code, Diagnostics, Origin, Result, collect_results};
use crate::value::{DictField, Field, Value};

/// Each argument dict of `_k3s`, with the k3s option that it is rendered to.
pub const COMPONENTS: [(&str, &str); 8] = [
    ("etcd_args", "etcd-arg"),
    ("helm_controller_args", "helm-controller-arg"),
    ("kube_apiserver_args", "kube-apiserver-arg"),
    ("kube_cloud_controller_manager_args", "kube-cloud-controller-manager-arg"),
    ("kube_controller_manager_args", "kube-controller-manager-arg"),
    ("kube_proxy_args", "kube-proxy-arg"),
    ("kube_scheduler_args", "kube-scheduler-arg"),
    ("kubelet_args", "kubelet-arg"),
];

/// Kubelet flags that k3s sets itself, each with the `_k3s` key to use instead.
const RESERVED_KUBELET_FLAGS: [(&str, &str); 3] = [
    ("hostname-override", "config:node-name"),
    ("node-labels", "labels"),
    ("register-with-taints", "taints"),
];

/// One flag of one component.
#[derive(Debug)]
pub struct Argument<'a> {
    /// The k3s key, such as `kubelet-arg`.
    pub key: &'static str,
    /// Ends in `+` or `-` if it adds to k3s's own value.
    pub name: &'a str,
    pub value: String,
    pub origin: Origin,
}

/// Returns the arguments of the components that run on the node's role. Their flags are validated for
/// the Kubernetes release 1.`minor`.
pub fn read_arguments<'a>(
    k3s: &DictField<'a>,
    config: &K3sConfig<'a>,
    is_server: bool,
    minor: u32,
) -> Result<Vec<Argument<'a>>> {
    let components = collect_results(COMPONENTS, |(dict, key)| {
        let mut arguments = collect_results(config.list_items(key), |(text, field)| {
            let (name, value) = text.split_once('=').unwrap_or((text, "true"));
            Argument::new(key, name, value.to_owned(), &field)
        })?;
        let unchecked_count = if config.is_checked(key) { 0 } else { arguments.len() };
        let entry_arguments = collect_results(read_entries(k3s, dict)?, |(name, field)| {
            collect_results(format_argument_values(name, &field)?, |value| {
                Argument::new(key, name, value, &field)
            })
        })?;
        arguments.extend(entry_arguments.into_iter().flatten());
        if !is_server && is_server_option(key) {
            return Ok(Vec::new());
        }
        let checked_arguments = arguments[unchecked_count..].iter();
        checked_arguments
            .filter_map(|argument| check_argument(argument, minor))
            .collect::<Diagnostics>()
            .check_errors()?;
        Ok(arguments)
    })?;
    Ok(components.into_iter().flatten().collect())
}

impl<'a> Argument<'a> {
    fn new(key: &'static str, name: &'a str, value: String, field: &Field) -> Result<Self> {
        let name = name.trim_start_matches('-');
        let flag = normalize_flag_name(name);
        if flag.is_empty() || !flag.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c)) {
            return Err(field.create_error(Code::K3sArgument, "has an invalid flag name").into());
        }
        match RESERVED_KUBELET_FLAGS.iter().find(|(reserved, _)| key == "kubelet-arg" && *reserved == flag) {
            Some((_, replacement)) => Err(field
                .create_error(Code::K3sArgument, "would override a kubelet flag that k3s sets")
                .with_help(format!("use `_k3s:{replacement}`"))
                .into()),
            None => Ok(Self { key, name, value, origin: field.origin }),
        }
    }
}

/// Returns one value for each occurrence of the flag `name`. Unless Kubernetes repeats the flag, a list
/// or dict becomes a single value: `a,b` or `a=1,b=2`.
fn format_argument_values(name: &str, field: &Field) -> Result<Vec<String>> {
    let flag = normalize_flag_name(name);
    let operator = if matches!(flag.as_str(), "eviction-hard" | "eviction-soft") { '<' } else { '=' };
    let parts = match field.value {
        // YAML reads the version 1.30 as 1.3.
        Value::Float(_) if name.contains("version") => field.read_string().map(|text| vec![text.to_owned()]),
        Value::Map(_) => {
            let dict = field.read_dict()?;
            let defined_entries = dict.iter().filter(|(_, field)| field.value != Value::Null);
            collect_results(defined_entries, |(name, field)| {
                Ok(format!("{name}{operator}{}", format_scalar(&field)?))
            })
        }
        _ => collect_results(field.read_one_or_more(), |item| Ok(format_scalar(&item)?.into_owned())),
    }?;
    Ok(if is_repeated_flag(&flag) { parts } else { vec![parts.join(",")] })
}
