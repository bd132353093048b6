//! The `nodes` and `classes` keys, which select the members of a map or a network.

mod index;

use foldhash::HashSet;
use glob::Pattern;

pub use index::SelectorIndex;

use crate::diagnostic::{Code, Result, collect_results};
use crate::value::{DictField, Field, Spanned};

/// Matches the nodes that meet both conditions. An absent condition matches every node.
#[derive(Debug, Default)]
pub struct NodeSelector<'a> {
    nodes: Option<NameMatcher<'a>>,
    /// A node must inherit at least one of these classes.
    pub classes: Option<Vec<Spanned<&'a str>>>,
}

/// Exact names are hashed, so that matching stays linear when a map lists every node.
#[derive(Debug, Default)]
struct NameMatcher<'a> {
    exact_names: HashSet<&'a str>,
    globs: Vec<Pattern>,
}

impl<'a> NodeSelector<'a> {
    pub fn from_fields(fields: &DictField<'a>) -> Result<Self> {
        let nodes = fields.read_optional("nodes", NameMatcher::from_field)?;
        let classes = fields.read_optional("classes", |field| {
            collect_results(field.read_one_or_more(), |item| {
                Ok(Spanned::from_field(&item, item.read_string()?))
            })
        })?;
        Ok(Self { nodes, classes })
    }

    /// Returns a selector that matches exactly the nodes `names`.
    pub fn from_names(names: &[&'a str]) -> Self {
        let matcher = NameMatcher { exact_names: names.iter().copied().collect(), globs: Vec::new() };
        Self { nodes: Some(matcher), classes: None }
    }

    /// Calls `inherits_class` only if the name matches and the selector has `classes`.
    pub fn matches_node(&self, node: &str, mut inherits_class: impl FnMut(&str) -> bool) -> bool {
        self.nodes.as_ref().is_none_or(|matcher| matcher.matches_name(node))
            && self
                .classes
                .as_ref()
                .is_none_or(|classes| classes.iter().any(|class| inherits_class(class.value)))
    }
}

impl<'a> NameMatcher<'a> {
    fn from_field(field: &Field<'a>) -> Result<Self> {
        let mut matcher = Self::default();
        collect_results(field.read_one_or_more(), |item| matcher.add_pattern(&item))?;
        Ok(matcher)
    }

    fn add_pattern(&mut self, field: &Field<'a>) -> Result<()> {
        let text = field.read_string()?;
        if text.contains(['*', '?', '[']) {
            let glob = Pattern::new(text).map_err(|cause| {
                field.create_error(Code::BadMap, format!("is not a valid glob: {}", cause.msg))
            })?;
            self.globs.push(glob);
        } else {
            self.exact_names.insert(text);
        }
        Ok(())
    }

    fn matches_name(&self, name: &str) -> bool {
        self.exact_names.contains(name) || self.globs.iter().any(|glob| glob.matches(name))
    }
}
