//! Reads the output of `reclass --inventory`, `reclass --nodeinfo` or `kapitan inventory`, in YAML or JSON.

use std::path::Path;

use bumpalo::Bump;
use foldhash::HashMap;

use super::{PARAMETERS, kapitan};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::value::workspace::Workspace;
use crate::value::{DictField, Field, Value, reserved_keys, yaml};

const FORMATS_HELP: &str = "`--against` reads the output of `reclass --inventory`, `reclass --nodeinfo NODE`, \
                            `kapitan inventory` or `kapitan inventory -t TARGET`";

/// The baseline of `diff --against`.
pub struct SavedInventory<'a> {
    nodes: HashMap<&'a str, Value<'a>>,
    pub(super) is_json: bool,
    /// The file describes one node, so no other node is compared.
    pub(super) is_single_node: bool,
}

impl<'a> SavedInventory<'a> {
    pub fn read_from_file(workspace: &'a Workspace, path: &Path) -> Result<Self> {
        let file = workspace.read_dump(path)?;
        let document = yaml::load_dump(workspace.get_arena(), &file)?;
        if matches!(document.value, Value::Null) {
            let error = Diagnostic::new_error(Code::BadStructure, format!("{} is empty", file.path));
            return Err(error
                .with_help("the command that wrote it may have failed; check its exit status")
                .into());
        }
        let is_single_node = is_rendered_node(document.value);
        let nodes = if is_single_node {
            HashMap::from_iter([(get_node_name(&document)?, document.value)])
        } else {
            let validate_node = |(name, node): (_, Field<'a>)| {
                node.read_dict()?.require_field(PARAMETERS).map(|_| (name, node.value))
            };
            find_nodes(&document)?.iter().map(validate_node).collect::<Result<_>>()?
        };
        let is_json =
            file.text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
        Ok(Self { nodes, is_json, is_single_node })
    }

    pub(super) fn iter_node_names(&self) -> impl Iterator<Item = &'a str> {
        self.nodes.keys().copied()
    }

    /// Returns the saved node `name` with the sections of `rendered`. A section that the file lacks,
    /// such as `exports` in older versions of reclass, is copied from `rendered`.
    pub(super) fn get_node<'v>(&self, arena: &'v Bump, name: &str, rendered: Value<'v>) -> Option<Value<'v>>
    where
        'a: 'v,
    {
        let saved: Value<'v> = *self.nodes.get(name)?;
        // reclass prints each node's environment; Kapitan does not, and always adds `_kapitan_`.
        let is_from_kapitan = saved.get_member("environment").is_none()
            && saved
                .get_member(PARAMETERS)
                .is_some_and(|parameters| parameters.get_member("_kapitan_").is_some());
        let sections = rendered.as_entries().iter().map(|entry| {
            let section = entry.key.as_str();
            let mut value = saved.get_member(section).unwrap_or(entry.value);
            if is_from_kapitan {
                value = kapitan::remove_defaults(arena, section, value, entry.value);
            }
            (section, value)
        });
        Some(Value::new_map(arena, sections))
    }
}

/// A rendered node always lists `classes` and `applications`, unlike most node files.
fn is_rendered_node(value: Value) -> bool {
    matches!(value.get_member(PARAMETERS), Some(Value::Map(_)))
        && ["classes", "applications"].iter().all(|key| matches!(value.get_member(key), Some(Value::List(_))))
}

fn get_node_name<'a>(node: &Field<'a>) -> Result<&'a str> {
    let get_text =
        |path: &[&str]| path.iter().try_fold(node.value, |value, key| value.get_member(key))?.as_str();
    let name = get_text(&["__reclass__", "name"])
        .or_else(|| get_text(&[PARAMETERS, reserved_keys::RECLASS, "name", "full"]));
    name.ok_or_else(|| {
        let problem = "has no node name: expected `__reclass__:name` or `parameters:_reclass_:name:full`";
        node.create_error(Code::MissingKey, problem).with_help(FORMATS_HELP).into()
    })
}

/// Returns the dict of nodes by name: all of Kapitan's output, or `nodes` in reclass's.
fn find_nodes<'a>(document: &Field<'a>) -> Result<DictField<'a>> {
    let entries = document.value.as_entries();
    if !entries.is_empty() && entries.iter().all(|entry| is_rendered_node(entry.value)) {
        return document.read_dict();
    }
    if document.value.get_member("nodes").is_none() {
        return Err(document
            .create_error(Code::MissingKey, "is not a saved inventory or node")
            .with_help(FORMATS_HELP)
            .into());
    }
    document.read_dict()?.require_field("nodes")?.read_dict()
}
