//! `find`: searches for nodes, for the lines that set or reference a key, or for an address.

use std::net::IpAddr;

use crate::analysis::find::{self, LineUsage, NodeFilters};
use crate::cli::context::{CommandContext, CommandResult};
use crate::cli::flags::ReportFormat;
use crate::diagnostic::suggest_delimiter;
use crate::inventory::select::select_nodes;
use crate::template::NodeLookup;
use crate::value::Value;

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Flags {
    /// Nodes that inherit this class; * matches any text (repeatable)
    #[arg(long = "class", value_name = "NAME")]
    classes: Vec<String>,
    /// Nodes that have this application (repeatable)
    #[arg(long = "application", value_name = "NAME")]
    applications: Vec<String>,
    /// Nodes that have this parameter, with this value (=) or another (!=) (repeatable)
    #[arg(long = "param", value_name = "KEY[=VALUE]")]
    parameters: Vec<String>,
    /// Nodes whose name matches (repeatable)
    #[arg(long = "node", value_name = "GLOB")]
    nodes: Vec<glob::Pattern>,
    /// The lines that set this key, in the files of the selected nodes or else in all files
    #[arg(long, value_name = "KEY")]
    sets: Option<String>,
    /// The lines that refer to this key, or to one above or below it
    #[arg(long, value_name = "KEY", conflicts_with = "sets")]
    refers: Option<String>,
    /// This address's owner in the network maps, or else the lines that contain it
    #[arg(long, value_name = "IP", conflicts_with_all = ["classes", "applications", "parameters", "nodes", "sets", "refers"])]
    address: Option<IpAddr>,
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    let inventory = context.open_preview_inventory()?;
    let Flags { classes, applications, parameters, nodes: globs, .. } = &flags;
    let filters = NodeFilters { classes, applications, parameters };
    let search_nodes =
        || select_nodes(inventory, None, globs).map(|nodes| find::find_nodes(inventory, &nodes, &filters));
    let has_node_filters =
        !globs.is_empty() || [classes, applications, parameters].iter().any(|filter| !filter.is_empty());
    let line_usage =
        flags.sets.as_deref().map(LineUsage::Sets).or(flags.refers.as_deref().map(LineUsage::Refers));
    let results = match (flags.address, line_usage) {
        (Some(address), _) => find::find_address(inventory, address)?,
        (None, Some(usage)) if has_node_filters => {
            let (nodes, results) = search_nodes()?;
            context.report.extend(results.diagnostics);
            find::find_lines(inventory, Some(&nodes), usage)
        }
        (None, Some(usage)) => find::find_lines(inventory, None, usage),
        (None, None) => search_nodes()?.1,
    };
    context.report.extend(results.diagnostics);
    if results.data.is_empty() && globs.is_empty() && !context.report.has_errors() {
        // Reports a misspelt class as an error instead of an empty result.
        for class in classes.iter().filter(|class| !class.contains('*')) {
            inventory.list_node_names(Some(class))?;
        }
    }
    if context.report.has_errors() {
        context.summary = Some("The nodes that fail were not searched.".to_owned());
    } else if results.data.is_empty() {
        let hint = format_delimiter_hint(&flags, &inventory.settings.syntax.delimiter);
        context.summary = Some(format!("Found nothing.{}", hint.unwrap_or_default()));
    }
    match flags.output.to_encoder() {
        None => context.print_bytes(results.text),
        Some(_) if context.report.has_errors() => Ok(()),
        Some(encoder) => context.print_value(
            encoder,
            Value::new_list(inventory.workspace.get_arena(), results.data).assume_masked(),
        ),
    }
}

/// Returns a help line for the first key in `flags` that has dots but no `delimiter`, such as `_param.x`.
fn format_delimiter_hint(flags: &Flags, delimiter: &str) -> Option<String> {
    let parameter_keys = flags.parameters.iter().filter_map(|filter| filter.split(['=', '!']).next());
    let keys = parameter_keys.chain(flags.sets.as_deref()).chain(flags.refers.as_deref());
    let help = keys
        .filter(|key| !key.contains(delimiter))
        .find_map(|key| suggest_delimiter(key, key, delimiter, |_| true))?;
    Some(format!("\nhelp: {help}"))
}
