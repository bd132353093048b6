//! Builds values from parser events. No module outside `yaml` uses the parser.
//!
//! As in PyYAML, a duplicate key has its first position and its last value, `<<` is shallow and its
//! keys come first, and a file contains one document.

use bumpalo::Bump;
use foldhash::HashMap;
use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};
use hashbrown::HashTable;

use super::scalar;
use crate::diagnostic::{Code, Diagnostic, Origin, Result};
use crate::value::{Entry, ExtendedValue, Key, List, LocatedValue, Map, Value};

/// Up to this many keys, a linear search is faster than hashing.
const MAX_LINEAR_SEARCH_KEYS: usize = 16;
/// Line breaks in YAML 1.1, which the parser treats as ordinary characters.
const UNICODE_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];
/// These terminate an anchor name in libyaml, but the parser includes them in the name.
const ANCHOR_TERMINATORS: [char; 5] = [':', '?', '%', '@', '`'];

/// Determines the origins of the loaded values.
#[derive(Clone, Copy)]
pub enum OriginMode {
    /// The text is a complete file, and each value gets its offset in that file.
    File(Origin),
    /// Every value gets this origin.
    Fixed(Origin),
    /// Like `File`, for a saved inventory: the limits apply to each node, not to the document.
    Dump(Origin),
}

/// Returns a parser for `text` whose options match libyaml.
pub fn create_parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! {
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
        bom_inside_document_as_content: true,
        emit_anchor_events: true,
    };
    Parser::new_from_str_with_options(text, options)
}

/// Returns the root value of the document in `text`, or null if there is no document.
pub fn load_root<'a>(arena: &'a Bump, text: &str, origin_mode: OriginMode) -> Result<LocatedValue<'a>> {
    let mut loader = Loader {
        arena,
        text,
        origin_mode,
        open_collections: Vec::new(),
        completed_nodes: Vec::new(),
        entries: Vec::new(),
        anchors: HashMap::default(),
    };
    loader.reject_unicode_breaks()?;
    let mut parser = create_parser(text);
    while let Some(result) = parser.next_event() {
        let (event, span) = result.map_err(|error| loader.convert_parse_error(&error))?;
        loader.handle_event(event, span.start)?;
    }
    let (OriginMode::File(origin) | OriginMode::Fixed(origin) | OriginMode::Dump(origin)) = origin_mode;
    Ok(loader.completed_nodes.pop().map_or(LocatedValue { value: Value::Null, origin }, |node| node.item))
}

/// A completely parsed value.
#[derive(Clone, Copy)]
struct Node<'a> {
    item: LocatedValue<'a>,
    is_merge_key: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum CollectionType {
    List,
    Pairs,
    Map,
    Set,
}

/// A collection whose end has not been parsed yet.
struct CollectionFrame {
    collection_type: CollectionType,
    /// The index of its first member in `completed_nodes`.
    first_member_index: usize,
    anchor_id: usize,
    origin: Origin,
}

struct Loader<'a, 't> {
    arena: &'a Bump,
    text: &'t str,
    origin_mode: OriginMode,
    open_collections: Vec<CollectionFrame>,
    /// The members of all open collections; a mapping's keys and values alternate.
    completed_nodes: Vec<Node<'a>>,
    entries: Vec<Entry<'a>>,
    anchors: HashMap<usize, Value<'a>>,
}

fn create_yaml_error(origin: Origin, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new_error(Code::Yaml, message).with_origin(origin)
}

impl<'a> Loader<'a, '_> {
    fn get_marker_origin(&self, marker: &Marker) -> Origin {
        self.get_offset_origin(marker.byte_offset().unwrap_or(0))
    }

    fn get_offset_origin(&self, offset: usize) -> Origin {
        match self.origin_mode {
            OriginMode::File(start) | OriginMode::Dump(start) => Origin::new(start.file, offset),
            OriginMode::Fixed(origin) => origin,
        }
    }

    fn reject_unicode_breaks(&self) -> Result<()> {
        if self.text.is_ascii() {
            return Ok(());
        }
        let Some((offset, character)) =
            self.text.char_indices().find(|(_, character)| UNICODE_BREAKS.contains(character))
        else {
            return Ok(());
        };
        let code = u32::from(character);
        let message = format!("the invisible character U+{code:04X} ends a line for some YAML readers only");
        let help = format!("delete it, or write `\\u{code:04X}` inside double quotes");
        Err(create_yaml_error(self.get_offset_origin(offset), message).with_help(help).into())
    }

    fn convert_parse_error(&self, error: &ScanError) -> Diagnostic {
        let diagnostic = create_yaml_error(
            self.get_marker_origin(error.marker()),
            format!("invalid YAML: {}", error.info()),
        );
        let line = self.text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
        let is_in_flow_collection = matches!(
            error.kind(),
            ErrorKind::ExpectedFlowSequenceSeparator | ErrorKind::ExpectedFlowMappingSeparator
        );
        if self.text.lines().any(|line| line.starts_with("<<<<<<< ")) {
            diagnostic.with_help("the file contains an unresolved merge conflict")
        } else if is_in_flow_collection && line.contains("${") {
            diagnostic.with_help("inside [...] and {...}, put a reference in quotes")
        } else {
            diagnostic
        }
    }

    fn handle_event(&mut self, event: Event, start: Marker) -> Result<()> {
        let origin = self.get_marker_origin(&start);
        match event {
            // libyaml also rejects an empty key. A template produces one from an undefined variable.
            Event::Scalar {
                style: ScalarStyle::Plain { implicit: true, .. },
                anchor_id: 0,
                tag: None,
                ..
            } if self.is_key_missing(&start) => {
                return Err(create_yaml_error(origin, "invalid YAML: there is no key before this `:`").into());
            }
            Event::Scalar { value: text, style, anchor_id, tag, .. } => {
                self.add_scalar(&text, style, tag.as_deref(), anchor_id, origin)?;
            }
            Event::Alias { anchor_id, .. } => {
                let value = *self.anchors.get(&anchor_id).ok_or_else(|| {
                    create_yaml_error(origin, "recursive alias: it is inside its own anchor")
                })?;
                self.push_node(LocatedValue { value, origin }, 0, false);
            }
            Event::SequenceStart { anchor_id, tag, .. } => {
                self.start_collection(CollectionType::List, tag.as_deref(), anchor_id, origin)?
            }
            Event::MappingStart { anchor_id, tag, .. } => {
                self.start_collection(CollectionType::Map, tag.as_deref(), anchor_id, origin)?
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end_collection()?,
            Event::Anchor { name, .. } if name.contains(ANCHOR_TERMINATORS) => {
                let help = "use letters, digits, `-` and `_`; if this is text, put it in quotes";
                return Err(create_yaml_error(
                    origin,
                    "ambiguous anchor name: YAML parsers disagree on where it ends",
                )
                .with_help(help)
                .into());
            }
            Event::DocumentStart { .. } if !self.completed_nodes.is_empty() => {
                return Err(create_yaml_error(
                    origin,
                    "unexpected second YAML document: expected one document per file",
                )
                .into());
            }
            _ => {}
        }
        Ok(())
    }

    fn add_scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        anchor_id: usize,
        origin: Origin,
    ) -> Result<()> {
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        let is_merge_key = match tag {
            None => is_plain && text == "<<",
            Some(tag) if tag.original() == "!" => text == "<<",
            Some(tag) => get_tag_name(tag) == "!!merge" && self.is_key_expected(),
        };
        let value = match tag {
            _ if is_merge_key => Ok(Value::new_string(self.arena, text)),
            None if is_plain => scalar::parse_plain_scalar(self.arena, text),
            None => Ok(Value::new_string(self.arena, text)),
            Some(tag) if tag.original() == "!" => scalar::parse_plain_scalar(self.arena, text),
            Some(tag)
                if matches!(&*tag.original(), "!vault" | "!vault-encrypted")
                    && text.starts_with("$ANSIBLE_VAULT;") =>
            {
                Ok(self.build_vault_value(text, origin))
            }
            Some(tag) => {
                // The parser reports an absent value as `~`.
                let is_absent = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                scalar::parse_tagged_scalar(self.arena, &get_tag_name(tag), if is_absent { "" } else { text })
            }
        };
        let value = value.map_err(|cause| create_yaml_error(origin, cause))?;
        self.push_node(LocatedValue { value, origin }, anchor_id, is_merge_key);
        Ok(())
    }

    /// Returns the dict that represents a `!vault` scalar in Ansible's JSON.
    fn build_vault_value(&self, text: &str, origin: Origin) -> Value<'a> {
        let key = Key::new(self.arena, crate::value::reserved_keys::ANSIBLE_VAULT);
        Value::from_entries(self.arena, [Entry { key, value: Value::new_string(self.arena, text), origin }])
    }

    /// Returns whether the next node is a key of the innermost open mapping.
    fn is_key_expected(&self) -> bool {
        self.open_collections.last().is_some_and(|frame| {
            frame.collection_type == CollectionType::Map
                && (self.completed_nodes.len() - frame.first_member_index).is_multiple_of(2)
        })
    }

    /// Returns whether a key is expected at `marker`, and no `?` marks it as explicitly empty.
    fn is_key_missing(&self, marker: &Marker) -> bool {
        let preceding_text = self.text.get(..marker.byte_offset().unwrap_or(0)).unwrap_or_default();
        self.is_key_expected() && preceding_text.split_whitespace().next_back() != Some("?")
    }

    fn start_collection(
        &mut self,
        untagged_type: CollectionType,
        tag: Option<&Tag>,
        anchor_id: usize,
        origin: Origin,
    ) -> Result<()> {
        let collection_type = match (untagged_type, tag.map(get_tag_name).as_deref()) {
            (_, None | Some("!"))
            | (CollectionType::List, Some("!!seq"))
            | (CollectionType::Map, Some("!!map")) => untagged_type,
            (CollectionType::List, Some("!!omap" | "!!pairs")) => CollectionType::Pairs,
            (CollectionType::Map, Some("!!set")) => CollectionType::Set,
            (_, Some(_)) => return Err(create_yaml_error(origin, scalar::UNKNOWN_TAG).into()),
        };
        self.open_collections.push(CollectionFrame {
            collection_type,
            first_member_index: self.completed_nodes.len(),
            anchor_id,
            origin,
        });
        Ok(())
    }

    fn end_collection(&mut self) -> Result<()> {
        let Some(CollectionFrame { collection_type, first_member_index, anchor_id, origin }) =
            self.open_collections.pop()
        else {
            return Ok(());
        };
        let arena = self.arena;
        let members = self.completed_nodes[first_member_index..].iter().map(|node| node.item);
        let value = match collection_type {
            CollectionType::List => Value::List(List::new(arena, arena.alloc_slice_fill_iter(members))),
            CollectionType::Pairs => Value::List(List::new(
                arena,
                arena.alloc_slice_try_fill_iter(members.map(|item| build_pair(arena, item)))?,
            )),
            CollectionType::Map => Value::Map(self.build_mapping(first_member_index)?),
            CollectionType::Set => {
                Value::Extended(arena.alloc(ExtendedValue::Set(self.build_mapping(first_member_index)?)))
            }
        };
        let is_exempt_from_limits =
            matches!(self.origin_mode, OriginMode::Dump(_)) && self.open_collections.len() < 2;
        if !is_exempt_from_limits && let Some(error) = value.check_limits() {
            return Err(error.with_origin(origin).into());
        }
        self.completed_nodes.truncate(first_member_index);
        self.push_node(LocatedValue { value, origin }, anchor_id, false);
        Ok(())
    }

    fn push_node(&mut self, item: LocatedValue<'a>, anchor_id: usize, is_merge_key: bool) {
        if anchor_id != 0 {
            self.anchors.insert(anchor_id, item.value);
        }
        self.completed_nodes.push(Node { item, is_merge_key });
    }

    fn build_mapping(&mut self, first_member_index: usize) -> Result<&'a Map<'a>> {
        let (pairs, _) = self.completed_nodes[first_member_index..].as_chunks::<2>();
        self.entries.clear();
        for [_, merge_value] in pairs.iter().filter(|[key, _]| key.is_merge_key) {
            let sources = match merge_value.item.value {
                Value::List(list) => list.items,
                _ => std::slice::from_ref(&merge_value.item),
            };
            // The first mapping of a list takes precedence, so it is added last.
            for source in sources.iter().rev() {
                let Value::Map(map) = source.value else {
                    return Err(create_yaml_error(
                        source.origin,
                        "invalid value of `<<`: expected a mapping or a list of mappings",
                    )
                    .into());
                };
                self.entries.extend(map.entries);
            }
        }
        for [key, value] in pairs.iter().filter(|[key, _]| !key.is_merge_key) {
            let LocatedValue { value: key, origin } = key.item;
            if matches!(key, Value::List(_) | Value::Map(_) | Value::Extended(ExtendedValue::Set(_))) {
                let error = create_yaml_error(origin, format!("{} cannot be a key", key.get_type_name()));
                return Err(error.with_help("if this is text such as `{{ name }}`, put it in quotes").into());
            }
            self.entries.push(Entry {
                key: Key::from_value(self.arena, key),
                value: value.item.value,
                origin,
            });
        }
        deduplicate_entries(&mut self.entries);
        Ok(Map::new_shared(self.arena, self.arena.alloc_slice_copy(&self.entries)))
    }
}

pub fn get_tag_name(tag: &Tag) -> String {
    tag.suffix_in_namespace("tag:yaml.org,2002:").map_or_else(|| tag.original(), |name| format!("!!{name}"))
}

fn build_pair<'a>(arena: &'a Bump, item: LocatedValue<'a>) -> Result<LocatedValue<'a>> {
    let &[Entry { key, value, origin }] = item.value.as_entries() else {
        return Err(create_yaml_error(
            item.origin,
            "each item of an ordered map must be a mapping with one key",
        )
        .into());
    };
    let items = arena.alloc([LocatedValue { value: key.to_value(), origin }, LocatedValue { value, origin }]);
    Ok(LocatedValue {
        value: Value::Extended(arena.alloc(ExtendedValue::Pair(List::new(arena, items)))),
        origin,
    })
}

/// Leaves one entry for each key, with the first position and the last value.
fn deduplicate_entries(entries: &mut Vec<Entry>) {
    let mut index_table =
        (entries.len() > MAX_LINEAR_SEARCH_KEYS).then(|| HashTable::<usize>::with_capacity(entries.len()));
    let mut unique_count = 0;
    for read_index in 0..entries.len() {
        let entry = entries[read_index];
        let has_same_key = |index: &usize| entries[*index].key == entry.key;
        let index = match &mut index_table {
            Some(index_table) => {
                let get_key_hash = |index: &usize| entries[*index].key.get_hash();
                *index_table
                    .entry(entry.key.get_hash(), has_same_key, get_key_hash)
                    .or_insert(unique_count)
                    .get()
            }
            None => (0..unique_count).find(has_same_key).unwrap_or(unique_count),
        };
        if index == unique_count {
            entries[unique_count] = entry;
            unique_count += 1;
        } else {
            entries[index] = Entry { key: entries[index].key, ..entry };
        }
    }
    entries.truncate(unique_count);
}
