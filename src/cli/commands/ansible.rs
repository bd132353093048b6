//! `ansible`: implements the protocol of an Ansible inventory script.

use std::path::{Path, PathBuf};

use crate::adapters::ansible::{self, AnsibleOptions};
use crate::cli::context::{CommandContext, CommandResult, open_stdout};
use crate::engine::settings::{OutputFormat, Settings};
use crate::network::manager::AllocationMode;

#[derive(clap::Args)]
pub struct Flags {
    /// Print every group and host [default]
    #[arg(long, conflicts_with = "host")]
    list: bool,
    /// Print one host's variables
    #[arg(long, value_name = "NODE", allow_hyphen_values = true)]
    host: Option<String>,
    /// The link that Ansible ran. The search for the inventory starts in its directory.
    #[arg(long, hide = true)]
    script: Option<PathBuf>,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    // Ansible reports any output on stderr as an error.
    context.hides_warnings = true;
    let script_directory = flags
        .script
        .as_deref()
        .and_then(Path::parent)
        .filter(|script_directory| *script_directory != Path::new(""));
    let settings = context.load_settings(script_directory)?;
    let options =
        AnsibleOptions::from_fields(&Settings::read_settings_file(context.workspace, &settings.root)?)?;
    let encoder = settings.create_encoder(Some(OutputFormat::Json));
    let inventory = context.open_inventory(settings, AllocationMode::RequireLocked)?;
    let Some(host) = flags.host else {
        return Ok(ansible::write_list(
            inventory,
            &options,
            encoder,
            &mut open_stdout()?,
            &mut context.report,
        )?);
    };
    let arena = inventory.workspace.get_arena();
    let node = inventory.render_node(arena, inventory.require_node(&host)?)?;
    context.print_value(
        encoder,
        ansible::build_host_variables(inventory, &options, arena, &node).reveal_secrets(),
    )
}
