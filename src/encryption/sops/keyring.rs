//! Finds age identities in the locations that `sops` searches.

use std::env;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use age::{Identity, pq, x25519};
use foldhash::HashMap;

use crate::diagnostic::CachedResult;
use crate::util::file_system::{self, FileSystem};
use crate::util::limits;

const KEY_VARIABLE: &str = "SOPS_AGE_KEY";
const KEY_FILE_VARIABLE: &str = "SOPS_AGE_KEY_FILE";
const KEY_COMMAND_VARIABLE: &str = "SOPS_AGE_KEY_CMD";
/// The content of key files that only `sops` can use: plugin identities, and files with a passphrase.
const PROGRAM_ONLY_MARKERS: [&str; 3] = ["AGE-PLUGIN-", "age-encryption.org/", "BEGIN AGE ENCRYPTED FILE"];

/// The user's age identities.
#[derive(Default)]
pub struct Keyring {
    identities_by_recipient: HashMap<String, Box<dyn Identity + Send + Sync>>,
    /// The variables and files that supplied an identity.
    pub sources: Vec<String>,
    /// One message for each source that is configured but unusable.
    pub problems: Vec<String>,
    /// Whether `sops` may obtain more identities from these sources.
    pub has_program_only_source: bool,
}

impl Keyring {
    /// Reads every source. `file_system` is notified of the key files, which are always on disk.
    pub fn load_identities(file_system: &dyn FileSystem) -> Self {
        let mut keyring = Self::default();
        if let Some(text) = get_variable(KEY_VARIABLE) {
            keyring.add_source(KEY_VARIABLE, Ok(text.into_bytes()));
        }
        if let Some(path) = get_variable(KEY_FILE_VARIABLE) {
            keyring.add_source(&path, read_key_file(file_system, Path::new(&path)));
        }
        if let Some(command_line) = get_variable(KEY_COMMAND_VARIABLE) {
            // `sops` runs the command once for each recipient, and passes that recipient to it.
            keyring.has_program_only_source = true;
            keyring.add_source(KEY_COMMAND_VARIABLE, run_key_command(&command_line));
        }
        if let Some(path) = get_default_key_path() {
            match read_key_file(file_system, &path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                content => keyring.add_source(&path.to_string_lossy(), content),
            }
        }
        keyring
    }

    pub fn find_identity(&self, recipient: &str) -> Option<&dyn Identity> {
        Some(self.identities_by_recipient.get(recipient)?.as_ref())
    }

    fn add_source(&mut self, name: &str, content: io::Result<Vec<u8>>) {
        let bytes = match content {
            Ok(bytes) => bytes,
            Err(error) => return self.problems.push(format!("cannot read {name}: {error}")),
        };
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
        let identities: Vec<_> = lines.flat_map(str::split_whitespace).filter_map(parse_identity).collect();
        let is_program_only = PROGRAM_ONLY_MARKERS.iter().any(|marker| text.contains(marker));
        self.has_program_only_source |= is_program_only;
        if !identities.is_empty() {
            self.sources.push(name.to_owned());
        } else if !is_program_only {
            self.problems.push(format!("{name} contains no age identity (`AGE-SECRET-KEY-...`)"));
        }
        self.identities_by_recipient.extend(identities);
    }
}

/// Returns the help text for a missing key.
pub fn describe_key_locations() -> String {
    let variables = format!("set `{KEY_FILE_VARIABLE}`, `{KEY_VARIABLE}` or `{KEY_COMMAND_VARIABLE}`");
    format!("{variables}, or put the key in sops/age/keys.txt in the user's configuration directory")
}

/// Returns the recipient and the identity in `text`.
fn parse_identity(text: &str) -> Option<(String, Box<dyn Identity + Send + Sync>)> {
    if let Ok(identity) = text.parse::<x25519::Identity>() {
        return Some((identity.to_public().to_string(), Box::new(identity)));
    }
    let identity = text.parse::<pq::Identity>().ok()?;
    Some((identity.to_public().to_string(), Box::new(identity)))
}

/// CI systems set a variable to an empty string if a job has no access to its secret.
fn get_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn get_default_key_path() -> Option<PathBuf> {
    let home_subdirectory = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    let config_directory = match get_variable("XDG_CONFIG_HOME") {
        Some(directory) => PathBuf::from(directory),
        None => env::home_dir()?.join(home_subdirectory),
    };
    Some(config_directory.join("sops/age/keys.txt"))
}

fn read_key_file(file_system: &dyn FileSystem, path: &Path) -> io::Result<Vec<u8>> {
    // A pipe, such as the shell's `<(...)`, has content only once, and a process can load several keyrings.
    static PIPE_CONTENT: OnceLock<Result<Vec<u8>, String>> = OnceLock::new();
    let read_content = || file_system::read_file_or_pipe(path, limits::MAX_FILE_BYTES);
    if path.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo()) {
        let content = PIPE_CONTENT.get_or_init(|| read_content().map_err(|error| error.to_string()));
        return content.as_result().cloned().map_err(io::Error::other);
    }
    file_system.track_file(path);
    read_content()
}

fn run_key_command(command_line: &str) -> io::Result<Vec<u8>> {
    let words = shlex::split(command_line).unwrap_or_default();
    let (program, arguments) = words.split_first().ok_or(io::Error::other("invalid command line"))?;
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!("the command failed with {}", output.status)));
    }
    Ok(output.stdout)
}
