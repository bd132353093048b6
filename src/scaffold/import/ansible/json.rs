//! Converts the JSON of `ansible-inventory` to values, with exact numbers and the source's key order.

use bumpalo::Bump;
use foldhash::HashMap;
use serde_json::Value as Json;

use crate::adapters::ansible::{UNSAFE_KEY, has_template};
use crate::diagnostic::Origin;
use crate::scaffold::import::entity::Parameters;
use crate::value::{Value, yaml};

/// The only key of a dict that wraps the text of a number.
const NUMBER_KEY: &str = "__reclassify_number";

/// Parses indented JSON, which has one scalar on a line. Numbers other than 64-bit integers are wrapped as
/// text, because `serde_json` rounds them and rejects `Infinity`.
pub fn parse_output(text: &str) -> serde_json::Result<Json> {
    let mut wrapped = String::with_capacity(text.len());
    for line in text.lines() {
        let content = line.trim_end_matches(',');
        match content.rsplit_once(' ') {
            Some((before, token)) if token.parse::<i64>().is_err() && token.parse::<f64>().is_ok() => {
                wrapped += &format!("{before}{{\"{NUMBER_KEY}\": \"{token}\"}}{}", &line[content.len()..]);
            }
            _ => wrapped += line,
        }
    }
    serde_json::from_str(&wrapped)
}

/// Returns the strings of the list `json`.
pub fn list_strings(json: &Json) -> Vec<&str> {
    json.as_array().into_iter().flatten().filter_map(Json::as_str).collect()
}

/// Converts variables. `ansible-inventory` sorts keys, but templates iterate over a dict in file order.
pub struct VariableReader<'a> {
    arena: &'a Bump,
    /// The keys of a dict in file order, by the dict's own key and its sorted keys.
    key_orders: HashMap<(&'a str, Vec<&'a str>), Vec<&'a str>>,
}

impl<'a> VariableReader<'a> {
    /// Takes the key order from those of `source_texts` that are YAML.
    pub fn new(arena: &'a Bump, source_texts: &[String]) -> Self {
        let mut reader = Self { arena, key_orders: HashMap::default() };
        for text in source_texts {
            if let Ok(document) = yaml::load_fragment(arena, &text.replace("!unsafe", ""), Origin::BUILT_IN) {
                reader.record_key_orders("", document);
            }
        }
        reader
    }

    fn record_key_orders(&mut self, key: &'a str, value: Value<'a>) {
        let keys: Vec<_> = value.as_entries().iter().map(|entry| entry.key.as_str()).collect();
        if keys.len() > 1 {
            let mut sorted_keys = keys.clone();
            sorted_keys.sort_unstable();
            self.key_orders.entry((key, sorted_keys)).or_insert(keys);
        }
        for entry in value.as_entries() {
            self.record_key_orders(entry.key.as_str(), entry.value);
        }
        for item in value.as_items() {
            self.record_key_orders(key, item.value);
        }
    }

    /// Converts the dict `variables`. Null has no variables.
    pub fn read_variables(&self, variables: &'a Json) -> Parameters<'a> {
        let entries = variables.as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.as_str(), self.read_value(key, value))).collect()
    }

    fn read_value(&self, key: &'a str, json: &'a Json) -> Value<'a> {
        let entries = match json {
            Json::Null => return Value::Null,
            Json::Bool(boolean) => return Value::Bool(*boolean),
            Json::Number(number) => return self.parse_number(&number.to_string()),
            Json::String(text) => return Value::String(text),
            Json::Array(items) => {
                return Value::new_list(self.arena, items.iter().map(|item| self.read_value(key, item)));
            }
            Json::Object(entries) => entries,
        };
        if let Some(text) = json[NUMBER_KEY].as_str() {
            return self.parse_number(text);
        }
        if let Some(text) = json[UNSAFE_KEY].as_str().map(Value::String).filter(|&text| !has_template(text)) {
            return text;
        }
        let mut sorted_keys: Vec<_> = entries.keys().map(String::as_str).collect();
        sorted_keys.sort_unstable();
        let identity = (key, sorted_keys);
        let keys = self.key_orders.get(&identity).unwrap_or(&identity.1);
        Value::new_map(self.arena, keys.iter().map(|&key| (key, self.read_value(key, &json[key]))))
    }

    fn parse_number(&self, text: &str) -> Value<'a> {
        match text.parse() {
            Ok(integer) => Value::new_integer(self.arena, &integer),
            Err(_) => text.parse().map_or(Value::Null, Value::Float),
        }
    }
}
