//! Parses a token as k3s's `clientaccess` package does.

use crate::diagnostic::{Code, Result};
use crate::value::Field;

const SECURE_PREFIX: &str = "K10";
/// The length of a SHA-256 digest in hexadecimal.
const CA_HASH_LENGTH: usize = 64;

/// The credential in a token.
pub enum Credential<'a> {
    Password(&'a str),
    /// A Kubernetes bootstrap token, with which only an agent can join.
    Bootstrap,
}

/// Returns `None` if k3s rejects `token`.
pub fn parse_token(token: &str) -> Option<Credential<'_>> {
    let Some(secure_token) = token.strip_prefix(SECURE_PREFIX) else {
        return Some(if is_bootstrap_token(token) {
            Credential::Bootstrap
        } else {
            Credential::Password(token)
        });
    };
    let (ca_hash, credential) = secure_token.split_once("::").unwrap_or(("", secure_token));
    if !matches!(ca_hash.len(), 0 | CA_HASH_LENGTH) {
        return None;
    }
    if is_bootstrap_token(credential) {
        return Some(Credential::Bootstrap);
    }
    let (_user, password) = credential.split_once(':')?;
    (!password.is_empty()).then_some(Credential::Password(password))
}

/// Validates `token` or `agent-token`. A server accepts no bootstrap token in either.
pub fn validate_token(field: &Field, is_server: bool) -> Result<()> {
    let error = match parse_token(field.read_string()?) {
        Some(Credential::Password(_)) => return Ok(()),
        Some(Credential::Bootstrap) if !is_server => return Ok(()),
        Some(Credential::Bootstrap) => field
            .create_error(Code::K3sToken, "has the format of a bootstrap token, which a server rejects")
            .with_help("use a password that does not match `[a-z0-9]{6}.[a-z0-9]{16}`"),
        None => field
            .create_error(Code::K3sToken, "starts with `K10`, but is not `K10<CA hash>::<user>:<password>`")
            .with_help("copy the complete token, or use a password with another prefix"),
    };
    Err(error.into())
}

fn is_bootstrap_token(text: &str) -> bool {
    let has_format = |part: &str, length| {
        part.len() == length && part.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    text.split_once('.').is_some_and(|(id, secret)| has_format(id, 6) && has_format(secret, 16))
}
