//! The command-line interface: parses flags, calls the library and prints the results.
//!
//! Data goes to stdout and everything else to stderr. The exit status is 0 for success, 1 for an
//! error in the inventory and 2 for invalid usage.

#[cfg(target_os = "linux")]
mod affinity;
mod checkout;
mod commands;
mod context;
mod flags;
mod model_flags;
mod progress;

use std::ffi::OsString;
use std::path::Path;

use clap::Parser;

use commands::{Command, compat, completions};
use context::CommandContext;
use flags::SharedFlags;

/// Renders a reclass inventory into pillars, addresses and k3s configs.
#[derive(Parser)]
#[command(name = "reclassify", version)]
struct Cli {
    #[command(flatten)]
    shared: SharedFlags,
    #[command(subcommand)]
    command: Command,
}

/// Runs the program and returns its exit status. `arguments` starts with the program's name.
pub fn run(arguments: Vec<OsString>) -> u8 {
    #[cfg(target_os = "linux")]
    affinity::enable_worker_migration();
    if let Some(status) = completions::handle_completion_request(&arguments) {
        return status;
    }
    match Cli::try_parse_from(insert_implied_command(arguments)) {
        Ok(Cli { shared, command }) => {
            CommandContext::run_command(shared, |context| commands::run_command(context, command))
        }
        Err(error) => print_usage_error(&error),
    }
}

/// Prints `error`, which may also be the help or the version, and returns the exit status.
fn print_usage_error(error: &clap::Error) -> u8 {
    let _ = error.print();
    if error.use_stderr() { 2 } else { 0 }
}

/// Inserts the implied command if the program was run through a link named like a reclass command, or
/// as an Ansible inventory script. Otherwise returns `arguments` unchanged.
fn insert_implied_command(arguments: Vec<OsString>) -> Vec<OsString> {
    let Some(program_path) = arguments.first().map(Path::new) else { return arguments };
    let is_inventory_script = arguments.get(1).is_some_and(|flag| flag == "--list" || flag == "--host");
    let prefix: &[&str] = match compat::Program::from_path(program_path) {
        Some(_) => &["reclassify", "compat"],
        None if is_inventory_script => &["reclassify", "ansible", "--script"],
        None => return arguments,
    };
    prefix.iter().map(OsString::from).chain(arguments).collect()
}
