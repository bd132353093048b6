//! `tree`: prints the nodes' class trees, or the descendants of one class.

use crate::cli::context::{CommandContext, CommandResult};
use crate::diagnostic::Result;
use crate::engine::classes::create_class_not_found_error;
use crate::inventory::{LoadedInventory, tree_format};
use crate::value::encode::Encoder;

#[derive(clap::Args)]
pub struct Flags {
    /// [default: every node]
    node: Option<String>,
    /// List the nodes and classes that inherit this class
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: TreeFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TreeFormat {
    Text,
    Json,
    Yaml,
    Dot,
    Mermaid,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    let inventory = context.open_preview_inventory()?;
    let nodes = match &flags.node {
        Some(name) => vec![inventory.require_node(name)?],
        None => inventory.list_nodes(),
    };
    let mut trees = inventory.build_class_trees(&nodes)?;
    context.report.extend(std::mem::take(&mut trees.warnings));
    let arena = inventory.workspace.get_arena();
    let class = flags.class.map(|class| &*arena.alloc_str(&class));
    if let Some(class) = class {
        trees.groups.retain(|group| group.merge_order.contains(&class));
        if trees.groups.is_empty() {
            require_class(inventory, class)?;
        }
    }
    let build_graph =
        || class.map_or_else(|| trees.to_graph(), |class| trees.to_graph().filter_to_descendants(class));
    match (flags.output, class) {
        (TreeFormat::Text, None) => context.print_bytes(tree_format::format_text(&trees)),
        (TreeFormat::Text, Some(class)) => {
            context.print_bytes(tree_format::format_descendants(&build_graph(), class))
        }
        (TreeFormat::Json, _) => context.print_value(
            Encoder::Json,
            tree_format::build_tree_value(arena, &trees, &build_graph()).assume_masked(),
        ),
        (TreeFormat::Yaml, _) => context.print_value(
            Encoder::Yaml,
            tree_format::build_tree_value(arena, &trees, &build_graph()).assume_masked(),
        ),
        (TreeFormat::Dot, _) => context.print_bytes(tree_format::format_dot(&build_graph())),
        (TreeFormat::Mermaid, _) => context.print_bytes(tree_format::format_mermaid(&build_graph())),
    }
}

/// Fails if `class` is not defined in the default environment.
fn require_class(inventory: &LoadedInventory, class: &str) -> Result<()> {
    let classes = inventory.loader.get_class_catalog(&inventory.settings.default_environment)?;
    match classes.find_by_name(class) {
        Some(_) => Ok(()),
        None => Err(create_class_not_found_error(class, classes.get_name_index().clone()).into()),
    }
}
