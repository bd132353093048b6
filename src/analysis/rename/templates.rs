//! Finds the class names and key paths that a Jinja template looks up.

use minijinja::machinery::{Token, tokenize};

use super::key::{KeyUse, KeyUseForm};
use crate::engine::syntax::index::ByteRange;

/// The keywords after which an identifier declares a local variable.
const BINDING_KEYWORDS: [&str; 4] = ["set", "for", "as", "macro"];

/// The tokens that occur in a lookup.
#[derive(Clone, Copy, PartialEq)]
enum LookupToken<'t> {
    Identifier(&'t str),
    /// A string literal without escape sequences.
    Literal(&'t str),
    Dot,
    OpenBracket,
    CloseBracket,
    OpenParenthesis,
    Assignment,
    Pipe,
    Other,
}

use LookupToken::{
    Assignment, CloseBracket, Dot, Identifier, Literal, OpenBracket, OpenParenthesis, Other, Pipe,
};

/// Returns the tokens of `text` up to its first syntax error, and their ranges without quotes.
fn list_tokens(text: &str) -> (Vec<LookupToken<'_>>, Vec<ByteRange>) {
    let tokens = tokenize(text, false, Default::default()).map_while(Result::ok);
    let convert_token = |(token, span): (Token, minijinja::machinery::Span)| {
        let range = span.start_offset as usize..span.end_offset as usize;
        let token = match token {
            Token::Str(_) => {
                let content_range = range.start + 1..range.end - 1;
                return (Literal(&text[content_range.clone()]), content_range);
            }
            Token::Ident(_) => Identifier(&text[range.clone()]),
            Token::Dot => Dot,
            Token::BracketOpen => OpenBracket,
            Token::BracketClose => CloseBracket,
            Token::ParenOpen => OpenParenthesis,
            Token::Assign => Assignment,
            Token::Pipe => Pipe,
            _ => Other,
        };
        (token, range)
    };
    tokens.map(convert_token).unzip()
}

pub fn is_identifier(name: &str) -> bool {
    !name.starts_with(char::is_numeric)
        && name.chars().all(|character| character.is_alphanumeric() || character == '_')
}

/// Returns the range of `name` in each `nodes_with('name')` and `'name' in node.classes`.
pub fn find_class_lookups(text: &str, name: &str) -> Vec<ByteRange> {
    let (tokens, ranges) = list_tokens(text);
    let is_lookup = |index: usize| {
        let following_tokens = tokens[index + 1..].trim_prefix(&[Identifier("not")]);
        tokens[..index].ends_with(&[Identifier("nodes_with"), OpenParenthesis])
            || matches!(following_tokens, [Identifier("in"), Identifier(_), Dot, Identifier("classes"), ..])
    };
    let indices = (0..tokens.len()).filter(|&index| tokens[index] == Literal(name) && is_lookup(index));
    indices.map(|index| ranges[index].clone()).collect()
}

/// Returns the last segment of each lookup of `key_path`, such as `a.b`, `a['b']` or `node.parameters.a.b`.
pub fn find_key_lookups(text: &str, key_path: &[String]) -> Vec<KeyUse> {
    let (tokens, ranges) = list_tokens(text);
    let Some((root, members)) = key_path.split_first() else { return Vec::new() };
    let is_local_variable = tokens.array_windows().any(|pair| {
        matches!(pair, [Identifier(keyword), Identifier(name)] if name == root && BINDING_KEYWORDS.contains(keyword))
    });
    let mut uses = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let is_attribute_or_filter = matches!(tokens[..index].last(), Some(Dot | Pipe | Identifier("is")));
        let is_call_or_argument = matches!(tokens.get(index + 1), Some(Assignment | OpenParenthesis));
        let last_index = match token {
            Identifier("parameters") if is_attribute_or_filter => match_members(&tokens, index, key_path),
            Identifier(name)
                if name == root && !(is_attribute_or_filter || is_call_or_argument || is_local_variable) =>
            {
                match_members(&tokens, index, members)
            }
            _ => None,
        };
        if let Some(last_index) = last_index {
            let is_literal = matches!(tokens[last_index], Literal(_));
            let form = if is_literal { KeyUseForm::Reference } else { KeyUseForm::Identifier };
            uses.push(KeyUse { range: ranges[last_index].clone(), form });
        }
    }
    uses
}

/// If the token at `object_index` is followed by an access to each of `members`, returns the index of
/// the last name.
fn match_members(tokens: &[LookupToken], object_index: usize, members: &[String]) -> Option<usize> {
    let mut name_index = object_index;
    let mut next_index = object_index + 1;
    for member in members {
        let (name, name_offset, length) = match tokens.get(next_index..)? {
            [Dot, Identifier("get"), OpenParenthesis, Literal(name), ..] => (name, 3, 5),
            [Dot, Identifier(name), ..] => (name, 1, 2),
            [OpenBracket, Literal(name), CloseBracket, ..] => (name, 1, 3),
            _ => return None,
        };
        if name != member {
            return None;
        }
        name_index = next_index + name_offset;
        next_index += length;
    }
    Some(name_index)
}
