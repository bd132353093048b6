//! `man`: generates a man page for each command from the flag definitions.

use std::path::PathBuf;

use clap::CommandFactory;

use crate::cli::Cli;
use crate::cli::context::{CommandContext, CommandResult};
use crate::diagnostic::Diagnostic;
use crate::inventory::output::output_path;

#[derive(clap::Args)]
pub struct Flags {
    /// The output directory, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn run_command(context: &mut CommandContext, Flags { directory }: Flags) -> CommandResult {
    output_path::check_against_enclosing_inventory(context.workspace, &directory)?;
    std::fs::create_dir_all(&directory)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &directory))
        .map_err(|error| Diagnostic::from_io_error("write to", &directory, error))?;
    context.summary = Some(format!("Wrote the man pages to {}.", directory.display()));
    Ok(())
}
