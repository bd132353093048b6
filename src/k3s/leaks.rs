//! Finds secrets in the parameters and files of an agent, and in the URLs of a plan.

use std::sync::Arc;

use bumpalo::Bump;

use super::Member;
use super::agent_filter::{AgentFilter, has_agent_token, iter_server_entries};
use super::token::{Credential, parse_token};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::engine::node_files::NodeFile;
use crate::secrets::has_secret_name;
use crate::secrets::key_patterns::SecretKeyPatterns;
use crate::value::{Entry, LocatedValue, Value, reserved_keys, yaml};

/// A shorter secret matches only a whole value, because it occurs in unrelated text by chance.
const MIN_SUBSTRING_LENGTH: usize = 6;
const REMEDY: &str = "define the secret and every reference to it in a class that only servers include";

/// A credential with the key and origin of its definition.
#[derive(Clone, Copy)]
struct Secret<'a> {
    text: &'a str,
    key: &'a str,
    origin: Origin,
}

impl Secret<'_> {
    fn is_in(&self, text: &str) -> bool {
        if self.text.len() < MIN_SUBSTRING_LENGTH {
            text.trim() == self.text
        } else {
            text.contains(self.text)
        }
    }
}

/// The secrets that only the servers of a cluster may have.
#[derive(Clone)]
pub struct ServerSecrets<'a> {
    key_patterns: Arc<SecretKeyPatterns>,
    secrets: Vec<Secret<'a>>,
    /// Not a leak, even if it contains a server secret as a substring.
    agent_token: Option<&'a str>,
}

impl<'a> ServerSecrets<'a> {
    /// Returns the secrets in the entries that `filter` removes.
    pub fn from_filter(
        arena: &'a Bump,
        key_patterns: &Arc<SecretKeyPatterns>,
        filter: &AgentFilter<'a>,
    ) -> Self {
        Self::from_entries(arena, key_patterns, filter.server_entries.iter().copied())
    }

    /// Returns the secrets in `server_settings`, the `_k3s` of each server of a cluster.
    pub(super) fn from_servers(
        arena: &'a Bump,
        key_patterns: &Arc<SecretKeyPatterns>,
        server_settings: &[Value<'a>],
    ) -> Self {
        let has_agent_token = server_settings.iter().copied().any(has_agent_token);
        let entries = server_settings.iter().flat_map(|k3s| iter_server_entries(*k3s, has_agent_token));
        Self::from_entries(arena, key_patterns, entries)
    }

    fn from_entries(
        arena: &'a Bump,
        key_patterns: &Arc<SecretKeyPatterns>,
        server_entries: impl Iterator<Item = Entry<'a>>,
    ) -> Self {
        let mut result =
            Self { key_patterns: Arc::clone(key_patterns), secrets: Vec::new(), agent_token: None };
        for entry in server_entries {
            result.add_entry(arena, &entry);
        }
        result.secrets.retain(|secret| !secret.text.is_empty());
        result
    }

    fn add_entry(&mut self, arena: &'a Bump, entry: &Entry<'a>) {
        let key = entry.key.as_str();
        let create_secret = |text| Secret { text, key, origin: entry.origin };
        match (key, entry.value.as_str()) {
            ("agent-token", token) => self.agent_token = token,
            ("token", Some(token)) => self.secrets.push(create_secret(match parse_token(token) {
                Some(Credential::Password(password)) => password,
                _ => token,
            })),
            ("datastore-endpoint" | "etcd-s3-proxy", Some(url)) => {
                self.secrets.extend(find_url_password(url).map(create_secret));
            }
            ("etcd-s3-access-key" | "etcd-s3-secret-key" | "etcd-s3-session-token", Some(text)) => {
                self.secrets.push(create_secret(text));
            }
            ("manifests", _) => {
                for manifest in entry.value.as_entries() {
                    self.add_manifest(arena, LocatedValue { value: manifest.value, origin: manifest.origin });
                }
            }
            _ if key.ends_with("_args") => {
                self.secrets.extend(list_credentials(&self.key_patterns, entry.value))
            }
            _ => {}
        }
    }

    /// Adds the credentials of each `Secret` in `manifest`: an object, YAML text, or a list of those.
    fn add_manifest(&mut self, arena: &'a Bump, manifest: LocatedValue<'a>) {
        let LocatedValue { value, origin } = manifest;
        for item in value.get_member("items").unwrap_or(value).as_items() {
            self.add_manifest(arena, *item);
        }
        for document in value.as_str().into_iter().flat_map(iter_secret_documents) {
            // k3s cannot apply a document that is not valid YAML.
            if let Ok(value @ Value::Map(_)) = yaml::load_fragment(arena, document, origin) {
                self.add_manifest(arena, LocatedValue { value, origin });
            }
        }
        if value.get_member("kind") != Some(Value::String("Secret")) {
            return;
        }
        let key_patterns = &self.key_patterns;
        // Outside a `Secret`, a name such as `key` is too common to mark a credential.
        let is_credential = |key: &str, text: &str| {
            has_secret_name(key_patterns, &[key], Value::String(text))
                || key.to_ascii_lowercase().ends_with("key")
        };
        for data in ["data", "stringData"].into_iter().filter_map(|key| value.get_member(key)) {
            self.secrets.extend(list_matching_strings(data, is_credential));
        }
    }

    /// Fails if a string in `parameters` or `exports`, the filtered values of an agent, contains a secret.
    pub fn check_values(mut self, parameters: Value, exports: Value) -> Result<()> {
        self.remove_registry_credentials(parameters);
        self.find_value_leaks(parameters, exports).check_errors()
    }

    /// Fails if one of `declared_files`, the `_files` of an agent with `parameters`, contains a secret.
    pub(super) fn check_files(mut self, parameters: Value, declared_files: &[NodeFile]) -> Result<()> {
        self.remove_registry_credentials(parameters);
        let find_file_leak = |file: &NodeFile| {
            self.find_leak(&file.content, file.origin, || format!("the file `{}`", file.path))
        };
        declared_files.iter().filter_map(find_file_leak).collect::<Diagnostics>().check_errors()
    }

    /// An image pull Secret may repeat a password of `registries.yaml`, which agents need.
    fn remove_registry_credentials(&mut self, parameters: Value) {
        let Some(registries) =
            parameters.get_member(super::PARAMETER).and_then(|k3s| k3s.get_member("registries"))
        else {
            return;
        };
        let credentials = list_credentials(&self.key_patterns, registries);
        self.secrets.retain(|secret| {
            secret.key == "token" || credentials.iter().all(|shared| shared.text != secret.text)
        });
    }

    /// Fails if `export`, the filtered export of an agent at `path`, contains a secret.
    pub fn check_export(&self, path: &[String], export: LocatedValue) -> Result<()> {
        self.find_leaks_below("export", path, export).check_errors()
    }

    fn find_value_leaks<'v>(&self, parameters: Value<'v>, exports: Value<'v>) -> Diagnostics {
        let locate = |value| LocatedValue { value, origin: Origin::BUILT_IN };
        let mut errors = self.find_leaks_below("parameter", &[], locate(parameters));
        errors.extend(self.find_leaks_below("export", &[], locate(exports)));
        errors
    }

    /// Reports each string in `root` that contains a secret. `noun` and `root_path` describe `root`.
    fn find_leaks_below(&self, noun: &str, root_path: &[String], root: LocatedValue) -> Diagnostics {
        let mut errors = Diagnostics::default();
        if self.secrets.is_empty() {
            return errors;
        }
        let mut path = root_path.iter().map(String::as_str).collect();
        visit_strings(root.value, root.origin, &mut path, &mut |path, text, origin| {
            // The node's name and environment are not copies of a secret, even if they equal one.
            if path.first() == Some(&reserved_keys::RECLASS) {
                return;
            }
            errors.extend(self.find_leak(text, origin, || format!("the {noun} `{}`", path.join(":"))));
        });
        errors
    }

    fn find_leak(
        &self,
        text: &str,
        origin: Origin,
        describe_location: impl Fn() -> String,
    ) -> Option<Diagnostic> {
        let secret = self.secrets.iter().find(|secret| {
            secret.is_in(text)
                && self
                    .agent_token
                    .is_none_or(|token| token.is_empty() || text.split(token).any(|part| secret.is_in(part)))
        })?;
        let message = format!("{} of an agent contains the servers' `{}`", describe_location(), secret.key);
        // The flags mask both source lines, whose keys may not name a secret.
        let error = Diagnostic::new_error(Code::K3sToken, message).with_origin(origin.mark_secret());
        let error = error.with_help(REMEDY);
        if secret.origin == origin {
            return Some(error);
        }
        Some(error.with_label(secret.origin.mark_secret(), "only servers use this secret"))
    }
}

/// Fails if the `download_url` of `member`, which the plan contains, includes a credential in `parameters`.
pub fn check_download_url(
    key_patterns: &SecretKeyPatterns,
    member: &Member,
    parameters: Value,
) -> Result<()> {
    let Some(field) = member.k3s.get_field("download_url") else { return Ok(()) };
    let url = field.read_string()?;
    let credentials = list_credentials(key_patterns, parameters);
    let Some(secret) = credentials.iter().find(|secret| secret.is_in(url)) else { return Ok(()) };
    let problem = format!("cannot contain the value of `{}`, since the plan contains no secrets", secret.key);
    let error = field.create_error(Code::K3sValue, problem).with_origin(secret.origin);
    Err(error.with_help("use a mirror that needs no credential in its URL").into())
}

/// Returns the password in `scheme://user:password@host`.
fn find_url_password(url: &str) -> Option<&str> {
    let (credentials, _host) = url.split_once("://")?.1.rsplit_once('@')?;
    Some(credentials.split_once(':')?.1)
}

/// Iterates over the documents of the YAML stream `text` that may contain a `Secret`. Like Kubernetes,
/// it splits `text` at each line that starts with `---`.
fn iter_secret_documents(text: &str) -> impl Iterator<Item = &str> {
    let names_secret_kind = |line: &str| line.contains("kind") && line.contains("Secret");
    text.split("\n---").filter(move |document| document.lines().any(names_secret_kind))
}

/// Returns the strings in `value` whose key names a credential.
fn list_credentials<'a>(key_patterns: &SecretKeyPatterns, value: Value<'a>) -> Vec<Secret<'a>> {
    list_matching_strings(value, |key, text| has_secret_name(key_patterns, &[key], Value::String(text)))
}

/// Returns the strings in `value` that `is_credential` accepts with their key, except paths and short values.
fn list_matching_strings<'a>(
    value: Value<'a>,
    is_credential: impl Fn(&str, &str) -> bool,
) -> Vec<Secret<'a>> {
    let mut secrets = Vec::new();
    visit_strings(value, Origin::BUILT_IN, &mut Vec::new(), &mut |path, text, origin| {
        let Some(&key) = path.last() else { return };
        if text.len() >= MIN_SUBSTRING_LENGTH && !text.starts_with('/') && is_credential(key, text) {
            secrets.push(Secret { text, key, origin });
        }
    });
    secrets
}

/// Calls `visit` with the dict keys that lead to each string in `value`, the string and its origin.
fn visit_strings<'a>(
    value: Value<'a>,
    origin: Origin,
    path: &mut Vec<&'a str>,
    visit: &mut impl FnMut(&[&'a str], &'a str, Origin),
) {
    if let Some(text) = value.as_str() {
        visit(path, text, origin);
    }
    for entry in value.as_entries() {
        path.push(entry.key.as_str());
        visit_strings(entry.value, entry.origin, path, visit);
        path.pop();
    }
    for item in value.as_items() {
        visit_strings(item.value, item.origin, path, visit);
    }
}
