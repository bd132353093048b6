//! Groups nodes by their class tree, so that equal trees are stored once.

use super::lineage_groups::LineageGroup;
use super::{LoadedInventory, NodeId};
use crate::diagnostic::{Diagnostics, Result};
use crate::engine::classes::graph::ClassGraph;
use crate::engine::classes::{IncludeOutcome, IncludeStep, Lineage};

/// Nodes that have the same class tree.
pub struct NodeGroup<'a> {
    pub nodes: Vec<&'a str>,
    /// The origins in these steps are those of one of the `nodes`.
    pub steps: Vec<IncludeStep<'a>>,
    pub merge_order: Vec<&'a str>,
}

/// The class trees of a set of nodes. `groups` is sorted by each group's first node.
pub struct ClassTrees<'a> {
    pub groups: Vec<NodeGroup<'a>>,
    pub warnings: Diagnostics,
}

impl<'a> ClassTrees<'a> {
    pub fn to_graph(&self) -> ClassGraph<'a> {
        let mut graph = ClassGraph::default();
        for group in &self.groups {
            graph.add_nodes(&group.nodes, &group.steps);
        }
        graph
    }
}

/// The name, depth and outcome of each include step. Nodes with equal keys form one group.
type ClassTreeKey<'a> = Vec<(&'a str, usize, IncludeOutcome)>;

impl<'a> LoadedInventory<'a> {
    /// Loads the classes of `nodes`, and groups the nodes by class tree.
    pub fn build_class_trees(&self, nodes: &[NodeId]) -> Result<ClassTrees<'a>> {
        self.preload_nodes(nodes);
        let get_key = |lineage: &Lineage<'a>| -> ClassTreeKey<'a> {
            lineage.steps.iter().map(|step| (step.name, step.depth, step.outcome)).collect()
        };
        let (lineage_groups, node_results) =
            self.group_nodes_by_lineage(nodes, get_key, |_, lineage| lineage.warnings.clone());
        let diagnostics = node_results.into_iter().flat_map(|result| result.unwrap_or_else(|errors| errors));
        let warnings = diagnostics.collect::<Diagnostics>().into_result()?;
        let create_group = |(lineage, members): LineageGroup<'a>| NodeGroup {
            nodes: members.into_iter().map(|node| self.get_node_name(node)).collect(),
            merge_order: lineage.classes.iter().map(|class| class.name.as_str()).collect(),
            steps: lineage.steps,
        };
        let groups = lineage_groups.into_iter().map(create_group).collect();
        Ok(ClassTrees { groups, warnings })
    }
}
