//! `completions`: prints a shell script that calls the program for each completion, and handles
//! those calls. Candidates come from the flag definitions and from the inventory.

use std::ffi::OsString;
use std::path::Path;

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, CommandFactory, FromArgMatches};
use clap_complete::env::{CompleteEnv, Shells};
use clap_complete::{ArgValueCandidates, CompletionCandidate};

use crate::cli::Cli;
use crate::cli::context::{CommandContext, CommandResult, open_stdout};
use crate::cli::flags::SharedFlags;
use crate::engine::settings;
use crate::inventory::LoadedInventory;

/// The environment variable that the script sets for a completion request.
const REQUEST_VARIABLE: &str = "RECLASSIFY_COMPLETE";

#[derive(clap::Args)]
pub struct Flags {
    #[arg(value_parser = PossibleValuesParser::new(Shells::builtins().names()))]
    shell: String,
}

pub fn run_command(_context: &mut CommandContext, flags: Flags) -> CommandResult {
    let shells = Shells::builtins();
    let command = Cli::command();
    let shell = shells.completer(&flags.shell).expect("clap validated the shell name");
    let name = command.get_name();
    Ok(shell.write_registration(REQUEST_VARIABLE, name, name, name, &mut open_stdout()?)?)
}

/// Prints completions and returns the exit status, or `None` if this is not a completion request.
pub fn handle_completion_request(arguments: &[OsString]) -> Option<u8> {
    let build_command = || add_name_candidates(Cli::command(), &parse_partial_flags(arguments));
    let result = CompleteEnv::with_factory(build_command)
        .var(REQUEST_VARIABLE)
        .try_complete(disambiguate_base(arguments), std::env::current_dir().ok().as_deref());
    result.map_or(Some(2), |is_request| is_request.then_some(0))
}

/// Rewrites `-b inventory` to `-b ./inventory`, which clap_complete would otherwise parse as a command.
fn disambiguate_base(arguments: &[OsString]) -> Vec<OsString> {
    let mut words = arguments.to_vec();
    for index in 1..words.len().saturating_sub(1) {
        if (words[index - 1] == "-b" || words[index - 1] == "--base")
            && Cli::command().find_subcommand(&words[index]).is_some()
        {
            words[index] = Path::new(".").join(&words[index]).into();
        }
    }
    words
}

/// Parses the shared flags, such as `--base`, from the incomplete command line.
fn parse_partial_flags(arguments: &[OsString]) -> SharedFlags {
    let line = arguments.iter().skip_while(|word| *word != "--").skip(1);
    // The shell has not expanded the words yet.
    let line = line.map(|word| match word.to_str() {
        Some(path) if path.starts_with("~/") => settings::resolve_path("".as_ref(), path.as_ref()).into(),
        _ => word.clone(),
    });
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(line);
    matches.and_then(|matches| SharedFlags::from_arg_matches(&matches)).unwrap_or_default()
}

/// Adds node and class names as candidates to the matching arguments of `command` and its subcommands.
fn add_name_candidates(command: Command, flags: &SharedFlags) -> Command {
    let add_candidates = |argument: Arg| {
        let list_candidates: fn(&LoadedInventory) -> Vec<CompletionCandidate> =
            match argument.get_id().as_str() {
                "node" | "nodes" => |inventory| create_candidates(inventory.loader.nodes.iter_names()),
                "class" | "classes" => |inventory| {
                    let classes = inventory.loader.get_class_catalog(&inventory.settings.default_environment);
                    classes.map_or(Vec::new(), |classes| create_candidates(classes.iter_names()))
                },
                _ => return argument,
            };
        let flags = flags.clone();
        argument.add(ArgValueCandidates::new(move || {
            let mut names = Vec::new();
            // Diagnostics would be printed in the middle of the user's command line.
            CommandContext::run_command(flags.clone(), |context| {
                context.hides_warnings = true;
                names = context.open_preview_inventory().map(list_candidates).unwrap_or_default();
                Ok(())
            });
            names
        }))
    };
    command.mut_args(add_candidates).mut_subcommands(|subcommand| add_name_candidates(subcommand, flags))
}

/// Omits names with shell metacharacters, because bash inserts a candidate without quoting it.
fn create_candidates<'n>(names: impl Iterator<Item = &'n str>) -> Vec<CompletionCandidate> {
    let is_shell_safe = |name: &&str| {
        name.chars().all(|character| character.is_alphanumeric() || "._-+@".contains(character))
    };
    names.filter(is_shell_safe).map(CompletionCandidate::new).collect()
}
