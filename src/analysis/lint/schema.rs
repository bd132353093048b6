//! JSON Schemas that a class or node attaches to its parameters.
//!
//! A `$ref` can refer only to files inside the inventory's directory.

use std::error::Error;
use std::path::Component;

use boon::{CompileError, Compiler, ErrorKind, InstanceToken, SchemaIndex, ValidationError};
use bumpalo::Bump;
use foldhash::HashMap;
use serde_json::{Value as Json, json};
use url::Url;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::encryption::contains_placeholder;
use crate::engine::loader::{Entity, EntityId};
use crate::engine::merge::{Shape, SlotId, Term};
use crate::engine::resolve::Resolver;
use crate::engine::syntax::{self, Expr, InterpolationPart, Reference, ReferenceTarget};
use crate::inventory::{LoadedInventory, RenderedNode};
use crate::value::encode::Encoder;
use crate::value::{Field, Key, Value, yaml};

pub const SECTION: &str = "schemas";
/// The key path that denotes all parameters.
const ROOT_PATH: &str = ".";

/// A compiled schema and the key path that it validates.
struct SchemaBinding<'a> {
    path: Vec<&'a str>,
    schema: SchemaIndex,
    origin: Origin,
}

/// The compiled schemas of all node and class files.
#[derive(Default)]
pub struct Schemas<'a> {
    compiled: boon::Schemas,
    bindings_by_entity: HashMap<EntityId, Vec<SchemaBinding<'a>>>,
}

/// The last value that each schema accepted. Consecutive nodes usually have equal values.
#[derive(Default)]
pub struct ValidationCache(HashMap<SchemaIndex, Vec<u8>>);

/// Makes the compiler report each file that it needs, so that the workspace can read it.
struct FailingUrlLoader;

impl boon::UrlLoader for FailingUrlLoader {
    fn load(&self, _url: &str) -> Result<Json, Box<dyn Error>> {
        Err("not loaded".into())
    }
}

impl<'a> Schemas<'a> {
    /// Compiles the schemas of `files`. Invalid schemas are reported in `errors` and skipped.
    pub fn compile_schemas(
        inventory: &LoadedInventory<'a>,
        files: &[&'a Entity<'a>],
        errors: &mut Diagnostics,
    ) -> Self {
        let mut schemas = Self::default();
        let mut compiler = Compiler::new();
        compiler.use_loader(Box::new(FailingUrlLoader));
        compiler.enable_format_assertions();
        let mut schema_number = 0;
        for entity in files {
            let Some(section) = entity.document.get_child(SECTION) else { continue };
            let section = Field::new(SECTION, section.value, section.origin);
            let Some(section) = errors.collect_errors(section.read_dict()) else { continue };
            for (key_path, field) in section.iter() {
                schema_number += 1;
                let result = schemas.compile_schema(inventory, &mut compiler, schema_number, &field);
                let Some(schema) = errors.collect_errors(result) else { continue };
                let path = match key_path {
                    ROOT_PATH => Vec::new(),
                    _ => syntax::split_path(key_path, &inventory.settings.syntax.delimiter).collect(),
                };
                let binding = SchemaBinding { path, schema, origin: field.origin };
                schemas.bindings_by_entity.entry(entity.id).or_default().push(binding);
            }
        }
        schemas
    }

    /// `schema_number` makes the URL of the schema unique.
    fn compile_schema(
        &mut self,
        inventory: &LoadedInventory,
        compiler: &mut Compiler,
        schema_number: usize,
        field: &Field,
    ) -> Result<SchemaIndex> {
        let directory =
            Url::from_directory_path(&inventory.settings.base).expect("the base directory is absolute");
        let create_compile_error = |cause: CompileError| {
            let cause = format!("{cause:#}")
                .replace(&format!("{directory}?{schema_number}"), "")
                .replace(directory.as_str(), "");
            field.create_error(Code::BadSchema, "is not a valid JSON Schema").with_help(cause)
        };
        let schema = match field.value {
            Value::String(file) => {
                json!({"$ref": directory.join(file).map_or(file.to_owned(), String::from)})
            }
            Value::Map(_) | Value::Bool(_) => to_json(field)?,
            _ => return Err(field.create_type_error("a schema or the path of one").into()),
        };
        let schema_url = format!("{directory}?{schema_number}");
        compiler.add_resource(&schema_url, schema).map_err(create_compile_error)?;
        let mut loaded_urls = Vec::new();
        loop {
            match compiler.compile(&schema_url, &mut self.compiled) {
                Err(CompileError::LoadUrlError { url, .. }) if !loaded_urls.contains(&url) => {
                    compiler
                        .add_resource(&url, read_schema_file(inventory, &url, field)?)
                        .map_err(create_compile_error)?;
                    loaded_urls.push(url);
                }
                compiled => return Ok(compiled.map_err(create_compile_error)?),
            }
        }
    }

    /// Returns an error for each schema violation in `node`.
    pub fn validate_node<'n>(
        &self,
        inventory: &'n LoadedInventory<'a>,
        arena: &'n Bump,
        node: &RenderedNode<'a, 'n>,
        cache: &mut ValidationCache,
    ) -> Diagnostics {
        let mut errors = Diagnostics::default();
        if self.bindings_by_entity.is_empty() {
            return errors;
        }
        let bindings =
            node.lineage.iter_entities().filter_map(|entity| self.bindings_by_entity.get(&entity.id));
        for binding in bindings.flatten() {
            for violation in self.find_violations(binding, node.parameters, cache) {
                errors.push(create_violation_error(inventory, arena, node, binding, &violation));
            }
        }
        errors
    }

    fn find_violations(
        &self,
        binding: &SchemaBinding,
        parameters: Value,
        cache: &mut ValidationCache,
    ) -> Vec<Violation> {
        let create_violation =
            |description: &str| Violation { path: Vec::new(), description: description.to_owned() };
        let value = binding.path.iter().try_fold(parameters, |value, key| Some(value.get_child(key)?.value));
        let Some(value) = value else { return vec![create_violation("is not set, but has a schema")] };
        let bytes = Encoder::CompactJson.to_bytes(value.reveal_secrets());
        if cache.0.get(&binding.schema) == Some(&bytes) {
            return Vec::new();
        }
        let Ok(json) = serde_json::from_slice(&bytes) else {
            return vec![create_violation(JSON_CONVERSION_ERROR)];
        };
        let mut violations = Vec::new();
        match self.compiled.validate(&json, binding.schema) {
            Ok(()) => {
                cache.0.insert(binding.schema, bytes);
            }
            Err(error) => collect_violations(&error, &mut violations),
        }
        // The type and content of an opaque value are unknown.
        violations.retain(|violation| {
            let invalid =
                violation.path.iter().try_fold(value, |value, key| Some(value.get_child(key)?.value));
            !invalid.is_some_and(|invalid| invalid.as_str().is_some() && contains_placeholder(invalid))
        });
        violations
    }
}

/// The primary label is the line that defines the value. Further labels are the references to it.
fn create_violation_error<'a, 'n>(
    inventory: &'n LoadedInventory<'a>,
    arena: &'n Bump,
    node: &RenderedNode<'a, 'n>,
    binding: &SchemaBinding,
    violation: &Violation,
) -> Diagnostic {
    let path: Vec<&str> =
        binding.path.iter().copied().chain(violation.path.iter().map(String::as_str)).collect();
    let name = if path.is_empty() {
        "parameters".to_owned()
    } else {
        path.join(&inventory.settings.syntax.delimiter)
    };
    let keys: Vec<Key> = path.iter().map(|segment| Key::new(arena, arena.alloc_str(segment))).collect();
    let origins =
        inventory.inspect_node(arena, node.id, &node.lineage, |resolver| trace_origins(resolver, &keys));
    let mut error = Diagnostic::new_error(Code::Schema, format!("`{name}` {}", violation.description));
    for (index, origin) in origins.unwrap_or_default().into_iter().rev().enumerate() {
        error = error.with_label(origin, if index == 0 { "" } else { "used here" });
    }
    error.with_label(binding.origin, "the schema")
}

const JSON_CONVERSION_ERROR: &str =
    "cannot be converted to JSON: it contains `.inf` or `.nan`, or is nested too deeply";

fn to_json(field: &Field) -> Result<Json> {
    serde_json::from_slice(&Encoder::CompactJson.to_bytes(field.value.reveal_secrets()))
        .map_err(|_| field.create_error(Code::BadSchema, JSON_CONVERSION_ERROR).into())
}

fn read_schema_file(inventory: &LoadedInventory, url: &str, field: &Field) -> Result<Json> {
    let path =
        Url::parse(url).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    let is_inside_inventory = |path: &std::path::PathBuf| {
        path.strip_prefix(&inventory.settings.base).is_ok_and(|relative_path| {
            relative_path.components().all(|component| component != Component::ParentDir)
        })
    };
    let path = path.filter(is_inside_inventory).ok_or_else(|| {
        field.create_error(Code::BadSchema, "refers to a schema outside the inventory").with_help(format!(
            "nothing is fetched: copy {url} into the inventory, and refer to it by its path"
        ))
    })?;
    let Some(file) = inventory.workspace.read_optional_file(&path)? else {
        let display_path = inventory.workspace.shorten_path(&path).display();
        return Err(field
            .create_error(Code::BadSchema, format_args!("refers to {display_path}, which does not exist"))
            .into());
    };
    if path.extension().is_none_or(|extension| extension != "json") {
        return to_json(&yaml::load_document(inventory.workspace.get_arena(), &file)?);
    }
    serde_json::from_str(&file.text).map_err(|cause| {
        Diagnostic::new_error(Code::BadSchema, format!("invalid JSON: {cause}"))
            .with_origin(file.get_line_origin(cause.line()))
            .into()
    })
}

/// Returns the origin of `path`, followed by the origin of each value that it is an alias of.
fn trace_origins<'n>(resolver: &mut Resolver<'_, 'n>, path: &[Key<'n>]) -> Vec<Origin> {
    let mut origins = Vec::new();
    let mut path = path;
    while let Ok(Some(slot)) = resolver.find_slot(SlotId::PARAMETERS, path) {
        let shape = resolver.resolve_shape(slot);
        let origin = resolver.get_tree()[slot].origin;
        if origins.contains(&origin) {
            break;
        }
        origins.push(origin);
        let layers = resolver.get_tree().get_layers(slot);
        let term = layers.iter().rfind(|layer| layer.origin == origin).map(|layer| layer.term);
        let (Ok(Shape::Leaf | Shape::Alias(_)), Some(Term::Expr(Expr::Interpolation(text)))) = (shape, term)
        else {
            break;
        };
        let [InterpolationPart::Reference(Reference { target: ReferenceTarget::Path(source), .. })] =
            text.parts
        else {
            break;
        };
        path = source;
    }
    origins
}

/// One failed constraint of a schema.
struct Violation {
    /// Relative to the validated value.
    path: Vec<String>,
    /// Omits the value, which may be secret.
    description: String,
}

/// Flattens the tree of causes in `error` into `violations`.
fn collect_violations(error: &ValidationError, violations: &mut Vec<Violation>) {
    let format_token = |token: &InstanceToken| match token {
        InstanceToken::Prop(name) => name.to_string(),
        InstanceToken::Item(index) => index.to_string(),
    };
    let path: Vec<String> = error.instance_location.tokens.iter().map(format_token).collect();
    let description = match &error.kind {
        ErrorKind::Group | ErrorKind::Schema { .. } | ErrorKind::Reference { .. } | ErrorKind::AllOf
            if !error.causes.is_empty() =>
        {
            for cause in &error.causes {
                collect_violations(cause, violations);
            }
            return;
        }
        ErrorKind::AdditionalProperties { got: names } => {
            for name in names {
                let path = [&path[..], &[name.to_string()]].concat();
                violations.push(Violation {
                    path,
                    description: "is a key that the schema does not allow".to_owned(),
                });
            }
            return;
        }
        ErrorKind::FalseSchema => "is not allowed by the schema".to_owned(),
        ErrorKind::Required { want: expected } => format!("lacks `{}`", expected.join("`, `")),
        ErrorKind::Type { got: actual, want: expected } => {
            let expected: Vec<_> = expected.iter().map(|kind| kind.to_string()).collect();
            format!("must be of type {}, not {actual}", expected.join(" or "))
        }
        ErrorKind::Enum { want: expected } => format!("must be one of {}", json!(expected)),
        ErrorKind::Const { want: expected } => format!("must be {expected}"),
        ErrorKind::Format { want: expected, .. } => format!("must have the format `{expected}`"),
        ErrorKind::Pattern { want: expected, .. } => format!("must match `{expected}`"),
        ErrorKind::MinLength { want: expected, .. } => format!("must have at least {expected} characters"),
        ErrorKind::MaxLength { want: expected, .. } => format!("must have at most {expected} characters"),
        ErrorKind::Minimum { want: expected, .. } => format!("must be at least {expected}"),
        ErrorKind::Maximum { want: expected, .. } => format!("must be at most {expected}"),
        ErrorKind::ExclusiveMinimum { want: expected, .. } => format!("must be above {expected}"),
        ErrorKind::ExclusiveMaximum { want: expected, .. } => format!("must be below {expected}"),
        ErrorKind::MultipleOf { want: expected, .. } => format!("must be a multiple of {expected}"),
        ErrorKind::AnyOf | ErrorKind::OneOf(None) => "fits none of the schema's alternatives".to_owned(),
        other => format!("does not fit the schema: {other}"),
    };
    violations.push(Violation { path, description });
}
