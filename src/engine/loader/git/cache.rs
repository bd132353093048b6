//! Fetches a repository into a bare cache repository with the `git` program, within a timeout.

use std::fs::{self, DirBuilder, File};
use std::io::{self, IsTerminal, Seek};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use sha2::{Digest, Sha256};

use super::{build_git_command, create_git_error};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::engine::settings::storage::RepositorySettings;
use crate::util::directory_lock::DirectoryLock;

const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// The time between SIGTERM and SIGKILL, in which git removes its lock files.
const TERMINATION_TIMEOUT: Duration = Duration::from_secs(1);
const SHA256_HEX_LENGTH: usize = 64;

/// One update of a cache repository.
struct Fetch<'f> {
    source: &'f RepositorySettings,
    url: &'f str,
    /// The last component of `url`. The rest may contain a password, so it is never shown or stored.
    name: &'f str,
    directory: &'f Path,
    /// Covers the wait for the lock and all git commands.
    deadline: Instant,
}

/// Updates the cache of `url` and returns its directory.
pub(super) fn fetch_into_cache(source: &RepositorySettings, url: &str) -> Result<PathBuf> {
    let get_default_directory = || Some(std::env::home_dir()?.join(".cache/reclassify/git"));
    let cache = source
        .cache_dir
        .clone()
        .or_else(get_default_directory)
        .ok_or_else(|| create_git_error("fetch", "there is no home directory; set `cache_dir`"))?;
    let name = url.trim_end_matches('/').rsplit(['/', ':', '@']).next().unwrap_or_default();
    let digest: String = Sha256::digest(url)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    let directory = cache.join(format!("{name}-{digest}"));
    let deadline = Instant::now() + source.fetch_timeout;
    Fetch { source, url, name, directory: &directory, deadline }.update_cache()?;
    Ok(directory)
}

impl Fetch<'_> {
    fn update_cache(&self) -> Result<()> {
        let _lock = self.lock_directory()?;
        if !self.directory.join("HEAD").exists() {
            self.create_repository("sha1")?;
        }
        let Err(error) = self.fetch_branches() else { return Ok(()) };
        // git fetches only between repositories with the same object format.
        let Some(object_format) = self.find_other_object_format() else { return Err(error) };
        self.create_repository(object_format)?;
        self.fetch_branches()
    }

    fn lock_directory(&self) -> Result<DirectoryLock> {
        let build_error = |error| Diagnostic::from_io_error("open", self.directory, error);
        DirBuilder::new().recursive(true).mode(0o700).create(self.directory).map_err(build_error)?;
        match poll_until(self.deadline, || DirectoryLock::try_acquire_lock(self.directory))
            .map_err(build_error)?
        {
            Some(lock) => Ok(lock),
            None => Err(self.build_timeout_error("another process did not release the cache").into()),
        }
    }

    /// Replaces the content of the cache directory with an empty repository.
    fn create_repository(&self, object_format: &str) -> Result<()> {
        clear_directory(self.directory)
            .map_err(|error| Diagnostic::from_io_error("clear", self.directory, error))?;
        let mut command = self.build_command(&["init", "--quiet", "--bare", "--template="]);
        // These override the user's configuration, and unlike flags are ignored by old git versions.
        command.env("GIT_DEFAULT_HASH", object_format).env("GIT_DEFAULT_REF_FORMAT", "files");
        self.run_command(command)?;
        Ok(())
    }

    fn fetch_branches(&self) -> Result<()> {
        let mut command =
            self.build_command(&["fetch", "--quiet", "--prune", "--no-tags", "--update-shallow"]);
        command.args(["--no-write-fetch-head", "--", self.url, "+refs/heads/*:refs/heads/*"]);
        self.run_command(command)?;
        Ok(())
    }

    /// Returns the remote's object format, if it can be determined and differs from the cache's.
    fn find_other_object_format(&self) -> Option<&'static str> {
        let branches =
            self.run_command(self.build_command(&["ls-remote", "--heads", "--", self.url])).ok()?;
        let is_sha256 = branches.split_whitespace().next()?.len() == SHA256_HEX_LENGTH;
        let remote_format = if is_sha256 { "sha256" } else { "sha1" };
        let cache_format =
            self.run_command(self.build_command(&["rev-parse", "--show-object-format"])).ok()?;
        (cache_format.trim() != remote_format).then_some(remote_format)
    }

    fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = build_git_command(self.directory);
        command.args(arguments);
        if let Some(key) = self.source.private_key.as_deref().and_then(|key| shlex::try_quote(key).ok()) {
            command.env("GIT_SSH_COMMAND", format!("ssh -o IdentitiesOnly=yes -o BatchMode=yes -i {key}"));
        }
        command
    }

    /// Returns the standard output of `command`.
    fn run_command(&self, command: Command) -> Result<String> {
        match run_until(self.deadline, command).map_err(|error| create_git_error("run git", error))? {
            Completion::Succeeded { stdout } => Ok(stdout),
            Completion::Failed { stderr } => {
                let message = format!("cannot fetch the repository {}", self.name);
                Err(Diagnostic::new_error(Code::Git, message).with_help(stderr.trim()).into())
            }
            Completion::TimedOut => Err(self.build_timeout_error("git did not finish").into()),
        }
    }

    fn build_timeout_error(&self, cause: &str) -> Diagnostic {
        let seconds = self.source.fetch_timeout.as_secs();
        create_git_error(
            format_args!("fetch the repository {}", self.name),
            format_args!("{cause} within {seconds} s"),
        )
        .with_help("check that the server responds, or set a longer `fetch_timeout` beside `repo`")
    }
}

/// The outcome of a child process.
enum Completion {
    Succeeded { stdout: String },
    Failed { stderr: String },
    TimedOut,
}

fn run_until(deadline: Instant, mut command: Command) -> io::Result<Completion> {
    if Instant::now() >= deadline {
        return Ok(Completion::TimedOut);
    }
    // Files rather than pipes: a descendant such as an SSH control master may keep them open.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    // A process group lets a timeout terminate ssh and git's HTTP helper too. On a terminal git stays
    // in the foreground group, so that ssh can prompt and Ctrl-C reaches it.
    let has_process_group = !io::stdin().is_terminal();
    if has_process_group {
        command.process_group(0);
    }
    let mut child = command.spawn()?;
    Ok(match poll_until(deadline, || child.try_wait())? {
        Some(status) if status.success() => Completion::Succeeded { stdout: read_output(stdout)? },
        Some(_) => Completion::Failed { stderr: read_output(stderr)? },
        None => {
            terminate_child(child, has_process_group)?;
            Completion::TimedOut
        }
    })
}

fn terminate_child(mut child: Child, has_process_group: bool) -> io::Result<()> {
    let send_signal = if has_process_group { kill_process_group } else { kill_process };
    let pid = Pid::from_child(&child);
    send_signal(pid, Signal::TERM)?;
    if poll_until(Instant::now() + TERMINATION_TIMEOUT, || child.try_wait())?.is_none() {
        send_signal(pid, Signal::KILL)?;
        child.wait()?;
    }
    Ok(())
}

/// Calls `attempt` until it returns a value. Returns `None` once `deadline` has passed.
fn poll_until<T>(
    deadline: Instant,
    mut try_operation: impl FnMut() -> io::Result<Option<T>>,
) -> io::Result<Option<T>> {
    loop {
        let result = try_operation()?;
        if result.is_some() || Instant::now() >= deadline {
            return Ok(result);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn read_output(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    io::copy(&mut file, &mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Keeps `directory` itself, since the lock is held on it.
fn clear_directory(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())?;
        } else {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
