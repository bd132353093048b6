//! Recognizes ciphertext in values: the forms that a host decrypts, and those that nothing will.

use std::ops::Range;

use super::DecryptionFailure;
use crate::diagnostic::Code;
use crate::value::{Value, reserved_keys};

const PGP_END: &str = "-----END PGP MESSAGE-----";
const TOKEN_START: &str = "ENC[";
const SOPS_SCHEME: &str = "AES256_GCM";
const EYAML_SCHEMES: [&str; 2] = ["PKCS7", "GPG"];
const VAULT_HEADER: &str = "$ANSIBLE_VAULT;";
/// A shorter payload is not ciphertext, but for example a regular expression that matches some.
const MIN_PAYLOAD_LENGTH: usize = 16;

const STRAY_SOPS_VALUE: DecryptionFailure = DecryptionFailure {
    code: Code::StrayCiphertext,
    message: "the value is SOPS ciphertext, but its file has no `sops` section",
    help: "a value cannot be copied out of its file; enter the plain value with `sops edit`",
};
const STRAY_EYAML_VALUE: DecryptionFailure = DecryptionFailure {
    code: Code::StrayCiphertext,
    message: "the value is eyaml ciphertext, which is decrypted only in a PDF",
    help: "move the plain value to a file that `sops` encrypts",
};
const STRAY_VAULT_VALUE: DecryptionFailure = DecryptionFailure {
    code: Code::StrayCiphertext,
    message: "the value is Ansible Vault ciphertext without the `!vault` tag",
    help: "write it as `ansible-vault encrypt_string` prints it: `key: !vault |`",
};

/// Returns whether `value` is a `!vault` scalar, which has the form of Ansible's JSON.
#[inline]
pub fn is_vault_value(value: Value) -> bool {
    matches!(value.as_entries(), [entry] if entry.key.as_str() == reserved_keys::ANSIBLE_VAULT)
}

/// Returns whether `text` is the output of `ansible-vault`.
pub fn is_vault_text(text: &str) -> bool {
    text.starts_with(VAULT_HEADER) && text.trim_end().contains('\n')
}

/// Returns whether `text` contains a PGP message, which Salt decrypts.
pub fn contains_pgp_message(text: &str) -> bool {
    text.contains(PGP_END)
}

/// Returns whether `text` ends in a PGP message and a newline, which Salt removes only at the end of a value.
#[inline]
pub fn ends_with_pgp_newline(text: &str) -> bool {
    text.ends_with('\n') && text.trim_end().ends_with(PGP_END)
}

/// Returns the error for `text` if it is ciphertext that neither this program nor a host will decrypt.
///
/// Ciphertext inside a longer multi-line text is the content of a file for some other program.
#[inline]
pub fn find_stray_ciphertext(text: &str) -> Option<&'static DecryptionFailure<'static>> {
    if text.len() < MIN_PAYLOAD_LENGTH {
        return None;
    }
    if is_vault_text(text) {
        return Some(&STRAY_VAULT_VALUE);
    }
    memchr::memchr(b'[', text.as_bytes())?;
    let (scheme, range) = iter_tokens(text).next()?;
    let is_file_content = text[..range.start].contains('\n') || text[range.end..].trim_end().contains('\n');
    let failure = if scheme == SOPS_SCHEME { &STRAY_SOPS_VALUE } else { &STRAY_EYAML_VALUE };
    (!is_file_content).then_some(failure)
}

/// Returns the range of each eyaml token in `text`.
pub(super) fn iter_eyaml_tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    iter_tokens(text).filter(|(scheme, _)| *scheme != SOPS_SCHEME).map(|(_, range)| range)
}

/// Returns the scheme and range of each `ENC[scheme,payload]` in `text`.
fn iter_tokens(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    text.match_indices(TOKEN_START).filter_map(|(start, _)| {
        let content_start = start + TOKEN_START.len();
        let is_delimiter = |character: char| {
            !character.is_ascii_alphanumeric() && !character.is_whitespace() && !"+/=,:_".contains(character)
        };
        let content_end = content_start + text[content_start..].find(is_delimiter)?;
        let (scheme, payload) = text[content_start..content_end].split_once(',')?;
        let is_token = text[content_end..].starts_with(']')
            && (scheme == SOPS_SCHEME || EYAML_SCHEMES.contains(&scheme))
            && payload.len() >= MIN_PAYLOAD_LENGTH;
        is_token.then_some((scheme, start..content_end + 1))
    })
}
