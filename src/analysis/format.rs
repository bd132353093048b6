//! Formats values and source locations for explain, diff and find.

use bumpalo::Bump;

use crate::diagnostic::Origin;
use crate::engine::syntax::Expr;
use crate::engine::syntax::visit::visit_members;
use crate::secrets::Secrets;
use crate::value::encode::{Encoder, OutputValue};
use crate::value::workspace::Workspace;
use crate::value::{Entry, LocatedValue, Value};

/// Returns `path:line`, or `None` if `origin` is not in a file.
pub fn format_location(workspace: &Workspace, origin: Origin) -> Option<String> {
    workspace.get_source_map().get_position(origin).map(|position| position.to_string())
}

/// Formats `value` as YAML, without the final line break.
pub fn format_block(value: OutputValue) -> String {
    encode_to_string(Encoder::Yaml, value)
}

/// Formats `value` on one line, in a form that shows its type.
pub fn format_inline(value: OutputValue) -> String {
    let yaml = format_block(value);
    let is_scalar = value.into_value().as_entries().is_empty() && value.into_value().as_items().is_empty();
    if is_scalar && !yaml.contains('\n') { yaml } else { encode_to_string(Encoder::CompactJson, value) }
}

fn encode_to_string(encoder: Encoder, value: OutputValue) -> String {
    String::from_utf8_lossy(&encoder.to_bytes(value)).trim_end_matches('\n').to_owned()
}

/// Escapes the control characters in `text`, so that it is one line without terminal escape sequences.
pub fn escape_control_characters(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default())
        } else {
            escaped.push(character)
        }
    }
    escaped
}

/// Returns a dict of the `fields` that are not `None`.
pub fn build_record<'v, const N: usize>(
    arena: &'v Bump,
    fields: [(&'v str, Option<Value<'v>>); N],
) -> Value<'v> {
    Value::new_map(arena, fields.into_iter().filter_map(|(name, value)| Some((name, value?))))
}

/// Converts `expr` to a value in which references are unresolved and secrets are masked.
pub fn mask_expression<'v>(
    arena: &'v Bump,
    secrets: &Secrets,
    expr: Expr<'v>,
    origin: Origin,
    has_secret_ancestor: bool,
) -> Value<'v> {
    match expr {
        Expr::Const(value) => secrets.mask_below(arena, LocatedValue { value, origin }, has_secret_ancestor),
        Expr::Interpolation(text) if has_secret_ancestor || secrets.is_secret_origin(origin) => {
            Value::new_string(arena, &secrets.mask_source_text(text.source))
        }
        Expr::Interpolation(text) => Value::String(text.source),
        Expr::Undecryptable(_) => Value::String(crate::secrets::MASK),
        Expr::List(_) | Expr::Dict(_) => {
            let mut items = Vec::new();
            let mut entries = Vec::new();
            visit_members(expr, |key, _, expr, origin| {
                let has_secret_ancestor =
                    has_secret_ancestor || key.is_some_and(|key| secrets.is_secret_key(key.as_str()));
                let value = mask_expression(arena, secrets, expr, origin, has_secret_ancestor);
                match key {
                    Some(key) => entries.push(Entry { key, value, origin }),
                    None => items.push(value),
                }
            });
            if matches!(expr, Expr::List(_)) {
                Value::new_list(arena, items)
            } else {
                Value::from_entries(arena, entries)
            }
        }
    }
}
