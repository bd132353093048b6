//! Dict keys, hashed once when they are read.

use std::hash::{BuildHasher, Hash, Hasher};

use bumpalo::Bump;
use foldhash::fast::FixedState;

use super::{Value, python};

/// A dict key. One that is not a string, such as `443` or `true`, also stores its typed value.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a>(&'a KeyData<'a>);

#[derive(Debug)]
struct KeyData<'a> {
    text: &'a str,
    hash: u64,
    typed_value: Option<&'a Value<'a>>,
    is_word: bool,
}

impl<'a> Key<'a> {
    pub fn new(arena: &'a Bump, text: &'a str) -> Self {
        let is_word =
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.'));
        Self(arena.alloc(KeyData {
            text,
            hash: FixedState::default().hash_one(text),
            typed_value: None,
            is_word,
        }))
    }

    pub fn from_value(arena: &'a Bump, value: Value<'a>) -> Self {
        if let Value::String(text) = value {
            return Self::new(arena, text);
        }
        let text = arena.alloc_str(&python::format_value(value));
        Self(arena.alloc(KeyData {
            text,
            hash: value.compute_equality_hash(),
            typed_value: Some(arena.alloc(value)),
            is_word: false,
        }))
    }

    /// Returns Python's `str` of the key.
    pub fn as_str(self) -> &'a str {
        self.0.text
    }

    pub fn is_string(self) -> bool {
        self.0.typed_value.is_none()
    }

    /// Returns whether the key is a string of only ASCII letters, digits, `_`, `-` and `.`. This is
    /// precomputed, because a key is encoded far more often than it is loaded.
    pub fn is_word(self) -> bool {
        self.0.is_word
    }

    pub fn to_value(self) -> Value<'a> {
        self.0.typed_value.copied().unwrap_or(Value::String(self.0.text))
    }

    pub fn get_hash(self) -> u64 {
        self.0.hash
    }

    pub fn copy_into<'b>(self, arena: &'b Bump) -> Key<'b> {
        Key::from_value(arena, self.to_value().copy_into(arena))
    }
}

impl PartialEq for Key<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.hash == other.0.hash
            && match (self.0.typed_value, other.0.typed_value) {
                (None, None) => self.0.text == other.0.text,
                (Some(left), Some(right)) => left == right || self.0.text == other.0.text,
                _ => false,
            }
    }
}

impl Eq for Key<'_> {}

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}
