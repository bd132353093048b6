//! `rename`: renames a class or a key in every file, if nothing else changes.

use std::fmt::Write;

use crate::analysis::rename::{RenamePlan, Symbol, plan_rename};
use crate::cli::context::{CommandContext, CommandResult};
use crate::diagnostic::{Diagnostic, format_count};
use crate::engine::syntax::split_path;
use crate::network::manager::AllocationMode;
use crate::secrets::Secrets;
use crate::util::directory_lock::DirectoryLock;
use crate::value::workspace::Workspace;

#[derive(clap::Args)]
pub struct Flags {
    /// What to rename
    kind: SymbolKind,
    /// The class name or key path, such as role.web or _param:domain
    old: String,
    /// The new class name, or the complete new key path
    new: String,
    /// Verify the rename and list its edits, but write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SymbolKind {
    Class,
    Key,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    context.prefers_checkout = true;
    let settings = context.load_settings(None)?;
    let directory_lock = DirectoryLock::acquire_lock(&settings.root)
        .map_err(|error| Diagnostic::from_io_error("lock", &settings.root, error))?;
    let inventory = context.open_inventory(settings, AllocationMode::Preview)?;
    let symbol = match flags.kind {
        SymbolKind::Class => Symbol::Class(flags.old),
        SymbolKind::Key => Symbol::Key(
            split_path(&flags.old, &inventory.settings.syntax.delimiter).map(str::to_owned).collect(),
        ),
    };
    let plan = plan_rename(inventory, &symbol, &flags.new).inspect_err(|_| {
        // A refusal may have no node, so the secrets of all nodes are masked.
        context.redactor.borrow_mut().add_secrets(&Secrets::from_inventory(inventory));
        context.summary = Some("Nothing was written.".to_owned());
    })?;
    if !flags.dry_run {
        plan.write_files(&directory_lock)?;
    }
    let nodes = format_count(inventory.list_nodes().len(), "node", "nodes");
    let outcome = if flags.dry_run { "Nothing was written" } else { "Renamed" };
    context.summary = Some(format!("{outcome}; {nodes} verified{}.", context.format_location()));
    context.print_bytes(format_plan(&plan, inventory.workspace))
}

/// Returns a line for each move and for each edited file.
fn format_plan(plan: &RenamePlan, workspace: &Workspace) -> String {
    let mut text = String::new();
    for file_move in &plan.moves {
        let [from, to] = [&file_move.from, &file_move.to].map(|path| workspace.shorten_path(path).display());
        let _ = writeln!(text, "move {from} -> {to}");
    }
    for file_edit in &plan.edits {
        let edits = format_count(file_edit.edits.len(), "name", "names");
        let _ = writeln!(text, "edit {} ({edits})", workspace.shorten_path(&file_edit.path).display());
    }
    text
}
