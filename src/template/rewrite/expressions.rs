//! Rewrites a template's expressions, line for line, so that they behave as in Python.
//!
//! | Written | Becomes | So that |
//! |---|---|---|
//! | `[1]`, `{}` | `([1]\|__mutable)` | lists and dicts are mutable |
//! | `set x = y\|sort` | `set x = y\|sort\|__mutable` | the result of a filter or call is mutable |
//! | `a - b` | `(a)\|__sub(b)` | operators know addresses, and refuse mixed types |
//! | `a in b`, `a < b < c` | `(a)\|__operand(..) in (b)\|__operand(..)` | these refuse mixed types too |
//! | `a.b is defined` | `(a\|__or_none).b is defined` | a strict template can test a whole path |
//! | `a\|f(b)` | `a\|__fully_defined\|f(b\|__fully_defined)` | in a strict template, no filter ignores an undefined value |
//! | `for x in a` | `for x in a\|__begin_loop(..)`, then `__end_loop` | a loop over null, or over a list that is resized, fails |
//! | `a.items` | `a.__check_key('items').items` | a key that has the name of a dict method fails |
//! | `a\|f(b)` | `a\|__filter("f", b)` | an error names the filter |
//! | `a ~ b` | `a\|__text ~ b\|__text` | values are written as in Python, and a strict template cannot write null |

use std::ops::Range;

use minijinja::machinery::ast::{
    BinOp, BinOpKind, Call, CallArg, CompareOpKind, Expr, Filter, ForLoop, Macro, Spanned, Stmt, Test,
    UnaryOpKind,
};
use minijinja::machinery::{Span, Token};
use minijinja::{Error, machinery};

use super::source_edits;
use super::source_edits::{Edit, iter_argument_values};
use crate::template::options::UndefinedMode;

/// Methods that change a list or dict and return null. Ansible's templates call them in `{{ }}`.
const MUTATING_METHODS: [&str; 8] =
    ["append", "clear", "extend", "insert", "remove", "reverse", "sort", "update"];
/// In Jinja2, `d.name` is the method even if the dict `d` has the key `name`.
const DICT_METHODS: [&str; 11] =
    ["clear", "copy", "fromkeys", "get", "items", "keys", "pop", "popitem", "setdefault", "update", "values"];
const TEXT_FILTER: &str = "|__text ";
const DEFINED_FILTER: &str = "|__defined ";
const FULLY_DEFINED_FILTER: &str = "|__fully_defined ";

fn get_start(span: Span) -> usize {
    span.start_offset as usize
}

fn get_end(span: Span) -> usize {
    span.end_offset as usize
}

/// Returns the text that replaces the operator `kind`, and the text after its right operand.
fn get_operator_call(kind: BinOpKind) -> Option<(&'static str, &'static str)> {
    Some(match kind {
        BinOpKind::Add => (")|__add(", ")"),
        BinOpKind::Sub => (")|__sub(", ")"),
        BinOpKind::Rem => (")|__rem(", ")"),
        BinOpKind::Lt => (")|__cmp(", ")<0"),
        BinOpKind::Lte => (")|__cmp(", ")<=0"),
        BinOpKind::Gt => (")|__cmp(", ")>0"),
        BinOpKind::Gte => (")|__cmp(", ")>=0"),
        _ => return None,
    })
}

/// Returns `source`, whose line breaks are LF, with its expressions rewritten.
pub fn rewrite_expressions(
    template_name: &str,
    source: &str,
    undefined: UndefinedMode,
) -> Result<String, Error> {
    let tokens = source_edits::tokenize_source(source);
    source_edits::check_syntax_depth(&tokens)?;
    let template = machinery::parse(source, template_name, Default::default())?;
    let negations = tokens.iter().filter(|(token, _)| matches!(token, Token::Ident("not")));
    let negation_offsets = negations.map(|(_, span)| get_start(*span)).collect();
    let tokens = tokens.iter().filter(|(token, _)| !matches!(token, Token::ParenClose));
    let tokens = tokens.map(|(_, span)| source_edits::get_range(*span)).collect();
    let mut rewriter =
        ExpressionRewriter { tokens, negation_offsets, undefined, loop_ids: Vec::new(), edits: Vec::new() };
    // Edits at one offset keep the traversal order, so inner expressions close before outer ones.
    rewriter.rewrite_statement(&template);
    Ok(source_edits::apply_edits(source, 0..source.len(), rewriter.edits))
}

struct ExpressionRewriter {
    /// The range of every token but `)`.
    tokens: Vec<Range<usize>>,
    /// The start of every `not` token.
    negation_offsets: Vec<usize>,
    undefined: UndefinedMode,
    /// The start offsets of the enclosing loops.
    loop_ids: Vec<usize>,
    edits: Vec<Edit>,
}

impl ExpressionRewriter {
    fn insert_text(&mut self, offset: usize, text: &str) {
        self.edits.push((offset..offset, text.to_owned().into()));
    }

    fn find_token(&self, offset: usize) -> Range<usize> {
        self.tokens[self.tokens.partition_point(|token| token.start < offset)].clone()
    }

    fn rewrite_statements(&mut self, body: &[Stmt]) {
        for statement in body {
            self.rewrite_statement(statement);
        }
    }

    fn rewrite_statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Template(template) => self.rewrite_statements(&template.children),
            Stmt::EmitExpr(emit) => match &emit.expr {
                Expr::Call(call)
                    if get_method_name(call).is_some_and(|name| MUTATING_METHODS.contains(&name)) =>
                {
                    self.append_guard(&emit.expr, "|__null_to_empty ");
                }
                value => self.rewrite_expression(value),
            },
            Stmt::ForLoop(for_loop) => self.rewrite_loop(for_loop),
            Stmt::IfCond(branch) => {
                self.rewrite_expression(&branch.expr);
                self.rewrite_statements(&branch.true_body);
                self.rewrite_statements(&branch.false_body);
            }
            Stmt::WithBlock(with) => {
                for (_, value) in &with.assignments {
                    self.rewrite_assigned_value(value);
                }
                self.rewrite_statements(&with.body);
            }
            Stmt::Set(set) => self.rewrite_assigned_value(&set.expr),
            Stmt::SetBlock(set) => {
                self.rewrite_expressions(&set.filter);
                self.rewrite_statements(&set.body);
            }
            Stmt::AutoEscape(block) => {
                self.rewrite_expression(&block.enabled);
                self.rewrite_statements(&block.body);
            }
            Stmt::FilterBlock(block) => {
                self.rewrite_expression(&block.filter);
                self.rewrite_statements(&block.body);
            }
            Stmt::Block(block) => self.rewrite_statements(&block.body),
            Stmt::Import(import) => self.rewrite_expression(&import.expr),
            Stmt::FromImport(import) => self.rewrite_expression(&import.expr),
            Stmt::Extends(extends) => self.rewrite_expression(&extends.name),
            Stmt::Include(include) => self.rewrite_expression(&include.name),
            Stmt::Macro(definition) => self.rewrite_macro(definition),
            Stmt::CallBlock(block) => {
                self.rewrite_call(&block.call);
                self.rewrite_macro(&block.macro_decl);
            }
            Stmt::Do(action) => self.rewrite_call(&action.call),
            Stmt::Break(statement) => {
                // A list may change just before `break`, since no further item is read.
                if let Some(loop_id) = self.loop_ids.last() {
                    let tags = format!("if {loop_id}|__end_loop(false) %}}{{% endif %}}{{% ");
                    self.insert_text(get_start(statement.span()), &tags);
                }
            }
            Stmt::EmitRaw(_) | Stmt::Continue(_) => {}
        }
    }

    fn rewrite_loop(&mut self, for_loop: &Spanned<ForLoop>) {
        let loop_id = get_start(for_loop.span());
        self.append_filter(&for_loop.iter, &format!("|__begin_loop({loop_id}) "));
        self.rewrite_expressions(&for_loop.filter_expr);
        self.loop_ids.push(loop_id);
        self.rewrite_statements(&for_loop.body);
        self.loop_ids.pop();
        self.rewrite_statements(&for_loop.else_body);
        let tags = format!(" %}}{{% if {loop_id}|__end_loop(true) %}}{{% endif");
        self.insert_text(get_end(for_loop.span()), &tags);
    }

    fn rewrite_macro(&mut self, definition: &Macro) {
        self.rewrite_expressions(&definition.defaults);
        self.rewrite_statements(&definition.body);
    }

    /// Makes the right side of an assignment mutable.
    fn rewrite_assigned_value(&mut self, value: &Expr) {
        match value {
            Expr::IfExpr(choice) => {
                self.rewrite_assigned_value(&choice.true_expr);
                self.rewrite_expression(&choice.test_expr);
                if let Some(alternative) = &choice.false_expr {
                    self.rewrite_assigned_value(alternative);
                }
            }
            Expr::Filter(_) | Expr::Call(_) | Expr::Slice(_) => {
                self.rewrite_expression(value);
                self.insert_text(get_end(value.span()), "|__mutable ");
            }
            _ => self.rewrite_expression(value),
        }
    }

    /// Rewrites `value`, and appends `filter` to each branch that may be null or undefined.
    fn append_filter(&mut self, value: &Expr, filter: &str) {
        match value {
            Expr::IfExpr(choice) => {
                self.append_filter(&choice.true_expr, filter);
                self.rewrite_expression(&choice.test_expr);
                if let Some(alternative) = &choice.false_expr {
                    self.append_filter(alternative, filter);
                }
            }
            Expr::BinOp(operation) if matches!(operation.op, BinOpKind::ScAnd | BinOpKind::ScOr) => {
                match operation.op {
                    // A null on the left of `and` is the result.
                    BinOpKind::ScAnd if filter == TEXT_FILTER => self.append_filter(&operation.left, filter),
                    _ => self.rewrite_expression(&operation.left),
                }
                self.append_filter(&operation.right, filter);
            }
            Expr::BinOp(_) | Expr::UnaryOp(_) | Expr::Compare(_) | Expr::Test(_) | Expr::Tuple(_) => {
                self.rewrite_expression(value);
            }
            Expr::Const(constant) if !constant.value.is_none() => {}
            _ => {
                self.rewrite_expression(value);
                self.insert_text(get_end(value.span()), filter);
            }
        }
    }

    /// Rewrites `value`, and appends the filter `guard` in a strict template.
    fn append_guard(&mut self, value: &Expr, guard: &'static str) {
        match self.undefined {
            UndefinedMode::Strict => self.append_filter(value, guard),
            UndefinedMode::Lenient => self.rewrite_expression(value),
        }
    }

    fn rewrite_expressions<'e, 's: 'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr<'s>>) {
        for expression in expressions {
            self.rewrite_expression(expression);
        }
    }

    fn rewrite_expression(&mut self, expression: &Expr) {
        match expression {
            Expr::Var(_) | Expr::Const(_) => {}
            Expr::Slice(slice) => {
                self.rewrite_expression(&slice.expr);
                self.rewrite_expressions([&slice.start, &slice.stop, &slice.step].into_iter().flatten());
            }
            Expr::UnaryOp(operation) => self.rewrite_expression(&operation.expr),
            Expr::BinOp(operation) => self.rewrite_operation(operation),
            Expr::Compare(chain) => {
                self.check_operands(
                    chain.span(),
                    &chain.expr,
                    chain.ops.iter().map(|link| (link.op, &link.expr)),
                );
            }
            Expr::IfExpr(choice) => {
                self.rewrite_expressions(
                    [&choice.true_expr, &choice.test_expr].into_iter().chain(&choice.false_expr),
                );
            }
            Expr::Filter(filter) => self.rewrite_filter(filter),
            Expr::Test(test) => self.rewrite_test(test),
            Expr::GetAttr(get) => {
                self.rewrite_expression(&get.expr);
                if DICT_METHODS.contains(&get.name) {
                    let name_start = get_end(get.span()) - get.name.len();
                    self.insert_text(name_start, &format!("__check_key('{}').", get.name));
                }
            }
            Expr::GetItem(get) => self.rewrite_expressions([&get.expr, &get.subscript_expr]),
            Expr::Call(call) => self.rewrite_call(call),
            Expr::Tuple(tuple) => self.rewrite_expressions(&tuple.items),
            Expr::List(list) => self.rewrite_literal(list.span(), &list.items),
            Expr::Map(map) => self.rewrite_literal(map.span(), map.keys.iter().chain(&map.values)),
        }
    }

    fn rewrite_literal<'e, 's: 'e>(&mut self, span: Span, members: impl IntoIterator<Item = &'e Expr<'s>>) {
        self.insert_text(get_start(span), "(");
        self.rewrite_expressions(members);
        self.insert_text(get_end(span), "|__mutable)");
    }

    fn convert_concat_operand(&mut self, operand: &Expr) {
        use BinOpKind::{Add, Div, FloorDiv, Mul, Pow, Rem, Sub};
        // `append_filter` skips these, but they may be floats.
        let needs_parentheses = match operand {
            Expr::BinOp(operation) => matches!(operation.op, Add | Sub | Mul | Div | FloorDiv | Rem | Pow),
            Expr::UnaryOp(operation) => matches!(operation.op, UnaryOpKind::Neg),
            Expr::Const(constant) => constant.value.is_number(),
            _ => false,
        };
        if !needs_parentheses {
            return self.append_filter(operand, TEXT_FILTER);
        }
        self.insert_text(get_start(operand.span()), "(");
        self.rewrite_expression(operand);
        self.insert_text(get_end(operand.span()), ")|__text ");
    }

    /// Passes each operand of a comparison through `__operand`, which keeps its short-circuit evaluation.
    fn check_operands<'e, 's: 'e>(
        &mut self,
        span: Span,
        first: &'e Expr<'s>,
        links: impl IntoIterator<Item = (CompareOpKind, &'e Expr<'s>)>,
    ) {
        // A comparison's span starts at the token before it.
        let offset = self.find_token(get_start(span) + 1).start;
        let build_edit = |index: usize, check: &str| -> Edit {
            (index..index, format!(")|__operand({offset},'{check}') ").into())
        };
        self.insert_text(offset, "(");
        self.rewrite_expression(first);
        let (mut previous, mut check) = (first, "");
        for (kind, operand) in links {
            let mut operator = self.find_token(get_end(previous.span()));
            self.edits.push(build_edit(operator.start, check));
            // `not in` is two tokens.
            if self.negation_offsets.binary_search(&operator.start).is_ok() {
                operator = self.find_token(operator.end);
            }
            self.insert_text(operator.end, "(");
            self.rewrite_expression(operand);
            previous = operand;
            check = match kind {
                CompareOpKind::Eq | CompareOpKind::Ne => "",
                CompareOpKind::In | CompareOpKind::NotIn => "in",
                _ => "<",
            };
        }
        self.edits.push(build_edit(get_end(span), check));
    }

    fn rewrite_operation(&mut self, operation: &Spanned<BinOp>) {
        if matches!(operation.op, BinOpKind::In) {
            return self.check_operands(
                operation.span(),
                &operation.left,
                [(CompareOpKind::In, &operation.right)],
            );
        }
        let Some((infix, suffix)) = get_operator_call(operation.op) else {
            for operand in [&operation.left, &operation.right] {
                match operation.op {
                    BinOpKind::Concat => self.convert_concat_operand(operand),
                    _ => self.rewrite_expression(operand),
                }
            }
            return;
        };
        // A comparison's span starts at the token before it.
        let is_comparison = suffix != ")";
        let first = self.find_token(get_start(operation.span()) + usize::from(is_comparison));
        // `a + b + c` is one chain of filters, since the parser limits how deep brackets nest.
        let is_chained = matches!(&operation.left, Expr::BinOp(left)
            if get_operator_call(left.op).is_some_and(|(_, suffix)| suffix == ")"));
        if !is_chained {
            self.insert_text(first.start, "(");
        }
        self.rewrite_expression(&operation.left);
        let operator = self.find_token(get_end(operation.left.span()));
        self.edits.push((operator, infix[usize::from(is_chained)..].into()));
        self.rewrite_expression(&operation.right);
        self.insert_text(get_end(operation.span()), suffix);
        self.insert_text(get_end(operation.span()), " ");
    }

    fn rewrite_filter(&mut self, filter: &Spanned<Filter>) {
        if let Some(subject) = &filter.expr {
            match filter.name {
                "default" | "d" => self.rewrite_optional_path(subject),
                name if SELECTING_FILTERS.contains(&name) => self.append_guard(subject, DEFINED_FILTER),
                _ => self.append_guard(subject, FULLY_DEFINED_FILTER),
            }
        }
        let name_start = get_start(filter.span());
        let name_end = name_start + filter.name.len();
        let name: String = filter.name.split_whitespace().collect();
        let line_breaks: String = filter.name.matches('\n').collect();
        let closing = if get_end(filter.span()) == name_end { ")" } else { "," };
        self.edits.push((name_start..name_end, format!("__filter('{name}'{line_breaks}{closing}").into()));
        if get_end(filter.span()) > name_end {
            self.edits.push((self.find_token(name_end), "".into()));
        }
        for argument in iter_argument_values(&filter.args) {
            match filter.name {
                // These may not use the argument.
                "default" | "d" | "ternary" => self.rewrite_expression(argument),
                _ => self.append_guard(argument, FULLY_DEFINED_FILTER),
            }
        }
    }

    fn rewrite_test(&mut self, test: &Test) {
        match test.name {
            "defined" | "undefined" => self.rewrite_optional_path(&test.expr),
            _ => self.append_guard(&test.expr, DEFINED_FILTER),
        }
        for argument in iter_argument_values(&test.args) {
            // In `a is in b`, a filter after `b` would apply to the whole test.
            match find_root_span(argument) {
                Some(root) if self.undefined == UndefinedMode::Strict => {
                    self.insert_text(get_start(root), "(");
                    self.rewrite_expression(argument);
                    self.insert_text(get_end(argument.span()), "|__defined)");
                }
                _ => self.rewrite_expression(argument),
            }
        }
    }

    /// Rewrites `path` so that any of its segments may be undefined.
    fn rewrite_optional_path(&mut self, path: &Expr) {
        self.rewrite_expression(path);
        if self.undefined == UndefinedMode::Strict
            && let Some(root) = find_root_span(path)
        {
            for step in std::iter::successors(get_parent(path), |step| get_parent(step)) {
                self.insert_text(get_start(root), "(");
                self.insert_text(get_end(step.span()), "|__or_none)");
            }
        }
    }

    fn rewrite_call(&mut self, call: &Spanned<Call>) {
        match &call.expr {
            Expr::GetAttr(method) => self.rewrite_expression(&method.expr),
            callee => self.rewrite_expression(callee),
        }
        // The engine's `loop.cycle` divides by its argument count.
        let has_positional = call.args.iter().any(|argument| matches!(argument, CallArg::Pos(_)));
        if get_method_name(call) == Some("cycle") && !has_positional {
            self.insert_text(self.find_token(get_end(call.expr.span())).end, "*__list_arguments(");
            self.rewrite_expressions(iter_argument_values(&call.args));
            self.insert_text(get_end(call.span()) - 1, ")|__cycle_items");
        } else {
            self.rewrite_expressions(iter_argument_values(&call.args));
        }
    }
}

fn get_method_name<'s>(call: &Call<'s>) -> Option<&'s str> {
    match &call.expr {
        Expr::GetAttr(get) => Some(get.name),
        _ => None,
    }
}

/// The `a` of `a.b` or `a[b]`.
fn get_parent<'e, 's>(expression: &'e Expr<'s>) -> Option<&'e Expr<'s>> {
    match expression {
        Expr::GetAttr(get) => Some(&get.expr),
        Expr::GetItem(get) => Some(&get.expr),
        _ => None,
    }
}

/// Returns the span of `a` in a path such as `a.b(c).d`.
fn find_root_span(expression: &Expr) -> Option<Span> {
    match expression {
        Expr::Var(variable) => Some(variable.span()),
        Expr::Call(call) => find_root_span(&call.expr),
        _ => find_root_span(get_parent(expression)?),
    }
}

/// Filters that pick from a list or dict without reading all of it, so a member may be undefined.
const SELECTING_FILTERS: [&str; 11] = [
    "count",
    "first",
    "last",
    "length",
    "list",
    "map",
    "reject",
    "rejectattr",
    "select",
    "selectattr",
    "ternary",
];
