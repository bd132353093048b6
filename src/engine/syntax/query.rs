//! Parses inventory queries: `[+Option...] [exports:path] [if CONDITION [and
//! or CONDITION]...]`.

use bumpalo::Bump;

use super::{SyntaxError, parse_key_path};
use crate::diagnostic::Code;
use crate::engine::settings::SyntaxSettings;
use crate::value::{Key, Value};

/// A parsed `$[ ... ]`.
#[derive(Debug)]
pub struct Query<'a> {
    pub all_environments: bool,
    pub ignore_errors: bool,
    /// The distinct exports that the query names.
    pub exports: &'a [&'a [Key<'a>]],
    /// The index in `exports` of the value to return for each node. With `None`, the result is a list of node names.
    pub selected: Option<usize>,
    /// Applied left to right, with no precedence.
    pub conditions: &'a [Condition<'a>],
    pub source: &'a str,
}

/// A comparison of an export with an operand.
#[derive(Clone, Copy, Debug)]
pub struct Condition<'a> {
    /// How it combines with the preceding conditions.
    pub operator: LogicalOperator,
    /// An index into [`Query::exports`].
    pub export: usize,
    pub is_equality: bool,
    pub operand: Operand<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogicalOperator {
    And,
    Or,
}

/// The value that an export is compared with.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    Literal(Value<'a>),
    /// `self:path`, a parameter of the querying node.
    OwnParameter(&'a [Key<'a>]),
}

/// Either operand of `==` or `!=`.
enum ParsedOperand<'a> {
    Export(&'a [Key<'a>]),
    Other(Operand<'a>),
}

pub(super) fn parse_query<'a>(
    arena: &'a Bump,
    syntax: &SyntaxSettings,
    text: &'a str,
    source: &'a str,
) -> Result<Query<'a>, SyntaxError> {
    let mut parser = Parser { arena, syntax, rest: text, exports: Vec::new() };
    let mut all_environments = false;
    let mut ignore_errors = false;
    loop {
        if parser.consume_keyword("+AllEnvs") {
            all_environments = true;
        } else if parser.consume_keyword("+IgnoreErrors") {
            ignore_errors = true;
        } else {
            break;
        }
    }
    let mut selected = None;
    let first_word = parser.parse_word()?;
    if !first_word.eq_ignore_ascii_case("if") {
        selected = Some(parser.intern_export(&parse_key_path(arena, first_word, syntax)[1..]));
    }
    let mut conditions = Vec::new();
    if selected.is_none() || parser.consume_keyword("if") {
        conditions.push(parser.parse_condition(LogicalOperator::Or)?);
        while let Some(operator) = parser.parse_operator() {
            conditions.push(parser.parse_condition(operator)?);
        }
    }
    if !parser.rest.trim().is_empty() {
        let expected = if conditions.is_empty() { "`if`" } else { "`and`, `or`" };
        return Err(SyntaxError::new(format!("expected {expected} or the end of the query")));
    }
    let exports = arena.alloc_slice_copy(&parser.exports);
    let conditions = arena.alloc_slice_copy(&conditions);
    Ok(Query { all_environments, ignore_errors, exports, selected, conditions, source })
}

struct Parser<'a, 'm> {
    arena: &'a Bump,
    syntax: &'m SyntaxSettings,
    rest: &'a str,
    exports: Vec<&'a [Key<'a>]>,
}

fn create_expression_error(cause: &str) -> SyntaxError {
    SyntaxError::with_code(Code::QueryExpression, cause)
}

impl<'a> Parser<'a, '_> {
    /// Consumes `keyword` if it is next, ignoring case. As in reclass, no space needs to follow it.
    fn consume_keyword(&mut self, keyword: &str) -> bool {
        match self.rest.trim_start().split_at_checked(keyword.len()) {
            Some((word, rest)) if word.eq_ignore_ascii_case(keyword) => {
                self.rest = rest;
                true
            }
            _ => false,
        }
    }

    fn parse_operator(&mut self) -> Option<LogicalOperator> {
        if self.consume_keyword("and") {
            Some(LogicalOperator::And)
        } else if self.consume_keyword("or") {
            Some(LogicalOperator::Or)
        } else {
            None
        }
    }

    fn parse_word(&mut self) -> Result<&'a str, SyntaxError> {
        let rest = self.rest.trim_start();
        let (word, rest) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
        self.rest = rest;
        if word.is_empty() {
            Err(SyntaxError::new("unexpected end of query: expected an export or an operand"))
        } else {
            Ok(word)
        }
    }

    /// Returns the index of `path` in `exports`, adding it if necessary.
    fn intern_export(&mut self, path: &'a [Key<'a>]) -> usize {
        if let Some(index) = self.exports.iter().position(|export| *export == path) {
            return index;
        }
        self.exports.push(path);
        self.exports.len() - 1
    }

    fn parse_condition(&mut self, operator: LogicalOperator) -> Result<Condition<'a>, SyntaxError> {
        let left = self.parse_operand()?;
        let is_equality = self.consume_keyword("==");
        if !is_equality && !self.consume_keyword("!=") {
            return Err(SyntaxError::new("invalid query condition: expected `==` or `!=` after a space"));
        }
        match (left, self.parse_operand()?) {
            (ParsedOperand::Export(path), ParsedOperand::Other(operand))
            | (ParsedOperand::Other(operand), ParsedOperand::Export(path)) => {
                Ok(Condition { operator, export: self.intern_export(path), is_equality, operand })
            }
            _ => Err(create_expression_error(
                "invalid query condition: expected exactly one `exports:name` operand",
            )),
        }
    }

    fn parse_operand(&mut self) -> Result<ParsedOperand<'a>, SyntaxError> {
        let word = self.parse_word()?;
        let path = parse_key_path(self.arena, word, self.syntax);
        let literal = match path[0].as_str().to_ascii_lowercase().as_str() {
            "exports" => return Ok(ParsedOperand::Export(&path[1..])),
            "self" if path.len() == 1 => {
                return Err(create_expression_error("invalid query operand `self`: expected `self:name`"));
            }
            "self" => return Ok(ParsedOperand::Other(Operand::OwnParameter(&path[1..]))),
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            _ => self.parse_number(word).unwrap_or(Value::String(word)),
        };
        Ok(ParsedOperand::Other(Operand::Literal(literal)))
    }

    fn parse_number(&self, word: &str) -> Option<Value<'a>> {
        let digits = word.strip_prefix('-').unwrap_or(word);
        if !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
            None
        } else if digits.contains('.') {
            word.parse().ok().map(Value::Float)
        } else {
            Value::new_integer(self.arena, &word.parse().ok()?).into()
        }
    }
}
