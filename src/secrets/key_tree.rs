//! Merges the keys of many files into one tree, to find the values that a reference may name.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::diagnostic::Origin;
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::visit::{PathSegment, ReferencePath, collect_reference_paths};
use crate::engine::syntax::{Expr, Interpolation, InterpolationPart, Section};
use crate::util::stack::grow_stack_if_needed;
use crate::value::key_path::Wildcard;

/// The index of a key path. All items of a list have the same index.
pub type KeyIndex = usize;

/// The scalar that one file assigns to one key path.
#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub expr: Expr<'a>,
    pub origin: Origin,
}

impl<'a> Write<'a> {
    /// Returns the source text, if the value is a string.
    pub fn get_text(&self) -> Option<&'a str> {
        match self.expr {
            Expr::Interpolation(text) => Some(text.source),
            Expr::Const(value) => value.as_str(),
            _ => None,
        }
    }

    /// Returns the expression if it is exactly one reference or query.
    pub fn as_alias(&self) -> Option<&'a Interpolation<'a>> {
        let Expr::Interpolation(text) = self.expr else { return None };
        matches!(text.parts, [InterpolationPart::Reference(_) | InterpolationPart::Query(_)]).then_some(text)
    }
}

/// One key path.
#[derive(Default)]
pub struct KeyNode<'a> {
    /// `None` for the items of a list, and for a root.
    pub name: Option<&'a str>,
    pub children: Vec<KeyIndex>,
    pub writes: SmallVec<Write<'a>, 1>,
    /// The distinct `writes` that are one reference or query, and so may contribute children.
    pub aliases: Vec<&'a Interpolation<'a>>,
}

/// The key paths of all files. A reference counts even if a later layer overrides it.
pub struct KeyTree<'a> {
    syntax: &'a SyntaxSettings,
    pub nodes: Vec<KeyNode<'a>>,
    children_by_name: HashMap<(KeyIndex, Option<&'a str>), KeyIndex>,
    distinct_aliases: HashSet<(KeyIndex, &'a str)>,
    /// Each reference is looked up once, however many files contain it.
    targets_by_source: HashMap<&'a str, Rc<[KeyIndex]>>,
}

impl<'a> KeyTree<'a> {
    pub fn new(syntax: &'a SyntaxSettings) -> Self {
        Self {
            syntax,
            nodes: vec![KeyNode::default(), KeyNode::default()],
            children_by_name: HashMap::default(),
            distinct_aliases: HashSet::default(),
            targets_by_source: HashMap::default(),
        }
    }

    pub fn get_root(section: Section) -> KeyIndex {
        usize::from(section == Section::Exports)
    }

    /// Returns the key `name` of `parent`, or its list items if `name` is `None`.
    pub fn find_child(&self, parent: KeyIndex, name: Option<&str>) -> Option<KeyIndex> {
        self.children_by_name.get(&(parent, name)).copied()
    }

    pub fn get_or_insert_child(&mut self, parent: KeyIndex, segment: PathSegment<'a>) -> KeyIndex {
        let name = match segment {
            PathSegment::Key(name) => Some(name),
            PathSegment::Item(_) => None,
        };
        *self.children_by_name.entry((parent, name)).or_insert_with(|| {
            let index = self.nodes.len();
            self.nodes.push(KeyNode { name, ..KeyNode::default() });
            self.nodes[parent].children.push(index);
            index
        })
    }

    pub fn add_write(&mut self, index: KeyIndex, write: Write<'a>) {
        self.nodes[index].writes.push(write);
        if let Some(alias) = write.as_alias()
            && self.distinct_aliases.insert((index, alias.source))
        {
            self.nodes[index].aliases.push(alias);
        }
    }

    /// Returns the key paths whose values `text` may copy. Call it only after the last insertion.
    pub fn find_targets(&mut self, text: &Interpolation<'a>) -> Rc<[KeyIndex]> {
        if let Some(targets) = self.targets_by_source.get(text.source) {
            return Rc::clone(targets);
        }
        // The empty list ends the recursion in a reference cycle.
        self.targets_by_source.insert(text.source, Rc::default());
        let mut targets = Vec::new();
        for ReferencePath { section, path, is_copied, .. } in collect_reference_paths(text, self.syntax) {
            if is_copied {
                targets.extend(self.find_path(section, &path));
            }
        }
        let targets = Rc::from(targets);
        self.targets_by_source.insert(text.source, Rc::clone(&targets));
        targets
    }

    /// Returns the key paths that match `path`, following aliases.
    pub fn find_path(&mut self, section: Section, path: &[Wildcard]) -> Vec<KeyIndex> {
        path.iter().fold(vec![Self::get_root(section)], |parents, segment| {
            grow_stack_if_needed(|| self.find_children(parents, segment))
        })
    }

    /// Returns the strings that `write` may resolve to without interpolation.
    pub fn collect_texts(&mut self, write: Write<'a>) -> Vec<&'a str> {
        let Some(alias) = write.as_alias() else { return write.get_text().into_iter().collect() };
        let targets = self.find_targets(alias).to_vec();
        let key_indexes = self.follow_aliases(targets);
        key_indexes.iter().flat_map(|&index| &self.nodes[index].writes).filter_map(Write::get_text).collect()
    }

    /// Returns `pending_indexes` and all key paths that they are aliases of, each once.
    fn follow_aliases(&mut self, mut pending_indexes: Vec<KeyIndex>) -> Vec<KeyIndex> {
        let mut visited = HashSet::default();
        let mut key_indexes = Vec::new();
        while let Some(index) = pending_indexes.pop() {
            if visited.insert(index) {
                key_indexes.push(index);
                for alias in self.nodes[index].aliases.clone() {
                    pending_indexes.extend(self.find_targets(alias).iter());
                }
            }
        }
        key_indexes
    }

    fn find_children(&mut self, parents: Vec<KeyIndex>, segment: &Wildcard) -> Vec<KeyIndex> {
        let mut children = Vec::new();
        for parent in self.follow_aliases(parents) {
            // A segment after a query is a node name, and selects the whole export.
            for alias in self.nodes[parent].aliases.clone().into_iter().filter(|alias| alias.has_query()) {
                children.extend(self.find_targets(alias).iter());
            }
            match segment.as_literal() {
                Some(name) => {
                    children.extend(self.find_child(parent, Some(name)));
                    children.extend(self.find_child(parent, None));
                }
                None => {
                    let is_match = |child: &&KeyIndex| {
                        self.nodes[**child].name.is_none_or(|name| segment.matches_name(name))
                    };
                    children.extend(self.nodes[parent].children.iter().filter(is_match));
                }
            }
        }
        children
    }
}
