//! Renders an imported inventory, and compares each node with the source's values.

use bumpalo::Bump;
use foldhash::HashMap;

use super::entity::Parameters;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use crate::engine::settings::Settings;
use crate::inventory::LoadedInventory;
use crate::network::manager::AllocationMode;
use crate::scaffold::Scaffold;
use crate::value::encode::Encoder;
use crate::value::workspace::Workspace;
use crate::value::{Value, reserved_keys};

/// Whether two values have the same types and order. `==` would accept `1` for `true`.
pub fn is_identical(left: Value, right: Value) -> bool {
    Encoder::CompactJson.to_bytes(left.reveal_secrets())
        == Encoder::CompactJson.to_bytes(right.reveal_secrets())
}

/// Fails with an error for each parameter that differs from `expected_nodes`, and with the errors that
/// `compare_inventory` returns.
pub fn compare_nodes<'e, 'a: 'e>(
    workspace: &Workspace,
    scaffold: &Scaffold,
    expected_nodes: impl Iterator<Item = (&'a str, &'e Parameters<'a>)>,
    compare_inventory: impl FnOnce(&LoadedInventory) -> Result<()>,
) -> Result<()> {
    let directory = super::create_temporary_directory()?;
    scaffold.write_files(directory.path())?;
    let settings = Settings::load_from_root(workspace, directory.path())?;
    let inventory = LoadedInventory::open(workspace, &settings, AllocationMode::RequireLocked)?;
    inventory.get_address_manager().collect_address_errors().check_errors()?;
    let mut errors = Diagnostics::default();
    let mut arena = Bump::new();
    for (name, expected) in expected_nodes {
        arena.reset();
        let rendered = inventory.render_node(&arena, inventory.require_node(name)?);
        let Some(node) = errors.collect_errors(rendered) else { continue };
        for key in list_different_keys(expected, node.parameters) {
            errors.push(create_difference_error(&format!("the parameter `{key}` of the node `{name}`")));
        }
    }
    errors.check_errors()?;
    compare_inventory(&inventory)
}

fn list_different_keys<'a>(expected: &Parameters<'a>, parameters: Value<'a>) -> Vec<&'a str> {
    let entries = parameters.as_entries();
    let actual: HashMap<_, _> = entries.iter().map(|entry| (entry.key.as_str(), entry.value)).collect();
    let changed_keys = expected
        .iter()
        .filter(|&(key, &value)| !actual.get(key).is_some_and(|&actual| is_identical(actual, value)))
        .map(|(&key, _)| key);
    let added_keys = entries.iter().map(|entry| entry.key.as_str()).filter(|key| {
        !expected.contains_key(key) && ![reserved_keys::RECLASS, reserved_keys::NET].contains(key)
    });
    changed_keys.chain(added_keys).collect()
}

pub fn create_difference_error(subject: &str) -> Diagnostic {
    Diagnostic::new_error(Code::BadStructure, format!("{subject} would differ from the source"))
        .with_help("nothing was written; rename or remove it in the source, and add it after the import")
}
