//! The stack of lexical scopes, which maps each variable to its rewritten name.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use minijinja::machinery::ast::{Expr, Stmt};
use minijinja::machinery::{Span, Token};

use super::symbols::{Symbols, visit_variables};
use crate::template::rewrite::source_edits::{Edit, get_range};

/// Closes the current tag and opens the next. Text inserted with it inside an existing tag keeps
/// that tag's whitespace control.
pub const NEXT_TAG: &str = " %}{% ";

#[derive(Clone, Copy, PartialEq)]
pub enum ScopeKind {
    Template,
    /// A `block`, which sees no local of the scopes around it.
    Block,
    Macro,
    Loop,
    /// `with`, and the condition and the `else` of a loop.
    Inline,
    /// A `set` or `filter` block, whose end tag the engine must reach.
    Capture,
    /// Like `Capture`, but its output is not buffered.
    AutoEscape,
}

pub struct Scope<'s> {
    id: usize,
    pub kind: ScopeKind,
    symbols: Symbols<'s>,
    /// For a macro: the locals of enclosing scopes that it reads, by their rewritten names.
    pub captured_names: BTreeSet<String>,
}

impl Scope<'_> {
    pub fn get_local_name(&self, name: &str) -> Option<String> {
        let symbol = self.symbols.0.get(name).filter(|symbol| symbol.is_local)?;
        let is_bound_by_engine = symbol.is_parameter && (self.kind == ScopeKind::Macro || name == "loop");
        if self.kind == ScopeKind::Template || is_bound_by_engine {
            return Some(name.to_owned());
        }
        Some(format!("__{}_{name}", self.id))
    }
}

pub struct Resolver<'s> {
    pub source: &'s str,
    pub tokens: Vec<(Token<'s>, Span)>,
    pub scopes: Vec<Scope<'s>>,
    pub scope_count: usize,
    pub edits: Vec<Edit>,
}

impl<'s> Resolver<'s> {
    pub fn insert_text(&mut self, offset: usize, text: impl Into<Cow<'static, str>>) {
        self.edits.push((offset..offset, text.into()));
    }

    /// The index of the first token that starts at or after `offset`.
    pub fn find_token_index(&self, offset: usize) -> usize {
        self.tokens.partition_point(|(_, span)| get_range(*span).start < offset)
    }

    pub fn get_token_range(&self, index: usize) -> Range<usize> {
        get_range(self.tokens[index].1)
    }

    /// The index of the last token in the tag that contains the token `index`.
    pub fn find_last_in_tag(&self, index: usize) -> usize {
        let rest = self.tokens[index + 1..].iter();
        index + rest.take_while(|(token, _)| !matches!(token, Token::BlockEnd)).count()
    }

    /// The index of the last token of the expression that follows the `=` at `assign_index`.
    pub fn find_last_in_value(&self, assign_index: usize) -> usize {
        let mut depth = 0;
        let rest = self.tokens[assign_index + 1..].iter();
        let value_tokens = rest.take_while(|(token, _)| {
            match token {
                Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += 1,
                Token::Comma | Token::ParenClose | Token::BlockEnd if depth == 0 => return false,
                Token::ParenClose | Token::BracketClose | Token::BraceClose => depth -= 1,
                _ => {}
            }
            true
        });
        assign_index + value_tokens.count()
    }

    /// Appends `text` to the tag that contains the token `index`.
    pub fn append_to_tag(&mut self, index: usize, text: String) {
        self.insert_text(self.get_token_range(self.find_last_in_tag(index)).end, text);
    }

    /// The scopes whose locals are visible: those from the innermost `block` on.
    pub fn get_visible_scopes(&mut self) -> &mut [Scope<'s>] {
        let first_index = self.scopes.iter().rposition(|scope| scope.kind == ScopeKind::Block);
        &mut self.scopes[first_index.unwrap_or(0)..]
    }

    /// The expression that reads `name` in the current scope.
    pub fn resolve_name(&mut self, name: &str) -> String {
        let scopes = self.get_visible_scopes();
        let mut candidates = scopes.iter().enumerate().rev();
        match candidates.find_map(|(index, scope)| Some((index, scope.get_local_name(name)?))) {
            Some((index, local_name)) => {
                for scope in scopes[index + 1..].iter_mut().filter(|scope| scope.kind == ScopeKind::Macro) {
                    scope.captured_names.insert(local_name.clone());
                }
                local_name
            }
            None if matches!(name, "self" | "super") => name.to_owned(),
            None => format!("__context.{name}"),
        }
    }

    pub fn rewrite_expression(&mut self, expression: &Expr<'s>) {
        visit_variables(expression, &mut |variable| {
            let resolved = self.resolve_name(variable.id);
            self.edits.push((get_range(variable.span()), resolved.into()));
        });
    }

    /// Opens the scope of `body`, whose parameters are in `symbols`, and returns its prologue.
    pub fn enter_scope(&mut self, kind: ScopeKind, mut symbols: Symbols<'s>, body: &[Stmt<'s>]) -> String {
        symbols.record_statements(body, false);
        self.scope_count += 1;
        let id = self.scope_count;
        self.scopes.push(Scope { id, kind, symbols: Symbols::default(), captured_names: BTreeSet::new() });
        let mut initial_values = Vec::new();
        for (name, symbol) in symbols.0.iter().filter(|(_, symbol)| symbol.is_local && !symbol.is_parameter) {
            let is_declared =
                self.get_visible_scopes().iter().any(|scope| scope.symbols.0.contains_key(name));
            let value = if symbol.is_assigned_first && !is_declared {
                format!("__context.__unassigned.{name}")
            } else {
                self.resolve_name(name).replace("__context.", "__context.__initial.")
            };
            initial_values.push((*name, value));
        }
        let index = self.scopes.len() - 1;
        self.scopes[index].symbols = symbols;
        let format_initializer =
            |(name, value)| format!("{NEXT_TAG}set {} = {value}", self.resolve_name(name));
        initial_values.into_iter().map(format_initializer).collect()
    }

    /// Records an assignment to `names`. At the top level, returns the tag that copies them to the
    /// context, where blocks, parent templates and importers read them.
    pub fn publish_names(&mut self, names: &[&'s str], is_exported: bool) -> String {
        let index = self.scopes.len() - 1;
        for name in names {
            self.scopes[index].symbols.0[name].has_value = true;
        }
        if index > 0 || names.is_empty() {
            return String::new();
        }
        let bindings = self.format_bindings(names.iter().copied());
        format!("{NEXT_TAG}set __result = __context|__publish({bindings}, {is_exported})")
    }

    pub fn format_bindings(&mut self, names: impl IntoIterator<Item = &'s str>) -> String {
        let entries = names.into_iter().map(|name| format!("'{name}': {}, ", self.resolve_name(name)));
        format!("{{{}}}", entries.collect::<String>())
    }

    /// The expression for a context that also holds the visible locals.
    pub fn format_derived_context(&mut self) -> String {
        let mut assigned_names = BTreeSet::new();
        let mut later_names = BTreeSet::new();
        // The context already holds the top-level variables.
        for scope in self.get_visible_scopes().iter().filter(|scope| scope.kind != ScopeKind::Template) {
            for (name, symbol) in scope.symbols.0.iter().filter(|(_, symbol)| symbol.is_local) {
                if symbol.has_value { &mut assigned_names } else { &mut later_names }.insert(*name);
            }
        }
        let assigned = self.format_bindings(assigned_names);
        format!("__context|__derive({assigned}, {})", self.format_bindings(later_names))
    }
}
