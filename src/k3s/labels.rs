//! Validates names, labels and taints by the Kubernetes rules. A kubelet exits on an invalid one.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::config::{K3sConfig, format_scalar, require_one_of};
use super::read_entries;
use crate::diagnostic::{Code, Diagnostic, Origin, Result, collect_results};
use crate::value::{DictField, Field, Value};

pub const PRIME_LABEL: &str = "node-role.kubernetes.io/prime";
pub const MAX_NAME_LENGTH: usize = 63;
const MAX_DOMAIN_LENGTH: usize = 253;
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const NAME_RULE: &str = "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at both ends";

/// The labels in reserved Kubernetes domains that a kubelet may set on its Node.
const KUBELET_LABELS: [&str; 10] = [
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

pub type Labels<'a> = BTreeMap<&'a str, String>;

/// A Node taint. It displays as `key[=value]:Effect`.
#[derive(Debug, Serialize)]
pub struct Taint<'a> {
    key: &'a str,
    #[serde(skip_serializing_if = "String::is_empty")]
    value: String,
    effect: &'a str,
    #[serde(skip)]
    origin: Origin,
}

impl fmt::Display for Taint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let separator = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{separator}{}:{}", self.key, self.value, self.effect)
    }
}

/// Whether `text` has only characters that `is_allowed`, and a letter or digit at both ends.
pub fn is_word(text: &str, is_allowed: impl Fn(char) -> bool) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric) && text.ends_with(is_alphanumeric) && text.chars().all(is_allowed)
}

/// Whether `text` is a lower-case DNS name.
pub fn is_domain(text: &str) -> bool {
    let is_dns_label = |part| is_word(part, |c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    text.len() <= MAX_DOMAIN_LENGTH && text.split('.').all(is_dns_label)
}

/// Whether `text` is valid as a label name or label value.
pub fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_LENGTH && is_word(text, |c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Whether only the API server may set this label.
pub fn is_restricted(key: &str) -> bool {
    let prefix = key.split_once('/').map_or("", |(prefix, _)| prefix);
    let is_in_domain = |domain: &str| {
        prefix.strip_suffix(domain).is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
    };
    (is_in_domain("kubernetes.io") || is_in_domain("k8s.io"))
        && !(is_in_domain("node.kubernetes.io")
            || is_in_domain("kubelet.kubernetes.io")
            || KUBELET_LABELS.contains(&key))
}

pub fn iter_label_pairs<'l>(labels: &'l Labels) -> impl Iterator<Item = String> + 'l {
    labels.iter().map(|(key, value)| format!("{key}={value}"))
}

pub fn read_labels<'a>(k3s: &DictField<'a>, config: &K3sConfig<'a>) -> Result<Labels<'a>> {
    let config_entries = config.list_items("node-label").into_iter().map(|(text, field)| {
        let (key, value) = text.split_once('=').unwrap_or((text, ""));
        (key, Field { value: Value::String(value), ..field })
    });
    let labels = collect_results(config_entries.chain(read_entries(k3s, "labels")?), |(key, field)| {
        if key == PRIME_LABEL {
            return Err(field
                .create_error(Code::K3sLabel, "cannot be set")
                .with_help("it is derived from `_k3s:role`")
                .into());
        }
        check_key(Code::K3sLabel, key, &field)?;
        Ok((key, read_value(Code::K3sLabel, &field)?))
    })?;
    Ok(labels.into_iter().collect())
}

pub fn read_taints<'a>(k3s: &DictField<'a>, config: &K3sConfig<'a>) -> Result<Vec<Taint<'a>>> {
    let config_entries = config.list_items("node-taint").into_iter().map(|(_, field)| field);
    let k3s_entries = k3s.read_optional("taints", Field::read_list)?.unwrap_or_default();
    let mut taints = indexmap::IndexMap::new();
    collect_results(config_entries.chain(k3s_entries), |field| {
        let taint = Taint::from_field(&field)?;
        let value = taint.value.clone();
        let origin = taint.origin;
        let first = taints.entry((taint.key, taint.effect)).or_insert(taint);
        if first.value == value {
            return Ok(());
        }
        let error = Diagnostic::new_error(Code::K3sTaint, "two taints have the same key and effect");
        Err(error.with_origin(origin).with_label(first.origin, "first defined here").into())
    })?;
    Ok(taints.into_values().collect())
}

impl<'a> Taint<'a> {
    /// Returns `key:Effect`, which is unique among the taints of a Node.
    pub fn format_identity(&self) -> String {
        format!("{}:{}", self.key, self.effect)
    }

    /// Parses a dict, or the string `key[=value]:Effect`.
    fn from_field(field: &Field<'a>) -> Result<Self> {
        let create_field = |text| Field { value: Value::String(text), ..field.clone() };
        let (key, value, effect) = match field.value {
            Value::String(text) => {
                let (pair, effect) = text.rsplit_once(':').unwrap_or((text, ""));
                let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
                (
                    create_field(key),
                    create_field(value),
                    Field { path: format!("{}:effect", field.path), ..create_field(effect) },
                )
            }
            _ => {
                let dict = field.read_dict()?;
                dict.reject_unknown_keys(&["key", "value", "effect"])?;
                (
                    dict.require_field("key")?,
                    dict.get_field("value").unwrap_or_else(|| create_field("")),
                    dict.require_field("effect")?,
                )
            }
        };
        check_key(Code::K3sTaint, key.read_string()?, &key)?;
        require_one_of(&effect, &EFFECTS)?;
        let value = read_value(Code::K3sTaint, &value)?;
        Ok(Self { key: key.read_string()?, value, effect: effect.read_string()?, origin: field.origin })
    }
}

fn check_key(code: Code, key: &str, field: &Field) -> Result<()> {
    if key.split_once('/').map_or(is_name(key), |(prefix, name)| is_domain(prefix) && is_name(name)) {
        return Ok(());
    }
    let help = format!("a key is an optional lower-case DNS name and `/`, then {NAME_RULE}");
    Err(field.create_error(code, "has an invalid Kubernetes key").with_help(help).into())
}

fn read_value(code: Code, field: &Field) -> Result<String> {
    // YAML reads the version 1.10 as 1.1.
    let value =
        if let Value::Float(_) = field.value { field.read_string()?.into() } else { format_scalar(field)? };
    if value.is_empty() || is_name(&value) {
        return Ok(value.into_owned());
    }
    let error = field.create_error(code, "has an invalid Kubernetes value");
    Err(error.with_help(format!("a value is empty, or {NAME_RULE}")).into())
}
