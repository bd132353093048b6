//! Reads and validates the k3s options in `_k3s:config` and `_k3s:unchecked_config`.

use std::borrow::Cow;

use indexmap::IndexMap;

use super::agent_filter::has_agent_token;
use super::formats::find_format;
use super::options::{self, OptionScope, OptionType, SECRET_KEYS};
use super::read_entries;
use super::token::validate_token;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, collect_results};
use crate::engine::{node_files, settings};
use crate::value::{DictField, ExtendedValue, Field, Value, python};

const PORT_KEYS: [&str; 5] =
    ["advertise-port", "apiserver-port", "https-listen-port", "lb-server-port", "supervisor-port"];
/// Options with a format for which k3s treats an empty string as unset.
const UNSET_IF_EMPTY_KEYS: [&str; 10] = [
    "apiserver-bind-address",
    "bind-address",
    "container-runtime-endpoint",
    "datastore-endpoint",
    "etcd-s3-config-secret",
    "etcd-s3-proxy",
    "helm-job-image",
    "image-service-endpoint",
    "system-default-registry",
    "vpn-auth",
];

/// A node's k3s options, without those that its role does not accept.
#[derive(Debug, Default)]
pub struct K3sConfig<'a> {
    fields: IndexMap<&'a str, Field<'a>>,
    /// The keys of `fields` that come from `unchecked_config`.
    unchecked_keys: Vec<&'a str>,
}

impl<'a> K3sConfig<'a> {
    pub fn from_fields(k3s: &DictField<'a>, is_server: bool) -> Result<Self> {
        let checked = read_entries(k3s, "config")?.into_iter().map(|entry| (entry, true));
        let unchecked = read_entries(k3s, "unchecked_config")?.into_iter().map(|entry| (entry, false));
        let excluded_scope = if is_server { OptionScope::Agents } else { OptionScope::Servers };
        let omits_server_token = !is_server && has_agent_token(k3s.as_field().value);
        let mut config = Self::default();
        let mut errors = Diagnostics::default();
        for ((key, field), is_checked) in checked.chain(unchecked) {
            let Some(field) = errors.collect_errors(read_option(key, field, is_checked)) else { continue };
            if options::find_option(key).is_some_and(|(scope, _)| scope == excluded_scope)
                || (key == "token" && omits_server_token)
            {
                continue;
            }
            if matches!(key, "token" | "agent-token") {
                errors.collect_errors(validate_token(&field, is_server));
            }
            if !is_checked {
                config.unchecked_keys.push(key);
            }
            if let Some(first) = config.fields.insert(key, field.clone()) {
                errors
                    .push(field.create_error(Code::K3sKey, "is also in `config`").with_origin(first.origin));
            }
        }
        errors.check_errors()?;
        Ok(config)
    }

    pub fn get_field(&self, key: &str) -> Option<&Field<'a>> {
        self.fields.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &Field<'a>)> {
        self.fields.iter().map(|(key, field)| (*key, field))
    }

    /// Whether the option `key` is subject to the checks that depend on the k3s release.
    pub fn is_checked(&self, key: &str) -> bool {
        !self.unchecked_keys.contains(&key)
    }

    pub fn get_origin(&self, key: &str) -> Origin {
        self.get_field(key).map_or(Origin::BUILT_IN, |field| field.origin)
    }

    pub fn get_string(&self, key: &str) -> Option<&'a str> {
        self.get_field(key)?.value.as_str().filter(|text| !text.is_empty())
    }

    pub fn get_bool(&self, key: &str) -> bool {
        self.get_field(key).is_some_and(|field| field.value == Value::Bool(true))
    }

    pub fn get_port(&self, key: &str) -> Option<u16> {
        self.get_field(key)?.read_integer().ok()?.try_into().ok()
    }

    /// Returns the items of the list option `key`, split at commas if k3s splits that option.
    pub fn list_items(&self, key: &str) -> Vec<(&'a str, Field<'a>)> {
        let is_comma_list =
            options::find_option(key).is_some_and(|(_, option_type)| option_type == OptionType::CommaList);
        let split_item = |item: Field<'a>| {
            let parts = item.value.as_str().unwrap_or_default().split(move |c| is_comma_list && c == ',');
            parts.map(str::trim).filter(|part| !part.is_empty()).map(move |part| (part, item.clone()))
        };
        self.get_field(key).map(Field::read_one_or_more).into_iter().flatten().flat_map(split_item).collect()
    }

    pub fn iter_strings(&self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.list_items(key).into_iter().map(|(text, _)| text)
    }

    /// Joins `relative_path` to k3s's data directory.
    pub fn get_data_path(&self, relative_path: &str) -> String {
        format!(
            "{}/{relative_path}",
            self.get_string("data-dir").unwrap_or("/var/lib/rancher/k3s").trim_end_matches('/')
        )
    }

    pub fn get_flannel_backend(&self) -> &'a str {
        self.get_string("flannel-backend").unwrap_or("vxlan")
    }

    pub fn get_api_port(&self) -> u16 {
        self.get_port("https-listen-port").unwrap_or(6443)
    }

    /// Returns the port on which a server accepts joining nodes.
    pub fn get_join_port(&self) -> u16 {
        self.get_port("supervisor-port").unwrap_or(self.get_api_port())
    }
}

/// Formats a scalar as a command-line argument.
pub fn format_scalar<'a>(field: &Field<'a>) -> Result<Cow<'a, str>> {
    match field.value {
        Value::Bool(flag) => Ok(Cow::Borrowed(if flag { "true" } else { "false" })),
        Value::Int(_) | Value::Float(_) | Value::Extended(ExtendedValue::BigInt(_)) => {
            Ok(python::format_value(field.value))
        }
        _ => field.read_string().map(Cow::Borrowed),
    }
}

pub fn require_one_of(field: &Field, words: &[&str]) -> Result<()> {
    settings::read_choice(field, &words.iter().map(|word| (*word, ())).collect::<Vec<_>>())
}

fn create_unknown_key_error(key: &str, field: &Field) -> Diagnostic {
    let error = field.create_error(Code::UnknownKey, "is not a k3s key");
    match options::get_replacement(key) {
        Some(replacement) => error.with_help(format!("k3s replaced this option with `{replacement}`")),
        None => error
            .with_help("put options of a newer k3s release in `_k3s:unchecked_config`")
            .with_suggestion(key, options::iter_option_names()),
    }
}

/// Validates the option `key`, and normalizes a flag to a boolean. If not `is_checked`, unknown
/// keys, enumeration values and datastore schemes are accepted.
fn read_option<'a>(key: &str, mut field: Field<'a>, is_checked: bool) -> Result<Field<'a>> {
    if let Some(reason) = options::get_rejection_reason(key) {
        return Err(field.create_error(Code::K3sKey, "cannot be set").with_help(reason).into());
    }
    match options::find_option(key) {
        Some((_, OptionType::Flag)) => field.value = Value::Bool(field.read_bool()?),
        Some((_, option_type)) => validate_value(key, option_type, &field, is_checked)?,
        None if is_checked => return Err(create_unknown_key_error(key, &field).into()),
        None => {
            collect_results(field.read_one_or_more(), |item| format_scalar(&item))?;
        }
    }
    Ok(field)
}

fn validate_value(key: &str, option_type: OptionType, field: &Field, is_checked: bool) -> Result<()> {
    match option_type {
        OptionType::Number if PORT_KEYS.contains(&key) => {
            require_valid(field, (1..=65535).contains(&field.read_integer()?), "a port from 1 to 65535")
        }
        OptionType::Number => require_valid(field, field.read_integer()? >= 0, "0 or greater"),
        OptionType::List | OptionType::CommaList => {
            collect_results(field.read_one_or_more(), |item| {
                let mut words = item.read_string()?.split(',').map(str::trim).filter(|word| !word.is_empty());
                words.try_for_each(|word| validate_text(key, word, &item, is_checked))
            })?;
            Ok(())
        }
        _ if key == "write-kubeconfig-mode" => node_files::read_file_mode(field).map(drop),
        _ => validate_text(key, field.read_string()?, field, is_checked),
    }
}

/// Validates `text`, the value of the option `key` or one item of it.
fn validate_text(key: &str, text: &str, field: &Field, is_checked: bool) -> Result<()> {
    if SECRET_KEYS.contains(&key) && has_template_syntax(text) {
        let error =
            field.create_error(Code::K3sValue, "contains a Jinja expression, which is never expanded");
        let help =
            "k3s would use the literal text; use a reference, or omit a token so that the runner supplies it";
        return Err(error.with_help(help).into());
    }
    if let Some(choices) = options::get_allowed_values(key).filter(|_| is_checked) {
        return require_one_of(&Field { value: Value::String(text), ..field.clone() }, choices);
    }
    match find_format(key) {
        Some(_) if key == "datastore-endpoint" && !is_checked => Ok(()),
        Some(_) if text.is_empty() && UNSET_IF_EMPTY_KEYS.contains(&key) => Ok(()),
        Some((is_valid, expected)) => require_valid(field, is_valid(text), expected),
        None => Ok(()),
    }
}

fn has_template_syntax(text: &str) -> bool {
    let is_delimited =
        |(start, end): (&str, &str)| text.split_once(start).is_some_and(|(_, rest)| rest.contains(end));
    [("{{", "}}"), ("{%", "%}")].into_iter().any(is_delimited)
}

fn require_valid(field: &Field, is_valid: bool, expected: &str) -> Result<()> {
    if is_valid {
        return Ok(());
    }
    Err(field.create_error(Code::K3sValue, format_args!("must be {expected}")).into())
}
