//! A node's automatic parameters, and the order of all its layers in the merge tree.

use bumpalo::Bump;

use super::{LoadedInventory, RenderRequest};
use crate::diagnostic::Origin;
use crate::encryption::EncryptionState;
use crate::engine::classes::{ClassNameExpander, ClassNameScope};
use crate::engine::loader::Entity;
use crate::engine::merge::{Layer, MergeTree, SlotId, Term};
use crate::engine::resolve::{ResolveContext, Resolver};
use crate::engine::settings::{Dialect, Settings};
use crate::engine::syntax::{self, Expr, Interpolation, Section};
use crate::value::{Entry, Key, Value, reserved_keys};

/// Parameters that no file defines, such as `_reclass_` and `_net`.
///
/// They merge after mapped classes and before all others.
#[derive(Default)]
pub struct AutomaticParameters<'a> {
    pub keys: Vec<Key<'a>>,
    pub layers: Vec<Layer<'a>>,
}

impl<'a> AutomaticParameters<'a> {
    /// Creates the parameters that do not depend on the node's classes. Class names can refer to them.
    pub fn new(
        arena: &'a Bump,
        settings: &'a Settings,
        request: &RenderRequest<'a>,
        node: &Entity<'a>,
        environment: Value<'a>,
    ) -> Self {
        let mut automatic = Self::default();
        automatic.add_entries(request.earlier_pillar.as_entries());
        if settings.automatic_parameters {
            let value = Value::new_map(
                arena,
                [
                    ("name", build_name_dict(arena, settings.dialect, node.name.as_str())),
                    ("environment", environment),
                ],
            );
            // reclass resolves a reference in the environment's name here, and nowhere else.
            let expr = syntax::compile_value(
                arena,
                &settings.syntax,
                Section::Parameters,
                value,
                node.origin,
                EncryptionState::Plain,
            );
            automatic.keys.push(Key::new(arena, reserved_keys::RECLASS));
            automatic
                .layers
                .push(Layer::new(Term::Expr(expr.unwrap_or(Expr::Const(value))), Origin::BUILT_IN));
        }
        if let (Some(name), Dialect::Reclass) = (&settings.scalar_parameters, settings.dialect) {
            let key = Key::new(arena, name);
            automatic.keys.push(key);
            automatic.layers.push(create_node_parameter_layer(node, key));
        }
        automatic
    }

    pub fn add_entries(&mut self, entries: &[Entry<'a>]) {
        self.keys.extend(entries.iter().map(|entry| entry.key));
        self.layers.extend(entries.iter().map(|entry| Layer::new(Term::Data(entry.value), entry.origin)));
    }
}

/// Returns `_reclass_:name`.
fn build_name_dict<'a>(arena: &'a Bump, dialect: Dialect, name: &'a str) -> Value<'a> {
    let full = ("full", Value::String(name));
    match dialect {
        Dialect::Reclass => {
            Value::new_map(arena, [full, ("short", Value::String(name.split('.').next().unwrap_or(name)))])
        }
        Dialect::Kapitan => {
            let short = Value::String(name.rsplit('.').next().unwrap_or(name));
            let path = Value::new_string(arena, &name.replace('.', "/"));
            Value::new_map(
                arena,
                [
                    full,
                    ("short", short),
                    ("path", path),
                    ("parts", Value::new_string_list(arena, name.split('.'))),
                ],
            )
        }
    }
}

/// Returns the parameter `key` of the node's file as a layer, or an empty dict if it is absent.
fn create_node_parameter_layer<'a>(node: &Entity<'a>, key: Key<'a>) -> Layer<'a> {
    let parameter = match node.parameters.map(|section| section.expr) {
        Some(Expr::Dict(entries)) => {
            entries.iter().find(|entry| entry.key == key).map(|entry| (entry.expr, entry.origin))
        }
        Some(Expr::Const(Value::Map(map))) => {
            map.find_entry(key.as_str()).map(|entry| (Expr::Const(entry.value), entry.origin))
        }
        _ => None,
    };
    let (expr, origin) = parameter.unwrap_or((Expr::Const(Value::EMPTY_MAP), Origin::BUILT_IN));
    Layer::new(Term::Expr(expr), origin)
}

/// Returns the `parameters` and `exports` of `entity` as layers, each with its root slot.
pub fn iter_section_layers<'a>(entity: &Entity<'a>) -> impl Iterator<Item = (SlotId, Layer<'a>)> + use<'a> {
    let sections = [(SlotId::PARAMETERS, entity.parameters), (SlotId::EXPORTS, entity.exports)];
    sections.into_iter().filter_map(|(root, section)| Some((root, section?.into())))
}

/// Stacks `entities`, with the automatic parameters `keys` after the first `mapped_class_count` of them.
pub fn build_merge_tree<'a>(
    arena: &'a Bump,
    entities: &[&Entity<'a>],
    mapped_class_count: usize,
    keys: &[Key<'a>],
) -> MergeTree<'a> {
    let push_entities = |tree: &mut MergeTree<'a>, entities: &[&Entity<'a>]| {
        for (root, layer) in entities.iter().flat_map(|entity| iter_section_layers(entity)) {
            tree.push_layer(arena, root, layer);
        }
    };
    let (mapped_classes, other_entities) = entities.split_at(mapped_class_count);
    let automatic_layer = Layer::new(Term::Automatic(arena.alloc_slice_copy(keys)), Origin::BUILT_IN);
    let mut tree = MergeTree::new(arena);
    push_entities(&mut tree, mapped_classes);
    tree.push_layer(arena, SlotId::PARAMETERS, automatic_layer);
    push_entities(&mut tree, other_entities);
    tree
}

/// Resolves the references in the class names of one node.
pub struct NameExpander<'f, 'a> {
    pub inventory: &'f LoadedInventory<'a>,
    pub request: RenderRequest<'a>,
    pub entity: &'a Entity<'a>,
    pub environment: Value<'a>,
}

impl<'a> ClassNameExpander<'a> for NameExpander<'_, 'a> {
    fn expand_class_name(
        &self,
        name: &'a Interpolation<'a>,
        scope: ClassNameScope<'_, 'a>,
    ) -> Option<String> {
        let arena = &Bump::new();
        let settings = self.inventory.settings;
        let automatic = match scope.automatic_after {
            Some(_) => {
                AutomaticParameters::new(arena, settings, &self.request, self.entity, self.environment)
            }
            None => AutomaticParameters::default(),
        };
        let tree =
            build_merge_tree(arena, scope.classes, scope.automatic_after.unwrap_or(0), &automatic.keys);
        let context = ResolveContext::ClassName { use_defaults: scope.use_defaults };
        Resolver::new(arena, settings, context, tree, &automatic.layers)
            .resolve_class_name(name)
            .map(str::to_owned)
    }
}
