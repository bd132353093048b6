//! Detects secrets by key name.
//!
//! Key names are compared in lower case, with `-`, `.` and spaces replaced by `_`. A camel-case name
//! is also compared in snake case. The last matching pattern decides, and a leading `!` exempts.

use std::cell::LazyCell;

use super::public_values::{Attribute, is_switch};
use crate::engine::settings::review::ReviewSettings;
use crate::value::key_path::Wildcard;

/// `docs/secrets.md` lists these patterns.
const DEFAULT_PATTERNS: &str = "*password* *passwd* *passphrase* *pass *pwd *pw *secret* *token* \
    *credential* *_key *apikey *accesskey *authkey *masterkey *sharedkey *encryptionkey *privkey *privatekey* \
    *private_key* *_key_data *ssh_private *keyring *kek psk *_psk auth *_auth authorization datastore_endpoint \
    *dockerconfigjson *snmp_community rocommunity rwcommunity !*public_key !*_file !*_path !*_dir !*_stdin \
    !secrets_encryption* !*bypass !*compass !proxy_pass !*secret_ref !*secret_key_ref !*image_pull_secrets \
    !existing_secret !*_webhook_version";

/// Patterns for the names of keys that hold secrets. An empty list disables all masking.
#[derive(Clone, Debug)]
pub struct SecretKeyPatterns(Vec<KeyPattern>);

#[derive(Clone, Debug)]
struct KeyPattern {
    wildcard: Wildcard,
    /// A prefilter: a key matches only if it contains all of these letters, and most keys do not.
    letter_mask: u32,
    is_exemption: bool,
    /// Whether the pattern is from the setting `secret_keys`.
    is_configured: bool,
}

impl KeyPattern {
    fn parse_pattern(pattern: &str, is_configured: bool) -> Self {
        let name = normalize_key(pattern.trim_prefix('!'));
        Self {
            letter_mask: compute_letter_mask(&name),
            wildcard: Wildcard::new(&name),
            is_exemption: pattern.starts_with('!'),
            is_configured,
        }
    }
}

impl SecretKeyPatterns {
    /// Returns the default patterns followed by `secret_keys`, or no patterns if `reveal_secrets` is set.
    pub fn from_settings(settings: &ReviewSettings) -> Self {
        if settings.reveal_secrets {
            return Self(Vec::new());
        }
        Self::from_secret_keys(&settings.secret_keys)
    }

    /// Returns the default patterns followed by `secret_keys`, for checks that `--reveal` must not disable.
    pub fn from_secret_keys(secret_keys: &[String]) -> Self {
        let default_patterns =
            DEFAULT_PATTERNS.split_whitespace().map(|text| KeyPattern::parse_pattern(text, false));
        let configured_patterns = secret_keys.iter().map(|text| KeyPattern::parse_pattern(text, true));
        Self(default_patterns.chain(configured_patterns).collect())
    }

    pub fn is_disabled(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether the values below a key named `key` are secret.
    pub fn matches_key(&self, key: &str) -> bool {
        self.find_last_match(key).is_some_and(|pattern| !pattern.is_exemption)
    }

    /// Returns the attribute of a secret that `key` names, unless `secret_keys` makes `key` secret.
    pub fn find_attribute(&self, key: &str) -> Option<Attribute> {
        let attribute = Attribute::from_key(&convert_camel_case(key).unwrap_or_else(|| normalize_key(key)))?;
        let is_configured =
            self.find_last_match(key).is_some_and(|pattern| pattern.is_configured && !pattern.is_exemption);
        (!is_configured).then_some(attribute)
    }

    fn find_last_match(&self, key: &str) -> Option<&KeyPattern> {
        let letter_mask = compute_letter_mask(key);
        let spellings = LazyCell::new(|| [Some(normalize_key(key)), convert_camel_case(key)]);
        self.0.iter().rfind(|pattern| {
            pattern.letter_mask & !letter_mask == 0
                && spellings.iter().flatten().any(|spelling| pattern.wildcard.matches_name(spelling))
        })
    }

    /// Returns whether a line of `text` assigns a value to a secret key.
    pub(super) fn contains_secret_setting(&self, text: &str) -> bool {
        text.lines().any(|line| {
            self.find_secret_value_offset(line).is_some_and(|offset| !is_switch(line[offset..].trim()))
        })
    }

    /// Returns the byte offset after the first `key:` or `key=` in `line` whose key is secret.
    pub(super) fn find_secret_value_offset(&self, line: &str) -> Option<usize> {
        let (separator_offset, _) = line.match_indices([':', '=']).find(|&(offset, _)| {
            let key = get_trailing_key(&line[..offset]);
            is_assignment_separator(line, offset) && !key.is_empty() && self.matches_key(key)
        })?;
        Some(separator_offset + 1)
    }
}

/// Returns whether the `:` or `=` at `offset` separates a key from a value, unlike that of `host:80`.
pub fn is_assignment_separator(line: &str, offset: usize) -> bool {
    line[..offset].ends_with(['"', '\''])
        || line[offset..].starts_with('=')
        || line[offset + 1..].chars().next().is_none_or(char::is_whitespace)
}

/// Returns the key name at the end of `text`, without quotes.
pub fn get_trailing_key(text: &str) -> &str {
    let is_delimiter = |character: char| !character.is_alphanumeric() && !"_-.".contains(character);
    text.trim_end_matches([' ', '"', '\'']).rsplit(is_delimiter).next().unwrap_or_default()
}

/// Returns a bit set of the ASCII letters in `name`, ignoring case.
fn compute_letter_mask(name: &str) -> u32 {
    name.bytes().filter(u8::is_ascii_alphabetic).fold(0, |mask, letter| mask | 1 << (letter % 32))
}

fn normalize_key(key: &str) -> String {
    key.to_ascii_lowercase().replace(['-', '.', ' '], "_")
}

/// Converts `clientKey` to `client_key`. Returns `None` if `key` is not in camel case.
fn convert_camel_case(key: &str) -> Option<String> {
    let mut snake_case: Option<String> = None;
    // Inserting from the end keeps the remaining offsets valid.
    for (offset, [previous, current]) in key.as_bytes().array_windows().enumerate().rev() {
        if previous.is_ascii_lowercase() && current.is_ascii_uppercase() {
            snake_case.get_or_insert_with(|| key.to_owned()).insert(offset + 1, '_');
        }
    }
    snake_case.as_deref().map(normalize_key)
}
