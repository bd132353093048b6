//! `net`: prints the networks, or runs a subcommand that edits or audits the addresses.

mod audit;
mod edits;
mod export;
mod output;
mod table;

use crate::cli::context::{CommandContext, CommandError, CommandResult};

const NO_MAPS: &str = "There are no networks; maps go in net_maps/.";

#[derive(clap::Args)]
pub struct Flags {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    output: output::OutputFlags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Allocate an address to each node and host that has none, without rendering
    Lock,
    /// Free the addresses of nodes and hosts that have left their networks
    Prune(edits::PruneFlags),
    /// Free the addresses of a node, a host or a whole network
    Release(edits::ReleaseFlags),
    /// Transfer addresses to the new name of a node, a host or a network
    Rename(edits::RenameFlags),
    /// Move a network's addresses into its changed `cidr`, keeping their offsets
    Renumber(edits::RenumberFlags),
    /// Lock the addresses that nodes already have in a parameter
    Adopt(edits::AdoptFlags),
    /// Find address errors in network maps, in a lab, or in parameters
    Audit(audit::Flags),
    /// Write the networks as files that another program imports
    Export(export::Flags),
}

#[derive(clap::Args)]
struct MapFlag {
    /// Only this map: its file name without the extension
    #[arg(long, value_name = "NAME")]
    map: Option<String>,
}

impl MapFlag {
    fn get_name(&self) -> Option<&str> {
        self.map.as_deref()
    }
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    // Ignoring `--map` in `net --map north release ...` would free too much.
    if flags.command.is_some() && flags.output.has_any_flag() {
        context.summary =
            Some("error: put `--map`, `--network` and `--output` after the subcommand".to_owned());
        return Err(CommandError::Status(2));
    }
    match flags.command {
        None => output::run_command(context, flags.output),
        Some(Command::Lock) => edits::run_lock(context),
        Some(Command::Prune(flags)) => edits::run_prune(context, flags),
        Some(Command::Release(flags)) => edits::run_release(context, flags),
        Some(Command::Rename(flags)) => edits::run_rename(context, flags),
        Some(Command::Renumber(flags)) => edits::run_renumber(context, flags),
        Some(Command::Adopt(flags)) => edits::run_adopt(context, flags),
        Some(Command::Audit(flags)) => audit::run_command(context, flags),
        Some(Command::Export(flags)) => export::run_command(context, flags),
    }
}
