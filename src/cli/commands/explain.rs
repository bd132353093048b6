//! `explain`: shows the origin of a node's value, or the includes that give it a class or application.

use crate::analysis::explain::{explain_application, explain_class, explain_key};
use crate::cli::context::{CommandContext, CommandResult};
use crate::cli::flags::ReportFormat;
use crate::diagnostic::{Diagnostic, Severity};
use crate::engine::classes::Lineage;
use crate::engine::syntax::visit::list_deferred_errors;
use crate::inventory::{LoadedInventory, NodeId};
use crate::network::manager::AllocationMode;

#[derive(clap::Args)]
pub struct Flags {
    /// The node's full name
    node: String,
    /// A parameter's path, such as _param:domain
    #[arg(required_unless_present_any = ["class", "application"])]
    key: Option<String>,
    /// Show why the node has this class
    #[arg(long, value_name = "NAME", conflicts_with = "key")]
    class: Option<String>,
    /// Show why the node has this application, or what removes it
    #[arg(long, value_name = "NAME", conflicts_with_all = ["key", "class"])]
    application: Option<String>,
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    let mut settings = context.load_settings(None)?;
    settings.syntax.defers_errors = true;
    let inventory = context.open_inventory(settings, AllocationMode::Preview)?;
    let node = inventory.require_node(&flags.node)?;
    let result = print_explanation(context, inventory, node, flags);
    // An error that the key depends on is in the report already, and stays an error.
    for entity in inventory.build_lineage(node).iter().flat_map(Lineage::iter_entities) {
        let errors = list_deferred_errors(entity, &inventory.settings.syntax).into_iter();
        context.report.extend(errors.map(|error| Diagnostic { severity: Severity::Warning, ..error }));
    }
    result
}

fn print_explanation(
    context: &mut CommandContext,
    inventory: &'static LoadedInventory<'static>,
    node: NodeId,
    flags: Flags,
) -> CommandResult {
    let arena = inventory.workspace.get_arena();
    if let Some(class) = flags.class {
        let inclusions = explain_class(inventory, node, arena.alloc_str(&class))?;
        return match flags.output.to_encoder() {
            Some(encoder) => context.print_value(encoder, inclusions.to_value(arena).assume_masked()),
            None => context.print_bytes(inclusions.to_text()),
        };
    }
    if let Some(application) = flags.application {
        let history = explain_application(inventory, node, arena.alloc_str(&application))?;
        return match flags.output.to_encoder() {
            Some(encoder) => context.print_value(encoder, history.to_value(arena).assume_masked()),
            None => context.print_bytes(history.to_text()),
        };
    }
    let mut explanation =
        explain_key(inventory, arena, node, arena.alloc_str(&flags.key.unwrap_or_default()))?;
    context.report.extend(std::mem::take(&mut explanation.diagnostics));
    match flags.output.to_encoder() {
        _ if !explanation.is_known() => Ok(()),
        Some(encoder) => context.print_value(encoder, explanation.to_value(arena).assume_masked()),
        None => context.print_bytes(explanation.to_text()),
    }
}
