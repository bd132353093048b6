//! Recognizes the values under a secret's key that are not secret, and that a reviewer must see.

use crate::value::Value;

const SWITCHES: [&str; 12] = [
    "",
    "yes",
    "no",
    "true",
    "false",
    "on",
    "off",
    "null",
    "none",
    "enabled",
    "disabled",
    "prohibit-password",
];
const PUBLIC_KEY_PREFIXES: [&str; 7] = [
    "ssh-rsa AAAA",
    "ssh-ed25519 AAAA",
    "ecdsa-sha2-nistp",
    "-----BEGIN PUBLIC KEY-----",
    "-----BEGIN RSA PUBLIC KEY-----",
    "-----BEGIN PGP PUBLIC KEY BLOCK-----",
    "-----BEGIN CERTIFICATE-----",
];
const KAPITAN_REF_TYPES: [&str; 9] =
    ["gpg", "awskms", "gkms", "azkms", "vaultkv", "vaulttransit", "base64", "plain", "env"];

/// The key suffixes of each [`Attribute`]. `docs/secrets.md` lists them.
const ATTRIBUTE_SUFFIXES: [(Attribute, &str); 4] = [
    (
        Attribute::Quantity,
        "length len size count lifetime ttl expiration expiry timeout interval window period age days hours \
         minutes seconds attempts retries rounds history active_keys port mode",
    ),
    (Attribute::Mechanism, "engine driver backend provider type method methods algorithm format scheme"),
    (Attribute::Path, "location directory dir path file"),
    (Attribute::Identifier, "recipients public_key public_keys secret_name secret_namespace"),
];

/// A closed list, because `passwords: {backend: x}` may be the password of a user named `backend`.
const MECHANISM_NAMES: &str = "argon2 aescbc basic bcrypt bearer cache certificate fernet file gpg jws jwt \
    kerberos keystone kms ldap local md5 memcache memcached oauth oauth2 oidc opaque pam pbkdf2 pki pkiz redis \
    rsync saml scram-sha-256 scrypt sha1 sha256 sha512 shared_filesystem sql uuid vault yescrypt";

/// What a key such as `token_ttl` or `tokens:engine` says about a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// A number, a duration or a file mode.
    Quantity,
    /// One of [`MECHANISM_NAMES`].
    Mechanism,
    /// An absolute path.
    Path,
    /// Any value, including a list or dict.
    Identifier,
}

impl Attribute {
    /// Returns the attribute that the last words of `key`, which is in snake case, name.
    pub fn from_key(key: &str) -> Option<Self> {
        let is_last_word = |suffix: &str| {
            key.strip_suffix(suffix).is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('_'))
        };
        let mut candidates = ATTRIBUTE_SUFFIXES.iter();
        candidates
            .find(|(_, suffixes)| suffixes.split(' ').any(is_last_word))
            .map(|(attribute, _)| *attribute)
    }

    /// Returns whether `value` has the form of this attribute. Any other value stays secret.
    pub fn accepts_value(self, value: Value) -> bool {
        match (self, value) {
            (Self::Identifier, _) | (Self::Quantity, Value::Int(_) | Value::Float(_)) => true,
            (Self::Quantity, Value::String(text)) => is_quantity(text),
            (Self::Mechanism, Value::String(text)) => {
                MECHANISM_NAMES.split(' ').any(|name| name.eq_ignore_ascii_case(text))
            }
            (Self::Path, Value::String(text)) => text.starts_with('/'),
            _ => false,
        }
    }
}

/// Returns whether `text` is a number with optional time units, such as `0600` or `24h0m`.
fn is_quantity(text: &str) -> bool {
    text.starts_with(|character: char| character.is_ascii_digit())
        && text
            .split_inclusive(['s', 'm', 'h', 'd', 'w', 'y'])
            .all(|term| term.strip_suffix(char::is_alphabetic).unwrap_or(term).parse::<u64>().is_ok())
}

/// Returns whether `value` is a scalar that is not secret under any key.
pub fn is_public_value(value: Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) => true,
        Value::String(text) => is_switch(text) || is_kapitan_ref(text) || is_public_key(text),
        _ => false,
    }
}

pub fn is_switch(text: &str) -> bool {
    SWITCHES.iter().any(|switch| switch.eq_ignore_ascii_case(text))
}

/// An embedded ref contains its data, and a ref that is followed by other text may hide a password.
fn is_kapitan_ref(text: &str) -> bool {
    let body = text.strip_prefix("?{").and_then(|rest| rest.strip_suffix('}'));
    body.and_then(|body| body.split_once(':')).is_some_and(|(ref_type, path)| {
        KAPITAN_REF_TYPES.contains(&ref_type) && !path.contains('}') && !path.ends_with(":embedded")
    })
}

/// Text after the key may be a secret.
fn is_public_key(text: &str) -> bool {
    PUBLIC_KEY_PREFIXES.iter().any(|prefix| text.starts_with(prefix))
        && (text.trim_end().ends_with("-----") || !text.trim_end().contains('\n'))
        && !text.contains("PRIVATE KEY")
}
