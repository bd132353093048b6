//! Validates the value of each setting and stores it in [`Settings`].

use std::path::{Path, PathBuf};

use fancy_regex::Regex;

use super::storage::StorageLocation;
use super::{
    ClassMapping, ComparableRegex, Dialect, OutputFormat, SettingName, Settings, check, resolve_path,
};
use crate::diagnostic::{Code, Diagnostics, Result};
use crate::value::{DictField, Field, Value};

impl Settings {
    /// Applies every non-null entry of `options`, and returns the errors of all invalid ones.
    pub fn apply_options(&mut self, options: &DictField) -> Result<()> {
        let mut errors = Diagnostics::default();
        for (name, field) in options.iter() {
            if !matches!(field.value, Value::Null) {
                errors.collect_errors(self.set_option(name, &field));
            }
        }
        errors.check_errors()
    }

    /// Sets the setting `name` to the value of `field`. As in reclass, an unknown `name` is ignored.
    pub fn set_option(&mut self, name: &str, field: &Field) -> Result<()> {
        use SettingName as Name;
        let Ok(name) = name.parse() else { return Ok(()) };
        let is_dict = matches!(field.value, Value::Map(_));
        match name {
            // Files
            Name::InventoryBaseUri => self.base = read_path(field, &self.root)?,
            Name::StorageType => {
                self.storage.requires_dict_uris =
                    read_choice(field, &[("yaml_fs", false), ("yaml_git", true), ("mixed", true)])?;
            }
            Name::NodesUri if is_dict => {
                self.storage.set_nodes(field, &self.root)?;
                if let Some(StorageLocation::Directory(directory)) = &self.storage.nodes {
                    self.nodes_uri.clone_from(directory);
                }
            }
            Name::NodesUri => self.nodes_uri = read_non_empty_string(field)?.into(),
            Name::ClassesUri if is_dict => self.storage.set_classes(field, &self.root)?,
            Name::ClassesUri => self.classes_uri = read_non_empty_string(field)?.into(),
            Name::ComposeNodeName => self.compose_node_name = field.read_bool()?,
            Name::Dialect => {
                self.dialect =
                    read_choice(field, &[("reclass", Dialect::Reclass), ("kapitan", Dialect::Kapitan)])?;
            }

            // Classes
            Name::ClassMappings => {
                self.class_mappings =
                    field.read_list()?.iter().map(ClassMapping::parse_mapping).collect::<Result<_>>()?;
            }
            Name::ClassMappingsMatchPath => self.class_mappings_match_path = field.read_bool()?,
            Name::IgnoreClassNotfound => self.ignore_class_notfound = field.read_bool()?,
            Name::IgnoreClassNotfoundRegexp => {
                self.ignore_class_notfound_regexp = Some(read_prefix_regex(field)?)
            }
            Name::IgnoreClassNotfoundWarning => self.ignore_class_notfound_warning = field.read_bool()?,
            Name::AutomaticParameters => self.automatic_parameters = field.read_bool()?,
            Name::ScalarParameters if matches!(field.value, Value::Bool(false)) => {
                self.scalar_parameters = None
            }
            Name::ScalarParameters => self.scalar_parameters = Some(read_non_empty_string(field)?),
            Name::DefaultEnvironment => self.default_environment = field.read_string()?.to_owned(),

            // Merging and queries
            Name::AllowScalarOverDict => self.merge.allow_scalar_over_dict = field.read_bool()?,
            Name::AllowScalarOverList => self.merge.allow_scalar_over_list = field.read_bool()?,
            Name::AllowListOverScalar => self.merge.allow_list_over_scalar = field.read_bool()?,
            Name::AllowDictOverScalar => self.merge.allow_dict_over_scalar = field.read_bool()?,
            Name::AllowNoneOverride => self.merge.allow_none_override = field.read_bool()?,
            Name::StrictConstantParameters => self.merge.strict_constant_parameters = field.read_bool()?,
            Name::IgnoreOverwrittenMissingReferences => {
                self.merge.ignore_overwritten_missing_references = field.read_bool()?;
            }
            Name::InventoryIgnoreFailedNode => self.inventory_ignore_failed_node = field.read_bool()?,
            Name::InventoryIgnoreFailedRender => self.inventory_ignore_failed_render = field.read_bool()?,

            // Syntax
            Name::Delimiter => self.syntax.delimiter = read_non_empty_string(field)?,
            Name::EscapeCharacter => self.syntax.escape = read_non_empty_string(field)?,
            Name::ReferenceSentinels => self.syntax.reference = read_sentinels(field)?,
            Name::ExportSentinels => self.syntax.query = read_sentinels(field)?,
            Name::DictKeyOverridePrefix => self.syntax.override_prefix = read_character(field)?,
            Name::DictKeyConstantPrefix => self.syntax.constant_prefix = read_character(field)?,

            // Output
            Name::Output => {
                self.output =
                    read_choice(field, &[("yaml", OutputFormat::Yaml), ("json", OutputFormat::Json)])?;
            }
            Name::PrettyPrint => self.pretty_print = field.read_bool()?,
            Name::GroupErrors => self.group_errors = field.read_bool()?,
            // The output never contains aliases.
            Name::NoRefs => {}

            // Templated models
            Name::Pdf => self.model.pdf = Some(read_path(field, &self.root)?),
            Name::Idf => self.model.idf = Some(read_path(field, &self.root)?),
            Name::Vars => self.model.vars = read_paths(field, &self.root)?,
            Name::TemplatePath => self.model.template_path = read_paths(field, &self.root)?,
            Name::GenerateFrom => self.model.generate_from = Some(field.read_string()?.to_owned()),

            // Analysis
            Name::SecretKeys => self.review.secret_keys.extend(read_strings(field)?),
            Name::DiffIgnore => self.review.diff_ignore = read_strings(field)?,
            Name::CheckIgnore => self.check.ignore = check::read_ignored_lints(field)?,
            Name::Vendored => self.check.vendored = check::read_globs(field)?,
        }
        Ok(())
    }
}

/// Returns the value of the entry of `choices` whose name is the string in `field`.
pub fn read_choice<T: Copy>(field: &Field, choices: &[(&str, T)]) -> Result<T> {
    let selected_name = field.read_string()?;
    if let Some((_, value)) = choices.iter().find(|(name, _)| *name == selected_name) {
        return Ok(*value);
    }
    let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
    let error = field.create_error(Code::BadSetting, format_args!("must be one of: {}", names.join(", ")));
    Err(error.with_suggestion(selected_name, names).into())
}

fn read_non_empty_string(field: &Field) -> Result<String> {
    match field.read_string()? {
        "" => Err(field.create_error(Code::BadSetting, "must not be empty").into()),
        string => Ok(string.to_owned()),
    }
}

fn read_strings(field: &Field) -> Result<Vec<String>> {
    field.read_one_or_more().iter().map(|item| item.read_string().map(str::to_owned)).collect()
}

fn read_character(field: &Field) -> Result<char> {
    let character = field.read_string()?.parse();
    character.map_err(|_| field.create_error(Code::BadSetting, "must be one character").into())
}

/// Reads a path, which is relative to `root`.
pub(super) fn read_path(field: &Field, root: &Path) -> Result<PathBuf> {
    Ok(resolve_path(root, Path::new(field.read_string()?)))
}

fn read_paths(field: &Field, root: &Path) -> Result<Vec<PathBuf>> {
    field.read_one_or_more().iter().map(|item| read_path(item, root)).collect()
}

fn read_sentinels(field: &Field) -> Result<(String, String)> {
    match field.read_list()?.as_slice() {
        [opening, closing] => Ok((read_non_empty_string(opening)?, read_non_empty_string(closing)?)),
        _ => Err(field.create_error(Code::BadSetting, "must list an opening and a closing sentinel").into()),
    }
}

/// Returns a regular expression that matches any of the patterns in `field` at the start of a name.
fn read_prefix_regex(field: &Field) -> Result<ComparableRegex> {
    let alternatives = read_strings(field)?.join("|");
    Regex::new(&format!("^(?:{alternatives})")).map(ComparableRegex).map_err(|cause| {
        field.create_error(Code::BadSetting, format_args!("is an invalid regular expression: {cause}")).into()
    })
}
