//! Collects the exports that a query refers to from all nodes, once for each distinct query.

use std::sync::{Arc, Mutex, OnceLock};

use bumpalo::Bump;
use foldhash::HashMap;

use super::node::ResolveMode;
use super::{LoadedInventory, NodeId};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity};
use crate::engine::resolve::{ExportTable, Resolver};
use crate::engine::syntax::Query;
use crate::k3s::{AgentFilter, ServerSecrets};
use crate::util::sync::lock_mutex;
use crate::value::{Key, LocatedValue, Value, python};

/// The parts of a query that determine its export table.
#[derive(PartialEq, Eq, Hash)]
struct ExportTableKey {
    export_paths: Vec<Vec<String>>,
    /// `None` selects every environment.
    environment: Option<String>,
    ignore_errors: bool,
}

type ExportTableResult<'a> = Result<Arc<ExportTable<'a>>>;
/// One node's value for each export path.
type Cells<'a> = Vec<Option<LocatedValue<'a>>>;
/// A node's name and cells.
type Row<'a> = (Key<'a>, Cells<'a>);

/// The export tables that queries have requested. Each is built by the first thread that needs it.
#[derive(Default)]
pub struct ExportTableCache<'a>(Mutex<HashMap<Arc<ExportTableKey>, Arc<OnceLock<ExportTableResult<'a>>>>>);

impl ExportTableCache<'_> {
    pub fn clear(&self) {
        lock_mutex(&self.0).clear();
    }
}

impl<'a> LoadedInventory<'a> {
    /// Returns the table for `query` in a node that has `environment`.
    pub(super) fn get_export_table(&self, query: &Query, environment: Value) -> ExportTableResult<'a> {
        let copy_path = |path: &[Key]| path.iter().map(|key| key.as_str().to_owned()).collect();
        let table_key = Arc::new(ExportTableKey {
            export_paths: query.exports.iter().map(|path| copy_path(path)).collect(),
            environment: (!query.all_environments).then(|| python::format_value(environment).into_owned()),
            ignore_errors: query.ignore_errors || self.settings.inventory_ignore_failed_render,
        });
        let table = lock_mutex(&self.export_tables.0).entry(table_key.clone()).or_default().clone();
        table.get_or_init(|| self.build_export_table(&table_key)).clone()
    }

    /// Returns the errors of the first failing node only. Rendering all nodes reports the others.
    fn build_export_table(&self, table_key: &ExportTableKey) -> ExportTableResult<'a> {
        let rows = self.settings.jobs.map_items_with_state(&self.list_nodes(), Bump::new, |arena, &node| {
            arena.reset();
            self.build_export_row(arena, node, table_key).map_err(|errors| {
                let name = self.get_node_name(node);
                errors.wrap_peer_errors(|error| Diagnostic {
                    message: format!("a query cannot read node {name}: {}", error.message),
                    ..error
                })
            })
        });
        let rows: Vec<Row> = rows.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        Ok(Arc::new(ExportTable::new(table_key.export_paths.len(), rows)))
    }

    /// Returns `None` if `node` is in another environment, or its file is invalid and may be ignored.
    fn build_export_row(
        &self,
        arena: &Bump,
        node: NodeId,
        table_key: &ExportTableKey,
    ) -> Result<Option<Row<'a>>> {
        let environment = match self.get_node_environment(node) {
            Err(errors)
                if self.settings.inventory_ignore_failed_node
                    && errors.iter().all(|error| error.code == Code::Yaml) =>
            {
                return Ok(None);
            }
            environment => environment?,
        };
        if table_key
            .environment
            .as_ref()
            .is_some_and(|expected| *expected != python::format_value(environment))
        {
            return Ok(None);
        }
        let lineage = self.build_lineage(node)?;
        let cells = self.run_resolver(arena, node.into(), &lineage, ResolveMode::Exports, |resolver| {
            self.resolve_export_cells(arena, resolver, table_key)
        })??;
        Ok(Some((lineage.node.name, cells)))
    }

    /// Resolves each export path, and copies its value from `arena` into the workspace.
    fn resolve_export_cells<'n>(
        &self,
        arena: &'n Bump,
        resolver: &mut Resolver<'_, 'n>,
        table_key: &'n ExportTableKey,
    ) -> Result<Cells<'a>> {
        let mut exports = Vec::with_capacity(table_key.export_paths.len());
        for path in &table_key.export_paths {
            let path: Vec<Key> = path.iter().map(|segment| Key::new(arena, segment)).collect();
            let Ok(export) = resolver.resolve_export(&path, table_key.ignore_errors) else {
                return Err(convert_to_query_errors(resolver.collect_diagnostics()));
            };
            exports.push(export);
        }
        // Follows the exports, so that errors in `_k3s` are not reported as errors of the query.
        let filter = AgentFilter::from_resolver(arena, resolver);
        let secrets =
            ServerSecrets::from_filter(arena, self.clusters.get_credential_patterns(self.settings), &filter);
        let mut cells = Vec::with_capacity(exports.len());
        for (path, export) in table_key.export_paths.iter().zip(exports) {
            let export = export
                .map(|export| LocatedValue { value: filter.filter_value(arena, export.value), ..export });
            match export.map_or(Ok(()), |export| secrets.check_export(path, export)) {
                Ok(()) => cells.push(export.map(|LocatedValue { value, origin }| LocatedValue {
                    value: value.copy_into(self.workspace.get_arena()),
                    origin,
                })),
                Err(_) if table_key.ignore_errors => cells.push(None),
                Err(errors) => return Err(errors),
            }
        }
        Ok(cells)
    }
}

fn convert_to_query_errors(diagnostics: Diagnostics) -> Diagnostics {
    let errors = diagnostics.into_iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
    errors.map(|error| Diagnostic { code: Code::QueryFailed, ..error }).collect()
}
