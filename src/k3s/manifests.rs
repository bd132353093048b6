//! Reads and validates `_k3s:manifests`.

use sha2::{Digest, Sha256};

use super::config::K3sConfig;
use super::labels::{is_domain, is_name};
use super::read_entries;
use crate::diagnostic::{Code, Origin, Result, collect_results};
use crate::value::{DictField, Value};

/// The manifests that k3s rewrites at every start, including the files in `metrics-server/`.
const PACKAGED_MANIFESTS: &str = "aggregated-metrics-reader auth-delegator auth-reader ccm coredns gateway-api-crd \
    local-storage metrics-apiservice metrics-server metrics-server-deployment metrics-server-service \
    resource-reader rolebindings runtimes traefik";

/// One file in the auto-deploying manifests directory of the prime.
#[derive(Debug)]
pub struct Manifest<'a> {
    pub name: &'a str,
    /// Objects, or YAML text.
    pub documents: Vec<Value<'a>>,
    pub origin: Origin,
}

pub fn read_manifests<'a>(k3s: &DictField<'a>, config: &K3sConfig<'a>) -> Result<Vec<Manifest<'a>>> {
    collect_results(read_entries(k3s, "manifests")?, |(name, field)| {
        let reject_name =
            |problem, help| Err(field.create_error(Code::K3sManifest, problem).with_help(help).into());
        if !is_domain(name) || !is_name(name) || name.contains('.') {
            return reject_name(
                "has an invalid manifest name",
                "use at most 63 lower-case letters, digits and `-`",
            );
        }
        if PACKAGED_MANIFESTS
            .split(' ')
            .chain(config.iter_strings("disable"))
            .any(|reserved| reserved == name)
        {
            let help = "k3s would overwrite it or delete its objects; choose another name";
            return reject_name("has the name of a packaged or disabled manifest", help);
        }
        let documents = collect_results(field.read_one_or_more(), |document| {
            if document.value.as_str().is_none() {
                let object = document.read_dict()?;
                collect_results(["apiVersion", "kind"], |key| object.require_field(key)?.read_string())?;
            }
            Ok(document.value)
        })?;
        Ok(Manifest { name, documents, origin: field.origin })
    })
}

/// Returns a unique manifest name without dots. k3s truncates file names at the first dot, and
/// two files with the same truncated name delete each other's objects.
pub fn format_node_manifest_name(node_name: &str) -> String {
    let [a, b, c, d, ..]: [u8; 32] = Sha256::digest(node_name).into();
    format!("node-{}-{:08x}", node_name.replace('.', "-"), u32::from_be_bytes([a, b, c, d]))
}
