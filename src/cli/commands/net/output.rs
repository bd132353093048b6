//! `net` without a subcommand: prints the addresses by network or by node, or the topology.

use std::io;

use super::{MapFlag, table};
use crate::cli::context::{CommandContext, CommandResult};
use crate::diagnostic::DiagnosticReport;
use crate::inventory::LoadedInventory;
use crate::network::export::diagram::Diagram;
use crate::network::export::tables;
use crate::network::export::topology::{NetworkIndex, TopologyNode};
use crate::network::view::{self, NetworkView};
use crate::value::Value;
use crate::value::encode::Encoder;

#[derive(clap::Args)]
pub struct OutputFlags {
    /// Only this network
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
    #[command(flatten)]
    map: MapFlag,
    /// How to group the addresses
    #[arg(long, value_name = "KEY", default_value = "network")]
    by: Grouping,
    /// The output format; text is a table, and dot and mermaid draw the topology
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Grouping {
    Network,
    Node,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Yaml,
    Csv,
    Dot,
    Mermaid,
}

impl OutputFlags {
    pub fn has_any_flag(&self) -> bool {
        self.network.is_some()
            || self.map.get_name().is_some()
            || self.by != Grouping::Network
            || self.output != Format::Text
    }
}

pub fn run_command(context: &mut CommandContext, flags: OutputFlags) -> CommandResult {
    let inventory = context.open_preview_inventory()?;
    let networks =
        inventory.get_address_manager().filter_networks(flags.network.as_deref(), flags.map.get_name())?;
    context.report.extend(inventory.get_address_manager().collect_address_errors());
    context.summary = networks.is_empty().then(|| super::NO_MAPS.to_owned());
    let needs_nodes = flags.by == Grouping::Node || matches!(flags.output, Format::Dot | Format::Mermaid);
    let mut nodes = Vec::new();
    if needs_nodes && !networks.is_empty() {
        nodes = list_topology_nodes(inventory, &networks, &mut context.report)?;
    }
    // A table helps to find the cause of an error, but a program must not get incomplete data.
    if flags.output != Format::Text && context.report.has_errors() {
        return Ok(());
    }
    let rows = tables::list_node_rows(&networks, &nodes);
    let build_document = || build_data_value(inventory, flags.by, &networks, &rows);
    match (flags.output, flags.by) {
        (Format::Text, _) if networks.is_empty() => Ok(()),
        (Format::Text, Grouping::Network) => context.print_bytes(table::format_tables(&networks)),
        (Format::Text, Grouping::Node) => context.print_bytes(tables::format_node_table(&rows)),
        (Format::Csv, Grouping::Network) => context.print_bytes(tables::format_address_csv(&networks)),
        (Format::Csv, Grouping::Node) => context.print_bytes(tables::format_node_csv(&rows)),
        (Format::Json, _) => context.print_value(Encoder::Json, build_document().assume_masked()),
        (Format::Yaml, _) => context.print_value(Encoder::Yaml, build_document().assume_masked()),
        (Format::Dot, _) => context.print_bytes(Diagram::new(&networks, &nodes).format_dot()),
        (Format::Mermaid, _) => context.print_bytes(Diagram::new(&networks, &nodes).format_mermaid()),
    }
}

/// Renders the nodes, and returns the members of `networks`. Adds their diagnostics to `report`.
fn list_topology_nodes<'a>(
    inventory: &LoadedInventory<'a>,
    networks: &[NetworkView<'a>],
    report: &mut DiagnosticReport,
) -> io::Result<Vec<TopologyNode<'a>>> {
    let index = NetworkIndex::new(networks);
    let mut nodes = Vec::new();
    inventory.render_nodes_streaming(
        &inventory.list_nodes(),
        report,
        |_, node, batch: &mut Vec<TopologyNode<'a>>| {
            let attachments = index.read_attachments(node.name, node.parameters)?;
            if !attachments.is_empty() {
                batch.push(TopologyNode { name: node.name, attachments });
            }
            Ok(())
        },
        |batch, _| {
            nodes.append(batch);
            Ok(())
        },
    )?;
    Ok(nodes)
}

/// Returns the document that `-o json` and `-o yaml` print.
fn build_data_value<'a>(
    inventory: &LoadedInventory<'a>,
    grouping: Grouping,
    networks: &[NetworkView],
    rows: &[tables::NodeRow],
) -> Value<'a> {
    let arena = inventory.workspace.get_arena();
    match grouping {
        Grouping::Network => view::build_networks_value(arena, networks),
        Grouping::Node => Value::from_serialize(arena, &rows),
    }
}
