//! Evaluates inventory queries on a table of exports, and resolves a node's exports for that table.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::error::{MissingReference, ResolveError};
use super::reference::PathLookup;
use super::{Failed, ResolveContext, Resolver, Unresolved};
use crate::diagnostic::{Code, Diagnostic, Origin, Severity};
use crate::engine::merge::{Shape, SlotId};
use crate::engine::syntax::{LogicalOperator, Operand, Query};
use crate::value::{Entry, Key, LocatedValue, Value};

/// A row for each node and a column for each export. Queries that name the same exports share one table.
#[derive(Debug)]
pub struct ExportTable<'a> {
    nodes: Vec<Key<'a>>,
    columns: Vec<Column<'a>>,
}

#[derive(Debug, Default)]
struct Column<'a> {
    cells: Vec<Option<LocatedValue<'a>>>,
    /// An index for `==`, which would otherwise scan every row once for each querying node.
    rows_by_hash: OnceLock<HashMap<u64, Vec<usize>>>,
}

impl<'a> ExportTable<'a> {
    /// Creates a table from `rows`, sorted by node name, that each have `column_count` cells.
    pub fn new(
        column_count: usize,
        rows: impl IntoIterator<Item = (Key<'a>, Vec<Option<LocatedValue<'a>>>)>,
    ) -> Self {
        let mut table =
            Self { nodes: Vec::new(), columns: (0..column_count).map(|_| Column::default()).collect() };
        for (node, cells) in rows {
            table.nodes.push(node);
            for (column, cell) in table.columns.iter_mut().zip(cells) {
                column.cells.push(cell);
            }
        }
        table
    }
}

impl<'a> Column<'a> {
    /// A node without the export fails `!=` as well as `==`.
    fn matches_row(&self, row: usize, is_equality: bool, operand: Value<'a>) -> bool {
        self.cells[row].is_some_and(|cell| (cell.value == operand) == is_equality)
    }

    fn find_matching_rows(&self, is_equality: bool, operand: Value<'a>) -> Vec<usize> {
        let is_match = |row: &usize| self.matches_row(*row, is_equality, operand);
        if !is_equality {
            return (0..self.cells.len()).filter(is_match).collect();
        }
        let rows_by_hash = self.rows_by_hash.get_or_init(|| {
            let mut rows = HashMap::<u64, Vec<usize>>::default();
            for (row, cell) in self.cells.iter().enumerate() {
                if let Some(cell) = cell {
                    rows.entry(cell.value.compute_equality_hash()).or_default().push(row);
                }
            }
            rows
        });
        rows_by_hash
            .get(&operand.compute_equality_hash())
            .into_iter()
            .flatten()
            .copied()
            .filter(is_match)
            .collect()
    }
}

impl<'a> Resolver<'_, 'a> {
    pub(super) fn evaluate_query(
        &mut self,
        id: SlotId,
        query: &'a Query<'a>,
        origin: Origin,
    ) -> Result<Value<'a>, Unresolved<'a>> {
        let ResolveContext::Node(other_nodes) = self.context else { return Err(Failed.into()) };
        // Not a parse error, because reclass accepts shell arithmetic (`$[1+2]`) in an overridden dict.
        if query.exports.iter().any(|path| path.is_empty()) {
            let error = Diagnostic::new_error(
                Code::QueryExpression,
                "invalid query: expected an export, as in `exports:name`",
            );
            let help = format!("to keep it as text, put `{}` before it", self.settings.syntax.escape);
            return Err(self
                .record_errors(id, [ResolveError::Other(error.with_origin(origin).with_help(help))])
                .into());
        }
        let table = other_nodes
            .get_export_table(query)
            .map_err(|errors| self.record_errors(id, [ResolveError::OtherNode(errors, origin)]))?;
        let mut rows: Vec<usize> =
            if query.conditions.is_empty() { (0..table.nodes.len()).collect() } else { Vec::new() };
        for condition in query.conditions {
            let operand = self.resolve_operand(id, query, condition.operand, origin)?;
            let column = &table.columns[condition.export];
            match condition.operator {
                LogicalOperator::And => {
                    rows.retain(|&row| column.matches_row(row, condition.is_equality, operand))
                }
                LogicalOperator::Or => {
                    rows.extend(column.find_matching_rows(condition.is_equality, operand));
                    rows.sort();
                    rows.dedup();
                }
            }
        }
        Ok(match query.selected {
            None => Value::new_string_list(self.arena, rows.into_iter().map(|row| table.nodes[row].as_str())),
            Some(export) => {
                let create_entry = |row: usize| {
                    let LocatedValue { value, origin } = table.columns[export].cells[row]?;
                    Some(Entry { key: table.nodes[row], value, origin })
                };
                Value::from_entries(self.arena, rows.into_iter().filter_map(create_entry))
            }
        })
    }

    fn resolve_operand(
        &mut self,
        id: SlotId,
        query: &Query<'a>,
        operand: Operand<'a>,
        origin: Origin,
    ) -> Result<Value<'a>, Unresolved<'a>> {
        let path = match operand {
            Operand::Literal(value) => return Ok(value),
            Operand::OwnParameter(path) => path,
        };
        let slot = match self.locate_path_for_reader(id, SlotId::PARAMETERS, path)? {
            PathLookup::Found(slot) => slot,
            PathLookup::NotFound { parent, segment_index } => {
                let missing = MissingReference { source: query.source, path, parent, segment_index, origin };
                return Err(Unresolved { missing: vec![missing], is_fatal: false });
            }
        };
        let value = self.resolve_value(slot)?;
        if let Value::Null = value {
            let error = Diagnostic::new_error(
                Code::QueryExpression,
                "invalid query condition: the `self:` parameter is null",
            )
            .with_origin(origin)
            .with_label(self.get_origin(slot), "null here");
            return Err(self.record_errors(id, [ResolveError::Other(error)]).into());
        }
        Ok(value)
    }

    /// Returns the export at `path` for another node's query, or `None` if it does not exist.
    ///
    /// With `ignore_errors`, each leaf that has a missing reference is left out.
    pub fn resolve_export(
        &mut self,
        path: &[Key<'a>],
        ignore_errors: bool,
    ) -> Result<Option<LocatedValue<'a>>, Failed> {
        let export = self.find_export(path).and_then(|slot| {
            let Some(slot) = slot else { return Ok(None) };
            let value =
                if ignore_errors { self.resolve_partial_value(slot) } else { self.resolve_value(slot) }?;
            Ok(Some(LocatedValue { value, origin: self.get_origin(slot) }))
        });
        if !ignore_errors {
            export
        } else if self.has_only_missing_references() {
            Ok(export.unwrap_or(None))
        } else {
            Err(Failed)
        }
    }

    fn has_only_missing_references(&self) -> bool {
        self.errors.iter().all(|(_, error)| match error {
            ResolveError::Other(diagnostic) => diagnostic.severity == Severity::Warning,
            _ => matches!(error, ResolveError::Missing(_) | ResolveError::OverriddenMissingReference(_)),
        })
    }

    fn find_export(&mut self, path: &[Key<'a>]) -> Result<Option<SlotId>, Failed> {
        let mut slot = SlotId::EXPORTS;
        // Unlike a reference, a query does not look into lists.
        for key in path {
            slot = self.expand_members(slot, slot)?;
            let member = match self.tree[slot].shape {
                Shape::Dict(_, dict_id) => self.tree.find_member(dict_id, *key),
                Shape::Leaf => self.tree.find_indexed_member(self.arena, slot, *key),
                _ => None,
            };
            let Some(member) = member else { return Ok(None) };
            slot = member;
        }
        Ok(Some(slot))
    }

    /// Resolves slot `id`, omitting the members that have a missing reference.
    fn resolve_partial_value(&mut self, id: SlotId) -> Result<Value<'a>, Failed> {
        self.resolve_value(id).or_else(|failed| {
            if !self.has_only_missing_references() {
                return Err(failed);
            }
            let id = self.expand_members(id, id)?;
            let members = self.tree.get_members(id).iter();
            let resolved_members: Vec<_> = members
                .filter_map(|&member| Some((member, self.resolve_partial_value(member).ok()?)))
                .collect();
            Ok(self.build_container(self.tree[id].shape, resolved_members.into_iter()))
        })
    }
}
