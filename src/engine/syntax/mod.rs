//! The syntax of values: references, queries and key prefixes.
//!
//! Each file is compiled once, from [`Value`] to [`Expr`]. A subtree without references or special
//! keys stays a constant.

mod error;
pub mod index;
mod query;
mod reference;
#[cfg(test)]
mod tests;
pub mod visit;

use bumpalo::Bump;

pub use error::SyntaxError;
pub use query::{LogicalOperator, Operand, Query};
pub use reference::{Interpolation, InterpolationPart, Reference, ReferenceDefault, ReferenceTarget};

use crate::diagnostic::{Code, Diagnostics, Origin, Result};
use crate::encryption::ciphertext::{find_stray_ciphertext, is_vault_value};
use crate::encryption::{DecryptionFailure, EncryptionState, sops};
use crate::engine::settings::SyntaxSettings;
use crate::value::{Key, Value, python};

/// A value as written, which may contain references.
#[derive(Clone, Copy, Debug)]
pub enum Expr<'a> {
    /// Contains no reference, and no key that has a prefix or is not a string.
    Const(Value<'a>),
    Interpolation(&'a Interpolation<'a>),
    List(&'a [ItemExpr<'a>]),
    Dict(&'a [EntryExpr<'a>]),
    /// An encrypted scalar without plaintext. It is an error unless a later layer overrides it.
    Undecryptable(&'a DecryptionFailure<'a>),
}

/// A list item, or a whole section of a file.
#[derive(Clone, Copy, Debug)]
pub struct ItemExpr<'a> {
    pub expr: Expr<'a>,
    pub origin: Origin,
}

/// A dict entry.
#[derive(Clone, Copy, Debug)]
pub struct EntryExpr<'a> {
    /// As written, with its type and prefix.
    pub key: Key<'a>,
    pub expr: Expr<'a>,
    pub origin: Origin,
}

/// How a key merges, as selected by its prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeMode {
    Merge,
    /// `~key`
    Override,
    /// `=key`
    Constant,
}

impl MergeMode {
    /// Returns the merge mode of `key`, and its name without the prefix.
    #[inline]
    pub fn split_prefix<'k>(key: &'k str, syntax: &SyntaxSettings) -> (Self, &'k str) {
        let mut chars = key.chars();
        match chars.next() {
            Some(first) if first == syntax.override_prefix => (Self::Override, chars.as_str()),
            Some(first) if first == syntax.constant_prefix => (Self::Constant, chars.as_str()),
            _ => (Self::Merge, key),
        }
    }
}

/// Splits a key path into segments. A delimiter after a backslash does not split, and both stay in the segment.
pub fn split_path<'p>(path: &'p str, delimiter: &str) -> impl Iterator<Item = &'p str> {
    let offsets = path.match_indices(delimiter).map(|(offset, _)| offset);
    let segment_ends = offsets.filter(|&offset| !path[..offset].ends_with('\\'));
    segment_ends.chain([path.len()]).scan(0, |start, end| {
        let segment = &path[*start..end];
        *start = end + delimiter.len();
        Some(segment)
    })
}

/// Splits `path` into string keys.
pub fn parse_key_path<'a>(arena: &'a Bump, path: &'a str, syntax: &SyntaxSettings) -> &'a [Key<'a>] {
    let keys: smallvec::SmallVec<Key, 8> =
        split_path(path, &syntax.delimiter).map(|segment| Key::new(arena, segment)).collect();
    arena.alloc_slice_copy(&keys)
}

/// Parses the references in the class name `name`. Returns `None` if it has none.
pub fn compile_class_name<'a>(
    arena: &'a Bump,
    syntax: &SyntaxSettings,
    name: &'a str,
    origin: Origin,
) -> Result<Option<&'a Interpolation<'a>>> {
    reference::parse_interpolation(arena, syntax, name, origin).map_err(|error| {
        error.to_diagnostic(Some(&format!("the class name `{name}`")), origin, syntax).into()
    })
}

/// The sections of a file that contain values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Parameters,
    Exports,
}

/// Compiles one section of a file, and reports every malformed string in it.
pub fn compile_value<'a>(
    arena: &'a Bump,
    syntax: &SyntaxSettings,
    section: Section,
    value: Value<'a>,
    origin: Origin,
    encryption: EncryptionState<'a>,
) -> Result<Expr<'a>> {
    let mut compiler = Compiler {
        arena,
        syntax,
        section,
        encryption,
        root: value,
        path: Vec::new(),
        errors: Diagnostics::default(),
    };
    let expr = compiler.compile_expr(value, origin).unwrap_or(Expr::Const(value));
    compiler.errors.into_result()?;
    Ok(expr)
}

struct Compiler<'a, 'm> {
    arena: &'a Bump,
    syntax: &'m SyntaxSettings,
    section: Section,
    encryption: EncryptionState<'a>,
    root: Value<'a>,
    path: Vec<Value<'a>>,
    errors: Diagnostics,
}

impl<'a> Compiler<'a, '_> {
    /// Returns `None` if `value` is constant.
    fn compile_expr(&mut self, value: Value<'a>, origin: Origin) -> Option<Expr<'a>> {
        match value {
            Value::String(text) => self.compile_string(text, origin),
            Value::List(list) => {
                let members = list
                    .items
                    .iter()
                    .zip(0..)
                    .map(|(item, index)| (Value::Int(index), item.value, item.origin));
                let exprs = self.compile_members(members, false)?;
                let items =
                    list.items.iter().zip(exprs).map(|(item, expr)| ItemExpr { expr, origin: item.origin });
                Some(Expr::List(self.arena.alloc_slice_fill_iter(items)))
            }
            Value::Map(_) if is_vault_value(value) => None,
            Value::Map(map) => {
                let is_plain = |key: Key| {
                    key.is_string()
                        && MergeMode::split_prefix(key.as_str(), self.syntax).0 == MergeMode::Merge
                };
                let has_special_key = !map.entries.iter().all(|entry| is_plain(entry.key));
                let members =
                    map.entries.iter().map(|entry| (entry.key.to_value(), entry.value, entry.origin));
                let exprs = self.compile_members(members, has_special_key)?;
                let entries = map.entries.iter().zip(exprs);
                let entries =
                    entries.map(|(entry, expr)| EntryExpr { key: entry.key, expr, origin: entry.origin });
                Some(Expr::Dict(self.arena.alloc_slice_fill_iter(entries)))
            }
            _ => None,
        }
    }

    /// Compiles `(path segment, value, origin)` triples. Returns `None` if every member is
    /// constant and `has_special_key` is false.
    fn compile_members(
        &mut self,
        members: impl Iterator<Item = (Value<'a>, Value<'a>, Origin)>,
        has_special_key: bool,
    ) -> Option<smallvec::SmallVec<Expr<'a>, 16>> {
        let mut is_constant = !has_special_key;
        let mut exprs = smallvec::SmallVec::with_capacity(members.size_hint().0);
        for (segment, value, origin) in members {
            self.path.push(segment);
            let expr = self.compile_expr(value, origin);
            self.path.pop();
            is_constant &= expr.is_none();
            exprs.push(expr.unwrap_or(Expr::Const(value)));
        }
        (!is_constant).then_some(exprs)
    }

    fn compile_string(&mut self, text: &'a str, origin: Origin) -> Option<Expr<'a>> {
        if let Some(failure) = find_stray_ciphertext(text)
            && !self.is_in_sops_document()
        {
            return Some(Expr::Undecryptable(failure));
        }
        match self.encryption {
            EncryptionState::Failed(failure) if origin.is_secret() => Some(Expr::Undecryptable(failure)),
            EncryptionState::Literal if origin.is_secret() => None,
            _ => self.compile_interpolation(text, origin),
        }
    }

    /// Returns whether an enclosing dict is a whole SOPS document, such as a manifest that Flux decrypts.
    fn is_in_sops_document(&self) -> bool {
        let ancestors = self.path.iter().scan(self.root, |value, segment| {
            *value = value.get_child(&python::format_value(*segment))?.value;
            Some(*value)
        });
        ancestors
            .filter_map(|value| value.get_member(sops::SECTION))
            .any(|section| section.get_member("mac").is_some())
    }

    fn compile_interpolation(&mut self, text: &'a str, origin: Origin) -> Option<Expr<'a>> {
        let error = match reference::parse_interpolation(self.arena, self.syntax, text, origin) {
            Ok(Some(parsed)) if self.section == Section::Exports && parsed.has_query() => {
                SyntaxError::with_code(Code::QueryExpression, "an export cannot contain a query")
            }
            Ok(parsed) => return parsed.map(Expr::Interpolation),
            Err(error) => error,
        };
        if self.syntax.defers_errors {
            let SyntaxError { code, cause, substring } = error;
            let error =
                &*self.arena.alloc(SyntaxError { code, cause: &*self.arena.alloc_str(&cause), substring });
            let parts = self.arena.alloc([InterpolationPart::Text(text)]);
            return Some(Expr::Interpolation(self.arena.alloc(Interpolation {
                parts,
                source: text,
                error: Some(error),
            })));
        }
        let path: Vec<_> = self.path.iter().map(|segment| python::format_value(*segment)).collect();
        let subject = format!("`{}`", path.join(&self.syntax.delimiter));
        self.errors.push(error.to_diagnostic(Some(&subject), origin, self.syntax));
        None
    }
}
