//! The include graph of a set of nodes.

use foldhash::{HashMap, HashSet};

use super::{IncludeOutcome, IncludeStep};
use crate::util::collections::FastIndexSet;

/// A node or a class, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Vertex<'a> {
    Node(&'a str),
    Class(&'a str),
    /// A class that `ignore_class_notfound` skipped.
    Missing(&'a str),
}

impl<'a> Vertex<'a> {
    pub fn get_name(self) -> &'a str {
        let (Self::Node(name) | Self::Class(name) | Self::Missing(name)) = self;
        name
    }
}

/// A directed graph with an edge from each file to each class that it includes for at least one node.
#[derive(Default)]
pub struct ClassGraph<'a> {
    /// The successors of each vertex, in insertion order.
    includes: HashMap<Vertex<'a>, FastIndexSet<Vertex<'a>>>,
}

impl<'a> ClassGraph<'a> {
    /// Adds `nodes`, which all have the include tree `steps`.
    pub fn add_nodes(&mut self, nodes: &[&'a str], steps: &[IncludeStep<'a>]) {
        for node in nodes {
            self.add_vertex(Vertex::Node(node));
        }
        let mut chain = Vec::new();
        for step in steps {
            let class = if step.outcome == IncludeOutcome::Missing {
                Vertex::Missing(step.name)
            } else {
                Vertex::Class(step.name)
            };
            chain.truncate(step.depth);
            if let Some(&includer) = chain.last() {
                self.add_edge(includer, class);
            } else {
                for node in nodes {
                    self.add_edge(Vertex::Node(node), class);
                }
            }
            chain.push(class);
        }
    }

    fn add_vertex(&mut self, vertex: Vertex<'a>) {
        self.includes.entry(vertex).or_default();
    }

    fn add_edge(&mut self, includer: Vertex<'a>, class: Vertex<'a>) {
        self.add_vertex(class);
        self.includes.entry(includer).or_default().insert(class);
    }

    /// Returns the nodes and then the classes, each sorted by name.
    pub fn list_vertices(&self) -> Vec<Vertex<'a>> {
        let mut vertices: Vec<_> = self.includes.keys().copied().collect();
        vertices.sort_unstable();
        vertices
    }

    /// Iterates over the classes that `vertex` includes, in source order.
    pub fn iter_includes(&self, vertex: Vertex<'a>) -> impl Iterator<Item = Vertex<'a>> {
        self.includes.get(&vertex).into_iter().flatten().copied()
    }

    fn iter_edges(&self) -> impl Iterator<Item = (Vertex<'a>, Vertex<'a>)> {
        self.includes
            .iter()
            .flat_map(|(&includer, classes)| classes.iter().map(move |&class| (includer, class)))
    }

    /// Returns the subgraph of `class` and the vertices that include it, directly or transitively.
    pub fn filter_to_descendants(&self, class: &'a str) -> Self {
        let descendants = self.collect_descendants(Vertex::Class(class));
        let mut subgraph = Self::default();
        subgraph.add_vertex(Vertex::Class(class));
        for (includer, included) in self.iter_edges() {
            if descendants.contains(&included) {
                subgraph.add_edge(includer, included);
            }
        }
        subgraph
    }

    /// Searches the reversed graph depth first. The result contains `start`.
    fn collect_descendants(&self, start: Vertex<'a>) -> HashSet<Vertex<'a>> {
        let mut includers = HashMap::<Vertex, Vec<Vertex>>::default();
        for (includer, included) in self.iter_edges() {
            includers.entry(included).or_default().push(includer);
        }
        let mut visited = HashSet::default();
        let mut stack = vec![start];
        while let Some(vertex) = stack.pop() {
            if visited.insert(vertex) {
                stack.extend(includers.get(&vertex).into_iter().flatten());
            }
        }
        visited
    }
}
