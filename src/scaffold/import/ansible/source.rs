//! Runs `ansible-inventory` on a copy of the source that has no encrypted file.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io, thread};

use serde_json::Value as Json;

use super::json;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};

const PROGRAM: &str = "ansible-inventory";
pub const VARIABLE_DIRECTORIES: [&str; 2] = ["group_vars", "host_vars"];

/// The outputs of `ansible-inventory --list`, and the files that it read.
pub struct AnsibleSource {
    /// Has the effective variables of each host.
    pub listing: Json,
    /// Has the variables that each group and host defines.
    pub export: Json,
    /// Like `export`, without `group_vars` and `host_vars`.
    pub inline_export: Json,
    pub files: SourceFiles,
    pub warnings: Diagnostics,
}

#[derive(Default)]
pub struct SourceFiles {
    /// The text of each inventory file and unencrypted variables file.
    pub texts: Vec<String>,
    /// The relative path and content of each encrypted variables file of the inventory.
    pub encrypted: Vec<(PathBuf, Vec<u8>)>,
}

/// Reads the inventory file or directory at the absolute `path`.
pub fn read_source(path: &Path, playbook_directory: Option<&Path>) -> Result<AnsibleSource> {
    let temporary_directory = super::super::create_temporary_directory()?;
    let root = temporary_directory.path();
    let files = copy_source(path, playbook_directory, root)
        .map_err(|error| Diagnostic::from_io_error("read", path, error))?;
    let file_name = if path.is_dir() { Default::default() } else { path.file_name().unwrap_or_default() };
    let runs = [("full", false), ("full", true), ("inline", true)];
    let [listing, export, inline_export] = thread::scope(|scope| {
        let threads = runs.map(|(copy_name, is_export)| {
            let mut command = create_command(root, &root.join(copy_name).join(file_name));
            command.args(is_export.then_some("--export"));
            if copy_name == "full" {
                command.arg("--playbook-dir").arg(root.join("playbook"));
            }
            scope.spawn(move || run_command(command, &root.join(copy_name), get_base_directory(path)))
        });
        threads.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (listing, warnings) = listing?;
    Ok(AnsibleSource { listing, export: export?.0, inline_export: inline_export?.0, files, warnings })
}

/// Returns the directory in which Ansible looks for the `group_vars` of the inventory at `path`.
pub fn get_base_directory(path: &Path) -> &Path {
    path.parent().filter(|_| !path.is_dir()).unwrap_or(path)
}

/// Creates `full`, `inline` (without variable directories), `playbook` and a password file in `root`.
fn copy_source(path: &Path, playbook_directory: Option<&Path>, root: &Path) -> io::Result<SourceFiles> {
    fs::write(root.join("password"), "not the vault password")?;
    for copy_name in ["full", "inline", "playbook"] {
        fs::create_dir(root.join(copy_name))?;
    }
    let mut files = SourceFiles::default();
    for entry in if path.is_dir() { list_directory(path)? } else { vec![path.to_owned()] } {
        let name = entry.file_name().unwrap_or_default();
        if name != "vars_plugins" && !VARIABLE_DIRECTORIES.iter().any(|directory| name == *directory) {
            symlink(&entry, root.join("full").join(name))?;
            symlink(&entry, root.join("inline").join(name))?;
            if entry.is_file() {
                files.texts.extend(fs::read_to_string(&entry));
            }
        }
    }
    let mut playbook_files = SourceFiles::default();
    for directory in VARIABLE_DIRECTORIES.map(Path::new) {
        copy_variables(get_base_directory(path), directory, &root.join("full"), &mut files)?;
        if let Some(playbook_directory) = playbook_directory {
            copy_variables(playbook_directory, directory, &root.join("playbook"), &mut playbook_files)?;
        }
    }
    files.texts.extend(playbook_files.texts);
    Ok(files)
}

/// Copies `relative_path` from `base` to `target`. An encrypted file becomes an empty one.
fn copy_variables(
    base: &Path,
    relative_path: &Path,
    target: &Path,
    files: &mut SourceFiles,
) -> io::Result<()> {
    let path = base.join(relative_path);
    if path.is_dir() {
        fs::create_dir(target.join(relative_path))?;
        for entry in list_directory(&path)? {
            copy_variables(base, &relative_path.join(entry.file_name().unwrap_or_default()), target, files)?;
        }
    } else if path.is_file() {
        let content = fs::read(&path)?;
        let is_sops_file = path.with_extension("").extension().is_some_and(|extension| extension == "sops");
        if is_sops_file || content.starts_with(b"$ANSIBLE_VAULT") {
            fs::write(target.join(relative_path), "")?;
            files.encrypted.push((relative_path.to_owned(), content));
        } else {
            fs::write(target.join(relative_path), &content)?;
            files.texts.extend(String::from_utf8(content));
        }
    }
    Ok(())
}

fn list_directory(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Returns a command that reads only static files, and cannot decrypt even if `ansible.cfg` has a password.
fn create_command(root: &Path, inventory: &Path) -> Command {
    let mut command = Command::new(PROGRAM);
    command.arg("--inventory").arg(inventory).arg("--list").stdin(Stdio::null());
    command.env("ANSIBLE_VAULT_PASSWORD_FILE", root.join("password"));
    command.env("ANSIBLE_VAULT_IDENTITY_LIST", root.join("password"));
    command.envs([
        ("ANSIBLE_ASK_VAULT_PASS", "false"),
        ("ANSIBLE_INVENTORY_ENABLED", "yaml,ini"),
        ("ANSIBLE_VARS_ENABLED", "host_group_vars"),
        ("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "true"),
        ("ANSIBLE_INVENTORY_UNPARSED_FAILED", "true"),
        ("ANSIBLE_INVENTORY_EXPORT", "false"),
        ("ANSIBLE_VERBOSITY", "0"),
        ("ANSIBLE_FORCE_COLOR", "false"),
        ("LC_ALL", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" }),
    ]);
    command
}

/// Returns the output and warnings of `command`. Messages name `base` instead of its copy `copy_directory`.
fn run_command(mut command: Command, copy_directory: &Path, base: &Path) -> Result<(Json, Diagnostics)> {
    let output = command.output().map_err(|error| {
        Diagnostic::from_io_error("run", Path::new(PROGRAM), error)
            .with_help("install ansible-core, and add it to PATH")
    })?;
    let stderr = String::from_utf8_lossy(&output.stderr)
        .replace(&*copy_directory.to_string_lossy(), &base.to_string_lossy());
    if !output.status.success() {
        // The other lines quote the source, which may contain secrets.
        let is_message = |line: &&str| ["[", "ERROR", "Origin"].iter().any(|prefix| line.starts_with(prefix));
        let messages: Vec<_> = stderr.lines().filter(is_message).collect();
        let message = format!("{PROGRAM} failed ({}):\n{}", output.status, messages.join("\n"));
        let help = "the source must consist of unencrypted INI or YAML inventory files";
        return Err(Diagnostic::new_error(Code::BadStructure, message).with_help(help).into());
    }
    let mut warnings = Diagnostics::default();
    for warning in stderr.lines().filter_map(|line| line.strip_prefix("[WARNING]: ")) {
        warnings.push(Diagnostic::new_warning(Code::BadStructure, format!("{PROGRAM}: {warning}")));
    }
    let json = json::parse_output(&String::from_utf8_lossy(&output.stdout)).map_err(|error| {
        Diagnostic::new_error(Code::BadStructure, format!("{PROGRAM} printed invalid JSON: {error}"))
    })?;
    Ok((json, warnings))
}
