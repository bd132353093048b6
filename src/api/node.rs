//! The public form of a rendered node.

use serde::{Serialize, Serializer};

use super::Value;

/// A rendered node. It serializes to the document that `reclassify show` prints.
///
/// ```
/// use reclassify::{Inventory, Options};
///
/// let options = Options::new()
///     .with_file("classes/web.yml", "applications: [nginx]")
///     .with_file("nodes/web1.yml", "classes: [web]");
/// let node = Inventory::open("example", options)?.render_node("web1")?;
///
/// assert_eq!(node.list_classes(), ["web"]);
/// assert_eq!(node.list_applications(), ["nginx"]);
/// assert_eq!(serde_json::to_value(&node)?["environment"], "base");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub(super) name: String,
    /// The converted result of `RenderedNode::to_value`.
    pub(super) document: Value,
}

impl Node {
    /// Returns the node's name.
    pub fn get_name(&self) -> &str {
        &self.name
    }

    /// Returns the node's `classes`, in the order in which reclass lists them.
    pub fn list_classes(&self) -> Vec<&str> {
        self.list_strings("classes")
    }

    /// Returns the node's `applications`.
    pub fn list_applications(&self) -> Vec<&str> {
        self.list_strings("applications")
    }

    /// Returns the node's `parameters`, with all references resolved. Secrets are not masked.
    pub fn get_parameters(&self) -> &Value {
        self.get_section("parameters")
    }

    /// Returns the node's `exports`.
    pub fn get_exports(&self) -> &Value {
        self.get_section("exports")
    }

    /// Returns the node's `environment`: a string, unless the node's file gives it another type.
    pub fn get_environment(&self) -> &Value {
        self.get_section("environment")
    }

    fn get_section(&self, key: &str) -> &Value {
        self.document.get_member(key).expect("a rendered node has every section")
    }

    fn list_strings(&self, key: &str) -> Vec<&str> {
        let items = self.get_section(key).as_list().unwrap_or_default();
        items.iter().filter_map(Value::as_str).collect()
    }
}

impl From<Node> for Value {
    fn from(node: Node) -> Self {
        node.document
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.document.serialize(serializer)
    }
}
