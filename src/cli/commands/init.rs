//! `init`: writes a starter inventory.

use std::path::PathBuf;

use crate::cli::context::{CommandContext, CommandResult, to_absolute_path};
use crate::diagnostic::{Code, Diagnostic};
use crate::engine::settings::Settings;
use crate::inventory::output::output_path;
use crate::network::manager::AllocationMode;
use crate::scaffold;

#[derive(clap::Args)]
pub struct Flags {
    /// The output directory. With --pdf, the inventory has a k3s node for each machine of that lab, and its jumphost
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn run_command(context: &mut CommandContext, Flags { directory }: Flags) -> CommandResult {
    output_path::check_against_enclosing_inventory(context.workspace, &directory)?;
    let pdf = context.flags.model.pdf.as_deref().map(to_absolute_path).transpose()?;
    let idf = context.flags.model.idf.as_deref().map(to_absolute_path).transpose()?;
    let is_lab = pdf.is_some();
    let (starter, next_step) = match (pdf, idf) {
        (Some(pdf), idf) => {
            (scaffold::create_lab_scaffold(context.workspace, &directory, &pdf, idf.as_deref())?, "Next,")
        }
        (None, None) => (scaffold::create_example_scaffold(), "Put your network into net_maps/lab.yml, then"),
        (None, Some(_)) => {
            return Err(Diagnostic::new_error(Code::BadSetting, "`init --idf` requires `--pdf`").into());
        }
    };
    starter.write_files(&directory)?;
    context.report.extend(starter.warnings);
    if is_lab {
        // The lab's networks are final, so its addresses need not stay a preview.
        let settings = Settings::load_from_root(context.workspace, &to_absolute_path(&directory)?)?;
        context.open_inventory(settings, AllocationMode::Allocate)?.get_address_manager().write_locks()?;
    }
    let directory = directory.to_string_lossy();
    let node_count = starter.node_count;
    let quoted_directory = shlex::try_quote(&directory).unwrap_or(directory.clone());
    context.summary = Some(format!(
        "Wrote a {node_count}-node k3s inventory.\n{next_step} run `reclassify render --base {quoted_directory}`."
    ));
    Ok(())
}
