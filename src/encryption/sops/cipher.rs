//! The encryption of SOPS values, and the MAC over all values of a file.

use aes_gcm::aead::consts::U32;
use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::aes::Aes256;
use aes_gcm::{AesGcm, Nonce};
use base64::prelude::{BASE64_STANDARD, Engine};
use bumpalo::Bump;
use sha2::{Digest, Sha256, Sha512};

use crate::diagnostic::Origin;
use crate::encryption::format_hex;
use crate::value::yaml::leaves::Leaf;
use crate::value::{ExtendedValue, Value, yaml};

/// SOPS uses a nonce of 32 bytes instead of the usual 12.
type Cipher = AesGcm<Aes256, U32>;

/// The fields of `ENC[AES256_GCM,data:...,iv:...,tag:...,type:...]`.
pub struct EncryptedValue<'t> {
    data: &'t str,
    nonce: &'t str,
    tag: &'t str,
    type_name: &'t str,
}

impl<'t> EncryptedValue<'t> {
    pub fn parse_text(text: &'t str) -> Option<Self> {
        let fields = text.strip_prefix("ENC[AES256_GCM,data:")?.strip_suffix(']')?;
        let (data, fields) = fields.split_once(",iv:")?;
        let (nonce, fields) = fields.split_once(",tag:")?;
        let (tag, type_name) = fields.split_once(",type:")?;
        Some(Self { data, nonce, tag, type_name })
    }

    /// Returns whether this is a comment, which `sops` stores as an item if it is inside a list.
    pub fn is_comment(&self) -> bool {
        self.type_name == "comment"
    }

    /// Converts `plaintext` to the type of this value. Returns `None` if it is not of that type.
    pub fn convert_plaintext<'a>(&self, arena: &'a Bump, plaintext: &[u8]) -> Option<Value<'a>> {
        Some(match (self.type_name, str::from_utf8(plaintext)) {
            ("str", Ok(text)) => Value::new_string(arena, text),
            ("str" | "bytes", _) => {
                Value::Extended(arena.alloc(ExtendedValue::Binary(arena.alloc_slice_copy(plaintext))))
            }
            ("int", Ok(text)) => Value::new_integer(arena, &text.parse().ok()?),
            ("float", Ok(text)) => Value::Float(parse_float(text)?),
            ("bool", Ok(text)) => Value::Bool(text.to_ascii_lowercase().parse().ok()?),
            ("time", Ok(text)) => yaml::load_fragment(arena, text, Origin::BUILT_IN).ok()?,
            _ => return None,
        })
    }
}

/// The key that encrypts all values of one file.
pub struct DataKey(Cipher);

impl DataKey {
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Cipher::new_from_slice(bytes).ok().map(Self)
    }

    /// Returns `None` if `value` was changed, or was encrypted with other `additional_data`.
    pub fn decrypt_value(&self, value: &EncryptedValue, additional_data: &str) -> Option<Vec<u8>> {
        let nonce = BASE64_STANDARD.decode(value.nonce).ok()?;
        let nonce = Nonce::<U32>::try_from(nonce.as_slice()).ok()?;
        let mut message = BASE64_STANDARD.decode(value.data).ok()?;
        BASE64_STANDARD.decode_vec(value.tag, &mut message).ok()?;
        self.0.decrypt(&nonce, Payload { msg: &message, aad: additional_data.as_bytes() }).ok()
    }
}

/// Hashes the plaintext of a file's values, in file order.
pub struct MacBuilder {
    hasher: Sha512,
    covers_unencrypted: bool,
}

impl MacBuilder {
    pub fn new(mac_only_encrypted: bool) -> Self {
        let mut hasher = Sha512::new();
        if mac_only_encrypted {
            hasher.update(Sha256::digest("sops"));
        }
        Self { hasher, covers_unencrypted: !mac_only_encrypted }
    }

    pub fn add_plaintext(&mut self, plaintext: &[u8]) {
        self.hasher.update(plaintext);
    }

    /// Adds a value that the file stores unencrypted.
    pub fn add_unencrypted(&mut self, leaf: &Leaf) {
        if !self.covers_unencrypted {
            return;
        }
        match leaf.get_plain_text().and_then(format_like_go) {
            Some(text) => self.hasher.update(text),
            None => self.hasher.update(&leaf.bytes),
        }
    }

    pub fn into_hex(self) -> String {
        format_hex(&self.hasher.finalize())
    }
}

/// Returns the text that `sops` hashes for the unquoted scalar `text`, if that differs from `text`.
fn format_like_go(text: &str) -> Option<String> {
    let hashed_text = match text {
        "~" | "null" | "Null" | "NULL" => "",
        "true" | "True" | "TRUE" => "True",
        "false" | "False" | "FALSE" => "False",
        ".inf" => "+Inf",
        "-.inf" => "-Inf",
        ".nan" => "NaN",
        _ if text.contains(['.', 'e', 'E']) => {
            let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
            return Some(number.to_string());
        }
        _ => return None,
    };
    Some(hashed_text.to_owned())
}

/// Accepts the infinity and NaN of both Go and YAML.
fn parse_float(text: &str) -> Option<f64> {
    text.replace(".inf", "inf").replace(".nan", "nan").parse().ok()
}
