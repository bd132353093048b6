//! Renders a node's `_files`, whose templates may look up other nodes.

use std::sync::{Arc, OnceLock};

use bumpalo::Bump;
use foldhash::HashMap;

use super::{LoadedInventory, RenderedNode};
use crate::diagnostic::{CachedResult, Code, Diagnostic, Diagnostics, NameIndex, Result, SourceFile};
use crate::encryption;
use crate::engine::classes::create_class_not_found_error;
use crate::engine::merge::SlotId;
use crate::engine::node_files::{self, NodeFile};
use crate::k3s::{self, AgentFilter};
use crate::network::services::ServiceNetworks;
use crate::template::{NodeLookup, NodeSection, TemplateEngine, UndefinedMode, has_read_marker};
use crate::value::{Field, Key, LocatedValue, Value, python, reserved_keys};

/// The sorted names of the nodes that inherit each class.
type ClassMembers<'a> = HashMap<&'a str, Vec<&'a str>>;

/// The state that the templates of all nodes share, created on first use.
#[derive(Default)]
pub struct FileTemplates<'a> {
    engine: OnceLock<TemplateEngine<'a>>,
    class_members: OnceLock<Result<ClassMembers<'a>>>,
    pub(super) service_networks: OnceLock<Result<ServiceNetworks<'a>>>,
}

impl<'a> LoadedInventory<'a> {
    /// Renders each file that the `_files` parameter of `node` declares.
    pub fn render_declared_files(&self, node: &RenderedNode) -> Result<Vec<NodeFile>> {
        let Some(declared) = node.parameters.get_child(reserved_keys::FILES) else { return Ok(Vec::new()) };
        node_files::render_file_declarations(
            &Field::new(reserved_keys::FILES, declared.value, declared.origin),
            |template| self.expand_template(template, node),
            |call| self.run_file_generator(call, node),
        )
    }

    /// Renders the template `name` with the parameters of `node`.
    pub fn expand_template(&self, name: &Field, node: &RenderedNode) -> Result<String> {
        let create_engine = || TemplateEngine::new(self.workspace, self.settings, UndefinedMode::Strict);
        let engine = self.file_templates.engine.get_or_init(create_engine);
        let result = engine.expand_named(name, node.parameters, self);
        let has_value_error =
            result.as_ref().is_err_and(|errors| errors.iter().all(|error| error.code == Code::Template));
        if has_value_error
            && self.settings.review.allows_opaque_values
            && encryption::contains_placeholder(node.parameters)
        {
            // A filter may have rejected a placeholder. The file is opaque if the template read one before it failed.
            let arena = Bump::new();
            let parameters = encryption::replace_placeholders_with_markers(&arena, node.parameters);
            if has_read_marker(engine.expand_named(name, parameters, self).as_deref()) {
                return Ok(encryption::create_placeholder(name.read_string()?));
            }
        }
        result
    }

    /// Returns the templates that node files have loaded so far, including imported ones.
    pub fn list_loaded_templates(&self) -> Vec<Arc<SourceFile>> {
        self.file_templates.engine.get().map_or_default(TemplateEngine::list_loaded_templates)
    }

    fn build_class_members(&self) -> Result<ClassMembers<'a>> {
        let class_trees = self.build_class_trees(&self.list_nodes()).map_err(wrap_lookup_errors)?;
        let mut members = ClassMembers::default();
        for group in &class_trees.groups {
            for class in &group.merge_order {
                members.entry(class).or_default().extend(&group.nodes);
            }
        }
        for nodes in members.values_mut() {
            nodes.sort_unstable();
        }
        Ok(members)
    }

    /// Fails unless `class` has a file in the environment of some node.
    fn require_class(&self, class: &str) -> Result<()> {
        let mut environments = indexmap::IndexSet::new();
        for node in self.list_nodes() {
            environments.insert(python::format_value(self.get_node_environment(node)?));
        }
        let catalogs = environments
            .iter()
            .map(|name| self.loader.get_class_catalog(name))
            .collect::<Result<Vec<_>>>()?;
        if catalogs.iter().any(|catalog| catalog.find_by_name(class).is_some()) {
            return Ok(());
        }
        let defined_names = catalogs.iter().flat_map(|catalog| catalog.iter_names());
        Err(create_class_not_found_error(class, Arc::new(NameIndex::new(defined_names))).into())
    }

    /// Returns the top-level `key` in `section` of the node `name`, or the whole section without a `key`.
    fn resolve_node_section<'n>(
        &'n self,
        arena: &'n Bump,
        name: &str,
        section: NodeSection,
        key: Option<&str>,
    ) -> Result<Option<Value<'n>>> {
        let node = self.require_node(name)?;
        let lineage = self.build_lineage(node)?;
        let root = match section {
            NodeSection::Classes => {
                return Ok(Some(Value::new_string_list(
                    arena,
                    lineage.classes.iter().map(|class| class.name.as_str()),
                )));
            }
            NodeSection::Applications => {
                return Ok(Some(Value::new_string_list(
                    arena,
                    lineage.iter_applications().map(|name| name as _),
                )));
            }
            NodeSection::Environment => return self.get_node_environment(node).map(Some),
            NodeSection::Parameters => SlotId::PARAMETERS,
            NodeSection::Exports => SlotId::EXPORTS,
        };
        let path = key.map(|key| Key::new(arena, arena.alloc_str(key)));
        self.inspect_node(arena, node, &lineage, |resolver| {
            let result = resolver.resolve_path(root, path.as_slice());
            let located = result.map_err(|_| resolver.collect_diagnostics().with_node(name))?;
            let Some(LocatedValue { value, .. }) = located else { return Ok(None) };
            Ok(Some(match section {
                NodeSection::Exports => {
                    AgentFilter::from_resolver(arena, resolver).filter_value(arena, value)
                }
                _ if key.is_some_and(|key| key != k3s::PARAMETER) => value,
                _ => AgentFilter::from_resolver(arena, resolver).filter_parameter(
                    arena,
                    path.as_slice(),
                    value,
                ),
            }))
        })?
    }
}

impl NodeLookup for LoadedInventory<'_> {
    fn list_node_names(&self, class: Option<&str>) -> Result<Vec<&str>> {
        let Some(class) = class else { return Ok(self.loader.nodes.iter_names().collect()) };
        let members = self.file_templates.class_members.get_or_init(|| self.build_class_members());
        match members.as_result()?.get(class) {
            Some(nodes) => Ok(nodes.clone()),
            None => self.require_class(class).map(|()| Vec::new()),
        }
    }

    fn require_node_exists(&self, node: &str) -> Result<()> {
        self.require_node(node)?;
        Ok(())
    }

    fn read_node_section<'n>(
        &'n self,
        arena: &'n Bump,
        node: &str,
        section: NodeSection,
        key: Option<&str>,
    ) -> Result<Option<Value<'n>>> {
        self.resolve_node_section(arena, node, section, key).map_err(wrap_lookup_errors)
    }

    fn read_networks<'n>(&self, arena: &'n Bump) -> Result<Value<'n>> {
        Ok(self.get_service_networks()?.to_value(arena))
    }
}

fn wrap_lookup_errors(errors: Diagnostics) -> Diagnostics {
    errors.into_first_error().wrap_peer_errors(|error| {
        let node = error.node.as_deref().unwrap_or_default();
        Diagnostic { message: format!("a template cannot read node {node}: {}", error.message), ..error }
    })
}
