//! One node or class file, validated and compiled.

use bumpalo::Bump;

use super::EntityId;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::encryption::EncryptionState;
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::{self, Expr, Interpolation, ItemExpr, Section};
use crate::value::{DictField, Field, Key, Value};

/// The compiled content of a node or class.
#[derive(Debug)]
pub struct Entity<'a> {
    pub id: EntityId,
    pub name: Key<'a>,
    pub includes: &'a [Include<'a>],
    /// As written: `~x` removes `x`.
    pub applications: &'a [&'a str],
    pub parameters: Option<ItemExpr<'a>>,
    pub exports: Option<ItemExpr<'a>>,
    /// Ignored in a class.
    pub environment: Option<Value<'a>>,
    /// The uncompiled document.
    pub document: Value<'a>,
    /// Whether this is a SOPS file. The origin of each of its encrypted values is secret.
    pub is_encrypted: bool,
    pub origin: Origin,
}

/// One item of `classes`.
#[derive(Clone, Copy, Debug)]
pub struct Include<'a> {
    /// Absolute, but with its references unexpanded.
    pub name: Key<'a>,
    pub references: Option<&'a Interpolation<'a>>,
    /// For a relative name in an `init.yml`: the name resolved against the directory that contains the file.
    pub inside: Option<&'a Include<'a>>,
    pub origin: Origin,
}

impl<'a> Entity<'a> {
    /// Compiles `document`. `is_init` is true for an `init.yml`, which has the name of its directory.
    pub fn new(
        arena: &'a Bump,
        syntax: &SyntaxSettings,
        name: Key<'a>,
        is_init: bool,
        document: &Field<'a>,
        encryption: EncryptionState<'a>,
    ) -> Result<Self> {
        let sections = document.read_dict()?;
        let mut errors = Diagnostics::default();
        let includes = read_list(arena, &sections, "classes", &mut errors, |field| {
            let create_include = |base_name: &str| {
                Include::new(
                    arena,
                    syntax,
                    resolve_class_name(arena, base_name, field.read_string()?),
                    field.origin,
                )
            };
            let inside = if is_init && field.read_string()?.starts_with('.') {
                Some(&*arena.alloc(create_include(&format!("{}.init", name.as_str()))?))
            } else {
                None
            };
            Ok(Include { inside, ..create_include(name.as_str())? })
        });
        let applications = read_list(arena, &sections, "applications", &mut errors, Field::read_string);
        let mut compile_section = |section_name, section| {
            let compiled = sections.read_optional(section_name, |field| {
                field.read_dict()?;
                let expr: Expr =
                    syntax::compile_value(arena, syntax, section, field.value, field.origin, encryption)?;
                Ok(ItemExpr { expr, origin: field.origin })
            });
            errors.collect_errors(compiled).flatten()
        };
        let parameters = compile_section("parameters", Section::Parameters);
        let exports = compile_section("exports", Section::Exports);
        let environment = sections.get_field("environment").map(|field| field.value);
        errors.into_result()?;
        Ok(Self {
            id: EntityId::allocate_id(),
            name,
            includes,
            applications,
            parameters,
            exports,
            environment,
            document: document.value,
            is_encrypted: !matches!(encryption, EncryptionState::Plain),
            origin: document.origin,
        })
    }
}

impl<'a> Include<'a> {
    pub fn new(arena: &'a Bump, syntax: &SyntaxSettings, name: &'a str, origin: Origin) -> Result<Self> {
        if name.is_empty() || name.contains([' ', '/']) {
            let error = Diagnostic::new_error(Code::InvalidClassName, format!("invalid class name `{name}`"));
            return Err(error
                .with_origin(origin)
                .with_help("a class name has dots between its directories, and no spaces")
                .into());
        }
        let references = syntax::compile_class_name(arena, syntax, name, origin)?;
        Ok(Self { name: Key::new(arena, name), references, inside: None, origin })
    }
}

fn read_list<'a, T: Copy>(
    arena: &'a Bump,
    sections: &DictField<'a>,
    section_name: &str,
    errors: &mut Diagnostics,
    read_item: impl Fn(&Field<'a>) -> Result<T>,
) -> &'a [T] {
    let fields = errors
        .collect_errors(sections.read_optional(section_name, Field::read_list))
        .flatten()
        .unwrap_or_default();
    let items: Vec<T> = fields.iter().filter_map(|field| errors.collect_errors(read_item(field))).collect();
    arena.alloc_slice_copy(&items)
}

/// Makes `name` absolute. Each leading dot removes one component from the end of `base_name`.
pub fn resolve_class_name<'a>(arena: &'a Bump, base_name: &str, name: &'a str) -> &'a str {
    let relative_name = name.trim_start_matches('.');
    let dot_count = name.len() - relative_name.len();
    match base_name.rsplitn(dot_count + 1, '.').nth(dot_count) {
        Some(parent) if dot_count > 0 && !parent.is_empty() => {
            arena.alloc_str(&format!("{parent}.{relative_name}"))
        }
        _ => relative_name,
    }
}
