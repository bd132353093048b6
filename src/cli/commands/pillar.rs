//! `pillar`: prints a node's pillar for Salt's `cmd_json`.

use std::panic::{self, AssertUnwindSafe};

use crate::adapters::salt;
use crate::cli::context::{CommandContext, CommandError, CommandResult};
use crate::cli::flags::OutputFlag;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::engine::settings::OutputFormat;
use crate::network::manager::AllocationMode;
use crate::secrets;
use crate::value::Value;
use crate::value::encode::Encoder;

#[derive(clap::Args)]
pub struct Flags {
    /// The minion's id. Salt's cmd_json must pass it twice: -- "%s" '%s'
    // Any count is parsed, because Salt turns a usage error into an empty pillar.
    #[arg(required = true)]
    node: Vec<String>,
    #[command(flatten)]
    output: OutputFlag,
}

/// Salt reads stderr as part of the pillar and ignores the exit status, so every failure, including
/// a panic, is printed as `_errors` on stdout.
pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    context.hides_warnings = true;
    panic::set_hook(Box::new(|_| {}));
    let result = panic::catch_unwind(AssertUnwindSafe(|| print_pillar(context, &flags)));
    let diagnostics = match result {
        Ok(Err(CommandError::Diagnostics(diagnostics))) => diagnostics,
        Ok(result) => return result,
        Err(_) => Diagnostic::new_error(Code::Internal, "internal error in reclassify").into(),
    };
    let arena = context.workspace.get_arena();
    let messages = secrets::format_minion_errors(&diagnostics);
    let errors = Value::new_string_list(arena, messages.iter().map(String::as_str));
    // The settings may have failed to load, so the default is JSON, which is also valid YAML.
    let encoder = if flags.output.output == Some(OutputFormat::Yaml) { Encoder::Yaml } else { Encoder::Json };
    context.print_value(encoder, Value::new_map(arena, [("_errors", errors)]).assume_masked())?;
    Err(CommandError::Status(1))
}

/// Recovers the minion id from `arguments`: the id itself, or what Salt makes of `"%s" '%s'`.
///
/// Salt substitutes the id and then applies `shlex.split`; an id cannot contain a backslash. An id
/// without quotes arrives unchanged in both copies. An id with quotes leaves at least one quote in
/// `arguments`, since each kind is literal inside the other. Equality alone is not sufficient:
/// the id `"'"'"'` gives `"'` twice.
fn parse_minion_id(arguments: &[String]) -> Result<&str> {
    let minion_id = match arguments {
        [minion_id] => Some(minion_id),
        [double_quoted, single_quoted] if double_quoted == single_quoted => Some(double_quoted),
        _ => None,
    };
    let message =
        r#"expected a minion id without quote characters, once or as two equal arguments ("%s" '%s')"#;
    match minion_id {
        Some(minion_id) if !minion_id.contains(['"', '\'']) => Ok(minion_id),
        _ => Err(Diagnostic::new_error(Code::NodeNotFound, message).into()),
    }
}

fn print_pillar(context: &mut CommandContext, flags: &Flags) -> CommandResult {
    let minion_id = parse_minion_id(&flags.node)?;
    let inventory = context.open_inventory(context.load_settings(None)?, AllocationMode::RequireLocked)?;
    let arena = inventory.workspace.get_arena();
    let node = inventory.render_node(arena, inventory.require_node(minion_id)?)?;
    context.print_value(
        flags.output.create_encoder(inventory.settings),
        salt::build_pillar(inventory, arena, &node)?.reveal_secrets(),
    )
}
