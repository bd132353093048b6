//! Ansible's `#jinja2:` header, which sets the syntax of a node file and of the templates it loads.

use minijinja::machinery::Token;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Error, machinery};

use super::source_edits::{create_syntax_error, get_range};
use crate::diagnostic::{Code, Diagnostic, Result, SourceFile};

const PREFIX: &str = "#jinja2:";
/// The options that take a string, with their defaults.
const STRING_OPTIONS: [(&str, &str); 9] = [
    ("block_start_string", "{%"),
    ("block_end_string", "%}"),
    ("variable_start_string", "{{"),
    ("variable_end_string", "}}"),
    ("comment_start_string", "{#"),
    ("comment_end_string", "#}"),
    ("line_statement_prefix", ""),
    ("line_comment_prefix", ""),
    ("newline_sequence", "\n"),
];
const BOOLEAN_OPTIONS: [(&str, bool); 3] =
    [("trim_blocks", true), ("lstrip_blocks", false), ("keep_trailing_newline", false)];

#[derive(Clone)]
pub struct Header {
    syntax: SyntaxConfig,
    newline_sequence: String,
}

/// Returns the options of the header of `text` and the template after it, if it has a header.
pub fn split_header(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix(PREFIX)?;
    Some(rest.split_once('\n').unwrap_or((rest, "")))
}

impl Header {
    /// Parses `options`, the text after `#jinja2:` on the first line of `file`.
    pub fn parse_options(options: &str, file: &SourceFile) -> Result<Self> {
        let create_header_error = |problem: String| {
            let message = format!("cannot expand {}: invalid `{PREFIX}` header: {problem}", file.path);
            Diagnostic::new_error(Code::TemplateSyntax, message).with_origin(file.get_line_origin(1))
        };
        let mut strings = STRING_OPTIONS.map(|(_, default)| default.to_owned());
        let mut booleans = BOOLEAN_OPTIONS.map(|(_, default)| default);
        for pair in options.split(',') {
            let Some((key, literal)) = pair.split_once(':') else {
                return Err(
                    create_header_error(format!("expected `key: value`, found `{}`", pair.trim())).into()
                );
            };
            let (key, literal) = (key.trim(), literal.trim());
            if let Some(index) = BOOLEAN_OPTIONS.iter().position(|(name, _)| *name == key) {
                if !matches!(literal, "True" | "False") {
                    return Err(create_header_error(format!("`{key}` must be `True` or `False`")).into());
                }
                booleans[index] = literal == "True";
            } else if let Some(index) = STRING_OPTIONS.iter().position(|(name, _)| *name == key) {
                let is_disabled = literal == "None" && key.ends_with("_prefix");
                let value = if is_disabled { Some(String::new()) } else { parse_string(literal) };
                strings[index] =
                    value.ok_or_else(|| create_header_error(format!("`{key}` must be a quoted string")))?;
            } else {
                let names = STRING_OPTIONS.map(|(name, _)| name).into_iter();
                let names = names.chain(BOOLEAN_OPTIONS.map(|(name, _)| name));
                return Err(create_header_error(format!("unknown option `{key}`"))
                    .with_suggestion(key, names)
                    .into());
            }
        }
        let [
            block_start,
            block_end,
            variable_start,
            variable_end,
            comment_start,
            comment_end,
            statement_prefix,
            comment_prefix,
            newline_sequence,
        ] = strings;
        let [trim_blocks, lstrip_blocks, keep_trailing_newline] = booleans;
        if !matches!(newline_sequence.as_str(), "\n" | "\r\n" | "\r") {
            return Err(
                create_header_error(r"`newline_sequence` must be '\n', '\r\n' or '\r'".to_owned()).into()
            );
        }
        let syntax = SyntaxConfig::builder()
            .block_delimiters(block_start, block_end)
            .variable_delimiters(variable_start, variable_end)
            .comment_delimiters(comment_start, comment_end)
            .line_statement_prefix(statement_prefix)
            .line_comment_prefix(comment_prefix)
            .trim_blocks(trim_blocks)
            .lstrip_blocks(lstrip_blocks)
            .keep_trailing_newline(keep_trailing_newline)
            .build()
            .map_err(|_| {
                create_header_error("delimiters must be non-empty, and start delimiters distinct".to_owned())
            })?;
        Ok(Self { syntax, newline_sequence })
    }

    /// Translates `source`, which follows `skipped_line_count` lines of its file, to the default
    /// syntax. Every token keeps its line number in the file.
    pub fn translate_source(&self, source: &str, skipped_line_count: usize) -> Result<String, Error> {
        let mut output = String::with_capacity(source.len() * 2);
        let mut output_line = 1;
        let mut is_in_tag = false;
        for token in machinery::tokenize(source, false, self.syntax.clone()) {
            let (token, span) = token.map_err(|error| {
                let line = error.line().map_or(output_line, |line| line + skipped_line_count);
                let problem = error.detail().unwrap_or("invalid syntax");
                create_syntax_error(problem, line)
            })?;
            let token_line = span.start_line as usize + skipped_line_count;
            let padding = "\n".repeat(token_line.saturating_sub(output_line));
            output_line += padding.len();
            output.extend(if is_in_tag { [" ", &padding, ""] } else { ["{# ", &padding, " #}"] });
            is_in_tag = !matches!(token, Token::TemplateData(_) | Token::BlockEnd | Token::VariableEnd);
            let text = match token {
                Token::TemplateData(text) => &format!("{{{{ {} }}}}", self.quote_text(text)),
                Token::Str(text) => &self.quote_text(text),
                Token::BlockStart => "{%",
                Token::BlockEnd => "%}",
                Token::VariableStart => "{{",
                Token::VariableEnd => "}}",
                _ => &source[get_range(span)],
            };
            output_line += text.matches('\n').count();
            output.push_str(text);
        }
        Ok(output)
    }

    /// `text` as a string literal on one line, with `newline_sequence` for each line break.
    fn quote_text(&self, text: &str) -> String {
        serde_json::Value::from(text.replace('\n', &self.newline_sequence)).to_string()
    }

    /// Appends LF until `output` ends in as many as `template` does, as Ansible does.
    pub fn restore_trailing_newlines(template: &str, output: &mut String) {
        let count_newlines = |text: &str| text.len() - text.trim_end_matches('\n').len();
        let missing_count = count_newlines(template).saturating_sub(count_newlines(output));
        if !output.is_empty() {
            output.push_str(&"\n".repeat(missing_count));
        }
    }
}

fn parse_string(literal: &str) -> Option<String> {
    let tokens =
        machinery::tokenize(literal, true, Default::default()).collect::<Result<Vec<_>, _>>().ok()?;
    match tokens.as_slice() {
        [(Token::Str(text), _)] => Some((*text).to_owned()),
        [(Token::String(text), _)] => Some(text.to_string()),
        _ => None,
    }
}
