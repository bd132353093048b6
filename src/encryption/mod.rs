//! Decrypts SOPS files and eyaml values, and recognizes the ciphertext that a host decrypts.

pub mod ciphertext;
pub mod eyaml;
mod program;
pub mod sops;
mod tree;

use bumpalo::Bump;
use sha2::{Digest, Sha256};

pub use tree::find_value;

use crate::diagnostic::{Code, Diagnostic, Origin};
use crate::value::{LocatedValue, Value};
use tree::{Replacement, replace_strings};

const PLACEHOLDER_PREFIX: &str = "<encrypted:";
const MARKER_KEY: &str = "__encrypted_value";

/// What happens to a value whose key is not available.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DecryptionMode {
    /// It is an error for each node that needs it. Every output for machines uses this mode.
    #[default]
    Required,
    /// It is opaque: a placeholder replaces it.
    Optional,
    /// Like `Optional`, but `sops` and `eyaml` do not run: they can prompt, or contact a key service
    /// that the file under review names.
    WithoutPrograms,
}

/// The reason that a value has no plaintext. It is reported when a node needs the value.
#[derive(Debug)]
pub struct DecryptionFailure<'a> {
    pub code: Code,
    pub message: &'a str,
    pub help: &'a str,
}

impl<'a> DecryptionFailure<'a> {
    fn from_diagnostic(arena: &'a Bump, error: &Diagnostic) -> &'a Self {
        let help = arena.alloc_str(error.help.as_deref().unwrap_or_default());
        arena.alloc(Self { code: error.code, message: arena.alloc_str(&error.message), help })
    }

    pub fn to_diagnostic(&self, origin: Origin) -> Diagnostic {
        Diagnostic::new_error(self.code, self.message).with_origin(origin).with_help(self.help)
    }
}

/// The state of a file's encrypted values, which are the scalars whose origin is secret.
#[derive(Clone, Copy, Debug)]
pub enum EncryptionState<'a> {
    /// The file is not encrypted.
    Plain,
    /// Each is literal: its plaintext or a placeholder.
    Literal,
    Failed(&'a DecryptionFailure<'a>),
}

/// Returns the text that represents an opaque value. It changes if `ciphertext` does, for `diff`.
pub fn create_placeholder(ciphertext: &str) -> String {
    format!("{PLACEHOLDER_PREFIX}{}>", format_hex(&Sha256::digest(ciphertext)[..8]))
}

/// Returns whether `value` is, or contains, text that is built from an opaque value.
pub fn contains_placeholder(value: Value) -> bool {
    let has_prefix = |value: Value| value.as_str().is_some_and(|text| text.contains(PLACEHOLDER_PREFIX));
    find_value(value, Origin::BUILT_IN, &has_prefix).is_some()
}

/// Returns `value` with a marker in place of each text that is built from an opaque value.
pub fn replace_placeholders_with_markers<'a>(arena: &'a Bump, value: Value<'a>) -> Value<'a> {
    let replace_text = |text: &str| match text.contains(PLACEHOLDER_PREFIX) {
        true => Replacement::Secret(create_marker(arena)),
        false => Replacement::Keep,
    };
    replace_strings(arena, LocatedValue { value, origin: Origin::BUILT_IN }, &replace_text)
        .map_or(value, |root| root.value)
}

/// Returns a value that a template cannot read. The failure shows that it needs an encrypted value.
fn create_marker(arena: &Bump) -> Value<'_> {
    Value::new_map(arena, [(MARKER_KEY, Value::Null)])
}

pub fn is_marker(value: Value) -> bool {
    matches!(value.as_entries(), [entry] if entry.key.as_str() == MARKER_KEY)
}

fn format_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect()
}
