//! Resolves revisions and branch names to object ids.
//!
//! gix does not read the reftable format, so the `git` program resolves names in such repositories.

use std::path::Path;

use gix::{ObjectId, Repository};

use super::{build_git_command, create_git_error, discover_repository};
use crate::diagnostic::{Diagnostic, Result};

const UNSHALLOW_HELP: &str =
    "fetch the full history with `git fetch --unshallow`; in CI, set the clone depth to 0";

/// Returns the commit that the branch `name` points to, if the branch exists.
pub(super) fn find_branch(repository: &Repository, name: &str) -> Result<Option<ObjectId>> {
    let reference = format!("refs/heads/{name}");
    // An environment name such as `main~1` must not be evaluated as a revision.
    if gix::refs::FullName::try_from(reference.as_str()).is_err() {
        return Ok(None);
    }
    if uses_reftable(repository) {
        return query_git(repository, &["show-ref", "--verify", "--hash", &reference]);
    }
    let tip = repository.find_reference(&reference).ok();
    Ok(tip.and_then(|mut tip| Some(tip.peel_to_id().ok()?.detach())))
}

/// Returns the object that `revision` names. The error states why there is none.
pub(super) fn resolve_revision(repository: &Repository, revision: &str) -> Result<ObjectId> {
    if let Some(id) = find_object_id(repository, revision)? {
        return Ok(id);
    }
    let build_error = |cause: &str| create_git_error(format_args!("read the revision `{revision}`"), cause);
    let name = revision.split(['~', '^']).next().unwrap_or(revision);
    let has_name = find_object_id(repository, name)?.is_some();
    let remote_name = format!("origin/{name}");
    let error = if has_name && is_shallow(repository) {
        build_error("the repository is a shallow clone that lacks this commit").with_help(UNSHALLOW_HELP)
    } else if has_name {
        build_error(&format!("`{name}` has no such ancestor"))
            .with_help(format!("list its history with `git log --oneline {name}`"))
    } else if name == "HEAD" {
        build_error("this branch has no commit yet").with_help("commit the inventory first")
    } else if find_object_id(repository, &remote_name)?.is_some() {
        build_error(&format!("there is no local branch `{name}`")).with_help(format!("use `{remote_name}`"))
    } else if is_shallow(repository) {
        build_error(&format!("no branch, tag or commit in this shallow clone is named `{name}`")).with_help(
            "fetch all branches with `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`",
        )
    } else {
        build_error(&format!("`{name}` is not a branch, a tag or a unique commit id"))
            .with_help("list the branches with `git branch --all`, or update them with `git fetch`")
    };
    Err(error.into())
}

/// Returns the merge base of `revisions` in the repository that contains `directory`.
pub fn merge_base(directory: &Path, revisions: [&str; 2]) -> Result<String> {
    let repository = discover_repository(directory)?.0.to_thread_local();
    let build_error = |cause: &dyn std::fmt::Display| {
        create_git_error(
            format_args!("find the merge base of `{}` and `{}`", revisions[0], revisions[1]),
            cause,
        )
    };
    let resolve_commit = |revision| -> Result<ObjectId> {
        let object = repository.find_object(resolve_revision(&repository, revision)?);
        Ok(object.and_then(gix::Object::peel_to_commit).map_err(|error| build_error(&error))?.id)
    };
    let error = match repository.merge_base(resolve_commit(revisions[0])?, resolve_commit(revisions[1])?) {
        Ok(Some(base)) => return Ok(base.to_string()),
        _ if is_shallow(&repository) => {
            build_error(&"the repository is a shallow clone that lacks it").with_help(UNSHALLOW_HELP)
        }
        Ok(None) => build_error(&"they share no commit").with_help("compare them directly, as `A..B`"),
        Err(error) => build_error(&error),
    };
    Err(error.into())
}

fn find_object_id(repository: &Repository, revision: &str) -> Result<Option<ObjectId>> {
    let id = if uses_reftable(repository) {
        query_git(repository, &["rev-parse", "--verify", "--quiet", "--end-of-options", revision])?
    } else {
        repository.rev_parse_single(revision).ok().map(gix::Id::detach)
    };
    // The last commit of a shallow clone still names its missing parent.
    Ok(id.filter(|id| repository.has_object(id).unwrap_or(false)))
}

fn is_shallow(repository: &Repository) -> bool {
    repository.is_shallow().unwrap_or(false)
}

fn uses_reftable(repository: &Repository) -> bool {
    repository.common_dir().join("reftable").is_dir()
}

/// Returns the object id that `git` prints for `arguments`, or `None` if it finds no object.
fn query_git(repository: &Repository, arguments: &[&str]) -> Result<Option<ObjectId>> {
    let run_git = |arguments: &[&str]| {
        let output = build_git_command(repository.git_dir()).args(arguments).output();
        output.map_err(|error| build_reftable_error(repository, &format!("cannot run git: {error}")))
    };
    let output = run_git(arguments)?;
    if output.status.success() {
        return Ok(ObjectId::from_hex(output.stdout.trim_ascii()).ok());
    }
    // The exit status does not distinguish an unknown name from an unsupported repository.
    let probe = run_git(&["rev-parse", "--git-dir"])?;
    if probe.status.success() {
        return Ok(None);
    }
    Err(build_reftable_error(repository, String::from_utf8_lossy(&probe.stderr).trim()).into())
}

fn build_reftable_error(repository: &Repository, cause: &str) -> Diagnostic {
    create_git_error(
        format_args!("read the reftable references of {}", repository.git_dir().display()),
        cause,
    )
    .with_help(
        "install git 2.45 or later, or convert the repository with `git refs migrate --ref-format=files`",
    )
}
