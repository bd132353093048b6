//! Validates a node's `_files` parameter and renders the files that it declares.

use std::path::Path;

use foldhash::HashMap;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, create_limit_error};
use crate::engine::settings::read_choice;
use crate::util::limits;
use crate::value::encode::Encoder;
use crate::value::{DictField, Field, Value};

/// A file is private unless its entry sets `mode`, because parameters contain passwords.
const DEFAULT_MODE: u32 = 0o600;
/// Leaves room for the output directory's path within the 4,096 bytes of `PATH_MAX`.
const MAX_PATH_BYTES: usize = 1024;
/// `NAME_MAX` on Linux.
const MAX_NAME_BYTES: usize = 255;

/// A rendered file for one node.
#[derive(Clone, Debug)]
pub struct NodeFile {
    /// The absolute path on the node.
    pub path: String,
    pub content: String,
    /// The permission bits on the node.
    pub mode: u32,
    /// The origin of the declaration.
    pub origin: Origin,
}

/// The `generator` of an entry, and its `options`.
pub struct GeneratorCall<'a> {
    pub name: Field<'a>,
    /// Empty, and located at `name`, if the entry has no `options`.
    pub options: DictField<'a>,
}

/// Renders the files in `declarations`. `expand_template` renders the template that a field names,
/// and `run_generator` the file of a built-in generator.
///
/// Paths must be normalized, so two different paths never name the same file.
pub fn render_file_declarations(
    declarations: &Field,
    expand_template: impl Fn(&Field) -> Result<String>,
    run_generator: impl Fn(&GeneratorCall) -> Result<String>,
) -> Result<Vec<NodeFile>> {
    let mut errors = Diagnostics::default();
    let mut files = Vec::new();
    let mut total_bytes = 0;
    for (path, entry) in
        declarations.read_dict()?.iter().filter(|(_, entry)| !matches!(entry.value, Value::Null))
    {
        let result = render_file(path, &entry, &expand_template, &run_generator);
        let Some(file) = errors.collect_errors(result) else { continue };
        total_bytes += file.content.len();
        if total_bytes > limits::MAX_EXPANDED_BYTES {
            return Err(create_limit_error(limits::MAX_EXPANDED_BYTES, "bytes in one node's files")
                .with_origin(file.origin)
                .into());
        }
        files.push(file);
    }
    errors.extend(find_path_conflicts(&files));
    errors.into_result().map(|_| files)
}

/// Returns an error for each file that has another of `files` as an ancestor.
fn find_path_conflicts(files: &[NodeFile]) -> Diagnostics {
    let mut errors = Diagnostics::default();
    let origins_by_path: HashMap<_, _> =
        files.iter().map(|file| (Path::new(&file.path), file.origin)).collect();
    for file in files {
        if let Some(ancestor_origin) =
            Path::new(&file.path).ancestors().skip(1).find_map(|directory| origins_by_path.get(directory))
        {
            let message =
                format!("a parent directory of `{}` is also declared as a file in `_files`", file.path);
            errors.push(
                Diagnostic::new_error(Code::FileConflict, message)
                    .with_origin(file.origin)
                    .with_label(*ancestor_origin, "the file"),
            );
        }
    }
    errors
}

fn render_file(
    path: &str,
    entry: &Field,
    expand_template: impl Fn(&Field) -> Result<String>,
    run_generator: impl Fn(&GeneratorCall) -> Result<String>,
) -> Result<NodeFile> {
    if let Some(problem) = find_path_problem(path) {
        return Err(entry.create_error(Code::FilePath, problem).into());
    }
    let fields = entry.read_dict()?;
    fields.reject_unknown_keys(&["template", "data", "format", "generator", "options", "mode"])?;
    let mode = fields.read_optional("mode", read_file_mode)?.unwrap_or(DEFAULT_MODE);
    let (source_key, source) = select_content_source(path, &fields)?;
    let content = match source_key {
        "template" => expand_template(&source)?,
        "data" => encode_data(path, &fields, &source)?,
        _ => {
            let empty_options = Field::new(format!("{}:options", entry.path), Value::Null, source.origin);
            let options = fields.get_field("options").unwrap_or(empty_options).read_dict()?;
            run_generator(&GeneratorCall { name: source, options })?
        }
    };
    Ok(NodeFile { path: path.to_owned(), content, mode, origin: entry.origin })
}

/// Returns the key and the field of the entry's only `template`, `data` or `generator`.
fn select_content_source<'a>(path: &str, fields: &DictField<'a>) -> Result<(&'static str, Field<'a>)> {
    let entry = fields.as_field();
    let mut sources =
        ["template", "data", "generator"].into_iter().filter_map(|key| Some((key, fields.get_field(key)?)));
    let Some((source_key, source)) = sources.next() else {
        return Err(entry.create_error(Code::MissingKey, "needs `template`, `data` or `generator`").into());
    };
    if let Some((other_key, other)) = sources.next() {
        let error =
            entry.create_error(Code::BadStructure, format!("has both `{source_key}` and `{other_key}`"));
        let help = format!("to replace what a class wrote, spell the key `~{path}`");
        return Err(error.with_origin(source.origin).with_origin(other.origin).with_help(help).into());
    }
    for (key, required_key) in [("format", "data"), ("options", "generator")] {
        if source_key != required_key
            && let Some(field) = fields.get_field(key)
        {
            return Err(field
                .create_error(Code::BadStructure, format!("is only for `{required_key}`"))
                .into());
        }
    }
    Ok((source_key, source))
}

fn find_path_problem(path: &str) -> Option<String> {
    let Some(components) = path.strip_prefix('/').map(|relative_path| relative_path.split('/')) else {
        return Some("must be an absolute path, as on the node".to_owned());
    };
    if components.clone().any(|component| matches!(component, "" | "." | "..")) {
        Some("must name a file, with no `..`, `.` or empty component".to_owned())
    } else if path.contains(char::is_control) {
        Some("must not contain a control character".to_owned())
    } else if path.len() > MAX_PATH_BYTES
        || components.clone().any(|component| component.len() > MAX_NAME_BYTES)
    {
        Some(format!("exceeds the limit of {MAX_PATH_BYTES} bytes, or {MAX_NAME_BYTES} in one name"))
    } else {
        None
    }
}

/// Parses a string of octal digits. An integer is rejected, because YAML reads `644` and `0644` differently.
pub fn read_file_mode(field: &Field) -> Result<u32> {
    let digits = field.value.as_str().filter(|text| matches!(text.len(), 3..=5) && !text.starts_with('+'));
    let mode = digits.and_then(|digits| u32::from_str_radix(digits, 8).ok()).filter(|mode| *mode <= 0o7777);
    mode.ok_or_else(|| {
        let problem = match field.value {
            Value::Int(_) => "is a number to YAML, and must be octal digits in quotes",
            _ => "must be octal digits in quotes",
        };
        field.create_error(Code::FileMode, problem).with_help("write it as '0644'").into()
    })
}

/// Encodes `data` in the declared `format`, or else in the format that the extension of `path` implies.
fn encode_data(path: &str, fields: &DictField, data: &Field) -> Result<String> {
    let formats = [("yaml", Some(Encoder::Yaml)), ("json", Some(Encoder::Json)), ("text", None)];
    let extension = Path::new(path).extension().and_then(|extension| extension.to_str());
    let declared_format = fields.read_optional("format", |format| read_choice(format, &formats))?;
    let encoder = match (declared_format, data.value, extension) {
        (Some(encoder), ..) => encoder,
        (None, Value::String(_), _) => None,
        (None, _, Some("yml" | "yaml")) => Some(Encoder::Yaml),
        (None, _, Some("json")) => Some(Encoder::Json),
        _ => {
            return Err(data
                .create_type_error("text")
                .with_help("or add `format: yaml` or `format: json`")
                .into());
        }
    };
    match encoder {
        Some(encoder) => {
            Ok(String::from_utf8_lossy(&encoder.to_bytes(data.value.reveal_secrets())).into_owned())
        }
        None => Ok(data.read_string()?.to_owned()),
    }
}
