//! The scope rules of each statement. `keyword_index` is the index of a statement's first token.

use std::ops::Range;

use minijinja::Error;
use minijinja::machinery::ast::{Block, Call, Expr, ForLoop, Macro, Stmt, WithBlock};
use minijinja::machinery::{Span, Token};

use super::resolver::{NEXT_TAG, Resolver, ScopeKind};
use super::symbols::{Symbols, get_assigned_names, get_call_operands};
use crate::template::rewrite::source_edits::{apply_edits, create_syntax_error, get_range};

fn get_span(statement: &Stmt) -> Span {
    match statement {
        Stmt::Template(node) => node.span(),
        Stmt::EmitExpr(node) => node.span(),
        Stmt::EmitRaw(node) => node.span(),
        Stmt::ForLoop(node) => node.span(),
        Stmt::IfCond(node) => node.span(),
        Stmt::WithBlock(node) => node.span(),
        Stmt::Set(node) => node.span(),
        Stmt::SetBlock(node) => node.span(),
        Stmt::AutoEscape(node) => node.span(),
        Stmt::FilterBlock(node) => node.span(),
        Stmt::Block(node) => node.span(),
        Stmt::Import(node) => node.span(),
        Stmt::FromImport(node) => node.span(),
        Stmt::Extends(node) => node.span(),
        Stmt::Include(node) => node.span(),
        Stmt::Macro(node) => node.span(),
        Stmt::CallBlock(node) => node.span(),
        Stmt::Continue(node) => node.span(),
        Stmt::Break(node) => node.span(),
        Stmt::Do(node) => node.span(),
    }
}

impl<'s> Resolver<'s> {
    pub(super) fn rewrite_statements(&mut self, body: &[Stmt<'s>]) -> Result<(), Error> {
        body.iter().try_for_each(|statement| self.rewrite_statement(statement))
    }

    fn rewrite_statement(&mut self, statement: &Stmt<'s>) -> Result<(), Error> {
        let span = get_span(statement);
        let range = get_range(span);
        let keyword_index = self.find_token_index(range.start);
        match statement {
            Stmt::Template(_) | Stmt::EmitRaw(_) => {}
            Stmt::EmitExpr(emit) => self.rewrite_expression(&emit.expr),
            Stmt::Extends(extends) => self.rewrite_expression(&extends.name),
            Stmt::Do(action) => self.rewrite_call(&action.call),
            Stmt::IfCond(branch) => {
                self.rewrite_expression(&branch.expr);
                self.rewrite_statements(&branch.true_body)?;
                self.rewrite_statements(&branch.false_body)?;
            }
            Stmt::ForLoop(for_loop) => self.rewrite_loop(for_loop, range)?,
            Stmt::WithBlock(with) => self.rewrite_with(with, range)?,
            Stmt::Block(block) => self.rewrite_block(block, range)?,
            Stmt::Set(set) => {
                self.rewrite_expression(&set.expr);
                self.rewrite_target(&set.target, range.end);
            }
            Stmt::SetBlock(set) => {
                self.rewrite_capture(keyword_index, &set.body, set.filter.as_ref())?;
                self.rewrite_target(&set.target, range.end);
            }
            Stmt::FilterBlock(block) => {
                self.rewrite_capture(keyword_index, &block.body, Some(&block.filter))?
            }
            Stmt::AutoEscape(block) => {
                self.rewrite_expression(&block.enabled);
                self.rewrite_body(ScopeKind::AutoEscape, Symbols::default(), keyword_index, &block.body)?;
                self.scopes.pop();
            }
            Stmt::Macro(definition) => {
                let name = self.resolve_name(definition.name);
                self.edits.push((self.get_token_range(keyword_index + 1), name.clone().into()));
                self.rewrite_macro(definition, range.clone())?;
                if !definition.defaults.is_empty() {
                    self.insert_text(range.end, format!("{NEXT_TAG}set {name} = {name}|__wrap_macro"));
                }
                let publication = self.publish_names(&[definition.name], true);
                self.insert_text(range.end, publication);
            }
            Stmt::CallBlock(block) => {
                self.rewrite_call(&block.call);
                self.rewrite_macro(&block.macro_decl, range)?;
            }
            Stmt::Include(include) => {
                let (options, with_context) = self.rewrite_template_name(keyword_index, &include.name);
                let is_buffered = self
                    .get_visible_scopes()
                    .iter()
                    .any(|scope| matches!(scope.kind, ScopeKind::Macro | ScopeKind::Capture));
                // Jinja2 writes such an include directly to the output, bypassing the buffer.
                if is_buffered && with_context == Some(false) {
                    let problem = "`include ... without context` is inside a macro, or a `call`, `set` or `filter` block,";
                    return Err(create_syntax_error(problem, span.start_line));
                }
                let context = self.format_context(with_context.unwrap_or(true));
                let ignore_missing = if include.ignore_missing { " ignore missing" } else { "" };
                let tags = format!(
                    "with __context = {context}{NEXT_TAG}include __name{ignore_missing}{NEXT_TAG}endwith"
                );
                self.replace_options(options, &tags);
            }
            Stmt::Import(import) => {
                let Expr::Var(alias) = &import.name else {
                    return Err(create_syntax_error("expected a variable name after `as`", span.start_line));
                };
                self.rewrite_import(keyword_index, &import.expr, &[(alias.id, "__module".to_owned())]);
            }
            Stmt::FromImport(import) => {
                let mut bindings = Vec::new();
                for (name, alias) in &import.names {
                    let values = get_assigned_names(name).into_iter().map(|name| format!("__module.{name}"));
                    bindings
                        .extend(get_assigned_names(alias.as_ref().unwrap_or(name)).into_iter().zip(values));
                }
                self.rewrite_import(keyword_index, &import.expr, &bindings);
            }
            Stmt::Continue(_) | Stmt::Break(_) => {
                let scope = self.scopes.iter().rfind(|scope| scope.kind != ScopeKind::Inline);
                if scope.is_none_or(|scope| scope.kind != ScopeKind::Loop) {
                    let problem = "`break` or `continue` is outside a loop body, or inside a `set`, `filter` \
                                   or `autoescape` block,";
                    return Err(create_syntax_error(problem, span.start_line));
                }
            }
        }
        Ok(())
    }

    fn rewrite_call(&mut self, call: &Call<'s>) {
        for operand in get_call_operands(call) {
            self.rewrite_expression(operand);
        }
    }

    fn rewrite_target(&mut self, target: &Expr<'s>, statement_end: usize) {
        self.rewrite_expression(target);
        let publication = self.publish_names(&get_assigned_names(target), true);
        self.insert_text(statement_end, publication);
        self.check_attributes(target, statement_end);
    }

    /// Adds a check of the nesting depth of each `ns.attribute` in `target`.
    fn check_attributes(&mut self, target: &Expr<'s>, statement_end: usize) {
        if let Expr::List(list) = target {
            for item in &list.items {
                self.check_attributes(item, statement_end);
            }
        } else if let Some(path) =
            self.format_attribute_path(target).filter(|_| !matches!(target, Expr::Var(_)))
        {
            self.insert_text(statement_end, format!("{NEXT_TAG}set {path} = {path}|__check_attribute"));
        }
    }

    fn format_attribute_path(&mut self, path: &Expr<'s>) -> Option<String> {
        match path {
            Expr::Var(variable) => Some(self.resolve_name(variable.id)),
            Expr::GetAttr(get) => Some(format!("{}.{}", self.format_attribute_path(&get.expr)?, get.name)),
            _ => None,
        }
    }

    /// Opens the scope of `body`, which follows the tag at `keyword_index`, and rewrites it.
    fn rewrite_body(
        &mut self,
        kind: ScopeKind,
        parameters: Symbols<'s>,
        keyword_index: usize,
        body: &[Stmt<'s>],
    ) -> Result<(), Error> {
        let prologue = self.enter_scope(kind, parameters, body);
        self.append_to_tag(keyword_index, prologue);
        self.rewrite_statements(body)
    }

    fn rewrite_capture(
        &mut self,
        keyword_index: usize,
        body: &[Stmt<'s>],
        filter: Option<&Expr<'s>>,
    ) -> Result<(), Error> {
        self.rewrite_body(ScopeKind::Capture, Symbols::default(), keyword_index, body)?;
        if let Some(filter) = filter {
            self.rewrite_expression(filter);
        }
        self.scopes.pop();
        Ok(())
    }

    /// Whether any token in `range` is the identifier `name`.
    fn contains_identifier(&self, range: Range<usize>, name: &str) -> bool {
        let tokens = &self.tokens[self.find_token_index(range.start)..self.find_token_index(range.end)];
        tokens.iter().any(|(token, _)| matches!(token, Token::Ident(identifier) if *identifier == name))
    }

    fn rewrite_loop(&mut self, for_loop: &ForLoop<'s>, range: Range<usize>) -> Result<(), Error> {
        let keyword_index = self.find_token_index(range.start);
        self.rewrite_expression(&for_loop.iter);
        let mut targets = Symbols::default();
        targets.declare_target(&for_loop.target);
        // The engine binds one target for the condition and the body, so both use these names.
        self.enter_scope(ScopeKind::Inline, targets, &[]);
        for expression in for_loop.filter_expr.iter().chain([&for_loop.target]) {
            self.rewrite_expression(expression);
        }
        let mut parameters = Symbols::default();
        if ["loop", "scoped"].iter().any(|name| self.contains_identifier(range.clone(), name)) {
            parameters.declare_parameter("loop");
        }
        self.rewrite_body(ScopeKind::Loop, parameters, keyword_index, &for_loop.body)?;
        self.scopes.truncate(self.scopes.len() - 2);
        if !for_loop.else_body.is_empty() {
            let body_end = for_loop.body.last().map_or(range.start, |last| get_range(get_span(last)).end);
            let search_start = self.find_token_index(body_end);
            let rest = self.tokens[search_start..].iter();
            let tag_index =
                search_start + rest.take_while(|(token, _)| !matches!(token, Token::BlockStart)).count();
            self.rewrite_body(ScopeKind::Inline, Symbols::default(), tag_index, &for_loop.else_body)?;
            self.scopes.pop();
        }
        Ok(())
    }

    fn rewrite_with(&mut self, with: &WithBlock<'s>, range: Range<usize>) -> Result<(), Error> {
        let keyword_index = self.find_token_index(range.start);
        let opening = if with.assignments.is_empty() { String::new() } else { format!("{NEXT_TAG}set ") };
        self.edits.push((self.get_token_range(keyword_index), format!("if true{opening}").into()));
        let mut targets = Symbols::default();
        let mut separator_index = keyword_index;
        for (target, value) in &with.assignments {
            if separator_index != keyword_index {
                self.edits.push((self.get_token_range(separator_index), format!("{NEXT_TAG}set ").into()));
            }
            separator_index = self.find_last_in_value(separator_index) + 1;
            targets.declare_target(target);
            self.rewrite_expression(value);
        }
        self.rewrite_body(ScopeKind::Inline, targets, keyword_index, &with.body)?;
        for (target, _) in &with.assignments {
            self.rewrite_expression(target);
        }
        self.scopes.pop();
        self.edits.push((range.end - "endwith".len()..range.end, "endif".into()));
        Ok(())
    }

    fn rewrite_block(&mut self, block: &Block<'s>, range: Range<usize>) -> Result<(), Error> {
        let keyword_index = self.find_token_index(range.start);
        if matches!(self.tokens[keyword_index + 2].0, Token::Ident("scoped")) {
            let context = self.format_derived_context();
            self.insert_text(range.start, format!("with __context = {context}{NEXT_TAG}"));
            self.insert_text(range.end, format!("{NEXT_TAG}endwith"));
        }
        self.rewrite_body(ScopeKind::Block, Symbols::default(), keyword_index, &block.body)?;
        self.scopes.pop();
        Ok(())
    }

    fn rewrite_macro(&mut self, definition: &Macro<'s>, range: Range<usize>) -> Result<(), Error> {
        let mut symbols = Symbols::default();
        for parameter in &definition.args {
            symbols.declare_target(parameter);
        }
        if self.contains_identifier(range.clone(), "caller") {
            symbols.declare_parameter("caller");
        }
        for default in &definition.defaults {
            symbols.record_reads(default);
        }
        let mut prologue = self.enter_scope(ScopeKind::Macro, symbols, &definition.body);
        if !definition.defaults.is_empty() {
            prologue += &self.move_defaults(definition);
        }
        self.rewrite_statements(&definition.body)?;
        // The engine's closure analysis misses some reads, so the macro names what it needs first.
        let captured_names = self.scopes.pop().into_iter().flat_map(|scope| scope.captured_names);
        let captures: String = captured_names.map(|name| name + ", ").collect();
        let tags = format!("{NEXT_TAG}if false and [{captures}__context]{NEXT_TAG}endif{prologue}");
        self.append_to_tag(self.find_token_index(range.start), tags);
        Ok(())
    }

    /// Removes the defaults from a macro's signature, and returns the tags that apply them.
    fn move_defaults(&mut self, definition: &Macro<'s>) -> String {
        let required_count = definition.args.len() - definition.defaults.len();
        let mut tags = String::new();
        for (index, parameter) in definition.args.iter().enumerate() {
            let name_range = get_range(parameter.span());
            let name = &self.source[name_range.clone()];
            let unwrap = format!("set {name} = {name}|__unwrap_argument");
            let Some(default_index) = index.checked_sub(required_count) else {
                tags.extend([NEXT_TAG, &unwrap]);
                continue;
            };
            let assign_index = self.find_token_index(name_range.end);
            let value_end = self.get_token_range(self.find_last_in_value(assign_index)).end;
            let edit_count = self.edits.len();
            self.rewrite_expression(&definition.defaults[default_index]);
            let assignment =
                apply_edits(self.source, name_range.start..value_end, self.edits.split_off(edit_count));
            self.edits.push((name_range.end..value_end, "".into()));
            tags += &format!(
                "{NEXT_TAG}if {name} is undefined{NEXT_TAG}set {assignment}{NEXT_TAG}else{NEXT_TAG}{unwrap}{NEXT_TAG}endif"
            );
        }
        tags
    }

    /// Turns the start of an `include`, `import` or `from` into `set __name = <name>`. Returns the
    /// range of the rest of the tag, and its `with context` (true) or `without context` (false).
    fn rewrite_template_name(
        &mut self,
        keyword_index: usize,
        name: &Expr<'s>,
    ) -> (Range<usize>, Option<bool>) {
        self.edits.push((self.get_token_range(keyword_index), "set __name = ".into()));
        self.rewrite_expression(name);
        let mut options_index = self.find_token_index(get_range(name.span()).end);
        while matches!(self.tokens[options_index].0, Token::ParenClose) {
            options_index += 1;
        }
        let last_index = self.find_last_in_tag(keyword_index);
        let with_context = self.tokens[options_index..=last_index].windows(2).find_map(|pair| match pair {
            [(Token::Ident("with"), _), (Token::Ident("context"), _)] => Some(true),
            [(Token::Ident("without"), _), (Token::Ident("context"), _)] => Some(false),
            _ => None,
        });
        (self.get_token_range(options_index - 1).end..self.get_token_range(last_index).end, with_context)
    }

    fn replace_options(&mut self, options: Range<usize>, tags: &str) {
        let line_breaks: String = self.source[options.clone()].matches('\n').collect();
        self.edits.push((options, format!("{NEXT_TAG}{tags}{line_breaks}").into()));
    }

    fn format_context(&mut self, with_context: bool) -> String {
        if with_context { self.format_derived_context() } else { "__context|__isolate".to_owned() }
    }

    /// `bindings` pairs each variable that the import assigns with the expression for its value.
    fn rewrite_import(&mut self, keyword_index: usize, name: &Expr<'s>, bindings: &[(&'s str, String)]) {
        let (options, with_context) = self.rewrite_template_name(keyword_index, name);
        let with_context = with_context.unwrap_or(false);
        let cache_key = if with_context { "none" } else { "__name" };
        let mut tags = [
            &format!("set __module = __context|__find_module({cache_key})"),
            "if __module is none",
            &format!("set __imported = {}", self.format_context(with_context)),
            "set __body",
            "with __context = __imported",
            "include __name",
            "endwith",
            "endset",
            &format!("set __module = __imported|__create_module(__body, {cache_key})"),
            "endif",
        ]
        .join(NEXT_TAG);
        for (variable, value) in bindings {
            tags += &format!("{NEXT_TAG}set {} = {value}", self.resolve_name(variable));
            tags += &self.publish_names(&[variable], false);
        }
        self.replace_options(options, &tags);
    }
}
