//! `expand`: prints one template, expanded with `conf` or with the parameters of a node.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use crate::cli::context::{CommandContext, CommandError, CommandResult, to_absolute_path};
use crate::diagnostic::{Code, Diagnostic, Origin};
use crate::engine::settings::{self, Settings};
use crate::network::manager::AllocationMode;
use crate::template::TemplatedModel;
use crate::value::{Field, Value};

#[derive(clap::Args)]
pub struct Flags {
    /// The template
    file: PathBuf,
    /// Expand it as a file of this node, with its parameters instead of `conf`
    #[arg(long)]
    node: Option<String>,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    let file = to_absolute_path(&flags.file)?;
    let settings = load_template_settings(context, &file)?;
    let mut text = match flags.node {
        Some(node) => expand_for_node(context, settings, &file, &node)?,
        None => TemplatedModel::open(context.workspace, &settings)?
            .expand_template(&context.workspace.read_file_or_pipe(&file)?)?,
    };
    // Jinja2 drops the final newline. It is restored only on a terminal, for the shell's prompt.
    if io::stdout().is_terminal() && !text.ends_with('\n') {
        text.push('\n');
    }
    context.print_bytes(text)
}

/// Loads the settings of the inventory that contains `file` or the working directory. Returns the
/// default settings if there is no such inventory.
fn load_template_settings(context: &CommandContext, file: &Path) -> Result<Settings, CommandError> {
    let working_directory = to_absolute_path(Path::new("."))?;
    let start_path = [file, &working_directory].into_iter().find(|path| settings::find_root(path).is_ok());
    if start_path.is_some() || context.flags.base.is_some() {
        return context.load_settings(start_path);
    }
    let mut settings = Settings::new(&working_directory);
    context.flags.model.apply_to_settings(&mut settings)?;
    Ok(settings)
}

/// Expands `file`, which must be in the template path, with the parameters of `node`.
fn expand_for_node(
    context: &mut CommandContext,
    settings: Settings,
    file: &Path,
    node: &str,
) -> Result<String, CommandError> {
    let relative_path =
        settings.iter_template_directories().find_map(|directory| file.strip_prefix(directory).ok());
    let Some(name) = relative_path else {
        let message =
            format!("{} is not in the template path", context.workspace.shorten_path(file).display());
        let error = Diagnostic::new_error(Code::TemplatePath, message);
        return Err(error.with_help("add its directory with `--template-path`").into());
    };
    let inventory = context.open_inventory(settings, AllocationMode::Preview)?;
    let rendered_node =
        inventory.render_node(inventory.workspace.get_arena(), inventory.require_node(node)?)?;
    context.report.extend(rendered_node.warnings.clone());
    let name = name.to_string_lossy();
    let text =
        inventory.expand_template(&Field::new("", Value::String(&name), Origin::BUILT_IN), &rendered_node);
    Ok(text.map_err(|errors| errors.with_node(node))?)
}
