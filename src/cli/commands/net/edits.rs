//! The `net` subcommands that edit a lock file. Each prints the lines that it removes and adds.

use std::io::{self, Write};

use super::MapFlag;
use crate::cli::context::{CommandContext, CommandError, CommandResult};
use crate::diagnostic::{Code, Diagnostic, format_count};
use crate::inventory::LoadedInventory;
use crate::network::manager::{self, Adoption, AllocationMode};
use crate::network::{LockEdit, OwnerKind};

#[derive(clap::Args)]
pub struct PruneFlags {
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    map: MapFlag,
}

#[derive(clap::Args)]
pub struct ReleaseFlags {
    /// A node, a host, an address, an allocated subnet, or a value of `per`
    #[arg(value_name = "NAME", required_unless_present = "network")]
    names: Vec<String>,
    /// Only on this network; with no NAME, all of it
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
    /// Only the addresses that are also assigned to another owner
    #[arg(long, requires = "names")]
    contested: bool,
    /// Only the addresses that lie outside their network
    #[arg(long)]
    outside: bool,
    #[command(flatten)]
    map: MapFlag,
}

#[derive(clap::Args)]
pub struct RenameFlags {
    /// The name in the lock
    old: String,
    /// The name in the inventory
    new: String,
    #[command(flatten)]
    map: MapFlag,
}

#[derive(clap::Args)]
pub struct RenumberFlags {
    network: String,
    /// The previous `cidr` [default: the block of the new size that has the locked addresses]; may be repeated
    #[arg(long = "from", value_name = "CIDR")]
    old_cidrs: Vec<ipnet::IpNet>,
    #[command(flatten)]
    map: MapFlag,
}

#[derive(clap::Args)]
pub struct AdoptFlags {
    network: String,
    /// The parameter with each node's address; * matches within one path segment; may be repeated
    #[arg(long = "from", value_name = "KEY", required = true)]
    keys: Vec<String>,
    #[command(flatten)]
    map: MapFlag,
}

fn open_inventory(
    context: &mut CommandContext,
    allocation_mode: AllocationMode,
) -> Result<&'static LoadedInventory<'static>, CommandError> {
    context.open_inventory(context.load_settings(None)?, allocation_mode)
}

/// Returns a phrase such as "2 subnets and 6 addresses". `adjective` is empty or ends with a space.
fn format_entry_counts(subnet_count: usize, address_count: usize, adjective: &str) -> String {
    let format_noun = |count, singular, plural| {
        format_count(count, &format!("{adjective}{singular}"), &format!("{adjective}{plural}"))
    };
    let addresses = format_noun(address_count, "address", "addresses");
    let subnets = format_noun(subnet_count, "subnet", "subnets");
    match (subnet_count, address_count) {
        (0, _) => addresses,
        (_, 0) => subnets,
        _ => format!("{subnets} and {addresses}"),
    }
}

fn format_released_counts(edit: &LockEdit) -> String {
    format_entry_counts(edit.released_subnets.len(), edit.released.len(), "")
}

fn format_locked_counts(edit: &LockEdit, adjective: &str) -> String {
    format_entry_counts(edit.locked_subnets.len(), edit.locked.len(), adjective)
}

/// Writes `edit` to the lock files, prints it, and sets the summary.
fn commit_edit(
    context: &mut CommandContext,
    inventory: &LoadedInventory<'static>,
    edit: &LockEdit<'static>,
    summary: String,
) -> CommandResult {
    inventory.get_address_manager().apply_lock_edit(edit)?;
    context.summary = Some(summary);
    context.print_bytes(edit.to_string())
}

pub fn run_lock(context: &mut CommandContext) -> CommandResult {
    let inventory = open_inventory(context, AllocationMode::Allocate)?;
    inventory.get_address_manager().collect_address_errors().into_result()?;
    let edit = inventory.get_address_manager().lock_new_addresses()?;
    let summary = match edit.locked.len() + edit.locked_subnets.len() {
        0 if inventory.get_address_manager().iter_network_maps()?.next().is_none() => {
            super::NO_MAPS.to_owned()
        }
        0 => "Every address is locked already.".to_owned(),
        _ => format!("Locked {}; commit net_maps/.", format_locked_counts(&edit, "new ")),
    };
    commit_edit(context, inventory, &edit, summary)
}

pub fn run_prune(context: &mut CommandContext, flags: PruneFlags) -> CommandResult {
    let mut inventory = open_inventory(context, AllocationMode::Placeholder)?;
    let mut edit = inventory.get_address_manager().prune_addresses(flags.map.get_name())?;
    let counts = format_released_counts(&edit);
    let confirmed_text = edit.to_string();
    if edit.is_empty() {
        return commit_edit(context, inventory, &edit, "There is nothing to free.".to_owned());
    }
    let summary = format!("Freed {counts}; commit net_maps/.");
    if flags.yes {
        return commit_edit(context, inventory, &edit, summary);
    }
    // The empty edit releases the directory lock, so that the prompt does not block other processes.
    // The edit is computed again after the answer.
    inventory.get_address_manager().apply_lock_edit(&LockEdit::default())?;
    context.print_bytes(&confirmed_text)?;
    if !ask_confirmation(&format!("Free {counts}?")) {
        let error = Diagnostic::new_error(Code::NotConfirmed, "nothing was freed");
        return Err(error.with_help("answer `y`, or pass `--yes`").into());
    }
    inventory = open_inventory(context, AllocationMode::Placeholder)?;
    edit = inventory.get_address_manager().prune_addresses(flags.map.get_name())?;
    if edit.to_string() != confirmed_text {
        let error = Diagnostic::new_error(Code::NotConfirmed, "the inventory has changed since the question");
        return Err(error.with_help("nothing was freed; run this again").into());
    }
    inventory.get_address_manager().apply_lock_edit(&edit)?;
    context.summary = Some(summary);
    Ok(())
}

/// Prints `question` to stderr, and returns whether the answer on stdin is yes.
fn ask_confirmation(question: &str) -> bool {
    let mut answer = String::new();
    let read_result =
        write!(io::stderr(), "{question} [y/N] ").and_then(|()| io::stdin().read_line(&mut answer));
    if !answer.ends_with('\n') {
        let _ = writeln!(io::stderr());
    }
    read_result.is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

pub fn run_release(context: &mut CommandContext, flags: ReleaseFlags) -> CommandResult {
    let inventory = open_inventory(context, AllocationMode::Placeholder)?;
    let edit = inventory.get_address_manager().release_addresses(&manager::ReleaseFilter {
        names: &flags.names,
        network: flags.network.as_deref(),
        map: flags.map.get_name(),
        contested: flags.contested,
        outside: flags.outside,
    })?;
    let next_step = "`reclassify net lock` gives new ones to owners that remain";
    commit_edit(context, inventory, &edit, format!("Freed {}; {next_step}.", format_released_counts(&edit)))
}

pub fn run_rename(context: &mut CommandContext, flags: RenameFlags) -> CommandResult {
    let inventory = open_inventory(context, AllocationMode::Placeholder)?;
    let new = inventory.workspace.get_arena().alloc_str(&flags.new);
    let edit = inventory.get_address_manager().rename_address_owner(&flags.old, new, flags.map.get_name())?;
    let summary = format!("Carried over {}; commit net_maps/.", format_locked_counts(&edit, ""));
    commit_edit(context, inventory, &edit, summary)
}

pub fn run_renumber(context: &mut CommandContext, flags: RenumberFlags) -> CommandResult {
    let inventory = open_inventory(context, AllocationMode::Placeholder)?;
    let manager = inventory.get_address_manager();
    let edit = manager.renumber_network(&flags.network, &flags.old_cidrs, flags.map.get_name())?;
    let summary = format!("Moved {}; commit net_maps/.", format_locked_counts(&edit, ""));
    commit_edit(context, inventory, &edit, summary)
}

pub fn run_adopt(context: &mut CommandContext, flags: AdoptFlags) -> CommandResult {
    let inventory = open_inventory(context, AllocationMode::Placeholder)?;
    let Adoption { edit, skipped, adopted_member_count } =
        inventory.get_address_manager().adopt_addresses(&flags.network, &flags.keys, flags.map.get_name())?;
    let (held, adopted): (Vec<_>, Vec<_>) =
        edit.locked.iter().map(|line| line.assignment.owner).partition(|owner| owner.kind == OwnerKind::Held);
    let mut summary = format!(
        "Adopted {} and held {} more; commit net_maps/.",
        format_entry_counts(edit.locked_subnets.len(), adopted.len(), ""),
        held.len()
    );
    // The summary lists every skipped node, because a warning names only the first few.
    let nodes: Vec<&str> = skipped.iter().filter_map(|warning| warning.node.as_deref()).collect();
    if !nodes.is_empty() {
        summary += &format!("\nNot adopted, so the map decides their addresses: {}", nodes.join(", "));
    }
    let are_all_skipped = adopted_member_count == 0 && !nodes.is_empty();
    context.report.extend(skipped);
    if are_all_skipped {
        let message = format!("no member of `{}` can be adopted, so the lock is unchanged", flags.network);
        return Err(Diagnostic::new_error(Code::NotAdopted, message).into());
    }
    commit_edit(context, inventory, &edit, summary)
}
