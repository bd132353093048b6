//! `reclass-config.yml`: the settings of reclass and of reclassify. As in reclass, unknown keys are ignored.

mod apply;
pub mod check;
mod mappings;
pub mod model;
mod names;
pub mod review;
pub mod spelling;
pub mod storage;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use fancy_regex::Regex;

pub use apply::read_choice;
pub use mappings::ClassMapping;
pub use names::SettingName;

use crate::diagnostic::{Code, Diagnostic, Origin, Result};
use crate::util::parallel::Parallelism;
use crate::value::encode::Encoder;
use crate::value::workspace::Workspace;
use crate::value::{DictField, Field, Value, yaml};

pub const FILE_NAME: &str = "reclass-config.yml";

/// The reclass implementation to match where the two differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// salt-formulas reclass 1.7.0.
    Reclass,
    /// kapicorp-reclass 2.0.0.
    Kapitan,
}

/// A value of the `output` setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    Yaml,
    Json,
}

/// A regular expression that compares by its source text.
#[derive(Clone, Debug)]
pub struct ComparableRegex(Regex);

impl PartialEq for ComparableRegex {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

/// The delimiters and prefixes of references, queries and keys.
#[derive(Clone, Debug, PartialEq)]
pub struct SyntaxSettings {
    pub delimiter: String,
    pub escape: String,
    pub reference: (String, String),
    pub query: (String, String),
    pub override_prefix: char,
    pub constant_prefix: char,
    /// Whether a malformed reference fails only its own key instead of its file. For `explain` and the editor.
    pub defers_errors: bool,
}

/// The settings that control merge conflicts, named as in the settings file.
#[derive(Clone, Debug, PartialEq)]
pub struct MergeRules {
    pub allow_scalar_over_dict: bool,
    pub allow_scalar_over_list: bool,
    pub allow_list_over_scalar: bool,
    pub allow_dict_over_scalar: bool,
    pub allow_none_override: bool,
    pub strict_constant_parameters: bool,
    pub ignore_overwritten_missing_references: bool,
}

/// All settings of one inventory. `docs/settings.md` describes them.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The directory of `reclass-config.yml`. Relative paths in that file are resolved against it.
    pub root: PathBuf,
    /// `inventory_base_uri`: the directory that contains nodes, classes, `net_maps` and `templates`.
    pub base: PathBuf,
    pub nodes_uri: PathBuf,
    pub classes_uri: PathBuf,
    pub storage: storage::StorageSettings,
    pub dialect: Dialect,
    pub syntax: SyntaxSettings,
    pub merge: MergeRules,
    pub compose_node_name: bool,
    pub class_mappings: Vec<ClassMapping>,
    pub class_mappings_match_path: bool,
    pub ignore_class_notfound: bool,
    /// `None` ignores every missing class.
    pub ignore_class_notfound_regexp: Option<ComparableRegex>,
    pub ignore_class_notfound_warning: bool,
    pub automatic_parameters: bool,
    pub scalar_parameters: Option<String>,
    pub default_environment: String,
    pub inventory_ignore_failed_node: bool,
    pub inventory_ignore_failed_render: bool,
    pub group_errors: bool,
    pub output: OutputFormat,
    pub pretty_print: bool,
    pub jobs: Parallelism,
    pub model: model::ModelSettings,
    pub review: review::ReviewSettings,
    pub check: check::CheckSettings,
}

impl Settings {
    /// Returns reclass's defaults for an inventory in the absolute directory `root`.
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            base: root.to_owned(),
            nodes_uri: "nodes".into(),
            classes_uri: "classes".into(),
            storage: Default::default(),
            dialect: Dialect::Reclass,
            syntax: SyntaxSettings {
                delimiter: ":".to_owned(),
                escape: "\\".to_owned(),
                reference: ("${".to_owned(), "}".to_owned()),
                query: ("$[".to_owned(), "]".to_owned()),
                override_prefix: '~',
                constant_prefix: '=',
                defers_errors: false,
            },
            merge: MergeRules {
                allow_scalar_over_dict: false,
                allow_scalar_over_list: false,
                allow_list_over_scalar: false,
                allow_dict_over_scalar: false,
                allow_none_override: false,
                strict_constant_parameters: true,
                ignore_overwritten_missing_references: true,
            },
            compose_node_name: false,
            class_mappings: Vec::new(),
            class_mappings_match_path: false,
            ignore_class_notfound: false,
            ignore_class_notfound_regexp: None,
            ignore_class_notfound_warning: true,
            automatic_parameters: true,
            scalar_parameters: None,
            default_environment: "base".to_owned(),
            inventory_ignore_failed_node: false,
            inventory_ignore_failed_render: false,
            group_errors: true,
            output: OutputFormat::Yaml,
            pretty_print: true,
            jobs: Parallelism::default(),
            model: Default::default(),
            review: Default::default(),
            check: Default::default(),
        }
    }

    /// Returns the defaults, overridden by the settings file in `root` if it exists.
    pub fn load_from_root(workspace: &Workspace, root: &Path) -> Result<Self> {
        let mut settings = Self::new(root);
        settings.apply_options(&Self::read_settings_file(workspace, root)?)?;
        Ok(settings)
    }

    /// Returns the entries of the settings file in `root`, or an empty dict if it does not exist.
    pub fn read_settings_file<'a>(workspace: &'a Workspace, root: &Path) -> Result<DictField<'a>> {
        match workspace.read_optional_file(&root.join(FILE_NAME))? {
            Some(file) => yaml::load_document(workspace.get_arena(), &file)?.read_dict(),
            None => Field::new("", Value::Null, Origin::BUILT_IN).read_dict(),
        }
    }

    /// Returns the encoder for `format`, or for the `output` setting if `format` is `None`.
    pub fn create_encoder(&self, format: Option<OutputFormat>) -> Encoder {
        match format.unwrap_or(self.output) {
            OutputFormat::Yaml => Encoder::Yaml,
            OutputFormat::Json if self.pretty_print => Encoder::Json,
            OutputFormat::Json => Encoder::CompactJson,
        }
    }

    pub fn get_nodes_directory(&self) -> PathBuf {
        resolve_path(&self.base, &self.nodes_uri)
    }

    pub fn get_classes_directory(&self) -> PathBuf {
        resolve_path(&self.base, &self.classes_uri)
    }

    /// Returns whether a missing class `name` is skipped.
    pub fn ignores_missing_class(&self, name: &str) -> bool {
        let is_match = |pattern: &ComparableRegex| pattern.0.is_match(name).unwrap_or(false);
        self.ignore_class_notfound && self.ignore_class_notfound_regexp.as_ref().is_none_or(is_match)
    }
}

/// Returns the nearest directory, from `start` upwards, that contains a settings file or `nodes/`.
pub fn find_root(start: &Path) -> Result<PathBuf> {
    let is_root = |directory: &&Path| directory.join(FILE_NAME).is_file() || directory.join("nodes").is_dir();
    // `classes/nodes/` and `nodes/site/nodes/` are parts of the inventory above them.
    let is_part_of = |directory: &Path, outer: &Path| {
        ["nodes", "classes"].iter().any(|part| directory.starts_with(outer.join(part)))
    };
    let root_directory = start.ancestors().filter(is_root).reduce(|inner, outer| {
        if !inner.join(FILE_NAME).is_file() && is_part_of(inner, outer) { outer } else { inner }
    });
    root_directory.map(Path::to_owned).ok_or_else(|| {
        let message =
            format!("no directory from {} upwards contains `{FILE_NAME}` or `nodes/`", start.display());
        Diagnostic::new_error(Code::NoInventory, message)
            .with_help("name the inventory with `--base DIR`")
            .into()
    })
}

/// Resolves `path` against `directory`, expands a leading `~`, and removes `.` components.
pub fn resolve_path(directory: &Path, path: &Path) -> PathBuf {
    let home_path =
        path.strip_prefix("~").ok().and_then(|relative_path| Some(std::env::home_dir()?.join(relative_path)));
    home_path.unwrap_or_else(|| directory.join(path)).components().collect()
}
