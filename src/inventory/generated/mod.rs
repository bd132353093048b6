//! Generates nodes from the `reclass:storage` parameter of the node that `--generate-from` names.

mod formula;
mod repeat;

use bumpalo::Bump;

use super::LoadedInventory;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::engine::merge::SlotId;
use crate::value::{Field, Key, Value, reserved_keys};

/// Returns `inventory` with the generated nodes added. The generator node is rendered without them.
pub(super) fn add_generated_nodes(mut inventory: LoadedInventory<'_>) -> Result<LoadedInventory<'_>> {
    let LoadedInventory { workspace, settings, .. } = inventory;
    let Some(generator) = &settings.model.generate_from else { return Ok(inventory) };
    let preview_addresses = inventory.addresses.for_generator();
    let addresses = std::mem::replace(&mut inventory.addresses, preview_addresses);
    let arena = workspace.get_arena();
    let (storage, has_addresses) = inventory.resolve_storage(arena, generator)?;
    let nodes = formula::generate_nodes(arena, &settings.syntax, &storage)
        .map_err(|errors| errors.with_node(generator))?;
    inventory.loader.nodes.add_generated(&nodes)?;
    // These caches were computed without the generated nodes.
    inventory.addresses = addresses;
    inventory.resolved_classes = Default::default();
    inventory.export_tables = Default::default();
    inventory.clusters = Default::default();
    if has_addresses && inventory.resolve_storage(arena, generator)?.0.value != storage.value {
        let message = "`reclass:storage` depends on the nodes that it generates";
        let help = "give each address that it uses a `fixed` entry in its network map";
        let error =
            Diagnostic::new_error(Code::GeneratedNodes, message).with_origin(storage.origin).with_help(help);
        return Err(error.with_node(generator).into());
    }
    Ok(inventory)
}

impl<'a> LoadedInventory<'a> {
    /// Returns the `reclass:storage` of the node `name`, allocated in `result_arena`, and whether the
    /// node has `_net`.
    fn resolve_storage(&self, result_arena: &'a Bump, name: &str) -> Result<(Field<'a>, bool)> {
        let node = self.require_node(name)?;
        let lineage = self.build_lineage(node)?;
        let arena = &Bump::new();
        let result = self.inspect_node(arena, node, &lineage, |resolver| {
            let [reclass, storage, net] =
                ["reclass", "storage", reserved_keys::NET].map(|key| Key::new(arena, key));
            let has_addresses = matches!(resolver.find_slot(SlotId::PARAMETERS, &[net]), Ok(Some(_)));
            match resolver.resolve_path(SlotId::PARAMETERS, &[reclass, storage]) {
                Ok(Some(storage)) => Ok((storage.value.copy_into(result_arena), has_addresses)),
                Ok(None) => Ok((Value::Null, has_addresses)),
                Err(_) => Err(resolver.collect_diagnostics().with_node(name)),
            }
        });
        let (value, has_addresses) = result??;
        let origin = value.get_child("node").map(|entries| entries.origin).ok_or_else(|| {
            let message = format!("the node `{name}` has no `reclass:storage:node` to generate nodes from");
            Diagnostic::new_error(Code::GeneratedNodes, message).with_origin(lineage.node.origin)
        })?;
        Ok((Field::new("reclass:storage", value, origin), has_addresses))
    }
}
