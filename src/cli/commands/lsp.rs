//! `lsp`: runs the language server on stdin and stdout.

use crate::cli::context::{self, CommandContext, CommandError, CommandResult};
use crate::lsp::{self, ServerConfig};

#[derive(clap::Args)]
pub struct Flags {
    /// Has no effect; some editors pass it to every language server
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run_command(context: &mut CommandContext, _flags: Flags) -> CommandResult {
    let flags = context.flags.clone();
    let allows_opaque_values = context.allows_opaque_values;
    let config = ServerConfig {
        root: flags.base.as_deref().map(context::to_absolute_path).transpose()?,
        load_settings: Box::new(move |workspace, root| {
            let mut settings = context::build_settings(workspace, root, &flags, true)?;
            settings.review.allows_opaque_values = allows_opaque_values;
            settings.review.reports_containers_in_text = true;
            settings.syntax.defers_errors = true;
            Ok(settings)
        }),
    };
    // The protocol requires status 1 if the client did not request a shutdown.
    if lsp::run_server(config)? { Ok(()) } else { Err(CommandError::Status(1)) }
}
