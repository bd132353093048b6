//! `nodes_uri` and `classes_uri` as dicts, for the storage types `yaml_git` and `mixed`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::apply::{read_choice, read_path};
use crate::diagnostic::{Code, Result};
use crate::value::{DictField, Field};

/// The branch name that stands for the name of the node's environment.
pub const ENVIRONMENT_BRANCH: &str = "__env__";
const DEFAULT_FETCH_TIMEOUT: Duration = Duration::from_secs(60);

/// The storage locations that `nodes_uri` and `classes_uri` define as dicts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StorageSettings {
    /// Whether `storage_type` requires `nodes_uri` and `classes_uri` to be dicts.
    pub requires_dict_uris: bool,
    pub nodes: Option<StorageLocation>,
    pub classes: Option<StorageLocation>,
    /// `env_overrides`: the class locations of specific environments.
    pub environments: Vec<(String, StorageLocation)>,
}

/// Where nodes or classes are stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StorageLocation {
    Directory(PathBuf),
    Git {
        repository: RepositorySettings,
        branch: String,
        /// A directory in the repository, or empty.
        root: PathBuf,
    },
}

/// How to fetch one git repository.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RepositorySettings {
    pub url: String,
    pub cache_dir: Option<PathBuf>,
    pub private_key: Option<String>,
    pub fetch_timeout: Duration,
}

impl StorageSettings {
    pub(super) fn set_nodes(&mut self, field: &Field, root: &Path) -> Result<()> {
        self.nodes = Some(read_location(&[&field.read_dict()?], "master", root)?);
        Ok(())
    }

    pub(super) fn set_classes(&mut self, field: &Field, root: &Path) -> Result<()> {
        let defaults = field.read_dict()?;
        self.classes = Some(read_location(&[&defaults], ENVIRONMENT_BRANCH, root)?);
        self.environments.clear();
        for overrides in defaults.read_optional("env_overrides", Field::read_list)?.unwrap_or_default() {
            for (environment, options) in overrides.read_dict()?.iter() {
                let options = options.read_dict()?;
                let mut location = read_location(&[&options, &defaults], ENVIRONMENT_BRANCH, root)?;
                // Under `yaml_git`, but not under `mixed`, an override does not inherit the branch.
                if let (StorageLocation::Git { branch, .. }, None, None) =
                    (&mut location, defaults.get_field("storage_type"), options.get_field("branch"))
                {
                    environment.clone_into(branch);
                }
                self.environments.push((environment.to_owned(), location));
            }
        }
        Ok(())
    }
}

fn parse_timeout(field: &Field) -> Result<Duration> {
    match field.read_integer()? {
        seconds @ 1..=86_400 => Ok(Duration::from_secs(seconds.unsigned_abs())),
        _ => Err(field.create_error(Code::BadSetting, "must be a number of seconds from 1 to 86400").into()),
    }
}

/// Reads a storage location. Each key comes from the first of `layers` that has it.
fn read_location(layers: &[&DictField], default_branch: &str, root: &Path) -> Result<StorageLocation> {
    let find_field = |name| layers.iter().find_map(|fields| fields.get_field(name));
    let read_optional_string = |name| find_field(name).map(|field| field.read_string()).transpose();
    let read_required_string =
        |name| find_field(name).map_or_else(|| layers[0].require_field(name), Ok)?.read_string();
    let is_directory = find_field("storage_type")
        .map(|field| read_choice(&field, &[("yaml_fs", true), ("yaml_git", false)]))
        .transpose()?;
    if is_directory == Some(true) {
        return Ok(StorageLocation::Directory(read_required_string("uri")?.into()));
    }
    if let Some(password) = find_field("password").filter(|field| field.value.as_str() != Some("")) {
        return Err(password
            .create_error(Code::BadSetting, "is not supported")
            .with_help("load the key into an SSH agent instead")
            .into());
    }
    let read_optional_path = |name| find_field(name).map(|field| read_path(&field, root)).transpose();
    let repository = RepositorySettings {
        url: read_required_string("repo")?.to_owned(),
        cache_dir: read_optional_path("cache_dir")?,
        private_key: read_optional_path("privkey")?.map(|key| key.to_string_lossy().into_owned()),
        fetch_timeout: find_field("fetch_timeout")
            .as_ref()
            .map_or(Ok(DEFAULT_FETCH_TIMEOUT), parse_timeout)?,
    };
    let branch = read_optional_string("branch")?.unwrap_or(default_branch).to_owned();
    Ok(StorageLocation::Git {
        repository,
        branch,
        root: read_optional_string("root")?.unwrap_or_default().trim_matches('/').into(),
    })
}
