//! Lists the scalar values of a document as they are written: in file order, untyped, and without `<<` applied.

use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::{Event, ScalarStyle};

use super::loader;

/// A scalar that is not a key.
pub struct Leaf {
    /// Each enclosing key, followed by `:`. List indices are omitted.
    pub path: String,
    /// The text, or the decoded data of `!!binary`.
    pub bytes: Vec<u8>,
    /// The byte offset in the document.
    pub offset: usize,
    is_plain: bool,
}

impl Leaf {
    /// Returns the text if it has neither quotes nor a tag, so that its form determines its type.
    pub fn get_plain_text(&self) -> Option<&str> {
        str::from_utf8(&self.bytes).ok().filter(|_| self.is_plain)
    }
}

/// A collection whose end has not been parsed yet.
struct CollectionFrame {
    is_mapping: bool,
    is_key_expected: bool,
    path_length: usize,
}

/// Returns the leaves of the document `text`, or `None` if it is invalid or has an alias.
pub fn list_leaves(text: &str) -> Option<Vec<Leaf>> {
    let mut leaves = Vec::new();
    let mut frames: Vec<CollectionFrame> = Vec::new();
    let mut path = String::new();
    for result in loader::create_parser(text) {
        let (event, span) = result.ok()?;
        match event {
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                let is_mapping = matches!(event, Event::MappingStart { .. });
                frames.push(CollectionFrame {
                    is_mapping,
                    is_key_expected: is_mapping,
                    path_length: path.len(),
                });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => drop(frames.pop()),
            Event::Scalar { value, .. } if frames.last()?.is_key_expected => {
                path.extend([&*value, ":"]);
                frames.last_mut()?.is_key_expected = false;
                continue;
            }
            Event::Scalar { value, style, tag, .. } => {
                let bytes = match tag.as_deref().map(loader::get_tag_name).as_deref() {
                    Some("!!binary") => {
                        BASE64_STANDARD.decode(value.split_whitespace().collect::<String>()).ok()?
                    }
                    _ => value.as_bytes().to_vec(),
                };
                let is_plain = tag.is_none() && matches!(style, ScalarStyle::Plain { .. });
                let offset = span.start.byte_offset().unwrap_or(0);
                leaves.push(Leaf { path: path.clone(), bytes, offset, is_plain });
            }
            Event::Alias { .. } => return None,
            _ => continue,
        }
        // A value of the enclosing collection is complete.
        if let Some(frame) = frames.last_mut() {
            frame.is_key_expected = frame.is_mapping;
            path.truncate(frame.path_length);
        }
    }
    Some(leaves)
}
