//! Groups nodes by a property of their lineage, such as the class list.

use std::hash::Hash;
use std::sync::Mutex;

use foldhash::HashMap;

use super::{LoadedInventory, NodeId};
use crate::diagnostic::Result;
use crate::engine::classes::Lineage;
use crate::util::sync::lock_mutex;

/// The lineage of an arbitrary member, and all members in name order.
pub type LineageGroup<'a> = (Lineage<'a>, Vec<NodeId>);

impl<'a> LoadedInventory<'a> {
    /// Builds the lineages of `nodes` in parallel, and keeps one for each value of `get_key`.
    ///
    /// Returns the groups in the order of their first nodes, and for each node the result of
    /// `inspect_lineage` or the errors of its lineage.
    pub fn group_nodes_by_lineage<K: Hash + Eq + Send, R: Send + Sync>(
        &self,
        nodes: &[NodeId],
        get_key: impl Fn(&Lineage<'a>) -> K + Sync,
        inspect_lineage: impl Fn(NodeId, &Lineage<'a>) -> R + Sync,
    ) -> (Vec<LineageGroup<'a>>, Vec<Result<R>>) {
        let groups_by_key = Mutex::new(HashMap::<K, LineageGroup>::default());
        let node_results = self.settings.jobs.map_items(nodes, |&node| {
            let lineage = self.build_lineage(node)?;
            let result = inspect_lineage(node, &lineage);
            let key = get_key(&lineage);
            let mut groups_by_key = lock_mutex(&groups_by_key);
            let (_, members) = groups_by_key.entry(key).or_insert_with(|| (lineage, Vec::new()));
            members.push(node);
            Ok(result)
        });
        let mut groups: Vec<_> = std::mem::take(&mut *lock_mutex(&groups_by_key)).into_values().collect();
        for (_, members) in &mut groups {
            members.sort_unstable();
        }
        groups.sort_unstable_by_key(|(_, members)| members[0]);
        (groups, node_results)
    }
}
