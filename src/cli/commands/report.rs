//! `report`: writes the inventory as one offline HTML page.

use std::path::{Path, PathBuf};

use crate::analysis::html_report;
use crate::cli::context::{CommandContext, CommandResult};
use crate::diagnostic::{Code, Diagnostic, format_count};
use crate::inventory::output::output_path::check_against_inventory;

#[derive(clap::Args)]
pub struct Flags {
    /// The output file; `-` is stdout
    #[arg(long, value_name = "FILE", default_value = "report.html")]
    out: PathBuf,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    let output_path = flags.out;
    let inventory = context.open_preview_inventory()?;
    let is_stdout = output_path == Path::new("-");
    if !is_stdout {
        check_against_inventory(inventory, &output_path)
            .map_err(|error| Diagnostic { code: Code::OutputFile, ..error })?;
    }
    let page = html_report::render_page(inventory, &mut context.report)?;
    if is_stdout {
        return context.print_bytes(page);
    }
    html_report::save_page(&page, &output_path)?;
    context.summary = Some(format!(
        "Wrote a report of {} to {}.",
        format_count(inventory.list_nodes().len(), "node", "nodes"),
        output_path.display()
    ));
    Ok(())
}
