//! `net export`: writes the networks as files that another program imports.

use std::fmt::Write;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::MapFlag;
use crate::cli::context::{CommandContext, CommandResult};
use crate::diagnostic::{Code, Diagnostic, format_count};
use crate::inventory::output::output_path::check_against_inventory;
use crate::network::export::netbox::NetboxExport;

#[derive(clap::Args)]
pub struct Flags {
    /// The program that imports the files
    format: ExportFormat,
    /// The output directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    #[command(flatten)]
    map: MapFlag,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ExportFormat {
    /// CSV files for NetBox's bulk import
    Netbox,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    let Flags { format: ExportFormat::Netbox, directory, map } = flags;
    let inventory = context.open_preview_inventory()?;
    check_against_inventory(inventory, &directory)?;
    let networks = inventory.get_address_manager().filter_networks(None, map.get_name())?;
    context.report.extend(inventory.get_address_manager().collect_address_errors());
    if context.report.has_errors() {
        return Ok(());
    }
    if networks.is_empty() {
        context.summary = Some(super::NO_MAPS.to_owned());
        return Ok(());
    }
    let export = NetboxExport::new(&networks)?;
    let mut summary = String::new();
    for range in &export.oversized_ranges {
        let _ = writeln!(summary, "Omitted {range}: the range is larger than NetBox allows.");
    }
    let files = export.format_files().map(|(name, content)| (directory.join(name), content));
    for (path, content) in &files {
        check_replaceable(path, content)?;
    }
    fs::create_dir_all(&directory).map_err(|error| Diagnostic::from_io_error("create", &directory, error))?;
    for (path, content) in &files {
        fs::write(path, content).map_err(|error| Diagnostic::from_io_error("write", path, error))?;
    }
    let network_count = format_count(networks.len(), "network", "networks");
    let _ =
        write!(summary, "Wrote {network_count} to {}. Import the files in name order.", directory.display());
    context.summary = Some(summary);
    Ok(())
}

/// Fails if `path` exists and is not an earlier export, which has the same header as `content`.
fn check_replaceable(path: &Path, content: &[u8]) -> Result<(), Diagnostic> {
    let header = content.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
    let has_header = || io::Result::Ok(path.is_file() && fs::read(path)?.starts_with(header));
    if !path.exists() || has_header().map_err(|error| Diagnostic::from_io_error("read", path, error))? {
        return Ok(());
    }
    let message = format!("cannot write {}: the path exists and is not an earlier export", path.display());
    Err(Diagnostic::new_error(Code::OutputFile, message).with_help("name another directory"))
}
