//! The state that all commands share: the inventory, stdout, and the report that is printed on exit.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use super::checkout;
use super::flags::SharedFlags;
use super::progress::ProgressBarGuard;
use crate::diagnostic::{Diagnostic, DiagnosticReport, Diagnostics};
use crate::engine::settings::{self, Settings};
use crate::inventory::LoadedInventory;
use crate::network::manager::AllocationMode;
use crate::secrets::SecretRedactor;
use crate::util::parallel::Parallelism;
use crate::value::encode::{Encoder, OutputValue};
use crate::value::workspace::Workspace;

/// The reason that a command stopped.
pub enum CommandError {
    /// Errors to add to the report. May be empty if the report already has the cause.
    Diagnostics(Diagnostics),
    /// Writing to stdout failed.
    Output(io::Error),
    /// The command has reported its result and exits with this status.
    Status(u8),
}

pub type CommandResult = Result<(), CommandError>;

impl From<Diagnostics> for CommandError {
    fn from(errors: Diagnostics) -> Self {
        Self::Diagnostics(errors)
    }
}

impl From<Diagnostic> for CommandError {
    fn from(error: Diagnostic) -> Self {
        Self::Diagnostics(error.into())
    }
}

impl From<io::Error> for CommandError {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

/// The state of one command invocation.
pub struct CommandContext {
    pub flags: SharedFlags,
    pub workspace: &'static Workspace,
    pub report: DiagnosticReport,
    /// A message that is printed to stderr after the report.
    pub summary: Option<String>,
    /// Suppresses a report without errors, for callers that treat any output on stderr as a failure.
    pub hides_warnings: bool,
    /// Whether the command has added the address warnings to the report itself, and may have filtered them.
    pub has_collected_address_warnings: bool,
    /// Reads the git checkout even if the settings name a deployed copy by an absolute path.
    pub prefers_checkout: bool,
    /// Whether the command works without the keys of encrypted values, because it outputs none.
    pub allows_opaque_values: bool,
    /// Dropped before anything is printed, so that the bar and the output do not interleave.
    pub progress: Cell<Option<ProgressBarGuard>>,
    inventory: Option<&'static LoadedInventory<'static>>,
    /// Has the key patterns of the last settings that were loaded.
    pub redactor: RefCell<SecretRedactor>,
}

/// Returns a `'static` reference to `value`. The process exits after the command, so freeing a large
/// inventory would only cost time.
pub fn leak_value<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl CommandContext {
    /// Runs `command`, prints its report and returns the exit status.
    pub fn run_command(flags: SharedFlags, command: impl FnOnce(&mut Self) -> CommandResult) -> u8 {
        let workspace = leak_value(Workspace::default());
        let mut context = Self {
            redactor: RefCell::new(SecretRedactor::new(flags.reveal)),
            flags,
            workspace,
            report: DiagnosticReport::default(),
            summary: None,
            hides_warnings: false,
            has_collected_address_warnings: false,
            prefers_checkout: false,
            allows_opaque_values: false,
            progress: Cell::default(),
            inventory: None,
        };
        let result = command(&mut context).and_then(|()| Ok(io::stdout().flush()?));
        context.print_report(result)
    }

    /// Prints the report and the summary to stderr, and returns the exit status.
    fn print_report(mut self, result: CommandResult) -> u8 {
        self.progress.take();
        let mut status = None;
        match result {
            Ok(()) => {}
            Err(CommandError::Diagnostics(errors)) => self.report.extend(errors),
            Err(CommandError::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
            Err(CommandError::Output(error)) => {
                self.report.push(Diagnostic::from_io_error("write to", Path::new("stdout"), error))
            }
            Err(CommandError::Status(exit_status)) => status = Some(exit_status),
        }
        self.report.extend(
            self.inventory
                .filter(|_| !self.has_collected_address_warnings)
                .into_iter()
                .flat_map(|inventory| inventory.get_address_manager().collect_address_warnings()),
        );
        let mut text = String::new();
        if self.report.has_errors() || !self.hides_warnings {
            let redactor = self.create_redactor();
            let uses_color = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
            text = self.report.render_text(self.workspace.get_source_map(), &redactor, uses_color);
        }
        if let Some(summary) = &self.summary {
            text.push_str(summary);
            text.push('\n');
        }
        // A failure to write to stderr cannot be reported.
        let _ = io::stderr().write_all(text.as_bytes());
        status.unwrap_or(self.report.has_errors().into())
    }

    /// Returns the redactor for the findings that are now in the report.
    pub fn create_redactor(&self) -> SecretRedactor {
        let mut redactor = self.redactor.borrow().clone();
        if let Some(inventory) = self.inventory {
            redactor.add_report_secrets(inventory, &self.report);
        }
        redactor
    }

    /// Returns the inventory root: `--base` if given, otherwise the nearest root at or above
    /// `start_path`, which defaults to the working directory.
    pub fn find_root(&self, start_path: Option<&Path>) -> Result<PathBuf, CommandError> {
        Ok(match &self.flags.base {
            Some(base) => to_absolute_path(base)?,
            None => settings::find_root(&to_absolute_path(start_path.unwrap_or(Path::new(".")))?)?,
        })
    }

    /// Loads the settings of the inventory at [`Self::find_root`], and applies the shared flags.
    pub fn load_settings(&self, start_path: Option<&Path>) -> Result<Settings, CommandError> {
        let root = self.find_root(start_path)?;
        let mut settings = build_settings(self.workspace, &root, &self.flags, self.prefers_checkout)?;
        settings.review.allows_opaque_values = self.allows_opaque_values;
        self.redactor.borrow_mut().apply_settings(&settings.review);
        Ok(settings)
    }

    /// Opens the inventory of `settings`, and starts the progress bar.
    pub fn open_inventory(
        &mut self,
        settings: Settings,
        allocation_mode: AllocationMode,
    ) -> Result<&'static LoadedInventory<'static>, CommandError> {
        self.redactor.borrow_mut().apply_settings(&settings.review);
        let inventory =
            leak_value(LoadedInventory::open(self.workspace, leak_value(settings), allocation_mode)?);
        self.progress.set(Some(ProgressBarGuard::watch_progress(&inventory.progress)));
        Ok(*self.inventory.insert(inventory))
    }

    /// Opens the inventory for a read-only command. Addresses that are not locked yet are previewed.
    pub fn open_preview_inventory(&mut self) -> Result<&'static LoadedInventory<'static>, CommandError> {
        self.open_inventory(self.load_settings(None)?, AllocationMode::Preview)
    }

    /// Returns " in DIR" for a summary, or an empty string if the open inventory is in the working directory.
    pub fn format_location(&self) -> String {
        let Some(LoadedInventory { settings, .. }) = self.inventory else { return String::new() };
        let nodes_directory = settings.get_nodes_directory();
        let directory =
            if nodes_directory.starts_with(&settings.base) { &settings.base } else { &nodes_directory };
        let canonical_directory = directory.canonicalize().unwrap_or_else(|_| directory.clone());
        match self.workspace.shorten_path(&canonical_directory) {
            shortened if shortened == Path::new(".") => String::new(),
            shortened => format!(" in {}", shortened.display()),
        }
    }

    pub fn print_bytes(&self, bytes: impl AsRef<[u8]>) -> CommandResult {
        self.progress.take();
        Ok(open_stdout()?.write_all(bytes.as_ref())?)
    }

    pub fn print_value(&self, encoder: Encoder, value: OutputValue) -> CommandResult {
        self.print_bytes(encoder.to_bytes(value))
    }
}

/// Loads the settings of the inventory in `root`, and applies `flags`.
pub fn build_settings(
    workspace: &Workspace,
    root: &Path,
    flags: &SharedFlags,
    prefers_checkout: bool,
) -> Result<Settings, Diagnostics> {
    let mut settings = Settings::load_from_root(workspace, root)?;
    if prefers_checkout {
        checkout::redirect_to_checkout(workspace, &mut settings);
    }
    // As in reclass, `--base` overrides `inventory_base_uri` if it contains the nodes directory.
    if flags.base.is_some() && root.join(&settings.nodes_uri).is_dir() {
        settings.base = root.to_owned();
    }
    settings.jobs = Parallelism::new(flags.jobs);
    settings.review.reveal_secrets = flags.reveal;
    flags.model.apply_to_settings(&mut settings)?;
    Ok(settings)
}

/// Returns stdout without its line buffer, for output that is written in large pieces.
pub fn open_stdout() -> io::Result<std::fs::File> {
    // A larger pipe buffer blocks less often. The call fails harmlessly if stdout is not a pipe.
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(io::stdout(), 1 << 20);
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// Returns `path` as an absolute path without `..` components. Fails if it does not exist.
pub fn to_absolute_path(path: &Path) -> Result<PathBuf, Diagnostic> {
    let has_parent_component = path.iter().any(|component| component == "..");
    let absolute = if has_parent_component {
        path.canonicalize()
    } else {
        path.metadata().and_then(|_| std::path::absolute(path))
    };
    absolute
        .map(|path| path.components().collect())
        .map_err(|error| Diagnostic::from_io_error("open", path, error))
}
