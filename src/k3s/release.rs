//! Parses a member's k3s version and architecture, and derives the download URLs.

use serde::Serialize;

use crate::diagnostic::{Code, Origin, Result};
use crate::engine::settings::read_choice;
use crate::value::{DictField, Field};

const DEFAULT_DOWNLOAD_URL: &str = "https://github.com/k3s-io/k3s/releases/download";

/// Each accepted architecture name, with its name in k3s releases.
const ARCHITECTURES: [(&str, &str); 9] = [
    ("amd64", "amd64"),
    ("x86_64", "amd64"),
    ("arm64", "arm64"),
    ("aarch64", "arm64"),
    ("arm", "arm"),
    ("armhf", "arm"),
    ("armv7", "arm"),
    ("armv7l", "arm"),
    ("armv8l", "arm"),
];

/// The k3s binary that a member runs.
#[derive(Debug, Default)]
pub struct Release<'a> {
    pub version: &'a str,
    /// The Kubernetes version: major, minor and patch.
    pub number: [u32; 3],
    pub arch: &'static str,
    base_url: &'a str,
}

/// The `download` field of an `install` step.
#[derive(Debug, Serialize)]
pub struct Download {
    arch: &'static str,
    url: String,
    checksum_url: String,
    /// The binary's name in the list of checksums.
    name: &'static str,
}

impl<'a> Release<'a> {
    pub fn from_fields(k3s: &DictField<'a>, lab: &Field<'a>) -> Result<Self> {
        let field = k3s.require_field("version")?;
        let version = field.read_string()?;
        let number = parse_kubernetes_version(version).ok_or_else(|| {
            field.create_error(Code::K3sValue, "must be a k3s release, such as v1.34.3+k3s1")
        })?;
        let arch =
            k3s.get_field("arch").or_else(|| lab.read_dict().ok()?.get_field("arch")).map(|mut arch| {
                if arch.origin == Origin::BUILT_IN {
                    arch.origin = k3s.as_field().origin;
                }
                read_choice(&arch, &ARCHITECTURES)
            });
        let base_url = k3s
            .read_optional("download_url", read_base_url)?
            .unwrap_or(DEFAULT_DOWNLOAD_URL)
            .trim_end_matches('/');
        Ok(Self { version, number, arch: arch.transpose()?.unwrap_or("amd64"), base_url })
    }

    /// Returns `download_url`, unless it is the default.
    pub fn get_mirror_url(&self) -> Option<&'a str> {
        (self.base_url != DEFAULT_DOWNLOAD_URL).then_some(self.base_url)
    }

    pub fn get_download(&self) -> Download {
        let directory = format!("{}/{}", self.base_url, self.version.replace('+', "%2B"));
        let name = match self.arch {
            "arm64" => "k3s-arm64",
            "arm" => "k3s-armhf",
            _ => "k3s",
        };
        let checksum_url = format!("{directory}/sha256sum-{}.txt", self.arch);
        Download { arch: self.arch, url: format!("{directory}/{name}"), checksum_url, name }
    }
}

fn read_base_url<'a>(field: &Field<'a>) -> Result<&'a str> {
    let url = field.read_string()?;
    let problem = match url.split_once("://") {
        Some(_) if url.contains('@') => {
            "cannot contain a user name or password, since the plan contains no secrets"
        }
        Some(_) if !url.contains(|c: char| c.is_whitespace() || "?#".contains(c)) => return Ok(url),
        _ => "must be the URL of a directory, such as https://mirror.example/k3s",
    };
    Err(field.create_error(Code::K3sValue, problem).into())
}

/// Returns the major, minor and patch numbers of a version such as `v1.34.3+k3s1` or `v1.35.0-rc2+k3s1`.
fn parse_kubernetes_version(version: &str) -> Option<[u32; 3]> {
    let parse_number = |digits: &str| if digits.starts_with('+') { None } else { digits.parse::<u32>().ok() };
    let (kubernetes, revision) = version.strip_prefix('v')?.split_once("+k3s")?;
    let (kubernetes, candidate) = kubernetes.split_once("-rc").unwrap_or((kubernetes, "0"));
    parse_number(revision)?;
    parse_number(candidate)?;
    kubernetes.split('.').map(parse_number).collect::<Option<Vec<_>>>()?.try_into().ok()
}
