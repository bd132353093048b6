//! `check`: renders every node, runs the lints and prints the findings.

use clap::ValueEnum;
use clap::builder::PossibleValue;
use indexmap::IndexMap;

use super::diff::{Repository, open_baseline};
use crate::analysis::diff::Baseline;
use crate::analysis::lint::{BaselineWarnings, Lint, VendoredFiles, check_inventory, findings};
use crate::cli::checkout;
use crate::cli::context::{CommandContext, CommandError, CommandResult};
use crate::diagnostic::{Code, Diagnostic, DiagnosticReport, Severity, format_count};
use crate::engine::settings::{self, Settings};
use crate::inventory::LoadedInventory;
use crate::network::manager::AllocationMode;
use crate::secrets::Secrets;
use crate::value::Value;
use crate::value::encode::Encoder;

/// Limits the text output of `--strict` and `--since`, because a class library has hundreds of such findings.
const MAX_FINDINGS_PER_HOUSEKEEPING_LINT: usize = 10;

#[derive(clap::Args)]
pub struct Flags {
    /// Run only these lints, and show all of their findings; errors are always reported
    #[arg(long, value_name = "LINT", value_delimiter = ',')]
    only: Vec<Lint>,
    /// Do not run these lints
    #[arg(long, value_name = "LINT", value_delimiter = ',', hide_possible_values = true)]
    ignore: Vec<Lint>,
    /// Report only the warnings that this git revision does not have; errors are always reported
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// Run every lint on vendored, git-ignored and generated files too
    #[arg(long)]
    include_vendored: bool,
    /// Exit with status 1 on a warning too
    #[arg(long)]
    strict: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: CheckFormat,
}

impl ValueEnum for Lint {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.get_code().as_str()).help(self.get_description()))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum CheckFormat {
    /// With source lines, on stderr
    Text,
    /// One line for each finding
    Short,
    Json,
    Yaml,
    Sarif,
}

pub fn run_command(context: &mut CommandContext, flags: Flags) -> CommandResult {
    context.prefers_checkout = true;
    let inventory = match collect_findings(context, &flags) {
        Ok(inventory) => Some(inventory),
        Err(CommandError::Diagnostics(diagnostics)) => {
            context.report.extend(diagnostics);
            None
        }
        Err(error) => return Err(error),
    };
    if let Some(inventory) = inventory {
        // Lint findings have no node, so the secrets of all nodes are masked.
        if context.report.iter_findings().next().is_some() {
            context.redactor.get_mut().add_secrets(&Secrets::from_inventory(inventory));
        }
    }
    let node_count = inventory.map_or(0, |inventory| inventory.list_nodes().len());
    let error_count = count_findings(&context.report, Severity::Error);
    let warning_count = count_findings(&context.report, Severity::Warning);
    let mut summary = format!(
        "Checked {}{}: {}, {}.",
        format_count(node_count, "node", "nodes"),
        context.format_location(),
        format_count(error_count, "error", "errors"),
        format_count(warning_count, "warning", "warnings")
    );
    let print_result = match flags.output {
        CheckFormat::Text if flags.only.is_empty() => {
            let lists_housekeeping = flags.strict || flags.since.is_some();
            let limit = if lists_housekeeping { MAX_FINDINGS_PER_HOUSEKEEPING_LINT } else { 0 };
            summary.insert_str(0, &truncate_housekeeping(&mut context.report, limit));
            Ok(())
        }
        CheckFormat::Text => Ok(()),
        output_format => print_findings(context, output_format),
    };
    context.summary = Some(summary);
    if error_count > 0 || (flags.strict && warning_count > 0) {
        Err(CommandError::Status(1))
    } else {
        print_result
    }
}

/// Opens the inventory, and adds the findings that `flags` select to the report of `context`.
fn collect_findings(
    context: &mut CommandContext,
    flags: &Flags,
) -> Result<&'static LoadedInventory<'static>, CommandError> {
    let is_enabled =
        |lint: &&Lint| (flags.only.is_empty() || flags.only.contains(lint)) && !flags.ignore.contains(lint);
    let lints: Vec<Lint> = Lint::ALL.iter().filter(is_enabled).copied().collect();
    let mut settings = context.load_settings(None)?;
    settings.review.reports_containers_in_text = lints.contains(&Lint::ContainerInText);
    let vendored_files = (!flags.include_vendored).then(|| VendoredFiles::from_settings(&settings));
    let run_checks = |inventory: &LoadedInventory, report: &mut DiagnosticReport| {
        check_inventory(inventory, &lints, vendored_files.as_ref(), report);
        report.extend(inventory.get_address_manager().collect_address_warnings());
    };
    let baseline_warnings = match &flags.since {
        Some(revision) => Some(check_revision(context, revision, &settings, run_checks)?),
        None => None,
    };
    let inventory = context.open_inventory(settings, AllocationMode::Preview)?;
    run_checks(inventory, &mut context.report);
    context.has_collected_address_warnings = true;
    if let Some(warnings) = baseline_warnings {
        warnings.remove_from_report(&mut context.report, context.workspace.get_source_map());
    }
    Ok(inventory)
}

/// Returns the warnings that `run_checks` finds at `revision`. `settings` are those of the working tree.
fn check_revision(
    context: &mut CommandContext,
    revision: &str,
    settings: &Settings,
    run_checks: impl Fn(&LoadedInventory, &mut DiagnosticReport),
) -> Result<BaselineWarnings, CommandError> {
    let mut repository = Repository::new(checkout::find_history_directory(settings));
    let workspace = context.workspace;
    let baseline = open_baseline(context, &mut repository, revision, settings);
    context.workspace = workspace;
    let warnings = match baseline {
        Ok(Baseline::Inventory(inventory)) => {
            let mut report = DiagnosticReport::default();
            run_checks(inventory, &mut report);
            BaselineWarnings::from_report(&report, inventory.workspace.get_source_map())
        }
        Err(CommandError::Diagnostics(errors)) if errors.iter().any(|error| error.code == Code::Git) => {
            // Their labels would point into the revision's source map.
            let errors = errors.into_iter().map(|error| Diagnostic { labels: Vec::new(), ..error });
            return Err(CommandError::Diagnostics(errors.collect()));
        }
        // A change that repairs an inventory which could not be opened must be able to pass.
        _ => BaselineWarnings::default(),
    };
    repository.check_missing_files()?;
    Ok(warnings)
}

/// Returns the number of findings in `report` that have `severity`.
pub(super) fn count_findings(report: &DiagnosticReport, severity: Severity) -> usize {
    report.iter_findings().filter(|finding| finding.diagnostic.severity == severity).count()
}

/// Prints the findings to stdout in `output_format`, instead of as a report on stderr.
fn print_findings(context: &mut CommandContext, output_format: CheckFormat) -> CommandResult {
    context.hides_warnings = true;
    let redactor = context.create_redactor();
    let report = std::mem::take(&mut context.report);
    let arena = context.workspace.get_arena();
    let mut records = findings::build_records(&report, context.workspace.get_source_map(), &redactor);
    records.sort_by_key(|record| {
        Lint::from_code(record.code).is_some_and(|lint| Lint::is_housekeeping(lint.get_code()))
    });
    let value = match output_format {
        CheckFormat::Text | CheckFormat::Short => {
            return context.print_bytes(findings::format_lines(&records));
        }
        CheckFormat::Json | CheckFormat::Yaml => Value::from_serialize(arena, &records),
        CheckFormat::Sarif => {
            Value::from_serialize(arena, &findings::build_sarif(&records, settings::FILE_NAME.as_ref()))
        }
    };
    context.print_value(
        if output_format == CheckFormat::Yaml { Encoder::Yaml } else { Encoder::Json },
        value.assume_masked(),
    )
}

/// Removes the findings of each housekeeping lint past `limit`. Returns a line of counts if it removed any.
fn truncate_housekeeping(report: &mut DiagnosticReport, limit: usize) -> String {
    let mut counts = IndexMap::<Code, usize>::new();
    report.retain(|finding| {
        if !Lint::is_housekeeping(finding.diagnostic.code) {
            return true;
        }
        let count = counts.entry(finding.diagnostic.code).or_default();
        *count += 1;
        *count <= limit
    });
    if counts.values().all(|count| *count <= limit) {
        return String::new();
    }
    let counts: Vec<_> = counts.iter().map(|(code, count)| format!("{count} {code}")).collect();
    format!("Housekeeping: {}; list them with `--only LINT`.\n", counts.join(", "))
}
