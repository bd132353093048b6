//! `render`: writes the output directory and updates the address locks.

use std::path::{Path, PathBuf};

use crate::cli::context::{CommandContext, CommandResult, to_absolute_path};
use crate::cli::flags::OutputFlag;
use crate::diagnostic::format_count;
use crate::inventory::output::render::{RenderSummary, render_to_directory};
use crate::inventory::select::select_nodes;
use crate::network::manager::AllocationMode;

#[derive(clap::Args)]
pub struct Flags {
    /// The nodes directory, a directory in it, or one node's file [default: every node]
    path: Option<PathBuf>,
    /// The output directory [default: rendered/ in the inventory]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Render only nodes whose name matches; may be repeated
    #[arg(long = "node", value_name = "GLOB")]
    nodes: Vec<glob::Pattern>,
    /// Fail instead of changing an address lock [default when CI is set]
    #[arg(long)]
    locked: bool,
    /// Lock new addresses even though CI is set
    #[arg(long, conflicts_with = "locked")]
    no_locked: bool,
    #[command(flatten)]
    output: OutputFlag,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    let path = flags.path.as_deref().map(to_absolute_path).transpose()?;
    let allocation_mode = if flags.locked || (is_running_in_ci() && !flags.no_locked) {
        AllocationMode::RequireLocked
    } else {
        AllocationMode::Allocate
    };
    let inventory = context.open_inventory(context.load_settings(path.as_deref())?, allocation_mode)?;
    let nodes = select_nodes(inventory, path.as_deref(), &flags.nodes)?;
    if allocation_mode == AllocationMode::Allocate {
        inventory.check_unadopted_addresses()?;
    }
    let output_directory = flags.out.unwrap_or_else(|| {
        inventory.workspace.shorten_path(&inventory.settings.root.join("rendered")).to_owned()
    });
    let encoder = flags.output.create_encoder(inventory.settings);
    let summary = render_to_directory(inventory, &nodes, &output_directory, encoder, &mut context.report)?;
    context.summary = Some(format_summary(summary, &output_directory));
    Ok(())
}

fn is_running_in_ci() -> bool {
    std::env::var("CI").is_ok_and(|value| !matches!(value.to_lowercase().as_str(), "" | "0" | "false"))
}

fn format_summary(summary: RenderSummary, output_directory: &Path) -> String {
    let RenderSummary { node_count, new_address_count, changes, incomplete_clusters } = summary;
    let mut text = format!(
        "Rendered {} into {}: {} written, {} unchanged, {} removed.",
        format_count(node_count, "node", "nodes"),
        output_directory.display(),
        format_count(changes.written, "file", "files"),
        changes.unchanged,
        changes.removed,
    );
    if new_address_count > 0 {
        text += &format!(
            "\nLocked {}; commit net_maps/.",
            format_count(new_address_count, "new address", "new addresses")
        );
    }
    for cluster in incomplete_clusters {
        text += &format!(
            "\nThe plan of cluster {cluster} was not updated; render all of its nodes before you run it."
        );
    }
    text
}
