//! The whole-inventory document: `nodes`, then the nodes of each of the `classes` and `applications`.
//!
//! [`write_inventory`] streams the document as bytes, and [`build_inventory`] returns it as a value.

use std::io::{self, Write};
use std::mem;

use bumpalo::Bump;

use crate::diagnostic::{DiagnosticReport, Diagnostics, Result};
use crate::inventory::{LoadedInventory, NodeId, RenderedNode};
use crate::util::collections::FastIndexMap;
use crate::value::Value;
use crate::value::encode::{CachingEncoder, Encoder};

/// The key of the document's first section.
pub const NODES_KEY: &str = "nodes";
const FLUSH_BYTES: usize = 256 << 10;

/// The nodes of each class or application name, in order of first use.
#[derive(Default)]
pub struct MembershipIndex(FastIndexMap<String, Vec<NodeId>>);

impl MembershipIndex {
    pub fn add_node<'n>(&mut self, node: NodeId, names: impl IntoIterator<Item = &'n str>) {
        for name in names {
            if let Some(nodes) = self.0.get_mut(name) {
                nodes.push(node);
            } else {
                self.0.insert(name.to_owned(), vec![node]);
            }
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &[NodeId])> {
        self.0.iter().map(|(name, nodes)| (name.as_str(), nodes.as_slice()))
    }

    /// Returns a dict from each name to the names of its nodes.
    pub fn to_value<'a: 'n, 'n>(&self, inventory: &LoadedInventory<'a>, arena: &'n Bump) -> Value<'n> {
        let entries = self
            .iter()
            .map(|(name, nodes)| (&*arena.alloc_str(name), build_name_list(inventory, arena, nodes)));
        Value::new_map(arena, entries)
    }
}

/// Returns the names of `nodes` as a list.
pub fn build_name_list<'a: 'n, 'n>(
    inventory: &LoadedInventory<'a>,
    arena: &'n Bump,
    nodes: &[NodeId],
) -> Value<'n> {
    Value::new_string_list(arena, nodes.iter().map(|node| inventory.get_node_name(*node)))
}

/// The nodes of each class and of each application.
#[derive(Default)]
pub struct NodeMemberships {
    pub classes: MembershipIndex,
    pub applications: MembershipIndex,
}

impl NodeMemberships {
    /// Returns the sections that follow [`NODES_KEY`], with their keys.
    fn get_sections(&self) -> [(&'static str, &MembershipIndex); 2] {
        [("classes", &self.classes), ("applications", &self.applications)]
    }
}

#[derive(Default)]
struct Batch<'a, T> {
    output: T,
    /// Each node with its classes and its applications.
    nodes: Vec<(NodeId, Vec<&'a str>, Vec<&'a str>)>,
}

/// Renders all nodes as `LoadedInventory::render_batches` does, and indexes their memberships.
fn render_and_index_nodes<'a, T: Default + Send, E: Send>(
    inventory: &LoadedInventory<'a>,
    add_node: impl for<'n> Fn(&'n Bump, &RenderedNode<'a, 'n>, &mut T) + Sync,
    mut flush_batch: impl FnMut(&mut T, Diagnostics) -> Result<(), E> + Send,
) -> Result<NodeMemberships, E> {
    let mut memberships = NodeMemberships::default();
    inventory.render_batches(
        &inventory.list_nodes(),
        |arena, node, batch: &mut Batch<'a, T>| {
            add_node(arena, node, &mut batch.output);
            batch.nodes.push((node.id, node.iter_classes().collect(), node.applications.clone()));
            Ok(())
        },
        |batch, diagnostics| {
            for (node, classes, applications) in batch.nodes.drain(..) {
                memberships.classes.add_node(node, classes);
                memberships.applications.add_node(node, applications);
            }
            flush_batch(&mut batch.output, diagnostics)
        },
    )?;
    Ok(memberships)
}

/// Returns the document as an owned dict of type `T`, with the warnings.
///
/// `convert_value` copies each node out of its arena, which is far larger than the result.
pub fn build_inventory<'a, T: FromIterator<(&'a str, T)> + Send>(
    inventory: &LoadedInventory<'a>,
    convert_value: impl Fn(Value) -> T + Sync,
) -> Result<(T, Diagnostics)> {
    let mut nodes = Vec::new();
    let mut diagnostics = Diagnostics::default();
    let Ok(memberships) = render_and_index_nodes(
        inventory,
        |arena, node, batch: &mut Vec<_>| batch.push((node.name, convert_value(node.to_value(arena)))),
        |batch, batch_diagnostics| {
            nodes.append(batch);
            diagnostics.extend(batch_diagnostics);
            Ok::<_, std::convert::Infallible>(())
        },
    );
    let warnings = diagnostics.into_result()?;
    let mut sections = vec![(NODES_KEY, T::from_iter(nodes))];
    for (key, index) in memberships.get_sections() {
        sections.push((key, convert_value(index.to_value(inventory, &Bump::new()))));
    }
    Ok((T::from_iter(sections), warnings))
}

/// Writes `header`, then a dict at `depth` from each node's name to the result of `build_node_value`.
///
/// Returns `None` if a node failed. The output is then either empty or invalid in every format.
pub fn write_nodes<'a>(
    inventory: &LoadedInventory<'a>,
    encoder: Encoder,
    (mut header, depth): (Vec<u8>, usize),
    output: &mut (dyn Write + Send),
    report: &mut DiagnosticReport,
    build_node_value: impl for<'n> Fn(&'n Bump, &RenderedNode<'a, 'n>) -> Value<'n> + Sync,
) -> io::Result<Option<NodeMemberships>> {
    let mut has_failed = report.has_errors();
    let mut has_written = false;
    let caching_encoder = CachingEncoder::new(encoder);
    let memberships = render_and_index_nodes(
        inventory,
        |arena, node, bytes: &mut Vec<u8>| {
            let is_first = node.id.to_index() == 0;
            caching_encoder.write_entry(
                bytes,
                depth,
                is_first,
                node.name,
                build_node_value(arena, node).reveal_secrets(),
            );
        },
        |bytes, diagnostics| -> io::Result<()> {
            has_failed |= diagnostics.has_errors();
            report.extend(diagnostics);
            if !has_failed {
                output.write_all(&mem::take(&mut header))?;
                output.write_all(bytes)?;
                has_written = true;
            }
            bytes.clear();
            Ok(())
        },
    )?;
    // `header` is empty by now, unless no batch was written.
    let mut remainder = header;
    if has_failed {
        if has_written {
            encoder.write_abort_marker(&mut remainder);
            output.write_all(&remainder)?;
        }
        return Ok(None);
    }
    encoder.write_end(&mut remainder, depth, inventory.loader.nodes.get_entries().is_empty());
    output.write_all(&remainder)?;
    Ok(Some(memberships))
}

/// Writes the entries of the dict `header`, then the document's sections.
pub fn write_inventory<'a>(
    inventory: &LoadedInventory<'a>,
    encoder: Encoder,
    header: Value,
    output: &mut (dyn Write + Send),
    report: &mut DiagnosticReport,
    build_node_value: impl for<'n> Fn(&'n Bump, &RenderedNode<'a, 'n>) -> Value<'n> + Sync,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    for (index, entry) in header.as_entries().iter().enumerate() {
        encoder.write_entry(&mut bytes, 0, index == 0, entry.key.as_str(), entry.value.reveal_secrets());
    }
    encoder.write_key(&mut bytes, 0, header.as_entries().is_empty(), NODES_KEY);
    let Some(memberships) = write_nodes(inventory, encoder, (bytes, 1), output, report, build_node_value)?
    else {
        return Ok(());
    };

    let mut bytes = Vec::new();
    let mut arena = Bump::new();
    for (key, membership_index) in memberships.get_sections() {
        encoder.write_key(&mut bytes, 0, false, key);
        for (index, (name, nodes)) in membership_index.iter().enumerate() {
            arena.reset();
            encoder.write_entry(
                &mut bytes,
                1,
                index == 0,
                name,
                build_name_list(inventory, &arena, nodes).reveal_secrets(),
            );
            if bytes.len() > FLUSH_BYTES {
                output.write_all(&bytes)?;
                bytes.clear();
            }
        }
        encoder.write_end(&mut bytes, 1, membership_index.iter().len() == 0);
    }
    encoder.write_end(&mut bytes, 0, false);
    output.write_all(&bytes)
}
