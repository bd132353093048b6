//! Resolves variables lexically, as Jinja2 does. The engine looks them up in its call stack.
//!
//! | Written | Becomes | So that |
//! |---|---|---|
//! | `x`, assigned in no enclosing scope | `__context.x` | it never finds a local of the includer |
//! | `x`, assigned in nested scope 3 | `__3_x` | it never overwrites an outer `x` |
//! | `include`, `import`, `from` | an `include` with a new `__context` | the context is copied, or hidden |
//! | `with` | `if true` and `set` | `break` leaves no engine frame behind |
//! | `macro m(a=1)` | `macro m(a)` and a conditional `set` | defaults are evaluated from left to right |
//!
//! Each scope starts with a prologue that initializes its locals. Line numbers do not change.

mod resolver;
mod statements;
mod symbols;
#[cfg(test)]
mod tests;

use minijinja::machinery::ast::Stmt;
use minijinja::{Error, machinery};

use super::source_edits::{apply_edits, tokenize_source};
use resolver::{NEXT_TAG, Resolver, ScopeKind};
use symbols::Symbols;

pub fn resolve_variables(template_name: &str, source: &str) -> Result<String, Error> {
    let Stmt::Template(template) = machinery::parse(source, template_name, Default::default())? else {
        return Ok(source.to_owned());
    };
    let mut resolver = Resolver {
        source,
        tokens: tokenize_source(source),
        scopes: Vec::new(),
        scope_count: 0,
        edits: Vec::new(),
    };
    let prologue = resolver.enter_scope(ScopeKind::Template, Symbols::default(), &template.children);
    resolver.insert_text(0, format!("{{% if true{prologue}{NEXT_TAG}endif %}}"));
    resolver.rewrite_statements(&template.children)?;
    Ok(apply_edits(source, 0..source.len(), resolver.edits))
}

/// Restores the template's own variable names in an error's `detail`.
pub fn restore_variable_names(detail: &str) -> String {
    let mut detail = detail.to_owned();
    for prefix in ["__context.__initial.", "__context.__unassigned."] {
        if detail.contains(prefix) {
            // The location is that of the prologue, where the template has no such variable.
            detail.truncate(detail.rfind(" (from ").unwrap_or(detail.len()));
            detail = detail.replace(prefix, "");
        }
    }
    let detail = detail.replace("__context.", "").replace("__module.", "");
    let mut parts = detail.split("__");
    let mut restored = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('_').filter(|(scope_id, _)| scope_id.parse::<usize>().is_ok()) {
            Some((_, name)) => restored.push_str(name),
            None => restored.extend(["__", part]),
        }
    }
    restored
}
