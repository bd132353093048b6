//! Snapshots the command's complete output for each fixture `tests/diagnostics/<code>.yml`.
//!
//! After a change of wording, run `INSTA_UPDATE=always cargo test` and review the changed `.snap` files.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs, panic};

use serde::Deserialize;

const EXECUTABLE: &str = env!("CARGO_BIN_EXE_reclassify");
/// Cargo runs tests in the package's root directory.
const FIXTURE_PATTERN: &str = "tests/diagnostics/*.yml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fixture {
    /// The arguments of `reclassify`, in shell syntax.
    command: String,
    /// The content of each file, by its path in the inventory.
    #[serde(default)]
    files: BTreeMap<String, String>,
    /// The environment variables of `command`.
    #[serde(default)]
    environment: BTreeMap<String, String>,
    /// A shell script that runs after `files` are written, for state that text files cannot express.
    /// `$RECLASSIFY` is the path of the executable.
    setup: Option<String>,
}

/// Creates a command that runs in `directory` and inherits no environment variable but `PATH`.
fn create_command(program: &str, directory: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(directory);
    command.env_clear();
    command.env("PATH", env::var_os("PATH").unwrap_or_default());
    command.env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

fn create_inventory(fixture: &Fixture, root: &Path) {
    for directory in ["nodes", "classes"] {
        fs::create_dir(root.join(directory)).unwrap();
    }
    for (relative_path, content) in &fixture.files {
        let path = root.join(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    if let Some(script) = &fixture.setup {
        let output =
            create_command("sh", root).env("RECLASSIFY", EXECUTABLE).args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "`setup` failed: {}", String::from_utf8_lossy(&output.stderr));
    }
}

/// Returns the command line, exit status and output, with `[ROOT]` for the inventory's directory.
fn run_fixture(fixture: &Fixture) -> String {
    let temporary_directory = tempfile::tempdir().unwrap();
    let root = temporary_directory.path().canonicalize().unwrap();
    create_inventory(fixture, &root);
    let arguments = shlex::split(&fixture.command).expect("`command` has valid shell syntax");
    let output =
        create_command(EXECUTABLE, &root).args(arguments).envs(&fixture.environment).output().unwrap();

    let mut transcript = format!("$ reclassify {}\n{}\n", fixture.command, output.status);
    for (stream_name, bytes) in [("stdout", output.stdout), ("stderr", output.stderr)] {
        if !bytes.is_empty() {
            transcript += &format!("--- {stream_name}\n{}", String::from_utf8(bytes).unwrap());
        }
    }
    transcript.replace(root.to_str().unwrap(), "[ROOT]")
}

fn assert_fixture_snapshot(path: &Path) {
    let code = path.file_stem().unwrap().to_str().unwrap();
    let fixture: Fixture = serde_norway::from_slice(&fs::read(path).unwrap()).unwrap();
    let transcript = run_fixture(&fixture);
    assert!(transcript.contains(&format!("[{code}]")), "expected code `{code}` in:\n{transcript}");
    insta::with_settings!({
        snapshot_path => "diagnostics",
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(code, transcript);
    });
}

#[test]
fn diagnostics_match_snapshots() {
    let paths: Vec<_> = glob::glob(FIXTURE_PATTERN).unwrap().map(Result::unwrap).collect();
    assert!(!paths.is_empty(), "no fixture matches {FIXTURE_PATTERN}");
    let mut failed_paths = Vec::new();
    for path in &paths {
        if panic::catch_unwind(|| assert_fixture_snapshot(path)).is_err() {
            failed_paths.push(path);
        }
    }
    assert!(failed_paths.is_empty(), "failed fixtures: {failed_paths:#?}");
}
