//! Which variables the statements of one scope read and assign, not counting nested scopes.

use indexmap::IndexMap;
use minijinja::machinery::ast::{Call, Expr, Spanned, Stmt, Var};

use crate::template::rewrite::source_edits::iter_argument_values;

#[derive(Clone, Copy, Default)]
pub struct Symbol {
    /// The scope assigns the variable, which makes it a local of that scope.
    pub is_local: bool,
    /// The first use is an unconditional assignment, so the context's value is never read.
    pub is_assigned_first: bool,
    /// The engine binds it on entry: a macro parameter, a loop target or a `with` target.
    pub is_parameter: bool,
    /// The rewrite has passed an assignment to it.
    pub has_value: bool,
}

#[derive(Default)]
pub struct Symbols<'s>(pub IndexMap<&'s str, Symbol>);

impl<'s> Symbols<'s> {
    pub fn declare_parameter(&mut self, name: &'s str) {
        let symbol = Symbol { is_local: true, is_assigned_first: true, is_parameter: true, has_value: true };
        self.0.insert(name, symbol);
    }

    pub fn declare_target(&mut self, target: &Expr<'s>) {
        visit_variables(target, &mut |variable| self.declare_parameter(variable.id));
    }

    pub fn record_reads(&mut self, expression: &Expr<'s>) {
        visit_variables(expression, &mut |variable| {
            self.0.entry(variable.id).or_default();
        });
    }

    fn record_assignment(&mut self, name: &'s str, is_conditional: bool) {
        let first_use = Symbol { is_assigned_first: !is_conditional, ..Symbol::default() };
        self.0.entry(name).or_insert(first_use).is_local = true;
    }

    fn record_target(&mut self, target: &Expr<'s>, is_conditional: bool) {
        for name in get_assigned_names(target) {
            self.record_assignment(name, is_conditional);
        }
        self.record_reads(target);
    }

    fn record_call(&mut self, call: &Call<'s>) {
        for operand in get_call_operands(call) {
            self.record_reads(operand);
        }
    }

    pub fn record_statements(&mut self, body: &[Stmt<'s>], is_conditional: bool) {
        for statement in body {
            match statement {
                Stmt::EmitExpr(emit) => self.record_reads(&emit.expr),
                Stmt::ForLoop(for_loop) => self.record_reads(&for_loop.iter),
                Stmt::IfCond(branch) => {
                    self.record_reads(&branch.expr);
                    self.record_statements(&branch.true_body, true);
                    self.record_statements(&branch.false_body, true);
                }
                Stmt::WithBlock(with) => {
                    for (_, value) in &with.assignments {
                        self.record_reads(value);
                    }
                }
                Stmt::Set(set) => {
                    self.record_reads(&set.expr);
                    self.record_target(&set.target, is_conditional);
                }
                Stmt::SetBlock(set) => self.record_target(&set.target, is_conditional),
                Stmt::FilterBlock(block) => self.record_reads(&block.filter),
                Stmt::Import(import) => {
                    self.record_reads(&import.expr);
                    self.record_target(&import.name, is_conditional);
                }
                Stmt::FromImport(import) => {
                    self.record_reads(&import.expr);
                    for (name, alias) in &import.names {
                        self.record_target(alias.as_ref().unwrap_or(name), is_conditional);
                    }
                }
                Stmt::Extends(extends) => self.record_reads(&extends.name),
                Stmt::Include(include) => self.record_reads(&include.name),
                Stmt::Macro(definition) => self.record_assignment(definition.name, is_conditional),
                Stmt::CallBlock(block) => self.record_call(&block.call),
                Stmt::Do(action) => self.record_call(&action.call),
                Stmt::Template(_) | Stmt::AutoEscape(_) | Stmt::Block(_) => {}
                Stmt::EmitRaw(_) | Stmt::Continue(_) | Stmt::Break(_) => {}
            }
        }
    }
}

/// The variables that an assignment to `target` binds. `ns.attribute` binds none.
pub fn get_assigned_names<'s>(target: &Expr<'s>) -> Vec<&'s str> {
    match target {
        Expr::Var(variable) => vec![variable.id],
        Expr::List(list) => list.items.iter().flat_map(get_assigned_names).collect(),
        _ => Vec::new(),
    }
}

pub fn get_call_operands<'e, 's>(call: &'e Call<'s>) -> impl Iterator<Item = &'e Expr<'s>> {
    std::iter::once(&call.expr).chain(iter_argument_values(&call.args))
}

pub fn visit_variables<'s>(expression: &Expr<'s>, visit: &mut impl FnMut(&Spanned<Var<'s>>)) {
    let operands: Vec<&Expr> = match expression {
        Expr::Var(variable) => return visit(variable),
        Expr::Const(_) => return,
        Expr::Slice(slice) => {
            [&slice.expr].into_iter().chain(&slice.start).chain(&slice.stop).chain(&slice.step).collect()
        }
        Expr::UnaryOp(operation) => vec![&operation.expr],
        Expr::BinOp(operation) => vec![&operation.left, &operation.right],
        Expr::Compare(chain) => chain.ops.iter().map(|link| &link.expr).chain([&chain.expr]).collect(),
        Expr::IfExpr(choice) => {
            choice.false_expr.iter().chain([&choice.true_expr, &choice.test_expr]).collect()
        }
        Expr::Filter(filter) => iter_argument_values(&filter.args).chain(&filter.expr).collect(),
        Expr::Test(test) => iter_argument_values(&test.args).chain([&test.expr]).collect(),
        Expr::GetAttr(get) => vec![&get.expr],
        Expr::GetItem(get) => vec![&get.expr, &get.subscript_expr],
        Expr::Call(call) => get_call_operands(call).collect(),
        Expr::List(list) => list.items.iter().collect(),
        Expr::Tuple(tuple) => tuple.items.iter().collect(),
        Expr::Map(map) => map.keys.iter().chain(&map.values).collect(),
    };
    for operand in operands {
        visit_variables(operand, visit);
    }
}
