//! Tokens of a template's source, and text edits that keep its line numbers.

use std::borrow::Cow;
use std::ops::Range;

use minijinja::machinery::ast::{CallArg, Expr};
use minijinja::machinery::{Span, Token};
use minijinja::{Error, ErrorKind, machinery};

/// Tokens in an expression, between commas. The parser recurses once for each operator.
const MAX_EXPRESSION_TOKENS: usize = 500;
/// The same count, summed over brackets that are nested in one another.
const MAX_EXPRESSION_DEPTH: usize = 2_000;
/// `elif` branches in one `if` and in those around it. The parser recurses once for each.
const MAX_ELIF_BRANCHES: usize = 1_000;

/// A byte range of the source, and its replacement.
pub type Edit = (Range<usize>, Cow<'static, str>);

pub fn get_range(span: Span) -> Range<usize> {
    span.start_offset as usize..span.end_offset as usize
}

/// The tokens of `source` up to the first lexical error, which the parser reports.
pub fn tokenize_source(source: &str) -> Vec<(Token<'_>, Span)> {
    machinery::tokenize(source, false, Default::default()).map_while(Result::ok).collect()
}

/// Returns `source[range]` with `edits` applied. Edits at one offset keep their order.
pub fn apply_edits(source: &str, range: Range<usize>, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(edited, _)| edited.start);
    let mut output = String::with_capacity(range.len() * 3 / 2);
    let mut copied_end = range.start;
    for (edited, replacement) in edits {
        output.extend([&source[copied_end..edited.start], &replacement]);
        copied_end = edited.end;
    }
    output + &source[copied_end..range.end]
}

/// A syntax error on `line`, for errors that the engine's parser does not detect.
pub fn create_syntax_error(problem: &str, line: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::SyntaxError, format!("{problem} on line {line}"))
}

/// An upper bound on the depth of the syntax tree inside one pair of brackets.
#[derive(Default)]
struct BracketDepth {
    /// Tokens of the enclosing expressions before the opening bracket.
    outer_token_count: usize,
    /// Tokens since the last comma.
    token_count: usize,
    /// The deepest closed bracket since the last comma.
    child_depth: usize,
    max_depth: usize,
}

/// Refuses `tokens` whose syntax tree would be deep enough to overflow the stack.
pub fn check_syntax_depth(tokens: &[(Token, Span)]) -> Result<(), Error> {
    let mut current = BracketDepth::default();
    let mut enclosing = Vec::new();
    let mut elif_count = 0;
    let mut outer_elif_counts = Vec::new();
    for (index, (token, span)) in tokens.iter().enumerate() {
        match token {
            Token::BlockStart | Token::VariableStart | Token::TemplateData(_) => {
                current = BracketDepth::default();
            }
            Token::Comma => {
                current.token_count = 0;
                current.child_depth = 0;
            }
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                current.token_count += 1;
                let outer_token_count = current.outer_token_count + current.token_count;
                enclosing.push(current);
                current = BracketDepth { outer_token_count, ..Default::default() };
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                let closed_depth = current.max_depth;
                current = enclosing.pop().unwrap_or_default();
                current.child_depth = current.child_depth.max(closed_depth);
            }
            _ => current.token_count += 1,
        }
        current.max_depth = current.max_depth.max(current.token_count + current.child_depth);
        match (token, tokens.get(index + 1)) {
            (Token::BlockStart, Some((Token::Ident("if"), _))) => outer_elif_counts.push(elif_count),
            (Token::BlockStart, Some((Token::Ident("elif"), _))) => elif_count += 1,
            (Token::BlockStart, Some((Token::Ident("endif"), _))) => {
                elif_count = outer_elif_counts.pop().unwrap_or(0);
            }
            _ => {}
        }
        for (count, limit, unit) in [
            (current.outer_token_count + current.token_count, MAX_EXPRESSION_TOKENS, "tokens in a row"),
            (current.max_depth, MAX_EXPRESSION_DEPTH, "tokens in nested expressions"),
            (elif_count, MAX_ELIF_BRANCHES, "`elif` branches"),
        ] {
            if count > limit {
                let problem = crate::diagnostic::create_limit_error(limit, unit).message;
                return Err(create_syntax_error(&problem, span.start_line));
            }
        }
    }
    Ok(())
}

pub fn iter_argument_values<'e, 's>(arguments: &'e [CallArg<'s>]) -> impl Iterator<Item = &'e Expr<'s>> {
    arguments.iter().map(|argument| match argument {
        CallArg::Pos(value)
        | CallArg::Kwarg(_, value)
        | CallArg::PosSplat(value)
        | CallArg::KwargSplat(value) => value,
    })
}
