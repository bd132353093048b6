//! `show`: prints one node, or one of its parameters.

use crate::cli::context::{CommandContext, CommandResult};
use crate::cli::flags::OutputFlag;

#[derive(clap::Args)]
pub struct Flags {
    node: String,
    /// A parameter's path, such as _param:domain
    key: Option<String>,
    #[command(flatten)]
    output: OutputFlag,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    let inventory = context.open_preview_inventory()?;
    let arena = inventory.workspace.get_arena();
    let node = inventory.render_node(arena, inventory.require_node(&flags.node)?)?;
    context.report.extend(node.warnings.clone());
    let value = match flags.key {
        Some(key) => node.get_parameter(&key, &inventory.settings.syntax.delimiter)?,
        None => node.to_value(arena),
    };
    context.print_value(flags.output.create_encoder(inventory.settings), value.reveal_secrets())
}
