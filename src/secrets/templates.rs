//! Finds the parameters that templates write as passwords, and the secrets that `.yml.j2` files copy.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::content::{self, PLACEHOLDER};
use super::key_patterns::SecretKeyPatterns;
use super::key_tree::Write;
use crate::engine::settings::Settings;
use crate::engine::syntax::Section;
use crate::template::TemplateLoader;
use crate::value::key_path::Wildcard;
use crate::value::workspace::Workspace;

/// The path segment for a key or an item that is not a literal.
const ANY_KEY: &str = "*";

/// The tags of a template. Their content is scanned as text, because the template may not compile.
#[derive(Default)]
struct TemplateTags<'t> {
    /// The template without its statements, and with a [`PLACEHOLDER`] for each of `expressions`.
    output: String,
    /// The content of each `{{ }}`.
    expressions: Vec<&'t str>,
    /// The content of each `{% %}`.
    statements: Vec<&'t str>,
}

impl<'t> TemplateTags<'t> {
    fn from_source(source: &'t str) -> Self {
        let mut tags = Self::default();
        let mut remainder = source;
        while let Some(offset) = remainder.find('{') {
            tags.output.push_str(&remainder[..offset]);
            remainder = &remainder[offset..];
            let closing = match remainder.get(..2) {
                Some("{{") => "}}",
                Some("{%") => "%}",
                Some("{#") => "#}",
                _ => {
                    tags.output.push('{');
                    remainder = &remainder[1..];
                    continue;
                }
            };
            let Some((body, after_tag)) = remainder[2..].split_once(closing) else { break };
            let body = body.trim_matches(['-', '+']).trim();
            if closing == "}}" {
                tags.output.push(PLACEHOLDER);
                tags.expressions.push(body);
            } else if closing == "%}" {
                tags.statements.push(body);
            }
            remainder = after_tag;
        }
        tags.output.push_str(remainder);
        tags
    }

    /// Iterates over each variable of a `set` or `for`, with its expression and whether it is a `for`.
    fn iter_bindings(&self) -> impl Iterator<Item = (&'t str, &'t str, bool)> {
        self.statements.iter().filter_map(|statement| {
            let (keyword, body) = statement.split_once(' ')?;
            let (targets, expression) = match keyword {
                "set" | "with" => body.split_once('=')?,
                "for" => body.split_once(" in ")?,
                _ => return None,
            };
            // The last target of `for key, value in` is the member.
            Some((targets.rsplit(',').next()?.trim(), expression.trim(), keyword == "for"))
        })
    }

    fn iter_imported_names(&self) -> impl Iterator<Item = &'t str> {
        let is_import = |statement: &&&str| {
            ["include", "import", "from", "extends"].iter().any(|keyword| statement.starts_with(keyword))
        };
        self.statements.iter().filter(is_import).filter_map(|statement| statement.split(['"', '\'']).nth(1))
    }
}

/// Returns the key paths that the templates `names`, and those that they import, write as passwords.
pub fn find_password_paths(
    workspace: &Workspace,
    settings: &Settings,
    patterns: &SecretKeyPatterns,
    names: Vec<&str>,
) -> Vec<(Section, Vec<Wildcard>)> {
    let loader = TemplateLoader::new(workspace, settings.iter_template_directories().collect());
    let mut pending_names: Vec<String> = names.into_iter().map(str::to_owned).collect();
    let mut visited_names = HashSet::default();
    let mut paths = Vec::new();
    while let Some(name) = pending_names.pop() {
        if !visited_names.insert(name.clone()) {
            continue;
        }
        let Ok(Some(file)) = loader.find_template(&name) else { continue };
        let tags = TemplateTags::from_source(&file.text);
        pending_names.extend(tags.iter_imported_names().map(str::to_owned));
        let mut variables = HashMap::<&str, Vec<Vec<&str>>>::default();
        for (variable, expression, is_loop) in tags.iter_bindings() {
            let mut bound_paths = expand_variable(&variables, parse_path(expression));
            bound_paths.iter_mut().for_each(|path| path.extend(is_loop.then_some(ANY_KEY)));
            let known_paths = variables.entry(variable).or_default();
            known_paths.extend(bound_paths);
            known_paths.truncate(MAX_VARIABLE_PATHS);
        }
        for index in content::find_password_placeholders(patterns, &tags.output) {
            let Some(expression) = tags.expressions.get(index) else { continue };
            paths.extend(
                expand_variable(&variables, parse_path(expression))
                    .iter()
                    .filter_map(|path| convert_path(path)),
            );
        }
    }
    paths
}

/// Bounds the work for a variable that is assigned from itself many times.
const MAX_VARIABLE_PATHS: usize = 256;

/// Returns the paths that `path` may stand for, given the paths that each variable was assigned.
fn expand_variable<'t>(
    variables: &HashMap<&str, Vec<Vec<&'t str>>>,
    path: Vec<&'t str>,
) -> Vec<Vec<&'t str>> {
    match path.first().and_then(|name| variables.get(name)) {
        Some(prefixes) => prefixes.iter().map(|prefix| [prefix, &path[1..]].concat()).collect(),
        None => vec![path],
    }
}

/// Returns the keys of the attribute and subscript chain that `expression` starts with.
fn parse_path(expression: &str) -> Vec<&str> {
    let mut path = Vec::new();
    let mut remainder = expression.trim_start_matches(['(', ' ']);
    loop {
        let (name, after_name) =
            remainder.split_at(remainder.find(|c| !is_name_character(c)).unwrap_or(remainder.len()));
        remainder = after_name;
        match remainder.strip_prefix('(').and_then(|call| call.split_once(')')) {
            Some((arguments, after_call)) => {
                path.extend((name == "get").then(|| parse_subscript(arguments)));
                remainder = after_call;
            }
            None => path.extend((!name.is_empty()).then_some(name)),
        }
        while let Some((subscript, after_subscript)) =
            remainder.strip_prefix('[').and_then(|rest| rest.split_once(']'))
        {
            path.push(parse_subscript(subscript));
            remainder = after_subscript;
        }
        let Some(after_dot) = remainder.strip_prefix('.') else { return path };
        remainder = after_dot;
    }
}

fn parse_subscript(subscript: &str) -> &str {
    subscript
        .trim()
        .strip_prefix(['"', '\''])
        .and_then(|key| key.split(['"', '\'']).next())
        .unwrap_or(ANY_KEY)
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Converts a template's path, which may go through another node's `parameters` or `exports`.
fn convert_path(path: &[&str]) -> Option<(Section, Vec<Wildcard>)> {
    let (section, keys) = match path.iter().position(|key| matches!(*key, "parameters" | "exports")) {
        Some(index) if path[index] == "exports" => (Section::Exports, &path[index + 1..]),
        Some(index) => (Section::Parameters, &path[index + 1..]),
        None => (Section::Parameters, path),
    };
    keys.first().filter(|key| **key != ANY_KEY)?;
    Some((section, keys.iter().map(|key| Wildcard::new(key)).collect()))
}

/// Returns the `writes` that a `.yml.j2` file expands from a secret variable, such as `conf.bmc.pass`.
pub fn find_expanded_secrets<'a>(
    workspace: &Workspace,
    patterns: &SecretKeyPatterns,
    writes: impl Iterator<Item = Write<'a>>,
) -> Vec<Write<'a>> {
    let mut ranges_by_file = HashMap::default();
    let is_expanded_secret = |write: &Write| {
        let ranges = ranges_by_file.entry(write.origin.file).or_insert_with(|| {
            let position = workspace.get_source_map().get_position(write.origin);
            let template = position.map(|position| position.file).filter(|file| file.path.ends_with(".j2"));
            template.map_or_default(|file| find_secret_lines(patterns, &file.text))
        });
        ranges.iter().any(|range| range.contains(&write.origin.get_offset()))
    };
    writes.filter(is_expanded_secret).collect()
}

/// Returns the byte range of each line of `source` whose value has an expression that reads a secret.
fn find_secret_lines(patterns: &SecretKeyPatterns, source: &str) -> Vec<Range<usize>> {
    let tags = TemplateTags::from_source(source);
    let reads_secret = |secret_variables: &HashSet<&str>, expression: &str| {
        expression.split(|character| !is_name_character(character)).any(|name| {
            secret_variables.contains(name)
                || (patterns.matches_key(name) && patterns.find_attribute(name).is_none())
        })
    };
    let mut secret_variables = HashSet::default();
    for (variable, expression, _) in tags.iter_bindings() {
        if reads_secret(&secret_variables, expression) {
            secret_variables.insert(variable);
        }
    }
    let get_indentation = |line: &str| line.len() - line.trim_start().len();
    let mut lines = Vec::new();
    for expression in tags.expressions.iter().filter(|expression| reads_secret(&secret_variables, expression))
    {
        let Some(range) = source.substr_range(expression) else { continue };
        let line_start = source[..range.start].rfind('\n').map_or(0, |offset| offset + 1);
        lines.push(line_start..range.end);
        // The origin of a block scalar is the line of its key.
        let indentation = get_indentation(&source[line_start..]);
        let is_parent = |line: &&str| {
            !line.trim().is_empty() && !line.starts_with('{') && get_indentation(line) < indentation
        };
        let parent_line = source[..line_start].lines().rev().find(is_parent);
        lines.extend(parent_line.and_then(|line| source.substr_range(line)).map(Range::from));
    }
    lines
}
