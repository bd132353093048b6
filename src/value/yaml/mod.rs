//! Loads YAML 1.1 with the semantics of PyYAML, and records the origin of each value.

pub mod label_ranges;
pub mod leaves;
pub mod lint;
mod loader;
mod scalar;
pub mod source_scalar;
pub mod spans;
#[cfg(test)]
mod tests;

use std::path::Path;

use bumpalo::Bump;

use crate::diagnostic::{Origin, Result, SourceFile};
use crate::value::workspace::Workspace;
use crate::value::{Field, Value};

/// Reads the single document of the file at `path`. An empty file is null.
pub fn read_document<'a>(workspace: &'a Workspace, path: &Path) -> Result<Field<'a>> {
    load_document(workspace.get_arena(), &*workspace.read_file(path)?)
}

/// Like [`read_document`], for a `file` that is already in memory.
pub fn load_document<'a>(arena: &'a Bump, file: &SourceFile) -> Result<Field<'a>> {
    let start = Origin::new(file.id, 0);
    let document = loader::load_root(arena, &file.text, loader::OriginMode::File(start))?;
    Ok(Field::new("", document.value, document.origin))
}

/// Like [`load_document`], for a saved inventory.
pub fn load_dump<'a>(arena: &'a Bump, file: &SourceFile) -> Result<Field<'a>> {
    let document = loader::load_root(arena, &file.text, loader::OriginMode::Dump(Origin::new(file.id, 0)))?;
    Ok(Field::new("", document.value, document.origin))
}

/// Loads YAML that is embedded in another value. Every value in `text` gets `origin`.
pub fn load_fragment<'a>(arena: &'a Bump, text: &str, origin: Origin) -> Result<Value<'a>> {
    Ok(loader::load_root(arena, text, loader::OriginMode::Fixed(origin))?.value)
}
