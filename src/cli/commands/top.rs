//! `top`: prints Salt's top data, the states of each node by environment.

use crate::adapters::salt;
use crate::cli::context::{CommandContext, CommandResult};
use crate::cli::flags::OutputFlag;
use crate::network::manager::AllocationMode;

#[derive(clap::Args)]
pub struct Flags {
    /// Only this node
    node: Option<String>,
    #[command(flatten)]
    output: OutputFlag,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    let inventory = context.open_inventory(context.load_settings(None)?, AllocationMode::RequireLocked)?;
    let arena = inventory.workspace.get_arena();
    let top = match flags.node {
        Some(name) => {
            let node = inventory.require_node(&name)?;
            salt::build_node_top(inventory, arena, node.into(), &inventory.build_lineage(node)?)?
        }
        None => salt::build_inventory_top(inventory, arena)?,
    };
    context.print_value(flags.output.create_encoder(inventory.settings), top.assume_masked())
}
