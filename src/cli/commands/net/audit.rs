//! `net audit`: finds address errors in network maps, in a lab, or in parameters.

use super::MapFlag;
use crate::analysis::lint::findings;
use crate::cli::commands::check::count_findings;
use crate::cli::context::{CommandContext, CommandError, CommandResult, to_absolute_path};
use crate::cli::flags::ReportFormat;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Severity, format_count};
use crate::inventory::select::select_nodes;
use crate::network::NetworkMap;
use crate::network::audit::{Site, audit_sites};
use crate::network::manager::AllocationMode;
use crate::secrets::Secrets;
use crate::value::Value;

#[derive(clap::Args)]
pub struct Flags {
    /// Parameters that contain addresses; * matches within one path segment; may be repeated
    #[arg(long = "from", value_name = "KEY")]
    keys: Vec<String>,
    /// Read the parameters only of nodes whose name matches; may be repeated
    #[arg(long = "node", value_name = "GLOB", requires = "keys")]
    nodes: Vec<glob::Pattern>,
    #[command(flatten)]
    map: MapFlag,
    /// The output format; text goes to stderr, with source lines
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    let diagnostics = collect_findings(context, &flags)?;
    context.report.extend(diagnostics);
    let error_count = count_findings(&context.report, Severity::Error);
    let warning_count = count_findings(&context.report, Severity::Warning);
    let counts =
        [format_count(error_count, "error", "errors"), format_count(warning_count, "warning", "warnings")];
    context.summary = Some(format!("Audited: {}.", counts.join(", ")));
    let Some(encoder) = flags.output.to_encoder() else { return Ok(()) };
    context.hides_warnings = true;
    let redactor = context.create_redactor();
    let report = std::mem::take(&mut context.report);
    let records = findings::build_records(&report, context.workspace.get_source_map(), &redactor);
    let print_result = context
        .print_value(encoder, Value::from_serialize(context.workspace.get_arena(), &records).assume_masked());
    if error_count > 0 { Err(CommandError::Status(1)) } else { print_result }
}

fn collect_findings(context: &mut CommandContext, flags: &Flags) -> Result<Diagnostics, CommandError> {
    let model = &context.flags.model;
    // A lab can be audited before it has an inventory.
    if let Some(pdf) = &model.pdf
        && flags.keys.is_empty()
        && context.flags.base.is_none()
        && context.find_root(None).is_err()
    {
        let idf = model.idf.as_deref().map(to_absolute_path).transpose()?;
        let map = NetworkMap::from_lab_files(context.workspace, &to_absolute_path(pdf)?, idf.as_deref());
        return Ok(match map {
            Ok(map) => audit_sites(&[Site::from_lab_map(&map)], &[]),
            Err(errors) => errors,
        });
    }
    context.allows_opaque_values = true;
    let inventory = context.open_inventory(context.load_settings(None)?, AllocationMode::Placeholder)?;
    let has_no_maps =
        inventory.get_address_manager().iter_network_maps().is_ok_and(|mut maps| maps.next().is_none());
    if has_no_maps && flags.keys.is_empty() && inventory.settings.model.pdf.is_none() {
        let error = Diagnostic::new_error(Code::MapNotFound, "there is no network map to audit");
        return Err(error.with_help("name parameters with `--from`, or a lab with `--pdf`").into());
    }
    let nodes = select_nodes(inventory, None, &flags.nodes)?;
    let node_names: Vec<_> = nodes.iter().map(|&node| inventory.get_node_name(node)).collect();
    let mut errors =
        inventory.get_address_manager().audit_addresses(&node_names, &flags.keys, flags.map.get_name());
    // The audit of a lab has reported its own duplicates, which its nodes would repeat.
    if !has_no_maps
        && flags.map.get_name().is_none()
        && errors.iter().all(|error| error.code != Code::DuplicateMac)
    {
        errors.extend(inventory.find_duplicate_macs(&nodes));
    }
    if !errors.is_empty() && !flags.keys.is_empty() {
        let secrets = Secrets::from_entities(inventory, || inventory.list_used_entities(&nodes));
        context.redactor.get_mut().add_secrets(&secrets);
    }
    Ok(errors)
}
