//! Renders an in-memory inventory through the public API.

use std::num::NonZeroUsize;

use reclassify::{Inventory, Options, Value};

/// A directory that does not exist on disk.
const ROOT_DIRECTORY: &str = "/in-memory";
/// Enough renders that the last one starts from the cached result of the node's classes.
const RENDER_COUNT: usize = 4;

/// Splits `input` into the contents of `N` files at its NUL bytes.
pub fn split_input<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut parts = input.splitn(N, |&byte| byte == 0);
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

/// Renders each node repeatedly, and asserts that the first and last results are equal.
pub fn render_inventory(files: &[(&str, &[u8])]) {
    let mut options = Options::new()
        .with_thread_count(NonZeroUsize::MIN)
        .with_address_preview(true)
        .with_file("classes/empty.yml", "");
    for (path, content) in files {
        options = options.with_file(path, *content);
    }
    let inventory = Inventory::new(ROOT_DIRECTORY, options);
    for name in inventory.list_node_names().unwrap_or_default() {
        let results: [_; RENDER_COUNT] = std::array::from_fn(|_| render_as_yaml(&inventory, &name));
        assert_eq!(results.first(), results.last());
    }
}

/// Returns the node and its pillar, which includes the node's files. `None` if either fails.
fn render_as_yaml(inventory: &Inventory, name: &str) -> Option<String> {
    let node = Value::from(inventory.render_node(name).ok()?);
    let pillar = inventory.render_pillar(name, None, None).ok()?;
    Value::from(vec![node, pillar]).to_yaml().ok()
}
