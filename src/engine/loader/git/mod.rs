//! Reads files from git without a checkout.

mod cache;
mod foreign;
mod refs;
mod remote;
mod revision;
mod untracked;

pub use foreign::ForeignFiles;
pub use refs::merge_base;
pub use remote::FetchedRepository;
pub use revision::CommitFileSystem;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gix::ThreadSafeRepository;

use crate::diagnostic::{Code, Diagnostic, Result};

/// Returns the error "cannot `action`: `cause`".
fn create_git_error(action: impl Display, cause: impl Display) -> Diagnostic {
    Diagnostic::new_error(Code::Git, format!("cannot {action}: {cause}"))
}

/// Returns the real path of the work tree that contains `directory`. The repository is not opened.
pub fn find_work_tree(directory: &Path) -> Option<PathBuf> {
    let real_directory = directory.canonicalize().ok()?;
    real_directory.ancestors().find(|ancestor| ancestor.join(".git").exists()).map(Path::to_owned)
}

/// Returns the repository that contains `directory`, and its work tree.
fn discover_repository(directory: &Path) -> Result<(ThreadSafeRepository, PathBuf)> {
    let create_error = |cause: &dyn Display| {
        create_git_error(format_args!("find a git work tree at {}", directory.display()), cause)
    };
    let real_directory = directory.canonicalize().map_err(|error| create_error(&error))?;
    let repository = ThreadSafeRepository::discover(real_directory).map_err(|error| {
        if find_work_tree(directory).is_some() {
            return create_error(&error);
        }
        create_error(&"neither it nor a parent directory contains `.git`")
            .with_help("commit the inventory to git, or compare with saved output: `diff --against FILE`")
    })?;
    let work_tree = repository.work_dir().ok_or_else(|| create_error(&"the repository is bare"))?;
    let work_tree = work_tree.canonicalize().map_err(|error| create_error(&error))?;
    Ok((repository, work_tree))
}

/// Returns a `git` command that operates on `git_directory` only and reads no input.
fn build_git_command(git_directory: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("--git-dir").arg(git_directory).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
    // In a git hook, these variables point into the hook's repository.
    for variable in [
        "GIT_WORK_TREE",
        "GIT_COMMON_DIR",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_QUARANTINE_PATH",
    ] {
        command.env_remove(variable);
    }
    command
}
