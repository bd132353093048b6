//! Determines what is being typed from the text alone, because the line is often not valid YAML yet.

use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::index::ByteRange;
use crate::engine::syntax::{MergeMode, split_path};

/// The name that is being typed.
pub struct CompletionSite {
    pub kind: SiteKind,
    /// From the start of the name to the cursor.
    pub range: ByteRange,
}

pub enum SiteKind {
    /// A segment of a reference, after these keys.
    Reference(Vec<String>),
    /// A key of the dict at this path from the root of the document.
    Key(Vec<String>),
    /// The scalar or a list item of the key at this path.
    Value(Vec<String>),
}

/// A line in block style: `INDENTATION[- ][KEY: ]REST`.
struct BlockLine<'t> {
    indentation: usize,
    is_list_item: bool,
    /// The column after the indentation and the dashes.
    content_column: usize,
    key: Option<&'t str>,
    /// The column after the key's colon, or `content_column` if there is no key.
    value_column: usize,
}

impl<'t> BlockLine<'t> {
    fn parse_line(line: &'t str) -> Self {
        let mut content = line.trim_start_matches(' ');
        let indentation = line.len() - content.len();
        while let Some(item) = content.strip_prefix("- ") {
            content = item.trim_start_matches(' ');
        }
        let content_column = line.len() - content.len();
        let key = content.split_once(": ").map(|(key, _)| key).or_else(|| content.strip_suffix(':'));
        let key = key.filter(|key| !key.contains(['{', '[', '$']));
        let value_column = content_column + key.map_or(0, |key| key.len() + 1);
        Self { indentation, is_list_item: content_column > indentation, content_column, key, value_column }
    }
}

/// Returns the site at the end of `prefix`, the text before the cursor. A comment has none.
pub fn find_completion_site(prefix: &str, syntax: &SyntaxSettings) -> Option<CompletionSite> {
    let line_start = prefix.rfind(['\n', '\r']).map_or(0, |offset| offset + 1);
    let line = &prefix[line_start..];
    let create_site =
        |kind, name: &str| Some(CompletionSite { kind, range: prefix.len() - name.len()..prefix.len() });
    if let Some(path) = find_unclosed_reference(line, syntax) {
        let mut keys: Vec<_> = split_path(path, &syntax.delimiter).collect();
        let name = keys.pop()?;
        return create_site(SiteKind::Reference(keys.into_iter().map(str::to_owned).collect()), name);
    }
    if line.starts_with('#') || line.contains(" #") {
        return None;
    }
    let block_line = BlockLine::parse_line(line);
    let mut path = list_parent_keys(&prefix[..line_start], &block_line, syntax)?;
    let name = line.rsplit([' ', '[', '{', ',', '\'', '"']).next()?;
    if block_line.key.is_none() && !block_line.is_list_item {
        return create_site(SiteKind::Key(path), MergeMode::split_prefix(name, syntax).1);
    }
    path.extend(block_line.key.map(|key| normalize_key(key, syntax)));
    let value = line[block_line.value_column..].trim_start();
    if value.starts_with('{') {
        let is_at_key = !value.rsplit([',', '{']).next()?.contains(':') && value.matches('{').count() == 1;
        return create_site(SiteKind::Key(path), name).filter(|_| is_at_key);
    }
    // After `key:`, a value must be separated by a space.
    create_site(SiteKind::Value(path), name).filter(|_| !line.ends_with(':'))
}

/// Returns the text after the innermost reference opening in `line` that is not closed.
fn find_unclosed_reference<'l>(line: &'l str, syntax: &SyntaxSettings) -> Option<&'l str> {
    let (opening, closing) = &syntax.reference;
    let spellings = [(opening.as_str(), closing.as_str()), ("$<", ">")];
    let paths = spellings.into_iter().filter_map(|(opening, closing)| {
        let (before, path) = line.rsplit_once(opening)?;
        // Only `$<_` opens a reference.
        let is_opening = opening != "$<" || path.is_empty() || path.starts_with('_');
        (is_opening && !path.contains(closing) && !before.ends_with(&syntax.escape)).then_some(path)
    });
    paths.min_by_key(|path| path.len())
}

/// Returns the keys that enclose `line`, from the indentation of `preceding_text`. `None` in a block scalar.
fn list_parent_keys(preceding_text: &str, line: &BlockLine, syntax: &SyntaxSettings) -> Option<Vec<String>> {
    let mut keys = Vec::new();
    // A list item may have the same indentation as its key.
    let mut column_limit = line.indentation + usize::from(line.is_list_item);
    for text in preceding_text.rsplit(['\n', '\r']) {
        if text.trim().is_empty() || text.trim_start().starts_with('#') {
            continue;
        }
        let parent = BlockLine::parse_line(text);
        if parent.content_column < column_limit {
            if text[parent.value_column..].trim_start().starts_with(['|', '>']) {
                return None;
            }
            keys.extend(parent.key.map(|key| normalize_key(key, syntax)));
        }
        if parent.indentation < column_limit {
            column_limit = parent.indentation + usize::from(parent.is_list_item);
        }
    }
    keys.reverse();
    Some(keys)
}

fn normalize_key(key: &str, syntax: &SyntaxSettings) -> String {
    MergeMode::split_prefix(key.trim_end().trim_matches(['\'', '"']), syntax).1.to_owned()
}

/// The key or scalar that [`repair_line`] inserts.
pub const PLACEHOLDER: &str = "reclassify-placeholder";

/// Returns a replacement for the incomplete `line` that keeps the document's structure.
pub fn repair_line(line: &str, kind: &SiteKind) -> String {
    let block_line = BlockLine::parse_line(line);
    let prefix = &line[..block_line.value_column];
    match (kind, block_line.key) {
        (SiteKind::Key(_), None) => format!("{prefix}{PLACEHOLDER}: 0"),
        (SiteKind::Key(_), Some(_)) => format!("{prefix} {{}}"),
        (_, Some(_)) => format!("{prefix} {PLACEHOLDER}"),
        (_, None) => format!("{prefix}{PLACEHOLDER}"),
    }
}
