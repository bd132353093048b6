//! YAML filters. The values equal PyYAML's, and the layout is that of our own encoder.

use bumpalo::Bump;
use minijinja::{Environment, Error, State};

use crate::diagnostic::Origin;
use crate::template::runtime::arguments::{bind_arguments, register_filter};
use crate::template::runtime::containers::create_list;
use crate::template::runtime::convert::{Access, to_jinja_value, to_value};
use crate::template::runtime::errors::{create_error, require_defined};
use crate::template::runtime::types::JinjaValue;
use crate::value::encode::Encoder;
use crate::value::{Value, yaml};

pub fn register_filters(environment: &mut Environment) {
    for (name, is_nice) in [("to_yaml", false), ("to_nice_yaml", true)] {
        register_filter(environment, name, move |state, value, arguments| {
            format_yaml(state, value, arguments, is_nice)
        });
    }
    register_filter(environment, "from_yaml", |state, value, arguments| {
        bind_arguments(arguments, [])?;
        require_defined(value)?.as_str().map_or(Ok(value.clone()), |source| parse_document(state, source))
    });
    register_filter(environment, "from_yaml_all", |state, value, arguments| {
        bind_arguments(arguments, [])?;
        let Some(source) = require_defined(value)?.as_str().or(value.is_none().then_some("")) else {
            return Ok(value.clone());
        };
        let documents = split_documents(source).into_iter().map(|source| parse_document(state, source));
        documents.collect::<Result<Vec<_>, _>>().map(create_list)
    });
}

fn parse_document(state: &State, source: &str) -> Result<JinjaValue, Error> {
    state.consume_fuel(source.len() as u64)?;
    let arena = Bump::new();
    let document = yaml::load_fragment(&arena, source, Origin::BUILT_IN)
        .map_err(|errors| create_error(errors.iter().map(|error| &*error.message).collect::<String>()))?;
    state.consume_fuel(document.estimate_encoded_size() as u64 / 8)?;
    Ok(to_jinja_value(document, Access::Mutable))
}

/// Splits a stream before each `---` line. YAML allows that marker nowhere inside a document.
fn split_documents(source: &str) -> Vec<&str> {
    let mut documents = Vec::new();
    let (mut start, mut offset) = (0, 0);
    let mut has_content = false;
    for line in source.split_inclusive('\n') {
        if has_content && line.starts_with("---") && line.split_ascii_whitespace().next() == Some("---") {
            documents.push(&source[start..offset]);
            start = offset;
        }
        has_content |=
            !(line.trim().is_empty() || line.trim_start().starts_with('#') || line.starts_with('%'));
        offset += line.len();
    }
    documents.extend(has_content.then(|| &source[start..]));
    documents
}

fn format_yaml(
    state: &State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
    is_nice: bool,
) -> Result<JinjaValue, Error> {
    let names = ["indent", "sort_keys", "default_flow_style", "explicit_start", "explicit_end", "width"];
    // `indent` and `width` affect only the layout.
    let [indent, sort_keys, flow_style, explicit_start, explicit_end, _] = bind_arguments(arguments, names)?;
    indent.get_integer()?;
    let arena = Bump::new();
    let value = to_value(state, &arena, value, sort_keys.get_bool(true))?;
    let is_flow = match flow_style.get_value() {
        Some(flow_style) if !flow_style.is_none() => flow_style.is_true(),
        None if is_nice => false,
        _ => {
            let entry_values = value.as_entries().iter().map(|entry| entry.value);
            !entry_values.chain(value.as_items().iter().map(|item| item.value)).any(is_collection)
        }
    };
    let mut output = String::from(if explicit_start.get_bool(false) { "---\n" } else { "" });
    if is_flow && is_collection(value) {
        output += &format_flow(value);
        output.push('\n');
    } else {
        output += &encode_value(Encoder::Yaml, value);
    }
    if explicit_end.get_bool(false) {
        output.push_str("...\n");
    }
    Ok(output.into())
}

fn is_collection(value: Value) -> bool {
    matches!(value, Value::List(_) | Value::Map(_))
}

fn encode_value(encoder: Encoder, value: Value) -> String {
    String::from_utf8_lossy(&encoder.to_bytes(value.reveal_secrets())).into_owned()
}

/// `value` in flow style, on one line.
fn format_flow(value: Value) -> String {
    let is_flow_safe = |character: char| character.is_alphanumeric() || "._-/ ".contains(character);
    let encoder = match value {
        Value::List(list) => {
            let items: Vec<_> = list.items.iter().map(|item| format_flow(item.value)).collect();
            return format!("[{}]", items.join(", "));
        }
        Value::Map(map) => {
            let pairs = map
                .entries
                .iter()
                .map(|entry| [entry.key.to_value(), entry.value].map(format_flow).join(": "));
            return format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "));
        }
        Value::String(text) if !text.chars().all(is_flow_safe) => Encoder::CompactJson,
        _ => Encoder::Yaml,
    };
    encode_value(encoder, value).trim_end().to_owned()
}
