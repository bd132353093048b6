//! `inventory`: streams every node, then the nodes of each class and application.

use crate::cli::context::{CommandContext, CommandResult, open_stdout};
use crate::cli::flags::OutputFlag;
use crate::inventory::document;
use crate::value::Value;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    output: OutputFlag,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    let inventory = context.open_preview_inventory()?;
    let encoder = flags.output.create_encoder(inventory.settings);
    Ok(document::write_inventory(
        inventory,
        encoder,
        Value::Null,
        &mut open_stdout()?,
        &mut context.report,
        |arena, node| node.to_value(arena),
    )?)
}
