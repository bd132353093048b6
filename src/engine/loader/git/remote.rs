//! The repositories of reclass's git storage.
//!
//! A local repository is read in place. A remote one is fetched into a cache by the `git` program,
//! which supports the user's keys, credential helpers and proxies.

use std::path::{Path, PathBuf};

use gix::{ObjectId, ThreadSafeRepository};

use super::cache::fetch_into_cache;
use super::{CommitFileSystem, create_git_error, refs};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::engine::settings::storage::RepositorySettings;

/// A repository as of one fetch.
pub struct FetchedRepository {
    repository: ThreadSafeRepository,
    directory: PathBuf,
}

/// The tip of a branch.
pub struct Branch {
    pub commit: ObjectId,
    /// The path prefix of its files: the repository's directory, `@` and the branch's name.
    pub mount: PathBuf,
}

impl FetchedRepository {
    /// Opens `source`, after a fetch if it is remote. A relative path is resolved against `base`.
    pub fn fetch(source: &RepositorySettings, base: &Path) -> Result<Self> {
        let directory = match parse_repository_url(&source.url) {
            RepositoryLocation::Local(path) => base.join(path),
            RepositoryLocation::Remote(url) => fetch_into_cache(source, url)?,
        };
        let create_open_error = |cause: &dyn std::fmt::Display| {
            create_git_error(format_args!("open the repository {}", directory.display()), cause)
        };
        let real_directory = directory.canonicalize().map_err(|error| create_open_error(&error))?;
        let repository =
            ThreadSafeRepository::open(&real_directory).map_err(|error| create_open_error(&error))?;
        Ok(Self { repository, directory: real_directory })
    }

    pub fn find_branch(&self, name: &str) -> Result<Branch> {
        let tip = refs::find_branch(&self.repository.to_thread_local(), name)?;
        let commit = tip.ok_or_else(|| {
            Diagnostic::new_error(Code::Git, format!("{} has no branch `{name}`", self.directory.display()))
        })?;
        Ok(Branch { commit, mount: format!("{}@{name}", self.directory.display()).into() })
    }

    pub fn open_branch_files(&self, branch: &Branch) -> Result<CommitFileSystem> {
        let files = CommitFileSystem::from_commit(
            self.repository.clone(),
            branch.commit,
            branch.mount.clone(),
            false,
        );
        Ok(files.map_err(|error| create_git_error(format_args!("read {}", branch.mount.display()), error))?)
    }
}

/// A local path, or a URL in the syntax of git.
#[derive(Debug, PartialEq)]
enum RepositoryLocation<'u> {
    Local(&'u str),
    Remote(&'u str),
}

fn parse_repository_url(url: &str) -> RepositoryLocation<'_> {
    let has_path_after_colon = |remainder: &str| {
        let host = remainder.split('/').next().unwrap_or(remainder);
        host.rsplit_once(':').is_some_and(|(_, after_colon)| {
            after_colon.parse::<u16>().is_err() && !after_colon.ends_with(']')
        })
    };
    match url.split_once("://") {
        Some(("file", path)) => RepositoryLocation::Local(path),
        // reclass writes `user@host:path` after a scheme, where git allows only a port.
        Some((scheme, remainder)) if scheme.contains("ssh") && has_path_after_colon(remainder) => {
            RepositoryLocation::Remote(remainder)
        }
        None if !has_path_after_colon(url) => RepositoryLocation::Local(url),
        _ => RepositoryLocation::Remote(url),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repository_urls_are_parsed_as_in_reclass_and_git() {
        assert_eq!(parse_repository_url("file:///srv/a.git"), RepositoryLocation::Local("/srv/a.git"));
        assert_eq!(parse_repository_url("../a:b.git"), RepositoryLocation::Local("../a:b.git"));
        assert_eq!(
            parse_repository_url("git+ssh://git@example.org:salt/a.git"),
            RepositoryLocation::Remote("git@example.org:salt/a.git")
        );
        for url in [
            "ssh://git@example.org:2222/a.git",
            "ssh://[::1]/a.git",
            "git@example.org:a.git",
            "https://u:p@example.org/a",
        ] {
            assert_eq!(parse_repository_url(url), RepositoryLocation::Remote(url));
        }
    }
}
