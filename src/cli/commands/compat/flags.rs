//! The flags of reclass's three commands.

use bumpalo::Bump;
use clap::{Arg, ArgAction, ArgGroup, Args, Command};

use super::Program;
use crate::engine::settings::SettingName;
use crate::value::Value;

// Argument ids.
const ALL_NODES: &str = "all-nodes";
pub const NODE: &str = "node";
pub const POSTFIX: &str = "applications-postfix";

#[derive(Args)]
pub struct SettingFlags {
    /// yaml_fs, yaml_git or mixed
    #[arg(short, long, value_name = "TYPE")]
    storage_type: Option<String>,
    /// The directory that contains nodes and classes
    #[arg(short = 'b', long, value_name = "DIR")]
    pub inventory_base_uri: Option<String>,
    /// The nodes directory, relative to the base
    #[arg(short = 'u', long, value_name = "DIR")]
    nodes_uri: Option<String>,
    /// The classes directory, relative to the base
    #[arg(short, long, value_name = "DIR")]
    classes_uri: Option<String>,
    /// Skip missing classes, if VALUE is not empty
    #[arg(short = 'z', long, value_name = "VALUE")]
    ignore_class_notfound: Option<String>,
    /// Skip only missing classes whose names start with a match
    #[arg(short = 'x', long, value_name = "REGEXP")]
    ignore_class_notfound_regexp: Option<String>,
    /// Prefix a node's name with its directories
    #[arg(short = 'a', long)]
    compose_node_name: bool,
    /// The data format
    #[arg(short, long, value_name = "FORMAT", value_parser = ["yaml", "json"])]
    output: Option<String>,
    /// Indent JSON
    #[arg(short = 'y', long)]
    pretty_print: bool,
    /// Write no YAML aliases (none are written anyway)
    #[arg(short = 'r', long)]
    no_refs: bool,
    /// Report only a node's first missing reference
    #[arg(short = '1', long, overrides_with = "multiple_errors")]
    single_error: bool,
    /// Report all of a node's missing references
    #[arg(short = '0', long)]
    multiple_errors: bool,
}

impl SettingFlags {
    /// Returns the flags as a dict of settings, with null for absent flags. It omits `inventory_base_uri`.
    pub fn to_value<'a>(&'a self, arena: &'a Bump) -> Value<'a> {
        let string_settings = [
            (SettingName::StorageType, &self.storage_type),
            (SettingName::NodesUri, &self.nodes_uri),
            (SettingName::ClassesUri, &self.classes_uri),
            (SettingName::IgnoreClassNotfoundRegexp, &self.ignore_class_notfound_regexp),
            (SettingName::Output, &self.output),
        ];
        let boolean_settings = [
            (
                SettingName::IgnoreClassNotfound,
                self.ignore_class_notfound.as_ref().map(|text| !text.is_empty()),
            ),
            (SettingName::ComposeNodeName, self.compose_node_name.then_some(true)),
            (SettingName::PrettyPrint, self.pretty_print.then_some(true)),
            (
                SettingName::GroupErrors,
                (self.single_error || self.multiple_errors).then_some(self.multiple_errors),
            ),
        ];
        let string_settings = string_settings
            .map(|(name, text)| (name.as_str(), text.as_deref().map_or(Value::Null, Value::String)));
        let boolean_settings =
            boolean_settings.map(|(name, value)| (name.as_str(), value.map_or(Value::Null, Value::Bool)));
        Value::new_map(arena, string_settings.into_iter().chain(boolean_settings))
    }
}

/// Builds the argument parser of `program`.
pub fn build_command(program: Program) -> Command {
    let ((all_short, all_long), (node_short, node_long)) = match program {
        Program::Reclass => (('i', "inventory"), ('n', "nodeinfo")),
        Program::Salt => (('t', "top"), ('p', "pillar")),
        Program::Ansible => (('l', "list"), ('t', "host")),
    };
    let postfix = Arg::new(POSTFIX).long(POSTFIX).value_name("TEXT").help("The suffix of application groups");
    SettingFlags::augment_args(Command::new("reclass"))
        .version(concat!("1.7.0 (reclassify ", env!("CARGO_PKG_VERSION"), ")"))
        .infer_long_args(true)
        .args_override_self(true)
        .arg(
            Arg::new(ALL_NODES)
                .short(all_short)
                .long(all_long)
                .action(ArgAction::SetTrue)
                .help("Print every node"),
        )
        .arg(Arg::new(NODE).short(node_short).long(node_long).value_name("NODE").help("Print one node"))
        .mut_args(|flag| match flag.get_action() {
            ArgAction::Set => flag.allow_hyphen_values(true),
            _ => flag,
        })
        .args((program == Program::Ansible).then_some(postfix))
        .group(ArgGroup::new("mode").args([ALL_NODES, NODE]).required(true))
}
