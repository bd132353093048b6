//! `import`: converts another tool's data into an inventory.

use std::path::PathBuf;

use crate::cli::context::{CommandContext, CommandResult, to_absolute_path};
use crate::inventory::output::output_path;
use crate::scaffold::import::{self, ColumnOptions, NamedNetwork};

#[derive(clap::Args)]
pub struct Flags {
    #[command(subcommand)]
    source: Source,
}

#[derive(clap::Subcommand)]
enum Source {
    /// Convert an INI or YAML inventory, with its group_vars and host_vars. Runs ansible-inventory
    Ansible {
        /// The inventory file or directory, as for `ansible -i`
        path: PathBuf,
        #[command(flatten)]
        output: OutputFlags,
        /// Also import the group_vars and host_vars of the playbooks in this directory
        #[arg(long, value_name = "DIR")]
        playbook_dir: Option<PathBuf>,
    },
    /// Convert a table with a row for each node, or NetBox's export of IP addresses
    Csv {
        /// The CSV file
        file: PathBuf,
        #[command(flatten)]
        output: OutputFlags,
        /// The column with the node names
        #[arg(long, value_name = "COLUMN")]
        name: Option<String>,
        /// A column whose values become classes
        #[arg(long, value_name = "COLUMN")]
        class: Vec<String>,
        /// A column with IP addresses, and the name of their network
        #[arg(long, value_name = "COLUMN[=NETWORK]")]
        address: Vec<String>,
        /// A column with MAC addresses, and the network of their address column
        #[arg(long, value_name = "COLUMN[=NETWORK]")]
        mac: Vec<String>,
        /// A column that becomes a parameter, and the parameter's name
        #[arg(long, value_name = "COLUMN[=KEY]")]
        parameter: Vec<String>,
        /// A column to omit
        #[arg(long, value_name = "COLUMN")]
        ignore: Vec<String>,
    },
}

#[derive(clap::Args)]
struct OutputFlags {
    /// The output directory, which must be new or empty
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// The name and subnet of a network [default: a /24 or /64, where the source has no prefix length]
    #[arg(long = "subnet", value_name = "NAME=CIDR")]
    subnets: Vec<NamedNetwork>,
}

pub fn run_command(context: &mut CommandContext, Flags { source }: Flags) -> CommandResult {
    let workspace = context.workspace;
    let (Source::Ansible { output, .. } | Source::Csv { output, .. }) = &source;
    let directory = output.directory.clone();
    output_path::check_against_enclosing_inventory(workspace, &directory)?;
    import::check_output_directory(&directory)?;
    let (scaffold, summary) = match source {
        Source::Ansible { path, output, playbook_dir } => {
            let playbook_directory = playbook_dir.as_deref().map(to_absolute_path).transpose()?;
            let path = to_absolute_path(&path)?;
            import::import_ansible(workspace, &path, playbook_directory.as_deref(), &output.subnets)?
        }
        Source::Csv { file, output, name, class, address, mac, parameter, ignore } => {
            let options = ColumnOptions { name, class, address, mac, parameter, ignore };
            import::import_csv(workspace, &file, &options, &output.subnets)?
        }
    };
    scaffold.write_files(&directory)?;
    context.report.extend(scaffold.warnings);
    context.summary = Some(summary);
    Ok(())
}
