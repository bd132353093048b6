//! Reads and validates `_k3s:registries`, the content of `registries.yaml`.

use super::formats::is_authority;
use super::read_entries;
use crate::diagnostic::{Code, Result, collect_results};
use crate::value::{DictField, Field, Value};

/// Returns the content of `registries.yaml`, or `None` if it is empty. Rejects the keys and
/// endpoints that k3s would ignore.
pub fn read_registries<'a>(k3s: &DictField<'a>) -> Result<Option<Field<'a>>> {
    let Some(registries) = k3s.read_optional("registries", Field::read_dict)? else { return Ok(None) };
    registries.reject_unknown_keys(&["mirrors", "configs"])?;
    collect_results(["mirrors", "configs"], |section| {
        collect_results(read_entries(&registries, section)?, |(name, field)| {
            validate_registry_name(section, name, &field)?;
            let settings = field.read_dict()?;
            if section == "mirrors" { validate_mirror(&settings) } else { validate_host_config(&settings) }
        })
    })?;
    let has_entries = registries.iter().next().is_some();
    Ok(has_entries.then(|| registries.as_field().clone()))
}

/// containerd looks an entry up by the host and port of an image or endpoint.
fn validate_registry_name(section: &str, name: &str, field: &Field) -> Result<()> {
    if name == "*" || is_authority(name) {
        return Ok(());
    }
    // `name` can contain credentials, so the message omits it.
    let section = Field::new(format!("_k3s:registries:{section}"), field.value, field.origin);
    let error = section.create_error(Code::K3sValue, "has a key that matches no registry");
    Err(error.with_help("use `*`, or a host with an optional port and no scheme or path").into())
}

fn validate_mirror(mirror: &DictField) -> Result<()> {
    mirror.reject_unknown_keys(&["endpoint", "rewrite"])?;
    collect_results(mirror.read_optional("endpoint", Field::read_list)?.unwrap_or_default(), |endpoint| {
        if is_mirror_endpoint(endpoint.read_string()?) {
            return Ok(());
        }
        let problem = "must be an http or https URL with no credentials, such as https://mirror.example:5000";
        Err(endpoint.create_error(Code::K3sValue, problem).into())
    })?;
    collect_results(read_entries(mirror, "rewrite")?, |(pattern, replacement)| {
        if fancy_regex::Expr::parse_tree(pattern).is_err() {
            return Err(replacement
                .create_error(Code::K3sValue, "has an invalid regular expression as its key")
                .into());
        }
        replacement.read_string()
    })?;
    Ok(())
}

/// k3s supplies a missing scheme.
fn is_mirror_endpoint(url: &str) -> bool {
    let (scheme, rest) = url.split_once("://").unwrap_or(("https", url));
    matches!(scheme, "http" | "https") && rest.split('/').next().is_some_and(is_authority)
}

fn validate_host_config(host: &DictField) -> Result<()> {
    host.reject_unknown_keys(&["auth", "tls"])?;
    let auth_keys: &[&str] = &["username", "password", "auth", "identity_token"];
    let tls_keys = &["ca_file", "cert_file", "key_file", "insecure_skip_verify"];
    collect_results([("auth", auth_keys), ("tls", tls_keys)], |(section, keys)| {
        host.read_optional(section, |section| section.read_dict()?.reject_unknown_keys(keys))?;
        collect_results(read_entries(host, section)?, |(key, field)| match (key, field.value) {
            ("insecure_skip_verify", Value::Bool(_)) => Ok(()),
            ("insecure_skip_verify", _) => Err(field.create_type_error("true or false").into()),
            _ => field.read_string().map(drop),
        })
    })?;
    Ok(())
}
