//! `diff`: compares the inventory at two git revisions, or the working tree with a revision or with
//! saved output.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::analysis::diff::{Baseline, Diff, DiffOptions, Layout, SavedInventory};
use crate::cli::checkout;
use crate::cli::context::{CommandContext, CommandError, CommandResult, leak_value};
use crate::diagnostic::{Code, Diagnostic};
use crate::engine::loader::git::{self, CommitFileSystem};
use crate::engine::settings::{self, Settings};
use crate::inventory::LoadedInventory;
use crate::network::manager::AllocationMode;
use crate::value::encode::Encoder;
use crate::value::workspace::Workspace;

#[derive(clap::Args)]
pub struct Flags {
    /// The earlier git revision, or both as A..B or A...B [default: HEAD]
    #[arg(value_name = "REV")]
    from: Option<String>,
    /// The later git revision [default: the working tree]
    #[arg(value_name = "REV")]
    to: Option<String>,
    /// Compare the working tree with this saved output of `reclass --inventory`, `reclass --nodeinfo` or `kapitan inventory`
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    against: Option<PathBuf>,
    /// Only the nodes whose name matches (repeatable)
    #[arg(long = "node", value_name = "GLOB")]
    nodes: Vec<glob::Pattern>,
    /// Compare node A with node B in the working tree
    #[arg(long = "nodes", num_args = 2, value_names = ["A", "B"], action = clap::ArgAction::Set)]
    #[arg(conflicts_with_all = ["from", "against", "nodes", "fail_on_unsafe", "by"])]
    node_pair: Vec<String>,
    /// Group the changes by the edit that caused them, or by the nodes that share them
    #[arg(long, value_name = "GROUPING", default_value = "cause")]
    by: Grouping,
    /// Show every change of each cause, and do not limit the size of Markdown
    #[arg(long)]
    all: bool,
    /// Show only the counts
    #[arg(long, conflicts_with = "all")]
    stat: bool,
    /// Ignore this key and its descendants; * matches within one path segment (repeatable)
    #[arg(long, value_name = "KEY")]
    ignore: Vec<String>,
    /// Ignore changes to the order of dict keys
    #[arg(long)]
    ignore_order: bool,
    /// Exit with 1 if anything differs
    #[arg(long)]
    exit_code: bool,
    /// Exit with 1 on a change that a running machine or cluster cannot take
    #[arg(long, conflicts_with = "against")]
    fail_on_unsafe: bool,
    /// The output format; Markdown suits a pull request
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: DiffFormat,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Grouping {
    Cause,
    Node,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DiffFormat {
    Text,
    Markdown,
    Json,
    Yaml,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    context.prefers_checkout = true;
    let options =
        DiffOptions { nodes: &flags.nodes, ignored: &flags.ignore, ignores_order: flags.ignore_order };
    if let [old_name, new_name] = flags.node_pair.as_slice() {
        let settings = context.load_settings(None)?;
        let inventory = context.open_inventory(settings, AllocationMode::Preview)?;
        let diff = Diff::from_nodes(inventory, [old_name, new_name], options)?;
        return print_diff(context, &flags, inventory, diff);
    }
    // The working tree's settings may be invalid while two revisions are compared.
    let directory = match context.load_settings(None) {
        Ok(settings) => checkout::find_history_directory(&settings),
        Err(_) => context.find_root(None)?,
    };
    let mut repository = Repository::new(directory);
    let (from, to) = parse_revisions(&repository.directory, &flags)?;
    if let Some(revision) = to {
        context.workspace = repository.open_workspace(revision)?;
    }
    let settings = context.load_settings(None)?;
    let baseline = match &flags.against {
        Some(file) => Baseline::Saved(leak_value(SavedInventory::read_from_file(context.workspace, file)?)),
        None => open_baseline(context, &mut repository, &from, &settings)?,
    };
    let inventory = context.open_inventory(settings, AllocationMode::Preview)?;
    let diff = Diff::new(baseline, inventory, options)?;
    repository.check_missing_files()?;
    print_diff(context, &flags, inventory, diff)
}

/// Prints `diff`, and returns the exit status that `flags` select for it.
fn print_diff(
    context: &mut CommandContext,
    flags: &Flags,
    inventory: &'static LoadedInventory<'static>,
    mut diff: Diff<'static>,
) -> CommandResult {
    context.report.extend(std::mem::take(&mut diff.diagnostics));
    context.summary = Some(diff.format_summary(&context.format_location()));
    let arena = inventory.workspace.get_arena();
    let layout = Layout {
        delimiter: &inventory.settings.syntax.delimiter,
        groups_by_node: flags.by == Grouping::Node,
        shows_only_counts: flags.stat,
        shows_all: flags.all,
    };
    let print_result = match flags.output {
        DiffFormat::Text => context.print_bytes(diff.to_text(layout)),
        DiffFormat::Markdown => context.print_bytes(diff.to_markdown(layout)),
        DiffFormat::Json => context.print_value(Encoder::Json, diff.to_value(arena).assume_masked()),
        DiffFormat::Yaml => context.print_value(Encoder::Yaml, diff.to_value(arena).assume_masked()),
    };
    // A reader that closes the pipe early must not turn a difference into success.
    match print_result {
        Err(CommandError::Output(error)) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(error.into())
        }
        _ if flags.exit_code && !diff.is_empty() => Err(CommandError::Status(1)),
        _ if flags.fail_on_unsafe && diff.has_unsafe_changes() => Err(CommandError::Status(1)),
        _ => Ok(()),
    }
}

/// Returns the earlier and the later revision; `None` is the working tree. Ranges are as in `git diff`.
fn parse_revisions<'f>(
    directory: &Path,
    flags: &'f Flags,
) -> Result<(String, Option<&'f str>), CommandError> {
    let from = flags.from.as_deref().unwrap_or("HEAD");
    if let Some(to) = &flags.to {
        return Ok((from.to_owned(), Some(to)));
    }
    let Some((start, end)) = from.split_once("..") else { return Ok((from.to_owned(), None)) };
    // `A...B` compares B with the merge base.
    let branch = end.strip_prefix('.');
    let [start, end] =
        [start, branch.unwrap_or(end)].map(|revision| if revision.is_empty() { "HEAD" } else { revision });
    let start = match branch {
        Some(_) => git::merge_base(directory, [start, end])?,
        None => start.to_owned(),
    };
    Ok((start, Some(end)))
}

/// The git repository of the inventory.
pub(super) struct Repository {
    /// A directory in its work tree.
    directory: PathBuf,
    opened_revisions: Vec<Arc<CommitFileSystem>>,
}

impl Repository {
    pub(super) fn new(directory: PathBuf) -> Self {
        Self { directory, opened_revisions: Vec::new() }
    }

    /// Fails if git could not supply a file of an opened revision, which would otherwise count as a
    /// failure of its nodes.
    pub(super) fn check_missing_files(&self) -> CommandResult {
        Ok(self.opened_revisions.iter().try_for_each(|revision| revision.check_missing_files())?)
    }

    /// Returns a workspace that reads the files of `revision`.
    fn open_workspace(&mut self, revision: &str) -> Result<&'static Workspace, CommandError> {
        let file_system = Arc::new(CommitFileSystem::open(&self.directory, revision)?);
        let is_ignored = file_system.is_ignored_directory(&self.directory);
        if is_ignored.map_err(|error| Diagnostic::from_io_error("read", &self.directory, error))? {
            let message = format!("git ignores {}, so it has no revisions", self.directory.display());
            let help = "commit the inventory, or compare with saved output: `diff --against FILE`";
            return Err(Diagnostic::new_error(Code::Git, message).with_help(help).into());
        }
        self.opened_revisions.push(file_system.clone());
        Ok(leak_value(Workspace::new(file_system)))
    }
}

/// Opens the inventory at `revision`, with the secret patterns of `later_settings`.
pub(super) fn open_baseline(
    context: &mut CommandContext,
    repository: &mut Repository,
    revision: &str,
    later_settings: &Settings,
) -> Result<Baseline<'static>, CommandError> {
    let revision_workspace = repository.open_workspace(revision)?;
    // If opening fails, the errors must be rendered with that revision's source map.
    let later_workspace = std::mem::replace(&mut context.workspace, revision_workspace);
    context.summary = Some(format!("Cannot read the inventory at {revision}."));
    let mut settings = Settings { review: later_settings.review.clone(), ..context.load_settings(None)? };
    // A revision of a Kapitan inventory may predate the settings file that locates its nodes.
    let file_system = revision_workspace.get_file_system();
    if file_system.read_file(&settings.root.join(settings::FILE_NAME)).is_err()
        && file_system.list_directory(&settings.get_nodes_directory()).is_err()
    {
        settings = later_settings.clone();
    }
    let baseline =
        match LoadedInventory::open(revision_workspace, leak_value(settings), AllocationMode::Preview) {
            Err(errors) if errors.iter().all(|error| error.code == Code::NoInventory) => Baseline::Nothing,
            inventory => Baseline::Inventory(leak_value(inventory?)),
        };
    context.workspace = later_workspace;
    context.summary = None;
    Ok(baseline)
}
