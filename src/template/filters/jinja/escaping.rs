//! Filters that escape strings for HTML, XML and URLs.

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, State};

use crate::template::runtime::arguments::{bind_arguments, register_filter};
use crate::template::runtime::errors::create_error;
use crate::template::runtime::strings::{charge_bytes, convert_to_string, escape_html};
use crate::template::runtime::traversal::{collect_items, read_entries};
use crate::template::runtime::types::JinjaValue;

pub fn register_filters(environment: &mut Environment) {
    for name in ["escape", "e"] {
        register_filter(environment, name, |state, value, arguments| {
            let [] = bind_arguments(arguments, [])?;
            escape_html(state, value).map(JinjaValue::from_safe_string)
        });
    }
    register_filter(environment, "forceescape", |state, value, arguments| {
        let [] = bind_arguments(arguments, [])?;
        escape_html(state, &convert_to_string(state, value)?.into()).map(JinjaValue::from_safe_string)
    });
    register_filter(environment, "safe", |state, value, arguments| {
        let [] = bind_arguments(arguments, [])?;
        convert_to_string(state, value).map(JinjaValue::from_safe_string)
    });
    register_filter(environment, "urlencode", encode_url);
    register_filter(environment, "xmlattr", format_xml_attributes);
}

/// Percent-encodes `value` as Python's `urllib.parse` does for a path, or for a query string.
fn quote_url_component(state: &State, value: &JinjaValue, is_query: bool) -> Result<String, Error> {
    let string = convert_to_string(state, value)?;
    charge_bytes(state, string.len() * 3)?;
    let encoded: String = url::form_urlencoded::byte_serialize(string.as_bytes()).collect();
    let encoded = encoded.replace('*', "%2A").replace("%7E", "~");
    Ok(if is_query { encoded } else { encoded.replace('+', "%20").replace("%2F", "/") })
}

fn encode_url(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [] = bind_arguments(arguments, [])?;
    let pairs: Vec<Vec<JinjaValue>> = match value.kind() {
        ValueKind::Map => {
            read_entries(state, value)?.into_iter().map(|(key, item)| vec![key, item]).collect()
        }
        ValueKind::Seq | ValueKind::Iterable => collect_items(state, value)?
            .iter()
            .map(|pair| collect_items(state, pair))
            .collect::<Result<_, _>>()?,
        _ => return quote_url_component(state, value, false).map(JinjaValue::from),
    };
    let mut fields = Vec::new();
    for pair in pairs {
        let [key, item] = &pair[..] else {
            return Err(create_error(format!(
                "each item must be a key and a value, got {} values",
                pair.len()
            )));
        };
        fields.push(
            [quote_url_component(state, key, true)?, quote_url_component(state, item, true)?].join("="),
        );
    }
    Ok(fields.join("&").into())
}

fn format_xml_attributes(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [autospace] = bind_arguments(arguments, ["autospace"])?;
    let mut attributes = String::new();
    for (name, item) in read_entries(state, value)? {
        if item.is_none() || item.is_undefined() {
            continue;
        }
        if name
            .as_str()
            .is_none_or(|name| name.contains([' ', '\t', '\n', '\r', '\x0b', '\x0c', '/', '>', '=']))
        {
            return Err(create_error(format!("{name:?} is not a valid attribute name")));
        }
        if !attributes.is_empty() || autospace.get_bool(true) {
            attributes.push(' ');
        }
        attributes += &format!("{}=\"{}\"", escape_html(state, &name)?, escape_html(state, &item)?);
    }
    let is_markup = *state.auto_escape() != minijinja::AutoEscape::None;
    Ok(if is_markup { JinjaValue::from_safe_string(attributes) } else { attributes.into() })
}
