//! The data that Salt's `ext_pillar` and `master_tops` interfaces expect.

use bumpalo::Bump;
use indexmap::IndexMap;

use super::reclass;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::encryption::ciphertext::is_vault_value;
use crate::encryption::find_value;
use crate::engine::classes::Lineage;
use crate::engine::node_files::NodeFile;
use crate::inventory::{LoadedInventory, RenderRequest, RenderedNode};
use crate::value::{Entry, Key, Value};

const RENDERED_KEY: &str = "_rendered";

/// Returns reclass's pillar for `node`, with the node's rendered files, if any, under `_rendered`.
pub fn build_pillar<'a, 'n>(
    inventory: &'n LoadedInventory<'a>,
    arena: &'n Bump,
    node: &RenderedNode<'a, 'n>,
) -> Result<Value<'n>> {
    reject_vault_values(node)?;
    let pillar = reclass::build_pillar(arena, node, node.parameters);
    let files = inventory.render_node_files(arena, node).map_err(|errors| errors.with_node(node.name))?;
    if files.is_empty() {
        return Ok(pillar);
    }
    if let Some(parameter) = pillar.get_child(RENDERED_KEY) {
        let message = format!("the parameter `{RENDERED_KEY}` is reserved for the node's rendered files");
        return Err(Diagnostic::new_error(Code::ReservedKey, message)
            .with_origin(parameter.origin)
            .with_node(node.name)
            .into());
    }
    let build_file_entry = |file: &NodeFile| {
        let mode = Value::new_string(arena, &format!("{:04o}", file.mode));
        let contents = Value::new_string(arena, &file.content);
        (&*arena.alloc_str(&file.path), Value::new_map(arena, [("contents", contents), ("mode", mode)]))
    };
    let files = Value::new_map(arena, files.iter().map(build_file_entry));
    Ok(reclass::append_entry(arena, pillar, RENDERED_KEY, Value::new_map(arena, [("files", files)])))
}

fn reject_vault_values(node: &RenderedNode) -> Result<()> {
    let Some(origin) = find_value(node.parameters, Origin::BUILT_IN, &is_vault_value) else { return Ok(()) };
    let error = Diagnostic::new_error(Code::StrayCiphertext, "Salt cannot decrypt a `!vault` value");
    Err(error
        .with_origin(origin)
        .with_help("SOPS works for both Salt and Ansible")
        .with_node(node.name)
        .into())
}

/// Returns the top data of one node: `{environment: applications}`.
pub fn build_node_top<'a: 'n, 'n>(
    inventory: &LoadedInventory<'a>,
    arena: &'n Bump,
    request: RenderRequest<'a>,
    lineage: &Lineage<'a>,
) -> Result<Value<'n>> {
    let environment = match request.environment {
        Some(name) => Value::String(name),
        None => inventory.get_node_environment(request.node)?,
    };
    let applications = Value::new_string_list(arena, lineage.iter_applications());
    Ok(Value::from_entries(arena, [create_environment_entry(arena, environment, applications)]))
}

/// Returns the top data of all nodes: `{environment: {node: applications}}`.
pub fn build_inventory_top<'a: 'n, 'n>(
    inventory: &LoadedInventory<'a>,
    arena: &'n Bump,
) -> Result<Value<'n>> {
    let nodes = inventory.settings.jobs.map_items(&inventory.list_nodes(), |&node| -> Result<_> {
        let applications: Vec<_> = inventory.build_lineage(node)?.iter_applications().collect();
        Ok((inventory.get_node_environment(node)?, inventory.get_node_name(node), applications))
    });
    let mut errors = Diagnostics::default();
    let mut environments = IndexMap::<Key, Vec<_>>::new();
    for result in nodes {
        let Some((environment, name, applications)) = errors.collect_errors(result) else { continue };
        let members = environments.entry(Key::from_value(arena, environment)).or_default();
        members.push((name, Value::new_string_list(arena, applications)));
    }
    errors.into_result()?;
    let create_entry = |(key, members): (Key<'n>, _)| {
        create_environment_entry(arena, key.to_value(), Value::new_map(arena, members))
    };
    Ok(Value::from_entries(arena, environments.into_iter().map(create_entry)))
}

fn create_environment_entry<'n>(arena: &'n Bump, environment: Value<'n>, value: Value<'n>) -> Entry<'n> {
    Entry { key: Key::from_value(arena, environment), value, origin: Origin::BUILT_IN }
}
