//! Encodes values as YAML or JSON.
//!
//! The output is deterministic: keys keep their order, and nothing depends on the time.

mod cache;
mod json;
mod output_value;
mod quote;
#[cfg(test)]
mod tests;
mod yaml;

use std::cell::RefCell;

use thread_local::ThreadLocal;

pub use self::output_value::OutputValue;

use self::cache::{EncodingCache, OptionalCache};
use self::json::JsonWriter;
use crate::value::Value;

/// An output format. It writes complete documents, or streams a large dict entry by entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoder {
    Yaml,
    Json,
    CompactJson,
}

impl Encoder {
    pub fn get_file_extension(self) -> &'static str {
        if self == Self::Yaml { "yml" } else { "json" }
    }

    fn create_json_writer<'o>(self, output: &'o mut Vec<u8>, cache: OptionalCache<'o>) -> JsonWriter<'o> {
        JsonWriter { output, cache, is_pretty: self == Self::Json }
    }

    /// Appends a complete document, including its final newline.
    pub fn write_document(self, output: &mut Vec<u8>, value: OutputValue) {
        self.write_document_with_cache(output, None, value);
    }

    fn write_document_with_cache(self, output: &mut Vec<u8>, cache: OptionalCache, value: OutputValue) {
        match self {
            Self::Yaml => yaml::write_document(output, cache, value.into_value()),
            _ => {
                self.create_json_writer(output, cache).write_value(value.into_value(), 0);
                output.push(b'\n');
            }
        }
    }

    /// Returns `value` as a complete document.
    pub fn to_bytes(self, value: OutputValue) -> Vec<u8> {
        let mut output = Vec::new();
        self.write_document(&mut output, value);
        output
    }

    /// Appends an entry of a streamed dict. The top-level dict has `depth` 0.
    pub fn write_entry(
        self,
        output: &mut Vec<u8>,
        depth: usize,
        is_first: bool,
        key: &str,
        value: OutputValue,
    ) {
        self.write_key(output, depth, is_first, key);
        self.write_entry_value(output, None, depth, value);
    }

    fn write_entry_value(self, output: &mut Vec<u8>, cache: OptionalCache, depth: usize, value: OutputValue) {
        match self {
            Self::Yaml => yaml::write_mapping_value(output, cache, value.into_value(), depth),
            _ => self.create_json_writer(output, cache).write_value(value.into_value(), depth + 1),
        }
    }

    /// Starts an entry whose value is a streamed dict, one level deeper.
    pub fn write_key(self, output: &mut Vec<u8>, depth: usize, is_first: bool, key: &str) {
        match self {
            Self::Yaml => {
                if is_first && depth > 0 {
                    output.push(b'\n');
                }
                write_indentation(output, depth);
                yaml::write_key(output, Value::String(key), depth);
            }
            _ => self.create_json_writer(output, None).write_key(key, depth, is_first),
        }
    }

    /// Ends a streamed dict.
    pub fn write_end(self, output: &mut Vec<u8>, depth: usize, is_empty: bool) {
        match self {
            Self::Yaml if is_empty => output.extend_from_slice(if depth == 0 { b"{}\n" } else { b" {}\n" }),
            Self::Yaml => {}
            _ => {
                self.create_json_writer(output, None).write_end(b"{}", depth, is_empty);
                if depth == 0 {
                    output.push(b'\n');
                }
            }
        }
    }

    /// Ends a failed stream with invalid syntax, so that no parser accepts the partial output.
    pub fn write_abort_marker(self, output: &mut Vec<u8>) {
        output.extend_from_slice(b"\n] incomplete: rendering failed\n");
    }
}

/// An [`Encoder`] for many nodes, which reuses the bytes of the dicts that they share. Threads can
/// share it; each has its own cache, and all caches are freed with the encoder.
pub struct CachingEncoder {
    encoder: Encoder,
    caches: ThreadLocal<RefCell<EncodingCache>>,
}

impl CachingEncoder {
    pub fn new(encoder: Encoder) -> Self {
        Self { encoder, caches: ThreadLocal::new() }
    }

    /// See [`Encoder::write_document`].
    pub fn write_document(&self, output: &mut Vec<u8>, value: OutputValue) {
        self.encoder.write_document_with_cache(output, Some(self.caches.get_or_default()), value);
    }

    /// See [`Encoder::write_entry`].
    pub fn write_entry(
        &self,
        output: &mut Vec<u8>,
        depth: usize,
        is_first: bool,
        key: &str,
        value: OutputValue,
    ) {
        self.encoder.write_key(output, depth, is_first, key);
        self.encoder.write_entry_value(output, Some(self.caches.get_or_default()), depth, value);
    }
}

#[inline]
fn write_indentation(output: &mut Vec<u8>, depth: usize) {
    // A fixed-size copy avoids a call to `memset`, and indentation is a third of all output.
    const SPACES: [u8; 32] = [b' '; 32];
    let end = output.len() + 2 * depth;
    if 2 * depth <= SPACES.len() {
        output.extend_from_slice(&SPACES);
        output.truncate(end);
    } else {
        output.resize(end, b' ');
    }
}
