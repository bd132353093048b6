//! `compat`: emulates the three commands of reclass, with their flags, settings search order, output
//! and exit statuses.

mod flags;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bumpalo::Bump;
use clap::error::ErrorKind;
use clap::{ArgMatches, FromArgMatches};
use indexmap::IndexMap;

use crate::adapters::{ansible, reclass, salt};
use crate::cli::context::{CommandContext, CommandError, CommandResult, open_stdout, to_absolute_path};
use crate::cli::print_usage_error;
use crate::diagnostic::{Code, Origin, Severity};
use crate::engine::settings::{self, OutputFormat, Settings};
use crate::inventory::document::{self, NodeMemberships};
use crate::inventory::{LoadedInventory, RenderedNode};
use crate::network::manager::AllocationMode;
use crate::value::encode::Encoder;
use crate::value::{DictField, Field, Value};
use flags::SettingFlags;

const SYSTEM_DIRECTORY: &str = "/etc/reclass";
// From sysexits.h.
const EXIT_DATA_ERROR: u8 = 65;
const EXIT_IO_ERROR: u8 = 74;
const EXIT_CONFIG_ERROR: u8 = 78;

#[derive(clap::Args)]
pub struct Flags {
    /// reclass, reclass-salt or reclass-ansible, then that command's own flags
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    arguments: Vec<OsString>,
}

/// The reclass command to emulate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Program {
    Reclass,
    Salt,
    Ansible,
}

impl Program {
    /// Returns the command that has the file name of `path`, if any.
    pub fn from_path(program_path: &Path) -> Option<Self> {
        match program_path.file_name()?.to_str()? {
            "reclass" => Some(Self::Reclass),
            "reclass-salt" => Some(Self::Salt),
            "reclass-ansible" => Some(Self::Ansible),
            _ => None,
        }
    }
}

pub fn run_command(context: &mut CommandContext, Flags { arguments }: Flags) -> CommandResult {
    let program_path = Path::new(&arguments[0]);
    let message = "the command must be reclass, reclass-salt or reclass-ansible\n";
    let program = Program::from_path(program_path)
        .ok_or_else(|| report_usage_error(clap::Error::raw(ErrorKind::InvalidValue, message)))?;
    let matches =
        flags::build_command(program).try_get_matches_from(&arguments).map_err(report_usage_error)?;
    match print_output(context, program, program_path, &matches) {
        Err(CommandError::Diagnostics(diagnostics)) => context.report.extend(diagnostics),
        result => result?,
    }
    let mut diagnostics = context.report.iter_findings().map(|finding| &finding.diagnostic);
    match diagnostics.find(|diagnostic| diagnostic.severity == Severity::Error).map(|error| error.code) {
        None => Ok(()),
        Some(Code::NodeNotFound | Code::NoInventory | Code::Io) => Err(CommandError::Status(EXIT_IO_ERROR)),
        Some(Code::BadSetting) => Err(CommandError::Status(EXIT_CONFIG_ERROR)),
        Some(_) => Err(CommandError::Status(EXIT_DATA_ERROR)),
    }
}

/// Prints `error`, and returns the exit status for it.
fn report_usage_error(error: clap::Error) -> CommandError {
    CommandError::Status(print_usage_error(&error))
}

/// Returns the settings with `flags` applied, and the fields of the settings file.
fn load_settings(
    context: &CommandContext,
    program: Program,
    program_path: &Path,
    flags: &SettingFlags,
) -> Result<(Settings, DictField<'static>), CommandError> {
    let working_directory = to_absolute_path(Path::new("."))?;
    let program_directory =
        settings::resolve_path(&working_directory, program_path.parent().unwrap_or(Path::new("")));
    let search_path = [
        Some(working_directory.clone()),
        std::env::home_dir(),
        Some(SYSTEM_DIRECTORY.into()),
        Some(program_directory.clone()),
    ];
    let settings_directory =
        search_path.into_iter().flatten().find(|directory| directory.join(settings::FILE_NAME).is_file());
    let mut settings = Settings::new(settings_directory.as_ref().unwrap_or(&working_directory));
    if program == Program::Ansible {
        settings.output = OutputFormat::Json;
    }
    let file_fields = Settings::read_settings_file(context.workspace, &settings.root)?;
    settings.apply_options(&file_fields)?;
    settings.apply_options(&Field::new("", flags.to_value(&Bump::new()), Origin::BUILT_IN).read_dict()?)?;
    // Unlike reclassify's commands, reclass resolves the file's base against the working directory.
    let base = flags
        .inventory_base_uri
        .as_deref()
        .or(file_fields.read_optional("inventory_base_uri", Field::read_string)?);
    settings.base = match base.map(|base| settings::resolve_path(&working_directory, Path::new(base))) {
        Some(base) => to_absolute_path(&base).unwrap_or(base),
        None if program == Program::Reclass => PathBuf::from(SYSTEM_DIRECTORY),
        None => program_directory,
    };
    Ok((settings, file_fields))
}

fn print_output(
    context: &mut CommandContext,
    program: Program,
    program_path: &Path,
    matches: &ArgMatches,
) -> CommandResult {
    let flags = SettingFlags::from_arg_matches(matches).map_err(report_usage_error)?;
    let (settings, file_fields) = load_settings(context, program, program_path, &flags)?;
    let encoder = settings.create_encoder(None);
    let inventory = context.open_inventory(settings, AllocationMode::RequireLocked)?;
    let arena = inventory.workspace.get_arena();
    let timestamp = &jiff::ZonedDateTime::now().strftime("%a %b %e %T %Y").to_string();
    let value = match (matches.get_one::<String>(flags::NODE), program) {
        (Some(name), _) => {
            let node = inventory.render_node(arena, inventory.require_node(name)?)?;
            context.report.extend(node.warnings.clone());
            match program {
                Program::Reclass => reclass::build_nodeinfo(inventory, arena, &node, timestamp),
                Program::Salt => reclass::build_pillar(arena, &node, node.unfiltered_parameters),
                Program::Ansible => reclass::build_ansible_host(
                    inventory,
                    arena,
                    &node,
                    node.unfiltered_parameters,
                    Some(timestamp),
                ),
            }
        }
        (None, Program::Reclass) => {
            let header = reclass::build_inventory_header(arena, timestamp);
            let writer = &mut open_stdout()?;
            return Ok(document::write_inventory(
                inventory,
                encoder,
                header,
                writer,
                &mut context.report,
                |arena, node| {
                    sort_keys_for_yaml(
                        arena,
                        encoder,
                        reclass::build_nodeinfo(inventory, arena, node, timestamp),
                    )
                },
            )?);
        }
        (None, Program::Salt) => {
            collect_memberships(context, inventory)?;
            salt::build_inventory_top(inventory, arena)?
        }
        (None, Program::Ansible) => {
            let postfix = match matches.get_one::<String>(flags::POSTFIX) {
                Some(postfix) => postfix.clone(),
                None => ansible::AnsibleOptions::from_fields(&file_fields)?.applications_postfix,
            };
            build_ansible_groups(inventory, arena, &collect_memberships(context, inventory)?, &postfix)
        }
    };
    context.print_value(encoder, sort_keys_for_yaml(arena, encoder, value).reveal_secrets())
}

/// Sorts the keys of `value` for YAML output, as reclass does.
fn sort_keys_for_yaml<'n>(arena: &'n Bump, encoder: Encoder, value: Value<'n>) -> Value<'n> {
    if encoder == Encoder::Yaml { reclass::sort_keys(arena, value) } else { value }
}

/// Renders every node and returns the nodes of each class and application. reclass renders all nodes
/// even to list groups, so scripts can rely on a failure if any node has an error.
fn collect_memberships(
    context: &mut CommandContext,
    inventory: &LoadedInventory,
) -> Result<NodeMemberships, CommandError> {
    let header = (Vec::new(), 0);
    let writer = &mut std::io::sink();
    let groups = document::write_nodes(
        inventory,
        Encoder::CompactJson,
        header,
        writer,
        &mut context.report,
        |_, _: &RenderedNode| Value::Null,
    )?;
    groups.ok_or(CommandError::Diagnostics(Default::default()))
}

/// Builds the Ansible groups. As in reclass, an application's group replaces a class's of the same name.
fn build_ansible_groups<'n>(
    inventory: &LoadedInventory<'n>,
    arena: &'n Bump,
    groups: &NodeMemberships,
    postfix: &str,
) -> Value<'n> {
    let mut entries = IndexMap::new();
    for (members, postfix) in [(&groups.classes, ""), (&groups.applications, postfix)] {
        for group in members.to_value(inventory, arena).as_entries() {
            entries.insert(&*arena.alloc_str(&[group.key.as_str(), postfix].concat()), group.value);
        }
    }
    Value::new_map(arena, entries)
}
