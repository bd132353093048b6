//! Lists the files below a directory, as reclass would visit them.
//!
//! reclass follows a loop of symbolic links until the kernel returns `ELOOP`. Here a class can be named
//! through such a link once, as in `system.a` with `classes/system -> .`, and a node not at all.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::EntityKind;
use crate::diagnostic::{Diagnostic, Result};
use crate::util::file_system::FileSystem;
use crate::util::parallel::Parallelism;
use crate::util::sync::lock_mutex;
use crate::value::workspace::Workspace;

/// Directories that all link to one another have a factorial number of paths.
const MAX_LOOP_COUNT: usize = 1000;

/// The result of [`list_files_recursively`].
#[derive(Default)]
pub struct Listing {
    /// Every file in unspecified order, as a relative path with `/`.
    pub paths: Vec<String>,
    /// Whether any file or directory is a symbolic link.
    pub has_links: bool,
    /// The real path of each directory that was entered through a link, unless it contains that link.
    pub link_targets: BTreeSet<PathBuf>,
    /// The links that close a loop.
    pub loop_links: BTreeSet<PathBuf>,
    /// How often one of `loop_links` was reached.
    loop_count: usize,
}

/// Lists the files below `directory`. Returns `None` if `directory` does not exist.
pub fn list_files_recursively(
    workspace: &Workspace,
    jobs: Parallelism,
    file_system: &dyn FileSystem,
    directory: &Path,
    kind: EntityKind,
) -> Result<Option<Listing>> {
    let scanner = Scanner { workspace, file_system, root: directory, kind, listing: Mutex::default() };
    let Some(directories) = scanner.visit_directory(PendingDirectory {
        path: directory.to_owned(),
        prefix: String::new(),
        link_targets: Vec::new(),
    })?
    else {
        return Ok(None);
    };
    let errors = Mutex::new(Vec::new());
    jobs.process_work_queue(directories, |directory| match scanner.visit_directory(directory) {
        Ok(subdirectories) => subdirectories.unwrap_or_default(),
        Err(error) => {
            lock_mutex(&errors).push(error);
            Vec::new()
        }
    });
    // Selecting by message makes the result independent of thread scheduling.
    if let Some(error) = lock_mutex(&errors).drain(..).min_by(|left, right| left.message.cmp(&right.message))
    {
        return Err(error.into());
    }
    Ok(Some(std::mem::take(&mut *lock_mutex(&scanner.listing))))
}

/// A directory that is queued for listing.
struct PendingDirectory {
    path: PathBuf,
    prefix: String,
    /// The targets of the symbolic links in `path`. A repeated target is a loop.
    link_targets: Vec<PathBuf>,
}

/// The state of one recursive listing, shared between threads.
struct Scanner<'s> {
    workspace: &'s Workspace,
    file_system: &'s dyn FileSystem,
    root: &'s Path,
    kind: EntityKind,
    listing: Mutex<Listing>,
}

impl Scanner<'_> {
    /// Adds the files of `directory` to the listing, and returns its subdirectories.
    fn visit_directory(
        &self,
        directory: PendingDirectory,
    ) -> Result<Option<Vec<PendingDirectory>>, Diagnostic> {
        if lock_mutex(&self.listing).loop_count > MAX_LOOP_COUNT {
            return Ok(None);
        }
        let entries = match self.file_system.list_directory(&directory.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            entries => entries.map_err(|error| {
                Diagnostic::from_io_error("list", self.workspace.shorten_path(&directory.path), error)
            })?,
        };
        let mut file_paths = Vec::new();
        let mut directories = Vec::new();
        let has_links = entries.iter().any(|entry| entry.is_symlink);
        for entry in entries {
            let name = entry.name.to_string_lossy();
            if !entry.is_directory {
                if !is_auxiliary_file(&name) {
                    file_paths.push([&*directory.prefix, &name].concat());
                }
            } else if !name.starts_with('.') && name != "CVS" && name != "SCCS" {
                let path = directory.path.join(&entry.name);
                let mut link_targets = directory.link_targets.clone();
                if entry.is_symlink {
                    let Some(target) = self.follow_symlink(&directory, &entry.name)? else { continue };
                    link_targets.push(target);
                }
                directories.push(PendingDirectory {
                    path,
                    prefix: [&*directory.prefix, &name, "/"].concat(),
                    link_targets,
                });
            }
        }
        let mut listing = lock_mutex(&self.listing);
        listing.paths.append(&mut file_paths);
        listing.has_links |= has_links;
        Ok(Some(directories))
    }

    /// Returns the target of the link `name` in `parent`; `None` if the link closes a loop and is skipped.
    fn follow_symlink(&self, parent: &PendingDirectory, name: &OsStr) -> Result<Option<PathBuf>, Diagnostic> {
        let resolve_path = |path: &Path| {
            self.file_system.canonicalize_path(path).map_err(|error| {
                Diagnostic::from_io_error("follow", self.workspace.shorten_path(path), error)
            })
        };
        let target = resolve_path(&parent.path.join(name))?;
        let real_parent = resolve_path(&parent.path)?;
        let is_ancestor = real_parent.starts_with(&target);
        let is_skipped =
            parent.link_targets.contains(&target) || (is_ancestor && self.kind == EntityKind::Node);
        let mut listing = lock_mutex(&self.listing);
        if !is_skipped {
            if !is_ancestor {
                listing.link_targets.insert(target.clone());
            }
            return Ok(Some(target));
        }
        listing.loop_links.insert(real_parent.join(name));
        listing.loop_count += 1;
        if listing.loop_count > MAX_LOOP_COUNT {
            let cause = format!("its symbolic links form more than {MAX_LOOP_COUNT} loops");
            return Err(Diagnostic::from_io_error("list", self.workspace.shorten_path(self.root), cause));
        }
        Ok(None)
    }
}

/// Returns whether `name` is an Emacs lock file or a macOS metadata file, which may end in `.yml`.
fn is_auxiliary_file(name: &str) -> bool {
    name.starts_with(".#") || name.starts_with("._")
}
